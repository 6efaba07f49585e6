//! A setting that does nothing, or not what it seems to, is named; one that upstream refuses is refused.

use crate::common::Sandbox;

const NODE: &str = "{kind: Node, metadata: {name: n}, status: {allocatable: {cpu: 8}}}\n---\n";
const TEMPLATE: &str = "template: {spec: {containers: [{name: a, resources: {requests: {cpu: 1}}}]}}";
const KUEUE: &str = "apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration";
const QUEUED: &str = "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}";
const WRAPPER: &str = "apiVersion: workload.codeflare.dev/v1beta2, kind: AppWrapper";
const DYNAMO: &str =
    "kind: OperatorConfiguration, mpi: {sshSecretName: a, sshSecretNamespace: a}, namespace: {restricted: a}";

/// In the files, `$NAME` stands for the constant.
fn validate(file: &str) -> crate::common::Ended {
    let names = [
        ("$NODE", NODE),
        ("$TEMPLATE", TEMPLATE),
        ("$KUEUE", KUEUE),
        ("$QUEUED", QUEUED),
        ("$WRAPPER", WRAPPER),
        ("$DYNAMO", DYNAMO),
    ];
    let text = names.iter().fold(file.to_string(), |text, (name, value)| text.replace(name, value));
    Sandbox::new().write("f.yaml", text).run("validate f.yaml")
}

#[test]
fn what_has_no_effect_gets_a_warning() {
    for (file, words) in [
        ("{$KUEUE, featureGates: {DisableWaitForPodReady: true}}", "did you mean DisableWaitForPodsReady"),
        (
            "{$KUEUE, integrations: {frameworks: [pod]}}\n---\n{kind: Job, $QUEUED, spec: {$TEMPLATE}}",
            "integrations.frameworks",
        ),
        (
            "{kind: Job, metadata: {labels: {kueue.x-k8s.io/queue_name: q}}, spec: {$TEMPLATE}}",
            "did you mean kueue.x-k8s.io/queue-name",
        ),
        (
            "{kind: ClusterQueue, spec: {preemption: {withinClusterqueue: LowerPriority}}}",
            "did you mean withinClusterQueue",
        ),
        ("[{kind: ClusterQueue, metadata: {name: q}}, {kind: ClusterQueue, metadata: {name: q}}]", "replaces this one"),
        ("{$DYNAMO, orchestrators: {Grove: {terminationDelay: 4h}}}", "did you mean grove"),
        ("{agent: {static_gpu_capacity: 8}}", "did you mean staticGPUCapacity"),
        ("{agent: {featureFlags: [-autoPurgeDegradedWorkers]}}", "did you mean AutoPurgeDegradedWorkers"),
        ("{appwrapper: {Config: {faulttolerence: {retryLimit: 0}}}}", "did you mean faultTolerance"),
        (
            "{$WRAPPER, metadata: {annotations: {workload.codeflare.dev.appwrapper/warmupGracePeriodDuration: 48h}}, spec: {components: [{template: {kind: Job, spec: {$TEMPLATE}}}]}}",
            "is cut to",
        ),
        // After one day of three, a third of the load is there, and a sixth on average.
        (
            "{warmup: 0s, workloads: {w: {pods: {}, arrivals: {perHour: 1}, runtime: 3d}}}",
            "holds only 17% of their steady load",
        ),
        ("$NODE{kind: Rollout, metadata: {name: shop}, spec: {$TEMPLATE}}", "Rollout"),
        (
            "{kind: KubeSchedulerConfiguration, profiles: [{plugins: {score: {disabled: [{name: ImageLocalty}]}}}]}",
            "did you mean ImageLocality",
        ),
        (
            "{kind: KubeSchedulerConfiguration, profiles: [{plugins: {score: {enabled: [{name: ImageLocality, wieght: 5}]}}}]}",
            "did you mean weight",
        ),
        ("{scheduler: {overcommit_ratio: {cpu: 1}}}", "did you mean cpu_ratio"),
        ("{scheduler: {}, cubelet_conf: {max_retrys: 1}}", "did you mean max_retries"),
        ("{scheduler: {score: {resource_weights: {quota_mem_usag: 1}}}}", "did you mean quota_mem_usage"),
    ] {
        let ended = validate(file);
        assert!(ended.status == Some(0) && ended.err.contains(words), "{file}\n{}{}", ended.out, ended.err);
    }
}

