//! What is in use of a tree's quotas, and what that leaves.

use super::{Share, Tree};

#[derive(Clone)]
pub struct Usage<'t> {
    pub tree: &'t Tree,
    /// By node, then by column. A group counts what its children use above the quota that they keep.
    used: Vec<i64>,
    /// By node. Both are kept up as charges are booked, since a search for victims reads them far more often.
    debts: Vec<Debt>,
    borrowers: Vec<Vec<usize>>,
}

/// What a node borrows from its parent.
#[derive(Clone, Copy, Default)]
struct Debt {
    share: Share,
    /// The resource that gives that share, unless two give it alike.
    dominant: Option<u32>,
}

impl<'t> Usage<'t> {
    pub fn new(tree: &'t Tree) -> Self {
        let (debts, borrowers) = (vec![Debt::default(); tree.len()], vec![Vec::new(); tree.len()]);
        Self { tree, used: vec![0; tree.cells.len()], debts, borrowers }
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
                let (cell, before) = (self.tree.cells[index], self.used[index]);
                self.used[index] += change;
                if before.max(before + change) > cell.quota {
                    self.update_debt(node);
                }
                let beyond = before - cell.kept;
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
    #[inline]
    pub fn share(&self, node: usize) -> Share {
        self.debts[node].share
    }

    /// Whether a node's share is sure to fall if it uses less of a column.
    #[inline]
    pub fn share_rests_on(&self, node: usize, column: usize) -> bool {
        self.debts[node].dominant == Some(self.tree.resources[column] as u32) && self.borrows(node, column, 0)
    }

    /// Those of a node's children that are above their quota in some column, in no particular order.
    #[inline]
    pub fn borrowers(&self, node: usize) -> &[usize] {
        &self.borrowers[node]
    }

    fn update_debt(&mut self, node: usize) {
        let (tree, mut largest, mut dominant, mut borrows) = (self.tree, 0.0_f64, None, false);
        let Some(parent) = tree.parent(node) else { return };
        for columns in tree.columns(node).chunk_by(|&one, &other| tree.resources[one] == tree.resources[other]) {
            let above = |&column: &usize| (self.used(node, column) - tree.quota(node, column)).max(0);
            let (borrowed, resource) =
                (columns.iter().map(above).fold(0, i64::saturating_add), tree.resources[columns[0]]);
            let lendable = tree.nodes[parent].lendable[resource];
            borrows |= borrowed > 0;
            if borrowed > 0 && lendable > 0 {
                let own = borrowed as f64 * 1000.0 / lendable as f64;
                if own >= largest {
                    dominant = (own > largest).then_some(resource as u32);
                    largest = own;
                }
            }
        }
        let debt = Debt { share: Share::new(largest, tree.nodes[node].weight, borrows), dominant };
        match (std::mem::replace(&mut self.debts[node], debt).share.borrows, borrows) {
            (false, true) => self.borrowers[parent].push(node),
            (true, false) => {
                let siblings = &mut self.borrowers[parent];
                siblings.iter().rposition(|&other| other == node).map(|index| siblings.swap_remove(index));
            }
            _ => {}
        }
    }
}
