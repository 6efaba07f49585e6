//! `kubectl get pods -A -o json`, or `-o yaml`.
//!
//! The pods that one owner created together are one job. Pods that were deleted are missing, those that a timeout
//! evicted among them, so a list shows too few slow starts.

use super::kubernetes::{Requests, at, full_name, instant, items, last_change, since, text};
use super::{Done, Format, Reads};
use crate::base::order::Arrange;
use crate::doc::Node;
use crate::history::rows::Skip;
use crate::history::{History, JobGroup, LoggedJob, State, job::Timestamps};
use rustc_hash::FxHashMap;

pub const FORMAT: Format = Format { name: "pods", reads: Reads::Objects { kind: "Pod", read } };

/// Pods of one owner that were created within this many seconds of each other belong together.
const TOGETHER: f64 = 10.0;

struct Pod<'a> {
    namespace: String,
    life: Timestamps,
    object: &'a Node,
    requests: Requests,
    restarts: u16,
}

fn read(objects: &[&Node], history: &mut History) -> Done {
    let (file, mut places) = (history.file.clone(), FxHashMap::default());
    let mut owners: Vec<Vec<Pod>> = Vec::new();
    for (number, object) in objects.iter().enumerate() {
        let opened = object.transient();
        history.end = history.end.max(last_change(&opened));
        let result = pod(object, &opened).map(|pod| {
            // The replicas of a service come and go one by one.
            let replicated = |owner: &&Node| matches!(text(owner, "kind"), Some("ReplicaSet" | "StatefulSet"));
            let owner = items(&opened, "metadata.ownerReferences").first().filter(|owner| !replicated(owner));
            let owner = owner.and_then(Node::name).map(String::from).ok_or(number);
            let place = *places.entry((pod.namespace.clone(), owner)).or_insert(owners.len());
            owners.resize_with(owners.len().max(place + 1), Vec::new);
            owners[place].push(pod);
        });
        history.rows.count(&file, object.place.line, result)?;
    }
    for mut pods in owners {
        let created = |pod: &Pod| pod.life.submitted.unwrap_or_default();
        pods.arrange_by(|a, b| created(a).total_cmp(&created(b)));
        let follows = |a: &Pod, b: &Pod| a.life.ended.is_some_and(|ended| ended <= created(b) && ended > created(a));
        for together in pods.chunk_by(|a, b| created(b) - created(a) <= TOGETHER && !follows(a, b)) {
            match job(together) {
                Ok((job, group)) => history.add_in(job, group),
                Err(_) => {
                    together.iter().for_each(|_| history.rows.take_back("pods whose times contradict each other"))
                }
            }
        }
    }
    Ok(())
}

/// `object` is a transient copy of `listed`.
fn pod<'a>(listed: &'a Node, object: &Node) -> Result<Pod<'a>, Skip> {
    let submitted = instant(object, "metadata.creationTimestamp")?;
    if submitted.is_none() || belongs_to_node(object) {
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
            let ready = latest("state.terminated.startedAt")?.filter(|_| !has_probe(object));
            let ended = latest("state.terminated.finishedAt")?.or(Some(last_change(object)).filter(|&last| last > 0.0));
            (State::named(phase), ready, ended)
        }
        _ => match ready_since(object)? {
            None if restarts == 0.0 => (Some(State::Starting), None, None),
            ready => (Some(State::Running), ready, None),
        },
    };
    let life = Timestamps { submitted, started, ready: ready.filter(|_| restarts == 0.0), ended, run: None, state };
    let requests = at(object, "spec").map(Requests::of_pod).transpose()?.unwrap_or_default();
    Ok(Pod {
        namespace: text(object, "metadata.namespace").unwrap_or_default().into(),
        life,
        object: listed,
        requests,
        restarts: restarts as u16,
    })
}

/// When a pod got ready. A node that is lost for a moment moves Ready but not ContainersReady, so the earlier counts,
/// unless the pod has readiness gates.
pub fn ready_since(object: &Node) -> Result<Option<f64>, Skip> {
    let containers = since(object, "ContainersReady")?.filter(|_| items(object, "spec.readinessGates").is_empty());
    Ok(since(object, "Ready")?.into_iter().chain(containers).reduce(f64::min))
}

pub fn belongs_to_node(object: &Node) -> bool {
    let is_node = |owner: &Node| matches!(text(owner, "kind"), Some("DaemonSet" | "Node"));
    items(object, "metadata.ownerReferences").iter().any(is_node)
}

pub fn has_probe(object: &Node) -> bool {
    let is_probed = |container: &Node| container.peek("readinessProbe").or(container.peek("startupProbe")).is_some();
    items(object, "spec.containers").iter().any(is_probed)
}

/// A job has reached a point when the last of its pods has.
fn job(pods: &[Pod]) -> Result<(LoggedJob, JobGroup), Skip> {
    let last = |instant: fn(&Timestamps) -> Option<f64>| {
        pods.iter().try_fold(f64::MIN, |last, pod| Some(last.max(instant(&pod.life)?)))
    };
    let has = |state: &State| pods.iter().any(|pod| pod.life.state == Some(*state));
    let life = Timestamps {
        submitted: pods[0].life.submitted,
        started: last(|life| life.started),
        ready: last(|life| life.ready),
        ended: last(|life| life.ended),
        run: None,
        state: [State::Starting, State::Running, State::Failed, State::Completed].into_iter().find(has),
    };
    let requests = pods.iter().fold(Requests::default(), |sum, pod| sum.plus(&pod.requests, 1.0));
    let interruptions = pods.iter().fold(0u16, |sum, pod| sum.saturating_add(pod.restarts));
    let first = pods[0].object.transient();
    let job = LoggedJob::new(life, requests.size(pods.len() as f64)?)?.with_id(&full_name(&first));
    let label = |key: &str| at(&first, "metadata.labels")?.peek_text(key);
    let queue = label("kueue.x-k8s.io/local-queue-name").or(label("kueue.x-k8s.io/queue-name")).unwrap_or_default();
    let namespace = pods[0].namespace.as_str();
    let name = if queue.is_empty() { namespace } else { queue };
    let group = JobGroup { name: name.into(), queue: queue.into(), namespace: namespace.into(), gpu: requests.gpu };
    Ok((LoggedJob { interruptions, ..job }, group))
}
