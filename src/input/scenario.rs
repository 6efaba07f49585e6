//! A scenario, and setting its keys.

use super::build::{self, Built};
use super::{BUILT_INS, include};
use crate::base::text::{nearest, quoted, some_of, suggest};
use crate::doc::{self, Error, KeyInfo, KeyKind, Lookup, Node, PathStep, Reader, Source, bytes, find_keys, kind_of};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A scenario with the files that it names. It is cheap to clone, and setting a key gives a new one.
#[derive(Clone)]
pub struct Scenario {
    pub(super) tree: Node,
    text: Arc<str>,
    keys: Arc<OnceLock<Vec<KeyInfo>>>,
    sought: KeysBySpelling,
    /// Shared with the scenarios that differ from this one only in numbers, so its values may be theirs.
    settable: KeysBySpelling,
}

/// For each spelling that was looked up, the keys that it may mean.
#[derive(Clone, Default)]
struct KeysBySpelling(Arc<Mutex<HashMap<String, Arc<[KeyInfo]>>>>);

impl KeysBySpelling {
    fn get(&self, spelling: &str, scenario: &Scenario) -> Arc<[KeyInfo]> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(spelling.into()).or_insert_with(|| scenario.list_keys(Reader::seeking(spelling)).into()).clone()
    }
}

impl std::fmt::Debug for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Scenario({})", self.tree.place.source.name)
    }
}

impl Scenario {
    /// Opens a file, a built-in scenario by its name, or standard input for `-`.
    pub fn open(name_or_path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = name_or_path.as_ref();
        match BUILT_INS.iter().find(|built_in| Path::new(built_in.0) == path) {
            Some((name, text)) if !path.is_file() => Self::from_text(text, &Source::named(name)),
            _ if path == Path::new("-") => {
                Self::from_text(&bytes::read_text(path)?, &Source::named(&bytes::name_of(path)))
            }
            _ if !path.exists() && path.extension().is_none() => {
                let hint = suggest(&path.to_string_lossy(), BUILT_INS.iter().map(|built_in| built_in.0));
                Err(Error::at(path.display(), 0, format!("is neither a file nor a built-in scenario; {hint}")))
            }
            _ => Self::from_text(&bytes::read_text(path)?, &Source::file(path)),
        }
    }

