//! Jobs waiting to be admitted, by priority and then by time.
//!
//! Jobs of one class fit or fail alike, so only the first of each class is ever tried: a long backlog costs no more
//! than a short one.

use crate::base::time::Time;
use crate::cluster::{JobId, World};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Bound;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlaceInLine {
    pub priority: Reverse<i64>,
    pub time: Time,
    pub serial: u64,
    pub job: JobId,
    pub class: u32,
}

impl PlaceInLine {
    pub fn of(job: JobId, priority: i64, time: Time, world: &World) -> Self {
        Self { priority: Reverse(priority), time, serial: world.jobs[job].serial, job, class: world.jobs[job].class }
    }
}

#[derive(Default)]
pub struct Line {
    /// The first of each class.
    heads: BTreeSet<PlaceInLine>,
    classes: FxHashMap<u32, BTreeSet<PlaceInLine>>,
}

impl Line {
    pub fn join(&mut self, place: PlaceInLine) {
        let class = self.classes.entry(place.class).or_default();
        if class.first().is_none_or(|head| place < *head) {
            class.first().map(|head| self.heads.remove(head));
            self.heads.insert(place);
        }
        class.insert(place);
    }

    /// A job that is not in line is left alone.
    pub fn leave(&mut self, place: &PlaceInLine) {
        if let Some(class) = self.classes.get_mut(&place.class)
            && class.remove(place)
            && self.heads.remove(place)
        {
            self.heads.extend(class.first());
        }
    }

    /// The first job of its class that comes next after a place, or first of all.
    pub fn head_after(&self, place: Option<PlaceInLine>) -> Option<PlaceInLine> {
        self.heads.range((place.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).next().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }
}
