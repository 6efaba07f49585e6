//! The state of a replication, and its event loop.
//!
//! An instant has two halves. First its events happen, in the order of [`Kind`], and then its arrivals. Then it
//! settles: controllers hear what changed and admit jobs, and pods are scheduled. So whatever an instant frees is
//! free before anything is dispatched or placed.

use super::arrivals::Source;
use super::autoscale::Autoscaler;
use super::books::Books;
use super::boost::Boosted;
use super::bottleneck::Bottlenecks;
use super::cpu::NodeCpu;
use super::faults::Health;
use super::kubelet::starts_at_once;
use super::layers::Layers;
use super::placing::Placing;
use super::pulls::Puller;
use super::trace::Story;
use super::{Outcome, Simulation, Stop, Watch};
use crate::base::limits::{EVENTS, LIVE_PODS};
use crate::base::random::Key;
use crate::base::slab::{Beside, prefetch};
use crate::base::time::{self, Time};
use crate::cluster::{JobId, Nodes, World};
use crate::doc::Error;
use crate::engine::{Event, Queue};
use crate::model::Model;
use smallvec::SmallVec;
use std::sync::atomic::Ordering;

/// Limits are looked at after this many events.
const CHECK_EVERY: u64 = 4096;
/// An instant that settles this many times, and some more for each job, is taken to do so for ever.
const MOST_ROUNDS: usize = 20_000;

/// A job that has had this many attempts, on average no further apart than this, is taken to spin for ever.
pub const SPINNING_ATTEMPTS: u32 = 10_000;
pub const SPINNING_PERIOD: Time = 10 * time::SECOND;

/// With no more events than this, their jobs and pods stay in the processor's cache.
const FITS_CACHE: usize = 2048;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident,)*) => {
        /// In the order in which they happen at one instant.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($(#[$doc])* $kind,)* }

        const KINDS: &[Kind] = &[$(Kind::$kind,)*];
    };
}

kinds! {
    Completion,
    Repair,
    OutageEnd,
    Failure,
    OutageStart,
    /// Kubernetes notices that a node is down.
    Notice,
    NodeJoin,
    Pull,
    Bottleneck,
    Step,
    Fault,
    BoostEnd,
    NodeIdle,
    Scan,
    /// Only makes its instant settle.
    Alarm,
    /// A controller's timer for a job. Each controller has a kind of its own, from this one on.
    Wake,
}

pub struct Run<'s, 'w> {
    pub model: &'s Model,
    pub world: World<'s>,
    pub key: Key,
    pub watch: Watch<'w>,
    pub books: Books,
    pub layers: Layers<'s>,
    pub placing: Placing<'s>,
    queue: Queue,
    /// Each workload's next arrival. They are kept apart so that they need not climb the large heap.
    pub arrivals: Queue,
    pub sources: Vec<Source>,
    pub events: u64,
    next_check: u64,
    /// The queue is swept of stale events when it is this long.
    sweep_at: usize,
    /// By workload: its pods are up the instant that they are bound, and nobody watches them get there.
    pub starts_at_once: Vec<bool>,
    /// A job that is requeued too fast for the run ever to end.
    pub spinning: Option<JobId>,
    pub jobs_made: u64,
    pub pods_made: u64,
    /// By job.
    pub flavors: Beside<SmallVec<[u8; 8]>>,
    pub stories: Beside<Story>,
    /// By pod.
    pub boosts: Beside<Boosted>,
    pub bottlenecks: Bottlenecks,
    /// By image, the latest period whose build any node has pulled.
    pub newest_builds: Vec<u64>,
    /// By node. Each of these is empty unless the model needs it.
    pub pullers: Beside<Puller>,
    pub cpus: Vec<NodeCpu>,
    pub health: Vec<Health>,
    /// The largest `memoryUse` of any workload, and at least 1.
    pub most_memory_use: f64,
    pub autoscaler: Autoscaler,
}

