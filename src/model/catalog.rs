//! Gives each distinct resource, node size, pod shape, image and set of allowed nodes a number.

use super::namesakes::OwnLabels;
use super::policies::{Admission, Policies};
use super::resources::USUAL_KINDS;
use super::resources::{CPU, FIXED_NAMES, GPU, KINDS, MEMORY, PADDED_CPU, PADDED_MEMORY, PODS, Resources, WHOLE_GPU};
use super::{Daemons, Life, Model, NodeId, NodeRules, NodeSpec, NodeTraits, PodSpec, Probes, Route, Selector, Shapes};
use crate::base::gpus::share_of_gpu;
use crate::base::text::some_of;
use crate::base::time;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

pub type ShapeId = u32;

/// An image whose size nothing gives is taken to be pulled at this many bytes a second.
const PULL_RATE: f64 = 50e6;

/// A bit for each node.
#[derive(Clone, Debug, Default)]
pub struct NodeSet(pub Vec<u64>);

impl NodeSet {
    pub fn of(members: impl ExactSizeIterator<Item = bool>) -> Self {
        let mut words = vec![0; members.len().div_ceil(64)];
        members.enumerate().for_each(|(node, member)| words[node / 64] |= u64::from(member) << (node % 64));
        Self(words)
    }

    #[inline]
    pub fn has(&self, node: NodeId) -> bool {
        self.0[node as usize / 64] >> (node % 64) & 1 == 1
    }

    #[inline]
    pub fn set(&mut self, node: NodeId, member: bool) {
        let word = &mut self.0[node as usize / 64];
        *word = *word & !(1 << (node % 64)) | u64::from(member) << (node % 64);
    }

    /// Like [`Self::has`], for a set that may end before the node.
    #[inline]
    pub fn contains(&self, node: NodeId) -> bool {
        node as usize / 64 < self.0.len() && self.has(node)
    }

    /// Like [`Self::set`], for a set that may end before the node.
    #[inline]
    pub fn put(&mut self, node: NodeId, member: bool) {
        if node as usize / 64 >= self.0.len() {
            self.0.resize(node as usize / 64 + 1, 0);
        }
        self.set(node, member);
    }

    /// Lengthens the set by the next node.
    pub fn push(&mut self, node: NodeId, member: bool) {
        self.0.resize(node as usize / 64 + 1, 0);
        self.set(node, member);
    }

    /// The nodes that are in the other set too.
    pub fn both<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = NodeId> {
        self.0.iter().zip(&other.0).enumerate().flat_map(|(block, (own, other))| Self::members(block, own & other))
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.0.iter().enumerate().flat_map(|(block, &word)| Self::members(block, word))
    }

    /// The nodes of one word of a set.
    #[inline]
    pub fn members(block: usize, mut word: u64) -> impl Iterator<Item = NodeId> {
        std::iter::from_fn(move || {
            let bit = (word != 0).then(|| word.trailing_zeros())?;
            word &= word - 1;
            Some(block as NodeId * 64 + bit)
        })
    }
}

/// Pods that the scheduler and the kubelet cannot tell apart.
#[derive(Clone, Debug)]
pub struct Shape {
    pub request: Resources,
    /// The positions at which the request limits where it fits.
    pub asked: SmallVec<[usize; 4]>,
    /// Whether it asks for anything beyond the first [`USUAL_KINDS`].
    pub has_unusual_kinds: bool,
    pub reach: usize,
    /// One for each container.
    pub images: SmallVec<[u32; 2]>,
    pub always_pulls: bool,
    pub probes: Probes,
    /// In cores.
    pub cpu_limit: f64,
    /// The disruption budgets that select it, by their places among the model's.
    pub budgets: SmallVec<[u32; 1]>,
    /// In whole devices, of any vendor.
    gpus: f64,
    pub spec: Arc<PodSpec>,
}

impl Shape {
    /// How many GPUs it needs, and how much of each.
    #[inline]
    pub fn gpu_parts(&self) -> (i64, i64) {
        ((self.request[GPU] + WHOLE_GPU - 1) / WHOLE_GPU, self.request[GPU].min(WHOLE_GPU))
    }

