//! The jobs that have a number of replicas for each role.

use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, Text};
use crate::model::{
    Awaited, ExitCodes, Failure, LossRule, Owner, PodSet, Prerequisite, Reaction, Restart, StartCondition, TimeLimit,
    Trigger,
};
use crate::read::{REPLICAS, Sets, active_deadline, name_of};

const JOB_NAME: &str = "training.kubeflow.org/job-name";
const POD_FAILED: Reaction =
    Reaction::Fail(Failure { reason: "Failed", words: "a pod failed, and its restartPolicy makes no other" });

/// What sets one kind apart.
struct Framework {
    kind: &'static str,
    key: &'static str,
    roles: &'static [&'static str],
    default_policy: &'static str,
}

const MPI: Framework =
    Framework { kind: "MPIJob", key: "mpiReplicaSpecs", roles: &["Launcher", "Worker"], default_policy: "Never" };
const FRAMEWORKS: &[Framework] = &[
    Framework {
        kind: "PyTorchJob",
        key: "pytorchReplicaSpecs",
        roles: &["Master", "Worker"],
        default_policy: "OnFailure",
    },
    Framework {
        kind: "PaddleJob",
        key: "paddleReplicaSpecs",
        roles: &["Master", "Worker"],
        default_policy: "OnFailure",
    },
    Framework { kind: "XGBoostJob", key: "xgbReplicaSpecs", roles: &["Master", "Worker"], default_policy: "Never" },
    Framework { kind: "JAXJob", key: "jaxReplicaSpecs", roles: &["Worker"], default_policy: "Never" },
    Framework {
        kind: "TFJob",
        key: "tfReplicaSpecs",
        roles: &["Chief", "Master", "PS", "Worker", "Evaluator"],
        default_policy: "Never",
    },
    Framework {
        kind: "MXJob",
        key: "mxReplicaSpecs",
        roles: &["Scheduler", "Server", "Worker", "TunerTracker", "TunerServer", "Tuner"],
        default_policy: "Never",
    },
];

pub fn training_job(object: &Field, sets: &mut Sets) {
    let Some(framework) = FRAMEWORKS.iter().find(|framework| framework.kind == object.kind()) else { return };
    let first = sets.sets.len();
    add_roles(object, framework, sets);
    if let ("PyTorchJob", [master, workers]) = (framework.kind, &mut sets.sets[first..]) {
        // An init container of each worker waits until the master's name resolves, which takes a Ready master.
        workers.starts_after.push(Prerequisite { set: first as u32, ready: master.count });
    }
    check_elastic_policy(object, sets.sets[first..].last().map_or(0, |workers| workers.count.into()));
}

pub fn mpi_job(object: &Field, sets: &mut Sets) {
    let first = sets.sets.len();
    add_roles(object, &MPI, sets);
    let is_v1 = object.get("apiVersion").text() == "kubeflow.org/v1";
    let Some((launcher, workers)) = sets.sets[first..].split_first_mut().filter(|sets| sets.0.name == "Launcher")
    else {
        return;
    };
    let workers = workers.first().map(|workers| Prerequisite { set: first as u32 + 1, ready: workers.count });
    if is_v1 {
        return launcher.starts_after.extend(workers);
    }
    // The MPI operator's launcher is a Job.
    let policy = object.at("spec.mpiReplicaSpecs.Launcher.restartPolicy").or(Text, "OnFailure".into());
    launcher.spec.restart = if policy == "OnFailure" { Restart::InPlace } else { Restart::Never };
    launcher.owner =
        Owner::Job { backoff_limit: object.at("spec.runPolicy.backoffLimit").or(COUNT, 6) as u32, pods: 1 };
    launcher.fixed_names = false;
    launcher.management.on_loss.clear();
    launcher.management.most_container_restarts = None;
    const POLICIES: Choice = Choice(&["AtStartup", "WaitForWorkersReady"]);
    if object.at("spec.launcherCreationPolicy").or(POLICIES, "AtStartup") == "WaitForWorkersReady" {
        let awaited = workers.map(|workers| Awaited { set: workers.set, until: StartCondition::Ready, by_unit: false });
        launcher.management.made_after.extend(awaited);
    }
    // It makes a deleted worker anew, and leaves a failed one.
    for workers in &mut sets.sets[first + 1..] {
        workers.management.most_container_restarts = None;
        workers.management.on_loss = vec![LossRule { when: Trigger::Failure, then: POD_FAILED }];
    }
}

