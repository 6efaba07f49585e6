//! The operators at work: they watch boosted pods, and give each its own CPU back when its boost is over.

use super::{Boost, Boosts, Condition, Timer};
use crate::api::{Controller, Event, Note, Orders, PodEvent, PodOrder, RunMetrics, Trial};
use crate::base::slab::SideTable;
use crate::base::time::{HOUR, NEVER, SECOND, Time, next_tick};
use crate::cluster::{JobId, PodId, PodRef, Step, World};
use crate::model::{CPU, Model, ShapeId, Shapes};
use crate::stats::{Better, Metric, Spec, Unit, Values};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const ACTIVE: Metric =
    Metric::new(&Spec::new("active_container_boosts", "mean active container boosts", Unit::Number, Better::Neither));
const TOTAL: Metric =
    Metric::new(&Spec::new("total_container_boosts", "container boosts", Unit::Number, Better::Neither));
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

/// A pod's boost, while it lasts.
#[derive(Clone, Copy)]
struct Active {
    since: Time,
    shape: ShapeId,
    containers: u32,
    /// When its operator finds that its time is up.
    due: Time,
}

/// The pods that share a disruption budget.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Service(u32),
    Job(JobId),
}

pub struct Operator<'a> {
    boosts: &'a Boosts,
    /// By pod.
    active: SideTable<Option<Active>>,
    expiries: BinaryHeap<Reverse<(Time, PodRef)>>,
    /// The earliest alarm that is still to come.
    alarm: Time,
    /// By workload.
    sums: Vec<Sums>,
    pods: Vec<u32>,
}

fn shapes_of(pod: PodId, world: &World) -> Shapes {
    world.set_of(pod).shapes[world.pods[pod].route as usize]
}

fn extra_cpu(pod: PodId, shape: ShapeId, world: &World) -> i64 {
    world.model.shape(shape).request[CPU] - world.model.shape(shapes_of(pod, world).steady).request[CPU]
}

impl<'a> Operator<'a> {
    pub fn new(boosts: &'a Boosts, model: &Model) -> Self {
        Self {
            boosts,
            active: SideTable::default(),
            expiries: BinaryHeap::new(),
            alarm: NEVER,
            sums: vec![Sums::default(); model.workloads.len()],
            pods: vec![0; model.workloads.len()],
        }
    }

    fn boost_of(&self, pod: PodId, world: &World) -> Option<Boost> {
        let pod = &world.pods[pod];
        self.boosts.of_sets[world.jobs[pod.job].class as usize][pod.set as usize]
    }

    fn begin_boost(&mut self, pod: PodId, shape: ShapeId, containers: u32, world: &World) {
        let job = &world.jobs[world.pods[pod].job];
        self.sums[job.workload as usize].containers += f64::from(containers * u32::from(job.measured));
        self.active[pod] = Some(Active { since: world.now, shape, containers, due: NEVER });
    }

    /// A pod's time stamps have whole seconds, and the operator looks on a tick of its own.
    fn start_clock(&mut self, pod: PodId, timer: Timer, world: &World, orders: &mut Orders) {
        let (interval, expiry) = (timer.check_interval, (world.now / SECOND * SECOND).saturating_add(timer.duration));
        let due = next_tick(world.key.named("boost").below(interval.max(1)), interval, expiry.max(world.now));
        self.plan(pod, due, world, orders);
    }

    fn plan(&mut self, pod: PodId, due: Time, world: &World, orders: &mut Orders) {
        if let Some(active) = &mut self.active[pod] {
            active.due = due;
            self.expiries.push(Reverse((due, world.pod_ref(pod))));
            self.wake_by(due, orders);
        }
    }

    fn wake_by(&mut self, time: Time, orders: &mut Orders) {
        if time < self.alarm {
            self.alarm = time;
            orders.alarm(time);
        }
    }

