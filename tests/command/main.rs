//! Tests that drive the built command or the public library. They share one binary, so that it is linked once.

mod adviser;
mod architecture;
mod cloud;
mod common;
mod diff;
mod files;
mod folders;
mod histories;
mod manual;
mod patched;
mod plan;
mod queues;
mod quota;
mod run;
mod safe_advice;
mod search;
mod services;
mod sizing;
mod startups;
mod stories;
mod theory;
mod traps;
mod upstream;
mod when;
