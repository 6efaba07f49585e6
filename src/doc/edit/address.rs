//! Finds where in the user's files a key of the scenario's tree is written, or would be.

use super::rewrite::{children, documents, rewrite};
use crate::doc::{Node, PathStep, Source, Value};
use std::sync::Arc;

/// Gives the text of a source that is a file.
pub type Texts<'a> = &'a dyn Fn(&Source) -> Option<String>;

pub struct Address {
    pub file: Arc<Source>,
    /// A path in the file; then, if that leads to YAML in a string, a path in there; and so on.
    hops: Vec<Vec<PathStep>>,
}

impl Address {
    /// `is_objects` tells whether a path leads to upstream objects. One that is added there needs no list around it.
    pub fn of(tree: &Node, path: &[PathStep], texts: Texts, is_objects: impl Fn(&[PathStep]) -> bool) -> Option<Self> {
        let mut trail = vec![tree];
        for step in path {
            let node = trail[trail.len() - 1];
            let any_case = |key: &str| node.entries().iter().find(|entry| entry.key.eq_ignore_ascii_case(key));
            let child = match step {
                PathStep::Key(key) => node.peek(key).or_else(|| any_case(key).map(|entry| &entry.node)),
                PathStep::Item(index, _) => node.items().get(*index),
            };
            let Some(child) = child else { break };
            trail.push(child);
        }
        // Reading a scenario may add empty parts that no file holds.
        for (depth, node) in trail.iter().enumerate().rev() {
            if let Some(mut address) = Self::of_node(node, &path[..depth], texts) {
                let kept = |&n: &usize| node.is_list() || path[n] != PathStep::Item(0, None) || !is_objects(&path[..n]);
                address.hops.last_mut()?.extend((depth..path.len()).filter(kept).map(|n| path[n].clone()));
                return Some(address);
            } else if !is_blank(node) {
                break;
            }
        }
        None
    }

    /// Through aliases several paths may lead to one node. The one that ends most like `route` is taken.
    fn of_node(node: &Node, route: &[PathStep], texts: Texts) -> Option<Self> {
        let source = &node.place.source;
        let (mut address, text) = match &source.host {
            Some(host) => (Self::of_node(host, &[], texts)?, host.text()?.to_string()),
            None => (Self { file: source.clone(), hops: Vec::new() }, texts(source)?),
        };
        let mut paths = Vec::new();
        collect(&documents(&text)?, node, &mut Vec::new(), &mut paths);
        let keys = |path: &[PathStep]| {
            path.iter().rev().filter(|step| matches!(step, PathStep::Key(_))).cloned().collect::<Vec<_>>()
        };
        let likeness = |path: &Vec<PathStep>| keys(path).iter().zip(keys(route)).take_while(|(a, b)| *a == b).count();
        address.hops.push(paths.into_iter().rev().max_by_key(likeness)?);
        Some(address)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.file.name == other.file.name && self.hops == other.hops
    }

    /// The file's `text` with `value` here.
    pub fn set(&self, text: &str, value: &Node) -> Option<String> {
        set(text, &self.hops, value)
    }
}

fn set(text: &str, hops: &[Vec<PathStep>], value: &Node) -> Option<String> {
    let (path, inner) = hops.split_first()?;
    let tree = documents(text)?;
    let value = match (tree.at(path), value.text()) {
        (Some(host), _) if !inner.is_empty() => host.holding(Value::Block(set(host.text()?, inner, value)?.into())),
        // What was a string stays one, though it may look like a number.
        (Some(old @ Node { value: Value::Quoted(_), .. }), Some(new)) => old.holding(Value::Quoted(new.into())),
        (Some(old @ Node { value: Value::Plain(_), .. }), Some(new)) => old.holding(Value::Plain(new.into())),
        _ => value.clone(),
    };
    rewrite(text, path, value)
}

fn is_blank(node: &Node) -> bool {
    node.text().is_none() && children(node).all(|(_, child)| is_blank(child))
}

/// The paths below `within` to nodes that stand where `sought` does and look like it.
fn collect(within: &Node, sought: &Node, path: &mut Vec<PathStep>, found: &mut Vec<Vec<PathStep>>) {
    fn look(node: &Node) -> (u32, u32, bool, bool, Option<&str>) {
        (node.place.line, node.place.column, node.is_map(), node.is_list(), node.text())
    }
    for (step, child) in children(within) {
        path.push(step);
        if look(child) == look(sought) {
            found.push(path.clone());
        }
        collect(child, sought, path, found);
        path.pop();
    }
}
