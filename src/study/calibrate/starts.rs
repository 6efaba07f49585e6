//! How long starts take, from those that got ready and those that were cut off.

use super::curve::{Curve, Sample};
use crate::history::History;

/// A start that ended ready (`true`) or was censored, and how long it had lasted.
type Attempt = (f64, bool);

pub struct Starts {
    pub curve: Curve,
    /// How many starts the curve rests on, and how many of those were censored.
    pub counts: (usize, usize),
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
        let longest = jobs.filter(|job| job.is_timed()).map(|job| job.startup).fold(f32::NAN, f32::max);
        if longest.is_nan() {
            return None;
        }
        let cuts_of = |index: usize| {
            let first = history.cuts.partition_point(|cut| cut.job < index);
            &history.cuts[first..first + history.cuts[first..].partition_point(|cut| cut.job == index)]
        };
        // Where the length of a cut is not on record, the timeout was at least the longest start that passed it.
        let attempts = |&index: &usize| -> Vec<Attempt> {
            let job = &history.jobs[index];
            let cuts = cuts_of(index)
                .iter()
                .map(|cut| (if cut.seconds.is_nan() { longest.into() } else { cut.seconds }, false));
            cuts.chain((!job.startup.is_nan()).then(|| (job.startup.into(), job.is_timed()))).collect()
        };
        let cut: Vec<usize> = members
            .iter()
            .copied()
            .filter(|&index| !cuts_of(index).is_empty() || history.jobs[index].cut_off)
            .collect();
        let firsts = || members.iter().filter_map(|index| attempts(index).first().copied());
        let per_job = persists(firsts(), cut.iter().map(attempts));
        let mut sample = Sample::default();
        for attempts in members.iter().map(attempts) {
            // The attempts of a slow job are one draw seen several times; its success, or else its longest, tells most.
            let telling = attempts.iter().max_by(|a, b| a.1.cmp(&b.1).then(a.0.total_cmp(&b.0)));
            let used = if per_job { telling.map_or(&[][..], std::slice::from_ref) } else { &attempts };
            used.iter().for_each(|&(seconds, ready)| sample.add(seconds, ready));
        }
        let first_cuts = cut.iter().map(|index| attempts(index)[0].0);
        let passed = if per_job { longest.into() } else { firsts().filter(|a| a.1).map(|a| a.0).fold(0.0, f64::max) };
        let given_up = cut.iter().filter(|&&index| {
            let job = &history.jobs[index];
            job.cut_off || (job.state.has_ended() && job.held() == 0.0)
        });
        let cut_early = first_cuts.clone().filter(|&cut| cut < passed / 2.0).count();
        Some(Self {
            counts: (sample.len(), sample.censored.len()),
            curve: Curve::of(sample, true)?,
            per_job,
            timeout: first_cuts.reduce(f64::max).map(|cut| cut.max(passed)),
            most_attempts: given_up.map(|index| attempts(index).len()).max(),
            cut_early,
        })
    }

    pub fn is_instant(&self) -> bool {
        self.curve.stuck == 0.0 && self.curve.quantile(1.0) < 0.001
    }
}

/// Whether second attempts outlast the first one's cut more nearly always than as often as any first attempt does.
fn persists(firsts: impl Iterator<Item = Attempt>, cut_jobs: impl Iterator<Item = Vec<Attempt>>) -> bool {
    let pairs: Vec<(f64, Attempt)> = cut_jobs.filter_map(|attempts| Some((attempts[0].0, *attempts.get(1)?))).collect();
    // A second attempt that was cut sooner than the first tells nothing.
    let outlasts = |cut: f64, seconds: f64| seconds >= 0.99 * cut;
    let pairs: Vec<_> = pairs.into_iter().filter(|&(cut, (seconds, ready))| ready || outlasts(cut, seconds)).collect();
    if pairs.len() < 5 {
        return false;
    }
    let mut lengths: Vec<f64> = firsts.map(|attempt| attempt.0).collect();
    lengths.sort_unstable_by(f64::total_cmp);
    let chance =
        |cut: f64| 1.0 - lengths.partition_point(|&seconds| !outlasts(cut, seconds)) as f64 / lengths.len() as f64;
    let by_chance: f64 = pairs.iter().map(|pair| chance(pair.0)).sum();
    let seen = pairs.iter().filter(|&&(cut, (seconds, _))| outlasts(cut, seconds)).count();
    seen as f64 > (by_chance + pairs.len() as f64) / 2.0
}
