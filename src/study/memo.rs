//! The runner under the name by which the searches know it.

pub use super::runner::Runner as Memo;
