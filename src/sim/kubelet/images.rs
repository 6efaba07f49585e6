//! Image pulls: so many at a time on each node, in the order asked for, and then cached there.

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
    /// Tells it from the other pulls of its node.
    number: u32,
    /// Never, while a bottleneck sets its pace.
    due: Time,
    pod: PodRef,
    shape: ShapeId,
    build: Option<Build>,
    hangs: bool,
    fails: bool,
    bottleneck: Option<usize>,
}

impl Pull {
    /// Whether it fetches the images that this pod needs. The runtime fetches each layer once.
    fn serves(&self, pod: PodId, world: &World) -> bool {
        let images = |shape| &world.model.shape(shape).images;
        self.build == build_of(pod, world) && images(self.shape) == images(world.pods[pod].shape)
    }
}

#[derive(Default)]
struct Puller {
    waiting: VecDeque<PodRef>,
    /// A healthy pull goes on when its pod is deleted.
    current: Vec<Pull>,
    begun: u32,
    /// The latest versions of changing images that it has pulled, the oldest first.
    versions: VecDeque<Version>,
    /// It no longer has the images that it began with.
    is_wiped: bool,
}

impl Puller {
    fn due(&self) -> Time {
        self.current.iter().map(|pull| pull.due).min().unwrap_or(NEVER)
    }
}

pub struct Pulls {
    most_at_once: usize,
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
        Self {
            most_at_once: model.parallel_image_pulls.unwrap_or(1),
            pullers: SideTable::default(),
            newest_builds: vec![0; model.catalog.images.len()],
        }
    }

    pub fn due(&self, node: NodeId) -> Time {
        self.pullers[node].due()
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
        let is_busy = || self.pullers.get(pod.node).is_some_and(|puller| puller.current.len() >= self.most_at_once);
        let waits = !self.has_images(id, world) || (world.model.shape(pod.shape).always_pulls && is_busy());
        if waits {
            self.pullers[pod.node].waiting.push_back(world.pod_ref(id));
        }
        waits
    }

    /// Starts as many pulls as a node may. If the next pod in line needs none any more, gives that pod instead.
    pub fn start_next(&mut self, kernel: &mut Kernel, bottlenecks: &mut Bottlenecks, node: NodeId) -> Option<PodId> {
        while self.pullers[node].current.len() < self.most_at_once {
            let (Puller { waiting, current, .. }, world) = (&mut self.pullers[node], &kernel.world);
            let is_served =
                |pod: &PodRef| still_pulls(*pod, world) && current.iter().any(|pull| pull.serves(pod.id, world));
            let next = waiting.iter().position(|pod| !is_served(pod))?;
            let pod = waiting.remove(next)?;
            if !still_pulls(pod, world) {
                continue;
            }
            let Some(attempt) = try_at(world, pod.id, Step::Pulling).filter(|_| !self.has_images(pod.id, world)) else {
                return Some(pod.id);
            };
            let (time, hangs, fails) = (attempt.time(), attempt.hangs(), attempt.fails());
            let bottleneck = attempt.stage.uses.filter(|_| !hangs);
            let (shape, build) = (world.pods[pod.id].shape, build_of(pod.id, world));
            let (puller, due) = (&mut self.pullers[node], if bottleneck.is_some() { NEVER } else { world.after(time) });
            let number = puller.begun;
            puller.begun = number.wrapping_add(1);
            puller.current.push(Pull { number, due, pod, shape, build, hangs, fails, bottleneck });
            match bottleneck {
                Some(bottleneck) => bottlenecks.share(kernel, bottleneck, User::Pull(node, number), time),
                None => kernel.agenda.plan(due, Due::Pull, 0, node),
            }
        }
        None
    }

    /// Ends the pull of this number, or else one that is due. Gives the pod that still waits for it, as an error if the
    /// pull has failed.
    pub fn finish(&mut self, kernel: &mut Kernel, node: NodeId, number: Option<u32>) -> Option<Result<PodId, PodId>> {
        let (puller, world) = (&mut self.pullers[node], &mut kernel.world);
        let is_done = |pull: &Pull| number.map_or(pull.due == world.now, |number| pull.number == number);
        let done = puller.current.iter().position(is_done)?;
        let pull = puller.current.remove(done);
        // Only a node's soonest timer is awaited, so a later one may have been swept away.
        kernel.agenda.plan(puller.due(), Due::Pull, 0, node);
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

    pub fn waits_on_hung_pull(&self, id: PodId, world: &World) -> bool {
        let current = self.pullers.get(world.pods[id].node).map_or(&[][..], |puller| &puller.current[..]);
        let mut hung = current.iter().filter(|pull| pull.hangs);
        world.pods[id].step == Step::Pulling
            && (hung.clone().count() >= self.most_at_once || hung.any(|pull| pull.serves(id, world)))
    }

    /// A pull that hangs gives way when its pod goes.
    pub fn forsake(&mut self, kernel: &mut Kernel, id: PodId) {
        let (node, pod) = (kernel.world.pods[id].node, kernel.world.pod_ref(id));
        if let Some(pull) = self.pullers[node].current.iter_mut().find(|pull| pull.hangs && pull.pod == pod) {
            pull.due = kernel.world.now;
            kernel.agenda.plan(pull.due, Due::Pull, 0, node);
        }
    }

    /// The node has stopped.
    pub fn stop(&mut self, kernel: &mut Kernel, bottlenecks: &mut Bottlenecks, node: NodeId) {
        let puller = &mut self.pullers[node];
        puller.waiting.clear();
        for pull in puller.current.drain(..) {
            if let Some(bottleneck) = pull.bottleneck {
                bottlenecks.stop_sharing(kernel, bottleneck, User::Pull(node, pull.number));
            }
        }
    }

    pub fn forget_images(&mut self, world: &mut World, node: NodeId) {
        self.pullers[node].versions.clear();
        self.pullers[node].is_wiped = true;
        (0..self.newest_builds.len() as u32).for_each(|image| world.nodes.set_image(image, node, false));
    }
}
