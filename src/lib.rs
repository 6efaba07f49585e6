//! Simulates how a Kubernetes cluster queues, starts, requeues and places jobs.
#![allow(dead_code, unused_imports)]

mod base;
mod cli;
mod doc;
mod engine;
mod history;
mod report;
mod stats;
mod study;

#[doc(hidden)]
pub use cli::main;
pub use doc::{Error, Warning};
