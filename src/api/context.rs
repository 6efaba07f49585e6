//! What a system is given to read.

use crate::base::time::{self, Time};
use crate::cluster::Typical;
use crate::doc::Field;
use crate::doc::format::Real;
use crate::model::{Model, PodSet};

/// What a controller reads, and the model that it may amend. Controllers read in the order of the registry.
pub struct Context<'c, 'a> {
    pub controllers: &'c Field<'a>,
    /// The scenario's `cluster`.
    pub cluster: &'c Field<'a>,
    /// The scenario's `scheduler`.
    pub scheduler: &'c Field<'a>,
    pub workloads: &'c [WorkloadSource<'a>],
    pub model: &'c mut Model,
}

/// Where a workload is written.
pub struct WorkloadSource<'a> {
    pub field: Field<'a>,
    /// The workload objects of its manifest.
    pub objects: Vec<Field<'a>>,
}

impl<'a> WorkloadSource<'a> {
    /// The first of its objects that has one of these kinds.
    pub fn object(&self, kinds: &[&str]) -> Option<&Field<'a>> {
        self.objects.iter().find(|object| kinds.contains(&object.kind()))
    }

    /// Its object of a kind that a job can have only one of.
    pub fn only_object(&self, kind: &str) -> Option<&Field<'a>> {
        for second in self.objects.iter().filter(|object| object.kind() == kind).skip(1) {
            second.invalid(format!("is a second {kind} in one job; give each a workload of its own, with `select`"));
        }
        self.object(&[kind])
    }
}

impl<'a> Context<'_, 'a> {
    /// A controller's section, if it is listed or `needed`. Its keys must be among `keys`.
    pub fn section(&self, name: &'static str, needed: bool, keys: &[&str]) -> Option<Field<'a>> {
        let field = self.controllers.get(name);
        field.only(keys);
        (needed || field.is_written()).then_some(field)
    }

    /// Whether `cluster.autoscaler` names the autoscaler of the pools.
    pub fn names_autoscaler(&self) -> bool {
        self.cluster.get("autoscaler").node().is_some_and(|node| !node.entries().is_empty())
    }

    /// The pod sets of a workload's first class.
    pub fn sets(&self, workload: usize) -> &[PodSet] {
        self.model.classes[self.model.classes_of(workload)].first().map_or(&[], |class| &class.sets)
    }

    /// The pod sets of all of a workload's classes.
    pub fn all_sets_mut(&mut self, workload: usize) -> impl Iterator<Item = &mut PodSet> {
        let classes = self.model.classes_of(workload);
        self.model.classes[classes].iter_mut().flat_map(|class| &mut class.sets)
    }

    /// Warns of a listed controller that has nothing to do.
    pub fn warn_if_idle<T>(&self, section: &Field, governed: &[Option<T>], needs: &str) {
        if !governed.is_empty() && governed.iter().all(Option::is_none) {
            section.warn("unused", format!("acts on no workload; it needs {needs}"));
        }
    }
}

/// What a scheduler reads. The model is complete by then.
pub struct SchedulerContext<'c, 'a> {
    /// Its key under the scenario's `scheduler`, which may be left out.
    pub section: Field<'a>,
    pub model: &'c Model,
    /// By shape, whether it places those pods.
    pub serves: &'c [bool],
    /// The name under `scheduler.use`, if that has given it every pod.
    pub chosen_as: Option<&'static str>,
    /// Empty where the pods come from no scenario.
    pub workloads: &'c [WorkloadSource<'a>],
    /// The mix of pods to expect.
    pub typical: &'c dyn Fn() -> Typical,
}

impl<'a> SchedulerContext<'_, 'a> {
    pub fn serves_set(&self, set: &PodSet) -> bool {
        set.shapes.first().is_some_and(|shapes| self.serves[shapes.created as usize])
    }

    /// Where a workload is written.
    pub fn workload(&self, workload: usize) -> Option<&Field<'a>> {
        self.workloads.get(workload).map(|source| &source.field)
    }

    /// Each pod set that it places, with where its workload is written.
    pub fn served_sets(&self) -> impl Iterator<Item = (&PodSet, &Field<'a>)> {
        let sets = self.model.classes.iter().flat_map(|class| class.sets.iter().map(|set| (set, class.workload)));
        sets.filter(|(set, _)| self.serves_set(set)).filter_map(|(set, workload)| Some((set, self.workload(workload)?)))
    }

    /// Warns if it places pods that have not asked for it by `name`, because no pod has.
    pub fn warn_if_unasked(&self, name: &str) {
        let mut unasked = self.served_sets().filter(|(set, _)| !set.spec.bare && set.spec.scheduler != name);
        if let Some((_, field)) = unasked.next().filter(|_| self.chosen_as.is_none()) {
            let message = format!(
                "lacks `schedulerName: {name}`, and is simulated as if it had it; add it, or another scheduler places its pods"
            );
            field.warn("trap", message);
        }
    }

    /// How long each decision takes, from the section's `podsPerSecond`.
    pub fn decision_time(&self) -> Time {
        self.section.get("podsPerSecond").opt(Real(1e-3, 1e9)).map_or(0, |rate| time::from_seconds(1.0 / rate))
    }
}
