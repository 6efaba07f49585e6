//! A tree of quotas whose nodes lend to each other. It is plain arithmetic, and knows nothing of jobs or time.
//!
//! The leaves are queues and the other nodes are groups of them, which may have quota of their own. Quota comes in
//! *columns*, each of which is one resource on one kind of machine. A [`Tree`] holds the limits and never changes; a
//! [`Usage`] holds what is in use.

use crate::base::order::Arrange;

mod share;
#[cfg(test)]
mod tests;
mod usage;

pub use share::Share;
pub use usage::Usage;

/// Amounts by column.
pub type Charge = smallvec::SmallVec<[(usize, i64); 3]>;

/// Far above any quota, and far enough below the end of an `i64` that a few such amounts can be added.
pub const UNLIMITED: i64 = 1 << 60;

/// One node's settings for one column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub nominal: i64,
    /// The most that it may use above its quota.
    pub borrowing: Option<i64>,
    /// The most of its quota that others may use.
    pub lending: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct QuotaSpec {
    pub parent: Option<usize>,
    /// Its part of what is lent, against its siblings' weights.
    pub weight: f64,
    /// By column.
    pub limits: Vec<(usize, Limits)>,
}

#[derive(Clone, Copy)]
struct Cell {
    /// Its own nominal quota, and what its children lend.
    quota: i64,
    /// The part of that which it never lends.
    kept: i64,
    /// Its quota with all that it may borrow.
    ceiling: i64,
}

#[derive(Default)]
struct Node {
    parent: Option<usize>,
    root: usize,
    /// 0 for a leaf.
    height: u32,
    weight: f64,
    is_under_cycle: bool,
    /// The columns that it or a node below it names, those of one resource side by side.
    columns: Vec<usize>,
    /// By resource, the most that its children could get from it. It is empty for a leaf.
    lendable: Vec<i64>,
}

#[derive(Default)]
pub struct Tree {
    nodes: Vec<Node>,
    /// By column.
    resources: Vec<usize>,
    /// By node, then by column.
    cells: Vec<Cell>,
}

impl Tree {
    /// `resources` numbers the resource of each column. There may be several roots. A node whose line of parents never
    /// ends becomes a root, and [`Self::is_under_cycle`] tells of it.
    pub fn new(specs: &[QuotaSpec], resources: Vec<usize>) -> Self {
        let depth = |node: usize| {
            std::iter::successors(specs[node].parent, |&above| specs[above].parent).take(specs.len()).count()
        };
        let depths: Vec<usize> = (0..specs.len()).map(depth).collect();
        let node = |(spec, &depth): (&QuotaSpec, &usize)| Node {
            parent: spec.parent.filter(|_| depth < specs.len()),
            weight: spec.weight,
            is_under_cycle: depth == specs.len(),
            ..Node::default()
        };
        let cells = vec![Cell { quota: 0, kept: 0, ceiling: UNLIMITED }; specs.len() * resources.len()];
        let mut tree = Self { nodes: specs.iter().zip(&depths).map(node).collect(), resources, cells };
        let mut deepest_first: Vec<usize> = (0..specs.len()).collect();
        deepest_first.arrange_by_key(|&node| std::cmp::Reverse(depths[node]));
        deepest_first.iter().for_each(|&node| tree.add_up(node, &specs[node]));
        for node in 0..specs.len() {
            tree.nodes[node].root = tree.path(node).last().unwrap_or(node);
        }
        for node in 0..specs.len() {
            tree.nodes[node].lendable = if tree.nodes[node].height > 0 { tree.lendable(node) } else { Vec::new() };
        }
        tree
    }

    /// Completes a node whose children are complete, and passes what it lends on to its parent.
    fn add_up(&mut self, node: usize, spec: &QuotaSpec) {
        let mut columns = std::mem::take(&mut self.nodes[node].columns);
        for &(column, limits) in &spec.limits {
            let index = self.index(node, column);
            let quota = self.cells[index].quota.saturating_add(limits.nominal).min(UNLIMITED);
            self.cells[index] = Cell {
                quota,
                kept: limits.lending.map_or(0, |limit| (quota - limit).max(0)),
                ceiling: limits.borrowing.map_or(UNLIMITED, |limit| quota.saturating_add(limit).min(UNLIMITED)),
            };
            columns.push(column);
        }
        columns.arrange_by_key(|&column| (self.resources[column], column));
        columns.dedup();
        if let Some(parent) = self.nodes[node].parent {
            for &column in &columns {
                let (cell, index) = (self.cell(node, column), self.index(parent, column));
                self.cells[index].quota = (self.cells[index].quota + cell.quota - cell.kept).min(UNLIMITED);
            }
            self.nodes[parent].height = self.nodes[parent].height.max(self.nodes[node].height + 1);
            self.nodes[parent].columns.extend(&columns);
        }
        self.nodes[node].columns = columns;
    }

    fn lendable(&self, node: usize) -> Vec<i64> {
        let mut sums = vec![0; self.resources.iter().max().map_or(0, |last| last + 1)];
        for &column in self.columns(self.root(node)) {
            let sum = &mut sums[self.resources[column]];
            *sum = self.potential(node, column).saturating_add(*sum);
        }
        sums
    }

    #[inline]
    fn index(&self, node: usize, column: usize) -> usize {
        node * self.resources.len() + column
    }

    #[inline]
    fn cell(&self, node: usize, column: usize) -> Cell {
        self.cells[self.index(node, column)]
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn parent(&self, node: usize) -> Option<usize> {
        self.nodes[node].parent
    }

    #[inline]
    pub fn root(&self, node: usize) -> usize {
        self.nodes[node].root
    }

    /// The longest way down to a leaf.
    #[inline]
    pub fn height(&self, node: usize) -> u32 {
        self.nodes[node].height
    }

    pub fn is_under_cycle(&self, node: usize) -> bool {
        self.nodes[node].is_under_cycle
    }

    /// The node, its parent, and so on up to the root.
    #[inline]
    pub fn path(&self, node: usize) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(node), |&below| self.parent(below))
    }

    /// The child of `ancestor` that the node is, or is below.
    #[inline]
    pub fn branch(&self, ancestor: usize, node: usize) -> Option<usize> {
        self.path(node).find(|&above| self.parent(above) == Some(ancestor))
    }

    /// The columns that it or a node below it names.
    pub fn columns(&self, node: usize) -> &[usize] {
        &self.nodes[node].columns
    }

    /// Its own nominal quota, and what its children lend.
    #[inline]
    pub fn quota(&self, node: usize, column: usize) -> i64 {
        self.cell(node, column).quota
    }

    /// The part of its quota that it never lends.
    pub fn kept(&self, node: usize, column: usize) -> i64 {
        self.cell(node, column).kept
    }

    /// Its quota with all that its borrowing limit allows, or [`UNLIMITED`].
    pub fn ceiling(&self, node: usize, column: usize) -> i64 {
        self.cell(node, column).ceiling
    }

    /// The most that it could use if nobody else used anything.
    #[inline]
    pub fn potential(&self, node: usize, column: usize) -> i64 {
        let cell = self.cell(node, column);
        self.parent(node).map_or(cell.quota, |parent| (cell.kept + self.potential(parent, column)).min(cell.ceiling))
    }
}
