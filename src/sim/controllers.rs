//! The controllers of a run. This carries news and events to them, and holds their orders and their timers for jobs.

use crate::api::{Controller, ControllerSetup, Event, JobRole, News, Orders, RunMetrics, Trial, WorkloadGroup};
use crate::base::random::Key;
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, Time};
use crate::cluster::{Job, JobId, World};
use crate::model::Model;
use smallvec::SmallVec;

/// Some of the controllers, by their numbers.
type Group = SmallVec<[u8; 8]>;

struct Running<'s> {
    setup: &'s dyn ControllerSetup,
    controller: Box<dyn Controller + 's>,
    /// Its timer for each job.
    due: SideTable<Time>,
}

/// The controllers of one workload.
struct Stack {
    /// Those that hear of its jobs: the gates, outermost first, then the watchers, then those that wait for a loss.
    members: Group,
    gates: usize,
    /// How many of them hear of a job that has lost no pod.
    from_the_start: usize,
    of_pods: Group,
}

impl Stack {
    #[inline(always)]
    fn members_for(&self, job: &Job) -> &[u8] {
        &self.members[..if job.has_lost_pods { self.members.len() } else { self.from_the_start }]
    }
}

pub struct Controllers<'s> {
    all: Vec<Running<'s>>,
    /// By workload.
    stacks: Vec<Stack>,
    of_nodes: Vec<u8>,
    of_scheduling: Vec<u8>,
    /// Whether any hears of every job.
    hear_jobs: bool,
    pub orders: Orders,
    /// Something has happened that may let a job be admitted.
    unsettled: bool,
}

