//! One replication under one policy.

use super::inputs::Inputs;
use crate::api::SchedulerSetup;
use crate::base::random::Key;
use crate::cluster::Nodes;
use crate::model::{CPU, GPU, MEMORY, PODS, ShapeId, WHOLE_GPU};
use crate::stats::{Curve, Metric, Replication, Values};

/// The points of a curve, evenly spaced in arrived demand.
pub const POINTS: usize = 26;

/// The curves of allocation and of fragmentation, as each share of the demand has arrived.
pub const CURVES: [&str; 2] = ["allocation", "fragmentation"];

/// The shuffled list, grown by drawing from it or cut at random until it asks for `target`.
fn arrivals(inputs: &Inputs, target: i64, key: Key) -> Vec<ShapeId> {
    let (mut pods, mut stream, mut total) =
        (inputs.pods.clone(), key.named("pods").stream(), inputs.listed_demand() as i128);
    stream.shuffle(&mut pods);
    if total > target.into() {
        while let Some(shape) = pods.pop_if(|_| total > target.into()) {
            total -= i128::from(inputs.demand_of(shape));
        }
        return pods;
    }
    loop {
        let shape = inputs.pods[stream.below(inputs.pods.len())];
        // The paper's simulator tests only one GPU's worth of a pod against the target.
        let tested =
            if inputs.resource == GPU { inputs.demand_of(shape).min(WHOLE_GPU) } else { inputs.demand_of(shape) };
        if total + i128::from(tested) > target.into() {
            return pods;
        }
        total += i128::from(inputs.demand_of(shape));
        pods.push(shape);
    }
}

pub fn fill(inputs: &Inputs, scheduler: &dyn SchedulerSetup, demand: f64, key: Key) -> Replication {
    let (model, target) = (&inputs.model, (demand * inputs.capacity as f64) as i64);
    let (mut nodes, mut placer, typical) = (Nodes::new(model, true), scheduler.placer(model, key), inputs.typical());
    let capacity =
        [CPU, MEMORY, GPU].map(|kind| model.node_ids().map(|node| model.allocatable(node)[kind] as f64).sum::<f64>());
    // A scheduler that overcommits gets no credit for what a node does not have.
    let oversold =
        |nodes: &Nodes, kind| model.node_ids().map(|node| -nodes.free(node, kind).min(0) as f64).sum::<f64>();
    let allocation = |nodes: &Nodes, kind: usize| (nodes.held[kind] as f64 - oversold(nodes, kind)) / capacity[kind];
    let point = |nodes: &Nodes| [allocation(nodes, inputs.resource), typical.in_cluster(nodes) / capacity[GPU]];
    let (mut curve, mut arrived, mut values) = (Vec::new(), 0.0, Values::default());
    (values[Metric::PodsScheduled], values[Metric::PodsUnplaced]) = (0.0, 0.0);
    for shape in arrivals(inputs, target, key) {
        let spot = placer.pick(&nodes, shape);
        if let Some(spot) = spot {
            nodes.hold(spot, model.shape(shape));
            placer.count(shape, spot.node, 1);
        }
        values[if spot.is_some() { Metric::PodsScheduled } else { Metric::PodsUnplaced }] += 1.0;
        arrived += inputs.demand_of(shape) as f64;
        while curve.len() + 1 < POINTS && arrived * POINTS as f64 >= (curve.len() + 1) as f64 * target as f64 {
            curve.push(point(&nodes));
        }
    }
    curve.resize(POINTS, point(&nodes));
    for (kind, metric) in
        [Metric::CpuAllocation, Metric::MemoryAllocation, Metric::GpuAllocation].into_iter().enumerate()
    {
        values[metric] = allocation(&nodes, kind);
    }
    if oversold(&nodes, CPU) + oversold(&nodes, MEMORY) > 0.0 {
        values[Metric::OversoldCpuShare] = oversold(&nodes, CPU) / capacity[CPU];
        values[Metric::OversoldMemoryShare] = oversold(&nodes, MEMORY) / capacity[MEMORY];
    }
    values[Metric::GpuFragmentation] = curve[POINTS - 1][1];
    values[Metric::FreeNodes] = model.node_ids().filter(|&node| nodes.used(node)[PODS] == 0).count() as f64;
    values[Metric::LoadSpread] = spread(&nodes, inputs.resource);
    let curves = (0..CURVES.len()).map(|n| Curve::new(CURVES[n], curve.iter().map(|point| point[n]))).collect();
    Replication { cluster: values, curves, ..Replication::default() }
}

/// The standard deviation of the allocated share of a resource, over the nodes that have it.
fn spread(nodes: &Nodes, kind: usize) -> f64 {
    let having = nodes.model.node_ids().filter(|&node| nodes.model.allocatable(node)[kind] > 0);
    let shares: Vec<f64> =
        having.map(|node| nodes.used(node)[kind] as f64 / nodes.model.allocatable(node)[kind] as f64).collect();
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
    (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / shares.len() as f64).sqrt()
}
