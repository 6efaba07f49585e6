//! What Kueue's Configuration means for a simulation.

use super::gates::Gates;
use super::rules::SHARES;
use super::version::Version;
use crate::base::time::{MINUTE, NEVER, SECOND, Time, doubled};
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, Flag, GoDuration, WEIGHT};
use crate::model::Selector;
use crate::read::selector;
use std::collections::BTreeMap;

const VERSIONS: &[&str] = &["config.kueue.x-k8s.io/v1beta2", "config.kueue.x-k8s.io/v1beta1"];

pub struct Config {
    pub wait: Option<Wait>,
    pub gates: Gates,
    pub fair_sharing: Option<FairSharing>,
    pub usage_sharing: Option<UsageSharing>,
    pub manages_unlabelled: bool,
    pub namespaces: Selector,
    pub excluded_prefixes: Vec<String>,
    pub ignores_uncovered: bool,
    pub frameworks: Vec<String>,
}

/// Which of the two preemption strategies are listed.
#[derive(Clone, Copy)]
pub struct FairSharing {
    pub final_share: bool,
    pub initial_share: bool,
}

/// The settings of `admissionFairSharing`.
pub struct UsageSharing {
    pub half_life: Time,
    pub interval: Time,
    pub weights: BTreeMap<String, f64>,
}

pub struct Wait {
    /// It is on by default, and no block asks for it.
    pub is_implied: bool,
    pub timeout: Time,
    pub recovery: Time,
    pub unscheduled: Time,
    pub blocks: bool,
    /// An evicted job keeps its place by creation.
    pub keeps_place: bool,
    pub most_backoffs: u32,
    base: Time,
    most: Time,
}

impl Wait {
    /// After this many timeouts, from 1.
    pub fn backoff(&self, evictions: u32) -> Time {
        if evictions == 1 { self.base } else { doubled(self.base, evictions - 1, self.most) }
    }
}

impl Config {
    pub fn read(config: &Field, known_version: Option<Version>) -> Self {
        let version = known_version.unwrap_or(Version::LATEST);
        let old = config.get("apiVersion").unlisted().or(Choice(VERSIONS), VERSIONS[0]) == VERSIONS[1];
        super::rules::check(&config.unlisted(), old);
        config.not_simulated("resources.transformations", "quota counts the pods' own requests");
        let gates = Gates::read(&config.get("featureGates").unlisted(), known_version);
        let block = config.get("waitForPodsReady");
        let on = if old {
            block.get("enable").or(Flag, false)
        } else {
            !config.at("featureGates.DisableWaitForPodsReady").or(Flag, false)
                && (block.exists() || version >= Version::WAIT_BY_DEFAULT)
        };
        if !on && !old && !block.exists() {
            // Its keys are listed, so that `--set` can turn it on.
            block.section(|block| wait(block, old, version, &gates));
        }
        if !on && block.get("timeout").unlisted().exists() {
            block.warn(
                "ignored",
                if old {
                    "has no effect without `enable: true`"
                } else {
                    "has no effect, as a feature gate turns it off"
                },
            );
        }
        Self {
            wait: on.then(|| wait(&block, old, version, &gates)),
            fair_sharing: fair_sharing(&config.get("fairSharing"), old),
            usage_sharing: config
                .get("admissionFairSharing")
                .section(usage_sharing)
                .filter(|_| gates.admission_fair_sharing),
            gates,
            manages_unlabelled: config.get("manageJobsWithoutQueueName").or(Flag, false),
            namespaces: selector(&config.get("managedJobsNamespaceSelector").unlisted()),
            excluded_prefixes: config.at("resources.excludeResourcePrefixes").texts(),
            ignores_uncovered: config.at("resources.quotaCheckStrategy").text() == "IgnoreUndeclared",
            frameworks: ["frameworks", "externalFrameworks"]
                .iter()
                .flat_map(|key| config.get("integrations").get(key).unlisted().texts())
                .collect(),
        }
    }
}

fn fair_sharing(block: &Field, old: bool) -> Option<FairSharing> {
    let listed = block.get("preemptionStrategies").texts();
    let [final_share, initial_share] = SHARES.map(|name| listed.is_empty() || listed.iter().any(|own| own == name));
    let on = if old { block.get("enable").or(Flag, false) } else { block.exists() };
    on.then_some(FairSharing { final_share, initial_share })
}

fn usage_sharing(block: &Field) -> UsageSharing {
    let span = |key| block.get(key).opt(GoDuration).filter(|&nanos| nanos > 0).map(|nanos| nanos as Time);
    let weights = block.get("resourceWeights").entries();
    UsageSharing {
        half_life: span("usageHalfLifeTime").unwrap_or(0),
        interval: span("usageSamplingInterval").unwrap_or(5 * MINUTE).max(SECOND),
        weights: weights.into_iter().map(|(resource, weight)| (resource.into(), weight.or(WEIGHT, 1.0))).collect(),
    }
}

fn wait(block: &Field, old: bool, version: Version, gates: &Gates) -> Wait {
    let span = |key, default: Time| {
        let nanos = block.get(key).or(GoDuration, default as i64);
        if nanos < 0 {
            block.get(key).invalid("is negative; write 0s or more");
        }
        nanos.max(0) as Time
    };
    let default = if old { 5 * MINUTE } else { 30 * MINUTE };
    let timeout = Some(span("timeout", default)).filter(|&span| span > 0).unwrap_or(default);
    let (strategy, or_never) = (block.get("requeuingStrategy"), |span: Time| if span == 0 { NEVER } else { span });
    let default_recovery = if version >= Version::RECOVERY_BY_DEFAULT { timeout } else { 0 };
    let unscheduled = span("unscheduledTimeout", 0);
    if unscheduled > 0 && !gates.unscheduled_timeout {
        let message = "has no effect without the feature gate WaitForPodsReadyUnscheduledTimeout";
        block.get("unscheduledTimeout").warn("ignored", message);
    } else if unscheduled > timeout {
        block.get("unscheduledTimeout").invalid("is above `timeout`; write that or less");
    }
    let wait = Wait {
        unscheduled: if gates.unscheduled_timeout { or_never(unscheduled) } else { NEVER },
        is_implied: !block.exists(),
        timeout,
        recovery: or_never(span("recoveryTimeout", default_recovery)),
        blocks: block.get("blockAdmission").or(Flag, old),
        keeps_place: strategy.get("timestamp").or(Choice(&["Eviction", "Creation"]), "Eviction") == "Creation",
        most_backoffs: strategy.get("backoffLimitCount").opt(COUNT).map_or(u32::MAX, |count| count as u32),
        base: strategy.get("backoffBaseSeconds").or(COUNT, 60) as Time * SECOND,
        most: or_never(strategy.get("backoffMaxSeconds").or(COUNT, 3600) as Time * SECOND),
    };
    if wait.most < wait.base {
        let message = "is below backoffBaseSeconds, so the backoff shrinks to it instead of growing";
        strategy.get("backoffMaxSeconds").warn("trap", message);
    }
    wait
}
