//! How much room the domains of each topology have, after what is assigned to admitted jobs and what other pods hold.

use super::super::queues::Flavor;
use super::layout::{Compactness, Layout, Leaf};
use crate::api::PodEvent;
use crate::base::slab::SideTable;
use crate::cluster::{PodId, World};
use crate::model::{CPU, GPU, MEMORY, NodeId, Resources, ShapeId};

/// The pods of one set, which need domains.
#[derive(Clone, Copy)]
pub struct Request {
    pub set: u32,
    pub flavor: usize,
    pub shape: ShapeId,
    pub count: u32,
    pub compactness: Compactness,
}

/// Some of a request's pods, assigned to one leaf.
#[derive(Clone, Copy)]
pub struct Seat {
    pub request: Request,
    pub leaf: usize,
    pub pods: i64,
}

pub struct Room<'a> {
    flavors: &'a [Flavor],
    /// By slot: what admitted jobs are assigned, and what the earlier sets of the job at hand would be.
    assigned: Vec<Resources>,
    tentative: Vec<Resources>,
    /// By node, and in all: what the pods that have seats really hold. Their assignments count in place of that.
    held: Vec<Resources>,
    held_in_all: Resources,
    /// By pod.
    is_seated: SideTable<bool>,
}

fn add(sum: &mut Resources, request: &Resources, times: i64) {
    sum.0.iter_mut().zip(&request.0).for_each(|(sum, each)| *sum += each * times);
}

impl<'a> Room<'a> {
    pub fn new(flavors: &'a [Flavor], nodes: usize) -> Self {
        let slots = flavors.iter().filter_map(|flavor| Some(flavor.layout.as_ref()?.slots().max(nodes))).max();
        let empty = vec![Resources::default(); slots.unwrap_or(0)];
        Self {
            flavors,
            assigned: empty.clone(),
            tentative: empty.clone(),
            held: empty,
            held_in_all: Resources::default(),
            is_seated: SideTable::default(),
        }
    }

    pub fn layout(&self, request: &Request) -> &'a Layout {
        self.flavors[request.flavor].layout.as_ref().expect("a request is made only of a flavor with a topology")
    }

    pub fn leaf(&self, seat: &Seat) -> &'a Leaf {
        &self.layout(&seat.request).leaves[seat.leaf]
    }

    /// Adds seats, or with a `sign` of -1 takes them off.
    #[inline]
    pub fn book(&mut self, seats: &[Seat], sign: i64, world: &World) {
        for seat in seats {
            let slot = self.leaf(seat).slot;
            add(&mut self.assigned[slot], &world.model.shape(seat.request.shape).request, sign * seat.pods);
        }
    }

    fn pencil_in(&mut self, seats: &[Seat], sign: i64, world: &World) {
        for seat in seats {
            let slot = self.leaf(seat).slot;
            add(&mut self.tentative[slot], &world.model.shape(seat.request.shape).request, sign * seat.pods);
        }
    }

    /// How many of a request's pods a leaf has room for; `if_empty` leaves out what admitted jobs are assigned.
    fn room(&self, request: &Request, leaf: &Leaf, if_empty: bool, world: &World) -> i64 {
        let (shape, heeds_rules) = (world.model.shape(request.shape), self.layout(request).ends_in_nodes());
        let is_usable = |&&node: &&NodeId| {
            let is_allowed = !heeds_rules || world.nodes.reach(shape).has(node);
            is_allowed && world.nodes.open().has(node) && !world.nodes.spec(node).traits.cordoned
        };
        let pods = |&kind: &usize| {
            let free = |&node: &NodeId| world.nodes.free(node, kind) + self.held[node as usize][kind];
            let taken = self.tentative[leaf.slot][kind] + if if_empty { 0 } else { self.assigned[leaf.slot][kind] };
            (leaf.nodes.iter().filter(is_usable).map(free).sum::<i64>() - taken).max(0) / shape.request[kind]
        };
        shape.asked.iter().map(pods).min().unwrap_or(0)
    }

    fn rooms(&self, request: &Request, if_empty: bool, world: &World) -> Vec<i64> {
        self.layout(request).leaves.iter().map(|leaf| self.room(request, leaf, if_empty, world)).collect()
    }

    /// Seats for all the requests of one job.
    pub fn find(&mut self, requests: &[Request], if_empty: bool, world: &World) -> Option<Vec<Seat>> {
        let mut seats = Vec::new();
        let found = requests.iter().all(|&request| {
            let rooms = self.rooms(&request, if_empty, world);
            let Some(portions) = self.layout(&request).deal(&rooms, request.count.into(), request.compactness) else {
                return false;
            };
            let first = seats.len();
            seats.extend(portions.iter().map(|portion| Seat { request, leaf: portion.domain, pods: portion.pods }));
            self.pencil_in(&seats[first..], 1, world);
            true
        });
        self.pencil_in(&seats, -1, world);
        found.then_some(seats)
    }

    /// Whether seats that were found earlier still have room.
    #[inline]
    pub fn fits(&self, seats: &[Seat], world: &World) -> bool {
        seats.iter().all(|seat| self.room(&seat.request, self.leaf(seat), false, world) >= seat.pods)
    }

    /// Other seats for the pods of one whose node is lost. They stay within a required domain if `has_others` do.
    pub fn replace(&self, lost: &Seat, has_others: bool, world: &World) -> Option<Vec<Seat>> {
        let (request, layout) = (lost.request, self.layout(&lost.request));
        let mut rooms = self.rooms(&request, false, world);
        if let (Compactness::Required(level), true) = (request.compactness, has_others) {
            let domain = layout.neighbours(lost.leaf, level);
            rooms.iter_mut().enumerate().filter(|(leaf, _)| !domain.contains(leaf)).for_each(|(_, room)| *room = 0);
        }
        let portions = layout.deal(&rooms, lost.pods, request.compactness)?;
        Some(portions.iter().map(|portion| Seat { request, leaf: portion.domain, pods: portion.pods }).collect())
    }

    /// A bound pod is covered by a seat from now on.
    pub fn seat(&mut self, pod: PodId, world: &World) {
        self.is_seated[pod] = true;
        self.hold(pod, world.pods[pod].shape, 1, world);
    }

    /// Follows the pods that have been given to [`Self::seat`].
    pub fn see(&mut self, pod: PodId, event: PodEvent, world: &World) {
        match event {
            _ if self.is_seated.get(pod) != Some(&true) => {}
            PodEvent::Vacated => {
                self.is_seated[pod] = false;
                self.hold(pod, world.pods[pod].shape, -1, world);
            }
            PodEvent::Resized(former) => {
                self.hold(pod, former, -1, world);
                self.hold(pod, world.pods[pod].shape, 1, world);
            }
            _ => {}
        }
    }

    fn hold(&mut self, pod: PodId, shape: ShapeId, sign: i64, world: &World) {
        let request = &world.model.shape(shape).request;
        // An autoscaler may have declared the node, and then it is in no topology.
        self.held.get_mut(world.pods[pod].node as usize).into_iter().for_each(|held| add(held, request, sign));
        add(&mut self.held_in_all, request, sign);
    }

    /// The CPU, memory and GPUs of the pods that have no seats.
    pub fn held_by_others(&self, world: &World) -> [i64; 3] {
        [CPU, MEMORY, GPU].map(|kind| world.nodes.held[kind] - self.held_in_all[kind])
    }
}
