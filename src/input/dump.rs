//! A dump of a cluster with jobs in its queues, and the scenario in which those go on.

use super::Scenario;
use super::init::Loose;
use crate::api::SavedCluster;
use crate::base::time::{self, Time};
use crate::doc::{Error, Node, PathStep, Value};
use crate::systems;
use std::path::PathBuf;

pub struct Dump {
    pub saved: SavedCluster,
    /// The nodes, the scheduler and the controllers.
    platform: Scenario,
}

impl Dump {
    pub fn open(paths: &[PathBuf]) -> Result<Self, Error> {
        let loose = Loose::open(paths)?;
        let read = systems::ALL.iter().find_map(|system| system.saved).expect("a system reads saved clusters");
        Ok(Self { saved: read(&loose.objects)?, platform: loose.platform()?.scenario()? })
    }

    /// A scenario that may go on for `longest`, with a workload for each of these manifests. None has any arrivals.
    pub fn scenario(&self, manifests: impl Iterator<Item = usize>, longest: Time) -> Result<Scenario, Error> {
        let top = self.platform.tree();
        let text = |text: &str| top.holding(Value::Plain(text.into()));
        let workload = |manifest: usize| {
            let manifest = top.list([self.saved.manifests[manifest].clone()]);
            top.map([("manifest", manifest), ("arrivals", top.map([("at", top.list([]))]))])
        };
        let workloads: Vec<(String, Node)> =
            manifests.enumerate().map(|(index, manifest)| (format!("saved/{index}"), workload(manifest))).collect();
        let own = [
            ("horizon", text("1s")),
            ("warmup", text("0s")),
            ("overtime", text(&time::format(longest))),
            ("workloads", top.map(workloads.iter().map(|(name, workload)| (&**name, workload.clone())))),
            ("cluster.running", top.list(self.saved.other_pods.iter().cloned())),
        ];
        let implied = self.saved.settings.iter().map(|&(key, value)| (key, text(value)));
        let set = |tree: Node, (key, value): (&str, Node)| {
            tree.with(&key.split('.').map(|step| PathStep::Key(step.into())).collect::<Vec<_>>(), value)
        };
        Scenario::from_tree(own.into_iter().chain(implied).fold(top.clone(), set))
    }
}
