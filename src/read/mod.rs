//! Readers of the pieces that scenarios and Kubernetes objects are made of. Each turns a field into part of a model.

mod devices;
mod dist;
mod labels;
mod node;
mod pod;
mod policies;
mod workload;

pub use dist::{dist, gap, optional_dist};
pub use labels::{selector, taints, tolerations};
pub use node::node;
pub use pod::{
    Surroundings, amount, amounts, bare_pod, belongs_to_node, has_ended, pod, probe, requests_and_limits, spread,
};
pub use policies::{namespace_of, policies};
pub use workload::{REPLICAS, Sets, WorkloadKind, name_of, pod_sets, replicas};
