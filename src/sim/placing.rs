//! Gives waiting pods to the scheduler, and binds them where it says.

use super::Simulation;
use super::pending::Pending;
use super::run::Run;
use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::cluster::{PodId, Spot, Step};
use crate::model::{NodeId, ShapeId};
use crate::scheduler::{Driver, Placer};

/// With more freed nodes than this, trying a parked lane is cheaper than asking whether one of them would do.
const FEW_NODES: usize = 16;
/// A scheduler with a clock of its own takes this many steps in one round of an instant.
const MOST_STEPS: u32 = 1024;

#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// A binding elsewhere can make room for it.
    pub relational: bool,
    /// It can be placed after a node that it does not fit is freed.
    restless: bool,
    /// How many nodes it weighs for preemption. One that never preempts may still take a lower nominee's room.
    pub candidates: usize,
    /// It fitted nowhere before the nodes in `fresh` were freed.
    woken: bool,
}

pub struct Placing<'s> {
    pub placer: Box<dyn Placer + 's>,
    pub driver: Option<Box<dyn Driver + 's>>,
    pub pending: Pending,
    /// By shape.
    pub habits: Vec<Habits>,
    /// Someone must hear of each pod that comes or goes.
    counted: bool,
    /// The nodes that have gained room since the last round, and those that this round looks at.
    freed: Vec<NodeId>,
    fresh: Vec<NodeId>,
    /// The shapes that this round woke.
    woken: Vec<ShapeId>,
    /// A pod has been bound since the last round, which may have made room for a relational one.
    rebound: bool,
    pub nominees: Vec<PodId>,
    /// New pods, for a trace to say why they wait.
    pub untold: Vec<PodId>,
    decision_time: Time,
    busy_until: Time,
}

impl<'s> Placing<'s> {
    pub fn new(simulation: &'s Simulation, key: Key) -> Self {
        let (model, scheduler, key) = (&simulation.model, &simulation.scheduler, key.named("scheduler"));
        let (mut placer, driver) = (scheduler.placer(model, key), scheduler.driver(model, key));
        let lowest = model.catalog.shapes.iter().map(|shape| shape.spec.priority).min().unwrap_or(0);
        let mut habits: Vec<Habits> = Vec::new();
        for (id, shape) in (0..).zip(&model.catalog.shapes) {
            let candidates = if shape.spec.priority > lowest { scheduler.preemption_candidates(model, id) } else { 0 };
            let relational = placer.is_relational(id);
            habits.push(Habits { relational, restless: relational || candidates > 0, candidates, woken: false });
        }
        for set in model.classes.iter().flat_map(|class| &class.sets).filter(|set| set.clique.is_some()) {
            set.shapes.iter().for_each(|shapes| habits[shapes.0 as usize].restless = true);
        }
        Self {
            counted: placer.counts_pods() || driver.is_some(),
            placer,
            driver,
            pending: Pending::new(model),
            habits,
            freed: Vec::new(),
            fresh: Vec::new(),
            woken: Vec::new(),
            rebound: false,
            nominees: Vec::new(),
            untold: Vec::new(),
            decision_time: scheduler.decision_time(),
            busy_until: 0,
        }
    }

    #[inline]
    pub fn is_settled(&self) -> bool {
        self.freed.is_empty() && !self.rebound
    }

    /// When the scheduler next has work, if nothing else happens.
    #[inline]
    pub fn due(&self) -> Time {
        match &self.driver {
            Some(driver) => driver.due(),
            None if self.pending.has_active() => self.busy_until,
            None => NEVER,
        }
    }

    /// A node has gained room, or come back.
    #[inline]
    pub fn note_freed(&mut self, node: NodeId) {
        self.freed.push(node);
    }
}

