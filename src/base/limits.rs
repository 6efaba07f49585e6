//! How large an input may be. Each limit is well above real use, and an environment variable raises it.

use super::text::grouped;

#[derive(Clone, Copy)]
pub struct Limit {
    variable: &'static str,
    default: u64,
    /// What the program's own number types can hold.
    ceiling: u64,
    what: &'static str,
}

const fn limit(variable: &'static str, default: u64, ceiling: u64, what: &'static str) -> Limit {
    Limit { variable, default, ceiling, what }
}

pub const FILE_BYTES: Limit = limit("REQUEUE_SIM_MAX_FILE_BYTES", 2 << 30, u64::MAX / 2, "bytes in a file");
pub const EXPANSION: Limit = limit("REQUEUE_SIM_MAX_EXPANSION", 250, 1 << 20, "times a compressed file's size");
pub const NESTING: Limit = limit("REQUEUE_SIM_MAX_NESTING", 100, 500, "levels of nesting");
pub const ALIASED: Limit = limit("REQUEUE_SIM_MAX_ALIASED", 2_000_000, u64::MAX / 4, "values repeated by aliases");
pub const NODES: Limit = limit("REQUEUE_SIM_MAX_NODES", 1_000_000, 1 << 30, "nodes");
pub const LIVE_PODS: Limit = limit("REQUEUE_SIM_MAX_LIVE_PODS", 5_000_000, 1 << 30, "pods or jobs alive at once");
pub const EVENTS: Limit = limit("REQUEUE_SIM_MAX_EVENTS", 4_000_000_000, u64::MAX, "events in a replication");
pub const RUNS: Limit = limit("REQUEUE_SIM_MAX_RUNS", 1_000_000, 1 << 30, "runs (variants times replications)");

impl Limit {
    pub fn get(self) -> u64 {
        let raised = std::env::var(self.variable).ok().and_then(|text| text.trim().parse::<f64>().ok());
        raised.filter(|&value| value >= 1.0).map_or(self.default, |value| (value as u64).min(self.ceiling))
    }

    /// The end of a sentence about something that passed this limit.
    pub fn refusal(self) -> String {
        format!("more than the limit of {} {}; set {} to raise it", grouped(self.get()), self.what, self.variable)
    }
}
