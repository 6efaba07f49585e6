//! JobSet (kubernetes-sigs/jobset): several Jobs as one workload. Its `spec` is read in `read`, as other kinds embed it.

#[cfg(test)]
mod tests;

use crate::api::System;
use crate::doc::Field;
use crate::read::{Sets, WorkloadKind, name_of};

pub const SYSTEM: System = System {
    workloads: &[WorkloadKind::new("JobSet", job_set).named_in("jobset.sigs.k8s.io/jobset-name")],
    ..System::named("jobset")
};

fn job_set(object: &Field, sets: &mut Sets) {
    sets.add_job_set(&name_of(object), object, |_| None);
}
