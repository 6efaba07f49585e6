//! A RayJob: a cluster of its own, a submitter, deadlines and retries.

use super::cluster::{self, added_container, amounts};
use crate::base::time::{MINUTE, Time};
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice};
use crate::model::{
    Awaited, Container, Extent, Failure, FailureRule, Handover, LossRule, Owner, PodSet, Reaction, Rerun, Restart,
    StartCondition, TimeLimit, Trigger,
};
use crate::read::{JOB_NAME_LABELS, Sets, active_deadline, seconds};

const MODES: Choice = Choice(&["K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"]);
/// The operator gives up on a job whose status it has not been able to read for this long.
const STATUS_TIMEOUT: Time = 5 * MINUTE;
const HEAD_LOST: Failure = Failure { reason: "AppFailed", words: "its head was lost, and the submitter with it" };
const NOT_RUNNING: Failure =
    Failure { reason: "PreRunningDeadlineExceeded", words: "it was not running after preRunningDeadlineSeconds" };

pub fn add(name: &str, spec: &Field, sets: &mut Sets) {
    let (first, mode) = (sets.sets.len(), spec.get("submissionMode").or(MODES, "K8sJobMode"));
    let has_cluster = spec.get("clusterSelector").text_map().is_empty();
    let head = has_cluster.then(|| cluster::add(name, &spec.get("rayClusterSpec"), sets)).flatten();
    let submitter = |head: &PodSet| added_container("ray-job-submitter", head, amounts(500, 200), amounts(1000, 1024));
    let container = submitter(head.map_or(&PodSet::default(), |head| &sets.sets[head]));
    if let Some(head) = head.map(|head| &mut sets.sets[head]) {
        head.management.most_silence = Some(STATUS_TIMEOUT);
        if mode == "SidecarMode" {
            head.spec.containers.push(container.clone());
            head.spec.restart = Restart::Never;
            let rules =
                [Trigger::Failure, Trigger::Eviction].map(|when| LossRule { when, then: Reaction::Fail(HEAD_LOST) });
            head.management.on_loss.extend(rules);
        }
    }
    super::deletion::follow_policy(spec, &mut sets.sets[first..]);
    if mode == "K8sJobMode" {
        add_submitter(name, spec, container, first, sets);
    }
    let reasons = [HEAD_LOST.reason, NOT_RUNNING.reason, "BackoffLimitExceeded"].map(String::from).into();
    let retry = FailureRule { reasons, restart: Some(Rerun::new(Extent::Object, true, Handover::None)) };
    for set in &mut sets.sets[first..] {
        set.management.on_failure = vec![retry.clone()];
        set.management.most_restarts = spec.get("backoffLimit").or(COUNT, 0) as u32;
    }
    let key = "preRunningDeadlineSeconds";
    let before_running = seconds(&spec.get(key)).map(|after| TimeLimit {
        key,
        after,
        until_ready: true,
        spans_restarts: false,
        failure: NOT_RUNNING,
    });
    if let Some(set) = sets.sets.get_mut(first) {
        set.management
            .time_limits
            .extend(before_running.into_iter().chain(active_deadline(&spec.get("activeDeadlineSeconds"))));
    }
}

/// The submitter is a Job of one pod, which is made when the cluster's sets, from `first` on, are Ready.
fn add_submitter(name: &str, spec: &Field, default: Container, first: usize, sets: &mut Sets) {
    let awaited =
        (first..sets.sets.len()).map(|set| Awaited { set: set as u32, until: StartCondition::Ready, by_unit: false });
    let made_after: Vec<Awaited> = awaited.collect();
    let owner = Owner::Job { backoff_limit: spec.at("submitterConfig.backoffLimit").or(COUNT, 2) as u32, pods: 1 };
    let (template, labels) = (spec.get("submitterPodTemplate"), JOB_NAME_LABELS.map(|key| (key, name.to_string())));
    let Some(set) = sets.add_labelled("submitter", 1, &template, owner, &labels) else { return };
    if !template.exists() {
        set.spec.containers = vec![default];
        set.spec.restart = Restart::Never;
    }
    set.management.assists = !made_after.is_empty();
    set.management.made_after = made_after;
}
