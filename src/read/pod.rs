//! A pod or a pod template.

use super::labels::{node_terms, selector, tolerations};
use crate::base::time::{NEVER, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, INT32, Int, POSITIVE, Quantity, Text};
use crate::model::{
    Amounts, Container, GPU_NAME, Labels, NodeRules, Operator, PodSpec, PodTerm, Probe, Probes, Requirement, Restart,
    Selector, Spread, Taint, WHOLE_GPU, in_thousandths,
};
use std::collections::BTreeMap;

/// The cluster's objects that complete a pod when it is created.
#[derive(Default)]
pub struct Surroundings {
    /// By name: the value, and whether it never preempts. The global default has an empty name too.
    priorities: BTreeMap<String, (i64, bool)>,
    overheads: BTreeMap<String, Amounts>,
    services: Vec<(Option<String>, Labels)>,
}

impl Surroundings {
    pub fn read(field: &Field) -> Self {
        let mut found = Self::default();
        found.priorities.insert("system-cluster-critical".into(), (2_000_000_000, false));
        found.priorities.insert("system-node-critical".into(), (2_000_001_000, false));
        for object in field.objects(|kind| matches!(kind, Some("PriorityClass" | "RuntimeClass" | "Service"))) {
            let name = object.at("metadata.name").text();
            if object.kind() == "PriorityClass" {
                let class = (object.get("value").need(INT32), object.get("preemptionPolicy").text() == "Never");
                if object.get("globalDefault").or(crate::doc::format::Flag, false) {
                    found.priorities.insert(String::new(), class);
                }
                found.priorities.insert(name, class);
            } else if object.kind() == "RuntimeClass" {
                object.not_simulated("scheduling", "give the pods its node selector and tolerations");
                found.overheads.insert(name, amounts(&object.at("overhead.podFixed")));
            } else {
                found.services.push((object.at("metadata.namespace").opt(Text), object.at("spec.selector").text_map()));
            }
        }
        found
    }

    /// Adds the selectors of the Services in front of a pod to what it is spread by.
    pub fn add_services(&self, spec: &mut PodSpec) {
        for (namespace, labels) in self.services.iter().filter(|service| !service.1.is_empty()) {
            let selector = Selector::of(labels);
            if spec.in_namespace(namespace.as_deref()) && selector.matches(&spec.labels) {
                spec.siblings.get_or_insert_default().0.extend(selector.0);
            }
        }
    }
}

pub fn amounts(field: &Field) -> Amounts {
    field.entries().into_iter().filter_map(|(name, value)| amount(name, &value)).collect()
}

/// It stops above what any node has, so that sums of amounts cannot overflow.
pub fn amount(name: &str, field: &Field) -> Option<(String, i64)> {
    // In braces, `cpu: 0,5` leaves a key `5` with no value, and `cpu:1` a key `cpu:1`.
    if field.is_written() && !field.exists() && (name.starts_with(char::is_numeric) || name.contains([':', ' ', '='])) {
        field.invalid("has no value; write a decimal point, not a comma, and a colon and a space after each name");
    }
    let quantity = field.opt(Quantity)?;
    let amount = if in_thousandths(name) { quantity.milli() } else { quantity.units() };
    Some((name.into(), amount.min(WHOLE_GPU << 42)))
}

/// A missing request takes the limit.
pub fn requests_and_limits(field: &Field) -> (Amounts, Amounts) {
    let limits = amounts(&field.get("limits"));
    let mut requests = limits.clone();
    requests.extend(amounts(&field.get("requests")));
    if requests.get(GPU_NAME).is_some_and(|&gpus| gpus > WHOLE_GPU && gpus % WHOLE_GPU != 0) {
        field.invalid(format!("asks for a fraction above one of {GPU_NAME}; write whole GPUs, or a share of one"));
    }
    if let Some((name, _)) = limits.iter().find(|&(name, &limit)| requests[name] > limit && limit > 0) {
        field.warn("trap", format!("the request of {name} is above its limit; the API server refuses such a pod"));
    }
    (requests, limits)
}

/// A scenario's `pods:`.
pub fn bare_pod(field: &Field, workload: &str) -> PodSpec {
    let (requests, limits) = requests_and_limits(field);
    let (name, image) = ("main".into(), format!("workload {workload}"));
    let mut spec = PodSpec {
        labels: field.get("labels").text_map(),
        containers: vec![Container { name, image, requests, limits, probes: Probes::IDEAL, ..Container::default() }],
        scheduler: field.get("schedulerName").text(),
        bare: true,
        ..PodSpec::default()
    };
    placement(field, &mut spec);
    spec
}

