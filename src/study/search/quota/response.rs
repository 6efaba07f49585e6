//! How a queue fares at each size, from the sizes that have been tried, and the split that this suggests.

use super::flavor::{Flavor, Stake};
use std::collections::BTreeMap;

/// In a queue of its own, the logarithm of the wait falls by about this much for each standard deviation of the load
/// by which the quota grows. That follows from Erlang's delay formula at waits of a few hundredths of a run time.
const STEEPNESS: f64 = 2.3;
/// A queue that can borrow depends less on its own quota, down to this share of that.
const FLATTEST: f64 = 0.125;

/// A queue's strain at the sizes that it has had.
#[derive(Clone, Default)]
pub struct Response(BTreeMap<usize, f64>);

impl Response {
    pub fn learn(&mut self, size: usize, strain: f64) {
        self.0.insert(size, strain);
    }

    /// With nothing learnt, it follows the square-root staffing rule.
    fn at(&self, size: usize, stake: &Stake) -> f64 {
        let steepest = STEEPNESS / stake.spread;
        let point = |(&size, &strain): (&usize, &f64)| (size as f64, strain);
        let (mut below, mut above) = (self.0.range(..=size).rev().map(point), self.0.range(size + 1..).map(point));
        let slope = |one: (f64, f64), other: (f64, f64)| (one.1 - other.1) / (other.0 - one.0);
        let beyond = |end: (f64, f64), inner: Option<(f64, f64)>| {
            (end, inner.map_or(steepest, |inner| slope(end, inner).clamp(FLATTEST * steepest, steepest)))
        };
        let (from, fall) = match (below.next(), above.next()) {
            (Some(low), Some(high)) => (low, slope(low, high)),
            (Some(low), None) => beyond(low, below.next()),
            (None, Some(high)) => beyond(high, above.next()),
            (None, None) => ((stake.load, 0.0), steepest),
        };
        from.1 - fall * (size as f64 - from.0)
    }
}

/// Gives one step after another to the queue that is worst off, until all are `content` or nothing is left. Any steps
/// that are left then go back to the queues that have less than today, again to the worst off first.
pub fn fairest_sizes(flavor: &Flavor, responses: &[Response], content: f64) -> Vec<usize> {
    let mut sizes = vec![0; flavor.stakes.len()];
    let mut open: Vec<usize> = (0..sizes.len()).collect();
    loop {
        let strain = |own: usize| match &flavor.stakes[own] {
            stake if sizes[own] < stake.least => f64::INFINITY,
            stake => responses[own].at(sizes[own], stake),
        };
        let strains = open.iter().map(|&own| (own, strain(own)));
        let wanting = strains.filter(|&(own, strain)| strain > content || sizes[own] < flavor.stakes[own].today);
        let Some((worst, _)) = wanting.max_by(|a, b| a.1.total_cmp(&b.1)) else { return sizes };
        sizes[worst] += 1;
        if !flavor.allows(&sizes) {
            sizes[worst] -= 1;
            open.retain(|&own| own != worst);
        }
    }
}
