//! A SchedulingShard, or the `config.yaml` that KAI's operator makes of one.

use crate::api::Kindless;
use crate::base::order::Arrange;
use crate::base::text::{quoted, suggest};
use crate::base::time::{MINUTE, Time};
use crate::doc::format::{COUNT, Choice, Flag, GoDuration, INT32, Text};
use crate::doc::{Field, Node};
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};

pub const SHARD: &str = "SchedulingShard";
pub const TIERS: &str = "KaiConfiguration";

/// `config.yaml` has the shape of Volcano's file, and is told from it by its plugins.
pub const FILE: Kindless = Kindless { likely_words: &["plugins"], ..Kindless::new(has_own_plugins) };

fn has_own_plugins(config: &Node) -> bool {
    let tiers = config.peek("tiers").map_or(&[][..], Node::items).iter();
    let mut names = tiers.filter_map(|tier| tier.peek("plugins")).flat_map(Node::items).filter_map(Node::name);
    names.any(|name| ["nodeplacement", "nodeavailability", "gpupack", "gpuspread", "resourcetype"].contains(&name))
}

const STRATEGY: Choice = Choice(&["binpack", "spread"]);
/// The plugins that are simulated both on and off.
const OPTIONAL: [&str; 7] =
    ["priority", "resourcetype", "podaffinity", "nodeplacement", "gpupack", "gpuspread", "gpusharingorder"];
/// Those that are simulated as on.
const FIXED: [&str; 5] = ["predicates", "proportion", "nodeavailability", "elastic", "topology"];
/// Those that change nothing that is simulated.
const IDLE: [&str; 10] = [
    "kubeflow",
    "ray",
    "subgrouporder",
    "taskorder",
    "nominatednode",
    "dynamicresources",
    "minruntime",
    "snapshot",
    "sg-nodelocalgreedy",
    "sg-multinodegang",
];

/// In their usual order.
#[derive(Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Allocate,
    Consolidation,
    Reclaim,
    Preempt,
    StaleGangEviction,
}

pub struct Config {
    pub actions: Vec<Action>,
    /// Those of [`OPTIONAL`] that are on.
    plugins: Vec<&'static str>,
    pub spreads_gpu_pods: bool,
    pub spreads_cpu_pods: bool,
    /// How many jobs consolidation looks at.
    pub most_moved: usize,
    /// None if a stale gang is never evicted.
    pub staleness: Option<Time>,
}

impl Config {
    /// With `spreads`, both strategies are `spread`.
    pub fn read(field: &Field, spreads: bool) -> Self {
        let has = |kind: &str| !field.objects(|other| other == Some(kind)).is_empty();
        if has(SHARD) || !has(TIERS) {
            return Self::from_shard(&field.configuration(SHARD).get("spec"), spreads);
        }
        let mut config = Self::from_tiers(&field.configuration(TIERS));
        if spreads {
            (config.spreads_gpu_pods, config.spreads_cpu_pods) = (true, true);
            config.actions.retain(|&action| action != Action::Consolidation);
            config.plugins.retain(|&plugin| plugin != "gpusharingorder");
            config.plugins.push("gpuspread");
        }
        config
    }

