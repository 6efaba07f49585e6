//! The one way in which studies run replications: in parallel, in order, saved as they complete, and until cancelled.
//!
//! A study that is run again takes the same steps, finds its saved replications, and so ends with the same bytes.

pub mod record;
mod threads;

pub use threads::on_threads;

use crate::base::random::Key;
use crate::doc::Error;
use crate::report::{Folder, Journal};
use crate::sim::{Outcome, Simulation, Stop, Watch};
use crate::stats::{Curve, Replication, Scope};
use rayon::prelude::*;
use record::{Decoder, Encoder, RunId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Curves over time are kept of this many replications of a simulation, from the first.
pub const WITH_CURVES: u64 = 32;

/// Where a replication is abandoned as hopeless.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Caps {
    pub events: Option<u64>,
    /// Jobs that have never been ready.
    pub backlog: Option<u64>,
}

/// Threads may share it. The default one saves nothing and is never cancelled.
pub struct Runner {
    cancel: &'static AtomicBool,
    tick: Box<dyn Fn() + Send + Sync>,
    used: AtomicUsize,
    saved: Option<Mutex<Saved>>,
}

struct Saved {
    journal: Journal,
    encoder: Encoder,
    /// What an earlier run saved, and has not been asked for yet. None stands for an abandoned replication.
    found: FxHashMap<RunId, Option<Replication>>,
    failure: Option<Error>,
}

impl Default for Runner {
    fn default() -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self { cancel: &NEVER, tick: Box::new(|| ()), used: AtomicUsize::new(0), saved: None }
    }
}

impl Runner {
    /// Saves each replication in the folder, and goes on from those that it holds already.
    pub fn saving_in(folder: &mut Folder) -> Result<Self, Error> {
        let mut found = FxHashMap::default();
        let mut decoder = Decoder::default();
        // A record that cannot be read is run again.
        let journal = Journal::open(folder, |record| found.extend(decoder.decode(record).ok().flatten()))?;
        let saved = Saved { journal, encoder: Encoder::default(), found, failure: None };
        Ok(Self { saved: Some(Mutex::new(saved)), ..Self::default() })
    }

    /// Stops once `cancel` is set, and calls `tick` after each replication.
    pub fn watched(self, cancel: &'static AtomicBool, tick: impl Fn() + Send + Sync + 'static) -> Self {
        Self { cancel, tick: Box::new(tick), ..self }
    }

    /// How many replications it has given, saved and abandoned ones too.
    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    /// How many saved replications have not been asked for yet.
    pub fn in_store(&self) -> usize {
        self.with_saved(|saved| saved.found.len()).unwrap_or(0)
    }

    /// Fails once a replication could not be saved. The runner goes on unsaved, so a study may still give its answer.
    pub fn check_saved(&self) -> Result<(), Error> {
        self.with_saved(|saved| saved.failure.clone()).flatten().map_or(Ok(()), Err)
    }

    /// The numbered replications of a simulation. `name` tells it from every other simulation of the study.
    pub fn simulate(
        &self,
        name: &str,
        simulation: &Simulation,
        seed: u64,
        numbers: Range<u64>,
        caps: Caps,
    ) -> Vec<Result<Replication, Stop>> {
        let name = serde_json::json!([name, caps.events, caps.backlog]).to_string();
        self.replicate(&name, numbers, |number| self.play(simulation, seed, number, caps))
    }

    /// The numbered replications of anything. `name` tells it from all else that the study runs.
    pub fn replicate(
        &self,
        name: &str,
        numbers: Range<u64>,
        run: impl Fn(u64) -> Result<Replication, Stop> + Sync,
    ) -> Vec<Result<Replication, Stop>> {
        self.each(&numbers.collect::<Vec<_>>(), |&number, _| self.recall_or(RunId::new(name, number), || run(number)))
    }

    /// Works on the items in parallel, and gives the results in their order. It saves and counts nothing by itself.
    /// The work is handed the flag that asks it to stop.
    pub fn each<I: Sync, T: Send>(&self, items: &[I], work: impl Fn(&I, &AtomicBool) -> T + Sync) -> Vec<T> {
        self.gather(items, work)
    }

    /// Like [`Self::each`], into any collection. Into a `Result`, it starts no more work after a failure.
    pub fn gather<I: Sync, T: Send, C>(&self, items: &[I], work: impl Fn(&I, &AtomicBool) -> T + Sync) -> C
    where
        C: FromParallelIterator<T> + FromIterator<T>,
    {
        match items {
            // One item is not worth starting the threads for.
            [] | [_] => items.iter().map(|item| work(item, self.cancel)).collect(),
            // Replications differ widely in length, so each is a piece of work of its own.
            _ => items.par_iter().with_max_len(1).map(|item| work(item, self.cancel)).collect(),
        }
    }

