//! PodGroups, and the labels and annotations by which pods and their owners speak to a gang scheduler.

use super::pod::{Surroundings, amounts};
use super::workload::name_of;
use crate::base::text::quoted;
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, INT32, POSITIVE, Text};
use crate::model::{GPU_NAME, GroupSpec, Pack, PodSet, PodSpec, WHOLE_GPU};

/// The API groups of the four kinds of PodGroup.
pub const VOLCANO: &str = "scheduling.volcano.sh";
pub const KAI: &str = "scheduling.run.ai";
pub const COSCHEDULING: &str = "scheduling.x-k8s.io";
pub const NATIVE: &str = "scheduling.k8s.io";

/// What the PodGroups of an API group call their least number of pods.
pub fn key_of_minimum(api: &str) -> &'static str {
    if api == NATIVE { "minCount" } else { "minMember" }
}

/// The `schedulerName` of KAI's pods.
pub const KAI_SCHEDULER: &str = "kai-scheduler";
/// The label that names their queue.
pub const KAI_QUEUE: &str = "kai.scheduler/queue";
/// The PriorityClasses that KAI installs.
pub const KAI_CLASSES: [(&str, i64); 4] =
    [("train", 50), ("build-preemptible", 75), ("build", 100), ("inference", 125)];

/// The value of a label or an annotation, if there is one. Others are left unread, as they may hold secrets.
fn mark<'a>(metadata: &Field<'a>, map: &'a str, key: &'a str) -> Option<Field<'a>> {
    metadata.node()?.peek(map)?.peek(key).map(|_| metadata.get(map).get(key))
}

/// The priority of the class that is named here.
pub fn priority_named(class: &Field, surroundings: &Surroundings) -> Option<i64> {
    let name = class.opt(Text).filter(|name| !name.is_empty())?;
    let installed = || KAI_CLASSES.iter().find(|known| known.0 == name).map(|known| known.1);
    let priority = surroundings.priority_of(&name).or_else(installed);
    if priority.is_none() {
        class.warn("missing-section", "names a PriorityClass that is not under cluster.objects, so it has no effect");
    }
    priority
}

fn preemptibility(field: &Field) -> Option<bool> {
    let word = field.opt(Choice(&["preemptible", "non-preemptible", ""]))?;
    (!word.is_empty()).then_some(word == "preemptible")
}

fn packs(required: Option<Field>, preferred: Option<Field>) -> Vec<Pack> {
    let pack = |(level, required): (Option<Field>, bool)| {
        Some(Pack { key: level?.opt(Text).filter(|key| !key.is_empty())?, scope: 0, required })
    };
    [(required, true), (preferred, false)].into_iter().filter_map(pack).collect()
}

/// What the `metadata` of a pod, or else of its owner, says to each scheduler.
pub(super) fn marks(metadata: &Field, is_pod: bool, surroundings: &Surroundings) -> Vec<GroupSpec> {
    let (label, annotation) = (|key| mark(metadata, "labels", key), |key| mark(metadata, "annotations", key));
    let count = |field: Option<Field>| Some(field?.opt(Text)?.parse::<u32>().ok()?.max(1)).filter(|_| !is_pod);
    let named = |field: Option<Field>| field.filter(|_| is_pod).map(|field| field.text());
    let preemptable = annotation("volcano.sh/preemptable").or_else(|| label("volcano.sh/preemptable"));
    let volcano = GroupSpec {
        api: VOLCANO,
        name: named(
            annotation("scheduling.k8s.io/group-name").or_else(|| annotation("scheduling.volcano.sh/group-name")),
        ),
        min_member: count(annotation("scheduling.volcano.sh/group-min-member")),
        queue: annotation("scheduling.volcano.sh/queue-name")
            .or_else(|| label("volcano.sh/queue-name"))
            .map(|queue| queue.text()),
        preemptible: preemptable.map(|flag| flag.text().eq_ignore_ascii_case("true")),
        ..GroupSpec::default()
    };
    // The pod grouper overwrites the annotation of a pod that has an owner, unless it is told not to.
    let is_left_alone = metadata.has_beside("kind")
        || annotation("kai.scheduler/skip-podgrouper").is_some_and(|skip| skip.text() == "true");
    let kai = GroupSpec {
        api: KAI,
        name: named(annotation("pod-group-name").filter(|_| is_left_alone)),
        min_member: count(annotation("kai.scheduler/batch-min-member")),
        queue: label(KAI_QUEUE).or_else(|| label("runai/queue")).map(|queue| queue.text()),
        priority: label("priorityClassName").and_then(|class| priority_named(&class, surroundings)),
        preemptible: label("kai.scheduler/preemptibility").and_then(|word| preemptibility(&word)),
        packs: packs(
            annotation("kai.scheduler/topology-required-placement"),
            annotation("kai.scheduler/topology-preferred-placement"),
        ),
        ..GroupSpec::default()
    };
    if let Some(size) = annotation("kai.scheduler/segment-size") {
        size.unsimulated("segment-size", "is not simulated; the pods are placed with no regard to segments");
    }
    let name = named(label("scheduling.x-k8s.io/pod-group").or_else(|| label("pod-group.scheduling.sigs.k8s.io")));
    let all = [volcano, kai, GroupSpec { api: COSCHEDULING, name, ..GroupSpec::default() }].into_iter();
    all.filter(|spec| *spec != GroupSpec { api: spec.api, ..GroupSpec::default() })
        .map(|spec| GroupSpec { is_missing: spec.name.is_some(), ..spec })
        .collect()
}

