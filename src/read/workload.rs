//! From workload objects to pod sets. Each system has a reader for its own kinds, which builds on [`Sets`].

use super::pod::{Surroundings, pod};
use crate::doc::Field;
use crate::doc::format::{COUNT, Int, Text};
use crate::model::{Operator, Owner, PodSet, Requirement};
use rustc_hash::FxHashMap;

/// How many of something a manifest may ask for.
pub const REPLICAS: Int = Int(0, 1_000_000);

/// A kind of object that makes pods.
pub struct WorkloadKind {
    pub name: &'static str,
    read: fn(&Field, &mut Sets),
    applies: fn(&Field) -> bool,
}

impl WorkloadKind {
    pub const fn new(name: &'static str, read: fn(&Field, &mut Sets)) -> Self {
        Self { name, read, applies: |_| true }
    }

    /// For only some objects of its name, where two systems share that.
    pub const fn when(self, applies: fn(&Field) -> bool) -> Self {
        Self { applies, ..self }
    }
}

/// The pod sets of a job that is made of these objects, each with a name of its own.
pub fn pod_sets(objects: &[Field], kinds: &[&WorkloadKind], surroundings: &Surroundings) -> Vec<PodSet> {
    let mut sets = Sets { kinds, surroundings, objects: objects.len(), sets: Vec::new(), gangs: FxHashMap::default() };
    objects.iter().for_each(|object| sets.add_object(object));
    let mut uses = FxHashMap::<String, u32>::default();
    for set in &mut sets.sets {
        let earlier = uses.entry(set.name.clone()).or_default();
        *earlier += 1;
        if *earlier > 1 {
            set.name = format!("{}{earlier}", set.name);
        }
    }
    sets.sets
}

/// The pod sets of one job, as far as they have been read.
pub struct Sets<'s> {
    kinds: &'s [&'s WorkloadKind],
    surroundings: &'s Surroundings,
    /// How many objects the job is made of.
    pub objects: usize,
    pub sets: Vec<PodSet>,
    gangs: FxHashMap<String, u32>,
}

impl Sets<'_> {
    /// Adds an object's pods, if it is of a kind that has any.
    pub fn add_object(&mut self, object: &Field) {
        if let Some(kind) = self.kinds.iter().find(|kind| kind.name == object.kind() && (kind.applies)(object)) {
            let first = self.sets.len();
            (kind.read)(object, self);
            self.default_namespace(object, first);
        }
    }

    /// The id of the job's gang of this name.
    pub fn gang_named(&mut self, name: String) -> u32 {
        let next = self.gangs.len() as u32;
        *self.gangs.entry(name).or_insert(next)
    }

    /// Adds the pods of this many Jobs with one `spec`.
    pub fn add_jobs(&mut self, name: &str, copies: i64, spec: &Field) {
        let (parallelism, completions) = (spec.get("parallelism").or(REPLICAS, 1), spec.get("completions").opt(COUNT));
        if completions.is_some_and(|completions| completions > parallelism) {
            let message =
                "is above parallelism; one set of pods is simulated, so `runtime` should cover all completions";
            spec.get("completions").warn("not-simulated", message);
        }
        spec.not_simulated("podFailurePolicy", "every failed or evicted pod counts towards backoffLimit");
        spec.not_simulated("backoffLimitPerIndex", "backoffLimit applies to the whole Job");
        spec.not_simulated("activeDeadlineSeconds", "the Job runs without a deadline");
        let pods = parallelism.min(completions.unwrap_or(parallelism));
        let owner = Owner::Job { backoff_limit: spec.get("backoffLimit").or(COUNT, 6) as u32, pods: pods as u32 };
        self.add_template(name, copies * pods, &spec.get("template"), owner);
    }

    fn default_namespace(&mut self, object: &Field, first: usize) {
        if let Some(namespace) = object.at("metadata.namespace").opt(Text) {
            self.sets[first..].iter_mut().for_each(|set| set.spec.namespace = Some(namespace.clone()));
        }
    }

    pub fn add_template(&mut self, name: &str, count: i64, template: &Field, owner: Owner) -> Option<&mut PodSet> {
        self.add(name, count, &template.get("metadata"), &template.get("spec"), owner)
    }

    pub fn add(&mut self, name: &str, count: i64, metadata: &Field, spec: &Field, owner: Owner) -> Option<&mut PodSet> {
        for (key, consequence) in [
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
        let fixed_names = matches!(owner, Owner::Identity | Owner::Nobody);
        // Others may hold secrets, and what is read is stored with a result.
        let keys = metadata.get("annotations").other_keys(|key| !key.starts_with("kueue.x-k8s.io/podset-"));
        let annotations =
            keys.iter().map(|&(key, _)| (key.into(), metadata.get("annotations").get(key).text())).collect();
        let name = if name.is_empty() { "pod" } else { name }.into();
        let set = PodSet {
            name,
            count: count.min(REPLICAS.1) as u32,
            spec: read,
            annotations,
            owner,
            fixed_names,
            ..PodSet::default()
        };
        (count > 0).then(|| self.sets.push(set)).and(self.sets.last_mut())
    }
}

pub fn name_of(object: &Field) -> String {
    object.at("metadata.name").text()
}

pub fn replicas(spec: &Field) -> i64 {
    spec.get("replicas").or(REPLICAS, 1)
}
