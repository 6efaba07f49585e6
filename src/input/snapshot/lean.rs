//! Drops the labels and preferences of running pods that nothing looks at, so that few shapes of pod are left.

use super::pods::{Distinct, RunningPod};
use crate::model::{Model, Operator, PodSpec, PodTerm, Selector};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// The labels that some selector asks about.
#[derive(Default)]
struct Asked {
    keys: FxHashSet<String>,
    values: FxHashMap<String, FxHashSet<String>>,
}

impl Asked {
    fn add(&mut self, selector: &Selector) {
        for requirement in &selector.0 {
            if matches!(requirement.operator, Operator::In | Operator::NotIn) {
                self.values.entry(requirement.key.clone()).or_default().extend(requirement.values.iter().cloned());
            } else {
                self.keys.insert(requirement.key.clone());
            }
        }
    }

    fn add_pod(&mut self, spec: &PodSpec) {
        let (terms, spreads) = (spec.terms.iter(), spec.spreads.iter());
        let selectors = terms.map(|term| &term.selector).chain(spreads.map(|spread| &spread.selector));
        selectors.chain(&spec.siblings).for_each(|selector| self.add(selector));
    }

    /// A scheduler may read a pod's queue from its labels.
    fn has(&self, key: &str, value: &str) -> bool {
        key.ends_with("/queue")
            || self.keys.contains(key)
            || self.values.get(key).is_some_and(|named| named.contains(value))
    }
}

/// Gives each pod a spec with the labels that matter. Pods that are then alike share one.
pub fn drop_what_has_no_bearing(pods: &mut [RunningPod], model: &Model) {
    if pods.is_empty() {
        return;
    }
    let own: Vec<&PodSpec> = model.classes.iter().flat_map(|class| &class.sets).map(|set| &set.spec).collect();
    let mut asked = Asked::default();
    own.iter().for_each(|spec| asked.add_pod(spec));
    model.daemons.iter().flat_map(|daemon| daemon.specs.iter().flatten()).for_each(|spec| asked.add_pod(spec));
    model.policies.budgets.iter().for_each(|budget| asked.add(&budget.selector));
    let matters = |term: &PodTerm| term.weight.is_none() || own.iter().any(|spec| term.selector.matches(&spec.labels));
    // The old specs are kept until the end, so that no address is used again.
    let mut trimmed = FxHashMap::<*const PodSpec, (Arc<PodSpec>, PodSpec)>::default();
    for pod in pods.iter() {
        trimmed.entry(Arc::as_ptr(&pod.spec)).or_insert_with(|| {
            let mut spec = (*pod.spec).clone();
            spec.terms.retain(matters);
            asked.add_pod(&spec);
            (pod.spec.clone(), spec)
        });
    }
    let (mut specs, mut known) = (Distinct::new(), FxHashMap::default());
    for pod in pods {
        let address = Arc::as_ptr(&pod.spec);
        let labelled = || {
            let mut labels = (*pod.labels).clone();
            labels.retain(|key, value| asked.has(key, value));
            specs.share(PodSpec { labels, ..trimmed[&address].1.clone() })
        };
        pod.spec = known.entry((address, Arc::as_ptr(&pod.labels))).or_insert_with(labelled).clone();
    }
}
