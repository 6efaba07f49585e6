//! Tests the advisers as one would a model: their advice on random scenarios is applied, and run on seeds that they
//! never saw and on nodes without the image. `benches/adviser.rs` runs the same on hundreds of scenarios.

use crate::common::Sandbox;
use serde_json::{Value, json};
use std::hash::{DefaultHasher, Hash, Hasher};

const GOAL: &str = "time_to_ready_mean_s";

/// What came of one piece of advice.
pub struct Followed {
    /// `change`, `keep` or `none`.
    pub advice: String,
    /// Each way in which it let the user down.
    pub failures: Vec<String>,
    /// The scenario and the command, to repeat it.
    pub case: String,
}

/// The same numbers for the same seed.
struct Dice {
    seed: u64,
    thrown: u64,
}

impl Dice {
    fn unit(&mut self) -> f64 {
        let mut hasher = DefaultHasher::new();
        self.thrown += 1;
        [self.seed, self.thrown].hash(&mut hasher);
        (hasher.finish() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Even on a logarithmic scale.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        (low * libm::pow(high / low, self.unit())).round()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.unit() * choices.len() as f64) as usize]
    }
}

/// Gangs with a random start-up: slow or quick, stuck now and then or never, with or without an image to pull.
fn workload(dice: &mut Dice, per_hour: f64) -> Value {
    let median = dice.between(30.0, 480.0);
    let time = json!({"lognormal": {"p50": median, "p95": median * dice.pick(&[1.5, 2.5, 4.0])}});
    let mut startup = json!({
        "volumeMount": {"time": "5s", "hang": dice.pick(&[0.0, 0.005, 0.02, 0.05])},
        "init": {"time": time},
    });
    if let Some(per) = dice.pick(&[None, Some("pod"), Some("job")]) {
        startup["init"]["per"] = per.into();
    }
    if dice.unit() < 0.6 {
        let pull = dice.between(30.0, 480.0);
        startup["imagePull"] = json!({"time": {"uniform": {"min": pull, "max": 1.5 * pull}}});
    }
    json!({
        "pods": {"count": dice.pick(&[1, 2, 4]), "requests": {"nvidia.com/gpu": 8}},
        "arrivals": {"perHour": per_hour},
        "runtime": {"exponential": {"mean": "30m"}},
        "startup": startup,
    })
}

fn app_wrapper(pods: &Value, requeuing: Value) -> Value {
    let container = json!({"name": "main", "image": "app:1", "resources": {"limits": pods["requests"]}});
    let template = json!({
        "metadata": {"labels": {"appwrapper.mcad.ibm.com": "job"}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    });
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"},
        "spec": {"parallelism": pods["count"], "template": template}});
    let item = json!({"custompodresources": [{"replicas": pods["count"], "requests": pods["requests"]}], "generictemplate": job});
    json!({"apiVersion": "workload.codeflare.dev/v1beta1", "kind": "AppWrapper", "metadata": {"name": "job"}, "spec": {
        "schedulingSpec": {"minAvailable": pods["count"], "requeuing": requeuing},
        "resources": {"GenericItems": [item]},
    }})
}

/// One or two workloads under one of three controllers, whose timeout is anything from far too short to far too long.
/// It comes with the key of that timeout.
fn scenario(dice: &mut Dice) -> (Value, &'static str) {
    let mut workloads = json!({"first": workload(dice, 3.0)});
    if dice.unit() < 0.3 {
        workloads["second"] = workload(dice, 1.0);
    }
    let timeout = dice.between(60.0, 7200.0) as u32;
    let attempts = dice.pick(&[2, 4, 10, 1000]);
    let mut controllers = json!({});
    let each = workloads.as_object_mut().unwrap().values_mut();
    let key = match dice.pick(&["retry", "kueue", "mcad"]) {
        "retry" => {
            each.for_each(|workload| workload["retry"] = json!({"timeout": timeout, "maxAttempts": attempts}));
            "*.retry.timeout"
        }
        "kueue" => {
            let waiting =
                json!({"timeout": format!("{timeout}s"), "requeuingStrategy": {"backoffLimitCount": attempts}});
            let config = json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "waitForPodsReady": waiting});
            controllers["kueue"] = json!({"config": config});
            "waitForPodsReady.timeout"
        }
        _ => {
            let growth = dice.pick(&["none", "linear", "exponential"]);
            for workload in each {
                let pods = workload.as_object_mut().unwrap().remove("pods").unwrap();
                let requeuing = json!({"timeInSeconds": timeout, "growthType": growth, "maxNumRequeuings": attempts});
                workload["manifest"] = app_wrapper(&pods, requeuing);
            }
            controllers["mcad"] = json!({"behavior": dice.pick(&["documented", "shipped"])});
            "*.timeInSeconds"
        }
    };
    let pool = json!({"count": dice.pick(&[24, 32, 48]), "allocatable": {"nvidia.com/gpu": 8}, "costPerHour": 30});
    let scenario = json!({"horizon": "1d", "replications": 16, "seed": dice.seed, "cluster": {"pools": {"gpu": pool}},
        "controllers": controllers, "workloads": workloads});
    (scenario, key)
}

