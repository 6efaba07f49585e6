//! How large an input may be. Each limit is well above real use, and an environment variable raises it.

use super::text::grouped;
use std::sync::OnceLock;

pub struct InputLimit {
    variable: &'static str,
    default: u64,
    /// What the program's own number types can hold.
    ceiling: u64,
    what: &'static str,
    value: OnceLock<u64>,
}

const fn limit(variable: &'static str, default: u64, ceiling: u64, what: &'static str) -> InputLimit {
    InputLimit { variable, default, ceiling, what, value: OnceLock::new() }
}

pub static FILE_BYTES: InputLimit = limit("REQUEUE_SIM_MAX_FILE_BYTES", 2 << 30, u64::MAX / 2, "bytes in a file");
pub static EXPANSION: InputLimit = limit("REQUEUE_SIM_MAX_EXPANSION", 250, 1 << 20, "times a compressed file's size");
pub static NESTING: InputLimit = limit("REQUEUE_SIM_MAX_NESTING", 100, 500, "levels of nesting");
pub static ALIASED: InputLimit =
    limit("REQUEUE_SIM_MAX_ALIASED", 2_000_000, u64::MAX / 4, "values repeated by aliases");
pub static ALIASED_BYTES: InputLimit =
    limit("REQUEUE_SIM_MAX_ALIASED_BYTES", 64 << 20, u64::MAX / 4, "bytes of text repeated by aliases");
pub static TEXT_BYTES: InputLimit =
    limit("REQUEUE_SIM_MAX_TEXT_BYTES", 256 << 20, u64::MAX / 2, "bytes in one piece of text");
pub static PARSED_BYTES: InputLimit =
    limit("REQUEUE_SIM_MAX_PARSED_BYTES", 1 << 30, u64::MAX / 2, "bytes of memory for the values of a file");
pub static NODES: InputLimit = limit("REQUEUE_SIM_MAX_NODES", 1_000_000, 1 << 30, "nodes");
pub static LIVE_PODS: InputLimit = limit("REQUEUE_SIM_MAX_LIVE_PODS", 5_000_000, 1 << 30, "pods or jobs alive at once");
pub static EVENTS: InputLimit = limit("REQUEUE_SIM_MAX_EVENTS", 4_000_000_000, u64::MAX, "events in a replication");
pub static RUNS: InputLimit = limit("REQUEUE_SIM_MAX_RUNS", 1_000_000, 1 << 30, "runs (variants times replications)");
pub static RESULT_BYTES: InputLimit =
    limit("REQUEUE_SIM_MAX_RESULT_BYTES", 2 << 30, u64::MAX / 2, "bytes of memory for the results of a run");

impl InputLimit {
    /// The environment is read once in a process.
    pub fn get(&self) -> u64 {
        *self.value.get_or_init(|| {
            let raised = std::env::var(self.variable).ok().and_then(|text| text.trim().parse::<f64>().ok());
            raised.filter(|&value| value >= 1.0).map_or(self.default, |value| (value as u64).min(self.ceiling))
        })
    }

    /// The end of a sentence about something that passed this limit.
    pub fn refusal(&self) -> String {
        format!("more than the limit of {} {}; set {} to raise it", grouped(self.get()), self.what, self.variable)
    }
}