#[test]
fn what_upstream_refuses_is_an_error() {
    for (file, words) in [
        ("{$KUEUE, resources: {excludeResourcePrefix: [a]}}", "did you mean excludeResourcePrefixes"),
        ("{appwrapper: {faultTolerance: {warmupGracePeriod: 10m}}}", "write 600000000000"),
        ("{appwrapper: {faultTolerance: {warmupGracePeriod: 30000000000}}}", "below the admissionGracePeriod"),
        (
            "{$WRAPPER, spec: {components: [{podSets: [{replicas: 2, path: template.spec.template}], template: {kind: Job, spec: {parallelism: 4, $TEMPLATE}}}]}}",
            "declare 2 pods",
        ),
    ] {
        let ended = validate(file);
        assert!(ended.status == Some(1) && ended.out.contains(words), "{file}\n{}{}", ended.out, ended.err);
    }
}

#[test]
fn a_workload_that_can_never_start_is_an_error() {
    for (file, words) in [
        (
            "$NODE{kind: AppWrapper, spec: {resources: {GenericItems: [{custompodresources: [{replicas: 9, requests: {cpu: 1}}], generictemplate: {kind: Job, spec: {$TEMPLATE}}}]}}}",
            "is never dispatched",
        ),
        (
            "$NODE{agent: {staticGPUCapacity: 8}}\n---\n{kind: Pod, spec: {containers: [{name: a, resources: {limits: {nvidia.com/gpu: 8Ei}}}]}}",
            "is never taken by NVCA",
        ),
        (
            "{kind: Node, metadata: {name: n}, spec: {taints: [{key: k, effect: NoSchedule}]}, status: {allocatable: {cpu: 8}}}\n---\n{kind: Job, spec: {$TEMPLATE}}",
            "does not tolerate the taint `k`",
        ),
    ] {
        let ended = validate(file);
        assert!(ended.status == Some(1) && ended.out.contains(words), "{file}\n{}{}", ended.out, ended.err);
    }
}

#[test]
fn what_follows_a_crash_depends_on_the_restart_policy() {
    for (policy, words) in [
        ("Never", "crashes, nvca's status sync fires first"),
        ("OnFailure", "crashes, the kubelet restarts it in place"),
    ] {
        let job = format!(
            "{{kind: Job, spec: {{template: {{spec: {{restartPolicy: {policy}, containers: [{{name: a}}]}}}}}}}}"
        );
        let told = Sandbox::new()
            .write("job", job)
            .write("helm", "agent: {workerDegradationPeriod: 7m}")
            .ok("explain job helm");
        assert!(told.contains(words) && told.contains("workerDegradationTimeout: 7m"), "{told}");
    }
}

#[test]
fn what_upstream_takes_gets_no_complaint() {
    let volcano = "{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, spec: {schedulerName: default-scheduler, tasks: [{replicas: 4, $TEMPLATE}]}}";
    for file in [
        format!(
            "{{$WRAPPER, spec: {{components: [{{podSets: [{{replicas: 4, path: 'template.spec.tasks[0].template'}}], template: {volcano}}}]}}}}"
        ),
        "{$KUEUE, integrations: {frameworks: [pod], externalFrameworks: [Job.v1.batch]}}\n---\n{kind: Job, $QUEUED, spec: {$TEMPLATE}}".into(),
    ] {
        let ended = validate(&file);
        assert_eq!(ended.out, "0 errors, 0 warnings\n", "{file}\n{}", ended.err);
    }
}

/// What `explain --format json` says of a file.
fn explain(file: &str) -> serde_json::Value {
    let told = Sandbox::new().write("f.yaml", file.replace("$TEMPLATE", TEMPLATE)).ok("explain f.yaml --format json");
    serde_json::from_str(&told).unwrap()
}

#[test]
fn an_app_wrapper_gets_the_controller_that_serves_its_fields() {
    for (requeuing, behavior) in [
        ("{timeInSeconds: 60}", "shipped"),
        ("{pauseTimeInSeconds: 0}", "rewrite"),
        ("{forceDeletionTimeInSeconds: 9}", "rewrite"),
    ] {
        let items = "resources: {GenericItems: [{generictemplate: {kind: Job, spec: {$TEMPLATE}}}]}";
        let told =
            explain(&format!("{{kind: AppWrapper, spec: {{schedulingSpec: {{requeuing: {requeuing}}}, {items}}}}}"));
        assert_eq!(told["controllers"]["mcad"]["behavior"], behavior);
    }
}

