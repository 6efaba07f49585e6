//! How one pod started, from its status and its events, and how long each stage of that took.

use super::formats::events::Events;
use super::formats::kubernetes::{instant, items, last_change, since, text, was_run};
use super::formats::pods::{belongs_to_node, has_probe, ready_since};
use super::log::History;
use crate::base::order::Arrange;
use crate::doc::{Node, kind_of};

/// A probe that failed this shortly before the end was still failing. After some 20 repeats, the kubelet reports one
/// only every five minutes.
const STILL_FAILING: [f64; 2] = [30.0, 330.0];

pub fn earliest(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::min)
}

pub fn latest(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::max)
}

/// The time in one stage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spell {
    /// NaN if it ended, but nothing says when.
    pub seconds: f64,
    /// Otherwise it was cut off, or was still going on.
    pub has_ended: bool,
}

impl Spell {
    pub fn ended(seconds: f64) -> Self {
        Self { seconds: if seconds < 0.0 { 0.0 } else { seconds }, has_ended: true }
    }

    pub fn censored(seconds: f64) -> Self {
        Self { seconds: seconds.max(0.0), has_ended: false }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub image: String,
    pub began: Option<f64>,
    pub ended: Option<f64>,
    /// As the kubelet states it: without the wait behind other pulls.
    pub seconds: Option<f64>,
    pub failures: u32,
}

/// Instants are on the Unix clock. What is not on record is empty.
#[derive(Clone, Debug, Default)]
pub struct PodStart {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub owner: String,
    pub node: String,
    /// Of its containers, init containers apart.
    pub images: Vec<String>,
    /// Its first container's image as the runtime resolved it. A tag may be moved to another image.
    pub image_id: String,
    pub pulls: Vec<Pull>,
    pub scheduled: Option<f64>,
    pub init_started: Option<f64>,
    pub initialized: Option<f64>,
    /// When the last of its containers started.
    pub started: Option<f64>,
    pub ready: Option<f64>,
    pub deleted: Option<f64>,
    pub last_failed_probe: Option<f64>,
    pub failed_probes: u32,
    /// Its events are on record from its scheduling on.
    pub has_events: bool,
    /// The latest instant for which its status is on record.
    pub status_until: Option<f64>,
    /// It has ended or restarted since, so its status no longer dates all of its start.
    pub has_moved_on: bool,
    /// The end of the record.
    pub seen_until: f64,
}

/// Adds the starts that the Pods and Events among `objects` tell of.
pub(super) fn add_objects(objects: &[Node], history: &mut History) {
    let of_kind =
        |kind: &'static str| objects.iter().filter(move |object| kind_of(object) == Some(kind)).map(Node::transient);
    let end = of_kind("Pod").map(|pod| last_change(&pod)).fold(history.end, f64::max);
    let pods = of_kind("Pod").filter(|pod| was_run(pod) && !belongs_to_node(pod));
    history.pod_starts.extend(pods.map(|pod| PodStart {
        seen_until: end,
        status_until: Some(end),
        ..PodStart::of_status(&pod)
    }));
    let mut events = Events::default();
    of_kind("Event").for_each(|event| _ = events.add(&event.to_json()));
    events.finish(history);
}

impl PodStart {
    fn of_status(pod: &Node) -> Self {
        let owned = |text: Option<&str>| text.unwrap_or_default().to_string();
        let starts = |list: &str| -> Vec<Option<f64>> {
            let start = |status: &Node| {
                let states = ["state.running.startedAt", "state.terminated.startedAt"];
                states.iter().find_map(|path| instant(status, path).ok()?)
            };
            items(pod, list).iter().map(start).collect()
        };
        let statuses = items(pod, "status.containerStatuses");
        let has_restarted =
            statuses.iter().any(|status| text(status, "restartCount").is_some_and(|count| count != "0"));
        let all_started: Option<Vec<f64>> = starts("status.containerStatuses").into_iter().collect();
        let started = all_started.and_then(|all| all.into_iter().reduce(f64::max)).filter(|_| !has_restarted);
        let has_init = !items(pod, "spec.initContainers").is_empty();
        let scheduled = since(pod, "PodScheduled").ok().flatten().or(instant(pod, "status.startTime").ok().flatten());
        let init_started = match starts("status.initContainerStatuses").first() {
            Some(first) => *first,
            None => scheduled.filter(|_| has_init),
        };
        let ready = ready_since(pod).ok().flatten().filter(|_| !has_restarted);
        Self {
            namespace: owned(text(pod, "metadata.namespace")),
            name: owned(pod.name()),
            uid: owned(text(pod, "metadata.uid")),
            owner: owned(items(pod, "metadata.ownerReferences").first().and_then(|owner| owner.peek_text("name"))),
            node: owned(text(pod, "spec.nodeName")),
            images: items(pod, "spec.containers").iter().map(|container| owned(container.peek_text("image"))).collect(),
            image_id: owned(statuses.first().and_then(|status| status.peek_text("imageID"))),
            scheduled,
            init_started,
            initialized: since(pod, "Initialized").ok().flatten().filter(|_| has_init),
            started: started.or(ready.filter(|_| statuses.is_empty())),
            ready: if has_probe(pod) { ready } else { started.or(ready) },
            has_moved_on: has_restarted || matches!(text(pod, "status.phase"), Some("Succeeded" | "Failed")),
            ..Self::default()
        }
    }

