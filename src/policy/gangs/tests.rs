//! The rig of the gang schedulers' table tests, and what must hold for all of them.

use super::{QueueClaim, fill};
use crate::base::random::{Key, Stream};
use crate::input::Scenario;
use crate::sim::{TraceEvent, Watch};
use crate::stats::Metric;
use proptest::prelude::*;
use std::collections::BTreeMap;

/// A workload of one job, which comes `at` a second and whose pods each take some of a node's 8 GPUs.
pub fn job(name: &str, [pods, gpus]: [u32; 2], at: u32, runtime: u32, more: &str) -> String {
    let pods = format!("pods: {{count: {pods}, requests: {{cpu: 1, nvidia.com/gpu: {gpus}}}}}");
    format!("{name}: {{{pods}, arrivals: {{at: [{at}]}}, runtime: {runtime}, {more}}}")
}

/// The same for a manifest. `SPEC` in it stands for the rest of a pod's spec, with a container of 8 GPUs.
pub fn manifest(name: &str, manifest: &str, at: u32, runtime: u32) -> String {
    let manifest =
        manifest.replace("SPEC", "containers: [{name: a, image: 'a:1', resources: {limits: {nvidia.com/gpu: 8}}}]");
    format!("{name}: {{manifest: {manifest}, arrivals: {{at: [{at}]}}, runtime: {runtime}}}")
}

