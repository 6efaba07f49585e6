//! What the real controllers and schedulers do, as recorded or worked out in `vectors/`.

use crate::common::Sandbox;
use serde_json::{Value, json};

fn cases(file: &str, group: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{}/tests/vectors/{file}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let cases = list(&serde_json::from_str::<Value>(&text).unwrap()[group]).to_vec();
    assert!(!cases.is_empty());
    cases
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn numbers(value: &Value) -> Vec<f64> {
    list(value).iter().map(|number| number.as_f64().unwrap()).collect()
}

/// The JSON lines that a command prints for one input, whether its answer is yes or no.
fn output(command: &str, input: &Value) -> Vec<Value> {
    let ended = Sandbox::new().write("in.json", format!("{input:#}")).run(&format!("{command} in.json --format json"));
    assert!(matches!(ended.status, Some(0 | 1)), "{}", ended.err);
    serde_json::Deserializer::from_str(&ended.out).into_iter().map(Result::unwrap).collect()
}

fn times(events: &[Value], job: &str, names: &[&str]) -> Vec<f64> {
    events
        .iter()
        .filter(|e| e["job"] == job && names.iter().any(|name| e["event"] == *name))
        .map(|e| e["t_s"].as_f64().unwrap())
        .collect()
}

/// The trace of one job of two pods that never start.
fn stuck(mut workload: Value, controllers: Value, horizon: f64) -> Vec<Value> {
    (workload["runtime"], workload["startup"]) = (json!("1h"), json!({"init": {"hang": 1}}));
    let cluster = json!({"pools": {"all": {"count": 2, "allocatable": {"cpu": 8}}}});
    output(
        "trace",
        &json!({"horizon": horizon, "overtime": 0, "cluster": cluster, "controllers": controllers, "workloads": {"job": workload}}),
    )
}

#[track_caller]
fn assert_ladder(events: &[Value], got: impl Iterator<Item = f64>, want: &Value, attempts: &Value, name: &Value) {
    let (got, want): (Vec<_>, _) = (got.collect(), numbers(want));
    assert!(
        got.len() >= want.len()
            && got.iter().zip(&want).all(|(got, want)| (0.0..=1.0 + want / 5000.0).contains(&(got - want))),
        "{name}: {got:?}"
    );
    let gave_up = !times(events, "job-0", &["failed"]).is_empty();
    assert_eq!(json!(gave_up.then(|| times(events, "job-0", &["dispatched"]).len())), *attempts, "{name}");
}

#[test]
fn whole_stories_happen_when_they_should() {
    for case in cases("timelines", "cases") {
        let events = output("trace", &case["scenario"]);
        for (event, windows) in case["expect"].as_object().unwrap() {
            let (mut got, mut windows) =
                (times(&events, case["job"].as_str().unwrap(), &[event]), list(windows).to_vec());
            if windows.pop_if(|last| last == "...").is_some() {
                got.truncate(windows.len());
            }
            let within =
                got.iter().zip(&windows).all(|(time, window)| (numbers(window)[0]..=numbers(window)[1]).contains(time));
            assert!(within && got.len() == windows.len(), "{}: {event} at {got:?}", case["name"]);
        }
    }
}

#[test]
fn mcad_waits_grow_as_documented_and_as_shipped() {
    for (case, behavior) in
        cases("mcad", "cases").iter().flat_map(|case| ["documented", "shipped"].map(|behavior| (case, behavior)))
    {
        let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "app"}]}});
        let items = json!([{"generictemplate": {"kind": "Job", "spec": {"parallelism": 2, "template": template}}}]);
        let spec = json!({"schedulingSpec": {"minAvailable": 2, "requeuing": case["requeuing"]}, "resources": {"GenericItems": items}});
        let (want, mcad) = (
            &case[behavior],
            json!({"behavior": behavior, "checkInterval": u8::from(behavior == "shipped"), "backoffTime": 5}),
        );
        let events = stuck(
            json!({"manifest": {"kind": "AppWrapper", "spec": spec}}),
            json!({"mcad": mcad}),
            numbers(&want["waits_s"]).iter().sum::<f64>() + 200.0,
        );
        let waits = times(&events, "job-0", &["requeued", "failed"])
            .into_iter()
            .zip(times(&events, "job-0", &["dispatched"]))
            .map(|(end, start)| end - start);
        assert_ladder(&events, waits, &want["waits_s"], &want["attempts"], &case["name"]);
    }
}

#[test]
fn kueue_backs_off_and_deactivates_as_upstream() {
    for case in cases("kueue", "cases") {
        let version = if case["waitForPodsReady"].get("enable").is_some() { "v1beta1" } else { "v1beta2" };
        let config = json!({"apiVersion": format!("config.kueue.x-k8s.io/{version}"), "waitForPodsReady": case["waitForPodsReady"]});
        let events = stuck(json!({"pods": {"count": 2}}), json!({"kueue": {"config": config}}), 172_800.0);
        let pauses = times(&events, "job-0", &["dispatched"])
            .into_iter()
            .skip(1)
            .zip(times(&events, "job-0", &["requeued"]))
            .map(|(start, end)| start - end);
        assert_ladder(&events, pauses, &case["backoffs_s"], &case["attempts"], &case["name"]);
    }
}

/// The pods of each dispatch, counted by node.
fn domains(events: &[&Value]) -> Value {
    let mut counts: Vec<Value> = Vec::new();
    for event in events {
        if event["event"] == "dispatched" {
            counts.push(json!({}));
        } else if event["event"] == "pod_scheduled" {
            let count = &mut counts.last_mut().unwrap()[event["node"].as_str().unwrap()];
            *count = json!(count.as_u64().unwrap_or(0) + 1);
        }
    }
    counts.into()
}

