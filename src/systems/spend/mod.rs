//! Keeps the accounts of a cluster whose nodes come and go: how many there are and what they cost, by how they are bought.

use crate::api::{
    Context, Controller, ControllerEntry, ControllerSetup, Event, Interests, NodeEvent, Orders, RunMetrics, StepCurve,
    System, TimeChart,
};
use crate::base::random::Key;
use crate::cluster::World;
use crate::model::{Model, Pool};
use crate::policy::fleet::EVICTIONS;
use crate::stats::{Better, Metric, Prominence, Spec, Unit};

const NODES: TimeChart =
    TimeChart { name: "nodes-over-time", title: "Nodes that are paid for", label: "nodes", unit: Unit::Number };
const SPEND: TimeChart =
    TimeChart { name: "spend-over-time", title: "Spend over time", label: "cost an hour", unit: Unit::Money };
const NODES_ADDED: Metric = Metric::new(&Spec::new("nodes_added", "nodes added", Unit::Number, Better::Neither));
const GPU_HOUR: Metric = Metric::new(
    &Spec::new("cost_per_useful_gpu_hour", "cost of a useful GPU hour", Unit::Money, Better::Lower)
        .shown_as(Prominence::Column),
);

pub const SYSTEM: System = System {
    controller: ControllerEntry::implied(read),
    metrics: &[NODES_ADDED, GPU_HOUR, EVICTIONS],
    charts: &[NODES, SPEND],
    ..System::named("spend")
};

/// With more pools than this, the charts have a line for each way of buying.
const MOST_LINES: usize = 5;

struct Accounts {
    lines: Vec<String>,
    /// By pool, unless it can never have a node.
    line_of: Vec<Option<usize>>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let (pools, nodes, mut lines) = (&context.model.pools, &context.model.nodes, Vec::<String>::new());
    pools.iter().find(|pool| pool.autoscale.is_some() || pool.spot.is_some())?;
    let can_have_nodes = |pool: &Pool| {
        pool.nodes.iter().any(|&node| !nodes[node as usize].spare || !nodes[node as usize].traits.unusable)
    };
    let are_few = pools.iter().filter(|pool| can_have_nodes(pool)).count() <= MOST_LINES;
    let line_of = |pool: &Pool| {
        let name = can_have_nodes(pool).then(|| if are_few { &pool.name } else { pool.purchase() })?;
        lines.iter().position(|line| line == name).or_else(|| {
            lines.push(name.into());
            Some(lines.len() - 1)
        })
    };
    let line_of = pools.iter().map(line_of).collect();
    Some(Box::new(Accounts { lines, line_of }))
}

impl ControllerSetup for Accounts {
    fn name(&self) -> &'static str {
        SYSTEM.name
    }

    fn governs(&self, _: usize) -> bool {
        false
    }

    fn interests(&self) -> Interests {
        Interests { nodes: true, ..Interests::NONE }
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Bookkeeper { accounts: self, lines: vec![Line::default(); self.lines.len()], added: 0 }))
    }
}

#[derive(Clone, Default)]
struct Line {
    nodes: f64,
    spend: f64,
    nodes_over_time: StepCurve,
    spend_over_time: StepCurve,
}

struct Bookkeeper<'a> {
    accounts: &'a Accounts,
    lines: Vec<Line>,
    added: u32,
}

impl Bookkeeper<'_> {
    fn book(&mut self, pool: usize, nodes: f64, world: &World) {
        let Some(line) = self.accounts.line_of[pool].map(|line| &mut self.lines[line]) else { return };
        line.nodes += nodes;
        // With no node left, rounding must leave no spend either.
        line.spend = if line.nodes == 0.0 { 0.0 } else { line.spend + nodes * world.model.pools[pool].cost_per_hour };
        line.nodes_over_time.set(line.nodes, world.now, world.model);
        line.spend_over_time.set(line.spend, world.now, world.model);
    }
}

impl Controller for Bookkeeper<'_> {
    fn begin(&mut self, world: &World, _: &mut Orders) {
        world.model.pools.iter().enumerate().for_each(|(index, pool)| self.book(index, pool.count.into(), world));
    }

    fn see(&mut self, event: Event, world: &World, _: &mut Orders) {
        match event {
            Event::Node(node, NodeEvent::Requested) => {
                self.added += u32::from(world.model.window().contains(&world.now));
                self.book(world.nodes.spec(node).pool, 1.0, world);
            }
            Event::Node(node, NodeEvent::Removed { .. }) => self.book(world.nodes.spec(node).pool, -1.0, world),
            _ => {}
        }
    }

    fn report(&mut self, world: &World, report: &mut RunMetrics) {
        let (model, has_prices) = (world.model, world.model.pools.iter().any(|pool| pool.cost_per_hour > 0.0));
        for (name, line) in self.accounts.lines.iter().zip(&mut self.lines) {
            report.curves.push(NODES.curve("", name, line.nodes_over_time.points(model)));
            report.curves.extend(has_prices.then(|| SPEND.curve("", name, line.spend_over_time.points(model))));
        }
        report.cluster[NODES_ADDED] = self.added.into();
        if has_prices && report.cluster[Metric::UsefulGpuHours] > 0.0 {
            report.cluster[GPU_HOUR] = report.cluster[Metric::Cost] / report.cluster[Metric::UsefulGpuHours];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::cloud_story::Cloud;

    #[test]
    fn the_charts_add_up_to_the_bill() {
        let pools = "own: {count: 1, allocatable: {nvidia.com/gpu: 1}, costPerHour: 2}, \
            rented: {count: 0, allocatable: {nvidia.com/gpu: 1}, costPerHour: 6, autoscale: {max: 4, provision: 10m}}";
        let outcome =
            Cloud::new(pools, "null", "job: {pods: {count: 2, requests: {nvidia.com/gpu: 1}}, runtime: 40m}").outcome();
        let mean = |chart: &TimeChart| {
            let lines = outcome.curves.iter().filter(|curve| chart.parts_of(curve).is_some());
            lines.flat_map(|curve| &curve.points).map(|&point| f64::from(point)).sum::<f64>()
                / crate::api::SAMPLES as f64
        };
        // The rented node is paid for 10 minutes to join, 40 of work and 10 of idling, out of 4 hours.
        let figures = [mean(&NODES), mean(&SPEND) * 4.0, outcome.cluster[GPU_HOUR], outcome.cluster[NODES_ADDED]];
        assert_eq!(figures.map(|figure| (figure * 100.0).round() / 100.0), [1.25, 14.0, 10.5, 1.0]);
    }
}
