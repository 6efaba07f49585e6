//! Which queues the next cycle looks at.
//!
//! Upstream tries a head that stays in its queue again and again. Here such a queue *rests* until something changes in
//! its cohort tree, so no work is done for queues in which nothing has.

use crate::policy::quota::Tree;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    /// It has no head.
    #[default]
    Idle,
    Awake,
    Resting,
}

/// The state of one cohort tree, or of a queue that is in none.
#[derive(Clone, Default)]
struct Family {
    resting: Vec<usize>,
    /// The kinds of job that are set aside.
    aside: Vec<usize>,
    is_retry_due: bool,
}

pub struct Rota<'a> {
    tree: &'a Tree,
    /// By queue.
    activities: Vec<Activity>,
    awake: Vec<usize>,
    /// By root.
    families: Vec<Family>,
    /// The roots under which quota has been freed.
    retries: Vec<usize>,
}

impl<'a> Rota<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            activities: vec![Activity::Idle; tree.len()],
            awake: Vec::new(),
            families: vec![Family::default(); tree.len()],
            retries: Vec::new(),
        }
    }

    #[inline]
    pub fn awake(&self) -> &[usize] {
        &self.awake
    }

    /// The queue at this place among those awake has no head. The last takes its place.
    #[inline]
    pub fn dismiss(&mut self, index: usize) {
        self.activities[self.awake.swap_remove(index)] = Activity::Idle;
    }

    /// A queue may have a new head.
    #[inline]
    pub fn wake(&mut self, queue: usize) {
        self.stir(queue);
        if std::mem::replace(&mut self.activities[queue], Activity::Awake) == Activity::Idle {
            self.awake.push(queue);
        }
    }

    /// Something has changed in a queue's tree, so its resting heads are tried again.
    #[inline]
    pub fn stir(&mut self, queue: usize) {
        while let Some(other) = self.families[self.tree.root(queue)].resting.pop() {
            self.activities[other] = Activity::Awake;
            self.awake.push(other);
        }
    }

    pub fn rest(&mut self) {
        for queue in self.awake.drain(..) {
            self.activities[queue] = Activity::Resting;
            self.families[self.tree.root(queue)].resting.push(queue);
        }
    }

    pub fn note_aside(&mut self, queue: usize, kind: usize) {
        self.families[self.tree.root(queue)].aside.push(kind);
    }

    /// Quota or room has been freed in a queue's tree.
    #[inline]
    pub fn note_freed(&mut self, queue: usize) {
        self.stir(queue);
        let root = self.tree.root(queue);
        if !std::mem::replace(&mut self.families[root].is_retry_due, true) {
            self.retries.push(root);
        }
    }

    #[inline]
    pub fn is_retry_due(&self, queue: usize) -> bool {
        self.families[self.tree.root(queue)].is_retry_due
    }

    /// A kind of job that is set aside, and is due to come back.
    #[inline]
    pub fn pop_retry(&mut self) -> Option<usize> {
        loop {
            let family = &mut self.families[*self.retries.last()?];
            if let Some(kind) = family.aside.pop() {
                return Some(kind);
            }
            family.is_retry_due = false;
            self.retries.pop();
        }
    }
}
