//! Small timelines worked out from Kueue's rules, and what must hold of any. `tests/command/upstream.rs` has the recordings.

use super::topology::{Compactness, Layout};
use crate::base::random::{Key, Stream};
use crate::input::Scenario;
use crate::model::{NodeSpec, NodeTraits};
use crate::sim::{TraceEvent, Watch};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn groups(flavors: &[(&str, u32)]) -> Value {
    let flavor =
        |&(name, cpus): &(&str, u32)| json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": cpus}]});
    json!([{"coveredResources": ["cpu"], "flavors": flavors.iter().map(flavor).collect::<Value>()}])
}

fn merged(mut base: Value, more: Value) -> Value {
    more.as_object().unwrap().iter().for_each(|(key, value)| base[key] = value.clone());
    base
}

/// A ClusterQueue in the cohort `all`, with quota in the flavor `any`.
fn queue(name: &str, cpus: u32, more: Value) -> Value {
    object("ClusterQueue", name, merged(json!({"cohortName": "all", "resourceGroups": groups(&[("any", cpus)])}), more))
}

/// One pod that comes at this second and runs for 100.
fn job(queue: &str, at: u32, cpus: u32) -> Value {
    json!({"queue": queue, "arrivals": {"at": [at]}, "runtime": 100, "pods": {"requests": {"cpu": cpus}}})
}

fn template(annotations: Value) -> Value {
    let spec = json!({"restartPolicy": "Never", "containers": [{"name": "a", "resources": {"requests": {"cpu": 2}}}]});
    json!({"metadata": {"annotations": annotations}, "spec": spec})
}

/// A Job of pods with two CPUs each, which comes at once and runs for 100 seconds.
fn manifest(metadata: Value, pods: u32, annotations: Value) -> Value {
    let spec = json!({"parallelism": pods, "template": template(annotations)});
    json!({"manifest": {"kind": "Job", "metadata": metadata, "spec": spec}, "runtime": 100})
}

/// Four nodes of eight CPUs in two zones.
fn scenario(kueue: Value, workloads: Value) -> Value {
    let pools = json!({"all": {"count": 4, "allocatable": {"cpu": 8}, "zones": ["a", "b"]}});
    json!({"horizon": "1h", "overtime": "20h", "cluster": {"pools": pools}, "controllers": {"kueue": kueue}, "workloads": workloads})
}

fn trace(scenario: &Value) -> Vec<TraceEvent> {
    let built = Scenario::parse(&scenario.to_string()).unwrap().build().unwrap_or_else(|error| panic!("{error}"));
    let mut events = Vec::new();
    let mut hear = |event: TraceEvent| events.push(event);
    built.simulation.run(Key::default(), Watch { on_event: Some(&mut hear), ..Watch::default() }).unwrap();
    events
}

/// Each admission as `job second`, and each eviction as `job second cause`.
fn story(scenario: &Value) -> String {
    let line = |event: TraceEvent| {
        let start = format!("{} {:.0}", event.job.replacen("-0", "", 1), event.t_s);
        match event.event.name() {
            "dispatched" => Some(start),
            "requeued" => Some(format!("{start} {}", event.details["cause"].as_str()?)),
            "failed" => Some(format!("{start} failed")),
            _ => None,
        }
    };
    trace(scenario).into_iter().filter_map(line).collect::<Vec<_>>().join(", ")
}

fn told(queues: Value, workloads: Value) -> String {
    story(&scenario(json!({"queues": queues}), workloads))
}

#[test]
fn a_cycle_takes_one_head_from_each_queue() {
    let root = object("Cohort", "all", json!({"resourceGroups": groups(&[("any", 2)])}));
    let jobs = json!({"x": job("a", 0, 2), "a1": job("a", 1, 1), "a2": job("a", 2, 1), "b1": job("b", 3, 1)});
    assert_eq!(
        told(json!([root, queue("a", 0, json!({})), queue("b", 0, json!({}))]), jobs),
        "x 0, a1 100, b1 100, a2 200"
    );
}

#[test]
fn a_strict_head_reserves_the_quota_that_it_could_not_take_back() {
    for (owner, expected) in [
        (json!({}), "small 0, guest 2, large 102"),
        (json!({"queueingStrategy": "StrictFIFO"}), "small 0, large 100, guest 200"),
        (
            json!({"queueingStrategy": "StrictFIFO", "preemption": {"reclaimWithinCohort": "Any"}}),
            "small 0, guest 2, guest 100 InCohortReclamation, large 100, guest 200",
        ),
    ] {
        let jobs = json!({"small": job("owner", 0, 2), "large": job("owner", 1, 4), "guest": job("guest", 2, 2)});
        assert_eq!(told(json!([queue("owner", 4, owner), queue("guest", 0, json!({}))]), jobs), expected);
    }
}