    /// Reads YAML or JSON. The files that it names are looked for from the working folder.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::from_text(text, &Source::named("scenario"))
    }

    fn from_text(text: &str, source: &Arc<Source>) -> Result<Self, Error> {
        let refuse = |line, message: &str| Err(Error::at(&source.name, line, message));
        match &doc::parse(text, source)?[..] {
            [] => refuse(0, "is empty; `requeue-sim examples` lists scenarios to start from"),
            [first, ..] if !first.is_map() => {
                refuse(first.place.line, "is not a scenario, which is a map of keys and values")
            }
            [first, ..] if first.peek_text("kind").is_some_and(|kind| !kind.eq_ignore_ascii_case("Scenario")) => {
                let kind = quoted(kind_of(first).unwrap_or_default());
                refuse(
                    first.place.line,
                    &format!("has the kind {kind}, not Scenario; `requeue-sim init` writes a scenario for such files"),
                )
            }
            [tree] => Ok(Self { text: text.into(), ..Self::from_tree(tree.clone())? }),
            [_, second, ..] => refuse(
                second.place.line,
                "has a second document; put other objects in a file of their own, and name it",
            ),
        }
    }

    pub(crate) fn from_tree(tree: Node) -> Result<Self, Error> {
        Ok(Self::new(include::resolve(&tree)?, "".into()))
    }

    fn new(tree: Node, text: Arc<str>) -> Self {
        Self { tree, text, keys: Arc::default(), sought: Default::default(), settable: Default::default() }
    }

    /// The scenario with a key set, as `--set key=value` does it. The key is no longer swept.
    pub fn set(&self, key: &str, value: &str) -> Result<Self, Error> {
        self.without_axis(key).with(key, &doc::parse_value(value, &format!("--set {key}"))?)
    }

    pub(crate) fn with(&self, spelling: &str, value: &Node) -> Result<Self, Error> {
        // Listing the keys of thousands of workloads costs more than running them, and these need no search.
        if matches!(spelling, "replications" | "seed" | "ignore") {
            return self.holding(&self.tree.with(&[PathStep::Key(spelling.into())], value.clone()));
        }
        // A name chooses among the schedulers, and leaves each its section.
        let spelling = if spelling == "scheduler" && value.text().is_some() && !value.is_null() {
            "scheduler.use"
        } else {
            spelling
        };
        let keys = self.settable.get(spelling, self);
        let found = match find_keys(&keys, spelling) {
            Lookup::Found(found) => found,
            Lookup::Ambiguous(found) => return Err(ambiguous(spelling, &found, value)),
            Lookup::Unknown => return self.with_new_key(spelling, value),
        };
        let tree = found.iter().fold(self.tree.clone(), |tree, key| tree.with(&key.path.0, value.clone()));
        let is_number = |kind| {
            matches!(kind, KeyKind::Int(..) | KeyKind::Real(..) | KeyKind::Duration | KeyKind::GoDuration)
                || (kind == KeyKind::Quantity && !super::samples::names_file(value))
        };
        if value.text().is_some() && found.iter().all(|key| key.in_effect && is_number(key.kind)) {
            return Ok(Self { settable: self.settable.clone(), ..Self::new(tree, self.text.clone()) });
        }
        self.holding(&tree)
    }

    /// Spares [`Self::with`] the search for each of these keys, which the scenario writes as quantities.
    pub(crate) fn expect_quantities<'p>(&self, paths: impl Iterator<Item = &'p doc::KeyPath>) {
        let mut found = HashMap::<String, Vec<KeyInfo>>::new();
        for path in paths {
            let key = KeyInfo { path: path.clone(), kind: KeyKind::Quantity, value: None, in_effect: true };
            found.entry(path.to_string()).or_default().push(key);
        }
        let mut known = self.settable.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.extend(found.into_iter().map(|(spelling, keys)| (spelling, keys.into())));
    }

    pub(super) fn holding(&self, tree: &Node) -> Result<Self, Error> {
        Ok(Self::new(include::resolve(tree)?, self.text.clone()))
    }

    /// Sets a key that nothing reads yet: one of the user's own in a map, or one in a section that is left out.
    fn with_new_key(&self, spelling: &str, value: &Node) -> Result<Self, Error> {
        for (dot, _) in spelling.rmatch_indices('.') {
            let keys = self.settable.get(&spelling[..dot], self);
            let Lookup::Found(parents) = find_keys(&keys, &spelling[..dot]) else { continue };
            let is_absent = |parent: &&KeyInfo| self.tree.at(&parent.path.0).is_none_or(Node::is_null);
            let mut tree = self.tree.clone();
            if parents.iter().all(|parent| parent.kind == KeyKind::Open && !holds_sections(parent)) {
                for parent in parents {
                    tree = tree.with(
                        &[&parent.path.0[..], &[PathStep::Key(spelling[dot + 1..].into())]].concat(),
                        value.clone(),
                    );
                }
                return self.holding(&tree);
            } else if parents.iter().all(|parent| parent.kind == KeyKind::Section && is_absent(parent)) {
                tree = parents.iter().fold(tree, |tree, parent| tree.with(&parent.path.0, value.map([])));
                return self.holding(&tree)?.with(spelling, value);
            }
        }
        Err(self.unknown(spelling, Some(value)))
    }

    fn list_keys(&self, reader: Reader) -> Vec<KeyInfo> {
        build::read(&reader, &reader.record(&self.tree));
        reader.finish().keys
    }

    /// Every key that is read, defaults included.
    pub(crate) fn keys(&self) -> &[KeyInfo] {
        self.keys.get_or_init(|| self.list_keys(Reader::default()))
    }

    /// The key that a spelling means, or with `*.` all of them.
    pub(crate) fn find(&self, spelling: &str) -> Result<Vec<KeyInfo>, Error> {
        match find_keys(&self.sought.get(spelling, self), spelling) {
            Lookup::Found(found) => Ok(found.into_iter().cloned().collect()),
            Lookup::Ambiguous(found) => Err(ambiguous(spelling, &found, &self.tree)),
            Lookup::Unknown => Err(self.unknown(spelling, None)),
        }
    }

    fn unknown(&self, spelling: &str, value: Option<&Node>) -> Error {
        let paths: Vec<String> = self.keys().iter().map(|key| key.path.to_string()).collect();
        let parts = spelling.split('.').count();
        let ends = paths
            .iter()
            .map(|path| path.rmatch_indices('.').nth(parts - 1).map_or(&path[..], |dot| &path[dot.0 + 1..]));
        let mut near = nearest(spelling, ends.collect::<std::collections::BTreeSet<_>>(), 3);
        if near.is_empty() {
            let lasts = paths.iter().filter_map(|path| path.rsplit('.').next());
            near = nearest(
                spelling.rsplit('.').next().unwrap_or(spelling),
                lasts.collect::<std::collections::BTreeSet<_>>(),
                3,
            );
        }
        let hint = if near.is_empty() { String::new() } else { format!("; did you mean {}?", near.join(" or ")) };
        at_value(value, format!("{} is no key of this scenario or of the files that it names{hint}", quoted(spelling)))
    }

    pub(crate) fn tree(&self) -> &Node {
        &self.tree
    }

    /// The scenario's own file as it was read.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Reads it all. The warnings with this code come first, as problems, and then the other warnings.
    pub(crate) fn doubts(&self, code: &'static str) -> Result<(Vec<doc::Problem>, Vec<doc::Warning>), Error> {
        let reader = Reader::doubting(code);
        build::read(&reader, &reader.read(&self.tree));
        let reading = reader.finish();
        Error::unless_empty(reading.problems).map(|()| (reading.doubts, reading.warnings))
    }

    /// [`Self::build`] for a command that gives figures. It refuses what bears on them and is not simulated.
    pub(crate) fn build_for_figures(&self) -> Result<Built, Error> {
        let mut built = self.build()?;
        Error::unless_empty(std::mem::take(&mut built.refusals)).map(|()| built)
    }

    /// Reads it all, and gives every problem at once.
    pub(crate) fn build(&self) -> Result<Built, Error> {
        let reader = Reader::default();
        let built = build::read(&reader, &reader.read(&self.tree));
        let warnings = reader.result()?;
        built.map(|built| Built { warnings, ..built }).ok_or_else(|| Error::new("the scenario cannot be used"))
    }
}

/// The scenario's own maps of named things, where a dotted name is more likely a slip than a new entry.
fn holds_sections(key: &KeyInfo) -> bool {
    ["workloads", "cluster.pools", "cluster.bottlenecks"].contains(&&*key.path.to_string())
}

/// An error at the line of a scenario's `sweep` or `variants` that holds `value`, if it is there.
fn at_value(value: Option<&Node>, message: String) -> Error {
    match value.map(|value| &value.place).filter(|place| place.line > 0 && !place.source.name.starts_with("--")) {
        Some(place) => Error::at(&place.source.name, place.line, message),
        None => Error::new(message),
    }
}

fn ambiguous(spelling: &str, found: &[&KeyInfo], value: &Node) -> Error {
    let paths: Vec<String> = found.iter().map(|key| key.path.to_string()).collect();
    let message =
        format!("{} matches {}; write more of one, or *.{spelling} for all", quoted(spelling), some_of(&paths, 8));
    at_value(Some(value).filter(|value| value.text().is_some()), message)
}
