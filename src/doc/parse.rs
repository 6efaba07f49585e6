//! From text to trees. A file is parsed as it streams by, so that its text is never held whole.

use super::builder::Builder;
use super::json::{self, JsonFailure};
use super::node::{Node, Place, Source, Value};
use super::problem::Error;
use super::{bytes, yaml};
use crate::base::limits::TEXT_BYTES;
use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

/// So much of a stream is kept. If it turns out not to be JSON within that, it is read again as YAML.
const HEAD_BYTES: u64 = 16 << 20;

/// The documents of a YAML or JSON text, without the empty ones.
pub fn parse(text: &str, source: &Arc<Source>) -> Result<Vec<Node>, Error> {
    documents(text.as_bytes(), &mut io::empty(), source)
}

/// The same for a stream from [`bytes::open`].
pub fn parse_stream(mut stream: impl Read, source: &Arc<Source>) -> Result<Vec<Node>, Error> {
    let mut head = Vec::new();
    stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| Error::unreadable(&source.name, error))?;
    documents(&head, &mut stream, source)
}

/// The documents of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<Node>, Error> {
    let source = if path == Path::new("-") { Source::named(&bytes::name_of(path)) } else { Source::file(path) };
    parse_stream(bytes::open(path)?, &source)
}

/// A value from the command line: a YAML flow collection or quoted string, or else plain text.
pub fn parse_value(text: &str, origin: &str) -> Result<Node, Error> {
    let text = text.trim();
    let source = Source::named(origin);
    if text.starts_with(['{', '[', '"', '\''])
        && let Some(node) = parse(text, &source)?.into_iter().next()
    {
        return Ok(node);
    }
    Ok(Node { value: Value::plain(text.into()), place: Place { source, line: 0, column: 0 } })
}

pub(super) fn documents(head: &[u8], rest: &mut dyn Read, source: &Arc<Source>) -> Result<Vec<Node>, Error> {
    let unparsed_bytes = Cell::new(0);
    let mut rest = Rest { stream: rest, unparsed_bytes: &unparsed_bytes, started: false };
    let mut builder = Builder::new(source, &unparsed_bytes);
    match json::parse(head.chain(&mut rest), &mut builder) {
        Ok(()) => {}
        Err(JsonFailure::NotJson(as_json)) if !rest.started => {
            builder = Builder::new(source, &unparsed_bytes);
            // If it is neither, the parser that got further knows better what is wrong.
            let further =
                |as_yaml: Error| if (1..as_json.line()).contains(&as_yaml.line()) { as_json } else { as_yaml };
            yaml::parse(BufReader::new(head.chain(rest)), head, &mut builder).map_err(further)?;
        }
        Err(JsonFailure::NotJson(error) | JsonFailure::Refused(error)) => return Err(error),
    }
    Ok(builder.finish())
}

/// What follows the head of a stream.
struct Rest<'a> {
    stream: &'a mut dyn Read,
    unparsed_bytes: &'a Cell<u64>,
    started: bool,
}

impl Read for Rest<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.started |= count > 0;
        self.unparsed_bytes.update(|bytes| bytes + count as u64);
        if self.unparsed_bytes.get() > TEXT_BYTES.get() {
            return Err(io::Error::other(format!("a value or a line of it has {}", TEXT_BYTES.refusal())));
        }
        Ok(count)
    }
}