#[test]
fn a_blocked_admission_is_kept_for_the_job_that_was_chosen() {
    let slow = merged(job("q", 0, 1), json!({"startup": {"init": {"time": 50}}}));
    let jobs = json!({"slow": slow, "early": job("q", 1, 1), "urgent": merged(job("q", 2, 1), json!({"priority": 9}))});
    let config = json!({"waitForPodsReady": {"timeout": "5m", "blockAdmission": true}});
    let kueue = json!({"config": config, "queues": [queue("q", 8, json!({}))]});
    assert_eq!(story(&scenario(kueue, jobs)), "slow 0, early 50, urgent 50");
}

#[test]
fn fair_sharing_preempts_as_far_as_its_strategy_allows() {
    // The first queue holds all six CPUs in three jobs. The second asks for four at once, which is above an even share.
    for (strategy, weight, expected) in [
        ("LessThanOrEqualToFinalShare", 1, 0),
        ("LessThanOrEqualToFinalShare", 2, 2),
        ("LessThanInitialShare", 1, 0),
        ("LessThanInitialShare", 2, 2),
    ] {
        let policy = json!({"preemption": {"reclaimWithinCohort": "Any"}, "fairSharing": {"weight": weight}});
        let root = object("Cohort", "all", json!({"resourceGroups": groups(&[("any", 6)])}));
        let kueue = json!({
            "config": {"fairSharing": {"preemptionStrategies": [strategy]}},
            "queues": [root, queue("a", 0, json!({})), queue("b", 0, policy)],
        });
        let jobs = json!({"a1": job("a", 0, 2), "a2": job("a", 1, 2), "a3": job("a", 2, 2), "b": job("b", 9, 4)});
        let story = story(&scenario(kueue, jobs));
        assert_eq!(story.matches("InCohortFairSharing").count(), expected, "{strategy}, {weight}: {story}");
    }
}

#[test]
fn an_inactive_queue_admits_nothing() {
    let flavor = |name, spec| object("ResourceFlavor", name, spec);
    let cohort = |name, parent: &str| object("Cohort", name, json!({"parentName": parent}));
    let plain = || queue("q", 4, json!({}));
    for (queues, expected) in [
        (json!([plain(), flavor("any", json!({}))]), "w 0"),
        (json!([plain(), flavor("other", json!({}))]), ""),
        (json!([plain(), flavor("any", json!({"topologyName": "racks"}))]), ""),
        (json!([plain(), cohort("all", "top"), cohort("top", "all")]), ""),
        (json!([queue("q", 4, json!({"stopPolicy": "Hold"}))]), ""),
    ] {
        assert_eq!(told(queues.clone(), json!({"w": job("q", 0, 1)})), expected, "{queues}");
    }
}

#[test]
fn a_job_finds_its_queue_by_namespace_and_label() {
    let local = |name| json!({"kind": "LocalQueue", "metadata": {"name": name, "namespace": "ml"}, "spec": {"clusterQueue": "q"}});
    let namespace = |team| json!({"kind": "Namespace", "metadata": {"name": "ml", "labels": {"team": team}}});
    let selective = queue("q", 2, json!({"namespaceSelector": {"matchLabels": {"team": "ml"}}}));
    let (queued, outside) = ("v 0, w 100", "v 0, w 0");
    for (label, of, more, expected) in [
        (Some("team"), "ml", [local("team"), namespace("ml")], queued),
        (Some("team"), "ml", [local("team"), namespace("sales")], ""),
        (Some("team"), "dev", [local("team"), namespace("ml")], ""),
        (Some("q"), "ml", [local("team"), namespace("ml")], ""),
        (None, "ml", [local("default"), namespace("ml")], queued),
        (None, "ml", [local("team"), namespace("ml")], outside),
        (Some("team"), "kube-system", [local("team"), namespace("ml")], outside),
    ] {
        let labels = label.map_or(json!({}), |name| json!({QUEUE_LABEL: name}));
        let one = manifest(json!({"namespace": of, "labels": labels}), 1, json!({}));
        let queues = json!([selective, more[0], more[1]]);
        assert_eq!(told(queues, json!({"v": one, "w": one})), expected, "{label:?} in {of}, {more:?}");
    }
}

#[test]
fn a_job_with_no_class_has_the_one_named_default() {
    let class = json!({"kind": "WorkloadPriorityClass", "metadata": {"name": "default"}, "value": 100});
    let queues = json!([class, queue("q", 2, json!({"preemption": {"withinClusterQueue": "LowerPriority"}}))]);
    let jobs = json!({"low": merged(job("q", 0, 2), json!({"priority": 10})), "plain": job("q", 5, 2)});
    assert_eq!(told(queues, jobs), "low 0, low 5 InClusterQueue, plain 5, low 105");
}

