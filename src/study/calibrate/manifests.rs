//! The user's own manifests, and which recorded jobs and pods are theirs.

use crate::api::Watches;
use crate::base::time::{self, NEVER};
use crate::doc::Error;
use crate::history::{LoggedJob, PodStart, share_of_gpu};
use crate::input::init::Draft;
use crate::input::replay::amount;
use crate::model::Class;
use crate::sim::Simulation;

pub struct Manifest {
    /// Of its workload.
    pub name: String,
    pub is_service: bool,
    pub pods: u32,
    /// The CPUs and whole GPUs of a job.
    amounts: [f64; 2],
    /// Of the main container of each kind of pod, without their tags.
    repositories: Vec<String>,
    /// Whether its pods count as ready only when a probe says so.
    pub has_probe: bool,
    /// The seconds after which a controller cuts a start off.
    pub timeout: Option<f64>,
}

/// An image without its tag or digest, and without the default registry that a runtime may put before it.
pub fn repository(image: &str) -> &str {
    let image = image.split('@').next().unwrap_or(image);
    let image = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name);
    image.trim_start_matches("docker.io/").trim_start_matches("library/")
}

/// The shortest deadline that a controller sets for the start of a workload's jobs, in seconds.
pub fn start_timeout(simulation: &Simulation, workload: usize) -> Option<f64> {
    let controllers = simulation.controllers.iter().filter(|setup| setup.governs(workload));
    let timers = controllers.flat_map(|setup| setup.deadlines(&simulation.model, workload));
    let of_start = timers.filter(|timer| matches!(timer.watches, Watches::Running | Watches::Ready | Watches::Up));
    of_start.map(|timer| timer.after).filter(|&after| after != NEVER).min().map(time::seconds)
}

fn gpus_of(class: &Class) -> f64 {
    let mut names: Vec<&str> = class.sets.iter().flat_map(|set| set.spec.resource_names()).collect();
    names.sort_unstable();
    names.dedup();
    let whole = |name: &str| Some(class.request(name) as f64 / amount(name, 1.0) as f64 * share_of_gpu(name)?);
    names.into_iter().filter_map(whole).sum()
}

impl Manifest {
    /// The workloads of `draft`, of which `services` run until they are deleted.
    pub fn all(draft: &Draft, services: &[String]) -> Result<Vec<Self>, Error> {
        let simulation = draft.scenario()?.build()?.simulation;
        let model = &simulation.model;
        let manifest = |class: &Class| {
            let name = model.workloads[class.workload].clone();
            let mains = class.sets.iter().filter_map(|set| set.spec.main_container());
            Self {
                is_service: services.contains(&name),
                name,
                pods: class.pods,
                amounts: [class.request("cpu") as f64 / 1000.0, gpus_of(class)],
                repositories: mains.map(|main| repository(&main.image).into()).collect(),
                has_probe: class.sets.iter().any(|set| set.spec.probes().gate_ready()),
                timeout: start_timeout(&simulation, class.workload),
            }
        };
        Ok(model.own_classes().iter().map(manifest).collect())
    }

    /// Whether a recorded job is of its size.
    pub fn matches(&self, job: &LoggedJob) -> bool {
        let [cpus, _, gpus] = job.size.amounts();
        let is_near = |own: f64, recorded: f64| (own - recorded).abs() <= 0.01 * own;
        [0, self.pods].contains(&job.size.pods)
            && is_near(self.amounts[1], gpus)
            && (is_near(self.amounts[0], cpus) || (cpus == 0.0 && gpus > 0.0))
    }

    pub fn runs(&self, image: &str) -> bool {
        self.repositories.iter().any(|own| own == repository(image))
    }

    /// The pods that ran its image, with any tag. A pod that never came to its image is known by its owner or its name.
    pub fn own_pods<'a>(&self, pods: &'a [PodStart]) -> Vec<&'a PodStart> {
        let ran_image = |pod: &PodStart| pod.images.iter().any(|image| self.runs(image));
        let owners: rustc_hash::FxHashSet<_> =
            pods.iter().filter(|pod| ran_image(pod)).map(|pod| (&pod.namespace, owner_of(pod))).collect();
        let is_named = |pod: &PodStart| pod.name.strip_prefix(&self.name).is_some_and(|rest| rest.starts_with('-'));
        let is_own = |pod: &&PodStart| match pod.images.is_empty() {
            true => owners.contains(&(&pod.namespace, owner_of(pod))) || is_named(pod),
            false => ran_image(pod) || (owners.is_empty() && is_named(pod)),
        };
        pods.iter().filter(is_own).collect()
    }
}

/// The name of a pod's owner. A generated name is that and a suffix.
pub fn owner_of(pod: &PodStart) -> &str {
    if pod.owner.is_empty() { pod.name.rsplit_once('-').map_or(&*pod.name, |(owner, _)| owner) } else { &pod.owner }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_digests_and_the_default_registry_are_not_part_of_a_repository() {
        let images = ["docker.io/library/nginx:1", "nginx@sha256:ab", "host:5000/nginx", "host:5000/nginx:1"];
        assert_eq!(images.map(repository), ["nginx", "nginx", "host:5000/nginx", "host:5000/nginx"]);
    }
}
