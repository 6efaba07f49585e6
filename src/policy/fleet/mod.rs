//! What node autoscalers share: the nodes that can be bought, the pods on those that were, and taking nodes away.

mod alarm;
mod departures;
mod rooms;
mod stock;
pub mod traps;
mod waiting;

pub use alarm::Alarm;
pub use departures::Errand;
pub use rooms::{Rooms, may_relent};
pub use stock::{OfferingId, Stock};

use crate::api::{Event, Interests, NodeEvent, Orders, PodEvent, RunMetrics, Trial};
use crate::base::order::Arrange;
use crate::base::slab::SideTable;
use crate::base::time::Time;
use crate::cluster::{PodId, World};
use crate::model::{CPU, MEMORY, Model, NodeId, NodeSet, ShapeId};
use crate::stats::{Better, Metric, Pooling, Spec, Unit};
use departures::{Departure, Errands};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use waiting::Waiting;

pub const EVICTIONS: Metric = Metric::new(
    &Spec::new("autoscaler_evictions_per_job", "autoscaler evictions per job", Unit::Number, Better::Lower)
        .pooled(Pooling::EventsPerJob),
);

/// What a controller that keeps a [`Fleet`] must be told of.
pub const INTERESTS: Interests = Interests { pods: true, nodes: true, scheduling: true, ..Interests::NONE };

/// So many pods of one shape.
#[derive(Clone, Copy, Debug)]
pub struct Lot {
    pub shape: ShapeId,
    pub pods: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant {
    rank: u32,
    pub shape: ShapeId,
    pub pod: PodId,
}

#[derive(Default)]
pub struct Machine {
    /// The pods that hold room on it, the largest first.
    pub tenants: SmallVec<[Tenant; 4]>,
    /// When it joined, or a pod last came or went.
    pub changed: Time,
    /// Counts the machines that have had this node's id.
    generation: u32,
    departure: Option<Departure>,
}

pub struct Fleet {
    pub stock: Stock,
    pub rooms: Rooms,
    pub waiting: Waiting,
    /// By node.
    pub machines: SideTable<Machine>,
    /// The nodes that are on their way.
    pub coming: NodeSet,
    /// The nodes that the autoscaler is taking away.
    pub leaving: Vec<NodeId>,
    /// By shape, its place by falling CPU and then memory.
    ranks: Vec<u32>,
    /// Whether pods can keep others off nodes that have room for them.
    is_relational: Option<bool>,
    errands: Errands,
    /// By workload.
    evictions: Vec<u32>,
}

impl Fleet {
    pub fn new(model: &Model) -> Self {
        let shapes = &model.catalog.shapes;
        let (mut order, mut ranks): (Vec<usize>, _) = ((0..shapes.len()).collect(), vec![0; shapes.len()]);
        order.arrange_by_key(|&shape| Reverse([CPU, MEMORY].map(|kind| shapes[shape].request[kind])));
        (0..).zip(order).for_each(|(rank, shape)| ranks[shape] = rank);
        let mut machines = SideTable::<Machine>::default();
        model.node_ids().filter(|&node| !model.nodes[node as usize].spare).for_each(|node| machines[node].changed = 0);
        Self {
            stock: Stock::new(model),
            rooms: Rooms::new(model),
            waiting: Waiting::new(model),
            machines,
            coming: NodeSet::default(),
            leaving: Vec::new(),
            ranks,
            is_relational: None,
            errands: Errands::default(),
            evictions: vec![0; model.workloads.len()],
        }
    }

    #[inline]
    pub fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        match event {
            Event::Pod(pod, PodEvent::Created) => self.waiting.note_created(pod, world),
            Event::Pod(pod, PodEvent::Scheduled) => {
                self.waiting.note_scheduled(pod, world);
                self.add_tenant(pod, world);
                self.machines[world.pods[pod].node].changed = world.now;
            }
            Event::Pod(pod, PodEvent::Resized(_)) if world.pods[pod].step.is_bound() => {
                self.machines[world.pods[pod].node].tenants.retain(|tenant| tenant.pod != pod);
                self.add_tenant(pod, world);
            }
            Event::Pod(pod, PodEvent::Vacated) => {
                let machine = &mut self.machines[world.pods[pod].node];
                machine.tenants.retain(|tenant| tenant.pod != pod);
                machine.changed = world.now;
                self.remove_if_drained(world.pods[pod].node, world, orders);
            }
            Event::Pod(pod, PodEvent::Lost(_))
                if world.pods[pod].step.is_bound() && self.is_draining(world.pods[pod].node) =>
            {
                let job = &world.jobs[world.pods[pod].job];
                self.evictions[job.workload as usize] += u32::from(job.measured);
            }
            Event::Node(node, NodeEvent::Requested) => {
                self.stock.note_requested(node, world);
                self.coming.put(node, true);
                self.machines[node].changed = world.now;
            }
            Event::Node(node, NodeEvent::Joined { .. }) => {
                self.coming.put(node, false);
                self.machines[node].changed = world.now;
            }
            Event::Node(node, NodeEvent::Removed { .. }) => {
                self.release(node, orders);
                self.machines[node].generation += 1;
                self.coming.put(node, false);
                self.stock.note_removed(node, world);
            }
            _ => {}
        }
    }