/// A pod with this `metadata` and this `spec`.
pub fn pod(metadata: &Field, field: &Field, surroundings: &Surroundings) -> PodSpec {
    let (own_requests, own_limits) = requests_and_limits(&field.get("resources"));
    let (containers, init_containers) = (field.get("containers").items(), field.get("initContainers").items());
    let mut spec = PodSpec {
        namespace: metadata.get("namespace").opt(Text),
        labels: metadata.get("labels").text_map(),
        containers: containers.iter().map(container).collect(),
        init_containers: init_containers.iter().map(container).collect(),
        overhead: overhead(field, surroundings),
        host_ports: host_ports(&containers),
        own_requests,
        own_limits,
        grace_period: field.get("terminationGracePeriodSeconds").opt(COUNT).map(|seconds| seconds as u64 * SECOND),
        scheduler: field.get("schedulerName").text(),
        restart: if field.get("restartPolicy").text() == "Never" { Restart::Never } else { Restart::InPlace },
        ..PodSpec::default()
    };
    let (class, written) = (field.get("priorityClassName"), field.get("priority").opt(INT32));
    let known = surroundings.priorities.get(&class.text()).copied();
    if known.is_none() && written.is_none() && !class.text().is_empty() {
        class.warn("missing-section", "names a PriorityClass that is not under cluster.objects, so the priority is 0");
    }
    spec.priority = written.or(known.map(|class| class.0)).unwrap_or(0);
    spec.never_preempts = known.is_some_and(|class| class.1) || field.get("preemptionPolicy").text() == "Never";
    placement(field, &mut spec);
    spec
}

/// Whether an exported pod has run its course, and holds nothing.
pub fn has_ended(object: &Field) -> bool {
    matches!(&*object.at("status.phase").text(), "Succeeded" | "Failed")
}

/// Whether it is a DaemonSet's pod or a static one, and so has no choice of node.
pub fn belongs_to_node(object: &Field) -> bool {
    let owners = object.at("metadata.ownerReferences").items();
    owners.iter().any(|owner| matches!(&*owner.get("kind").text(), "DaemonSet" | "Node"))
}

/// A pod that is already on its node. Only what bears on other pods is kept.
pub fn resident(object: &Field, surroundings: &Surroundings) -> PodSpec {
    let (metadata, field) = (object.get("metadata"), object.get("spec"));
    let (own_requests, _) = requests_and_limits(&field.get("resources"));
    let lean = |container: &Field| Container {
        requests: requests_and_limits(&container.get("resources")).0,
        sidecar: container.get("restartPolicy").text() == "Always",
        ..Container::default()
    };
    let (containers, labels) = (field.get("containers").items(), metadata.get("labels").text_map());
    PodSpec {
        namespace: metadata.get("namespace").opt(Text),
        containers: containers.iter().map(lean).collect(),
        init_containers: field.get("initContainers").items().iter().map(lean).collect(),
        overhead: overhead(&field, surroundings),
        own_requests,
        terms: pod_terms(&field.get("affinity"), &labels),
        host_ports: host_ports(&containers),
        labels,
        ..PodSpec::default()
    }
}

fn overhead(spec: &Field, surroundings: &Surroundings) -> Amounts {
    let of_class = surroundings.overheads.get(&spec.get("runtimeClassName").text());
    of_class.cloned().unwrap_or_else(|| amounts(&spec.get("overhead")))
}

fn host_ports(containers: &[Field]) -> Vec<(String, i64)> {
    let read = |port: Field| {
        let number = port.get("hostPort").opt(COUNT).filter(|&number| number > 0)?;
        Some((port.get("protocol").or(Text, "TCP".into()), number))
    };
    containers.iter().flat_map(|container| container.get("ports").items()).filter_map(read).collect()
}

fn container(field: &Field) -> Container {
    let (requests, limits) = requests_and_limits(&field.get("resources"));
    let mut image = field.get("image").text();
    if !image.rsplit('/').next().is_some_and(|last| last.contains(':')) {
        image.push_str(":latest");
    }
    let policy = field.get("imagePullPolicy").opt(Text);
    let restarts = |policy: &Field| {
        policy.get("resourceName").text() == "cpu" && policy.get("restartPolicy").text() == "RestartContainer"
    };
    let [startup, readiness, liveness] =
        ["startupProbe", "readinessProbe", "livenessProbe"].map(|key| probe(&field.get(key)));
    Container {
        name: field.get("name").text(),
        always_pull: policy.map_or(image.ends_with(":latest"), |policy| policy == "Always"),
        image,
        requests,
        limits,
        sidecar: field.get("restartPolicy").text() == "Always",
        restarts_on_cpu_resize: field.get("resizePolicy").items().iter().any(restarts),
        probes: Probes { startup, readiness, liveness },
    }
}