#[test]
fn each_replica_of_a_deployment_is_admitted_by_itself() {
    let mut pods = template(json!({}));
    pods["spec"]["restartPolicy"] = "Always".into();
    let service =
        json!({"queue": "q", "manifest": object("Deployment", "d", json!({"replicas": 3, "template": pods}))});
    let events = trace(&scenario(json!({"queues": [queue("q", 5, json!({}))]}), json!({"d": service})));
    assert_eq!(events.iter().filter(|event| event.event.name() == "pod_scheduled").count(), 2);
}

#[test]
fn a_pod_group_is_admitted_whole() {
    let pod = |name: &str| {
        let metadata = json!({
            "name": name,
            "labels": {QUEUE_LABEL: "q", "kueue.x-k8s.io/pod-group-name": "g"},
            "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
        });
        json!({"kind": "Pod", "metadata": metadata, "spec": template(json!({}))["spec"]})
    };
    for (cpus, pods, expected) in [(4, &["a", "b"][..], "w 0"), (3, &["a", "b"][..], ""), (4, &["a"][..], "")] {
        let group = json!({"manifest": pods.iter().map(|name| pod(name)).collect::<Value>(), "runtime": 100});
        assert_eq!(told(json!([queue("q", cpus, json!({}))]), json!({"w": group})), expected, "{cpus} CPUs, {pods:?}");
    }
}

#[test]
fn the_unscheduled_timeout_runs_only_while_a_pod_has_no_node() {
    let wait = json!({"timeout": "10m", "unscheduledTimeout": "30s", "requeuingStrategy": {"backoffLimitCount": 1}});
    let config = json!({"featureGates": {"WaitForPodsReadyUnscheduledTimeout": true}, "waitForPodsReady": wait});
    for (cpus, expected) in [(8, "w 0"), (9, "w 0, w 30 PodsReadyTimeout, w 90, w 120 failed")] {
        let kueue = json!({"config": config, "queues": [queue("q", 16, json!({}))]});
        let slow = merged(job("q", 0, cpus), json!({"startup": {"init": {"time": 60}}}));
        assert_eq!(story(&scenario(kueue, json!({"w": slow}))), expected);
    }
}

#[test]
fn a_job_that_is_admitted_in_part_runs_its_completions_in_waves() {
    // Two of its five pods fit. The last wave has one pod, and leaves quota for the other job.
    for (completions, follow, expected) in [
        (json!(5), "false", "w 0, next 200"),
        (json!(5), "true", "w 0, next 100"),
        (json!(null), "false", "w 0, next 100"),
    ] {
        let annotations = json!({"kueue.x-k8s.io/job-min-parallelism": "1", "kueue.x-k8s.io/job-completions-equal-parallelism": follow});
        let mut wide = manifest(json!({"labels": {QUEUE_LABEL: "q"}, "annotations": annotations}), 5, json!({}));
        wide["manifest"]["spec"]["completions"] = completions;
        assert_eq!(told(json!([queue("q", 4, json!({}))]), json!({"w": wide, "next": job("q", 1, 2)})), expected);
    }
}

#[test]
fn the_three_hundredth_flavor_is_tried() {
    let names: Vec<String> = (1..=300).map(|number| format!("f{number}")).collect();
    let flavors: Vec<(&str, u32)> = names.iter().map(|name| (&**name, u32::from(name == "f300"))).collect();
    let queues = json!([queue("q", 0, json!({"resourceGroups": groups(&flavors)}))]);
    let events = trace(&scenario(json!({"queues": queues}), json!({"w": job("q", 0, 1)})));
    assert_eq!(events.iter().find_map(|event| event.details.get("flavor")), Some(&json!("f300")));
}

fn with_topology(cpus: u32) -> Value {
    let levels = json!([{"nodeLabel": "topology.kubernetes.io/zone"}, {"nodeLabel": "kubernetes.io/hostname"}]);
    let flavor = object("ResourceFlavor", "any", json!({"topologyName": "zones"}));
    json!({"queues": [object("Topology", "zones", json!({"levels": levels})), flavor, queue("q", cpus, json!({}))]})
}

fn in_one_zone(pods: u32) -> Value {
    let required = json!({"kueue.x-k8s.io/podset-required-topology": "topology.kubernetes.io/zone"});
    manifest(json!({"labels": {QUEUE_LABEL: "q"}}), pods, required)
}

#[test]
fn a_job_with_quota_and_no_room_in_a_domain_waits_unadmitted() {
    let jobs = json!({"a": in_one_zone(5), "b": in_one_zone(5), "c": in_one_zone(5), "wide": in_one_zone(9)});
    for kueue in [with_topology(99), json!({})] {
        assert_eq!(story(&scenario(kueue, jobs.clone())), "a 0, b 0, c 100");
    }
}

