//! Objects of kinds that are not simulated.

use crate::doc::{Node, kind_of};

/// Kinds that make pods without holding a pod template or any requests.
const MAKERS: &[&str] = &[
    "SparkApplication",
    "ScheduledSparkApplication",
    "InferenceService",
    "LLMInferenceService",
    "Workflow",
    "CronWorkflow",
    "PipelineRun",
    "TaskRun",
    "NIMService",
    "NIMCache",
    "FlinkDeployment",
    "VirtualMachine",
    "VirtualMachineInstance",
    "SandboxWarmPool",
    "DynamoGraphDeploymentRequest",
];
/// Kinds that describe pods or their resources, and make none.
const DESCRIBERS: &[&str] = &[
    "Workload",
    "PodTemplate",
    "PodGroup",
    "Queue",
    "LimitRange",
    "ResourceQuota",
    "CustomResourceDefinition",
    "ControllerRevision",
    "ClusterPolicy",
    "Policy",
    "Kustomization",
    "NodePool",
];

/// Whether an object makes pods, by its kind or else by what its `spec` holds.
pub fn makes_pods(object: &Node) -> bool {
    let kind = kind_of(object).unwrap_or_default();
    let is_sized = |spec: &Node| ["replicas", "instances", "image"].iter().any(|key| spec.peek_text(key).is_some());
    let holds_pods = || object.peek("spec").is_some_and(|spec| is_sized(spec) || describes_container(spec));
    MAKERS.contains(&kind) || (!DESCRIBERS.contains(&kind) && holds_pods())
}

fn describes_container(node: &Node) -> bool {
    let amounts = ["requests", "limits"].into_iter().filter_map(|key| node.peek("resources")?.peek(key));
    node.peek("containers").is_some_and(|containers| !containers.items().is_empty())
        || amounts.flat_map(Node::entries).any(|amount| &*amount.key != "storage")
        || node.entries().iter().map(|entry| &entry.node).chain(node.items()).any(describes_container)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_makes_pods_by_its_name_its_containers_its_requests_or_its_replicas() {
        for (object, expected) in [
            ("{kind: SparkApplication, spec: {driver: {cores: 1}}}", true),
            ("{kind: Rollout, spec: {template: {spec: {containers: [{name: a}]}}}}", true),
            ("{kind: Kafka, spec: {kafka: {resources: {limits: {cpu: 1}}}}}", true),
            ("{kind: Prometheus, spec: {replicas: 2}}", true),
            ("{kind: PersistentVolumeClaim, spec: {resources: {requests: {storage: 1Gi}}}}", false),
            ("{kind: PodTemplate, spec: {containers: [{name: a}]}}", false),
            ("{kind: Ingress, spec: {rules: []}}", false),
        ] {
            assert_eq!(makes_pods(&crate::doc::parse_value(object, "f").unwrap()), expected, "{object}");
        }
    }
}
