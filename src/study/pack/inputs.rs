//! The nodes and the pods to pack.

use crate::base::quantity::MIB;
use crate::base::text::counted;
use crate::cluster::{MOST_DEVICES, Typical};
use crate::doc::{self, Error, Field, Reader, Warning, bytes};
use crate::history::{TraceNode, TracePod, trace_nodes, trace_pods};
use crate::input::open_objects;
use crate::model::{
    Amounts, CPU, Class, Container, GPU, GPU_NAME, GPU_PRODUCT, Life, Model, NodeSpec, NodeTraits, Operator, PodSet,
    PodSpec, Pool, SelectorRequirement, ShapeId, WHOLE_GPU,
};
use crate::read::{self, Surroundings};
use std::path::Path;
use std::sync::Arc;

pub struct Inputs {
    pub model: Model,
    /// The list as it was given.
    pub pods: Vec<ShapeId>,
    /// The resource that demand is counted in, and how much of it there is.
    pub resource: usize,
    pub capacity: i64,
    pub warnings: Vec<Warning>,
}

impl Inputs {
    pub fn open(nodes_path: &Path, pods_path: &Path) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let nodes = match is_file(nodes_path).then(|| trace_nodes(nodes_path)).transpose()?.flatten() {
            Some(rows) => rows.into_iter().map(traced_node).collect(),
            None => objects(nodes_path, "Node", &mut warnings, |object| Some(read::node(object)))?,
        };
        let specs = match is_file(pods_path).then(|| trace_pods(pods_path)).transpose()?.flatten() {
            Some(rows) => rows.into_iter().map(traced_pod).collect(),
            None => objects(pods_path, "Pod", &mut warnings, exported_pod)?,
        };
        let (mut model, mut ids) = (Model::default(), rustc_hash::FxHashMap::default());
        let node = |(name, traits)| NodeSpec { name, pool: 0, traits: Arc::new(traits), spare: false };
        model.nodes = nodes.into_iter().map(node).collect();
        (model.pools, model.workloads, model.lives) =
            (vec![Pool::default()], vec!["pods".into()], vec![Life::default()]);
        let class_of = |spec: PodSpec| {
            *ids.entry(spec).or_insert_with_key(|spec| {
                model.classes.push(Class {
                    sets: vec![PodSet { count: 1, spec: spec.clone(), ..PodSet::default() }],
                    ..Class::default()
                });
                model.classes.len() - 1
            })
        };
        let classes: Vec<usize> = specs.into_iter().map(class_of).collect();
        model.index().map_err(|why| Error::at(bytes::name_of(pods_path), 0, why))?;
        let pods: Vec<ShapeId> =
            classes.into_iter().map(|class| model.classes[class].sets[0].shapes[0].created).collect();
        let capacity =
            |kind: usize| model.node_ids().map(|node| model.allocatable(node)[kind]).fold(0, i64::saturating_add);
        let is_asked =
            |kind: usize| capacity(kind) > 0 && model.catalog.shapes.iter().any(|shape| shape.request[kind] > 0);
        let Some(resource) = [GPU, CPU].into_iter().find(|&kind| is_asked(kind)) else {
            return Err(Error::at(
                bytes::name_of(pods_path),
                0,
                "has no pod that asks for CPU or GPUs that the nodes have",
            ));
        };
        if model.catalog.sizes.iter().any(|size| size[GPU] > MOST_DEVICES * WHOLE_GPU) {
            return Err(Error::at(
                bytes::name_of(nodes_path),
                0,
                format!("has a node with more than {MOST_DEVICES} GPUs"),
            ));
        }
        let homeless = model
            .catalog
            .shapes
            .iter()
            .map(|shape| model.reach(shape).iter().all(|node| model.idle_room(node, shape) == 0));
        let homeless: Vec<bool> = homeless.collect();
        if let unplaceable @ 1.. = pods.iter().filter(|&&shape| homeless[shape as usize]).count() {
            warnings.push(Warning::new(
                "unschedulable",
                format!("no node fits {}, even when idle", counted(unplaceable, "listed pod")),
            ));
        }
        Ok(Self { capacity: capacity(resource), model, pods, resource, warnings })
    }

    pub fn demand_of(&self, shape: ShapeId) -> i64 {
        self.model.shape(shape).request[self.resource]
    }

    pub fn listed_demand(&self) -> f64 {
        self.pods.iter().map(|&shape| self.demand_of(shape) as f64).sum()
    }

    pub fn typical(&self) -> Typical {
        Typical::of(&self.model, self.pods.iter().map(|&shape| (shape, 1.0)))
    }
}

/// Standard input can be read only once, so it is taken for kubectl output.
fn is_file(path: &Path) -> bool {
    path != Path::new("-")
}

fn objects<T>(
    path: &Path,
    wanted: &str,
    warnings: &mut Vec<Warning>,
    read: impl Fn(&Field) -> Option<T>,
) -> Result<Vec<T>, Error> {
    let (mut objects, reader) = (Vec::new(), Reader::default());
    doc::read(path)?.iter().try_for_each(|document| open_objects(document, &mut objects))?;
    let found: Vec<T> = objects
        .iter()
        .map(|object| reader.read(object))
        .filter(|object| object.kind() == wanted)
        .filter_map(|object| read(&object))
        .collect();
    warnings.extend(reader.result()?);
    if found.is_empty() {
        let message = format!(
            "holds no {wanted}; give the output of `kubectl get {}s -o json`, or a list of Alibaba's 2023 GPU trace",
            wanted.to_lowercase()
        );
        return Err(Error::at(bytes::name_of(path), 0, message));
    }
    Ok(found)
}

fn amounts(cpu_milli: i64, memory_mib: i64, gpu_milli: i64) -> Amounts {
    let named = [("cpu", cpu_milli), ("memory", memory_mib.saturating_mul(MIB)), (GPU_NAME, gpu_milli)];
    named.map(|(name, amount)| (name.into(), amount.min(1 << 50))).into()
}

fn traced_node(row: TraceNode) -> (String, NodeTraits) {
    let mut allocatable = amounts(row.cpu_milli, row.memory_mib, row.gpus.saturating_mul(WHOLE_GPU));
    allocatable.insert("pods".into(), 1001);
    (row.name, NodeTraits { allocatable, labels: [(GPU_PRODUCT.into(), row.model)].into(), ..NodeTraits::default() })
}

fn traced_pod(row: TracePod) -> PodSpec {
    let gpu_milli = if row.num_gpu == 1 { row.gpu_milli.min(WHOLE_GPU) } else { row.num_gpu.saturating_mul(WHOLE_GPU) };
    let container = Container { requests: amounts(row.cpu_milli, row.memory_mib, gpu_milli), ..Container::default() };
    let mut spec = PodSpec { containers: vec![container], bare: true, ..PodSpec::default() };
    if gpu_milli > 0 && !row.gpu_spec.is_empty() {
        spec.rules.selector.0.push(SelectorRequirement {
            key: GPU_PRODUCT.into(),
            operator: Operator::In,
            values: row.gpu_spec,
        });
    }
    spec
}

/// Wherever it is now. A DaemonSet's pod has no choice of node, and one that has ended asks for nothing.
fn exported_pod(object: &Field) -> Option<PodSpec> {
    let ended = read::has_ended(object);
    (!read::belongs_to_node(object) && !ended)
        .then(|| read::pod(&object.get("metadata"), &object.get("spec"), &Surroundings::default()))
}