    fn from_shard(spec: &Field, spreads: bool) -> Self {
        let [gpu, cpu] = ["gpu", "cpu"]
            .map(|key| spec.get("placementStrategy").get(key).or(STRATEGY, "binpack") == "spread" || spreads);
        spec.warn_of_misspelt(&["placementStrategy", "plugins", "actions", "minRuntime"]);
        spec.not_simulated("queueDepthPerAction", "every waiting job is tried");
        spec.not_simulated("usageDBConfig", "fair shares take no account of past use");
        spec.not_simulated("partitionLabelValue", "the shard has all nodes");
        ["minRuntime.preemptMinRuntime", "minRuntime.reclaimMinRuntime"]
            .into_iter()
            .for_each(|path| refuse_min_runtime(&spec.at(path)));
        let (plugins, actions) = (spec.get("plugins"), spec.get("actions"));
        for (name, plugin) in plugins.other_keys(|name| OPTIONAL.contains(&name) || IDLE.contains(&name)) {
            if plugin.get("enabled").or(Flag, true) != FIXED.contains(&name) {
                plugin.unsimulated(name, "is not simulated with this value of `enabled`");
            }
        }
        actions.ignoring_others(<Action as VariantNames>::VARIANTS);
        let is_usual = |name: &str| match name {
            "gpuspread" => gpu,
            "gpupack" | "gpusharingorder" => !gpu,
            _ => true,
        };
        let mut enabled = Vec::new();
        for (&action, priority) in <Action as VariantArray>::VARIANTS.iter().zip([500, 400, 300, 200, 100]) {
            let field = actions.get(action.into());
            if field.get("enabled").or(Flag, action != Action::Consolidation || !(gpu || cpu)) {
                enabled.push((-field.unlisted().get("priority").or(INT32, priority), action));
            }
        }
        enabled.arrange_by_key(|entry| entry.0);
        let (args, placement) = (spec.get("args"), plugins.unlisted().at("nodeplacement.arguments"));
        let overridden = |key, usual| placement.get(key).opt(STRATEGY).map_or(usual, |strategy| strategy == "spread");
        let moved = args
            .get("max-consolidation-preemptees")
            .text()
            .parse::<i64>()
            .map_or(16, |most| if most < 0 { COUNT.1 } else { most });
        Self {
            actions: enabled.into_iter().map(|entry| entry.1).collect(),
            plugins: OPTIONAL
                .into_iter()
                .filter(|name| plugins.get(name).get("enabled").or(Flag, is_usual(name)))
                .collect(),
            spreads_gpu_pods: overridden("gpu", gpu),
            spreads_cpu_pods: overridden("cpu", cpu),
            most_moved: moved as usize,
            staleness: Time::try_from(args.get("default-staleness-grace-period").or(GoDuration, MINUTE as i64)).ok(),
        }
        .checked(&actions)
    }

    fn from_tiers(field: &Field) -> Self {
        field.not_simulated("queueDepthPerAction", "every waiting job is tried");
        field.not_simulated("usageDBConfig", "fair shares take no account of past use");
        let (written, mut actions) = (field.get("actions"), Vec::new());
        for name in written.need(Text).split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let refuse = |_| {
                written.invalid(format!(
                    "{} is no action; {}",
                    quoted(name),
                    suggest(name, <Action as VariantNames>::VARIANTS.iter().copied())
                ))
            };
            actions.extend(name.parse::<Action>().map_err(refuse));
        }
        let plugins: Vec<Field> =
            field.get("tiers").items().iter().flat_map(|tier| tier.get("plugins").items()).collect();
        let find = |name: &str| plugins.iter().find(|plugin| plugin.get("name").text() == name);
        for name in plugins.iter().map(|plugin| plugin.get("name")) {
            if !OPTIONAL.iter().chain(&FIXED).chain(&IDLE).any(|known| *known == name.text()) {
                name.unsimulated(&name.text(), format!("the plugin {} is not simulated", quoted(&name.text())));
            }
        }
        for key in ["defaultPreemptMinRuntime", "defaultReclaimMinRuntime"] {
            find("minruntime").into_iter().for_each(|plugin| refuse_min_runtime(&plugin.get("arguments").get(key)));
        }
        let spreads = |key| {
            find("nodeplacement")
                .is_some_and(|plugin| plugin.get("arguments").get(key).or(STRATEGY, "binpack") == "spread")
        };
        Self {
            actions,
            plugins: OPTIONAL.into_iter().filter(|name| find(name).is_some()).collect(),
            spreads_gpu_pods: spreads("gpu"),
            spreads_cpu_pods: spreads("cpu"),
            most_moved: 16,
            staleness: Some(MINUTE),
        }
        .checked(&written)
    }

    fn checked(self, actions: &Field) -> Self {
        if !self.actions.contains(&Action::Allocate) {
            actions.invalid("lack allocate, so no pod would be placed; add it");
        }
        self
    }

    pub fn has(&self, plugin: &str) -> bool {
        self.plugins.contains(&plugin)
    }

    pub fn describe(&self) -> String {
        let actions: Vec<&str> = self.actions.iter().map(|&action| action.into()).collect();
        let [gpu, cpu] =
            [self.spreads_gpu_pods, self.spreads_cpu_pods].map(|spreads| if spreads { "spreads" } else { "packs" });
        format!("KAI runs {}. It {gpu} pods with GPUs, and {cpu} those without.", actions.join(", "))
    }
}

pub fn refuse_min_runtime(field: &Field) {
    if field.unlisted().opt(GoDuration).is_some_and(|time| time > 0) {
        field.unsimulated("minRuntime", "is not simulated; a job can be evicted as soon as it has started");
    }
}
