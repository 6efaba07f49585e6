//! NodePorts: two pods with one host port do not share a node.

use super::Plugin;
use super::census::{Census, Counters, keep};
use crate::doc::Field;
use crate::model::{Model, ShapeId};

pub fn read(_: &Field, model: &Model) -> Box<dyn Plugin> {
    let mut counters = Counters::new(model);
    let of_shape = model.catalog.shapes.iter().map(|shape| {
        let ports = shape.spec.host_ports.iter();
        ports.map(|port| counters.of(port, "metadata.name", None, |pod| pod.host_ports.contains(port))).collect()
    });
    Box::new(Ports { of_shape: of_shape.collect(), census: counters.census })
}

#[derive(Clone)]
struct Ports {
    /// A counter for each of a shape's ports.
    of_shape: Vec<Vec<usize>>,
    census: Census,
}

impl Plugin for Ports {
    fn fork(&self) -> Box<dyn Plugin> {
        Box::new(self.clone())
    }

    fn census(&mut self) -> Option<&mut Census> {
        Some(&mut self.census)
    }

    fn filters(&self, shape: ShapeId) -> bool {
        !self.of_shape[shape as usize].is_empty()
    }

    fn admit(&self, shape: ShapeId, block: usize, nodes: u64) -> u64 {
        let counters = self.of_shape[shape as usize].iter().map(|&counter| &self.census.counters[counter]);
        counters.fold(nodes, |nodes, counter| keep(block, nodes, |node| counter.around(node) == Some(0)))
    }
}