/// What an object that makes pods says of their group, in its `metadata` and in a Kubeflow `schedulingPolicy`.
pub(super) fn of_owner(object: &Field, surroundings: &Surroundings) -> Vec<GroupSpec> {
    let mut specs = marks(&object.get("metadata"), false, surroundings);
    if object.node().and_then(|object| object.peek("spec")?.peek("runPolicy")?.peek("schedulingPolicy")).is_some() {
        let policy = object.at("spec.runPolicy.schedulingPolicy");
        specs.push(GroupSpec {
            min_member: policy.get("minAvailable").opt(COUNT).map(|least| least.max(1) as u32),
            min_resources: Some(amounts(&policy.get("minResources"))).filter(|amounts| !amounts.is_empty()),
            queue: policy.get("queue").opt(Text),
            priority: priority_named(&policy.get("priorityClass"), surroundings),
            ..GroupSpec::default()
        });
    }
    specs
}

/// None for an object that is no PodGroup of a scheduler that is simulated.
pub(super) fn pod_group(object: &Field, surroundings: &Surroundings) -> Option<GroupSpec> {
    let version = object.node().filter(|_| object.kind() == "PodGroup")?.peek_text("apiVersion")?;
    let api = match version.split('/').next()? {
        VOLCANO => VOLCANO,
        KAI => KAI,
        NATIVE => NATIVE,
        COSCHEDULING | "scheduling.sigs.k8s.io" => COSCHEDULING,
        _ => return None,
    };
    object.get("apiVersion").unlisted().text();
    let spec = object.get("spec");
    if api == NATIVE {
        return Some(GroupSpec { name: Some(name_of(object)), ..native_group(&spec, surroundings) });
    }
    spec.warn_of_misspelt(&["minMember", "minResources", "queue", "priorityClassName"]);
    for (key, consequence) in [
        ("minTaskMember", "only minMember counts"),
        ("subGroups", "only minMember counts"),
        ("subGroupPolicy", "only minMember counts"),
        ("networkTopology", "the pods go to any nodes"),
        ("preemptionDelay", "the group preempts at once"),
        ("stalenessGracePeriod", "the scheduler's own period applies"),
    ] {
        spec.not_simulated(key, consequence);
    }
    let mut group = GroupSpec {
        api,
        name: Some(name_of(object)),
        min_member: Some(spec.get("minMember").or(COUNT, 1).max(1) as u32),
        min_resources: Some(amounts(&spec.get("minResources"))).filter(|amounts| !amounts.is_empty()),
        ..GroupSpec::default()
    };
    if api != COSCHEDULING {
        group.queue = spec.get("queue").opt(Text).filter(|queue| !queue.is_empty());
        group.priority = priority_named(&spec.get("priorityClassName"), surroundings);
    }
    if api == KAI {
        let level = |key| Some(spec.get("topologyConstraint").get(key));
        group.preemptible = preemptibility(&spec.get("preemptibility"));
        group.packs = packs(level("requiredTopologyLevel"), level("preferredTopologyLevel"));
    }
    Some(group)
}

