//! `run`, and the small commands around it.

use crate::common::{QUEUE, Sandbox};
use serde_json::Value;
use std::process::Stdio;

fn queue() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("queue.yaml", QUEUE);
    sandbox
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn rows(text: &str) -> Vec<csv::StringRecord> {
    csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect()
}

#[test]
fn intervals_and_differences_follow_from_the_replications() {
    let sandbox = queue();
    let result = sandbox.json("run queue.yaml --vary workers.count=6,7 --replications 5 --out out");
    let runs = rows(&sandbox.read("out/runs.csv"));
    let waits = |variant: usize| -> Vec<f64> {
        let name = result["variants"][variant]["name"].as_str().unwrap();
        let own = runs.iter().filter(|row| (&row[0], &row[1], &row[3]) == (name, "", "wait_mean_s"));
        own.map(|row| row[4].parse().unwrap()).collect()
    };
    let differences = waits(1).iter().zip(waits(0)).map(|(a, b)| a - b).collect();
    for (sample, part) in [(waits(1), "metrics"), (differences, "versus_baseline")] {
        let mean = sample.iter().sum::<f64>() / 5.0;
        let variance = sample.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / 4.0;
        // Student's t with four degrees of freedom, from the tables.
        let high = mean + 2.776_445 * (variance / 5.0).sqrt();
        let figure = &result["variants"][1][part]["wait_mean_s"];
        assert!((number(&figure["mean"]) - mean).abs() < 1e-6 && (number(&figure["ci95"][1]) - high).abs() < 1e-3);
    }
}

#[test]
fn the_folder_does_not_depend_on_threads_or_format() {
    let sandbox = queue();
    sandbox.ok("run queue.yaml --vary workers.count=6,7,8 --threads 1 --out one");
    sandbox.ok("run queue.yaml --vary workers.count=6,7,8 --threads 5 --out five --format csv");
    assert!(sandbox.files("one") == sandbox.files("five"));
}

#[test]
fn the_stored_scenario_repeats_the_run() {
    let sandbox = queue();
    sandbox
        .write("queue.yaml", format!("{QUEUE}sweep: {{perHour: [20, 30]}}\nvariants: {{a: {{}}, b: {{mean: 9m}}}}\n"));
    let first =
        sandbox.json("run queue.yaml --vary workers.count=6,7 --set horizon=1d --seed 5 --replications 2 --out out");
    assert_eq!(first["variants"].as_array().unwrap().len(), 8);
    assert_eq!(sandbox.json("run out/scenario.yaml --out out"), first);
}

#[test]
fn a_sweep_is_drawn_as_lines_and_a_grid_as_a_heat_map() {
    let sandbox = queue();
    sandbox.ok("run queue.yaml --vary workers.count=6,7,8 --vary mean=8m,10m --out out");
    assert!(sandbox.read("out/charts/sweep-time_to_ready_mean_s.svg").contains("mean=8m"));
    assert!(sandbox.read("out/charts/grid-time_to_ready_mean_s.svg").contains("workers.count"));
    for chart in ["versus-baseline", "time-to-ready", "cpu_allocation-over-time", "backlog-over-time"] {
        assert!(sandbox.read(&format!("out/charts/{chart}.svg")).contains("<polyline"), "{chart}");
    }
}

#[test]
fn the_status_says_whether_a_change_meets_the_requirements() {
    let sandbox = queue();
    let result = sandbox.json("run queue.yaml --vary workers.count=6,12 --require batch.wait_mean_s<=10s");
    assert_eq!([0, 1].map(|n| result["variants"][n]["requirements_met"].as_bool()), [Some(false), Some(true)]);
    let shown = sandbox.ok("run queue.yaml --vary workers.count=6,12,20 --require wait_mean_s<=10s --format markdown");
    assert!(shown.contains("The cheapest that does is \"workers.count=12\", at 576."), "{shown}");
    let missed = sandbox.run("run queue.yaml --vary workers.count=6,7 --require wait_mean_s<=10s");
    assert!(missed.status == Some(1) && missed.out.contains("misses the target"), "{}", missed.out);
    // A baseline that meets the target does not pass a change that misses it.
    for target in ["wait_mean_s<=10s", "each.wait_p95_s<=baseline+1m"] {
        let worse =
            sandbox.run(&format!("run queue.yaml --vary workers.count=12,6 --require {target} --format markdown"));
        assert!(worse.status == Some(1) && worse.out.contains("\n\n\"workers.count=6\" misses"), "{}", worse.out);
    }
    assert!(sandbox.refusal("run queue.yaml --require bach.wait_mean_s<=1").contains("did you mean batch?"));
    assert!(sandbox.refusal("run queue.yaml --require wait_maen_s<=1").contains("did you mean wait_mean_s"));
}

