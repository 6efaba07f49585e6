//! All that `tune` knows about particular keys. No other file of the search names a product or reads meaning into a
//! key's name.

/// A setting that a system offers.
#[derive(Clone, Copy, Debug)]
pub struct Knob {
    /// How the key's full path ends.
    pub suffix: &'static str,
    /// How it starts.
    pub prefix: &'static str,
    /// What a sentence calls it, such as "Kueue's start-up timeout". Empty to go by the key.
    pub label: &'static str,
    /// Its usual values, as `--param` takes them. Empty for all its choices, or a tenth to ten times its value.
    pub usual: &'static str,
    pub searched: Searched,
    /// What the number counts, where the key's type does not say.
    pub counts: Option<Counts>,
    /// Whether it cuts off a start that takes too long, image pull included.
    pub is_startup_timeout: bool,
    /// A key beside it that it must not exceed. A zero there sets no limit.
    pub at_most: Option<&'static str>,
    /// A key beside it, and the value of that key under which this one has no effect unless it is too low a cap.
    pub idle_when: Option<(&'static str, &'static str)>,
    /// What to tell a user when all its values do equally well.
    pub why_equal: &'static str,
}

/// When a key is searched although no `--param` names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Searched {
    /// Whenever it is in use.
    Always,
    /// It bears on the whole cluster, as scoring does, so only if it moves the goal or nothing else does.
    IfItMatters,
    /// Such as a limit on retries: how many jobs to give up on is not for a search to decide unasked.
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counts {
    Seconds,
    Cores,
}

impl Knob {
    /// A key that is searched whenever it is in use.
    pub const fn new(suffix: &'static str, label: &'static str, usual: &'static str) -> Self {
        Self {
            suffix,
            prefix: "",
            label,
            usual,
            searched: Searched::Always,
            counts: None,
            is_startup_timeout: false,
            at_most: None,
            idle_when: None,
            why_equal: "",
        }
    }

    /// A key that is searched only if `--param` names it.
    pub const fn on_request(suffix: &'static str, label: &'static str) -> Self {
        Self { searched: Searched::Never, ..Self::new(suffix, label, "") }
    }

    pub const fn scoring(suffix: &'static str, label: &'static str, usual: &'static str) -> Self {
        Self {
            prefix: "scheduler.",
            searched: Searched::IfItMatters,
            why_equal: "a score only chooses among the nodes that fit, and here that choice does not show in the goal",
            ..Self::new(suffix, label, usual)
        }
    }

    pub const fn startup_timeout(self) -> Self {
        Self { is_startup_timeout: true, why_equal: "no start is stuck or slow enough to be cut off", ..self }
    }

    pub const fn counting(self, counts: Counts) -> Self {
        Self { counts: Some(counts), ..self }
    }

    pub const fn at_most(self, sibling: &'static str) -> Self {
        Self { at_most: Some(sibling), ..self }
    }

    pub const fn idle_when(self, sibling: &'static str, value: &'static str) -> Self {
        Self { idle_when: Some((sibling, value)), ..self }
    }

    pub const fn equal_because(self, why_equal: &'static str) -> Self {
        Self { why_equal, ..self }
    }

    /// The first knob that the key at `path` is.
    pub fn of(path: &str) -> Option<&'static Self> {
        all().find(|knob| path.starts_with(knob.prefix) && path.ends_with(knob.suffix))
    }
}

pub fn all() -> impl Iterator<Item = &'static Knob> {
    KNOBS.iter()
}

use Counts::{Cores, Seconds};

const NO_REQUEUES: &str = "too few jobs are requeued for it to show";
const ENOUGH_CPU: &str = "a boost speeds up only `boot.cpuTime`, and only until the pod has `boot.parallelism` cores; \
    with `removeLimits` on a node with spare CPU, it has them at any size of boost";

