//! Puts running and pending pods together into jobs, and those into as few classes and workloads as will do.

use super::owners::{AdmittingQueue, PRIORITY_LABEL, Progress, QUEUE_LABEL};
use super::pods::RunningPod;
use crate::base::dist::Dist;
use crate::base::order::Arrange;
use crate::base::time::{MINUTE, SECOND, Time, seconds};
use crate::doc::{Node, Value};
use crate::model::{Arrivals, Class, Life, Model, Owner, PlacedPod, PodSet, PodSpec, PreemptibleDaemon, SnapshotJob};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Where the scenario does not say, the median of a job's remaining time is its age, and at least this.
const LEAST_MEDIAN: Time = 30 * MINUTE;
/// One job in twenty goes on for this many times that median.
const P95_OVER_MEDIAN: f64 = 4.0;

/// What sets the jobs of one workload apart: their queue, with the namespace and the priority that it goes by.
type Grouping = Option<(AdmittingQueue, Option<String>, i64)>;

/// The dump's own clock. It was taken when its newest pod was made or started, for all that it shows.
struct Clock(Option<i64>);

impl Clock {
    fn since(&self, instants: impl Iterator<Item = Option<i64>>) -> Option<Time> {
        Some(((self.0? - instants.flatten().min()?) as Time).saturating_mul(SECOND))
    }

    fn time_run(&self, pods: &[RunningPod]) -> Option<Time> {
        let bound = pods.iter().filter(|pod| pod.node.is_some() || pod.is_displaced);
        self.since(bound.flat_map(|pod| [pod.started.or(pod.created), pod.progress.started]))
    }
}

/// Gives each workload's entry, written at `place`. `remaining` is the scenario's word on how long the jobs go on.
pub fn add(pods: Vec<RunningPod>, remaining: Option<Dist>, place: &Node, model: &mut Model) -> Vec<Node> {
    let clock = Clock(pods.iter().flat_map(|pod| [pod.created, pod.started]).flatten().max());
    let jobs = by_job(pods);
    let mut times_run: Vec<Time> =
        jobs.iter().filter(|job| job[0].ends).filter_map(|job| clock.time_run(job)).collect();
    times_run.sort_unstable();
    // A running job is half done on average, which is all there is to go by for one that has yet to start.
    let usual_length = times_run.get(times_run.len() / 2).map_or(0, |median| median.saturating_mul(2));
    let guess = |time_run: Option<Time>, progress: Progress| {
        // A Job with completions to come keeps its pace, and its next pods are where these are.
        let share_to_come = f64::from(progress.to_come) / f64::from(progress.succeeded);
        let pace = if progress.succeeded > 0 { share_to_come.max(1.0) } else { 1.0 };
        let median = (pace * seconds(time_run.unwrap_or(usual_length))).max(seconds(LEAST_MEDIAN));
        Dist::log_normal(median, P95_OVER_MEDIAN * median)
    };
    let mut workloads = BTreeMap::<Grouping, Vec<&[RunningPod]>>::new();
    for job in &jobs {
        let PodSpec { namespace, priority, .. } = &*job[0].spec;
        workloads.entry(job[0].queue.clone().map(|queue| (queue, namespace.clone(), *priority))).or_default().push(job);
    }
    let mut entries = Vec::new();
    for (grouping, jobs) in workloads {
        let mut classes = Classes { workload: model.workloads.len(), known: FxHashMap::default() };
        for pods in jobs {
            let (class, running) = classes.add(pods, model);
            let (first, time_run) = (&pods[0], clock.time_run(pods));
            if let Some(spec) = first.residents.clone() {
                model.snapshot.daemons.push(PreemptibleDaemon { name: first.name.clone(), spec, class });
                continue;
            }
            let name = first.job.as_ref().unwrap_or(&first.name);
            model.snapshot.jobs.push(SnapshotJob {
                name: format!("{}/{name}", first.spec.namespace.as_deref().unwrap_or("default")),
                class,
                age: clock.since(pods.iter().map(|pod| pod.created)).unwrap_or(0),
                time_run: time_run.unwrap_or(0),
                remaining: first.ends.then(|| remaining.clone().unwrap_or_else(|| guess(time_run, first.progress))),
                time_left: first.deadline.saturating_sub(time_run.unwrap_or(0)).min(model.end()),
                is_gated: running.is_empty() && first.is_gated,
                running,
            });
        }
        model.workloads.push(format!("cluster.running/{}", entries.len()));
        model.lives.push(Life {
            arrivals: Arrivals::At(Vec::new()),
            cpu_use: 1.0,
            memory_use: 1.0,
            exit_code: 1,
            ..Life::default()
        });
        entries.push(entry(&grouping, place));
    }
    model.snapshot.workloads = entries.len();
    model.snapshot.jobs.arrange_by_key(|job| Reverse(job.age));
    entries
}

