//! `init`, `plan` and `tune` on clusters whose nodes an autoscaler buys.

use crate::common::Sandbox;

const TYPES: &str = "name,cpu,memory,gpus,price\ng5.xlarge,4,16,1,1\ng5.12xlarge,48,192,4,5\n";
const NODE_POOL: &str = "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpu}
spec:
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 2h  # why not
";
const JOB: &str = "apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec: {template: {spec: {containers: [{name: main, image: 'a:1', resources: {limits: {nvidia.com/gpu: 1}}}]}}}
";
const AUTOSCALER: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler}
spec:
  template:
    spec:
      containers:
        - image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0
          env: [{name: KEY, value: hunter2}]
          command: [./cluster-autoscaler, --expander=priority, --scale-down-unneeded-time=7m]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-priority-expander}
data: {priorities: '10: [work.*]'}
";

/// Four GPUs are busy on average. A reserved one pays if it is used for half the time, and spot costs least.
const MIX: &str = "horizon: 2d
replications: 4
cluster:
  pools:
    owned: {count: 0, allocatable: {nvidia.com/gpu: 1}, costPerHour: 2}
    rented: {count: 0, allocatable: {nvidia.com/gpu: 1}, costPerHour: 4, autoscale: {max: 30, provision: 2m}}
    cheap:
      count: 0
      allocatable: {nvidia.com/gpu: 1}
      costPerHour: 1
      autoscale: {max: 12, provision: 2m}
      spot: {every: {exponential: {mean: 4h}}}
workloads:
  train: {pods: {requests: {nvidia.com/gpu: 1}}, arrivals: {perHour: 4}, runtime: 1h}
";

#[test]
fn the_walk_through_is_what_it_prints() {
    crate::manual::replay("cloud-bill");
}

#[test]
fn init_makes_a_scenario_of_a_node_pool_and_a_table_that_runs_without_them() {
    let sandbox = Sandbox::new();
    sandbox.write("types.csv", TYPES).write("pool.yaml", NODE_POOL).write("job.yaml", JOB);
    sandbox.write("s.yaml", sandbox.ok("init pool.yaml types.csv job.yaml"));
    let first = sandbox.json("run s.yaml --replications 2 --out out");
    assert!(first["variants"][0]["metrics"]["cost"]["mean"].as_f64().unwrap() > 10.0);
    assert!(sandbox.read("out/charts/spend-over-time-1-1.svg").contains("cost an hour"));
    sandbox.write("types.csv", "").write("pool.yaml", "");
    assert_eq!(sandbox.json("run out/scenario.yaml")["variants"], first["variants"]);
}

#[test]
fn init_takes_the_autoscalers_deployment_for_its_flags_and_for_no_workload() {
    let sandbox = Sandbox::new();
    sandbox.write("ca.yaml", AUTOSCALER).write("job.yaml", JOB);
    sandbox.write("s.yaml", sandbox.ok("init ca.yaml job.yaml"));
    let ended = sandbox.run("explain s.yaml");
    assert!(ended.out.contains("for 7m") && !ended.err.contains("does nothing"), "{}{}", ended.out, ended.err);
    let result = sandbox.json("run s.yaml --replications 2 --out out");
    assert_eq!(result["variants"][0]["workloads"].as_object().unwrap().keys().collect::<Vec<_>>(), ["train"]);
    assert!(!sandbox.read("out/scenario.yaml").contains("hunter2"));
}

#[test]
fn tune_writes_the_patched_node_pool() {
    let sandbox = Sandbox::new();
    let cluster = "{instanceTypes: {table: types.csv, provision: 2m}, autoscaler: {karpenter: {nodePools: pool.yaml}}}";
    let workloads = "{train: {manifest: job.yaml, arrivals: {perHour: 2}, runtime: 20m}}";
    sandbox.write("types.csv", TYPES).write("pool.yaml", NODE_POOL).write("job.yaml", JOB);
    sandbox.write("s.yaml", format!("{{horizon: 1d, replications: 4, cluster: {cluster}, workloads: {workloads}}}"));
    sandbox.ok("tune s.yaml --param consolidateAfter=1m,2h --minimize cost --out out");
    let patched = sandbox.read("out/patched/pool.yaml");
    assert!(
        patched.contains("# why not") && patched.contains("consolidateAfter: ") && !patched.contains("2h"),
        "{patched}"
    );
}

#[test]
fn plan_gives_up_spot_nodes_only_as_far_as_a_target_demands_and_its_bill_adds_up() {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", MIX);
    let best = |target: &str| sandbox.json(&format!("plan s.yaml --require {target}"))["best"].take();
    let (loose, strict) = (best("wait_p95_s<=1h"), best("spot_evictions_per_job<=0.02"));
    let figure = |value: &serde_json::Value| value.as_f64().unwrap();
    assert_eq!(loose["bill"][0]["purchase"], "spot");
    assert!(figure(&strict["params"]["owned.count"]) >= 3.0, "{}", strict["params"]);
    assert!(figure(&loose["cost_per_useful_gpu_hour"]) < figure(&strict["cost_per_useful_gpu_hour"]));
    // Where owning is no cheaper than renting, the spot nodes are capped instead.
    let capped = best("spot_evictions_per_job<=0.1 --set owned.costPerHour=6");
    assert!(figure(&capped["params"]["owned.count"]) == 0.0 && figure(&capped["params"]["cheap.autoscale.max"]) < 4.0);
    for plan in [loose, strict, capped] {
        let parts: f64 = plan["bill"].as_array().unwrap().iter().map(|item| figure(&item["cost_per_month"])).sum();
        assert!((parts / figure(&plan["cost_per_month"]) - 1.0).abs() < 1e-5);
    }
}