impl<'s> Controllers<'s> {
    pub fn new(setups: &'s [Box<dyn ControllerSetup>], model: &'s Model, key: Key, traced: bool) -> Self {
        let start = |setup: &'s dyn ControllerSetup| {
            Some(Running { setup, controller: setup.start(model, key.named(setup.name()))?, due: SideTable::default() })
        };
        let all: Vec<Running> = setups.iter().filter_map(|setup| start(&**setup)).collect();
        let those = |chosen: &dyn Fn(&dyn ControllerSetup) -> bool| -> Group {
            (0..).zip(&all).filter(|(_, running)| chosen(running.setup)).map(|(number, _)| number).collect()
        };
        let stack = |workload: usize| {
            let in_role = |role: JobRole| those(&|setup| setup.interests().jobs == role && setup.governs(workload));
            let [gates, watchers, after_loss] = [JobRole::Gate, JobRole::Watcher, JobRole::AfterLoss].map(in_role);
            Stack {
                gates: gates.len(),
                from_the_start: gates.len() + watchers.len(),
                members: gates.into_iter().chain(watchers).chain(after_loss).collect(),
                of_pods: those(&|setup| setup.interests().pods && setup.governs(workload)),
            }
        };
        let stacks: Vec<Stack> = (0..model.workloads.len()).map(stack).collect();
        Self {
            of_nodes: those(&|setup| setup.interests().nodes).to_vec(),
            of_scheduling: those(&|setup| setup.interests().scheduling).to_vec(),
            hear_jobs: stacks.iter().any(|stack| stack.from_the_start > 0),
            stacks,
            all,
            orders: Orders::new(traced),
            unsettled: false,
        }
    }

    pub fn len(&self) -> u8 {
        self.all.len() as u8
    }

    pub fn name(&self, controller: u8) -> &'static str {
        self.all[controller as usize].setup.name()
    }

    /// Whether anybody hears of a workload's jobs from their submission.
    pub fn watch_jobs(&self, workload: usize) -> bool {
        self.stacks[workload].from_the_start > 0
    }

    pub fn watch_pods(&self, workload: usize) -> bool {
        !self.stacks[workload].of_pods.is_empty()
    }

    #[inline(always)]
    pub fn watch_nodes(&self) -> bool {
        !self.of_nodes.is_empty()
    }

    /// A job's gates, outermost first.
    #[inline]
    pub fn gates(&self, job: JobId, world: &World) -> &[u8] {
        let stack = &self.stacks[world.jobs[job].workload as usize];
        &stack.members[..stack.gates]
    }

    /// All that hear of a job now.
    #[inline]
    fn members(&self, job: JobId, world: &World) -> &[u8] {
        self.stacks[world.jobs[job].workload as usize].members_for(&world.jobs[job])
    }

    pub fn handle_failure(&self, job: JobId, world: &World) -> bool {
        let workload = world.jobs[job].workload as usize;
        self.stacks[workload].members.iter().any(|&member| self.all[member as usize].setup.handles_failure(workload))
    }

    #[inline(never)]
    pub fn tell_one(&mut self, controller: u8, job: JobId, news: News, world: &World) {
        self.unsettled = true;
        self.all[controller as usize].controller.hear(job, news, world, self.orders.from(controller));
    }

    /// Tells those of a job's controllers whose places in its stack are `chosen`.
    #[inline(always)]
    pub fn tell_some(&mut self, job: JobId, news: News, world: &World, chosen: impl Fn(usize) -> bool) {
        for place in (0..self.members(job, world).len()).filter(|&place| chosen(place)) {
            self.tell_one(self.members(job, world)[place], job, news, world);
        }
    }

    #[inline(always)]
    pub fn tell(&mut self, job: JobId, news: News, world: &World) {
        if world.jobs[job].watched {
            self.tell_all(job, news, world);
        }
    }

    #[inline(never)]
    pub fn tell_all(&mut self, job: JobId, news: News, world: &World) {
        let (state, stack) = (&world.jobs[job], &self.stacks[world.jobs[job].workload as usize]);
        for &member in stack.members_for(state) {
            self.unsettled = true;
            self.all[member as usize].controller.hear(job, news, world, self.orders.from(member));
        }
    }

    /// A job has lost its first pod, so those that wait for a loss hear of it from now on.
    pub fn enlist(&mut self, job: JobId, world: &mut World) {
        world.jobs[job].has_lost_pods = true;
        world.jobs[job].watched = !self.members(job, world).is_empty();
        let first = self.stacks[world.jobs[job].workload as usize].from_the_start;
        self.tell_some(job, News::Submitted, world, |place| place >= first);
    }

    pub fn see_pods(&self) -> bool {
        self.stacks.iter().any(|stack| !stack.of_pods.is_empty())
    }

    #[inline(always)]
    pub fn show(&mut self, event: Event, world: &World) {
        let viewers = match event {
            Event::Job(..) => return,
            Event::Pod(pod, _) => &self.stacks[world.jobs[world.pods[pod].job].workload as usize].of_pods[..],
            Event::Node(..) => &self.of_nodes,
        };
        for &viewer in viewers {
            self.all[viewer as usize].controller.see(event, world, self.orders.from(viewer));
        }
    }

    pub fn begin(&mut self, world: &World) {
        for (number, running) in (0..).zip(&mut self.all) {
            running.controller.begin(world, self.orders.from(number));
        }
    }

    pub fn sound_alarm(&mut self, controller: u8, trial: &mut Trial) {
        self.unsettled = true;
        self.all[controller as usize].controller.alarm(trial, self.orders.from(controller));
    }

    #[inline(always)]
    pub fn review_scheduling(&self) -> bool {
        !self.of_scheduling.is_empty()
    }

    pub fn review(&mut self, trial: &mut Trial) {
        for &reviewer in &self.of_scheduling {
            self.all[reviewer as usize].controller.review(trial, self.orders.from(reviewer));
        }
    }

    #[inline]
    pub fn settle(&mut self, controller: u8, world: &World) {
        self.all[controller as usize].controller.settle(world, self.orders.from(controller));
    }

    #[inline(always)]
    pub fn are_settled(&self) -> bool {
        !self.unsettled
    }

    #[inline(always)]
    pub fn set_settled(&mut self, settled: bool) {
        self.unsettled = !settled;
    }

    /// Something has changed that may let a job be admitted.
    #[inline(always)]
    pub fn unsettle(&mut self) {
        self.unsettled |= self.hear_jobs;
    }

    /// A controller's timer for a job.
    pub fn due(&self, controller: u8, job: JobId) -> Time {
        self.all[controller as usize].due[job]
    }

    /// Gives the time that the timer had.
    pub fn set_due(&mut self, controller: u8, job: JobId, time: Time) -> Time {
        std::mem::replace(&mut self.all[controller as usize].due[job], time)
    }

    /// The job's id is about to be used again.
    pub fn forget(&mut self, job: JobId, world: &World) {
        for place in 0..self.members(job, world).len() {
            self.set_due(self.members(job, world)[place], job, NEVER);
        }
    }

    pub fn workload_groups(&self) -> impl Iterator<Item = WorkloadGroup> {
        self.all.iter().flat_map(|running| running.setup.workload_groups())
    }

    pub fn report(&mut self, world: &World, report: &mut RunMetrics) {
        self.all.iter_mut().for_each(|running| running.controller.report(world, report));
    }
}
