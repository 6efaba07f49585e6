//! A scenario as one text that needs no other file.

use super::Scenario;
use super::include::{holds_objects, path_of, resolve};
use crate::doc::{Entry, Field, Node, PathStep, Reader, Value, to_yaml};
use std::path::PathBuf;

impl Scenario {
    /// Of included files it has only the keys that some variant reads, so no secret is in it.
    pub(crate) fn stored(&self) -> String {
        to_yaml(&self.self_contained(&mut Vec::new()))
    }

    /// The files that [`Self::stored`] still names: replayed histories.
    pub(crate) fn outside_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        self.self_contained(&mut files);
        files.sort();
        files.dedup();
        files
    }

    fn self_contained(&self, files: &mut Vec<PathBuf>) -> Node {
        let mut inlined = self.clone();
        inlined.tree = self.tree.changing(|entry| Some(self.inline_settings(entry)));
        // Reading marks the keys that are asked for. Any problem is for whoever runs the scenario to report.
        let _ = inlined.build();
        let variants = inlined.variants(&[]).unwrap_or_default().into_iter();
        let unlike = variants.filter(|variant| variant.params.iter().any(|(_, value)| value.number().is_none()));
        for variant in unlike {
            let _ = variant.scenario.build();
            ask_alike(&Reader::default().read(&inlined.tree), variant.scenario.tree());
        }
        pruned(&inlined.tree, &[], files)
    }

    /// A `sweep` or `variants`, with what each value that is an `OBJECT` or a file of samples stands for.
    fn inline_settings(&self, entry: &Entry) -> Node {
        match &*entry.key {
            "sweep" => entry.node.changing(|axis| {
                Some(axis.node.list(axis.node.items().iter().map(|value| self.inline(&axis.key, value))))
            }),
            "variants" => {
                entry.node.changing(|variant| Some(variant.node.changing(|set| Some(self.inline(&set.key, &set.node)))))
            }
            _ => entry.node.clone(),
        }
    }

    fn inline(&self, spelling: &str, value: &Node) -> Node {
        let inlined = || {
            let changed = self.with(spelling, value).ok()?;
            let path = changed.find(spelling).ok()?.into_iter().next()?.path.0;
            let names: Vec<&str> =
                path.iter().map(|step| if let PathStep::Key(key) = step { &**key } else { "" }).collect();
            let node = resolve(&changed.tree).ok()?.at(&path)?.clone();
            let within_object = (1..names.len()).any(|length| holds_objects(&names[..length]));
            Some(if within_object { value.clone() } else { pruned(&node, &names, &mut Vec::new()) })
        };
        if value.number().is_some() { value.clone() } else { inlined().unwrap_or_else(|| value.clone()) }
    }
}

/// Asks for the keys that were asked of a variant's copy of a tree.
fn ask_alike<'a>(field: &Field<'a>, copy: &'a Node) {
    match field.node() {
        Some(own) if std::ptr::eq(own.entries(), copy.entries()) && std::ptr::eq(own.items(), copy.items()) => {}
        Some(own) if own.is_list() => {
            field.items().iter().zip(copy.items()).for_each(|(item, copy)| ask_alike(item, copy))
        }
        _ => copy
            .entries()
            .iter()
            .filter(|entry| entry.was_asked())
            .for_each(|entry| ask_alike(&field.get(&entry.key), &entry.node)),
    }
}

fn pruned(node: &Node, path: &[&str], files: &mut Vec<PathBuf>) -> Node {
    match path {
        _ if holds_objects(path) && node.is_list() => {
            node.changing_items(|object| Some(object.asked_parts()).filter(|object| !object.entries().is_empty()))
        }
        [.., last] if (*last == "history" || last.ends_with(".history")) && node.text().is_some() => {
            let file = std::path::absolute(path_of(node)).unwrap_or_else(|_| path_of(node));
            files.push(file.clone());
            node.holding(Value::Quoted(file.to_string_lossy().into()))
        }
        _ if node.is_list() => node.list(node.items().iter().map(|item| pruned(item, path, files))),
        _ => node.changing(|entry| Some(pruned(&entry.node, &[path, &[&*entry.key]].concat(), files))),
    }
}
