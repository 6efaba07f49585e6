//! PodTopologySpread: required constraints filter, and the others score.

use super::Plugin;
use super::census::{Census, Counters, keep};
use super::scoring::whole;
use super::tiers::Tiers;
use crate::doc::Field;
use crate::doc::format::Choice;
use crate::model::{HOSTNAME, Labels, Model, NodeId, NodeSet, NodeSpec, PodSpec, Shape, ShapeId, Spread, ZONE};
use std::sync::Arc;

#[derive(Clone)]
struct Constraint {
    counter: usize,
    max_skew: i32,
    /// 1 if the pod is one of those counted.
    own: i32,
    /// With fewer domains than this, the least count is taken to be 0.
    least_domains: usize,
    /// Each node is a domain.
    by_node: bool,
    /// The most pods that a domain may hold now, and still take this one.
    room: i32,
}

impl Constraint {
    /// What so many pods in a node's domain count against it, when the feasible nodes lie in this many domains.
    #[inline(always)]
    fn crowding(&self, domains: usize) -> impl Fn(i32) -> f64 {
        let (weight, offset) = (libm::log(domains as f64 + 2.0), f64::from(self.max_skew - 1));
        move |pods| f64::from(pods) * weight + offset
    }
}

#[derive(Clone, Default)]
struct Constraints {
    required: Vec<Constraint>,
    preferred: Vec<Constraint>,
    /// A node without one of the keys is still scored on the others.
    lenient: bool,
}

#[derive(Clone)]
struct Spreading {
    of_shape: Vec<Constraints>,
    census: Census,
    sums: Vec<f64>,
}

pub fn read(args: &Field, model: &Model) -> Box<dyn Plugin> {
    args.ignoring_others(&["apiVersion", "kind", "defaultingType", "defaultConstraints"]);
    let system = args.get("defaultingType").or(Choice(&["System", "List"]), "System") == "System";
    let listed = args.get("defaultConstraints");
    let mut defaults: Vec<_> = listed.items().iter().map(|item| crate::read::spread(item, &Labels::new())).collect();
    if system && !defaults.is_empty() {
        listed.invalid("must be empty unless defaultingType is List");
    } else if system {
        let default =
            |(key, max_skew): (&str, i64)| Spread { key: key.into(), max_skew, min_domains: 1, ..Spread::default() };
        defaults = [(HOSTNAME, 3), (ZONE, 5)].map(default).into();
    }
    let mut counters = Counters::new(model);
    counters.census.skips_terminating = true;
    let of_shape = model.catalog.shapes.iter().map(|shape| {
        let mut all = shape.spec.spreads.clone();
        let lenient = all.is_empty() && system;
        if let Some(siblings) = shape.spec.siblings.as_ref().filter(|_| all.is_empty()) {
            all.extend(defaults.iter().map(|default| Spread { selector: siblings.clone(), ..default.clone() }));
        }
        let [required, preferred] = [true, false].map(|required| {
            let alike: Vec<_> = all.iter().filter(|spread| spread.required == required).collect();
            let keys: Vec<_> = alike.iter().filter(|_| !lenient).map(|spread| spread.key.clone()).collect();
            alike.iter().map(|spread| constraint(shape, spread, &keys, &mut counters)).collect()
        });
        Constraints { required, preferred, lenient }
    });
    Box::new(Spreading { of_shape: of_shape.collect(), census: counters.census, sums: Vec::new() })
}

/// Pods are counted on the nodes that have all of `keys` and that the constraint's policies take in.
fn constraint(
    shape: &Shape,
    spread: &Spread,
    keys: &[String],
    counters: &mut Counters<(Spread, Option<String>, usize, Vec<String>)>,
) -> Constraint {
    let spec = &shape.spec;
    let (pod, needed, &Spread { ignores_affinity, honors_taints, .. }) = (spec.clone(), keys.to_vec(), spread);
    let counted = move |node: &NodeSpec| {
        needed.iter().all(|key| node.label(key).is_some())
            && (ignores_affinity || pod.rules.selects(node))
            && !(honors_taints && pod.rules.forbidding_taint(&node.traits.taints).is_some())
    };
    let member = |pod: &PodSpec| {
        pod.in_namespace(spec.namespace.as_deref())
            && !spread.selector.0.is_empty()
            && spread.selector.matches(&pod.labels)
    };
    let id = (spread.clone(), spec.namespace.clone(), shape.reach, keys.to_vec());
    let counter = counters.of(id, &spread.key, Some(Arc::new(counted)), member);
    Constraint {
        counter,
        max_skew: spread.max_skew.min(1 << 24) as i32,
        own: spread.selector.matches(&spec.labels).into(),
        least_domains: spread.min_domains as usize,
        by_node: spread.key == HOSTNAME,
        room: 0,
    }
}

impl Plugin for Spreading {
    fn fork(&self) -> Box<dyn Plugin> {
        Box::new(self.clone())
    }

    fn census(&mut self) -> Option<&mut Census> {
        Some(&mut self.census)
    }

    fn filters(&self, shape: ShapeId) -> bool {
        !self.of_shape[shape as usize].required.is_empty()
    }

    fn prepare(&mut self, shape: ShapeId) {
        for constraint in &mut self.of_shape[shape as usize].required {
            let counter = &self.census.counters[constraint.counter];
            let least = counter.least().filter(|_| counter.peopled >= constraint.least_domains);
            constraint.room = least.unwrap_or(0) + constraint.max_skew - constraint.own;
        }
    }

