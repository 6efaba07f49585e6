//! Reading at scale, through the command: a history of ten million jobs, and the dump of a cluster of 5,000 nodes and
//! 150,000 pods. Each benchmark also prints the command's peak memory where /proc gives it.
//!
//! `cargo bench --bench read` writes up to 1.4 GB at a time into the temporary folder.

mod timing;

use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

const JOBS: u64 = 10_000_000;
const NODES: u64 = 5_000;
const PODS: u64 = 150_000;

fn write(path: PathBuf, pieces: impl Iterator<Item = String>) -> PathBuf {
    let mut file = BufWriter::new(File::create(&path).unwrap());
    pieces.for_each(|piece| file.write_all(piece.as_bytes()).unwrap());
    file.flush().unwrap();
    path
}

/// Runs `explain`, and gives its peak memory in MB.
fn explain(files: &[PathBuf]) -> u64 {
    let mut command = Command::new(env!("CARGO_BIN_EXE_requeue-sim"));
    let (mut child, mut peak) = (command.arg("explain").args(files).stdout(Stdio::null()).spawn().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak = kilobytes.unwrap_or(0u64).max(peak);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success());
    peak * 1024 / 1_000_000
}

/// `make` runs only if the benchmark is chosen.
fn measure(name: &str, rows: u64, make: impl Fn(&Path) -> Vec<PathBuf>) {
    if timing::is_wanted(name) {
        let folder = tempfile::tempdir().unwrap();
        let files = make(folder.path());
        let [(seconds, peak)] = timing::race([|| explain(&files)]);
        println!("{name}: {seconds:.1} s, {:.0} rows a second, {peak} MB", rows as f64 / seconds);
    }
}

fn date(second: u64) -> String {
    jiff::Timestamp::from_second(1_700_000_000 + second as i64).unwrap().strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

fn histories() {
    let sacct: fn(u64, [u64; 3]) -> String = |n, [submit, wait, run]| {
        let (times, gpus) = ([submit, submit + wait, submit + wait + run].map(date).join("|"), 1 << (n % 4));
        format!("{n}|COMPLETED|{times}|{run}|cpu={},gres/gpu={gpus},mem={}G,node=1\n", 8 * gpus, 60 * gpus)
    };
    let swf = |n, [submit, wait, run]: [u64; 3]| {
        format!("{n} {submit} {wait} {run} 16 -1 -1 16 7200 -1 1 3 1 -1 1 -1 -1 -1\n")
    };
    let csv = |n, [submit, wait, run]: [u64; 3]| format!("{n},{},{wait},{run}.5,8,32Gi,{}\n", date(submit), n % 3);
    for (name, header, row) in [
        ("sacct", "JobID|State|Submit|Start|End|ElapsedRaw|AllocTRES\n", sacct),
        ("swf", "; MaxProcs: 32768\n", swf),
        ("csv", "id,submitted,wait,runtime,cpu,memory,gpus\n", csv),
    ] {
        measure(name, JOBS, |folder| {
            let rows = (0..JOBS).map(|n| row(n, [3 * n, n * 31 % 600, n * 7919 % 7200]));
            vec![write(folder.join("jobs"), std::iter::once(header.into()).chain(rows))]
        });
    }
}

fn node(n: u64) -> Value {
    let (name, size) = (format!("node-{n}"), json!({"cpu": "64", "memory": "256Gi", "pods": "110"}));
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"labels": {"kubernetes.io/hostname": name}, "name": name},
           "status": {"allocatable": size, "capacity": size}})
}

/// About as long as a live cluster's: 3 kB as YAML.
fn pod(n: u64) -> Value {
    let (app, since) = (format!("app-{}", n / 50), date(n) + "Z");
    let condition = |name| json!({"lastProbeTime": null, "lastTransitionTime": since, "status": "True", "type": name});
    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition);
    let env: Vec<Value> =
        (0..24).map(|i| json!({"name": format!("SETTING_NUMBER_{i}"), "value": format!("value-{n}")})).collect();
    let toleration = |key| json!({"effect": "NoExecute", "key": key, "operator": "Exists", "tolerationSeconds": 300});
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"creationTimestamp": since, "labels": {"app": app}, "name": format!("{app}-{n}"), "namespace": "shop",
            "ownerReferences": [{"apiVersion": "apps/v1", "controller": true, "kind": "ReplicaSet", "name": app}]},
        "spec": {"containers": [{"env": env, "image": format!("example/{app}:1"), "name": "main",
                "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}},
                "volumeMounts": [{"mountPath": "/var/run/secrets", "name": format!("kube-api-access-{n}")}]}],
            "nodeName": format!("node-{}", n % NODES), "restartPolicy": "Always", "schedulerName": "default-scheduler",
            "tolerations": [toleration("node.kubernetes.io/not-ready"), toleration("node.kubernetes.io/unreachable")]},
        "status": {"conditions": conditions, "phase": "Running", "startTime": since,
            "containerStatuses": [{"name": "main", "restartCount": 0, "state": {"running": {"startedAt": since}}}]}})
}

/// As kubectl lays it out.
fn yaml(value: &Value, indent: usize) -> String {
    let gap = format!("\n{}", " ".repeat(indent));
    let entry = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{key}:{gap}  {}", yaml(value, indent + 2)),
        Value::Array(_) => format!("{key}:{gap}{}", yaml(value, indent)),
        _ => format!("{key}: {value}"),
    };
    match value {
        Value::Object(entries) => entries.iter().map(entry).collect::<Vec<_>>().join(&gap),
        _ => value
            .as_array()
            .unwrap()
            .iter()
            .map(|item| format!("- {}", yaml(item, indent + 2)))
            .collect::<Vec<_>>()
            .join(&gap),
    }
}

fn dumps() {
    let as_yaml: fn(u64, Value) -> String = |_, item| format!("- {}\n", yaml(&item, 2));
    let as_json = |n, item| {
        format!("{}\n{item:#}", if n > 0 { "," } else { "" }).replace("  ", "    ").replace('\n', "\n        ")
    };
    for (name, top, item, end) in [
        ("dump-yaml", "apiVersion: v1\nitems:\n", as_yaml, "kind: List\n"),
        (
            "dump-json",
            "{\n    \"apiVersion\": \"v1\",\n    \"items\": [",
            as_json,
            "\n    ],\n    \"kind\": \"List\"\n}\n",
        ),
    ] {
        let list = |path, count, object: fn(u64) -> Value| {
            write(path, std::iter::once(top.into()).chain((0..count).map(|n| item(n, object(n)))).chain([end.into()]))
        };
        measure(name, NODES + PODS, |folder| {
            vec![list(folder.join("nodes"), NODES, node), list(folder.join("pods"), PODS, pod)]
        });
    }
}

fn main() {
    histories();
    dumps();
}
