//! What each node holds. This is the only code that moves resources.

use crate::base::slab::Beside;
use crate::base::time::Time;
use crate::model::{CPU, GPU, MEMORY, Model, NodeId, NodeSet, Resources, Shape, WHOLE_GPU};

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

#[derive(Clone)]
pub struct Room {
    free: Resources,
    devices: Vec<i16>,
}

impl Room {
    /// Adds what a pod holds on these devices `times` times, which may be negative.
    pub fn give_back(&mut self, (devices, shape): (u32, &Shape), times: i64) {
        shape.asked.iter().for_each(|&kind| self.free[kind] += times * shape.request[kind]);
        for device in NodeSet::members(0, devices.into()) {
            self.devices[device as usize] += (times * shape.gpu_parts().1) as i16;
        }
    }

    pub fn holds(&self, shape: &Shape) -> bool {
        shape.asked.iter().all(|&kind| shape.request[kind] <= self.free[kind])
            && (self.devices.is_empty() || enough_devices(&self.devices, shape))
    }
}

#[inline]
fn enough_devices(devices: &[i16], shape: &Shape) -> bool {
    let (count, each) = shape.gpu_parts();
    devices.iter().filter(|&&free| i64::from(free) >= each).count() as i64 >= count
}

pub struct Nodes<'m> {
    pub model: &'m Model,
    used: Vec<Resources>,
    /// The nodes that the scheduler may use.
    open: NodeSet,
    /// The free thousandths of each GPU of each node; empty unless GPUs are told apart.
    devices: Vec<Box<[i16]>>,
    /// For each image, the nodes that have it, and how many they are. Empty until there is one.
    images: Vec<(NodeSet, u32)>,
    /// The nodes that are down, whether or not the scheduler knows yet.
    pub down: NodeSet,
    pub down_since: Beside<Time>,
    /// How many nodes exist now.
    pub present: u32,
    /// CPU, memory and GPUs that simulated pods hold.
    pub held: [i64; 3],
    /// CPU, memory and GPUs that residents leave on the nodes which exist and are not cordoned.
    pub offered: [i64; 3],
    journal: Box<[NodeId; JOURNAL]>,
    changes: u64,
}

impl<'m> Nodes<'m> {
    pub fn new(model: &'m Model, per_device: bool) -> Self {
        let mut nodes = Self {
            model,
            used: model.node_ids().map(|node| model.catalog.resident_load(node)).collect(),
            open: NodeSet::of(model.nodes.iter().map(|node| !node.spare)),
            down: NodeSet::of(model.nodes.iter().map(|_| false)),
            down_since: Beside::default(),
            devices: Vec::new(),
            images: vec![Default::default(); model.catalog.images.len()],
            present: model.nodes.iter().filter(|node| !node.spare).count() as u32,
            held: [0; 3],
            offered: [0; 3],
            journal: Box::new([0; JOURNAL]),
            changes: 0,
        };
        for (id, node) in model.node_ids().zip(&model.nodes) {
            if !node.spare {
                nodes.offer(id, 1);
            }
            if per_device {
                let taken = |device: i64| (nodes.used(id)[GPU] - device * WHOLE_GPU).clamp(0, WHOLE_GPU);
                let free = (0..model.allocatable(id)[GPU] / WHOLE_GPU).map(|device| (WHOLE_GPU - taken(device)) as i16);
                nodes.devices.push(free.collect());
            }
        }
        for (id, image) in model.catalog.images.iter().enumerate() {
            image.nodes.iter().for_each(|&node| nodes.set_image(id as u32, node, true));
        }
        nodes
    }

    #[inline]
    pub fn used(&self, node: NodeId) -> &Resources {
        &self.used[node as usize]
    }

    #[inline]
    pub fn free(&self, node: NodeId, kind: usize) -> i64 {
        self.model.allocatable(node)[kind] - self.used(node)[kind]
    }

    #[inline]
    pub fn open(&self) -> &NodeSet {
        &self.open
    }

    #[inline]
    pub fn tells_devices_apart(&self) -> bool {
        !self.devices.is_empty()
    }

    /// The free thousandths of each of a node's GPUs, where those are told apart.
    #[inline]
    pub fn devices(&self, node: NodeId) -> &[i16] {
        self.devices.get(node as usize).map_or(&[], |devices| devices)
    }

    /// Whether the node has the resources, whatever its labels and state.
    #[inline(always)]
    pub fn has_room(&self, node: NodeId, shape: &Shape) -> bool {
        let (size, used) = (self.model.allocatable(node), self.used(node));
        shape.asked.iter().all(|&kind| shape.request[kind] <= size[kind] - used[kind]) && self.has_devices(node, shape)
    }

    #[inline]
    pub fn has_devices(&self, node: NodeId, shape: &Shape) -> bool {
        !self.tells_devices_apart() || enough_devices(self.devices(node), shape)
    }

    #[inline(always)]
    pub fn fits(&self, node: NodeId, shape: &Shape) -> bool {
        self.open.has(node) && self.model.reach(shape).has(node) && self.has_room(node, shape)
    }

    /// A copy of what a node has free, to try things on.
    pub fn room(&self, node: NodeId) -> Room {
        let mut free = *self.model.allocatable(node);
        free -= self.used(node);
        Room { free, devices: self.devices(node).into() }
    }

    /// The spot on a node with room: the tightest GPU that holds a share, or the first untouched ones.
    #[inline(always)]
    pub fn spot(&self, node: NodeId, shape: &Shape) -> Spot {
        if !self.tells_devices_apart() {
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
        self.used[spot.node as usize] += &shape.request;
        self.account(spot, shape, 1);
    }

    #[inline(always)]
    pub fn release(&mut self, spot: Spot, shape: &Shape) {
        self.used[spot.node as usize] -= &shape.request;
        self.account(spot, shape, -1);
    }

    #[inline(always)]
    fn account(&mut self, spot: Spot, shape: &Shape, sign: i64) {
        for kind in [CPU, MEMORY, GPU] {
            self.held[kind] += sign * shape.request[kind];
        }
        for device in NodeSet::members(0, spot.devices.into()) {
            self.devices[spot.node as usize][device as usize] -= (sign * shape.gpu_parts().1) as i16;
        }
        self.note_change(spot.node);
    }

    pub fn set_open(&mut self, node: NodeId, open: bool) {
        self.open.set(node, open);
        self.note_change(node);
    }

    /// Adds a node's capacity to what is `offered`, or with a sign of -1 takes it away.
    pub fn offer(&mut self, node: NodeId, sign: i64) {
        if !self.model.nodes[node as usize].traits.cordoned {
            let (size, resident) = (self.model.allocatable(node), self.model.catalog.resident_load(node));
            for kind in [CPU, MEMORY, GPU] {
                self.offered[kind] = self.offered[kind].saturating_add(sign * (size[kind] - resident[kind]));
            }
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
            self.note_change(node);
        }
    }

    #[inline]
    fn note_change(&mut self, node: NodeId) {
        self.journal[self.changes as usize % JOURNAL] = node;
        self.changes += 1;
    }

    /// How many changes there have been.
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
