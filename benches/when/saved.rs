//! From a trace to what `kubectl get` would have shown at one of its instants.

use crate::clusters::{Cluster, Workload};
use serde_json::{Value, json};
use std::collections::HashMap;

/// The date of a trace's time 0, in seconds since 1970.
const EPOCH: i64 = 1_767_225_600;

/// All that happened on a cluster.
pub struct Past {
    /// Those that never change.
    pub objects: Vec<Value>,
    /// In the order of their submission.
    pub jobs: Vec<Job>,
    /// How long an ended job stays, in seconds.
    pub memory: f64,
}

pub struct Job {
    pub name: String,
    pub submitted: f64,
    pub workload: Workload,
    /// Its lines of the trace, each with its time.
    pub lines: Vec<(f64, Value)>,
}

pub fn traced(cluster: &Cluster, trace: &str) -> Past {
    let workloads = cluster.workloads();
    let (mut jobs, mut places) = (Vec::<Job>::new(), HashMap::new());
    for line in trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (name, time) = (line["job"].as_str().unwrap_or_default().to_string(), line["t_s"].as_f64().unwrap());
        if line["event"] == "submitted" {
            places.insert(name.clone(), jobs.len());
            let workload = workloads.iter().find(|own| name.rsplit_once('-').unwrap().0 == own.name).unwrap().clone();
            jobs.push(Job { name, submitted: time, workload, lines: Vec::new() });
        } else if let Some(&place) = places.get(&name) {
            jobs[place].lines.push((time, line));
        }
    }
    Past { objects: cluster.objects(), jobs, memory: cluster.memory }
}

pub fn stamp(time: f64) -> String {
    jiff::Timestamp::from_second(EPOCH + time as i64).unwrap().to_string()
}

fn condition(kind: &str, holds: bool, reason: &str, time: f64) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }, "reason": reason, "lastTransitionTime": stamp(time)})
}

impl Job {
    pub fn next_admission(&self, now: f64) -> f64 {
        let mut later = self.lines.iter().filter(|(time, line)| *time > now && line["event"] == "dispatched");
        later.next().map_or(f64::INFINITY, |line| line.0)
    }

    /// Its Workload and its pods, unless it has been deleted.
    fn objects(&self, now: f64, memory: f64) -> Vec<Value> {
        let workload = &self.workload;
        let (mut conditions, mut status) =
            (vec![condition("PodsReady", false, "WaitForStart", self.submitted)], json!({}));
        let (mut nodes, mut timeouts, mut admitted, mut admitted_before) = (Vec::new(), 0, 0.0, 0.0);
        for &(time, ref line) in self.lines.iter().take_while(|line| line.0 <= now) {
            match line["event"].as_str().unwrap() {
                "dispatched" => {
                    admitted = time;
                    conditions = vec![
                        condition("PodsReady", false, "WaitForStart", time),
                        condition("Admitted", true, "", time),
                    ];
                    status["admission"] = json!({"clusterQueue": workload.team});
                }
                "pod_scheduled" => nodes.push((line["pod"].clone(), line["node"].clone(), time)),
                "pod_gone" => nodes.retain(|pod| pod.0 != line["pod"]),
                "ready" if conditions[0]["status"] == "True" => {
                    conditions[0] = condition("PodsReady", true, "Recovered", time)
                }
                "ready" => conditions[0] = condition("PodsReady", true, "Started", time),
                "requeued" => {
                    let cause = line["cause"].as_str().unwrap();
                    admitted_before += time - admitted;
                    conditions = vec![
                        condition("PodsReady", false, "WaitForStart", time),
                        condition("Evicted", true, cause, time),
                    ];
                    status["admission"] = Value::Null;
                    status["accumulatedPastExecutionTimeSeconds"] = json!(admitted_before as u64);
                    if cause == "PodsReadyTimeout" {
                        let backoff = f64::from(60 << timeouts.min(6)).min(3600.0);
                        timeouts += 1;
                        status["requeueState"] = json!({"count": timeouts, "requeueAt": stamp(time + backoff)});
                    }
                }
                "completed" | "failed" if time < now - memory => return Vec::new(),
                "completed" | "failed" => conditions.push(condition("Finished", true, "Succeeded", time)),
                _ => {}
            }
        }
        status["conditions"] = conditions.into();
        let containers = json!([{"name": "main", "resources": {"limits": {"nvidia.com/gpu": workload.gpus}}}]);
        let metadata = |name: &Value, made: f64| {
            let owners = json!([{"kind": "Job", "name": self.name}]);
            json!({"name": name, "namespace": "ml", "creationTimestamp": stamp(made), "ownerReferences": owners})
        };
        let pod = |(name, node, bound): &(Value, Value, f64)| {
            let status = json!({"phase": "Running", "conditions": [condition("PodScheduled", true, "", *bound)]});
            json!({"kind": "Pod", "metadata": metadata(name, *bound), "spec": {"nodeName": node, "containers": containers}, "status": status})
        };
        let template =
            json!({"spec": {"containers": containers, "priority": workload.priority, "restartPolicy": "Never"}});
        let own = json!({
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "Workload",
            "metadata": metadata(&json!(format!("job-{}", self.name)), self.submitted),
            "spec": {"queueName": workload.team, "priority": workload.priority, "podSets": [{"count": workload.pods, "template": template}]},
            "status": status,
        });
        nodes.iter().map(pod).chain([own]).collect()
    }
}

impl Past {
    pub fn dump(&self, now: f64) -> Value {
        let is_there = |job: &&Job| {
            job.lines.last().is_none_or(|last| last.1["event"] != "pod_gone" || last.0 >= now - self.memory - 3600.0)
        };
        let jobs = self.jobs.iter().take_while(|job| job.submitted <= now).filter(is_there);
        let items = self.objects.iter().cloned().chain(jobs.flat_map(|job| job.objects(now, self.memory)));
        json!({"kind": "List", "items": items.collect::<Value>()})
    }
}
