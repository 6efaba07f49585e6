//! `arrivals: {history: FILE}`.

mod files;
mod hardware;
mod selection;
mod sizes;

pub use files::Loan;
pub use hardware::{Hardware, amount};

use crate::base::limits::EVENTS;
use crate::base::order::Arrange;
use crate::base::text::{counted, grouped, span};
use crate::base::time::{self, DAY, HOUR, LONGEST, Time};
use crate::doc::Field;
use crate::doc::format::Flag;
use crate::history::{History, LoggedJob, State};
use crate::model::{Arrivals, Model, Pieces, PodSet, Replay, Replayed};
use selection::Selection;
use sizes::Sizes;

const WEEK: Time = 7 * DAY;
/// A history of at least this many weeks is resampled by weeks, and a shorter one by days.
const FEWEST_WEEKS: u64 = 4;
/// A day or a week that lacks no more than this counts as whole.
const NEARLY: Time = 4 * HOUR;

/// Whether a history whose jobs came over this many seconds is resampled by weeks.
pub fn has_weeks_to_draw(seconds: f64) -> bool {
    time::from_seconds(seconds).saturating_add(NEARLY) / WEEK >= FEWEST_WEEKS
}

/// The jobs to replay, and the pod sets of each class that they refer to. `model` has its nodes already, and `own`
/// is what the workload's `pods` or `manifest` gives (one bare pod that asks for nothing, if it has neither).
pub fn read(arrivals: &Field, model: &Model, own: Vec<PodSet>, scale: f64) -> (Replay, Vec<Vec<PodSet>>) {
    let file = arrivals.get("history");
    let resample = arrivals.get("resample").or(Flag, false);
    let selection = Selection::read(&arrivals.get("only"));
    let Some(opened) = files::open(&file, &arrivals.get("columns")) else { return (Replay::default(), vec![own]) };
    let history = &opened.history;
    let chosen = selection.apply(history, &arrivals.get("only"));
    let (first, last) = history.window().unwrap_or((history.end, history.end));
    let length = time::from_seconds(last - first).min(LONGEST);
    let holding = Holding::new(history, arrivals, model);
    let source = history.end.to_bits() ^ history.jobs.len() as u64;
    // Several workloads may share a history, and one warning is enough.
    if !model.lives.iter().any(|life| matches!(&life.arrivals, Arrivals::Replay(other) if other.source == source)) {
        opened.warnings.iter().for_each(|warning| file.warn(&warning.code, &warning.message));
        holding.warn_of_jobs_left_out(history, &file);
    }
    let mut sizes = Sizes::new(history, &chosen, &file, own, Hardware::of(model));
    let mut jobs = Vec::new();
    let mut inherited = Vec::new();
    for &index in &chosen {
        let job = &history.jobs[index as usize];
        let Some(held) = holding.seconds(index as usize, job) else { continue };
        let span = |seconds: f64| time::from_seconds(seconds).min(LONGEST);
        if !job.inherited {
            jobs.push(Replayed { at: span(job.submitted - first), runtime: span(held), class: sizes.class_of(job) });
        } else if let Some((at, left)) = state_at(job, held, first).filter(|_| !resample) {
            inherited.push((job.submitted, Replayed { at, runtime: span(left), class: sizes.class_of(job) }));
        }
    }
    let pieces = resample.then(|| cut_into_pieces(&mut jobs, length, first - history.monday()));
    jobs.sort_by_key(|job| job.at);
    inherited.arrange_by(|a, b| b.1.at.cmp(&a.1.at).then(a.0.total_cmp(&b.0)));
    let late = jobs.len() - jobs.partition_point(|job| job.at < model.horizon);
    if resample && length + NEARLY < DAY {
        let length = span(time::seconds(length));
        arrivals.get("resample").warn("replay", format!("draws whole days, and the history lasts only {length}"));
    } else if !resample && late > 0 {
        let (late, enough) = (counted(late, "job"), time::format(length - length % HOUR + HOUR));
        file.warn("replay", format!("has {late} beyond the horizon; a horizon of {enough} measures all"));
    }
    if jobs.len() as f64 * scale > EVENTS.get() as f64 {
        arrivals.get("scale").invalid(format!("brings so many jobs that they make {}", EVENTS.refusal()));
    }
    let inherited = inherited.into_iter().map(|(_, job)| job).collect();
    (Replay { jobs: jobs.into(), inherited, scale, pieces, source }, sizes.classes())
}

