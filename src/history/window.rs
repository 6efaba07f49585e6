//! Where a history begins: which of its jobs are arrivals, and which were there already.

use super::job::LoggedJob;
use super::log::History;
use crate::base::text::counted;

/// Had the window been open for so long that this many jobs should have ended, one would have.
const MISSED_ENDS: f64 = 3.0;
/// The times that jobs stay are judged from about this many.
const SAMPLE: usize = 10_000;

impl History {
    /// The first and the last submission of a job that is not inherited.
    pub fn window(&self) -> Option<(f64, f64)> {
        let instants = self.jobs.iter().filter(|job| !job.inherited).map(|job| (job.submitted, job.submitted));
        instants.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// How many jobs were submitted before any had ended, and that instant.
    pub fn before_first_end(&self) -> (usize, f64) {
        let first_end = self.jobs.iter().filter(|job| has_run(job)).map(LoggedJob::held_until).fold(f64::MAX, f64::min);
        (self.jobs.iter().filter(|job| job.submitted < first_end).count(), first_end)
    }

    /// For an export that lists the jobs which were there at any time in a window: of those submitted earlier it
    /// shows only the long-lived. The window opened shortly before the first end. If most jobs are older than that,
    /// there is nothing to go by.
    pub(super) fn mark_inherited(&mut self) {
        let (earlier, first_end) = self.before_first_end();
        let Some((_, last)) = self.submissions().filter(|_| 2 * earlier < self.jobs.len()) else { return };
        let per_second = (self.jobs.len() - earlier) as f64 / (last - first_end).max(1.0);
        let sample = self.jobs.iter().step_by(self.jobs.len().div_ceil(SAMPLE));
        let stay = |job: &LoggedJob| if has_run(job) { job.held_until() - job.submitted } else { f64::INFINITY };
        let stays: Vec<f64> = sample.filter(|job| job.submitted >= first_end).map(stay).collect();
        let ends_within = |seconds: f64| {
            per_second * stays.iter().map(|stay| (seconds - stay).max(0.0)).sum::<f64>() / stays.len().max(1) as f64
        };
        let mut before: Vec<f64> = self.jobs.iter().map(|job| job.submitted).filter(|&at| at < first_end).collect();
        before.sort_unstable_by(f64::total_cmp);
        let too_early = before.partition_point(|at| ends_within(first_end - at) > MISSED_ENDS);
        let opening = before.get(too_early).copied().unwrap_or(first_end);
        self.jobs.iter_mut().for_each(|job| job.inherited = job.submitted < opening);
    }

    /// One stray date, such as a zero that reads as 1970, would stretch the history and dilute every rate.
    pub(super) fn set_strays_aside(&mut self) {
        let sample = self.jobs.iter().step_by(self.jobs.len().div_ceil(100 * SAMPLE).max(1));
        let mut instants: Vec<f64> = sample.map(|job| job.submitted).collect();
        if instants.len() < 20 {
            return;
        }
        let few = instants.len().div_ceil(100);
        let places = [few, instants.len() - 1 - few];
        let [low, high] = places.map(|place| *instants.select_nth_unstable_by(place, f64::total_cmp).1);
        let reach = (high - low).max(86_400.0);
        // A job is a stray only if a gap of that length parts it from the others.
        let mut outer: Vec<f64> =
            self.jobs.iter().map(|job| job.submitted).filter(|at| !(low..=high).contains(at)).collect();
        outer.sort_unstable_by(f64::total_cmp);
        let low = outer.iter().rev().fold(low, |low, &at| if at >= low - reach { low.min(at) } else { low });
        let high = outer.iter().fold(high, |high, &at| if at <= high + reach { high.max(at) } else { high });
        let is_stray = |job: &&mut LoggedJob| !job.inherited && !(low..=high).contains(&job.submitted);
        let count = self.jobs.iter_mut().filter(is_stray).map(|job| job.inherited = true).count();
        if count > 0 {
            let jobs = counted(count, "job");
            self.note("stray-dates", format!("{jobs} far from all others in time, and not counted as arrivals"));
        }
    }
}

fn has_run(job: &LoggedJob) -> bool {
    job.state.has_ended() && job.state.got_nodes()
}
