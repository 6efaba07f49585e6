//! Since when pods have waited for a node.

use crate::base::time::Time;
use crate::cluster::{PodId, PodRef, Step, World};
use crate::model::{Model, ShapeId};
use std::collections::VecDeque;

#[derive(Clone, Default)]
struct Line {
    /// The oldest first. Those that no longer wait are dropped when they come to either end.
    pods: VecDeque<PodRef>,
    /// Its length after they were last all dropped.
    swept: usize,
}

pub struct Waiting {
    /// By shape.
    lines: Vec<Line>,
    /// How many of the pods from this ticket on have no node yet.
    fresh: u64,
    first_fresh: u64,
}

/// When a pod was made, if it still waits.
fn created(pod: PodRef, world: &World) -> Option<Time> {
    world.find(pod).filter(|pod| pod.step == Step::Unbound).map(|pod| pod.launched)
}

impl Waiting {
    pub fn new(model: &Model) -> Self {
        Self { lines: vec![Line::default(); model.catalog.shapes.len()], fresh: 0, first_fresh: 0 }
    }

    pub(super) fn note_created(&mut self, pod: PodId, world: &World) {
        let line = &mut self.lines[world.pods[pod].shape as usize];
        if line.pods.len() > 2 * line.swept + 64 {
            line.pods.retain(|&pod| created(pod, world).is_some());
            line.swept = line.pods.len();
        }
        line.pods.push_back(world.pod_ref(pod));
        self.fresh += 1;
    }

    pub(super) fn note_scheduled(&mut self, pod: PodId, world: &World) {
        let pods = &mut self.lines[world.pods[pod].shape as usize].pods;
        if pods.back() == Some(&world.pod_ref(pod)) {
            pods.pop_back();
        }
        self.fresh = self.fresh.saturating_sub((world.pods[pod].ticket >= self.first_fresh).into());
    }

    /// Whether any pod that was made since this was last asked has found no node.
    pub fn take_fresh(&mut self, world: &World) -> bool {
        self.first_fresh = world.pods_made;
        std::mem::take(&mut self.fresh) > 0
    }

    /// When the oldest waiting pod of a shape was made.
    pub fn oldest(&mut self, shape: ShapeId, world: &World) -> Option<Time> {
        let pods = &mut self.lines[shape as usize].pods;
        while created(*pods.front()?, world).is_none() {
            pods.pop_front();
        }
        created(*pods.front()?, world)
    }

    /// When the waiting pods of a shape were made, the newest first.
    pub fn newest_first(&self, shape: ShapeId, world: &World) -> impl Iterator<Item = Time> {
        self.lines[shape as usize].pods.iter().rev().filter_map(|&pod| created(pod, world))
    }
}
