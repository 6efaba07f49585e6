//! Finds the Workload of each pod in a dump.

use crate::api::{SavedCluster, SavedJob, SavedPod, SavedState};
use crate::base::text::counted;
use crate::doc::format::Text;
use crate::doc::{Field, Warning};
use crate::read::{Conditions, has_ended, instant, name_of};
use rustc_hash::FxHashMap;

const WORKLOAD_ANNOTATION: &str = "kueue.x-k8s.io/workload";
const SET_LABEL: &str = "kueue.x-k8s.io/podset";
const QUEUE_LABELS: [&str; 2] = ["kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/local-queue-name"];
const WRAPPER_LABEL: &str = "workload.codeflare.dev/appwrapper";

/// The names by which a pod may show that it belongs to one Workload.
pub struct Claim {
    pub workload: String,
    pub owners: Vec<String>,
    /// Its owner makes other objects that own the pods, and whose names begin with its own.
    pub has_children: bool,
    pub sets: Vec<String>,
}

/// The active jobs, by namespace and name.
#[derive(Default)]
struct Claimants {
    by_workload: FxHashMap<(String, String), usize>,
    by_owner: FxHashMap<(String, String), usize>,
}

impl Claimants {
    /// Only recent releases note the Workload on the pod.
    fn of(&self, pod: &Field, claims: &[Claim]) -> Option<usize> {
        let namespace = pod.at("metadata.namespace").or(Text, "default".into());
        let find = |jobs: &FxHashMap<(String, String), usize>, name: &str| {
            jobs.get(&(namespace.clone(), name.into())).copied()
        };
        let owners = pod.at("metadata.ownerReferences").items();
        let by_prefix = |owner: &Field| {
            let name = owner.get("name").text();
            let mut parents = name.rmatch_indices('-').filter_map(|(end, _)| find(&self.by_owner, &name[..end]));
            parents.find(|&job| {
                claims[job].has_children && !matches!(&*owner.get("kind").text(), "ReplicaSet" | "DaemonSet")
            })
        };
        let names = [name_of(pod), pod.at("metadata.labels").get(WRAPPER_LABEL).text()];
        let mut names = names.into_iter().chain(owners.iter().map(|owner| owner.get("name").text()));
        find(&self.by_workload, &pod.at("metadata.annotations").get(WORKLOAD_ANNOTATION).text())
            .or_else(|| names.find_map(|name| find(&self.by_owner, &name)))
            .or_else(|| owners.iter().find_map(by_prefix))
    }
}

/// Gives each admitted job its pods. Where Workloads do not tell when they became ready, their pods do.
pub fn hand_out(all: &Field, claims: &[Claim], tells_ready: bool, saved: &mut SavedCluster) {
    let mut claimants = Claimants::default();
    for (index, (job, claim)) in saved.jobs.iter().zip(claims).enumerate().filter(|own| own.1.0.is_active()) {
        claimants.by_workload.insert((job.namespace.clone(), claim.workload.clone()), index);
        claimants.by_owner.extend(claim.owners.iter().map(|owner| ((job.namespace.clone(), owner.clone()), index)));
    }
    let (mut strays, mut first_ready) = (0, vec![None; claims.len()]);
    let mut taken: Vec<Vec<u32>> = claims.iter().map(|claim| vec![0; claim.sets.len()]).collect();
    for object in all.objects(|kind| kind == Some("Pod")) {
        object.visit(|pod| {
            let (conditions, labels, node) =
                (Conditions::of(pod), pod.at("metadata.labels"), pod.at("spec.nodeName").text());
            let stamps = [conditions.last_change(), instant(&pod.at("metadata.creationTimestamp"))];
            saved.latest = stamps.into_iter().flatten().fold(saved.latest, i64::max);
            if has_ended(pod) || pod.at("metadata.deletionTimestamp").exists() {
                return;
            }
            match claimants.of(pod, claims) {
                Some(job) if !node.is_empty() && !saved.jobs[job].is_waiting() => {
                    let named = claims[job].sets.iter().position(|set| *set == labels.get(SET_LABEL).text());
                    if let Some(set) = open_set(&saved.jobs[job], &mut taken[job], named) {
                        saved.jobs[job].pods.push(SavedPod { set, node, bound: conditions.since("PodScheduled") });
                    }
                    first_ready[job] = [first_ready[job], conditions.since("Ready")].into_iter().flatten().min();
                }
                Some(_) => {}
                None if QUEUE_LABELS.iter().any(|key| labels.get(key).exists()) => {
                    strays += usize::from(!node.is_empty())
                }
                None => saved.other_pods.extend(object.node().cloned()),
            }
        });
    }
    for (job, first_ready) in saved.jobs.iter_mut().zip(first_ready).filter(|_| !tells_ready) {
        if let SavedState::Admitted { since, ready } = &mut job.state {
            *ready = first_ready.map(|first| first.max(*since));
        }
    }
    if strays > 0 {
        let message = format!(
            "the files have {} with a queue but no active Workload; those are left out",
            counted(strays, "pod")
        );
        saved.warnings.push(Warning::new("stray-pods", message));
    }
}

/// Counts a pod in the set that it names, or else in the first that lacks one.
fn open_set(job: &SavedJob, taken: &mut [u32], named: Option<usize>) -> Option<u32> {
    let set = named.into_iter().chain(0..taken.len()).find(|&set| taken[set] < job.counts[set])?;
    taken[set] += 1;
    Some(set as u32)
}