    pub fn gpus(&self) -> f64 {
        self.gpus
    }

    pub fn shares_gpu(&self) -> bool {
        self.request[GPU] % WHOLE_GPU != 0
    }
}

#[derive(Clone, Debug)]
pub struct Image {
    pub bytes: i64,
    /// Where it is at the start.
    pub nodes: Vec<NodeId>,
    /// The nodes that list it under the name that the runtime completes it to. They need no pull, and get no score.
    pub in_full: Vec<NodeId>,
}

#[derive(Default)]
pub struct Catalog {
    /// By position in [`Resources`].
    pub resources: Vec<String>,
    pub sizes: Vec<Resources>,
    pub size_of: Vec<u32>,
    pub shapes: Vec<Shape>,
    /// The distinct rules of pods, and the nodes that each allows.
    pub rules: Vec<NodeRules>,
    pub reaches: Vec<NodeSet>,
    pub images: Vec<Image>,
    /// Whether any shape takes a part of a GPU.
    pub has_shared_gpus: bool,
    /// By shape.
    pub admissions: Vec<Admission>,
    /// By quota, what residents take of it.
    pub resident_charges: Vec<i64>,
    /// By node; empty if no DaemonSet's pod can be preempted.
    pub preemptible_daemons: Vec<Daemons>,
    /// The positions of accelerators other than NVIDIA's whole GPUs, each with the thousandths of a GPU that one is.
    accelerators: Vec<(usize, i64)>,
    /// What residents hold on each node; empty if there are none.
    resident_loads: Vec<Resources>,
}

impl Catalog {
    pub fn position(&self, resource: &str) -> Option<usize> {
        self.resources.iter().position(|name| name == resource && !name.is_empty())
    }

    pub fn resident_load(&self, node: NodeId) -> Resources {
        self.resident_loads.get(node as usize).copied().unwrap_or_default()
    }

    /// Whether there are accelerators beside those at the position [`GPU`].
    #[inline]
    pub fn has_other_accelerators(&self) -> bool {
        !self.accelerators.is_empty()
    }

    /// The thousandths of a GPU that these amounts come to, of all vendors and with slices at their share.
    #[inline]
    pub fn gpus_in(&self, amounts: &Resources) -> i64 {
        self.accelerators
            .iter()
            .fold(amounts[GPU], |sum, &(kind, each)| sum.saturating_add(amounts[kind].saturating_mul(each)))
    }

    /// Gives a position to each accelerator that the nodes offer, while there are any left.
    fn add_accelerators(&mut self, nodes: &[NodeSpec]) {
        let offered = nodes.iter().flat_map(|node| &node.traits.allocatable).filter(|(_, amount)| **amount > 0);
        for (name, _) in offered.filter(|(name, _)| share_of_gpu(name).is_some()) {
            if self.position(name).is_none() && self.resources.len() < KINDS {
                self.resources.push(name.clone());
            }
        }
        let each = |name: &str| Some((share_of_gpu(name)? * WHOLE_GPU as f64).round() as i64);
        let others = self.resources.iter().enumerate().skip(FIXED_NAMES.len());
        self.accelerators = others.filter_map(|(kind, name)| Some((kind, each(name)?))).collect();
    }

    fn add_residents(&mut self, model: &Model) {
        self.resident_charges = vec![0; model.policies.quotas.len()];
        if !model.snapshot.daemons.is_empty() {
            self.preemptible_daemons.resize(model.nodes.len(), Daemons::new());
        }
        let mut known = FxHashMap::default();
        for resident in &model.residents {
            let (request, admission, daemon) = known.entry(Arc::as_ptr(&resident.spec)).or_insert_with(|| {
                let spec = &resident.spec;
                (self.request_of(spec), model.policies.admission(spec), model.snapshot.preemptible(spec))
            });
            if let Some(daemon) = daemon {
                self.preemptible_daemons[resident.node as usize].push(*daemon);
            }
            self.resident_loads.resize(model.nodes.len(), Resources::default());
            self.resident_loads[resident.node as usize] += request;
            if !model.nodes[resident.node as usize].spare {
                admission.charges.iter().for_each(|&(quota, amount)| self.resident_charges[quota] += amount);
            }
        }
    }

