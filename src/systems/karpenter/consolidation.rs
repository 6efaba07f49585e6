//! The disruption loop: it deletes empty nodes, merges several into at most one, or deletes or replaces a single one.

use super::budget::Reason;
use super::claims::launch;
use super::node_pool::{CAPACITY_TYPE, Policy};
use super::operator::{Operator, POLL};
use super::survey::{MAIN_KINDS, Survey};
use crate::api::{Orders, Trial};
use crate::base::time::{SECOND, Time};
use crate::cluster::World;
use crate::model::{CPU, GPU, INSTANCE_TYPE, NodeId, NodeSet, Resources};
use crate::policy::fleet::{Fleet, Lot, OfferingId};

/// A command is checked again after this long.
const VALIDATION: Time = 15 * SECOND;
/// The most nodes that are merged at once.
const MOST_MERGED: usize = 101;
/// One spot node is replaced by another only if so many types are cheaper.
const LEAST_SPOT_TYPES: usize = 15;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Method {
    Empty,
    Several,
    One,
}

pub struct Command {
    method: Method,
    nodes: Vec<NodeId>,
    /// The types of the one new node, if the pods need any.
    replacement: Vec<OfferingId>,
}

/// What a round has decided.
enum Decision {
    Carry(Command),
    Check(Command),
    /// Nothing can be done before this time, unless something happens.
    Rest(Time),
}

