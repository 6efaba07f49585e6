//! The agent's configuration. Its keys ignore case, a bare number is nanoseconds, and zero means the default.

use crate::api::Kindless;
use crate::base::quantity::MIB;
use crate::base::text::{near_miss, nearest, quoted};
use crate::base::time::{self, HOUR, MINUTE, SECOND, Time};
use crate::doc::Field;
use crate::doc::Node;
use crate::doc::format::{COUNT, Choice, Flag, GoNanos, Quantity};

macro_rules! spans {
    ($($id:ident $section:literal $key:literal $default:expr,)*) => {
        #[derive(Clone, Copy)]
        #[allow(dead_code, reason = "those that change no result are only explained")]
        pub enum Span { $($id,)* }

        /// Section, key and default.
        pub const SPANS: &[(&str, &str, Time)] = &[$(($section, $key, $default),)*];
    };
}

spans! {
    Scheduled "workload" "podScheduledThreshold" 10 * MINUTE,
    PullError "workload" "maxImagePullErrorThreshold" MINUTE,
    RestartLoop "workload" "podLaunchThresholdSecondsOnFailedRestarts" 10 * MINUTE,
    InitStuck "workload" "podLaunchThresholdMinutesOnInitFailure" 2 * HOUR,
    Startup "workload" "workerStartupTimeout" 2 * HOUR,
    Degradation "workload" "workerDegradationTimeout" 30 * MINUTE,
    Pending "workload" "maxRunningTimeout" 3 * HOUR,
    FailingObjects "workload" "failingObjectsBackoffTimeout" 90 * SECOND,
    FailingLook "workload" "failingObjectsBackoffRequeueInterval" 30 * SECOND,
    CacheFill "workload" "initCacheJobFailureThreshold" 6 * HOUR,
    CacheBind "workload" "modelCacheROPVCBindTimeGracePeriod" 2 * MINUTE,
    CacheDetach "workload" "modelCacheVolumeDetachmentTimeout" 5 * MINUTE,
    CacheIdle "workload" "modelCacheIdlePeriod" HOUR,
    CacheCleanup "workload" "modelCacheIdleCleanupPeriod" 5 * MINUTE,
    NamespaceStuck "workload" "namespaceStuckTimeout" 5 * MINUTE,
    Fetch "agent" "syncQueueInterval" 3 * SECOND,
    Sync "agent" "syncRequestStatusInterval" 15 * SECOND,
    Acknowledge "agent" "syncAcknowledgeRequestInterval" 5 * SECOND,
    Status "agent" "periodicInstanceStatusInterval" 5 * MINUTE,
    AckRepeat "agent" "icmsRequestAckInterval" 15 * MINUTE,
    AckRetry "agent" "icmsRequestAckRetryTimeout" 5 * MINUTE,
    Heartbeat "agent" "heartbeatInterval" 5 * MINUTE,
    Credentials "agent" "credRenewInterval" 45 * MINUTE,
}

const OTHER_WORKLOAD_KEYS: [&str; 6] = [
    "functionEnvOverrides",
    "taskEnvOverrides",
    "defaultStargateAddress",
    "stargateQUICInsecure",
    "transportTLS",
    "tolerations",
];
const OTHER_AGENT_KEYS: [&str; 8] = [
    "featureFlags",
    "staticGPUCapacity",
    "maintenanceMode",
    "additionalResourceOverhead",
    "utilsResources",
    "sharedStorage",
    "byooResources",
    "byooFluentBitResources",
];
const ENFORCING_FLAGS: [&str; 5] = [
    "InfraResourceOverhead",
    "EnforceHelmFunctionResourceLimits",
    "EnforceHelmTaskResourceLimits",
    "EnforceContainerFunctionResourceLimits",
    "EnforceContainerTaskResourceLimits",
];

/// Whose pods are kept off each other's nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    /// Different functions, if possible.
    Host,
    /// Different accounts, always.
    Account,
}

/// The cluster attributes under which GPUs go by another name. The first wins.
pub const GPU_ATTRIBUTES: [(&str, &str); 3] = [
    ("KataRuntimeIsolation", "nvidia.com/pgpu"),
    ("TimeSlicingGPUEnabled", "nvidia.com/gpu.shared"),
    ("PassthroughGPUEnabled", "nvidia.com/pgpu"),
];

#[derive(Default)]
pub struct Config {
    pub spans: Vec<Time>,
    pub purges_degraded: bool,
    pub cordoned: bool,
    pub caches_models: bool,
    pub isolation: Option<Isolation>,
    /// It gives its pods to the KAI scheduler.
    pub uses_kai: bool,
    /// What its pods ask for in the place of `nvidia.com/gpu`.
    pub gpu_resource: Option<&'static str>,
    pub takes_multinode: bool,
    pub static_gpus: Option<i64>,
    /// Thousandths of a CPU and bytes, for each instance.
    pub overhead: [i64; 2],
    pub tolerations: Vec<crate::model::Toleration>,
}

