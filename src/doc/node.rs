//! The tree. It is immutable and shares its parts, so that a variant of a scenario is cheap.

use super::keys::PathStep;
use super::packed::{Cursor, PackedMap, Packer};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A text that was parsed: a file, a flag, or YAML held in a string of another text.
#[derive(Debug, Default)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// The file, if it is one.
    pub path: Option<PathBuf>,
    /// The string that holds this text, as in a ConfigMap.
    pub host: Option<Node>,
}

impl Source {
    pub fn named(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.into(), ..Self::default() })
    }

    pub fn file(path: &Path) -> Arc<Self> {
        Arc::new(Self { name: path.display().to_string(), path: Some(path.into()), host: None })
    }

    /// The line of the outermost file that holds this text's `line`.
    pub fn file_line(&self, line: u32) -> u32 {
        match &self.host {
            Some(host @ Node { value: Value::Block(_), .. }) => host.place.source.file_line(host.place.line + line),
            Some(host) => host.place.source.file_line(host.place.line),
            None => line,
        }
    }
}

/// Where a value starts in its source: line from 1 (0 for none), column in characters from 0.
#[derive(Clone, Debug)]
pub struct Place {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub place: Place,
}

/// Scalars keep their text, so that `0.50` and `1e3` are read by the rules of the key that holds them.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Plain(Arc<str>),
    Quoted(Arc<str>),
    /// A `|` or `>` scalar.
    Block(Arc<str>),
    List(Arc<[Node]>),
    Map(Entries),
}

impl Value {
    pub fn plain(text: Arc<str>) -> Self {
        if matches!(&*text, "" | "~" | "null" | "Null" | "NULL") { Self::Null } else { Self::Plain(text) }
    }
}

/// The entries of a map, in the order in which they are written.
#[derive(Clone, Debug)]
pub enum Entries {
    Open(Arc<[Entry]>),
    Packed(Arc<PackedMap>),
}

impl std::ops::Deref for Entries {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        match self {
            Self::Open(entries) => entries,
            Self::Packed(map) => map.entries(),
        }
    }
}

impl From<Vec<Entry>> for Entries {
    fn from(entries: Vec<Entry>) -> Self {
        Self::Open(entries.into())
    }
}

impl FromIterator<Entry> for Entries {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Self::Open(entries.into_iter().collect())
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Arc<str>,
    /// The key's line.
    pub line: u32,
    pub node: Node,
    pub(super) repeated: Repeated,
    pub(super) asked: Asked,
}

/// Whether a key is written more than once in its map, and if so, whether its values agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Repeated {
    No,
    Alike,
    Differently,
}

/// Where it is noted that a key was asked for. A packed item keeps the note itself, as its entries come and go.
#[derive(Debug)]
pub(super) enum Asked {
    Own(AtomicBool),
    Packed(Cursor),
}

impl Clone for Asked {
    fn clone(&self) -> Self {
        match self {
            Self::Own(flag) => Self::Own(flag.load(Ordering::Relaxed).into()),
            Self::Packed(cursor) => Self::Packed(cursor.clone()),
        }
    }
}

impl Entry {
    pub fn new(key: Arc<str>, line: u32, node: Node) -> Self {
        Self { key, line, node, repeated: Repeated::No, asked: Asked::Own(false.into()) }
    }

    /// Whether any reader has asked for this key.
    pub fn was_asked(&self) -> bool {
        match &self.asked {
            Asked::Own(flag) => flag.load(Ordering::Relaxed),
            Asked::Packed(cursor) => cursor.was_asked(),
        }
    }

    pub(super) fn ask(&self) {
        match &self.asked {
            Asked::Own(flag) => flag.store(true, Ordering::Relaxed),
            Asked::Packed(cursor) => cursor.ask(),
        }
    }

    fn holding(&self, node: Node) -> Self {
        Self { key: self.key.clone(), line: self.line, node, repeated: self.repeated, asked: self.asked.clone() }
    }
}

impl Node {
    /// Another value in this node's place.
    pub fn holding(&self, value: Value) -> Self {
        Self { value, place: self.place.clone() }
    }

    pub fn list(&self, items: impl IntoIterator<Item = Node>) -> Self {
        self.holding(Value::List(items.into_iter().collect()))
    }