    fn add_tenant(&mut self, pod: PodId, world: &World) {
        let shape = world.pods[pod].shape;
        let (tenant, tenants) =
            (Tenant { rank: self.ranks[shape as usize], shape, pod }, &mut self.machines[world.pods[pod].node].tenants);
        tenants.insert(tenants.partition_point(|other| other.rank <= tenant.rank), tenant);
    }

    pub fn is_relational(&mut self, trial: &mut Trial) -> bool {
        *self
            .is_relational
            .get_or_insert_with(|| (0..self.ranks.len() as ShapeId).any(|shape| trial.is_relational(shape)))
    }

    /// The pods of a node, the largest first.
    pub fn lots_on(&self, node: NodeId) -> impl Iterator<Item = Lot> {
        let runs = self.machines[node].tenants.chunk_by(|a, b| a.rank == b.rank);
        runs.map(|run| Lot { shape: run[0].shape, pods: run.len() })
    }

    /// Leaves one lot for each shape, the largest shape first.
    pub fn merge(&self, lots: &mut Vec<Lot>) {
        lots.sort_unstable_by_key(|lot| self.ranks[lot.shape as usize]);
        lots.dedup_by(|later, earlier| {
            earlier.pods += if later.shape == earlier.shape { later.pods } else { 0 };
            later.shape == earlier.shape
        });
    }

    /// The pods that need a node, the largest first: those that fit nowhere, and those of the nodes that are leaving,
    /// except for any that `stay`.
    pub fn homeless(&self, trial: &Trial, stay: impl Fn(&Tenant) -> bool) -> Vec<Lot> {
        let mut lots: Vec<Lot> =
            trial.unschedulable().iter().map(|found| Lot { shape: found.shape, pods: found.pods }).collect();
        let tenants = self.leaving.iter().flat_map(|&node| &self.machines[node].tenants);
        lots.extend(
            tenants
                .filter(|tenant| trial.world().pods[tenant.pod].step.is_live() && !stay(tenant))
                .map(|tenant| Lot { shape: tenant.shape, pods: 1 }),
        );
        self.merge(&mut lots);
        lots
    }

    /// Imagines the nodes on their way there, and those that are leaving gone. Gives those on their way that will be of use.
    pub fn look_ahead(&mut self, trial: &mut Trial) -> NodeSet {
        let mut coming = self.coming.clone();
        self.coming
            .iter()
            .filter(|&node| !trial.world().nodes.state(node).is_sound())
            .for_each(|node| coming.set(node, false));
        if self.is_relational(trial) {
            coming.iter().for_each(|node| trial.add_node(node));
            self.leaving.iter().for_each(|&node| self.imagine_gone(node, trial, |_| false));
        }
        coming
    }

    /// A node and its pods no longer count for spread and affinity. The caller keeps pods off it, and says
    /// which shapes the trial has evicted already.
    pub fn imagine_gone(&self, node: NodeId, trial: &mut Trial, is_evicted: impl Fn(ShapeId) -> bool) {
        if self.is_relational == Some(true) && trial.world().nodes.state(node).is_present() {
            self.machines[node]
                .tenants
                .iter()
                .filter(|tenant| !is_evicted(tenant.shape))
                .for_each(|tenant| trial.evict(tenant.pod));
            trial.remove_node(node);
        }
    }

    pub fn report(&self, report: &mut RunMetrics) {
        report_per_job(EVICTIONS, &self.evictions, report);
    }
}

/// Reports a count for each workload as a share of its jobs.
pub fn report_per_job(metric: Metric, counts: &[u32], report: &mut RunMetrics) {
    for (values, &count) in report.workloads.iter_mut().zip(counts) {
        values[metric] = f64::from(count) / values[Metric::JobsSubmitted];
    }
    report.cluster[metric] = f64::from(counts.iter().sum::<u32>()) / report.cluster[Metric::JobsSubmitted];
}

/// Which pods a disruption budget keeps now. Counting a budget's pods is slow, so each kind of pod is asked about once.
#[derive(Default)]
pub struct Budgeted(FxHashMap<(ShapeId, bool, bool), bool>);

impl Budgeted {
    pub fn is_kept(&mut self, tenant: &Tenant, world: &World) -> bool {
        let pod = &world.pods[tenant.pod];
        !world.model.shape(tenant.shape).budgets.is_empty()
            && *self.0.entry((tenant.shape, pod.running, pod.ready)).or_insert_with(|| !world.may_evict(tenant.pod))
    }
}
