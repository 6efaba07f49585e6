//! First fit on trial. For each shape this remembers the nodes that may have room, so that full ones cost nothing.

use crate::api::{Savepoint, Trial};
use crate::cluster::{JOURNAL, Nodes};
use crate::model::{Model, NodeId, NodeSet, Shape, ShapeId};

#[derive(Clone, Default)]
struct Row {
    /// All nodes that the shape may use and that have room for it, and perhaps some that have no room.
    nodes: NodeSet,
    /// How many of the nodes' changes it knows of.
    seen: Option<u64>,
}

pub struct Rooms {
    /// By shape.
    rows: Vec<Row>,
    /// The nodes that the trial under way has put pods on, and what it has struck from the rows.
    touched: NodeSet,
    struck: Vec<(ShapeId, NodeId)>,
}

/// A point in a trial to go back to.
#[derive(Clone, Copy)]
pub struct Bookmark(Savepoint, usize);

/// Whether placing more pods can lift a refusal of this shape. That is so for spread and affinity alone.
pub fn may_relent(shape: &Shape) -> bool {
    !shape.spec.spreads.is_empty() || shape.spec.terms.iter().any(|term| !term.anti)
}

impl Rooms {
    pub fn new(model: &Model) -> Self {
        Self { rows: vec![Row::default(); model.catalog.shapes.len()], touched: NodeSet::default(), struck: Vec::new() }
    }

    pub fn bookmark(&self, trial: &Trial) -> Bookmark {
        Bookmark(trial.savepoint(), self.struck.len())
    }

    pub fn go_back(&mut self, bookmark: Bookmark, trial: &mut Trial) {
        trial.roll_back(bookmark.0);
        self.struck.drain(bookmark.1..).for_each(|(shape, node)| self.rows[shape as usize].nodes.set(node, true));
    }

    /// Undoes a whole trial, which began at this bookmark.
    pub fn finish(&mut self, start: Bookmark, trial: &mut Trial) {
        self.go_back(start, trial);
        self.touched.0.fill(0);
    }

    #[inline]
    fn catch_up(&mut self, id: ShapeId, nodes: &Nodes) {
        let (row, shape) = (&mut self.rows[id as usize], nodes.model.shape(id));
        if row.seen == Some(nodes.changes()) {
            return;
        }
        let (reach, touched) = (nodes.reach(shape), &self.touched);
        let mut look_at =
            |node| row.nodes.put(node, reach.has(node) && (nodes.has_room(node, shape) || touched.contains(node)));
        match row.seen.replace(nodes.changes()) {
            Some(seen) if nodes.changes() - seen <= JOURNAL.min(nodes.len()) as u64 => {
                (seen..nodes.changes()).for_each(|change| look_at(nodes.changed(change)));
            }
            _ => nodes.ids().for_each(look_at),
        }
    }

    /// False if none of the nodes `among`, other than `except`, has room for a pod of this shape.
    pub fn may_fit(&mut self, shape: ShapeId, among: &NodeSet, except: NodeId, nodes: &Nodes) -> bool {
        self.catch_up(shape, nodes);
        self.rows[shape as usize].nodes.both(among).any(|node| node != except)
    }

    /// Puts each of so many pods on the first node `among` these that takes it, and tells `placed` of that node.
    /// Gives the number of pods that are left.
    pub fn fill(
        &mut self,
        id: ShapeId,
        mut pods: usize,
        among: &NodeSet,
        trial: &mut Trial,
        mut placed: impl FnMut(NodeId),
    ) -> usize {
        self.catch_up(id, &trial.world().nodes);
        let (shape, is_relational) = (trial.world().model.shape(id), trial.is_relational(id));
        let may_relent = is_relational && may_relent(shape);
        let (row, mut block) = (&mut self.rows[id as usize].nodes, 0);
        while pods > 0 && block < row.0.len().min(among.0.len()) {
            let word = row.0[block] & among.0[block];
            let first = if is_relational && word != 0 {
                let mut admitted = NodeSet::members(block, word).collect();
                trial.keep_admitted(id, &mut admitted);
                admitted.first().copied()
            } else {
                NodeSet::members(block, word).next()
            };
            match first {
                None => block += 1,
                Some(node) if trial.world().nodes.has_room(node, shape) => {
                    trial.place_any(id, node);
                    self.touched.put(node, true);
                    placed(node);
                    pods -= 1;
                    block = if may_relent { 0 } else { block };
                }
                Some(node) => {
                    row.set(node, false);
                    self.struck.push((id, node));
                }
            }
        }
        pods
    }

    /// Says that the trial has evicted pods from a node.
    pub fn reopen(&mut self, node: NodeId, nodes: &Nodes) {
        for (row, shape) in self.rows.iter_mut().zip(&nodes.model.catalog.shapes) {
            row.nodes.put(node, nodes.reach(shape).has(node));
        }
        self.touched.put(node, true);
    }

    /// Puts a pod on a node that the caller has chosen.
    pub fn place(&mut self, shape: ShapeId, node: NodeId, trial: &mut Trial) {
        trial.place_any(shape, node);
        self.touched.put(node, true);
    }
}
