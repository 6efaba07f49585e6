//! A small cluster that is built in code, on which each system's table tests try it.

use crate::api::{ControllerSetup, SchedulerSetup};
use crate::base::dist::Dist;
use crate::base::random::Key;
use crate::base::time::{DAY, HOUR, SECOND};
use crate::cluster::Nodes;
use crate::model::{
    Class, Container, GPU_NAME, Life, Model, NodeSpec, NodeTraits, Per, PodSet, PodSpec, Pool, Probes, Stage,
};
use crate::policy::framework::Framework;
use crate::sim::{Simulation, TraceEvent, Watch};
use std::sync::Arc;

/// Two nodes of 128 CPUs and 8 GPUs, and one job with an hour of work whose pods each take 16 CPUs and 2 GPUs.
pub struct Rig(pub Model);

/// A stage that takes this many seconds.
pub fn stage(seconds: u64) -> Option<Stage> {
    Some(Stage {
        time: Dist::Fixed(seconds * SECOND),
        cpu_time: None,
        parallelism: 1.0,
        hang: 0.0,
        fail: 0.0,
        per: Per::Pod,
        uses: None,
    })
}

impl Rig {
    pub fn with_pods(count: u32) -> Self {
        let allocatable = [("cpu".into(), 128_000), (GPU_NAME.into(), 8000), ("pods".into(), 110)].into();
        let traits = Arc::new(NodeTraits { allocatable, ..NodeTraits::default() });
        let requests = [("cpu".into(), 16_000), (GPU_NAME.into(), 2000)].into();
        let containers = vec![Container { requests, probes: Probes::IDEAL, ..Container::default() }];
        let set = PodSet {
            name: "pod".into(),
            count,
            spec: PodSpec { containers, bare: true, ..PodSpec::default() },
            ..PodSet::default()
        };
        Self(Model {
            horizon: DAY,
            pools: vec![Pool { count: 2, nodes: vec![0, 1], ..Pool::default() }],
            nodes: ["a", "b"]
                .map(|name| NodeSpec { name: name.into(), pool: 0, traits: traits.clone(), spare: false })
                .into(),
            workloads: vec!["job".into()],
            lives: vec![Life { runtime: Some(Dist::Fixed(HOUR)), ..Life::default() }],
            classes: vec![Class { sets: vec![set], ..Class::default() }],
            ..Model::default()
        })
    }

    /// Its pods' init containers and boots take this many seconds.
    pub fn starting(mut self, init: u64, boot: u64) -> Self {
        self.0.lives[0].init = stage(init);
        self.0.lives[0].boot = stage(boot);
        self
    }

    pub fn set(&mut self) -> &mut PodSet {
        &mut self.0.classes[0].sets[0]
    }

    /// The job's first six events after its submission, as `second event, ...`.
    pub fn story(mut self, controller: impl ControllerSetup + 'static) -> String {
        self.0.index().unwrap();
        let simulation = Simulation {
            schedulers: vec![Box::new(Framework::by_default(&self.0))],
            scheduler_of: vec![0; self.0.catalog.shapes.len()],
            controllers: vec![Box::new(controller)],
            model: self.0,
        };
        let mut events = Vec::new();
        let mut hear = |event: TraceEvent| {
            if event.pod.is_none() && !matches!(event.event.name(), "submitted" | "waiting") {
                events.push(format!("{:.0} {}", event.t_s, event.event.name()));
            }
        };
        simulation.run(Key::default(), Watch { on_event: Some(&mut hear), ..Watch::default() }).unwrap();
        events[..events.len().min(6)].join(", ")
    }

    /// What the first plugin of a scheduler gives the two nodes, when the first already has one of the pods.
    pub fn scores<S: SchedulerSetup>(mut self, scheduler: impl Fn(&Model) -> S) -> Vec<f64> {
        self.0.index().unwrap();
        let (scheduler, mut nodes) = (scheduler(&self.0), Nodes::new(&self.0, true));
        let mut placer = scheduler.placer(&self.0, Key::default());
        nodes.hold(nodes.spot(0, self.0.shape(0)), self.0.shape(0));
        placer.count(0, 0, 1);
        placer.scan(&nodes, 0).scores.remove(0).1
    }
}
