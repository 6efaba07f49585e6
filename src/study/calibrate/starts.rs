//! How long starts take, from those that got ready and those that were cut off.

use super::curve::{FittedCurve, ObservedTimes};
use crate::history::{History, Spell};

/// It takes this many second attempts to tell whether a retry is faster.
const FEWEST_RETRIES: usize = 5;

pub struct Starts {
    pub curve: FittedCurve,
    /// How many starts the curve rests on, and how many of those were censored.
    pub count: usize,
    pub censored: usize,
    /// The share that was cut off, as opposed to still going on.
    pub cut_share: f64,
    /// Whether a job that was slow once is slow again.
    pub per_job: bool,
    /// If any start was cut off: a timeout that would have cut the same ones.
    pub timeout: Option<f64>,
    /// The attempts after which jobs that never got ready were given up.
    pub most_attempts: Option<usize>,
    /// First starts that were ended long before any timeout can have been up.
    pub cut_early: usize,
}

impl Starts {
    /// `None` if none of these jobs is known to have got ready.
    pub fn fit(history: &History, members: &[usize]) -> Option<Self> {
        let jobs = members.iter().map(|&index| &history.jobs[index]);
        let longest = f64::from(jobs.filter(|job| job.is_timed()).map(|job| job.startup).fold(f32::NAN, f32::max));
        if longest.is_nan() {
            return None;
        }
        let cuts_of = |index: usize| {
            let first = history.cuts.partition_point(|cut| cut.job < index);
            &history.cuts[first..first + history.cuts[first..].partition_point(|cut| cut.job == index)]
        };
        // Where the length of a cut is not on record, the timeout was at least the longest start that passed it.
        let attempts = |&index: &usize| -> Vec<Spell> {
            let job = &history.jobs[index];
            let cuts = cuts_of(index).iter().map(|cut| if cut.seconds.is_nan() { longest } else { cut.seconds });
            let last =
                (!job.startup.is_nan()).then(|| Spell { seconds: job.startup.into(), has_ended: job.is_timed() });
            cuts.map(Spell::censored).chain(last).collect()
        };
        let all: Vec<Vec<Spell>> = members.iter().map(attempts).collect();
        let per_job = is_slow_again(all.iter().map(Vec::as_slice)) == Some(true);
        let mut sample = ObservedTimes::default();
        for attempts in &all {
            let telling = most_telling(attempts);
            let used = if per_job { telling.as_slice() } else { attempts };
            used.iter().for_each(|spell| sample.add(spell.seconds, spell.has_ended));
        }
        let cut =
            members.iter().zip(&all).filter(|&(&index, _)| !cuts_of(index).is_empty() || history.jobs[index].cut_off);
        let first_cuts = cut.clone().map(|(_, attempts)| attempts[0].seconds);
        let firsts_passed = all.iter().filter_map(|attempts| attempts.first()).filter(|first| first.has_ended);
        let passed = if per_job { longest } else { firsts_passed.map(|first| first.seconds).fold(0.0, f64::max) };
        let given_up = cut.filter(|&(&index, _)| {
            let job = &history.jobs[index];
            job.cut_off || (job.state.has_ended() && job.held() == 0.0)
        });
        let cuts_in = |&index: &usize| cuts_of(index).len() + usize::from(history.jobs[index].cut_off);
        let cuts: usize = members.iter().map(cuts_in).map(|cuts| if per_job { cuts.min(1) } else { cuts }).sum();
        Some(Self {
            count: sample.len(),
            censored: sample.censored.len(),
            cut_share: cuts as f64 / sample.len() as f64,
            curve: FittedCurve::of(sample, true)?,
            per_job,
            timeout: first_cuts.clone().reduce(f64::max).map(|cut| cut.max(passed)),
            most_attempts: given_up.map(|(_, attempts)| attempts.len()).max(),
            cut_early: first_cuts.filter(|&cut| cut < passed / 2.0).count(),
        })
    }
}

/// The attempts of a slow job are one draw seen several times. Its success, or else its longest, tells most.
pub fn most_telling(attempts: &[Spell]) -> Option<Spell> {
    attempts.iter().copied().max_by(|a, b| a.has_ended.cmp(&b.has_ended).then(a.seconds.total_cmp(&b.seconds)))
}

/// Whether a job whose first attempt was cut off takes as long again: whether the count of second attempts that do
/// lies nearer to all of them than to what chance gives. `None` if there are too few to tell.
pub fn is_slow_again<'a>(jobs: impl Iterator<Item = &'a [Spell]> + Clone) -> Option<bool> {
    // Attempts that one timeout ended differ a little in how long they spent in a stage.
    let outlasts = |cut: f64, seconds: f64| seconds >= 0.9 * cut;
    let retry = |attempts: &[Spell]| match attempts {
        // A second attempt that was cut off much sooner than the first tells nothing.
        [first, second, ..] if !first.has_ended && (second.has_ended || outlasts(first.seconds, second.seconds)) => {
            Some((first.seconds, outlasts(first.seconds, second.seconds)))
        }
        _ => None,
    };
    let retries: Vec<(f64, bool)> = jobs.clone().filter_map(retry).collect();
    let mut lengths: Vec<f64> = jobs.filter_map(|attempts| Some(attempts.first()?.seconds.max(0.0))).collect();
    lengths.sort_unstable_by(f64::total_cmp);
    let chance =
        |cut: f64| 1.0 - lengths.partition_point(|&seconds| !outlasts(cut, seconds)) as f64 / lengths.len() as f64;
    let by_chance: f64 = retries.iter().map(|(cut, _)| chance(*cut)).sum();
    let seen = retries.iter().filter(|(_, was_slow)| *was_slow).count();
    (retries.len() >= FEWEST_RETRIES).then(|| seen as f64 > (by_chance + retries.len() as f64) / 2.0)
}
