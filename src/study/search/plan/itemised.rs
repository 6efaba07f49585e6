//! A planned cluster's bill, pool by pool.

use super::bill::HOURS_A_MONTH;
use super::result::PlanResult;
use crate::base::order::Arrange;
use crate::base::text::{counted, rounded};
use crate::model::Pool;
use crate::report::{Block, Cell, Table};
use crate::stats::{Curve, Estimate, Measure, Metric, Replication, Unit};
use serde_json::{Value as Json, json};

/// The table names at most this many pools.
const MOST_ROWS: usize = 10;

struct Item<'a> {
    pool: &'a Pool,
    /// On average.
    nodes: f64,
}

impl Item<'_> {
    fn per_month(&self) -> f64 {
        self.nodes * self.pool.cost_per_hour * HOURS_A_MONTH
    }
}

impl PlanResult<'_> {
    /// The replications that the whole bill is from, so that its parts add up to it.
    fn billed_runs(&self, point: &[usize]) -> &[Replication] {
        self.planner.fresh.first(point, self.planner.replications)
    }

    /// The pools that have any nodes, the dearest first.
    fn items(&self, point: &[usize]) -> Vec<Item<'_>> {
        let item = |(index, pool): (usize, &'_ Pool)| {
            let axis = self.plan.planned.iter().position(|planned| planned.pool == index && !planned.caps_spot);
            let measured =
                || Estimate::of(self.billed_runs(point).iter().map(|run| run.point(Curve::POOL_NODES, index))).mean;
            if pool.autoscale.is_some() {
                measured()
            } else {
                axis.map_or(pool.count.into(), |axis| point[axis] as f64)
            }
        };
        let pools = &self.plan.model().pools;
        let mut items: Vec<Item> =
            pools.iter().zip(pools.iter().enumerate().map(item)).map(|(pool, nodes)| Item { pool, nodes }).collect();
        items.retain(|item| item.nodes > 0.0);
        items.arrange_by(|a, b| b.per_month().total_cmp(&a.per_month()));
        items
    }

    /// The whole bill over the GPU hours whose work was kept. NaN without prices or without such work.
    pub fn cost_per_useful_gpu_hour(&self, point: &[usize]) -> f64 {
        let useful = Measure::of_cluster(Metric::UsefulGpuHours).estimate(self.billed_runs(point)).mean;
        let measured = crate::base::time::hours(self.plan.model().horizon - self.plan.model().warmup);
        if useful > 0.0 { self.cost_per_month(point) / HOURS_A_MONTH * measured / useful } else { f64::NAN }
    }

    pub fn bill_json(&self, point: &[usize]) -> Json {
        let entry = |item: &Item| {
            let cost = self.plan.bill.is_money.then(|| item.per_month());
            json!({"pool": item.pool.name, "purchase": item.pool.purchase(), "nodes_mean": item.nodes, "cost_per_month": cost})
        };
        self.items(point).iter().map(entry).collect()
    }

    /// Whether the cluster is one whose bill does not follow from its counts at a glance.
    fn is_itemised(&self) -> bool {
        let has_spot = self.plan.model().pools.iter().any(|pool| pool.spot.is_some());
        self.plan.bill.is_money && (self.plan.bill.is_elastic() || has_spot) && !self.plan.request.most_load
    }

    pub fn bill_table(&self, point: &[usize]) -> Option<Block> {
        let items = Some(self.items(point)).filter(|items| self.is_itemised() && !items.is_empty())?;
        let row = |name: &str, purchase: &str, items: &[Item]| {
            let (nodes, cost) =
                items.iter().fold((0.0, 0.0), |sum, item| (sum.0 + item.nodes, sum.1 + item.per_month()));
            let figures =
                [(nodes, Unit::Number), (cost, Unit::Money), (cost / self.cost_per_month(point), Unit::Share)];
            [name, purchase]
                .map(Cell::text)
                .into_iter()
                .chain(figures.map(|(value, unit)| Cell::value(value, unit)))
                .collect::<Vec<Cell>>()
        };
        let (named, rest) = items.split_at(items.len().min(MOST_ROWS));
        let rows = named.chunks(1).map(|own| row(&own[0].pool.name, own[0].pool.purchase(), own));
        let others = (!rest.is_empty()).then(|| row(&counted(rest.len(), "other pool"), "", rest));
        let columns = [
            "pool".into(),
            "bought as".into(),
            "mean nodes".into(),
            format!("{} a month", self.plan.built.currency),
            "share".into(),
        ];
        Some(Block::Table(Table::new(columns, rows.chain(others))))
    }

    /// How the bill splits, and what a useful GPU hour costs.
    pub fn about_the_mix(&self, point: &[usize]) -> Vec<String> {
        let items = if self.is_itemised() { self.items(point) } else { return Vec::new() };
        let part = |purchase: &str| {
            let cost: f64 = items.iter().filter(|item| item.pool.purchase() == purchase).map(Item::per_month).sum();
            let percent = (100.0 * cost / self.cost_per_month(point)).round();
            (percent > 0.0).then(|| format!("{}% {purchase}", rounded(percent)))
        };
        let parts: Vec<String> = ["reserved", "on-demand", "spot"].into_iter().filter_map(part).collect();
        let split = parts
            .split_last()
            .filter(|(_, first)| !first.is_empty())
            .map(|(last, first)| format!("That is {} and {last}.", first.join(", ")));
        let each = Some(self.cost_per_useful_gpu_hour(point)).filter(|cost| cost.is_finite());
        split.into_iter().chain(each.map(|cost| format!("A useful GPU hour costs {}.", self.money(cost)))).collect()
    }
}