/// The `spec` of a PodGroup of Kubernetes itself.
fn native_group(spec: &Field, surroundings: &Surroundings) -> GroupSpec {
    spec.not_simulated("schedulingConstraints", "the pods go to any nodes");
    spec.not_simulated("resourceClaims", "each pod has a claim of its own");
    let (gang, mode) = (spec.at("schedulingPolicy.gang"), spec.get("disruptionMode"));
    let is_disrupted_whole = match mode.node().is_some_and(|mode| mode.is_map()) {
        true => mode.get("all").is_written(),
        false => mode.opt(Choice(&["Pod", "PodGroup"])) == Some("PodGroup"),
    };
    GroupSpec {
        api: NATIVE,
        min_member: gang.exists().then(|| gang.get("minCount").need(POSITIVE).max(1) as u32),
        priority: spec
            .get("priority")
            .opt(INT32)
            .or_else(|| priority_named(&spec.get("priorityClassName"), surroundings)),
        is_disrupted_whole,
        ..GroupSpec::default()
    }
}

/// The PodGroup that a pod's `spec` names.
pub(super) fn scheduling_group(spec: &Field) -> Option<GroupSpec> {
    spec.node()?.peek("schedulingGroup")?;
    let name = spec.at("schedulingGroup.podGroupName").opt(Text)?;
    Some(GroupSpec { api: NATIVE, name: Some(name), is_missing: true, ..GroupSpec::default() })
}

/// Such a PodGroup is often made by a controller, so that it is in no file, and nothing tells what it asks for.
pub(super) fn refuse_missing_native(sets: &mut [PodSet], object: &Field) {
    for specs in sets.iter_mut().map(|set| &mut set.grouping.specs) {
        for missing in specs.extract_if(.., |spec| spec.api == NATIVE && spec.is_missing) {
            let message = format!(
                "has pods whose schedulingGroup is the PodGroup {}; add that to the manifest or to cluster.objects, or \
                 else they are placed one by one",
                quoted(&missing.name.unwrap_or_default())
            );
            object.unsimulated("schedulingGroup", message);
        }
    }
}

/// Puts in the PodGroups that the pods name: the job's `own`, or else one of the cluster's `objects`.
pub(super) fn find_named(sets: &mut [PodSet], own: &[GroupSpec], objects: &[Field], surroundings: &Surroundings) {
    for specs in sets.iter_mut().map(|set| &mut set.grouping.specs) {
        while let Some(place) = specs.iter().position(|spec| spec.is_missing && spec.min_member.is_none()) {
            let (api, name) = (specs[place].api, specs[place].name.take());
            specs[place].is_missing = false;
            let namesakes =
                objects.iter().filter(|object| object.node().and_then(|node| node.name()) == name.as_deref());
            let mut known = own.iter().cloned().chain(namesakes.filter_map(|object| pod_group(object, surroundings)));
            let found = known.find(|group| group.api == api && group.name == name);
            // No number of pods is enough for a group that is not there.
            let missing = GroupSpec { api, name, is_missing: true, min_member: Some(u32::MAX), ..GroupSpec::default() };
            specs.insert(0, found.unwrap_or(missing));
        }
    }
}

/// Gives a pod the share of a GPU that it asks of KAI in an annotation.
pub(super) fn claim_gpu_fraction(metadata: &Field, pod: &mut PodSpec) {
    let annotation = |key| mark(metadata, "annotations", key);
    if let Some(memory) = annotation("gpu-memory") {
        memory.unsimulated("gpu-memory", "is not simulated, so the pod takes no GPU; write its share as gpu-fraction");
    }
    let Some(fraction) = annotation("gpu-fraction") else { return };
    if let Some(devices) = annotation("gpu-fraction-num-devices").filter(|devices| devices.text() != "1") {
        devices.unsimulated("gpu-fraction-num-devices", "is not simulated; the pod takes its share of one GPU");
    }
    match fraction.text().parse::<f64>() {
        _ if pod.request(GPU_NAME) > 0 => fraction.invalid(format!("stands beside a request of {GPU_NAME}; keep one")),
        Ok(share) if share > 0.0 && share <= 1.0 => {
            pod.claimed.insert(GPU_NAME.into(), ((share * WHOLE_GPU as f64).round() as i64).max(1));
        }
        _ => fraction.invalid("is no share of a GPU; write a number above 0 and at most 1, such as \"0.5\""),
    }
}
