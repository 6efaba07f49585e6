//! From what users write to a simulation.
//!
//! A [`Scenario`] is a tree with its included files in place. Setting a key makes another tree, and building reads
//! one from top to bottom.

mod build;
mod cluster;
mod doubts;
mod dump;
mod ignore;
mod include;
pub mod init;
mod instance_types;
mod left_out;
mod metrics;
mod objects;
mod opening;
pub mod replay;
mod samples;
mod scenario;
pub mod schema;
mod snapshot;
mod stored;
mod traps;
mod variants;
mod workload;

pub use crate::systems::WORKLOAD_KINDS;
pub use build::Built;
pub use dump::Dump;
pub use include::path_of;
pub use metrics::{metric_named, metrics};
pub use opening::open_objects;
pub use scenario::Scenario;
pub use variants::Variant;

macro_rules! built_ins {
    ($($name:literal),* $(,)?) => {
        /// The files of `scenarios/`, by name.
        pub const BUILT_INS: &[(&str, &str)] = &[$(($name, include_str!(concat!("../../scenarios/", $name, ".yaml")))),*];
    };
}

built_ins![
    "requeue-growth",
    "cpu-boost",
    "morning-peak",
    "scheduler-scoring",
    "gang-schedulers",
    "gpu-packing",
    "sandbox-burst",
    "kueue-timeout",
    "outage-backoff",
    "queue-order",
    "team-quotas",
    "checkpoint-interval",
    "inference-startup",
    "retry-storm",
    "operator-failover",
    "cloud-bill"
];
