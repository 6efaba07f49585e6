//! KubeRay (ray-project/kuberay): a head and groups of workers, alone or under a job or a service.

mod cluster;
mod deletion;
mod job;
#[cfg(test)]
mod tests;

use crate::api::System;
use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::Gang;
use crate::read::{Sets, WorkloadKind, name_of};

pub const SYSTEM: System = System {
    workloads: &[
        WorkloadKind::new("RayCluster", ray_cluster).service().named_in("ray.io/cluster"),
        WorkloadKind::new("RayService", ray_service).service(),
        WorkloadKind::new("RayJob", ray_job),
        WorkloadKind::new("RayCronJob", ray_cron_job),
    ],
    ..System::named("kuberay")
};

const GANG_LABEL: &str = "ray.io/gang-scheduling-enabled";

fn ray_cluster(object: &Field, sets: &mut Sets) {
    let first = add(object, sets, |name, sets| _ = cluster::add(name, &object.get("spec"), sets));
    // Pods are counted by their cluster's name, so the old ones count for a RayCluster that is made anew. The cluster
    // of a job or a service has a new name each time.
    sets.sets[first..].iter_mut().for_each(|set| set.fixed_names = true);
}

fn ray_service(object: &Field, sets: &mut Sets) {
    add(object, sets, |name, sets| _ = cluster::add(name, &object.at("spec.rayClusterConfig"), sets));
}

fn ray_job(object: &Field, sets: &mut Sets) {
    add(object, sets, |name, sets| job::add(name, &object.get("spec"), sets));
}

fn ray_cron_job(object: &Field, sets: &mut Sets) {
    add(object, sets, |name, sets| job::add(name, &object.at("spec.jobTemplate"), sets));
}

/// Adds an object's pods with `read`, and makes a gang of its cluster if it asks for that. Gives the index of its first set.
fn add(object: &Field, sets: &mut Sets, read: impl FnOnce(&str, &mut Sets)) -> usize {
    let (name, first) = (name_of(object), sets.sets.len());
    read(&name, sets);
    let label = |key| object.unlisted().at("metadata.labels").get(key).opt(Text);
    // Only an operator that hands its clusters to Volcano reads the label with Volcano's queue.
    let batch_scheduler =
        || label("ray.io/scheduler-name").or(label("volcano.sh/queue-name").map(|_| "volcano".into()));
    if label(GANG_LABEL).is_some() {
        let id = sets.gang_named(format!("ray {first}"));
        for set in sets.sets[first..].iter_mut().filter(|set| !set.management.assists) {
            set.gang = Some(Gang { id, min: set.management.scaling.map_or(set.count, |scaling| scaling.first) });
        }
    } else if let Some(scheduler) = batch_scheduler() {
        let id = sets.gang_named(format!("ray {first}"));
        for set in sets.sets[first..].iter_mut().filter(|set| !set.management.assists) {
            set.spec.scheduler.clone_from(&scheduler);
            set.grouping.gang = Some(Gang { id, min: set.grouping.least.unwrap_or(set.count) });
        }
    }
    first
}
