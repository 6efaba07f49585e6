//! Drops the labels, preferences and resources of running pods that nothing looks at, so that few shapes of pod are left.

use super::pods::{Distinct, RunningPod};
use crate::base::gpus::share_of_gpu;
use crate::model::{MOST_EXTENDED, Model, Operator, PodSpec, PodTerm, Selector, is_extended};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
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

/// The extended resources of running pods for which a run has no place. Those that the workloads ask for keep theirs,
/// and then accelerators.
fn surplus_resources<'s>(own: &[&'s PodSpec], running: impl Iterator<Item = &'s PodSpec>) -> Vec<String> {
    let asked: BTreeSet<&str> =
        own.iter().flat_map(|spec| spec.resource_names()).filter(|name| is_extended(name)).collect();
    let others = running.flat_map(PodSpec::resource_names).filter(|name| is_extended(name) && !asked.contains(name));
    let ranked: BTreeSet<(bool, &str)> = others.map(|name| (share_of_gpu(name).is_none(), name)).collect();
    ranked.into_iter().skip(MOST_EXTENDED.saturating_sub(asked.len())).map(|(_, name)| name.into()).collect()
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
    let surplus = surplus_resources(&own, pods.iter().map(|pod| &*pod.spec));
    // The old specs are kept until the end, so that no address is used again.
    let mut trimmed = FxHashMap::<*const PodSpec, (Arc<PodSpec>, PodSpec)>::default();
    for pod in pods.iter() {
        trimmed.entry(Arc::as_ptr(&pod.spec)).or_insert_with(|| {
            let mut spec = (*pod.spec).clone();
            spec.terms.retain(matters);
            for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
                container.requests.retain(|name, _| !surplus.contains(name));
            }
            asked.add_pod(&spec);
            (pod.spec.clone(), spec)
        });
    }
    let (mut specs, mut known) = (Distinct::default(), FxHashMap::default());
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
