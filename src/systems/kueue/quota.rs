//! Quota arithmetic. A cell is one queue's quota of one resource in one flavor; a pool is what a cohort shares of it.

use super::members::Plan;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// Amounts by cell.
pub type Charge = SmallVec<[(usize, i64); 4]>;

pub struct Cell {
    pub nominal: i64,
    /// With all that it may borrow.
    pub most: i64,
    /// What it never lends.
    pub kept: i64,
    pub pool: usize,
}

#[derive(Default)]
pub struct Quotas {
    pub cells: Vec<Cell>,
    pools: Vec<i64>,
    /// By cohort, flavor and resource.
    pool_ids: BTreeMap<[String; 3], usize>,
}

impl Quotas {
    pub fn add(&mut self, cell: Cell, shared_as: [&str; 3]) -> usize {
        let pool = *self.pool_ids.entry(shared_as.map(String::from)).or_insert(self.pools.len());
        self.pools.resize(self.pool_ids.len(), 0);
        self.pools[pool] = self.pools[pool].saturating_add(cell.nominal - cell.kept).min(1 << 61);
        self.cells.push(Cell { pool, ..cell });
        self.cells.len() - 1
    }
}

/// A flavor for each pod set, and what they cost together.
#[derive(Clone, Default)]
pub struct Assignment {
    pub flavors: SmallVec<[u8; 8]>,
    pub charge: Charge,
    pub borrows: bool,
}

pub struct Usage<'a> {
    pub quotas: &'a Quotas,
    cells: Vec<i64>,
    pools: Vec<i64>,
}

impl<'a> Usage<'a> {
    pub fn new(quotas: &'a Quotas) -> Self {
        Self { quotas, cells: vec![0; quotas.cells.len()], pools: vec![0; quotas.pools.len()] }
    }

    /// Adds a charge, or with a sign of -1 takes it off.
    pub fn book(&mut self, charge: &[(usize, i64)], sign: i64) {
        for &(id, amount) in charge {
            let (cell, before) = (&self.quotas.cells[id], self.cells[id]);
            self.cells[id] += sign * amount;
            self.pools[cell.pool] += (self.cells[id] - cell.kept).max(0) - (before - cell.kept).max(0);
        }
    }

    fn available(&self, id: usize) -> i64 {
        let (cell, used) = (&self.quotas.cells[id], self.cells[id]);
        ((cell.kept - used).max(0) + self.quotas.pools[cell.pool] - self.pools[cell.pool]).min(cell.most - used)
    }

    /// Whether a cell is above its nominal quota with this much more.
    pub fn borrows(&self, id: usize, more: i64) -> bool {
        self.cells[id] + more > self.quotas.cells[id].nominal
    }

    /// Whether all that a job cannot get now is within its queue's nominal quota, as preemption asks.
    pub fn lacks_only_its_own(&self, plan: &Plan) -> bool {
        let mut charged = Charge::new();
        plan.sets.iter().all(|choices| {
            let within = |&(cell, amount): &(usize, i64)| {
                let earlier: i64 = charged.iter().filter(|cost| cost.0 == cell).map(|cost| cost.1).sum();
                earlier + amount <= self.available(cell).max(self.quotas.cells[cell].nominal)
            };
            let choice = choices.iter().find(|choice| choice.iter().all(within));
            choice.map(|choice| charged.extend_from_slice(choice)).is_some()
        })
    }

    /// For each pod set in turn, the first flavor that fits.
    pub fn assign(&mut self, plan: &Plan, may_borrow: bool, borrows_last: bool) -> Option<Assignment> {
        let mut found = Assignment::default();
        for choices in &plan.sets {
            let borrows = |choice: &Charge| choice.iter().any(|&(cell, amount)| self.borrows(cell, amount));
            let first = |may_borrow: bool| {
                let fits = |choice: &Charge| choice.iter().all(|&(cell, amount)| amount <= self.available(cell));
                choices.iter().position(|choice| fits(choice) && (may_borrow || !borrows(choice)))
            };
            let own = if borrows_last { first(false) } else { None };
            let Some(flavor) = own.or_else(|| first(may_borrow)) else { break };
            found.borrows |= borrows(&choices[flavor]);
            found.flavors.push(flavor as u8);
            found.charge.extend_from_slice(&choices[flavor]);
            self.book(&choices[flavor], 1);
        }
        self.book(&found.charge, -1);
        (found.flavors.len() == plan.sets.len()).then_some(found)
    }
}
