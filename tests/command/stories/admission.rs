//! What the API server makes of a pod, what counts as a GPU, and what is refused as not simulated.

use super::*;

/// A Job of one pod with this `spec`, in the namespace `ml`.
fn manifest(spec: &str) -> String {
    format!("{{kind: Job, metadata: {{namespace: ml}}, spec: {{template: {{spec: {{{spec}}}}}}}}}")
}

fn asking(requests: &str) -> String {
    format!("containers: [{{name: a, resources: {{requests: {{{requests}}}}}}}]")
}

/// When each of three such jobs of an hour is ready. All come at time 0.
fn starts(cluster: &str, spec: &str) -> Vec<f64> {
    let jobs =
        format!("workloads: {{w: {{manifest: {}, arrivals: {{at: [0s], copies: 3}}, runtime: 1h}}}}", manifest(spec));
    let trace = trace(cluster, &jobs);
    ["w-0", "w-1", "w-2"].iter().flat_map(|job| trace.times(job, "ready")).collect()
}

fn object(kind: &str, namespace: &str, spec: &str) -> String {
    format!("{{kind: {kind}, metadata: {{name: o, namespace: {namespace}}}, spec: {{{spec}}}}}")
}

#[test]
fn limit_ranges_and_quotas_decide_when_a_pod_is_made() {
    let (at_once, two_then_one) = (&[0.0; 3][..], &[0.0, 0.0, 3600.0][..]);
    for (kind, namespace, spec, requests, expected) in [
        ("LimitRange", "ml", "limits: [{type: Container, default: {cpu: 3}}]", "", two_then_one),
        ("LimitRange", "web", "limits: [{type: Container, default: {cpu: 3}}]", "", at_once),
        ("LimitRange", "ml", "limits: [{type: Container, default: {cpu: 3}}]", "cpu: 1", at_once),
        ("LimitRange", "ml", "limits: [{type: Container, default: {cpu: 1}}]", "cpu: 2", &[]),
        ("LimitRange", "ml", "limits: [{type: Container, min: {cpu: 2}}]", "cpu: 1", &[]),
        ("ResourceQuota", "ml", "hard: {requests.cpu: 2}", "cpu: 1", two_then_one),
        ("ResourceQuota", "ml", "hard: {pods: 1}", "", &[0.0, 3600.0, 7200.0]),
        ("ResourceQuota", "ml", "hard: {pods: 1}, scopes: [BestEffort]", "cpu: 1", at_once),
        ("ResourceQuota", "ml", "hard: {limits.memory: 1Ti}", "cpu: 1", &[]),
    ] {
        let cluster = format!("pools: {{{POOL}}}, objects: {}", object(kind, namespace, spec));
        assert_eq!(starts(&cluster, &asking(requests)), expected, "{spec} in {namespace}, for {requests}");
    }
}

#[test]
fn a_pod_tolerates_the_taint_of_its_extended_resource_unless_that_plugin_is_off() {
    let pool = "pools: {a: {count: 1, allocatable: {cpu: 9, amd.com/gpu: 9}, taints: [{key: amd.com/gpu, effect: NoSchedule}]}}";
    let off = format!("{pool}, extendedResourceTolerations: false");
    let cases = [(pool, "amd.com/gpu: 1"), (pool, "cpu: 1"), (&off, "amd.com/gpu: 1")];
    assert_eq!(cases.map(|(cluster, requests)| starts(cluster, &asking(requests)).len()), [3, 0, 0]);
}

#[test]
fn a_drain_takes_only_the_pods_that_their_budget_can_spare() {
    for (bound, lost) in
        [("minAvailable: 4", 0), ("maxUnavailable: 1", 1), ("minAvailable: 26%", 2), ("minAvailable: 0", 4)]
    {
        let budget = object("PodDisruptionBudget", "ml", &format!("selector: {{}}, {bound}"));
        let cluster = format!("pools: {{{POOL}}}, objects: {budget}, outages: [{{at: 1h, for: 1h, drain: true}}]");
        let trace = trace(&cluster, "workloads: {w: {pods: {count: 4, requests: {cpu: 1}}}}");
        assert_eq!(trace.times("w-0", "pod_lost").len(), lost, "{bound}");
    }
}

