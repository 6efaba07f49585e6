//! The nodes of a run: which there are, their state, and what each holds. This is the only code that moves resources.

use super::daemons::DaemonPods;
use super::{NodeState, Presence};
use crate::model::{
    CPU, DaemonId, GPU, KINDS, MEMORY, Model, NodeId, NodeSet, NodeSpec, PODS, Resources, Shape, USUAL_KINDS, WHOLE_GPU,
};
use std::borrow::Cow;

/// The most GPUs of a node that can be told apart.
pub const MOST_DEVICES: i64 = 32;
/// How many of the latest changes are remembered.
pub const JOURNAL: usize = 1 << 13;

/// Where a pod goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub node: NodeId,
    /// A bit for each GPU that it takes, where those are told apart.
    pub devices: u32,
}

/// The model's nodes come first, and then those that were declared during the run.
pub struct Nodes<'m> {
    pub model: &'m Model,
    declared: Vec<NodeSpec>,
    /// What DaemonSets hold on each of those.
    daemon_loads: Vec<Resources>,
    pub daemons: DaemonPods,
    /// These three begin as the catalog's, and grow with the nodes.
    sizes: Vec<Resources>,
    size_of: Vec<u32>,
    reaches: Cow<'m, [NodeSet]>,
    states: Vec<NodeState>,
    used: Vec<Resources>,
    /// The nodes that schedulers may use.
    open: NodeSet,
    /// The nodes that are down, whether or not Kubernetes knows yet.
    down: NodeSet,
    /// The free thousandths of each GPU of each node, if GPUs are told apart.
    devices: Vec<Box<[i16]>>,
    per_device: bool,
    /// For each image, the nodes that have it, and how many they are. The set is empty until there is one.
    images: Vec<(NodeSet, u32)>,
    /// How many nodes exist now.
    pub present: u32,
    /// CPU, memory and GPUs that simulated pods hold, less what preempted residents have given up.
    pub held: [i64; 3],
    /// CPU, memory and GPUs that residents leave on the nodes which exist and are not cordoned.
    pub offered: [i64; 3],
    /// How often any node's state has changed.
    pub state_changes: u64,
    /// How often a node has gained or lost an image.
    pub image_changes: u64,
    /// The nodes of the latest changes, from which score caches catch up.
    journal: Box<[NodeId; JOURNAL]>,
    changes: u64,
}

impl<'m> Nodes<'m> {
    pub fn new(model: &'m Model, per_device: bool) -> Self {
        let presence = |node: &NodeSpec| if node.spare { Presence::Absent } else { Presence::Present };
        let mut nodes = Self {
            model,
            declared: Vec::new(),
            daemon_loads: Vec::new(),
            daemons: DaemonPods::new(model),
            sizes: model.catalog.sizes.clone(),
            size_of: model.catalog.size_of.clone(),
            reaches: Cow::Borrowed(&model.catalog.reaches),
            states: model
                .nodes
                .iter()
                .map(|node| NodeState { presence: presence(node), ..NodeState::default() })
                .collect(),
            used: model.node_ids().map(|node| model.catalog.resident_load(node)).collect(),
            open: NodeSet::of(model.nodes.iter().map(|node| !node.spare)),
            down: NodeSet::of(model.nodes.iter().map(|_| false)),
            devices: Vec::new(),
            per_device,
            images: vec![Default::default(); model.catalog.images.len()],
            present: 0,
            held: [0; 3],
            offered: [0; 3],
            state_changes: 0,
            image_changes: 0,
            journal: Box::new([0; JOURNAL]),
            changes: 0,
        };
        for node in model.node_ids() {
            nodes.add_to_totals(node, 1);
            nodes.add_devices(node);
        }
        for (id, image) in model.catalog.images.iter().enumerate() {
            image.nodes.iter().for_each(|&node| nodes.set_image(id as u32, node, true));
        }
        nodes
    }

    fn add_devices(&mut self, node: NodeId) {
        if self.per_device {
            let taken = |device: i64| (self.used(node)[GPU] - device * WHOLE_GPU).clamp(0, WHOLE_GPU);
            let count = (self.allocatable(node)[GPU] / WHOLE_GPU).min(MOST_DEVICES);
            self.devices.push((0..count).map(|device| (WHOLE_GPU - taken(device)) as i16).collect());
        }
    }

