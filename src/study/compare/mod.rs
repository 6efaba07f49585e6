//! Runs a scenario's variants on the same jobs, and says how they differ.

mod comparison;
mod finding;
mod requirement;
mod threads;

pub use comparison::Comparison;
pub use requirement::Requirement;
pub use threads::on_threads;
