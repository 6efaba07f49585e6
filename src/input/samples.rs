//! `{samples: FILE}`.

use super::include::path_of;
use crate::base::time;
use crate::doc::{Error, Node, Place, Source, Value, bytes};
use crate::history::read_durations;

/// The list of the durations in the file that `name` names.
pub fn read(name: &Node) -> Result<Node, Error> {
    let path = path_of(name);
    let source = Source::file(&path);
    let durations = read_durations(&bytes::name_of(&path), &bytes::read_text(&path)?)?;
    Ok(name.list(durations.into_iter().map(|(line, seconds)| Node {
        value: Value::Plain(time::format(time::from_seconds(seconds)).into()),
        place: Place { source: source.clone(), line, column: 0 },
    })))
}