impl Run<'_, '_> {
    #[inline(always)]
    pub fn enqueue(&mut self, pod: PodId, first: bool) {
        match &mut self.placing.driver {
            Some(driver) => driver.submit(&self.world, pod),
            None => {
                self.placing.busy_until = self.placing.busy_until.max(self.world.now);
                self.placing.pending.push(pod, &self.world.pods, first);
                self.autoscaler.note_demand();
                if self.watch.on_event.is_some() {
                    self.placing.untold.push(pod);
                }
            }
        }
    }

    /// An unbound pod no longer waits.
    #[inline(always)]
    pub fn dequeue(&mut self, pod: PodId) {
        if self.placing.driver.is_none() {
            self.placing.pending.line_up(&self.world.pods);
            self.placing.pending.note_left(self.world.pods[pod].shape);
        }
    }

    #[inline(always)]
    pub fn hold(&mut self, spot: Spot, shape: ShapeId) {
        self.world.nodes.hold(spot, self.model.shape(shape));
        self.count(spot.node, shape, 1);
    }

    /// Undoes [`Self::hold`], and tells nobody that there is room.
    #[inline(always)]
    pub fn unhold(&mut self, spot: Spot, shape: ShapeId) {
        self.world.nodes.release(spot, self.model.shape(shape));
        self.count(spot.node, shape, -1);
    }

    #[inline(always)]
    pub fn release(&mut self, spot: Spot, shape: ShapeId) {
        self.unhold(spot, shape);
        self.placing.note_freed(spot.node);
        self.layers.stir();
    }

    #[inline(always)]
    pub fn count(&mut self, node: NodeId, shape: ShapeId, change: i32) {
        match &mut self.placing.driver {
            _ if !self.placing.counted => {}
            Some(driver) => driver.count(self.world.now, shape, node, change),
            None => self.placing.placer.count(shape, node, change),
        }
    }

    /// Places all that can be placed now.
    #[inline(always)]
    pub fn schedule(&mut self) {
        if self.placing.driver.is_some() {
            return self.drive();
        }
        if !self.placing.is_settled() {
            self.wake_lanes();
        }
        if let Some(pod) = self.placing.pending.take_alone() {
            self.place_alone(pod);
        }
        if self.placing.pending.has_active() {
            self.serve_lanes();
        }
        self.end_round();
    }

    #[inline(always)]
    fn place_alone(&mut self, pod: PodId) {
        let shape = self.world.pods[pod].shape;
        let is_plain = self.placing.decision_time == 0 && !self.placing.habits[shape as usize].restless;
        match is_plain.then(|| self.placing.placer.pick(&self.world.nodes, shape)) {
            Some(Some(spot)) => {
                self.hold(spot, shape);
                self.bind(pod, spot);
            }
            tried => {
                self.placing.pending.join(pod, &self.world.pods, false);
                if tried.is_some() && self.placing.pending.next(&self.world.pods).is_some() {
                    self.placing.pending.park(shape);
                }
            }
        }
    }

    #[inline(never)]
    fn serve_lanes(&mut self) {
        let mut nominated = i64::MIN;
        while self.placing.busy_until <= self.world.now
            && let Some((shape, pod)) = self.placing.pending.next(&self.world.pods)
        {
            // A nominee whose victims go at once is seated in the next round, before any lower pod is tried.
            if nominated > i64::MIN && self.priority(pod) < nominated {
                return self.placing.pending.activate(shape);
            }
            let Placing { habits, fresh, .. } = &self.placing;
            let fits = |&node: &NodeId| self.world.nodes.fits(node, self.model.shape(shape));
            if (!habits[shape as usize].woken || fresh.iter().any(fits)) && self.place(pod, shape) {
                if self.world.pods[pod].step == Step::Nominated {
                    nominated = self.priority(pod);
                }
                self.placing.pending.advance(shape);
                self.placing.busy_until = self.after(self.placing.decision_time);
                self.placing.rebound |= self.placing.counted && self.placing.pending.has_parked();
            } else {
                self.placing.pending.park(shape);
            }
        }
    }

