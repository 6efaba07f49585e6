//! What `explain` says of a job's owners.

use crate::api::{Deadline, Watches};
use crate::base::text::{counted, some_of};
use crate::model::{Extent, Owner, PodSet, Reaction, Rerun, Restart, Scaling, StartCondition};

pub fn deadlines(sets: &[PodSet]) -> Vec<Deadline> {
    let mut found: Vec<Deadline> = Vec::new();
    for management in sets.iter().map(|set| &set.management) {
        for limit in &management.time_limits {
            let watches = if limit.until_ready { Watches::Up } else { Watches::Completed };
            found.push(Deadline {
                key: limit.key,
                after: limit.after,
                late: 0,
                watches,
                then: "the attempt fails".into(),
            });
        }
        found.extend(management.pod_deadline.map(|after| Deadline {
            key: "a pod's activeDeadlineSeconds",
            after,
            late: 0,
            watches: Watches::Completed,
            then: "the pod fails".into(),
        }));
        found.extend(management.ready_within.map(|after| Deadline {
            key: "the readiness grace period",
            after,
            late: 0,
            watches: Watches::Ready,
            then: "the pod is replaced".into(),
        }));
    }
    found.dedup_by_key(|deadline| (deadline.key, deadline.after));
    found
}

/// Each sentence once, with the sets that it is true of unless that is all.
pub fn sentences(sets: &[PodSet]) -> Vec<String> {
    let mut said: Vec<(String, Vec<&str>)> = Vec::new();
    for set in sets {
        for sentence in [order(set, sets), scaling(set), waves(set), loss(set), failure(set)].into_iter().flatten() {
            match said.iter_mut().find(|entry| entry.0 == sentence) {
                Some(entry) => entry.1.push(&set.name),
                None => said.push((sentence, vec![&set.name])),
            }
        }
    }
    let line = |(sentence, names): (String, Vec<&str>)| match names.len() == sets.len() {
        true => sentence,
        false => format!("{}: {sentence}", some_of(&names, 4)),
    };
    said.into_iter().map(line).collect()
}

fn order(set: &PodSet, sets: &[PodSet]) -> Option<String> {
    let awaited = set.management.made_after.iter().map(|awaited| {
        let state = match awaited.until {
            StartCondition::Bound => "has a node",
            StartCondition::Ready => "is Ready",
            StartCondition::Completed => "has completed",
        };
        format!("{} {state}", sets[awaited.set as usize].name)
    });
    match awaited.collect::<Vec<_>>().join(" and ") {
        _ if set.management.one_by_one => Some("Each pod is made when the one before it is Ready.".into()),
        conditions if conditions.is_empty() => None,
        conditions => Some(format!("Its pods are made when {conditions}.")),
    }
}

fn scaling(set: &PodSet) -> Option<String> {
    let Scaling { first, needed, .. } = set.management.scaling?;
    Some(format!(
        "It is made with {}, and its autoscaler brings it to {needed} once the job is up.",
        counted(first as usize, "pod")
    ))
}

fn waves(set: &PodSet) -> Option<String> {
    let completions = set.management.completions?;
    let waves = counted(completions.div_ceil(set.count.max(1)) as usize, "wave");
    Some(format!("Its {completions} completions take {waves}, each of which starts anew and runs for `runtime`."))
}

fn part(rerun: Rerun) -> &'static str {
    match rerun.extent {
        Extent::Object => "all pods",
        Extent::Group => "the pods of its group",
        Extent::Unit => "its own pods",
    }
}

fn loss(set: &PodSet) -> Option<String> {
    let restart = set.management.on_loss.iter().find_map(|rule| match rule.then {
        Reaction::Restart(rerun) => Some(rerun),
        _ => None,
    });
    if set.management.restarts_in_place {
        return Some("After a loss the other pods restart their containers in place.".into());
    } else if let Some(rerun) = restart {
        return Some(format!("The loss of a pod can make {} start over.", part(rerun)));
    }
    let usual = match set.owner {
        Owner::Job { backoff_limit, .. } if set.spec.restart == Restart::InPlace => {
            format!("The Job fails once its pods' restarts come to {}.", backoff_limit.max(1))
        }
        Owner::Job { backoff_limit, .. } => format!(
            "A failed pod is replaced after 10s, doubling to 10m; the Job fails after more than {backoff_limit} failures."
        ),
        Owner::Nobody => "Nothing replaces its pod.".into(),
        Owner::Attempt => return None,
        Owner::Replicas if !set.management.waits_until_gone => return None,
        Owner::Identity | Owner::Replicas => "A pod on a lost node is not replaced until that node comes back.".into(),
    };
    let can_fail = set.management.on_loss.iter().any(|rule| matches!(rule.then, Reaction::Fail(_)));
    Some(if can_fail { format!("{usual} Its policy fails it at once for some losses.") } else { usual })
}

fn failure(set: &PodSet) -> Option<String> {
    let (rerun, most) = (set.management.on_failure.iter().find_map(|rule| rule.restart)?, set.management.most_restarts);
    match rerun.counted {
        true if most == 0 => None,
        true => {
            Some(format!("A failure makes {} start over, at most {}.", part(rerun), counted(most as usize, "time")))
        }
        false => Some(format!("A failure can make {} start over, without limit.", part(rerun))),
    }
}
