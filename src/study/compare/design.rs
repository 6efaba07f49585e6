//! What a comparison is to run. The [`Design`] is stored with shards, so that they merge without the scenario's files.

use super::budget;
use crate::base::limits::RUNS;
use crate::base::text::{counted, quoted, some_of};
use crate::base::time::Time;
use crate::doc::{Error, Node, Warning};
use crate::input::{Scenario, Variant};
use crate::sim::Simulation;
use crate::stats::Replication;
use crate::study::requirement::Requirement;
use crate::study::runner::Runner;
use crate::study::runner::record::RunId;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

#[derive(Serialize, Deserialize)]
pub struct Design {
    pub description: String,
    /// The name of the metric that the scenario ranks by, if it says.
    pub goal: Option<String>,
    /// The first is the baseline.
    pub variants: Vec<DesignEntry>,
    pub requirements: Vec<Requirement>,
    pub warnings: Vec<Warning>,
    pub command: String,
}

#[derive(Serialize, Deserialize)]
pub struct DesignEntry {
    pub name: String,
    pub params: Map<String, Value>,
    pub workloads: Vec<String>,
    pub horizon: Time,
    pub replications: u32,
    pub seed: u64,
}

/// One replication of one variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub variant: u32,
    pub replication: u32,
}

impl Task {
    pub fn id(self) -> RunId {
        RunId::new(&self.variant.to_string(), self.replication.into())
    }
}

impl Design {
    /// Every task, variant by variant.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        let of = |(variant, entry): (u32, &DesignEntry)| {
            (0..entry.replications).map(move |n| Task { variant, replication: n })
        };
        (0..).zip(&self.variants).flat_map(of)
    }

    /// Whether a design that was read from a file has something to report.
    pub(super) fn is_sound(&self) -> bool {
        !self.variants.is_empty() && self.variants.iter().all(|entry| entry.replications > 0)
    }
}

/// A design whose variants have all been checked.
pub struct Study {
    pub design: Design,
    pub(super) variants: Vec<Variant>,
    /// Each variant's simulation, while it is built.
    pub(super) simulations: Vec<Mutex<Option<Arc<Simulation>>>>,
}

/// What is kept of a variant that was built to check it.
struct Checked {
    entry: DesignEntry,
    /// For each requirement, whether the variant has what it names.
    refusals: Vec<Result<(), Error>>,
    warnings: Vec<Warning>,
    description: String,
    goal: Option<String>,
    simulation: Option<Arc<Simulation>>,
}

/// In a study of up to this many variants, each is built only once.
const MOST_KEPT: usize = 2;

impl Study {
    pub fn new(
        scenario: &Scenario,
        vary: &[(String, Vec<Node>)],
        requirements: Vec<Requirement>,
        command: String,
    ) -> Result<Self, Error> {
        Self::of_variants(scenario.variants(vary)?, requirements, command)
    }

    pub fn of_variants(variants: Vec<Variant>, requirements: Vec<Requirement>, command: String) -> Result<Self, Error> {
        let mut names = FxHashSet::default();
        if let Some(twice) = variants.iter().find(|variant| !names.insert(&variant.name)) {
            let name = quoted(&twice.name);
            return Err(Error::new(format!("the variant {name} is there twice; list each value once")));
        }
        let keep = variants.len() <= MOST_KEPT;
        let mut checked =
            Error::all(Runner::default().each(&variants, |variant, _| check(variant, &requirements, keep)))?;
        // A workload that only some variants have may be named. The others then miss the requirement.
        let refusal = |n: usize| checked.iter().map(|variant| variant.refusals[n].clone()).reduce(Result::or);
        Error::all((0..requirements.len()).filter_map(refusal))?;
        let runs: u64 = checked.iter().map(|variant| u64::from(variant.entry.replications)).sum();
        if runs > RUNS.get() {
            return Err(Error::new(format!("replications: {} are {}", counted(runs as usize, "run"), RUNS.refusal())));
        }
        let least_bytes =
            |entry: &DesignEntry| u64::from(entry.replications) * Replication::least_bytes(entry.workloads.len());
        budget::check(checked.iter().map(|variant| least_bytes(&variant.entry)).sum())?;
        let simulations = checked.iter_mut().map(|variant| Mutex::new(variant.simulation.take())).collect();
        let design = Design {
            description: checked[0].description.clone(),
            goal: checked[0].goal.clone(),
            warnings: shared_warnings(&checked),
            variants: checked.into_iter().map(|variant| variant.entry).collect(),
            requirements,
            command,
        };
        Ok(Self { design, variants, simulations })
    }

    /// Warns if variants set this key themselves, so that the `--set` of it does not reach them.
    pub fn warn_if_overridden(&mut self, scenario: &Scenario, key: &str) {
        let paths = |key: &str| scenario.find(key).unwrap_or_default().into_iter().map(|key| key.path);
        let (variants, own) = (&self.design.variants, paths(key).collect::<Vec<_>>());
        let keys: BTreeSet<&String> = variants.iter().flat_map(|entry| entry.params.keys()).collect();
        let same: Vec<_> = keys.into_iter().filter(|key| paths(key).any(|path| own.contains(&path))).collect();
        let setting = variants.iter().filter(|entry| same.iter().any(|key| entry.params.contains_key(*key)));
        let names: Vec<&str> = setting.map(|entry| entry.name.as_str()).collect();
        if !names.is_empty() {
            let message = format!("--set {key} gives way to the value that the variant itself sets");
            self.design.warnings.push(Warning::new("overridden", with_names(&message, &names, variants.len())));
        }
    }
}

fn check(variant: &Variant, requirements: &[Requirement], keep: bool) -> Result<Checked, Error> {
    let built = variant.scenario.build_for_figures()?;
    let entry = DesignEntry {
        name: variant.name.clone(),
        params: variant.params.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
        workloads: built.simulation.model.own_workloads().to_vec(),
        horizon: built.simulation.model.horizon,
        replications: built.replications,
        seed: built.seed,
    };
    Ok(Checked {
        entry,
        refusals: requirements.iter().map(|requirement| requirement.validate(&built.simulation)).collect(),
        warnings: Warning::distinct(built.warnings),
        description: built.description,
        goal: built.goal.map(|goal| goal.name().into()),
        simulation: keep.then(|| Arc::new(built.simulation)),
    })
}

/// Each warning once. One that holds for only some of the variants names them.
fn shared_warnings(variants: &[Checked]) -> Vec<Warning> {
    let mut holders: FxHashMap<&Warning, Vec<&str>> = FxHashMap::default();
    for variant in variants {
        variant.warnings.iter().for_each(|warning| holders.entry(warning).or_default().push(&variant.entry.name));
    }
    let attributed = |warning: &Warning| {
        let message = with_names(&warning.message, &holders.remove(warning)?, variants.len());
        Some(Warning { message, ..warning.clone() })
    };
    variants.iter().flat_map(|variant| &variant.warnings).filter_map(attributed).collect()
}

pub(super) fn with_names(message: &str, names: &[&str], all: usize) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("\"{name}\"")).collect();
    if names.len() == all { message.into() } else { format!("{message} (in {})", some_of(&quoted, 3)) }
}
