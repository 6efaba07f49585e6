//! Loose files, the ways in which they are saved, and limits, through the command.

use crate::common::{QUEUE, Sandbox};
use std::io::Write;
use std::process::Stdio;

const JOB: &str = "\
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 2
  template:
    spec:
      nodeSelector: {accelerator: h100}
      containers:
        - name: main
          env: [{name: TOKEN, value: hush-env}]
          resources: {limits: {cpu: 200, nvidia.com/gpu: 8}}
";
const OTHERS: &str = "\
---
{apiVersion: v1, kind: Secret, metadata: {name: hush-name}, stringData: {password: hush-word}}
---
{apiVersion: v1, kind: Service, metadata: {name: hush-service}, spec: {selector: {app: train}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: train}
spec: {replicas: 3, template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}}
";
const NODE: &str = "{kind: Node, metadata: {name: n, labels: {accelerator: h100}}, status: {allocatable: {cpu: 500, nvidia.com/gpu: 16}}}";

fn pods_by_workload(sandbox: &Sandbox, files: &str) -> Vec<(String, u64)> {
    let explained = sandbox.json(&format!("explain {files}"));
    let workloads = explained["workloads"].as_object().unwrap().iter();
    workloads.map(|(name, workload)| (name.clone(), workload["pods"].as_u64().unwrap())).collect()
}

#[test]
fn a_folder_becomes_a_scenario_that_refers_to_its_files() {
    let sandbox = Sandbox::new();
    sandbox.write("app/all: of #it.yaml", [JOB, OTHERS].concat()).write("app/cluster/nodes", NODE);
    sandbox
        .write("app/README.md", "# App\n\nIt trains: [fast.\n")
        .write("app/.git/job.yaml", JOB)
        .write("app/logo", [0, 0, 7]);
    let scenario = sandbox.ok("init app");
    assert!(scenario.contains("select: Job/train") && scenario.contains("nodes: app/cluster/nodes"), "{scenario}");
    assert!(!scenario.contains("hush") && !scenario.contains("containers"), "{scenario}");
    sandbox.write("s.yaml", scenario);
    for files in ["app", "s.yaml"] {
        assert_eq!(pods_by_workload(&sandbox, files), [("train".into(), 2), ("train-2".into(), 3)]);
    }
    let warnings = &sandbox.json("run s.yaml")["warnings"];
    assert!(warnings.as_array().unwrap().iter().any(|warning| warning["code"] == "assumed"));
}

