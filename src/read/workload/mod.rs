//! The pods of each kind of workload object.

mod dynamo;
mod grove;
mod kinds;
mod wrappers;

pub use dynamo::workers_without_checkpoint;
pub use wrappers::is_mcad_wrapper;

use super::pod::{Surroundings, pod};
use crate::doc::Field;
use crate::doc::format::{Int, Text};
use crate::model::{Operator, Owner, PodSet, Requirement};

/// How many of something a manifest may ask for.
const REPLICAS: Int = Int(0, 1_000_000);

type Kind = (&'static str, fn(&Field, &mut Sets));

const KINDS: &[Kind] = &[
    ("Pod", kinds::pod),
    ("Job", kinds::job),
    ("Deployment", kinds::deployment),
    ("StatefulSet", kinds::stateful_set),
    ("JobSet", kinds::job_set),
    ("PyTorchJob", kinds::pytorch_job),
    ("RayCluster", kinds::ray_cluster),
    ("RayJob", kinds::ray_job),
    ("LeaderWorkerSet", kinds::leader_worker_set),
    ("AppWrapper", wrappers::app_wrapper),
    ("PodCliqueSet", grove::pod_clique_set),
    ("DynamoGraphDeployment", dynamo::graph_deployment),
];

pub const WORKLOAD_KINDS: [&str; KINDS.len()] = crate::base::names(KINDS);

/// The pod sets of a job that is made of these objects, each with a name of its own.
pub fn pod_sets(objects: &[Field], surroundings: &Surroundings) -> Vec<PodSet> {
    let mut sets = Sets { surroundings, sets: Vec::new() };
    objects.iter().for_each(|object| sets.add_object(object));
    let mut uses = rustc_hash::FxHashMap::<String, u32>::default();
    for set in &mut sets.sets {
        let earlier = uses.entry(set.name.clone()).or_default();
        *earlier += 1;
        if *earlier > 1 {
            set.name = format!("{}{earlier}", set.name);
        }
    }
    sets.sets
}

struct Sets<'s> {
    surroundings: &'s Surroundings,
    sets: Vec<PodSet>,
}

impl Sets<'_> {
    /// Adds an object's pods, if it is of a kind that has any.
    fn add_object(&mut self, object: &Field) {
        if let Some((_, read)) = KINDS.iter().find(|kind| kind.0 == object.kind()) {
            let first = self.sets.len();
            read(object, self);
            self.default_namespace(object, first);
        }
    }

    fn default_namespace(&mut self, object: &Field, first: usize) {
        if let Some(namespace) = object.at("metadata.namespace").opt(Text) {
            self.sets[first..].iter_mut().for_each(|set| set.spec.namespace = Some(namespace.clone()));
        }
    }

    fn add_template(&mut self, name: &str, count: i64, template: &Field, owner: Owner) -> Option<&mut PodSet> {
        self.add(name, count, &template.get("metadata"), &template.get("spec"), owner)
    }

    fn add(&mut self, name: &str, count: i64, metadata: &Field, spec: &Field, owner: Owner) -> Option<&mut PodSet> {
        for (key, consequence) in [
            ("resourceClaims", "the pods are placed as if they had none"),
            ("schedulingGates", "the pods are scheduled at once"),
            ("readinessGates", "Ready follows the probes alone"),
            ("activeDeadlineSeconds", "the pods run without a deadline"),
        ] {
            spec.not_simulated(key, consequence);
        }
        let mut read = pod(metadata, spec, self.surroundings);
        let pinned = spec.get("nodeName").opt(Text).filter(|node| !node.is_empty());
        read.rules.selector.0.extend(pinned.map(|node| Requirement::new("metadata.name", Operator::In, &[&node])));
        if count > REPLICAS.1 {
            spec.invalid(format!("is the spec of {count} pods; a job may have at most {}", REPLICAS.1));
        }
        let name = if name.is_empty() { "pod" } else { name }.into();
        let set = PodSet { name, count: count.min(REPLICAS.1) as u32, spec: read, owner, ..PodSet::default() };
        (count > 0).then(|| self.sets.push(set)).and(self.sets.last_mut())
    }
}

fn name_of(object: &Field) -> String {
    object.at("metadata.name").text()
}

fn replicas(spec: &Field) -> i64 {
    spec.get("replicas").or(REPLICAS, 1)
}
