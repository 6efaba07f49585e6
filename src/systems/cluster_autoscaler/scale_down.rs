//! Which nodes are unneeded, and when they go.

use super::flags::Flags;
use super::scanner::Scanner;
use crate::api::{Orders, Trial};
use crate::base::order::Arrange;
use crate::base::time::{HOUR, SECOND, Time, next_tick};
use crate::cluster::World;
use crate::model::{CPU, MEMORY, NodeId, NodeSet, Ownership, PodSpec};
use crate::policy::fleet::{Budgeted, Errand, Lot};

/// How long a pod of `kube-system` that has no disruption budget pins its node.
const SYSTEM_POD_GRACE: Time = HOUR;
/// From the taint until the evictions.
const TAINT_DELAY: Time = 5 * SECOND;

/// What the scans remember of a node.
#[derive(Clone, Copy, Default)]
pub struct Record {
    unneeded_since: Option<Time>,
    /// It could not be drained, and is left alone until this scan.
    recheck_at: Time,
    /// The count of changes at that time. Until that moves, it would fail again.
    failed_at: u64,
}

/// Why a pod keeps its node for as long as it runs, if it does.
pub fn pin(pod: &PodSpec, flags: &Flags) -> Option<&'static str> {
    let traits = &pod.evictability;
    match traits.ownership {
        _ if traits.is_safe == Some(true) => None,
        Ownership::None => Some("they have no controller"),
        Ownership::Custom if flags.skips_custom_controllers => Some("their controller is none of Kubernetes' own"),
        _ if traits.is_safe == Some(false) => Some("they are marked safe-to-evict: \"false\""),
        _ => (traits.has_local_storage && flags.skips_local_storage)
            .then_some("they have a hostPath, or an emptyDir on disk"),
    }
}

