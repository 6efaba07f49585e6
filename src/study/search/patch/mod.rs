//! Writes advised values into the user's own objects, with their comments and layout kept.
//!
//! The result is passed on, so it gets only the objects that change. If one of those may hold a secret, it gets a
//! diff of the changed lines in place of a copy.

mod private;

pub use crate::doc::edit::flow;

use crate::doc::edit::{Address, changed_lines, unified_diff};
use crate::doc::{self, KeyInfo, KeyKind, Node, PathStep, Source, Value, Warning};
use crate::input::Scenario;
use private::Public;
use std::fs::Permissions;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Heads a copy that lacks some of the original's documents.
const PARTIAL: &str = "# Only the objects that change. Apply this file; do not put it in the original's place.\n";

pub struct Patch {
    files: Vec<Patched>,
    public: Public,
    /// For the values that could not be written.
    pub warnings: Vec<Warning>,
}

struct Patched {
    source: Arc<Source>,
    before: String,
    after: String,
    /// Each change as `KEY: VALUE`.
    settings: Vec<String>,
}

/// A file of the result folder.
pub struct PatchFile {
    /// Its place in the folder.
    pub name: String,
    pub text: String,
    /// Those of the original.
    pub permissions: Option<Permissions>,
}

impl Patch {
    /// `scenario` is as the files have it, without any `--set`.
    pub fn new(scenario: &Scenario, changes: &[(&KeyInfo, &Node)]) -> Self {
        let mut patch = Self { files: Vec::new(), public: Public::of(&scenario.stored()), warnings: Vec::new() };
        for &(key, value) in changes {
            if let Some(PathStep::Key(name)) = key.path.0.last() {
                patch.public.add(name, value);
            }
            if let Err(why) = patch.add(scenario, changes, key, value) {
                let message = format!("set {} to {} yourself: {why}", key.path, flow(value, false));
                patch.warnings.push(Warning::new("not-patched", message));
            }
        }
        for file in patch.files.iter().filter(|file| file.copy(&patch.public).or(file.diff(&patch.public)).is_none()) {
            let (name, settings) = (&file.source.name, file.settings.join(", "));
            let message = format!("set {settings} in {name} yourself: the lines that change may hold a secret too");
            patch.warnings.push(Warning::new("not-patched", message));
        }
        patch
    }

    fn add(
        &mut self,
        scenario: &Scenario,
        all: &[(&KeyInfo, &Node)],
        key: &KeyInfo,
        value: &Node,
    ) -> Result<(), String> {
        let path = &key.path.0;
        let lacks_list = |(depth, step): (usize, &PathStep)| {
            matches!(step, PathStep::Item(1.., _)) && scenario.tree().at(&path[..depth]).is_none()
        };
        if path.iter().enumerate().any(lacks_list) {
            return Err("it is in a list that only --set gives; name its file in the scenario".into());
        }
        let top = &scenario.tree().place.source;
        let texts = |source: &Source| match &source.path {
            _ if source.name == top.name => Some(scenario.text().to_string()),
            path => doc::bytes::read_text(path.as_ref()?).ok(),
        };
        let is_objects =
            |path: &[PathStep]| scenario.keys().iter().any(|k| k.path.0 == path && k.kind == KeyKind::Objects);
        let address = |key: &KeyInfo| Address::of(scenario.tree(), &key.path.0, &texts, is_objects);
        let own = address(key).ok_or("no file has a place for it")?;
        let alike = |other: &KeyInfo| all.iter().any(|(k, v)| k.path == other.path && v.to_json() == value.to_json());
        let mut namesakes =
            scenario.keys().iter().filter(|other| other.path.0.last() == key.path.0.last() && !alike(other));
        if let Some(other) = namesakes.find(|other| address(other).is_some_and(|theirs| theirs.is_same(&own))) {
            return Err(format!(
                "{} also holds {}, which is to differ; give each its own file",
                own.file.name, other.path
            ));
        }
        let known = self.files.iter().position(|file| file.source.name == own.file.name);
        let text = known.map(|n| self.files[n].after.clone()).or_else(|| texts(&own.file)).unwrap_or_default();
        let after =
            own.set(&text, &typed(key, value)).ok_or_else(|| format!("{} cannot be edited safely", own.file.name))?;
        let number = known.unwrap_or_else(|| {
            self.files.push(Patched { source: own.file, before: text, after: String::new(), settings: Vec::new() });
            self.files.len() - 1
        });
        self.files[number].after = after;
        self.files[number].settings.push(format!("{}: {}", key.path, flow(value, false)));
        Ok(())
    }

