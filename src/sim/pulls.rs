//! Image pulls: one at a time on each node, in the order asked for, and then cached there.

use super::bottleneck::User;
use super::kubelet::BACKOFF;
use super::run::{Kind, Run};
use crate::base::time::{NEVER, Time};
use crate::cluster::{PodId, Step};
use crate::model::{NodeId, ShapeId};
use std::collections::VecDeque;

#[derive(Default)]
pub struct Puller {
    /// Pods with their tickets.
    waiting: VecDeque<(PodId, u64)>,
    /// A healthy pull goes on when its pod is deleted.
    current: Option<Pull>,
    pub due: Time,
}

struct Pull {
    pod: (PodId, u64),
    shape: ShapeId,
    hangs: bool,
    fails: bool,
    bottleneck: Option<usize>,
}

impl Run<'_, '_> {
    #[inline]
    pub fn has_images(&self, pod: PodId) -> bool {
        let pod = &self.world.pods[pod];
        self.model.shape(pod.shape).images.iter().all(|&image| self.world.nodes.has_image(image, pod.node))
    }

    #[inline]
    pub fn pull(&mut self, id: PodId) {
        let pod = &mut self.world.pods[id];
        pod.step = Step::Pulling;
        let (node, ticket, always) = (pod.node, pod.ticket, self.model.shape(pod.shape).always_pulls);
        let busy = self.pullers.get(node).is_some_and(|puller| puller.current.is_some());
        if self.has_images(id) && !(always && busy) {
            return self.pulled(id);
        }
        self.pullers[node].waiting.push_back((id, ticket));
        self.next_pull(node);
    }

    #[inline]
    fn pulled(&mut self, pod: PodId) {
        self.world.pods[pod].failures = 0;
        self.mount(pod);
    }

    fn still_pulls(&self, (pod, ticket): (PodId, u64)) -> bool {
        self.world.pods[pod].ticket == ticket && self.world.pods[pod].step == Step::Pulling
    }

    fn next_pull(&mut self, node: NodeId) {
        while self.pullers[node].current.is_none()
            && let Some(pod) = self.pullers[node].waiting.pop_front()
        {
            if !self.still_pulls(pod) {
                continue;
            }
            let Some(attempt) = self.try_at(pod.0, Step::Pulling).filter(|_| !self.has_images(pod.0)) else {
                self.pulled(pod.0);
                continue;
            };
            let (time, hangs, shape) = (attempt.time(), attempt.hangs(), self.world.pods[pod.0].shape);
            let bottleneck = attempt.stage.uses.filter(|_| !hangs);
            self.pullers[node].current = Some(Pull { pod, shape, hangs, fails: attempt.fails(), bottleneck });
            match bottleneck {
                Some(bottleneck) => self.share(bottleneck, User::Node(node), time),
                None => self.end_pull_at(node, self.after(time)),
            }
        }
    }

    pub fn end_pull_at(&mut self, node: NodeId, due: Time) {
        self.pullers[node].due = due;
        self.plan(due, Kind::Pull, 0, node);
    }

    pub fn end_pull(&mut self, node: NodeId) {
        self.pullers[node].due = NEVER;
        let Some(pull) = self.pullers[node].current.take() else { return };
        if !pull.fails && !pull.hangs {
            self.model.shape(pull.shape).images.iter().for_each(|&image| self.world.nodes.set_image(image, node, true));
        }
        match self.still_pulls(pull.pod) {
            true if pull.fails => self.back_off(pull.pod.0, Step::PullBackoff, BACKOFF, "image pull failed"),
            true => self.pulled(pull.pod.0),
            false => {}
        }
        self.next_pull(node);
    }

    pub fn waits_on_hung_pull(&self, id: PodId) -> bool {
        let current = self.pullers.get(self.world.pods[id].node).and_then(|puller| puller.current.as_ref());
        self.world.pods[id].step == Step::Pulling && current.is_some_and(|pull| pull.hangs)
    }

    /// A pull that hangs gives way when its pod goes.
    pub fn forsake_pull(&mut self, id: PodId) {
        let (node, ticket) = (self.world.pods[id].node, self.world.pods[id].ticket);
        if self.pullers[node].current.as_ref().is_some_and(|pull| pull.hangs && pull.pod == (id, ticket)) {
            self.end_pull_at(node, self.world.now);
        }
    }

    /// The node has stopped.
    pub fn drop_pulls(&mut self, node: NodeId) {
        let puller = std::mem::replace(&mut self.pullers[node], Puller { due: NEVER, ..Puller::default() });
        if let Some(bottleneck) = puller.current.and_then(|pull| pull.bottleneck) {
            self.stop_sharing(bottleneck, User::Node(node));
        }
    }
}