    /// Adds an absent node to the end of the list.
    pub(super) fn declare(&mut self, spec: NodeSpec) -> NodeId {
        let (node, size) = (self.len() as NodeId, self.model.catalog.size_of_traits(&spec.traits));
        let known = self.sizes.iter().position(|known| *known == size);
        self.size_of.push(known.unwrap_or(self.sizes.len()) as u32);
        self.sizes.extend(known.is_none().then_some(size));
        for (reach, rules) in self.reaches.to_mut().iter_mut().zip(&self.model.catalog.rules) {
            reach.push(node, rules.allows(&spec));
        }
        let holders = self.images.iter_mut().filter(|image| image.1 > 0).map(|image| &mut image.0);
        [&mut self.open, &mut self.down].into_iter().chain(holders).for_each(|set| set.push(node, false));
        self.states.push(NodeState::default());
        let daemons = self.model.daemon_load(&spec);
        self.used.push(daemons);
        self.daemon_loads.push(daemons);
        self.daemons.declare(&spec, self.model);
        self.declared.push(spec);
        self.add_devices(node);
        self.announce(node);
        node
    }

    /// How many there are, absent ones too.
    #[inline]
    pub fn len(&self) -> usize {
        self.used.len()
    }

    pub fn ids(&self) -> std::ops::Range<NodeId> {
        0..self.len() as NodeId
    }

    pub fn spec(&self, node: NodeId) -> &NodeSpec {
        let listed = &self.model.nodes;
        listed.get(node as usize).unwrap_or_else(|| &self.declared[node as usize - listed.len()])
    }

    /// What a node's residents ask for, whether or not any has been preempted.
    pub fn resident_load(&self, node: NodeId) -> Resources {
        match (node as usize).checked_sub(self.model.nodes.len()) {
            Some(declared) => self.daemon_loads[declared],
            None => self.model.catalog.resident_load(node),
        }
    }

    /// The part of [`Self::used`] that residents hold now.
    pub fn held_by_residents(&self, node: NodeId) -> Resources {
        let mut held = self.resident_load(node);
        for &(_, daemon) in self.daemons.pending().iter().filter(|pending| pending.0 == node) {
            held -= &self.model.shape(self.model.daemon_shape(daemon)).request;
        }
        held
    }

    /// Takes a DaemonSet's pod off its node, or puts it back.
    pub fn set_daemon_running(&mut self, node: NodeId, daemon: DaemonId, is_running: bool) {
        let shape = self.model.shape(self.model.daemon_shape(daemon));
        self.daemons.set_running(node, daemon, is_running);
        self.add_unannounced(Spot { node, devices: 0 }, shape, if is_running { 1 } else { -1 });
        self.announce(node);
    }

    #[inline]
    pub fn allocatable(&self, node: NodeId) -> &Resources {
        &self.sizes[self.size_of[node as usize] as usize]
    }

    /// The nodes that a shape's selectors and tolerations allow.
    #[inline]
    pub fn reach(&self, shape: &Shape) -> &NodeSet {
        &self.reaches[shape.reach]
    }

    /// Those sets of nodes, by [`Shape::reach`].
    #[inline]
    pub fn reaches(&self) -> &[NodeSet] {
        &self.reaches
    }

    #[inline]
    pub fn state(&self, node: NodeId) -> &NodeState {
        &self.states[node as usize]
    }

    /// Changes a node's state, and all that follows from it.
    pub fn update(&mut self, node: NodeId, change: impl FnOnce(&mut NodeState)) {
        self.add_to_totals(node, -1);
        change(&mut self.states[node as usize]);
        self.add_to_totals(node, 1);
        self.open.set(node, self.states[node as usize].is_open());
        self.down.set(node, self.states[node as usize].faults > 0);
        self.state_changes += 1;
        self.announce(node);
    }

    fn add_to_totals(&mut self, node: NodeId, sign: i32) {
        let state = self.states[node as usize];
        self.present = self.present.saturating_add_signed(sign * i32::from(state.is_present()));
        if state.is_offered() && !self.spec(node).traits.cordoned {
            let (size, resident) = (*self.allocatable(node), self.resident_load(node));
            for kind in [CPU, MEMORY, GPU] {
                self.offered[kind] = self.offered[kind].saturating_add(i64::from(sign) * (size[kind] - resident[kind]));
            }
        }
    }

    #[inline]
    pub fn open(&self) -> &NodeSet {
        &self.open
    }

    #[inline]
    pub fn is_down(&self, node: NodeId) -> bool {
        self.down.has(node)
    }

    #[inline]
    pub fn used(&self, node: NodeId) -> &Resources {
        &self.used[node as usize]
    }

    #[inline]
    pub fn free(&self, node: NodeId, kind: usize) -> i64 {
        self.allocatable(node)[kind] - self.used(node)[kind]
    }

    #[inline]
    pub fn tells_devices_apart(&self) -> bool {
        self.per_device
    }

    /// The free thousandths of each of a node's GPUs, where those are told apart.
    #[inline]
    pub fn devices(&self, node: NodeId) -> &[i16] {
        self.devices.get(node as usize).map_or(&[], |devices| devices)
    }

