//! Reads a HorizontalPodAutoscaler of any version, and the flags of the controller that runs it.

use super::damping::{Behavior, Policy, Rules, Select};
use super::recommend::{Target, Tolerance};
use super::{CpuMetric, Hpa};
use crate::base::text::quoted;
use crate::base::time::{MINUTE, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{Choice, Duration, Flag, Int, POSITIVE, Quantity, SHARE, Text, variant};
use crate::read::REPLICAS;

/// Those of `controllers.hpa`.
pub const KEYS: &[&str] = &[
    "autoscalers",
    "syncPeriod",
    "tolerance",
    "downscaleStabilization",
    "cpuInitializationPeriod",
    "initialReadinessDelay",
    "metricResolution",
    "configurableTolerance",
];
const USUAL_UTILIZATION: i64 = 80;
const DOUBLING: Policy = Policy { is_percent: true, value: 100, period: 15 * SECOND };
const FOUR_PODS: Policy = Policy { is_percent: false, value: 4, ..DOUBLING };

/// The flags of kube-controller-manager and metrics-server.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub sync_period: Time,
    pub metrics_window: Time,
    pub downscale_window: Time,
    pub initialization_period: Time,
    pub readiness_delay: Time,
    tolerance: f64,
    /// The feature gate `HPAConfigurableTolerance`.
    configurable_tolerance: bool,
}

impl Settings {
    pub fn read(section: &Field) -> Self {
        let period = |key| {
            let period = section.get(key).or(Duration, 15 * SECOND);
            if period < SECOND {
                section.get(key).invalid("should be at least 1s");
            }
            period.max(SECOND)
        };
        Self {
            sync_period: period("syncPeriod"),
            metrics_window: period("metricResolution"),
            downscale_window: section.get("downscaleStabilization").or(Duration, 5 * MINUTE),
            initialization_period: section.get("cpuInitializationPeriod").or(Duration, 5 * MINUTE),
            readiness_delay: section.get("initialReadinessDelay").or(Duration, 30 * SECOND),
            tolerance: section.get("tolerance").or(SHARE, 0.1),
            configurable_tolerance: section.get("configurableTolerance").or(Flag, false),
        }
    }

    fn tolerance_of(&self, rules: &Field) -> f64 {
        let field = rules.get("tolerance");
        if field.exists() && !self.configurable_tolerance {
            let message = "is dropped unless the gate HPAConfigurableTolerance is on, and it is off in Kubernetes 1.34; \
                if it is on in your cluster, set controllers.hpa.configurableTolerance";
            field.warn("trap", message);
        }
        let own = field.opt(Quantity).filter(|_| self.configurable_tolerance);
        own.map_or(self.tolerance, |tolerance| tolerance.milli() as f64 / 1000.0)
    }
}

impl Hpa {
    /// `main` names the container that boots and takes the traffic.
    pub fn read(object: &Field, settings: Settings, main: &str) -> Self {
        let spec = object.get("spec");
        spec.ignoring_others(&[
            "scaleTargetRef",
            "minReplicas",
            "maxReplicas",
            "metrics",
            "behavior",
            "targetCPUUtilizationPercentage",
        ]);
        let count = || Int(1, REPLICAS.1);
        let (min, max) = (spec.get("minReplicas").or(count(), 1), spec.get("maxReplicas").need(count()));
        if (1..min).contains(&max) {
            spec.get("maxReplicas").invalid(format!("must be at least minReplicas, which is {min}"));
        }
        let behavior = spec.get("behavior");
        behavior.ignoring_others(&["scaleUp", "scaleDown"]);
        let (up, down) = (behavior.get("scaleUp"), behavior.get("scaleDown"));
        let rules = Behavior {
            up: rules(&up, 0, &[FOUR_PODS, DOUBLING]),
            down: rules(&down, settings.downscale_window, &[DOUBLING]),
        };
        Self {
            settings,
            min: min as u32,
            max: max.max(min) as u32,
            metrics: metrics(object, main),
            behavior: behavior.exists().then_some(rules),
            tolerance: Tolerance { up: settings.tolerance_of(&up), down: settings.tolerance_of(&down) },
        }
    }
}

