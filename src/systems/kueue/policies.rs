//! The policies of a ClusterQueue: its order, its choice of flavors, and whom it preempts.

use crate::doc::Field;
use crate::doc::format::{Choice, INT32};

const KEYS: &[&str] = &[
    "resourceGroups",
    "cohort",
    "cohortName",
    "queueingStrategy",
    "namespaceSelector",
    "flavorFungibility",
    "preemption",
    "admissionChecks",
    "admissionChecksStrategy",
    "concurrentAdmissionPolicy",
    "stopPolicy",
    "fairSharing",
    "admissionScope",
];

/// Which jobs a job may preempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preempts {
    #[default]
    Never,
    LowerPriority,
    LowerOrNewerEqualPriority,
    Any,
}

#[derive(Default)]
pub struct Policies {
    pub strict: bool,
    /// It asks for admission fair sharing.
    pub orders_by_usage: bool,
    /// `whenCanBorrow` and `whenCanPreempt` are `TryNextFlavor`.
    pub looks_past_borrowing: bool,
    pub looks_past_preemption: bool,
    /// `preference` is `PreemptionOverBorrowing`.
    pub prefers_preemption: bool,
    pub within: Preempts,
    pub reclaim: Preempts,
    /// It may preempt in the cohort to borrow, up to this priority.
    pub borrow_threshold: Option<i64>,
}

fn preempts(field: &Field, words: &'static [&'static str]) -> Preempts {
    match field.or(Choice(words), "Never") {
        "LowerPriority" => Preempts::LowerPriority,
        "LowerOrNewerEqualPriority" => Preempts::LowerOrNewerEqualPriority,
        "Any" => Preempts::Any,
        _ => Preempts::Never,
    }
}

impl Policies {
    pub fn read(spec: &Field) -> Self {
        spec.ignoring_others(KEYS);
        for path in ["admissionChecks", "admissionChecksStrategy", "concurrentAdmissionPolicy"] {
            spec.not_simulated(path, "a job is admitted as soon as it has quota");
        }
        let preemption = spec.get("preemption");
        preemption.ignoring_others(&["withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort"]);
        let borrowing = preemption.get("borrowWithinCohort");
        borrowing.ignoring_others(&["policy", "maxPriorityThreshold"]);
        let borrows = preempts(&borrowing.get("policy"), &["Never", "LowerPriority"]) != Preempts::Never;
        let fungibility = spec.get("flavorFungibility");
        fungibility.ignoring_others(&["whenCanBorrow", "whenCanPreempt", "preference"]);
        let looks_on = |key, words, default| fungibility.get(key).or(Choice(words), default) == "TryNextFlavor";
        let looks_past_borrowing =
            looks_on("whenCanBorrow", &["MayStopSearch", "Borrow", "TryNextFlavor"], "MayStopSearch");
        let looks_past_preemption =
            looks_on("whenCanPreempt", &["MayStopSearch", "Preempt", "TryNextFlavor"], "TryNextFlavor");
        let preference =
            fungibility.get("preference").opt(Choice(&["BorrowingOverPreemption", "PreemptionOverBorrowing"]));
        if preference.is_some() && !(looks_past_borrowing && looks_past_preemption) {
            fungibility.get("preference").invalid("needs TryNextFlavor for both whenCanBorrow and whenCanPreempt");
        }
        let order = spec.get("queueingStrategy").or(Choice(&["BestEffortFIFO", "StrictFIFO"]), "BestEffortFIFO");
        let modes = Choice(&["NoAdmissionFairSharing", "UsageBasedAdmissionFairSharing"]);
        Self {
            strict: order == "StrictFIFO",
            orders_by_usage: spec.at("admissionScope.admissionMode").opt(modes)
                == Some("UsageBasedAdmissionFairSharing"),
            looks_past_borrowing,
            looks_past_preemption,
            prefers_preemption: preference == Some("PreemptionOverBorrowing"),
            within: preempts(
                &preemption.get("withinClusterQueue"),
                &["Never", "LowerPriority", "LowerOrNewerEqualPriority"],
            ),
            reclaim: preempts(&preemption.get("reclaimWithinCohort"), &["Never", "LowerPriority", "Any"]),
            borrow_threshold: borrows.then(|| borrowing.get("maxPriorityThreshold").opt(INT32).unwrap_or(i64::MAX)),
        }
    }

    pub fn ever_preempts(&self) -> bool {
        self.within != Preempts::Never || self.reclaim != Preempts::Never
    }
}
