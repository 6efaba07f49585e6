//! The `spec` of a batch Job, which other kinds embed.

use super::pod::exit_codes;
use super::workload::{REPLICAS, Sets, seconds};
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, Text};
use crate::model::{Failure, LossRule, Owner, PodSet, Reaction, TimeLimit, Trigger};

const BY_POLICY: Failure = Failure { reason: "PodFailurePolicy", words: "a rule of podFailurePolicy failed it" };
const INDEX_BY_POLICY: Failure =
    Failure { reason: "FailedIndexes", words: "a rule of podFailurePolicy failed an index" };

/// The labels that a Job's pods have its name in.
pub const JOB_NAME_LABELS: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];

/// Like Jobs, whose pods are one set.
pub struct Jobs<'j> {
    pub name: &'j str,
    pub copies: i64,
    /// The parallelism and the completions of each, where its owner sets them.
    pub pods: Option<i64>,
    pub labels: Vec<(&'static str, String)>,
}

impl<'j> Jobs<'j> {
    pub fn one(name: &'j str) -> Self {
        Self { name, copies: 1, pods: None, labels: JOB_NAME_LABELS.map(|key| (key, name.to_string())).into() }
    }
}

/// The time limit of an `activeDeadlineSeconds`.
pub fn active_deadline(field: &Field) -> Option<TimeLimit> {
    let failure = Failure { reason: "DeadlineExceeded", words: "it passed its activeDeadlineSeconds" };
    let after = seconds(field)?;
    Some(TimeLimit { key: "activeDeadlineSeconds", after, until_ready: false, spans_restarts: false, failure })
}

impl Sets<'_> {
    /// Adds the pods of Jobs with this `spec`.
    pub fn add_jobs(&mut self, jobs: &Jobs, spec: &Field) -> Option<&mut PodSet> {
        let parallelism = jobs.pods.unwrap_or_else(|| spec.get("parallelism").or(REPLICAS, 1));
        let completions = jobs.pods.or_else(|| spec.get("completions").opt(COUNT)).unwrap_or(parallelism);
        let (pods, per_index) = (parallelism.min(completions), spec.get("backoffLimitPerIndex").opt(COUNT));
        let backoff_limit = per_index.unwrap_or_else(|| spec.get("backoffLimit").or(COUNT, 6)) as u32;
        let owner = Owner::Job { backoff_limit, pods: pods as u32 };
        let set = self.add_labelled(jobs.name, jobs.copies * pods, &spec.get("template"), owner, &jobs.labels)?;
        let (main, policy) = (set.spec.main_container().map(|main| main.name.clone()), spec.get("podFailurePolicy"));
        let management = &mut set.management;
        management.unit = pods as u32;
        management.own_labels = JOB_NAME_LABELS.into();
        if spec.at("template.spec.restartPolicy").text() == "Never" {
            // A container may restart by rules of its own, which a Job counts only under OnFailure.
            management.most_container_restarts = Some(u32::MAX);
        }
        management.counts_by_index = per_index.is_some();
        management.time_limits.extend(active_deadline(&spec.get("activeDeadlineSeconds")));
        management.on_loss =
            policy.get("rules").items().iter().filter_map(|rule| loss_rule(rule, main.as_deref())).collect();
        let replacement = spec.get("podReplacementPolicy").opt(Choice(&["TerminatingOrFailed", "Failed"]));
        management.waits_until_gone = replacement.map_or(policy.exists(), |policy| policy == "Failed");
        if completions > pods {
            management.completions = Some((jobs.copies * completions).min(i32::MAX.into()) as u32);
            spec.not_simulated("successPolicy", "every completion is run");
        }
        if per_index.is_some() && completions > 1 && spec.get("maxFailedIndexes").opt(COUNT) != Some(0) {
            let message = "fails the Job with its first failed index here, where upstream first runs the other indexes";
            spec.get("backoffLimitPerIndex").warn("approximate", message);
        }
        Some(set)
    }
}

/// None for a rule that nothing here can match: one about another container than `main`, or another condition.
fn loss_rule(rule: &Field, main: Option<&str>) -> Option<LossRule> {
    let then = match rule.get("action").need(Choice(&["FailJob", "FailIndex", "Ignore", "Count"])) {
        "FailJob" => Reaction::Fail(BY_POLICY),
        "FailIndex" => Reaction::Fail(INDEX_BY_POLICY),
        "Ignore" => Reaction::Uncounted,
        _ => Reaction::Usual,
    };
    let codes = rule.get("onExitCodes");
    if codes.exists() {
        let when = Trigger::Exit(exit_codes(&codes));
        let applies = codes.get("containerName").opt(Text).is_none_or(|name| Some(&*name) == main);
        return applies.then_some(LossRule { when, then });
    }
    let is_disruption = |condition: &Field| {
        condition.get("type").text() == "DisruptionTarget"
            && matches!(&*condition.get("status").text(), "" | "True" | "true")
    };
    rule.get("onPodConditions").items().iter().any(is_disruption).then_some(LossRule { when: Trigger::Eviction, then })
}
