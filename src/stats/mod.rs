//! What is measured, and what a sample of replications says about it.
//!
//! A [`Replication`] holds the [`Values`] of each [`Metric`], for the cluster and for each [`Scope`]. A [`Measure`]
//! picks one of them, and turns a list of replications into an [`Estimate`].

mod catalog;
#[cfg(test)]
mod coverage;
mod estimate;
mod events;
mod histogram;
mod measure;
mod metric;
mod percentile;
mod replication;
mod tally;
mod values;

pub use estimate::{Estimate, t975};
pub use histogram::Histogram;
pub use measure::{Measure, Sample, is_overloaded, lost_share};
pub use metric::{Better, Metric, Milestone, Pooling, Prominence, Spec, Unit};
pub use replication::{Curve, Replication, Scope, WORKLOADS};
pub use tally::Tally;
pub use values::Values;
