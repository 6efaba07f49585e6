//! `volcano-scheduler.conf`: the actions, and the plugins in their tiers.

use crate::base::text::{near_miss, quoted, suggest};
use crate::doc::format::{Flag, Int, Real, Text};
use crate::doc::{Field, Reader, parse_value};
use crate::model::{CPU, GPU, GPU_NAME, MEMORY, Model};
use crate::policy::framework::{Binpack, NodeOrderWeights};
use strum::{EnumString, IntoStaticStr, VariantNames};

pub const KIND: &str = "VolcanoConfiguration";

/// What the Helm chart installs.
const CHART: &str = "{actions: 'enqueue, allocate, backfill', tiers: [
    {plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]},
    {plugins: [{name: overcommit}, {name: drf, enablePreemptable: false}, {name: predicates}, {name: proportion},
               {name: nodeorder}, {name: binpack}]}]}";
const WEIGHT: Int = Int(0, 10_000);

#[derive(Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Enqueue,
    Allocate,
    Backfill,
    Preempt,
    Reclaim,
}

#[derive(Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Plugin {
    Priority,
    Gang,
    Conformance,
    Overcommit,
    Drf,
    Predicates,
    Proportion,
    Capacity,
    NodeOrder,
    Binpack,
}

/// What a plugin takes part in, unless a switch says otherwise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    JobOrder,
    JobEnqueued,
    Preemptable,
    Reclaimable,
    QueueOrder,
    Allocatable,
    NodeOrder,
}

/// Upstream begins some with `enabled`.
const SWITCHES: [(Duty, &str); 7] = [
    (Duty::JobOrder, "enableJobOrder"),
    (Duty::JobEnqueued, "enableJobEnqueued"),
    (Duty::Preemptable, "enablePreemptable"),
    (Duty::Reclaimable, "enableReclaimable"),
    (Duty::QueueOrder, "enableQueueOrder"),
    (Duty::Allocatable, "enabledAllocatable"),
    (Duty::NodeOrder, "enableNodeOrder"),
];
/// These are simulated as on.
const FIXED_SWITCHES: [&str; 6] = [
    "enableJobReady",
    "enableJobPipelined",
    "enableJobStarving",
    "enablePredicate",
    "enablePreemptive",
    "enabledOverused",
];
/// These change nothing that is simulated.
const IDLE_SWITCHES: [&str; 5] =
    ["enableTaskOrder", "enableBestNode", "enableTargetJob", "enableReservedNodes", "enabledVictim"];

pub struct Enabled {
    pub plugin: Plugin,
    duties: Vec<Duty>,
}

#[derive(Default)]
pub struct Config {
    pub actions: Vec<Action>,
    pub tiers: Vec<Vec<Enabled>>,
    pub overcommit_factor: f64,
    pub node_order: NodeOrderWeights,
    pub binpack: Binpack,
}

impl Config {
    /// With no `config`, the chart's plugins take the section's `arguments`. With `packs`, GPUs are packed whatever
    /// the weights are.
    pub fn read(section: &Field, packs: bool, model: &Model) -> Self {
        let (written, mut config) = (section.get("config").configuration(KIND), Self::default());
        if written.exists() {
            if section.unlisted().get("arguments").exists() {
                section
                    .get("arguments")
                    .invalid("stands beside `config`; write the arguments there, under their plugins");
            }
            for (plugin, field) in config.read_tiers(&written) {
                config.read_arguments(plugin, &field.get("arguments"), model);
            }
        } else {
            let chart = parse_value(CHART, "").expect("a built-in configuration parses");
            let reader = Reader::default();
            for (plugin, _) in config.read_tiers(&reader.read(&chart)) {
                config.read_arguments(plugin, &section.get("arguments"), model);
            }
        }
        if packs {
            config.binpack = Binpack { weight: 10, resources: vec![(CPU, 1.0), (MEMORY, 1.0), (GPU, 10.0)] };
            config.node_order.least_requested = 0;
        }
        config
    }

