//! What is in use of a tree's quotas, and what that leaves.

use super::{Share, Tree};

#[derive(Clone)]
pub struct Usage<'t> {
    pub tree: &'t Tree,
    /// By node, then by column. A group counts what its children use above the quota that they keep.
    used: Vec<i64>,
}

impl<'t> Usage<'t> {
    pub fn new(tree: &'t Tree) -> Self {
        Self { tree, used: vec![0; tree.cells.len()] }
    }

    #[inline]
    pub fn used(&self, node: usize, column: usize) -> i64 {
        self.used[self.tree.index(node, column)]
    }

    /// Adds a charge to a leaf, whether or not it fits, or with a `sign` of -1 takes it off.
    #[inline]
    pub fn book(&mut self, leaf: usize, charge: &[(usize, i64)], sign: i64) {
        for &(column, amount) in charge {
            let mut change = sign * amount;
            for node in self.tree.path(leaf) {
                let index = self.tree.index(node, column);
                let beyond = self.used[index] - self.tree.cells[index].kept;
                self.used[index] += change;
                change = (beyond + change).max(0) - beyond.max(0);
            }
        }
    }

    /// The unused part of the quota that a node keeps to itself.
    #[inline]
    pub fn unused_kept(&self, node: usize, column: usize) -> i64 {
        (self.tree.cell(node, column).kept - self.used(node, column)).max(0)
    }

    /// How much more a node can use now. It is negative where more is booked than the limits allow.
    #[inline]
    pub fn available(&self, node: usize, column: usize) -> i64 {
        let (cell, used) = (self.tree.cell(node, column), self.used(node, column));
        let Some(parent) = self.tree.parent(node) else { return cell.quota - used };
        ((cell.kept - used).max(0) + self.available(parent, column)).min(cell.ceiling - used)
    }

    /// Each column may be in the charge only once.
    #[inline]
    pub fn fits(&self, leaf: usize, charge: &[(usize, i64)]) -> bool {
        charge.iter().all(|&(column, amount)| amount <= self.available(leaf, column).max(0))
    }

    /// Whether a node is above its quota with this much more.
    #[inline]
    pub fn borrows(&self, node: usize, column: usize, more: i64) -> bool {
        self.used(node, column) + more > self.tree.quota(node, column)
    }

    /// The lowest node, from a leaf up, whose quota has room for this much more on that leaf.
    #[inline]
    pub fn lender(&self, leaf: usize, column: usize, mut more: i64) -> Option<usize> {
        self.tree.path(leaf).find(|&node| {
            let has_room = !self.borrows(node, column, more);
            more -= self.unused_kept(node, column);
            has_room
        })
    }

    /// A node's dominant resource share: of each resource, what it borrows against what its parent could lend.
    pub fn share(&self, node: usize) -> Share {
        let (tree, mut largest, mut borrows) = (self.tree, 0.0_f64, false);
        let Some(parent) = tree.parent(node) else { return Share::default() };
        for columns in tree.columns(node).chunk_by(|&one, &other| tree.resources[one] == tree.resources[other]) {
            let above = |&column: &usize| (self.used(node, column) - tree.quota(node, column)).max(0);
            let borrowed = columns.iter().map(above).fold(0, i64::saturating_add);
            let lendable = tree.nodes[parent].lendable[tree.resources[columns[0]]];
            borrows |= borrowed > 0;
            if borrowed > 0 && lendable > 0 {
                largest = largest.max(borrowed as f64 * 1000.0 / lendable as f64);
            }
        }
        Share::new(largest, tree.nodes[node].weight, borrows)
    }
}
