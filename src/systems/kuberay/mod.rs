//! KubeRay (ray-project/kuberay): a head and groups of workers, alone or under a job or a service.

mod cluster;
mod deletion;
mod job;
#[cfg(test)]
mod tests;

use crate::api::System;
use crate::doc::Field;
use crate::read::{Sets, WorkloadKind, name_of};

pub const SYSTEM: System = System {
    workloads: &[
        WorkloadKind::new("RayCluster", ray_cluster),
        WorkloadKind::new("RayService", ray_service),
        WorkloadKind::new("RayJob", ray_job),
        WorkloadKind::new("RayCronJob", ray_cron_job),
    ],
    ..System::named("kuberay")
};

fn ray_cluster(object: &Field, sets: &mut Sets) {
    let first = sets.sets.len();
    cluster::add(&name_of(object), &object.get("spec"), sets);
    // Pods are counted by their cluster's name, so the old ones count for a RayCluster that is made anew. The cluster
    // of a job or a service has a new name each time.
    sets.sets[first..].iter_mut().for_each(|set| set.fixed_names = true);
}

fn ray_service(object: &Field, sets: &mut Sets) {
    cluster::add(&name_of(object), &object.at("spec.rayClusterConfig"), sets);
}

fn ray_job(object: &Field, sets: &mut Sets) {
    job::add(&name_of(object), &object.get("spec"), sets);
}

fn ray_cron_job(object: &Field, sets: &mut Sets) {
    job::add(&name_of(object), &object.at("spec.jobTemplate"), sets);
}
