//! The masters at work. Each has its own queue and its own, stale, picture of the nodes, and reserves nothing.

use super::host::Load;
use super::pick::Picker;
use super::retry::{BUSY, TRANSPORT, Tries};
use super::view::View;
use super::{Chooser, Cube};
use crate::api::{Backlog, Cycle, Scheduler};
use crate::base::random::Key;
use crate::base::slab::Slab;
use crate::base::time::{self, SECOND, Time, next_tick};
use crate::cluster::{PodId, PodRef, Spot, Step, World};
use crate::engine::{Queue, Timer};
use crate::model::{Model, NodeId, ShapeId};
use crate::stats::{Better, Metric, Prominence, Spec, Unit, Values};
use std::collections::VecDeque;

const FAILED_CREATES: Metric = Metric::new(
    &Spec::new("failed_creates_share", "failed creates", Unit::Share, Better::Lower).shown_as(Prominence::Goal),
);
const OVERSOLD_PEAK: Metric = Metric::new(
    &Spec::new("oversold_peak_share", "peak overselling of a node", Unit::Share, Better::Lower)
        .shown_as(Prominence::Column),
);
const ATTEMPTS: Metric =
    Metric::new(&Spec::new("attempts_per_create", "attempts per create", Unit::Number, Better::Lower));
pub const METRICS: &[Metric] =
    &[FAILED_CREATES, Metric::OversoldCpuShare, OVERSOLD_PEAK, Metric::OversoldMemoryShare, ATTEMPTS];

/// After this many steps at one instant the kernel gets its turn, in case they never end.
const MOST_STEPS: u32 = 1024;
/// A queue's slots are first worked out this long after the start.
const FIRST_RESIZE: Time = 5 * SECOND;

/// Kinds of event, in their order at one instant. The subject of the first two is a node, and of the others a create.
const REPORT: u8 = 0;
const PULL: u8 = 1;
const RESIZE: u8 = 2;
const ADVANCE: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Queued,
    Selecting,
    /// The node is at work on it.
    Creating,
    /// It gets this answer at once.
    Refused(&'static str),
    Sleeping {
        same_node: bool,
    },
    Over,
}

struct Create {
    pod: PodId,
    ticket: u64,
    key: Key,
    shape: ShapeId,
    measured: bool,
    master: usize,
    queue: usize,
    stage: Stage,
    due: Time,
    deadline: Time,
    node: NodeId,
    attempts: u64,
    tries: Tries,
    banned: Vec<NodeId>,
    picker: Picker,
}

/// One master's queue for one pool of nodes.
struct Buffer {
    waiting: VecDeque<(u32, u64)>,
    running: usize,
    slots: usize,
}

#[derive(Clone, Default)]
struct Truth {
    load: Load,
    creating: u32,
    reported: Load,
    report_planned: bool,
}

#[derive(Default)]
struct Counts {
    creates: f64,
    failed: f64,
    attempts: f64,
    /// CPU and memory beyond the nodes' caps: now, since when, and summed over the measured time.
    oversold: [f64; 2],
    since: Time,
    oversold_time: [f64; 2],
    peak: f64,
}

pub struct Masters<'a> {
    cube: &'a Cube,
    model: &'a Model,
    key: Key,
    chooser: Chooser,
    events: Queue,
    creates: Slab<Create>,
    /// By master and pool.
    buffers: Vec<Buffer>,
    /// By master.
    views: Vec<View<'a>>,
    /// The nodes that are down and still count as healthy, as of this many changes of state.
    down: (Vec<NodeId>, u64),
    truths: Vec<Truth>,
    next_scoring: Time,
    counts: Counts,
}

impl<'a> Masters<'a> {
    pub fn new(cube: &'a Cube, model: &'a Model, key: Key) -> Self {
        let (config, mut events) = (&cube.config, Queue::default());
        let buffer = |_| Buffer { waiting: VecDeque::new(), running: 0, slots: config.least_slots };
        events.push(Timer::new(FIRST_RESIZE, RESIZE, 0, 0));
        Self {
            cube,
            model,
            key,
            chooser: Chooser::new(cube.ties, cube.hosts.len(), key),
            events,
            creates: Slab::default(),
            buffers: (0..config.masters * (config.pools.len() + 1)).map(buffer).collect(),
            views: (0..config.masters).map(|_| View::new(cube)).collect(),
            down: (Vec::new(), 0),
            truths: cube.hosts.iter().map(|host| Truth { load: host.load, ..Truth::default() }).collect(),
            next_scoring: 0,
            counts: Counts::default(),
        }
    }