#[test]
fn the_defaults_of_kueue_follow_its_version() {
    let old =
        "config: {apiVersion: config.kueue.x-k8s.io/v1beta1, kind: Configuration, waitForPodsReady: {enable: true}}";
    for (section, timeouts, is_assumed) in [
        ("", [Some(1800.0), Some(1800.0)], true),
        ("version: v0.19.2", [Some(1800.0), Some(1800.0)], false),
        ("version: 0.18", [None, None], false),
        ("version: v0.15, config: {waitForPodsReady: {timeout: 1m}}", [Some(60.0), None], false),
        ("version: v0.16, config: {waitForPodsReady: {timeout: 1m}}", [Some(60.0), Some(60.0)], false),
        (
            "queues: {apiVersion: kueue.x-k8s.io/v1beta1, kind: ResourceFlavor, metadata: {name: f}}",
            [None, None],
            false,
        ),
        (old, [Some(300.0), None], false),
    ] {
        let workloads = "workloads: {w: {pods: {}, startup: {init: {hang: 0.01}}}}";
        let told = explain(&format!("{{controllers: {{kueue: {{{section}}}}}, {workloads}}}"));
        let found = ["timeout", "recoveryTimeout"].map(|key| told["controllers"]["kueue"]["timeouts_s"][key].as_f64());
        assert_eq!((found, told["warnings"].to_string().contains("is assumed")), (timeouts, is_assumed), "{section}");
    }
}

#[test]
fn the_keys_of_cubemaster_tell_its_generation() {
    for (keys, words) in [
        ("scheduler: {ignore_redis_allocation: false}, cubelet_conf: {app_snapshot_timeout_insec: 300}", "is `late`"),
        ("scheduler: {overcommit_ratio: {cpu_ratio: 2}}, redis_read: {}", "is `overcommit`"),
        ("scheduler: {}, redis_read: {db_no: 0}", "is `early`"),
    ] {
        let told = Sandbox::new().write("f.yaml", format!("{{{keys}}}")).ok("explain f.yaml");
        assert!(told.contains(words), "{keys}\n{told}");
    }
    assert!(validate("{scheduler: {}}").err.contains("`behavior: overcommit` is assumed"));
}

#[test]
fn settings_that_defeat_a_workload_are_named() {
    let boost = |duration: &str| {
        format!(
            "controllers: {{cpuBoost: {{boosts: {{kind: StartupCPUBoost, spec: {{durationPolicy: {{fixedDuration: \
             {{value: {duration}}}}}, resourcePolicy: {{containerPolicies: [{{containerName: a, percentageIncrease: \
             {{value: 300}}}}]}}}}}}}}}}"
        )
    };
    let probed = "manifest: {kind: Pod, spec: {containers: [{name: a, resources: {limits: {cpu: 1}}, \
                  startupProbe: {tcpSocket: {port: 1}, failureThreshold: 4}}]}}";
    let spread =
        "pods: {topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]}";
    let packing = "scheduler: {kube: {config: {profiles: [{pluginConfig: [{name: NodeResourcesFit, \
                   args: {scoringStrategy: {type: MostAllocated}}}]}]}}}";
    for (rest, workload, words) in [
        (
            "seed: 1",
            "pods: {}, retry: {timeout: 1m}, startup: {init: {time: 2m}}".into(),
            "nearly every start outlasts",
        ),
        ("seed: 1", format!("{probed}, startup: {{boot: {{time: 1m}}}}"), "100% of boots outlast the 40s"),
        ("seed: 1", spread.into(), "the topology key `rack`"),
        ("seed: 1", "manifest: [{kind: Job, spec: {$TEMPLATE}}, {kind: Workflow}]".into(), "Workflow"),
        (packing, "pods: {requests: {nvidia.com/gpu: 1}}".into(), "GPUs are not scored"),
        (&boost("60"), format!("{probed}, startup: {{boot: {{cpuTime: 9s}}}}"), "that guess decides"),
        (&boost("60"), format!("{probed}, startup: {{boot: {{time: 9s}}}}"), "no boost can shorten"),
        (&boost("60"), format!("{probed}, startup: {{boot: {{cpuTime: 1m, parallelism: 4}}}}"), "only a boosted boot"),
        (
            &boost("5"),
            format!("{probed}, startup: {{init: {{time: 9s}}, boot: {{cpuTime: 9s}}}}"),
            "has mostly run out",
        ),
    ] {
        let cluster = "cluster: {pools: {p: {count: 1, allocatable: {cpu: 8, nvidia.com/gpu: 1}}}}";
        let told = explain(&format!("{{{cluster}, {rest}, workloads: {{w: {{{workload}}}}}}}"));
        assert!(told["warnings"].to_string().contains(words), "{workload}\n{}", told["warnings"]);
    }
    let beside = explain("[{kind: Deployment, spec: {$TEMPLATE}}, {kind: ScaledObject}]");
    assert!(beside["warnings"].to_string().contains("ScaledObject"));
}
