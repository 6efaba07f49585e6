//! Runs that start from a saved cluster.

use super::*;

/// When the dump's newest pod was made, and an hour before.
const NOW: &str = "2026-03-01T12:00:00Z";
const EARLIER: &str = "2026-03-01T11:00:00Z";

fn nodes(names: &[&str]) -> String {
    let node = |name: &&str| {
        format!("{{kind: Node, metadata: {{name: {name}, labels: {{pool: p}}}}, status: {{allocatable: {{cpu: 8}}}}}}")
    };
    names.iter().map(node).collect::<Vec<_>>().join(", ")
}

fn containers(cpu: u32) -> String {
    format!("containers: [{{name: a, image: 'a:1', resources: {{requests: {{cpu: {cpu}}}}}}}]")
}

/// `owner` is `KIND/NAME`. With no `node`, the pod is pending.
fn pod(name: &str, owner: &str, node: &str, cpu: u32, priority: i32) -> String {
    let (kind, owner) = owner.split_once('/').unwrap();
    let (phase, created) = if node.is_empty() { ("Pending", NOW) } else { ("Running", EARLIER) };
    format!(
        "{{kind: Pod, metadata: {{name: {name}, namespace: ml, labels: {{app: {owner}}}, creationTimestamp: '{created}', \
         ownerReferences: [{{kind: {kind}, name: {owner}}}]}}, spec: {{nodeName: '{node}', priority: {priority}, {}}}, \
         status: {{phase: {phase}}}}}",
        containers(cpu)
    )
}

/// A Job of the dump, which began an hour ago.
fn saved_job(name: &str, labels: &str, spec: &str, status: &str) -> String {
    format!(
        "{{kind: Job, metadata: {{name: {name}, namespace: ml, labels: {{{labels}}}, creationTimestamp: '{EARLIER}'}}, \
         spec: {{template: {{spec: {{{}}}}}, {spec}}}, status: {{startTime: '{EARLIER}', {status}}}}}",
        containers(8)
    )
}

fn cluster(names: &[&str], running: &[String], more: &str) -> String {
    format!("nodes: [{}], running: [{}], {more}", nodes(names), running.join(", "))
}

fn newcomer(cpu: u32, priority: i32) -> String {
    format!("workloads: {{w: {{pods: {{requests: {{cpu: {cpu}}}}}, priority: {priority}, runtime: 1h}}}}")
}

#[test]
fn a_running_pod_ends_stays_or_yields_as_its_owner_and_priority_say() {
    for (owner, priority, ready) in [
        ("Job/old", 0, vec![1800.0]),
        ("PyTorchJob/old", 0, vec![1800.0]),
        ("ReplicaSet/old", 0, vec![]),
        ("DaemonSet/old", 0, vec![]),
        ("Job/old", -1, vec![0.0]),
        ("ReplicaSet/old", -1, vec![0.0]),
        ("DaemonSet/old", -1, vec![0.0]),
        ("Node/a", -1, vec![]),
    ] {
        let trace =
            trace(&cluster(&["a"], &[pod("old-a", owner, "a", 1, priority)], "remaining: 30m"), &newcomer(8, 0));
        assert_eq!(trace.times("w-0", "ready"), ready, "{owner} {priority}");
    }
}

#[test]
fn a_preempted_daemon_returns_to_its_own_node_when_there_is_room() {
    let running = [pod("logs-a", "DaemonSet/logs", "a", 1, 0), pod("logs-b", "DaemonSet/logs", "b", 1, 0)];
    let workloads = "workloads: {high: {pods: {requests: {cpu: 8}}, priority: 9, runtime: 1h}, \
        late: {pods: {requests: {cpu: 8}}, arrivals: {at: [2h]}, runtime: 1h}}";
    let trace = trace(&cluster(&["a", "b"], &running, ""), workloads);
    assert_eq!((trace.times("high-0", "ready"), trace.times("late-0", "ready")), (vec![0.0], vec![]));
}

/// A DaemonSet that takes 1 CPU of each node, and has no priority class.
fn daemon_set() -> String {
    format!(
        "objects: [{{kind: DaemonSet, metadata: {{name: logs}}, spec: {{template: {{spec: {{{}}}}}}}}}]",
        containers(1)
    )
}

