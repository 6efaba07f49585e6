//! A pod or a pod template.

use super::devices::Devices;
use super::evictability;
use super::groups::{KAI_CLASSES, KAI_SCHEDULER, claim_gpu_fraction};
use super::labels::{node_terms, selector, tolerations};
use super::namespaces::Namespaces;
use crate::base::time::{NEVER, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, Flag, INT32, Int, POSITIVE, Quantity, Text};
use crate::model::{
    Amounts, Container, ExitCodes, GPU_NAME, Labels, NodeRules, Operator, PodSpec, PodTerm, Probe, Probes, Restart,
    RestartRule, Selector, SelectorRequirement, Spread, Taint, WHOLE_GPU, in_thousandths,
};
use std::collections::BTreeMap;

/// The cluster's objects that complete a pod when it is created.
#[derive(Default)]
pub struct Surroundings {
    /// By name: the value, and whether it never preempts.
    priorities: BTreeMap<String, (i64, bool)>,
    default_priority_class: String,
    runtime_classes: BTreeMap<String, RuntimeClass>,
    pub devices: Devices,
    namespaces: Namespaces,
    services: Vec<(Option<String>, Labels)>,
}

/// What a RuntimeClass adds to its pods.
struct RuntimeClass {
    overhead: Amounts,
    /// Only its selector and tolerations.
    rules: NodeRules,
}

impl Surroundings {
    pub fn read(objects: &[Field]) -> Self {
        let mut found =
            Self { devices: Devices::read(objects), namespaces: Namespaces::read(objects), ..Self::default() };
        found.priorities.insert("system-cluster-critical".into(), (2_000_000_000, false));
        found.priorities.insert("system-node-critical".into(), (2_000_001_000, false));
        for object in
            objects.iter().filter(|object| matches!(object.kind(), "PriorityClass" | "RuntimeClass" | "Service"))
        {
            let name = object.at("metadata.name").text();
            if object.kind() == "PriorityClass" {
                let class = (object.get("value").need(INT32), object.get("preemptionPolicy").text() == "Never");
                if object.get("globalDefault").or(Flag, false) {
                    found.default_priority_class = name.clone();
                }
                found.priorities.insert(name, class);
            } else if object.kind() == "RuntimeClass" {
                let (overhead, rules) =
                    (amounts(&object.at("overhead.podFixed")), node_rules(&object.get("scheduling")));
                found.runtime_classes.insert(name, RuntimeClass { overhead, rules });
            } else {
                found.services.push((object.at("metadata.namespace").opt(Text), object.at("spec.selector").text_map()));
            }
        }
        found
    }

