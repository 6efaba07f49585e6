//! `calibrate` on a manifest, with the pods and events of starts whose true times are known.

use crate::common::Sandbox;
use serde_json::{Value, json};

const JOB: &str = "apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml, labels: {kueue.x-k8s.io/queue-name: research}}
spec:
  template:
    spec:
      restartPolicy: Never
      initContainers: [{name: fetch, image: 'tools:1'}]
      containers:
        - name: main
          image: example/train:v9
          resources: {limits: {nvidia.com/gpu: 8}}
          readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
";
const KUEUE: &str =
    "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nwaitForPodsReady: {timeout: 30m}\n";
const TIMEOUT: f64 = 1800.0;
const JOBS: usize = 200;

fn date(seconds: f64) -> String {
    jiff::Timestamp::from_second(1_772_409_600 + seconds as i64).unwrap().to_string()
}

/// One of 100 evenly spaced times from `low` to `high`, in a mixed order.
fn spread(number: usize, low: f64, high: f64) -> f64 {
    low + (high - low) * (number * 37 % 100) as f64 / 99.0
}

/// What a cluster keeps of its pods.
#[derive(Default)]
struct Record {
    events: Vec<Value>,
    pods: Vec<Value>,
}

/// The seconds that one pod takes. Its init container never ends if `init` is infinite.
struct Start {
    at: f64,
    pull: Option<f64>,
    init: f64,
    boot: f64,
}

impl Record {
    /// Whether the pod got ready. One that does not is deleted at the timeout.
    fn add(&mut self, job: usize, attempt: usize, image: &str, start: Start) -> bool {
        let name = format!("train-{job}-{attempt}");
        let mut event = |at: f64, container: &str, reason: &str, message: String| {
            let subject = json!({"kind": "Pod", "namespace": "ml", "name": name, "fieldPath": container});
            self.events.push(json!({"apiVersion": "v1", "kind": "Event", "involvedObject": subject, "reason": reason,
                "message": message, "firstTimestamp": date(at), "lastTimestamp": date(at), "count": 1}));
        };
        let (init, main) = ("spec.initContainers{fetch}", "spec.containers{main}");
        event(start.at, "", "Scheduled", format!("Successfully assigned ml/{name} to node-{}", job % 4));
        event(start.at + 4.0, init, "Started", "Started container fetch".into());
        if start.init > TIMEOUT {
            event(start.at + TIMEOUT, init, "Killing", "Stopping container fetch".into());
            return false;
        }
        let initialized = start.at + 4.0 + start.init;
        let started = initialized + start.pull.unwrap_or(0.0);
        match start.pull {
            Some(took) => {
                event(initialized, main, "Pulling", format!("Pulling image \"{image}\""));
                event(
                    started,
                    main,
                    "Pulled",
                    format!("Successfully pulled image \"{image}\" in {took:.1}s ({took:.1}s including waiting)"),
                );
            }
            None => event(started, main, "Pulled", format!("Container image \"{image}\" already present on machine")),
        }
        event(started, main, "Started", "Started container main".into());
        let holds = |kind: &str, at: f64| json!({"type": kind, "status": "True", "lastTransitionTime": date(at)});
        let container = json!({"name": "main", "image": image, "resources": {"limits": {"nvidia.com/gpu": 8}},
            "readinessProbe": {}});
        let conditions =
            [holds("PodScheduled", start.at), holds("Initialized", initialized), holds("Ready", started + start.boot)];
        let owner = json!({"kind": "Job", "name": format!("train-{job}")});
        let metadata =
            json!({"name": name, "namespace": "ml", "creationTimestamp": date(start.at), "ownerReferences": [owner]});
        let spec = json!({"nodeName": format!("node-{}", job % 4), "initContainers": [{}], "containers": [container]});
        let status = json!({"phase": "Running", "conditions": conditions,
            "initContainerStatuses": [{"state": {"terminated": {"startedAt": date(start.at + 4.0)}}}],
            "containerStatuses": [{"restartCount": 0, "state": {"running": {"startedAt": date(started)}}}]});
        self.pods
            .push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}));
        true
    }

    /// A job an hour on four nodes, with a new image every 20 jobs. `hangs` says which attempts of which jobs do.
    fn of(hangs: fn(usize, usize) -> bool) -> Self {
        let mut record = Self::default();
        for job in 0..JOBS {
            let start = |attempt: usize| Start {
                at: 3600.0 * job as f64 + 1900.0 * attempt as f64,
                pull: (job % 20 < 4).then(|| spread(job + job / 20, 300.0, 500.0).round()),
                init: if hangs(job, attempt) { f64::INFINITY } else { spread(job, 40.0, 80.0).round() },
                boot: spread(job + 50, 100.0, 140.0).round(),
            };
            (0..3).any(|attempt| record.add(job, attempt, &format!("example/train:v{}", job / 20), start(attempt)));
        }
        record
    }

    fn save(&self) -> Sandbox {
        let list = |items: &[Value]| json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        let node = |n| {
            json!({"kind": "Node", "metadata": {"name": format!("node-{n}")},
            "status": {"allocatable": {"cpu": 64, "nvidia.com/gpu": 8}}})
        };
        let sandbox = Sandbox::new();
        sandbox.write("job.yaml", JOB).write("kueue.yaml", KUEUE).write("nodes.json", list(&[0, 1, 2, 3].map(node)));
        sandbox.write("events.json", list(&self.events)).write("pods.json", list(&self.pods));
        sandbox
    }
}