    /// A container has exited. The kubelet puts off a resize that its node has no room for, so then none is made.
    fn boost_again(&mut self, id: PodId, boost: Boost, world: &World, orders: &mut Orders) {
        let (pod, shapes) = (&world.pods[id], shapes_of(id, world));
        let is_reverted = pod.running && self.active[id].is_none() && shapes.restarted != shapes.steady;
        if !is_reverted || extra_cpu(id, shapes.restarted, world) > world.nodes.free(pod.node, CPU) {
            return;
        }
        self.begin_boost(id, shapes.restarted, 1, world);
        orders.give_pod(world.pod_ref(id), PodOrder::Resize(shapes.restarted));
        orders.note(|| Note { event: "boost_started", pod: Some(world.pod_ref(id)), ..Note::default() });
        if let Some(timer) = boost.timer {
            self.start_clock(id, timer, world, orders);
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
        orders.give_pod(world.pod_ref(id), PodOrder::Resize(shapes_of(id, world).steady));
        orders.note(|| Note { event: "boost_ended", pod: Some(world.pod_ref(id)), ..Note::default() });
    }

    /// A pod's boost is over, by a revert or because the pod or the run is. Gives false if it had none.
    fn book(&mut self, id: PodId, world: &World) -> bool {
        let Some(Active { since, shape, containers, .. }) = self.active[id].take() else { return false };
        let (model, pod) = (world.model, &world.pods[id]);
        let bound_time = if pod.step.is_bound() { model.measured(pod.launched.max(since), world.now) } else { 0 };
        let sums = &mut self.sums[world.jobs[pod.job].workload as usize];
        sums.container_time += f64::from(containers) * model.measured(since, world.now) as f64;
        sums.cpu_time += extra_cpu(id, shape, world) as f64 * bound_time as f64;
        true
    }

    /// In one pass, the VerticalPodAutoscaler's updater resizes at most half of an owner's pods, and at least one.
    fn takes_turn(&self, pod: PodId, resized: &mut FxHashMap<Owner, u32>, world: &World) -> bool {
        let (id, job) = (world.pods[pod].job, &world.jobs[world.pods[pod].job]);
        let (owner, pods) = match world.life(id).replicated() {
            Some(_) => (Owner::Service(job.workload), self.pods[job.workload as usize]),
            None => (Owner::Job(id), job.wanted),
        };
        let count = resized.entry(owner).or_default();
        *count += 1;
        *count <= (pods / 2).max(1)
    }
}

impl Controller for Operator<'_> {
    fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        let Event::Pod(pod, event) = event else { return };
        let Some(boost) = self.boost_of(pod, world) else { return };
        let count = &mut self.pods[world.jobs[world.pods[pod].job].workload as usize];
        let reached = match event {
            PodEvent::Created => {
                *count += 1;
                self.begin_boost(pod, shapes_of(pod, world).created, boost.containers, world);
                Condition::Created
            }
            PodEvent::Vacated | PodEvent::Removed => {
                *count = count.saturating_sub(u32::from(event == PodEvent::Removed));
                self.book(pod, world);
                return;
            }
            PodEvent::Backoff(_) => return self.boost_again(pod, boost, world, orders),
            PodEvent::Scheduled => Condition::Scheduled,
            PodEvent::Running => Condition::Initialized,
            PodEvent::Ready => Condition::Ready,
            _ => return,
        };
        if boost.until == Some(reached)
            || self.active[pod].is_some_and(|active| active.due < world.now && reached == Condition::Scheduled)
        {
            self.revert(pod, world, orders);
        } else if let Some(timer) = boost.timer.filter(|timer| timer.from == reached) {
            self.start_clock(pod, timer, world, orders);
        }
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        let (world, mut resized) = (trial.world(), FxHashMap::default());
        if self.alarm <= world.now {
            self.alarm = NEVER;
        }
        while let Some(&Reverse((due, pod))) = self.expiries.peek() {
            if due > world.now {
                return self.wake_by(due, orders);
            }
            self.expiries.pop();
            let state = world.find(pod).filter(|_| self.active[pod.id].is_some_and(|active| active.due == due));
            let Some((state, timer)) = state.and_then(|state| Some((state, self.boost_of(pod.id, world)?.timer?)))
            else {
                continue;
            };
            let is_vertical = timer.from == Condition::Ready;
            // The first is reverted when it is bound, and the second's clock starts again when it is Ready.
            if state.step == Step::Nominated || (is_vertical && !state.ready) {
                continue;
            } else if is_vertical && timer.check_interval > 0 && !self.takes_turn(pod.id, &mut resized, world) {
                self.plan(pod.id, world.after(timer.check_interval), world, orders);
            } else {
                self.revert(pod.id, world, orders);
            }
        }
    }

    fn report(&mut self, world: &World, report: &mut RunMetrics) {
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