    pub fn priority_of(&self, class: &str) -> Option<i64> {
        self.priorities.get(class).map(|class| class.0)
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
pub fn bare_pod(field: &Field, workload: &str, surroundings: &Surroundings) -> PodSpec {
    let (requests, limits) = requests_and_limits(field);
    let (name, image) = ("main".into(), format!("workload {workload}"));
    let mut spec = PodSpec {
        labels: field.get("labels").text_map(),
        containers: vec![Container { name, image, requests, limits, probes: Probes::IDEAL, ..Container::default() }],
        scheduler: field.get("schedulerName").text(),
        evictability: evictability::of_bare_pod(field),
        bare: true,
        ..PodSpec::default()
    };
    placement(field, &surroundings.namespaces, &mut spec);
    spec
}

/// A pod with this `metadata` and this `spec`.
pub fn pod(metadata: &Field, field: &Field, surroundings: &Surroundings) -> PodSpec {
    labelled_pod(metadata, field, surroundings, Labels::new())
}

/// The same, with the `labels` that its owner gives it.
pub fn labelled_pod(metadata: &Field, field: &Field, surroundings: &Surroundings, mut labels: Labels) -> PodSpec {
    labels.extend(metadata.get("labels").text_map());
    let (own_requests, own_limits) = requests_and_limits(&field.get("resources"));
    let runtime_class = surroundings.runtime_classes.get(&field.get("runtimeClassName").text());
    let (containers, init_containers) = (field.get("containers").items(), field.get("initContainers").items());
    let mut spec = PodSpec {
        namespace: metadata.get("namespace").opt(Text),
        labels,
        containers: containers.iter().map(container).collect(),
        init_containers: init_containers.iter().map(container).collect(),
        overhead: runtime_class.map_or_else(|| amounts(&field.get("overhead")), |class| class.overhead.clone()),
        host_ports: host_ports(field, &containers, &init_containers),
        is_terminating: field.get("activeDeadlineSeconds").exists(),
        own_requests,
        own_limits,
        evictability: evictability::of_pod(metadata, field),
        grace_period: field.get("terminationGracePeriodSeconds").opt(COUNT).map(|seconds| seconds as u64 * SECOND),
        scheduler: field.get("schedulerName").text(),
        restart: if field.get("restartPolicy").text() == "Never" { Restart::Never } else { Restart::InPlace },
        ..PodSpec::default()
    };
    follow_main_container(&containers, &mut spec);
    let (class, written) = (field.get("priorityClassName"), field.get("priority").opt(INT32));
    spec.priority_class =
        class.opt(Text).filter(|name| !name.is_empty()).unwrap_or_else(|| surroundings.default_priority_class.clone());
    let installed = KAI_CLASSES.iter().find(|class| spec.scheduler == KAI_SCHEDULER && class.0 == spec.priority_class);
    let known = surroundings.priorities.get(&spec.priority_class).copied().or(installed.map(|class| (class.1, false)));
    if known.is_none() && written.is_none() && !class.text().is_empty() {
        class.warn("missing-section", "names a PriorityClass that is not under cluster.objects, so the priority is 0");
    }
    spec.priority = written.or(known.map(|class| class.0)).unwrap_or(0);
    spec.never_preempts = known.is_some_and(|class| class.1) || field.get("preemptionPolicy").text() == "Never";
    // A pod's own limit stands in for its request only where no container asks for that resource.
    let stated = amounts(&field.at("resources.requests"));
    for name in spec.own_limits.keys().filter(|name| !stated.contains_key(*name)) {
        if spec.all_containers().any(|container| container.requests.contains_key(name)) {
            spec.own_requests.remove(name);
        }
    }
    spec.claimed = surroundings.devices.claimed(field, spec.namespace.as_deref());
    claim_gpu_fraction(metadata, &mut spec);
    placement(field, &surroundings.namespaces, &mut spec);
    if let Some(RuntimeClass { rules, .. }) = runtime_class {
        spec.rules.selector.0.extend_from_slice(&rules.selector.0);
        spec.rules.tolerations.extend_from_slice(&rules.tolerations);
    }
    spec
}

/// A container's own `restartPolicy` and `restartPolicyRules` win over its pod's policy.
fn follow_main_container(containers: &[Field], spec: &mut PodSpec) {
    let name = spec.main_container().map(|main| main.name.clone());
    let Some(main) = containers.iter().find(|container| Some(container.get("name").text()) == name) else { return };
    if let Some(policy) = main.get("restartPolicy").opt(Choice(&["Always", "OnFailure", "Never"])) {
        spec.restart = if policy == "Never" { Restart::Never } else { Restart::InPlace };
    }
    for rule in main.get("restartPolicyRules").items() {
        let whole_pod = rule.get("action").need(Choice(&["Restart", "RestartAllContainers"])) != "Restart";
        spec.restarts_after.push(RestartRule { codes: exit_codes(&rule.get("exitCodes")), whole_pod });
    }
}

/// An `operator` and its `values`.
pub fn exit_codes(field: &Field) -> ExitCodes {
    let listed = field.get("values").items().iter().map(|value| value.need(INT32)).collect();
    ExitCodes { listed, all_but: field.get("operator").need(Choice(&["In", "NotIn"])) == "NotIn" }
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

/// Those of its containers and sidecars. On the host's network, every port is one.
fn host_ports(spec: &Field, containers: &[Field], init_containers: &[Field]) -> Vec<(String, i64)> {
    let is_on_host = spec.get("hostNetwork").or(Flag, false);
    let read = |port: Field| {
        let number_at = |key| port.get(key).opt(COUNT).filter(|&number| number > 0);
        let number = number_at("hostPort").or_else(|| is_on_host.then(|| number_at("containerPort"))?)?;
        Some((port.get("protocol").or(Text, "TCP".into()), number))
    };
    let sidecars = init_containers.iter().filter(|container| container.get("restartPolicy").text() == "Always");
    containers.iter().chain(sidecars).flat_map(|container| container.get("ports").items()).filter_map(read).collect()
}

pub fn container(field: &Field) -> Container {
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

fn node_rules(spec: &Field) -> NodeRules {
    let (required, preferred) = node_terms(&spec.at("affinity.nodeAffinity"));
    let selector = Selector::of(&spec.get("nodeSelector").text_map());
    NodeRules { selector, required, preferred, tolerations: tolerations(&spec.get("tolerations")) }
}

/// The keys of a pod's spec that say where it may go.
fn placement(field: &Field, namespaces: &Namespaces, spec: &mut PodSpec) {
    let (affinity, tolerated) = (field.get("affinity"), field.get("tolerations"));
    spec.rules = node_rules(field);
    let lost = Taint { key: "node.kubernetes.io/unreachable".into(), value: String::new(), effect: "NoExecute".into() };
    if let Some(index) = spec.rules.tolerations.iter().position(|toleration| toleration.tolerates(&lost)) {
        let seconds = tolerated.items()[index].get("tolerationSeconds").opt(Int(i64::MIN, i64::MAX));
        spec.eviction_delay = Some(seconds.map_or(NEVER, |seconds| (seconds.max(0) as Time).saturating_mul(SECOND)));
    }
    spec.spreads =
        field.get("topologySpreadConstraints").items().iter().map(|item| spread(item, &spec.labels)).collect();
    spec.terms = pod_terms(&affinity, &spec.labels, namespaces);
}

fn pod_terms(affinity: &Field, labels: &Labels, namespaces: &Namespaces) -> Vec<PodTerm> {
    let term = |field: &Field, anti, weight| PodTerm {
        key: field.get("topologyKey").need(Text),
        selector: selected_pods(field, labels),
        namespaces: namespaces.of_term(field),
        anti,
        weight,
    };
    let mut found = Vec::new();
    for (key, anti) in [("podAffinity", false), ("podAntiAffinity", true)] {
        let terms = affinity.get(key);
        for item in terms.get("requiredDuringSchedulingIgnoredDuringExecution").items() {
            found.push(term(&item, anti, None));
        }
        for item in terms.get("preferredDuringSchedulingIgnoredDuringExecution").items() {
            let weight = Some(item.get("weight").need(Int(1, 100)));
            found.push(term(&item.get("podAffinityTerm"), anti, weight));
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
            selected.0.extend(labels.get(&key).map(|value| SelectorRequirement::new(&key, operator, &[value])));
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
