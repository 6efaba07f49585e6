//! A KubeSchedulerConfiguration.

use super::local::Local;
use super::{PLUGINS, Plugin};
use crate::base::text::{near_miss, nearest};
use crate::doc::Field;
use crate::doc::format::{COUNT, Int, Text};
use crate::model::Model;

pub const DEFAULT_NAME: &str = "default-scheduler";
/// The second kube-scheduler that the chart of scheduler-plugins installs. It has Coscheduling on.
pub const PLUGINS_SCHEDULER: &str = "scheduler-plugins-scheduler";
/// The plugin that places gangs. It scores no node.
pub const COSCHEDULING: &str = "Coscheduling";
const PERCENT: Int = Int(0, 100);

/// Filters that are always on here.
const BUILT_IN_FILTERS: [&str; 4] = ["NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodeResourcesFit"];
/// The other plugins of the default profile. They score no node.
const OTHERS: &[&str] = &[
    "SchedulingGates",
    "PrioritySort",
    "NodeUnschedulable",
    "NodeName",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "DynamicResources",
    "DefaultPreemption",
    "DefaultBinder",
    "EBSLimits",
    "GCEPDLimits",
    "AzureDiskLimits",
];
const POINTS: &[&str] = &[
    "multiPoint",
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
];

pub struct Profile {
    pub name: String,
    /// Of the nodes, to find feasible before scoring; 0 for a share that falls with the cluster's size.
    percentage: u32,
    pub local: Local,
    pub plugins: Vec<Enabled>,
    /// The least number of candidate nodes, and their least percentage.
    pub preemption: Option<(usize, usize)>,
}

pub struct Enabled {
    pub name: &'static str,
    pub filters: bool,
    /// 0 if it does not score.
    pub weight: i32,
    pub plugin: Box<dyn Plugin>,
}

impl Profile {
    /// How many feasible nodes are enough among this many.
    #[inline]
    pub fn want(&self, nodes: u32) -> u32 {
        let percent = if self.percentage > 0 { self.percentage } else { 50_u32.saturating_sub(nodes / 125).max(5) };
        (u64::from(nodes) * u64::from(percent) / 100).max(100).min(nodes.into()) as u32
    }

    pub fn describe(&self) -> String {
        let others = self.plugins.iter().map(|enabled| (enabled.name, enabled.weight));
        let weights = self.local.weights().into_iter().chain(others).filter(|pair| pair.1 > 0);
        let weights: Vec<_> = weights.map(|(name, weight)| format!("{name} {weight}")).collect();
        let found = match self.percentage {
            0 => "50% of the nodes, falling to 5% in large clusters".into(),
            percent => format!("{percent}% of the nodes"),
        };
        let (name, strategy, weights) = (&self.name, self.local.strategy_name(), weights.join(", "));
        format!(
            "Profile {name} scores by {strategy}, with the weights {weights}. It looks at {found}, and at least 100."
        )
    }
}

/// At least one.
pub fn profiles(config: &Field, model: &Model) -> Vec<Profile> {
    config.ignoring_others(&[
        "apiVersion",
        "kind",
        "metadata",
        "profiles",
        "percentageOfNodesToScore",
        "parallelism",
        "leaderElection",
        "clientConnection",
        "enableProfiling",
        "enableContentionProfiling",
        "podInitialBackoffSeconds",
        "podMaxBackoffSeconds",
        "extenders",
        "delayCacheUntilActive",
    ]);
    config.not_simulated("extenders", "filters and scores are incomplete");
    let percentage = config.get("percentageOfNodesToScore").or(PERCENT, 0);
    let mut fields = config.get("profiles").items();
    if fields.is_empty() {
        fields.push(config.get("profiles").next_item(None));
    }
    let mut profiles: Vec<Profile> = Vec::new();
    for field in fields {
        let profile = profile(&field, percentage, model);
        if profiles.iter().any(|earlier| earlier.name == profile.name) {
            field.get("schedulerName").invalid("is the name of an earlier profile; give each its own");
        }
        profiles.push(profile);
    }
    profiles
}

