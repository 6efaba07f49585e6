//! Simulates how a Kubernetes cluster queues, starts, requeues and places jobs.
#![allow(dead_code, unused_imports)]

mod base;
mod cli;
mod cluster;
mod controller;
mod doc;
mod engine;
mod history;
mod input;
mod model;
mod read;
mod report;
mod scheduler;
mod sim;
mod stats;
mod study;

#[doc(hidden)]
pub use cli::main;
pub use doc::{Error, Warning};
pub use input::Scenario;
pub use scheduler::gpu::{Candidate, Request, Scorer};
pub use study::compare::{Interval, Results, run};
pub use study::pack::{Packed, Packing};