const KNOBS: &[Knob] = &[
    // MCAD
    Knob::new("requeuing.timeInSeconds", "MCAD's start-up timeout", "30..7200")
        .counting(Seconds)
        .startup_timeout()
        .at_most("maxTimeInSeconds"),
    Knob::on_request("requeuing.initialTimeInSeconds", "MCAD's first start-up timeout")
        .counting(Seconds)
        .startup_timeout()
        .at_most("maxTimeInSeconds"),
    Knob::new("requeuing.growthType", "the growth of MCAD's timeout", "none,linear,exponential")
        .equal_because(NO_REQUEUES),
    Knob::new("requeuing.maxTimeInSeconds", "the cap on MCAD's timeout", "300..86400")
        .counting(Seconds)
        .idle_when("growthType", "none")
        .equal_because("the timeout seldom grows that far"),
    // A workload's own policy
    Knob::new("retry.timeout", "the start-up timeout", "30s..2h").startup_timeout(),
    Knob::new("retry.backoff.initial", "the first backoff", "1s..10m").at_most("max").equal_because(NO_REQUEUES),
    Knob::new("retry.backoff.max", "the longest backoff", "10s..2h").equal_because(NO_REQUEUES),
    Knob::new("retry.backoff.jitter", "the backoff's jitter", "").equal_because(NO_REQUEUES),
    Knob::new("checkpoint.every", "the checkpoint interval", "5m..12h"),
    // Kueue
    Knob::new("waitForPodsReady.timeout", "Kueue's start-up timeout", "1m..2h").startup_timeout(),
    Knob::new("waitForPodsReady.recoveryTimeout", "Kueue's recovery timeout", "30s..2h")
        .equal_because("no running job loses a pod"),
    Knob::new("requeuingStrategy.backoffBaseSeconds", "Kueue's first backoff", "5..1800")
        .counting(Seconds)
        .at_most("backoffMaxSeconds")
        .equal_because(NO_REQUEUES),
    Knob::new("requeuingStrategy.backoffMaxSeconds", "Kueue's longest backoff", "60..14400")
        .counting(Seconds)
        .equal_because(NO_REQUEUES),
    // AppWrapper
    Knob::new("/warmupGracePeriodDuration", "the AppWrapper's warm-up grace period", "1m..2h").startup_timeout(),
    Knob::on_request("faultTolerance.warmupGracePeriod", "the operator's warm-up grace period").startup_timeout(),
    Knob::new("/failureGracePeriodDuration", "the AppWrapper's failure grace period", "5s..30m"),
    Knob::new("/retryPausePeriodDuration", "the AppWrapper's retry pause", "5s..30m").equal_because(NO_REQUEUES),
    // NVCA
    Knob::new("workload.podScheduledThreshold", "NVCA's scheduling timeout", "1m..2h"),
    Knob::new("workload.podLaunchThresholdMinutesOnInitFailure", "NVCA's init timeout", "5m..6h").startup_timeout(),
    Knob::new("workload.workerStartupTimeout", "NVCA's start-up timeout", "5m..6h").startup_timeout(),
    Knob::on_request("workload.maxRunningTimeout", "NVCA's limit on a pending request").startup_timeout(),
    Knob::new("workload.workerDegradationTimeout", "NVCA's degradation timeout", "1m..2h"),
    // Grove
    Knob::new(".terminationDelay", "Grove's termination delay", "1m..8h").startup_timeout(),
    // Start-up CPU boost
    Knob::new("percentageIncrease.value", "the CPU boost in percent", "10..1000").equal_because(ENOUGH_CPU),
    Knob::new("fixedResources.requests", "the boosted CPU request", "")
        .counting(Cores)
        .at_most("limits")
        .equal_because(ENOUGH_CPU),
    Knob::on_request("fixedResources.limits", "the boosted CPU limit").counting(Cores).equal_because(ENOUGH_CPU),
    Knob::new("fixedDuration.value", "the length of the boost", "").equal_because(ENOUGH_CPU),
    // Schedulers
    Knob::scoring("scoringStrategy.type", "the scoring strategy", "LeastAllocated,MostAllocated"),
    Knob::scoring("gpu.policy", "the GPU packing policy", ""),
    Knob::scoring(".priority_select_num", "the number of best hosts that CubeMaster picks from", "1,2,3,4,6,8"),
    Knob::scoring(".weight", "", ""),
    // Autoscaling
    Knob {
        searched: Searched::IfItMatters,
        ..Knob::new("autoscale.idle", "the time that an empty node is kept", "1m..2h")
    },
    // Any other key that is named in Kubernetes' way
    Knob::on_request("Seconds", "").counting(Seconds),
    Knob::on_request("cpu", "").counting(Cores),
];
