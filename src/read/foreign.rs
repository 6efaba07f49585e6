//! Objects of kinds that are not simulated.

use crate::doc::{Field, Node, kind_of};

/// Kinds that make pods without holding a pod template or any requests.
const MAKERS: &[&str] = &[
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
    "SandboxClaim",
    "DynamoGraphDeploymentRequest",
];
/// Kinds that describe pods or their resources, and make none.
const DESCRIBERS: &[&str] =
    &["Workload", "PodGroup", "Queue", "ControllerRevision", "Kustomization", "NodePool", "Task"];
/// So do the kinds whose names end like this.
const DESCRIBING_ENDS: &[&str] = &["Template", "Runtime", "Policy", "Class", "Config", "Configuration", "Definition"];
/// Keys of a `spec` that size its pods.
const SIZING_KEYS: [&str; 3] = ["replicas", "instances", "image"];

/// Whether an object makes pods, by its kind or else by what its `spec` holds.
pub fn makes_pods(object: &Node) -> bool {
    let kind = kind_of(object).unwrap_or_default();
    let is_sized = |spec: &Node| SIZING_KEYS.iter().any(|key| spec.peek_text(key).is_some());
    let holds_pods = || object.peek("spec").is_some_and(|spec| is_sized(spec) || describes_container(spec));
    let only_describes = DESCRIBERS.contains(&kind) || DESCRIBING_ENDS.iter().any(|end| kind.ends_with(end));
    MAKERS.contains(&kind) || (!only_describes && holds_pods())
}

/// Asks for the keys that [`makes_pods`] goes by. A copy of an object has no others, and must be judged alike.
pub fn note_signs_of_pods(object: &Field) {
    let spec = object.get("spec");
    if spec.node().is_some_and(Node::is_map) {
        SIZING_KEYS.into_iter().for_each(|key| _ = spec.get(key));
        note_containers(&spec);
    }
}

fn note_containers(field: &Field) {
    let Some(node) = field.node() else { return };
    if node.is_list() {
        field.items().iter().for_each(note_containers);
    }
    for entry in node.entries() {
        match &*entry.key {
            "containers" => _ = field.get("containers"),
            key @ ("requests" | "limits") if entry.node.is_map() => _ = field.get(key).entries(),
            key if key == "resources" || describes_container(&entry.node) => note_containers(&field.get(key)),
            _ => {}
        }
    }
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
            ("{kind: Workflow, spec: {entrypoint: main}}", true),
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
