//! Where an admitted job's pods are: those that are pinned to their seats, and those that ran before the run began.

use super::admission::Admission;
use super::demand::{Need, add_cost};
use super::ledger::Grant;
use super::queues::Offer;
use super::topology::{Request, Seat};
use super::workload::{NODE_FAILURES, Standing};
use crate::api::{Order, Orders};
use crate::cluster::{JobId, PodId, World};

impl Admission<'_> {
    /// Has each pod bound within the leaf of its seat.
    pub fn pin(&mut self, job: JobId, orders: &mut Orders) {
        self.workloads[job].is_pinned = true;
        for seats in self.workloads[job].grant.seats.chunk_by(|one, other| one.request.set == other.request.set) {
            let nodes =
                |seat: &Seat| std::iter::repeat_n(self.ledger.room.leaf(seat).nodes.clone(), seat.pods as usize);
            orders.give(job, Order::Pin { set: seats[0].request.set, nodes: seats.iter().flat_map(nodes).collect() });
        }
    }

    /// Finds other seats for the pods of one node that is lost. With no room, or a second such node, the job is evicted.
    pub fn replace_lost_nodes(&mut self, job: JobId, world: &World, orders: &mut Orders) {
        let (workload, room) = (&mut self.workloads[job], &mut self.ledger.room);
        let lost_node = |seat: &Seat| {
            let node = room.leaf(seat).nodes[0];
            (room.layout(&seat.request).ends_in_nodes() && !world.nodes.open().has(node)).then_some(node)
        };
        let seats = &mut workload.grant.seats;
        let lost: Vec<_> =
            seats.iter().enumerate().filter_map(|(index, seat)| Some((index, lost_node(seat)?))).collect();
        if workload.standing != Standing::Admitted || lost.is_empty() {
            return;
        }
        let is_mended = lost.iter().all(|own| own.1 == lost[0].1)
            && lost.iter().rev().all(|&(index, _)| {
                let has_others = seats[index].pods < seats[index].request.count.into();
                let Some(found) = room.replace(&seats[index], has_others, world) else { return false };
                room.book(&seats[index..=index], -1, world);
                room.book(&found, 1, world);
                seats.splice(index..=index, found);
                true
            });
        if is_mended {
            return self.pin(job, orders);
        }
        self.end_admission(job, world.now);
        self.evict(job, NODE_FAILURES, world.now, world, orders);
    }

    /// Charges a job that was admitted before the run began, whether or not its quota is still there.
    pub fn adopt(&mut self, job: JobId, world: &World) {
        let demand = &self.kueue.demands[world.jobs[job].class as usize];
        let mut grant = Grant { queue: demand.queue, ..Grant::default() };
        for (set, own) in (0..).zip(&demand.sets) {
            let pods: Vec<PodId> = world
                .pod_ids(job)
                .filter(|&pod| world.pods[pod].set == set && world.pods[pod].step.is_bound())
                .collect();
            for need in &own.needs {
                let offers = &self.kueue.queues.all[demand.queue].groups[need.group].offers;
                let rank = |&index: &usize| self.likelihood(job, set, &pods, need, &offers[index], world);
                let Some(index) = (0..offers.len()).rev().max_by_key(rank) else { continue };
                need.costs(&offers[index].columns, own.count).for_each(|cost| add_cost(&mut grant.charge, cost));
                let choice = need.choices.iter().find(|choice| choice.offer == index);
                let Some(compactness) = choice.and_then(|choice| choice.compactness) else { continue };
                for &pod in &pods {
                    let (state, flavor) = (&world.pods[pod], offers[index].flavor);
                    let request = Request { set, flavor, shape: state.shape, count: own.count, compactness };
                    let leaves = &self.ledger.room.layout(&request).leaves;
                    if let Some(leaf) = leaves.iter().position(|leaf| leaf.nodes.contains(&state.node)) {
                        grant.seats.push(Seat { request, leaf, pods: 1 });
                        self.ledger.room.seat(pod, world);
                    }
                }
            }
        }
        self.ledger.book(&grant, 1, world);
        self.rota.stir(grant.queue);
        self.workloads[job].grant = grant;
        self.begin_admission(job, world.past(job).map_or(0, |past| past.admitted_for), world);
        self.note_readiness(job, self.member(job, world), world);
    }

    /// Higher for the flavor that an adopted job more likely has: the one on record, or that of its pods' nodes.
    fn likelihood(&self, job: JobId, set: u32, pods: &[PodId], need: &Need, offer: &Offer, world: &World) -> [bool; 4] {
        let (flavor, demand) =
            (&self.kueue.queues.flavors[offer.flavor], &self.kueue.demands[world.jobs[job].class as usize]);
        let recorded = world.past(job).and_then(|past| past.routes.get(set as usize));
        let offers = &self.kueue.queues.all[demand.queue].groups[need.group].offers;
        let mut costs = need.costs(&offer.columns, demand.sets[set as usize].count);
        [
            recorded.is_some_and(|names| names.contains(&flavor.name)),
            pods.iter().all(|&pod| flavor.has(world.nodes.spec(world.pods[pod].node))),
            need.choices.iter().any(|choice| offers[choice.offer].flavor == offer.flavor),
            costs.all(|cost| self.ledger.usage.fits(demand.queue, &[cost])),
        ]
    }
}
