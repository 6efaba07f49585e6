//! How often nodes fail and running jobs are interrupted.

use super::curve::{FittedCurve, ObservedTimes};
use crate::base::order::Arrange;
use crate::history::{History, State};

/// Fewer events than this give no rate worth simulating.
const FEWEST: f64 = 3.0;

pub struct NodeFailures {
    /// Faults of a node that overlap count as one.
    pub outages: usize,
    pub nodes_seen: usize,
    span: f64,
    down: f64,
    pub repair: Option<FittedCurve>,
}

impl NodeFailures {
    pub fn fit(log: &History) -> Option<Self> {
        let mut faults = log.faults.clone();
        let first = faults.iter().map(|fault| fault.start).reduce(f64::min)?;
        faults.arrange_by(|a, b| a.node.cmp(&b.node).then(a.start.total_cmp(&b.start)));
        faults.dedup_by(|later, earlier| {
            let overlaps = later.node == earlier.node && earlier.end.is_none_or(|end| later.start <= end);
            if overlaps {
                earlier.end = earlier.end.zip(later.end).map(|(a, b)| a.max(b));
            }
            overlaps
        });
        let mut sample = ObservedTimes::default();
        faults.iter().for_each(|fault| sample.add(fault.end.unwrap_or(log.end) - fault.start, fault.end.is_some()));
        Some(Self {
            outages: faults.len(),
            nodes_seen: faults.chunk_by(|a, b| a.node == b.node).count(),
            span: log.end - if log.is_dated() { first } else { 0.0 },
            down: sample.ended.iter().chain(&sample.censored).sum(),
            repair: FittedCurve::of(sample, false),
        })
    }

    /// The mean seconds for which one of `nodes` works between outages.
    pub fn every(&self, nodes: usize) -> f64 {
        ((nodes.max(self.nodes_seen) as f64 * self.span - self.down) / self.outages as f64).max(60.0)
    }
}

/// The interruptions of running jobs, and the mean seconds that a pod runs between them.
pub fn crashes(history: &History) -> Option<(usize, f64)> {
    let (mut count, mut pod_seconds) = (0.0, 0.0);
    for job in &history.jobs {
        count += f64::from(job.interruptions) + f64::from(job.state == State::Interrupted);
        pod_seconds += job.run.max(0.0) * f64::from(job.size.pods.max(1));
    }
    (count >= FEWEST && pod_seconds > 0.0).then(|| (count as usize, pod_seconds / count))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::tests::history;

    #[test]
    fn overlapping_faults_are_one_outage_and_quiet_nodes_count() {
        let failures = NodeFailures::fit(&history(include_str!("../../../tests/fixtures/faults.json"))).unwrap();
        // One node is down from day 1 to day 10, and three never are.
        assert_eq!((failures.outages, failures.every(4) / 86_400.0), (1, 31.0));
    }
}
