//! `tune` against a full grid of the same three keys: what each costs, and how good each winner is on fresh seeds.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/command/common.rs"]
mod common;

use common::Sandbox;
use serde_json::Value;

const GOAL: &str = "time_to_ready_mean_s";
const STUDY: &str = "requeue-growth --set sweep=null";
const RANGES: &str =
    "--param timeInSeconds=30..3600 --param growthType=none,linear,exponential --param maxTimeInSeconds=600..14400";
const CAPS: &str = "--vary growthType=none,linear,exponential --vary maxTimeInSeconds=3600,7200,14400";
const TIMEOUTS: [u32; 14] = [60, 90, 120, 180, 240, 360, 480, 600, 720, 900, 1200, 1800, 2400, 3600];
const GRID_REPLICATIONS: usize = 8;

fn mean(variant: &Value, metric: &str) -> f64 {
    variant["metrics"][metric]["mean"].as_f64().unwrap_or(f64::INFINITY)
}

fn main() {
    let sandbox = Sandbox::new();
    let on_fresh_seeds = |winner: &Value| {
        let params = winner["params"].as_object().unwrap().iter();
        let sets: String = params.map(|(key, value)| format!(" --set {key}={value}")).collect();
        let run = sandbox.json(&format!("run {STUDY}{sets} --seed 1000 --replications 64"));
        format!("{} gives {:.1} s", winner["params"], mean(&run["variants"][0], GOAL))
    };
    for seed in 1..=3 {
        let tuned = sandbox.json(&format!("tune {STUDY} {RANGES} --minimize {GOAL} --seed {seed}"));
        println!("seed {seed}: tune, {} simulations: {}", tuned["simulations"], on_fresh_seeds(&tuned["best"]));

        // The grid is held to what `tune` is: no timeout below the floor for cold nodes, and no lost jobs.
        let floor = tuned["searched"]["timeInSeconds"]["cold_floor_s"].as_f64().unwrap_or(0.0);
        let timeouts: Vec<String> =
            TIMEOUTS.iter().filter(|&&time| f64::from(time) >= floor).map(u32::to_string).collect();
        let axes = format!("--vary timeInSeconds={} {CAPS}", timeouts.join(","));
        let grid = sandbox.json(&format!("run {STUDY} {axes} --replications {GRID_REPLICATIONS} --seed {seed}"));
        let variants = grid["variants"].as_array().unwrap();
        let standing = |variant: &Value| (mean(variant, "lost_share"), mean(variant, GOAL));
        let best = variants.iter().min_by(|a, b| standing(a).partial_cmp(&standing(b)).unwrap()).unwrap();
        println!("seed {seed}: grid, {} simulations: {}", variants.len() * GRID_REPLICATIONS, on_fresh_seeds(best));
    }
}
