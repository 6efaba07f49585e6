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
        ("{kind: Deployment, $QUEUED, spec: {replicas: 2, $TEMPLATE}}", "each a Workload of their own"),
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
        // After one day of three, a third of the load is there, and a sixth on average.
        ("{workloads: {w: {pods: {}, arrivals: {perHour: 1}, runtime: 3d}}}", "holds only 17% of their steady load"),
        ("$NODE{kind: CronJob, metadata: {name: nightly}, spec: {jobTemplate: {spec: {$TEMPLATE}}}}", "CronJob"),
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
    let volcano = "{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, spec: {tasks: [{replicas: 4, $TEMPLATE}]}}";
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
