//! Its flags: as a scenario writes them, or else as its Deployment passes them.

use super::expander::{Expander, Priorities};
use crate::base::text::{quoted, suggest};
use crate::base::time::{MINUTE, SECOND, Time};
use crate::doc::format::{COUNT, Duration, Flag, INT32, POSITIVE, SHARE, ScalarFormat, Text};
use crate::doc::{Field, Value};
use std::cell::RefCell;
use strum::VariantNames;

/// The flags that change results and are not simulated, each with its harmless value and what happens instead.
const UNSIMULATED: [(&str, &str, &str); 7] = [
    ("cores-total", "0:320000", "only each pool's `max` and max-nodes-total limit the cluster"),
    ("memory-total", "0:6400000", "only each pool's `max` and max-nodes-total limit the cluster"),
    ("gpu-total", "", "only each pool's `max` and max-nodes-total limit the cluster"),
    ("min-replica-count", "0", "a ReplicaSet of any size can lose a pod"),
    ("node-autoprovisioning-enabled", "false", "only the scenario's pools grow"),
    ("enable-provisioning-requests", "false", "nodes are bought for waiting pods alone"),
    ("enable-proactive-scaleup", "false", "nodes are bought for waiting pods alone"),
];

/// The flags that a scenario may have and that bear on no result. A Deployment may have any.
const HARMLESS: [&str; 12] = [
    "v",
    "stderrthreshold",
    "logtostderr",
    "cloud-provider",
    "namespace",
    "nodes",
    "node-group-auto-discovery",
    "leader-elect",
    "write-status-configmap",
    "enforce-node-group-min-size",
    "scale-down-delay-after-failure",
    "cordon-node-before-terminating",
];

pub struct Flags {
    pub scan_interval: Time,
    pub priority_cutoff: i64,
    pub new_pod_delay: Time,
    /// None for no limit.
    pub max_nodes: Option<u32>,
    pub max_nodes_per_scale_up: usize,
    pub max_provision_time: Time,
    pub balances_groups: bool,
    pub expanders: Vec<Expander>,
    pub priorities: Priorities,
    pub scales_down: bool,
    pub threshold: f64,
    pub gpu_threshold: f64,
    pub ignores_daemons: bool,
    pub skips_custom_controllers: bool,
    pub skips_system_pods: bool,
    pub skips_local_storage: bool,
    pub recheck_timeout: Time,
    pub unneeded_time: Time,
    pub unready_time: Time,
    pub delay_after_add: Time,
    pub delay_after_delete: Time,
    pub delays_are_local: bool,
    pub max_removals: usize,
    pub max_drains: usize,
    pub max_eviction_time: Time,
    pub max_termination_time: Time,
}

/// One argument of the Deployment's container.
struct Argument<'a> {
    name: String,
    value: String,
    field: Field<'a>,
}

/// The places where a flag can be given.
pub struct Sources<'a> {
    section: Field<'a>,
    arguments: Vec<Argument<'a>>,
    /// The flags that have been asked for.
    known: RefCell<Vec<&'static str>>,
}

fn arguments<'a>(deployment: &Field<'a>) -> Vec<Argument<'a>> {
    let (deployment, mut words) = (deployment.unlisted(), Vec::new());
    deployment.at("metadata.name").text();
    deployment.get("kind").text();
    for container in deployment.at("spec.template.spec.containers").items() {
        if container.get("image").text().contains("cluster-autoscaler") {
            for item in container.get("command").items().into_iter().chain(container.get("args").items()) {
                words.extend(item.text().split_whitespace().map(|word| (word.to_string(), item.clone())));
            }
        }
    }
    let argument = |(place, (word, field)): (usize, &(String, Field<'a>))| {
        let flag = word.strip_prefix('-')?.trim_start_matches('-');
        let following =
            words.get(place + 1).map(|next| &*next.0).filter(|next| !next.starts_with("--") && *next != "\\");
        let (name, value) = flag.split_once('=').unwrap_or((flag, following.unwrap_or("true")));
        Some(Argument { name: name.into(), value: value.trim_matches(['"', '\'']).into(), field: field.clone() })
    };
    words.iter().enumerate().filter_map(argument).collect()
}

impl<'a> Sources<'a> {
    pub fn new(section: &Field<'a>) -> Self {
        let deployments = section.get("deployment").objects(|kind| kind == Some("ClusterAutoscaler"));
        if deployments.len() != 1 && section.get("deployment").exists() {
            section.get("deployment").invalid("should hold one Deployment whose image is cluster-autoscaler");
        }
        Self {
            section: section.clone(),
            arguments: deployments.first().map(arguments).unwrap_or_default(),
            known: RefCell::default(),
        }
    }

    /// Its key in the scenario: under `flags` if there is such a map, unless it is written beside that.
    fn key(&self, name: &'static str) -> Field<'a> {
        let has = |key: &str| self.section.node().is_some_and(|node| node.peek(key).is_some());
        if has("flags") && !has(name) { self.section.get("flags").get(name) } else { self.section.get(name) }
    }

    fn argument(&self, name: &str) -> Option<&Argument<'a>> {
        self.arguments.iter().rfind(|argument| argument.name == name)
    }

