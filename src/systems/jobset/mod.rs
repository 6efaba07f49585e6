//! JobSet (kubernetes-sigs/jobset): several Jobs as one workload.

use crate::api::System;
use crate::doc::Field;
use crate::read::{Sets, WorkloadKind, replicas};

pub const SYSTEM: System = System { workloads: &[WorkloadKind::new("JobSet", job_set)], ..System::named("jobset") };

fn job_set(object: &Field, sets: &mut Sets) {
    object.not_simulated("spec.failurePolicy", "the JobSet fails with its first failed Job");
    object.not_simulated("spec.startupPolicy", "all Jobs start together");
    for job in object.at("spec.replicatedJobs").items() {
        job.not_simulated("dependsOn", "all Jobs start together");
        sets.add_jobs(&job.get("name").text(), replicas(&job), &job.at("template.spec"));
    }
}

