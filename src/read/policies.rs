//! LimitRanges, ResourceQuotas and PodDisruptionBudgets.

use super::devices::resource_of_class;
use super::labels::operator;
use super::{amount, amounts, name_of, selector};
use crate::base::text::quoted;
use crate::doc::Field;
use crate::doc::format::{Choice, Quantity, Text};
use crate::model::{
    Amounts, Bound, Counted, DisruptionBudget, LimitRange, Operator, Policies, Portion, Quota, Selector,
    SelectorRequirement,
};
use std::collections::BTreeSet;

const SCOPES: Choice = Choice(&[
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
]);

/// Reads those of the objects that are such policies.
pub fn policies(objects: &[Field]) -> Policies {
    let (mut found, mut namespaces) = (Policies::default(), BTreeSet::new());
    for object in objects {
        match object.kind() {
            "LimitRange" => found
                .limit_ranges
                .extend(object.at("spec.limits").items().iter().filter_map(|item| range(object, item))),
            "ResourceQuota" => found.quotas.extend(quotas(object)),
            "PodDisruptionBudget" => found.budgets.push(budget(object)),
            "Namespace" => {
                let object = object.unlisted();
                found.namespaces.insert(object.at("metadata.name").text(), object.at("metadata.labels").text_map());
                continue;
            }
            _ => continue,
        }
        namespaces.extend(namespace_of(object));
    }
    Policies { span_namespaces: namespaces.len() > 1, ..found }
}

pub fn namespace_of(object: &Field) -> Option<String> {
    object.at("metadata.namespace").opt(Text)
}

fn range(object: &Field, item: &Field) -> Option<LimitRange> {
    item.warn_of_misspelt(&["type", "min", "max", "default", "defaultRequest", "maxLimitRequestRatio"]);
    let kind = item.get("type").need(Choice(&["Container", "Pod", "PersistentVolumeClaim"]));
    let [min, max, default, default_request] =
        ["min", "max", "default", "defaultRequest"].map(|key| amounts(&item.get(key)));
    // A missing default limit is the maximum. A missing default request is the default limit, or else the minimum.
    let default_limits: Amounts = max.clone().into_iter().chain(default).collect();
    let default_requests = min.clone().into_iter().chain(default_limits.clone()).chain(default_request).collect();
    let ratio = |(name, field): (&str, Field)| Some((name.to_string(), field.opt(Quantity)?.milli() as f64 / 1000.0));
    let is_of_pods = kind == "Pod";
    (kind != "PersistentVolumeClaim").then(|| LimitRange {
        name: name_of(object),
        namespace: namespace_of(object),
        is_of_pods,
        default_requests,
        default_limits: if is_of_pods { Amounts::new() } else { default_limits },
        min,
        max,
        max_ratios: item.get("maxLimitRequestRatio").entries().into_iter().filter_map(ratio).collect(),
    })
}

fn quotas(object: &Field) -> Vec<Quota> {
    let spec = object.get("spec");
    spec.warn_of_misspelt(&["hard", "scopes", "scopeSelector"]);
    let named = spec
        .get("scopes")
        .items()
        .into_iter()
        .map(|scope| SelectorRequirement::new(scope.need(SCOPES), Operator::Exists, &[]));
    let selected = spec.at("scopeSelector.matchExpressions").items().into_iter().map(|item| SelectorRequirement {
        key: item.get("scopeName").need(SCOPES).into(),
        operator: operator(&item.get("operator")),
        values: item.get("values").texts(),
    });
    let scopes: Vec<SelectorRequirement> = named.chain(selected).collect();
    let quota = |(key, field): (&str, Field)| {
        let counts = counted(key, &field)?;
        let (_, hard) = match &counts {
            Counted::Pods => amount("pods", &field)?,
            Counted::Requests(name) | Counted::Limits(name) | Counted::Claims(name) => amount(name, &field)?,
        };
        let (name, namespace) = (name_of(object), namespace_of(object));
        Some(Quota { name, namespace, key: key.into(), counts, hard, scopes: scopes.clone() })
    };
    spec.get("hard").entries().into_iter().filter_map(quota).collect()
}

/// None for a key that limits no pods, such as one for Secrets or storage.
fn counted(key: &str, field: &Field) -> Option<Counted> {
    let counts_workloads =
        ["job", "deployments", "statefulsets", "replicasets", "ray", "appwrappers", "leaderworkersets"];
    match (key, key.split_once('.')) {
        ("pods" | "count/pods", _) => Some(Counted::Pods),
        ("cpu" | "memory" | "ephemeral-storage", _) => Some(Counted::Requests(key.into())),
        (_, Some(("requests", resource))) => (resource != "storage").then(|| Counted::Requests(resource.into())),
        (_, Some(("limits", resource))) => (!resource.contains('/')).then(|| Counted::Limits(resource.into())),
        _ if key.starts_with("hugepages-") => Some(Counted::Requests(key.into())),
        _ if key.starts_with("count/") && counts_workloads.iter().any(|kind| key.contains(kind)) => {
            field.unsimulated(key, "is not simulated; any number of these objects can be made");
            None
        }
        _ => {
            Some(Counted::Claims(resource_of_class(key.strip_suffix(".deviceclass.resource.k8s.io/devices")?)?.into()))
        }
    }
}

fn budget(object: &Field) -> DisruptionBudget {
    let spec = object.get("spec");
    spec.warn_of_misspelt(&["minAvailable", "maxUnavailable", "selector", "unhealthyPodEvictionPolicy"]);
    let bound = match [portion(&spec.get("minAvailable")), portion(&spec.get("maxUnavailable"))] {
        [Some(least), None] => Bound::MinAvailable(least),
        [None, Some(most)] => Bound::MaxUnavailable(most),
        // With neither, its controller expects no pods, and so allows no disruption.
        [None, None] => Bound::MaxUnavailable(Portion::Pods(0)),
        [Some(least), Some(_)] => {
            spec.get("maxUnavailable").invalid("stands beside minAvailable; keep one of the two");
            Bound::MinAvailable(least)
        }
    };
    let policy =
        spec.get("unhealthyPodEvictionPolicy").or(Choice(&["IfHealthyBudget", "AlwaysAllow"]), "IfHealthyBudget");
    let written = spec.get("selector");
    DisruptionBudget {
        name: name_of(object),
        namespace: namespace_of(object),
        selector: if written.exists() { selector(&written) } else { Selector::nothing() },
        bound,
        lets_unready_go: policy == "AlwaysAllow",
    }
}

fn portion(field: &Field) -> Option<Portion> {
    let text = field.opt(Text)?;
    let portion = match text.strip_suffix('%') {
        Some(percent) => percent.parse().ok().filter(|&percent| percent <= 100).map(Portion::Percent),
        None => text.parse().ok().map(Portion::Pods),
    };
    if portion.is_none() {
        field.invalid(format!(
            "{} is no number of pods; write a count such as 1, or a share such as 25%",
            quoted(&text)
        ));
    }
    portion
}
