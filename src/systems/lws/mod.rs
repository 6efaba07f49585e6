//! LeaderWorkerSet (kubernetes-sigs/lws): groups of a leader and its workers.

use crate::api::System;
use crate::doc::Field;
use crate::model::Owner;
use crate::read::{REPLICAS, Sets, WorkloadKind, replicas};

pub const SYSTEM: System = System { workloads: &[WorkloadKind::new("LeaderWorkerSet", leader_worker_set)], ..System::named("lws") };

fn leader_worker_set(object: &Field, sets: &mut Sets) {
    let (groups, templates) = (replicas(&object.get("spec")), object.at("spec.leaderWorkerTemplate"));
    let (leader, worker) = (templates.get("leaderTemplate"), templates.get("workerTemplate"));
    let (restarts, startup) = (templates.get("restartPolicy"), object.at("spec.startupPolicy"));
    if !matches!(&*restarts.text(), "None" | "Default") {
        restarts.warn("not-simulated", "recreates a whole group, by default too; here only the lost pod is replaced");
    }
    if startup.text() == "LeaderReady" {
        startup.warn("not-simulated", "is not simulated; leaders and workers start together");
    }
    let size = templates.get("size").or(REPLICAS, 1);
    sets.add_template("leader", groups, if leader.exists() { &leader } else { &worker }, Owner::Identity);
    sets.add_template("worker", groups * (size - 1), &worker, Owner::Identity);
}
