//! Which workloads are services whose replicas come and go, and what a scenario says of each.

use super::demand::Demand;
use super::deployment::Strategy;
use super::hpa::{Hpa, Settings, Target};
use super::stateful_set::StatefulSet;
use crate::api::{Context, WorkloadSource};
use crate::base::time::{MINUTE, NEVER, SECOND, Time, next_tick};
use crate::doc::Field;
use crate::doc::format::{COUNT, Duration, Flag};
use crate::model::{Arrivals, Replicated, Serving};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Deployment(Strategy),
    StatefulSet(StatefulSet),
}

/// When a service gets a new revision. Times count from the scenario's time 0.
#[derive(Default)]
pub struct Rollouts {
    /// Sorted.
    at: Vec<Time>,
    every: Option<Time>,
    /// Whether no node has a new revision's images.
    pub has_new_images: bool,
}

impl Rollouts {
    fn read(field: &Field) -> Self {
        field.only(&["at", "every", "newImage"]);
        let mut at: Vec<Time> = field.get("at").unlisted().items().iter().map(|time| time.need(Duration)).collect();
        at.sort_unstable();
        let every = field.get("every").opt(Duration);
        if every.is_some_and(|every| every < MINUTE) {
            field.get("every").invalid("should be at least 1m");
        } else if every.is_none() && !field.get("at").exists() {
            field.missing("needs `at` or `every`, as in {at: [1h]}");
        }
        Self { at, every, has_new_images: field.get("newImage").or(Flag, true) }
    }

    /// The first one later than `time`.
    pub fn after(&self, time: Time) -> Time {
        let listed = self.at.get(self.at.partition_point(|&at| at <= time)).copied().unwrap_or(NEVER);
        self.every.map_or(listed, |every| listed.min(next_tick(every, every, time + 1)))
    }
}

pub struct Service {
    pub name: String,
    pub workload: usize,
    pub class: u32,
    /// When it is made, from the scenario's time 0.
    pub start: Time,
    pub kind: Kind,
    pub replicas: u32,
    pub min_ready: Time,
    pub demand: Option<Demand>,
    pub rollouts: Rollouts,
    pub hpa: Option<Hpa>,
}

impl Service {
    /// None if the workload's replicas stay as they are. `autoscaler` is the object that names it.
    pub fn read(
        context: &mut Context,
        workload: usize,
        autoscaler: Option<&Field>,
        settings: Settings,
    ) -> Option<Self> {
        let source = &context.workloads[workload];
        let (traffic, rollouts) = (source.field.get("traffic"), source.field.get("rollouts"));
        let demand = traffic.section(Demand::read);
        let planned = rollouts.section(Rollouts::read);
        if demand.is_none() && planned.is_none() && autoscaler.is_none() {
            read_fixed(context, workload);
            return None;
        }
        let start = match start(context, workload) {
            Ok(start) => start,
            Err(why) => {
                let keys = [traffic, rollouts].into_iter().filter(Field::exists);
                keys.for_each(|key| key.invalid(format!("needs {why}")));
                if let Some(object) = autoscaler {
                    let message = format!("is simulated only with {why}; the workload keeps its `replicas`");
                    object.unsimulated(object.kind(), format!("the {} {message}", object.kind()));
                }
                return None;
            }
        };
        let (set, object) = (&context.sets(workload)[0], source.objects.first());
        let main = set.spec.main_container().map_or("", |container| &container.name);
        let service = Self {
            name: context.model.workloads[workload].clone(),
            workload,
            class: context.model.classes_of(workload).start as u32,
            start,
            kind: kind(object, planned.is_some()),
            replicas: set.count,
            min_ready: object.map_or(0, |object| object.at("spec.minReadySeconds").or(COUNT, 0) as Time * SECOND),
            hpa: autoscaler.map(|object| Hpa::read(object, settings, main)),
            rollouts: planned.unwrap_or_default(),
            demand,
        };
        Some(service.install(context))
    }

    /// Makes each replica a job of the model.
    fn install(mut self, context: &mut Context) -> Self {
        let has_traffic = self.demand.is_some();
        let mut metrics = self.hpa.iter().flat_map(|hpa| &hpa.metrics);
        let scales_by_utilization = metrics.any(|metric| matches!(metric.target, Target::Utilization(_)));
        let replicated = Replicated { replicas: self.replicas, has_traffic, scales_by_utilization };
        context.all_sets_mut(self.workload).for_each(|set| set.count = 1);
        let life = &mut context.model.lives[self.workload];
        life.arrivals = Arrivals::At(vec![self.start; self.first_replicas() as usize]);
        life.serving = Serving::ByJob(replicated);
        if has_traffic {
            life.cpu_use = 0.0;
        }
        super::traps::warn(&self, context);
        if let Some(hpa) = self.hpa.as_mut().filter(|_| !has_traffic) {
            hpa.metrics.clear();
        }
        self
    }

    /// How many replicas are made at once at its start.
    pub fn first_replicas(&self) -> u32 {
        if matches!(self.kind, Kind::StatefulSet(set) if set.is_ordered) { 1 } else { self.replicas }
    }
}

fn kind(object: Option<&Field>, has_rollouts: bool) -> Kind {
    match object {
        Some(object) if object.kind() == "StatefulSet" => {
            Kind::StatefulSet(StatefulSet::read(&object.get("spec"), has_rollouts))
        }
        Some(object) if has_rollouts => {
            object.not_simulated("spec.paused", "the rollouts go ahead");
            Kind::Deployment(Strategy::read(&object.at("spec.strategy")))
        }
        _ => Kind::Deployment(Strategy::USUAL),
    }
}

/// When the service is made, or what the workload lacks to be one.
fn start(context: &Context, workload: usize) -> Result<Time, &'static str> {
    let (source, life) = (&context.workloads[workload], &context.model.lives[workload]);
    let kinds: Vec<&str> = source.objects.iter().map(Field::kind).collect();
    match (&kinds[..], context.sets(workload), &life.arrivals) {
        ([] | ["Deployment" | "StatefulSet"], [set], Arrivals::At(times)) if life.is_service() && times.len() == 1 => {
            match () {
                () if set.count == 0 => Err("at least one replica"),
                () if set.gang.is_some() => Err("pods that are no gang"),
                () if kinds == ["StatefulSet"] && is_queued(context, source) => Err("a StatefulSet outside a queue"),
                () => Ok(times[0]),
            }
        }
        ([] | ["Deployment" | "StatefulSet"], [_], _) => Err("a service that is made once, with no `runtime`"),
        _ => Err("one Deployment or StatefulSet that has replicas (pick it with `select`), or `pods`"),
    }
}

/// Whether its pods wait in a queue before they are scheduled.
fn is_queued(context: &Context, source: &WorkloadSource) -> bool {
    let is_labelled = |object: &Field| {
        let labels = ["metadata.labels", "spec.template.metadata.labels"].map(|path| object.unlisted().at(path));
        labels.iter().any(|labels| labels.get(QUEUE_LABEL).exists())
    };
    let is_listed = context.controllers.unlisted().get("kueue").is_written();
    is_listed || source.field.get("queue").exists() || source.objects.iter().any(is_labelled)
}

/// The pods of a Deployment that never changes still work each by itself.
fn read_fixed(context: &mut Context, workload: usize) {
    let is_deployment = matches!(&context.workloads[workload].objects[..], [object] if object.kind() == "Deployment");
    let has_several = matches!(context.sets(workload), [set] if set.count > 1 && set.gang.is_none());
    let life = &mut context.model.lives[workload];
    if is_deployment && has_several && life.is_service() {
        life.serving = Serving::ByPod;
    }
}
