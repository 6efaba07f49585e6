//! Readers of the pieces that scenarios and Kubernetes objects are made of. Each turns a field into part of a model.

mod devices;
mod dist;
mod evictability;
mod foreign;
pub mod groups;
mod job;
mod job_set;
mod labels;
mod namespaces;
mod needs;
mod node;
mod pod;
mod policies;
mod status;
mod workload;

pub use dist::{dist, gap, optional_dist};
pub use foreign::{makes_pods, note_signs_of_pods};
pub use job::{JOB_NAME_LABELS, Jobs, active_deadline};
pub use job_set::ReplicatedJob;
pub use labels::{operator, selector, taints, tolerations};
pub use needs::Needs;
pub use node::node;
pub use pod::{
    Surroundings, amount, amounts, bare_pod, belongs_to_node, container, has_ended, pod, probe, requests_and_limits,
    spread,
};
pub use policies::{namespace_of, policies};
pub use status::{Conditions, instant};
pub use workload::{REPLICAS, Sets, WorkloadKind, claim_domain, looks_at, name_of, pod_sets, replicas, seconds};
