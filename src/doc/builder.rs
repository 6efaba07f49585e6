//! Builds the tree from a parser's events: anchors, merge keys, repeated keys, and the limits on size.

use super::node::{Entry, Node, Place, Repeated, Source, Value};
use super::packed::Packer;
use super::problem::Error;
use crate::base::limits::{ALIASED, ALIASED_BYTES, InputLimit, NESTING, PARSED_BYTES};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

/// A list's items are packed from this many on. Packing saves memory, and costs a little time at each reading.
pub const UNPACKED_ITEMS: usize = 500;
/// What a value that is not packed takes beside its text, with what readers and writers make of it.
const VALUE_BYTES: u64 = 256;
/// The table of short texts starts afresh at this size, so that names that occur once do not fill it.
const REMEMBERED_TEXTS: usize = 1 << 12;

/// The size of a value as if every alias in it were written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    values: u64,
    text_bytes: u64,
    depth: u64,
}

/// A list or map whose end has not come yet.
struct Unfinished {
    place: Place,
    anchor: usize,
    extent: Extent,
    /// The builder's `bytes` at its start.
    bytes_before: u64,
    children: Children,
}

enum Children {
    List(Box<Packer>),
    /// Keys and values in turn.
    Map(Vec<Node>),
}

/// Lines count from 1, and columns in characters from 0. An anchor is a number, with 0 for none.
pub struct Builder<'a> {
    source: &'a Arc<Source>,
    documents: Packer,
    unfinished: Vec<Unfinished>,
    anchors: FxHashMap<usize, (Node, Extent)>,
    aliased: Extent,
    /// An estimate of the memory that the tree takes, and of what anchors keep beside it.
    bytes: u64,
    anchored_bytes: u64,
    texts: FxHashSet<Arc<str>>,
    /// How much has been read since the last value. The input adds to it, and stops at an endless value.
    unparsed_bytes: &'a Cell<u64>,
}

impl<'a> Builder<'a> {
    pub fn new(source: &'a Arc<Source>, unparsed_bytes: &'a Cell<u64>) -> Self {
        Self {
            source,
            documents: Packer::default(),
            unfinished: Vec::new(),
            anchors: FxHashMap::default(),
            aliased: Extent::default(),
            bytes: 0,
            anchored_bytes: 0,
            texts: FxHashSet::default(),
            unparsed_bytes,
        }
    }

    pub fn refusal(&self, line: u32, message: impl Into<String>) -> Error {
        Error::at(&self.source.name, self.source.file_line(line), message)
    }

    pub fn unreadable(&self, cause: impl std::fmt::Display) -> Error {
        Error::unreadable(&self.source.name, cause)
    }

    fn within(&self, amount: u64, limit: &InputLimit, line: u32, subject: &str) -> Result<(), Error> {
        if amount > limit.get() { Err(self.refusal(line, format!("{subject} {}", limit.refusal()))) } else { Ok(()) }
    }

    pub fn place(&self, line: u32, column: u32) -> Place {
        Place { source: self.source.clone(), line, column }
    }

    /// One copy of a text, as keys and many values repeat.
    pub fn text(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        if self.texts.len() >= REMEMBERED_TEXTS {
            self.texts.clear();
        }
        let text: Arc<str> = text.into();
        if text.len() <= 256 {
            self.texts.insert(text.clone());
        }
        text
    }

    pub fn scalar(&mut self, node: Node, anchor: usize) -> Result<(), Error> {
        let text_bytes = node.text().map_or(0, str::len) as u64;
        let bytes_before = self.bytes;
        self.bytes += VALUE_BYTES + text_bytes;
        self.add(node, Extent { values: 1, text_bytes, depth: 0 }, anchor, bytes_before)
    }

    pub fn start_list(&mut self, place: Place, anchor: usize) -> Result<(), Error> {
        self.start(place, anchor, Children::List(Box::default()))
    }

    pub fn start_map(&mut self, place: Place, anchor: usize) -> Result<(), Error> {
        self.start(place, anchor, Children::Map(Vec::with_capacity(16)))
    }

    fn start(&mut self, place: Place, anchor: usize, children: Children) -> Result<(), Error> {
        self.within(self.unfinished.len() as u64 + 1, &NESTING, place.line, "this is")?;
        let extent = Extent { values: 1, ..Extent::default() };
        self.unfinished.push(Unfinished { place, anchor, extent, bytes_before: self.bytes, children });
        self.bytes += VALUE_BYTES;
        Ok(())
    }

