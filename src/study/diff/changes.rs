//! What differs between two scenarios, the files that they name included.
//!
//! Only the value of a key that the simulation reads is ever shown, so a password in a manifest is not.

use crate::doc::{Entry, Error, Node, parse_value};
use crate::input::{Scenario, path_of};
use crate::study::compare::file_digest;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::Value as Json;

/// A section with more values than this that is added or removed is one change, not one for each value.
const MOST_SPELLED_OUT: usize = 4;
/// Looking up a default reads the whole scenario, so it is done for this many changes only.
const MOST_DEFAULTS: usize = 20;

/// Null stands for a key that is left out and has no default.
#[derive(Debug, PartialEq, Serialize)]
pub struct KeyChange {
    pub key: String,
    pub old: Json,
    pub new: Json,
}

#[derive(Default)]
pub struct Differences {
    pub read: Vec<KeyChange>,
    /// The keys that differ and that the simulation does not read.
    pub unread: Vec<String>,
}

impl Differences {
    /// Both scenarios must have been built.
    pub fn between(old: &Scenario, new: &Scenario) -> Result<Self, Error> {
        let mut changes = Self::default();
        changes.compare("", Some(old.tree()), Some(new.tree()))?;
        let incomplete = changes.read.iter_mut().filter(|change| change.old.is_null() || change.new.is_null());
        for change in incomplete.filter(|change| !is_section(change)).take(MOST_DEFAULTS) {
            for (value, side) in [(&mut change.old, old), (&mut change.new, new)] {
                if value.is_null() {
                    *value = default_of(&change.key, side).unwrap_or_default();
                }
            }
        }
        changes.read.retain(|change| change.old != change.new);
        Ok(changes)
    }

    fn compare(&mut self, key: &str, old: Option<&Node>, new: Option<&Node>) -> Result<(), Error> {
        let [old, new] = [old, new].map(|node| node.filter(|node| !node.is_null()).map(Node::transient));
        let (old, new) = (old.as_ref(), new.as_ref());
        let present = || old.into_iter().chain(new);
        let in_parts =
            (old.is_some() && new.is_some()) || present().all(|node| (1..=MOST_SPELLED_OUT).contains(&size(node)));
        if in_parts && present().all(Node::is_map) {
            return self.compare_maps(key, old, new);
        }
        if in_parts && present().all(|node| node.is_list() && node.items().iter().all(Node::is_map)) {
            let [old, new] = [old, new].map(|list| list.map_or(&[][..], Node::items));
            return paired(old, new)
                .iter()
                .try_for_each(|pair| self.compare(&joined(key, &pair.name), pair.old, pair.new));
        }
        let shown = |node: Option<&Node>| -> Result<Json, Error> {
            match node {
                Some(name) if key.ends_with(".history") && name.text().is_some() => {
                    Ok(format!("a history with the digest {:016x}", file_digest(&path_of(name))?).into())
                }
                _ => Ok(node.map_or(Json::Null, |node| node.asked_parts().to_json())),
            }
        };
        let change = KeyChange { key: key.into(), old: shown(old)?, new: shown(new)? };
        let is_unread = |node: &Node| !node.entries().is_empty() && !node.entries().iter().any(Entry::was_asked);
        if present().count() == 1 && present().all(is_unread) {
            self.unread.push(change.key);
        } else if change.old != change.new {
            self.read.push(change);
        }
        Ok(())
    }

    fn compare_maps(&mut self, key: &str, old: Option<&Node>, new: Option<&Node>) -> Result<(), Error> {
        let on_both_sides = old.is_some() && new.is_some();
        let [old, new] = [old, new].map(|map| map.map_or(&[][..], Node::entries));
        for pair in matched(keyed(old), keyed(new)) {
            let key = joined(key, &pair.name);
            let [old, new] = [pair.old, pair.new].map(|entry| entry.map(|entry| &entry.node));
            if pair.old.into_iter().chain(pair.new).any(Entry::was_asked) {
                self.compare(&key, old, new)?;
            } else if on_both_sides && old.map(Node::to_json) != new.map(Node::to_json) {
                self.unread.push(key);
            }
        }
        Ok(())
    }
}

/// The same entry or item on both sides. It may be missing on one.
struct Pair<'a, T> {
    /// Its step in a key, or nothing if it needs none.
    name: String,
    old: Option<&'a T>,
    new: Option<&'a T>,
}

fn keyed(entries: &[Entry]) -> impl Iterator<Item = (String, &Entry)> {
    entries.iter().map(|entry| (entry.key.to_string(), entry))
}

/// Pairs by name, in the old side's order and then the new side's.
fn matched<'a, T>(
    old: impl Iterator<Item = (String, &'a T)>,
    new: impl Iterator<Item = (String, &'a T)>,
) -> Vec<Pair<'a, T>> {
    let mut pairs: Vec<_> = old.map(|(name, old)| Pair { name, old: Some(old), new: None }).collect();
    let places: FxHashMap<String, usize> = pairs.iter().enumerate().map(|(n, pair)| (pair.name.clone(), n)).collect();
    for (name, new) in new {
        match places.get(&name) {
            Some(&place) => pairs[place].new = Some(new),
            None => pairs.push(Pair { name, old: None, new: Some(new) }),
        }
    }
    pairs
}

/// The items of two lists. A lone item is the same one whatever it is called. Others go by kind, namespace and name,
/// and those that share all three by their order.
fn paired<'a>(old: &'a [Node], new: &'a [Node]) -> Vec<Pair<'a, Node>> {
    if old.len() <= 1 && new.len() <= 1 {
        return vec![Pair { name: String::new(), old: old.first(), new: new.first() }];
    }
    let identified = |items: &'a [Node]| {
        let mut seen: FxHashMap<String, usize> = FxHashMap::default();
        items.iter().map(move |item| {
            let item_now = item.transient();
            let namespace = item_now.peek("metadata").and_then(|metadata| metadata.peek_text("namespace"));
            let identity = format!("{:?}", [item_now.peek_text("kind"), namespace, item_now.name()]);
            let count = seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
            (format!("{identity} {count}"), item)
        })
    };
    let mut pairs = matched(identified(old), identified(new));
    for (index, pair) in pairs.iter_mut().enumerate() {
        let name = pair.old.or(pair.new).and_then(|item| item.transient().name().map(String::from));
        pair.name = name.unwrap_or_else(|| index.to_string());
    }
    pairs
}

fn joined(key: &str, step: &str) -> String {
    if key.is_empty() || step.is_empty() { format!("{key}{step}") } else { format!("{key}.{step}") }
}

/// How many values it holds that are read.
fn size(node: &Node) -> usize {
    let read = node.entries().iter().filter(|entry| entry.was_asked()).map(|entry| &entry.node);
    usize::from(node.text().is_some()) + read.chain(node.items()).map(|part| size(&part.transient())).sum::<usize>()
}

fn is_section(change: &KeyChange) -> bool {
    [&change.old, &change.new].iter().any(|value| value.is_object() || value.is_array())
}

fn default_of(key: &str, scenario: &Scenario) -> Option<Json> {
    let found = scenario.find(key).ok()?.pop().filter(|found| found.in_effect)?;
    // A shortened key may also match one that is written elsewhere.
    scenario.tree().at(&found.path.0).is_none_or(Node::is_null).then_some(())?;
    Some(parse_value(&found.value?, key).ok()?.to_json())
}