fn profile(field: &Field, percentage: i64, model: &Model) -> Profile {
    // Of a profile that is left out only the scoring strategy is listed, so that `--set` can add it.
    let added_fit = || field.get("pluginConfig").next_item(Some(Local::NAMES[0])).get("args");
    let field = &if field.exists() { field.clone() } else { field.unlisted() };
    field.ignoring_others(&["schedulerName", "percentageOfNodesToScore", "plugins", "pluginConfig"]);
    let (switches, configs) = (Switches(field.get("plugins")), field.get("pluginConfig").items());
    switches.0.ignoring_others(POINTS);
    POINTS.iter().for_each(|point| switches.0.get(point).unlisted().ignoring_others(&["enabled", "disabled"]));
    configs.iter().for_each(|config| config.ignoring_others(&["name", "args"]));
    let known =
        PLUGINS.iter().map(|plugin| plugin.0).chain(Local::NAMES).chain(OTHERS.iter().copied()).chain([COSCHEDULING]);
    for name in POINTS.iter().flat_map(|point| switches.listed(point, "disabled")).map(|entry| entry.get("name")) {
        if let Some(meant) = near_miss(&name.text(), known.clone()) {
            name.warn("ignored", format!("is no plugin, so nothing is turned off; did you mean {meant}?"));
        }
    }
    let enabled = POINTS.iter().flat_map(|point| switches.listed(point, "enabled"));
    let enabled = enabled.inspect(|entry| entry.ignoring_others(&["name", "weight"]));
    for name in enabled.chain(configs.iter().cloned()).map(|entry| entry.get("name")) {
        let text = name.need(Text);
        if !known.clone().any(|known| known == text) {
            let hint = nearest(&text, known.clone(), 1).pop().map(|near| format!(" (did you mean {near}?)"));
            let message = format!(
                "the plugin `{text}`{} is not simulated, so the scores are incomplete",
                hint.unwrap_or_default()
            );
            name.unsimulated(&text, message);
        }
    }
    for name in BUILT_IN_FILTERS.iter().filter(|name| !switches.is_on("filter", name)) {
        switches.0.unsimulated(name, format!("turns off the filter {name}, which is always on here"));
    }
    let args = |name: &str| {
        let config = configs.iter().find(|config| config.get("name").text() == name);
        match config {
            Some(config) => config.get("args"),
            None if name == Local::NAMES[0] => added_fit(),
            None => nothing(field),
        }
    };
    let enable = |&(name, weight, read): &(&'static str, i32, super::ReadPlugin)| {
        let weight = if weight > 0 { switches.weight(name, weight) } else { 0 };
        Enabled { name, filters: switches.is_on("filter", name), weight, plugin: read(&args(name), model) }
    };
    let preemption = args("DefaultPreemption");
    preemption.ignoring_others(&["apiVersion", "kind", "minCandidateNodesAbsolute", "minCandidateNodesPercentage"]);
    let least = preemption.get("minCandidateNodesAbsolute").or(COUNT, 100) as usize;
    let least_percent = preemption.get("minCandidateNodesPercentage").or(PERCENT, 10) as usize;
    Profile {
        name: field.get("schedulerName").or(Text, DEFAULT_NAME.into()),
        percentage: field.get("percentageOfNodesToScore").opt(PERCENT).unwrap_or(percentage) as u32,
        local: Local::read(Local::NAMES.map(|name| (switches.weight(name, 1), args(name))), model),
        plugins: PLUGINS.iter().map(enable).collect(),
        preemption: switches.is_on("postFilter", "DefaultPreemption").then_some((least, least_percent)),
    }
}

/// A profile's `plugins`.
struct Switches<'a>(Field<'a>);

impl<'a> Switches<'a> {
    fn listed(&self, point: &'static str, list: &'static str) -> Vec<Field<'a>> {
        self.0.get(point).get(list).items()
    }

    fn entry(&self, point: &'static str, name: &str) -> Option<Field<'a>> {
        self.listed(point, "enabled").into_iter().find(|entry| entry.get("name").text() == name)
    }

    fn disables(&self, point: &'static str, name: &str) -> bool {
        self.listed(point, "disabled").iter().any(|entry| [name, "*"].contains(&&*entry.get("name").text()))
    }

    /// What is said at an extension point wins over `multiPoint`, and that over the default profile.
    fn is_on(&self, point: &'static str, name: &str) -> bool {
        let everywhere = self.entry("multiPoint", name).is_some() || !self.disables("multiPoint", name);
        self.entry(point, name).is_some() || (everywhere && !self.disables(point, name))
    }

    /// A plugin that is listed with no weight, or with 0, has 1.
    fn weight(&self, name: &str, default: i32) -> i32 {
        let entry = self.entry("score", name).or_else(|| self.entry("multiPoint", name));
        let weight = entry.map_or(default, |entry| entry.get("weight").or(Int(0, 1_000_000), 1).max(1) as i32);
        if self.is_on("score", name) { weight } else { 0 }
    }
}

/// A place where nothing is written, so that all defaults apply.
fn nothing<'a>(near: &Field<'a>) -> Field<'a> {
    near.unlisted().get("")
}
