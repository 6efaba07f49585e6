//! The cursor that reads a tree. It never stops at a problem: it notes it and goes on with a stand-in value, so
//! that the user sees every problem at once.

use super::format::{ScalarFormat, Text};
use super::keys::{KeyInfo, KeyKind, KeyPath, PathStep};
use super::node::{Entry, Node, Repeated, Source};
use super::objects::kind_of;
use super::problem::{Error, Problem, ProblemKind};
use super::reader::Reader;
use crate::base::text::{near_miss, nearest, quoted, suggest};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Copy)]
struct Mode {
    record: bool,
    /// Inside a section that is left out: its keys are listed, and nothing is reported.
    dormant: bool,
    ignore_case: bool,
}

enum Turn<'a> {
    Key(&'a str),
    Item(usize, Option<&'a str>),
    /// An upstream object. Messages give the path from here.
    Object(usize, Option<&'a str>),
}

struct Trail<'a> {
    turn: Turn<'a>,
    /// What the turn was taken from.
    holder: Option<&'a Node>,
    before: Option<Rc<Trail<'a>>>,
}

/// A position in a tree, whether or not anything is written there.
#[derive(Clone)]
pub struct Field<'a> {
    reader: &'a Reader,
    node: Option<&'a Node>,
    source: &'a Source,
    line: u32,
    trail: Option<Rc<Trail<'a>>>,
    mode: Mode,
}

/// Moving.
impl<'a> Field<'a> {
    pub(super) fn top(reader: &'a Reader, node: &'a Node, record: bool) -> Self {
        let mode = Mode { record, dormant: false, ignore_case: false };
        Self { reader, node: Some(node), source: &node.place.source, line: node.place.line, trail: None, mode }
    }

    fn step(&self, turn: Turn<'a>, node: Option<&'a Node>, line: Option<u32>) -> Self {
        let source = node.map_or(self.source, |node| &node.place.source);
        let trail = Some(Rc::new(Trail { turn, holder: self.node, before: self.trail.clone() }));
        let field = Self { node, source, line: line.unwrap_or(self.line), trail, ..*self };
        field.note(KeyKind::Section, || None);
        field
    }

    fn enter(&self, entry: &'a Entry) -> Self {
        entry.ask();
        let field = self.step(Turn::Key(&entry.key), Some(&entry.node), Some(entry.line));
        match entry.repeated {
            Repeated::No => {}
            _ if !self.turns().any(|turn| matches!(turn, Turn::Object(..))) => {
                field.invalid("is written twice; keep one");
            }
            Repeated::Alike => {}
            Repeated::Differently => {
                field.warn("repeated-key", "is written twice; this last value is taken, as Helm takes it");
            }
        }
        field
    }

    /// Reads one object of what may be a long list, and frees what that opens. See [`Node::transient`].
    pub fn visit<T>(&self, read: impl FnOnce(&Field) -> T) -> T {
        let Some(node) = self.node else { return read(self) };
        let copy = node.transient();
        let value = read(&Field { node: Some(&copy), ..self.clone() });
        let asked = node.entries().iter().zip(copy.entries()).filter(|(_, copied)| copied.was_asked());
        asked.for_each(|(entry, _)| entry.ask());
        value
    }

