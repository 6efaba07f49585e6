//! `cluster_job_log` of msr-fiddle/philly-traces: a JSON array of jobs, each with its attempts.

use super::{Done, Format, Reads};
use crate::history::records::{self, date};
use crate::history::rows::Skip;
use crate::history::{History, LoggedJob, Size, State, job::Timestamps, retries};
use serde_json::Value as Json;
use std::io::BufRead;

pub const FORMAT: Format = Format {
    name: "philly",
    reads: Reads::Text { claims: |head| records::is_json_with(head, &["submitted_time", "attempts"]), read },
};

fn read(stream: Box<dyn BufRead>, history: &mut History) -> Done {
    records::each_object(stream, history, |object, history| {
        let (job, last_seen) = job(object)?;
        history.add(job.with_id(object["jobid"].as_str().unwrap_or_default()), "", "");
        history.end = history.end.max(last_seen);
        Ok(())
    })
}

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The job, and the last instant that it mentions.
fn job(object: &Json) -> Result<(LoggedJob, f64), Skip> {
    let submitted = date(object, "submitted_time")?;
    let outcome = object["status"].as_str().and_then(State::named);
    let (attempts, mut joined, mut last_seen) = (items(&object["attempts"]), None::<LoggedJob>, f64::MIN);
    for (number, attempt) in attempts.iter().enumerate() {
        let (started, ended) = (date(attempt, "start_time")?, date(attempt, "end_time")?);
        let state = match (number + 1 == attempts.len(), started, ended) {
            (_, None, _) | (false, _, None) => continue,
            (false, ..) => Some(State::Interrupted),
            (true, _, None) => Some(State::Running),
            (true, ..) => outcome,
        };
        let nodes = items(&attempt["detail"]);
        let gpus: usize = nodes.iter().map(|node| items(&node["gpus"]).len()).sum();
        let size = Size::new(nodes.len() as f64, 0.0, 0.0, gpus as f64)?;
        let next = LoggedJob::new(Timestamps { submitted, started, ended, state, ..Timestamps::default() }, size)?;
        last_seen = last_seen.max(next.held_until());
        joined = Some(match joined {
            // Its run time is not known until the end of the log is.
            Some(first) if ended.is_none() => LoggedJob { run: f64::NAN, ..retries::resumed(&first, &next) },
            Some(first) => retries::resumed(&first, &next),
            None => next,
        });
    }
    let never_started =
        || LoggedJob::new(Timestamps { submitted, state: outcome, ..Timestamps::default() }, Size::default());
    Ok((joined.map_or_else(never_started, Ok)?, last_seen))
}