const CLAIMING: &str = "containers: [{name: a}], resourceClaims: [{name: c, resourceClaimTemplateName: o}]";

fn claim(request: &str) -> String {
    let devices = format!("{{requests: [{{name: g, exactly: {{deviceClassName: gpu.nvidia.com, {request}}}}}]}}");
    object("ResourceClaimTemplate", "ml", &format!("spec: {{devices: {devices}}}"))
}

#[test]
fn accelerators_of_any_vendor_slices_and_claims_count_as_gpus() {
    for (resource, spec, hours) in [
        ("amd.com/gpu", asking("amd.com/gpu: 2"), 20.0),
        ("nvidia.com/mig-7g.80gb", asking("nvidia.com/mig-7g.80gb: 1"), 10.0),
        ("nvidia.com/mig-1g.10gb", asking("nvidia.com/mig-1g.10gb: 1"), 1.42),
        ("nvidia.com/gpu", CLAIMING.into(), 30.0),
    ] {
        let scenario = format!(
            "{{cluster: {{pools: {{a: {{count: 1, allocatable: {{{resource}: 4}}}}}}, objects: {}}}, \
             workloads: {{w: {{manifest: {}, runtime: 10h}}}}}}",
            claim("count: 3"),
            manifest(&spec)
        );
        let result = Sandbox::new().write("s.yaml", scenario).json("run s.yaml --replications 1");
        assert_eq!(result["variants"][0]["metrics"]["useful_gpu_hours"]["mean"], hours, "{resource}");
    }
}

fn shunning(namespaces: &str) -> String {
    format!(
        "containers: [{{name: a}}], affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: \
         [{{topologyKey: kubernetes.io/hostname, labelSelector: {{}}, namespaceSelector: {{matchLabels: {{{namespaces}}}}}}}]}}}}"
    )
}

#[test]
fn a_term_looks_in_the_namespaces_that_it_selects() {
    let cluster =
        format!("pools: {{{POOL}}}, objects: {{kind: Namespace, metadata: {{name: ml, labels: {{team: a}}}}}}");
    let selectors = ["team: a", "team: b", "kubernetes.io/metadata.name: ml", "kubernetes.io/metadata.name: web", ""];
    assert_eq!(selectors.map(|labels| starts(&cluster, &shunning(labels))[2]), [3600.0, 0.0, 3600.0, 0.0, 3600.0]);
}

#[test]
fn what_is_not_simulated_is_refused_by_name_until_it_is_ignored() {
    for (objects, spec, name) in [
        (String::new(), CLAIMING.into(), Some("resourceClaims")),
        (claim("allocationMode: All"), CLAIMING.into(), Some("resourceClaims")),
        (String::new(), shunning("team: a"), Some("namespaceSelector")),
        (object("Workflow", "ml", ""), asking(""), Some("Workflow")),
        (
            object("Database", "ml", "nodeSets: [{podTemplate: {containers: [{name: a}]}}]"),
            asking(""),
            Some("Database"),
        ),
        (object("ServingRuntime", "ml", "containers: [{name: a}]"), asking(""), None),
        (object("ScaledObject", "ml", "scaleTargetRef: {name: own}"), asking(""), Some("ScaledObject")),
        (object("ScaledObject", "ml", "scaleTargetRef: {name: other}"), asking(""), None),
    ] {
        let (sandbox, job) = (Sandbox::new(), manifest(&spec).replace("namespace: ml", "name: own"));
        sandbox.write("all.yaml", format!("{job}\n---\n{objects}"));
        // From a pipe, the scenario has only a copy of what was read.
        let piped = std::fs::File::open(sandbox.path("all.yaml")).unwrap();
        let scenarios =
            [sandbox.ok("init all.yaml").into_bytes(), sandbox.command("init -").stdin(piped).output().unwrap().stdout];
        for scenario in scenarios {
            let mut line = "run s.yaml --replications 1 --set horizon=1h".to_string();
            sandbox.write("s.yaml", scenario);
            if let Some(name) = name {
                assert!(sandbox.refusal(&line).contains(&format!("ignore: [{name}]")), "{name}");
                line += &format!(" --set ignore={name}");
            }
            sandbox.ok(&line);
        }
    }
}
