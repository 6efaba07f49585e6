//! What is counted while a replication runs: a ledger for each workload, and the figures of the whole cluster.

use super::ledger::{Ledger, Sum};
use super::outcome::Occupancy;
use crate::api::{Event, JobEvent, NodeEvent, PodEvent, SAMPLES};
use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::cluster::{Job, JobId, Phase, Pod, PodId, Presence, Typical, World};
use crate::model::{CPU, GPU, MEMORY, Model, NodeId, PODS, Resources, Serving};

pub struct Books {
    /// One for each workload and size of job.
    pub ledgers: Vec<Ledger>,
    /// The workload and the size of each, in rising order.
    pub cohorts: Vec<(usize, usize)>,
    /// By class.
    pub ledger_of: Vec<u32>,
    /// By shape, its requests as they are counted.
    requests: Vec<[f64; 4]>,
    window: std::ops::Range<Time>,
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
    /// By pool, what was held of each resource and what there was, each times the measured time.
    pub pool_loads: Vec<[[f64; 4]; 2]>,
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
            requests: model.catalog.shapes.iter().map(|shape| as_counted(&shape.request, model)).collect(),
            window: model.window(),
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
        let backlog = own.iter().map(Ledger::backlog).sum::<i64>() as f64;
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
                ledger.backlogs[4 * taken / SAMPLES] += ledger.backlog() as f64;
            }
        }
        self.next_sample = self.instants(world.model).into_iter().min().unwrap_or(NEVER);
    }

    #[inline(always)]
    pub fn of(&mut self, job: &Job) -> &mut Ledger {
        &mut self.ledgers[job.ledger as usize]
    }

    #[inline(always)]
    pub fn is_measured(&self, time: Time) -> bool {
        self.window.contains(&time)
    }

    /// How much of `from..to` is measured.
    #[inline(always)]
    pub fn measured(&self, from: Time, to: Time) -> Time {
        to.min(self.window.end).saturating_sub(from.max(self.window.start))
    }

    /// Counts the events that not every job has. The kernel books the others as it makes them.
    #[inline(always)]
    pub fn see(&mut self, event: &Event, world: &World) {
        match *event {
            Event::Job(id, JobEvent::Requeued { cause, needless, .. }) => {
                self.of(&world.jobs[id]).requeued(&world.jobs[id], cause, needless);
            }
            Event::Job(id, JobEvent::Outlived) => {
                let gpus = self.joint_gpus(id, world);
                self.of(&world.jobs[id]).outlived(&world.jobs[id], gpus);
            }
            Event::Job(..) => {}
            Event::Pod(pod, ref event) => self.see_pod(pod, event, world),
            Event::Node(node, event) => self.see_node(node, event, world),
        }
    }

    #[inline(always)]
    fn serves_by_pod(&self, job: JobId, world: &World) -> bool {
        self.any_serves_by_pod && world.life(job).serving == Serving::ByPod
    }

    /// The GPUs whose work is booked for the job as a whole.
    #[inline(always)]
    pub fn joint_gpus(&self, job: JobId, world: &World) -> f64 {
        if self.serves_by_pod(job, world) { 0.0 } else { world.class(job).gpus }
    }

    /// A pod has come up, or with a `sign` of -1 stopped. One that works by itself is booked as working for all the
    /// measured time to come, and that is taken back when it stops.
    #[inline(always)]
    pub fn note_up(&mut self, pod: PodId, sign: f64, world: &World) {
        if self.any_serves_by_pod && self.serves_by_pod(world.pods[pod].job, world) {
            let pod = &world.pods[pod];
            let work = world.model.shape(pod.shape).gpus() * world.model.measured(world.now, NEVER) as f64;
            self.of(&world.jobs[pod.job]).add(Sum::GpuKept, sign * work);
        }
    }

    #[inline(always)]
    fn see_pod(&mut self, id: PodId, event: &PodEvent, world: &World) {
        let sum = match *event {
            PodEvent::Restarted => Sum::Restarts,
            PodEvent::OutOfMemory => Sum::OomKills,
            PodEvent::Preempted => Sum::Preemptions,
            // When it goes, its last requests are booked for all its time. This puts that right for the time so far.
            PodEvent::Resized(former) => {
                let [before, after] = [former, world.pods[id].shape].map(|shape| self.requests[shape as usize]);
                return self.book_held(&world.pods[id], std::array::from_fn(|kind| before[kind] - after[kind]), world);
            }
            _ => return,
        };
        let job = &world.jobs[world.pods[id].job];
        self.of(job).count(job, sum);
    }

    fn see_node(&mut self, node: NodeId, event: NodeEvent, world: &World) {
        match event {
            NodeEvent::Requested if self.pool_loads.len() > 1 => {
                let declared = self.pool_of.len() as NodeId..world.nodes.len() as NodeId;
                self.pool_of.extend(declared.map(|node| world.nodes.spec(node).pool as u32));
            }
            NodeEvent::Joined { requested } => self.node_time(node, requested..world.now, false, world),
            // Residents are booked for all their node's time. This takes back the time to come, or adds it again.
            NodeEvent::Daemon { daemon, is_running } => {
                let span = world.model.measured(world.now, NEVER) as f64 * if is_running { 1.0 } else { -1.0 };
                let held = self.requests[world.model.daemon_shape(daemon) as usize].map(|amount| amount * span);
                let loads = &mut self.pool_loads[world.nodes.spec(node).pool][0];
                [&mut self.resident[..], loads]
                    .into_iter()
                    .for_each(|sums| sums.iter_mut().zip(held).for_each(|(sum, held)| *sum += held));
            }
            NodeEvent::Removed { since, joined, .. } => self.node_time(node, since..world.now, joined, world),
            _ => {}
        }
    }

    /// Books what pods and nodes still hold at the end of the run.
    pub fn close(&mut self, world: &World) {
        self.sample_before(NEVER, world);
        for pod in world.pods.ids().filter(|&pod| world.pods[pod].step.is_bound()) {
            self.held(&world.pods[pod], world);
        }
        for node in world.nodes.ids().filter(|&node| world.nodes.state(node).presence != Presence::Absent) {
            let state = world.nodes.state(node);
            self.node_time(node, state.since..NEVER, state.is_present(), world);
        }
    }

    #[inline(always)]
    pub fn submitted(&mut self, job: &Job) {
        self.awaited += u64::from(job.measured);
        self.never_ready += 1;
        self.peak_never_ready = self.peak_never_ready.max(self.never_ready);
        let ledger = self.of(job);
        ledger.count(job, Sum::Submitted);
        ledger.in_phase[Phase::Queued as usize] += 1;
    }

    /// A job is ready for the first time.
    #[inline(always)]
    pub fn note_ready(&mut self, job: &Job) {
        self.never_ready -= 1;
        if job.work == NEVER {
            self.awaited -= u64::from(job.measured);
        }
    }

    #[inline(always)]
    pub fn note_end(&mut self, job: &Job) {
        self.awaited -= u64::from(job.measured && !(job.work == NEVER && job.was_ready));
        self.never_ready -= u64::from(!job.was_ready);
    }

    /// Books a pod's requests as held from its binding until now.
    #[inline(always)]
    pub fn held(&mut self, pod: &Pod, world: &World) {
        self.book_held(pod, self.requests[pod.shape as usize], world);
    }

    #[inline(always)]
    fn book_held(&mut self, pod: &Pod, amounts: [f64; 4], world: &World) {
        let span = self.measured(pod.launched, world.now) as i64 as f64;
        let held = amounts.map(|amount| amount * span);
        let pool = self.pool_of.get(pod.node as usize).map_or(0, |&pool| pool as usize);
        self.pool_loads[pool][0].iter_mut().zip(held).for_each(|(load, held)| *load += held);
        let ledger = self.of(&world.jobs[pod.job]);
        for (sum, kind) in [(Sum::CpuHeld, CPU), (Sum::MemoryHeld, MEMORY), (Sum::GpuHeld, GPU)] {
            ledger.add(sum, held[kind]);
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
            self.capacity[kind] += size[kind] * span;
            self.resident[kind] += resident[kind] * span;
        }
        for (sums, amounts) in self.pool_loads[pool].iter_mut().zip([resident, size]) {
            sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount * span);
        }
    }
}

/// CPU, memory, accelerators of all kinds as GPUs, and pods.
fn as_counted(amounts: &Resources, model: &Model) -> [f64; 4] {
    [amounts[CPU], amounts[MEMORY], model.catalog.gpus_in(amounts), amounts[PODS]].map(|amount| amount as f64)
}

/// How much of the present nodes' accelerators is allocated now.
fn share_of_accelerators(world: &World) -> f64 {
    let (nodes, catalog) = (&world.nodes, &world.model.catalog);
    let present = || nodes.ids().filter(|&node| nodes.state(node).is_present());
    let used: f64 = present().map(|node| catalog.gpus_in(nodes.used(node)) as f64).sum();
    used / present().map(|node| catalog.gpus_in(nodes.allocatable(node)) as f64).sum::<f64>()
}
