//! Simulates how a Kubernetes cluster queues, starts, requeues and places jobs.
//!
//! [`Scenario`] reads a scenario and changes its keys, and [`run`] compares its variants. [`Packing`] benchmarks
//! scheduler scoring without a clock, and takes a [`Scorer`] of your own. The `requeue-sim` command does all that and
//! more; its manual is in the project's `docs` folder.

mod api;
mod base;
mod cli;
mod cluster;
mod doc;
mod engine;
mod history;
mod input;
mod model;
mod policy;
mod read;
mod report;
mod sim;
mod stats;
mod study;
mod systems;

#[doc(hidden)]
pub use cli::main;
pub use doc::{Error, Warning};
pub use input::Scenario;
pub use policy::scorer::{Candidate, Request, Scorer};
pub use study::compare::{Interval, Results, run};
pub use study::pack::{Packed, Packing};
