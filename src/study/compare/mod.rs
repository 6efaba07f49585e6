//! Runs a scenario's variants on the same jobs, and says how they differ.

mod requirement;
mod threads;

pub use requirement::Requirement;
pub use threads::on_threads;
