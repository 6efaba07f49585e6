//! Gangs: pods that are placed all together or not at all. One that does not fit reserves nothing.

use super::lanes::LaneId;
use crate::api::Cycle;
use crate::cluster::{PodId, Step, World};
use crate::model::{Model, ShapeId};
use rustc_hash::FxHashMap;

/// Trying one pod costs about as much as counting the room on this many nodes.
const NODES_PER_PICK: usize = 64;

/// A pod set that belongs to a gang has lanes of its own, one for each route, so that a gang which does not fit holds
/// up no other pod of its shape. They are numbered after the lanes of the shapes.
pub struct Gangs {
    first_lane: LaneId,
    shapes: Vec<ShapeId>,
    /// By class and set.
    lanes: FxHashMap<(u32, u32), LaneId>,
    /// By shape, at most how many more pods fit the cluster. It holds for one cycle, in which room only shrinks.
    room: FxHashMap<ShapeId, i64>,
}

impl Gangs {
    pub fn new(model: &Model) -> Self {
        let first_lane = model.catalog.shapes.len() as LaneId;
        let mut gangs =
            Self { first_lane, shapes: Vec::new(), lanes: FxHashMap::default(), room: FxHashMap::default() };
        for (class, spec) in (0..).zip(&model.classes) {
            for (set, spec) in (0..).zip(&spec.sets).filter(|(_, set)| set.gang.is_some()) {
                gangs.lanes.insert((class, set), first_lane + gangs.shapes.len() as LaneId);
                gangs.shapes.extend(spec.shapes.iter().map(|shapes| shapes.created));
            }
        }
        gangs
    }

    /// The shape of each of its lanes.
    pub fn shapes(&self) -> impl Iterator<Item = ShapeId> {
        self.shapes.iter().copied()
    }

    #[inline(always)]
    pub fn lane_of(&self, id: PodId, world: &World) -> LaneId {
        let pod = &world.pods[id];
        if self.lanes.is_empty() {
            return pod.shape;
        }
        self.lanes.get(&(world.jobs[pod.job].class, pod.set)).map_or(pod.shape, |first| first + pod.route)
    }

    /// Whether a pod of this lane can only be placed with the rest of its gang.
    #[inline(always)]
    pub fn is_needed(&self, pod: PodId, lane: LaneId, world: &World) -> bool {
        lane >= self.first_lane && gang_of(pod, world).is_some()
    }

    #[inline(always)]
    pub fn forget_room(&mut self) {
        if !self.room.is_empty() {
            self.room.clear();
        }
    }

    /// Binds all of a pod's gang and gives its members, or binds none.
    pub fn place(&mut self, cycle: &mut Cycle, first: PodId) -> Option<Vec<PodId>> {
        let (world, pod) = (cycle.world(), &cycle.world().pods[first]);
        if world.set_of(first).grouping.is_short {
            return None;
        }
        let shape = world.model.shape(pod.shape);
        let count_room = || {
            let usable = world.nodes.reach(shape).both(world.nodes.open());
            usable.map(|node| world.nodes.room_for(node, shape)).sum()
        };
        // A gang that has lost no member needs at least this many of the shape.
        let least = world.set_of(first).gang.map_or(0, |gang| gang.min.min(world.choice(pod.job, pod.set).count));
        let is_worth_counting =
            least as usize * NODES_PER_PICK > world.nodes.len() && !world.jobs[pod.job].has_lost_pods;
        if is_worth_counting && *self.room.entry(pod.shape).or_insert_with(count_room) < least.into() {
            return None;
        }
        let members = members_of(first, world);
        let start = cycle.savepoint();
        for &member in &members {
            let shape = cycle.world().pods[member].shape;
            let Some(spot) = cycle.pick(shape) else {
                cycle.roll_back(start);
                return None;
            };
            cycle.place(member, spot);
        }
        cycle.commit();
        self.forget_room();
        Some(members)
    }
}

/// The waiting pods of a pod's gang, the oldest first.
pub fn members_of(pod: PodId, world: &World) -> Vec<PodId> {
    let belongs =
        |&other: &PodId| world.pods[other].step == Step::Unbound && gang_of(other, world) == gang_of(pod, world);
    let mut members: Vec<PodId> = world.pod_ids(world.pods[pod].job).filter(belongs).collect();
    members.reverse();
    members
}

/// The pods that go if this one is preempted, itself first.
pub fn disrupted_with(victim: PodId, world: &World) -> Vec<PodId> {
    let whole = |pod: PodId| world.set_of(pod).gang.filter(|_| world.set_of(pod).grouping.is_disrupted_whole);
    let Some(gang) = whole(victim) else { return vec![victim] };
    let is_peer = |&pod: &PodId| world.pods[pod].step.is_bound() && whole(pod).is_some_and(|own| own.id == gang.id);
    [victim].into_iter().chain(world.pod_ids(world.pods[victim].job).filter(is_peer)).collect()
}

/// The gang that a pod is placed with. Those beyond their set's minimum go one by one, and so do replacements unless
/// the gang is disrupted whole.
fn gang_of(id: PodId, world: &World) -> Option<u32> {
    let (pod, set) = (&world.pods[id], world.set_of(id));
    set.gang
        .filter(|gang| (!pod.replacement || set.grouping.is_disrupted_whole) && pod.index < gang.min)
        .map(|gang| gang.id)
}