impl Scanner<'_> {
    fn is_underused(&self, node: NodeId, world: &World) -> bool {
        let (nodes, catalog) = (&world.nodes, &world.model.catalog);
        let (size, used) = (nodes.allocatable(node), nodes.used(node));
        let amounts = |of| [catalog.gpus_in(of), of[CPU], of[MEMORY]];
        let (size, used) = (amounts(size), amounts(used));
        let daemons = self.flags.ignores_daemons.then(|| nodes.held_by_residents(node));
        let ignored = daemons.map_or([0; 3], |load| [catalog.gpus_in(&load), load[CPU], load[MEMORY]]);
        let is_within = |kind: usize, share: f64| {
            (used[kind] - ignored[kind]) as f64 <= share * (size[kind] - ignored[kind]) as f64
        };
        if size[0] > 0 {
            is_within(0, self.flags.gpu_threshold)
        } else {
            is_within(1, self.flags.threshold) && is_within(2, self.flags.threshold)
        }
    }

    /// The pods that would have to move from a node: its own, and those that this scan has sent there.
    fn pods_to_move(&self, node: NodeId, lots: &mut Vec<Lot>) {
        lots.clear();
        lots.extend(self.fleet.lots_on(node).filter(|lot| !self.is_expendable[lot.shape as usize]));
        if self.hosts.contains(node) {
            lots.extend(self.guests.iter().filter(|guest| guest.0 == node).map(|&(_, shape)| Lot { shape, pods: 1 }));
            self.fleet.merge(lots);
        }
    }

    fn is_empty(&self, node: NodeId) -> bool {
        !self.hosts.contains(node)
            && self.fleet.machines[node].tenants.iter().all(|tenant| self.is_expendable[tenant.shape as usize])
    }

    /// Whether a pod pins a node, and whether that ends with nothing but time.
    fn pinning(&self, node: NodeId, budgeted: &mut Budgeted, world: &World) -> Option<bool> {
        let tenants = self.fleet.machines[node].tenants.iter().filter(|tenant| self.may_pin[tenant.shape as usize]);
        tenants.filter(|tenant| world.pods[tenant.pod].step.is_live()).find_map(|tenant| {
            let shape = world.model.shape(tenant.shape);
            let is_young_system_pod = self.flags.skips_system_pods
                && shape.spec.namespace.as_deref() == Some("kube-system")
                && shape.budgets.is_empty()
                && world.now < world.pods[tenant.pod].launched + SYSTEM_POD_GRACE;
            (is_young_system_pod || pin(&shape.spec, self.flags).is_some() || budgeted.is_kept(tenant, world))
                .then_some(is_young_system_pod)
        })
    }

    /// Moves a node's pods to the `targets` on trial. If they all fit, the moves stand and it is a target no more.
    fn move_pods(&mut self, node: NodeId, lots: &[Lot], targets: &mut NodeSet, trial: &mut Trial) -> bool {
        let (start, guests, was_target) = (self.fleet.rooms.bookmark(trial), self.guests.len(), targets.contains(node));
        targets.put(node, false);
        self.fleet.imagine_gone(node, trial, |shape| self.is_expendable[shape as usize]);
        let fits = lots.iter().all(|lot| {
            self.fleet.rooms.fill(lot.shape, lot.pods, targets, trial, |host| self.guests.push((host, lot.shape))) == 0
        });
        if fits {
            self.guests[guests..].iter().for_each(|guest| self.hosts.put(guest.0, true));
        } else {
            self.fleet.rooms.go_back(start, trial);
            self.guests.truncate(guests);
            targets.put(node, was_target);
        }
        fits
    }

    /// The nodes that are worth trying: the empty ones, those that were unneeded last time, and then the rest.
    fn candidates(&self, world: &World) -> Vec<NodeId> {
        let is_above_least = |node: NodeId| {
            let pool = world.nodes.spec(node).pool;
            self.fleet.stock.size(pool) > world.model.pools[pool].least()
        };
        let underused = self.members.iter().filter(|&node| self.is_underused(node, world));
        let mut nodes: Vec<NodeId> =
            underused.filter(|&node| is_above_least(node) && !self.fleet.is_leaving(node)).collect();
        nodes.arrange_by_key(|&node| (!self.is_empty(node), self.records[node].unneeded_since.is_none()));
        nodes
    }

    /// Brings the list of unneeded nodes up to date.
    pub(super) fn find_unneeded(&mut self, mut targets: NodeSet, trial: &mut Trial) {
        let (now, interval) = (trial.world().now, self.flags.scan_interval);
        let period = next_tick(interval, interval, self.flags.recheck_timeout);
        // The rechecks that were slept through would all have failed.
        for node in self.unremovable.drain(..) {
            self.records[node].recheck_at = next_tick(self.records[node].recheck_at, period, now);
        }
        let (mut unneeded, mut lots, mut budgeted) = (Vec::new(), Vec::new(), Budgeted::default());
        for node in self.candidates(trial.world()) {
            if self.records[node].recheck_at <= now {
                let pinning = self.pinning(node, &mut budgeted, trial.world());
                self.pods_to_move(node, &mut lots);
                if pinning.is_none() && self.move_pods(node, &lots, &mut targets, trial) {
                    unneeded.push((node, self.records[node].unneeded_since.unwrap_or(now)));
                    continue;
                }
                self.records[node].recheck_at = now.saturating_add(period);
                self.records[node].failed_at = if pinning == Some(true) { u64::MAX } else { self.changes };
            }
            self.unremovable.push(node);
        }
        // Another order of trying may give another result.
        self.changes += u64::from(!unneeded.iter().map(|pair| &pair.0).eq(&self.unneeded));
        self.unneeded.drain(..).for_each(|node| self.records[node].unneeded_since = None);
        for (node, since) in unneeded {
            self.records[node].unneeded_since = Some(since);
            self.unneeded.push(node);
        }
        let stale =
            self.unremovable.iter().map(|&node| &self.records[node]).filter(|record| record.failed_at != self.changes);
        self.wake_at = stale.map(|record| record.recheck_at).fold(self.wake_at, Time::min);
    }

    /// Starts to remove the nodes that have been unneeded for long enough.
    pub(super) fn remove_unneeded(&mut self, world: &World, orders: &mut Orders) {
        let (flags, mut removed) = (self.flags, Vec::new());
        for &node in &self.unneeded {
            let (pool, fleet) = (world.nodes.spec(node).pool, &self.fleet);
            let patience = if world.nodes.state(node).unreachable { flags.unready_time } else { flags.unneeded_time };
            let ripe = self.records[node]
                .unneeded_since
                .unwrap_or(0)
                .saturating_add(patience)
                .saturating_add(1)
                .max(self.paused_until(pool));
            if ripe > world.now {
                self.wake_at = self.wake_at.min(ripe);
                continue;
            }
            let has_pods = |node: NodeId| fleet.lots_on(node).any(|lot| !self.is_expendable[lot.shape as usize]);
            let leaving = || fleet.leaving.iter().copied();
            let staying =
                fleet.stock.size(pool) - leaving().filter(|&other| world.nodes.spec(other).pool == pool).count() as u32;
            if fleet.leaving.len() < flags.max_removals
                && staying > world.model.pools[pool].least()
                && (!has_pods(node) || leaving().filter(|&other| has_pods(other)).count() < flags.max_drains)
            {
                self.fleet.cordon(node, "removed by Cluster Autoscaler", orders);
                self.fleet.plan(Errand::Drain, node, world.after(TAINT_DELAY), world, orders);
                removed.push(pool);
            }
        }
        removed.into_iter().for_each(|pool| self.pause_removals(pool, world.after(flags.delay_after_delete)));
    }

    pub(super) fn run_errands(&mut self, world: &World, orders: &mut Orders) {
        while let Some((errand, node)) = self.fleet.next_errand(world, orders) {
            if errand == Errand::Drain {
                self.fleet.let_go(node, 0, world, orders);
                self.fleet.evict_all(node, orders);
                self.fleet.plan(Errand::Check, node, world.after(self.flags.max_eviction_time), world, orders);
            } else if self.fleet.machines[node].tenants.iter().any(|tenant| world.pods[tenant.pod].step.is_live()) {
                // A disruption budget has kept a pod for all that time.
                self.fleet.release(node, orders);
                self.records[node] = Record::default();
            } else {
                let left = self.flags.max_termination_time.saturating_sub(self.flags.max_eviction_time);
                self.fleet.plan(Errand::Force, node, world.after(left), world, orders);
            }
        }
    }
}
