//! Cluster Autoscaler 1.34. Each pool with `autoscale` is a node group.

mod expander;
mod flags;
mod knobs;
mod scale_down;
mod scale_up;
mod scanner;
#[cfg(test)]
mod tests;
mod traps;

use crate::api::{Context, Controller, ControllerEntry, ControllerSetup, FileKey, Interests, System};
use crate::base::random::Key;
use crate::base::time;
use crate::model::Model;
use crate::policy::fleet;
use expander::Priorities;
use flags::{Flags, Sources};

pub const SYSTEM: System = System {
    controller: ControllerEntry::node_autoscaler(read),
    files: &[FileKey::new("deployment", &["ClusterAutoscaler"]), FileKey::new("priorities", &["PriorityExpander"])],
    knobs: knobs::KNOBS,
    ..System::named("clusterAutoscaler")
};

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let section = Some(context.cluster.get("autoscaler").get(SYSTEM.name)).filter(|section| section.is_written())?;
    let (sources, priorities) = (Sources::new(&section), section.get("priorities"));
    // The ConfigMap may come along with other objects, and its map may be written in its place.
    let holders = [priorities.clone(), section.get("deployment"), context.cluster.get("objects")];
    let config_map = holders.iter().find_map(|holder| holder.objects(|kind| kind == Some("PriorityExpander")).pop());
    let written =
        config_map.map(|object| object.get("priorities")).or_else(|| priorities.objects(|kind| kind.is_none()).pop());
    if written.is_none() && priorities.exists() {
        priorities.invalid(
            "should hold the ConfigMap cluster-autoscaler-priority-expander, or a map such as {10: ['.*spot']}",
        );
    }
    let flags = sources.read(written.map_or_else(Priorities::default, |map| Priorities::read(&map, context.model)));
    traps::warn(context, &section, &sources, &flags);
    Some(Box::new(flags))
}

impl ControllerSetup for Flags {
    fn name(&self) -> &'static str {
        SYSTEM.name
    }

    fn governs(&self, _: usize) -> bool {
        true
    }

    fn interests(&self) -> Interests {
        fleet::INTERESTS
    }

    fn start<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(scanner::Scanner::new(self, model, key)))
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        let expanders: Vec<&str> = self.expanders.iter().map(|&expander| expander.into()).collect();
        let up = format!(
            "Every {}, Cluster Autoscaler grows one pool for the pods that fit nowhere, chosen by {}. Pods with GPUs wait 30s first.",
            time::format(self.scan_interval),
            expanders.join(", then ")
        );
        let down = format!(
            "It removes a node that has been at most {:.0}% used (a GPU node {:.0}%) for {} if its pods fit elsewhere, but none within {} of a scale-up.",
            100.0 * self.threshold,
            100.0 * self.gpu_threshold,
            time::format(self.unneeded_time),
            time::format(self.delay_after_add)
        );
        if workload.is_some() {
            Vec::new()
        } else {
            vec![up, if self.scales_down { down } else { "It removes no node.".into() }]
        }
    }
}
