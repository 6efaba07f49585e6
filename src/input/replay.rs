//! `arrivals: {history: FILE}`.

use super::include::path_of;
use crate::base::limits::EVENTS;
use crate::base::text::{counted, grouped, span};
use crate::base::time::{self, DAY, HOUR, LONGEST};
use crate::doc::format::{Flag, Text};
use crate::doc::{Error, Field};
use crate::history::{self, Columns, History, Job, Size, State};
use crate::model::{GPU_NAME, Model, PodSet, Replay, Replayed, Toleration};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

/// With more sizes than this, each is rounded down to 5 bits, so that the scheduler's tables stay small.
const MOST_SIZES: usize = 20_000;

/// The jobs to replay, and the pod sets of each class that they refer to. `model` has its nodes already, and `own`
/// is what the workload's `pods` or `manifest` gives (one bare pod that asks for nothing, if it has neither).
pub fn read(arrivals: &Field, model: &Model, own: Vec<PodSet>, scale: f64) -> (Replay, Vec<Vec<PodSet>>) {
    let (file, resample) = (arrivals.get("history"), arrivals.get("resample").or(Flag, false));
    let Some(history) = open(&file, &columns(&arrivals.get("columns"))) else {
        return (Replay { jobs: [].into(), scale, resample }, vec![own]);
    };
    history.rows.warnings(&history.file).iter().for_each(|warning| file.warn(&warning.code, &warning.message));
    let mut sizes = Sizes::new(&history, &file, own, largest_node(model));
    let mut jobs = jobs(&history, arrivals, model, &mut sizes);
    let last = jobs.last().map_or(0, |job| job.at);
    if resample && last > DAY && last % DAY < 20 * HOUR {
        // The piece of a day at the end would pass for a quiet day.
        jobs.retain(|job| job.at < last - last % DAY);
    }
    let late = jobs.len() - jobs.partition_point(|job| job.at < model.horizon);
    if resample && last < 20 * HOUR {
        let length = span(time::seconds(last));
        arrivals.get("resample").warn("replay", format!("draws whole days, and the history lasts only {length}"));
    } else if !resample && late > 0 {
        let (late, enough) = (counted(late, "job"), time::format(last - last % HOUR + HOUR));
        file.warn("replay", format!("has {late} beyond the horizon; a horizon of {enough} measures all"));
    }
    if jobs.len() as f64 * scale > EVENTS.get() as f64 {
        arrivals.get("scale").invalid(format!("brings so many jobs that they make {}", EVENTS.refusal()));
    }
    (Replay { jobs: jobs.into(), scale, resample }, sizes.classes())
}

fn columns(field: &Field) -> Columns {
    field.only(Columns::KEYS);
    let mut columns = Columns::default();
    for key in Columns::KEYS {
        if let Some(Err(why)) = field.get(key).opt(Text).map(|name| columns.set(key, &name)) {
            field.get(key).invalid(why);
        }
    }
    columns
}

fn open(file: &Field, columns: &Columns) -> Option<Arc<History>> {
    let path = file.opt(Text).and(file.node()).map(path_of)?;
    let history = remembered(&path, columns).map_err(|error| match &error.problems[..] {
        [problem] if problem.line == 0 => file.invalid(problem.to_string()),
        _ => file.pass_on(error),
    });
    let history = history.ok()?;
    if history.jobs.is_empty() {
        file.invalid(format!("is a {} history, which has no jobs; `calibrate` fits figures to it", history.format));
    }
    Some(history).filter(|history| !history.jobs.is_empty())
}

/// A scenario is read again for each variant and each candidate of a search, and its histories only once.
fn remembered(path: &Path, columns: &Columns) -> Result<Arc<History>, Error> {
    type Version = (PathBuf, Columns, Option<(u64, SystemTime)>);
    const MOST: usize = 8;
    static READ: Mutex<Vec<(Version, Arc<History>)>> = Mutex::new(Vec::new());
    let stamp =
        path.metadata().ok().filter(|file| file.is_file()).and_then(|file| Some((file.len(), file.modified().ok()?)));
    let version = (std::path::absolute(path).unwrap_or_else(|_| path.into()), columns.clone(), stamp);
    let mut read = READ.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, history)) = read.iter().find(|known| known.0 == version) {
        return Ok(history.clone());
    }
    let history = Arc::new(history::read(path, columns)?);
    read.truncate(MOST - 1);
    read.insert(0, (version, history.clone()));
    Ok(history)
}

