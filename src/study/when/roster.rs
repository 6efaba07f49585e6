//! The jobs of a dump as a run takes them over: their classes, what they have behind them, and what is known of the rest.

use super::between;
use super::durations::{Durations, Known};
use super::lengths::{Law, Observation, plausible_laws};
use super::newcomers::{JobStream, sources};
use super::starts::{AdmissionTimes, Start};
use crate::api::{Adoption, SavedCluster, SavedJob, SavedState};
use crate::base::random::Key;
use crate::base::text::some_of;
use crate::base::time::{MINUTE, NEVER, Time};
use crate::cluster::Past;
use crate::doc::Warning;
use crate::model::{Model, NodeId, PlacedPod};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    /// [`NEVER`] for a service.
    Known(Time),
    /// By the laws of this kind of job.
    Drawn(usize),
}

/// One of the dump's jobs.
pub struct ForecastJob {
    /// What the run calls it. No two have the same.
    pub name: String,
    pub length: Length,
    /// Its class, if it is active; and that of a newcomer which takes after it, if any may.
    pub class: Option<u32>,
    pub newcomer_class: Option<u32>,
    pub past: Past,
    pub adoption: Option<Adoption>,
    /// The pods that have nodes and are still starting.
    pub starting: Vec<PlacedPod>,
    /// How long it has been ready, if it is.
    pub run: Option<Time>,
    /// It waits for its admission, or has pods that wait for nodes.
    pub is_awaited: bool,
}

pub struct ForecastJobs {
    /// By job of the dump.
    pub entries: Vec<ForecastJob>,
    /// For each workload of the scenario, its manifest and its start. Each has one class.
    pub workloads: Vec<(usize, Start)>,
    pub sources: Vec<JobStream>,
    /// By kind of job, what has been seen of its run times, until the laws are made of that.
    seen: Vec<Vec<Observation>>,
    pub laws: Vec<Vec<Law>>,
}

impl ForecastJobs {
    pub fn new(
        saved: &SavedCluster,
        now: i64,
        durations: &Durations,
        arrivals: f64,
        warnings: &mut Vec<Warning>,
    ) -> Self {
        let (jobs, sources) = (&saved.jobs, sources(&saved.jobs, now, arrivals));
        let mut is_model = vec![false; jobs.len()];
        sources.iter().flat_map(|source| &source.models).for_each(|&job| is_model[job] = true);
        let mut seen = vec![Vec::new(); saved.manifests.len()];
        jobs.iter().zip(Observation::of_each(jobs, now)).for_each(|(job, own)| seen[job.submitted_as].extend(own));
        let (mut workloads, mut numbers, mut overdue) = (Vec::new(), FxHashMap::default(), Vec::new());
        let mut entries = Vec::new();
        for ((job, name), is_model) in jobs.iter().zip(distinct_names(jobs)).zip(is_model) {
            let (known, is_active) = (durations.of(job), job.is_active() && !job.counts.is_empty());
            let run = job.start().and_then(|start| start.1).filter(|_| is_active).map(|ready| between(ready, now));
            let length = match known.runtime {
                Some(runtime) if run.is_none_or(|run| run.saturating_sub(MINUTE) <= runtime) => {
                    Length::Known(runtime.saturating_add(saved.lag))
                }
                _ if job.is_service => Length::Known(NEVER),
                given => {
                    overdue.extend(given.map(|_| name.clone()));
                    Length::Drawn(job.submitted_as)
                }
            };
            let mut class = |manifest, start| {
                *numbers.entry((manifest, start)).or_insert_with(|| {
                    workloads.push((manifest, start));
                    workloads.len() as u32 - 1
                })
            };
            entries.push(ForecastJob {
                name,
                length,
                class: is_active.then(|| class(job.manifest, start(job, known, now))),
                newcomer_class: is_model.then(|| class(job.submitted_as, Start::First)),
                past: past(job, now),
                adoption: (!job.is_waiting()).then(Adoption::default),
                starting: Vec::new(),
                run,
                is_awaited: is_active && run.is_none() && !has_all_pods(job),
            });
        }
        warnings.extend(durations.doubt(jobs));
        if !overdue.is_empty() {
            let message =
                format!("--durations is passed over for jobs that have run for longer: {}", some_of(&overdue, 5));
            warnings.push(Warning::new("overdue", message));
        }
        Self { entries, workloads, sources, seen, laws: Vec::new() }
    }