    pub(super) fn add_image(&mut self, image: &str) {
        if !image.is_empty() && !self.images.iter().any(|known| known == image) {
            self.images.push(image.into());
        }
    }

    /// A restart may pull an image again, so the first pull that ended is the one that is kept.
    pub(super) fn add_pull(&mut self, pull: Pull) {
        let Some(known) = self.pulls.iter_mut().find(|known| known.image == pull.image) else {
            return self.pulls.push(pull);
        };
        known.began = earliest(known.began, pull.began);
        known.failures = known.failures.max(pull.failures);
        if pull.ended.is_some() && known.ended.is_none_or(|ended| pull.ended < Some(ended)) {
            known.ended = pull.ended;
            known.seconds = pull.seconds;
        }
    }

    /// Each pod once, with all that its records say.
    pub fn joined(mut records: Vec<Self>) -> Vec<Self> {
        records.arrange_by(|a, b| (&a.namespace, &a.name, &a.uid).cmp(&(&b.namespace, &b.name, &b.uid)));
        records.dedup_by(|later, kept| {
            let is_same = later.namespace == kept.namespace && later.name == kept.name;
            let is_same = is_same && (kept.uid.is_empty() || kept.uid == later.uid);
            if is_same {
                kept.absorb(std::mem::take(later));
            }
            is_same
        });
        records
    }

    fn absorb(&mut self, other: Self) {
        let texts = [(&mut self.uid, other.uid), (&mut self.owner, other.owner), (&mut self.node, other.node)];
        for (own, other) in texts.into_iter().chain([(&mut self.image_id, other.image_id)]) {
            if own.is_empty() {
                *own = other;
            }
        }
        other.images.iter().for_each(|image| self.add_image(image));
        other.pulls.into_iter().for_each(|pull| self.add_pull(pull));
        self.scheduled = earliest(self.scheduled, other.scheduled);
        self.init_started = latest(self.init_started, other.init_started);
        self.initialized = earliest(self.initialized, other.initialized);
        self.started = latest(self.started, other.started);
        self.ready = earliest(self.ready, other.ready);
        self.deleted = earliest(self.deleted, other.deleted);
        self.last_failed_probe = latest(self.last_failed_probe, other.last_failed_probe);
        self.failed_probes = self.failed_probes.max(other.failed_probes);
        self.has_events |= other.has_events;
        self.status_until = latest(self.status_until, other.status_until);
        self.has_moved_on |= other.has_moved_on;
        self.seen_until = self.seen_until.max(other.seen_until);
    }