impl std::ops::Index<Span> for Config {
    type Output = Time;

    fn index(&self, span: Span) -> &Time {
        &self.spans[span as usize]
    }
}

/// Several files, of which the later wins.
struct Merged<'a>(Vec<Field<'a>>);

impl<'a> Merged<'a> {
    fn at(&self, section: &'static str, path: &'static str) -> Field<'a> {
        let written = self.0.iter().rev().find(|config| config.unlisted().get(section).at(path).exists());
        written.unwrap_or(&self.0[self.0.len() - 1]).get(section).at(path)
    }

    fn flag(&self, name: &str, default: bool) -> bool {
        let field = self.at("agent", "featureFlags");
        let entries =
            if field.node().is_some_and(|node| node.is_list()) { field.unlisted().texts() } else { vec![field.text()] };
        let mut on = default;
        for flag in entries.iter().flat_map(|entry| entry.split(',')).map(str::trim) {
            let written = flag.trim_start_matches(['+', '-']);
            if written == name {
                on = !flag.starts_with('-');
            } else if near_miss(written, [name]).is_some() {
                field.warn(
                    "unknown-key",
                    format!("{} is no flag and has no effect; did you mean {name}?", quoted(written)),
                );
            }
        }
        on
    }

    /// Whether `cluster.attributes` has `NAME=true`.
    fn attribute(&self, name: &str) -> bool {
        let field = self.at("cluster", "attributes");
        let entries =
            if field.node().is_some_and(|node| node.is_list()) { field.unlisted().texts() } else { vec![field.text()] };
        let pairs = entries.iter().flat_map(|entry| entry.split(',')).filter_map(|entry| entry.trim().split_once('='));
        pairs.rev().find(|(key, _)| *key == name).is_some_and(|(_, value)| value.eq_ignore_ascii_case("true"))
    }

    /// The resource that the agent puts in the place of a pod's GPUs, if it is another.
    fn gpu_resource(&self) -> Option<&'static str> {
        let (name, resource) = GPU_ATTRIBUTES.into_iter().find(|(name, _)| self.attribute(name))?;
        let overhead =
            if name.starts_with("Kata") { ", and have the runtime's overhead only if their manifest has" } else { "" };
        self.at("cluster", "attributes")
            .warn("assumed", format!("has {name}, so pods ask for {resource} as their GPUs{overhead}"));
        Some(resource)
    }

    fn isolation(&self) -> Option<Isolation> {
        let kinds = [("AccountIsolation", Isolation::Account), ("HostIsolation", Isolation::Host)];
        kinds.into_iter().find(|kind| self.attribute(kind.0)).map(|kind| kind.1)
    }

    /// CPU and memory, each with its default.
    fn resources(&self, path: &'static str, defaults: [i64; 2]) -> [i64; 2] {
        let read = |key| {
            let field = self.at("agent", path).get(key);
            if field.node().is_some_and(|node| node.number().is_some()) {
                field.invalid("must be a string, or the agent does not load; put it in quotes");
            }
            field.opt(Quantity)
        };
        [
            read("cpu").map_or(defaults[0], |cpu| cpu.milli()),
            read("memory").map_or(defaults[1], |memory| memory.units()),
        ]
        .map(|amount| amount.min(1 << 50))
    }
}

pub const FILE: Kindless = Kindless {
    fits: |object| Kindless::has_section(object, &["agent", "workload", "cluster"]),
    likely_words: &["workload:", "validationPolicy", "featureFlags", "byoo", "Interval"],
    sure_words: &["icmsURL", "\nworkload:"],
    in_helm_values,
};

/// The text under `mergeConfig` comes last, and so wins over the one timeout that has a value of its own.
fn in_helm_values(values: &Node) -> Option<Vec<Node>> {
    let merged = values.peek("agentConfig").and_then(|helm| helm.peek("mergeConfig"));
    let period = values.peek("agent").and_then(|agent| agent.peek("workerDegradationPeriod"));
    let as_file =
        |period: &Node| period.map([("workload", period.map([("workerDegradationTimeout", period.clone())]))]);
    (merged.is_some() || (period.is_some() && values.peek("workload").is_none()))
        .then(|| period.map(as_file).into_iter().chain(merged.cloned()).collect())
}