    /// The changes, for people.
    pub fn diff(&self) -> String {
        let shown = |file: &Patched| {
            let lines = changed_lines(&file.source.name, &file.before, &file.after);
            if self.public.allows_excerpt(without_heading(&lines), &file.before) { lines } else { file.listing() }
        };
        self.files.iter().map(shown).collect()
    }

    /// The files under `patched/`. They lie as the originals do around the scenario.
    pub fn files(&self, scenario: &Scenario) -> Vec<PatchFile> {
        let real = |source: &Source| source.path.as_ref().and_then(|path| located(path));
        let top = real(&scenario.tree().place.source);
        let paths: Vec<PathBuf> = self.files.iter().filter_map(|file| real(&file.source)).chain(top).collect();
        let folders = paths.first().into_iter().flat_map(|path| path.ancestors().skip(1));
        let root = folders.into_iter().find(|folder| paths.iter().all(|path| path.starts_with(folder)));
        let entry = |file: &Patched| {
            let path = real(&file.source);
            let relative = path.as_ref().and_then(|path| path.strip_prefix(root?).ok());
            let name = relative.map_or("scenario.yaml".into(), |path| path.to_string_lossy());
            let name = format!("patched/{}", name.strip_suffix(".gz").unwrap_or(&name));
            let mark = if path.as_ref().is_some_and(|path| has_byte_order_mark(path)) { "\u{feff}" } else { "" };
            let (name, text) = match file.copy(&self.public) {
                Some(copy) => (name, format!("{mark}{copy}")),
                None => match file.diff(&self.public) {
                    Some(diff) => (name + ".diff", diff),
                    None => (name + ".txt", file.settings.join("\n") + "\n"),
                },
            };
            let permissions = path.and_then(|path| path.metadata().ok()).map(|metadata| metadata.permissions());
            PatchFile { name, text, permissions }
        };
        self.files.iter().map(entry).collect()
    }
}

impl Patched {
    /// The documents that change, unless they may hold a secret or hold other objects too.
    fn copy(&self, public: &Public) -> Option<String> {
        let before = documents(&self.before);
        let (same, changed): (Vec<&str>, Vec<&str>) =
            documents(&self.after).into_iter().partition(|document| before.contains(document));
        let parse = |text: &str| doc::parse(text, &Source::named("")).ok();
        let copy = match same.iter().all(|text| parse(text).is_some_and(|objects| objects.is_empty())) {
            true => self.after.clone(),
            false => format!("{PARTIAL}{}", changed.concat()),
        };
        let is_several = |object: &Node| object.items().len() + object.peek("items").map_or(0, |l| l.items().len()) > 1;
        let objects = parse(&copy).filter(|objects| objects.len() == changed.len())?;
        (!objects.iter().any(is_several) && public.allows_copy(&copy)).then_some(copy)
    }

    /// What `patch` applies to the original, unless the lines that change may hold a secret.
    fn diff(&self, public: &Public) -> Option<String> {
        let diff = unified_diff(&self.source.name, &self.before, &self.after);
        public.allows_excerpt(without_heading(&diff), &self.before).then_some(diff)
    }

    /// The changes in the form of a diff, with no text from the file.
    fn listing(&self) -> String {
        let lines: String = self.settings.iter().map(|setting| format!("+{setting}\n")).collect();
        format!("--- {0}\n+++ {0}\n{lines}", self.source.name)
    }
}

/// A YAML text, cut before each line that starts a document.
fn documents(text: &str) -> Vec<&str> {
    let is_marker = |start: &usize| text[start + 3..].chars().next().is_none_or(char::is_whitespace);
    let starts = text.match_indices("\n---").map(|(index, _)| index + 1).filter(is_marker);
    let cuts: Vec<usize> = [0].into_iter().chain(starts).chain([text.len()]).collect();
    cuts.windows(2).map(|cut| &text[cut[0]..cut[1]]).collect()
}

/// A diff without the two lines that name its file.
fn without_heading(diff: &str) -> &str {
    diff.splitn(3, '\n').nth(2).unwrap_or_default()
}

/// A file's path from the root. If the file is a link, it keeps its own name.
fn located(path: &Path) -> Option<PathBuf> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    path.is_file().then_some(folder.canonicalize().ok()?.join(path.file_name()?))
}

fn has_byte_order_mark(path: &Path) -> bool {
    let mut head = [0; 3];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok() && head == *"\u{feff}".as_bytes()
}

/// Kubernetes takes annotations and labels only as strings, and some programs take quantities only so.
fn typed(key: &KeyInfo, value: &Node) -> Node {
    let under = |step: &PathStep| matches!(step, PathStep::Key(name) if name == "annotations" || name == "labels");
    match value.text() {
        Some(text) if key.kind == KeyKind::Quantity || key.path.0.iter().any(under) => {
            value.holding(Value::Quoted(text.into()))
        }
        _ => value.clone(),
    }
}
