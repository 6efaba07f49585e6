//! Joins the rows that are about one job: its attempts, and rows that overlapping exports repeat.

use super::job::{LoggedJob, State};
use super::log::History;
use crate::base::order::Arrange;
use rustc_hash::FxHashMap;

/// The jobs of one id, in the order of their attempts, with each attempt's latest stage last.
fn shared_ids(jobs: &[LoggedJob]) -> FxHashMap<u64, Vec<usize>> {
    let mut sorted: Vec<u64> = jobs.iter().map(|job| job.id).collect();
    sorted.sort_unstable();
    let repeated = sorted.windows(2).filter(|pair| pair[0] == pair[1] && pair[0] != 0);
    let mut shared: FxHashMap<u64, Vec<usize>> = repeated.map(|pair| (pair[0], Vec::new())).collect();
    drop(sorted);
    if !shared.is_empty() {
        jobs.iter().enumerate().for_each(|(index, job)| _ = shared.entry(job.id).and_modify(|rows| rows.push(index)));
    }
    let order = |index: usize| {
        let job = &jobs[index];
        let started = if job.state == State::Waiting { f64::MIN } else { job.started() };
        [job.submitted, started, f64::from(job.state.has_ended()), job.held()]
    };
    let compare = |a: &usize, b: &usize| order(*a).partial_cmp(&order(*b)).unwrap_or(std::cmp::Ordering::Equal);
    shared.values_mut().for_each(|rows| rows.sort_by(compare));
    shared
}

pub fn join(history: &mut History) {
    let mut shared = shared_ids(&history.jobs);
    if shared.is_empty() {
        return;
    }
    // Slurm's jobs count from when they became eligible, which a row that still waits does not show.
    let moves_submission = history.format == "sacct";
    let mut gone = vec![false; history.jobs.len()];
    let jobs = &mut history.jobs;
    for rows in shared.values_mut() {
        rows.dedup_by(|later, earlier| {
            let Some(job) = as_one(&jobs[*earlier], &jobs[*later], moves_submission) else { return false };
            jobs[*later] = LoggedJob { inherited: jobs[*earlier].inherited && jobs[*later].inherited, ..job };
            gone[std::mem::replace(earlier, *later)] = true;
            history.rows.take_back("rows that are listed twice");
            true
        });
        for pair in rows.windows(2) {
            // Otherwise the id was used again for another job.
            if matches!(jobs[pair[0]].state, State::Interrupted | State::Preempted) {
                jobs[pair[1]] = resumed(&jobs[pair[0]], &jobs[pair[1]]);
                gone[pair[0]] = true;
                history.rows.take_back("earlier attempts, joined to their jobs");
            }
        }
    }
    history.rows.dropped.arrange_by_key(|dropped| (dropped.first_line == 0).then(|| dropped.reason.clone()));
    history.keep_jobs(|index, _| !gone[index]);
}

/// The job, if two rows show the same attempt of it, perhaps at different stages.
fn as_one(earlier: &LoggedJob, later: &LoggedJob, moves_submission: bool) -> Option<LoggedJob> {
    if earlier.state == State::Waiting {
        return (moves_submission || earlier.submitted == later.submitted).then_some(*later);
    }
    // The tasks of an array share an id, and may start together too.
    let ended_apart = earlier.state.has_ended() && (earlier.held() != later.held() || earlier.size != later.size);
    let is_open = matches!(earlier.state, State::Interrupted | State::Preempted) && later.lost > 0.0;
    if earlier.submitted == later.submitted && earlier.started() == later.started() && (!ended_apart || is_open) {
        return Some(*later);
    }
    // One export has all attempts, and the next only the last.
    let last_began = earlier.held_from() + f64::from(earlier.lost);
    let is_last_attempt = earlier.lost > 0.0 && (later.started() - last_began).abs() < 1.0;
    is_last_attempt.then(|| LoggedJob { run: f64::from(earlier.lost) + later.run, state: later.state, ..*earlier })
}

/// One job that waited as its first attempt did, and held its nodes for as long as both attempts together.
pub fn resumed(first: &LoggedJob, next: &LoggedJob) -> LoggedJob {
    let state = match next.state {
        State::Waiting => State::Running,
        State::Withdrawn => State::Cancelled,
        state => state,
    };
    let lost = first.run.max(0.0);
    let interruptions = first.interruptions.saturating_add((first.state == State::Interrupted).into());
    let pause = if next.state.got_nodes() { (next.started() - first.held_until()).max(0.0) } else { 0.0 };
    let between = first.between + pause as f32;
    LoggedJob { run: lost + next.run.max(0.0), lost: lost as f32, between, interruptions, state, ..*first }
}