fn add_roles(object: &Field, framework: &Framework, sets: &mut Sets) {
    let (name, first, specs) = (name_of(object), sets.sets.len(), object.get("spec").get(framework.key));
    // Only a TFJob's roles may be written in any letter case.
    let specs = if framework.kind == "TFJob" { specs.ignoring_case() } else { specs };
    let is_known = |written: &str| {
        framework
            .roles
            .iter()
            .any(|role| written == *role || (framework.kind == "TFJob" && written.eq_ignore_ascii_case(role)))
    };
    for (_, other) in specs.other_keys(is_known) {
        other.invalid(format!("is no replica type of a {}; write {}", framework.kind, framework.roles.join(" or ")));
    }
    let most_restarts = object.at("spec.runPolicy.backoffLimit").opt(COUNT).map(|limit| limit as u32);
    for &role in framework.roles {
        let spec = specs.get(role);
        if !spec.exists() {
            continue;
        }
        let labels = [
            (JOB_NAME, name.clone()),
            ("training.kubeflow.org/replica-type", role.to_lowercase()),
            ("training.kubeflow.org/operator-name", format!("{}-controller", framework.kind.to_lowercase())),
        ];
        let count = spec.get("replicas").or(REPLICAS, (framework.kind != MPI.kind || role != "Worker").into());
        let policy = spec
            .get("restartPolicy")
            .or(Choice(&["Always", "OnFailure", "Never", "ExitCode"]), framework.default_policy);
        if let Some(set) = sets.add_labelled(role, count, &spec.get("template"), Owner::Identity, &labels) {
            follow_policy(set, policy, most_restarts);
        }
    }
    warn_of_leftovers(object, framework, &sets.sets[first..]);
    if let Some(set) = sets.sets.get_mut(first) {
        let limit = active_deadline(&object.at("spec.runPolicy.activeDeadlineSeconds"));
        set.management.time_limits.extend(limit.map(|limit| TimeLimit { spans_restarts: true, ..limit }));
    }
}

/// Parameter servers and MPI's workers never exit by themselves.
fn warn_of_leftovers(object: &Field, framework: &Framework, sets: &[PodSet]) {
    let server = if framework.kind == MPI.kind { "Worker" } else { "PS" };
    let policy = object.at("spec.runPolicy.cleanPodPolicy");
    if sets.iter().any(|set| set.name == server) && matches!(&*policy.text(), "" | "None") {
        let message = format!(
            "is not Running or All, so the operator keeps the finished job's {server} pods until the job is deleted; here they go at once"
        );
        policy.warn("trap", message);
    }
}

fn follow_policy(set: &mut PodSet, policy: &str, most_restarts: Option<u32>) {
    let fatal = match policy {
        "Never" => vec![Trigger::Failure, Trigger::Eviction],
        "ExitCode" => vec![Trigger::Exit(ExitCodes::among((1..128).collect()))],
        _ => Vec::new(),
    };
    set.spec.restart = if fatal.is_empty() { Restart::InPlace } else { Restart::Never };
    set.management.waits_until_gone = true;
    set.management.most_container_restarts = most_restarts;
    set.management.on_loss = fatal.into_iter().map(|when| LossRule { when, then: POD_FAILED }).collect();
    set.management.own_labels = vec![JOB_NAME];
}

/// A policy that leaves the job no other size than its `workers` changes nothing here.
fn check_elastic_policy(object: &Field, workers: i64) {
    let policy = object.at("spec.elasticPolicy");
    let [least, most] = ["minReplicas", "maxReplicas"].map(|key| policy.get(key).opt(COUNT));
    let can_grow = most.is_some_and(|most| most > workers) && !policy.get("metrics").items().is_empty();
    if can_grow || least.or(most).is_some_and(|least| least < workers) {
        policy.unsimulated(
            "elasticPolicy",
            "is not simulated; the job runs only with all its replicas, and gets no more",
        );
    }
}
