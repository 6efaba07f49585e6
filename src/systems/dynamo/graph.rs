//! A DynamoGraphDeployment, as the cliques that Dynamo's operator asks Grove for.

use crate::base::time::{NEVER, SECOND};
use crate::doc::Field;
use crate::doc::format::{Flag, Int, Text};
use crate::model::{Amounts, Container, GPU_NAME, Owner, PodSet, Probe, Probes};
use crate::policy::cliques::{Copies, ScalingGroupSpec};
use crate::read::{REPLICAS, Sets, name_of, replicas};
use crate::read::{probe, requests_and_limits};

const fn every(seconds: u64, failures: u32) -> Option<Probe> {
    Some(Probe { delay: 0, period: seconds * SECOND, failures, successes: 1 })
}

const WORKER_PROBES: Probes = Probes { startup: every(10, 720), readiness: every(10, 3), liveness: every(5, 1) };
const FRONTEND_PROBES: Probes = Probes {
    startup: None,
    readiness: Some(Probe { delay: 10 * SECOND, period: 10 * SECOND, failures: 3, successes: 1 }),
    liveness: Some(Probe { delay: 15 * SECOND, period: 10 * SECOND, failures: 3, successes: 1 }),
};
const GRAPH_LABEL: &str = "nvidia.com/dynamo-graph-deployment-name";

fn components<'a>(object: &Field<'a>) -> impl Iterator<Item = (String, Field<'a>)> {
    let spec = object.get("spec");
    let listed = spec.get("components").items().into_iter().map(|component| (component.get("name").text(), component));
    let named = spec.get("services").entries().into_iter().map(|(name, service)| (name.to_string(), service));
    named.chain(listed)
}

fn type_of(component: &Field) -> String {
    component.get("componentType").opt(Text).unwrap_or_else(|| component.get("type").text())
}

fn is_worker(component: &Field) -> bool {
    matches!(&*type_of(component), "worker" | "prefill" | "decode")
}

pub fn is_multinode(graph: &Field) -> bool {
    components(graph).any(|(_, component)| node_count(&component) > 1)
}

fn node_count(component: &Field) -> u32 {
    let multinode = component.get("multinode");
    multinode.get("nodeCount").or(REPLICAS, if multinode.exists() { 2 } else { 1 }) as u32
}

pub fn opts_out_of_grove(graph: &Field) -> bool {
    graph.at("metadata.annotations").get("nvidia.com/enable-grove").text().eq_ignore_ascii_case("false")
}

/// The `checkpoint.enabled` of each worker that does not opt in to snapshots.
pub fn workers_without_checkpoint<'a>(object: &Field<'a>) -> Vec<Field<'a>> {
    let workers = components(object).map(|pair| pair.1).filter(is_worker);
    let flags = workers.map(|worker| {
        let holder =
            if worker.at("experimental.checkpoint").unlisted().exists() { worker.get("experimental") } else { worker };
        holder.at("checkpoint.enabled")
    });
    flags.filter(|flag| !flag.or(Flag, false)).collect()
}

