//! From workload objects to pod sets. Each system has a reader for its own kinds, which builds on [`Sets`].

use super::groups;
use super::needs::Needs;
use super::pod::{Surroundings, labelled_pod};
use crate::base::text::quoted;
use crate::base::time::{SECOND, Time};
use crate::doc::format::{Int, Text};
use crate::doc::{Field, Node};
use crate::model::{GroupSpec, Labels, Operator, Owner, PodSet, PodSpec, PodTerm, Selector, SelectorRequirement};
use rustc_hash::FxHashMap;

/// How many of something a manifest may ask for.
pub const REPLICAS: Int = Int(0, 1_000_000);
/// How many Jobs or groups of one object may each have placement rules of their own.
const MOST_APART: i64 = 256;

/// A kind of object that makes pods.
pub struct WorkloadKind {
    pub name: &'static str,
    /// Its pods run until it is deleted.
    pub is_service: bool,
    /// The label in which its pods have its name.
    pub name_label: Option<&'static str>,
    read: fn(&Field, &mut Sets),
    applies: fn(&Field) -> bool,
}

impl WorkloadKind {
    pub const fn new(name: &'static str, read: fn(&Field, &mut Sets)) -> Self {
        Self { name, is_service: false, name_label: None, read, applies: |_| true }
    }

    pub const fn service(self) -> Self {
        Self { is_service: true, ..self }
    }

    pub const fn named_in(self, label: &'static str) -> Self {
        Self { name_label: Some(label), ..self }
    }

    /// For only some objects of its name, where two systems share that.
    pub const fn when(self, applies: fn(&Field) -> bool) -> Self {
        Self { applies, ..self }
    }
}

/// The pod sets of a job that is made of these objects, each with a name of its own. They may refer to the `referents`.
pub fn pod_sets(
    objects: &[Field],
    referents: &[Field],
    kinds: &[&WorkloadKind],
    surroundings: &Surroundings,
    needs: &mut Needs,
) -> Vec<PodSet> {
    let mut sets = Sets {
        kinds,
        surroundings,
        referents,
        needs,
        objects: objects.len(),
        sets: Vec::new(),
        gangs: FxHashMap::default(),
        pod_groups: Vec::new(),
    };
    for object in objects {
        let first = sets.sets.len();
        sets.add_object(object);
        if let Some(set) = sets.sets[first..].iter().find(|set| set.spec.containers.is_empty()) {
            let message = format!(
                "has no containers in its pod {}, so that asks for nothing; check the template's keys and indentation",
                quoted(&set.name)
            );
            object.warn("missing-section", message);
        }
    }
    groups::find_named(&mut sets.sets, &sets.pod_groups, referents, surroundings);
    objects.iter().take(1).for_each(|object| groups::refuse_missing_native(&mut sets.sets, object));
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
    pub surroundings: &'s Surroundings,
    /// The cluster's objects, which those of the job may refer to.
    pub referents: &'s [Field<'s>],
    pub needs: &'s mut Needs,
    /// How many objects the job is made of.
    pub objects: usize,
    pub sets: Vec<PodSet>,
    gangs: FxHashMap<String, u32>,
    /// Those among the job's objects.
    pod_groups: Vec<GroupSpec>,
}

