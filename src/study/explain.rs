//! What a scenario's files will really do, worked out without simulating.

use crate::api::{Deadline, Watches};
use crate::base::order::Arrange;
use crate::base::quantity::Quantity;
use crate::base::text::{counted, printable};
use crate::base::time;
use crate::model::{Class, Model, Restart};
use crate::report::{Block, Cell, Section, Table};
use crate::sim::Simulation;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const BAR_WIDTH: usize = 24;

/// The ways in which a start goes wrong, and the timers that then run out.
const TROUBLES: [(&str, &[Watches]); 5] = [
    ("its pods find no node", &[Watches::Scheduled, Watches::Running, Watches::Ready, Watches::Up]),
    ("a pull or an init container hangs", &[Watches::Initialized, Watches::Running, Watches::Ready, Watches::Up]),
    ("its application boots too slowly", &[Watches::Boot, Watches::Started, Watches::Ready, Watches::Up]),
    ("a pod is lost once it is ready", &[Watches::Recovery]),
    ("a container crashes", &[Watches::Failure, Watches::Recovery]),
];

/// Adds the simulation's workloads and controllers to those of `json`.
pub fn add_json(simulation: &Simulation, json: &mut Value) {
    let model = &simulation.model;
    for (workload, name) in model.own_workloads().iter().enumerate() {
        let class = one_class(model, workload);
        let timers = timers(simulation, workload).into_iter();
        let timers = timers.map(|(by, timer)| json!({"by": by, "key": timer.key, "after_s": time::seconds(timer.after), "then": timer.then}));
        let jobs = model.lives[workload].replicated().map_or(1, |service| service.replicas);
        let gpus = class.map(|class| class.gpus * f64::from(jobs));
        json["workloads"][name] = json!({
            "pods": class.map(|class| class.pods * jobs),
            "cpu_milli": class.map(|class| class.request("cpu").saturating_mul(jobs.into())),
            "memory_bytes": class.map(|class| class.request("memory").saturating_mul(jobs.into())),
            "gpus": gpus.map(|gpus| if gpus.fract() == 0.0 { json!(gpus as i64) } else { json!(gpus) }),
            "min_available": simulation.controllers.iter().find_map(|setup| setup.min_available(workload)),
            "containers": class.map(containers),
            "timers": timers.collect::<Value>(),
        });
    }
    for setup in &simulation.controllers {
        json["controllers"][setup.name()] = setup.settings();
    }
}

/// None for a history with jobs of several sizes.
fn one_class(model: &Model, workload: usize) -> Option<&Class> {
    if let [class] = &model.classes[model.classes_of(workload)] { Some(class) } else { None }
}

fn containers(class: &Class) -> Map<String, Value> {
    let mut found = Map::new();
    for set in &class.sets {
        for container in set.created_with.as_ref().unwrap_or(&set.spec.containers) {
            let name =
                if class.sets.len() > 1 { format!("{}/{}", set.name, container.name) } else { container.name.clone() };
            found.insert(name, json!({"requests_cpu_milli": container.requests.get("cpu"), "limits_cpu_milli": container.limits.get("cpu")}));
        }
    }
    found
}

/// Every timer that applies to a workload's jobs, with whose it is, the shortest first.
fn timers(simulation: &Simulation, workload: usize) -> Vec<(&'static str, Deadline)> {
    let (model, mut timers) = (&simulation.model, Vec::new());
    for setup in simulation.controllers.iter().filter(|setup| setup.governs(workload)) {
        timers.extend(setup.deadlines(model, workload).into_iter().map(|timer| (setup.name(), timer)));
    }
    let probes = one_class(model, workload).into_iter().flat_map(|class| &class.sets).map(|set| set.spec.probes());
    let killers = probes.filter_map(|probes| {
        let (key, probe) = (if probes.startup.is_some() { "startupProbe" } else { "livenessProbe" }, probes.killer()?);
        let after = probe.delay.saturating_add(probe.period.saturating_mul(u64::from(probe.failures) - 1));
        Some(Deadline {
            key,
            after,
            late: probe.period,
            watches: Watches::Boot,
            then: "the container is killed and starts over".into(),
        })
    });
    timers.extend(killers.min_by_key(|timer| timer.after).map(|timer| ("kubelet", timer)));
    timers.retain(|(_, timer)| timer.watches != Watches::Failure || pods_can_fail(model, workload));
    timers.arrange_by_key(|(_, timer)| timer.after);
    timers
}

