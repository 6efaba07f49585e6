//! A log of the Parallel Workloads Archive, dressed as a cluster with one ClusterQueue and a LocalQueue for each user.
//! Its machine did not run Kueue, so it shows what becomes of the ranges when the rules are not the simulated ones.

use crate::clusters::{Workload, node, object, queue};
use crate::saved::{Job, Past};
use serde_json::json;
use std::collections::BTreeSet;

/// `text` is in the Standard Workload Format. Each processor stands as a GPU.
pub fn read(text: &str) -> Past {
    let size = text.lines().find_map(|line| line.strip_prefix("; MaxProcs:")).unwrap().trim().parse().unwrap();
    let job = |line: &str| {
        let fields: Vec<f64> = line.split_whitespace().map(|field| field.parse().ok()).collect::<Option<_>>()?;
        let [number, submitted, wait, run, processors] = *fields.first_chunk()?;
        let (name, start) = (format!("job-{number}"), submitted + wait);
        let workload =
            Workload { team: format!("user{}", fields[11]), pods: 1, gpus: processors as u32, ..Workload::default() };
        let line = |time: f64, event: &str| (time, json!({"event": event, "pod": name, "node": "gpu-0"}));
        let starting = ["dispatched", "pod_scheduled", "ready"].map(|event| line(start, event));
        let lines =
            starting.into_iter().chain(["completed", "pod_gone"].map(|event| line(start + run, event))).collect();
        (wait >= 0.0 && run > 0.0 && processors > 0.0).then_some(Job { name, submitted, workload, lines })
    };
    let jobs: Vec<Job> = text.lines().filter_map(job).collect();
    let users: BTreeSet<&str> = jobs.iter().map(|job| &*job.workload.team).collect();
    let mut objects = vec![node(0, size), object("ResourceFlavor", "gpu", json!({})), queue("all", size, &json!({}))];
    objects.extend(users.into_iter().map(|user| object("LocalQueue", user, json!({"clusterQueue": "all"}))));
    Past { objects, jobs, memory: 7.0 * 86_400.0 }
}
