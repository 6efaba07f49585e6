//! Lets a tree that was rebuilt from another hold that one's parts again, wherever nothing changed.

use super::node::{Entries, Node, Value};
use std::sync::Arc;

impl Node {
    /// An equal tree in which each list or map that is a mere copy of `original`'s, in the same place, is that one.
    pub fn sharing(&self, original: &Self) -> Self {
        let (shared, is_copy) = match (&self.value, &original.value) {
            _ if self.is(original) => return original.clone(),
            (Value::List(ours), Value::List(theirs)) if ours.len() == theirs.len() => {
                let shared = self.list(ours.iter().zip(theirs.iter()).map(|(ours, theirs)| ours.sharing(theirs)));
                let is_copy = shared.items().iter().zip(theirs.iter()).all(|(ours, theirs)| ours.is(theirs));
                (shared, is_copy)
            }
            (Value::Map(Entries::Open(ours)), Value::Map(Entries::Open(theirs))) => {
                let mut others = theirs.iter();
                let mut is_copy = ours.len() == theirs.len();
                let shared = self.changing(|entry| {
                    let other = others.next().filter(|other| other.key == entry.key);
                    let node = other.map_or_else(|| entry.node.clone(), |other| entry.node.sharing(&other.node));
                    is_copy &= other.is_some_and(|other| node.is(&other.node));
                    Some(node)
                });
                (shared, is_copy)
            }
            _ => return self.clone(),
        };
        if is_copy { original.clone() } else { shared }
    }

    /// Whether both hold the very same value in memory.
    fn is(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Null, Value::Null) => Arc::ptr_eq(&self.place.source, &other.place.source),
            (Value::Plain(a), Value::Plain(b))
            | (Value::Quoted(a), Value::Quoted(b))
            | (Value::Block(a), Value::Block(b)) => Arc::ptr_eq(a, b),
            (Value::List(a), Value::List(b)) => Arc::ptr_eq(a, b),
            (Value::Map(Entries::Open(a)), Value::Map(Entries::Open(b))) => Arc::ptr_eq(a, b),
            (Value::Map(Entries::Packed(a)), Value::Map(Entries::Packed(b))) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{PathStep, parse_value};
    use super::*;

    fn copied(node: &Node) -> Node {
        if node.is_list() {
            node.list(node.items().iter().map(copied))
        } else {
            node.changing(|e| Some(copied(&e.node)))
        }
    }

    #[test]
    fn only_the_way_to_a_change_is_held_twice() {
        let original = parse_value("{kept: [{a: 1}, {b: null}], changed: {c: [2], d: 3}}", "test").unwrap();
        let path = ["changed", "d"].map(|key| PathStep::Key(key.into()));
        let rebuilt = copied(&original.with(&path, parse_value("4", "test").unwrap()));
        let shared = rebuilt.sharing(&original);
        assert_eq!(shared.to_json(), rebuilt.to_json());
        let is_shared = |tree: &Node, key| tree.peek(key).unwrap().is(original.peek(key).unwrap());
        assert_eq!(
            [is_shared(&rebuilt, "kept"), is_shared(&shared, "kept"), is_shared(&shared, "changed")],
            [false, true, false]
        );
    }
}