fn rules(field: &Field, window: Time, usual: &[Policy]) -> Rules {
    field.ignoring_others(&["stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance"]);
    let policy = |item: &Field| Policy {
        is_percent: item.get("type").need(Choice(&["Pods", "Percent"])) == "Percent",
        value: item.get("value").need(POSITIVE),
        period: item.get("periodSeconds").need(Int(1, 1800)) as Time * SECOND,
    };
    let policies: Vec<Policy> = field.get("policies").items().iter().map(policy).collect();
    Rules {
        window: field.get("stabilizationWindowSeconds").or(Int(0, 3600), (window / SECOND) as i64) as Time * SECOND,
        select: field.get("selectPolicy").or(variant(), Select::Max),
        policies: if policies.is_empty() { usual.to_vec() } else { policies },
    }
}

fn metrics(object: &Field, main: &str) -> Vec<CpuMetric> {
    // Version 1 of the API keeps what it has no field for in annotations.
    let annotations = object.unlisted().at("metadata.annotations");
    for key in ["autoscaling.alpha.kubernetes.io/metrics", "autoscaling.alpha.kubernetes.io/behavior"] {
        if annotations.get(key).exists() {
            let message = "is not simulated; save the object with kubectl get hpa.v2.autoscaling";
            annotations.get(key).unsimulated(key, message);
        }
    }
    let items = object.at("spec.metrics").items();
    if !items.is_empty() {
        return items.iter().filter_map(|item| metric(item, main)).collect();
    }
    let field = object.at("spec.targetCPUUtilizationPercentage");
    let is_v1 = object.unlisted().get("apiVersion").text().ends_with("/v1");
    let percent = if is_v1 || field.exists() { field.or(POSITIVE, USUAL_UTILIZATION) } else { USUAL_UTILIZATION };
    vec![CpuMetric { target: Target::Utilization(percent), of_container: false }]
}

fn metric(item: &Field, main: &str) -> Option<CpuMetric> {
    let kind = item.get("type").need(Choice(&["Resource", "ContainerResource", "Pods", "Object", "External"]));
    let source = item.get(match kind {
        "Resource" => "resource",
        "ContainerResource" => "containerResource",
        "Pods" => "pods",
        "Object" => "object",
        "External" => "external",
        _ => return None,
    });
    let of_container = kind == "ContainerResource";
    let names = ["name", "metric.name", "metricName"];
    let name = names.iter().find_map(|path| source.unlisted().at(path).opt(Text)).unwrap_or(kind.into());
    let container = if of_container { source.get("container").need(Text) } else { main.into() };
    if name != "cpu" || !kind.ends_with("Resource") {
        let message = "is not simulated, as only CPU is supplied; the autoscaler goes by its other metrics";
        item.unsimulated(&name, format!("the {kind} metric {} {message}", quoted(&name)));
        return None;
    } else if container != main {
        let message = format!("is not simulated, as only the container {} takes traffic", quoted(main));
        item.unsimulated(&container, format!("the CPU use of the container {} {message}", quoted(&container)));
        return None;
    }
    // The second of each pair is the spelling of v2beta1.
    let written = |paths: [&'static str; 2]| paths.into_iter().map(|path| source.at(path)).find(Field::exists);
    source.at("target.type").opt(Choice(&["Utilization", "AverageValue"]));
    let utilization = written(["target.averageUtilization", "targetAverageUtilization"]);
    let target = match (utilization, written(["target.averageValue", "targetAverageValue"])) {
        (Some(percent), None) => Target::Utilization(percent.opt(POSITIVE)?),
        (None, Some(value)) => match value.opt(Quantity)?.milli() {
            milli @ 1..=0xffff_ffff => Target::AverageValue(milli),
            _ => {
                value.invalid("should be a number of cores above zero, such as 400m");
                return None;
            }
        },
        _ => {
            source.get("target").invalid("needs exactly one of averageUtilization and averageValue");
            return None;
        }
    };
    Some(CpuMetric { target, of_container })
}
