//! `kubectl get pods -A -o json`, or `-o yaml`.
//!
//! The pods that one owner created together are one job. Pods that were deleted are missing, those that a timeout
//! evicted among them, so a list shows too few slow starts.

use super::kubernetes::{at, instant, items, last_change, requests, since, text};
use super::{Done, Format, Reads};
use crate::doc::Node;
use crate::history::rows::Skip;
use crate::history::{History, Job, Size, State, job::Life};
use rustc_hash::FxHashMap;

pub const FORMAT: Format = Format { name: "pods", reads: Reads::Objects { kind: "Pod", read } };

/// Pods of one owner that were created within this many seconds of each other belong together.
const TOGETHER: f64 = 10.0;

struct Pod<'a> {
    namespace: &'a str,
    life: Life,
    amounts: [f64; 3],
    restarts: u16,
}

fn read(objects: &[&Node], history: &mut History) -> Done {
    let (file, mut places) = (history.file.clone(), FxHashMap::default());
    let mut owners: Vec<Vec<Pod>> = Vec::new();
    for (number, object) in objects.iter().enumerate() {
        history.end = history.end.max(last_change(object));
        let result = pod(object).map(|pod| {
            // The replicas of a service come and go one by one.
            let replicated = |owner: &&Node| matches!(text(owner, "kind"), Some("ReplicaSet" | "StatefulSet"));
            let owner = items(object, "metadata.ownerReferences").first().filter(|owner| !replicated(owner));
            let owner = owner.and_then(Node::name).ok_or(number);
            let place = *places.entry((pod.namespace, owner)).or_insert(owners.len());
            owners.resize_with(owners.len().max(place + 1), Vec::new);
            owners[place].push(pod);
        });
        history.rows.count(&file, object.place.line, result)?;
    }
    for mut pods in owners {
        let created = |pod: &Pod| pod.life.submitted.unwrap_or_default();
        pods.sort_by(|a, b| created(a).total_cmp(&created(b)));
        let follows = |a: &Pod, b: &Pod| a.life.ended.is_some_and(|ended| ended <= created(b) && ended > created(a));
        for together in pods.chunk_by(|a, b| created(b) - created(a) <= TOGETHER && !follows(a, b)) {
            match job(together) {
                Ok(job) => history.add(job, together[0].namespace),
                Err(_) => {
                    together.iter().for_each(|_| history.rows.take_back("pods whose times contradict each other"))
                }
            }
        }
    }
    Ok(())
}

fn pod(object: &Node) -> Result<Pod<'_>, Skip> {
    let of_node = |owner: &Node| matches!(text(owner, "kind"), Some("DaemonSet" | "Node"));
    let submitted = instant(object, "metadata.creationTimestamp")?;
    if submitted.is_none() || items(object, "metadata.ownerReferences").iter().any(of_node) {
        return Err(Skip::Expected("static and DaemonSet pods, which come with their node"));
    }
    let containers = items(object, "status.containerStatuses");
    let latest = |path: &str| {
        containers.iter().try_fold(None, |last: Option<f64>, container| {
            Ok(instant(container, path)?.into_iter().chain(last).reduce(f64::max))
        })
    };
    let restarts: f64 = containers.iter().filter_map(|container| container.peek("restartCount")?.number()).sum();
    let started = since(object, "PodScheduled")?.or(instant(object, "status.startTime")?);
    let (state, ready, ended) = match text(object, "status.phase") {
        Some(phase @ ("Succeeded" | "Failed")) => {
            // Ready has turned false again, but without a probe it was true from when the containers started.
            let probed =
                |container: &Node| container.peek("readinessProbe").or(container.peek("startupProbe")).is_some();
            let ready =
                latest("state.terminated.startedAt")?.filter(|_| !items(object, "spec.containers").iter().any(probed));
            let ended = latest("state.terminated.finishedAt")?.or(Some(last_change(object)).filter(|&last| last > 0.0));
            (State::named(phase), ready, ended)
        }
        _ => match since(object, "Ready")? {
            None if restarts == 0.0 => (Some(State::Starting), None, None),
            ready => (Some(State::Running), ready, None),
        },
    };
    let life = Life { submitted, started, ready: ready.filter(|_| restarts == 0.0), ended, run: None, state };
    let amounts = at(object, "spec").map_or(Ok([0.0; 3]), requests)?;
    Ok(Pod {
        namespace: text(object, "metadata.namespace").unwrap_or_default(),
        life,
        amounts,
        restarts: restarts as u16,
    })
}

/// A job has reached a point when the last of its pods has.
fn job(pods: &[Pod]) -> Result<Job, Skip> {
    let last = |instant: fn(&Life) -> Option<f64>| {
        pods.iter().try_fold(f64::MIN, |last, pod| Some(last.max(instant(&pod.life)?)))
    };
    let has = |state: &State| pods.iter().any(|pod| pod.life.state == Some(*state));
    let life = Life {
        submitted: pods[0].life.submitted,
        started: last(|life| life.started),
        ready: last(|life| life.ready),
        ended: last(|life| life.ended),
        run: None,
        state: [State::Starting, State::Running, State::Failed, State::Completed].into_iter().find(has),
    };
    let [cpus, memory, gpus] = [0, 1, 2].map(|resource| pods.iter().map(|pod| pod.amounts[resource]).sum());
    let interruptions = pods.iter().fold(0u16, |sum, pod| sum.saturating_add(pod.restarts));
    Ok(Job { interruptions, ..Job::new(life, Size::new(pods.len() as f64, cpus, memory, gpus)?)? })
}
