//! Joins the rows that are about one job: its attempts, and rows that overlapping exports repeat.

use super::job::{Job, State};
use super::log::History;
use rustc_hash::FxHashMap;

/// `ids` has a digest of each job's id, or 0 for a job that has none.
pub fn join(history: &mut History, ids: &[u64]) {
    let mut sorted = ids.to_vec();
    sorted.sort_unstable();
    let repeated = sorted.windows(2).filter(|pair| pair[0] == pair[1] && pair[0] != 0);
    let mut shared: FxHashMap<u64, Vec<usize>> = repeated.map(|pair| (pair[0], Vec::new())).collect();
    drop(sorted);
    if shared.is_empty() {
        return;
    }
    for (index, id) in ids.iter().enumerate() {
        shared.entry(*id).and_modify(|rows| rows.push(index));
    }
    let (jobs, mut gone) = (&mut history.jobs, vec![false; ids.len()]);
    let (mut repeats, mut attempts) = (0, 0);
    for rows in shared.values_mut() {
        let order = |job: &Job| [job.submitted, job.started(), f64::from(job.state.has_ended()), job.held()];
        rows.sort_by(|&a, &b| order(&jobs[a]).partial_cmp(&order(&jobs[b])).unwrap_or(std::cmp::Ordering::Equal));
        let listed = rows.len();
        rows.dedup_by(|later, earlier| {
            let same = is_repeat(&jobs[*earlier], &jobs[*later]);
            if same {
                (gone[*earlier], *earlier) = (true, *later);
            }
            same
        });
        repeats += listed - rows.len();
        for pair in rows.windows(2) {
            // Otherwise the id was used again for another job.
            if matches!(jobs[pair[0]].state, State::Interrupted | State::Preempted) {
                jobs[pair[1]] = resumed(&jobs[pair[0]], &jobs[pair[1]]);
                (gone[pair[0]], attempts) = (true, attempts + 1);
            }
        }
    }
    let mut gone = gone.into_iter();
    jobs.retain(|_| gone.next() == Some(false));
    (0..repeats).for_each(|_| history.rows.take_back("rows that are listed twice"));
    (0..attempts).for_each(|_| history.rows.take_back("earlier attempts, joined to their jobs"));
}

/// Whether two rows show the same attempt, perhaps at different stages.
fn is_repeat(earlier: &Job, later: &Job) -> bool {
    // The tasks of an array share an id, and may start together too.
    let ended_apart = earlier.state.has_ended() && (earlier.held() != later.held() || earlier.size != later.size);
    let same_start = earlier.state == State::Waiting || earlier.started() == later.started();
    earlier.submitted == later.submitted && same_start && !ended_apart
}

/// One job that waited as its first attempt did, and held its nodes for as long as both attempts together.
pub fn resumed(first: &Job, next: &Job) -> Job {
    let state = match next.state {
        State::Waiting => State::Running,
        State::Withdrawn => State::Cancelled,
        state => state,
    };
    let lost = first.run.max(0.0);
    let interruptions = first.interruptions.saturating_add((first.state == State::Interrupted).into());
    let pause = if next.state.got_nodes() { (next.started() - first.held_until()).max(0.0) } else { 0.0 };
    let between = first.between + pause as f32;
    Job { run: lost + next.run.max(0.0), lost: lost as f32, between, interruptions, state, ..*first }
}
