//! KubeRay (ray-project/kuberay): a head and groups of workers.

use crate::api::System;
use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::Owner;
use crate::read::{REPLICAS, Sets, WorkloadKind, replicas};

pub const SYSTEM: System = System { workloads: &[WorkloadKind::new("RayCluster", ray_cluster), WorkloadKind::new("RayJob", ray_job)], ..System::named("kuberay") };

fn ray_cluster(object: &Field, sets: &mut Sets) {
    ray_spec(&object.get("spec"), sets);
}

fn ray_job(object: &Field, sets: &mut Sets) {
    object.not_simulated("spec.activeDeadlineSeconds", "the job runs without a deadline");
    ray_spec(&object.at("spec.rayClusterSpec"), sets);
}

fn ray_spec(spec: &Field, sets: &mut Sets) {
    spec.not_simulated("enableInTreeAutoscaling", "each worker group keeps its `replicas`");
    let head = spec.at("headGroupSpec.template");
    sets.add_template("head", head.exists().into(), &head, Owner::Replicas);
    for group in spec.get("workerGroupSpecs").items() {
        let count = replicas(&group) * group.get("numOfHosts").or(REPLICAS, 1).max(1);
        sets.add_template(
            &group.get("groupName").or(Text, "worker".into()),
            count,
            &group.get("template"),
            Owner::Replicas,
        );
    }
}