#[test]
fn a_daemon_on_a_node_that_an_autoscaler_added_is_preempted_and_does_not_keep_that_node() {
    let node_pool = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: all}, spec: {template: {spec: {requirements: []}}}}";
    let pool = "pools: {p: {count: 0, allocatable: {cpu: 8, memory: 64Gi}, autoscale: {max: 3, provision: 1m}}}";
    let workloads = "workloads: {first: {pods: {requests: {cpu: 4}}, priority: 9, runtime: 2h}, \
        high: {pods: {requests: {cpu: 4}}, priority: 9, arrivals: {at: [30m]}, runtime: 1h}}";
    for autoscaler in [
        String::new(),
        "autoscaler: {clusterAutoscaler: {}}".into(),
        format!("autoscaler: {{karpenter: {{nodePools: [{node_pool}]}}}}"),
    ] {
        let trace = trace(&format!("{pool}, {}, {autoscaler}", daemon_set()), workloads);
        assert_eq!(trace.times("high-0", "ready"), [1800.0], "{autoscaler}");
        assert_eq!(["daemon_preempted", "daemon_returned"].map(|event| trace.times("", event)), [[1800.0], [5400.0]]);
        assert_eq!(trace.of("", "node_up").count(), 1, "{autoscaler}");
        assert!(matches!(trace.times("", "node_down")[..], [time, ..] if time > 7200.0), "{autoscaler}");
    }
}

#[test]
fn no_node_is_added_for_a_pod_that_would_fit_only_in_a_daemons_place() {
    for (count, ready) in [(0, vec![]), (1, vec![0.0])] {
        let pool =
            format!("pools: {{p: {{count: {count}, allocatable: {{cpu: 8}}, autoscale: {{max: 3, provision: 1m}}}}}}");
        let trace = trace(&format!("{pool}, {}", daemon_set()), &newcomer(8, 9));
        assert_eq!((trace.times("w-0", "ready"), trace.of("", "node_up").count()), (ready, 0));
    }
}

#[test]
fn a_preempted_daemon_holds_no_cpu_until_it_is_back() {
    let scenario = format!(
        "{{horizon: 4h, warmup: 0s, cluster: {{pools: {{p: {{count: 1, allocatable: {{cpu: 8}}}}}}, {}}}, {}}}",
        daemon_set(),
        newcomer(8, 9)
    );
    let out = Sandbox::new().write("s.yaml", scenario).ok("run s.yaml --format json");
    let result: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(result["variants"][0]["metrics"]["cpu_allocation"]["mean"], (8.0 + 3.0 * 1.0) / 32.0);
}

#[test]
fn a_pending_pod_is_ahead_of_new_ones_of_its_priority() {
    let running = [pod("first", "Job/first", "a", 8, 5), pod("next", "Job/next", "", 8, 1)];
    let ready =
        |priority| trace(&cluster(&["a"], &running, "remaining: 30m"), &newcomer(8, priority)).times("w-0", "ready");
    assert_eq!([ready(1), ready(2)], [[3600.0], [1800.0]]);
}

#[test]
fn a_deadline_counts_the_time_that_a_job_has_run() {
    let running = [
        saved_job("old", "", "activeDeadlineSeconds: 4200", ""),
        pod("old-a", "Job/old", "a", 8, 0),
        pod("clock", "ReplicaSet/clock", "", 0, 0),
    ];
    assert_eq!(trace(&cluster(&["a"], &running, "remaining: 5h"), &newcomer(8, 0)).times("w-0", "ready"), [600.0]);
}

#[test]
fn a_running_job_holds_its_queues_quota_until_it_ends() {
    let running = [saved_job("old", "kueue.x-k8s.io/queue-name: q", "", ""), pod("old-a", "Job/old", "a", 8, 0)];
    let queues = "[{kind: ResourceFlavor, metadata: {name: f}}, {kind: LocalQueue, metadata: {name: q, namespace: ml}, \
        spec: {clusterQueue: c}}, {kind: ClusterQueue, metadata: {name: c}, spec: {namespaceSelector: {}, resourceGroups: \
        [{coveredResources: [cpu], flavors: [{name: f, resources: [{name: cpu, nominalQuota: 8}]}]}]}}]";
    let rest = format!(
        "controllers: {{kueue: {{queues: {queues}}}}}, \
         workloads: {{w: {{pods: {{requests: {{cpu: 8}}}}, namespace: ml, queue: q, runtime: 1h}}}}"
    );
    assert_eq!(trace(&cluster(&["a", "b"], &running, "remaining: 30m"), &rest).times("w-0", "dispatched"), [1800.0]);
}

