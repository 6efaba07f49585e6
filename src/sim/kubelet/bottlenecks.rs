//! What start-up stages on all nodes share: bandwidth, or a record that they all write.

use super::stages::try_at;
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, Time};
use crate::cluster::{PodId, Step};
use crate::model::{Bottleneck, Model, NodeId};
use crate::sim::agenda::Due;
use crate::sim::kernel::Kernel;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum User {
    Pod(PodId),
    /// A node's image pull of this number.
    Pull(NodeId, u32),
}

#[derive(Default)]
struct Sharing {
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
    /// How many of the four messages of a contended write have arrived.
    delivered: u64,
    version_read: u64,
}

pub struct Bottlenecks {
    all: Vec<Sharing>,
    /// By pod.
    uses: SideTable<Use>,
}

impl Bottlenecks {
    pub fn new(model: &Model) -> Self {
        Self { all: model.bottlenecks.iter().map(|_| Sharing::default()).collect(), uses: SideTable::default() }
    }

    pub fn due(&self, bottleneck: u32) -> Time {
        self.all[bottleneck as usize].due
    }

    /// Begins a pod's stage that takes `time` alone; or, if contended, whose first message does.
    pub fn draw_on(&mut self, kernel: &mut Kernel, bottleneck: usize, pod: PodId, step: Step, time: Time) {
        self.uses[pod] = Use { bottleneck, ..Use::default() };
        kernel.world.pods[pod].uses_bottleneck = true;
        if kernel.model.bottlenecks[bottleneck] == Bottleneck::Contended {
            return kernel.set_step(pod, step, kernel.world.after(time));
        }
        kernel.set_step(pod, step, NEVER);
        self.share(kernel, bottleneck, User::Pod(pod), time);
    }

    pub fn leave(&mut self, kernel: &mut Kernel, pod: PodId) {
        kernel.world.pods[pod].uses_bottleneck = false;
        self.stop_sharing(kernel, self.uses[pod].bottleneck, User::Pod(pod));
    }

    /// One of the messages of a contended write arrives: the read, its answer, the write, its answer. True after the last.
    pub fn end_message(&mut self, kernel: &mut Kernel, id: PodId) -> bool {
        let (used, pod) = (&mut self.uses[id], &mut kernel.world.pods[id]);
        let version = &mut self.all[used.bottleneck].version;
        used.delivered += 1;
        match used.delivered {
            1 => used.version_read = *version,
            3 if used.version_read == *version && !pod.failing => *version += 1,
            3 => pod.failing = true,
            4 => pod.uses_bottleneck = false,
            _ => {}
        }
        let (step, done) = (pod.step, !pod.uses_bottleneck);
        if let Some(attempt) = try_at(&kernel.world, id, step).filter(|_| !done) {
            kernel.set_step(id, step, kernel.world.after(attempt.stage.time.draw(attempt.key.with(used.delivered))));
        }
        done
    }

    pub fn share(&mut self, kernel: &mut Kernel, bottleneck: usize, user: User, work: Time) {
        self.reshare(kernel, bottleneck, |sharing| {
            let goal = sharing.progress.saturating_add(work);
            sharing.users.insert((goal, user));
            sharing.goals.insert(user, goal);
        });
    }

    pub fn stop_sharing(&mut self, kernel: &mut Kernel, bottleneck: usize, user: User) {
        if let Some(goal) = self.all[bottleneck].goals.remove(&user) {
            self.reshare(kernel, bottleneck, |sharing| _ = sharing.users.remove(&(goal, user)));
        }
    }

    /// Lets the first user go, which is done.
    pub fn finish_first(&mut self, kernel: &mut Kernel, bottleneck: u32) -> Option<User> {
        let &(_, user) = self.all[bottleneck as usize].users.first()?;
        match user {
            User::Pod(pod) => self.leave(kernel, pod),
            User::Pull(..) => self.stop_sharing(kernel, bottleneck as usize, user),
        }
        Some(user)
    }

    /// Brings the progress up to now, changes the users, and plans the next one's end.
    fn reshare(&mut self, kernel: &mut Kernel, bottleneck: usize, change: impl FnOnce(&mut Sharing)) {
        let Bottleneck::Shared(capacity) = kernel.model.bottlenecks[bottleneck] else { return };
        let (sharing, now) = (&mut self.all[bottleneck], kernel.world.now);
        let speed = |sharing: &Sharing| (capacity / sharing.users.len() as f64).min(1.0);
        sharing.progress += ((now - sharing.since) as f64 * speed(sharing)).round() as Time;
        sharing.since = now;
        change(sharing);
        let left = sharing.users.first().map(|(goal, _)| goal.saturating_sub(sharing.progress));
        sharing.due = left.map_or(NEVER, |left| now.saturating_add((left as f64 / speed(sharing)) as Time));
        kernel.agenda.plan(sharing.due, Due::Bottleneck, 0, bottleneck as u32);
    }
}
