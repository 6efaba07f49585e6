//! Searches for settings (`tune`), for node counts (`plan`) and for a split of the quota (`quota`).
//!
//! The methods see only numbered values and a [`trials::Subject`] that runs them, so that they can be tested on
//! formulas. [`subject`] makes a scenario into one.

mod axis;
#[cfg(test)]
mod formula;
mod ladder;
mod limit;
mod patch;
mod plan;
mod quota;
mod span;
mod subject;
mod trials;
mod tune;

pub use plan::{Plan, PlanRequest};
pub use quota::{QuotaRequest, QuotaStudy};
pub use span::Span;
pub use tune::{LEAST_BUDGET, Tune, TuneRequest, Tuning};

use crate::doc::{Node, Place, Source, Value};
use crate::report::Report;

/// What a search found.
pub struct Answered {
    /// Its page has no command yet.
    pub report: Report,
    pub requirements_met: bool,
}

/// A value as if it stood on the command line.
fn plain(text: &str) -> Node {
    Node { value: Value::plain(text.into()), place: Place { source: Source::named("--param"), line: 0, column: 0 } }
}
