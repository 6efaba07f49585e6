//! Result folders: going on after an interruption, who may write them, shards, and drawing them again.

use crate::common::{QUEUE, Sandbox};

const SWEEP: &str = "run queue.yaml --vary workers.count=6,7,8 --require wait_mean_s<=1h";

fn queue() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("queue.yaml", QUEUE);
    sandbox
}

#[cfg(unix)]
mod interruptions {
    use super::*;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    const LONG: &str = "run queue.yaml --set horizon=60d --replications 48 --threads 2";

    fn saved_bytes(sandbox: &Sandbox) -> u64 {
        sandbox.path("out/replications.bin").metadata().map_or(0, |file| file.len())
    }

    /// Starts a long study, and returns once it has saved another replication.
    fn under_way(sandbox: &Sandbox, line: &str) -> Child {
        let before = saved_bytes(sandbox);
        let mut command = sandbox.command(&format!("{line} --out out"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        while saved_bytes(sandbox) <= before {
            assert!(child.try_wait().unwrap().is_none(), "it ended before it could be interrupted");
            std::thread::sleep(Duration::from_millis(1));
        }
        child
    }

    fn signal(child: &Child, name: &str) {
        let kill = format!("kill -{name} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[test]
    fn after_any_signal_the_same_command_goes_on_to_the_same_bytes() {
        let sandbox = queue();
        for (name, status) in [("KILL", None), ("INT", Some(130)), ("TERM", Some(130)), ("KILL", None)] {
            let child = under_way(&sandbox, LONG);
            signal(&child, name);
            let ended = child.wait_with_output().unwrap();
            assert_eq!((ended.status.code(), ended.stdout.len()), (status, 0), "{name}");
        }
        assert!(sandbox.refusal("report out").contains("no finished result"));
        let resumed = sandbox.run(&format!("{LONG} --out out"));
        assert!(resumed.err.contains("Going on from"), "{}", resumed.err);
        assert_eq!(resumed.out, sandbox.ok(&format!("{LONG} --out unbroken")));
        assert!(sandbox.files("out") == sandbox.files("unbroken"));
    }

    #[test]
    fn a_search_or_a_packing_goes_on_to_the_same_bytes() {
        let lines = [
            "tune queue.yaml --set horizon=20d --param workers.count=6..12 --minimize wait_mean_s --budget 100",
            "plan queue.yaml --set horizon=20d --param workers.count=1..20 --require wait_mean_s<=1m",
            "pack nodes.csv pods.csv --policy fgd,least-allocated --replications 60",
        ];
        for line in lines {
            let sandbox = queue();
            let nodes: String = (0..300).map(|node| format!("n{node},96000,393216,8,G\n")).collect();
            sandbox.write("nodes.csv", format!("sn,cpu_milli,memory_mib,gpu,model\n{nodes}"));
            sandbox
                .write("pods.csv", "name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,4000,64,1,470\nb,30000,64,2,1000");
            for name in ["KILL", "INT", "KILL"] {
                let child = under_way(&sandbox, line);
                signal(&child, name);
                assert!(!child.wait_with_output().unwrap().status.success(), "{line}");
            }
            let resumed = sandbox.run(&format!("{line} --out out"));
            assert!(resumed.err.contains("Going on from"), "{}", resumed.err);
            assert_eq!(resumed.out, sandbox.ok(&format!("{line} --out unbroken")));
            assert!(sandbox.files("out") == sandbox.files("unbroken"), "{line}");
        }
    }

    #[test]
    fn two_processes_cannot_write_one_folder() {
        let sandbox = queue();
        let mut child = under_way(&sandbox, LONG);
        signal(&child, "STOP");
        let others = [format!("{LONG} --out out"), "run queue.yaml --out out --force".into(), "report out".into()];
        let others = others.map(|line| sandbox.run(&line));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(others.iter().all(|ended| ended.status == Some(2) && ended.err.contains("another process")));
    }

    /// A limit on the size of a file makes a write fail partway, as a full disk does.
    #[test]
    fn a_write_that_fails_loses_nothing() {
        let sandbox = queue();
        sandbox.ok(&format!("{SWEEP} --out unbroken"));
        let mut failed_files = Vec::new();
        for blocks in [20, 70, 120] {
            let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\" --out out");
            let mut command = Command::new("sh");
            command.args(["-c", &script, env!("CARGO_BIN_EXE_requeue-sim")]).args(SWEEP.split(' '));
            let ended = command.current_dir(sandbox.path("")).output().unwrap();
            assert_eq!(ended.status.code(), Some(2));
            failed_files.push(String::from_utf8(ended.stderr).unwrap());
        }
        assert!(failed_files[0].contains("replications.bin") && failed_files[2].contains("Going on from"));
        sandbox.ok(&format!("{SWEEP} --out out"));
        assert!(sandbox.files("out") == sandbox.files("unbroken"));
    }
}

#[test]
fn only_force_writes_over_another_study_or_other_files() {
    let sandbox = queue();
    sandbox.ok(&format!("{SWEEP} --out out"));
    let before = sandbox.files("out");
    assert!(sandbox.refusal("run queue.yaml --out out").contains("another study"));
    assert!(sandbox.refusal("run queue.yaml --set horizon=soon --out out --force").contains("horizon"));
    assert!(sandbox.files("out") == before);
    sandbox.ok("run queue.yaml --out out --force");
    sandbox.ok("run queue.yaml --out fresh");
    assert!(sandbox.files("out") == sandbox.files("fresh"));

    sandbox.write("mine/scenario.yaml", QUEUE);
    assert!(sandbox.refusal("run mine/scenario.yaml --out mine").contains("--force"));
    assert_eq!(sandbox.files("mine").len(), 1);
    sandbox.ok("run mine/scenario.yaml --out mine --force");
    assert_eq!(sandbox.read("mine/scenario.yaml.1"), QUEUE);
    assert!(sandbox.refusal("run queue.yaml --out queue.yaml --force").contains("is a file"));
}

#[test]
fn a_stored_built_in_is_the_same_study() {
    let sandbox = Sandbox::new();
    for name in sandbox.ok("examples").lines().skip(2).filter_map(|line| line.split(' ').next()) {
        let study = sandbox.json(&format!("run {name} --dry-run"));
        let again = sandbox.write("stored.yaml", study["scenario"].as_str().unwrap()).json("run stored.yaml --dry-run");
        assert_eq!((&again["scenario"], &again["study"]), (&study["scenario"], &study["study"]), "{name}");
    }
}

#[test]
fn a_changed_history_is_another_study() {
    let sandbox = queue();
    let replay = QUEUE.split("    arrivals").next().unwrap().to_owned() + "    arrivals: {history: past/jobs.csv}\n";
    sandbox.write("replay.yaml", replay).ok("run queue.yaml --jobs --out past");
    sandbox.ok("run replay.yaml --out out");
    sandbox.ok("run queue.yaml --seed 2 --jobs --out past --force");
    assert!(sandbox.refusal("run replay.yaml --out out").contains("another study"));
}

#[test]
fn shards_merge_to_the_bytes_of_a_single_run() {
    let sandbox = queue();
    sandbox.ok(&format!("{SWEEP} --out single"));
    // Thirteen shards are more than there are runs.
    for count in [1, 5, 13] {
        let folders: Vec<String> = (0..count).rev().map(|index| format!("{index}-of-{count}")).collect();
        for folder in &folders {
            sandbox.ok(&format!("{SWEEP} --shard {} --out {folder}", folder.replace("-of-", "/")));
        }
        sandbox.ok(&format!("merge {} --out merged-{count}", folders.join(" ")));
        assert!(sandbox.files(&format!("merged-{count}")) == sandbox.files("single"), "{count}");
    }
}

/// Each folder of `tests/shards` holds two shards in one stored format, and the `runs.csv` that they merged to then.
#[test]
fn shards_of_every_stored_format_merge_to_the_figures_that_they_held() {
    for format in ["format-1", "format-2"] {
        let sandbox = Sandbox::new();
        let stored = sandbox.files(&format!("{}/tests/shards/{format}", env!("CARGO_MANIFEST_DIR")));
        stored.iter().for_each(|(name, content)| _ = sandbox.write(name, content));
        let result = sandbox.json("merge part1 part0 --out whole");
        assert_eq!(result["requirements_met"], true);
        assert!(result["variants"][0]["workloads"]["long"]["time_to_ready_p95_s"]["mean"].as_f64().unwrap() > 60.0);
        let [then, now] = ["runs.csv", "whole/runs.csv"].map(|name| sandbox.read(name));
        let now: Vec<&str> = now.lines().collect();
        assert!(then.lines().count() > 400 && then.lines().all(|row| now.contains(&row)), "{format}");
        for chart in ["time-to-ready", "cpu_allocation-over-time"] {
            assert!(sandbox.read(&format!("whole/charts/{chart}.svg")).contains("<polyline"), "{format} {chart}");
        }
    }
}

#[test]
fn missing_doubled_foreign_and_damaged_shards_are_named() {
    let sandbox = queue();
    for flags in ["0/3 --out a", "1/3 --out b", "2/3 --out c", "2/3 --seed 9 --out alien", "1/2 --out half"] {
        sandbox.ok(&format!("{SWEEP} --shard {flags}"));
    }
    let refusals = [
        ("a c", "1 shard missing: 1/3"),
        ("a b c ./b", "./b: shard 1/3 is given twice"),
        ("alien a b", "alien: is a shard of another study than a: its seed is 9, not 1"),
        ("a half c", "half: is shard 1/2"),
        ("a b nowhere", "nowhere: is not a folder written by --out"),
    ];
    for (folders, expected) in refusals {
        let refusal = sandbox.refusal(&format!("merge {folders}"));
        assert!(refusal.contains(expected), "{refusal}");
    }
    let mut journal = std::fs::read(sandbox.path("b/replications.bin")).unwrap();
    journal[5000] ^= 1;
    assert!(sandbox.write("b/replications.bin", journal).refusal("merge a b c").contains("b: shard 1/3 lacks"));
    sandbox.ok(&format!("{SWEEP} --shard 1/3 --out b"));
    assert_eq!(sandbox.json("merge a b c"), sandbox.json(SWEEP));
    assert!(sandbox.refusal(&format!("{SWEEP} --shard 3/3 --out d")).contains("from 0"));
}

#[test]
fn report_draws_the_same_page_again_without_the_scenario() {
    let sandbox = queue();
    let markdown = sandbox.ok(&format!("{SWEEP} --out out --format markdown"));
    let before = sandbox.files("out");
    std::fs::remove_dir_all(sandbox.path("out/charts")).unwrap();
    sandbox.write("queue.yaml", "").write("out/report.html", "");
    assert_eq!(sandbox.ok("report out --format markdown"), markdown);
    assert!(sandbox.files("out") == before);
    sandbox.ok("report out --png");
    assert!(sandbox.files("out")["charts/versus-baseline.png"].starts_with(b"\x89PNG"));
    assert!(sandbox.write("out/folder.json", r#"{"format": 2}"#).refusal("report out").contains("format 2"));
}