    fn read_tiers<'a>(&mut self, field: &Field<'a>) -> Vec<(Plugin, Field<'a>)> {
        field.ignoring_others(&["kind", "actions", "tiers", "configurations", "metrics"]);
        self.actions = actions(&field.get("actions"));
        for action in field.get("configurations").items().iter().filter(|action| action.get("name").text() == "preempt")
        {
            action.not_simulated("arguments.enableTopologyAwarePreemption", "victims are chosen node by node");
        }
        let mut found = Vec::new();
        for tier in field.get("tiers").items() {
            let plugins = tier.get("plugins").items();
            let enabled: Vec<_> = plugins.iter().filter_map(|plugin| Some((enabled(plugin)?, plugin))).collect();
            found.extend(enabled.iter().map(|(enabled, field)| (enabled.plugin, (*field).clone())));
            self.tiers.push(enabled.into_iter().map(|pair| pair.0).collect());
        }
        if !self.has(Plugin::Predicates) {
            let message = "lack the plugin predicates, and selectors, taints and affinity are simulated all the same";
            field.get("tiers").warn("trap", message);
        }
        if self.has(Plugin::Proportion) && self.has(Plugin::Capacity) {
            field.get("tiers").invalid("have both proportion and capacity, which Volcano refuses; keep one");
        }
        found
    }

    fn read_arguments(&mut self, plugin: Plugin, arguments: &Field, model: &Model) {
        let scores = self.on_duty(Duty::NodeOrder).any(|scorer| scorer == plugin);
        match plugin {
            Plugin::Overcommit => {
                let factor = arguments.get("overcommit-factor").or(Real(0.0, 1e6), 1.2);
                self.overcommit_factor = if factor < 1.0 { 1.2 } else { factor };
            }
            Plugin::NodeOrder if scores => self.node_order = node_order(arguments),
            Plugin::Binpack if scores => self.binpack = binpack(arguments, model),
            Plugin::Predicates => {
                for (key, flag) in arguments.other_keys(|key| !key.starts_with("predicate.")) {
                    let is_usual = ["NodeAffinity", "NodePorts", "TaintToleration", "PodAffinity", "PodTopologySpread"]
                        .iter()
                        .any(|filter| key.contains(filter));
                    let is_extra =
                        ["GPUSharing", "GPUNumber", "Proportional"].iter().any(|filter| key.contains(filter));
                    if (is_usual || is_extra) && flag.opt(Flag) == Some(is_extra) {
                        flag.unsimulated(key, "is not simulated; nodes are filtered as they are by default");
                    }
                }
            }
            _ => {}
        }
    }

    pub fn has(&self, plugin: Plugin) -> bool {
        self.tiers.iter().flatten().any(|enabled| enabled.plugin == plugin)
    }

    /// The plugins that have a duty, in their order.
    #[inline]
    pub fn on_duty(&self, duty: Duty) -> impl Iterator<Item = Plugin> + '_ {
        self.tiers.iter().flat_map(move |tier| on_duty(tier, duty))
    }

    /// Whether the plugin that divides the cluster among queues has a duty.
    #[inline]
    pub fn queues_have(&self, duty: Duty) -> bool {
        self.on_duty(duty).any(|plugin| matches!(plugin, Plugin::Proportion | Plugin::Capacity))
    }

    pub fn describe(&self) -> Vec<String> {
        let actions: Vec<&str> = self.actions.iter().map(|&action| action.into()).collect();
        let plugins: Vec<&str> = self.tiers.iter().flatten().map(|enabled| enabled.plugin.into()).collect();
        let NodeOrderWeights { least_requested, most_requested, balanced, .. } = self.node_order;
        let gpus = if self.packs_by(GPU) { "with" } else { "without" };
        vec![
            format!("Volcano runs {}, with the plugins {}.", actions.join(", "), plugins.join(", ")),
            format!(
                "It weighs binpack {} ({gpus} GPUs), leastrequested {least_requested}, mostrequested {most_requested} and \
                 balancedresource {balanced}.",
                self.binpack.weight
            ),
        ]
    }

    pub fn packs_by(&self, kind: usize) -> bool {
        self.binpack.resources.iter().any(|&(listed, weight)| listed == kind && weight > 0.0)
    }
}

#[inline]
pub fn on_duty(tier: &[Enabled], duty: Duty) -> impl Iterator<Item = Plugin> + '_ {
    tier.iter().filter(move |enabled| enabled.duties.contains(&duty)).map(|enabled| enabled.plugin)
}

fn actions(field: &Field) -> Vec<Action> {
    let (text, mut actions) = (field.need(Text), Vec::new());
    for name in text.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        match name.parse() {
            Ok(action) => actions.push(action),
            Err(_) if ["shuffle", "gangpreempt", "gangreclaim", "elect", "reserve"].contains(&name) => {
                field.unsimulated(name, format!("has the action {name}, which is not simulated"));
            }
            Err(_) => field.invalid(format!(
                "{} is no action; {}",
                quoted(name),
                suggest(name, Action::VARIANTS.iter().copied())
            )),
        }
    }
    if field.exists() && !actions.contains(&Action::Allocate) {
        field.invalid("lack allocate, so no pod would be placed; add it");
    }
    actions
}