#[test]
fn jobs_fare_as_they_did_under_a_running_kueue() {
    for case in cases("live-kueue", "cases") {
        let (events, tolerance) = (output("trace", &case["scenario"]), case["tolerance_s"].as_f64().unwrap());
        for (job, recorded) in case["jobs"].as_object().unwrap() {
            let name = format!("{job} in {}", case["name"]);
            for kind in ["dispatched", "requeued", "ready", "completed", "failed"] {
                let (got, want) = (times(&events, job, &[kind]), numbers(&recorded[kind]));
                let is_near = got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= tolerance);
                assert!(got.len() == want.len() && is_near, "{name}: {kind} at {got:?}, recorded {want:?}");
            }
            let own: Vec<&Value> = events.iter().filter(|event| event["job"] == **job).collect();
            let each = |kind: &str, field: &str| -> Value {
                own.iter().filter(|event| event["event"] == kind).map(|event| event[field].clone()).collect()
            };
            let details = [
                ("flavor", each("dispatched", "flavor")),
                ("pods", each("dispatched", "pods")),
                ("reasons", each("requeued", "cause")),
                ("domains", domains(&own)),
            ];
            for (key, got) in details {
                assert!(recorded.get(key).is_none_or(|want| *want == got), "{name}: {key} {got}");
            }
        }
    }
}

#[test]
fn boosted_resources_equal_upstreams() {
    for case in cases("cpu-boost", "cases") {
        let controllers = json!({"cpuBoost": {"boosts": case["boost"], "removeLimits": case["remove_limits"]}});
        let explained =
            output("explain", &json!({"controllers": controllers, "workloads": {"job": {"manifest": case["pod"]}}}));
        assert_eq!(explained[0]["workloads"]["job"]["containers"], case["containers"], "{}", case["name"]);
    }
}

fn place(objects: &[&[Value]]) -> Value {
    output("place", &json!({"kind": "List", "items": objects.concat()}))[0]["placements"][0].take()
}

fn sorted(names: &Value) -> Vec<&str> {
    let mut names: Vec<_> = list(names).iter().map(|name| name.as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

#[test]
fn kube_scheduler_scores_equal_a_real_ones() {
    for case in cases("kube-scheduler", "cases") {
        let got = place(&[list(&case["nodes"]), list(&case["pods"]), &[case["pod"].clone(), case["config"].clone()]]);
        assert_eq!(sorted(&got["feasible"]), sorted(&case["feasible"]), "{}", case["name"]);
        for (node, scores) in case["scores"].as_object().unwrap() {
            for (plugin, score) in scores.as_object().unwrap() {
                assert_eq!(
                    got["scores"][node].get(plugin).unwrap_or(&json!(0)),
                    score,
                    "{}: {plugin} on {node}",
                    case["name"]
                );
            }
            assert_eq!(got["totals"][node], case["totals"][node], "{}", case["name"]);
        }
    }
}

#[test]
fn kube_scheduler_picks_among_the_nodes_that_a_real_one_tied() {
    for sequence in cases("kube-placements", "sequences") {
        let mut bound = Vec::new();
        for (index, step) in list(&sequence["steps"]).iter().enumerate() {
            if index % 7 == 0 {
                let got =
                    place(&[list(&sequence["nodes"]), &bound, &[step["pod"].clone(), sequence["config"].clone()]]);
                assert_eq!(list(&got["feasible"]).len(), step["feasible_count"]);
                assert!(
                    got["node"] == step["node"] || list(&step["ties"]).contains(&got["node"]),
                    "{} step {index}",
                    sequence["name"]
                );
            }
            let mut pod = step["pod"].clone();
            pod["spec"]["nodeName"] = step["node"].clone();
            bound.extend(step["node"].is_string().then_some(pod));
        }
    }
}

#[test]
fn cubemaster_filters_scores_and_picks_as_its_own_code() {
    for mut case in cases("cubemaster", "cases") {
        case["request"]["kind"] = json!("CubeRequest");
        let got = place(&[&[
            case["config"].clone(),
            json!({"kind": "CubeNodeList", "items": case["nodes"]}),
            case["request"].clone(),
        ]]);
        assert_eq!(sorted(&got["feasible"]), sorted(&case["feasible"]), "{}", case["name"]);
        assert!(
            list(&case["can_pick"]).contains(&got["node"])
                || (got["node"].is_null() && list(&case["can_pick"]).is_empty()),
            "{}",
            case["name"]
        );
        for (node, score) in case["scores"].as_object().unwrap() {
            assert!(
                (got["totals"][node].as_f64().unwrap() - score.as_f64().unwrap()).abs() < 1e-5,
                "{}: {node}",
                case["name"]
            );
        }
    }
}

#[test]
fn dynamo_configurations_have_upstreams_errors() {
    let pairs = |errors: &Value| {
        list(errors)
            .iter()
            .map(|error| format!("{} {}", error["field"], error["type"]))
            .collect::<std::collections::BTreeSet<_>>()
    };
    for case in cases("dynamo", "cases") {
        assert_eq!(
            pairs(&output("validate", &case["config"])[0]["errors"]),
            pairs(&case["errors"]),
            "{}",
            case["name"]
        );
    }
}

#[test]
fn nvca_timeouts_equal_upstreams() {
    for case in cases("nvca", "cases") {
        let got = &output("explain", &case["config"])[0]["controllers"]["nvca"]["timeouts_s"];
        for (key, want) in case["timeouts_s"].as_object().unwrap() {
            assert!(
                (got[key].as_f64().unwrap() / want.as_f64().unwrap() - 1.0).abs() < 1e-9,
                "{}: {key}",
                case["name"]
            );
        }
    }
}
