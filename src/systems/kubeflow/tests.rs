use crate::systems::story::{DRAIN, Story};

fn pytorch(policy: &str, spec: &str) -> String {
    let role = format!("{{restartPolicy: {policy}, template: POD}}");
    format!("{{kind: PyTorchJob, spec: {{pytorchReplicaSpecs: {{Master: {role}, Worker: {role}}}, {spec}}}}}")
}

#[test]
fn a_loss_leads_to_what_the_restart_policy_says() {
    let crash = |code| format!("crashes: {{every: 100s, exitCode: {code}}}");
    for (policy, run_policy, life, outages, fate) in [
        ("OnFailure", "{}", crash(1), "[]", "completed 150"),
        ("OnFailure", "{backoffLimit: 2}", crash(1), "[]", "failed 100"),
        ("OnFailure", "{backoffLimit: 3}", crash(1), "[]", "completed 150"),
        ("OnFailure", "{backoffLimit: 1}", String::new(), DRAIN, "completed 150"),
        ("OnFailure", "{activeDeadlineSeconds: 60}", String::new(), "[]", "failed 60"),
        ("OnFailure", "{}", String::new(), "[{at: 100s, for: 1h, pool: first}]", "completed 3750"),
        ("Never", "{backoffLimit: 9}", crash(137), "[]", "failed 100"),
        ("ExitCode", "{}", crash(127), "[]", "failed 100"),
        ("ExitCode", "{}", crash(128), "[]", "completed 150"),
        ("ExitCode", "{}", String::new(), DRAIN, "completed 150"),
    ] {
        let life = format!("runtime: 150s, checkpoint: {{every: 1s}}, {life}");
        let story = Story::new(&pytorch(policy, &format!("runPolicy: {run_policy}")), &life, outages);
        assert_eq!(story.fate(), fate, "{policy} {run_policy} {life} {outages}");
    }
}

#[test]
fn each_kind_has_its_own_roles() {
    let of = |kind, key, roles: [&str; 2]| {
        format!(
            "{{kind: {kind}, spec: {{{key}: {{{}: {{template: POD}}, {}: {{replicas: 3, template: POD}}}}}}}}",
            roles[0], roles[1]
        )
    };
    for (manifest, pods) in [
        (of("TFJob", "tfReplicaSpecs", ["ps", "Worker"]), "PS 1x1000, Worker 3x1000"),
        (of("XGBoostJob", "xgbReplicaSpecs", ["Master", "Worker"]), "Master 1x1000, Worker 3x1000"),
        (of("MPIJob", "mpiReplicaSpecs", ["Launcher", "Worker"]), "Launcher 1x1000, Worker 3x1000"),
    ] {
        assert_eq!(Story::new(&manifest, "", "[]").pods("cpu"), pods);
    }
    let miscased = of("PyTorchJob", "pytorchReplicaSpecs", ["Master", "worker"]);
    assert!(Story::new(&miscased, "", "[]").refusal().contains("worker: is no replica type"));
}

#[test]
fn a_launcher_may_wait_for_its_workers() {
    for (policy, scheduled) in [("AtStartup", [0, 0]), ("WaitForWorkersReady", [0, 20])] {
        let roles = "{Launcher: {template: POD}, Worker: {replicas: 1, template: PROBED}}";
        let manifest =
            format!("{{kind: MPIJob, spec: {{launcherCreationPolicy: {policy}, mpiReplicaSpecs: {roles}}}}}");
        assert_eq!(Story::new(&manifest, "startup: {boot: {time: 20s}}", "[]").times("pod_scheduled"), scheduled);
    }
}

#[test]
fn a_train_job_sizes_its_runtime() {
    let job = |name, step| {
        let pod = "{spec: {containers: [{name: node, resources: {limits: {cpu: 2}}}]}}";
        let labels = format!("{{trainer.kubeflow.org/trainjob-ancestor-step: {step}}}");
        format!("{{name: {name}, template: {{metadata: {{labels: {labels}}}, spec: {{template: {pod}}}}}}}")
    };
    let (plain, mpi) = (job("node", "trainer"), format!("{}, {}", job("node", "none"), job("launcher", "trainer")));
    let sized = "{numNodes: 4, resourcesPerNode: {limits: {cpu: 8}}}";
    for (policy, jobs, trainer, pods) in [
        ("{numNodes: 2}", &plain, "{}", "node 2x2000"),
        ("{numNodes: 2}", &plain, sized, "node 4x8000"),
        ("{mpi: {runLauncherAsNode: true}}", &mpi, sized, "node 3x8000, launcher 1x8000"),
    ] {
        let spec = format!("{{mlPolicy: {policy}, template: {{spec: {{replicatedJobs: [{jobs}]}}}}}}");
        let runtime = format!("{{kind: ClusterTrainingRuntime, metadata: {{name: r}}, spec: {spec}}}");
        let manifest =
            format!("[{runtime}, {{kind: TrainJob, spec: {{runtimeRef: {{name: r}}, trainer: {trainer}}}}}]");
        assert_eq!(Story::new(&manifest, "", "[]").pods("cpu"), pods, "{policy} {trainer}");
    }
    let alone = |runtime| {
        Story::new(&format!("{{kind: TrainJob, spec: {{runtimeRef: {{name: {runtime}}}}}}}"), "", "[]").refusal()
    };
    assert_eq!([alone("torch-distributed").is_empty(), alone("ours").contains("runtimeRef")], [true, true]);
}

#[test]
fn a_runtimes_pod_group_holds_back_all_pods_until_all_fit() {
    for (policy, nodes, bound) in [("{volcano: {}}", 4, 4), ("{volcano: {}}", 5, 0), ("null", 5, 4)] {
        let pod = "{spec: {schedulerName: volcano, containers: [{name: node, resources: {limits: {cpu: 16}}}]}}";
        let jobs = format!("[{{name: node, template: {{spec: {{parallelism: {nodes}, template: {pod}}}}}}}]");
        let spec = format!("{{podGroupPolicy: {policy}, template: {{spec: {{replicatedJobs: {jobs}}}}}}}");
        let runtime = format!("{{kind: ClusterTrainingRuntime, metadata: {{name: r}}, spec: {spec}}}");
        let manifest =
            format!("[{runtime}, {{kind: TrainJob, metadata: {{name: t}}, spec: {{runtimeRef: {{name: r}}}}}}]");
        assert_eq!(Story::new(&manifest, "", "[]").times("pod_scheduled").len(), bound, "{policy} {nodes}");
    }
}
