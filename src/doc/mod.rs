//! YAML and JSON as a tree that remembers where each value came from, and the cursor that reads it.
//!
//! Everything that interprets a file goes through [`Field`]. The cursor reports problems with file and line, and
//! records each key that is asked for, written or not. That record is what `--set` and `--param` choose from, and
//! what decides which parts of an included file are stored with a result: a password is never asked for.

mod builder;
pub mod bytes;
pub mod edit;
mod emit;
mod field;
pub mod format;
mod json;
mod keys;
mod node;
mod objects;
mod packed;
mod parse;
mod problem;
mod reader;
mod sharing;
#[cfg(test)]
mod tests;
mod yaml;

pub use emit::{scalar_text, to_yaml};
pub use field::Field;
pub use keys::{KeyInfo, KeyKind, KeyPath, Lookup, PathStep, find_keys};
pub use node::{Entry, Node, Place, Source, Value};
pub use objects::{PARTIAL_LIST, kind_of, open_lists, with_kind};
pub use parse::{parse, parse_stream, parse_value, read};
pub use problem::{Error, Problem, ProblemKind, Warning};
pub use reader::{Reader, Reading};