    fn admit(&self, shape: ShapeId, block: usize, nodes: u64) -> u64 {
        self.of_shape[shape as usize].required.iter().fold(nodes, |nodes, constraint| {
            let counter = &self.census.counters[constraint.counter];
            if counter.domains.are_the_nodes {
                let roomy = counter.levels().take_while(|level| level.1 <= constraint.room);
                return nodes & roomy.fold(0, |all, (set, _)| all | set.0[block]);
            } else if counter.domains.sets.is_empty() {
                return keep(block, nodes, |node| counter.around(node).unwrap_or(i32::MAX) <= constraint.room);
            }
            let roomy = counter.domains.sets.iter().zip(&counter.counts).filter(|pair| *pair.1 <= constraint.room);
            nodes & roomy.fold(0, |all, (set, _)| all | set.0[block])
        })
    }

    fn ranks(&self, shape: ShapeId) -> bool {
        !self.of_shape[shape as usize].preferred.is_empty()
    }

    fn score_tiers(&self, shape: ShapeId, listed: &[(u32, u64)], tiers: &mut Tiers) -> bool {
        let Constraints { preferred, lenient, .. } = &self.of_shape[shape as usize];
        let has_sets = |constraint: &Constraint| {
            let domains = &self.census.counters[constraint.counter].domains;
            (*lenient || domains.cover_all) && (domains.are_the_nodes || domains.are_few())
        };
        let is_possible = preferred.iter().all(has_sets);
        if is_possible {
            rank_tiers(preferred, &self.census, listed, tiers);
        }
        is_possible
    }

    fn score(&mut self, shape: ShapeId, feasible: &[NodeId], scores: &mut [i32]) -> bool {
        let Constraints { preferred, lenient, .. } = &self.of_shape[shape as usize];
        let counter = |constraint: &Constraint| &self.census.counters[constraint.counter];
        let mut strict =
            preferred.iter().map(counter).filter(|counter| !lenient && !counter.domains.cover_all).peekable();
        if strict.peek().is_none() {
            rank(preferred, &self.census, feasible, &mut self.sums, scores);
        } else {
            // A node without one of the keys scores 0, and the others are ranked among themselves.
            let has_keys = |node: NodeId| strict.clone().all(|counter| counter.around(node).is_some());
            let keyed: Vec<NodeId> = feasible.iter().copied().filter(|&node| has_keys(node)).collect();
            let mut ranks = vec![0; keyed.len()];
            rank(preferred, &self.census, &keyed, &mut self.sums, &mut ranks);
            let mut ranks = ranks.into_iter();
            for (score, &node) in scores.iter_mut().zip(feasible) {
                *score = if has_keys(node) { ranks.next().unwrap_or(0) } else { 0 };
            }
        }
        !preferred.is_empty()
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn rank(constraints: &[Constraint], census: &Census, nodes: &[NodeId], sums: &mut Vec<f64>, scores: &mut [i32]) {
    sums.clear();
    sums.resize(nodes.len(), 0.0);
    for constraint in constraints {
        let counter = &census.counters[constraint.counter];
        let domains = if constraint.by_node { nodes.len() } else { counter.domains.among(nodes) };
        let crowding = constraint.crowding(domains);
        let (domain_of, counts) = (&counter.domains.of_node[..], &counter.counts[..]);
        // Looking up and working out are two loops, as only the second compiles to vector instructions.
        let look_up = |domain: u32| counts.get(domain as usize).copied().unwrap_or(-1);
        match counter.domains.are_the_nodes {
            true => scores.iter_mut().zip(nodes).for_each(|(count, &node)| *count = look_up(node)),
            false => scores.iter_mut().zip(nodes).for_each(|(count, &node)| *count = look_up(domain_of[node as usize])),
        }
        for (sum, &count) in sums.iter_mut().zip(scores.iter()) {
            *sum += if count < 0 { 0.0 } else { crowding(count) };
        }
    }
    normalise(sums, scores);
}

/// Does what [`rank`] does, for all the nodes of a tier at once.
#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
fn rank_tiers(constraints: &[Constraint], census: &Census, listed: &[(u32, u64)], tiers: &mut Tiers) {
    let count_in =
        |set: &NodeSet| listed.iter().map(|&(block, word)| (word & set.0[block as usize]).count_ones()).sum();
    let nodes: u32 = listed.iter().map(|entry| entry.1.count_ones()).sum();
    tiers.reset(listed);
    for constraint in constraints {
        let counter = &census.counters[constraint.counter];
        if counter.domains.are_the_nodes {
            let crowding = constraint.crowding(nodes as usize);
            tiers.split(listed, counter.levels().map(|(set, pods)| (set, crowding(pods))));
            continue;
        }
        let (mut domains, mut labelled) = (0, 0);
        for members in counter.domains.sets.iter().map(count_in) {
            (domains, labelled) = (domains + u32::min(members, 1), labelled + members);
        }
        let domains = if constraint.by_node { nodes } else { domains + u32::from(labelled < nodes) };
        let crowding = constraint.crowding(domains as usize);
        tiers.split(listed, counter.domains.sets.iter().zip(counter.counts.iter().map(|&pods| crowding(pods))));
    }
    tiers.scores.resize(tiers.sums.len(), 0);
    normalise(&tiers.sums, &mut tiers.scores);
}

/// Turns sums of crowding into scores from 0 to 100, of which the least crowded gets the highest.
#[inline(always)]
fn normalise(sums: &[f64], scores: &mut [i32]) {
    let (mut least, mut most) = (i32::MAX, 0);
    for (score, sum) in scores.iter_mut().zip(sums) {
        *score = whole((*sum + 0.5).floor());
        (least, most) = (least.min(*score), most.max(*score));
    }
    if most == 0 {
        return scores.fill(100);
    }
    let (ends, most) = (f64::from(most) + f64::from(least), f64::from(most));
    for score in scores {
        *score = whole((100.0 * (ends - f64::from(*score)) / most).floor());
    }
}