    fn tick(&self, what: &str, whose: u64, period: Time, time: Time) -> Time {
        next_tick(self.key.named(what).with(whose).below(period.max(1)), period, time)
    }

    /// The deadline cuts any wait short.
    fn wait(&mut self, id: u32, stage: Stage, until: Time) {
        let create = &mut self.creates[id];
        (create.stage, create.due) = (stage, until.min(create.deadline));
        self.events.push(Timer::new(create.due, ADVANCE, create.ticket, id));
    }

    fn fill_slots(&mut self, queue: usize, now: Time) {
        while self.buffers[queue].running < self.buffers[queue].slots
            && let Some((id, ticket)) = self.buffers[queue].waiting.pop_front()
        {
            if (self.creates[id].ticket, self.creates[id].stage) == (ticket, Stage::Queued) {
                self.buffers[queue].running += 1;
                self.wait(id, Stage::Selecting, now);
            }
        }
    }

    fn resize(&mut self, now: Time) {
        let config = &self.cube.config;
        let pools: Vec<&str> = config.pools.keys().map(String::as_str).chain([""]).collect();
        for queue in 0..self.buffers.len() {
            let nodes = self
                .cube
                .hosts
                .iter()
                .filter(|host| host.healthy && config.is_in_pool(host, pools[queue % pools.len()]))
                .count();
            if nodes > 0 {
                self.buffers[queue].slots = ((nodes as f64 * config.create_limit) as usize / config.masters).max(1);
            }
            self.fill_slots(queue, now);
        }
    }

    /// The report reaches one master at once, and the others when they next pull.
    fn report_node(&mut self, node: NodeId, now: Time) {
        let (truth, masters) = (&mut self.truths[node as usize], self.views.len());
        (truth.reported, truth.report_planned) = (truth.load, false);
        self.views[self.key.with(node.into()).with(now).below(masters as u64) as usize].change(node).load = truth.load;
        for master in (0..masters as u64).filter(|_| masters > 1) {
            self.events.push(Timer::new(self.tick("pull", master, self.cube.config.pull_interval, now), PULL, 0, node));
        }
    }

    fn pull(&mut self, node: NodeId, now: Time) {
        for master in 0..self.views.len() {
            if self.tick("pull", master as u64, self.cube.config.pull_interval, now) == now {
                self.views[master].change(node).load = self.truths[node as usize].reported;
            }
        }
    }

    /// Comes before each change to the views, so they are still as they were at the last pass.
    fn score_in_background(&mut self, now: Time) {
        if let Some(interval) = self.cube.config.scoring.interval.filter(|_| self.next_scoring <= now) {
            self.views.iter_mut().for_each(View::score_in_background);
            self.next_scoring = next_tick(0, interval, now + 1);
        }
    }

    /// A node that is down counts as healthy until its heartbeat expires.
    fn check_health(&mut self, world: &World) {
        let (nodes, cube) = (&world.nodes, self.cube);
        if std::mem::replace(&mut self.down.1, nodes.state_changes) != nodes.state_changes {
            self.down.0 = (0..cube.hosts.len() as NodeId).collect();
        }
        self.down.0.retain(|&node| {
            let silence = nodes.is_down(node).then(|| world.now - nodes.state(node).down_since);
            let healthy = cube.hosts[node as usize].healthy
                && silence.map_or(nodes.open().has(node), |silence| silence <= cube.config.heartbeat_expiry);
            let age = time::seconds(silence.unwrap_or(0));
            for view in &mut self.views {
                let host = &view.hosts()[node as usize];
                if host.healthy != healthy || (healthy && host.report_age_s != age) {
                    let host = view.change(node);
                    (host.healthy, host.report_age_s) = (healthy, age);
                }
            }
            healthy && silence.is_some()
        });
    }

