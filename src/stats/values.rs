//! What one replication measured of one scope.

use super::histogram::Histogram;
use super::metric::{Metric, Milestone};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// The value of every metric: NaN where it is undefined, and infinite where the jobs never got there.
/// [`Metric::LostShare`] is not set but worked out from the others, by [`Self::get`].
#[derive(Clone, Debug)]
pub struct Values {
    common: [f64; Metric::COMMON.len()],
    /// Any other metric, in the order in which they were set.
    others: Vec<(Metric, f64)>,
    /// The jobs' times to each [`Milestone`], from which percentiles are pooled.
    pub histograms: Option<Arc<[Histogram; 3]>>,
}

impl Values {
    /// The metrics that are not NaN, with their values.
    pub fn defined(&self) -> impl Iterator<Item = (Metric, f64)> {
        let common = Metric::COMMON.iter().copied().zip(self.common);
        common.chain(self.others.iter().copied()).filter(|(_, value)| !value.is_nan())
    }

    pub fn get(&self, metric: Metric) -> f64 {
        if metric.slot() == Metric::LostShare.slot() { self.lost() } else { self[metric] }
    }

    /// The share of jobs that are lost: they failed, were left unfinished or never became ready.
    pub fn lost(&self) -> f64 {
        let [failed, unfinished, never_ready] =
            [Metric::FailedShare, Metric::UnfinishedShare, Metric::NeverReadyShare].map(|metric| self[metric]);
        if failed.is_nan() && unfinished.is_nan() {
            return never_ready;
        }
        // A service is never unfinished, so only the last share tells of one that is stranded.
        (failed.max(0.0) + unfinished.max(0.0)).max(never_ready).min(1.0)
    }

    pub(super) fn others(&self) -> &[(Metric, f64)] {
        &self.others
    }

    pub(super) fn histogram(&self, milestone: Milestone) -> Option<&Histogram> {
        Some(&self.histograms.as_ref()?[milestone as usize])
    }

    /// The memory that it holds apart from its own size. Those who share histograms are each charged a part.
    pub(super) fn heap_bytes(&self) -> usize {
        let shared =
            |all: &Arc<[Histogram; 3]>| all.iter().map(Histogram::bytes).sum::<usize>() / Arc::strong_count(all);
        size_of_val(&self.others[..]) + self.histograms.as_ref().map_or(0, shared)
    }
}

impl Default for Values {
    fn default() -> Self {
        Self { common: [f64::NAN; Metric::COMMON.len()], others: Vec::new(), histograms: None }
    }
}

impl Index<Metric> for Values {
    type Output = f64;

    #[inline]
    fn index(&self, metric: Metric) -> &f64 {
        match metric.slot() {
            Some(slot) => &self.common[slot],
            None => self.others.iter().find(|(known, _)| *known == metric).map_or(&f64::NAN, |(_, value)| value),
        }
    }
}

impl IndexMut<Metric> for Values {
    fn index_mut(&mut self, metric: Metric) -> &mut f64 {
        if let Some(slot) = metric.slot() {
            return &mut self.common[slot];
        }
        let place = self.others.iter().position(|(known, _)| *known == metric).unwrap_or_else(|| {
            self.others.push((metric, f64::NAN));
            self.others.len() - 1
        });
        &mut self.others[place].1
    }
}

#[cfg(test)]
mod tests {
    use super::super::metric::{Better, Spec, Unit};
    use super::*;

    #[test]
    fn a_metric_that_is_declared_elsewhere_is_held_like_a_common_one() {
        const OWN: Metric = Metric::new(&Spec::new("own", "own", Unit::Number, Better::Lower));
        let mut values = Values::default();
        assert!(values[OWN].is_nan());
        values[OWN] = 2.0;
        values[OWN] += 1.0;
        values[Metric::Cost] = 5.0;
        assert_eq!(values.defined().collect::<Vec<_>>(), [(Metric::Cost, 5.0), (OWN, 3.0)]);
    }
}
