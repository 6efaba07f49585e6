//! The inputs that users can only guess, and how to measure each.

use super::assumptions;
use crate::input::Scenario;
use crate::study::search::subject::{Changes, more_arrivals};

/// A gain, as a share of the goal, that is worth measuring an input for.
pub const CLEARLY_BETTER: f64 = 0.05;

/// An input that users seldom know.
pub struct Unknown {
    pub name: &'static str,
    pub label: &'static str,
    /// Completes "This depends on".
    pub question: &'static str,
    /// Empty for an input that users do know.
    pub how_to_measure: &'static str,
    /// The advice stops holding where other settings are better by this share of the goal.
    pub notable_gain: f64,
}

pub const STUCK: Unknown = Unknown {
    name: "stuck_starts",
    label: "share of stuck starts",
    question: "how often a start gets stuck",
    how_to_measure: "Count the pods that never became ready in a month of your jobs, and write that share as `hang`.",
    notable_gain: CLEARLY_BETTER,
};
pub const TAIL: Unknown = Unknown {
    name: "startup_tail",
    label: "start-up tail",
    question: "how long the slowest starts take",
    how_to_measure: "Fit the start-up times to your own job history with `requeue-sim calibrate`.",
    notable_gain: CLEARLY_BETTER,
};
pub const RETRIES: Unknown = Unknown {
    name: "slow_retries",
    label: "retries",
    question: "whether a retry starts any faster",
    how_to_measure: "Compare the attempts of a few requeued jobs: write `per: job` on the stage if they are slow \
        each time, and `per: pod` if not.",
    // Hangs are left out of that world, which favours any longer timeout. So only lost jobs and requirements count.
    notable_gain: f64::MAX,
};
pub const IMAGES: Unknown = Unknown {
    name: "image_changes",
    label: "images",
    question: "how often the image changes",
    how_to_measure: "See how often your jobs get a new image tag, and write that as `imagePull.changes`.",
    notable_gain: CLEARLY_BETTER,
};
pub const BOOT_CORES: Unknown = Unknown {
    name: "boot_parallelism",
    label: "cores that a boot can use",
    question: "how many cores a boot can use",
    how_to_measure: "Start one pod with no CPU limit, and write its peak CPU use as `boot.parallelism`.",
    // The size of a boost follows from this, however little of a start the boot is.
    notable_gain: 0.005,
};
pub const MEMORY: Unknown = Unknown {
    name: "memory_use",
    label: "memory use",
    question: "how much of their memory the pods really use",
    how_to_measure: "Divide their peak working set by their request, and write that as `memoryUse`.",
    notable_gain: CLEARLY_BETTER,
};
pub const ARRIVALS: Unknown = Unknown {
    name: "arrival_rate",
    label: "arrival rate",
    question: "",
    how_to_measure: "",
    notable_gain: CLEARLY_BETTER,
};

pub const TRAFFIC: Unknown = Unknown {
    name: "traffic",
    label: "traffic",
    question: "how much traffic comes",
    how_to_measure: "To leave room for a busier day, tune again with --set '*.traffic.scale=1.25'.",
    // The cheapest settings always follow the traffic. So only lost jobs and requirements count.
    notable_gain: f64::MAX,
};

/// An input that is multiplied.
pub struct Scaled {
    pub unknown: &'static Unknown,
    /// Going down from 1, and going up.
    pub factors: [&'static [f64]; 2],
    pub times: fn(&Scenario, f64) -> Changes,
}

pub const SCALED: [Scaled; 6] = [
    Scaled { unknown: &TRAFFIC, factors: [&[], &[1.1, 1.25, 1.5, 2.0]], times: assumptions::more_traffic },
    Scaled { unknown: &STUCK, factors: [&[0.5, 0.1], &[2.0, 4.0]], times: assumptions::more_hangs },
    Scaled { unknown: &TAIL, factors: [&[0.5], &[1.25, 1.5, 2.0, 4.0]], times: assumptions::longer_tails },
    Scaled { unknown: &BOOT_CORES, factors: [&[0.5], &[2.0, 4.0]], times: assumptions::more_boot_cores },
    Scaled { unknown: &MEMORY, factors: [&[], &[1.25, 1.5, 2.0]], times: assumptions::more_memory_use },
    Scaled { unknown: &ARRIVALS, factors: [&[0.5], &[1.25, 1.5, 2.0]], times: more_arrivals },
];
