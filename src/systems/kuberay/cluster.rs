//! The pods of a RayCluster, with what the operator adds to them.

use crate::base::quantity::MIB;
use crate::base::time::{MINUTE, SECOND};
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, Flag, Text};
use crate::model::{Amounts, Container, Owner, PodSet, Prerequisite, Probe, Scaling};
use crate::read::{REPLICAS, Sets, requests_and_limits, seconds};

const CLUSTER: &str = "ray.io/cluster";
const AUTOSCALING: &str = "enableInTreeAutoscaling";
const READINESS: Probe = Probe { delay: 10 * SECOND, period: 5 * SECOND, failures: 10, successes: 1 };
const LIVENESS: Probe = Probe { delay: 30 * SECOND, period: 5 * SECOND, failures: 120, successes: 1 };

pub fn amounts(milli_cpu: i64, mebibytes: i64) -> Amounts {
    [("cpu".into(), milli_cpu), ("memory".into(), mebibytes * MIB)].into()
}

/// A container that the operator adds. It has the image of the pod's Ray container.
pub fn added_container(name: &str, beside: &PodSet, requests: Amounts, limits: Amounts) -> Container {
    let ray = beside.spec.containers.first().cloned().unwrap_or_default();
    Container { name: name.into(), image: ray.image, requests, limits, ..Container::default() }
}

/// Adds the head, and then the workers. Gives the index of the head's set.
pub fn add(name: &str, spec: &Field, sets: &mut Sets) -> Option<usize> {
    let (template, switch) = (spec.at("headGroupSpec.template"), spec.get(AUTOSCALING));
    let (autoscales, first) = (switch.or(Flag, false), sets.sets.len());
    let head = add_group(name, ["head", "headgroup"], template.exists().into(), &template, sets).map(|head| {
        if autoscales {
            let (requests, limits) = resources_or(&spec.get("autoscalerOptions"), amounts(500, 512), amounts(500, 512));
            head.spec.containers.push(added_container("autoscaler", head, requests, limits));
        }
        first
    });
    for group in spec.get("workerGroupSpecs").items() {
        let (least, most) = (group.get("minReplicas").or(REPLICAS, 0), group.get("maxReplicas").or(COUNT, COUNT.1));
        let (group_name, is_suspended) =
            (group.get("groupName").or(Text, "worker".into()), group.get("suspend").or(Flag, false));
        let replicas = if is_suspended { 0 } else { group.get("replicas").or(REPLICAS, 0).min(most).max(least) };
        let needed = match autoscales && !is_suspended {
            true => sets.needs.of(&group_name, replicas, least..=most, (&switch, AUTOSCALING)),
            false => replicas,
        };
        let hosts = group.get("numOfHosts").or(REPLICAS, 1).max(1);
        let count = replicas.max(needed) * hosts;
        if let Some(workers) = add_group(name, ["worker", &group_name], count, &group.get("template"), sets) {
            let waiter = added_container("wait-gcs-ready", workers, amounts(200, 256), amounts(200, 256));
            workers.spec.init_containers.push(waiter);
            if needed != replicas {
                workers.management.scaling = autoscaler(spec, &group).between(replicas * hosts, needed * hosts);
            }
            workers.grouping.least = (least > 0 || needed != replicas).then_some((least * hosts) as u32);
            workers.starts_after.extend(head.map(|head| Prerequisite { set: head as u32, ready: 1 }));
        }
    }
    add_collectors(&spec.at("historyServerOptions.collectorOptions"), &mut sets.sets[first..]);
    head
}

/// Ray's autoscaler looks every five seconds.
fn autoscaler(spec: &Field, group: &Field) -> Scaling {
    let options = spec.get("autoscalerOptions");
    let idle = seconds(&group.get("idleTimeoutSeconds")).or_else(|| seconds(&options.get("idleTimeoutSeconds")));
    let mode = options.get("upscalingMode").or(Choice(&["Default", "Aggressive", "Conservative"]), "Default");
    Scaling { least_step: (mode == "Conservative").then_some(5), ..Scaling::new(5 * SECOND, idle.unwrap_or(MINUTE)) }
}

/// The history server has a container in each pod.
fn add_collectors(options: &Field, sets: &mut [PodSet]) {
    for set in sets.iter_mut().filter(|_| options.exists()) {
        let (requests, limits) = resources_or(options, amounts(50, 64), amounts(200, 256));
        let collector = added_container("ray-history-collector", set, requests, limits);
        set.spec.containers.push(collector);
    }
}

/// The `resources` of an added container's options replace both defaults.
fn resources_or(options: &Field, requests: Amounts, limits: Amounts) -> (Amounts, Amounts) {
    let own = options.get("resources");
    if own.exists() { requests_and_limits(&own) } else { (requests, limits) }
}

fn add_group<'s>(
    cluster: &str,
    [node_type, group]: [&str; 2],
    count: i64,
    template: &Field,
    sets: &'s mut Sets,
) -> Option<&'s mut PodSet> {
    let labels = [
        (CLUSTER, cluster.to_string()),
        ("ray.io/identifier", format!("{cluster}-{node_type}")),
        ("ray.io/node-type", node_type.into()),
        ("ray.io/group", group.into()),
        ("ray.io/is-ray-node", "yes".into()),
        ("app.kubernetes.io/name", "kuberay".into()),
        ("app.kubernetes.io/created-by", "kuberay-operator".into()),
    ];
    let name = if node_type == "head" { node_type } else { group };
    let set = sets.add_labelled(name, count, template, Owner::Replicas, &labels)?;
    // A Terminating pod still counts towards its group.
    set.management.waits_until_gone = true;
    set.management.own_labels = vec![CLUSTER, "ray.io/identifier"];
    if let Some(ray) = set.spec.containers.first_mut() {
        ray.probes.readiness.get_or_insert(READINESS);
        ray.probes.liveness.get_or_insert(LIVENESS);
    }
    Some(set)
}
