//! `kubectl get workloads -A -o json`, or `-o yaml`. Admission stands for having nodes.

use super::kubernetes::{Requests, at, condition, full_name, instant, items, last_change, since, text};
use super::{Done, Format, Reads};
use crate::doc::Node;
use crate::history::rows::Skip;
use crate::history::{History, JobGroup, LoggedJob, State, job::Timestamps};

pub const FORMAT: Format = Format { name: "kueue-workloads", reads: Reads::Objects { kind: "Workload", read } };

/// More evictions than any backoff leaves time for.
const MOST_EVICTIONS: f64 = 1000.0;

fn read(objects: &[&Node], history: &mut History) -> Done {
    let file = history.file.clone();
    // Without waitForPodsReady, Kueue does not say when pods are ready.
    let tells_ready = objects.iter().any(|object| condition(object, "PodsReady").is_some());
    history.end = objects.iter().map(|object| last_change(object)).fold(history.end, f64::max);
    for object in objects {
        let result = add(object, tells_ready, history);
        history.rows.count(&file, object.place.line, result)?;
    }
    Ok(())
}

fn add(object: &Node, tells_ready: bool, history: &mut History) -> Result<(), Skip> {
    let (pods, requests) = admitted(object)?;
    let life = life(object, tells_ready)?;
    let mut job = LoggedJob::new(life, requests.size(pods)?)?.with_id(&full_name(object));
    let timeouts = timeouts(object);
    let past = at(object, "status.accumulatedPastExecutionTimeSeconds").and_then(Node::number);
    let past = past.filter(|seconds| (0.0..1e10).contains(seconds)).unwrap_or(0.0);
    let evictions = items(object, "status.schedulingStats.evictions").iter();
    let evictions: f64 = evictions.filter_map(|eviction| eviction.peek("count")?.number()).sum();
    // Where every eviction was a timeout, the time before them is that of the starts which were cut off.
    let only_timeouts = timeouts > 0 && evictions <= timeouts as f64;
    if past > 0.0 {
        job.observe_until(history.end);
        job = with_past(job, past, only_timeouts, last_change(object));
    }
    let queue = text(object, "spec.queueName").unwrap_or_default().to_string();
    let namespace = text(object, "metadata.namespace").unwrap_or_default().into();
    history.add_in(job, JobGroup { name: queue.clone(), queue, namespace, gpu: requests.gpu });
    let each = if only_timeouts && past > 0.0 { past / timeouts as f64 } else { f64::NAN };
    (0..timeouts).for_each(|_| history.add_cut(each));
    Ok(())
}

/// Its pods and all that they ask for. Partial admission may have left fewer pods than the job has.
fn admitted(object: &Node) -> Result<(f64, Requests), Skip> {
    let (mut pods, mut total) = (0.0, Requests::default());
    let assignments = items(object, "status.admission.podSetAssignments");
    for set in items(object, "spec.podSets") {
        let assigned = assignments.iter().find(|assigned| assigned.peek_text("name") == set.peek_text("name"));
        let count = assigned.into_iter().chain([set]).find_map(|holder| holder.peek("count")?.number()).unwrap_or(1.0);
        pods += count;
        total = total.plus(&at(set, "template.spec").map(Requests::of_pod).transpose()?.unwrap_or_default(), count);
    }
    Ok((pods, total))
}

/// Of its latest admission.
fn life(object: &Node, tells_ready: bool) -> Result<Timestamps, Skip> {
    let reason = |kind: &str| condition(object, kind)?.peek_text("reason");
    let started = since(object, "Admitted")?.or(since(object, "QuotaReserved")?);
    // After the loss of a pod, the condition no longer dates the start.
    let lost_a_pod = matches!(reason("PodsReady"), Some("Recovered" | "WaitForRecovery"));
    let ready = since(object, "PodsReady")?.filter(|_| started.is_some() && !lost_a_pod);
    let ended = since(object, "Finished")?;
    let state = match (ready, ended) {
        (_, Some(_)) if reason("Finished") == Some("Failed") => State::Failed,
        (_, Some(_)) => State::Completed,
        _ if text(object, "spec.active") == Some("false") => State::Failed,
        (None, None) if tells_ready && !lost_a_pod => State::Starting,
        _ => State::Running,
    };
    let submitted = instant(object, "metadata.creationTimestamp")?;
    Ok(Timestamps { submitted, started, ready, ended, run: None, state: Some(state) })
}

/// Adds the `past` seconds for which it was admitted before evictions. When it was first admitted is not on record,
/// so they are put just before its latest admission, or else before `last_change`.
fn with_past(job: LoggedJob, past: f64, only_timeouts: bool, last_change: f64) -> LoggedJob {
    let until = if job.state.got_nodes() { job.wait } else { last_change - job.submitted };
    let wait = (until - past).max(0.0);
    let state = match job.state {
        State::Withdrawn => State::Failed,
        State::Waiting | State::Starting if only_timeouts => State::Starting,
        State::Waiting | State::Starting => State::Running,
        state => state,
    };
    match only_timeouts {
        true if state == State::Starting => {
            LoggedJob { wait, between: past as f32, startup: job.startup.max(0.0), state, ..job }
        }
        true => LoggedJob { wait, between: past as f32, state, ..job },
        false if job.state == State::Starting => {
            LoggedJob { wait, run: past, lost: past as f32, startup: f32::NAN, state, ..job }
        }
        false if job.state.got_nodes() => {
            LoggedJob { wait, run: past + job.run.max(0.0), lost: past as f32, state, ..job }
        }
        false => LoggedJob { wait, run: past, state, ..job },
    }
}

/// How often the start timeout evicted it.
fn timeouts(object: &Node) -> usize {
    let count = match items(object, "status.schedulingStats.evictions") {
        [] => at(object, "status.requeueState.count").and_then(Node::number).unwrap_or(0.0),
        evictions => {
            let of_start = |eviction: &&Node| {
                text(eviction, "reason") == Some("PodsReadyTimeout")
                    && text(eviction, "underlyingCause") != Some("WaitForRecovery")
            };
            evictions.iter().filter(of_start).filter_map(|eviction| eviction.peek("count")?.number()).sum()
        }
    };
    count.min(MOST_EVICTIONS) as usize
}
