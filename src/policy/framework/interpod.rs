//! InterPodAffinity: a pod's own terms, and the terms of the pods already there that match it.

use super::Plugin;
use super::census::{Census, Counters, keep};
use crate::doc::Field;
use crate::doc::format::{Flag, Int};
use crate::model::{Model, NodeId, PodSpec, PodTerm, ShapeId};
use rustc_hash::FxHashSet;

/// Counters, by what they mean for one shape.
#[derive(Clone, Default)]
struct Terms {
    needed: Vec<usize>,
    /// The pod matches all that it needs, so the first of its kind may go anywhere.
    can_be_first: bool,
    shunned: Vec<usize>,
    /// With the credit for each pod.
    weighted: Vec<(usize, i64)>,
}

#[derive(Clone)]
struct InterPod {
    of_shape: Vec<Terms>,
    census: Census,
    sums: Vec<i64>,
}

/// Which pods a counter counts, for terms of pods in some namespace.
#[derive(PartialEq, Eq, Hash)]
enum Whom<'m> {
    /// Those that match all these terms, by the key of one of them.
    Matching(Vec<&'m PodTerm>, &'m str),
    /// Those that have this term.
    Having(&'m PodTerm),
}

fn matches(term: &PodTerm, owner: Option<&str>, pod: &PodSpec) -> bool {
    let in_namespace = match term.namespaces.as_deref() {
        None => true,
        Some([]) => pod.in_namespace(owner),
        Some(listed) => listed.iter().any(|namespace| pod.in_namespace(Some(namespace))),
    };
    in_namespace && term.selector.matches(&pod.labels)
}

pub fn read(args: &Field, model: &Model) -> Box<dyn Plugin> {
    args.ignoring_others(&["apiVersion", "kind", "hardPodAffinityWeight", "ignorePreferredTermsOfExistingPods"]);
    let hard_weight = args.get("hardPodAffinityWeight").or(Int(0, 100), 1);
    let only_own = args.get("ignorePreferredTermsOfExistingPods").or(Flag, false);
    let specs = model.catalog.shapes.iter().map(|shape| &shape.spec);
    let all = specs.clone().chain(model.residents.iter().map(|resident| &resident.spec));
    let mut seen = FxHashSet::default();
    let owned = all.flat_map(|spec| spec.terms.iter().map(|term| (term, spec.namespace.as_deref())));
    let existing: Vec<_> = owned.filter(|&owned| seen.insert(owned)).collect();
    let mut counters = Counters::new(model);
    let of_shape = specs.map(|spec| {
        let (mut terms, own) = (Terms::default(), spec.namespace.as_deref());
        let needs: Vec<_> = spec.terms.iter().filter(|term| !term.anti && term.weight.is_none()).collect();
        terms.can_be_first = needs.iter().all(|term| matches(term, own, spec));
        for term in &spec.terms {
            let together = if needs.contains(&term) { needs.clone() } else { vec![term] };
            let member = |pod: &PodSpec| together.iter().all(|term| matches(term, own, pod));
            let counter = counters.of((Whom::Matching(together.clone(), &term.key), own), &term.key, None, member);
            match (term.weight, term.anti) {
                (Some(weight), anti) => terms.weighted.push((counter, if anti { -weight } else { weight })),
                (None, true) => terms.shunned.push(counter),
                (None, false) => terms.needed.push(counter),
            }
        }
        let credited = !only_own || !terms.weighted.is_empty();
        for &(term, owner) in existing.iter().filter(|&&(term, owner)| matches(term, owner, spec)) {
            let member = |pod: &PodSpec| pod.namespace.as_deref() == owner && pod.terms.contains(term);
            let counter = counters.of((Whom::Having(term), owner), &term.key, None, member);
            match (term.weight, term.anti) {
                (None, true) => terms.shunned.push(counter),
                _ if !credited => {}
                (Some(weight), anti) => terms.weighted.push((counter, if anti { -weight } else { weight })),
                (None, false) => terms.weighted.extend((hard_weight > 0).then_some((counter, hard_weight))),
            }
        }
        terms
    });
    Box::new(InterPod { of_shape: of_shape.collect(), census: counters.census, sums: Vec::new() })
}

impl Plugin for InterPod {
    fn fork(&self) -> Box<dyn Plugin> {
        Box::new(self.clone())
    }

    fn census(&mut self) -> Option<&mut Census> {
        Some(&mut self.census)
    }

    fn filters(&self, shape: ShapeId) -> bool {
        let terms = &self.of_shape[shape as usize];
        !terms.needed.is_empty() || !terms.shunned.is_empty()
    }

    fn admit(&self, shape: ShapeId, block: usize, mut nodes: u64) -> u64 {
        let (terms, counters) = (&self.of_shape[shape as usize], &self.census.counters);
        let is_first = terms.can_be_first && terms.needed.iter().all(|&counter| counters[counter].total == 0);
        for &counter in &terms.needed {
            nodes = keep(block, nodes, |node| counters[counter].around(node).is_some_and(|pods| pods > 0 || is_first));
        }
        for &counter in &terms.shunned {
            nodes = keep(block, nodes, |node| counters[counter].around(node).unwrap_or(0) == 0);
        }
        nodes
    }

    fn ranks(&self, shape: ShapeId) -> bool {
        !self.of_shape[shape as usize].weighted.is_empty()
    }

    fn score(&mut self, shape: ShapeId, feasible: &[NodeId], scores: &mut [i32]) -> bool {
        let (weighted, counters) = (&self.of_shape[shape as usize].weighted, &self.census.counters);
        let credit = |&node: &NodeId| -> i64 {
            weighted
                .iter()
                .map(|&(counter, weight)| weight * i64::from(counters[counter].around(node).unwrap_or(0)))
                .sum()
        };
        self.sums.clear();
        self.sums.extend(feasible.iter().map(credit));
        let (least, most) =
            self.sums.iter().fold((i64::MAX, i64::MIN), |ends, &sum| (ends.0.min(sum), ends.1.max(sum)));
        for (score, sum) in scores.iter_mut().zip(&self.sums) {
            *score = (100.0 * ((sum - least) as f64 / (most - least).max(1) as f64)) as i32;
        }
        weighted.iter().any(|&(counter, _)| counters[counter].total > 0)
    }
}