fn pods_can_fail(model: &Model, workload: usize) -> bool {
    let mut sets = model.classes[model.classes_of(workload)].iter().flat_map(|class| &class.sets);
    sets.any(|set| set.spec.restart == Restart::Never)
}

pub fn sections(simulation: &Simulation, with_scheduler: bool) -> Vec<Section> {
    let (model, mut sections) = (&simulation.model, Vec::new());
    if !model.pools.is_empty() {
        sections.push(Section::new("Cluster", [Block::Table(pools(model))]));
    }
    let mut shown = BTreeMap::new();
    for (workload, name) in model.own_workloads().iter().enumerate() {
        sections.push(Section::new(format!("Workload {name}"), workload_blocks(simulation, workload, &mut shown)));
    }
    let of_controllers = simulation.controllers.iter().map(|setup| (setup.name(), setup.describe(model, None)));
    let of_scheduler = with_scheduler
        .then(|| ("scheduler", simulation.schedulers.iter().flat_map(|setup| setup.describe()).collect()));
    for (name, lines) in of_controllers.chain(of_scheduler).filter(|pair| !pair.1.is_empty()) {
        sections.push(Section::new(name, [bullets(lines)]));
    }
    sections.into_iter().map(Section::everywhere).collect()
}

fn bullets(lines: Vec<String>) -> Block {
    Block::Code(lines.iter().map(|line| printable(line) + "\n").collect())
}

fn pools(model: &Model) -> Table {
    let row = |pool: &crate::model::Pool| {
        let size = pool.nodes.first().map(|&node| &model.nodes[node as usize].traits.allocatable);
        let of = |name| size.and_then(|size| size.get(name)).copied().unwrap_or(0);
        let count = pool
            .autoscale
            .as_ref()
            .map_or(pool.count.to_string(), |autoscale| format!("{} to {}", autoscale.min, autoscale.max));
        let gpus = pool.nodes.first().map_or(0, |&node| model.catalog.gpus_in(model.allocatable(node)));
        let amounts = [Quantity::from_milli(of("cpu")), Quantity::from_units(of("memory")), Quantity::from_milli(gpus)];
        [pool.name.clone(), count].into_iter().chain(amounts.map(|amount| amount.to_string())).map(Cell::text).collect()
    };
    let (types, written): (Vec<_>, Vec<_>) = model.pools.iter().partition(|pool| pool.is_instance_type);
    let (shown, others) = types.split_at(types.len().min(12));
    let more = [format!("and {} more", others.len()), String::new(), String::new(), String::new(), String::new()];
    let more = (!others.is_empty()).then(|| more.into_iter().map(Cell::text).collect::<Vec<Cell>>());
    Table::new(["pool", "nodes", "CPU", "memory", "GPUs"], written.iter().chain(shown).copied().map(row).chain(more))
}

