//! CubeMaster's scorers, and its postscore.

use super::config::{Config, span};
use super::host::{Host, Request};
use crate::base::text::suggest;
use crate::base::time::Time;
use crate::doc::Field;
use crate::doc::format::{Flag, NUMBER};
use crate::model::NodeId;

type Factor = fn(&Config, &Host) -> f64;

/// 100 when nothing of `whole` is used.
fn unused(used: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 - 100.0 * used / whole } else { 0.0 }
}

/// A node that reports no limit of its own always has 100.
fn uncrowded(creates: f64, host: &Host) -> f64 {
    if host.create_limit == 0.0 { 100.0 } else { 100.0 - 100.0 * creates / host.create_limit }
}

const FACTORS: &[(&str, Factor)] = &[
    ("quota_cpu_usage", |config, host| unused(config.used(host)[0], config.capacity(host)[0])),
    ("quota_mem_usage", |config, host| unused(config.used(host)[1], config.capacity(host)[1])),
    ("mvm_num", |config, host| unused(host.load.sandboxes, config.sandbox_limits(host)[0])),
    ("cpu_util", |_, host| 100.0 - host.cpu_util),
    ("cpu_load", |_, host| unused(host.cpu_load, host.cores)),
    ("mem_usage", |_, host| unused(host.memory_usage, host.memory_total)),
    ("realtime_create_num", |_, host| uncrowded(host.creates, host)),
    ("local_create_num", |config, host| uncrowded(host.local_creates * config.masters as f64, host)),
    ("create_concurrent_limit", |_, host| host.create_limit),
    ("data_disk_usage", |_, host| 100.0 - host.disks[0]),
    ("storage_disk_usage", |_, host| 100.0 - host.disks[1]),
    ("sys_disk_usage", |_, host| 100.0 - host.disks[2]),
    ("metric_update", |_, _| 1.0),
    ("metric_local_update_at", |_, _| 1.0),
    // These four only enlarge the divisor.
    ("req_cpu", |_, _| 0.0),
    ("req_mem", |_, _| 0.0),
    ("image_id", |_, _| 0.0),
    ("template_id", |_, _| 0.0),
];

const REAL_TIME: &str = "real_time_weighted_average";
const MULTI_FACTOR: &str = "multi_factor_weighted_average";
const SCORERS: [&str; 4] = [REAL_TIME, MULTI_FACTOR, "image_score", "affinity_score"];

struct Scorer {
    name: &'static str,
    weight: f64,
    factors: Vec<(Factor, f64)>,
    /// Of all that it lists, known or not.
    factor_weights: f64,
}

#[derive(Default)]
pub struct Scoring {
    /// Those that do not abstain.
    scorers: Vec<Scorer>,
    request_weights: [f64; 2],
    /// How often the multi-factor score is computed, if it is.
    pub interval: Option<Time>,
    /// Names of nodes, and how much each list counts.
    favoured: (Vec<String>, f64),
    shunned: (Vec<String>, f64),
}

impl Scoring {
    pub fn read(scheduler: &Field, pull_interval: Time) -> Self {
        let (field, post, mut scoring) = (scheduler.get("score"), scheduler.get("postscore"), Self::default());
        field.ignoring_others(&["enable_scorers", "resource_weights", "plugin_conf"]);
        field.get("plugin_conf").ignoring_others(&SCORERS);
        let weights: Vec<(&str, f64)> = field
            .get("resource_weights")
            .entries()
            .into_iter()
            .map(|(name, weight)| (name, weight.or(NUMBER, 0.0)))
            .collect();
        let named = FACTORS.iter().map(|factor| factor.0).chain(["req_cpu", "req_mem"]);
        field.get("resource_weights").warn_of_misspelt(&named.collect::<Vec<_>>());
        post.warn_of_misspelt(&[
            "disable",
            "param_factor",
            "resource_weights",
            "active_white_list",
            "negative_white_list",
        ]);
        let enabled = field.get("enable_scorers").unlisted().texts();
        for (_, block) in
            field.get("plugin_conf").other_keys(|name| !SCORERS.contains(&name) || enabled.iter().any(|on| on == name))
        {
            block.warn("ignored", "does nothing, as that scorer is not under enable_scorers");
        }
        let weight_of = |name: &str| weights.iter().find(|weight| weight.0 == name).map_or(0.0, |weight| weight.1);
        scoring.request_weights = ["req_cpu", "req_mem"].map(weight_of);
        for entry in field.get("enable_scorers").items() {
            let Some(name) = SCORERS.into_iter().find(|&known| known == entry.text()) else {
                entry.unsimulated(
                    "enable_scorers",
                    format!(
                        "is no scorer that is simulated, so the scores are incomplete; {}",
                        suggest(&entry.text(), SCORERS)
                    ),
                );
                continue;
            };
            let block = field.get("plugin_conf").get(name);
            if !field.get("resource_weights").exists() {
                entry.warn("ignored", "scores nothing without score.resource_weights");
            } else if !block.exists() {
                block.missing("is required for an enabled scorer; upstream crashes without it");
            } else {
                scoring.scorers.extend(Scorer::read(name, &block, weight_of));
                scoring.interval = if name == MULTI_FACTOR {
                    Some(span(&block.get("score_interval"), pull_interval))
                } else {
                    scoring.interval
                };
            }
        }
        if post.exists() && !post.get("disable").or(Flag, false) {
            let factor = super::config::number(&post.get("param_factor"), 0.015);
            let list = |list, weight| {
                (post.get(list).texts(), factor * post.get("resource_weights").get(weight).or(NUMBER, 0.0))
            };
            (scoring.favoured, scoring.shunned) =
                (list("active_white_list", "active_whitelist"), list("negative_white_list", "negative_whitelist"));
        }
        scoring
    }

