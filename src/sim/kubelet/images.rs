//! Image pulls: one at a time on each node, in the order asked for, and then cached there.

use super::bottlenecks::{Bottlenecks, User};
use super::stages::try_at;
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, Time};
use crate::cluster::{PodId, PodRef, Step, World};
use crate::model::{ImageChanges, Model, NodeId, ShapeId};
use crate::sim::agenda::Due;
use crate::sim::kernel::Kernel;
use std::collections::VecDeque;

/// A node keeps this many versions of changing images.
const KEPT_VERSIONS: usize = 256;

/// Which job, period or revision of a service an image that changes was built for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Build {
    Job(u64),
    Period(u64),
    Revision(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    image: u32,
    build: Build,
}

struct Pull {
    pod: PodRef,
    shape: ShapeId,
    build: Option<Build>,
    hangs: bool,
    fails: bool,
    bottleneck: Option<usize>,
}

#[derive(Default)]
struct Puller {
    waiting: VecDeque<PodRef>,
    /// A healthy pull goes on when its pod is deleted.
    current: Option<Pull>,
    due: Time,
    /// The latest versions of changing images that it has pulled, the oldest first.
    versions: VecDeque<Version>,
    /// It no longer has the images that it began with.
    is_wiped: bool,
}

pub struct Pulls {
    /// By node.
    pullers: SideTable<Puller>,
    /// By image, the latest period whose build any node has pulled.
    newest_builds: Vec<u64>,
}

/// None if the pod's images never change.
#[inline]
fn build_of(pod: PodId, world: &World) -> Option<Build> {
    let job = world.pods[pod].job;
    match world.life(job).image_changes {
        _ if world.jobs[job].revision > 0 => Some(Build::Revision(world.jobs[job].revision)),
        // A service's images change with its rollouts alone.
        _ if world.life(job).replicated().is_some() => None,
        ImageChanges::Never => None,
        ImageChanges::Job => Some(Build::Job(world.jobs[job].serial)),
        // A period begins at the scenario's time 0.
        ImageChanges::Every(period) => {
            Some(Build::Period((world.jobs[job].submitted + (period - world.model.run_in % period)) / period))
        }
    }
}

fn still_pulls(pod: PodRef, world: &World) -> bool {
    world.find(pod).is_some_and(|pod| pod.step == Step::Pulling)
}

impl Pulls {
    pub fn new(model: &Model) -> Self {
        Self { pullers: SideTable::default(), newest_builds: vec![0; model.catalog.images.len()] }
    }

    pub fn due(&self, node: NodeId) -> Time {
        self.pullers[node].due
    }

    #[inline]
    pub fn has_images(&self, id: PodId, world: &World) -> bool {
        let (node, mut images) = (world.pods[id].node, world.model.shape(world.pods[id].shape).images.iter());
        match build_of(id, world) {
            None => images.all(|&image| world.nodes.has_image(image, node) || self.has_in_full(image, node, world)),
            Some(build) => self
                .pullers
                .get(node)
                .is_some_and(|puller| images.all(|&image| puller.versions.contains(&Version { image, build }))),
        }
    }

    fn has_in_full(&self, image: u32, node: NodeId, world: &World) -> bool {
        world.model.catalog.images[image as usize].in_full.binary_search(&node).is_ok()
            && !self.pullers.get(node).is_some_and(|puller| puller.is_wiped)
    }

    /// Puts a pod in line for its images. Gives false if it has them and need not wait.
    #[inline]
    pub fn request(&mut self, id: PodId, world: &World) -> bool {
        let pod = &world.pods[id];
        let is_busy = || self.pullers.get(pod.node).is_some_and(|puller| puller.current.is_some());
        let waits = !self.has_images(id, world) || (world.model.shape(pod.shape).always_pulls && is_busy());
        if waits {
            self.pullers[pod.node].waiting.push_back(world.pod_ref(id));
        }
        waits
    }

