//! The figures that manifests do not hold: how often jobs come, how long they run, and how their pods start.

use super::draft::{Draft, duration_text, number_text};
use super::pools::NO_NODES;
use super::sections::kind;
use crate::api::Watches;
use crate::base::text::some_of;
use crate::doc::Node;
use crate::model::Life;
use crate::sim::Simulation;
use crate::systems::is_service;
use regex_lite::Regex;
use std::collections::BTreeSet;

const SERVICE: &str = "A service: deployed once, and with no runtime it stays to the end.";
const AUTOSCALED: &str = "An autoscaled service. To put it under load, add `traffic: {cores: cpu.csv}` (or a number, or \
    a Prometheus reply) and `rollouts: {every: 1d}` here, and `warmup: 30m` at the top. Then `tune` needs no flag.";
/// The share of a job's attempts in which some pod gets stuck.
const STUCK_ATTEMPTS: f64 = 0.02;

/// Something that `init` makes up, and owns up to in a scenario's `assumed` list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guess {
    Load,
    Replicas,
    StartTimes,
    InitContainers,
    Hangs,
    ImageChanges,
    SlowAgain,
    BootCores,
    Nodes,
}

impl Guess {
    /// Each with how its sentence begins and ends. The workloads that it concerns stand in between.
    const SENTENCES: [(Self, &str, &str); 9] = [
        (Self::Load, "How often jobs arrive and how long they run is a guess", ""),
        (
            Self::Replicas,
            "That the load needs just the replicas of the manifest (`replicasNeeded`) is a guess",
            " Write how many the autoscaler settles at.",
        ),
        (Self::StartTimes, "How long pods take to start is a guess", ""),
        (Self::InitContainers, "How long init containers take is a guess", ""),
        (Self::Hangs, "That 2% of starts get stuck (`hang`) is a guess", " It is what a short timeout gains from."),
        (
            Self::ImageChanges,
            "That the image changes daily (`imagePull.changes`) is a guess",
            " Write `job` if every job has its own, or `never`.",
        ),
        (
            Self::SlowAgain,
            "Whether a slow start is just as slow on a retry (`per`) is not known",
            " Write `per: job` in a stage where it is, and `per: pod` where it is not.",
        ),
        (
            Self::BootCores,
            "That a boot can use two cores (`boot.parallelism`) is a guess",
            " It decides what a boost gains; start a pod with no CPU limit to measure it.",
        ),
        (Self::Nodes, NO_NODES, ""),
    ];

    /// Its sentence, for these workloads.
    pub fn about(self, workloads: &[&str]) -> String {
        let (_, start, end) = Self::SENTENCES.iter().find(|entry| entry.0 == self).expect("each guess has a sentence");
        format!("{start}, for {}.{end}", some_of(workloads, 5))
    }

    /// The guess that a sentence of the `assumed` list is about, if it is one of these.
    pub fn of(sentence: &str) -> Option<Self> {
        Self::SENTENCES.iter().find(|(_, start, _)| sentence.starts_with(start)).map(|entry| entry.0)
    }
}

/// `workloads` has each one's name and manifest; a made-up workload has none. `stated` is what the files alone give.
pub fn assume(workloads: &[(String, Option<&Node>)], stated: &Simulation, draft: &mut Draft) {
    let mut guessed: Vec<(Guess, &str)> = Vec::new();
    let scaled = |(_, life): &(&String, &Life)| life.replicated().is_some_and(|service| service.scales_by_utilization);
    let autoscaled: BTreeSet<&String> =
        stated.model.workloads.iter().zip(&stated.model.lives).filter(scaled).map(|(name, _)| name).collect();
    for (name, manifest) in workloads {
        let mut guesses = vec![Guess::StartTimes, Guess::ImageChanges, Guess::SlowAgain];
        let is_autoscaled = autoscaled.contains(name);
        let is_cpu_work = is_autoscaled || draft.has(&["controllers", "cpuBoost"]);
        if manifest.is_some_and(|object| is_service(kind(object))) {
            draft.set(&["workloads", name, "arrivals"], "{at: [0s]}");
            draft.explain(&["workloads", name], if is_autoscaled { AUTOSCALED } else { SERVICE });
        } else {
            if manifest.is_some_and(|object| kind(object).ends_with("CronJob")) {
                draft.explain(&["workloads", name], "With no `arrivals`, its jobs come on its schedule.");
            } else {
                draft.assume(&["workloads", name, "arrivals"], "{perHour: 1}");
            }
            draft.assume(&["workloads", name, "runtime"], "{lognormal: {p50: 10m, p95: 1h}}");
            guesses.push(Guess::Load);
        }
        for step in steps(stated, name) {
            draft.assume(&["workloads", name, "runtimeOf", step], "{lognormal: {p50: 2m, p95: 10m}}");
        }
        let lives = stated.model.workloads.iter().zip(&stated.model.lives).filter(|(other, _)| *other == name);
        let groups: Vec<_> = lives.flat_map(|(_, life)| &life.autoscaled_groups).collect();
        for (group, replicas) in &groups {
            draft.assume(&["workloads", name, "replicasNeeded", group], replicas.to_string());
        }
        guesses.extend((!groups.is_empty()).then_some(Guess::Replicas));
        let mut stage = |stage: &str, yaml: &str| draft.assume(&["workloads", name, "startup", stage], yaml);
        stage("imagePull", "{time: {lognormal: {p50: 30s, p95: 3m}}, changes: 1d}");
        let hang = manifest
            .and_then(|object| hang(stated, name, object))
            .map(|chance| format!("hang: {}", number_text(chance)));
        guesses.extend(hang.is_some().then_some(Guess::Hangs));
        match (manifest.and_then(init_time), hang) {
            (Some(time), hang) => {
                stage("init", &format!("{{time: {time}{}}}", hang.map(|hang| format!(", {hang}")).unwrap_or_default()));
                guesses.push(Guess::InitContainers);
            }
            (None, Some(hang)) => stage("volumeMount", &format!("{{{hang}}}")),
            (None, None) => {}
        }
        let boot = match is_cpu_work {
            true => "{cpuTime: {lognormal: {p50: 15s, p95: 30s}}, parallelism: 2}",
            false => "{time: {lognormal: {p50: 10s, p95: 20s}}}",
        };
        guesses.extend(is_cpu_work.then_some(Guess::BootCores));
        draft.assume(&["workloads", name, "startup", "boot"], boot);
        let about_per = "Add `per: job` to a stage that is just as slow on a retry, and `per: pod` to one that is not.";
        draft.explain(&["workloads", name, "startup"], about_per);
        guessed.extend(guesses.into_iter().map(|guess| (guess, name.as_str())));
    }
    for (guess, ..) in Guess::SENTENCES {
        let names: Vec<&str> = guessed.iter().filter(|entry| entry.0 == guess).map(|entry| entry.1).collect();
        if !names.is_empty() {
            draft.admit(guess.about(&names));
        }
    }
}

