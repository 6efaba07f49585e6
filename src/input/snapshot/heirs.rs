//! Finds the running pods that belong to the scenario's own workloads, so that they are not counted twice.

use super::pods::RunningPod;
use crate::api::WorkloadSource;
use crate::model::{Arrivals, GPU_NAME, Labels, Model, PodSet, PodSpec, Selector, Whereabouts};
use crate::read::{name_of, selector};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The workloads whose first job stands for pods that are running now.
#[derive(Default)]
struct Heirs<'a> {
    /// By the name of an object, its kind and its workload.
    by_name: FxHashMap<String, Vec<(&'a str, usize)>>,
    selectors: Vec<(Selector, usize)>,
}

impl<'a> Heirs<'a> {
    /// Of jobs that keep coming, the one that runs now is simply an earlier one.
    fn of(workloads: &[WorkloadSource<'a>], model: &Model) -> Self {
        let mut heirs = Self::default();
        for (workload, (source, life)) in workloads.iter().zip(&model.lives).enumerate() {
            let Arrivals::At(times) = &life.arrivals else { continue };
            let is_there = times.first().is_some_and(|&first| first == 0 || life.is_service());
            for object in source.objects.iter().filter(|object| is_there && !object.kind().ends_with("CronJob")) {
                let object = object.unlisted();
                heirs.by_name.entry(name_of(&object)).or_default().push((object.kind(), workload));
                if matches!(object.kind(), "Deployment" | "StatefulSet" | "ReplicaSet") {
                    let selector = Some(selector(&object.at("spec.selector"))).filter(|own| !own.0.is_empty());
                    heirs.selectors.extend(selector.map(|selector| (selector, workload)));
                }
            }
        }
        heirs
    }

    fn owning(&self, pod: &RunningPod) -> impl Iterator<Item = usize> {
        let owners = pod.owners.iter().map(|owner| (&*owner.kind, &*owner.name));
        // Grove names its set in a label that other programs use too.
        let of_set = pod.labels.get("app.kubernetes.io/part-of").map(|name| ("PodCliqueSet", &**name));
        owners.chain([("Pod", &*pod.name)]).chain(of_set).flat_map(|(kind, name)| {
            let namesakes = self.by_name.get(name).into_iter().flatten();
            namesakes.filter(move |(own, _)| own.split('.').next() == Some(kind)).map(|&(_, workload)| workload)
        })
    }

    fn selecting(&self, labels: &Labels) -> Vec<usize> {
        self.selectors.iter().filter(|(selector, _)| selector.matches(labels)).map(|&(_, workload)| workload).collect()
    }
}

/// Takes those pods off the list, and notes their places.
pub fn hand_over(pods: &mut Vec<RunningPod>, workloads: &[WorkloadSource], model: &mut Model) {
    if pods.is_empty() {
        return;
    }
    let heirs = Heirs::of(workloads, model);
    let (mut selecting, mut claims) = (FxHashMap::default(), BTreeMap::<usize, Vec<usize>>::new());
    for (index, pod) in pods.iter().enumerate() {
        let selected = selecting.entry(Arc::as_ptr(&pod.labels)).or_insert_with(|| heirs.selecting(&pod.labels));
        let mut claimants = heirs.owning(pod).chain(selected.iter().copied().filter(|_| !pod.ends));
        let is_near = |&workload: &usize| {
            sets_of(model, workload).first().is_some_and(|set| set.spec.in_namespace(pod.spec.namespace.as_deref()))
        };
        if let Some(workload) = claimants.find(is_near) {
            claims.entry(workload).or_default().push(index);
        }
    }
    let mut is_taken = vec![false; pods.len()];
    for (workload, mut claimed) in claims {
        // A manifest that names no namespace is deployed in just one.
        let namespaces = claimed.iter().map(|&index| pods[index].spec.namespace.as_deref());
        let home = namespaces.min_by_key(|&namespace| namespace != Some("default")).flatten();
        claimed.retain(|&index| pods[index].spec.in_namespace(home));
        claimed.iter().for_each(|&index| is_taken[index] = true);
        let places = places(workload, claimed.iter().map(|&index| &pods[index]), model);
        model.snapshot.places.extend(places);
    }
    let mut is_taken = is_taken.into_iter();
    pods.retain(|_| is_taken.next() == Some(false));
}

fn sets_of(model: &Model, workload: usize) -> &[PodSet] {
    model.classes[model.classes_of(workload)].first().map_or(&[], |class| &class.sets)
}

/// Each pod's node goes to the set that it is most like, as long as that set wants more.
fn places<'p>(workload: usize, pods: impl Iterator<Item = &'p RunningPod>, model: &Model) -> Vec<Whereabouts> {
    let sets = sets_of(model, workload);
    let mut wanted: Vec<u32> = sets.iter().map(|set| set.count).collect();
    let size = |spec: &PodSpec| [GPU_NAME, "cpu", "memory"].map(|resource| spec.request(resource));
    let place = |pod: &RunningPod| {
        let unlikeness = |&set: &usize| {
            let spec = &sets[set].spec;
            (size(spec) != size(&pod.spec), spec.labels.iter().any(|(key, value)| pod.labels.get(key) != Some(value)))
        };
        let (node, set) = (pod.node?, (0..sets.len()).filter(|&set| wanted[set] > 0).min_by_key(unlikeness)?);
        wanted[set] -= 1;
        Some(Whereabouts { workload, set: set as u32, node })
    };
    pods.filter_map(place).collect()
}