    /// Where a flag is given, for a message.
    pub fn place(&self, name: &'static str) -> Field<'a> {
        self.argument(name)
            .filter(|_| !self.key(name).exists())
            .map_or_else(|| self.key(name), |argument| argument.field.clone())
    }

    fn get<F: ScalarFormat>(&self, name: &'static str, format: F, default: F::Value) -> F::Value {
        self.known.borrow_mut().push(name);
        let passed = self.argument(name).and_then(|Argument { value, field, .. }| {
            let parsed = format.parse(value, &field.node()?.holding(Value::Quoted(value.as_str().into())));
            parsed.map_err(|why| field.invalid(format!("gives --{name} the value {}, which {why}", quoted(value)))).ok()
        });
        self.key(name).or(format, passed.unwrap_or(default))
    }

    fn expanders(&self) -> Vec<Expander> {
        let parse = |word: &str| {
            let refusal = || {
                format!(
                    "{} is no expander that is simulated; {}",
                    quoted(word),
                    suggest(word, Expander::VARIANTS.iter().copied())
                )
            };
            word.parse().map_err(|_| self.place("expander").invalid(refusal())).ok()
        };
        self.get("expander", Text, "least-waste".into()).split(',').map(str::trim).filter_map(parse).collect()
    }

    /// `priorities` are the priority expander's.
    pub fn read(&self, priorities: Priorities) -> Flags {
        let time = |name, default| self.get(name, Duration, default);
        let flag = |name, default| self.get(name, Flag, default);
        // The older flag counts only where the newer one is not given.
        let bulk = if self.place("max-empty-bulk-delete").exists() {
            self.get("max-empty-bulk-delete", POSITIVE, 10)
        } else {
            10
        };
        let flags = Flags {
            scan_interval: time("scan-interval", 10 * SECOND),
            priority_cutoff: self.get("expendable-pods-priority-cutoff", INT32, -10),
            new_pod_delay: time("new-pod-scale-up-delay", 0),
            max_nodes: Some(self.get("max-nodes-total", COUNT, 0) as u32).filter(|&most| most > 0),
            max_nodes_per_scale_up: Some(self.get("max-nodes-per-scaleup", COUNT, 1000) as usize)
                .filter(|&most| most > 0)
                .unwrap_or(usize::MAX),
            max_provision_time: time("max-node-provision-time", 15 * MINUTE),
            balances_groups: flag("balance-similar-node-groups", false),
            expanders: self.expanders(),
            priorities,
            scales_down: flag("scale-down-enabled", true),
            threshold: self.get("scale-down-utilization-threshold", SHARE, 0.5),
            gpu_threshold: self.get("scale-down-gpu-utilization-threshold", SHARE, 0.5),
            ignores_daemons: flag("ignore-daemonsets-utilization", false),
            skips_custom_controllers: flag("skip-nodes-with-custom-controller-pods", true),
            skips_system_pods: flag("skip-nodes-with-system-pods", true),
            skips_local_storage: flag("skip-nodes-with-local-storage", true),
            recheck_timeout: time("unremovable-node-recheck-timeout", 5 * MINUTE),
            unneeded_time: time("scale-down-unneeded-time", 10 * MINUTE),
            unready_time: time("scale-down-unready-time", 20 * MINUTE),
            delay_after_add: time("scale-down-delay-after-add", 10 * MINUTE),
            delay_after_delete: time("scale-down-delay-after-delete", 0),
            delays_are_local: flag("scale-down-delay-type-local", false),
            max_removals: self.get("max-scale-down-parallelism", POSITIVE, bulk) as usize,
            max_drains: self.get("max-drain-parallelism", COUNT, 1) as usize,
            max_eviction_time: time("max-pod-eviction-time", 2 * MINUTE),
            max_termination_time: self.get("max-graceful-termination-sec", COUNT, 600) as Time * SECOND,
        };
        if flags.scan_interval < SECOND {
            self.place("scan-interval").invalid("is too short; write 1s or more");
        }
        self.check_the_rest();
        flags
    }

    fn check_the_rest(&self) {
        let unlisted = Self { section: self.section.unlisted(), arguments: Vec::new(), known: RefCell::default() };
        for (name, harmless, consequence) in UNSIMULATED {
            let value = unlisted.key(name).opt(Text).or_else(|| Some(self.argument(name)?.value.clone()));
            if value.is_some_and(|value| value != harmless) {
                self.place(name).unsimulated(name, format!("sets {name}, which is not simulated; {consequence}"));
            }
        }
        let mut known = self.known.borrow().clone();
        known.extend(UNSIMULATED.map(|flag| flag.0).into_iter().chain(HARMLESS).chain(["max-empty-bulk-delete"]));
        self.section.get("flags").only(&known);
        known.extend(["flags", "deployment", "priorities"]);
        self.section.only(&known);
    }
}
