//! What start-up stages on all nodes share: bandwidth, or a record that they all write.

use super::run::{Kind, Run};
use crate::base::slab::Beside;
use crate::base::time::{NEVER, Time};
use crate::cluster::{PodId, Step};
use crate::model::{Bottleneck, Model, NodeId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum User {
    Pod(PodId),
    /// For its image pull.
    Node(NodeId),
}

#[derive(Default)]
struct State {
    /// The work that a user who had always been there would have done by `since`.
    progress: Time,
    since: Time,
    /// By the progress at which each is done.
    users: BTreeSet<(Time, User)>,
    goals: FxHashMap<User, Time>,
    due: Time,
    /// Of the contended record.
    version: u64,
}

/// A pod's use of a bottleneck.
#[derive(Default)]
struct Use {
    bottleneck: usize,
    /// Of the four messages of a contended write.
    delivered: u64,
    version_read: u64,
}

pub struct Bottlenecks {
    states: Vec<State>,
    uses: Beside<Use>,
}

impl Bottlenecks {
    pub fn new(model: &Model) -> Self {
        Self { states: model.bottlenecks.iter().map(|_| State::default()).collect(), uses: Beside::default() }
    }

    pub fn due(&self, bottleneck: u32) -> Time {
        self.states[bottleneck as usize].due
    }
}

impl Run<'_, '_> {
    /// Begins a pod's stage that takes `time` alone; or, if contended, whose first message does.
    pub fn draw_on(&mut self, bottleneck: usize, pod: PodId, step: Step, time: Time) {
        self.bottlenecks.uses[pod] = Use { bottleneck, ..Use::default() };
        self.world.pods[pod].drawing = true;
        if self.model.bottlenecks[bottleneck] == Bottleneck::Contended {
            return self.set_step(pod, step, self.after(time));
        }
        self.set_step(pod, step, NEVER);
        self.share(bottleneck, User::Pod(pod), time);
    }

    pub fn leave_bottleneck(&mut self, pod: PodId) {
        self.world.pods[pod].drawing = false;
        self.stop_sharing(self.bottlenecks.uses[pod].bottleneck, User::Pod(pod));
    }

    /// One of the messages of a contended write arrives: read, version, write, outcome. True after the last.
    pub fn end_message(&mut self, id: PodId) -> bool {
        let (Bottlenecks { states, uses }, pod) = (&mut self.bottlenecks, &mut self.world.pods[id]);
        let (used, step) = (&mut uses[id], pod.step);
        let version = &mut states[used.bottleneck].version;
        used.delivered += 1;
        match used.delivered {
            1 => used.version_read = *version,
            3 if used.version_read == *version && !pod.failing => *version += 1,
            3 => pod.failing = true,
            4 => pod.drawing = false,
            _ => {}
        }
        let (message, done) = (used.delivered, !pod.drawing);
        if let Some(attempt) = self.try_at(id, step).filter(|_| !done) {
            self.set_step(id, step, self.after(attempt.stage.time.draw(attempt.key.with(message))));
        }
        done
    }

    pub fn share(&mut self, bottleneck: usize, user: User, work: Time) {
        self.reshare(bottleneck, |state| {
            let goal = state.progress.saturating_add(work);
            state.users.insert((goal, user));
            state.goals.insert(user, goal);
        });
    }

    pub fn stop_sharing(&mut self, bottleneck: usize, user: User) {
        if let Some(goal) = self.bottlenecks.states[bottleneck].goals.remove(&user) {
            self.reshare(bottleneck, |state| _ = state.users.remove(&(goal, user)));
        }
    }

    /// The first user is done.
    pub fn end_turn(&mut self, bottleneck: u32) {
        let Some(&(_, user)) = self.bottlenecks.states[bottleneck as usize].users.first() else { return };
        match user {
            User::Pod(pod) => {
                self.leave_bottleneck(pod);
                self.end_step(pod);
            }
            User::Node(node) => {
                self.stop_sharing(bottleneck as usize, user);
                self.end_pull(node);
            }
        }
    }

    /// Brings the progress up to now, changes the users, and plans the next one's end.
    fn reshare(&mut self, bottleneck: usize, change: impl FnOnce(&mut State)) {
        let Bottleneck::Shared(capacity) = self.model.bottlenecks[bottleneck] else { return };
        let (state, now) = (&mut self.bottlenecks.states[bottleneck], self.world.now);
        let speed = |state: &State| (capacity / state.users.len() as f64).min(1.0);
        state.progress += ((now - state.since) as f64 * speed(state)).round() as Time;
        state.since = now;
        change(state);
        let left = state.users.first().map(|first| first.0.saturating_sub(state.progress));
        let due = left.map_or(NEVER, |left| now.saturating_add((left as f64 / speed(state)) as Time));
        state.due = due;
        self.plan(due, Kind::Bottleneck, 0, bottleneck as u32);
    }
}
