//! A direct path for JSON. Cluster dumps run to a gigabyte, and a YAML parser is ten times slower on them.
//! It reports no errors: whatever it cannot read goes to the YAML parser, which does.

use super::builder::{Builder, repeated_key};
use super::dump::{Batch, spaces};
use super::node::{Entry, Node, Place, Source, Value};
use crate::base::limits::NESTING;
use std::sync::Arc;

/// One document, or several in a row as `jq` and `kubectl --watch` write them.
pub fn parse(text: &str, source: &Arc<Source>, builder: &mut Builder) -> Option<Vec<Node>> {
    let mut json = Json { text, at: 0, line: 1, column_zero: 0, source, builder, entries: Vec::new() };
    let mut documents = Vec::new();
    while let Some(first) = json.next() {
        matches!(first, b'{' | b'[').then_some(())?;
        documents.push(json.value(NESTING.get())?);
    }
    Some(documents)
}

/// Reads objects of an array for as long as there are any.
pub fn items<'a>(text: &'a str, batch: &mut Batch) -> Option<&'a str> {
    let Batch { line, source, builder, items } = batch;
    let (mut json, depth) =
        (Json { text, at: 0, line: *line, column_zero: 0, source, builder, entries: Vec::new() }, NESTING.get());
    while json.next() == Some(b'{') {
        items.push(json.value(depth.checked_sub(2)?)?);
        (json.take(b',') || json.next() == Some(b']')).then_some(())?;
    }
    *line = json.line;
    Some(&text[json.at..])
}

struct Json<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    /// Where the line starts, moved on by the extra bytes of its wide characters.
    column_zero: usize,
    source: &'a Arc<Source>,
    builder: &'a mut Builder,
    /// The entries of all maps that are open.
    entries: Vec<Entry>,
}

impl Json<'_> {
    /// The next byte that is not white space, left in place.
    fn next(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        loop {
            match *bytes.get(self.at)? {
                b' ' => self.at += spaces(&bytes[self.at..]),
                b'\t' | b'\r' => self.at += 1,
                b'\n' => (self.at, self.line, self.column_zero) = (self.at + 1, self.line + 1, self.at + 1),
                byte => return Some(byte),
            }
        }
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.next() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn value(&mut self, depth: u64) -> Option<Node> {
        let first = self.next()?;
        let place = Place { source: self.source.clone(), line: self.line, column: (self.at - self.column_zero) as u32 };
        let value = match first {
            b'{' => self.map(depth.checked_sub(1)?)?,
            b'[' => {
                let mut items = Vec::new();
                self.members(b']', |json| json.value(depth.checked_sub(1)?).map(|item| items.push(item)))?;
                self.builder.list(items)
            }
            b'"' => Value::Quoted(self.string()?),
            _ => {
                let rest = &self.text[self.at..];
                let word = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c))?];
                (matches!(word, "true" | "false" | "null") || word.parse::<f64>().is_ok()).then_some(())?;
                self.at += word.len();
                Value::plain(self.builder.text(word))
            }
        };
        Some(Node { value, place })
    }

    fn members(&mut self, end: u8, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.at += 1;
        while !self.take(end) {
            member(self)?;
            (self.take(b',') || self.next() == Some(end)).then_some(())?;
        }
        Some(())
    }

    fn map(&mut self, depth: u64) -> Option<Value> {
        let first = self.entries.len();
        self.members(b'}', |json| {
            (json.next() == Some(b'"')).then_some(())?;
            let (line, key) = (json.line, json.string()?);
            json.take(b':').then_some(())?;
            if json.builder.drops(&key) {
                return json.skip();
            }
            let node = json.value(depth)?;
            json.entries.push(Entry::new(key, line, node));
            Some(())
        })?;
        repeated_key(&self.entries[first..]).is_none().then(|| self.builder.map(&mut self.entries, first))
    }

    /// Passes over a value without building it.
    fn skip(&mut self) -> Option<()> {
        let mut open = 0u32;
        loop {
            match self.next()? {
                b',' | b'}' | b']' if open == 0 => return Some(()),
                b'"' => _ = self.pass_string()?,
                b'{' | b'[' => (open, self.at) = (open + 1, self.at + 1),
                b'}' | b']' => (open, self.at) = (open - 1, self.at + 1),
                _ => self.at += 1,
            }
        }
    }

    /// Whether it has escapes.
    fn pass_string(&mut self) -> Option<bool> {
        let (bytes, mut end, mut escaped) = (self.text.as_bytes(), self.at + 1, false);
        loop {
            match *bytes.get(end)? {
                b'"' => break,
                b'\\' => (end, escaped) = (end + 1, true),
                b'\n' => return None,
                0x80..0xc0 => self.column_zero += 1,
                _ => {}
            }
            end += 1;
        }
        self.at = end + 1;
        Some(escaped)
    }

    fn string(&mut self) -> Option<Arc<str>> {
        let (start, escaped, end) = (self.at, self.pass_string()?, self.at - 1);
        Some(match escaped {
            true => self.builder.text(&serde_json::from_str::<String>(&self.text[start..=end]).ok()?),
            false => self.builder.text(&self.text[start + 1..end]),
        })
    }
}
