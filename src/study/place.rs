//! Where pods go on a given cluster, with each plugin's score and each refusal's reason.

use crate::api::{Choices, Placers, Working};
use crate::base::order::Arrange;
use crate::base::random::Key;
use crate::base::text::{counted, rounded, some_of};
use crate::cluster::Nodes;
use crate::doc::{Error, Node, Warning, kind_of};
use crate::input::Scenario;
use crate::model::NodeId;
use crate::report::{Block, Cell, Section, Table};
use crate::stats::Unit;
use crate::systems;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// A terminal shows this many of a pod's best nodes.
const SHOWN: usize = 10;

pub struct Placements {
    /// The nodes' names.
    nodes: Vec<String>,
    /// Each pod's name.
    pods: Vec<(String, Working)>,
    pub warnings: Vec<Warning>,
}

/// The values that `--behavior` can have.
pub fn behaviors() -> impl Iterator<Item = &'static str> {
    systems::schedulers().filter_map(|(_, entry)| entry.own_requests.as_ref()).flat_map(|own| own.behaviors).copied()
}

fn of_kind<'a>(objects: &'a [Node], wanted: &'a str) -> impl Iterator<Item = &'a Node> {
    objects.iter().filter(move |object| kind_of(object) == Some(wanted))
}

/// The scenario in which each pod without a node, and each other workload object, is a workload.
pub fn scenario(objects: &[Node]) -> Result<Scenario, Error> {
    let Some(first) = of_kind(objects, "Node").next() else {
        return Err(Error::new("there are no nodes; add the output of `kubectl get nodes -o yaml`"));
    };
    let mut workloads: Vec<(String, Node)> = Vec::new();
    let mut uses = BTreeMap::<&str, u32>::new();
    for object in crate::input::init::waiting(objects) {
        let name = object.name().unwrap_or("pod");
        let earlier = *uses.entry(name).and_modify(|uses| *uses += 1).or_default();
        workloads.push((
            if earlier == 0 { name.into() } else { format!("{name} ({})", earlier + 1) },
            object.map([("manifest", object.clone())]),
        ));
    }
    if workloads.is_empty() {
        return Err(Error::new("there is nothing to place; add a Pod without a nodeName, or a workload such as a Job"));
    }
    let all = || first.list(objects.iter().cloned());
    // No time passes, so there is nothing to assume about the jobs that run.
    let no_time = first.holding(crate::doc::Value::Plain("0s".into()));
    let scheduler: BTreeSet<&str> = objects.iter().filter_map(systems::scheduler_configured_by).collect();
    Scenario::from_tree(first.map([
        ("cluster", first.map([("nodes", all()), ("running", all()), ("objects", all()), ("remaining", no_time)])),
        ("scheduler", first.map(scheduler.into_iter().map(|key| (key, first.map([("config", all())]))))),
        ("workloads", first.map(workloads.iter().map(|(name, workload)| (&**name, workload.clone())))),
    ]))
}

impl Placements {
    /// Places each workload's pods in turn, each beside those before it.
    pub fn of(scenario: &Scenario, seed: u64) -> Result<Self, Error> {
        let built = scenario.build()?;
        let (model, mut pods) = (&built.simulation.model, Vec::new());
        let mut nodes = Nodes::new(model, built.simulation.tells_devices_apart());
        let placers = built.simulation.schedulers.iter().map(|setup| setup.placer(model, Key::of_replication(seed, 0)));
        let mut placers = Placers::new(placers.collect(), &built.simulation.scheduler_of);
        for job in &model.snapshot.jobs {
            for pod in &job.running {
                let shape = model.classes[job.class as usize].sets[pod.set as usize].shapes[0].steady;
                nodes.hold(nodes.spot(pod.node, model.shape(shape)), model.shape(shape));
                placers.count(shape, pod.node, 1);
            }
        }
        for class in model.own_classes() {
            for (set, index) in class.sets.iter().flat_map(|set| (0..set.count).map(move |index| (set, index))) {
                let (shape, workload) = (set.shapes[0].created, &model.workloads[class.workload]);
                let working = placers.of(shape).scan(&nodes, shape);
                if let Some(spot) = working.spot {
                    nodes.hold(spot, model.shape(shape));
                    placers.count(shape, spot.node, 1);
                }
                pods.push((
                    if class.pods == 1 { workload.clone() } else { format!("{workload}-{}-{index}", set.name) },
                    working,
                ));
            }
        }
        // The placements show what does not fit, and no controller acts here.
        let applies = |warning: &Warning| warning.code != "unschedulable" && !warning.message.contains("controllers.");
        let warnings = built.warnings.into_iter().filter(applies).collect();
        Ok(Self { nodes: model.nodes.iter().map(|node| node.name.clone()).collect(), pods, warnings })
    }

