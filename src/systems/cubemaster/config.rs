//! CubeMaster's conf.yaml. Zero or empty means the default. Sections that hold passwords are never read.

use super::host::{DEFAULT_TYPE, Host, Request};
use super::retry::Policy;
use super::score::Scoring;
use crate::base::quantity::{self, MIB};
use crate::base::text::suggest;
use crate::base::time::{HOUR, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{Flag, GoNanos, INT32, NUMBER, Quantity, Text};
use std::collections::BTreeMap;

const FILTERS: [&str; 6] = ["cpu", "mem", "realtime_create_num", "disk", "template_locality", "thirtparty"];
const IDLE_KEYS: [&str; 4] = [
    "in_backoff_mode",
    "local_metric_update_timeout",
    "enable_run_instance_host_ips",
    "thirtparty_filter_instance_type",
];
const KEYS: &[&str] = &[
    "pre_select_num",
    "priority_select_num",
    "least_select_name",
    "metric_update_timeout",
    "node_max_mvm_num",
    "node_max_mvm_num_reserve_num_percent",
    "node_max_mvm_num_conf",
    "node_max_cpu_util",
    "disk_usage_max_percent",
    "node_max_mem_reserved_in_mb",
    "node_max_mem_reserved_conf",
    "overcommit_ratio",
    "overcommit_ratio_conf",
    "ignore_redis_allocation",
    "max_mvm_cpu",
    "max_mvm_memory",
    "disable_circuit_filter",
    "instance_type_conf",
    "affinityconf",
    "large_size_affinity_conf",
    "disable_backoff_filter_instance_type",
    "filter",
    "score",
    "postscore",
    "overhead",
    "node_affinity_selector_allowed_keys",
    "profile",
    "profiles",
];

/// Those of `common` and of `cubelet_conf` that bear on a result.
const COMMON_KEYS: &[&str] =
    &["sync_metric_data_interval", "sync_meta_data_interval", "default_headless_service_nodes_num"];
const CUBELET_KEYS: &[&str] = &[
    "create_concurrent_limit",
    "buffer_queue_min_job",
    "max_retries",
    "loop_max_retries",
    "create_timeout_insec",
    "common_timeout_insec",
    "backoff_retry_delay",
    "max_delay_in_second",
    "exclude_loop_retry_code",
    "reuse_retry_code",
    "loop_retry_code",
    "backoff_retry_code",
    "circuit_break_code",
    "async_flows",
];

/// By instance type.
type ByType<T> = BTreeMap<String, T>;

pub struct LargeSize {
    pub at_least: bool,
    /// CPU and memory.
    pub marks: [Option<f64>; 2],
    pub labels: Vec<String>,
}

pub struct Config {
    pub masters: usize,
    pub pull_interval: Time,
    pub heartbeat_expiry: Time,
    pub pre_select: usize,
    pub priority_select: usize,
    pub picker: String,
    pub stale_after_s: f64,
    /// The count and the share of it.
    sandboxes: (ByType<[f64; 2]>, [f64; 2]),
    /// MiB and a share of the quota.
    reserves: (ByType<[f64; 2]>, f64),
    ratios: (ByType<[f64; 2]>, [f64; 2]),
    ignores_load: bool,
    pub most_cpu_util: f64,
    pub most_disk: f64,
    pub largest: [f64; 2],
    pub keeps_banned: bool,
    pub pools: ByType<Vec<String>>,
    pub affinities: ByType<Vec<String>>,
    pub large_sizes: ByType<LargeSize>,
    pub no_backoff: Vec<String>,
    pub filters: Vec<&'static str>,
    pub scoring: Scoring,
    pub create_limit: f64,
    pub least_slots: usize,
    pub retry: Policy,
    /// CPU, memory inside the guest, its coefficient, and memory outside it.
    overhead: [f64; 4],
}

pub fn number(field: &Field, default: f64) -> f64 {
    Some(field.or(NUMBER, default)).filter(|&value| value != 0.0).unwrap_or(default)
}

pub fn whole(field: &Field, default: i64) -> i64 {
    Some(field.or(INT32, default)).filter(|&value| value != 0).unwrap_or(default)
}

pub fn span(field: &Field, default: Time) -> Time {
    Some(field.or(GoNanos, default as i64)).filter(|&nanos| nanos > 0).map_or(default, |nanos| nanos as Time)
}

pub fn keys(field: &Field) -> Vec<String> {
    field.entries().into_iter().map(|entry| entry.0.into()).collect()
}

fn by_type<T>(field: &Field, read: impl Fn(&Field) -> Option<T>) -> ByType<T> {
    field.entries().into_iter().filter_map(|(kind, entry)| Some((kind.into(), read(&entry)?))).collect()
}

fn cpu(field: &Field) -> Option<f64> {
    field.node().filter(|node| node.text() != Some("")).and_then(|_| field.opt(Quantity)).map(|cpu| cpu.milli() as f64)
}

fn memory(field: &Field) -> Option<f64> {
    field
        .node()
        .filter(|node| node.text() != Some(""))
        .and_then(|_| field.opt(Quantity))
        .map(|bytes| bytes.units() as f64 / MIB as f64)
}

impl Config {
    pub fn read(root: &Field, behavior: &str, nodes: usize) -> Self {
        let (common, field, cubelet) = (root.get("common"), root.get("scheduler"), root.get("cubelet_conf"));
        warn_of_idle_keys(root, behavior);
        let pull_interval = span(&common.get("sync_metric_data_interval"), SECOND);
        let pair = |field: &Field, keys: [&'static str; 2], defaults: [f64; 2]| {
            [0, 1].map(|index| number(&field.get(keys[index]), defaults[index]))
        };
        let ratio = |field: &Field| {
            field.ignoring_others(&["cpu_ratio", "mem_ratio"]);
            let ratios = pair(field, ["cpu_ratio", "mem_ratio"], [3.0, 2.0]);
            [0, 1].map(|kind| if ratios[kind] > 0.0 { ratios[kind] } else { [3.0, 2.0][kind] })
        };
        let most = |key| usize::try_from(whole(&field.get(key), -1)).unwrap_or(usize::MAX);
        let overhead = field.get("overhead");
        let config = Self {
            masters: whole(&common.get("default_headless_service_nodes_num"), 1).clamp(1, 1000) as usize,
            pull_interval,
            heartbeat_expiry: span(&common.get("sync_meta_data_interval"), 30 * SECOND) + 10 * SECOND,
            pre_select: most("pre_select_num"),
            priority_select: most("priority_select_num"),
            picker: field.get("least_select_name").or(Text, "random".into()),
            stale_after_s: if behavior == "early" {
                f64::INFINITY
            } else {
                span(&field.get("metric_update_timeout"), HOUR) as f64 / 1e9
            },
            sandboxes: (
                by_type(&field.get("node_max_mvm_num_conf"), |entry| {
                    Some(pair(entry, ["mvm_num", "mvm_num_reserve_num_percent"], [3000.0, 0.0]))
                }),
                pair(&field, ["node_max_mvm_num", "node_max_mvm_num_reserve_num_percent"], [3000.0, 1.0]),
            ),
            reserves: (
                by_type(&field.get("node_max_mem_reserved_conf"), |entry| {
                    Some(pair(entry, ["max_mem_reserved_in_mb", "max_mem_reserved_in_mb_percent"], [0.0; 2]))
                }),
                number(&field.get("node_max_mem_reserved_in_mb"), 10_240.0),
            ),
            ratios: match behavior {
                "overcommit" => (
                    by_type(&field.get("overcommit_ratio_conf"), |entry| Some(ratio(entry))),
                    ratio(&field.get("overcommit_ratio")),
                ),
                _ => (ByType::new(), [1.0; 2]),
            },
            ignores_load: behavior != "early" && field.get("ignore_redis_allocation").or(Flag, false),
            most_cpu_util: number(&field.get("node_max_cpu_util"), 80.0),
            most_disk: number(&field.get("disk_usage_max_percent"), 80.0),
            largest: [
                cpu(&field.get("max_mvm_cpu")).unwrap_or(100_000.0),
                memory(&field.get("max_mvm_memory")).unwrap_or(300.0 * 1024.0),
            ],
            keeps_banned: field.get("disable_circuit_filter").or(Flag, false),
            pools: pools(&field.get("instance_type_conf")),
            affinities: by_type(&field.get("affinityconf"), |entry| {
                Some(keys(&entry.get("cluster_labels"))).filter(|_| entry.get("enable").or(Flag, false))
            }),
            large_sizes: by_type(&field.get("large_size_affinity_conf"), large_size),
            no_backoff: keys(&field.get("disable_backoff_filter_instance_type")),
            filters: field.at("filter.enable_filters").items().iter().filter_map(filter).collect(),
            scoring: Scoring::read(&field, pull_interval),
            create_limit: whole(&cubelet.get("create_concurrent_limit"), 100) as f64,
            least_slots: whole(&cubelet.get("buffer_queue_min_job"), 10).max(1) as usize,
            retry: Policy::read(&cubelet, behavior),
            overhead: [
                cpu(&overhead.get("vm_cpu_overhead")).unwrap_or(0.0)
                    + cpu(&overhead.get("host_cpu_overhead")).unwrap_or(300.0),
                memory(&overhead.get("cube_msg_memory_overhead")).unwrap_or(16.0)
                    + memory(&overhead.get("vm_memory_overhead_base")).unwrap_or(42.0),
                number(&overhead.get("vm_memory_overhead_coefficient"), 64.0).max(2.0),
                memory(&overhead.get("host_memory_overhead_base")).unwrap_or(24.0),
            ],
        };
        config.warn_of_traps(&field, nodes);
        config
    }

    /// Upstream takes any name that it does not know for `random`.
    pub fn picks_at_random(&self) -> bool {
        !["rw", "sw", "rrw"].contains(&&*self.picker)
    }

    fn warn_of_traps(&self, field: &Field, nodes: usize) {
        let is_random = self.picks_at_random();
        if is_random && self.picker != "random" && !self.picker.is_empty() {
            field.get("least_select_name").warn("trap", "is none of random, rw, sw and rrw, so it means random");
        }
        let picks_among_all = self.priority_select == usize::MAX || (2..=self.priority_select).contains(&nodes);
        if is_random && picks_among_all && self.scoring.is_on() {
            field
                .get("priority_select_num")
                .warn("trap", "leaves every feasible node to a uniform pick, so scores have no effect; write 1 to 3");
        }
        if field.exists() && !self.filters.contains(&"cpu") && !self.filters.contains(&"mem") {
            field
                .at("filter.enable_filters")
                .warn("trap", "has neither cpu nor mem, so nothing checks that a sandbox fits");
        }
        for (kind, _) in self.sandboxes.0.iter().filter(|entry| entry.1[1] == 0.0) {
            let message = format!("has no mvm_num_reserve_num_percent for {kind}, so those nodes take no sandbox");
            field.get("node_max_mvm_num_conf").warn("trap", message);
        }
    }

    /// CPU and memory with overcommit.
    pub fn capacity(&self, host: &Host) -> [f64; 2] {
        let ratios = self.ratios.0.get(&host.instance_type).unwrap_or(&self.ratios.1);
        [(host.quota_cpu * ratios[0]).trunc(), (host.quota_memory * ratios[1]).trunc()]
    }

    pub fn used(&self, host: &Host) -> [f64; 2] {
        if self.ignores_load { [0.0; 2] } else { [host.load.cpu, host.load.memory] }
    }

    /// The most sandboxes of a node, and how many of those may be used.
    pub fn sandbox_limits(&self, host: &Host) -> [f64; 2] {
        let [count, share] = *self.sandboxes.0.get(&host.instance_type).unwrap_or(&self.sandboxes.1);
        let most = if host.most_sandboxes > 0.0 { host.most_sandboxes } else { count };
        [most, (most * share).ceil()]
    }

    pub fn memory_reserve(&self, host: &Host) -> f64 {
        let reserve = match self.reserves.0.get(&host.instance_type) {
            Some(&[amount, _]) if amount > 0.0 => amount,
            Some(&[_, share]) if share > 0.0 => (host.quota_memory * share).ceil(),
            _ => self.reserves.1,
        };
        if reserve >= host.quota_memory { (0.1 * host.quota_memory).ceil() } else { reserve }
    }

    /// The CPU and memory that a node reports as used by one sandbox.
    pub fn charge(&self, request: &Request) -> [f64; 2] {
        let [cpu, inside, coefficient, outside] = self.overhead;
        if request.instance_type == DEFAULT_TYPE {
            return [request.cpu, request.memory];
        }
        [request.cpu + cpu, ((request.memory + inside) / (1.0 - 1.0 / coefficient)).ceil() + outside]
    }

    pub fn describe(&self) -> Vec<String> {
        let filters = if self.filters.is_empty() { "none".into() } else { self.filters.join(", ") };
        let among = if self.priority_select == usize::MAX {
            "all feasible nodes".into()
        } else {
            format!("the first {}", self.priority_select)
        };
        let largest = quantity::Quantity::from_milli(self.largest[0] as i64);
        vec![
            format!(
                "Filters: {filters}. A node's quota counts {} times for CPU and {} times for memory.",
                self.ratios.1[0], self.ratios.1[1]
            ),
            format!("{} The pick is `{}`, among {among}.", self.scoring.describe(), self.picker),
            format!("A request of {largest} CPUs or more is refused, and one that no node passes fails at once."),
            self.retry.describe(),
        ]
    }
}

fn filter(entry: &Field) -> Option<&'static str> {
    let known = FILTERS.into_iter().find(|&known| known == entry.text());
    if known.is_none() {
        entry.warn("unknown-key", format!("is no filter, and is skipped; {}", suggest(&entry.text(), FILTERS)));
    }
    known
}

