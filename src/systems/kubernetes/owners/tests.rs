//! Every kind under random faults, alone and under the controllers that requeue it.

use crate::base::one_of;
use crate::base::random::{Key, Stream};
use crate::systems::story::Story;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn object(draws: &mut Stream) -> Value {
    let (pods, limit) = (1 + draws.below(3), draws.below(4));
    let container = json!({"name": "a", "resources": {"requests": {"cpu": 3}}, "readinessProbe": {"periodSeconds": 5}});
    let policy = one_of(draws, json!(["Never", "OnFailure"]));
    let template = json!({"spec": {"restartPolicy": policy, "containers": [container]}});
    let job = json!({
        "parallelism": pods, "completions": pods + draws.below(4), "backoffLimit": limit, "template": template,
        "podReplacementPolicy": one_of(draws, json!([null, "Failed"])),
        "activeDeadlineSeconds": one_of(draws, json!([null, null, 900])),
    });
    let after = one_of(draws, json!([[], [{"name": "a", "status": "Ready"}], [{"name": "a", "status": "Complete"}]]));
    let jobs = json!([
        {"name": "a", "template": {"spec": job}}, {"name": "b", "replicas": 2, "dependsOn": after, "template": {"spec": job}},
    ]);
    let failure = json!({
        "maxRestarts": limit, "restartStrategy": one_of(draws, json!(["Recreate", "BlockingRecreate"])),
        "rules": one_of(draws, json!([[], [{"action": "RestartJob"}]])),
    });
    let groups = json!({
        "replicas": 2, "startupPolicy": one_of(draws, json!(["LeaderCreated", "LeaderReady"])),
        "leaderWorkerTemplate": {
            "size": pods, "workerTemplate": template,
            "restartPolicy": one_of(draws, json!(["RecreateGroupOnPodRestart", "RecreateGroupAfterStart", "None"])),
        },
    });
    let role_policy = one_of(draws, json!(["OnFailure", "ExitCode", "Never"]));
    let role = |replicas| json!({"replicas": replicas, "restartPolicy": role_policy, "template": template});
    let mpi = json!({"launcherCreationPolicy": "WaitForWorkersReady", "mpiReplicaSpecs": {"Launcher": role(1), "Worker": role(pods)}});
    let ray = json!({"headGroupSpec": {"template": template}, "workerGroupSpecs": [{"replicas": pods, "template": template}]});
    let mode = one_of(draws, json!(["K8sJobMode", "SidecarMode"]));
    let action = one_of(draws, json!(["RestartJob", "RestartTask", "RestartPod"]));
    let volcano = json!({
        "schedulerName": "default-scheduler", "policies": [{"event": "*", "action": action}],
        "tasks": [{"name": "a", "replicas": 1, "template": template}, {"name": "b", "replicas": pods, "template": template}],
    });
    let kinds = json!([
        {"kind": "Job", "spec": job}, {"kind": "StatefulSet", "spec": {"replicas": pods, "template": template}},
        {"kind": "JobSet", "spec": {"replicatedJobs": jobs, "failurePolicy": failure}}, {"kind": "LeaderWorkerSet", "spec": groups},
        {"kind": "PyTorchJob", "spec": {"pytorchReplicaSpecs": {"Master": role(1), "Worker": role(pods)}}},
        {"kind": "MPIJob", "spec": mpi}, {"kind": "RayCluster", "spec": ray},
        {"kind": "RayJob", "spec": {"rayClusterSpec": ray, "backoffLimit": limit, "submissionMode": mode, "shutdownAfterJobFinishes": true, "ttlSecondsAfterFinished": 60 * limit}},
        {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": volcano},
    ]);
    one_of(draws, kinds)
}

fn story(draws: &mut Stream) -> (String, Story) {
    let object = object(draws);
    let wrapped =
        json!({"apiVersion": "v1beta2", "kind": "AppWrapper", "spec": {"components": [{"template": object}]}});
    let manifest = one_of(draws, json!([object, object, wrapped])).to_string();
    let life = json!({
        "arrivals": {"at": ["0s", "2m"]}, "runtime": "10m", "checkpoint": {"every": "1m"},
        "startup": {"init": {"time": {"exponential": {"mean": "30s"}}}, "boot": {"time": "20s"}},
        "teardown": one_of(draws, json!([0, "40s"])),
        "crashes": one_of(draws, json!([null, {"every": {"exponential": {"mean": "1h"}}, "exitCode": 137}])),
    });
    let life = life.to_string();
    let outages = json!([
        {"at": draws.below(600), "for": one_of(draws, json!(["20s", "20m"])), "count": 1 + draws.below(3)},
        {"at": draws.below(900), "for": "30s", "drain": true},
    ]);
    let story = Story::new(&manifest, &life[1..life.len() - 1], &outages.to_string()).set("horizon", "30d");
    let story = if draws.below(3) == 0 { story.set("controllers", "{kueue: {}}") } else { story };
    (format!("{manifest} {life} {outages}"), story)
}

proptest! {
    #![proptest_config(crate::base::seeded(300))]

    #[test]
    fn every_job_ends_and_leaves_no_pod_behind(seed: u64) {
        let (text, story) = story(&mut Key::of_replication(seed, 0).stream());
        // By job, its bound pods and whether it has ended.
        let mut jobs = BTreeMap::<String, (i32, bool)>::new();
        for (_, event) in story.events().into_iter().filter(|(_, event)| !event.job.is_empty()) {
            let (bound, has_ended) = jobs.entry(event.job.to_string()).or_default();
            match event.event.name() {
                "pod_scheduled" => {
                    prop_assert!(!*has_ended, "{event:?} in {text}");
                    *bound += 1;
                }
                "pod_gone" => *bound -= 1,
                "completed" | "failed" => *has_ended = true,
                _ => {}
            }
        }
        // Under Kueue, each group of a LeaderWorkerSet is a job.
        prop_assert!(jobs.len() >= 2 && jobs.values().all(|&job| job == (0, true)), "{jobs:?} in {text}");
    }
}