/// For a job from before `opening` that was still there: how long before time 0 it is submitted, and the seconds that
/// it has left. Those that were running come a tick before those that were waiting, and so get their nodes first.
fn state_at(job: &LoggedJob, held: f64, opening: f64) -> Option<(Time, f64)> {
    let done = opening - job.held_from();
    match () {
        () if job.submitted > opening => None,
        () if !job.state.got_nodes() || done < 0.0 => Some((1, held)),
        () => (held > done).then_some((2, held - done)),
    }
}

/// Cuts the history into whole weeks or days, counted back from its end, and drops what is left over at its start.
/// Each piece is turned so that it begins on a Monday or at midnight. `phase` is the seconds from a Monday to time 0.
fn cut_into_pieces(jobs: &mut Vec<Replayed>, length: Time, phase: f64) -> Pieces {
    let piece = if has_weeks_to_draw(time::seconds(length)) { WEEK } else { DAY };
    let count = ((length + NEARLY) / piece).max(1);
    let dropped = (length + 1).saturating_sub(count * piece);
    let turn = time::from_seconds(phase.rem_euclid(time::seconds(piece))) + dropped;
    jobs.retain(|job| job.at >= dropped);
    for job in jobs {
        let at = job.at - dropped;
        job.at = at - at % piece + (at + turn) % piece;
    }
    Pieces { length: piece, count }
}

/// How long jobs hold their nodes. What the scenario simulates itself is taken out of the recorded time, so that it
/// is not counted twice.
struct Holding {
    has_runtime: bool,
    has_startup: bool,
    has_failures: bool,
    cut_for: rustc_hash::FxHashMap<usize, f64>,
}

impl Holding {
    fn new(history: &History, arrivals: &Field, model: &Model) -> Self {
        Self {
            has_runtime: arrivals.has_beside("runtime"),
            has_startup: arrivals.has_beside("startup"),
            has_failures: arrivals.has_beside("crashes") || model.pools.iter().any(|pool| pool.failures.is_some()),
            cut_for: history.time_cut_off(),
        }
    }

    fn warn_of_jobs_left_out(&self, history: &History, file: &Field) {
        let arrivals = history.jobs.iter().enumerate().filter(|(_, job)| !job.inherited);
        let all = arrivals.clone().count();
        let left_out = arrivals.filter(|(index, job)| self.seconds(*index, job).is_none()).count();
        if left_out == all && all > 0 {
            file.invalid("has no job with a run time; give the workload a `runtime`, or map a column to it");
        } else if left_out > 0 {
            let all = counted(all, "job");
            file.warn("replay", format!("{} of its {all} never ran, and are left out", grouped(left_out as u64)));
        }
    }

    /// `None` for a job that cannot be replayed.
    fn seconds(&self, index: usize, job: &LoggedJob) -> Option<f64> {
        let starting = f64::from(job.startup).max(0.0) + self.cut_for.get(&index).unwrap_or(&0.0);
        let run = job.run.max(0.0) - if self.has_failures { f64::from(job.lost) } else { 0.0 };
        let is_known = job.state.got_nodes() && (!job.run.is_nan() || starting > 0.0);
        let is_given = self.has_runtime && job.state != State::Withdrawn;
        (is_known || is_given).then_some(run + if self.has_startup { 0.0 } else { starting })
    }
}