    /// When it was deleted, or else the end of the record.
    pub fn end(&self) -> f64 {
        self.deleted.unwrap_or(self.seen_until)
    }

    fn is_pulling(&self) -> bool {
        // One container may run while the image of the next is pulled.
        self.ready.is_none() && self.pulls.iter().any(|pull| pull.ended.is_none() && pull.began >= self.started)
    }

    /// The time that it spent pulling images between two instants, its waits behind other pulls included.
    fn pulling_between(&self, from: f64, to: f64) -> f64 {
        let overlap = |pull: &Pull| {
            let began = pull.began.or_else(|| Some(pull.ended? - pull.seconds?))?;
            Some((pull.ended.unwrap_or(to).min(to) - began.max(from)).max(0.0))
        };
        self.pulls.iter().filter_map(overlap).sum()
    }

    /// Of all its images together. `None` if it pulled none, or if all that its pull did was fail.
    pub fn pull(&self) -> Option<Spell> {
        let seconds = |pull: &Pull| match pull.ended {
            Some(ended) => pull.seconds.or_else(|| Some(ended - pull.began?)),
            None => Some(self.end() - pull.began?).filter(|_| pull.failures == 0 && self.is_pulling()),
        };
        let total = self.pulls.iter().filter_map(seconds).reduce(|a, b| a + b)?;
        Some(if self.is_pulling() { Spell::censored(total) } else { Spell::ended(total) })
    }

    /// Of its init containers.
    pub fn init(&self) -> Option<Spell> {
        let from = self.init_started?;
        let until = |to: f64| to - from - self.pulling_between(from, to);
        match self.initialized.or(self.started) {
            Some(to) => Some(Spell::ended(until(to))),
            None => (!self.has_moved_on).then(|| Spell::censored(until(self.end()))),
        }
    }

    /// All else before its containers started: volumes and the sandbox, and without events its pulls too.
    pub fn mount(&self) -> Option<Spell> {
        let from = self.scheduled?;
        let init = self.init().map_or(0.0, |init| init.seconds);
        let until = |to: f64| to - from - self.pulling_between(from, to) - init;
        let is_elsewhere = self.is_pulling() || self.init().is_some_and(|init| !init.has_ended);
        match self.started {
            Some(started) => Some(Spell::ended(until(started))),
            None if is_elsewhere => Some(Spell::ended(until(self.end()))),
            None => (!self.has_moved_on).then(|| Spell::censored(until(self.end()))),
        }
    }

    /// From the start of its containers until it was ready.
    pub fn boot(&self) -> Option<Spell> {
        let from = self.started.filter(|_| !self.is_pulling())?;
        let recently = STILL_FAILING[usize::from(self.failed_probes >= 20)];
        let was_failing = self.last_failed_probe.is_some_and(|last| last >= self.end() - recently);
        // No event says that a pod got ready, so only a status or a failing probe shows that it had not.
        let unready_until = if was_failing { Some(self.end()) } else { self.status_until };
        Some(match (self.ready, unready_until) {
            (Some(ready), _) => Spell::ended(ready - from),
            (None, Some(until)) if !self.has_moved_on && until >= from => Spell::censored(until - from),
            _ => Spell::ended(f64::NAN),
        })
    }

    /// A pod that is deleted before any container runs leaves no event of that. One that was last seen so far, and
    /// that a timeout of this many seconds would have ended, is taken to have been ended by it.
    pub fn under_timeout(&self, timeout: Option<f64>) -> Self {
        let due = self.scheduled.zip(timeout).map(|(scheduled, timeout)| scheduled + timeout);
        let is_lost = |due: &f64| {
            self.boot().is_none() && !self.has_moved_on && self.seen_until > *due && self.status_until < Some(*due)
        };
        Self { deleted: self.deleted.or(due.filter(is_lost)), ..self.clone() }
    }
}
