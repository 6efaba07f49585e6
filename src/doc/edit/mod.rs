//! Changes one value in a YAML or JSON text, and keeps its comments and layout.

mod address;
mod diff;
mod proposals;
mod rewrite;

pub use super::emit::flow;
pub use address::Address;
pub use diff::{changed_lines, unified_diff};
