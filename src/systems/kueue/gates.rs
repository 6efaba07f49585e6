//! The feature gates that bear on who is admitted.

use super::version::Version;
use crate::doc::Field;
use crate::doc::format::Flag;

/// Gates that are off by default, and change results in ways that are not simulated.
const NOT_SIMULATED: [&str; 6] = [
    "PrioritizePreemptorWorkloads",
    "PriorityBoost",
    "ConcurrentAdmission",
    "TASBalancedPlacement",
    "TASRespectNodeAffinityPreferred",
    "TASReplaceNodeDueToNotReadyOverFixedTime",
];
/// Gates that are on by default, and whose being off is not simulated.
const ALWAYS_ON: [&str; 3] = ["FlavorFungibility", "TASProfileMixed", "TASFailedNodeReplacement"];

pub struct Gates {
    pub partial_admission: bool,
    pub topology: bool,
    pub admission_fair_sharing: bool,
    pub priority_within_cohort: bool,
    pub preempt_within_nominal: bool,
    pub non_borrowing_first: bool,
    pub selector_always_respected: bool,
    pub default_priority_class: bool,
    pub preserve_scan_progress: bool,
    pub recompute_on_overlap: bool,
    pub fast_quota_release: bool,
    pub unscheduled_timeout: bool,
}

impl Gates {
    /// With no `version`, the defaults are the newest.
    pub fn read(field: &Field, version: Option<Version>) -> Self {
        for name in NOT_SIMULATED {
            field.not_simulated(name, "jobs are admitted as if it were off");
        }
        for name in ALWAYS_ON.into_iter().filter(|name| !field.get(name).or(Flag, true)) {
            field.get(name).unsimulated(name, "is off, which is not simulated; jobs are admitted as if it were on");
        }
        let on = |name| field.get(name).or(Flag, true);
        let off = |name| field.get(name).or(Flag, false);
        let since = |name, first| field.get(name).or(Flag, version.is_none_or(|version| version >= Version(first)));
        Self {
            partial_admission: on("PartialAdmission"),
            topology: on("TopologyAwareScheduling"),
            admission_fair_sharing: on("AdmissionFairSharing"),
            priority_within_cohort: on("PrioritySortingWithinCohort"),
            preempt_within_nominal: since("FairSharingPreemptWithinNominal", 17),
            non_borrowing_first: since("FairSharingPrioritizeNonBorrowing", 17),
            selector_always_respected: since("ManagedJobsNamespaceSelectorAlwaysRespected", 15),
            default_priority_class: since("WorkloadPriorityClassDefaulting", 20),
            preserve_scan_progress: since("FlavorFungibilityPreserveScanProgress", 20),
            recompute_on_overlap: since("RecomputeAssignmentUponPreemptionTargetsOverlap", 20),
            fast_quota_release: off("FastQuotaReleaseInPodIntegration"),
            unscheduled_timeout: off("WaitForPodsReadyUnscheduledTimeout"),
        }
    }
}
