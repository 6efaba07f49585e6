//! YAML and JSON as a tree that remembers where each value came from, and the cursor that reads it.
//!
//! Everything that interprets a file goes through [`Field`]. The cursor reports problems with file and line, and
//! records each key that is asked for, written or not. That record is what `--set` and `--param` choose from, and
//! what decides which parts of an included file are stored with a result: a password is never asked for.

mod block;
mod builder;
pub mod bytes;
mod dump;
pub mod edit;
mod emit;
mod field;
pub mod format;
mod json;
mod keys;
mod node;
mod objects;
mod problem;
mod yaml;

pub use dump::read_dump;
pub use emit::{scalar_text, to_yaml};
pub use field::{Field, Reader, Reading};
pub use keys::{KeyInfo, KeyKind, KeyPath, Lookup, Step, find_keys};
pub use node::{Entry, Node, Place, Source, Value};
pub use objects::{kind_of, open_objects};
pub use problem::{Error, Problem, ProblemKind, Warning};

use std::path::Path;
use std::sync::Arc;

/// The documents of a YAML or JSON text, without the empty ones.
pub fn parse(text: &str, source: &Arc<Source>) -> Result<Vec<Node>, Error> {
    if let Some(list) = dump::of_text(text, source) {
        return Ok(vec![list]);
    }
    let mut builder = builder::Builder::new(text.len() >= builder::LARGE);
    let documents = match json::parse(text, source, &mut builder) {
        Some(documents) => documents,
        None => yaml::parse(text, 0, source, &mut builder)?,
    };
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// The documents of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<Node>, Error> {
    if path == Path::new("-") {
        return parse(&bytes::read_text(path)?, &Source::named(&bytes::name_of(path)));
    }
    read_dump(path).map_or_else(|| parse(&bytes::read_text(path)?, &Source::file(path)), |list| Ok(vec![list]))
}

/// A value from the command line: a YAML flow collection or quoted string, or else plain text.
pub fn parse_value(text: &str, origin: &str) -> Result<Node, Error> {
    let (text, source) = (text.trim(), Source::named(origin));
    if text.starts_with(['{', '[', '"', '\''])
        && let Some(node) = parse(text, &source)?.into_iter().next()
    {
        return Ok(node);
    }
    Ok(Node { value: Value::plain(text.into()), place: Place { source, line: 0, column: 0 } })
}