    fn map(&self) -> &'a [Entry] {
        if self.node().is_some_and(|node| !node.is_map()) {
            self.invalid("should be a map of keys and values");
        }
        self.node.map_or(&[], Node::entries)
    }

    fn same_key(&self, written: &str, key: &str) -> bool {
        written == key || (self.mode.ignore_case && written.eq_ignore_ascii_case(key))
    }

    pub fn get(&self, key: &'a str) -> Self {
        match self.map().iter().find(|entry| self.same_key(&entry.key, key)) {
            Some(entry) => self.enter(entry),
            None => self.step(Turn::Key(key), None, None),
        }
    }

    /// Follows a dotted path.
    pub fn at(&self, path: &'a str) -> Self {
        path.split('.').fold(self.clone(), |field, key| field.get(key))
    }

    /// The entries of a map whose keys are the user's own.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        self.note(KeyKind::Open, || None);
        self.map().iter().map(|entry| (&*entry.key, self.enter(entry))).collect()
    }

    pub fn items(&self) -> Vec<Self> {
        if self.node().is_some_and(|node| !node.is_list()) {
            self.invalid("should be a list; write it in [brackets]");
        }
        let items = self.node.map_or(&[][..], Node::items).iter().enumerate();
        items.map(|(n, item)| self.step(Turn::Item(n, item.name()), Some(item), Some(item.place.line))).collect()
    }

    /// The place after a list's last item. Setting a key below it adds an item with this `name`.
    pub fn next_item(&self, name: Option<&'a str>) -> Self {
        self.step(Turn::Item(self.node.map_or(0, |list| list.items().len()), name), None, None)
    }

    /// The upstream objects here whose kind is `wanted`. The others are passed over unread.
    pub fn objects(&self, wanted: impl Fn(Option<&str>) -> bool) -> Vec<Self> {
        self.note(KeyKind::Objects, || None);
        let objects = self.node.map_or(&[][..], Node::items).iter().enumerate();
        let objects = objects.filter(|(_, object)| !object.entries().is_empty() && wanted(kind_of(object)));
        objects
            .map(|(n, object)| self.step(Turn::Object(n, object.name()), Some(object), Some(object.place.line)))
            .collect()
    }

    /// The configurations of `kind` here, which may leave their kind out. With none, one with nothing written.
    pub fn configurations(&self, kind: &str) -> Vec<Self> {
        let mut found = self.objects(|other| other == Some(kind));
        if found.is_empty() {
            found = self.objects(|other| other.is_none());
        }
        let given = self.node.map_or(&[][..], Node::items);
        if found.is_empty() && given.iter().any(|object| !object.entries().is_empty()) {
            self.invalid(format!("holds no {kind} configuration"));
        }
        if found.is_empty() { vec![self.step(Turn::Object(0, None), None, None)] } else { found }
    }

    /// Like [`Self::configurations`], where only one can be in force.
    pub fn configuration(&self, kind: &str) -> Self {
        let mut found = self.configurations(kind);
        if let Some(second) = found.get(1) {
            second.invalid(format!("is a second {kind} configuration; give one, and compare others as variants"));
        }
        found.swap_remove(0)
    }

    /// Reads a section that may be left out. Its keys are listed either way, so that `--set` can add it.
    pub fn section<T>(&self, read: impl FnOnce(&Self) -> T) -> Option<T> {
        if self.exists() {
            return Some(read(self));
        }
        if self.mode.record {
            read(&Self { mode: Mode { dormant: true, ..self.mode }, ..self.clone() });
        }
        None
    }

    /// Below here keys are not listed: for long dumps that nobody sets a value in.
    pub fn unlisted(&self) -> Self {
        Self { mode: Mode { record: false, ..self.mode }, ..self.clone() }
    }

    /// Below here nothing is listed or reported: for a tree that no user wrote.
    pub fn muted(&self) -> Self {
        Self { mode: Mode { record: false, dormant: true, ..self.mode }, ..self.clone() }
    }

    pub fn ignoring_case(&self) -> Self {
        Self { mode: Mode { ignore_case: true, ..self.mode }, ..self.clone() }
    }
}

/// Reading.
impl<'a> Field<'a> {
    /// What is written here, unless it is null.
    pub fn node(&self) -> Option<&'a Node> {
        self.node.filter(|node| !node.is_null())
    }

    pub fn exists(&self) -> bool {
        self.node().is_some()
    }

    /// Whether the key is there, even with nothing after it.
    pub fn is_written(&self) -> bool {
        self.node.is_some()
    }

    /// Whether the map that holds this key has `key` too.
    pub fn has_beside(&self, key: &str) -> bool {
        self.trail.as_ref().and_then(|trail| trail.holder?.peek(key)).is_some_and(|node| !node.is_null())
    }

    /// The kind of the object here.
    pub fn kind(&self) -> &'a str {
        self.node.and_then(kind_of).unwrap_or_default()
    }

    pub fn opt<F: ScalarFormat>(&self, format: F) -> Option<F::Value> {
        self.parse(&format)
    }

    pub fn or<F: ScalarFormat>(&self, format: F, default: F::Value) -> F::Value {
        self.parse(&format).unwrap_or_else(|| {
            self.note(format.kind(), || Some(format.show(&default)));
            default
        })
    }

    pub fn need<F: ScalarFormat<Value: Default>>(&self, format: F) -> F::Value {
        if !self.exists() {
            self.missing("is required");
        }
        self.parse(&format).unwrap_or_default()
    }

    fn parse<F: ScalarFormat>(&self, format: &F) -> Option<F::Value> {
        self.note(format.kind(), || self.node?.text().map(String::from));
        let node = self.node()?;
        let Some(text) = node.text() else {
            self.invalid("should be a single value, not a list or a map");
            return None;
        };
        format.parse(text, node).map_err(|why| self.refuse(F::REFUSAL, format!("{} {why}", quoted(text)))).ok()
    }

    /// The text here, or none.
    pub fn text(&self) -> String {
        self.opt(Text).unwrap_or_default()
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(Self::text).collect()
    }

    pub fn text_map(&self) -> BTreeMap<String, String> {
        self.entries().into_iter().map(|(key, value)| (key.into(), value.text())).collect()
    }

    fn note(&self, kind: KeyKind, value: impl FnOnce() -> Option<String>) {
        let is_wanted = |turn: &Turn| match *turn {
            Turn::Key(key) => self.reader.lists(Some(key), None),
            Turn::Item(index, name) | Turn::Object(index, name) => self.reader.lists(name, Some(index)),
        };
        if self.mode.record && self.turns().next().is_none_or(is_wanted) {
            let value = value();
            let in_effect = !self.mode.dormant && (self.exists() || value.is_some());
            self.reader.add_key(KeyInfo { path: self.path(), kind, value, in_effect });
        }
    }
}

