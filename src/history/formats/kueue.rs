//! `kubectl get workloads -A -o json`, or `-o yaml`. Admission stands for having nodes.

use super::kubernetes::{at, instant, items, last_change, requests, since, text};
use super::{Done, Format, Reads};
use crate::doc::Node;
use crate::history::rows::Skip;
use crate::history::{History, Job, Size, State, job::Life};

pub const FORMAT: Format = Format { name: "kueue-workloads", reads: Reads::Objects { kind: "Workload", read } };

/// More evictions than any backoff leaves time for.
const MOST_EVICTIONS: f64 = 1000.0;

fn read(objects: &[&Node], history: &mut History) -> Done {
    let file = history.file.clone();
    let has_condition = |object: &Node, name: &str| {
        items(object, "status.conditions").iter().any(|condition| condition.peek_text("type") == Some(name))
    };
    // Without waitForPodsReady, Kueue does not say when pods are ready.
    let tells_ready = objects.iter().any(|object| has_condition(object, "PodsReady"));
    for object in objects {
        history.end = history.end.max(last_change(object));
        let result = job(object, tells_ready).map(|job| {
            history.add(job, text(object, "spec.queueName").unwrap_or_default());
            (0..timeouts(object)).for_each(|_| history.add_cut(f64::NAN));
        });
        history.rows.count(&file, object.place.line, result)?;
    }
    Ok(())
}

fn job(object: &Node, tells_ready: bool) -> Result<Job, Skip> {
    let (mut pods, mut total) = (0.0, [0.0; 3]);
    for set in items(object, "spec.podSets") {
        let count = set.peek("count").and_then(Node::number).unwrap_or(1.0);
        let each = at(set, "template.spec").map_or(Ok([0.0; 3]), requests)?;
        (pods, total) = (pods + count, [0, 1, 2].map(|resource| total[resource] + count * each[resource]));
    }
    let started = since(object, "Admitted")?.or(since(object, "QuotaReserved")?);
    let (ready, ended) = (since(object, "PodsReady")?.filter(|_| started.is_some()), since(object, "Finished")?);
    let failed =
        |condition: &Node| text(condition, "type") == Some("Finished") && text(condition, "reason") == Some("Failed");
    let state = match (ready, ended) {
        (_, Some(_)) if items(object, "status.conditions").iter().any(failed) => State::Failed,
        (_, Some(_)) => State::Completed,
        _ if text(object, "spec.active") == Some("false") => State::Failed,
        (None, None) if tells_ready => State::Starting,
        _ => State::Running,
    };
    let submitted = instant(object, "metadata.creationTimestamp")?;
    let life = Life { submitted, started, ready, ended, run: None, state: Some(state) };
    Job::new(life, Size::new(pods, total[0], total[1], total[2])?)
}

/// How often the start timeout evicted it. How long the timeout was is not on record.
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
