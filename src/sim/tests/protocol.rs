//! Each order that a controller can give, tried by one that follows a script.

use crate::api::{
    Adoption, Controller, ControllerSetup, Interests, NodeOrder, Order, Orders, PodOrder, Submission, Trial,
};
use crate::base::random::Key;
use crate::base::time::{HOUR, MINUTE, Time};
use crate::cluster::World;
use crate::input::Scenario;
use crate::model::PlacedPod;
use crate::model::{Model, NodeSpec};
use crate::sim::{Outcome, Watch};
use crate::stats::Metric;

type Act = fn(&mut Trial, &mut Orders);

#[derive(Clone)]
struct Script(Vec<(Time, Act)>);

impl ControllerSetup for Script {
    fn name(&self) -> &'static str {
        "script"
    }

    fn governs(&self, _: usize) -> bool {
        false
    }

    fn interests(&self) -> Interests {
        Interests::NONE
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(self.clone()))
    }
}

impl Controller for Script {
    fn begin(&mut self, _: &World, orders: &mut Orders) {
        self.0.iter().for_each(|(time, _)| orders.alarm(*time));
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        self.0.remove(0).1(trial, orders);
    }
}

/// Runs for ten hours on two nodes of four GPUs. Gives the outcome, and the trace as `minute event subject node`.
fn play(more: &str, script: &[(Time, Act)]) -> (Outcome, Vec<String>) {
    let pools = "{all: {count: 2, costPerHour: 1, allocatable: {cpu: 8, nvidia.com/gpu: 4}}}";
    let scenario = format!("{{horizon: 10h, overtime: 0, cluster: {{pools: {pools}}}, {more}}}");
    let mut simulation = Scenario::parse(&scenario).unwrap().build().unwrap().simulation;
    simulation.controllers.push(Box::new(Script(script.to_vec())));
    let mut lines = Vec::new();
    let mut hear = |event: crate::sim::TraceEvent| {
        let (subject, node) = (event.pod.unwrap_or(event.job), event.node.unwrap_or_default());
        lines.push(format!("{} {} {subject} {node}", event.t_s / 60.0, event.event.name()).trim_end().to_string());
    };
    let outcome = simulation.run(Key::default(), Watch { on_event: Some(&mut hear), ..Watch::default() }).unwrap();
    (outcome, lines)
}

fn has(lines: &[String], wanted: &[&str]) {
    wanted.iter().for_each(|line| assert!(lines.iter().any(|other| other == line), "no `{line}` in {lines:#?}"));
}

fn workload(pods: u32, gpus: u32, more: &str) -> String {
    format!("workloads: {{w: {{pods: {{count: {pods}, requests: {{nvidia.com/gpu: {gpus}}}}}, {more}}}}}")
}

fn submission(name: &str, adoption: Option<Adoption>) -> Submission {
    Submission { name: name.into(), class: 0, work: Some(HOUR), age: 0, measured: true, adoption }
}

#[test]
fn a_job_that_grows_waits_for_its_new_pods_and_keeps_its_work() {
    let grow: Act = |_, orders| orders.give(0, Order::Resize { set: 0, count: 4 });
    let (outcome, lines) = play(&workload(2, 1, "runtime: 3h, startup: {boot: {time: 10m}}"), &[(70 * MINUTE, grow)]);
    has(&lines, &["10 ready w-0", "80 ready w-0", "200 completed w-0"]);
    assert_eq!(outcome.cluster[Metric::UsefulGpuHours], 2.0 + 4.0 * 2.0);
}

#[test]
fn a_service_is_retired_and_a_submitted_job_gets_its_room() {
    let submit: Act = |_, orders| orders.submit(submission("extra", None));
    let (_, lines) =
        play(&workload(2, 4, ""), &[(HOUR, submit), (2 * HOUR, |_, orders| orders.give(0, Order::Complete))]);
    has(&lines, &["60 submitted extra", "120 completed w-0", "120 ready extra", "180 completed extra"]);
}

#[test]
fn an_adopted_job_is_up_at_once_and_holds_its_quota() {
    let adopt: Act = |_, orders| {
        let running = vec![PlacedPod { set: 0, index: 0, node: 1 }, PlacedPod { set: 0, index: 1, node: 0 }];
        orders.submit(submission("old", Some(Adoption { running })));
    };
    let scenario = workload(2, 3, "runtime: 1h, arrivals: {at: [5m]}, startup: {boot: {time: 10m}}")
        + ", controllers: {kueue: {}}";
    let (_, lines) = play(&scenario, &[(0, adopt)]);
    has(
        &lines,
        &["0 pod_scheduled old-pod-0 all-1", "0 ready old", "60 completed old", "60 dispatched w-0", "70 ready w-0"],
    );
}

#[test]
fn a_declared_node_joins_takes_pods_and_is_paid_for() {
    let add: Act = |trial, orders| {
        let spec = NodeSpec { name: "new".into(), ..trial.world().nodes.spec(0).clone() };
        orders.give_node(trial.declare_node(spec), NodeOrder::Provision(30 * MINUTE));
    };
    let remove: Act = |_, orders| orders.give_node(2, NodeOrder::Remove("done"));
    let (outcome, lines) = play(&workload(3, 4, "runtime: 1h"), &[(HOUR, add), (4 * HOUR, remove)]);
    has(&lines, &["90 pod_scheduled w-0-pod-2 new", "150 completed w-0", "240 node_down  new"]);
    assert_eq!(outcome.cluster[Metric::Cost], 2.0 * 10.0 + 3.0);
}

#[test]
fn an_evicted_pod_is_replaced_but_not_on_a_cordoned_node() {
    let evict: Act = |trial, orders| {
        orders.give_node(0, NodeOrder::Cordon("test"));
        orders.give_node(1, NodeOrder::Drain("test"));
        orders.give_pod(trial.world().pod_ref(0), PodOrder::Evict("test"));
    };
    let uncordon: Act = |_, orders| orders.give_node(0, NodeOrder::Uncordon);
    let (_, lines) = play(&workload(1, 1, ""), &[(HOUR, evict), (2 * HOUR, uncordon)]);
    has(&lines, &["60 pod_unschedulable w-0-pod-0", "120 pod_scheduled w-0-pod-0 all-0", "120 ready w-0"]);
}

#[test]
fn two_schedulers_share_the_nodes() {
    let pods = |name: &str| format!("{{count: 2, schedulerName: {name}, requests: {{cpu: 1, nvidia.com/gpu: 3}}}}");
    let workloads = format!(
        "{{a: {{pods: {}, runtime: 1h}}, b: {{pods: {}, runtime: 1h, arrivals: {{at: [1m]}}}}}}",
        pods("default-scheduler"),
        pods("gpu")
    );
    let (_, lines) = play(&format!("scheduler: {{kube: {{}}, gpu: {{}}}}, workloads: {workloads}"), &[]);
    has(&lines, &["0 ready a-0", "60 ready b-0"]);
}