#[test]
fn a_dump_counts_nothing_twice_and_repeats_no_job() {
    let deployment = format!(
        "{{kind: Deployment, metadata: {{name: web, namespace: ml, creationTimestamp: '{EARLIER}'}}, status: {{}}, spec: \
         {{selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, spec: {{{}}}}}}}}}",
        containers(8)
    );
    let objects = [
        nodes(&["a", "b", "c", "d"]),
        deployment,
        pod("web-1", "ReplicaSet/web", "c", 8, 0),
        saved_job("busy", "", "", "active: 1"),
        pod("busy-1", "Job/busy", "a", 8, 0),
        saved_job("done", "", "", "conditions: [{type: Complete, status: 'True'}]"),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("dump.yaml", format!("{{kind: List, items: [{}]}}", objects.join(", ")));
    sandbox.write("s.yaml", sandbox.ok("init dump.yaml"));
    let result = &sandbox.json("run s.yaml --replications 1 --set remaining=12h --set horizon=1d")["variants"][0];
    assert_eq!(result["workloads"].as_object().unwrap().keys().collect::<Vec<_>>(), ["web"]);
    // One node of four all day, and another for half of it.
    assert_eq!(result["metrics"]["cpu_allocation"]["mean"], 0.375);
}

#[test]
fn a_new_node_has_the_pools_daemons_and_none_of_its_passing_taints() {
    let leaving =
        nodes(&["a"]).replace("status", "spec: {taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}, status");
    let daemon = pod("logs-a", "DaemonSet/logs", "a", 1, 0);
    let trace = trace(
        &format!("nodes: [{leaving}], running: [{daemon}], pools: {{p: {{count: 3}}}}"),
        "workloads: {w: {pods: {requests: {cpu: 4}}, arrivals: {at: [0s], copies: 3}, runtime: 1h}}",
    );
    assert_eq!(["w-0", "w-1", "w-2"].map(|job| trace.times(job, "ready")), [[0.0], [0.0], [3600.0]]);
}

#[test]
fn a_plan_keeps_the_only_node_that_a_running_job_fits() {
    let large = nodes(&["big"]).replace("pool: p", "pool: large").replace("cpu: 8", "cpu: 32");
    for (cpu, kept) in [(8, 0), (9, 1)] {
        let scenario = format!(
            "{{replications: 2, cluster: {{nodes: [{}, {large}], running: [{}], remaining: 1m}}, {}}}",
            nodes(&["a"]),
            pod("old-a", "Job/old", "big", cpu, 0),
            newcomer(1, 0)
        );
        let plan = Sandbox::new()
            .write("s.yaml", scenario)
            .json("plan s.yaml --param large.count=0..1 --require wait_p95_s<=1h");
        assert_eq!(plan["best"]["params"]["large.count"], kept, "{cpu} CPUs");
    }
}

#[test]
fn running_pods_may_have_any_number_of_extended_resources() {
    let with_device =
        |n| pod(&format!("p{n}"), "Job/old", "a", 1, 0).replace("cpu:", &format!("cpu: 1, example.com/device{n}:"));
    let running: Vec<String> = (0..8).map(with_device).collect();
    assert_eq!(trace(&cluster(&["a"], &running, "remaining: 30m"), &newcomer(8, 0)).times("w-0", "ready"), [1800.0]);
}

#[test]
fn the_walk_through_of_init_is_what_it_prints() {
    crate::manual::replay("init");
}

/// Whatever the mix of owners and priorities, the room that a dump holds is the sum of its pods' requests.
#[test]
fn every_running_pod_is_counted_once() {
    let owners = ["Job", "ReplicaSet", "StatefulSet", "DaemonSet", "MPIJob", "Node"];
    for seed in 0..6_u32 {
        let draw = |index: u32, below: u32| ((seed * 97 + index).wrapping_mul(2_654_435_761) >> 9) % below;
        let sizes: Vec<u32> = (0..8).map(|index| draw(index, 3)).collect();
        let pod = |(index, &cpu): (u32, &u32)| {
            let owner = format!("{}/o{}", owners[draw(index + 20, 6) as usize], index / 2);
            pod(&format!("p{index}"), &owner, ["a", "b"][index as usize % 2], cpu, draw(index + 40, 3) as i32 - 1)
        };
        let running: Vec<String> = (0..).zip(&sizes).map(pod).collect();
        let scenario =
            format!("{{cluster: {{{}}}, {}}}", cluster(&["a", "b"], &running, "remaining: 9d"), newcomer(0, 0));
        let result = Sandbox::new().write("s.yaml", scenario).json("run s.yaml --replications 1");
        let held = result["variants"][0]["metrics"]["cpu_allocation"]["mean"].as_f64().unwrap();
        assert_eq!(16.0 * held, f64::from(sizes.iter().sum::<u32>()), "seed {seed}");
    }
}