impl Operator<'_> {
    pub(super) fn disrupt(&mut self, trial: &mut Trial, orders: &mut Orders) {
        let (now, waiting) = (trial.world().now, self.command.take());
        self.next_round = now + POLL;
        if self.joined.0.iter().all(|&word| word == 0) {
            return;
        }
        match self.on_trial(trial, |operator, coming, trial| operator.decide(waiting, coming, trial)) {
            Decision::Carry(command) => {
                self.carry_out(command, trial, orders);
                self.round.set(now, orders);
            }
            Decision::Check(command) => {
                self.command = Some(command);
                self.round.set(now + VALIDATION, orders);
            }
            Decision::Rest(until) => self.round_from(until, orders),
        }
    }

    fn decide(&mut self, waiting: Option<Command>, coming: &NodeSet, trial: &mut Trial) -> Decision {
        let mut promised = NodeSet::default();
        self.house(coming, 0, trial).into_iter().flat_map(|(_, hosts)| hosts).for_each(|node| promised.put(node, true));
        let survey = self.survey(&promised, trial.world());
        let failed = waiting.as_ref().map(|command| command.method);
        if let Some(command) = waiting.and_then(|command| self.validate(command, &survey, coming, trial)) {
            return Decision::Carry(command);
        }
        // After a command that no longer holds, the round goes on with the next method.
        let mut methods =
            [Method::Empty, Method::Several, Method::One].into_iter().filter(|&method| Some(method) > failed);
        let found = methods.find_map(|method| self.find(method, &survey, coming, trial));
        found.map_or(
            Decision::Rest(if failed.is_some() { trial.world().now } else { survey.changes_at }),
            Decision::Check,
        )
    }

    fn find(&mut self, method: Method, survey: &Survey, coming: &NodeSet, trial: &mut Trial) -> Option<Command> {
        let command = |nodes: &[NodeId], replacement| Command { method, nodes: nodes.into(), replacement };
        match method {
            Method::Empty => {
                let nodes: Vec<NodeId> = self.within_budgets(&survey.empty, Reason::Empty, survey).collect();
                (!nodes.is_empty()).then(|| command(&nodes, Vec::new()))
            }
            Method::Several => {
                let nodes: Vec<NodeId> =
                    self.within_budgets(&survey.busy, Reason::Underutilized, survey).take(MOST_MERGED).collect();
                let (mut least, mut most, mut best) = (2, nodes.len(), None);
                while least <= most {
                    let middle = (least + most) / 2;
                    match self.rehouse(&nodes[..middle], survey, coming, trial) {
                        Some(replacement) => (best, least) = (Some(command(&nodes[..middle], replacement)), middle + 1),
                        None => most = middle - 1,
                    }
                }
                best
            }
            Method::One => (0..survey.busy.len()).find_map(|place| {
                let node = [survey.busy[place]];
                let is_allowed =
                    survey.totals[self.members[node[0]].node_pool].allowed[Reason::Underutilized as usize] > 0;
                Some(command(&node, is_allowed.then(|| self.rehouse(&node, survey, coming, trial))??))
            }),
        }
    }

    /// The command, or for empty nodes the part of it, that still holds.
    fn validate(
        &mut self,
        mut command: Command,
        survey: &Survey,
        coming: &NodeSet,
        trial: &mut Trial,
    ) -> Option<Command> {
        if command.method == Method::Empty {
            command.nodes.retain(|node| survey.empty.binary_search(node).is_ok());
            let nodes: Vec<NodeId> = self.within_budgets(&command.nodes, Reason::Empty, survey).collect();
            return (!nodes.is_empty()).then_some(Command { nodes, ..command });
        }
        let are_candidates = command.nodes.iter().all(|node| survey.busy.contains(node) || survey.empty.contains(node));
        if !are_candidates
            || self.within_budgets(&command.nodes, Reason::Underutilized, survey).count() < command.nodes.len()
        {
            return None;
        }
        let types = self.rehouse(&command.nodes, survey, coming, trial)?;
        (types.is_empty() == command.replacement.is_empty() && command.replacement.iter().all(|id| types.contains(id)))
            .then_some(command)
    }

    /// Whether the pods of some nodes certainly need more room than there is. This saves most trials.
    fn is_hopeless(&mut self, nodes: &[NodeId], new_room: Option<Resources>, survey: &Survey, world: &World) -> bool {
        let largest_has_no_room = |node: NodeId, fleet: &mut Fleet| {
            let shape = fleet.machines[node].tenants.first().map(|tenant| tenant.shape);
            shape.is_some_and(|shape| !fleet.rooms.may_fit(shape, &survey.targets, node, &world.nodes))
        };
        if new_room.is_none() && nodes.iter().any(|&node| largest_has_no_room(node, &mut self.fleet)) {
            return true;
        }
        let mut room: [i64; 3] = std::array::from_fn(|place| {
            survey.free[place].saturating_add(new_room.map_or(0, |room| room[MAIN_KINDS[place]]))
        });
        for &node in nodes {
            let (daemons, used) = (world.nodes.held_by_residents(node), world.nodes.used(node));
            for (room, kind) in room.iter_mut().zip(MAIN_KINDS) {
                *room -= used[kind] - daemons[kind]
                    + if survey.targets.has(node) { world.nodes.free(node, kind).max(0) } else { 0 };
            }
        }
        room.iter().any(|&room| room < 0)
    }

    /// If it pays to take these nodes away, the types of the one new node that their pods need, which may be none.
    fn rehouse(
        &mut self,
        nodes: &[NodeId],
        survey: &Survey,
        coming: &NodeSet,
        trial: &mut Trial,
    ) -> Option<Vec<OfferingId>> {
        let price: f64 = nodes.iter().map(|&node| self.members[node].price).sum();
        let new_room = self.menu.largest_below(price);
        if self.is_hopeless(nodes, new_room, survey, trial.world()) {
            return None;
        }
        let mut lots: Vec<Lot> = nodes.iter().flat_map(|&node| self.fleet.lots_on(node)).collect();
        self.fleet.merge(&mut lots);
        let (start, mut targets) = (self.fleet.rooms.bookmark(trial), survey.targets.clone());
        for &node in nodes {
            targets.set(node, false);
            self.fleet.imagine_gone(node, trial, |_| false);
        }
        // Dearer types are of no use, unless they can decide the new node's domain or whether it must be spot.
        let is_spot = |&node: &NodeId| trial.world().nodes.spec(node).label(CAPACITY_TYPE) == Some("spot");
        let needs_all_types = nodes.iter().all(is_spot) || self.fleet.is_relational(trial);
        let mut packing = self.packing([&targets, coming], new_room.is_some().into(), nodes, trial.world());
        packing.price_limit = if needs_all_types { f64::INFINITY } else { price };
        let fits = lots.into_iter().all(|lot| packing.pack(lot, trial));
        let (mut claims, hosts) = packing.finish();
        self.fleet.rooms.go_back(start, trial);
        if !fits || hosts.iter().any(|&node| coming.contains(node)) {
            return None;
        }
        let types = match claims.pop() {
            Some(claim) => {
                Some(self.cheaper(claim.types, nodes, price, trial.world())).filter(|types| !types.is_empty())?
            }
            None => Vec::new(),
        };
        let saving = price - types.first().map_or(0.0, |&id| self.fleet.stock.offerings[id].price);
        self.is_balanced(nodes, saving, survey, trial.world()).then_some(types)
    }

    /// Those of a claim's types that may replace some nodes of this price.
    fn cheaper(&self, mut types: Vec<OfferingId>, nodes: &[NodeId], price: f64, world: &World) -> Vec<OfferingId> {
        let offerings = &self.fleet.stock.offerings;
        let is_spot = |node: NodeId| world.nodes.spec(node).label(CAPACITY_TYPE) == Some("spot");
        let type_of = |node: NodeId| {
            (world.nodes.spec(node).label(INSTANCE_TYPE), [CPU, GPU].map(|kind| world.nodes.allocatable(node)[kind]))
        };
        let stays_spot =
            nodes.iter().all(|&node| is_spot(node)) && types.iter().any(|&id| is_spot(offerings[id].sample));
        types.retain(|&id| offerings[id].price < price && (!stays_spot || is_spot(offerings[id].sample)));
        if stays_spot {
            let distinct: rustc_hash::FxHashSet<_> = types.iter().map(|&id| type_of(offerings[id].sample)).collect();
            types.retain(|_| self.settings.replaces_spot && (nodes.len() > 1 || distinct.len() >= LEAST_SPOT_TYPES));
        } else if nodes.len() > 1 {
            let is_on_offer = |&&node: &&NodeId| types.iter().any(|&id| type_of(offerings[id].sample) == type_of(node));
            let ceiling = nodes.iter().filter(is_on_offer).map(|&node| self.members[node].price).fold(price, f64::min);
            types.retain(|&id| offerings[id].price < ceiling);
        }
        types
    }

    /// Under the policy `Balanced`, the share of the cost that is saved must reach half the share that is disturbed.
    fn is_balanced(&self, nodes: &[NodeId], saving: f64, survey: &Survey, world: &World) -> bool {
        let Some(&first) = nodes.iter().find(|&&node| self.node_pool(node).policy == Policy::Balanced) else {
            return true;
        };
        let (totals, weight) = (
            &survey.totals[self.members[first].node_pool],
            nodes.iter().map(|&node| self.weight(node, world)).sum::<f64>(),
        );
        2.0 * saving * totals.weight >= weight * totals.price
    }

    fn carry_out(&mut self, command: Command, trial: &mut Trial, orders: &mut Orders) {
        let reason =
            if command.method == Method::Empty { "consolidated as empty" } else { "consolidated as underutilized" };
        let replacement = launch(&command.replacement, &mut self.fleet.stock, trial, orders);
        if replacement.is_some() || command.replacement.is_empty() {
            command.nodes.iter().for_each(|&node| self.fleet.cordon(node, reason, orders));
            match replacement {
                Some(node) => self.replacements.push((node, command.nodes)),
                None => command.nodes.into_iter().for_each(|node| self.drain(node, trial.world(), orders)),
            }
        }
    }
}
