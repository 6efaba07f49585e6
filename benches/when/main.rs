//! How often the ranges of `when` hold on simulated clusters, and how long it takes on a large dump.
//!
//! Each cluster is traced, and saved at many instants as `kubectl get` would. The trace then tells when the waiting
//! jobs really were admitted. The argument `speed` or `coverage` picks one of the two measurements, and files that end
//! in `.swf` are measured in place of the clusters. `REQUEUE_SIM_BINARY` names another binary to measure.

mod clusters;
mod logs;
mod saved;

use clusters::Cluster;
use saved::Past;
use serde_json::Value;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

/// The instants are over half a day apart, so that few jobs wait at two of them.
const INSTANTS: usize = 80;
const DAYS: f64 = 63.0;
/// No instant is nearer than this to the first job or the last, in seconds.
const MARGIN: f64 = 7.0 * 86_400.0;
/// The most jobs that count at one instant, so that one long queue does not outweigh the rest.
const JOBS_EACH: usize = 5;
/// A dump has whole seconds, and `when` allows for the lag of a real Kueue.
const SLACK_S: f64 = 5.0;

fn run(folder: &Path, line: &str) -> String {
    let binary = std::env::var("REQUEUE_SIM_BINARY").unwrap_or(env!("CARGO_BIN_EXE_requeue-sim").into());
    let output = Command::new(binary).args(line.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn traced(cluster: &Cluster, days: f64, folder: &Path) -> Past {
    std::fs::write(folder.join("scenario.yaml"), cluster.scenario(days).to_string()).unwrap();
    saved::traced(cluster, &run(folder, "trace scenario.yaml --format json"))
}

/// Gives the forecasts, and the seconds that they took.
fn forecasts(past: &Past, now: f64, flags: &str, folder: &Path) -> (Vec<Value>, f64) {
    std::fs::write(folder.join("cluster.json"), past.dump(now).to_string()).unwrap();
    let began = Instant::now();
    let printed =
        run(folder, &format!("when cluster.json --now {} --threads 2 --format json {flags}", saved::stamp(now)));
    let seconds = began.elapsed().as_secs_f64();
    (serde_json::from_str::<Value>(&printed).unwrap()["jobs"].as_array().unwrap().clone(), seconds)
}

/// A forecast's p10, p50 and p90, and the truth.
type Outcome = [f64; 4];

fn outcomes(past: &Past, folder: &Path) -> Vec<Outcome> {
    let (mut outcomes, jobs) = (Vec::new(), &past.jobs);
    let (first, last) = (jobs[0].submitted + MARGIN, jobs[jobs.len() - 1].submitted - MARGIN);
    for now in (0..INSTANTS).map(|instant| (first + (last - first) * instant as f64 / INSTANTS as f64).round()) {
        let all = forecasts(past, now, "--replications 29", folder).0;
        let count = all.len().min(JOBS_EACH);
        for forecast in (0..count).map(|index| &all[(2 * index + 1) * all.len() / (2 * count)]) {
            let job = jobs.iter().find(|job| forecast["job"] == job.name).unwrap();
            let [p10, p50, p90] =
                ["p10", "p50", "p90"].map(|key| forecast["admitted_in_s"][key].as_f64().unwrap_or(f64::INFINITY));
            outcomes.push([p10, p50, p90, job.next_admission(now) - now]);
        }
    }
    outcomes
}

fn print_row(name: &str, outcomes: &[Outcome]) {
    let percent =
        |test: fn(&&Outcome) -> bool| 100.0 * outcomes.iter().filter(test).count() as f64 / outcomes.len() as f64;
    let [sooner, later] = [percent(|own| own[3] < own[0] - SLACK_S), percent(|own| own[3] > own[2] + SLACK_S)];
    let median = |figure: fn(&Outcome) -> f64| {
        let mut figures: Vec<f64> = outcomes.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    let [width, error] = [median(|own| own[2] / own[0].max(1.0)), median(|own| (own[1] / own[3]).max(own[3] / own[1]))];
    let (count, within) = (outcomes.len(), 100.0 - sooner - later);
    println!("| {name} | {count} | {within:.0}% | {sooner:.0}% | {later:.0}% | {width:.1} | {error:.1} |");
}

fn main() {
    let (folder, words) = (tempfile::tempdir().unwrap(), Vec::from_iter(std::env::args()));
    let logs: Vec<&String> = words.iter().filter(|word| word.ends_with(".swf")).collect();
    if logs.is_empty() && !words.contains(&"coverage".into()) {
        let past = traced(&clusters::large(), 0.25, folder.path());
        let (waiting, seconds) = forecasts(&past, past.jobs[4999].submitted.ceil(), "", folder.path());
        println!("5,000 Workloads, of which {} wait: {seconds:.1} s\n", waiting.len());
    }
    if words.contains(&"speed".into()) {
        return;
    }
    println!("| Cluster | Jobs | Within the range | Sooner | Later | p90 / p10 | Median off by a factor of |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    let simulated = clusters::small().into_iter().filter(|_| logs.is_empty());
    let simulated = simulated.map(|cluster| (cluster.name, traced(&cluster, DAYS, folder.path())));
    let recorded = logs.iter().map(|&path| (&**path, logs::read(&std::fs::read_to_string(path).unwrap())));
    let mut all = Vec::new();
    for (name, past) in simulated.chain(recorded) {
        let own = outcomes(&past, folder.path());
        print_row(name, &own);
        all.extend(own);
    }
    print_row("All", &all);
}