/// Reporting.
impl<'a> Field<'a> {
    fn turns(&self) -> impl Iterator<Item = &Turn<'a>> {
        std::iter::successors(self.trail.as_deref(), |trail| trail.before.as_deref()).map(|trail| &trail.turn)
    }

    /// The full path from the top of the tree.
    pub fn path(&self) -> KeyPath {
        let steps = self.turns().map(|turn| match *turn {
            Turn::Key(key) => PathStep::Key(key.into()),
            Turn::Item(index, name) | Turn::Object(index, name) => PathStep::Item(index, name.map(String::from)),
        });
        let mut steps: Vec<PathStep> = steps.collect();
        steps.reverse();
        KeyPath(steps)
    }

    fn problem(&self, kind: ProblemKind, message: String) -> Problem {
        let steps = self.turns().map_while(|turn| match turn {
            Turn::Key(key) => Some(format!(".{key}")),
            Turn::Item(index, _) => Some(format!("[{index}]")),
            Turn::Object(..) => None,
        });
        let field = steps.fold(String::new(), |after, step| step + &after).trim_start_matches('.').into();
        Problem { file: self.source.name.clone(), line: self.source.file_line(self.line), field, kind, message }
    }

    pub fn refuse(&self, kind: ProblemKind, message: impl Into<String>) {
        if !self.mode.dormant {
            self.reader.add_problem(self.problem(kind, message.into()));
        }
    }

    pub fn invalid(&self, message: impl Into<String>) {
        self.refuse(ProblemKind::Invalid, message);
    }

    pub fn missing(&self, message: impl Into<String>) {
        self.refuse(ProblemKind::Required, message);
    }

    /// Notes a problem that was found elsewhere, such as in a file that this key names.
    pub fn pass_on(&self, error: Error) {
        error.problems.into_iter().for_each(|problem| self.reader.add_problem(problem));
    }

    pub fn warn(&self, code: &str, message: impl Into<String>) {
        if !self.mode.dormant {
            self.reader.add_doubt(code, self.problem(ProblemKind::Invalid, message.into()));
        }
    }

    /// Notes something that bears on results and is not simulated. Commands that give figures refuse it, unless the
    /// scenario's `ignore` lists `name`; the others warn of it.
    pub fn unsimulated(&self, name: &str, message: impl Into<String>) {
        if !self.mode.dormant {
            self.reader.add_unsimulated(name, self.problem(ProblemKind::NotSupported, message.into()));
        }
    }

    /// [`Self::unsimulated`], under the name of the last key, if anything is written at a dotted path.
    /// The value is not read, so it is not stored with a result.
    pub fn not_simulated(&self, path: &str, consequence: &str) {
        let (mut field, mut keys) = (self.unlisted(), path.split('.'));
        let found = keys
            .all(|key| field.other_keys(|written| !self.same_key(written, key)).pop().map(|f| field = f.1).is_some());
        let written =
            |node: &Node| node.text().map_or(node.entries().len() + node.items().len() > 0, |text| text != "false");
        if found && field.node().is_some_and(written) {
            let name = path.rsplit('.').next().unwrap_or(path);
            field.unsimulated(name, format!("is not simulated; {consequence}"));
        }
    }

    /// The keys here that are not `known`, unread.
    pub fn other_keys(&self, known: impl Fn(&str) -> bool) -> Vec<(&'a str, Self)> {
        let entries = self.node.map_or(&[][..], Node::entries).iter().filter(|entry| !known(&entry.key));
        entries.map(|e| (&*e.key, self.unlisted().step(Turn::Key(&e.key), Some(&e.node), Some(e.line)))).collect()
    }

    /// Refuses every key here but the `known` ones.
    pub fn only(&self, known: &[&str]) {
        if self.mode.record {
            self.reader.add_closed_map(|| (self.path(), known.iter().map(|key| key.to_string()).collect()));
        }
        for (key, field) in self.other_keys(|key| known.contains(&key)) {
            field.refuse(ProblemKind::NotSupported, format!("unknown key; {}", suggest(key, known.iter().copied())));
        }
    }

    /// Warns of the keys here that look like slips for those that `matter`, among many that have no bearing.
    pub fn warn_of_misspelt(&self, matter: &[&str]) {
        for (key, field) in self.other_keys(|key| matter.iter().any(|known| self.same_key(key, known))) {
            if let Some(meant) = near_miss(key, matter.iter().copied()) {
                field.warn("unknown-key", format!("is not a known key here and has no effect; did you mean {meant}?"));
            }
        }
    }

    /// Warns of every key here but the `known` ones, where upstream ignores what it does not know.
    pub fn ignoring_others(&self, known: &[&str]) {
        for (key, field) in self.other_keys(|key| known.iter().any(|known| self.same_key(key, known))) {
            let hint = nearest(key, known.iter().copied(), 1).pop().map(|close| format!("; did you mean {close}?"));
            field.warn("unknown-key", format!("is not a known key here and has no effect{}", hint.unwrap_or_default()));
        }
    }
}