    pub(super) fn request_of(&self, spec: &PodSpec) -> Resources {
        let mut request = Resources::default();
        self.resources.iter().enumerate().for_each(|(kind, name)| request[kind] = spec.request(name));
        let [cpu, memory] = spec.padded_requests();
        request[PADDED_CPU] = spec.own_request("cpu").unwrap_or(cpu);
        request[PADDED_MEMORY] = spec.own_request("memory").unwrap_or(memory);
        request[PODS] = 1;
        // Far more than any node has, and little enough for sums not to overflow.
        Resources(request.0.map(|amount| amount.min(1 << 50)))
    }

    pub fn size_of_traits(&self, traits: &NodeTraits) -> Resources {
        let mut size = Resources::default();
        for (kind, name) in self.resources.iter().enumerate() {
            size[kind] = traits.allocatable.get(name).copied().unwrap_or(0);
        }
        size[PADDED_CPU] = size[CPU];
        size[PADDED_MEMORY] = size[MEMORY];
        size
    }

    fn add_sizes(&mut self, nodes: &[NodeSpec]) {
        let (mut by_traits, mut by_size) = (FxHashMap::default(), FxHashMap::default());
        for node in nodes {
            let id = *by_traits.entry(Arc::as_ptr(&node.traits)).or_insert_with(|| {
                let size = self.size_of_traits(&node.traits);
                *by_size.entry(size).or_insert_with(|| push(&mut self.sizes, size) as u32)
            });
            self.size_of.push(id);
        }
    }
}

fn push<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

struct Interner<'m> {
    nodes: &'m [NodeSpec],
    policies: &'m Policies,
    catalog: Catalog,
    shapes: FxHashMap<Arc<PodSpec>, ShapeId>,
    reaches: FxHashMap<NodeRules, usize>,
    images: FxHashMap<String, u32>,
}

impl Interner<'_> {
    fn shape(&mut self, mut spec: PodSpec, life: &Life) -> ShapeId {
        if self.policies.tolerates_extended_resources {
            spec.tolerate_extended_resources();
        }
        if let Some(&id) = self.shapes.get(&spec) {
            return id;
        }
        let request = self.catalog.request_of(&spec);
        let limits = |&kind: &usize| request[kind] > 0 && kind != PADDED_CPU && kind != PADDED_MEMORY;
        let reach = *self.reaches.entry(spec.rules.clone()).or_insert_with(|| {
            self.catalog.rules.push(spec.rules.clone());
            push(&mut self.catalog.reaches, NodeSet::of(self.nodes.iter().map(|node| spec.rules.allows(node))))
        });
        let containers = spec.all_containers().count().max(1) as i64;
        let images = spec.all_containers().map(|container| self.image(&container.image, life, containers)).collect();
        let always_pulls = spec.all_containers().any(|container| container.always_pull);
        let shape = Shape {
            request,
            asked: (0..KINDS).filter(limits).collect(),
            has_unusual_kinds: request.0[USUAL_KINDS..].iter().any(|&amount| amount != 0),
            reach,
            images,
            always_pulls,
            probes: spec.probes(),
            cpu_limit: spec.cpu_limit().map_or(f64::INFINITY, |limit| limit as f64 / 1000.0),
            budgets: self.policies.budgets_of(&spec).collect(),
            gpus: self.catalog.gpus_in(&request) as f64 / WHOLE_GPU as f64,
            spec: Arc::new(spec),
        };
        self.catalog.has_shared_gpus |= shape.shares_gpu();
        self.catalog.admissions.push(self.policies.admission(&shape.spec));
        self.shapes.insert(shape.spec.clone(), self.catalog.shapes.len() as ShapeId);
        push(&mut self.catalog.shapes, shape) as ShapeId
    }

    fn image(&mut self, name: &str, life: &Life, containers: i64) -> u32 {
        *self.images.entry(name.into()).or_insert_with(|| {
            let pulled = || life.pull.as_ref().map_or(0.0, |pull| time::seconds(pull.time.at(0.5)) * PULL_RATE) as i64;
            let bytes = life.image_bytes.unwrap_or_else(pulled) / containers;
            push(&mut self.catalog.images, Image { bytes, nodes: Vec::new(), in_full: Vec::new() }) as u32
        })
    }

    fn find_images(&mut self) {
        for (id, node) in self.nodes.iter().enumerate() {
            for (name, bytes) in &node.traits.images {
                let short_names = ["docker.io/", "docker.io/library/"].map(|registry| name.strip_prefix(registry));
                for image in short_names.into_iter().flatten().filter_map(|short| self.images.get(short)) {
                    self.catalog.images[*image as usize].in_full.push(id as NodeId);
                }
                if let Some(&image) = self.images.get(name) {
                    let image = &mut self.catalog.images[image as usize];
                    image.bytes = *bytes;
                    image.nodes.push(id as NodeId);
                }
            }
        }
    }
}

