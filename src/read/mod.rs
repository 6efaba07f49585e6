//! Readers of the pieces that scenarios and Kubernetes objects are made of. Each turns a field into part of a model.

mod dist;
mod labels;
mod node;
mod pod;
mod workload;

pub use dist::{dist, gap, optional_dist};
pub use labels::{selector, taints, tolerations};
pub use node::node;
pub use pod::{Surroundings, amount, amounts, bare_pod, belongs_to_node, has_ended, node_rules, pod, resident, spread};
pub use workload::{WORKLOAD_KINDS, is_mcad_wrapper, pod_sets, workers_without_checkpoint};
