//! Kubeflow's training jobs.

use crate::api::System;
use crate::doc::Field;
use crate::doc::format::{COUNT, Text};
use crate::model::{Owner, Restart};
use crate::read::{Sets, WorkloadKind, replicas};

pub const SYSTEM: System = System { workloads: &[WorkloadKind::new("PyTorchJob", pytorch_job)], ..System::named("kubeflow") };

fn pytorch_job(object: &Field, sets: &mut Sets) {
    object.not_simulated("spec.elasticPolicy", "the job needs all its replicas");
    object.not_simulated("spec.runPolicy.activeDeadlineSeconds", "the job runs without a deadline");
    let limit = object.at("spec.runPolicy.backoffLimit").opt(COUNT);
    for role in ["Master", "Worker"] {
        let spec = object.at("spec.pytorchReplicaSpecs").get(role);
        if spec.exists() {
            let never = spec.get("restartPolicy").opt(Text).is_some_and(|policy| policy == "Never");
            let backoff_limit = if never { Some(0) } else { limit.map(|limit| limit as u32) };
            let owner = backoff_limit.map_or(Owner::Replicas, |backoff_limit| Owner::Job { backoff_limit, pods: 0 });
            if let Some(set) = sets.add_template(role, replicas(&spec), &spec.get("template"), owner) {
                set.spec.restart = if never { Restart::Never } else { Restart::InPlace };
            }
        }
    }
}

