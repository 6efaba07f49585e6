//! A scenario that is being written for people: keys in a fixed order, comments, and what had to be assumed.

use crate::base::order::Arrange;
use crate::base::text::printable;
use crate::base::time;
use crate::doc::{self, Error, Node, Source, scalar_text, to_yaml};
use crate::input::Scenario;
use std::fmt::Write;

const ORDER: &[&str] =
    &["description", "horizon", "warmup", "overtime", "replications", "cluster", "scheduler", "controllers"];
const WIDTH: usize = 116;

/// Objects from one file. Without a path to refer to, the parts of them that are read are copied.
#[derive(Clone)]
pub struct Given {
    pub path: Option<String>,
    pub objects: Vec<Node>,
}

#[derive(Clone, Default)]
struct Branch {
    key: String,
    comment: String,
    /// As YAML.
    value: String,
    assumed: bool,
    given: Vec<Given>,
    children: Vec<Branch>,
}

#[derive(Clone, Default)]
pub struct Draft {
    heading: Vec<String>,
    top: Branch,
    assumptions: Vec<String>,
}

impl Draft {
    fn at(&mut self, path: &[&str]) -> &mut Branch {
        path.iter().fold(&mut self.top, |branch, key| {
            branch.value.clear();
            let place = branch.children.iter().rposition(|child| child.key == *key).unwrap_or_else(|| {
                branch.children.push(Branch { key: key.to_string(), ..Branch::default() });
                branch.children.len() - 1
            });
            &mut branch.children[place]
        })
    }

    pub fn has(&self, path: &[&str]) -> bool {
        path.iter().try_fold(&self.top, |branch, key| branch.children.iter().find(|child| child.key == *key)).is_some()
    }

    /// The keys that are written under a path.
    pub(super) fn keys(&mut self, path: &[&str]) -> Vec<String> {
        if self.has(path) { self.at(path).children.iter().map(|child| child.key.clone()).collect() } else { Vec::new() }
    }

    /// A paragraph of the comment at the top. One that starts with a space is kept as it is.
    pub fn heading(&mut self, text: &str) {
        self.heading.push(text.into());
    }

    pub fn set(&mut self, path: &[&str], yaml: impl Into<String>) {
        let branch = self.at(path);
        branch.value = yaml.into();
        branch.assumed = false;
    }

    /// Sets a value that nothing in the inputs gives.
    pub fn assume(&mut self, path: &[&str], yaml: impl Into<String>) {
        self.set(path, yaml);
        self.at(path).assumed = true;
    }

    /// Adds a sentence that every result of the scenario will carry.
    pub fn admit(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        if !self.assumptions.contains(&sentence) {
            self.assumptions.push(sentence);
        }
    }

    pub fn names_files(&self) -> bool {
        self.top.names_files()
    }

    pub fn has_guessed_nodes(&self) -> bool {
        self.assumptions.iter().any(|sentence| sentence == super::pools::NO_NODES)
    }

    /// Puts a comment above a key.
    pub fn explain(&mut self, path: &[&str], comment: impl Into<String>) {
        self.at(path).comment = comment.into();
    }

    pub(super) fn include(&mut self, path: &[&str], given: Vec<Given>) {
        if !given.is_empty() {
            self.at(path).given = given;
        }
    }

    pub(super) fn copy(&mut self, path: &[&str], node: &Node) {
        if node.entries().is_empty() || path.len() > 3 {
            return self.set(path, yaml_value(node));
        }
        node.entries().iter().for_each(|entry| self.copy(&[path, &[&entry.key]].concat(), &entry.node));
    }

    /// Without a queue, jobs that each hold some of their pods' nodes can block one another for ever.
    pub fn queue_whole_jobs(&mut self) {
        if !self.has(&["controllers", "kueue"]) {
            self.assume(&["controllers", "kueue"], "{version: v0.19}");
            self.admit(
                "Jobs wait in one Kueue queue with its default settings, where one that fits may pass the others.",
            );
        }
    }

    /// It as a scenario, in which objects keep their own files and lines.
    pub fn scenario(&self) -> Result<Scenario, Error> {
        let mut documents = doc::parse(&self.spelled(false), &Source::named("the generated scenario"))?;
        Scenario::from_tree(self.top.filled(documents.swap_remove(0)))
    }

    /// It as text. Objects are copied as far as they were read, so build the [`Self::scenario`] first.
    pub fn text(&self) -> String {
        self.spelled(true)
    }

