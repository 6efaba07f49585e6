//! How much fits under each scoring: the experiment of Weng et al. (USENIX ATC 2023). There is no clock. Pods come
//! one at a time and never leave, and one that fits nowhere is dropped.

mod fill;
mod inputs;
mod page;
mod policy;

pub use page::Packed;
pub use policy::policies;

use crate::base::limits::{LIVE_PODS, RUNS};
use crate::base::random::Key;
use crate::doc::{Error, Warning};
use crate::policy::scorer::Scorer;
use crate::policy::ties::TieRule;
use crate::study::runner::Runner;
use inputs::Inputs;
use policy::{Entrant, Policy};
use std::path::Path;
use std::sync::Arc;

/// A packing benchmark, as `requeue-sim pack` runs it.
pub struct Packing {
    inputs: Inputs,
    policies: Vec<(String, Policy)>,
    demand: f64,
    replications: u32,
    seed: u64,
    ties: TieRule,
}

impl Packing {
    /// Reads nodes and pods, each from kubectl output or from the CSVs of Alibaba's 2023 GPU trace.
    pub fn open(nodes: impl AsRef<Path>, pods: impl AsRef<Path>) -> Result<Self, Error> {
        let inputs = Inputs::open(nodes.as_ref(), pods.as_ref())?;
        Ok(Self { inputs, policies: Vec::new(), demand: 1.3, replications: 10, seed: 1, ties: TieRule::Random })
    }

    /// Adds a built-in policy, or the scheduler of a configuration file. The first is the baseline.
    pub fn policy(mut self, name_or_path: &str) -> Self {
        self.policies.push((name_or_path.into(), Policy::Named));
        self
    }

    /// Adds a scorer of your own.
    pub fn scorer(mut self, name: &str, scorer: impl Scorer + 'static) -> Self {
        self.policies.push((name.into(), Policy::Own(Arc::new(scorer))));
        self
    }

    /// How much the pods ask for in all, as a multiple of the GPUs (or with none, of the CPU). The default is 1.3.
    pub fn demand(self, demand: f64) -> Self {
        Self { demand, ..self }
    }

    /// The default is 10.
    pub fn replications(self, replications: u32) -> Self {
        Self { replications, ..self }
    }

    /// The default is 1.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Breaks ties between nodes in one order for a whole replication, as the simulator of Weng et al. does.
    /// By default they are broken afresh for each pod, as kube-scheduler does.
    pub fn fixed_ties(self) -> Self {
        Self { ties: TieRule::Fixed, ..self }
    }

    /// Fills the cluster under each policy with the same pods in the same order, on all cores.
    pub fn run(&self) -> Result<Packed, Error> {
        self.prepare()?.run(&Runner::default())
    }

    pub(crate) fn prepare(&self) -> Result<Contest<'_>, Error> {
        self.check()?;
        let mut warnings = self.inputs.warnings.clone();
        let entrants = self
            .policies
            .iter()
            .map(|(name, policy)| policy.entrant(name, &self.inputs, Some(self.ties), &mut warnings));
        Ok(Contest { packing: self, entrants: Error::all(entrants)?, warnings: Warning::distinct(warnings) })
    }

    fn check(&self) -> Result<(), Error> {
        let pods =
            self.demand * self.inputs.capacity as f64 / self.inputs.listed_demand() * self.inputs.pods.len() as f64;
        let refusal = if self.policies.is_empty() || self.replications == 0 {
            "there is nothing to run; give a policy and at least one replication".into()
        } else if self.demand.is_nan() || self.demand <= 0.0 {
            format!("the demand of {} is not above zero; write a multiple of the capacity, such as 1.3", self.demand)
        } else if pods > LIVE_PODS.get() as f64 {
            format!("the demand of {} takes {}", self.demand, LIVE_PODS.refusal())
        } else if self.policies.len() as u64 * u64::from(self.replications) > RUNS.get() {
            format!("the policies and replications make {}", RUNS.refusal())
        } else {
            return Ok(());
        };
        Err(Error::new(refusal))
    }
}

/// A packing whose policies have been read.
pub struct Contest<'a> {
    packing: &'a Packing,
    entrants: Vec<Entrant>,
    warnings: Vec<Warning>,
}

impl Contest<'_> {
    /// Differs whenever the release or the content of a file does.
    pub fn identity(&self) -> String {
        let Inputs { model, pods, .. } = &self.packing.inputs;
        let specs: Vec<_> = model.catalog.shapes.iter().map(|shape| &shape.spec).collect();
        let configs: Vec<_> = self.entrants.iter().map(|entrant| &entrant.config).collect();
        format!("{} {:?} {specs:?} {pods:?} {configs:?}", env!("CARGO_PKG_VERSION"), model.nodes)
    }

    pub fn runs(&self) -> u64 {
        self.entrants.len() as u64 * u64::from(self.packing.replications)
    }

    /// Cancelling the runner makes it an error.
    pub fn run(&self, runner: &Runner) -> Result<Packed, Error> {
        let packing = self.packing;
        let fills = runner.each(&Vec::from_iter(self.entrants.iter().enumerate()), |(index, entrant), _| {
            let runs = runner.replicate(&index.to_string(), 0..packing.replications.into(), |number| {
                let key = Key::of_replication(packing.seed, number);
                Ok(fill::fill(&packing.inputs, &*entrant.scheduler, packing.demand, key))
            });
            runs.into_iter().collect::<Result<Vec<_>, _>>().map_err(|_| Error::new("the run was stopped"))
        });
        Ok(Packed::new(packing, Error::all(fills)?, self.warnings.clone()))
    }
}
