//! What a master does after a failed attempt to create a sandbox.

use super::config::{span, whole};
use crate::base::text::near_miss;
use crate::base::time::{self, MILLISECOND, SECOND, Time};
use crate::doc::Field;

/// The answer when the call itself fails.
pub const TRANSPORT: &str = "transport";
pub const BUSY: &str = "ConcurrentFailed";

const REUSE: [&str; 3] = ["PullImageTimeOut", "DeployCodeTimeout", "DeployLayerTimeout"];
const BACKOFF: [&str; 2] = [BUSY, "ConcurrentLimited"];
const FULL: [&str; 2] = ["HostDiskNotEnough", "NoSpaceLeftOnDevice"];

pub struct Policy {
    pub deadline: Time,
    most_reuses: u32,
    most_loops: u32,
    first_sleep: Time,
    longest_sleep: Time,
    excluded: Vec<String>,
    reuse: Vec<String>,
    looped: Vec<String>,
    backoff: Vec<String>,
    banning: Vec<String>,
}

/// One request's retries so far.
#[derive(Default)]
pub struct Tries {
    count: u32,
    sleep: Time,
}

#[derive(Debug, PartialEq)]
pub struct Again {
    pub sleep: Time,
    pub same_node: bool,
    pub bans_node: bool,
}

impl Policy {
    pub fn read(field: &Field, behavior: &str) -> Self {
        let codes = |key, built_in: &[&[&str]]| {
            for code in field.get(key).unlisted().items() {
                let known = [&REUSE[..], &BACKOFF, &FULL].concat();
                if let Some(meant) = near_miss(&code.text(), known) {
                    code.warn("ignored", format!("is no code that a node answers; did you mean {meant}?"));
                }
            }
            built_in.concat().into_iter().map(String::from).chain(field.get(key).texts()).collect()
        };
        let limit = |key, default| {
            let of_flow = field.at("async_flows.Create").get(key).unlisted();
            (if whole(&of_flow, 0) > 0 { whole(&of_flow, 0) } else { whole(&field.get(key), default) }).max(0) as u32
        };
        let knows_own_timeout = behavior == "late" || field.get("create_timeout_insec").unlisted().exists();
        let deadline = if knows_own_timeout {
            whole(&field.get("create_timeout_insec"), 300)
        } else {
            whole(&field.get("common_timeout_insec"), 30)
        };
        Self {
            deadline: deadline.max(1) as Time * SECOND,
            most_reuses: limit("max_retries", 5),
            most_loops: limit("loop_max_retries", 100),
            first_sleep: span(&field.get("backoff_retry_delay"), 5 * MILLISECOND),
            longest_sleep: whole(&field.get("max_delay_in_second"), 1).max(1) as Time * SECOND,
            excluded: codes("exclude_loop_retry_code", &[&["ClientCancel"]]),
            reuse: codes("reuse_retry_code", &[&REUSE]),
            looped: codes("loop_retry_code", &[&REUSE, &BACKOFF, &FULL, &["MasterRateLimitedError"]]),
            backoff: codes("backoff_retry_code", &[&BACKOFF]),
            banning: codes("circuit_break_code", &[&FULL, &["ConnHostFailed", "ReqCubeAPIFailed", TRANSPORT]]),
        }
    }

    pub fn knows(&self, code: &str) -> bool {
        code == TRANSPORT
            || [&self.excluded, &self.reuse, &self.looped].into_iter().flatten().any(|known| known == code)
    }

    /// None if the request fails with this code. `draw` gives a uniform number for the jitter.
    pub fn after(&self, code: &str, tries: &mut Tries, draw: impl FnOnce() -> f64) -> Option<Again> {
        let is_in = |codes: &[String]| codes.iter().any(|known| known == code);
        let same_node = is_in(&self.reuse) && tries.count <= self.most_reuses;
        let loops = is_in(&self.looped) && tries.count <= self.most_loops;
        if code != TRANSPORT && (is_in(&self.excluded) || !(same_node || loops)) {
            return None;
        }
        tries.count += 1;
        let sleeps = code == TRANSPORT || is_in(&self.backoff);
        if sleeps {
            let grown = |last: Time| ((last as f64 * (1.0 + 0.8 * draw())) as Time).min(self.longest_sleep);
            tries.sleep = if tries.sleep == 0 { self.first_sleep } else { grown(tries.sleep) };
        }
        Some(Again { sleep: if sleeps { tries.sleep } else { 0 }, same_node, bans_node: is_in(&self.banning) })
    }

    pub fn describe(&self) -> String {
        let [first, longest, deadline] = [self.first_sleep, self.longest_sleep, self.deadline].map(time::format);
        format!(
            "A busy node is retried for up to {} attempts, with sleeps from {first} to {longest}, within a deadline of {deadline}.",
            self.most_loops + 2
        )
    }
}

#[cfg(test)]
mod tests {
    use super::super::config::Config;
    use super::super::host::Request;
    use super::*;
    use crate::doc::{Reader, parse_value};
    use serde_json::Value;

    fn cases(group: &str) -> Vec<(Config, Value)> {
        let vectors: Value = serde_json::from_str(include_str!("../../../tests/vectors/cubemaster.json")).unwrap();
        let config = |case: &Value| {
            Config::read(
                &Reader::default().read(&parse_value(&case["config"].to_string(), "").unwrap()),
                "overcommit",
                0,
            )
        };
        vectors[group].as_array().unwrap().iter().map(|case| (config(case), case.clone())).collect()
    }

    #[test]
    fn attempts_selections_and_sleeps_equal_upstreams() {
        for (config, case) in cases("retry") {
            let (replies, mut draws) =
                (case["replies"].as_array().unwrap(), case["draws"].as_array().unwrap().iter().cycle());
            let (mut tries, mut selections, mut sleeps) = (Tries::default(), 1, Vec::new());
            let result = loop {
                let reply = replies[sleeps.len().min(replies.len() - 1)].as_str().unwrap();
                let again = config.retry.after(reply, &mut tries, || draws.next().unwrap().as_f64().unwrap());
                sleeps.push(again.as_ref().map_or(0.0, |again| again.sleep as f64 / 1e6));
                let Some(again) = again else { break reply };
                selections += u32::from(!again.same_node);
                if again.bans_node {
                    break "SelectNodesNoRes";
                }
            };
            assert_eq!(
                [Value::from(sleeps.len()), selections.into(), result.into()],
                ["attempts", "selections", "result"].map(|key| case[key].clone())
            );
            for (got, want) in sleeps.iter().zip(case["delays_ms"].as_array().unwrap()) {
                assert!((got - want.as_f64().unwrap()).abs() < 1e-3, "{}: {sleeps:?}", case["name"]);
            }
            assert!((sleeps.iter().sum::<f64>() - case["total_delay_ms"].as_f64().unwrap()).abs() < 1e-2);
        }
    }

    #[test]
    fn overhead_is_charged_as_the_node_agent_charges_it() {
        for (config, case) in cases("overhead") {
            let request =
                Request::read(&Reader::default().read(&parse_value(&case["request"].to_string(), "").unwrap()));
            assert_eq!(
                config.charge(&request),
                ["cpu_milli", "memory_mb"].map(|key| case["charged"][key].as_f64().unwrap()),
                "{}",
                case["name"]
            );
        }
    }
}