#[test]
fn a_pipe_is_copied_without_secrets_onto_nodes_that_fit() {
    let sandbox = Sandbox::new();
    let mut child =
        sandbox.command("init -").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all([JOB, OTHERS].concat().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(!String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap().contains("hush"));
    let result = sandbox.write("s.yaml", output.stdout).json("run s.yaml");
    assert!(result["variants"][0]["workloads"]["train"]["jobs_completed"]["mean"].as_f64().unwrap() > 40.0);
}

#[test]
fn problems_keep_the_users_file_and_line() {
    let sandbox = Sandbox::new();
    sandbox.write("job.yaml", JOB.replace("cpu: 200", "cpu: lots")).write("other.yaml", "colour: blue\n");
    assert!(sandbox.refusal("init job.yaml").contains("job.yaml:12: "));
    assert!(sandbox.refusal("init other.yaml").contains("other.yaml: holds nothing recognisable"));
    sandbox.write("secret.yaml", "kind: Secret\ndata: {a: hush}\n");
    assert!(sandbox.refusal("init secret.yaml").contains("nothing recognisable"));
}

#[test]
fn slips_that_yaml_allows_are_refused_at_their_line() {
    let sandbox = Sandbox::new();
    for slip in ["cpu: 0,5", "cpu:1", "cpu: 1, cpu: 2"] {
        sandbox.write("s.yaml", QUEUE.replace("requests: {cpu: 1}", &format!("requests: {{{slip}}}")));
        assert!(sandbox.refusal("run s.yaml").contains("s.yaml:8: workloads.batch.pods.requests."), "{slip}");
    }
}

#[test]
fn a_misspelt_kind_fails_validation() {
    let sandbox = Sandbox::new();
    sandbox.write("k.yaml", "apiVersion: config.kueue.x-k8s.io/v1beta1\nkind: configuration\n").write("j.yaml", JOB);
    let ended = sandbox.run("validate k.yaml j.yaml");
    assert!(ended.status == Some(1) && ended.out.starts_with("k.yaml:2: kind: "), "{}", ended.out);
}

#[test]
fn a_chart_that_repeats_keys_is_read_as_helm_reads_it() {
    let sandbox = Sandbox::new();
    let job = JOB.replace("  parallelism: 2\n", "  parallelism: 2\n  parallelism: 3\n");
    sandbox.write("chart.yaml", job + "---\nkind: ServiceAccount\nmetadata: {labels: {app: a, app: b}}\n");
    let explained = sandbox.json("explain chart.yaml");
    assert_eq!(explained["workloads"]["train"]["pods"], 3);
    let warnings = explained["warnings"].as_array().unwrap().iter();
    let repeated: Vec<_> = warnings.filter(|warning| warning["code"] == "repeated-key").collect();
    assert!(matches!(repeated[..], [only] if only["message"].as_str().unwrap().starts_with("chart.yaml:6: ")));
}

#[test]
fn every_pod_of_a_long_list_counts_and_is_stored_without_its_secrets() {
    let sandbox = Sandbox::new();
    let pod = |n| {
        let container = "{name: c, env: [{name: T, value: hush}], resources: {requests: {cpu: 1}}}";
        format!("- {{metadata: {{name: p{n}}}, spec: {{nodeName: n, containers: [{container}]}}}}\n")
    };
    sandbox.write("pods.yaml", format!("kind: PodList\nitems:\n{}", (0..1200).map(pod).collect::<String>()));
    sandbox.write("node.yaml", "{kind: Node, metadata: {name: n}, status: {allocatable: {cpu: 1201, pods: 2000}}}");
    sandbox.write(
        "s.yaml",
        "horizon: 1h\nwarmup: 0s\nreplications: 1\ncluster: {nodes: node.yaml, running: pods.yaml}\n\
         workloads: {w: {pods: {requests: {cpu: 1}}, arrivals: {at: [0s], copies: 2}, runtime: 10m, teardown: 0s}}\n",
    );
    // One CPU is free, so the second job waits for the first.
    for line in ["run s.yaml --out result", "run result/scenario.yaml"] {
        let wait = sandbox.json(line)["variants"][0]["metrics"]["wait_mean_s"]["mean"].as_f64().unwrap();
        assert!((300.0..310.0).contains(&wait), "{line}: {wait}");
    }
    assert!(!sandbox.read("result/scenario.yaml").contains("hush"));
    sandbox.write("pods.yaml", sandbox.read("pods.yaml").replace("p1100}", "p1100, labels: 1}"));
    assert!(sandbox.refusal("run s.yaml").contains("pods.yaml:1103: metadata.labels"));
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_reader_takes_every_encoding() {
    let fixtures = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap();
    let texts = fixtures.filter_map(|fixture| std::fs::read_to_string(fixture.unwrap().path()).ok());
    for text in texts.chain([JOB.into()]) {
        let sandbox = Sandbox::new();
        let (clean, windows) =
            (sandbox.write("f", &text).json("explain f"), format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n")));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [gzip(&utf16), utf16, windows.into_bytes()] {
            assert_eq!(sandbox.write("f", saved).json("explain f"), clean, "{text}");
        }
    }
}

#[test]
fn each_limit_names_the_variable_that_raises_it() {
    let sandbox = Sandbox::new();
    let scenario = "horizon: 1h\nreplications: 9\ncluster: {pools: {a: {count: 9, allocatable: &size {cpu: 1, memory: 1Gi}}}}\n\
                    workloads: {w: {pods: {count: 9, requests: *size}, arrivals: {perHour: 9}, runtime: 1m}}\n";
    sandbox.write("s.yaml", gzip(scenario.as_bytes()));
    let of_files = ["FILE_BYTES", "TEXT_BYTES", "PARSED_BYTES", "NESTING", "ALIASED", "ALIASED_BYTES"];
    for limit in of_files.into_iter().chain(["NODES", "LIVE_PODS", "EVENTS", "RUNS"]) {
        let variable = format!("REQUEUE_SIM_MAX_{limit}");
        let [low, high] =
            ["2", "1e6"].map(|value| sandbox.command("run s.yaml").env(&variable, value).output().unwrap());
        let message = String::from_utf8(low.stderr).unwrap();
        assert!(low.status.code() == Some(2) && message.contains(&variable), "{limit}: {message}");
        assert!(high.status.success(), "{limit}");
    }
}
