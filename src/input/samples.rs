//! `{samples: FILE}`.

use super::include::path_of;
use crate::base::text::quoted;
use crate::doc::{self, Error, Node, Source, Value, bytes};

/// A file with a duration on each line, perhaps under a heading.
pub fn read(name: &Node) -> Result<Node, Error> {
    let path = path_of(name);
    let (text, source) = (bytes::read_text(&path)?, Source::file(&path));
    let lines =
        (1..).zip(text.lines()).map(|(line, text)| (line, text.trim().trim_end_matches([',', ';']).trim_matches('"')));
    let lines = lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#'));
    let mut values = Vec::new();
    for (line, text) in lines.skip_while(|(_, text)| text.starts_with(char::is_alphabetic)) {
        if let Err(why) = crate::base::time::parse(text) {
            let hint = if text.contains([',', ';']) { "; write one value on a line, with a decimal point" } else { "" };
            return Err(Error::at(path.display(), line, format!("{} {why}{hint}", quoted(text))));
        }
        values.push(Node {
            value: Value::Plain(text.into()),
            place: doc::Place { source: source.clone(), line, column: 0 },
        });
    }
    Ok(name.list(values))
}
