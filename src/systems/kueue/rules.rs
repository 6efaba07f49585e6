//! What makes Kueue refuse its Configuration, beside the values that `config` reads.

use crate::base::text::{quoted, suggest};
use crate::doc::format::{Choice, Flag, GoDuration, Int, POSITIVE, Text, WEIGHT};
use crate::doc::{Field, ProblemKind};
use crate::model::Labels;
use crate::read::selector;
use regex_lite::Regex;

const SECTIONS: &[&str] = &[
    "apiVersion",
    "kind",
    "namespace",
    "manageJobsWithoutQueueName",
    "managedJobsNamespaceSelector",
    "internalCertManagement",
    "waitForPodsReady",
    "clientConnection",
    "integrations",
    "multiKueue",
    "fairSharing",
    "admissionFairSharing",
    "resources",
    "featureGates",
    "objectRetentionPolicies",
    "visibilityServer",
    "webhook",
    "leaderElection",
    "metrics",
    "health",
    "pprofBindAddress",
    "controller",
    "tls",
];
const WAIT_KEYS: &[&str] = &["timeout", "recoveryTimeout", "unscheduledTimeout", "blockAdmission", "requeuingStrategy"];
const FRAMEWORKS: &[&str] = &[
    "batch/job",
    "pod",
    "deployment",
    "statefulset",
    "jobset.x-k8s.io/jobset",
    "workload.codeflare.dev/appwrapper",
    "leaderworkerset.x-k8s.io/leaderworkerset",
    "kubeflow.org/jaxjob",
    "kubeflow.org/mpijob",
    "kubeflow.org/paddlejob",
    "kubeflow.org/pytorchjob",
    "kubeflow.org/tfjob",
    "kubeflow.org/xgboostjob",
    "trainer.kubeflow.org/trainjob",
    "ray.io/raycluster",
    "ray.io/rayjob",
    "ray.io/rayservice",
    "sparkoperator.k8s.io/sparkapplication",
];
pub const SHARES: [&str; 2] = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"];

/// `old` is for v1beta1.
pub fn check(config: &Field, old: bool) {
    let with = |keys: &[&'static str], old_key| [keys, if old { std::slice::from_ref(old_key) } else { &[] }].concat();
    config.only(&with(SECTIONS, &"queueVisibility"));
    config.get("waitForPodsReady").only(&with(WAIT_KEYS, &"enable"));
    config.at("waitForPodsReady.requeuingStrategy").only(&[
        "timestamp",
        "backoffLimitCount",
        "backoffBaseSeconds",
        "backoffMaxSeconds",
    ]);
    config.get("featureGates").warn_of_misspelt(&["DisableWaitForPodsReady", "WaitForPodsReadyUnscheduledTimeout"]);
    integrations(&config.get("integrations"), old);
    sharing(config, old);
    resources(&config.get("resources"));
    multi_kueue(&config.get("multiKueue"));
    for path in ["afterFinished", "afterDeactivatedByKueue"] {
        not_negative(&config.at("objectRetentionPolicies.workloads").get(path));
    }
    config.at("visibilityServer.bindPort").opt(Int(1, 65_535));
    let certificates = config.get("internalCertManagement");
    if certificates.get("enable").or(Flag, true) {
        spelled(&certificates.get("webhookServiceName"), "^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$", "a DNS label");
        spelled(
            &certificates.get("webhookSecretName"),
            r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
            "a DNS name",
        );
    }
    let managed = config.get("managedJobsNamespaceSelector");
    for namespace in ["kube-system".into(), config.get("namespace").or(Text, "kueue-system".into())] {
        if managed.exists()
            && selector(&managed).matches(&Labels::from([("kubernetes.io/metadata.name".into(), namespace.clone())]))
        {
            managed.invalid(format!("matches the namespace {namespace}, and must not"));
        }
    }
}

fn not_negative(field: &Field) {
    if field.opt(GoDuration).is_some_and(|nanos| nanos < 0) {
        field.invalid("is negative; write 0s or more");
    }
}

fn spelled(field: &Field, pattern: &str, what: &str) {
    if let Some(text) = field.opt(Text).filter(|text| Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text)))
    {
        field.invalid(format!("{} is not {what}", quoted(&text)));
    }
}

fn distinct<'a>(fields: impl IntoIterator<Item = Field<'a>>) {
    let mut seen = rustc_hash::FxHashSet::default();
    fields.into_iter().filter(|field| !seen.insert(field.text())).for_each(|field| field.invalid("is listed twice"));
}

fn kinds<'a>(names: Vec<Field<'a>>) {
    names.iter().for_each(|name| spelled(name, r"^[^.]*\.[^.]*\..*$", "of the form Kind.version.group"));
    distinct(names);
}

fn integrations(field: &Field, old: bool) {
    field.warn_of_misspelt(&["frameworks", "externalFrameworks"]);
    let frameworks = field.get("frameworks").items();
    for framework in frameworks.iter().filter(|framework| !FRAMEWORKS.contains(&&*framework.text())) {
        let message = format!(
            "{} is not supported; {}",
            quoted(&framework.text()),
            suggest(&framework.text(), FRAMEWORKS.iter().copied())
        );
        // Releases that knew only v1beta1 had frameworks that have since gone.
        if old { framework.warn("trap", message) } else { framework.refuse(ProblemKind::NotSupported, message) }
    }
    distinct(frameworks);
    kinds(field.get("externalFrameworks").items());
}

fn sharing(config: &Field, old: bool) {
    let strategies = config.at("fairSharing.preemptionStrategies");
    match &strategies.texts()[..] {
        [] if !old && config.get("fairSharing").exists() => strategies.missing("is required with fairSharing"),
        [] => {}
        [only] if SHARES.contains(&&**only) => {}
        both if both == SHARES => {}
        _ => strategies.refuse(
            ProblemKind::NotSupported,
            format!("must be one of {}, or both in that order", SHARES.join(" and ")),
        ),
    }
    let admission = config.get("admissionFairSharing");
    admission.only(&["usageHalfLifeTime", "usageSamplingInterval", "resourceWeights"]);
    not_negative(&admission.get("usageHalfLifeTime"));
    not_negative(&admission.get("usageSamplingInterval"));
    admission.get("resourceWeights").entries().iter().for_each(|(_, weight)| _ = weight.opt(WEIGHT));
}

fn resources(field: &Field) {
    field.only(&["excludeResourcePrefixes", "transformations", "deviceClassMappings", "quotaCheckStrategy"]);
    let strategy = field.get("quotaCheckStrategy");
    let ignores = strategy.opt(Choice(&["BlockUndeclared", "IgnoreUndeclared"])) == Some("IgnoreUndeclared");
    if ignores && !field.get("excludeResourcePrefixes").items().is_empty() {
        strategy.invalid("cannot be IgnoreUndeclared beside excludeResourcePrefixes");
    }
    let transformations = field.get("transformations").items();
    transformations.iter().for_each(|item| _ = item.get("strategy").opt(Choice(&["Retain", "Replace"])));
    distinct(transformations.iter().map(|item| item.get("input")));
    field.not_simulated("deviceClassMappings", "nor is it checked");
}

fn multi_kueue(field: &Field) {
    not_negative(&field.get("gcInterval"));
    not_negative(&field.get("workerLostTimeout"));
    spelled(&field.get("origin"), "^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$", "a label value");
    kinds(field.get("externalFrameworks").items().iter().map(|framework| framework.get("name")).collect());
    field.at("incrementalDispatcherConfig.stepSize").opt(POSITIVE);
    field.not_simulated("clusterProfile", "nor is it checked");
}
