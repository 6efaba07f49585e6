//! For the table tests of the workload kinds: one manifest on four nodes, and what becomes of its first job.

use crate::base::random::Key;
use crate::input::Scenario;
use crate::sim::{TraceEvent, Watch};

/// `POD` in a manifest stands for this template, and `NEVER` for the same with `restartPolicy: Never`. It has no probe.
const CONTAINERS: &str = "containers: [{name: main, image: 'a:1', resources: {requests: {cpu: 1}}}]";
/// `PROBED` has a readiness probe that notices within a second.
const PROBED: &str = "{spec: {containers: [{name: main, image: 'a:1', readinessProbe: {periodSeconds: 1}}]}}";

/// At 100 s, every node is drained for a second.
pub const DRAIN: &str = "[{at: 100s, for: 1s, drain: true}]";

pub struct Story {
    scenario: Scenario,
}

impl Story {
    /// `life` has the workload's other keys. Pods prefer the pool `first`, of one node; the others are in two zones.
    pub fn new(manifest: &str, life: &str, outages: &str) -> Self {
        let manifest = manifest
            .replace("PROBED", PROBED)
            .replace("POD", &format!("{{spec: {{{CONTAINERS}}}}}"))
            .replace("NEVER", &format!("{{spec: {{restartPolicy: Never, {CONTAINERS}}}}}"));
        let size = "allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 8}";
        let spare = format!("{{count: 3, {size}, zones: [a, b], taints: [{{key: spare, effect: PreferNoSchedule}}]}}");
        let text = format!(
            "{{horizon: 3h, warmup: 0s, overtime: 0s, workloads: {{w: {{manifest: {manifest}, {life}}}}}, \
             cluster: {{outages: {outages}, pools: {{first: {{count: 1, {size}}}, spare: {spare}}}}}}}"
        );
        Self { scenario: Scenario::parse(&text).unwrap_or_else(|error| panic!("{error}")) }
    }

    /// Each event of the trace, with its time rounded down to ten seconds, which hides the phases of probes.
    pub fn events(&self) -> Vec<(u64, TraceEvent)> {
        let simulation = self.scenario.build_for_figures().unwrap_or_else(|error| panic!("{error}")).simulation;
        let mut events = Vec::new();
        let mut hear = |event: TraceEvent| events.push((event.t_s as u64 / 10 * 10, event));
        simulation.run(Key::default(), Watch { on_event: Some(&mut hear), ..Watch::default() }).unwrap();
        events
    }

    /// When the first job has an event of this name.
    pub fn times(&self, name: &str) -> Vec<u64> {
        let events = self.events().into_iter().filter(|(_, event)| event.job == "w-0" && event.event.name() == name);
        events.map(|(time, _)| time).collect()
    }

    /// The first job's requeues and its end, as in `requeued 100, failed 200`.
    pub fn fate(&self) -> String {
        let is_told = |event: &TraceEvent| {
            event.job == "w-0" && ["requeued", "failed", "completed"].contains(&event.event.name())
        };
        let told = self.events().into_iter().filter(|(_, event)| is_told(event));
        told.map(|(time, event)| format!("{} {time}", event.event.name())).collect::<Vec<_>>().join(", ")
    }

    /// Each pod set's name and count, and each pod's request of this resource, as in `head 1x500`.
    pub fn pods(&self, resource: &str) -> String {
        let model = self.scenario.build().unwrap_or_else(|error| panic!("{error}")).simulation.model;
        let sets = model.classes[0]
            .sets
            .iter()
            .map(|set| format!("{} {}x{}", set.name, set.count, set.spec.request(resource)));
        sets.collect::<Vec<_>>().join(", ")
    }

    /// Why no figures are given, or nothing.
    pub fn refusal(&self) -> String {
        self.scenario.build_for_figures().err().map(|error| error.to_string()).unwrap_or_default()
    }

    pub fn set(&self, key: &str, value: &str) -> Self {
        Self { scenario: self.scenario.set(key, value).unwrap() }
    }
}