/// By time. What the scenario simulates itself is taken out of the recorded time, so that it is not counted twice.
fn jobs(history: &History, arrivals: &Field, model: &Model, sizes: &mut Sizes) -> Vec<Replayed> {
    let [has_runtime, has_startup, has_crashes] = ["runtime", "startup", "crashes"].map(|key| arrivals.has_beside(key));
    let has_failures = has_crashes || model.pools.iter().any(|pool| pool.failures.is_some());
    let (first, cut_for) = (history.submissions().map_or(0.0, |ends| ends.0), history.time_cut_off());
    let held = |index: usize, job: &Job| {
        let starting = f64::from(job.startup).max(0.0) + cut_for.get(&index).unwrap_or(&0.0);
        let run = job.run.max(0.0) - if has_failures { f64::from(job.lost) } else { 0.0 };
        let is_known = job.state.got_nodes() && (!job.run.is_nan() || starting > 0.0);
        (is_known || (has_runtime && job.state != State::Withdrawn))
            .then_some(run + if has_startup { 0.0 } else { starting })
    };
    let replayed = history.jobs.iter().enumerate().filter_map(|(index, job)| {
        let [at, runtime] =
            [job.submitted - first, held(index, job)?].map(|seconds| time::from_seconds(seconds).min(LONGEST));
        Some(Replayed { at, runtime, class: sizes.class_of(job.size) })
    });
    let mut jobs: Vec<Replayed> = replayed.collect();
    jobs.sort_by_key(|job| job.at);
    let (file, all) = (arrivals.get("history"), history.jobs.len());
    if jobs.is_empty() {
        file.invalid("has no job with a run time; give the workload a `runtime`, or map a column to it");
    } else if jobs.len() < all {
        let (left, all) = (grouped((all - jobs.len()) as u64), counted(all, "job"));
        file.warn("replay", format!("{left} of its {all} never ran, and are left out"));
    }
    jobs
}

/// The CPUs, bytes of memory and GPUs of the node with most GPUs, then most CPUs.
pub fn largest_node(model: &Model) -> [f64; 3] {
    let amounts =
        model.nodes.iter().map(|node| [GPU_NAME, "cpu", "memory"].map(|name| node.traits.allocatable.get(name)));
    let [gpus, cpus, memory] =
        amounts.max().unwrap_or_default().map(|amount| amount.map_or(0.0, |&amount| amount as f64));
    [cpus / 1000.0, memory, gpus / 1000.0]
}

/// The classes of a replayed workload: one for each size of job.
struct Sizes {
    own: Vec<PodSet>,
    node: [f64; 3],
    /// Which of CPUs, memory and GPUs the history records.
    recorded: [bool; 3],
    coarse: bool,
    /// Pods and the requests of each; `None` for the workload's own pods.
    numbers: FxHashMap<Option<(u32, [i64; 3])>, u32>,
}

impl Sizes {
    fn new(history: &History, file: &Field, own: Vec<PodSet>, node: [f64; 3]) -> Self {
        let mut recorded = [0, 1, 2].map(|resource| history.jobs.iter().any(|job| job.size.amounts()[resource] > 0.0));
        if own.len() != 1 && recorded.contains(&true) {
            file.warn("replay", "has sizes, which are not used, as the manifest has several kinds of pod");
            recorded = [false; 3];
        }
        let mut sizes = Self { own, node, recorded, coarse: false, numbers: FxHashMap::default() };
        sizes.coarse = history.jobs.iter().any(|job| sizes.class_of(job.size) as usize >= MOST_SIZES);
        if sizes.coarse {
            file.warn("replay", "has so many sizes of job that each request is rounded down, by 3% at most");
        }
        sizes.numbers.clear();
        sizes
    }

    fn class_of(&mut self, size: Size) -> u32 {
        let (pods, [cpus, memory, gpus]) = (size.pods_on(self.node), size.amounts());
        let each = |total: f64| {
            let amount = (total / f64::from(pods) + 1e-6) as i64;
            if self.coarse { amount >> (amount.max(32).ilog2() - 5) << (amount.max(32).ilog2() - 5) } else { amount }
        };
        // A pod takes a part of one GPU, or whole ones.
        let gpus = gpus / f64::from(pods);
        let gpus = if gpus > 1.0 || (pods > 1 && gpus > 0.0) { gpus.round().max(1.0) } else { gpus };
        let requests = [each(cpus * 1000.0), each(memory), (gpus * 1000.0).round() as i64];
        let (key, next) = (size.is_known() && self.recorded.contains(&true), self.numbers.len() as u32);
        *self.numbers.entry(key.then_some((pods, requests))).or_insert(next)
    }

    fn classes(self) -> Vec<Vec<PodSet>> {
        let mut classes = vec![self.own.clone(); self.numbers.len().max(1)];
        for ((pods, requests), number) in self.numbers.into_iter().filter_map(|(size, number)| Some((size?, number))) {
            let set = &mut classes[number as usize][0];
            set.count = pods;
            // The jobs did run, so those with GPUs had the toleration that goes with them.
            if set.spec.bare && requests[2] > 0 {
                set.spec.rules.tolerations.push(Toleration { key: GPU_NAME.into(), ..Toleration::default() });
            }
            for ((name, amount), _) in
                ["cpu", "memory", GPU_NAME].into_iter().zip(requests).zip(self.recorded).filter(|pair| pair.1)
            {
                let spec = &mut set.spec;
                let containers = spec.containers.iter_mut().chain(&mut spec.init_containers);
                let lists = containers.flat_map(|container| [&mut container.requests, &mut container.limits]);
                lists.chain([&mut spec.own_requests, &mut spec.own_limits]).for_each(|list| _ = list.remove(name));
                if let Some(main) = spec.containers.first_mut().filter(|_| amount > 0) {
                    main.requests.insert(name.into(), amount);
                }
            }
        }
        classes
    }
}
