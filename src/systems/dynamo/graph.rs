//! A DynamoGraphDeployment, as the cliques that Dynamo's operator asks Grove for.

use crate::policy::cliques::{Copies, Group};
use crate::read::{REPLICAS, Sets, replicas};
use crate::base::time::{NEVER, SECOND};
use crate::doc::Field;
use crate::doc::format::{Flag, Text};
use crate::model::{Amounts, Container, GPU_NAME, Owner, PodSet, Probe, Probes};
use crate::read::{probe, requests_and_limits};

const fn every(seconds: u64, failures: u32) -> Option<Probe> {
    Some(Probe { delay: 0, period: seconds * SECOND, failures, successes: 1 })
}

const WORKER_PROBES: Probes = Probes { startup: every(10, 720), readiness: every(10, 3), liveness: every(5, 1) };

fn components<'a>(object: &Field<'a>) -> impl Iterator<Item = (String, Field<'a>)> {
    let spec = object.get("spec");
    let listed = spec.get("components").items().into_iter().map(|component| (component.get("name").text(), component));
    let named = spec.get("services").entries().into_iter().map(|(name, service)| (name.to_string(), service));
    named.chain(listed)
}

fn is_worker(component: &Field) -> bool {
    let kind = component.get("componentType").opt(Text).unwrap_or_else(|| component.get("type").text());
    matches!(&*kind, "worker" | "prefill" | "decode")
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
    for (id, (name, component)) in components(object).enumerate() {
        component.not_simulated("minAvailable", "one replica is enough");
        component.not_simulated("autoscaling", "the component keeps its `replicas`");
        component.not_simulated("failover", "the component has no standby");
        component.not_simulated("checkpoint.startupPolicy", "workers start cold until there is a snapshot");
        let Some(set) = component_pod(&name, &component, sets) else { continue };
        let (copies, nodes) = (replicas(&component), component.at("multinode.nodeCount").or(REPLICAS, 1) as u32);
        // The operator's own termination delay is filled in when its configuration is read.
        let once = Copies { object, replicas: 1, group: None, termination_delay: NEVER };
        if nodes > 1 {
            let grouped = Copies { group: Some(Group { id: id as u32, replicas: copies, min_available: 1 }), ..once };
            grouped.add(sets, PodSet { name: format!("{name}-leader"), ..set.clone() }, 1);
            grouped.add(sets, PodSet { name: format!("{name}-worker"), count: nodes - 1, ..set }, nodes - 1);
        } else if copies > 0 {
            once.add(sets, PodSet { count: copies as u32, ..set }, 1);
        }
    }
}

/// One pod of a component.
fn component_pod(name: &str, component: &Field, sets: &mut Sets) -> Option<PodSet> {
    let (template, extra) = (component.get("podTemplate"), component.get("extraPodSpec"));
    let (metadata, spec) = match template.exists() {
        true => (template.get("metadata"), template.get("spec")),
        false => (component.get("extraPodMetadata"), extra.clone()),
    };
    sets.add(name, 1, &metadata, &spec, Owner::Replicas)?;
    let mut set = sets.sets.pop()?;
    if !template.exists() || set.spec.containers.is_empty() {
        set.spec.containers.insert(0, main_container(component, &extra.get("mainContainer")));
    }
    if is_worker(component) {
        let probes = &mut set.spec.containers[0].probes;
        probes.startup = probes.startup.or(WORKER_PROBES.startup);
        probes.readiness = probes.readiness.or(WORKER_PROBES.readiness);
        probes.liveness = probes.liveness.or(WORKER_PROBES.liveness);
    }
    Some(set)
}

fn main_container(component: &Field, main: &Field) -> Container {
    let amounts = |field: Field| -> Amounts {
        let of = |key, name| crate::read::amount(name, &field.get(key));
        let named = [of("cpu", "cpu"), of("memory", "memory"), of("gpu", GPU_NAME)].into_iter().flatten();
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
