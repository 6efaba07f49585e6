//! A TrainJob: the JobSet of its runtime, with the TrainJob's sizes and patches.

use crate::base::text::quoted;
use crate::doc::Field;
use crate::doc::format::{Flag, Text};
use crate::model::{Container, GroupSpec, Owner, PodSet, PodSpec, TimeLimit};
use crate::read::groups::{COSCHEDULING, VOLCANO};
use crate::read::{REPLICAS, ReplicatedJob, Sets, active_deadline, amounts, name_of, pod};

/// The runtimes that come with the Trainer and have one Job of plain pods.
const STOCK_RUNTIMES: [&str; 3] = ["torch-distributed", "jax-distributed", "xgboost-distributed"];
const STEP: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
const QUEUE: &str = "scheduling.volcano.sh/queue-name";
/// The name of the container that trains, and of an MPI runtime's Job of workers.
const NODE: &str = "node";

pub fn read(object: &Field, sets: &mut Sets) {
    let (reference, first) = (object.at("spec.runtimeRef"), sets.sets.len());
    let (name, kind) =
        (reference.get("name").need(Text), reference.get("kind").or(Text, "ClusterTrainingRuntime".into()));
    let namespace = object.at("metadata.namespace").opt(Text);
    let is_named = |runtime: &&Field| {
        let is_near =
            || runtime.at("metadata.namespace").opt(Text).zip(namespace.as_ref()).is_none_or(|(a, b)| a == *b);
        runtime.kind() == kind && name_of(runtime) == name && is_near()
    };
    match sets.referents.iter().find(is_named) {
        Some(runtime) => add_from_runtime(object, runtime, sets),
        None => add_without_runtime(object, &name, sets),
    }
    if let Some(set) = sets.sets.get_mut(first) {
        let limit = active_deadline(&object.at("spec.activeDeadlineSeconds")).filter(|limit| limit.after > 0);
        set.management.time_limits.extend(limit.map(|limit| TimeLimit { spans_restarts: true, ..limit }));
    }
}

fn add_from_runtime(object: &Field, runtime: &Field, sets: &mut Sets) {
    let (trainer, policy) = (object.at("spec.trainer"), runtime.at("spec.mlPolicy"));
    let (asked, usual) = (trainer.get("numNodes").opt(REPLICAS), policy.get("numNodes").or(REPLICAS, 1));
    let (is_mpi, launcher_trains) =
        (policy.get("mpi").is_written(), policy.at("mpi.runLauncherAsNode").or(Flag, false));
    let is_trainer = |job: &Field| job.at("template.metadata.labels").get(STEP).text() == "trainer";
    let is_mpi_node = |job: &Field| is_mpi && job.get("name").text() == NODE;
    let pods_of = |job: &Field| match asked {
        Some(nodes) if is_mpi_node(job) => Some(if launcher_trains { (nodes - 1).max(1) } else { nodes }),
        _ if is_trainer(job) => Some(asked.filter(|_| !is_mpi).unwrap_or(usual)),
        _ => None,
    };
    let jobs = sets.add_job_set(&name_of(object), &runtime.at("spec.template"), pods_of);
    for job in jobs.iter().filter(|job| is_trainer(&job.field) || (launcher_trains && is_mpi_node(&job.field))) {
        let written = job.field.at("template.spec.template.spec.containers").items();
        let requests = written.iter().find(|container| container.get("name").text() == NODE);
        let requests = requests.map(|container| container.at("resources.requests"));
        sets.sets[job.sets.clone()].iter_mut().for_each(|set| apply_trainer(&trainer, requests.as_ref(), set));
    }
    apply_patches(object, &jobs, sets);
    let first = jobs.first().map_or(sets.sets.len(), |job| job.sets.start);
    add_pod_group(object, runtime, &mut sets.sets[first..]);
}

/// The Trainer makes one PodGroup that needs all the pods. It does not choose their scheduler.
fn add_pod_group(object: &Field, runtime: &Field, sets: &mut [PodSet]) {
    let policy = runtime.at("spec.podGroupPolicy");
    let dialects = [("volcano", VOLCANO), ("coscheduling", COSCHEDULING)];
    let Some((_, api)) = dialects.into_iter().find(|(key, _)| policy.get(key).is_written()) else { return };
    if sets.iter().any(|set| !set.management.made_after.is_empty()) {
        let message =
            "is not simulated where Jobs wait for each other, as its PodGroup needs all at once; none is made";
        return policy.unsimulated("podGroupPolicy", message);
    }
    policy.not_simulated("volcano.networkTopology", "the pods go to any nodes");
    let mut templates = vec![runtime.at("spec.template")];
    templates
        .extend(object.at("spec.runtimePatches").items().iter().map(|patch| patch.at("trainingRuntimeSpec.template")));
    let queue = templates.iter().rev().find_map(|template| template.at("metadata.annotations").get(QUEUE).opt(Text));
    let priority = sets.iter().rfind(|set| !set.spec.priority_class.is_empty()).map(|set| set.spec.priority);
    let group = GroupSpec {
        api,
        name: Some(name_of(object)),
        min_member: Some(sets.iter().fold(0u32, |pods, set| pods.saturating_add(set.count))),
        queue: queue.filter(|_| api == VOLCANO),
        priority: priority.filter(|_| api == VOLCANO),
        ..GroupSpec::default()
    };
    sets.iter_mut().for_each(|set| set.grouping.specs.insert(0, group.clone()));
}

