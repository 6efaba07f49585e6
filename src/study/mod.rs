//! The questions that can be put to a scenario, a module each.

pub mod calibrate;
pub mod compare;
pub mod diff;
pub mod explain;
pub mod pack;
pub mod place;
pub mod requirement;
pub mod runner;
pub mod search;
pub mod story;
pub mod validate;
pub mod verdict;
pub mod when;
