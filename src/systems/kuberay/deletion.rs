//! How long a RayJob's cluster stays after the job has ended.

use crate::base::time::Time;
use crate::doc::Field;
use crate::doc::format::Flag;
use crate::model::{Lingering, PodSet};
use crate::read::seconds;

/// `cluster` has the head's set, and then those of the workers.
pub fn follow_policy(spec: &Field, cluster: &mut [PodSet]) {
    let mut stays = false;
    for (place, set) in cluster.iter_mut().enumerate() {
        let [completed, failed] = [true, false].map(|succeeded| delay(spec, succeeded, place > 0));
        set.management.lingers = Lingering { completed: completed.unwrap_or(0), failed: failed.unwrap_or(0) };
        stays |= completed.is_none();
    }
    if stays {
        let message =
            "is not true, so KubeRay keeps pods of the finished job until somebody deletes it; here they go at once";
        spec.get("shutdownAfterJobFinishes").warn("trap", message);
    }
}

/// None if the operator never deletes these pods.
fn delay(spec: &Field, succeeded: bool, are_workers: bool) -> Option<Time> {
    let (strategy, ttl) = (spec.get("deletionStrategy"), seconds(&spec.get("ttlSecondsAfterFinished")).unwrap_or(0));
    if !strategy.exists() {
        return spec.get("shutdownAfterJobFinishes").or(Flag, false).then_some(ttl);
    }
    let deletes = |rule: &Field| match &*rule.get("policy").text() {
        "DeleteCluster" | "DeleteSelf" => true,
        policy => are_workers && policy == "DeleteWorkers",
    };
    let rules = strategy.get("deletionRules").items();
    if rules.is_empty() {
        return deletes(&strategy.get(if succeeded { "onSuccess" } else { "onFailure" })).then_some(ttl);
    }
    let applies = |rule: &&Field| (rule.at("condition.jobStatus").text() == "SUCCEEDED") == succeeded && deletes(rule);
    rules.iter().filter(applies).map(|rule| seconds(&rule.at("condition.ttlSeconds")).unwrap_or(0)).min()
}