impl<'s, 'w> Run<'s, 'w> {
    pub fn new(simulation: &'s Simulation, key: Key, watch: Watch<'w>) -> Self {
        let model = &simulation.model;
        let placing = Placing::new(simulation, key);
        let by_node = |needed: bool| if needed { model.nodes.len() } else { 0 };
        let changeable = model.has_faults() || model.pools.iter().any(|pool| pool.autoscale.is_some());
        let computes = model.lives.iter().flat_map(|life| life.stages()).any(|stage| stage.cpu_time.is_some());
        let mut run = Self {
            model,
            world: World::new(Nodes::new(model, simulation.tells_devices_apart())),
            key,
            starts_at_once: (0..model.lives.len())
                .map(|workload| watch.on_event.is_none() && starts_at_once(model, workload))
                .collect(),
            watch,
            books: Books::new(model, key),
            layers: Layers::new(simulation, key),
            queue: Queue::default(),
            arrivals: Queue::default(),
            sources: Vec::new(),
            events: 0,
            next_check: 0,
            sweep_at: 1 << 14,
            spinning: None,
            jobs_made: 0,
            pods_made: 0,
            flavors: Beside::default(),
            stories: Beside::default(),
            boosts: Beside::default(),
            bottlenecks: Bottlenecks::new(model),
            newest_builds: vec![0; model.catalog.images.len()],
            pullers: Beside::default(),
            cpus: (0..by_node(computes)).map(|node| NodeCpu::new(model, node as u32)).collect(),
            health: model.nodes[..by_node(changeable)].iter().map(Health::new).collect(),
            most_memory_use: model.lives.iter().map(|life| life.memory_use).fold(1.0, f64::max),
            autoscaler: Autoscaler::new(model),
            placing,
        };
        run.plan_arrivals();
        run.plan_faults();
        run
    }

    pub fn finish(mut self) -> Result<Outcome, Stop> {
        let (horizon, end, mut rounds) = (self.model.window().end, self.model.end(), 0);
        loop {
            let next = if self.is_settled() { self.next_time() } else { self.world.now };
            if next != self.world.now {
                self.books.sample_before(next, &self.world);
                if next > end || (next > horizon && self.books.awaited == 0) {
                    self.world.now = if self.books.awaited == 0 { self.world.now.max(horizon) } else { end };
                    return Ok(self.outcome());
                }
                (self.world.now, rounds) = (next, 0);
            }
            while let Some(event) = self.queue.pop_at(next) {
                self.look_ahead();
                self.happen(event);
                self.count_event()?;
            }
            while let Some(event) = self.arrivals.pop_at(next) {
                self.arrive(event.subject());
                self.count_event()?;
            }
            self.look_further();
            self.settle_controllers();
            self.schedule();
            self.obey();
            rounds += 1;
            if rounds > MOST_ROUNDS {
                self.check_limits()?;
                if rounds > 8 * self.world.jobs.ids().len() {
                    return Err(self.endless_instant());
                }
            }
        }
    }

    #[inline]
    fn is_settled(&self) -> bool {
        self.layers.is_settled() && self.placing.is_settled()
    }

    #[inline]
    fn next_time(&self) -> Time {
        self.queue.next_time().min(self.arrivals.next_time()).min(self.placing.due())
    }

    /// In a large run, the subject of the next event is seldom in the cache.
    #[inline(always)]
    fn look_ahead(&self) {
        match self.queue.first().filter(|_| self.queue.len() > FITS_CACHE) {
            Some(event) if event.kind() == Kind::Completion as u8 => prefetch(&self.world.jobs[event.subject()]),
            Some(event) if event.kind() == Kind::Step as u8 => prefetch(&self.world.pods[event.subject()]),
            _ => {}
        }
    }

    /// By now a job that is about to complete has been fetched, and leads to its pod.
    #[inline(always)]
    fn look_further(&self) {
        if let Some(event) =
            self.queue.first().filter(|event| self.queue.len() > FITS_CACHE && event.kind() == Kind::Completion as u8)
        {
            self.world.pod_ids(event.subject()).take(1).for_each(|pod| prefetch(&self.world.pods[pod]));
        }
    }

    /// An event that would come after the run is left out.
    #[inline(always)]
    pub fn plan(&mut self, time: Time, kind: Kind, rank: u64, subject: u32) {
        if time <= self.model.end() {
            self.queue.push(Event::new(time, kind as u8, rank, subject));
        }
    }

    pub fn plan_wake(&mut self, time: Time, controller: u8, job: JobId) {
        if time <= self.model.end() {
            self.queue.push(Event::new(time, Kind::Wake as u8 + controller, self.world.jobs[job].serial, job));
        }
    }

    #[inline]
    pub fn after(&self, span: Time) -> Time {
        self.world.now.saturating_add(span)
    }