    pub fn map<'k>(&self, entries: impl IntoIterator<Item = (&'k str, Node)>) -> Self {
        let entries = entries.into_iter().map(|(key, node)| Entry::new(key.into(), self.place.line, node));
        self.holding(Value::Map(entries.collect()))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Plain(text) | Value::Quoted(text) | Value::Block(text) => Some(text),
            _ => None,
        }
    }

    /// The value, if it is written as a bare number.
    pub fn number(&self) -> Option<f64> {
        match &self.value {
            Value::Plain(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// Looks at a key without counting it as asked for.
    pub fn peek(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| &*entry.key == key).map(|entry| &entry.node)
    }

    pub fn peek_text(&self, key: &str) -> Option<&str> {
        match self.packed() {
            Some(map) => map.peek_text(key),
            None => self.peek(key)?.text(),
        }
    }

    /// What a list item is called: its `name`, or an object's `metadata.name`.
    pub fn name(&self) -> Option<&str> {
        self.peek_text("name").or_else(|| self.peek("metadata")?.peek_text("name"))
    }

    /// An object's name, or else the stem from which the API server makes one.
    pub fn name_or_stem(&self) -> Option<&str> {
        self.name().or_else(|| Some(self.peek("metadata")?.peek_text("generateName")?.trim_end_matches('-')))
    }

    pub fn at(&self, path: &[PathStep]) -> Option<&Node> {
        path.iter().try_fold(self, |node, step| match step {
            PathStep::Key(key) => node.peek(key),
            PathStep::Item(index, _) => node.items().get(*index),
        })
    }

    /// This tree with `value` at `path`. Missing parents are made.
    pub fn with(&self, path: &[PathStep], value: Node) -> Self {
        let Some((step, rest)) = path.split_first() else { return value };
        let (blank, line) = (value.holding(Value::Null), value.place.line);
        match step {
            PathStep::Key(key) => {
                let mut entries = self.entries().to_vec();
                match entries.iter_mut().find(|entry| &*entry.key == key) {
                    Some(entry) if rest.is_empty() => *entry = Entry::new(entry.key.clone(), line, value),
                    Some(entry) => entry.node = entry.node.with(rest, value),
                    None => entries.push(Entry::new(key.as_str().into(), line, blank.with(rest, value))),
                }
                self.holding(Value::Map(entries.into()))
            }
            PathStep::Item(index, name) => {
                let mut items = self.items().to_vec();
                let named = |name: &String| value.map([("name", value.holding(Value::Plain(name.as_str().into())))]);
                let blank = name.as_ref().map_or(blank, named);
                items.resize(items.len().max(index + 1), blank);
                items[*index] = items[*index].with(rest, value);
                self.list(items)
            }
        }
    }

    /// This map with each value passed through `change`; `None` drops the key. Other nodes stay as they are.
    pub fn changing(&self, mut change: impl FnMut(&Entry) -> Option<Node>) -> Self {
        if !self.is_map() {
            return self.clone();
        }
        let map = self.packed().map_or_else(|| self.clone(), |map| self.holding(map.closed()));
        self.holding(Value::Map(map.entries().iter().filter_map(|e| Some(e.holding(change(e)?))).collect()))
    }

    /// This list with each item passed through `change`; `None` drops it. What was packed is packed again.
    pub fn changing_items(&self, mut change: impl FnMut(&Node) -> Option<Node>) -> Self {
        let mut items = Packer::default();
        for item in self.items() {
            match change(item) {
                Some(changed) if item.holds_packed() => _ = items.pack(changed),
                Some(changed) => items.push(changed),
                None => {}
            }
        }
        self.list(items.finish())
    }

    /// An equal node, to read one item of a long list through. What is opened to read it is freed with it, whereas
    /// the item itself would stay open, at ten times the memory.
    pub fn transient(&self) -> Self {
        match self.packed() {
            Some(map) => self.holding(map.closed()),
            None if self.holds_packed() => self.changing(|entry| Some(entry.node.transient())),
            None => self.clone(),
        }
    }

    fn packed(&self) -> Option<&PackedMap> {
        if let Value::Map(Entries::Packed(map)) = &self.value { Some(map) } else { None }
    }

    /// Whether this is a packed map, or a copy of one with a key added.
    fn holds_packed(&self) -> bool {
        self.packed().is_some() || self.entries().iter().any(|entry| entry.node.packed().is_some())
    }

    /// Only the keys that were asked for, and the names that identify what holds them.
    pub fn asked_parts(&self) -> Self {
        if self.is_list() {
            return self.changing_items(|item| Some(item.asked_parts()));
        }
        let map = self.transient();
        let read = map.entries().iter().any(Entry::was_asked);
        map.changing(|entry| {
            let identifies =
                read && entry.node.text().is_some() && matches!(&*entry.key, "apiVersion" | "kind" | "name");
            (entry.was_asked() || identifies).then(|| entry.node.asked_parts())
        })
    }

    /// Bare numbers and booleans become JSON's; all else is text.
    pub fn to_json(&self) -> serde_json::Value {
        use serde_json::Value as Json;
        match &self.value {
            Value::Null => Json::Null,
            Value::Plain(text) => match (text.parse::<i64>(), self.number(), text.parse::<bool>()) {
                (Ok(whole), ..) => whole.into(),
                (_, Some(real), _) => real.into(),
                (.., Ok(flag)) => flag.into(),
                _ => Json::from(&**text),
            },
            Value::Quoted(text) | Value::Block(text) => Json::from(&**text),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => entries.iter().map(|e| (e.key.to_string(), e.node.to_json())).collect(),
        }
    }
}
