use crate::systems::story::{DRAIN, Story};

fn app(spec: &str) -> String {
    format!("{{kind: SparkApplication, spec: {{image: 'spark:4', {spec}}}}}")
}

#[test]
fn the_requests_are_those_that_spark_works_out() {
    let python = "type: Python, executor: {memory: 10g}, sparkConf: {spark.executor.pyspark.memory: '512'}";
    let off_heap =
        "sparkConf: {spark.memory.offHeap.enabled: 'true', spark.memory.offHeap.size: 1g, spark.driver.cores: '3'}";
    for (spec, cpu, [driver, executor]) in [
        ("", "driver 1x1000, executor 1x1000", [1408, 1408]),
        (
            "driver: {cores: 2, memory: 10g}, executor: {instances: 3, cores: 2, coreRequest: 500m}",
            "driver 1x2000, executor 3x500",
            [11_264, 1408],
        ),
        (
            "memoryOverheadFactor: '0.5', executor: {memory: 2G, memoryOverhead: '100'}",
            "driver 1x1000, executor 1x1000",
            [1536, 2148],
        ),
        (python, "driver 1x1000, executor 1x1000", [1433, 14_848]),
        (off_heap, "driver 1x3000, executor 1x1000", [1408, 2432]),
    ] {
        let story = Story::new(&app(spec), "", "[]");
        assert_eq!(story.pods("cpu"), cpu, "{spec}");
        let memory = story.pods("memory");
        let [driver, executor] = [driver, executor].map(|mebibytes: i64| mebibytes << 20);
        assert!(
            memory.starts_with(&format!("driver 1x{driver},")) && memory.ends_with(&format!("x{executor}")),
            "{memory}"
        );
    }
    let gpus = app("executor: {gpu: {name: nvidia.com/gpu, quantity: 2}}");
    assert_eq!(Story::new(&gpus, "", "[]").pods("nvidia.com/gpu"), "driver 1x0, executor 1x2000");
}

#[test]
fn executors_follow_the_driver_and_a_lost_driver_is_retried_as_the_policy_says() {
    for (policy, scheduled, fate) in [
        ("{}", vec![0, 20], "failed 100"),
        ("{type: OnFailure, onFailureRetries: 1}", vec![0, 20, 100, 120], "requeued 100, completed 340"),
        (
            "{type: OnFailure, onFailureRetries: 1, onFailureRetryInterval: 500}",
            vec![0, 20, 500, 520],
            "requeued 100, completed 740",
        ),
    ] {
        let story =
            Story::new(&app(&format!("restartPolicy: {policy}")), "runtime: 200s, startup: {init: {time: 20s}}", DRAIN);
        assert_eq!((story.times("pod_scheduled"), story.fate()), (scheduled, fate.into()), "{policy}");
    }
}

#[test]
fn dynamic_allocation_needs_to_be_told_the_load() {
    let manifest = app("dynamicAllocation: {enabled: true, minExecutors: 1, maxExecutors: 3}");
    assert!(Story::new(&manifest, "", "[]").refusal().contains("replicasNeeded: {executor: N}"));
    let story = Story::new(&manifest, "replicasNeeded: {executor: 9}, startup: {init: {time: 20s}}", "[]");
    assert_eq!(story.times("pod_scheduled"), [0, 20, 40, 40]);
}

#[test]
fn what_shapes_the_pods_and_is_not_read_is_refused() {
    for (spec, word) in [
        ("driver: {template: POD}", "ignore: [template]"),
        ("sparkConf: {spark.kubernetes.node.selector.pool: a}", "ignore: [sparkConf]"),
        ("driver: {memory: 2Gi}", "such as 512m or 4g"),
    ] {
        assert!(Story::new(&app(spec), "", "[]").refusal().contains(word), "{spec}");
    }
}

#[test]
fn kueue_charges_the_memory_without_its_overhead_and_no_cores() {
    let manifest = "{kind: SparkApplication, metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, \
                    spec: {image: 'spark:4', driver: {memory: 1g}, executor: {memory: 1g, coreRequest: 500m}}}";
    for (cpu, memory, fate) in [("500m", "2Gi", "completed 200"), ("499m", "2Gi", ""), ("500m", "2047Mi", "")] {
        let quotas = format!("[{{name: cpu, nominalQuota: {cpu}}}, {{name: memory, nominalQuota: {memory}}}]");
        let group = format!("{{coveredResources: [cpu, memory], flavors: [{{name: f, resources: {quotas}}}]}}");
        let queues = format!(
            "[{{kind: ResourceFlavor, metadata: {{name: f}}}}, {{kind: LocalQueue, metadata: {{name: q}}, spec: {{clusterQueue: q}}}}, \
             {{kind: ClusterQueue, metadata: {{name: q}}, spec: {{namespaceSelector: {{}}, resourceGroups: [{group}]}}}}]"
        );
        let story = Story::new(manifest, "runtime: 200s", "[]").set("controllers.kueue.queues", &queues);
        assert_eq!(story.fate(), fate, "{cpu} {memory}");
    }
}