    /// Whether an event's subject still waits for it.
    #[inline(always)]
    fn is_awaited(&self, event: Event) -> bool {
        let subject = event.subject();
        let due = match KINDS.get(event.kind() as usize) {
            Some(Kind::Completion) => self.world.jobs[subject].due,
            Some(Kind::Step) => self.world.pods[subject].due,
            Some(Kind::Fault) => self.world.pods[subject].fault_due,
            Some(Kind::BoostEnd) => self.boosts[subject].due,
            Some(Kind::Pull) => self.pullers[subject].due,
            Some(Kind::Bottleneck) => self.bottlenecks.due(subject),
            Some(Kind::Notice) => self.health[subject as usize].notice_due,
            Some(Kind::Repair) => self.health[subject as usize].repair_due,
            Some(Kind::NodeIdle) => self.health[subject as usize].idle_due,
            Some(Kind::Wake) | None => self.layers.due(event.kind() - Kind::Wake as u8, subject),
            _ => return true,
        };
        due == event.time()
    }

    #[inline(always)]
    fn happen(&mut self, event: Event) {
        if !self.is_awaited(event) {
            return;
        }
        let subject = event.subject();
        match KINDS.get(event.kind() as usize) {
            Some(Kind::Completion) => self.complete(subject),
            Some(Kind::Step) => self.end_step(subject),
            Some(Kind::Fault) => self.fault(subject),
            Some(Kind::BoostEnd) => self.end_boost(subject),
            Some(Kind::Pull) => self.end_pull(subject),
            Some(Kind::Bottleneck) => self.end_turn(subject),
            Some(Kind::Failure) => self.fail_node(subject),
            Some(Kind::Repair) => self.repair_node(subject),
            Some(Kind::OutageStart) => self.start_outage(subject),
            Some(Kind::OutageEnd) => self.end_outage(subject),
            Some(Kind::Notice) => self.notice_loss(subject),
            Some(Kind::NodeJoin) => self.join(subject),
            Some(Kind::NodeIdle) => self.retire(subject),
            Some(Kind::Scan) => self.scan_for_nodes(),
            Some(Kind::Alarm) => self.layers.stir(),
            Some(Kind::Wake) | None => self.wake(event.kind() - Kind::Wake as u8, subject),
        }
        self.obey();
    }

    #[inline(always)]
    fn count_event(&mut self) -> Result<(), Stop> {
        self.events += 1;
        if self.events + self.pods_made < self.next_check { Ok(()) } else { self.check_limits() }
    }

    #[cold]
    fn check_limits(&mut self) -> Result<(), Stop> {
        self.next_check = self.events + self.pods_made + CHECK_EVERY;
        if self.queue.len() > self.sweep_at {
            let mut queue = std::mem::take(&mut self.queue);
            queue.retain(|event| self.is_awaited(event));
            self.sweep_at = self.sweep_at.max(4 * queue.len());
            self.queue = queue;
        }
        let at = time::format(self.world.now.saturating_sub(self.model.run_in) / time::SECOND * time::SECOND);
        let refuse = |what: &str, limit: String| Err(Stop::Failed(Error::new(format!("at {at} {what} {limit}"))));
        let past = |most: Option<u64>, value: u64| most.is_some_and(|most| value > most);
        if self.watch.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
            Err(Stop::Cancelled)
        } else if past(self.watch.most_events, self.events) || past(self.watch.most_backlog, self.books.never_ready) {
            Err(Stop::Abandoned)
        } else if self.world.pods.live().max(self.world.jobs.live()) as u64 > LIVE_PODS.get() {
            refuse("jobs still arrive faster than they end, and there are", LIVE_PODS.refusal())
        } else if let Some(job) = self.spinning {
            let (name, every) = (self.world.job_name(job), time::format(SPINNING_PERIOD));
            let message = format!(
                "{name} was requeued {SPINNING_ATTEMPTS} times, each within {every} of the last, and time barely advances; \
                 give its timeout or its backoff (under `retry`, its manifest or its controller) a longer time"
            );
            Err(if self.watch.most_events.is_some() { Stop::Abandoned } else { Stop::Failed(Error::new(message)) })
        } else if self.events > EVENTS.get() {
            refuse("the run has had", EVENTS.refusal())
        } else {
            Ok(())
        }
    }

    fn endless_instant(&self) -> Stop {
        let busiest = self.world.jobs.ids().max_by_key(|&job| self.world.jobs[job].attempt);
        let name = busiest.map_or_else(|| "a job".into(), |job| self.world.job_name(job));
        let at = time::format(self.world.now.saturating_sub(self.model.run_in));
        Stop::Failed(Error::new(format!(
            "time does not advance at {at}: {name} is restarted or requeued without end; give its timeout or its \
             backoff (under `retry`, its manifest or its controller) a time above zero"
        )))
    }
}
