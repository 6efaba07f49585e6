//! Kubernetes' own workloads, and the common training and serving operators'.

use super::{REPLICAS, Sets, name_of, replicas};
use crate::doc::Field;
use crate::doc::format::{COUNT, Text};
use crate::model::{Owner, Restart, Selector};
use crate::read::selector;

pub fn pod(object: &Field, sets: &mut Sets) {
    let owners = object.at("metadata.ownerReferences").items();
    let replicated = owners.iter().any(|owner| matches!(&*owner.get("kind").text(), "ReplicaSet" | "StatefulSet"));
    let owner = if replicated { Owner::Replicas } else { Owner::Nobody };
    if let Some(set) = sets.add_template(&name_of(object), 1, object, owner).filter(|_| replicated) {
        // The owner's selector is not in the pod: it is the labels that do not tell the replicas apart.
        let mut shared = set.spec.labels.clone();
        shared.retain(|key, _| !key.ends_with("/pod-name") && !key.ends_with("/pod-index"));
        set.spec.siblings = Some(Selector::of(&shared));
    }
}

pub fn job(object: &Field, sets: &mut Sets) {
    job_spec(&name_of(object), 1, &object.get("spec"), sets);
}

fn job_spec(name: &str, copies: i64, spec: &Field, sets: &mut Sets) {
    let (parallelism, completions) = (spec.get("parallelism").or(REPLICAS, 1), spec.get("completions").opt(COUNT));
    if completions.is_some_and(|completions| completions > parallelism) {
        let message = "is above parallelism; one set of pods is simulated, so `runtime` should cover all completions";
        spec.get("completions").warn("not-simulated", message);
    }
    spec.not_simulated("podFailurePolicy", "every failed or evicted pod counts towards backoffLimit");
    spec.not_simulated("backoffLimitPerIndex", "backoffLimit applies to the whole Job");
    spec.not_simulated("activeDeadlineSeconds", "the Job runs without a deadline");
    let pods = parallelism.min(completions.unwrap_or(parallelism));
    let owner = Owner::Job { backoff_limit: spec.get("backoffLimit").or(COUNT, 6) as u32, pods: pods as u32 };
    sets.add_template(name, copies * pods, &spec.get("template"), owner);
}

pub fn deployment(object: &Field, sets: &mut Sets) {
    replicated(object, Owner::Replicas, sets);
}

pub fn stateful_set(object: &Field, sets: &mut Sets) {
    let policy = object.at("spec.podManagementPolicy");
    if policy.text() != "Parallel" && replicas(&object.get("spec")) > 1 {
        policy.warn("not-simulated", "is not Parallel, and ordered starts are not simulated; the pods start together");
    }
    replicated(object, Owner::Identity, sets);
}

fn replicated(object: &Field, owner: Owner, sets: &mut Sets) {
    let spec = object.get("spec");
    if let Some(set) = sets.add_template(&name_of(object), replicas(&spec), &spec.get("template"), owner) {
        set.spec.siblings = Some(selector(&spec.get("selector"))).filter(|selector| !selector.0.is_empty());
    }
}

pub fn job_set(object: &Field, sets: &mut Sets) {
    object.not_simulated("spec.failurePolicy", "the JobSet fails with its first failed Job");
    object.not_simulated("spec.startupPolicy", "all Jobs start together");
    for job in object.at("spec.replicatedJobs").items() {
        job.not_simulated("dependsOn", "all Jobs start together");
        job_spec(&job.get("name").text(), replicas(&job), &job.at("template.spec"), sets);
    }
}

pub fn pytorch_job(object: &Field, sets: &mut Sets) {
    object.not_simulated("spec.elasticPolicy", "the job needs all its replicas");
    object.not_simulated("spec.runPolicy.activeDeadlineSeconds", "the job runs without a deadline");
    let limit = object.at("spec.runPolicy.backoffLimit").opt(COUNT);
    for role in ["Master", "Worker"] {
        let spec = object.at("spec.pytorchReplicaSpecs").get(role);
        if spec.exists() {
            let never = spec.get("restartPolicy").opt(Text).is_some_and(|policy| policy == "Never");
            let backoff_limit = if never { Some(0) } else { limit.map(|limit| limit as u32) };
            let owner = backoff_limit.map_or(Owner::Replicas, |backoff_limit| Owner::Job { backoff_limit, pods: 0 });
            if let Some(set) = sets.add_template(role, replicas(&spec), &spec.get("template"), owner) {
                set.spec.restart = if never { Restart::Never } else { Restart::InPlace };
            }
        }
    }
}

pub fn ray_cluster(object: &Field, sets: &mut Sets) {
    ray_spec(&object.get("spec"), sets);
}

pub fn ray_job(object: &Field, sets: &mut Sets) {
    object.not_simulated("spec.activeDeadlineSeconds", "the job runs without a deadline");
    ray_spec(&object.at("spec.rayClusterSpec"), sets);
}

fn ray_spec(spec: &Field, sets: &mut Sets) {
    spec.not_simulated("enableInTreeAutoscaling", "each worker group keeps its `replicas`");
    let head = spec.at("headGroupSpec.template");
    sets.add_template("head", head.exists().into(), &head, Owner::Replicas);
    for group in spec.get("workerGroupSpecs").items() {
        let count = replicas(&group) * group.get("numOfHosts").or(REPLICAS, 1).max(1);
        sets.add_template(
            &group.get("groupName").or(Text, "worker".into()),
            count,
            &group.get("template"),
            Owner::Replicas,
        );
    }
}

pub fn leader_worker_set(object: &Field, sets: &mut Sets) {
    let (groups, templates) = (replicas(&object.get("spec")), object.at("spec.leaderWorkerTemplate"));
    let (leader, worker) = (templates.get("leaderTemplate"), templates.get("workerTemplate"));
    let (restarts, startup) = (templates.get("restartPolicy"), object.at("spec.startupPolicy"));
    if !matches!(&*restarts.text(), "None" | "Default") {
        restarts.warn("not-simulated", "recreates a whole group, by default too; here only the lost pod is replaced");
    }
    if startup.text() == "LeaderReady" {
        startup.warn("not-simulated", "is not simulated; leaders and workers start together");
    }
    let size = templates.get("size").or(REPLICAS, 1);
    sets.add_template("leader", groups, if leader.exists() { &leader } else { &worker }, Owner::Identity);
    sets.add_template("worker", groups * (size - 1), &worker, Owner::Identity);
}