/// The nodes are in the zones `a` and `b` by turns.
pub fn scenario(scheduler: &str, nodes: u32, workloads: &[String]) -> Scenario {
    let pool = format!("{{count: {nodes}, zones: [a, b], allocatable: {{cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}}}");
    let text = format!(
        "{{horizon: 1h, warmup: 0s, overtime: 30d, cluster: {{pools: {{gpu: {pool}}}}}, scheduler: {scheduler}, workloads: {{{}}}}}",
        workloads.join(", ")
    );
    Scenario::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

/// The trace, and the jobs that did not finish.
pub fn run(scenario: &Scenario, seed: u64) -> (Vec<TraceEvent>, f64) {
    let simulation = scenario.build_for_figures().unwrap_or_else(|error| panic!("{error}")).simulation;
    let mut events = Vec::new();
    let watch = Watch { on_event: Some(&mut |event| events.push(event)), ..Watch::default() };
    let unfinished = simulation.run(Key::of_replication(seed, 0), watch).unwrap().cluster.get(Metric::JobsUnfinished);
    (events, unfinished)
}

/// Each time that a job became ready, in order, as in `low 0, high 10, low 60`.
pub fn starts(scenario: &Scenario) -> String {
    let ready = run(scenario, 1).0.into_iter().filter(|event| event.event.name() == "ready");
    ready.map(|event| format!("{} {:.0}", event.job.trim_end_matches("-0"), event.t_s)).collect::<Vec<_>>().join(", ")
}

/// All that is said of a scenario while it is read.
pub fn remarks(scenario: &Scenario) -> String {
    match scenario.build_for_figures() {
        Ok(built) => built.warnings.iter().map(|warning| format!("{}\n", warning.message)).collect(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn what_one_claim_cannot_take_goes_to_the_others_by_weight() {
    let mut claims = [(10.0, 1.0), (100.0, 1.0), (100.0, 2.0), (100.0, 0.0)].map(|(most, weight)| QueueClaim {
        has: 0.0,
        most,
        weight,
    });
    assert_eq!((fill(100.0, &mut claims), claims.map(|claim| claim.has.round())), (0.0, [10.0, 30.0, 60.0, 0.0]));
    assert_eq!(fill(150.0, &mut claims).round(), 40.0);
}

#[test]
fn a_gang_waits_for_pods_that_are_being_deleted_and_evicts_no_more() {
    let low = |name, at| job(name, [1, 8], at, 1000, "priority: 1, teardown: 30s");
    let workloads = [low("old", 0), low("young", 1), job("high", [1, 8], 10, 50, "priority: 90")];
    let volcano = "{volcano: {config: {actions: 'allocate, preempt', tiers: [{plugins: [{name: priority}, {name: predicates}]}]}}}";
    assert_eq!(starts(&scenario("kai", 2, &workloads)), "old 0, young 1, high 40, young 90");
    let story = starts(&scenario(volcano, 2, &workloads));
    assert!(["old", "young"].iter().any(|victim| story == format!("old 0, young 1, high 40, {victim} 90")), "{story}");
}

fn random_workloads(draws: &mut Stream, gpus: &[u32], more: impl Fn(&mut Stream) -> String) -> Vec<String> {
    let workload = |number| {
        let (pods, gpus) = (1 + draws.below(3), gpus[draws.below(gpus.len())]);
        let life = "arrivals: {perHour: 12}, runtime: {exponential: {mean: 10m}}";
        format!(
            "w{number}: {{pods: {{count: {pods}, requests: {{cpu: 1, nvidia.com/gpu: {gpus}}}}}, {life}, {}}}",
            more(draws)
        )
    };
    (0..4).map(workload).collect()
}

proptest! {
    #![proptest_config(crate::base::seeded(12))]

    /// Where each pod takes a whole node, the choice of node cannot matter. kube-scheduler's queue is other code.
    #[test]
    fn jobs_start_when_they_would_as_gangs_under_kube_scheduler(seed: u64) {
        let workloads = random_workloads(&mut Key::of_replication(seed, 1).stream(), &[8], |_| "gang: true".into());
        let starts = |scheduler| {
            let events = run(&scenario(scheduler, 12, &workloads).set("overtime", "0s").unwrap(), seed).0;
            let ready = events.into_iter().filter(|event| event.event.name() == "ready");
            ready.map(|event| (event.job, event.t_s)).collect::<BTreeMap<_, _>>()
        };
        let volcano = "{volcano: {config: {actions: allocate, tiers: [{plugins: [{name: gang}, {name: predicates}]}]}}}";
        prop_assert_eq!(starts(volcano), starts("kube"));
        prop_assert_eq!(starts("kai"), starts("kube"));
    }

    #[test]
    fn under_evictions_all_jobs_end_and_each_gang_first_starts_whole(seed: u64) {
        let more = |draws: &mut Stream| {
            let (priority, queue, teardown) = (10 * draws.below(4), ["a", "b"][draws.below(2)], 20 * draws.below(2));
            format!("priority: {priority}, queue: {queue}, teardown: {teardown}, checkpoint: {{every: 1m}}")
        };
        let workloads = random_workloads(&mut Key::of_replication(seed, 1).stream(), &[1, 2, 4, 8], more);
        let workloads: Vec<String> = workloads.iter().map(|text| text.replace("perHour: 12", "at: [0, 7, 60, 300, 301, 900]")).collect();
        let resources = "{gpu: {quota: 16, limit: -1, overQuotaWeight: 1}, cpu: {quota: -1, limit: -1}}";
        let queues = |api: &str, spec: &str| {
            ["a", "b"].map(|name| format!("{{apiVersion: {api}, kind: Queue, metadata: {{name: {name}}}, spec: {spec}}}")).join(", ")
        };
        let plugins = "[{name: priority}, {name: gang, enablePreemptable: false}, {name: predicates}]}, {plugins: [{name: proportion}]";
        for scheduler in [
            format!("{{kai: {{queues: [{}]}}}}", queues("scheduling.run.ai/v2", &format!("{{resources: {resources}}}"))),
            format!(
                "{{volcano: {{config: {{actions: 'allocate, preempt, reclaim', tiers: [{{plugins: {plugins}}}]}}, queues: [{}]}}}}",
                queues("scheduling.volcano.sh/v1beta1", "{weight: 1}")
            ),
        ] {
            let (events, unfinished) = run(&scenario(&scheduler, 6, &workloads), seed);
            prop_assert_eq!(unfinished, 0.0, "{}", scheduler);
            let mut first_bindings = BTreeMap::<_, BTreeMap<_, f64>>::new();
            for event in events.into_iter().filter(|event| event.event.name() == "pod_scheduled") {
                first_bindings.entry(event.job).or_default().entry(event.pod).or_insert(event.t_s);
            }
            prop_assert!(first_bindings.values().all(|pods| pods.values().all(|time| Some(time) == pods.values().next())));
        }
    }
}
