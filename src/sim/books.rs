//! What is counted while a replication runs. It all follows from the run's events.

use super::outcome::Occupancy;
use crate::api::{Cause, Event, JobEvent, NodeEvent, PodEvent, SAMPLES};
use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::cluster::{Job, JobId, Phase, PodId, Presence, Typical, World};
use crate::model::{CPU, GPU, MEMORY, Model, NodeId, PODS, Resources, Serving};
use crate::stats::Tally;

/// Sums that add up from workloads to the cluster. Times are in nanoseconds.
#[derive(Clone, Copy)]
pub enum Sum {
    Submitted,
    Completed,
    Failed,
    Unfinished,
    NeverReady,
    Requeues,
    FalseRequeues,
    Restarts,
    Preemptions,
    OomKills,
    PodsScheduled,
    /// Amount times time, over the measured time.
    CpuHeld,
    MemoryHeld,
    GpuHeld,
    GpuKept,
    /// The time of measured jobs in each [`Phase`], from this one on.
    Phases,
}

/// The figures of some jobs.
#[derive(Clone, Default)]
pub struct Ledger {
    pub sums: [f64; Sum::Phases as usize + Phase::Ended as usize + 1],
    waiting: i64,
    /// The backlog, summed over the samples of each quarter of the measured time.
    pub backlogs: [f64; 4],
    pub wait: Tally,
    pub time_to_ready: Tally,
    pub turnaround: Tally,
}

impl Ledger {
    pub fn sum<'l>(ledgers: impl IntoIterator<Item = &'l Self>) -> Self {
        let mut total = Self::default();
        for ledger in ledgers {
            total.sums.iter_mut().zip(ledger.sums).for_each(|(total, sum)| *total += sum);
            total.backlogs.iter_mut().zip(ledger.backlogs).for_each(|(total, sum)| *total += sum);
            total.wait.merge(&ledger.wait);
            total.time_to_ready.merge(&ledger.time_to_ready);
            total.turnaround.merge(&ledger.turnaround);
        }
        total
    }

    #[inline]
    fn add(&mut self, sum: Sum, amount: f64) {
        self.sums[sum as usize] += amount;
    }
}

pub struct Books {
    /// One for each workload and size of job.
    pub ledgers: Vec<Ledger>,
    /// The workload and the size of each, in rising order.
    pub cohorts: Vec<(usize, usize)>,
    /// By class.
    ledger_of: Vec<u32>,
    /// The measured jobs that keep the run going: not ended, or for a service not yet ready.
    pub awaited: u64,
    /// The live jobs that have never been ready, and the most that there have been.
    pub never_ready: u64,
    pub peak_never_ready: u64,
    /// Over the measured time: CPU, memory and GPUs times time, of nodes and of their residents; node time; cost.
    pub capacity: [f64; 3],
    pub resident: [f64; 3],
    pub node_time: f64,
    pub cost: f64,
    /// Samples of the whole horizon, and of the measured time.
    pub series: Vec<Occupancy>,
    pub fragmentation: Vec<f64>,
    /// By pool and resource, what was held and what there was, each times the measured time.
    pub pool_loads: Vec<[(f64, f64); 4]>,
    /// By pool, the measured time for which nodes were paid.
    pub pool_times: Vec<f64>,
    /// By node; empty if there is only one pool.
    pool_of: Vec<u32>,
    next_sample: Time,
    typical: Option<Typical>,
    /// Whether any workload's pods work each by itself.
    any_serves_by_pod: bool,
    /// CPU, memory and GPUs that are never on offer: held by residents, or on cordoned nodes.
    withheld: [[f64; 3]; 2],
    key: Key,
}