/// The names of a workload's Jobs that others wait for to complete.
fn steps<'s>(stated: &'s Simulation, name: &str) -> Vec<&'s str> {
    let model = &stated.model;
    let classes = model.classes.iter().filter(|class| model.workloads[class.workload] == name).take(1);
    let sets = classes.flat_map(|class| &class.sets).filter(|set| set.management.runs_first.is_some());
    sets.map(|set| set.name.as_str()).collect()
}

/// The chance that one pod gets stuck. None unless a controller would notice any stuck pod: where none does, a
/// made-up hang would hold its nodes for ever, which in life somebody would put right by hand.
fn hang(stated: &Simulation, name: &str, manifest: &Node) -> Option<f64> {
    let model = &stated.model;
    let workload = model.workloads.iter().position(|other| other == name)?;
    let pods = model.classes[model.classes_of(workload)].first()?.pods;
    let governing = stated.controllers.iter().filter(|setup| setup.governs(workload));
    let watching_all = governing.filter(|setup| setup.min_available(workload).is_none_or(|wanted| wanted >= pods));
    let mut timers = watching_all.flat_map(|setup| setup.deadlines(model, workload));
    let is_noticed = timers
        .any(|timer| matches!(timer.watches, Watches::Initialized | Watches::Running | Watches::Ready | Watches::Up));
    // A PyTorchJob counts as running once its master is.
    (is_noticed && kind(manifest) != "PyTorchJob").then(|| STUCK_ATTEMPTS / f64::from(pods))
}

/// As a `DIST`, if any pod has an init container that is no sidecar. What they are seen to sleep is the least.
fn init_time(manifest: &Node) -> Option<String> {
    let sleep = Regex::new(r"\bsleep\s+(\d{1,6})(\s|;|$)").expect("the pattern is valid");
    let slept = |container: &Node| {
        let words = ["command", "args"].into_iter().filter_map(|key| container.peek(key)).flat_map(Node::items);
        let script = words.filter_map(Node::text).collect::<Vec<_>>().join(" ");
        sleep.captures_iter(&script).filter_map(|found| found[1].parse::<f64>().ok()).sum::<f64>()
    };
    let mut lists = Vec::new();
    init_containers(manifest, &mut lists);
    let longest =
        lists.iter().map(|list| list.iter().map(|container| slept(container)).sum::<f64>()).reduce(f64::max)?;
    let median = longest + 30.0;
    Some(format!("{{lognormal: {{p50: {}, p95: {}}}}}", duration_text(median), duration_text(median + 90.0)))
}

/// Adds those of each pod template below `node` that has any.
fn init_containers<'a>(node: &'a Node, lists: &mut Vec<Vec<&'a Node>>) {
    let own = node.peek("initContainers").map_or(&[][..], Node::items).iter();
    let own: Vec<&Node> = own.filter(|container| container.peek_text("restartPolicy") != Some("Always")).collect();
    lists.extend((!own.is_empty()).then_some(own));
    for child in node.entries().iter().map(|entry| &entry.node).chain(node.items()) {
        init_containers(child, lists);
    }
}