impl Sets<'_> {
    /// Adds an object's pods. Gives false if it is of no kind that is known to have any.
    pub fn add_object(&mut self, object: &Field) -> bool {
        self.pod_groups.extend(groups::pod_group(object, self.surroundings));
        let Some(kind) = self.kinds.iter().find(|kind| kind.name == object.kind() && (kind.applies)(object)) else {
            return false;
        };
        let first = self.sets.len();
        (kind.read)(object, self);
        let namespace = object.at("metadata.namespace").opt(Text);
        let specs = groups::of_owner(object, self.surroundings);
        for set in &mut self.sets[first..] {
            if set.grouping.kind.is_empty() {
                set.grouping.kind = kind.name;
                set.grouping.specs.splice(..0, specs.iter().cloned());
            }
            set.spec.namespace = namespace.clone().or(set.spec.namespace.take());
            super::evictability::note_owner(kind.name, set);
            set.management.object.get_or_insert(first as u32);
        }
        true
    }

    /// Names a wrapped object that has added no pods, if it looks as if it makes some.
    pub fn pass_over(&self, object: &Field, remedy: &str) {
        if object.node().is_some_and(super::makes_pods) {
            let message =
                format!("the kind {} is not simulated, so its pods are left out; {remedy}", quoted(object.kind()));
            object.unsimulated(object.kind(), message);
        }
    }

    /// The id of the job's gang of this name.
    pub fn gang_named(&mut self, name: String) -> u32 {
        let next = self.gangs.len() as u32;
        *self.gangs.entry(name).or_insert(next)
    }

    /// How many sets to make for these `replicas`, which each need one of their own.
    pub fn one_set_each(&self, replicas: i64, field: &Field) -> i64 {
        if replicas > MOST_APART {
            field.invalid(format!("is above {MOST_APART}, the most that can each have placement rules of their own"));
        }
        replicas.min(MOST_APART)
    }

    pub fn add_template(&mut self, name: &str, count: i64, template: &Field, owner: Owner) -> Option<&mut PodSet> {
        self.add_labelled(name, count, template, owner, &[])
    }

    /// The owner gives its pods these `labels`, unless the template has them.
    pub fn add_labelled(
        &mut self,
        name: &str,
        count: i64,
        template: &Field,
        owner: Owner,
        labels: &[(&str, String)],
    ) -> Option<&mut PodSet> {
        let labels = labels.iter().map(|(key, value)| (key.to_string(), value.clone())).collect();
        self.add_pods(name, count, [&template.get("metadata"), &template.get("spec")], owner, labels)
    }

    pub fn add(&mut self, name: &str, count: i64, metadata: &Field, spec: &Field, owner: Owner) -> Option<&mut PodSet> {
        self.add_pods(name, count, [metadata, spec], owner, Labels::new())
    }

    fn add_pods(
        &mut self,
        name: &str,
        count: i64,
        [metadata, spec]: [&Field; 2],
        owner: Owner,
        labels: Labels,
    ) -> Option<&mut PodSet> {
        check_gates(spec);
        let mut read = labelled_pod(metadata, spec, self.surroundings, labels);
        let pinned = spec.get("nodeName").opt(Text).filter(|node| !node.is_empty());
        read.rules
            .selector
            .0
            .extend(pinned.map(|node| SelectorRequirement::new("metadata.name", Operator::In, &[&node])));
        if count > REPLICAS.1 {
            spec.invalid(format!("is the spec of {count} pods; a job may have at most {}", REPLICAS.1));
        }
        let fixed_names = matches!(owner, Owner::Identity | Owner::Nobody);
        // Others may hold secrets, and what is read is stored with a result.
        let keys = metadata.get("annotations").other_keys(|key| !key.starts_with("kueue.x-k8s.io/podset-"));
        let annotations =
            keys.iter().map(|&(key, _)| (key.into(), metadata.get("annotations").get(key).text())).collect();
        let name = if name.is_empty() { "pod" } else { name }.into();
        let mut set = PodSet {
            name,
            count: count.min(REPLICAS.1) as u32,
            spec: read,
            annotations,
            owner,
            fixed_names,
            ..PodSet::default()
        };
        set.grouping.specs = groups::marks(metadata, true, self.surroundings);
        set.grouping.specs.extend(groups::scheduling_group(spec));
        set.management.pod_deadline = seconds(&spec.get("activeDeadlineSeconds"));
        (count > 0).then(|| self.sets.push(set)).and(self.sets.last_mut())
    }
}

/// A gate opens when a program of the user's says so. Those of the queues and gang schedulers that are simulated open
/// when these admit the pod.
fn check_gates(spec: &Field) {
    let gates = spec.node().and_then(|spec| spec.peek("schedulingGates")).map_or(&[][..], Node::items);
    let is_simulated = |name: &str| name.starts_with("kueue.x-k8s.io/") || name.starts_with("grove.io/");
    if !gates.iter().all(|gate| gate.peek_text("name").is_some_and(is_simulated)) {
        spec.not_simulated("schedulingGates", "the pods are scheduled at once");
    }
    spec.not_simulated("readinessGates", "Ready follows the probes alone");
    spec.not_simulated("workloadRef", "the pods are placed one by one, unless the workload has `gang: true`");
}

/// Whether the affinity or the spread of a pod template mentions one of these labels.
pub fn looks_at(template: &Field, labels: &[&str]) -> bool {
    let spec = template.node().and_then(|template| template.peek("spec"));
    let rules = ["affinity", "topologySpreadConstraints"].into_iter().filter_map(|key| spec?.peek(key));
    rules.map(|rules| rules.to_json().to_string()).any(|text| labels.iter().any(|label| text.contains(label)))
}

/// Keeps the pods with this pod's value of `label` in one domain of `topology_key`, and those with another out of it.
pub fn claim_domain(pod: &mut PodSpec, label: &str, topology_key: &str, namespaces: Option<Vec<String>>) {
    let own = pod.labels.get(label).cloned().unwrap_or_default();
    let same = vec![SelectorRequirement::new(label, Operator::In, &[&own])];
    let others = vec![
        SelectorRequirement::new(label, Operator::Exists, &[]),
        SelectorRequirement::new(label, Operator::NotIn, &[&own]),
    ];
    for (selector, anti) in [(same, false), (others, true)] {
        let (key, namespaces) = (topology_key.into(), namespaces.clone());
        pod.terms.push(PodTerm { key, selector: Selector(selector), namespaces, anti, weight: None });
    }
}

/// A time in whole seconds, as Kubernetes' deadlines are written.
pub fn seconds(field: &Field) -> Option<Time> {
    field.opt(Int(0, i64::MAX)).map(|seconds| (seconds as Time).saturating_mul(SECOND))
}

pub fn name_of(object: &Field) -> String {
    object.at("metadata.name").text()
}

pub fn replicas(spec: &Field) -> i64 {
    spec.get("replicas").or(REPLICAS, 1)
}