fn pools(field: &Field) -> ByType<Vec<String>> {
    let pools = by_type(field, |entry| Some(keys(&entry.get("oss_cluster_labels"))));
    let mut seen = rustc_hash::FxHashSet::default();
    if let Some(label) = pools.values().flatten().find(|&label| !seen.insert(label)) {
        field.invalid(format!("has the label {label} under two types, which upstream refuses"));
    }
    pools
}

fn large_size(entry: &Field) -> Option<LargeSize> {
    let marks = [cpu(&entry.get("cpu_lower_water_mark")), memory(&entry.get("memory_lower_water_mark"))];
    let read = || LargeSize {
        at_least: entry.get("operator").text() != "Lt",
        marks,
        labels: keys(&entry.get("cluster_labels")),
    };
    entry.get("enable").or(Flag, false).then(read)
}

fn warn_of_idle_keys(root: &Field, behavior: &str) {
    let field = root.get("scheduler");
    field.ignoring_others(&[KEYS, &IDLE_KEYS].concat());
    root.get("common").warn_of_misspelt(COMMON_KEYS);
    root.get("cubelet_conf").warn_of_misspelt(CUBELET_KEYS);
    field.get("filter").warn_of_misspelt(&["enable_filters"]);
    for (_, idle) in field.other_keys(|key| !IDLE_KEYS.contains(&key)) {
        idle.warn("ignored", "is parsed by CubeMaster, and does nothing");
    }
    for (_, ratio) in field.other_keys(|key| behavior == "overcommit" || !key.starts_with("overcommit_ratio")) {
        ratio.warn("ignored", format!("does nothing in the behavior `{behavior}`, where both ratios are 1"));
    }
    for (_, overhead) in field.other_keys(|key| key != "overhead") {
        overhead.warn(
            "ignored",
            "does nothing in the master; it is taken as the nodes' own setting, which cubebox sandboxes do not pay",
        );
    }
    for (_, code) in root.get("cubelet_conf").other_keys(|key| key != "retry_code") {
        code.warn("ignored", "plays no part in creates; use loop_retry_code or reuse_retry_code");
    }
    ["profile", "profiles"].into_iter().for_each(|key| field.not_simulated(key, "the scores are incomplete"));
    root.not_simulated(
        "common.headless_service_name",
        "default_headless_service_nodes_num gives the number of masters",
    );
}
