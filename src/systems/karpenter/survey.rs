//! What a round of the disruption loop finds when it looks over the nodes.

use super::budget::Reason;
use super::operator::{Operator, protected_until};
use crate::base::time::{NEVER, Time};
use crate::cluster::World;
use crate::model::{CPU, GPU, MEMORY, NodeId, NodeSet};
use crate::policy::fleet::Budgeted;

pub const MAIN_KINDS: [usize; 3] = [CPU, MEMORY, GPU];

/// One NodePool's nodes that have joined.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    nodes: u32,
    /// Those that are being deleted or are not Ready.
    disrupted: u32,
    pub price: f64,
    pub weight: f64,
    /// By [`Reason`], how many more may be disrupted.
    pub allowed: [u32; 2],
}

pub struct Survey {
    /// The nodes that may be disrupted: those with no pods, and the others with the most saving for each pod first.
    pub empty: Vec<NodeId>,
    pub busy: Vec<NodeId>,
    /// The nodes that their pods may move to, and what those have free of the [`MAIN_KINDS`].
    pub targets: NodeSet,
    pub free: [i64; 3],
    /// By NodePool.
    pub totals: Vec<Totals>,
    /// When time alone will next change any of this.
    pub changes_at: Time,
}

impl Operator<'_> {
    /// How much it disturbs to take a node away.
    pub(super) fn weight(&self, node: NodeId, world: &World) -> f64 {
        let tenants = &self.fleet.machines[node].tenants;
        let of_pod =
            |shape| (1.0 + world.model.shape(shape).spec.priority as f64 / f64::from(1 << 25)).clamp(0.0, 10.0);
        1.0 + if self.has_priorities {
            tenants.iter().map(|tenant| of_pod(tenant.shape)).sum()
        } else {
            tenants.len() as f64
        }
    }

    /// `promised` are the nodes that waiting pods fit on. They are promised anew for as long as those pods wait.
    pub(super) fn survey(&self, promised: &NodeSet, world: &World) -> Survey {
        let (nodes, now, mut budgeted, mut ranked) = (&world.nodes, world.now, Budgeted::default(), Vec::new());
        let totals = vec![Totals::default(); self.settings.node_pools.len()];
        let mut survey = Survey {
            empty: Vec::new(),
            busy: Vec::new(),
            targets: nodes.open().clone(),
            free: [0; 3],
            totals,
            changes_at: NEVER,
        };
        let has_budgets = !world.model.policies.budgets.is_empty();
        for node in self.joined.iter() {
            let (member, machine, weight) = (&self.members[node], &self.fleet.machines[node], self.weight(node, world));
            let (node_pool, totals) = (self.node_pool(node), &mut survey.totals[member.node_pool]);
            (totals.nodes, totals.price, totals.weight) =
                (totals.nodes + 1, totals.price + member.price, totals.weight + weight);
            totals.disrupted += u32::from(!nodes.open().has(node));
            if nodes.state(node).cordons > 0 || node_pool.consolidate_after == NEVER || promised.contains(node) {
                continue;
            }
            let quiet_at = machine.changed.saturating_add(node_pool.consolidate_after);
            let guarded = machine
                .tenants
                .iter()
                .take_while(|_| self.has_protected_pods)
                .map(|tenant| protected_until(tenant, world));
            let free_at = guarded.fold(quiet_at.max(member.promised_until), Time::max);
            if quiet_at > now {
                survey.targets.set(node, false);
            }
            if free_at > now {
                survey.changes_at = survey.changes_at.min(if quiet_at > now { quiet_at } else { free_at });
            } else if machine.tenants.is_empty() {
                survey.empty.push(node);
            } else if node_pool.repacks()
                && !(has_budgets && machine.tenants.iter().any(|tenant| budgeted.is_kept(tenant, world)))
            {
                // The bits of positive numbers rise as they do. With no prices, the fewest pods go first.
                let saving = (member.price.max(1e-9) / weight) as f32;
                ranked.push(u64::from(!saving.to_bits()) << 32 | u64::from(node));
            }
        }
        ranked.sort_unstable();
        survey.busy = ranked.into_iter().map(|key| key as NodeId).collect();
        for node in survey.targets.iter().take_while(|_| !survey.busy.is_empty()) {
            survey
                .free
                .iter_mut()
                .zip(MAIN_KINDS)
                .for_each(|(free, kind)| *free = free.saturating_add(nodes.free(node, kind).max(0)));
        }
        for (node_pool, totals) in self.settings.node_pools.iter().zip(&mut survey.totals) {
            let allowed =
                |reason| node_pool.allowed(reason, totals.nodes, now, world.model).saturating_sub(totals.disrupted);
            totals.allowed = [Reason::Empty, Reason::Underutilized].map(allowed);
            let budgets = node_pool.budgets.iter().filter(|_| survey.empty.len() + survey.busy.len() > 0);
            survey.changes_at =
                budgets.map(|budget| budget.standing(now, world.model).1).fold(survey.changes_at, Time::min);
        }
        survey
    }

    /// Those of some nodes that the budgets let go together, in their order.
    pub(super) fn within_budgets(
        &self,
        nodes: &[NodeId],
        reason: Reason,
        survey: &Survey,
    ) -> impl Iterator<Item = NodeId> {
        let mut allowed: Vec<u32> = survey.totals.iter().map(|totals| totals.allowed[reason as usize]).collect();
        let most = allowed.iter().map(|&count| count as usize).sum();
        let takes = move |&node: &NodeId| {
            let left = &mut allowed[self.members[node].node_pool];
            std::mem::replace(left, left.saturating_sub(1)) > 0
        };
        nodes.iter().copied().filter(takes).take(most)
    }
}