    fn select(&mut self, id: u32, world: &World) -> Option<NodeId> {
        self.check_health(world);
        let create = &mut self.creates[id];
        self.views[create.master].select(create.shape, &create.banned, &mut create.picker, &mut self.chooser)
    }

    fn call(&mut self, id: u32, node: NodeId, world: &World) {
        let (create, truth) = (&mut self.creates[id], &mut self.truths[node as usize]);
        (create.node, create.attempts) = (node, create.attempts + 1);
        self.views[create.master].change(node).local_creates += 1.0;
        if world.nodes.is_down(node) || truth.creating >= self.cube.node_concurrency {
            return self.wait(id, Stage::Refused(if world.nodes.is_down(node) { TRANSPORT } else { BUSY }), world.now);
        }
        truth.creating += 1;
        let time = self.cube.create_time.draw(create.key.named("create").with(create.attempts));
        self.wait(id, Stage::Creating, world.now.saturating_add(time));
    }

    fn answer(&self, create: &Create) -> Option<&'a str> {
        let mut draw = create.key.named("error").with(create.attempts).unit();
        let error = self.cube.errors.iter().find(|(_, chance)| {
            draw -= chance;
            draw < 0.0
        });
        error.map(|error| &*error.0)
    }

    fn advance(&mut self, id: u32, world: &World) -> Option<Result<NodeId, &'static str>> {
        let &Create { stage, node, deadline, .. } = &self.creates[id];
        if stage == Stage::Creating {
            self.truths[node as usize].creating -= 1;
        }
        let code = match stage {
            _ if world.now >= deadline => return Some(Err("the create passed its deadline")),
            Stage::Creating => match self.answer(&self.creates[id]) {
                None => return Some(Ok(node)),
                Some(code) => code,
            },
            Stage::Refused(code) => code,
            _ => {
                self.hang_up(id);
                let chosen =
                    if stage == (Stage::Sleeping { same_node: true }) { Some(node) } else { self.select(id, world) };
                let Some(node) = chosen else { return Some(Err("no node passed CubeMaster's filters")) };
                self.call(id, node, world);
                return None;
            }
        };
        let create = &mut self.creates[id];
        let draw = create.key.named("sleep").with(create.attempts).unit();
        let Some(again) = self.cube.config.retry.after(code, &mut create.tries, || draw) else {
            return Some(Err("the node's error is not retried, or not any more"));
        };
        create.banned.extend(again.bans_node.then_some(node));
        self.wait(id, Stage::Sleeping { same_node: again.same_node }, world.now + again.sleep);
        None
    }

    /// A call counts against its node until its sleep is over too.
    fn hang_up(&mut self, id: u32) {
        let create = &mut self.creates[id];
        if matches!(create.stage, Stage::Creating | Stage::Refused(_) | Stage::Sleeping { .. }) {
            self.views[create.master].change(create.node).local_creates -= 1.0;
            create.stage = Stage::Selecting;
        }
    }

    fn finish(&mut self, id: u32, failed: bool, now: Time) -> PodRef {
        self.hang_up(id);
        let (create, counts) = (&mut self.creates[id], &mut self.counts);
        self.buffers[create.queue].running -= usize::from(create.stage != Stage::Queued);
        create.stage = Stage::Over;
        if create.measured {
            counts.creates += 1.0;
            counts.failed += f64::from(failed);
            counts.attempts += create.attempts as f64;
        }
        let (pod, queue) = (PodRef { id: create.pod, ticket: create.ticket }, create.queue);
        self.creates.free(id);
        self.fill_slots(queue, now);
        pod
    }

    /// Does the next thing that is due now. If that ends a create, gives its pod, and its node or why it has none.
    fn step(&mut self, world: &World) -> Option<(PodRef, Result<NodeId, &'static str>)> {
        let (now, event) = (world.now, self.events.pop_at(world.now)?);
        self.score_in_background(now);
        match (event.kind(), event.subject()) {
            (REPORT, node) => self.report_node(node, now),
            (PULL, node) => self.pull(node, now),
            (RESIZE, _) => self.resize(now),
            (_, id) if self.creates[id].due != now || self.creates[id].stage == Stage::Over => {}
            (_, id) => return self.advance(id, world).map(|node| (self.finish(id, node.is_err(), now), node)),
        }
        None
    }

    fn book_overselling(&mut self, now: Time) {
        let (span, counts) = (self.model.measured(self.counts.since, now) as f64, &mut self.counts);
        (0..2).for_each(|kind| counts.oversold_time[kind] += counts.oversold[kind] * span);
        counts.since = now;
    }
}

