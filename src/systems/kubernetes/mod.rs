//! Kubernetes' own workloads: their pods, and what their controllers do about one that is lost.

mod kinds;
mod owners;

use crate::api::{ControllerEntry, System};
use crate::read::WorkloadKind;

pub const SYSTEM: System = System {
    controller: ControllerEntry::implied(owners::read),
    workloads: &[
        WorkloadKind::new("Pod", kinds::pod),
        WorkloadKind::new("Job", kinds::job),
        WorkloadKind::new("Deployment", kinds::deployment),
        WorkloadKind::new("StatefulSet", kinds::stateful_set),
    ],
    ..System::named("kubernetes")
};