    #[inline(always)]
    fn wake_lanes(&mut self) {
        if !self.placing.nominees.is_empty() {
            self.seat_nominees();
        }
        let Placing { pending, habits, freed, fresh, rebound, decision_time, busy_until, woken, .. } =
            &mut self.placing;
        *rebound = false;
        if pending.has_parked() {
            let few = freed.len() <= FEW_NODES;
            *busy_until = self.world.now.max(*busy_until);
            pending.wake(|shape| {
                let habits = &mut habits[shape as usize];
                if habits.restless || !few {
                    return habits.relational || !freed.is_empty();
                }
                let hopeful = freed.iter().any(|&node| self.world.nodes.fits(node, self.model.shape(shape)));
                if hopeful && *decision_time == 0 {
                    habits.woken = true;
                    woken.push(shape);
                }
                hopeful
            });
            std::mem::swap(freed, fresh);
        }
        freed.clear();
    }

    #[inline(always)]
    fn end_round(&mut self) {
        while let Some(shape) = self.placing.woken.pop() {
            self.placing.habits[shape as usize].woken = false;
        }
        if !self.placing.untold.is_empty() {
            self.trace_unplaced();
        }
        if self.autoscaler.is_curious() {
            self.plan_scan();
        }
    }

    #[inline(always)]
    fn place(&mut self, pod: PodId, shape: ShapeId) -> bool {
        if self.world.pods[pod].in_gang {
            return self.place_gang(pod);
        }
        let Some(spot) = self.placing.placer.pick(&self.world.nodes, shape) else {
            return self.placing.habits[shape as usize].candidates > 0 && self.preempt_for(pod);
        };
        self.dequeue(pod);
        self.hold(spot, shape);
        self.bind(pod, spot);
        true
    }

    /// Places all of a pod's gang, or none.
    fn place_gang(&mut self, first: PodId) -> bool {
        let gang_of = |pod: PodId| self.world.set_of(pod).clique.as_ref().map(|clique| clique.gang());
        let waits = |&pod: &PodId| self.world.pods[pod].in_gang && self.world.pods[pod].step == Step::Unbound;
        let siblings = self.world.pod_ids(self.world.pods[first].job).filter(waits);
        let members: Vec<PodId> = siblings.filter(|&pod| gang_of(pod) == gang_of(first)).collect();
        let mut spots = Vec::new();
        for &pod in members.iter().rev() {
            let shape = self.world.pods[pod].shape;
            let Some(spot) = self.placing.placer.pick(&self.world.nodes, shape) else {
                spots.into_iter().for_each(|(_, spot, shape)| self.unhold(spot, shape));
                return false;
            };
            self.hold(spot, shape);
            spots.push((pod, spot, shape));
        }
        for (pod, spot, _) in spots {
            self.dequeue(pod);
            self.bind(pod, spot);
        }
        true
    }

    /// Lets a scheduler with a clock of its own do what is due.
    fn drive(&mut self) {
        self.placing.freed.clear();
        let mut steps = 0;
        while let Some(driver) = self.placing.driver.as_mut().filter(|driver| driver.due() <= self.world.now) {
            // The event loop gets its turn, in case this never ends.
            steps += 1;
            if steps > MOST_STEPS {
                return;
            }
            self.events += 1;
            let Some(decision) = driver.step(&self.world) else { continue };
            let pod = &self.world.pods[decision.pod];
            match decision.node {
                _ if pod.ticket != decision.ticket || pod.step != Step::Unbound => {}
                Ok(node) => {
                    self.hold(Spot { node, devices: 0 }, pod.shape);
                    self.bind(decision.pod, Spot { node, devices: 0 });
                }
                Err(reason) if self.world.jobs[pod.job].phase.is_dispatched() => {
                    self.break_job(pod.job, "scheduler", reason)
                }
                Err(_) => {}
            }
            self.obey();
        }
    }
}