/// The pods of each job.
fn by_job(pods: Vec<RunningPod>) -> Vec<Vec<RunningPod>> {
    let (mut jobs, mut known) = (Vec::<Vec<RunningPod>>::new(), FxHashMap::default());
    for pod in pods {
        let of_owner =
            pod.job.clone().map(|name| *known.entry((pod.spec.namespace.clone(), name)).or_insert(jobs.len()));
        match of_owner.and_then(|job| jobs.get_mut(job)) {
            Some(job) => job.push(pod),
            None => jobs.push(vec![pod]),
        }
    }
    jobs
}

/// A pod set in brief.
#[derive(PartialEq, Eq, Hash)]
struct Outline {
    spec: *const PodSpec,
    owner: Owner,
    count: u32,
}

/// The classes of one workload.
struct Classes {
    workload: usize,
    known: FxHashMap<Vec<Outline>, u32>,
}

impl Classes {
    /// Gives a job's class, and those of its pods that have a node.
    fn add(&mut self, pods: &[RunningPod], model: &mut Model) -> (u32, Vec<PlacedPod>) {
        let (mut outlines, mut firsts, mut running) = (Vec::<Outline>::new(), Vec::new(), Vec::new());
        for pod in pods {
            let (spec, owner) = (Arc::as_ptr(&pod.spec), pod.replaced_by);
            let set = outlines.iter().position(|set| set.spec == spec && set.owner == owner).unwrap_or_else(|| {
                outlines.push(Outline { spec, owner, count: 0 });
                firsts.push(pod);
                outlines.len() - 1
            });
            running.extend(pod.node.map(|node| PlacedPod { set: set as u32, index: outlines[set].count, node }));
            outlines[set].count += 1;
        }
        let class = self.known.entry(outlines).or_insert_with_key(|outlines| {
            let set = |(number, (outline, pod)): (usize, (&Outline, &RunningPod))| PodSet {
                name: if number == 0 { "pod".into() } else { format!("pod{}", number + 1) },
                count: outline.count,
                spec: (*pod.spec).clone(),
                owner: outline.owner,
                fixed_names: outline.owner == Owner::Identity,
                ..PodSet::default()
            };
            let sets = outlines.iter().zip(firsts).enumerate().map(set).collect();
            model.classes.push(Class { workload: self.workload, sets, ..Class::default() });
            model.classes.len() as u32 - 1
        });
        (*class, running)
    }
}

/// Controllers read this as they do the entry of any workload. Its one object has the labels that name its queue.
fn entry(grouping: &Grouping, place: &Node) -> Node {
    let text = |text: &str| place.holding(Value::Quoted(text.into()));
    let labels = grouping
        .iter()
        .flat_map(|(queue, ..)| [(QUEUE_LABEL, Some(&queue.name)), (PRIORITY_LABEL, queue.priority_class.as_ref())]);
    let labels = place.map(labels.filter_map(|(key, value)| Some((key, text(value?)))));
    let object = place.map([("kind", text("RunningPods")), ("metadata", place.map([("labels", labels)]))]);
    place.map([("manifest", place.list([object]))])
}