pub fn follow_tune(seed: u64) -> Followed {
    let mut dice = Dice { seed, thrown: 0 };
    let (scenario, key) = scenario(&mut dice);
    let keys = if dice.unit() < 0.25 { String::new() } else { format!("--param {key}") };
    let limit = dice.pick(&[None, None, Some(("false_requeues_per_job", 0.05))]);
    follow(&scenario, &format!("tune s.json {keys} --minimize {GOAL}"), limit)
}

pub fn follow_plan(seed: u64) -> Followed {
    let mut dice = Dice { seed, thrown: 0 };
    let (scenario, _) = scenario(&mut dice);
    let limit = dice.pick(&[("wait_p95_s", 600.0), ("wait_mean_s", 120.0)]);
    follow(&scenario, "plan s.json", Some(limit))
}

/// `limit` is a metric and the most that it may be.
fn follow(scenario: &Value, command: &str, limit: Option<(&str, f64)>) -> Followed {
    let sandbox = Sandbox::new();
    let command =
        limit.iter().fold(command.to_string(), |line, (metric, most)| format!("{line} --require {metric}<={most}"));
    let ended = sandbox.write("s.json", scenario.to_string()).run(&format!("{command} --format json"));
    let case = format!("{scenario}\n{command}");
    let answer: Value = serde_json::from_str(&ended.out).unwrap_or_else(|_| panic!("{case}\n{}", ended.err));
    let best = &answer["best"];
    let mut changes = best["params"].as_object().unwrap().clone();
    changes.retain(|key, value| *value != answer["baseline"]["params"][key]);
    let advice = match (answer["requirements_met"] == true, changes.is_empty()) {
        (false, _) => "none",
        (true, true) => "keep",
        (true, false) => "change",
    };
    let mut followed = Followed { advice: advice.into(), failures: Vec::new(), case };
    if advice == "none" {
        return followed;
    }

    let mut trial = scenario.clone();
    trial["variants"] = json!({"now": {}, "advised": changes});
    trial["seed"] = (scenario["seed"].as_u64().unwrap() + 1_000_000).into();
    trial["replications"] = 32.into();
    sandbox.write("trial.json", trial.to_string());
    let advised = |flags: &str| sandbox.json(&format!("run trial.json {flags}"))["variants"][1].take();
    let end = |figure: &Value, side: usize| figure["ci95"][side].as_f64().unwrap_or(f64::NAN);
    let fresh = advised("");
    let cold = trial.to_string().contains("imagePull").then(|| advised("--set *.imagePull.changes=job"));
    for (run, place) in [(Some(&fresh), "on fresh seeds"), (cold.as_ref(), "on cold nodes")] {
        if let Some(rise) = run.map(|run| &run["versus_baseline"]["lost_share"]).filter(|rise| end(rise, 0) > 0.0) {
            followed.failures.push(format!("{place} it loses more jobs: {rise}"));
        }
    }
    if let Some((metric, most)) = limit.filter(|&(metric, most)| end(&fresh["metrics"][metric], 0) > most) {
        followed.failures.push(format!("{metric} is {}, above {most}", fresh["metrics"][metric]));
    }
    let [claimed, seen] = [best, &fresh].map(|variant| &variant["metrics"][GOAL]);
    if end(seen, 0) > end(claimed, 1) {
        followed.failures.push(format!("it claimed {claimed} and gives {seen}"));
    }
    followed
}

#[cfg(test)]
mod tests {
    // The benchmark that shares this file is built without its tests.
    #![allow(dead_code)]

    fn all_hold(followed: Vec<super::Followed>) {
        assert!(followed.iter().any(|one| one.advice == "change"));
        for one in followed {
            assert!(one.failures.is_empty(), "{}\n{:?}", one.case, one.failures);
        }
    }

    #[test]
    fn tuned_settings_hold_on_fresh_seeds_and_cold_nodes() {
        all_hold((1..=4).map(super::follow_tune).collect());
    }

    #[test]
    fn planned_clusters_hold_on_fresh_seeds_and_cold_nodes() {
        all_hold((1..=3).map(super::follow_plan).collect());
    }
}