    /// Whether the node has the resources, whatever its labels and state.
    #[inline(always)]
    pub fn has_room(&self, node: NodeId, shape: &Shape) -> bool {
        let (size, used) = (self.allocatable(node), self.used(node));
        let is_enough = |kind: usize| shape.request[kind] == 0 || shape.request[kind] <= size[kind] - used[kind];
        [CPU, MEMORY, GPU, PODS].into_iter().all(is_enough)
            && (!shape.has_unusual_kinds || (USUAL_KINDS..KINDS).all(is_enough))
            && self.has_devices(node, shape)
    }

    /// At most this many more pods of a shape fit a node's resources.
    #[inline]
    pub fn room_for(&self, node: NodeId, shape: &Shape) -> i64 {
        shape.asked.iter().map(|&kind| self.free(node, kind).max(0) / shape.request[kind]).min().unwrap_or(0)
    }

    #[inline(always)]
    pub fn has_devices(&self, node: NodeId, shape: &Shape) -> bool {
        !self.per_device || self.has_enough_devices(node, shape)
    }

    #[inline]
    fn has_enough_devices(&self, node: NodeId, shape: &Shape) -> bool {
        let (count, each) = shape.gpu_parts();
        self.devices(node).iter().filter(|&&free| i64::from(free) >= each).count() as i64 >= count
    }

    #[inline(always)]
    pub fn fits(&self, node: NodeId, shape: &Shape) -> bool {
        self.open.has(node) && self.reach(shape).has(node) && self.has_room(node, shape)
    }

    /// The spot on a node with room: the tightest GPU that holds a share, or the first untouched ones.
    #[inline(always)]
    pub fn spot(&self, node: NodeId, shape: &Shape) -> Spot {
        if !self.per_device {
            return Spot { node, devices: 0 };
        }
        let (count, each) = shape.gpu_parts();
        let roomy = self.devices(node).iter().enumerate().filter(|(_, free)| i64::from(**free) >= each);
        let devices = match count {
            1 => roomy.min_by_key(|&(_, free)| free).map_or(0, |(device, _)| 1 << device),
            _ => roomy.take(count as usize).map(|(device, _)| 1 << device).sum(),
        };
        Spot { node, devices }
    }

    #[inline(always)]
    pub fn hold(&mut self, spot: Spot, shape: &Shape) {
        self.add_unannounced(spot, shape, 1);
        self.announce(spot.node);
    }

    #[inline(always)]
    pub fn release(&mut self, spot: Spot, shape: &Shape) {
        self.add_unannounced(spot, shape, -1);
        self.announce(spot.node);
    }

    /// Adds a pod to a node, or with a `sign` of -1 takes it away. The node must be announced before any is scored.
    #[inline(always)]
    pub fn add_unannounced(&mut self, spot: Spot, shape: &Shape, sign: i64) {
        let used = &mut self.used[spot.node as usize];
        let usual: [i64; USUAL_KINDS] = std::array::from_fn(|kind| sign * shape.request[kind]);
        used.0.iter_mut().zip(usual).for_each(|(used, more)| *used += more);
        self.held.iter_mut().zip(usual).for_each(|(held, more)| *held += more);
        if spot.devices != 0 || shape.has_unusual_kinds {
            self.add_the_rest(spot, shape, sign);
        }
    }

    #[inline(never)]
    fn add_the_rest(&mut self, spot: Spot, shape: &Shape, sign: i64) {
        for kind in USUAL_KINDS..KINDS {
            self.used[spot.node as usize][kind] += sign * shape.request[kind];
        }
        for device in NodeSet::members(0, spot.devices.into()) {
            self.devices[spot.node as usize][device as usize] -= (sign * shape.gpu_parts().1) as i16;
        }
    }

    /// The nodes that have an image, and how many they are. With none, the set may be empty of words too.
    #[inline]
    pub fn holders(&self, image: u32) -> &(NodeSet, u32) {
        &self.images[image as usize]
    }

    #[inline]
    pub fn has_image(&self, image: u32, node: NodeId) -> bool {
        let (holders, count) = self.holders(image);
        *count > 0 && holders.has(node)
    }

    pub fn set_image(&mut self, image: u32, node: NodeId, there: bool) {
        if self.has_image(image, node) != there {
            let (holders, count) = &mut self.images[image as usize];
            holders.0.resize(self.open.0.len(), 0);
            holders.set(node, there);
            *count = if there { *count + 1 } else { *count - 1 };
            self.image_changes += 1;
            self.announce(node);
        }
    }

    /// Tells the score caches that a node has changed.
    #[inline]
    pub fn announce(&mut self, node: NodeId) {
        self.journal[self.changes as usize % JOURNAL] = node;
        self.changes += 1;
    }

    /// How many changes have been announced.
    #[inline]
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// The node of one of the latest [`JOURNAL`] changes.
    #[inline]
    pub fn changed(&self, change: u64) -> NodeId {
        self.journal[change as usize % JOURNAL]
    }
}