    /// Ends the innermost list or map.
    pub fn end(&mut self) -> Result<(), Error> {
        let Some(Unfinished { place, anchor, extent, bytes_before, children }) = self.unfinished.pop() else {
            return Ok(());
        };
        let value = match children {
            Children::List(items) => Value::List(items.finish().into()),
            Children::Map(children) => Value::Map(self.entries(children)?.into()),
        };
        self.add(Node { value, place }, extent, anchor, bytes_before)
    }

    pub fn alias(&mut self, anchor: usize, line: u32) -> Result<(), Error> {
        let Some((node, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(self.refusal(line, "this alias refers to the value that holds it"));
        };
        self.aliased.values += extent.values;
        self.aliased.text_bytes += extent.text_bytes;
        self.within(self.aliased.values, &ALIASED, line, "this alias makes")?;
        self.within(self.aliased.text_bytes, &ALIASED_BYTES, line, "this alias makes")?;
        self.within(self.unfinished.len() as u64 + extent.depth, &NESTING, line, "this alias makes")?;
        self.add(node, extent, 0, self.bytes)
    }

    /// The documents, without the empty ones.
    pub fn finish(self) -> Vec<Node> {
        self.documents.finish().into_iter().filter(|document| !document.is_null()).collect()
    }

    fn add(&mut self, node: Node, extent: Extent, anchor: usize, bytes_before: u64) -> Result<(), Error> {
        self.unparsed_bytes.set(0);
        self.within(self.bytes + self.anchored_bytes, &PARSED_BYTES, node.place.line, "up to here it takes")?;
        if anchor > 0 {
            self.anchors.insert(anchor, (node.clone(), extent));
            self.anchored_bytes += self.bytes - bytes_before;
        }
        let items = match self.unfinished.last_mut() {
            None => &mut self.documents,
            Some(parent) => {
                parent.extent.values += extent.values;
                parent.extent.text_bytes += extent.text_bytes;
                parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
                match &mut parent.children {
                    Children::List(items) => items,
                    Children::Map(children) => {
                        children.push(node);
                        return Ok(());
                    }
                }
            }
        };
        if items.count() < UNPACKED_ITEMS {
            items.push(node);
        } else if let Some(bytes) = items.pack(node) {
            self.bytes = bytes_before + bytes as u64;
        }
        Ok(())
    }

    fn entries(&self, children: Vec<Node>) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::with_capacity(children.len() / 2);
        let mut merged = Vec::new();
        let mut children = children.into_iter();
        while let (Some(key), Some(node)) = (children.next(), children.next()) {
            let line = key.place.line;
            match key.value {
                Value::Plain(key) if &*key == "<<" && node.is_list() => merged.extend_from_slice(node.items()),
                Value::Plain(key) if &*key == "<<" => merged.push(node),
                Value::Plain(key) | Value::Quoted(key) | Value::Block(key) => entries.push(Entry::new(key, line, node)),
                Value::Null => entries.push(Entry::new("null".into(), line, node)),
                _ => return Err(self.refusal(line, format!("a key must be text; {RENDER_FIRST}"))),
            }
        }
        if has_repeated_key(&entries) {
            entries = last_of_each_key(entries);
        }
        // Taking the last would lose a whole object.
        if let Some(kind) = entries.iter().find(|entry| entry.repeated != Repeated::No && &*entry.key == "kind")
            && self.unfinished.is_empty()
        {
            return Err(self.refusal(kind.line, "the key `kind` is written twice; put a line `---` between objects"));
        }
        if !merged.is_empty() {
            let mut taken: std::collections::HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
            entries.extend(merged.iter().flat_map(Node::entries).filter(|e| taken.insert(e.key.clone())).cloned());
        }
        Ok(entries)
    }
}

pub const RENDER_FIRST: &str = "if this is a template, render it first (helm template)";

fn has_repeated_key(entries: &[Entry]) -> bool {
    if entries.len() <= 32 {
        return (1..entries.len()).any(|n| entries[..n].iter().any(|earlier| earlier.key == entries[n].key));
    }
    let mut seen = std::collections::HashSet::new();
    !entries.iter().all(|entry| seen.insert(&entry.key))
}

/// The last value of a key wins, as it does for Helm. Its entry says so, for whoever reads that key to report.
fn last_of_each_key(entries: Vec<Entry>) -> Vec<Entry> {
    let mut positions = HashMap::new();
    let mut kept: Vec<Entry> = Vec::new();
    for mut entry in entries {
        let position = *positions.entry(entry.key.clone()).or_insert(kept.len());
        let Some(earlier) = kept.get_mut(position) else {
            kept.push(entry);
            continue;
        };
        let alike = earlier.repeated != Repeated::Differently && earlier.node.to_json() == entry.node.to_json();
        entry.repeated = if alike { Repeated::Alike } else { Repeated::Differently };
        *earlier = entry;
    }
    kept
}
