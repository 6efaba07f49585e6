//! Places a gang whose parts must each lie within one domain, such as a zone or a rack.

use super::book::{Book, GroupId};
use super::session::Placement;
use crate::api::Cycle;
use crate::base::order::Arrange;
use crate::cluster::{PodId, World};
use crate::model::{CPU, GPU, NodeId, Pack};
use std::collections::BTreeMap;

/// Gives each pod its best node on trial, of those `among` if there are such, until one finds none.
#[inline]
pub fn place_each(cycle: &mut Cycle, pods: &[PodId], among: Option<&[NodeId]>, placement: &mut Placement) -> bool {
    for &pod in pods {
        let shape = cycle.world().pods[pod].shape;
        let found = match among {
            Some(nodes) => cycle.pick_among(shape, nodes),
            None => cycle.pick(shape),
        };
        let Some(spot) = found else { return false };
        cycle.place(pod, spot);
        placement.push((pod, spot));
    }
    true
}

/// As [`place_each`], for pods of a group that has packs.
pub fn place(cycle: &mut Cycle, book: &Book, group: GroupId, pods: &[PodId], placement: &mut Placement) -> bool {
    let nodes: Vec<NodeId> = cycle.world().nodes.open().iter().collect();
    let running = book.groups[group].bound.iter().copied().filter(|pod| !pods.contains(pod)).collect();
    Search { book, running, placement }.within(cycle, pods, 0, &nodes)
}

struct Search<'a> {
    book: &'a Book,
    /// The group's other pods, which tie the new ones to their domains.
    running: Vec<PodId>,
    placement: &'a mut Placement,
}

impl<'a> Search<'a> {
    fn packs(&self, pod: PodId, world: &World) -> &'a [Pack] {
        self.book.member(pod, world).map_or(&[], |member| &member.packs)
    }

    /// The pods have their first `depth` packs in common, and the `nodes` satisfy those.
    fn within(&mut self, cycle: &mut Cycle, pods: &[PodId], depth: usize, nodes: &[NodeId]) -> bool {
        let mut parts: Vec<(Option<&Pack>, Vec<PodId>)> = Vec::new();
        for &pod in pods {
            let pack = self.packs(pod, cycle.world()).get(depth);
            match parts.iter_mut().find(|part| part.0 == pack) {
                Some(part) => part.1.push(pod),
                None => parts.push((pack, vec![pod])),
            }
        }
        // The pods that can go anywhere take what the others leave.
        parts.arrange_by_key(|part| part.0.is_none());
        parts.iter().all(|(pack, pods)| match pack {
            Some(pack) => self.in_one_domain(cycle, pods, pack, depth, nodes),
            None => place_each(cycle, pods, Some(nodes), self.placement),
        })
    }

    fn in_one_domain(
        &mut self,
        cycle: &mut Cycle,
        pods: &[PodId],
        pack: &Pack,
        depth: usize,
        nodes: &[NodeId],
    ) -> bool {
        let (start, placed) = (cycle.savepoint(), self.placement.len());
        let anywhere = (!pack.required).then(|| nodes.to_vec());
        for domain in self.domains(cycle.world(), pods, pack, nodes).into_iter().chain(anywhere) {
            if self.within(cycle, pods, depth + 1, &domain) {
                return true;
            }
            cycle.roll_back(start);
            self.placement.truncate(placed);
        }
        false
    }

    /// The nodes of each domain that may have room for the pods, the fullest first.
    fn domains(&self, world: &World, pods: &[PodId], pack: &Pack, nodes: &[NodeId]) -> Vec<Vec<NodeId>> {
        let domain_of = |node: NodeId| world.nodes.spec(node).label(&pack.key);
        let tied = self.running.iter().find(|&&pod| self.packs(pod, world).contains(pack));
        let tied = tied.and_then(|&pod| domain_of(world.pods[pod].node));
        let mut domains = BTreeMap::<_, Vec<NodeId>>::new();
        for &node in nodes {
            if let Some(domain) = domain_of(node).filter(|domain| tied.is_none_or(|tied| tied == *domain)) {
                domains.entry(domain).or_default().push(node);
            }
        }
        let asked =
            |kind: usize| pods.iter().map(|&pod| world.model.shape(world.pods[pod].shape).request[kind]).sum::<i64>();
        let kind = if asked(GPU) > 0 { GPU } else { CPU };
        let (free, asked) = (
            |nodes: &Vec<NodeId>| nodes.iter().map(|&node| world.nodes.free(node, kind).max(0)).sum::<i64>(),
            asked(kind),
        );
        let mut roomy: Vec<_> = domains.into_values().filter(|nodes| free(nodes) >= asked).collect();
        roomy.arrange_by_key(free);
        roomy
    }
}