    /// Gives the model's workloads their starts, and the running pods their nodes.
    pub fn settle_in(&mut self, saved: &SavedCluster, model: &mut Model, key: Key) {
        let starts = AdmissionTimes::of(&saved.jobs);
        model.lives.iter_mut().zip(&self.workloads).for_each(|(life, workload)| life.init = starts.stage(workload.1));
        let nodes: FxHashMap<&str, NodeId> = model.nodes.iter().map(|node| &*node.name).zip(model.node_ids()).collect();
        for (entry, job) in self.entries.iter_mut().zip(&saved.jobs).filter(|own| own.0.adoption.is_some()) {
            let (mut counts, mut running) = (vec![0; job.counts.len()], Vec::new());
            for (set, &node) in job.pods.iter().filter_map(|pod| Some((pod.set, nodes.get(&*pod.node)?))) {
                running.push(PlacedPod { set, index: counts[set as usize], node });
                counts[set as usize] += 1;
            }
            if entry.run.is_none() {
                entry.starting = std::mem::take(&mut running);
            } else if counts != job.counts {
                // Its other pods are placed anew, which must not count as a start that has timed out.
                entry.past.admitted_before += std::mem::take(&mut entry.past.admitted_for);
            }
            entry.adoption = Some(Adoption { running });
        }
        if self.has_unknown_lengths() {
            self.laws = plausible_laws(std::mem::take(&mut self.seen), key.named("lengths"));
        }
    }

    pub fn has_unknown_lengths(&self) -> bool {
        let is_played = |entry: &&ForecastJob| entry.class.or(entry.newcomer_class).is_some();
        self.entries.iter().filter(is_played).any(|entry| matches!(entry.length, Length::Drawn(_)))
    }

    /// The jobs of which a forecast is made.
    pub fn awaited(&self) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(|&job| self.entries[job].is_awaited)
    }
}

fn has_all_pods(job: &SavedJob) -> bool {
    job.pods.len() as u64 >= job.counts.iter().map(|&count| u64::from(count)).sum()
}

/// Each job's own name, with its namespace and then a number where others have the same.
fn distinct_names(jobs: &[SavedJob]) -> Vec<String> {
    let mut namesakes = FxHashMap::<&str, usize>::default();
    jobs.iter().filter(|job| job.is_active()).for_each(|job| *namesakes.entry(&job.name).or_default() += 1);
    let mut uses = FxHashMap::<String, usize>::default();
    let name = |job: &SavedJob| {
        if !job.is_active() || namesakes[&*job.name] == 1 {
            return job.name.clone();
        }
        let name = format!("{}/{}", job.namespace, job.name);
        let count = uses.entry(name.clone()).or_default();
        *count += 1;
        if *count == 1 { name } else { format!("{name} ({count})") }
    };
    jobs.iter().map(name).collect()
}

fn start(job: &SavedJob, known: Known, now: i64) -> Start {
    let spent = match job.state {
        SavedState::Admitted { ready: Some(_), .. } if !has_all_pods(job) => return Start::Known(0),
        SavedState::Admitted { since, ready: None } if has_all_pods(job) => {
            between(job.pods.iter().filter_map(|pod| pod.bound).max().unwrap_or(since), now)
        }
        _ => 0,
    };
    match known.start_up {
        Some(NEVER) => Start::Known(NEVER),
        Some(whole) => Start::Known(whole.saturating_sub(spent)),
        None if spent > 0 => Start::UnderWay(spent),
        None if job.timeouts > 0 => Start::Retry,
        None => Start::First,
    }
}

fn past(job: &SavedJob, now: i64) -> Past {
    let back_at = if let SavedState::Waiting { back_at } = job.state { back_at } else { None };
    Past {
        age: between(job.created, now),
        admitted_for: job.start().map_or(0, |start| between(start.0, now)),
        admitted_before: job.admitted_before,
        timeouts: job.timeouts,
        since_timeout: job.timed_out.map(|evicted| between(evicted, now)),
        backoff_left: back_at.map_or(0, |back_at| between(now, back_at)),
        routes: job.routes.clone(),
        is_explained: job.is_waiting(),
    }
}
