//! Summaries of samples, and the list of what is measured.

mod estimate;
mod metric;
mod tally;

pub use estimate::{Estimate, student_t};
pub use metric::{Better, Metric, Unit, Values};
pub use tally::Tally;
