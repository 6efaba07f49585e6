//! Image pulls: one at a time on each node, in the order asked for, and then cached there.

use super::bottleneck::User;
use super::kubelet::BACKOFF;
use super::run::{Kind, Run};
use crate::base::time::{NEVER, Time};
use crate::cluster::{PodId, Step};
use crate::model::{ImageChanges, NodeId, ShapeId};
use std::collections::VecDeque;

#[derive(Default)]
pub struct Puller {
    /// Pods with their tickets.
    waiting: VecDeque<(PodId, u64)>,
    /// A healthy pull goes on when its pod is deleted.
    current: Option<Pull>,
    pub due: Time,
    /// The latest versions of changing images that it has pulled, the oldest first.
    versions: VecDeque<Version>,
}

/// A node keeps this many versions of changing images.
const KEPT_VERSIONS: usize = 256;

/// One of the images that go by one name: the image, and the job or the period that it was built for.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    image: u32,
    build: Build,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Build {
    Job(u64),
    Period(u64),
}

impl Puller {
    pub fn forget_versions(&mut self) {
        self.versions.clear();
    }
}

struct Pull {
    pod: (PodId, u64),
    shape: ShapeId,
    build: Option<Build>,
    hangs: bool,
    fails: bool,
    bottleneck: Option<usize>,
}

impl Run<'_, '_> {
    /// None if the pod's images never change.
    #[inline]
    fn build_of(&self, pod: PodId) -> Option<Build> {
        let job = self.world.pods[pod].job;
        match self.world.life(job).image_changes {
            ImageChanges::Never => None,
            ImageChanges::Job => Some(Build::Job(self.world.jobs[job].serial)),
            // A period begins at the scenario's time 0.
            ImageChanges::Every(period) => {
                Some(Build::Period((self.world.jobs[job].submitted + (period - self.model.run_in % period)) / period))
            }
        }
    }

    #[inline]
    pub fn has_images(&self, id: PodId) -> bool {
        let (node, mut images) = (self.world.pods[id].node, self.model.shape(self.world.pods[id].shape).images.iter());
        match self.build_of(id) {
            None => images.all(|&image| self.world.nodes.has_image(image, node)),
            Some(build) => self
                .pullers
                .get(node)
                .is_some_and(|puller| images.all(|&image| puller.versions.contains(&Version { image, build }))),
        }
    }

    /// ImageLocality draws pods to the nodes with the newest build of a period. One job's own images draw none.
    fn keep_image(&mut self, image: u32, build: Option<Build>, node: NodeId) {
        let Some(build) = build else { return self.world.nodes.set_image(image, node, true) };
        let versions = &mut self.pullers[node].versions;
        if versions.len() == KEPT_VERSIONS {
            versions.pop_front();
        }
        versions.push_back(Version { image, build });
        if let Build::Period(period) = build
            && period >= self.newest_builds[image as usize]
        {
            if std::mem::replace(&mut self.newest_builds[image as usize], period) < period {
                let outdated: Vec<NodeId> = self.world.nodes.holders(image).0.iter().collect();
                outdated.into_iter().for_each(|other| self.world.nodes.set_image(image, other, false));
            }
            self.world.nodes.set_image(image, node, true);
        }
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
            let build = self.build_of(pod.0);
            self.pullers[node].current = Some(Pull { pod, shape, build, hangs, fails: attempt.fails(), bottleneck });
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
            self.model.shape(pull.shape).images.iter().for_each(|&image| self.keep_image(image, pull.build, node));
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
        let puller = &mut self.pullers[node];
        puller.due = NEVER;
        puller.waiting.clear();
        if let Some(bottleneck) = puller.current.take().and_then(|pull| pull.bottleneck) {
            self.stop_sharing(bottleneck, User::Node(node));
        }
    }
}
