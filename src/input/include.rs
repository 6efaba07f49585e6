//! Puts the files that a scenario names into its tree. Doing so again changes nothing.

use super::open_objects;
use crate::doc::{self, Error, Node};
use crate::history::node_table;
use crate::systems;
use std::path::{Path, PathBuf};

/// Where an `OBJECT` stands, beside the keys that systems declare. `*` is any key.
const OBJECT_KEYS: &[&[&str]] =
    &[&["cluster", "nodes"], &["cluster", "running"], &["cluster", "objects"], &["workloads", "*", "manifest"]];

pub fn holds_objects(path: &[&str]) -> bool {
    let matches = |keys: &&[&str]| {
        keys.len() == path.len() && keys.iter().zip(path).all(|(key, step)| key == step || *key == "*")
    };
    OBJECT_KEYS.iter().any(matches)
        || (matches!(path.len(), 3 | 4)
            && path[0] != "workloads"
            && systems::file_keys().any(|(keys, _)| *keys == *path))
}

pub fn resolve(tree: &Node) -> Result<Node, Error> {
    let mut includer = Includer::default();
    let tree = includer.resolve(tree, &[]);
    Error::unless_empty(includer.problems).map(|()| tree)
}

/// A file's name, taken from the folder of the file that it is written in.
pub fn path_of(name: &Node) -> PathBuf {
    let folder = name.place.source.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
    folder.join(name.text().unwrap_or_default())
}

#[derive(Default)]
struct Includer {
    files: rustc_hash::FxHashMap<PathBuf, Vec<Node>>,
    problems: Vec<doc::Problem>,
}

impl Includer {
    fn resolve(&mut self, node: &Node, path: &[&str]) -> Node {
        let result = match path {
            ["sweep" | "variants"] => return node.clone(),
            ["scheduler"] if node.text().is_some() && !node.is_null() => return node.map([("use", node.clone())]),
            _ if holds_objects(path) && !node.is_null() => self.objects(node, path).map(|objects| node.list(objects)),
            ["cluster", "instanceTypes", "table"] if node.text().is_some() => super::instance_types::rows(node),
            [_, _, .., "samples"] if node.text().is_some() && !path.contains(&"labels") => super::samples::read(node),
            ["workloads", _, "traffic", "cores"] if super::samples::names_file(node) => super::samples::demand(node),
            _ if node.is_list() => {
                return node.list(node.items().iter().map(|item| self.resolve(item, &[path, &[""]].concat())));
            }
            _ => return node.changing(|entry| Some(self.resolve(&entry.node, &[path, &[&*entry.key]].concat()))),
        };
        result.unwrap_or_else(|error| {
            // A file that cannot be opened has no line of its own to point to.
            for problem in error.problems {
                self.problems.push(match problem.line {
                    0 => {
                        let (file, message) = (node.place.source.name.clone(), problem.to_string());
                        doc::Problem { file, line: node.place.line, field: path.join("."), message, ..problem }
                    }
                    _ => problem,
                });
            }
            node.clone()
        })
    }

    fn objects(&mut self, node: &Node, key: &[&str]) -> Result<Vec<Node>, Error> {
        let mut objects = Vec::new();
        if node.is_list() {
            return Ok(Error::all(node.items().iter().map(|item| self.objects(item, key)))?.concat());
        } else if node.text().is_none() {
            return open_objects(node, &mut objects).map(|()| objects);
        }
        let path = path_of(node);
        if !self.files.contains_key(&path) {
            let table = if key == ["cluster", "nodes"] && path.is_file() { node_table(&path)? } else { None };
            for document in table.map_or_else(|| doc::read(&path), Ok)? {
                open_objects(&document, &mut objects)?;
            }
            // Text that is no object must not be taken for the name of another file.
            if let Some(text) = objects.iter().find(|object| !object.is_map()) {
                return Err(Error::at(path.display(), text.place.line, "holds text where an object should be"));
            }
            self.files.insert(path.clone(), objects);
        }
        Ok(self.files[&path].clone())
    }
}