impl Books {
    pub fn new(model: &Model, key: Key) -> Self {
        let has_gpus = model.catalog.sizes.iter().any(|size| size[GPU] > 0);
        let sizes = if model.reports_sizes { super::sizes::of_classes(model) } else { vec![0; model.classes.len()] };
        let of_classes: Vec<_> = model.classes.iter().map(|class| class.workload).zip(sizes).collect();
        let mut cohorts = of_classes.clone();
        cohorts.sort_unstable();
        cohorts.dedup();
        let mut books = Self {
            ledgers: vec![Ledger::default(); cohorts.len()],
            ledger_of: of_classes.iter().map(|own| cohorts.partition_point(|other| other < own) as u32).collect(),
            cohorts,
            awaited: 0,
            never_ready: 0,
            peak_never_ready: 0,
            capacity: [0.0; 3],
            resident: [0.0; 3],
            node_time: 0.0,
            cost: 0.0,
            series: Vec::new(),
            fragmentation: Vec::new(),
            pool_loads: vec![Default::default(); model.pools.len()],
            pool_times: vec![0.0; model.pools.len()],
            pool_of: model.nodes.iter().filter(|_| model.pools.len() > 1).map(|node| node.pool as u32).collect(),
            next_sample: 0,
            typical: has_gpus.then(|| Typical::of_workloads(model)),
            any_serves_by_pod: model.lives.iter().any(|life| life.serving == Serving::ByPod),
            withheld: [[0.0; 3]; 2],
            key: key.named("samples"),
        };
        for (id, node) in model.node_ids().zip(&model.nodes).filter(|(_, node)| !node.spare) {
            let (size, resident) = (model.allocatable(id), model.catalog.resident_load(id));
            for kind in [CPU, MEMORY, GPU] {
                books.withheld[0][kind] += resident[kind] as f64;
                books.withheld[1][kind] += if node.traits.cordoned { size[kind] } else { resident[kind] } as f64;
            }
        }
        books.next_sample = books.instants(model).into_iter().min().unwrap_or(NEVER);
        books
    }

    /// The next instant of each series: a random one in each equal slice, so that no rhythm can fool it.
    fn instants(&self, model: &Model) -> [Time; 2] {
        [(model.run_in, self.series.len()), (model.window().start, self.fragmentation.len())].map(|(from, taken)| {
            let share = (taken as f64 + self.key.with(taken as u64).unit()) / SAMPLES as f64;
            if taken < SAMPLES { from + ((model.window().end - from) as f64 * share) as Time } else { NEVER }
        })
    }

    /// Takes the samples that are due before `time`. Nothing changes until then.
    #[inline]
    pub fn sample_before(&mut self, time: Time, world: &World) {
        if self.next_sample < time {
            self.sample(time, world);
        }
    }

    #[cold]
    fn sample(&mut self, before: Time, world: &World) {
        let own = self.cohorts.partition_point(|cohort| cohort.0 < world.model.own_workloads().len());
        let (nodes, own) = (&world.nodes, &self.ledgers[..own]);
        let backlog = own.iter().map(|ledger| ledger.waiting).sum::<i64>() as f64;
        let capacity = |kind: usize| nodes.offered[kind] as f64 + self.withheld[1][kind];
        let [cpu, memory, gpu] =
            [CPU, MEMORY, GPU].map(|kind| (nodes.held[kind] as f64 + self.withheld[0][kind]) / capacity(kind));
        let gpu = if world.model.catalog.has_other_accelerators() { share_of_accelerators(world) } else { gpu };
        let fragmentation = self.typical.as_ref().map_or(f64::NAN, |typical| typical.in_cluster(nodes) / capacity(GPU));
        while self.instants(world.model)[0] < before {
            self.series.push(Occupancy { cpu, memory, gpu, backlog });
        }
        while self.instants(world.model)[1] < before {
            let taken = self.fragmentation.len();
            self.fragmentation.push(fragmentation);
            for ledger in &mut self.ledgers {
                ledger.backlogs[4 * taken / SAMPLES] += ledger.waiting as f64;
            }
        }
        self.next_sample = self.instants(world.model).into_iter().min().unwrap_or(NEVER);
    }

    #[inline]
    fn of(&mut self, job: &Job) -> &mut Ledger {
        &mut self.ledgers[self.ledger_of[job.class as usize] as usize]
    }

    /// Counts something of a job, if the job is measured.
    #[inline]
    fn count(&mut self, job: &Job, sum: Sum) {
        self.of(job).add(sum, f64::from(job.measured));
    }

    #[inline(always)]
    pub fn see(&mut self, event: &Event, world: &World) {
        match *event {
            Event::Job(job, ref event) => self.see_job(job, event, world),
            Event::Pod(pod, ref event) => self.see_pod(pod, event, world),
            Event::Node(node, event) => self.see_node(node, event, world),
        }
    }

    #[inline(always)]
    fn see_job(&mut self, id: JobId, event: &JobEvent, world: &World) {
        let (job, now) = (&world.jobs[id], world.now);
        match *event {
            JobEvent::Submitted => self.submitted(job),
            JobEvent::Entering(next) => self.leave_phase(job, next, now),
            JobEvent::Bound if job.measured && !job.was_bound => self.of(job).wait.add(now - job.submitted),
            JobEvent::Ready if !job.was_ready => self.first_ready(job, now),
            JobEvent::Requeued { cause, needless, .. } => self.requeued(job, cause, needless),
            JobEvent::Completed => self.ended(job, self.joint_gpus(id, world), true, now),
            JobEvent::Failed { .. } => self.ended(job, self.joint_gpus(id, world), false, now),
            JobEvent::Outlived => self.outlived(job, self.joint_gpus(id, world)),
            JobEvent::Bound | JobEvent::Ready | JobEvent::Waiting { .. } | JobEvent::Dispatched { .. } => {}
        }
    }