#[test]
fn a_set_that_variants_override_and_a_doubled_value_are_not_passed_over() {
    let result = queue().json("run queue.yaml --vary workers.count=7,8 --set pools.workers.count=9");
    assert_eq!(result["warnings"][0]["code"], "overridden");
    assert!(queue().refusal("run queue.yaml --vary workers.count=7,7").contains("twice"));
}

#[test]
fn the_scenarios_goal_decides_the_ranking() {
    let finding =
        |flags| queue().json(&format!("run queue.yaml --vary workers.count=8,12 {flags}"))["finding"].to_string();
    assert!(finding("--replications 16").contains(r#"count=12\" is best on mean time to ready"#));
    assert!(finding("--set goal=cost").contains(r#"count=8\" is best on cost, at 384."#));
}

#[test]
fn overload_is_named_for_the_variants_that_have_it() {
    let result = queue().json("run queue.yaml --vary workers.count=2,12");
    assert_eq!(result["warnings"][0]["code"], "overloaded");
    assert!(result["warnings"][0]["message"].as_str().unwrap().ends_with("count=2\")"));
    let expected = serde_json::json!({"mean": null, "ci95": null, "never": true});
    assert_eq!(result["variants"][0]["metrics"]["wait_p99_s"], expected);
}

#[test]
fn a_starved_workload_is_named_and_every_workload_has_a_row() {
    let sandbox = queue();
    let gangs = "  gangs: {pods: {count: 8, requests: {cpu: 1}}, arrivals: {every: 6h}, runtime: 10m}\n";
    sandbox.write("queue.yaml", format!("{QUEUE}{gangs}controllers: {{kueue: {{}}}}\n"));
    let page = sandbox.ok("run queue.yaml --format markdown");
    assert!(page.contains("The worst-off workload is \"gangs\""), "{page}");
    assert!(page.contains("\n| gangs | 8 |") && page.contains("\n| batch |"), "{page}");
}

#[test]
fn a_percentile_is_that_of_all_the_jobs_of_all_replications() {
    // Each replication has one job, so its own p95 is a draw with a mean of 10 minutes.
    let sandbox = Sandbox::new();
    sandbox.write("one.yaml", QUEUE.replace("{perHour: 30}", "{at: [0s]}"));
    let result = sandbox.json("run one.yaml --replications 600");
    let p95 = &result["variants"][0]["metrics"]["turnaround_p95_s"];
    let truth = 600.0 * libm::log(20.0);
    assert!(number(&p95["ci95"][0]) < truth && truth < number(&p95["ci95"][1]) && number(&p95["ci95"][0]) > 1400.0);
}

#[test]
fn results_that_would_not_fit_in_memory_are_refused() {
    let sandbox = queue();
    // The first is too many by count alone, and the second by the size of its histograms.
    for replications in [100_000, 200] {
        let mut command = sandbox.command(&format!("run queue.yaml --replications {replications}"));
        let ended = command.env("REQUEUE_SIM_MAX_RESULT_BYTES", "500000").output().unwrap();
        assert_eq!(ended.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&ended.stderr).contains("REQUEUE_SIM_MAX_RESULT_BYTES"));
    }
}

#[test]
fn jobs_has_a_row_for_each_measured_job() {
    let sandbox = queue();
    let result = sandbox.json("run queue.yaml --vary perHour=20,30 --replications 1 --jobs --out out");
    for (variant, file) in ["out/jobs.csv", "out/jobs-1.csv"].into_iter().enumerate() {
        let submitted = number(&result["variants"][variant]["metrics"]["jobs_submitted"]["mean"]);
        assert_eq!(rows(&sandbox.read(file)).len() as f64, submitted);
    }
}

#[test]
fn names_stay_text_everywhere() {
    let sandbox = queue();
    let names = r#"variants: {"=1+1": {}, "../../up": {perHour: 20}, "<b>\e[2J|@all": {perHour: 10}}"#;
    sandbox.write("queue.yaml", format!("{QUEUE}{names}\n"));
    let shown = ["table", "markdown", "csv", "json"]
        .map(|form| sandbox.ok(&format!("run queue.yaml --format {form} --out a/b")));
    assert!(shown.iter().all(|text| !text.contains('\x1b')) && shown[1].contains(r"\<b\>"));
    assert_eq!(sandbox.files("").len(), sandbox.files("a/b").len() + 1);
    assert!(!sandbox.read("a/b/report.html").contains("<b>"));
    for table in ["a/b/summary.csv", "a/b/runs.csv"] {
        assert_eq!(&rows(&sandbox.read(table))[0][0], "'=1+1");
    }
}

#[test]
fn a_workloads_name_stays_text_in_the_table_of_jobs() {
    let sandbox = Sandbox::new();
    sandbox.write("queue.yaml", QUEUE.replace("  batch:", r#"  "a\e[31m\0;=b":"#));
    sandbox.ok("run queue.yaml --set horizon=1h --jobs --out out");
    assert_eq!(&rows(&sandbox.read("out/jobs.csv"))[0][1], r"a\u{1b}[31m\u{0};'=b");
}

#[test]
fn the_library_gives_the_commands_figures() {
    let scenario = requeue_sim::Scenario::parse(QUEUE).unwrap();
    let results = requeue_sim::run(&scenario).unwrap();
    assert_eq!(results.to_json(), queue().ok("run queue.yaml --format json"));
    let name = results.variants().next().unwrap();
    // Five of the eight CPUs are in use on average.
    let allocation = results.metric(name, "cpu_allocation").unwrap();
    assert!((allocation.mean - 0.625).abs() < 0.03 && allocation.low < allocation.high);
    assert_eq!(results.versus_baseline(name, "batch.wait_mean_s").unwrap().mean, 0.0);
    assert!(results.metric(name, "bach.wait_mean_s").unwrap_err().to_string().contains("batch"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = queue();
    for line in ["run queue.yaml --format json", "examples", "completions zsh", "man"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = sandbox.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((ended.status.code(), &ended.stderr[..]), (Some(0), &[][..]), "{line}");
    }
}

#[test]
fn a_copied_example_is_the_built_in() {
    let sandbox = Sandbox::new();
    let list = sandbox.ok("examples");
    let names: Vec<&str> = list.lines().skip(2).filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"requeue-growth"));
    for name in names {
        sandbox.write("copy.yaml", sandbox.ok(&format!("examples {name}")));
        let [copy, built_in] = ["copy.yaml", name].map(|scenario| sandbox.json(&format!("run {scenario} --dry-run")));
        assert_eq!(copy["study"], built_in["study"]);
    }
    assert!(sandbox.refusal("examples requeue-grwth").contains("did you mean requeue-growth"));
}

#[test]
fn every_command_has_an_example_a_completion_and_a_part_of_the_man_page() {
    let sandbox = Sandbox::new();
    let [help, man, completions] = ["--help", "man", "completions bash"].map(|line| sandbox.ok(line));
    let listed = help.lines().take_while(|line| *line != "Options:").filter(|line| line.starts_with("  "));
    let commands: Vec<&str> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(commands.len(), man.matches("\n.SS ").count(), "{help}");
    assert!(commands.len() >= 16);
    for command in commands {
        let help = sandbox.ok(&format!("{command} --help"));
        let example = help.split_once("Example").map_or("", |parts| parts.1);
        assert!(example.contains(&format!("requeue-sim {command}")), "{command} has no example");
        assert!(
            man.contains(&format!(".SS {command}\n")) && completions.contains(&format!(",{command})")),
            "{command}"
        );
    }
}