    /// One replication: the saved one, or else that of `run`, which is then saved.
    pub fn recall_or(&self, id: RunId, run: impl FnOnce() -> Result<Replication, Stop>) -> Result<Replication, Stop> {
        if self.cancelled() {
            return Err(Stop::Cancelled);
        }
        let result = match self.with_saved(|saved| saved.found.remove(&id)).flatten() {
            Some(found) => found.ok_or(Stop::Abandoned),
            None => {
                let result = run();
                if matches!(result, Ok(_) | Err(Stop::Abandoned)) {
                    self.with_saved(|saved| saved.append(id, result.as_ref().ok()));
                }
                result
            }
        };
        if !matches!(result, Err(Stop::Cancelled)) {
            self.used.fetch_add(1, Ordering::Relaxed);
            (self.tick)();
        }
        result
    }

    /// Runs one replication of a simulation. It is neither saved nor counted.
    pub fn play(&self, simulation: &Simulation, seed: u64, number: u64, caps: Caps) -> Result<Replication, Stop> {
        let watch = Watch {
            cancel: Some(self.cancel),
            most_events: caps.events,
            most_backlog: caps.backlog,
            ..Watch::default()
        };
        let outcome = simulation.run(Key::of_replication(seed, number), watch)?;
        Ok(kept(outcome, &simulation.model.workloads, number < WITH_CURVES))
    }

    fn with_saved<T>(&self, work: impl FnOnce(&mut Saved) -> T) -> Option<T> {
        Some(work(&mut self.saved.as_ref()?.lock().expect("saving does not panic")))
    }
}

impl Saved {
    fn append(&mut self, id: RunId, run: Option<&Replication>) {
        self.failure = self.encoder.encode(id, run).iter().try_for_each(|record| self.journal.append(record)).err();
    }
}

fn kept(outcome: Outcome, workloads: &[String], with_curves: bool) -> Replication {
    let series = || outcome.series.iter();
    let curves = with_curves.then(|| {
        vec![
            Curve::new("cpu_allocation", series().map(|sample| sample.cpu)),
            Curve::new("memory_allocation", series().map(|sample| sample.memory)),
            Curve::new("gpu_allocation", series().map(|sample| sample.gpu)),
            Curve::new("backlog", series().map(|sample| sample.backlog)),
        ]
    });
    let is_kept = |curve: &Curve| with_curves || curve.name == Curve::POOL_NODES;
    let workloads = workloads.iter().zip(outcome.workloads).map(|(name, values)| Scope::workload(name, values));
    let run = Replication {
        cluster: outcome.cluster,
        scopes: workloads.chain(outcome.scopes).collect(),
        overloaded: outcome.overloaded,
        pools: outcome.pools,
        events: outcome.events,
        peak_backlog: outcome.peak_backlog,
        curves: curves.into_iter().flatten().chain(outcome.curves.into_iter().filter(is_kept)).collect(),
    };
    run.compacted()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(number: u64) -> Result<Replication, Stop> {
        if number == 2 { Err(Stop::Abandoned) } else { Ok(Replication { events: number, ..Replication::default() }) }
    }

    fn events(results: Vec<Result<Replication, Stop>>) -> Vec<Option<u64>> {
        results.into_iter().map(|result| Some(result.ok()?.events)).collect()
    }

    #[test]
    fn a_second_run_recalls_what_the_first_saved_and_runs_only_the_rest() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = Folder::claim(root.path(), "study", false).unwrap();
        Runner::saving_in(&mut folder).unwrap().replicate("a", 0..3, numbered);
        let again = Runner::saving_in(&mut folder).unwrap();
        assert_eq!(again.in_store(), 3);
        assert_eq!(events(again.replicate("b", 0..1, |n| numbered(n + 20))), [Some(20)]);
        assert_eq!(events(again.replicate("a", 0..4, |n| numbered(n + 10))), [Some(0), Some(1), None, Some(13)]);
        assert_eq!(again.used(), 5);
    }

    #[test]
    fn a_cancelled_runner_starts_nothing() {
        static CANCEL: AtomicBool = AtomicBool::new(true);
        let runner = Runner::default().watched(&CANCEL, || ());
        assert_eq!(events(runner.replicate("a", 0..2, |_| unreachable!())), [None, None]);
        assert_eq!(runner.used(), 0);
    }
}