    #[inline(always)]
    fn serves_by_pod(&self, job: JobId, world: &World) -> bool {
        self.any_serves_by_pod && world.life(job).serving == Serving::ByPod
    }

    /// The GPUs whose work is booked for the job as a whole.
    #[inline(always)]
    fn joint_gpus(&self, job: JobId, world: &World) -> f64 {
        if self.serves_by_pod(job, world) { 0.0 } else { world.class(job).gpus }
    }

    /// A pod has come up, or with a `sign` of -1 stopped. One that works by itself is booked as working for all the
    /// measured time to come, and that is taken back when it stops.
    #[inline(always)]
    pub fn note_up(&mut self, pod: PodId, sign: f64, world: &World) {
        let pod = &world.pods[pod];
        if self.serves_by_pod(pod.job, world) {
            let work = world.model.shape(pod.shape).gpus() * world.model.measured(world.now, NEVER) as f64;
            self.of(&world.jobs[pod.job]).add(Sum::GpuKept, sign * work);
        }
    }

    #[inline(always)]
    fn see_pod(&mut self, id: PodId, event: &PodEvent, world: &World) {
        let job = || &world.jobs[world.pods[id].job];
        let request = || &world.model.shape(world.pods[id].shape).request;
        match *event {
            PodEvent::Scheduled => self.count(job(), Sum::PodsScheduled),
            PodEvent::Restarted => self.count(job(), Sum::Restarts),
            PodEvent::OutOfMemory => self.count(job(), Sum::OomKills),
            PodEvent::Preempted => self.count(job(), Sum::Preemptions),
            PodEvent::Vacated => self.held(id, request(), world),
            // When it goes, its last requests are booked for all its time. This puts that right for the time so far.
            PodEvent::Resized(former) => {
                let mut excess = world.model.shape(former).request;
                excess -= request();
                self.held(id, &excess, world);
            }
            PodEvent::Created | PodEvent::Running | PodEvent::Ready | PodEvent::Backoff(_) => {}
            PodEvent::Stranded | PodEvent::Lost(_) | PodEvent::Removed => {}
        }
    }

    fn see_node(&mut self, node: NodeId, event: NodeEvent, world: &World) {
        match event {
            NodeEvent::Requested if self.pool_loads.len() > 1 => {
                let declared = self.pool_of.len() as NodeId..world.nodes.len() as NodeId;
                self.pool_of.extend(declared.map(|node| world.nodes.spec(node).pool as u32));
            }
            NodeEvent::Joined { requested } => self.node_time(node, requested..world.now, false, world),
            NodeEvent::Removed { since, joined, .. } => self.node_time(node, since..world.now, joined, world),
            _ => {}
        }
    }

    /// Books what pods and nodes still hold at the end of the run.
    pub fn close(&mut self, world: &World) {
        self.sample_before(NEVER, world);
        for pod in world.pods.ids().filter(|&pod| world.pods[pod].step.is_bound()) {
            self.held(pod, &world.model.shape(world.pods[pod].shape).request, world);
        }
        for node in world.nodes.ids().filter(|&node| world.nodes.state(node).presence != Presence::Absent) {
            let state = world.nodes.state(node);
            self.node_time(node, state.since..NEVER, state.is_present(), world);
        }
    }

    #[inline(always)]
    fn submitted(&mut self, job: &Job) {
        let ledger = self.of(job);
        ledger.add(Sum::Submitted, f64::from(job.measured));
        ledger.waiting += 1;
        self.awaited += u64::from(job.measured);
        self.never_ready += 1;
        self.peak_never_ready = self.peak_never_ready.max(self.never_ready);
    }

    #[inline(always)]
    fn leave_phase(&mut self, job: &Job, next: Phase, now: Time) {
        if now == job.since && next.is_waiting() == job.phase.is_waiting() {
            return;
        }
        let ledger = self.of(job);
        ledger.waiting += i64::from(next.is_waiting()) - i64::from(job.phase.is_waiting());
        if job.measured {
            ledger.sums[Sum::Phases as usize + job.phase as usize] += (now - job.since) as i64 as f64;
        }
    }

    #[inline(always)]
    fn first_ready(&mut self, job: &Job, now: Time) {
        self.never_ready -= 1;
        if job.measured {
            self.of(job).time_to_ready.add(now - job.submitted);
            self.awaited -= u64::from(job.work == NEVER);
        }
    }