/// `shown` has each set of timers that has been drawn, in words, with the workload that it was drawn for.
fn workload_blocks(simulation: &Simulation, workload: usize, shown: &mut BTreeMap<Vec<String>, usize>) -> Vec<Block> {
    let model = &simulation.model;
    let size = one_class(model, workload).map_or(
        format!("Jobs of {}.", counted(model.classes_of(workload).len(), "size")),
        |class| {
            let (cpu, memory) =
                (Quantity::from_milli(class.request("cpu")), Quantity::from_units(class.request("memory")));
            format!(
                "A job has {}, and asks in all for cpu {cpu}, memory {memory}, GPUs {}.",
                counted(class.pods as usize, "pod"),
                class.gpus
            )
        },
    );
    let governing = simulation.controllers.iter().filter(|setup| setup.governs(workload));
    let notes = governing.flat_map(|setup| {
        setup.describe(model, Some(workload)).into_iter().map(|line| format!("{}: {line}", setup.name()))
    });
    let timers = timers(simulation, workload);
    let mut blocks = vec![bullets([size].into_iter().chain(notes).collect())];
    if !timers.is_empty() {
        let probed =
            one_class(model, workload).is_none_or(|class| class.sets.iter().any(|set| set.spec.probes().gate_ready()));
        let verdicts = first_to_fire(&timers, probed, pods_can_fail(model, workload));
        let words = timers.iter().map(|(by, timer)| format!("{by} {} {} {}", timer.key, timer.after, timer.late));
        match *shown.entry(words.chain(verdicts.iter().cloned()).collect()).or_insert(workload) {
            first if first == workload => blocks.extend([Block::Table(timeline(&timers)), bullets(verdicts)]),
            first => blocks.push(bullets(vec![format!("Its timers are those of {}.", model.workloads[first])])),
        }
    }
    blocks
}

/// The bars are on a scale of the square root, so that minutes show beside hours.
fn timeline(timers: &[(&str, Deadline)]) -> Table {
    let longest = timers.iter().map(|(_, timer)| timer.after).max().unwrap_or(0).max(1) as f64;
    let row = |(by, timer): &(&str, Deadline)| {
        let from = match timer.watches {
            Watches::Recovery => "a pod's loss",
            Watches::Failure => "a pod's failure",
            Watches::Cache => "a cache step",
            Watches::Boot => "container start",
            Watches::Initialized | Watches::Started | Watches::Errors | Watches::Nothing => "binding",
            _ => "dispatch",
        };
        let late = if timer.late == 0 { String::new() } else { format!(" (+{})", time::format(timer.late)) };
        let bar = "-".repeat(((timer.after as f64 / longest).sqrt() * BAR_WIDTH as f64) as usize) + "|";
        [format!("{by} {}", timer.key), from.into(), time::format(timer.after) + &late, bar].map(Cell::text).into()
    };
    Table::new(["timer", "from", "ends after", ""], timers.iter().map(row))
}

/// Without a probe a pod is Ready once it runs, so a timer that waits for Ready does not see a slow boot.
fn first_to_fire(timers: &[(&str, Deadline)], probed: bool, can_fail: bool) -> Vec<String> {
    let line = |(trouble, watched): (&str, &[Watches])| {
        let crash = watched.contains(&Watches::Failure);
        if crash && !can_fail {
            return format!("If {trouble}, the kubelet restarts it in place, and its pod stays Running.");
        }
        // A controller that has a rule for a failed pod applies that one.
        let has_own_rule =
            |by: &str| crash && timers.iter().any(|other| other.0 == by && other.1.watches == Watches::Failure);
        let blind = |watches| {
            !probed && watched.contains(&Watches::Boot) && matches!(watches, Watches::Ready | Watches::Started)
        };
        let mut firing = timers.iter().filter(|(by, timer)| {
            watched.contains(&timer.watches)
                && !blind(timer.watches)
                && !(timer.watches == Watches::Recovery && has_own_rule(by))
        });
        match firing.next() {
            Some((by, timer)) => format!(
                "If {trouble}, {by}'s {} fires first, after {}: {}.",
                timer.key,
                time::format(timer.after),
                timer.then
            ),
            None => format!("If {trouble}, no timer fires."),
        }
    };
    let others = timers.iter().filter(|(_, timer)| {
        matches!(
            timer.watches,
            Watches::Completed | Watches::Nothing | Watches::Errors | Watches::Created | Watches::Cache
        )
    });
    let others =
        others.map(|(_, timer)| format!("After {} ({}): {}.", time::format(timer.after), timer.key, timer.then));
    TROUBLES.into_iter().map(line).chain(others).collect()
}
