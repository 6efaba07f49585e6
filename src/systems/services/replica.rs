//! One replica of a service: a job of one pod, as the service's controllers see it.

use crate::base::random::Key;
use crate::base::time::Time;
use crate::cluster::{CpuUse, JobId, PodRef, Step, World};
use crate::model::{CPU, NodeId, PodSpec, ShapeId};
use std::cmp::Reverse;

#[derive(Clone, Debug, Default)]
pub struct Replica {
    pub job: JobId,
    pub revision: u32,
    /// In a StatefulSet.
    pub ordinal: u32,
    pub key: Key,
    pub created: Time,
    pub pod: PodView,
    pub usage: Usage,
}

/// A replica's pod. One that waits for admission has none, and looks like a pod without a node.
#[derive(Clone, Copy, Debug, Default)]
pub struct PodView {
    pub id: PodRef,
    pub shape: Option<ShapeId>,
    pub node: Option<NodeId>,
    /// Its phase is Running.
    pub running: bool,
    /// Its container runs on a node that is up.
    pub has_container: bool,
    pub ready: bool,
    /// It has booted, and is Ready.
    pub is_up: bool,
    pub launched: Time,
    pub started: Time,
    pub ready_changed: Time,
    pub restarts: u32,
    /// Of the pod and of its main container, in thousandths of a core; 0 if a container has none.
    pub request: i64,
    pub main_request: i64,
    /// In cores.
    pub limit: f64,
    pub cpu: CpuUse,
}

/// The CPU request that the autoscaler divides by.
pub fn counted_request(spec: &PodSpec) -> i64 {
    let running = spec.containers.iter().chain(spec.init_containers.iter().filter(|container| container.sidecar));
    let summed = || running.map(|container| container.requests.get("cpu").copied()).sum::<Option<i64>>();
    spec.own_requests.get("cpu").copied().or_else(summed).unwrap_or(0)
}

impl Replica {
    /// Looks at its pod again.
    pub fn refresh(&mut self, world: &World) {
        let id = world.pod_ids(self.job).find(|&id| world.pods[id].step.is_live());
        let shape = id.map_or_else(|| world.class(self.job).sets[0].shapes[0].created, |id| world.pods[id].shape);
        let view = &mut self.pod;
        if view.shape.replace(shape) != Some(shape) {
            let shape = world.model.shape(shape);
            let main = shape.spec.main_container().and_then(|main| main.requests.get("cpu"));
            view.request = counted_request(&shape.spec).min(shape.request[CPU]);
            view.main_request = main.copied().unwrap_or(0).min(shape.request[CPU]);
            view.limit = shape.cpu_limit;
        }
        let PodView { shape, request, main_request, limit, .. } = *view;
        *view = PodView { shape, request, main_request, limit, ..PodView::default() };
        let Some(id) = id else { return };
        let pod = &world.pods[id];
        *view = PodView {
            id: world.pod_ref(id),
            node: pod.step.is_bound().then_some(pod.node),
            running: pod.running,
            has_container: (Step::Booting..=Step::Up).contains(&pod.step),
            ready: pod.ready,
            is_up: pod.step == Step::Up,
            launched: pod.launched,
            started: pod.started,
            ready_changed: pod.ready_changed,
            restarts: pod.restarts,
            cpu: world.cpu.get(id).copied().unwrap_or_default(),
            ..*view
        };
    }

    /// A ReplicaSet deletes the pods that rank lowest. `neighbours` counts the service's pods on this one's node.
    pub fn rank(&self, neighbours: usize, now: Time) -> impl Ord + use<> {
        let pod = &self.pod;
        // Ages of the same power of two tie, and the pods' random UIDs decide.
        let age = |since: Time| (now - since).checked_ilog2();
        let uid = self.key.named("uid").below(u64::MAX);
        let ready_for = pod.ready.then(|| (age(pod.ready_changed), uid));
        let state = (pod.node.is_some(), pod.running, pod.ready);
        (state, Reverse(neighbours), ready_for, Reverse(pod.restarts), age(self.created), uid)
    }
}

/// A pod's use of CPU, as metrics-server averages it over windows of one length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// In cores.
    pub rate: f64,
    /// The mean over the last window that has ended.
    pub last_mean: f64,
    /// What the present window has added to its mean so far.
    mean_so_far: f64,
}

/// A stretch of time, in windows.
#[derive(Clone, Copy)]
pub struct Stretch {
    /// How many windows ended in it.
    ended: u64,
    /// Its parts before the first of those ends, and after the last.
    head: f64,
    tail: f64,
}

/// The windows of a service's metrics.
pub struct Windows {
    length: Time,
    /// When the present one ends.
    pub end: Time,
}

impl Windows {
    pub fn new(length: Time, key: Key) -> Self {
        Self { length, end: 1 + key.below(length) }
    }

    pub fn last_end(&self) -> Time {
        self.end.saturating_sub(self.length)
    }

    /// Moves on from one instant to a later one.
    pub fn pass(&mut self, from: Time, to: Time) -> Stretch {
        let share = |span: Time| span as f64 / self.length as f64;
        if to < self.end {
            return Stretch { ended: 0, head: share(to - from), tail: 0.0 };
        }
        let (head, ended) = (share(self.end - from), 1 + (to - self.end) / self.length);
        let tail = share((to - self.end) % self.length);
        self.end += ended * self.length;
        Stretch { ended, head, tail }
    }
}

impl Usage {
    pub fn pass(&mut self, stretch: Stretch) {
        self.mean_so_far += self.rate * stretch.head;
        if stretch.ended > 0 {
            self.last_mean = if stretch.ended == 1 { self.mean_so_far } else { self.rate };
            self.mean_so_far = self.rate * stretch.tail;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::{HOUR, MINUTE};

    #[test]
    fn the_pods_that_serve_least_go_first() {
        let bound = PodView { node: Some(0), ..PodView::default() };
        let running = PodView { running: true, ..bound };
        let ready = PodView { ready: true, ..running };
        let in_order = [
            (PodView::default(), 0),
            (bound, 1),
            (PodView { restarts: 3, ..running }, 1),
            (running, 1),
            (ready, 2),
            (PodView { ready_changed: HOUR - MINUTE, ..ready }, 1),
            (ready, 1),
        ];
        let ranks = in_order.map(|(pod, neighbours)| Replica { pod, ..Replica::default() }.rank(neighbours, HOUR));
        assert!(ranks.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn a_sample_is_the_mean_of_the_last_whole_window() {
        let (mut windows, mut usage, mut since) = (Windows { length: 10, end: 10 }, Usage::default(), 0);
        for (rate, until, expected) in [(1.0, 5, 0.0), (3.0, 15, 2.0), (5.0, 20, 4.0), (7.0, 47, 7.0), (7.0, 50, 7.0)] {
            usage.rate = rate;
            usage.pass(windows.pass(std::mem::replace(&mut since, until), until));
            assert!((usage.last_mean - expected).abs() < 1e-9, "{until}");
        }
    }
}
