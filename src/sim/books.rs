//! What is counted while a replication runs.

use super::outcome::{SAMPLES, Sample};
use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::cluster::{Job, Phase, Typical, World};
use crate::model::{CPU, Class, GPU, MEMORY, Model, NodeId, Resources};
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
    BoostCpu,
    BoostedContainerTime,
    BoostedContainers,
    BoostsReverted,
    BoostsCutShort,
    /// The time of measured jobs in each [`Phase`], from this one on.
    Phases,
}

/// One workload's figures.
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
    #[inline]
    fn add(&mut self, sum: Sum, amount: f64) {
        self.sums[sum as usize] += amount;
    }
}

pub struct Books {
    pub ledgers: Vec<Ledger>,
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
    pub series: Vec<Sample>,
    pub fragmentation: Vec<f64>,
    /// By pool and resource, what was held and what there was, each times the measured time.
    pub pool_loads: Vec<[(f64, f64); 4]>,
    /// By node; empty if there is only one pool.
    pool_of: Vec<u32>,
    next_sample: Time,
    typical: Option<Typical>,
    /// CPU, memory and GPUs that are never on offer: held by residents, or on cordoned nodes.
    withheld: [[f64; 3]; 2],
    key: Key,
}

impl Books {
    pub fn new(model: &Model, key: Key) -> Self {
        let has_gpus = model.catalog.sizes.iter().any(|size| size[GPU] > 0);
        let mut books = Self {
            ledgers: vec![Ledger::default(); model.workloads.len()],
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
            pool_of: model.nodes.iter().filter(|_| model.pools.len() > 1).map(|node| node.pool as u32).collect(),
            next_sample: 0,
            typical: has_gpus.then(|| Typical::of_workloads(model)),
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
        let (nodes, backlog) = (&world.nodes, self.ledgers.iter().map(|ledger| ledger.waiting).sum::<i64>() as f64);
        let capacity = |kind: usize| nodes.offered[kind] as f64 + self.withheld[1][kind];
        let [cpu, memory, gpu] =
            [CPU, MEMORY, GPU].map(|kind| (nodes.held[kind] as f64 + self.withheld[0][kind]) / capacity(kind));
        let fragmentation = self.typical.as_ref().map_or(f64::NAN, |typical| typical.in_cluster(nodes) / capacity(GPU));
        while self.instants(world.model)[0] < before {
            self.series.push(Sample { cpu, memory, gpu, backlog });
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
        &mut self.ledgers[job.workload as usize]
    }

    /// Counts something of a job, if the job is measured.
    #[inline]
    fn count(&mut self, job: &Job, sum: Sum) {
        self.of(job).add(sum, f64::from(job.measured));
    }

    #[inline(always)]
    pub fn submitted(&mut self, job: &Job) {
        self.count(job, Sum::Submitted);
        self.of(job).waiting += 1;
        self.awaited += u64::from(job.measured);
        self.never_ready += 1;
        self.peak_never_ready = self.peak_never_ready.max(self.never_ready);
    }

    #[inline(always)]
    pub fn leave_phase(&mut self, job: &Job, next: Phase, now: Time) {
        let ledger = self.of(job);
        ledger.waiting += i64::from(next.is_waiting()) - i64::from(job.phase.is_waiting());
        if job.measured {
            ledger.sums[Sum::Phases as usize + job.phase as usize] += (now - job.since) as i64 as f64;
        }
    }

    #[inline]
    pub fn pod_bound(&mut self, job: &Job) {
        self.count(job, Sum::PodsScheduled);
    }

    #[inline(always)]
    pub fn first_bound(&mut self, job: &Job, now: Time) {
        if job.measured {
            self.of(job).wait.add(now - job.submitted);
        }
    }

    #[inline(always)]
    pub fn first_ready(&mut self, job: &Job, now: Time) {
        self.never_ready -= 1;
        if job.measured {
            self.of(job).time_to_ready.add(now - job.submitted);
            self.awaited -= u64::from(job.work == NEVER);
        }
    }

    pub fn requeued(&mut self, job: &Job, falsely: bool) {
        self.count(job, Sum::Requeues);
        if falsely {
            self.count(job, Sum::FalseRequeues);
        }
    }

    pub fn restarted(&mut self, job: &Job) {
        self.count(job, Sum::Restarts);
    }

    pub fn killed_for_memory(&mut self, job: &Job) {
        self.count(job, Sum::OomKills);
    }

    pub fn preempted(&mut self, job: &Job) {
        self.count(job, Sum::Preemptions);
    }

    #[inline(always)]
    pub fn ended(&mut self, job: &Job, class: &Class, completed: bool, now: Time) {
        let is_service = job.work == NEVER;
        self.count(job, if completed { Sum::Completed } else { Sum::Failed });
        self.awaited -= u64::from(job.measured && !(is_service && job.was_ready));
        self.never_ready -= u64::from(!job.was_ready);
        if completed || is_service {
            self.of(job).add(Sum::GpuKept, class.gpus * job.kept as f64);
        }
        match completed {
            true if job.measured => self.of(job).turnaround.add(now - job.submitted),
            true => {}
            false => self.fell_short(job),
        }
    }

    /// The run is over, and the job is not.
    pub fn outlived(&mut self, job: &Job, class: &Class) {
        self.of(job).add(Sum::GpuKept, class.gpus * job.kept as f64);
        if job.work != NEVER {
            self.count(job, Sum::Unfinished);
        }
        self.fell_short(job);
    }

    /// It is infinitely slow to all that it has not reached.
    fn fell_short(&mut self, job: &Job) {
        let ledger = self.of(job);
        let reached = [job.was_bound, job.was_ready, job.work == NEVER];
        for (tally, reached) in
            [&mut ledger.wait, &mut ledger.time_to_ready, &mut ledger.turnaround].into_iter().zip(reached)
        {
            if job.measured && !reached {
                tally.add_never();
            }
        }
        if !job.was_ready {
            self.count(job, Sum::NeverReady);
        }
    }

    #[inline(always)]
    pub fn held(&mut self, job: &Job, node: NodeId, request: &Resources, span: Time) {
        let span = span as i64 as f64;
        let pool = self.pool_of.get(node as usize).map_or(0, |&pool| pool as usize);
        for (kind, load) in self.pool_loads[pool].iter_mut().enumerate() {
            load.0 += request[kind] as f64 * span;
        }
        let ledger = self.of(job);
        for (sum, kind) in [(Sum::CpuHeld, CPU), (Sum::MemoryHeld, MEMORY), (Sum::GpuHeld, GPU)] {
            ledger.add(sum, request[kind] as f64 * span);
        }
    }

    pub fn boosted(&mut self, job: &Job, containers: u32) {
        self.of(job).add(Sum::BoostedContainers, f64::from(containers * u32::from(job.measured)));
    }

    pub fn boost_reverted(&mut self, job: &Job, cut_short: bool) {
        self.count(job, Sum::BoostsReverted);
        if cut_short {
            self.count(job, Sum::BoostsCutShort);
        }
    }

    pub fn boost_over(&mut self, job: &Job, container_time: f64, cpu_time: f64) {
        self.of(job).add(Sum::BoostedContainerTime, container_time);
        self.of(job).add(Sum::BoostCpu, cpu_time);
    }

    /// A node was paid for from `from` to `to`, and was `present` or only on its way.
    pub fn node_time(&mut self, model: &Model, node: NodeId, from: Time, to: Time, present: bool) {
        let span = model.measured(from, to) as f64;
        self.node_time += span;
        self.cost += span * model.pools[model.nodes[node as usize].pool].cost_per_hour;
        let (size, resident) = (model.allocatable(node), model.catalog.resident_load(node));
        for kind in [CPU, MEMORY, GPU].into_iter().filter(|_| present) {
            self.capacity[kind] += size[kind] as f64 * span;
            self.resident[kind] += resident[kind] as f64 * span;
        }
        for (kind, load) in self.pool_loads[model.nodes[node as usize].pool].iter_mut().enumerate().filter(|_| present)
        {
            *load = (load.0 + resident[kind] as f64 * span, load.1 + size[kind] as f64 * span);
        }
    }
}
