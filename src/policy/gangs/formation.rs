//! Which group the pods of a set belong to, and how many of them it cannot do without.

use crate::doc::Field;
use crate::model::{Class, Gang, GroupSpec, PodSet};
use crate::policy::framework::PLUGINS_SCHEDULER;
use crate::read::groups::KAI_SCHEDULER;

/// The kinds whose pods are of no use one by one.
const WHOLE_KINDS: &[&str] = &[
    "PyTorchJob",
    "TFJob",
    "XGBoostJob",
    "PaddleJob",
    "JAXJob",
    "MXJob",
    "MPIJob",
    "TrainJob",
    "JobSet",
    "RayCluster",
    "RayJob",
    "RayService",
];

/// How one scheduler reads manifests.
#[derive(Clone, Copy)]
pub struct GangReading {
    /// The API group of its PodGroups.
    pub api: &'static str,
    /// The scenario gives it every pod, so manifests are read as if they had been rewritten for it.
    pub translates: bool,
    /// It knows by itself which kinds of object make gangs.
    pub knows_kinds: bool,
}

/// One pod set's part in a group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Formation {
    /// The sets of a job that have the same name here are in one group.
    pub name: String,
    /// Each run of this many pods is in a group of its own. With 0, all are in one.
    pub unit: u32,
    /// How many of its pods each group needs.
    pub core: u32,
    /// The group's minimum, where it is not the sum of its sets' cores.
    pub min_member: Option<u32>,
}

impl GangReading {
    /// What it reads of a set's specs, its own dialect first.
    pub fn specs(self, set: &PodSet) -> impl Iterator<Item = &GroupSpec> {
        let is_own = move |spec: &&GroupSpec| spec.api == self.api || spec.api.is_empty();
        let others = set.grouping.specs.iter().filter(move |spec| self.translates && !is_own(spec));
        set.grouping.specs.iter().filter(is_own).chain(others)
    }

    /// The PodGroup that a set's pods name.
    pub fn named(self, set: &PodSet) -> Option<&GroupSpec> {
        self.specs(set).find(|spec| spec.name.is_some())
    }

    /// Whether the set's kind makes a gang under a scheduler that knows the kinds.
    pub fn is_gang_by_kind(set: &PodSet) -> bool {
        WHOLE_KINDS.contains(&set.grouping.kind) || ["LeaderWorkerSet", "DisaggregatedSet"].contains(&set.grouping.kind)
    }

    /// Makes one gang of some sets, for a scheduler that knows only [`PodSet::gang`]. A stated minimum is made up from the sets in their order.
    pub fn form_gang(self, class: &mut Class, id: u32, members: &[usize]) {
        let mut left = self.formation(&class.sets[members[0]]).min_member;
        for &index in members {
            let set = &mut class.sets[index];
            let formation = self.formation(set);
            let min = left.unwrap_or(if formation.unit > 0 { set.count } else { formation.core }).min(set.count);
            left = left.map(|left| left - min);
            set.gang = Some(Gang { id, min }).filter(|_| min > 0);
        }
        members.iter().for_each(|&index| class.sets[index].grouping.is_short = left.is_some_and(|left| left > 0));
    }

    pub fn formation(self, set: &PodSet) -> Formation {
        let (grouping, management) = (&set.grouping, &set.management);
        let gang = |name: String, core: u32| Formation { name, core, ..Formation::default() };
        if let Some(forced) = set.gang {
            return gang(format!("gang {}", forced.id), forced.min);
        } else if let Some(GroupSpec { name: Some(name), min_member, .. }) = self.named(set) {
            return Formation { name: format!("group {name}"), min_member: *min_member, ..Formation::default() };
        } else if let Some(wanted) = grouping.gang {
            return gang(format!("owner {}", wanted.id), wanted.min);
        }
        // Pods that are made only once others run cannot be waited for, so they are a group of their own.
        let awaited: Vec<u32> = management.made_after.iter().map(|awaited| awaited.set).collect();
        let name = format!("object {:?} after {awaited:?}", management.object);
        let min_member = self.specs(set).find_map(|spec| spec.min_member).filter(|_| awaited.is_empty());
        // An operator reads a schedulingPolicy only if it has been set up to make PodGroups.
        let has_policy = grouping.specs.iter().any(|spec| spec.api.is_empty());
        let makes_gangs = Self::is_gang_by_kind(set) && (self.knows_kinds || self.translates || has_policy);
        match grouping.kind {
            "" => gang(name, set.count),
            "Deployment" if self.knows_kinds => Formation { unit: 1, ..gang(name, 1) },
            _ if !makes_gangs || min_member.is_some() => Formation { min_member, ..gang(name, 0) },
            kind if WHOLE_KINDS.contains(&kind) => gang(name, grouping.least.unwrap_or(set.count).min(set.count)),
            _ => Formation { unit: management.unit, ..gang(name, management.unit) },
        }
    }
}

/// Whether a scenario's `scheduler` leaves a set's pods to kube-scheduler as their manifest has them.
pub fn goes_to_kube(set: &PodSet, scheduler: &Field) -> bool {
    let (chosen, is_listed) = (scheduler.get("use").text(), |key| scheduler.get(key).is_written());
    let has_other = ["volcano", KAI_SCHEDULER].contains(&&*set.spec.scheduler)
        || (!is_listed("kube")
            && set.spec.scheduler != PLUGINS_SCHEDULER
            && (is_listed("volcano") || is_listed("kai")));
    chosen == "kube" || (chosen.is_empty() && !has_other)
}
