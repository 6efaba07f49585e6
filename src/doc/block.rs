//! A direct path for the block YAML that kubectl prints: a key or an item to a line. A member that is anything
//! else, such as a text of several lines, goes to the YAML parser on its own.

use super::builder::repeated_key;
use super::dump::{Batch, spaces};
use super::node::{Entry, Node, Place, Value};
use crate::base::limits::NESTING;

/// Reads the items of a list for as long as there are any, and gives the rest of the text.
pub fn items<'a>(text: &'a str, batch: &mut Batch) -> Option<&'a str> {
    let line = Line { start: 0, next: 0, number: batch.line - 1, indent: 0, content: "" };
    let mut block = Block { text, line, batch, entries: Vec::new() };
    block.advance();
    let items = block.items(NESTING.get().checked_sub(2)?)?;
    block.batch.items.extend(items);
    block.batch.line = block.line.number;
    Some(&text[block.line.start..])
}

/// What is left of a line. At the end of the text there is one with no content.
#[derive(Clone, Copy)]
struct Line<'a> {
    start: usize,
    next: usize,
    number: u32,
    indent: usize,
    content: &'a str,
}

impl Line<'_> {
    fn is_item(&self) -> bool {
        self.content == "-" || self.content.starts_with("- ")
    }

    /// Whether it is part of the value of the member that starts on `first`.
    fn belongs_to(&self, first: &Line) -> bool {
        self.indent > first.indent || (self.indent == first.indent && self.is_item() && !first.is_item())
    }
}

struct Block<'a, 'b> {
    text: &'a str,
    line: Line<'a>,
    batch: &'b mut Batch,
    /// The entries of all maps that are open.
    entries: Vec<Entry>,
}

impl<'a> Block<'a, '_> {
    /// Moves to the next line that is neither blank nor a comment.
    fn advance(&mut self) {
        loop {
            let (start, number) = (self.line.next, self.line.number + 1);
            let indent = spaces(&self.text.as_bytes()[start..]);
            let rest = &self.text[start + indent..];
            let length = rest.bytes().position(|byte| byte == b'\n').map_or(rest.len(), |end| end + 1);
            let content = rest[..length].trim_ascii_end();
            self.line = Line {
                start,
                next: start + indent + length,
                number,
                indent: if rest.is_empty() { 0 } else { indent },
                content,
            };
            if rest.is_empty() || !(content.is_empty() || content.starts_with('#')) {
                return;
            }
        }
    }

    fn place(&self, column: usize) -> Place {
        Place { source: self.batch.source.clone(), line: self.line.number, column: column as u32 }
    }

    fn pass_member(&mut self, first: Line<'a>) {
        self.line = first;
        self.advance();
        while self.line.belongs_to(&first) {
            self.advance();
        }
    }

    /// The member that starts on `first`, as a map or a list of just that.
    fn slowly(&mut self, first: Line<'a>) -> Option<Node> {
        self.pass_member(first);
        let member = " ".repeat(first.indent) + &self.text[first.start + first.indent..self.line.start];
        // An alias may refer to another member, and a merge key to several.
        (!first.content.starts_with(['&', '<', '?', '.']) && !first.content.starts_with("---")).then_some(())?;
        let documents = super::yaml::parse(&member, first.number - 1, &self.batch.source, &mut self.batch.builder);
        let [node] = <[Node; 1]>::try_from(documents.ok()?).ok()?;
        (node.items().len() + node.entries().len() == 1).then_some(node)
    }

    fn items(&mut self, depth: u64) -> Option<Vec<Node>> {
        let (indent, mut items) = (self.line.indent, Vec::new());
        while self.line.indent == indent && self.line.is_item() {
            let first = self.line;
            self.line = Line { indent: indent + 2, content: first.content.get(2..).unwrap_or_default(), ..first };
            let item = match self.scalar(self.line.content, indent + 2) {
                None if self.line.content.starts_with(|c: char| c.is_ascii_alphanumeric()) => self.collection(depth),
                scalar => scalar,
            };
            let item = item.filter(|_| !self.line.belongs_to(&first));
            items.push(item.or_else(|| self.slowly(first)?.items().first().cloned())?);
        }
        Some(items)
    }

    fn collection(&mut self, depth: u64) -> Option<Node> {
        let (place, depth) = (self.place(self.line.indent), depth.checked_sub(1)?);
        if self.line.is_item() {
            let items = self.items(depth)?;
            return Some(Node { value: self.batch.builder.list(items), place });
        }
        let (indent, from) = (self.line.indent, self.entries.len());
        let mut read = Some(());
        while read.is_some() && self.line.indent == indent && !self.line.content.is_empty() {
            read = self.entry(depth);
        }
        let read = read.filter(|()| repeated_key(&self.entries[from..]).is_none());
        let value = self.batch.builder.map(&mut self.entries, from);
        read.map(|()| Node { value, place })
    }

    fn entry(&mut self, depth: u64) -> Option<()> {
        let first = self.line;
        let length =
            first.content.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"./-_".contains(byte)).count();
        let (key, rest) = first.content.split_at(length);
        let is_plain = key.starts_with(|c: char| c.is_ascii_alphabetic()) && !key.eq_ignore_ascii_case("null");
        let value = rest.strip_prefix(": ").or((rest == ":").then_some("")).filter(|_| is_plain);
        if value.is_some() && self.batch.builder.drops(key) {
            self.pass_member(first);
            return Some(());
        }
        let node = value.and_then(|value| match value {
            "" => {
                self.advance();
                if self.line.belongs_to(&first) { self.collection(depth) } else { None }
            }
            value => self.scalar(value, first.indent + length + 2),
        });
        let entry = match node.filter(|_| !self.line.belongs_to(&first)) {
            Some(node) => Entry::new(self.batch.builder.text(key), first.number, node),
            None => self.slowly(first)?.entries().first()?.clone(),
        };
        self.entries.push(entry);
        Some(())
    }

    /// A value that needs no unescaping and ends with its line.
    fn scalar(&mut self, text: &str, column: usize) -> Option<Node> {
        let is_simple = |inside: &[u8]| !inside.iter().any(|byte| matches!(byte, b'"' | b'\'' | b'\\' | ..b' '));
        let builder = &mut self.batch.builder;
        let value = match text.as_bytes() {
            b"{}" => builder.map(&mut Vec::new(), 0),
            b"[]" => builder.list(Vec::new()),
            [open @ (b'"' | b'\''), inside @ .., close] if open == close && is_simple(inside) => {
                Value::Quoted(builder.text(&text[1..text.len() - 1]))
            }
            bytes @ [first, ..] if (first.is_ascii_alphanumeric() || *first == b'/') && !text.ends_with(':') => {
                let ends_early = |pair: &[u8]| pair == b": " || pair == b" #" || pair[1] < b' ';
                (!bytes.windows(2).any(ends_early)).then(|| Value::plain(builder.text(text)))?
            }
            _ => return None,
        };
        let place = self.place(column);
        self.advance();
        Some(Node { value, place })
    }
}
