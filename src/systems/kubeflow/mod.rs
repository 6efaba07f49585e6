//! Kubeflow's training jobs: those of the training operator, the MPI operator's MPIJob, and the Trainer's TrainJob.

mod replicas;
#[cfg(test)]
mod tests;
mod train_job;

use crate::api::System;
use crate::read::WorkloadKind;

pub const SYSTEM: System = System {
    workloads: &[
        WorkloadKind::new("PyTorchJob", replicas::training_job).named_in("training.kubeflow.org/job-name"),
        WorkloadKind::new("TFJob", replicas::training_job),
        WorkloadKind::new("XGBoostJob", replicas::training_job),
        WorkloadKind::new("PaddleJob", replicas::training_job),
        WorkloadKind::new("JAXJob", replicas::training_job),
        WorkloadKind::new("MXJob", replicas::training_job),
        WorkloadKind::new("MPIJob", replicas::mpi_job),
        WorkloadKind::new("TrainJob", train_job::read),
    ],
    ..System::named("kubeflow")
};
