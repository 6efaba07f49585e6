//! Which group the pods of a set belong to, and how many of them it cannot do without.

use crate::model::{GroupSpec, PodSet};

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