    fn requeued(&mut self, job: &Job, cause: Cause, needless: bool) {
        self.count(job, Sum::Requeues);
        if needless {
            self.count(job, Sum::FalseRequeues);
        }
        if cause.plain() == Cause::Preempted && job.measured {
            self.of(job).add(Sum::Preemptions, job.bound.into());
        }
    }

    /// `gpus` are its [`Self::joint_gpus`].
    #[inline(always)]
    fn ended(&mut self, job: &Job, gpus: f64, completed: bool, now: Time) {
        let is_service = job.work == NEVER;
        self.count(job, if completed { Sum::Completed } else { Sum::Failed });
        self.awaited -= u64::from(job.measured && !(is_service && job.was_ready));
        self.never_ready -= u64::from(!job.was_ready);
        if gpus > 0.0 && (completed || is_service) {
            self.of(job).add(Sum::GpuKept, gpus * job.kept as f64);
        }
        match completed {
            true if job.measured && !is_service => self.of(job).turnaround.add(now - job.submitted),
            true => {}
            false => self.fell_short(job),
        }
    }

    fn outlived(&mut self, job: &Job, gpus: f64) {
        self.of(job).add(Sum::GpuKept, gpus * job.kept as f64);
        if job.work != NEVER {
            self.count(job, Sum::Unfinished);
        }
        self.fell_short(job);
    }

    /// Counts the time to each milestone that the job has not reached as infinite.
    fn fell_short(&mut self, job: &Job) {
        let Ledger { wait, time_to_ready, turnaround, .. } = self.of(job);
        let milestones = [(wait, job.was_bound), (time_to_ready, job.was_ready), (turnaround, job.work == NEVER)];
        for (tally, reached) in milestones {
            if job.measured && !reached {
                tally.add_never();
            }
        }
        if !job.was_ready {
            self.count(job, Sum::NeverReady);
        }
    }

    /// Books an amount as held by a pod from its binding until now.
    #[inline(always)]
    fn held(&mut self, id: PodId, amount: &Resources, world: &World) {
        let (pod, amount) = (&world.pods[id], as_counted(amount, world.model));
        let span = world.model.measured(pod.launched, world.now) as i64 as f64;
        let pool = self.pool_of.get(pod.node as usize).map_or(0, |&pool| pool as usize);
        for (kind, load) in self.pool_loads[pool].iter_mut().enumerate() {
            load.0 += amount[kind] as f64 * span;
        }
        let ledger = self.of(&world.jobs[pod.job]);
        for (sum, kind) in [(Sum::CpuHeld, CPU), (Sum::MemoryHeld, MEMORY), (Sum::GpuHeld, GPU)] {
            ledger.add(sum, amount[kind] as f64 * span);
        }
    }

    /// A node was paid for during this time, and was `present` or only on its way.
    fn node_time(&mut self, node: NodeId, time: std::ops::Range<Time>, present: bool, world: &World) {
        let (model, pool) = (world.model, world.nodes.spec(node).pool);
        let span = model.measured(time.start, time.end) as f64;
        self.node_time += span;
        self.pool_times[pool] += span;
        self.cost += span * model.pools[pool].cost_per_hour;
        if !present {
            return;
        }
        let size = as_counted(world.nodes.allocatable(node), model);
        let resident = as_counted(&world.nodes.resident_load(node), model);
        for kind in [CPU, MEMORY, GPU] {
            self.capacity[kind] += size[kind] as f64 * span;
            self.resident[kind] += resident[kind] as f64 * span;
        }
        for (kind, load) in self.pool_loads[pool].iter_mut().enumerate() {
            *load = (load.0 + resident[kind] as f64 * span, load.1 + size[kind] as f64 * span);
        }
    }
}

/// CPU, memory, accelerators of all kinds as GPUs, and pods.
#[inline(always)]
fn as_counted(amounts: &Resources, model: &Model) -> [i64; 4] {
    [amounts[CPU], amounts[MEMORY], model.catalog.gpus_in(amounts), amounts[PODS]]
}

/// How much of the present nodes' accelerators is allocated now.
fn share_of_accelerators(world: &World) -> f64 {
    let (nodes, catalog) = (&world.nodes, &world.model.catalog);
    let present = || nodes.ids().filter(|&node| nodes.state(node).is_present());
    let used: f64 = present().map(|node| catalog.gpus_in(nodes.used(node)) as f64).sum();
    used / present().map(|node| catalog.gpus_in(nodes.allocatable(node)) as f64).sum::<f64>()
}
