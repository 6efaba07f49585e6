//! Each job has a name of its own, which its owner puts in its pods' labels. Where affinity or spread looks at such a
//! label, the jobs of one workload must not be taken for one another, so they take turns at a number of names.

use super::{Arrivals, Class, Life, PodSpec, Selector};
use std::collections::BTreeSet;

/// A class has about this many shapes for all its names together, within the two bounds on the names.
const SHAPES: usize = 256;
const NAMES: (usize, usize) = (8, 64);

/// The labels that tell one job of a class from the next.
pub struct OwnLabels(BTreeSet<(String, String)>);

impl OwnLabels {
    pub fn of(class: &Class) -> Self {
        let pairs = class.sets.iter().flat_map(|set| {
            let own = set.management.own_labels.iter().filter_map(|&key| set.spec.labels.get_key_value(key));
            own.map(|(key, value)| (key.clone(), value.clone()))
        });
        Self(pairs.collect())
    }

    /// How many names the class's jobs take turns at.
    pub fn names(&self, class: &Class, life: &Life) -> u32 {
        let jobs = if let Arrivals::At(times) = &life.arrivals { times.len().max(1) } else { usize::MAX };
        let looks = |selector: &Selector| selector.0.iter().any(|rule| self.0.iter().any(|label| label.0 == rule.key));
        let matters = |spec: &PodSpec| {
            spec.terms.iter().any(|term| looks(&term.selector))
                || spec.spreads.iter().any(|spread| looks(&spread.selector))
        };
        match class.sets.iter().any(|set| matters(&set.spec)) {
            true => (SHAPES / class.sets.len()).clamp(NAMES.0, NAMES.1).min(jobs) as u32,
            false => 1,
        }
    }

    /// The spec of a pod whose job has the name of this number. Number 0 is the manifest's own.
    pub fn renamed(&self, spec: &PodSpec, number: u32) -> PodSpec {
        let mut spec = spec.clone();
        let rename = |key: &String, value: &mut String| {
            if number > 0 && self.0.contains(&(key.clone(), value.clone())) {
                *value = format!("{value}#{number}");
            }
        };
        spec.labels.iter_mut().for_each(|(key, value)| rename(key, value));
        let terms = spec.terms.iter_mut().map(|term| &mut term.selector);
        let selectors =
            terms.chain(spec.spreads.iter_mut().map(|spread| &mut spread.selector)).chain(&mut spec.siblings);
        for rule in selectors.flat_map(|selector| &mut selector.0) {
            rule.values.iter_mut().for_each(|value| rename(&rule.key, value));
        }
        spec
    }
}
