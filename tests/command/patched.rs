//! What `tune --out` writes of the user's own files, and what it keeps out of the folder.

use crate::search::{GOAL, RETRY, WRAPPER, sandbox, slow_starts, warns};
use serde_json::{Value, json};

#[test]
fn the_patched_files_give_the_reported_figures_and_the_originals_stay() {
    let kueue = "pods: {count: 1, requests: {cpu: 1}}\ncontrollers:\n  kueue:";
    let config_map =
        r#"{"kind": "ConfigMap", "data": {"c": "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n"}}"#;
    let windows = format!("\u{feff}{}", WRAPPER.replace('\n', "\r\n"));
    for (rest, file, params) in [
        ("manifest: job.yaml", WRAPPER, "timeInSeconds=30..3600 --param growthType=none,linear"),
        ("manifest: job.yaml", &windows, "timeInSeconds=30s..1h"),
        (&format!("{kueue} {{config: job.yaml}}"), config_map, "waitForPodsReady.timeout=1m..1h"),
        (&format!("{kueue} {{}}"), "", "waitForPodsReady.timeout=1m..1h"),
        (RETRY, "", "retry.timeout --param backoff.initial=1s..1m"),
    ] {
        let scenario = slow_starts(0.1, rest);
        let sandbox = sandbox(&scenario);
        let tuned = sandbox
            .write("job.yaml", file)
            .json(&format!("tune s.yaml --param {params} {GOAL} --budget 100 --out out"));
        assert_eq!([sandbox.read("s.yaml"), sandbox.read("job.yaml")], [&scenario, file]);
        let [Value::String(patched)] = &tuned["patched"].as_array().unwrap()[..] else {
            panic!("{}", tuned["warnings"])
        };
        let (name, text) = (patched.strip_prefix("patched/").unwrap(), sandbox.read(&format!("out/{patched}")));
        let kept = |mark: &str| sandbox.read(name).contains(mark) == text.contains(mark);
        assert!(["# be patient", "# Ours", "\u{feff}", "\r\n"].into_iter().all(kept), "{text}");
        let run = sandbox.write(name, text).json(&format!("run s.yaml --replications {}", tuned["replications"]));
        assert_eq!(run["variants"][0]["metrics"], tuned["best"]["metrics"], "{params}");
    }
}

#[test]
fn a_file_that_two_workloads_share_is_not_patched_for_one() {
    let sandbox = sandbox(&slow_starts(
        0.1,
        "manifest: job.yaml\n  other: {manifest: job.yaml, arrivals: {perHour: 1}, runtime: 1m}",
    ));
    sandbox.write("job.yaml", WRAPPER);
    let tune = |key: &str| sandbox.json(&format!("tune s.yaml --param {key}=30..3600 {GOAL} --budget 60"));
    let one = tune("job.manifest.timeInSeconds");
    assert!(warns(&one, "not-patched") && one["patched"] == json!([]));
    assert_eq!(tune("*.timeInSeconds")["patched"], json!(["patched/job.yaml"]));
}

#[test]
fn no_result_is_written_over_its_own_input() {
    let scenario = slow_starts(0.1, RETRY);
    let sandbox = sandbox(&scenario);
    sandbox.write("scenario.yaml", &scenario).ok(&format!("tune s.yaml {GOAL} --budget 60 --out out"));
    let patched = sandbox.read("out/patched/s.yaml");
    for line in [
        format!("tune out/patched/s.yaml {GOAL} --out out --force"),
        format!("tune scenario.yaml {GOAL} --out . --force"),
        "plan scenario.yaml --require cost<=1 --out . --force".into(),
    ] {
        assert!(sandbox.refusal(&line).contains("another folder"), "{line}");
    }
    assert_eq!([sandbox.read("out/patched/s.yaml"), sandbox.read("scenario.yaml")], [patched, scenario]);
}

const TUNE: &str = "tune s.yaml --param timeInSeconds=30..3600 --minimize time_to_ready_mean_s --budget 60 --out out";

#[test]
fn no_secret_reaches_any_output() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {login: hunter2}\n";
    let with_env = WRAPPER.replace("image: app,", "image: app, env: [{name: DB, value: hunter2}],");
    let one_line = json!({"apiVersion": "workload.codeflare.dev/v1beta1", "kind": "AppWrapper",
        "metadata": {"name": "job", "annotations": {"note": "hunter2"}},
        "spec": {"schedulingSpec": {"minAvailable": 1, "requeuing": {"timeInSeconds": 3600}}, "resources": {"GenericItems": [
            {"generictemplate": {"kind": "Pod", "spec": {"containers": [{"name": "app", "image": "app"}]}}}]}}});
    let listed = json!({"kind": "List", "items": [one_line, {"kind": "Secret", "data": {"login": "hunter2"}}]});
    for (file, written) in [
        (format!("{secret}---\n{WRAPPER}---\n{secret}"), "patched/job.yaml"),
        (with_env, "patched/job.yaml.diff"),
        (WRAPPER.replace("# Ours since 2023.", "# password: hunter2"), "patched/job.yaml.diff"),
        (WRAPPER.replace("# be patient", "# token hunter2"), "patched/job.yaml.txt"),
        (format!("{listed:#}"), "patched/job.yaml.diff"),
        (one_line.to_string(), "patched/job.yaml.txt"),
    ] {
        let sandbox = sandbox(&slow_starts(0.1, "manifest: job.yaml\ncontrollers: {mcad: {behavior: documented}}"));
        let ended = sandbox.write("job.yaml", &file).run(TUNE);
        let files = sandbox.files("out");
        assert!(files.contains_key(written), "{file}\n{:?}\n{}", files.keys(), ended.err);
        assert!(sandbox.read(&format!("out/{written}")).contains("timeInSeconds"));
        let outputs =
            files.values().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).chain([ended.out, ended.err]);
        assert!(!outputs.into_iter().any(|text| text.contains("hunter2")), "{file}");
    }
}

#[test]
fn the_diff_in_place_of_a_copy_holds_the_exact_lines() {
    let sandbox = sandbox(&slow_starts(0.1, "manifest: job.yaml"));
    let file = WRAPPER.replace("image: app,", "image: app, args: [--login, me],").replace('\n', "\r\n");
    let advised = &sandbox.write("job.yaml", file).json(TUNE)["best"]["params"]["timeInSeconds"];
    let line = |value: &Value| format!("      timeInSeconds: {value}   # be patient\r\n");
    let expected = format!("--- job.yaml\n+++ job.yaml\n@@ -9 +9 @@\n-{}+{}", line(&json!(3600)), line(advised));
    assert_eq!(sandbox.read("out/patched/job.yaml.diff"), expected);
}

#[cfg(unix)]
#[test]
fn no_file_gets_a_wider_mode() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = sandbox(&slow_starts(0.1, "manifest: job.yaml"));
    let hide = |name: &str| std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o600)).unwrap();
    let mode = |name: &str| sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777;
    sandbox.write("job.yaml", WRAPPER);
    hide("job.yaml");
    sandbox.ok(TUNE);
    assert_eq!([mode("out/patched/job.yaml"), mode("out/result.json")], [0o600, mode("s.yaml")]);
    hide("out/report.html");
    sandbox.ok("report out");
    assert_eq!(mode("out/report.html"), 0o600);
}
