//! Kubernetes' own workloads: their pods, and what their controllers do about one that is lost.

mod kinds;
mod owners;
mod steps;
#[cfg(test)]
mod tests;

use crate::api::{ControllerEntry, System};
use crate::read::WorkloadKind;

pub const SYSTEM: System = System {
    controller: ControllerEntry::implied(owners::read),
    workloads: &[
        WorkloadKind::new("Pod", kinds::pod),
        WorkloadKind::new("Job", kinds::job),
        WorkloadKind::new("Deployment", kinds::replica_set).service(),
        WorkloadKind::new("ReplicaSet", kinds::replica_set).service(),
        WorkloadKind::new("ReplicationController", kinds::replication_controller).service(),
        WorkloadKind::new("StatefulSet", kinds::stateful_set).service(),
    ],
    ..System::named("kubernetes")
};
