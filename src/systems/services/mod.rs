//! Services under load: Deployments and StatefulSets whose replicas come and go, their rollouts, their traffic, and the
//! HorizontalPodAutoscaler (Kubernetes v1.34).
//!
//! Each replica is a job of one pod. So queues admit replicas one by one, and a job's time to ready is a replica's.

mod books;
mod controller;
mod demand;
mod deployment;
mod fleet;
mod hpa;
mod knobs;
mod replica;
mod running;
mod service;
mod stateful_set;
#[cfg(test)]
mod tests;
mod traps;

use crate::api::{Context, Controller, ControllerEntry, ControllerSetup, FileKey, Interests, JobRole, System};
use crate::base::quantity::Quantity;
use crate::base::random::Key;
use crate::base::text::{counted, rounded};
use crate::base::time::{self, NEVER};
use crate::doc::{Field, KeyPath};
use crate::model::Model;
use crate::policy::attached::attached;
use deployment::Strategy;
use hpa::{Hpa, Settings, Target};
use service::{Kind, Service};

const HPA: &str = "HorizontalPodAutoscaler";

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    files: &[FileKey::new("autoscalers", &[HPA])],
    metrics: books::METRICS,
    knobs: knobs::KNOBS,
    charts: books::CHARTS,
    ..System::named("hpa")
};

struct Services {
    all: Vec<Service>,
    /// By workload, its place in `all`.
    of_workload: Vec<Option<usize>>,
    /// The entries and the autoscalers of the services that have traffic.
    loaded: Vec<KeyPath>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let section = context.controllers.get(SYSTEM.name);
    section.only(hpa::KEYS);
    let autoscalers = attached(context, &section.get("autoscalers"), HPA, "spec.scaleTargetRef");
    // Its flags are listed only where they act, so that they make no other key's short name ambiguous.
    let settings = Settings::read(&if autoscalers.iter().any(Option::is_some) { section } else { section.unlisted() });
    let mut services = Services { all: Vec::new(), of_workload: Vec::new(), loaded: Vec::new() };
    for (workload, autoscaler) in autoscalers.iter().enumerate() {
        let service = Service::read(context, workload, autoscaler.as_ref(), settings);
        if service.as_ref().is_some_and(|service| service.demand.is_some()) {
            services.loaded.extend(autoscaler.iter().chain([&context.workloads[workload].field]).map(Field::path));
        }
        services.of_workload.push(service.is_some().then_some(services.all.len()));
        services.all.extend(service);
    }
    (!services.all.is_empty()).then(|| Box::new(services) as _)
}

impl ControllerSetup for Services {
    fn name(&self) -> &'static str {
        "service"
    }

    fn governs(&self, workload: usize) -> bool {
        self.of_workload[workload].is_some()
    }

    fn interests(&self) -> Interests {
        Interests { jobs: JobRole::Watcher, ..Interests::NONE }
    }

    fn start<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(controller::Dispatcher::new(self, model, key)))
    }

    fn offers(&self) -> &[KeyPath] {
        &self.loaded
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        let Some(place) = workload.and_then(|workload| self.of_workload[workload]) else { return Vec::new() };
        let service = &self.all[place];
        let mut lines =
            vec![format!("Each replica is a job. It starts with {}.", counted(service.replicas as usize, "replica"))];
        lines.extend(service.demand.iter().map(|demand| format!("Demand peaks at {} cores.", rounded(demand.peak()))));
        lines.extend(service.hpa.as_ref().map(describe_autoscaler));
        lines.extend((service.rollouts.after(service.start) != NEVER).then(|| describe_rollout(service)));
        lines
    }
}

fn describe_autoscaler(hpa: &Hpa) -> String {
    let target = |metric: &hpa::CpuMetric| match metric.target {
        Target::Utilization(percent) => format!(", for a CPU use of {percent}% of the requests"),
        Target::AverageValue(value) => format!(", for a CPU use of {} a pod", Quantity::from_milli(value)),
    };
    let targets: String = hpa.metrics.iter().map(target).collect();
    let [up, down] = hpa.windows().map(time::format);
    format!(
        "It is scaled from {} to {} replicas{targets}. It waits {up} to grow and {down} to shrink.",
        hpa.min, hpa.max
    )
}

fn describe_rollout(service: &Service) -> String {
    match service.kind {
        Kind::Deployment(Strategy::Recreate) => {
            "A rollout deletes all pods, and makes new ones once they are gone.".into()
        }
        Kind::Deployment(strategy) => format!(
            "At that size a rollout may add {} and have {} unavailable.",
            counted(strategy.surge(service.replicas) as usize, "pod"),
            strategy.unavailable(service.replicas)
        ),
        Kind::StatefulSet(_) => "A rollout replaces one pod at a time, from the highest ordinal down.".into(),
    }
}
