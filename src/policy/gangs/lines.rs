//! The groups that wait. Like groups fit or fail alike, so they stand in one line and only the first is tried.

use super::book::GroupId;
use crate::cluster::Nodes;
use crate::model::{NodeId, Resources, ShapeId};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

pub type LineId = u32;

/// All that the rank of a group and the fate of its next pods depend on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Likeness {
    pub rule: u32,
    pub is_admitted: bool,
    pub placed: u32,
    pub needed: u32,
    /// A digest of the next pods' shapes.
    pub shapes: u64,
    /// The group itself, if the domain of its running pods binds the next ones.
    pub pinned: Option<GroupId>,
}

#[derive(Default)]
pub struct GangLine {
    likeness: Likeness,
    /// With their ages, the oldest first.
    pub groups: VecDeque<(u64, GroupId)>,
    /// Its place among the lines that have any group.
    place: usize,
    /// What the next pods of each group ask for.
    pub demand: Resources,
    /// How many of them found nodes when they were last tried.
    pub fitted: u32,
    /// They cannot fit before there is room for this many more.
    pub lacking: i64,
    /// Their shape, if they have only one and nothing but room decides whether they fit.
    pub shape: Option<ShapeId>,
    /// The last walk in which its first group came to nothing.
    pub failed_in: u64,
}

#[derive(Default)]
pub struct Lines {
    pub all: Vec<GangLine>,
    pub active: Vec<LineId>,
    spare: Vec<LineId>,
    by_likeness: FxHashMap<Likeness, LineId>,
}

impl Lines {
    /// `demand` is asked for only if the line is new.
    pub fn join(&mut self, likeness: Likeness, entry: (u64, GroupId), demand: impl FnOnce() -> Resources) -> LineId {
        let id = *self.by_likeness.entry(likeness).or_insert_with(|| {
            let id = self.spare.pop().unwrap_or_else(|| {
                self.all.push(GangLine::default());
                self.all.len() as LineId - 1
            });
            let line = &mut self.all[id as usize];
            let groups = std::mem::take(&mut line.groups);
            *line = GangLine { likeness, groups, place: self.active.len(), demand: demand(), ..GangLine::default() };
            self.active.push(id);
            id
        });
        let groups = &mut self.all[id as usize].groups;
        groups.insert(groups.partition_point(|other| *other < entry), entry);
        id
    }

    pub fn leave(&mut self, id: LineId, entry: (u64, GroupId)) {
        let line = &mut self.all[id as usize];
        line.groups.remove(line.groups.partition_point(|other| *other < entry));
        if line.groups.is_empty() {
            let place = line.place;
            self.by_likeness.remove(&line.likeness);
            self.active.swap_remove(place);
            if let Some(&moved) = self.active.get(place) {
                self.all[moved as usize].place = place;
            }
            self.spare.push(id);
        }
    }

    #[inline]
    pub fn first_of(&self, id: LineId) -> Option<GroupId> {
        self.all[id as usize].groups.front().map(|entry| entry.1)
    }

    /// Credits each line with the most that the `freed` nodes can have gained for it.
    pub fn note_freed(&mut self, freed: &[NodeId], nodes: &Nodes) {
        for &id in &self.active {
            let line = &mut self.all[id as usize];
            match line.shape.map(|shape| nodes.model.shape(shape)) {
                _ if line.lacking <= 0 => {}
                Some(shape) => {
                    let usable = freed.iter().filter(|&&node| nodes.reach(shape).has(node));
                    line.lacking -= usable.map(|&node| nodes.room_for(node, shape)).sum::<i64>();
                }
                None => line.lacking = 0,
            }
        }
    }

    pub fn wake_all(&mut self) {
        self.active.iter().for_each(|&id| self.all[id as usize].lacking = 0);
    }
}