pub fn probe(field: &Field) -> Option<Probe> {
    // The API server reads a zero as the default.
    let or = |key, default| Some(field.get(key).or(COUNT, default)).filter(|&value| value > 0).unwrap_or(default);
    field.exists().then(|| Probe {
        delay: or("initialDelaySeconds", 0) as Time * SECOND,
        period: or("periodSeconds", 10) as Time * SECOND,
        failures: or("failureThreshold", 3) as u32,
        successes: or("successThreshold", 1) as u32,
    })
}

pub fn node_rules(spec: &Field) -> NodeRules {
    let (required, preferred) = node_terms(&spec.at("affinity.nodeAffinity"));
    let selector = Selector::of(&spec.get("nodeSelector").text_map());
    NodeRules { selector, required, preferred, tolerations: tolerations(&spec.get("tolerations")) }
}

/// The keys of a pod's spec that say where it may go.
fn placement(field: &Field, spec: &mut PodSpec) {
    let (affinity, tolerated) = (field.get("affinity"), field.get("tolerations"));
    spec.rules = node_rules(field);
    let lost = Taint { key: "node.kubernetes.io/unreachable".into(), value: String::new(), effect: "NoExecute".into() };
    if let Some(index) = spec.rules.tolerations.iter().position(|toleration| toleration.tolerates(&lost)) {
        let seconds = tolerated.items()[index].get("tolerationSeconds").opt(Int(i64::MIN, i64::MAX));
        spec.eviction_delay = Some(seconds.map_or(NEVER, |seconds| (seconds.max(0) as Time).saturating_mul(SECOND)));
    }
    spec.spreads =
        field.get("topologySpreadConstraints").items().iter().map(|item| spread(item, &spec.labels)).collect();
    spec.terms = pod_terms(&affinity, &spec.labels);
}

fn pod_terms(affinity: &Field, labels: &Labels) -> Vec<PodTerm> {
    let mut found = Vec::new();
    for (key, anti) in [("podAffinity", false), ("podAntiAffinity", true)] {
        let terms = affinity.get(key);
        for item in terms.get("requiredDuringSchedulingIgnoredDuringExecution").items() {
            found.push(pod_term(&item, labels, anti, None));
        }
        for item in terms.get("preferredDuringSchedulingIgnoredDuringExecution").items() {
            let weight = Some(item.get("weight").need(Int(1, 100)));
            found.push(pod_term(&item.get("podAffinityTerm"), labels, anti, weight));
        }
    }
    found
}

/// The pods that a constraint or term is about, for a pod with `labels`.
fn selected_pods(field: &Field, labels: &Labels) -> Selector {
    let written = field.get("labelSelector");
    let mut selected = if written.exists() { selector(&written) } else { Selector::nothing() };
    for (keys, operator) in [("matchLabelKeys", Operator::In), ("mismatchLabelKeys", Operator::NotIn)] {
        for key in field.get(keys).texts() {
            selected.0.extend(labels.get(&key).map(|value| Requirement::new(&key, operator, &[value])));
        }
    }
    selected
}

pub fn spread(field: &Field, labels: &Labels) -> Spread {
    const POLICY: Choice = Choice(&["Honor", "Ignore"]);
    Spread {
        key: field.get("topologyKey").need(Text),
        max_skew: field.get("maxSkew").need(POSITIVE),
        min_domains: field.get("minDomains").or(POSITIVE, 1),
        required: field.get("whenUnsatisfiable").need(Choice(&["DoNotSchedule", "ScheduleAnyway"])) == "DoNotSchedule",
        selector: selected_pods(field, labels),
        ignores_affinity: field.get("nodeAffinityPolicy").or(POLICY, "Honor") == "Ignore",
        honors_taints: field.get("nodeTaintsPolicy").or(POLICY, "Ignore") == "Honor",
    }
}

fn pod_term(field: &Field, labels: &Labels, anti: bool, weight: Option<i64>) -> PodTerm {
    let any = field.get("namespaceSelector");
    if !selector(&any).0.is_empty() {
        any.warn("not-simulated", "is not simulated; it is taken to select every namespace");
    }
    let namespaces = (!any.exists()).then(|| field.get("namespaces").texts());
    PodTerm {
        key: field.get("topologyKey").need(Text),
        selector: selected_pods(field, labels),
        namespaces,
        anti,
        weight,
    }
}