impl Config {
    pub fn read(field: &Field) -> Self {
        let merged = Merged(field.configurations("NVCA").iter().map(Field::ignoring_case).collect());
        merged.0.iter().for_each(warn_of_strays);
        let spans = SPANS.iter().map(|&(section, key, default)| span(&merged.at(section, key), default)).collect();
        let (cordon, drain) =
            (merged.flag("CordonMaintenance", false), merged.flag("CordonAndDrainMaintenance", false));
        let (mode, flagged) = (
            merged.at("agent", "maintenanceMode"),
            if drain {
                "CordonAndDrain"
            } else if cordon {
                "CordonOnly"
            } else {
                "None"
            },
        );
        if cordon && drain {
            merged
                .at("agent", "featureFlags")
                .invalid("has both maintenance flags, so the agent does not start; keep one");
        } else if mode
            .opt(Choice(&["None", "CordonOnly", "CordonAndDrain", ""]))
            .is_some_and(|mode| !mode.is_empty() && mode != flagged)
        {
            mode.invalid(format!("disagrees with featureFlags, which select {flagged}, so the agent does not start"));
        } else if cordon || drain {
            merged.at("agent", "featureFlags").warn("trap", format!("select {flagged}, so no request is taken"));
        }
        let self_destructs = merged.at("agent", "forceSelfDestruct").or(Flag, false);
        if self_destructs {
            merged.at("agent", "forceSelfDestruct").warn("trap", "is on, so no request is taken");
        }
        let parts = [
            (true, [250, 128 * MIB]),
            (true, merged.resources("utilsResources", [4000, 4096 * MIB])),
            (true, merged.resources("sharedStorage.server.containerResources.limits", [500, 2048 * MIB])),
            (true, merged.resources("additionalResourceOverhead", [0, 0])),
            (merged.flag("BYOObservability", false), merged.resources("byooResources.limits", [500, 2048 * MIB])),
            (merged.flag("BYOOFluentBit", false), merged.resources("byooFluentBitResources.limits", [200, 256 * MIB])),
        ];
        let counted = ENFORCING_FLAGS.iter().any(|flag| merged.flag(flag, false));
        let extra = merged.at("agent", "additionalResourceOverhead");
        if extra.exists() && !counted {
            extra.warn("ignored", "has no effect without the feature flag InfraResourceOverhead");
        }
        Self {
            spans,
            purges_degraded: merged.flag("AutoPurgeDegradedWorkers", true),
            cordoned: cordon || drain || self_destructs,
            caches_models: merged.flag("CachingSupport", false),
            isolation: merged.isolation(),
            uses_kai: merged.flag("KAIScheduler", false),
            gpu_resource: merged.gpu_resource(),
            takes_multinode: merged.flag("MultiNodeWorkloads", true),
            static_gpus: Some(merged.at("agent", "staticGPUCapacity").or(COUNT, 0)).filter(|&gpus| gpus > 0),
            overhead: [0, 1].map(|kind| parts.iter().filter(|part| counted && part.0).map(|part| part.1[kind]).sum()),
            tolerations: crate::read::tolerations(&merged.at("workload", "tolerations")),
        }
    }
}

/// A negative time loads, and has always passed.
fn span(field: &Field, default: Time) -> Time {
    let nanos = field.or(GoNanos, default as i64);
    if field.node().is_some_and(|node| node.number().is_some()) && nanos != 0 {
        let hint = if nanos < SECOND as i64 { format!("; for seconds write {nanos}s") } else { String::new() };
        field.warn(
            "trap",
            format!("is a bare number, so it is read as nanoseconds: {}{hint}", time::format(nanos.unsigned_abs())),
        );
    } else if field.exists() && nanos == 0 {
        field.warn(
            "trap",
            format!("is zero, which means the default of {}; it cannot be turned off", time::format(default)),
        );
    }
    if nanos == 0 { default } else { nanos.max(0) as Time }
}

/// The agent ignores what it does not know. Its `agent` has many keys of no bearing, so only near misses are named.
fn warn_of_strays(config: &Field) {
    let keys = |section: &'static str| SPANS.iter().filter(move |span| span.0 == section).map(|span| span.1);
    config.ignoring_others(&["kind", "environment", "cluster", "agent", "workload", "webhook", "authz", "tracing"]);
    config.get("workload").ignoring_others(&keys("workload").chain(OTHER_WORKLOAD_KEYS).collect::<Vec<_>>());
    config.get("agent").warn_of_misspelt(&OTHER_AGENT_KEYS);
    for (key, field) in config.get("agent").other_keys(|key| keys("agent").any(|known| known.eq_ignore_ascii_case(key)))
    {
        let plain = key.replace('_', "");
        if keys("workload").any(|known| known.eq_ignore_ascii_case(&plain)) {
            field.warn("unknown-key", "has no effect here; it belongs under `workload`");
        } else if key == "workerDegradationPeriod" {
            field.warn("unknown-key", "is a Helm value, with no effect here; write workload.workerDegradationTimeout");
        } else if plain.to_lowercase().ends_with("interval") {
            let hint =
                nearest(key, keys("agent"), 1).pop().map_or(String::new(), |near| format!("; did you mean {near}?"));
            field.warn("unknown-key", format!("is not a known key here and has no effect{hint}"));
        }
    }
}