    /// For the requests of a scheduler whose requests are no pods; none if there is no such request.
    pub fn of_own_requests(objects: &[Node], behavior: Option<&str>, seed: u64) -> Option<Result<Self, Error>> {
        let placed = systems::schedulers()
            .find_map(|(_, entry)| (entry.own_requests.as_ref()?.place)(objects, behavior, seed))?;
        Some(placed.map(|Choices { nodes, pods, warnings }| Self { nodes, pods, warnings }))
    }

    fn name(&self, node: NodeId) -> &str {
        &self.nodes[node as usize]
    }

    pub fn unplaced(&self) -> usize {
        self.pods.iter().filter(|(_, working)| working.spot.is_none()).count()
    }

    pub fn json(&self) -> Value {
        let number = |score: f64| if score.fract() == 0.0 { json!(score as i64) } else { json!(score) };
        let placement = |(pod, working): &(String, Working)| {
            let scored =
                || working.feasible.iter().map(|&node| self.name(node).to_string()).zip(0..working.totals.len());
            let scores = |index: usize| {
                working.scores.iter().map(|(plugin, scores)| (plugin.clone(), number(scores[index]))).collect::<Value>()
            };
            json!({
                "pod": pod,
                "node": working.spot.map(|spot| self.name(spot.node)),
                "feasible": working.feasible.iter().map(|&node| self.name(node)).collect::<Value>(),
                "scores": scored().map(|(node, index)| (node, scores(index))).collect::<Map<_, _>>(),
                "totals": scored().map(|(node, index)| (node, number(working.totals[index]))).collect::<Map<_, _>>(),
                "rejected": working.rejected.iter().map(|(node, why)| (self.name(*node), &**why)).collect::<Value>(),
            })
        };
        json!({"placements": self.pods.iter().map(placement).collect::<Value>()})
    }

    pub fn answer(&self) -> String {
        match self.unplaced() {
            0 => format!("Every pod has a node ({} in all).", self.pods.len()),
            unplaced => format!(
                "No node takes {unplaced} of {}, unless others are preempted, which `place` does not try.",
                counted(self.pods.len(), "pod")
            ),
        }
    }

    pub fn sections(&self) -> Vec<Section> {
        let section = |(pod, working): &(String, Working)| {
            let title = format!("{pod} -> {}", working.spot.map_or("no node", |spot| self.name(spot.node)));
            let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
            working.rejected.iter().for_each(|(node, why)| by_reason.entry(why).or_default().push(self.name(*node)));
            let mut lines: Vec<_> = by_reason
                .iter()
                .take(2 * SHOWN)
                .map(|(why, nodes)| format!("Not {}: {why}", some_of(nodes, 3)))
                .collect();
            if working.feasible.len() > SHOWN || by_reason.len() > 2 * SHOWN {
                lines.push(format!(
                    "{} feasible and {} refused in all; --format json lists each.",
                    working.feasible.len(),
                    working.rejected.len()
                ));
            }
            let table = (!working.feasible.is_empty()).then(|| Block::Table(self.table(working)));
            Section::new(title, table.into_iter().chain((!lines.is_empty()).then(|| Block::Code(lines.join("\n")))))
                .everywhere()
        };
        self.pods.iter().map(section).collect()
    }

    fn table(&self, working: &Working) -> Table {
        let (mut order, chosen): (Vec<usize>, _) =
            ((0..working.feasible.len()).collect(), working.spot.map(|spot| spot.node));
        let total = |index: usize| working.totals.get(index).copied().unwrap_or(f64::NAN);
        order.arrange_by(|&a, &b| {
            total(b)
                .total_cmp(&total(a))
                .then((Some(working.feasible[b]) == chosen).cmp(&(Some(working.feasible[a]) == chosen)))
        });
        let cell = |score: f64| Cell {
            text: if score.is_nan() { "-".into() } else { rounded(score) },
            ..Cell::value(score, Unit::Number)
        };
        let row = |index: usize| {
            let name = self.name(working.feasible[index]);
            let name = if Some(working.feasible[index]) == chosen {
                Cell::verdict(format!("{name} *"), true)
            } else {
                Cell::text(name)
            };
            [name, cell(total(index))]
                .into_iter()
                .chain(working.scores.iter().map(|part| cell(part.1[index])))
                .collect()
        };
        let plugins = working.scores.iter().map(|part| part.0.trim_start_matches("NodeResources"));
        Table::new(["node", "total"].into_iter().chain(plugins), order.into_iter().take(SHOWN).map(row))
    }
}
