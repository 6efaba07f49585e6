//! Settings of the queues that are each valid, and together keep jobs from starting.

use super::Kueue;
use super::demand::{Demand, add_cost};
use super::objects::name_of;
use super::policies::Preempts;
use super::queues::Queues;
use crate::base::text::some_of;
use crate::doc::Field;
use crate::model::Model;
use crate::policy::quota::Charge;
use std::collections::BTreeSet;

impl Demand {
    /// Why even its smallest job exceeds all that its queue can reach, if it does.
    pub fn excess(&self, queues: &Queues) -> Option<String> {
        // A pod set that has one flavor adds to what the others need there.
        let mut certain = Charge::new();
        for (set, need) in self.sets.iter().flat_map(|set| set.needs.iter().map(move |need| (set, need))) {
            let offers = &queues.all[self.queue].groups[need.group].offers;
            let excess = |offer: usize| {
                let mut charge = certain.clone();
                need.costs(&offers[offer].columns, set.min_count).for_each(|cost| add_cost(&mut charge, cost));
                charge.into_iter().find(|&(column, amount)| amount > queues.tree.potential(self.queue, column))
            };
            let excesses: Option<Vec<_>> = need.choices.iter().map(|choice| excess(choice.offer)).collect();
            if let Some(&(column, amount)) = excesses.as_ref().and_then(|all| all.first()) {
                let most = queues.columns[column].quantity(queues.tree.potential(self.queue, column));
                let asked = queues.show(column, amount);
                return Some(format!(
                    "a job asks for more than all the quota that it can reach: {asked}, against {most}"
                ));
            } else if let [only] = need.choices[..] {
                need.costs(&offers[only.offer].columns, set.min_count).for_each(|cost| add_cost(&mut certain, cost));
            }
        }
        None
    }

    fn columns<'d>(&'d self, queues: &'d Queues) -> impl Iterator<Item = usize> + 'd {
        self.sets.iter().flat_map(|set| &set.needs).flat_map(move |need| {
            let offers = &queues.all[self.queue].groups[need.group].offers;
            need.choices.iter().flat_map(move |choice| need.costs(&offers[choice.offer].columns, 1).map(|cost| cost.0))
        })
    }
}

/// What the jobs of one queue ask for.
#[derive(Clone, Default)]
struct Clientele {
    columns: BTreeSet<usize>,
    priorities: BTreeSet<i64>,
}

impl Kueue {
    /// `field` is the section's `queues`.
    pub fn warn_of_traps(&self, field: &Field, model: &Model) {
        if self.queues.implied {
            return;
        }
        let mut clients = vec![Clientele::default(); self.queues.all.len()];
        for (demand, class) in self.demands.iter().zip(&model.classes).filter(|pair| !pair.0.sets.is_empty()) {
            clients[demand.queue].columns.extend(demand.columns(&self.queues));
            clients[demand.queue]
                .priorities
                .extend(self.members[class.workload].as_ref().map(|member| member.priority));
        }
        // With no workloads, any queue may be asked for anything that it has.
        for (queue, own) in clients.iter_mut().enumerate().filter(|_| model.classes.is_empty()) {
            own.columns.extend(self.queues.tree.columns(queue));
        }
        self.warn_of_unbacked_quota(field, &clients, model);
        let starved: Vec<(usize, String)> =
            (0..clients.len()).filter_map(|queue| Some((queue, self.starvation(queue, &clients)?))).collect();
        let objects = field.unlisted().objects(|kind| kind == Some("ClusterQueue"));
        for (queue, why) in starved {
            let object = objects.iter().rfind(|object| name_of(object) == self.queues.all[queue].name);
            object.into_iter().for_each(|object| object.get("spec").warn("trap", &why));
        }
    }

    fn warn_of_unbacked_quota(&self, field: &Field, clients: &[Clientele], model: &Model) {
        let queues = &self.queues;
        let quotas = queues.shared(|_, _| Vec::new());
        let asked: BTreeSet<usize> = clients.iter().flat_map(|own| &own.columns).copied().collect();
        for index in asked.into_iter().filter(|_| !model.nodes.is_empty()) {
            let (column, quota) = (&queues.columns[index], &quotas[index]);
            let open = model.nodes.iter().filter(|node| !node.traits.cordoned);
            let size = open.map(|node| quota.on(node)).fold(0, i64::saturating_add);
            // Under a topology a job without room is not admitted.
            let is_meant = queues.flavors[column.flavor].layout.is_some() || quota.is_unlimited(size);
            if quota.total() > size && !is_meant {
                let message = format!(
                    "have a quota of {} in all, and the nodes have {}: the nodes cannot back it, so jobs are admitted \
                     that then wait for nodes while they hold quota; lower the nominalQuotas, or add nodes",
                    queues.show(index, quota.total()),
                    column.quantity(size)
                );
                field.warn("trap", message);
            }
        }
    }

    /// Why the jobs of other queues can keep a queue's own from ever starting, if they can.
    fn starvation(&self, queue: usize, clients: &[Clientele]) -> Option<String> {
        let (queues, tree, own) = (&self.queues, &self.queues.tree, &clients[queue]);
        let (name, policies) = (&queues.all[queue].name, &queues.all[queue].policies);
        let rivals = |column: usize| {
            let others =
                (0..clients.len()).filter(move |&other| other != queue && tree.root(other) == tree.root(queue));
            others.filter(move |&other| clients[other].columns.contains(&column))
        };
        let list = |rivals: Vec<usize>| some_of(&rivals.iter().map(|&rival| queues.name(rival)).collect::<Vec<_>>(), 3);
        for &column in &own.columns {
            let resource = &queues.columns[column].resource;
            let has_none =
                |&other: &usize| queues.columns[other].resource != *resource || tree.quota(queue, other) == 0;
            let preempts_fairly = self.config.fair_sharing.is_some() && policies.reclaim != Preempts::Never;
            if own.columns.iter().all(has_none) && !preempts_fairly && rivals(column).next().is_some() {
                return Some(format!(
                    "lets {name} starve: it has no quota of {resource}, so it runs only on what {} leave idle",
                    list(rivals(column).collect())
                ));
            }
            let is_safe = |rival: usize| match policies.reclaim {
                Preempts::Never => true,
                Preempts::Any => false,
                _ => clients[rival].priorities.last() >= own.priorities.first(),
            };
            let can_borrow =
                |&rival: &usize| tree.potential(rival, column) > tree.quota(rival, column) && is_safe(rival);
            if tree.kept(queue, column) < tree.quota(queue, column) && rivals(column).any(|rival| can_borrow(&rival)) {
                return Some(format!(
                    "lets {name} starve: {} can borrow its {resource} and keep it for as long as their jobs run; set \
                     preemption.reclaimWithinCohort to Any, or a lendingLimit",
                    list(rivals(column).filter(can_borrow).collect())
                ));
            }
        }
        None
    }
}