    /// Starts an idle node's next pull. If the next pod in line needs none any more, gives that pod instead.
    pub fn start_next(&mut self, kernel: &mut Kernel, bottlenecks: &mut Bottlenecks, node: NodeId) -> Option<PodId> {
        while self.pullers[node].current.is_none() {
            let pod = self.pullers[node].waiting.pop_front()?;
            let world = &kernel.world;
            if !still_pulls(pod, world) {
                continue;
            }
            let Some(attempt) = try_at(world, pod.id, Step::Pulling).filter(|_| !self.has_images(pod.id, world)) else {
                return Some(pod.id);
            };
            let (time, hangs) = (attempt.time(), attempt.hangs());
            let bottleneck = attempt.stage.uses.filter(|_| !hangs);
            let (shape, build) = (world.pods[pod.id].shape, build_of(pod.id, world));
            self.pullers[node].current = Some(Pull { pod, shape, build, hangs, fails: attempt.fails(), bottleneck });
            match bottleneck {
                Some(bottleneck) => bottlenecks.share(kernel, bottleneck, User::Node(node), time),
                None => self.end_at(kernel, node, kernel.world.after(time)),
            }
        }
        None
    }

    fn end_at(&mut self, kernel: &mut Kernel, node: NodeId, due: Time) {
        self.pullers[node].due = due;
        kernel.agenda.plan(due, Due::Pull, 0, node);
    }

    /// Ends a node's pull. Gives the pod that still waits for it, as an error if the pull has failed.
    pub fn finish(&mut self, world: &mut World, node: NodeId) -> Option<Result<PodId, PodId>> {
        self.pullers[node].due = NEVER;
        let pull = self.pullers[node].current.take()?;
        if !pull.fails && !pull.hangs {
            world.model.shape(pull.shape).images.iter().for_each(|&image| self.keep(world, image, pull.build, node));
        }
        still_pulls(pull.pod, world).then_some(if pull.fails { Err(pull.pod.id) } else { Ok(pull.pod.id) })
    }

    /// ImageLocality draws pods to the nodes with the newest build of a period. One job's own images draw none.
    fn keep(&mut self, world: &mut World, image: u32, build: Option<Build>, node: NodeId) {
        let Some(build) = build else { return world.nodes.set_image(image, node, true) };
        let versions = &mut self.pullers[node].versions;
        if versions.len() == KEPT_VERSIONS {
            versions.pop_front();
        }
        versions.push_back(Version { image, build });
        if let Build::Period(period) = build
            && period >= self.newest_builds[image as usize]
        {
            if std::mem::replace(&mut self.newest_builds[image as usize], period) < period {
                let outdated: Vec<NodeId> = world.nodes.holders(image).0.iter().collect();
                outdated.into_iter().for_each(|other| world.nodes.set_image(image, other, false));
            }
            world.nodes.set_image(image, node, true);
        }
    }

    fn hung_pull(&self, node: NodeId) -> Option<&Pull> {
        self.pullers.get(node)?.current.as_ref().filter(|pull| pull.hangs)
    }

    pub fn waits_on_hung_pull(&self, id: PodId, world: &World) -> bool {
        world.pods[id].step == Step::Pulling && self.hung_pull(world.pods[id].node).is_some()
    }

    /// A pull that hangs gives way when its pod goes.
    pub fn forsake(&mut self, kernel: &mut Kernel, id: PodId) {
        let node = kernel.world.pods[id].node;
        if self.hung_pull(node).is_some_and(|pull| pull.pod == kernel.world.pod_ref(id)) {
            self.end_at(kernel, node, kernel.world.now);
        }
    }

    /// The node has stopped.
    pub fn stop(&mut self, kernel: &mut Kernel, bottlenecks: &mut Bottlenecks, node: NodeId) {
        let puller = &mut self.pullers[node];
        puller.due = NEVER;
        puller.waiting.clear();
        if let Some(bottleneck) = puller.current.take().and_then(|pull| pull.bottleneck) {
            bottlenecks.stop_sharing(kernel, bottleneck, User::Node(node));
        }
    }

    pub fn forget_images(&mut self, world: &mut World, node: NodeId) {
        self.pullers[node].versions.clear();
        self.pullers[node].is_wiped = true;
        (0..self.newest_builds.len() as u32).for_each(|image| world.nodes.set_image(image, node, false));
    }
}