/// One Job of `numNodes` pods, which is all that the stock runtimes make.
fn add_without_runtime(object: &Field, runtime: &str, sets: &mut Sets) {
    let (trainer, reference) = (object.at("spec.trainer"), object.at("spec.runtimeRef"));
    let missing = format!("names {}, which is neither in the manifest nor under cluster.objects", quoted(runtime));
    match STOCK_RUNTIMES.contains(&runtime) {
        true => reference
            .warn("missing-section", format!("{missing}, so it is taken to be the one that comes with the Trainer")),
        false => {
            reference.unsimulated("runtimeRef", format!("{missing}; add it, or else it is taken to be one plain Job"))
        }
    }
    let (nodes, first) = (trainer.get("numNodes").or(REPLICAS, 1), sets.sets.len());
    let nothing = object.unlisted().get("");
    let Some(set) = sets.add_template(NODE, nodes, &nothing, Owner::Job { backoff_limit: 6, pods: nodes as u32 })
    else {
        return;
    };
    set.spec.containers.push(Container { name: NODE.into(), image: runtime.into(), ..Container::default() });
    apply_trainer(&trainer, None, set);
    apply_patches(object, &[ReplicatedJob { name: NODE.into(), field: nothing, sets: first..first + 1 }], sets);
}

/// `resourcesPerNode` is laid over the container's resources, name by name. `requests` are those that the runtime writes.
fn apply_trainer(trainer: &Field, requests: Option<&Field>, set: &mut PodSet) {
    let Some(container) = set.spec.containers.iter_mut().find(|container| container.name == NODE) else { return };
    if let Some(image) = trainer.get("image").opt(Text) {
        let is_tagged = image.rsplit('/').next().is_some_and(|last| last.contains(':'));
        container.image = if is_tagged { image } else { format!("{image}:latest") };
        container.always_pull = container.image.ends_with(":latest");
    }
    let limits = amounts(&trainer.at("resourcesPerNode.limits"));
    let written = requests.map(amounts).unwrap_or_default();
    container.requests.extend(limits.clone().into_iter().filter(|(name, _)| !written.contains_key(name)));
    container.requests.extend(amounts(&trainer.at("resourcesPerNode.requests")));
    container.limits.extend(limits);
}

/// `runtimePatches`, and the two forms that earlier releases have in its place.
fn apply_patches(object: &Field, jobs: &[ReplicatedJob], sets: &mut Sets) {
    let mut patches: Vec<(String, Field, Field)> = Vec::new();
    for patch in object.at("spec.runtimePatches").items() {
        for job in patch.at("trainingRuntimeSpec.template.spec.replicatedJobs").items() {
            let template = job.at("template.spec.template");
            patches.push((job.get("name").text(), template.get("metadata"), template.get("spec")));
        }
    }
    for (key, is_template) in [("spec.podTemplateOverrides", true), ("spec.podSpecOverrides", false)] {
        for patch in object.at(key).items() {
            let spec = if is_template { patch.get("spec") } else { patch.clone() };
            let targets = patch.get("targetJobs").items();
            patches.extend(targets.iter().map(|job| (job.get("name").text(), patch.get("metadata"), spec.clone())));
        }
    }
    for (name, metadata, spec) in patches {
        spec.not_simulated("schedulingGates", "the pods are scheduled at once");
        let PodSpec { rules, terms, .. } = pod(&metadata, &spec, sets.surroundings);
        for index in jobs.iter().filter(|job| job.name == name).flat_map(|job| job.sets.clone()) {
            let own = &mut sets.sets[index].spec;
            own.labels.extend(metadata.get("labels").text_map());
            own.rules.selector.0.retain(|old| rules.selector.0.iter().all(|new| new.key != old.key));
            own.rules.selector.0.extend_from_slice(&rules.selector.0);
            own.terms.extend_from_slice(&terms);
            if spec.at("affinity.nodeAffinity").exists() {
                own.rules.required.clone_from(&rules.required);
                own.rules.preferred.clone_from(&rules.preferred);
            }
            if spec.get("tolerations").exists() {
                own.rules.tolerations.extend_from_slice(&rules.tolerations);
            }
        }
    }
}
