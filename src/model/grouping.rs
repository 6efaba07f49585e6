//! What a pod set's manifest says to a gang scheduler. Other schedulers pay no heed to it.

use super::resources::Amounts;
use super::workload::Gang;

#[derive(Clone, Debug, Default)]
pub struct Grouping {
    /// The kind of the object that makes the pods. It is empty for pods that are given without one.
    pub kind: &'static str,
    /// The gang that this object asks for.
    pub gang: Option<Gang>,
    /// How many of the pods the object cannot do without, if that is not all.
    pub least: Option<u32>,
    /// Of two that say the same thing, the first wins.
    pub specs: Vec<GroupSpec>,
    /// The outermost first.
    pub packs: Vec<Pack>,
    /// Its gang needs more pods than the job has, so none of them is ever placed.
    pub is_short: bool,
    /// Its scheduler preempts all the pods of its gang or none.
    pub is_disrupted_whole: bool,
}

/// A PodGroup, or the labels, annotations or keys from which one is made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupSpec {
    /// The API group of the scheduler that it is written for. It is empty if it is for any.
    pub api: &'static str,
    /// The name of the PodGroup, if the pods name one.
    pub name: Option<String>,
    /// The pods name a PodGroup that has not been found.
    pub is_missing: bool,
    pub min_member: Option<u32>,
    pub min_resources: Option<Amounts>,
    pub queue: Option<String>,
    pub priority: Option<i64>,
    pub preemptible: Option<bool>,
    /// To preempt one of its pods is to preempt all.
    pub is_disrupted_whole: bool,
    pub packs: Vec<Pack>,
}

/// The pods of a gang that have equal ones of these go to nodes with one value of a label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pack {
    pub key: String,
    /// Tells apart the parts of a gang that each choose a domain.
    pub scope: u32,
    /// Otherwise they go elsewhere too if no one domain has room.
    pub required: bool,
}