#[test]
fn pods_are_dealt_out_over_domains() {
    let node = |id: u32| {
        let labels = [("rack".into(), (id / 2).to_string())].into();
        NodeSpec {
            name: format!("n{id}"),
            pool: 0,
            traits: Arc::new(NodeTraits { labels, ..NodeTraits::default() }),
            spare: false,
        }
    };
    let nodes = [0, 1, 2, 3].map(node);
    let layout = Layout::new(vec!["rack".into(), "kubernetes.io/hostname".into()], (0..).zip(&nodes), 4);
    for (count, compactness, expected) in [
        (3, Compactness::Required(0), Some([0, 0, 1, 2])),
        (5, Compactness::Required(0), Some([4, 1, 0, 0])),
        (8, Compactness::Required(0), None),
        (3, Compactness::Required(1), Some([0, 3, 0, 0])),
        (5, Compactness::Preferred(1), Some([4, 1, 0, 0])),
        (8, Compactness::Preferred(1), Some([4, 3, 1, 0])),
        (2, Compactness::Unconstrained, Some([0, 0, 0, 2])),
        (5, Compactness::Unconstrained, Some([0, 2, 1, 2])),
        (11, Compactness::Unconstrained, None),
    ] {
        let dealt = layout.deal(&[4, 3, 1, 2], count, compactness);
        let by_node = dealt
            .map(|all| [0, 1, 2, 3].map(|leaf| all.iter().find(|own| own.domain == leaf).map_or(0, |own| own.pods)));
        assert_eq!(by_node, expected, "{count} pods, {compactness:?}");
    }
}

fn one_of(draws: &mut Stream, choices: &[&str]) -> String {
    choices[draws.below(choices.len())].into()
}

/// Four queues of two CPUs in each of two flavors, under two cohorts with one root, and twelve jobs that each can fit.
fn random_scenario(draws: &mut Stream) -> Value {
    let mut queues = vec![
        object("Cohort", "c0", json!({"parentName": "top"})),
        object("Cohort", "c1", json!({"parentName": "top"})),
    ];
    for index in 0..4 {
        let spec = json!({
            "cohortName": format!("c{}", index % 2),
            "resourceGroups": groups(&[("x", 2), ("y", 2)]),
            "queueingStrategy": one_of(draws, &["StrictFIFO", "BestEffortFIFO"]),
            "fairSharing": {"weight": 1 + draws.below(3)},
            "flavorFungibility": {
                "whenCanBorrow": one_of(draws, &["MayStopSearch", "TryNextFlavor"]),
                "whenCanPreempt": one_of(draws, &["MayStopSearch", "TryNextFlavor"]),
            },
            "preemption": {
                "withinClusterQueue": one_of(draws, &["Never", "LowerPriority", "LowerOrNewerEqualPriority"]),
                "reclaimWithinCohort": one_of(draws, &["Never", "LowerPriority", "Any"]),
            },
        });
        queues.push(queue(&format!("q{index}"), 0, spec));
    }
    let mut config = json!({"waitForPodsReady": {"timeout": "1h", "blockAdmission": draws.below(4) == 0}});
    if draws.below(2) == 0 {
        config["fairSharing"] =
            json!({"preemptionStrategies": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]});
    }
    let workload = |index: usize| {
        let own = job(&format!("q{}", draws.below(4)), 20 * draws.below(8) as u32, 1 + draws.below(5) as u32);
        (
            format!("w{index}"),
            merged(own, json!({"priority": draws.below(3), "startup": {"init": {"time": draws.below(9)}}})),
        )
    };
    scenario(json!({"config": config, "queues": queues}), (0..12).map(workload).collect())
}

#[test]
fn no_flavor_is_used_beyond_its_quota_and_every_job_ends() {
    let mut preemptions = 0;
    for case in 0..200 {
        let scenario = random_scenario(&mut Key::default().with(case).stream());
        let (events, mut admitted) = (trace(&scenario), BTreeMap::new());
        for event in &events {
            let cpus = || scenario["workloads"][event.job.trim_end_matches("-0")]["pods"]["requests"]["cpu"].as_u64();
            match event.event.name() {
                "dispatched" => _ = admitted.insert(&event.job, (&event.details["flavor"], cpus().unwrap())),
                "requeued" | "completed" => _ = admitted.remove(&event.job),
                _ => continue,
            }
            let used = |flavor: &str| admitted.values().filter(|own| own.0 == flavor).map(|own| own.1).sum::<u64>();
            assert!(used("x") <= 8 && used("y") <= 8, "at {}: {scenario}", event.t_s);
        }
        let count = |name: &str| events.iter().filter(|event| event.event.name() == name).count();
        assert_eq!(count("completed"), 12, "{scenario}");
        preemptions += count("requeued");
    }
    assert!(preemptions > 200, "{preemptions}");
}
