//! What a comparison is to run. The [`Design`] is stored with shards, so that they merge without the scenario's files.

use super::requirement::Requirement;
use crate::base::limits::RUNS;
use crate::base::text::{counted, quoted, some_of};
use crate::base::time::Time;
use crate::doc::{Error, Node, Warning};
use crate::input::{Built, Scenario, Variant};
use crate::sim::Simulation;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeSet;

#[derive(Serialize, Deserialize)]
pub struct Design {
    pub description: String,
    /// The name of the metric that the scenario ranks by, if it says.
    pub goal: Option<String>,
    /// The first is the baseline.
    pub variants: Vec<Entry>,
    pub requirements: Vec<Requirement>,
    pub warnings: Vec<Warning>,
    pub command: String,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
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

impl Design {
    /// Every task, variant by variant.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        let of =
            |(variant, entry): (u32, &Entry)| (0..entry.replications).map(move |n| Task { variant, replication: n });
        (0..).zip(&self.variants).flat_map(of)
    }

    /// Whether a design that was read from a file has something to report.
    pub(super) fn is_sound(&self) -> bool {
        !self.variants.is_empty() && self.variants.iter().all(|entry| entry.replications > 0)
    }
}

/// A design with its variants built and ready to run.
pub struct Study {
    pub design: Design,
    pub(super) simulations: Vec<Simulation>,
    /// With `--vary` as part of its sweep.
    pub scenario: Scenario,
}

impl Study {
    pub fn new(
        scenario: &Scenario,
        vary: &[(String, Vec<Node>)],
        requirements: Vec<Requirement>,
        command: String,
    ) -> Result<Self, Error> {
        let variants = scenario.variants(vary)?;
        let mut names = rustc_hash::FxHashSet::default();
        if let Some(twice) = variants.iter().find(|variant| !names.insert(&variant.name)) {
            return Err(Error::new(format!(
                "the variant {} is there twice; list each value once",
                quoted(&twice.name)
            )));
        }
        let built = match &variants[..] {
            [only] => vec![only.scenario.build()?],
            _ => Error::all(variants.par_iter().map(|variant| variant.scenario.build()).collect::<Vec<_>>())?,
        };
        let runs: u64 = built.iter().map(|built| u64::from(built.replications)).sum();
        if runs > RUNS.get() {
            return Err(Error::new(format!("replications: {} are {}", counted(runs as usize, "run"), RUNS.refusal())));
        }
        for built in &built {
            Error::all(requirements.iter().map(|requirement| requirement.check(&built.simulation.model.workloads)))?;
        }
        let design = Design {
            description: built[0].description.clone(),
            goal: built[0].goal.map(|goal| goal.name().into()),
            variants: variants.iter().zip(&built).map(entry).collect(),
            requirements,
            warnings: shared_warnings(&variants, &built),
            command,
        };
        let simulations = built.into_iter().map(|built| built.simulation).collect();
        Ok(Self { design, simulations, scenario: scenario.with_vary(vary) })
    }

    /// Warns if variants set this key themselves, so that the `--set` of it does not reach them.
    pub fn warn_if_overridden(&mut self, key: &str) {
        let paths = |key: &str| self.scenario.find(key).unwrap_or_default().into_iter().map(|key| key.path);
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

fn entry((variant, built): (&Variant, &Built)) -> Entry {
    Entry {
        name: variant.name.clone(),
        params: variant.params.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
        workloads: built.simulation.model.workloads.clone(),
        horizon: built.simulation.model.horizon,
        replications: built.replications,
        seed: built.seed,
    }
}

/// Each warning once. One that holds for only some of the variants names them.
fn shared_warnings(variants: &[Variant], built: &[Built]) -> Vec<Warning> {
    let attributed = |warning: Warning| {
        let having = variants.iter().zip(built).filter(|pair| pair.1.warnings.contains(&warning));
        let names: Vec<&str> = having.map(|pair| pair.0.name.as_str()).collect();
        Warning { message: with_names(&warning.message, &names, variants.len()), ..warning }
    };
    Warning::distinct(built.iter().flat_map(|built| built.warnings.clone())).into_iter().map(attributed).collect()
}

pub(super) fn with_names(message: &str, names: &[&str], all: usize) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("\"{name}\"")).collect();
    if names.len() == all { message.into() } else { format!("{message} (in {})", some_of(&quoted, 3)) }
}