impl Scheduler for Masters<'_> {
    fn submit(&mut self, id: PodId, world: &World) {
        let (pod, config) = (&world.pods[id], &self.cube.config);
        let master = pod.key.named("master").below(config.masters as u64) as usize;
        let pool = config.pools.keys().position(|kind| *kind == self.cube.requests[pod.shape as usize].instance_type);
        let queue = master * (config.pools.len() + 1) + pool.unwrap_or(config.pools.len());
        let (ticket, deadline) = (pod.ticket, world.now + config.retry.deadline);
        let (tries, banned, picker) = Default::default();
        let (key, shape, measured) = (pod.key, pod.shape, world.jobs[pod.job].measured);
        let create = self.creates.insert(Create {
            pod: id,
            ticket,
            key,
            shape,
            measured,
            master,
            queue,
            stage: Stage::Queued,
            due: deadline,
            deadline,
            node: 0,
            attempts: 0,
            tries,
            banned,
            picker,
        });
        self.buffers[queue].waiting.push_back((create, ticket));
        self.fill_slots(queue, world.now);
        if self.creates[create].stage == Stage::Queued {
            self.wait(create, Stage::Queued, deadline);
        }
    }

    fn follows_pods(&self) -> bool {
        true
    }

    fn follow(&mut self, now: Time, shape: ShapeId, node: NodeId, change: i32) {
        if node as usize >= self.truths.len() {
            return;
        }
        self.book_overselling(now);
        let (config, truth) = (&self.cube.config, &mut self.truths[node as usize]);
        let (before, capacity) =
            ([truth.load.cpu, truth.load.memory], config.capacity(&self.cube.hosts[node as usize]));
        truth.load.add(config.charge(&self.cube.requests[shape as usize]), change);
        for (kind, used) in [truth.load.cpu, truth.load.memory].into_iter().enumerate() {
            self.counts.oversold[kind] += (used - capacity[kind]).max(0.0) - (before[kind] - capacity[kind]).max(0.0);
            if self.model.window().contains(&now) && capacity[kind] > 0.0 {
                self.counts.peak = self.counts.peak.max(used / capacity[kind] - 1.0);
            }
        }
        if !std::mem::replace(&mut truth.report_planned, true) {
            self.events.push(Timer::new(
                self.tick("report", node.into(), self.cube.report_interval, now),
                REPORT,
                0,
                node,
            ));
        }
    }

    /// It stops after each answer, so that the next selection sees what came of it.
    fn cycle(&mut self, cycle: &mut Cycle) -> Backlog {
        let is_due = |masters: &Self| masters.events.next_time() <= cycle.world().now;
        let answer = (0..MOST_STEPS).map_while(|_| is_due(self).then(|| self.step(cycle.world()))).flatten().next();
        match answer.filter(|(pod, _)| cycle.world().find(*pod).is_some_and(|pod| pod.step == Step::Unbound)) {
            Some((pod, Ok(node))) => cycle.bind(pod.id, Spot { node, devices: 0 }),
            Some((pod, Err(reason))) => cycle.reject(pod.id, reason),
            None => {}
        }
        Backlog { due: self.events.next_time(), waiting: false }
    }

    fn report(&mut self, values: &mut Values) {
        self.book_overselling(time::NEVER);
        let (counts, span) = (&self.counts, self.model.measured(0, time::NEVER) as f64);
        for (kind, metric) in [Metric::OversoldCpuShare, Metric::OversoldMemoryShare].into_iter().enumerate() {
            let capacity: f64 = self.cube.hosts.iter().map(|host| self.cube.config.capacity(host)[kind]).sum();
            values[metric] = counts.oversold_time[kind] / span / capacity.max(1.0);
        }
        values[OVERSOLD_PEAK] = counts.peak;
        values[FAILED_CREATES] = counts.failed / counts.creates;
        values[ATTEMPTS] = counts.attempts / counts.creates;
    }
}