pub fn pod_sets(object: &Field, sets: &mut Sets) {
    object.not_simulated("spec.topologyConstraint", "the pods go to any nodes");
    for (id, (name, component)) in components(object).enumerate() {
        for (path, consequence) in [
            ("autoscaling.enabled", "the component keeps its `replicas`"),
            ("failover", "the component has no standby"),
            ("experimental.failover", "the component has no standby"),
            ("topologyConstraint", "the pods go to any nodes"),
            ("checkpoint.startupPolicy", "workers start cold until there is a snapshot"),
            ("experimental.checkpoint.startupPolicy", "workers start cold until there is a snapshot"),
        ] {
            component.not_simulated(path, consequence);
        }
        let adapter = component.get("scalingAdapter");
        if adapter.exists() && adapter.get("enabled").or(Flag, true) {
            adapter.unsimulated(
                "scalingAdapter",
                "lets others set the replicas, which is not simulated; the component keeps its `replicas`",
            );
        }
        let Some(mut set) = component_pod(&name, &component, sets) else { continue };
        set.spec.labels.insert(GRAPH_LABEL.into(), name_of(object));
        let (copies, nodes) = (replicas(&component), node_count(&component));
        let min_available = component.get("minAvailable").or(Int(1, copies.max(1)), 1) as u32;
        // The operator's own termination delay is filled in when its configuration is read.
        let once = Copies { object, replicas: 1, group: None, termination_delay: NEVER };
        if nodes > 1 {
            let grouped =
                Copies { group: Some(ScalingGroupSpec { id: id as u32, replicas: copies, min_available }), ..once };
            grouped.add(sets, PodSet { name: format!("{name}-leader"), ..set.clone() }, 1);
            // Under SGLang only the leader serves, and the others have no probes.
            if object.at("spec.backendFramework").text() == "sglang" {
                set.spec.containers[0].probes = Probes::default();
            }
            grouped.add(sets, PodSet { name: format!("{name}-worker"), count: nodes - 1, ..set }, nodes - 1);
        } else if copies > 0 {
            once.add(sets, PodSet { count: copies as u32, ..set }, min_available);
        }
    }
}

/// One pod of a component. Its first container is the one named `main`, which gets the operator's defaults.
fn component_pod(name: &str, component: &Field, sets: &mut Sets) -> Option<PodSet> {
    let (template, extra) = (component.get("podTemplate"), component.get("extraPodSpec"));
    let (metadata, spec) = match template.exists() {
        true => (template.get("metadata"), template.get("spec")),
        false => (component.get("extraPodMetadata"), extra.clone()),
    };
    sets.add(name, 1, &metadata, &spec, Owner::Replicas)?;
    let mut set = sets.sets.pop()?;
    let containers = &mut set.spec.containers;
    match containers.iter().position(|container| container.name == "main").filter(|_| template.exists()) {
        Some(main) => containers[..=main].rotate_right(1),
        None if template.exists() && containers.len() == 1 => {}
        None => containers.insert(0, main_container(component, &extra.get("mainContainer"))),
    }
    let defaults = match &*type_of(component) {
        "frontend" => FRONTEND_PROBES,
        _ if is_worker(component) => WORKER_PROBES,
        _ => Probes::default(),
    };
    let probes = &mut containers[0].probes;
    probes.startup = probes.startup.or(defaults.startup);
    probes.readiness = probes.readiness.or(defaults.readiness);
    probes.liveness = probes.liveness.or(defaults.liveness);
    Some(set)
}

fn main_container(component: &Field, main: &Field) -> Container {
    let amounts = |field: Field| -> Amounts {
        let of = |key, name: &str| crate::read::amount(name, &field.get(key));
        let gpu =
            component.at("resources.limits.gpuType").opt(Text).or(component.at("resources.requests.gpuType").opt(Text));
        let named = [of("cpu", "cpu"), of("memory", "memory"), of("gpu", gpu.as_deref().unwrap_or(GPU_NAME))]
            .into_iter()
            .flatten();
        named.chain(crate::read::amounts(&field.get("custom"))).collect()
    };
    let (mut requests, mut limits) = requests_and_limits(&main.get("resources"));
    limits.extend(amounts(component.at("resources.limits")));
    for (name, &limit) in &limits {
        requests.entry(name.clone()).or_insert(limit);
    }
    requests.extend(amounts(component.at("resources.requests")));
    let [startup, readiness, liveness] = ["startupProbe", "readinessProbe", "livenessProbe"]
        .map(|key| probe(&main.get(key)).or_else(|| probe(&component.get(key))));
    let probes = Probes { startup, readiness, liveness };
    Container { name: "main".into(), image: main.get("image").text(), requests, limits, probes, ..Container::default() }
}