fn enabled(field: &Field) -> Option<Enabled> {
    let name = field.get("name").need(Text);
    let Ok(plugin) = name.parse() else {
        let hint = near_miss(&name, Plugin::VARIANTS.iter().copied()).map(|meant| format!(" (did you mean {meant}?)"));
        field
            .get("name")
            .unsimulated(&name, format!("the plugin {}{} is not simulated", quoted(&name), hint.unwrap_or_default()));
        return None;
    };
    let switches = SWITCHES.iter().map(|switch| switch.1).chain(FIXED_SWITCHES).chain(IDLE_SWITCHES);
    field.ignoring_others(&switches.chain(["name", "arguments", "enableHierarchy"]).collect::<Vec<_>>());
    field.not_simulated("enableHierarchy", "queues have no parents here");
    for switch in FIXED_SWITCHES.into_iter().filter(|switch| field.unlisted().get(switch).opt(Flag) == Some(false)) {
        field.get(switch).unsimulated(switch, "is not simulated as false");
    }
    let duties = SWITCHES.iter().filter(|switch| field.get(switch.1).or(Flag, true));
    Some(Enabled { plugin, duties: duties.map(|switch| switch.0).collect() })
}

/// Volcano passes over a weight that is quoted or not whole.
fn weight<'a>(arguments: &Field<'a>, key: &'a str, default: i64) -> i32 {
    let field = arguments.get(key);
    let is_whole = |text: &str| text.parse::<i64>().is_ok();
    if field.node().is_some_and(|node| node.number().is_none() || !node.text().is_some_and(is_whole)) {
        field.text();
        field.warn("trap", format!("is quoted or not a whole number, so Volcano ignores it and takes {default}"));
        return default as i32;
    }
    field.or(WEIGHT, default) as i32
}

fn node_order(arguments: &Field) -> NodeOrderWeights {
    let plugins = [
        ("NodeAffinity", "nodeaffinity.weight", 2),
        ("InterPodAffinity", "podaffinity.weight", 2),
        ("TaintToleration", "tainttoleration.weight", 3),
        ("PodTopologySpread", "podtopologyspread.weight", 2),
    ];
    arguments.warn_of_misspelt(&["leastrequested.weight", "mostrequested.weight", "balancedresource.weight"]);
    NodeOrderWeights {
        least_requested: weight(arguments, "leastrequested.weight", 1),
        most_requested: weight(arguments, "mostrequested.weight", 0),
        balanced: weight(arguments, "balancedresource.weight", 1),
        image_locality: weight(arguments, "imagelocality.weight", 1),
        plugins: plugins.map(|(name, key, default)| (name, weight(arguments, key, default))).into(),
    }
}

fn binpack(arguments: &Field, model: &Model) -> Binpack {
    const PREFIX: &str = "binpack.resources.";
    arguments.warn_of_misspelt(&["binpack.weight", "binpack.cpu", "binpack.memory", "binpack.resources"]);
    let listed = arguments.get("binpack.resources").or(Text, "none".into());
    let listed: Vec<&str> = listed.split(',').map(str::trim).collect();
    let mut weights =
        vec![("cpu", weight(arguments, "binpack.cpu", 1)), ("memory", weight(arguments, "binpack.memory", 1))];
    let written = arguments.other_keys(|key| !key.starts_with(PREFIX));
    for (key, field) in written.iter().filter(|(key, _)| !listed.contains(&&key[PREFIX.len()..])) {
        field.warn("trap", format!("has no effect unless binpack.resources lists {}", &key[PREFIX.len()..]));
    }
    for name in listed {
        let key = written.iter().map(|entry| entry.0).find(|key| key[PREFIX.len()..] == *name);
        let key = key.or((name == GPU_NAME).then_some("binpack.resources.nvidia.com/gpu"));
        weights.push((name, key.map_or(1, |key| weight(arguments, key, 1))));
    }
    let resources =
        weights.into_iter().filter_map(|(name, weight)| Some((model.catalog.position(name)?, weight.into())));
    Binpack { weight: weight(arguments, "binpack.weight", 1), resources: resources.collect() }
}
