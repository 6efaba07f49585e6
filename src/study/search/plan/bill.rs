//! What a cluster costs: in money where the pools have prices, and otherwise by the size of its nodes.

use super::cheapest::Costs;
use super::pools::{Planned, Survey};
use crate::base::text::some_of;
use crate::base::time::hours;
use crate::doc::Error;
use crate::model::Model;
use crate::stats::{Measure, Metric, Replication};

pub const HOURS_A_MONTH: f64 = 730.0;

pub struct Bill {
    /// For each planned pool, what a node costs an hour, or without prices what it weighs.
    prices: Vec<f64>,
    /// The same for all nodes of the other pools that keep their size.
    rest: f64,
    /// The part that an autoscaler decides, if it has a pool to grow.
    elastic: Option<Elastic>,
    pub is_money: bool,
    /// Whether the sizes of nodes decide between pools, for want of prices.
    pub weighs_sizes: bool,
    /// The pools that are missing from a bill in money. No plan changes their size.
    pub unpriced: Vec<String>,
}

struct Elastic {
    measured_hours: f64,
    /// Of a node of the autoscaled pool, for a bill without prices.
    weight: f64,
    /// Its place among the planned pools, if it has one.
    axis: Option<usize>,
    /// The nodes of the pools that are neither planned nor grown.
    other_nodes: f64,
}

impl Bill {
    /// Refuses prices that cover only some of the pools whose size may change: those cannot be compared.
    pub fn new(model: &Model, surveys: &[Survey], planned: &[Planned]) -> Result<Self, Error> {
        let pools = &model.pools;
        let axis_of = |pool: usize| planned.iter().position(|planned| planned.pool == pool && !planned.caps_spot);
        let grows = |pool: usize| pools[pool].autoscale.is_some() && surveys[pool].is_usable;
        let (varying, steady): (Vec<usize>, Vec<usize>) =
            (0..pools.len()).partition(|&pool| axis_of(pool).is_some() || grows(pool));
        let growing: Vec<usize> = varying.iter().copied().filter(|&pool| grows(pool)).collect();
        let names_without_price = |among: &[usize]| -> Vec<String> {
            among.iter().filter(|&&pool| !pools[pool].has_price).map(|&pool| pools[pool].name.clone()).collect()
        };
        let missing = names_without_price(&varying);
        if !planned.is_empty() && !missing.is_empty() && (missing.len() < varying.len() || growing.len() > 1) {
            return Err(Error::new(format!(
                "there is no price for {}, so the pools cannot be weighed against each other; add one, as in \
                 --set cluster.pools.{}.costPerHour=2.5 (0 for nodes that cost nothing), or plan only pools that \
                 have a price, with --param",
                some_of(&missing, 8),
                missing[0]
            )));
        }
        let is_money = missing.is_empty() && pools.iter().any(|pool| pool.cost_per_hour > 0.0);
        let price = |pool: usize| if is_money { pools[pool].cost_per_hour } else { surveys[pool].weight };
        let count = |pool: usize| f64::from(pools[pool].count);
        Ok(Self {
            prices: planned.iter().map(|planned| if planned.caps_spot { 0.0 } else { price(planned.pool) }).collect(),
            rest: steady.iter().map(|&pool| count(pool) * price(pool)).sum(),
            elastic: growing.first().map(|&pool| Elastic {
                measured_hours: hours(model.horizon - model.warmup),
                weight: price(pool),
                axis: axis_of(pool),
                other_nodes: steady.iter().map(|&pool| count(pool)).sum(),
            }),
            is_money,
            weighs_sizes: !is_money && !planned.is_empty() && varying.len() > 1,
            unpriced: names_without_price(&steady),
        })
    }

    /// Whether part of it has to be measured.
    pub fn is_elastic(&self) -> bool {
        self.elastic.is_some()
    }

    /// Of the planned nodes alone. A free node counts for next to nothing, so that the fewest of those are taken too.
    /// Until the bill is measured, each spot node less is taken to cost this `share` of the dearest planned node.
    pub fn costs(&self, counts: &[Vec<usize>], share: f64) -> Costs {
        let dearest = self.prices.iter().copied().fold(0.0, f64::max);
        let least = if dearest > 0.0 { dearest * 1e-6 } else { 1.0 };
        let costs = |(counts, price): (&Vec<usize>, &f64)| match counts.is_sorted() {
            true => counts.iter().map(|&n| n as f64 * price.max(least)).collect(),
            false => counts.iter().map(|&n| (counts[0] - n) as f64 * share * dearest.max(least)).collect(),
        };
        Costs(counts.iter().zip(&self.prices).map(costs).collect())
    }

    /// Of the whole cluster, from the point's replications where an autoscaler has a say.
    pub fn per_hour(&self, point: &[usize], runs: &[Replication]) -> f64 {
        let mean = |metric| Measure::of_cluster(metric).estimate(runs).mean;
        let grown_axis = self.elastic.as_ref().and_then(|elastic| elastic.axis);
        let fixed_axes = || (0..self.prices.len()).filter(|&axis| Some(axis) != grown_axis);
        let fixed = self.rest + fixed_axes().map(|axis| point[axis] as f64 * self.prices[axis]).sum::<f64>();
        match &self.elastic {
            None => fixed,
            Some(elastic) if self.is_money => mean(Metric::Cost) / elastic.measured_hours,
            Some(elastic) => {
                let fixed_nodes = elastic.other_nodes + fixed_axes().map(|axis| point[axis] as f64).sum::<f64>();
                fixed + elastic.weight * (mean(Metric::NodesMean) - fixed_nodes)
            }
        }
    }

    /// NaN without prices.
    pub fn per_month(&self, point: &[usize], runs: &[Replication]) -> f64 {
        if self.is_money { self.per_hour(point, runs) * HOURS_A_MONTH } else { f64::NAN }
    }
}