    fn spelled(&self, with_objects: bool) -> String {
        let mut text = String::new();
        self.heading.iter().for_each(|paragraph| comment(paragraph, "", &mut text));
        text += "apiVersion: requeue-sim/v1\nkind: Scenario\n";
        let mut sections: Vec<&Branch> = self.top.children.iter().collect();
        sections.arrange_by_key(|section| ORDER.iter().position(|key| *key == section.key).unwrap_or(ORDER.len()));
        sections.iter().for_each(|section| section.write("", with_objects, &mut text));
        if !self.assumptions.is_empty() {
            text += "assumed:\n";
            self.assumptions.iter().for_each(|sentence| _ = writeln!(text, "  - {}", scalar_text(sentence)));
        }
        text
    }
}

impl Branch {
    fn names_files(&self) -> bool {
        self.given.iter().any(|given| given.path.is_some()) || self.children.iter().any(Self::names_files)
    }

    fn write(&self, indent: &str, with_objects: bool, text: &mut String) {
        if !self.comment.is_empty() {
            comment(&self.comment, indent, text);
        }
        let inner = format!("{indent}  ");
        let value = match self.given.is_empty() {
            true => self.value.clone(),
            false if with_objects => given_text(&self.given),
            false => "[]".into(),
        };
        let gap = if value.is_empty() || value.starts_with('\n') { "" } else { " " };
        let (value, mark) = (value.replace('\n', &format!("\n{inner}")), if self.assumed { "  # assumed" } else { "" });
        _ = writeln!(text, "{indent}{}:{gap}{value}{mark}", scalar_text(&self.key));
        self.children.iter().for_each(|child| child.write(&inner, with_objects, text));
    }

    /// The parsed text of this branch, with the objects in their places.
    fn filled(&self, node: Node) -> Node {
        if !self.given.is_empty() {
            return self.given[0].objects[0].list(self.given.iter().flat_map(|given| given.objects.iter().cloned()));
        }
        let children: std::collections::HashMap<&str, &Self> = self.children.iter().map(|c| (&*c.key, c)).collect();
        node.changing(|entry| {
            Some(children.get(&*entry.key).map_or_else(|| entry.node.clone(), |child| child.filled(entry.node.clone())))
        })
    }
}

/// A node as the value of a key: on the key's line, or on lines of its own.
fn yaml_value(node: &Node) -> String {
    let text = to_yaml(&node.map([("k", node.clone())]));
    text["k:".len()..].trim_start_matches(' ').trim_end().replace("\n  ", "\n")
}

fn given_text(given: &[Given]) -> String {
    let place = &given[0].objects[0];
    let items = given.iter().flat_map(|given| match &given.path {
        Some(path) => vec![place.holding(doc::Value::Quoted(path.as_str().into()))],
        None => given.objects.iter().map(Node::asked_parts).collect(),
    });
    match &items.collect::<Vec<Node>>()[..] {
        [only] => yaml_value(only),
        items => yaml_value(&place.list(items.iter().cloned())),
    }
}

fn comment(paragraph: &str, indent: &str, text: &mut String) {
    let paragraph = printable(paragraph).replace(['\u{2028}', '\u{2029}'], " ");
    let mut rest = paragraph.as_str();
    while !paragraph.starts_with(' ') && rest.len() + indent.len() > WIDTH {
        let mut spaces = rest.match_indices(' ').map(|found| found.0);
        let Some(end) = spaces.rfind(|&end| end + indent.len() <= WIDTH) else { break };
        _ = writeln!(text, "{indent}# {}", &rest[..end]);
        rest = &rest[end + 1..];
    }
    _ = writeln!(text, "{}", format!("{indent}# {rest}").trim_end());
}

/// A number to three significant digits.
pub fn number_text(number: f64) -> String {
    format!("{number:.2e}").parse::<f64>().unwrap_or_default().to_string()
}

/// A duration to about three significant digits, in the units that people would use.
pub fn duration_text(seconds: f64) -> String {
    let step = match seconds {
        ..1.0 => 0.001,
        ..10.0 => 0.01,
        ..100.0 => 0.1,
        ..7_200.0 => 1.0,
        ..360_000.0 => 60.0,
        _ => 3_600.0,
    };
    let milliseconds = ((seconds / step).round() * step * 1000.0).round() as u64;
    time::format(milliseconds.saturating_mul(time::MILLISECOND).min(time::LONGEST))
}
