//! Writes advised values into copies of the user's own files, with their comments and layout kept.

pub use crate::doc::edit::flow;

use crate::doc::edit::{Address, changed_lines};
use crate::doc::{self, KeyInfo, KeyKind, Node, Source, Step, Value, Warning};
use crate::input::Scenario;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Default)]
pub struct Patch {
    files: Vec<Patched>,
    /// For the values that could not be written.
    pub warnings: Vec<Warning>,
}

struct Patched {
    source: Arc<Source>,
    before: String,
    after: String,
}

impl Patch {
    /// `scenario` is as the files have it, without any `--set`.
    pub fn new(scenario: &Scenario, changes: &[(&KeyInfo, &Node)]) -> Self {
        let mut patch = Self::default();
        for &(key, value) in changes {
            if let Err(why) = patch.add(scenario, changes, key, value) {
                let message = format!("set {} to {} yourself: {why}", key.path, flow(value, false));
                patch.warnings.push(Warning::new("not-patched", message));
            }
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
        let top = &scenario.tree().place.source;
        let texts = |source: &Source| match &source.path {
            _ if source.name == top.name => Some(scenario.text().to_string()),
            path => doc::bytes::read_text(path.as_ref()?).ok(),
        };
        let is_objects = |path: &[Step]| scenario.keys().iter().any(|k| k.path.0 == path && k.kind == KeyKind::Objects);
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
        match known {
            Some(n) => self.files[n].after = after,
            None => self.files.push(Patched { source: own.file, before: text, after }),
        }
        Ok(())
    }

    pub fn diff(&self) -> String {
        self.files.iter().map(|file| changed_lines(&file.source.name, &file.before, &file.after)).collect()
    }

    /// Each file's place under `patched/`, and its text. They lie as the originals do around the scenario.
    pub fn files(&self, scenario: &Scenario) -> Vec<(String, String)> {
        let real = |source: &Source| source.path.as_ref().and_then(|path| located(path));
        let top = real(&scenario.tree().place.source);
        let paths: Vec<PathBuf> = self.files.iter().filter_map(|file| real(&file.source)).chain(top).collect();
        let folders = paths.first().into_iter().flat_map(|path| path.ancestors().skip(1));
        let root = folders.into_iter().find(|folder| paths.iter().all(|path| path.starts_with(folder)));
        let entry = |file: &Patched| {
            let path = real(&file.source);
            let relative = path.as_ref().and_then(|path| path.strip_prefix(root?).ok());
            let name = relative.map_or("scenario.yaml".into(), |path| path.to_string_lossy());
            let mark = if path.as_ref().is_some_and(|path| has_byte_order_mark(path)) { "\u{feff}" } else { "" };
            (format!("patched/{}", name.strip_suffix(".gz").unwrap_or(&name)), format!("{mark}{}", file.after))
        };
        self.files.iter().map(entry).collect()
    }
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
    let under = |step: &Step| matches!(step, Step::Key(name) if name == "annotations" || name == "labels");
    match value.text() {
        Some(text) if key.kind == KeyKind::Quantity || key.path.0.iter().any(under) => {
            value.holding(Value::Quoted(text.into()))
        }
        _ => value.clone(),
    }
}