    pub fn is_on(&self) -> bool {
        !self.scorers.is_empty()
    }

    /// Whether a node's score depends on the other feasible nodes.
    pub fn has_postscore(&self) -> bool {
        self.is_on() && self.favoured.0.len() + self.shunned.0.len() > 0
    }

    pub fn describe(&self) -> String {
        let names: Vec<_> =
            self.scorers.iter().map(|scorer| format!("{} (weight {})", scorer.name, scorer.weight)).collect();
        if names.is_empty() { "Nothing is scored.".into() } else { format!("Scorers: {}.", names.join(", ")) }
    }
}

impl Scorer {
    fn read(name: &'static str, block: &Field, weight_of: impl Fn(&str) -> f64) -> Option<Self> {
        block.ignoring_others(&["weight", "enable_weight_factors", "disable", "score_interval"]);
        let mut scorer =
            Self { name, weight: block.get("weight").or(NUMBER, 0.0), factors: Vec::new(), factor_weights: 0.0 };
        if scorer.weight == 0.0 && !block.get("disable").or(Flag, false) {
            block.get("weight").warn("trap", "is 0 or left out, so this scorer counts for nothing");
        }
        for entry in block.get("enable_weight_factors").items() {
            let (text, weight) = (entry.text(), weight_of(&entry.text()));
            scorer.factor_weights += weight;
            match FACTORS.iter().find(|factor| factor.0 == text) {
                None => entry.warn(
                    "trap",
                    format!(
                        "is no factor, so its weight only dilutes the others; {}",
                        suggest(&text, FACTORS.iter().map(|factor| factor.0))
                    ),
                ),
                Some(_) if weight == 0.0 => {
                    entry.warn("ignored", "has no weight under resource_weights, so it does nothing")
                }
                Some(factor) => scorer.factors.push((factor.1, weight)),
            }
            if text.ends_with("_create_num") && weight != 0.0 {
                entry.warn("trap", "is a constant 100 on stock nodes, which report no create limit of their own");
            }
        }
        let abstains = name == "affinity_score" || (name != MULTI_FACTOR && scorer.factor_weights == 0.0);
        (!abstains && !block.get("disable").or(Flag, false)).then_some(scorer)
    }

    fn weighted(&self, config: &Config, host: &Host) -> f64 {
        self.factors.iter().map(|(factor, weight)| weight * factor(config, host)).sum()
    }

    fn score(&self, config: &Config, host: &Host, request: &Request) -> f64 {
        match self.name {
            REAL_TIME => {
                let (capacity, used, asked) = (config.capacity(host), config.used(host), [request.cpu, request.memory]);
                let left = |kind: usize| {
                    if capacity[kind] == 0.0 {
                        0.0
                    } else {
                        (capacity[kind] - used[kind] - asked[kind]) / capacity[kind]
                    }
                };
                let [cpu, memory] = config.scoring.request_weights;
                (self.weighted(config, host) + cpu * left(0) + memory * left(1)) / self.factor_weights
            }
            MULTI_FACTOR => host.background,
            _ => 0.0,
        }
    }
}

impl Config {
    pub fn background_score(&self, host: &Host) -> f64 {
        let scorer =
            self.scoring.scorers.iter().find(|scorer| scorer.name == MULTI_FACTOR && scorer.factor_weights != 0.0);
        scorer.map_or(0.0, |scorer| scorer.weighted(self, host) / scorer.factor_weights)
    }

    fn part(&self, scorer: &Scorer, host: &Host, request: &Request) -> f64 {
        let weights: f64 = self.scoring.scorers.iter().map(|scorer| scorer.weight).sum();
        scorer.weight * scorer.score(self, host, request) / if weights == 0.0 { 1.0 } else { weights }
    }

    /// A node's score before any postscore.
    pub fn total_score(&self, host: &Host, request: &Request) -> f64 {
        self.scoring.scorers.iter().map(|scorer| self.part(scorer, host, request)).sum()
    }

    /// Each scorer's part of the total for each feasible node, and last what the postscore adds.
    pub fn scores(&self, hosts: &[Host], feasible: &[NodeId], request: &Request) -> Vec<(&'static str, Vec<f64>)> {
        let Scoring { scorers, favoured, shunned, .. } = &self.scoring;
        let hosts = || feasible.iter().map(|&node| &hosts[node as usize]);
        let part = |scorer: &Scorer| (scorer.name, hosts().map(|host| self.part(scorer, host, request)).collect());
        let mut parts: Vec<(_, Vec<f64>)> = scorers.iter().map(part).collect();
        if self.scoring.has_postscore() {
            let mean = parts.iter().flat_map(|part| &part.1).sum::<f64>() / feasible.len() as f64;
            let change = |(index, host): (usize, &Host)| {
                let before: f64 = parts.iter().map(|part| part.1[index]).sum();
                let raised = before + if favoured.0.contains(&host.name) { mean * favoured.1 } else { 0.0 };
                raised * (if shunned.0.contains(&host.name) { 1.0 - shunned.1 } else { 1.0 }) - before
            };
            parts.push(("postscore", hosts().enumerate().map(change).collect()));
        }
        parts
    }
}