impl Model {
    /// Fills in the catalog, and what refers to it.
    pub fn index(&mut self) -> Result<(), String> {
        let mut catalog = Catalog { resources: FIXED_NAMES.map(String::from).into(), ..Catalog::default() };
        for name in self.classes.iter().flat_map(|class| &class.sets).flat_map(|set| set.spec.resource_names()) {
            if catalog.position(name).is_none() {
                catalog.resources.push(name.into());
            }
        }
        if catalog.resources.len() > KINDS {
            let (others, most) = (some_of(&catalog.resources[FIXED_NAMES.len()..], 12), KINDS - FIXED_NAMES.len());
            return Err(format!(
                "pods ask for more than {most} extended resources ({others}); drop those that never run out"
            ));
        }
        catalog.add_accelerators(&self.nodes);
        catalog.add_sizes(&self.nodes);
        catalog.add_residents(self);
        let (shapes, reaches, images) = Default::default();
        let mut interner = Interner { nodes: &self.nodes, policies: &self.policies, catalog, shapes, reaches, images };
        for class in &mut self.classes {
            let life = &self.lives[class.workload];
            class.pods = class.sets.iter().map(|set| set.count).sum();
            let gpus_of = |spec: &PodSpec| interner.catalog.gpus_in(&interner.catalog.request_of(spec)) as f64;
            let thousandths: f64 = class.sets.iter().map(|set| gpus_of(&set.spec) * f64::from(set.count)).sum();
            class.gpus = thousandths / WHOLE_GPU as f64;
            class.has_order_of_start = class.sets.iter().any(|set| !set.starts_after.is_empty());
            class.has_order_of_making =
                class.sets.iter().any(|set| set.management.made_at_once(2) < 2 || set.management.scaling.is_some());
            class.has_waves = class.sets.iter().any(|set| set.management.completions.is_some());
            class.has_lingering_pods = class.sets.iter().any(|set| set.management.lingers.completed > 0);
            let own_labels = OwnLabels::of(class);
            class.names = own_labels.names(class, life);
            for set in &mut class.sets {
                let direct = [Route::default()];
                let routes = if set.routes.is_empty() { &direct } else { &set.routes[..] };
                for (name, route) in (0..class.names).flat_map(|name| routes.iter().map(move |route| (name, route))) {
                    let mut spec = own_labels.renamed(&set.spec, name);
                    spec.rules.selector.0.extend(Selector::of(&route.labels).0);
                    spec.rules.tolerations.extend_from_slice(&route.tolerations);
                    let raised = [&set.created_with, &set.restarted_with]
                        .map(|raised| raised.clone().map(|containers| PodSpec { containers, ..spec.clone() }));
                    let steady = interner.shape(spec, life);
                    let [created, restarted] =
                        raised.map(|spec| spec.map_or(steady, |spec| interner.shape(spec, life)));
                    set.shapes.push(Shapes { created, steady, restarted });
                }
            }
        }
        interner.find_images();
        self.catalog = interner.catalog;
        Ok(())
    }
}
