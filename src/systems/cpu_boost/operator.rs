//! The operator at work: it watches boosted pods, and gives each its own CPU back when its boost is over.

use super::{Boost, Boosts, Condition};
use crate::api::{Controller, Event, Note, Orders, PodEvent, PodOrder, Report, Trial};
use crate::base::slab::SideTable;
use crate::base::time::{HOUR, NEVER, SECOND, Time, next_tick};
use crate::cluster::{PodId, PodRef, Step, World};
use crate::model::{CPU, Model};
use crate::stats::{Better, Metric, Spec, Unit, Values};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const ACTIVE: Metric = Metric::new(&Spec::new("active_container_boosts", "mean active container boosts", Unit::Number, Better::Neither));
const TOTAL: Metric = Metric::new(&Spec::new("total_container_boosts", "container boosts", Unit::Number, Better::Neither));
pub const METRICS: &[Metric] = &[ACTIVE, TOTAL];

/// The sums of one workload. Times are in nanoseconds of the measured time.
#[derive(Clone, Copy, Default)]
struct Sums {
    containers: f64,
    container_time: f64,
    /// The CPU above the pods' own requests, in thousandths, times time.
    cpu_time: f64,
    reverted: f64,
    /// Those reverted before their pods had booted.
    cut_short: f64,
}

pub struct Operator<'a> {
    boosts: &'a Boosts,
    /// By pod, when it was made, for as long as it is boosted.
    boosted_since: SideTable<Option<Time>>,
    /// When the operator finds that each fixed duration has passed.
    expiries: BinaryHeap<Reverse<(Time, PodRef)>>,
    /// The earliest alarm that is still to come.
    alarm: Time,
    /// By workload.
    sums: Vec<Sums>,
}

impl<'a> Operator<'a> {
    pub fn new(boosts: &'a Boosts, model: &Model) -> Self {
        let sums = vec![Sums::default(); model.workloads.len()];
        Self { boosts, boosted_since: SideTable::default(), expiries: BinaryHeap::new(), alarm: NEVER, sums }
    }

    fn boost_of(&self, pod: PodId, world: &World) -> Option<Boost> {
        let pod = &world.pods[pod];
        self.boosts.of_sets[world.jobs[pod.job].class as usize][pod.set as usize]
    }

    /// The pod's `PodScheduled` time has whole seconds, and the operator looks on a tick of its own.
    fn start_clock(&mut self, pod: PodId, duration: Time, world: &World, orders: &mut Orders) {
        let (interval, expiry) = (self.boosts.check_interval, (world.now / SECOND * SECOND).saturating_add(duration));
        let due = next_tick(world.key.named("boost").below(interval.max(1)), interval, expiry.max(world.now));
        self.expiries.push(Reverse((due, world.pod_ref(pod))));
        self.wake_by(due, orders);
    }

    fn wake_by(&mut self, time: Time, orders: &mut Orders) {
        if time < self.alarm {
            self.alarm = time;
            orders.alarm(time);
        }
    }

    fn revert(&mut self, id: PodId, world: &World, orders: &mut Orders) {
        let (pod, job) = (&world.pods[id], &world.jobs[world.pods[id].job]);
        if !pod.step.is_live() || !self.book(id, world) {
            return;
        }
        let sums = &mut self.sums[job.workload as usize];
        sums.reverted += f64::from(job.measured);
        sums.cut_short += f64::from(job.measured && !matches!(pod.step, Step::Probing | Step::Up));
        orders.give_pod(world.pod_ref(id), PodOrder::Resize(world.set_of(id).shapes[pod.route as usize].steady));
        orders.note(|| Note { event: "boost_ended", pod: Some(world.pod_ref(id)), ..Note::default() });
    }

    /// A pod's boost is over, by a revert or because the pod or the run is. Gives false if it had none.
    fn book(&mut self, id: PodId, world: &World) -> bool {
        let Some(since) = self.boosted_since[id].take() else { return false };
        let containers = self.boost_of(id, world).map_or(0, |boost| boost.containers);
        let (model, pod) = (world.model, &world.pods[id]);
        let shapes = world.set_of(id).shapes[pod.route as usize];
        let extra_cpu = model.shape(shapes.created).request[CPU] - model.shape(shapes.steady).request[CPU];
        let bound_time = if pod.step.is_bound() { model.measured(pod.launched, world.now) } else { 0 };
        let sums = &mut self.sums[world.jobs[pod.job].workload as usize];
        sums.container_time += f64::from(containers) * model.measured(since, world.now) as f64;
        sums.cpu_time += extra_cpu as f64 * bound_time as f64;
        true
    }
}

impl Controller for Operator<'_> {
    fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        let Event::Pod(pod, event) = event else { return };
        let Some(boost) = self.boost_of(pod, world) else { return };
        let reached = match event {
            PodEvent::Created => {
                let job = &world.jobs[world.pods[pod].job];
                self.sums[job.workload as usize].containers += f64::from(boost.containers * u32::from(job.measured));
                return self.boosted_since[pod] = Some(world.now);
            }
            PodEvent::Vacated | PodEvent::Removed => {
 self.book(pod, world);
 return;
}
            PodEvent::Scheduled => Condition::Scheduled,
            PodEvent::Running => Condition::Initialized,
            PodEvent::Ready => Condition::Ready,
            _ => return,
        };
        if boost.until == Some(reached) {
            self.revert(pod, world, orders);
        } else if let Some(duration) = boost.duration.filter(|_| reached == Condition::Scheduled) {
            self.start_clock(pod, duration, world, orders);
        }
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        let world = trial.world();
        if self.alarm <= world.now {
            self.alarm = NEVER;
        }
        while let Some(&Reverse((due, pod))) = self.expiries.peek() {
            if due > world.now {
                return self.wake_by(due, orders);
            }
            self.expiries.pop();
            if world.find(pod).is_some() {
                self.revert(pod.id, world, orders);
            }
        }
    }

    fn report(&mut self, world: &World, report: &mut Report) {
        world.pods.ids().for_each(|pod| _ = self.book(pod, world));
        let write = |values: &mut Values, sums: &[Sums]| {
            let sum = |of: fn(&Sums) -> f64| sums.iter().map(of).sum::<f64>();
            values[Metric::BoostCpuHours] = sum(|sums| sums.cpu_time) / 1000.0 / HOUR as f64;
            values[Metric::BoostsCutShortShare] = sum(|sums| sums.cut_short) / sum(|sums| sums.reverted);
            values[ACTIVE] = sum(|sums| sums.container_time) / world.model.measured(0, NEVER) as f64;
            values[TOTAL] = sum(|sums| sums.containers);
        };
        write(&mut report.cluster, &self.sums);
        report.workloads.iter_mut().zip(self.sums.chunks(1)).for_each(|(values, sums)| write(values, sums));
    }
}
