//! Topology-aware scheduling: a job is admitted only where its pods have room, and they go where they were assigned.

mod layout;
mod room;

pub use layout::{Compactness, Layout};
pub use room::{Request, Room, Seat};

use crate::doc::Field;
use crate::model::{HOSTNAME, Model, PodSet};
use std::collections::BTreeSet;

const REQUIRED: &str = "kueue.x-k8s.io/podset-required-topology";
const PREFERRED: &str = "kueue.x-k8s.io/podset-preferred-topology";
const UNCONSTRAINED: &str = "kueue.x-k8s.io/podset-unconstrained-topology";
const NOT_SIMULATED: [&str; 3] = [
    "kueue.x-k8s.io/podset-slice-required-topology",
    "kueue.x-k8s.io/podset-slice-required-topology-constraints",
    "kueue.x-k8s.io/podset-group-name",
];

/// What the annotations of a pod template ask for. A level goes by its node label.
pub enum Wish {
    Required(String),
    Preferred(String),
    Unconstrained,
}

/// For the queue that stands for the cluster: the levels that pods ask for and nodes have, widest first, and then hosts.
pub fn implied_layout(model: &Model) -> Option<Layout> {
    let sets = model.classes.iter().flat_map(|class| &class.sets);
    let annotations = sets.flat_map(|set| &set.annotations);
    let wishes: BTreeSet<_> =
        annotations.filter(|own| [REQUIRED, PREFERRED, UNCONSTRAINED].contains(&&**own.0)).collect();
    wishes.first()?;
    let domains = |key: &str| model.nodes.iter().filter_map(|node| node.label(key)).collect::<BTreeSet<_>>().len();
    let asked = wishes.iter().filter(|own| own.0 != UNCONSTRAINED && own.1 != HOSTNAME);
    let levels: BTreeSet<(usize, &str)> = asked.map(|own| (domains(own.1), own.1.as_str())).collect();
    let keys = levels.iter().filter(|level| level.0 > 0).map(|level| level.1).chain([HOSTNAME]);
    Some(Layout::new(keys.map(String::from).collect(), model.node_ids().zip(&model.nodes), model.nodes.len()))
}

impl Wish {
    /// `workload` is where problems are reported.
    pub fn read(set: &PodSet, workload: &Field) -> Option<Self> {
        let annotations = &set.annotations;
        for key in NOT_SIMULATED.into_iter().filter(|&key| annotations.contains_key(key)) {
            let message = format!("has the annotation {key}, which is not simulated; each pod set is placed by itself");
            workload.get("manifest").unsimulated(key.trim_start_matches("kueue.x-k8s.io/"), message);
        }
        let is_unconstrained = annotations.get(UNCONSTRAINED).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let mut wishes = [
            annotations.get(REQUIRED).cloned().map(Self::Required),
            annotations.get(PREFERRED).cloned().map(Self::Preferred),
            is_unconstrained.then_some(Self::Unconstrained),
        ]
        .into_iter()
        .flatten();
        let first = wishes.next();
        if wishes.next().is_some() {
            workload.get("manifest").invalid("has a pod template with two topology annotations; keep one");
        }
        first
    }

    /// None if the topology lacks the level.
    pub fn within(&self, layout: &Layout) -> Option<Compactness> {
        match self {
            Self::Required(key) => layout.level(key).map(Compactness::Required),
            Self::Preferred(key) => layout.level(key).map(Compactness::Preferred),
            Self::Unconstrained => Some(Compactness::Unconstrained),
        }
    }
}
