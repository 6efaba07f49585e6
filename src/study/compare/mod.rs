//! Runs a scenario's variants on the same jobs, and says how they differ.
//!
//! A [`Study`] gives replications, in one process or in shards; [`Results`] turns them into a report.
//! [`Comparison`] is the part of that which needs only named replications, whatever was simulated.

mod budget;
mod charts;
mod comparison;
mod design;
mod details;
mod finding;
mod focus;
mod groups;
mod portable;
mod released;
mod replicate;
mod results;
mod shards;
mod sweep;
mod tables;

pub use comparison::Comparison;
pub use design::Study;
pub use details::details;
pub use portable::{Portable, file_digest};
pub use results::{Interval, Results, run};
pub use shards::{SCENARIO, Shard, ShardLabel, merge};