/// The lines of one stage of a fitted scenario.
fn stage(fitted: &str, key: &str) -> String {
    let lines = fitted.lines().skip_while(|line| line.trim() != format!("{key}:")).skip(1);
    lines.take_while(|line| line.starts_with("        ")).collect::<Vec<_>>().join("\n")
}

fn number_after(text: &str, label: &str) -> f64 {
    text.split_once(label).unwrap_or_else(|| panic!("no {label} in {text}")).1.lines().next().unwrap().parse().unwrap()
}

const FIT: &str = "calibrate job.yaml kueue.yaml nodes.json events.json pods.json";

#[test]
fn the_stages_of_a_manifest_are_measured_and_its_timeout_can_be_tuned() {
    let sandbox = Record::of(|job, attempt| job % 10 == 5 && attempt == 0).save();
    let fitted = sandbox.ok(FIT);
    assert!(fitted.contains("manifest: job.yaml") && fitted.contains("config: kueue.yaml"), "{fitted}");
    // Ten images in 199 hours, and 20 of 220 attempts hang.
    assert!(stage(&fitted, "imagePull").contains("changes: 22h7m"), "{fitted}");
    assert!((number_after(&stage(&fitted, "init"), "hang: ") - 20.0 / 220.0).abs() < 0.005, "{fitted}");
    assert!(stage(&fitted, "init").contains("per: pod") && !stage(&fitted, "boot").contains("hang"), "{fitted}");

    sandbox.write("s.yaml", &fitted);
    let starting = |flags: &str| {
        let result = sandbox.json(&format!("run s.yaml --replications 2 --set init.hang=0 --set runtime=1m {flags}"));
        result["variants"][0]["metrics"]["time_starting_mean_s"]["mean"].as_f64().unwrap()
    };
    assert!((starting("--set changes=never") - (4.0 + 60.0 + 120.0)).abs() < 12.0);
    assert!((starting("--set changes=job") - (4.0 + 60.0 + 120.0 + 400.0)).abs() < 25.0);
}

#[test]
fn a_job_that_hangs_again_is_slow_for_good() {
    let fitted = Record::of(|job, _| job % 10 == 5).save().ok(FIT);
    assert!(stage(&fitted, "init").contains("per: job"), "{fitted}");
    assert!((number_after(&stage(&fitted, "init"), "hang: ") - 0.1).abs() < 0.005, "{fitted}");
}

#[test]
fn a_stream_of_events_reads_as_their_list_does() {
    let record = Record::of(|job, attempt| job % 10 == 5 && attempt == 0);
    let sandbox = record.save();
    let workloads = |text: String| text.split_once("\nworkloads:").unwrap().1.to_string();
    let listed = workloads(sandbox.ok(FIT));
    sandbox.write("events.json", record.events.iter().map(|event| format!("{event:#}\n")).collect::<String>());
    assert_eq!(workloads(sandbox.ok(FIT)), listed);
}

#[test]
fn starts_whose_pods_are_gone_are_censored_by_the_count_of_timeouts() {
    let sandbox = Record::of(|job, attempt| job % 10 == 5 && attempt == 0).save();
    let bucket = |bound: &str| format!("kueue_admitted_until_ready_wait_time_seconds_bucket{{le=\"{bound}\"}} 200\n");
    let timeouts = "kueue_evicted_workloads_total{reason=\"PodsReadyTimeout\"} 20\n";
    sandbox.write("metrics.txt", bucket("1280") + &bucket("+Inf") + timeouts);
    let fitted = sandbox.ok("calibrate job.yaml kueue.yaml nodes.json pods.json metrics.txt");
    assert!(fitted.contains("220 pods, 20 of them censored"), "{fitted}");
    assert!((number_after(&fitted, "hang: ") - 20.0 / 220.0).abs() < 0.005, "{fitted}");
}

#[test]
fn the_services_of_a_dump_are_not_dropped_in_silence() {
    let mut record = Record::of(|_, _| false);
    assert!(!record.save().ok(FIT).contains("No room is kept"));
    record.pods[0]["metadata"]["ownerReferences"][0]["kind"] = "ReplicaSet".into();
    assert!(record.save().ok(FIT).contains("No room is kept for the 1 pod of services"));
}
