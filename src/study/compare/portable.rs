//! A study apart from where its files lie: what is sent to another machine, and what tells one study from another.

use super::design::Design;
use crate::base::random::digest;
use crate::doc::{self, Error, Node, Source, Value, to_yaml};
use crate::input::{Scenario, metrics};
use crate::stats::Metric;
use crate::study::requirement::Requirement;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

pub struct Portable {
    /// `scenario.yaml`.
    pub stored: String,
    /// The same, with each file that it still names called after its content.
    pub text: String,
    /// From those names to the files' paths.
    pub files: BTreeMap<String, String>,
    /// A digest of all that decides the result.
    pub identity: String,
}

impl Portable {
    pub fn of(scenario: &Scenario, requirements: &[Requirement]) -> Result<Self, Error> {
        let stored = scenario.stored();
        let named =
            |path: &Path| Ok((path.to_string_lossy().into_owned(), format!("input-{:016x}", file_digest(path)?)));
        let names = BTreeMap::from_iter(Error::all(scenario.outside_files().iter().map(|path| named(path)))?);
        let trees = doc::parse(&stored, &Source::named(super::SCENARIO))?;
        let text: String = trees.iter().map(|tree| to_yaml(&renamed(tree, &names))).collect();
        let metrics: Vec<&str> = metrics().map(Metric::name).collect();
        let all = serde_json::json!([env!("CARGO_PKG_VERSION"), metrics, text, requirements]);
        let identity = format!("{:016x}", digest(all.to_string().as_bytes()));
        Ok(Self { stored, text, files: names.into_iter().map(|(path, name)| (name, path)).collect(), identity })
    }

    /// All that another machine needs to run a shard of the design.
    pub fn json(&self, design: &Design) -> serde_json::Value {
        serde_json::json!({"runs": design.tasks().count(), "study": self.identity, "design": design,
            "scenario": self.stored, "portable": self.text, "files": self.files})
    }
}

fn renamed(node: &Node, names: &BTreeMap<String, String>) -> Node {
    match node.text().and_then(|text| names.get(text)) {
        Some(name) => node.holding(Value::Quoted(name.as_str().into())),
        None if node.is_list() => node.changing_items(|item| Some(renamed(item, names))),
        None => node.changing(|entry| Some(renamed(&entry.node, names))),
    }
}

pub fn file_digest(path: &Path) -> Result<u64, Error> {
    let refuse = |error| Error::unreadable(path.display(), error);
    let (file, mut sum) = (std::fs::File::open(path).map_err(refuse)?, 0u64);
    loop {
        let mut block = sum.to_le_bytes().to_vec();
        if (&file).take(1 << 20).read_to_end(&mut block).map_err(refuse)? == 0 {
            return Ok(sum);
        }
        sum = digest(&block);
    }
}
