//! Whether a dump has all that decides when a job is admitted.

use crate::api::{SavedCluster, SavedState};
use crate::base::text::counted;
use crate::doc::format::COUNT;
use crate::doc::{Error, Field, Warning};

const KINDS: &str = "nodes,pods,namespaces,priorityclasses,workloads.kueue.x-k8s.io,clusterqueues,localqueues,\
                     resourceflavors,cohorts,topologies.kueue.x-k8s.io";
const CONFIG_COMMAND: &str = "kubectl get configmap kueue-manager-config -n kueue-system -o yaml > kueue.yaml";
/// `kubectl` lists one kind after another, so the queues' own counts may be off by this many, and by a tenth.
const SLIP: usize = 2;

/// `lack` continues "the files".
pub fn refusal(lack: &str) -> Error {
    Error::new(format!("the files {lack}; save the cluster with `kubectl get {KINDS} -A -o json > cluster.json`"))
}

pub fn check(all: &Field, tells_ready: bool, saved: &mut SavedCluster) -> Result<(), Error> {
    let of_kind = |wanted: &str| all.objects(|kind| kind == Some(wanted));
    let queues = of_kind("ClusterQueue");
    let count = |queue: &Field, key| queue.get("status").get(key).or(COUNT, 0) as usize;
    let counted_by_queues: usize =
        queues.iter().map(|own| count(own, "pendingWorkloads") + count(own, "reservingWorkloads")).sum();
    let active = saved.jobs.iter().filter(|job| job.is_active()).count();
    let is_running = saved.jobs.iter().any(|job| match job.state {
        SavedState::Admitted { ready, .. } => ready.is_some() || !tells_ready,
        _ => false,
    });
    let has_topology = of_kind("ResourceFlavor").iter().any(|flavor| flavor.at("spec.topologyName").exists());
    let needed = [
        ("Workload", counted_by_queues > 0 || !queues.iter().any(|queue| queue.get("status").exists())),
        ("ClusterQueue", true),
        ("LocalQueue", true),
        ("ResourceFlavor", true),
        ("Topology", has_topology),
        ("Node", true),
        ("Pod", is_running),
    ];
    let missing: Vec<&str> = needed.iter().filter(|own| own.1 && of_kind(own.0).is_empty()).map(|own| own.0).collect();
    if !missing.is_empty() {
        return Err(refusal(&format!("have no {}", missing.join(" and no "))));
    } else if counted_by_queues > active + active / 10 + SLIP {
        let (seen, all) = (counted(active, "active Workload"), counted_by_queues);
        return Err(refusal(&format!(
            "have {seen}, and the ClusterQueues count {all}, so some namespaces are missing"
        )));
    }
    let configurations = of_kind("Configuration");
    let is_old = queues.iter().all(|queue| queue.get("apiVersion").text().ends_with("v1beta1"));
    if !configurations.iter().any(|config| config.get("waitForPodsReady").exists()) && (tells_ready || !is_old) {
        // Of these two releases only the later has a timeout that nobody wrote, and the Workloads show whether one runs.
        saved.settings.push(("controllers.kueue.version", if tells_ready { "v0.19" } else { "v0.18" }));
    }
    if configurations.is_empty() {
        let message = format!(
            "Kueue's Configuration is not among the files, so it is taken to have no fair sharing and the default \
             timeouts; add it with `{CONFIG_COMMAND}`"
        );
        saved.warnings.push(Warning::new("assumed", message));
    }
    Ok(())
}
