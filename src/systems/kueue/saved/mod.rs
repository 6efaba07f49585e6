//! Reads the Workloads of a dump for `when`: what each asks for, how far it has come, and where its pods are.

mod completeness;
mod manifest;
mod pods;

pub use manifest::{KIND, pod_sets};

use crate::api::{SavedCluster, SavedJob, SavedState};
use crate::base::order::Arrange;
use crate::base::time::{SECOND, Time};
use crate::doc::format::{COUNT, Flag, INT32, Text};
use crate::doc::{Error, Field, Node, Reader};
use crate::read::{Conditions, instant, name_of};
use manifest::Manifests;
use pods::Claim;

/// A running Kueue and the Job controller took about this long from a job's last pod to the next admission.
const LAG: Time = 2 * SECOND;

pub fn read(objects: &[Node]) -> Result<SavedCluster, Error> {
    let list = objects.first().ok_or_else(|| completeness::refusal("hold no objects"))?.list(objects.iter().cloned());
    let reader = Reader::default();
    let all = reader.read(&list);
    let is_kueues =
        |object: &Field| !object.get("apiVersion").exists() || object.get("apiVersion").text().contains("kueue");
    let mut reading = Reading { saved: SavedCluster { lag: LAG, ..SavedCluster::default() }, ..Reading::default() };
    for object in all.objects(|kind| kind == Some("Workload")) {
        object.visit(|object| is_kueues(object).then(|| reading.add(object)));
    }
    let Reading { mut saved, manifests, claims, tells_ready } = reading;
    saved.manifests = manifests.all;
    pods::hand_out(&all, &claims, tells_ready, &mut saved);
    for node in all.objects(|kind| kind == Some("Node")) {
        let beat = |condition: &Field| instant(&condition.get("lastHeartbeatTime"));
        let latest = node.visit(|node| node.at("status.conditions").items().iter().filter_map(beat).max());
        saved.latest = saved.latest.max(latest.unwrap_or(0));
    }
    saved.jobs.arrange_by_key(|job| job.created);
    let completeness = completeness::check(&all, tells_ready, &mut saved);
    reader.result().and(completeness).map(|()| saved)
}

#[derive(Default)]
struct Reading {
    saved: SavedCluster,
    manifests: Manifests,
    /// By job.
    claims: Vec<Claim>,
    /// Only with `waitForPodsReady` does a Workload say whether its pods are ready.
    tells_ready: bool,
}

impl Reading {
    fn add(&mut self, object: &Field) {
        let (spec, status, conditions) = (object.get("spec"), object.get("status"), Conditions::of(object));
        let stamp = object.at("metadata.creationTimestamp");
        if !stamp.exists() {
            stamp.missing("is required; give the Workloads as `kubectl get` prints them");
        }
        let (created, state) = (instant(&stamp).unwrap_or(0), state(object, &conditions));
        let owners = object.at("metadata.ownerReferences").items();
        let (owner_kind, name) = match &owners[..] {
            [only] => (only.get("kind").text(), only.get("name").text()),
            // The pods of a group own its Workload together, and it has the group's name.
            owners => (owners.first().map_or("Job".into(), |pod| pod.get("kind").text()), name_of(object)),
        };
        let is_admitted = matches!(state, SavedState::Admitted { .. });
        let submitted = self.manifests.add(object, &owner_kind, false);
        let now = if is_admitted { self.manifests.add(object, &owner_kind, true) } else { submitted.clone() };
        let assignments = status.at("admission.podSetAssignments").items();
        let flavors = |set: &String| {
            let own = assignments.iter().find(|own| own.get("name").or(Text, "main".into()) == *set);
            own.map_or(Vec::new(), |own| own.get("flavors").text_map().into_values().collect())
        };
        let timeouts = status.at("requeueState.count").or(COUNT, 0) as u32;
        let evictions = status.at("schedulingStats.evictions").items();
        let of_timeouts = evictions.iter().filter(|own| own.get("reason").text() == "PodsReadyTimeout");
        let evicted = conditions.get("Evicted").filter(|evicted| evicted.holds);
        let saved = &mut self.saved;
        saved.latest = saved.latest.max(created).max(conditions.last_change().unwrap_or(0));
        saved.freed =
            ["Finished", "Evicted"].iter().filter_map(|own| conditions.since(own)).fold(saved.freed, i64::max);
        saved.jobs.push(SavedJob {
            name,
            namespace: object.at("metadata.namespace").or(Text, "default".into()),
            queue: spec.get("queueName").text(),
            priority: spec.get("priority").or(INT32, 0),
            created,
            state,
            is_service: submitted.is_service,
            manifest: now.index,
            submitted_as: submitted.index,
            counts: now.sets.iter().map(|set| set.1).collect(),
            pods: Vec::new(),
            routes: now.sets.iter().filter(|_| is_admitted).map(|set| flavors(&set.0)).collect(),
            admitted_before: past_execution(&status),
            timeouts,
            all_timeouts: of_timeouts
                .map(|own| own.get("count").or(COUNT, 0) as u32)
                .fold(0, u32::saturating_add)
                .max(timeouts),
            timed_out: evicted
                .filter(|evicted| evicted.reason == "PodsReadyTimeout")
                .and_then(|evicted| evicted.changed),
            remark: conditions
                .get("QuotaReserved")
                .filter(|own| !own.holds)
                .map_or(String::new(), |own| own.message.clone()),
        });
        self.tells_ready |= conditions.get("PodsReady").is_some();
        self.claims.push(Claim {
            workload: name_of(object),
            owners: owners.iter().map(|owner| owner.get("name").text()).collect(),
            has_children: !matches!(&*owner_kind, "Job" | "Pod"),
            sets: now.sets.into_iter().map(|set| set.0).collect(),
        });
    }
}

/// v1beta1 misspells the key.
fn past_execution(status: &Field) -> Time {
    let keys = ["accumulatedPastExecutionTimeSeconds", "accumulatedPastExexcutionTimeSeconds"];
    keys.iter().find_map(|key| status.get(key).opt(COUNT)).unwrap_or(0) as Time * SECOND
}

fn state(object: &Field, conditions: &Conditions) -> SavedState {
    let admitted = conditions.since("Admitted").or(conditions.since("QuotaReserved"));
    // After the loss of a pod, the condition no longer dates the start.
    let has_recovered =
        conditions.get("PodsReady").is_some_and(|own| matches!(&*own.reason, "Recovered" | "WaitForRecovery"));
    let ready = if has_recovered {
        admitted
    } else {
        conditions.since("PodsReady").and_then(|ready| Some(ready.max(admitted?)))
    };
    match (conditions.since("Finished"), admitted) {
        (Some(at), _) => SavedState::Ended { admitted, ready, at },
        _ if !object.at("spec.active").or(Flag, true) || conditions.since("DeactivationTarget").is_some() => {
            SavedState::Deactivated
        }
        // One that has been evicted gives back its quota in a moment.
        (None, Some(since)) if conditions.since("Evicted").is_none() => SavedState::Admitted { since, ready },
        _ => SavedState::Waiting { back_at: instant(&object.at("status.requeueState.requeueAt")) },
    }
}
