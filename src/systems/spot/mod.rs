//! A pool's `spot`: the cloud takes each node back after a while. The node is drained when it gets its notice, and is
//! gone when that is over.

use crate::api::{
    Context, Controller, ControllerEntry, ControllerSetup, Event, Interests, NodeEvent, NodeOrder, Orders, RunMetrics,
    System, Trial,
};
use crate::base::dist::Dist;
use crate::base::random::Key;
use crate::base::slab::SideTable;
use crate::base::text::{quoted, span};
use crate::base::time::{self, Time};
use crate::cluster::World;
use crate::model::{Interruptions, Model, NodeId};
use crate::policy::fleet::{report_per_job, traps};
use crate::stats::{Better, Metric, Pooling, Spec, Unit};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const INTERRUPTIONS: Metric = Metric::new(
    &Spec::new("spot_interruptions", "spot nodes taken back", Unit::Number, Better::Lower).pooled(Pooling::Events),
);
const EVICTIONS: Metric = Metric::new(
    &Spec::new("spot_evictions_per_job", "spot evictions per job", Unit::Number, Better::Lower)
        .pooled(Pooling::EventsPerJob),
);

pub const SYSTEM: System = System {
    controller: ControllerEntry::implied(read),
    metrics: &[INTERRUPTIONS, EVICTIONS],
    ..System::named("spot")
};

struct SpotMarket;

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let (model, cluster) = (&*context.model, context.cluster.unlisted());
    let mut pools = model.pools.iter().filter_map(|pool| Some((pool, pool.spot.as_ref()?))).peekable();
    pools.peek()?;
    let (written, mut of_table) = (cluster.get("pools").entries(), Vec::new());
    for (pool, spot) in pools {
        match written.iter().find(|(name, _)| *name == pool.name) {
            Some((_, field)) => {
                traps::warn_of_short_life(context, &field.at("spot.every"), spot.every.at(0.5), |pod| {
                    traps::serves(pool, pod, model)
                })
            }
            None => of_table.push((pool, spot)),
        }
    }
    if let Some((_, spot)) = of_table.first() {
        let applies = |pod: &_| of_table.iter().any(|(pool, _)| traps::serves(pool, pod, model));
        traps::warn_of_short_life(context, &cluster.at("instanceTypes.spot.every"), spot.every.at(0.5), applies);
    }
    Some(Box::new(SpotMarket))
}

impl ControllerSetup for SpotMarket {
    fn name(&self) -> &'static str {
        SYSTEM.name
    }

    fn governs(&self, _: usize) -> bool {
        false
    }

    fn interests(&self) -> Interests {
        Interests { nodes: true, ..Interests::NONE }
    }

    fn start<'a>(&'a self, model: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        let sizes = model.pools.iter().map(|pool| pool.count).collect();
        Some(Box::new(Cloud { sizes, evictions: vec![0; model.workloads.len()], ..Cloud::default() }))
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        let pools =
            model.pools.iter().filter(|_| workload.is_none()).filter_map(|pool| Some((pool, pool.spot.as_ref()?)));
        let line = |(pool, spot): (&crate::model::Pool, &Interruptions)| {
            let (life, notice) = (span(time::seconds(spot.every.at(0.5))), time::format(spot.notice));
            format!(
                "Half of the nodes of {} are drained within {life} of joining, and each is gone {notice} later.",
                quoted(&pool.name)
            )
        };
        pools.take(4).map(line).collect()
    }
}

#[derive(Default)]
struct Lease {
    /// Counts the machines that have had this node's id.
    generation: u64,
    has_notice: bool,
}

#[derive(Default)]
struct Cloud {
    /// By node.
    leases: SideTable<Lease>,
    /// When each lease takes its next step, with its node and generation.
    steps: BinaryHeap<Reverse<(Time, NodeId, u64)>>,
    /// By pool, the nodes that are paid for.
    sizes: Vec<u32>,
    interruptions: u32,
    /// By workload.
    evictions: Vec<u32>,
}

fn terms<'m>(node: NodeId, world: &World<'m>) -> Option<&'m Interruptions> {
    world.model.pools[world.nodes.spec(node).pool].spot.as_ref()
}

impl Cloud {
    fn plan(&mut self, node: NodeId, after: Time, world: &World, orders: &mut Orders) {
        if world.after(after) <= world.model.end() {
            self.steps.push(Reverse((world.after(after), node, self.leases[node].generation)));
            orders.alarm(world.after(after));
        }
    }

    fn begin_lease(&mut self, node: NodeId, is_new: bool, world: &World, orders: &mut Orders) {
        let Some(terms) = terms(node, world) else { return };
        self.leases[node].has_notice = false;
        let key = world.node_key(node).named("spot").with(self.leases[node].generation);
        // The nodes that are there at the start did not all join at that instant.
        let has_aged = !is_new && !matches!(terms.every, Dist::Exponential { .. } | Dist::Fixed(_));
        let life = terms.every.draw(key);
        let left = if has_aged { (life as f64 * key.named("age").unit()) as Time } else { life };
        self.plan(node, left.max(1), world, orders);
    }

    fn give_notice(&mut self, node: NodeId, notice: Time, world: &World, orders: &mut Orders) {
        self.leases[node].has_notice = true;
        self.interruptions += u32::from(world.model.window().contains(&world.now));
        for pod in world.tenants(node).into_iter().map(|pod| &world.pods[pod]).filter(|pod| pod.step.is_live()) {
            let job = &world.jobs[pod.job];
            self.evictions[job.workload as usize] += u32::from(job.measured);
        }
        orders.give_node(node, NodeOrder::Drain("got its spot notice"));
        self.plan(node, notice, world, orders);
    }
}

impl Controller for Cloud {
    fn begin(&mut self, world: &World, orders: &mut Orders) {
        for node in world.nodes.ids().filter(|&node| world.nodes.state(node).is_present()) {
            self.begin_lease(node, false, world, orders);
        }
    }

    fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        let Event::Node(node, event) = event else { return };
        let (Some(terms), pool) = (terms(node, world), world.nodes.spec(node).pool) else { return };
        match event {
            NodeEvent::Requested => self.sizes[pool] += 1,
            NodeEvent::Joined { .. } => self.begin_lease(node, true, world, orders),
            NodeEvent::Removed { .. } => {
                self.sizes[pool] -= 1;
                let lease = &mut self.leases[node];
                lease.generation += 1;
                if std::mem::take(&mut lease.has_notice) {
                    orders.give_node(node, NodeOrder::Uncordon);
                    if self.sizes[pool] < world.model.pools[pool].least() {
                        let key = world.node_key(node).named("replace").with(lease.generation);
                        orders.give_node(node, NodeOrder::Provision(terms.replace.draw(key)));
                    }
                }
            }
            _ => {}
        }
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        // Each step has an alarm of its own, so one node is replaced before the next is counted as gone.
        let world = trial.world();
        let Some(&Reverse((_, node, generation))) = self.steps.peek().filter(|next| next.0.0 <= world.now) else {
            return;
        };
        self.steps.pop();
        match terms(node, world).filter(|_| generation == self.leases[node].generation) {
            Some(_) if self.leases[node].has_notice => {
                orders.give_node(node, NodeOrder::Remove("taken back by the cloud"))
            }
            Some(terms) => self.give_notice(node, terms.notice, world, orders),
            None => {}
        }
    }

    fn report(&mut self, _: &World, report: &mut RunMetrics) {
        report.cluster[INTERRUPTIONS] = self.interruptions.into();
        report_per_job(EVICTIONS, &self.evictions, report);
    }
}

#[cfg(test)]
mod tests;
