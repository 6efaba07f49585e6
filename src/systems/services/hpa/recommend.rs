//! From the pods' use of CPU to the number of replicas that would meet a target.

/// How the autoscaler sees one pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    Unready,
    Missing,
    /// Its use, in thousandths of a core.
    Counted(i64),
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub sample: Sample,
    /// In thousandths of a core; 0 if a container has none.
    pub request: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A percentage of the requests.
    Utilization(i64),
    /// Thousandths of a core for each pod.
    AverageValue(i64),
}

/// How far the ratio of use to target may lie from 1 with nothing being done.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub down: f64,
    pub up: f64,
}

/// The sums over some pods.
#[derive(Clone, Copy, Default)]
struct Group {
    pods: i64,
    used: i64,
    requested: i64,
}

impl Group {
    fn add(&mut self, other: Self) {
        self.pods += other.pods;
        self.used += other.used;
        self.requested += other.requested;
    }

    /// Upstream divides whole numbers first, which rounds down.
    fn ratio(self, target: Target) -> f64 {
        match target {
            Target::Utilization(percent) => (100 * self.used / self.requested) as f64 / percent as f64,
            Target::AverageValue(value) => (self.used / self.pods) as f64 / value as f64,
        }
    }
}

/// None if the pods tell it nothing.
pub fn recommend(
    current: u32,
    pods: impl Iterator<Item = Reading>,
    target: Target,
    tolerance: Tolerance,
) -> Option<u32> {
    let [mut counted, mut unready, mut missing] = [Group::default(); 3];
    for Reading { sample, request } in pods {
        // While the others look idle, a pod without a sample is taken to be busy.
        let busy = match target {
            Target::Utilization(_) if request == 0 => return None,
            Target::Utilization(percent) => request.saturating_mul(percent.max(100)) / 100,
            Target::AverageValue(value) => value,
        };
        let pod = |used| Group { pods: 1, used, requested: request };
        match sample {
            Sample::Counted(used) => counted.add(pod(used)),
            Sample::Unready => unready.add(pod(0)),
            Sample::Missing => missing.add(pod(busy)),
        }
    }
    if counted.pods == 0 {
        return None;
    }
    let is_tolerated = |ratio: f64| (1.0 - tolerance.down..=1.0 + tolerance.up).contains(&ratio);
    let needed = |ratio: f64, group: Group| (ratio * group.pods as f64).ceil() as u32;
    let ratio = counted.ratio(target);
    if missing.pods == 0 && (unready.pods == 0 || ratio <= 1.0) {
        return Some(if is_tolerated(ratio) { current } else { needed(ratio, counted) });
    }
    let mut filled = counted;
    if ratio > 1.0 {
        filled.add(unready);
        filled.add(Group { used: 0, ..missing });
    } else if ratio < 1.0 {
        filled.add(missing);
    }
    let damped = filled.ratio(target);
    Some(match needed(damped, filled) {
        _ if is_tolerated(damped) || (damped > 1.0) != (ratio > 1.0) => current,
        count if damped > 1.0 => count.max(current),
        count => count.min(current),
    })
}

#[cfg(test)]
mod tests {
    use super::Sample::{Counted, Missing, Unready};
    use super::Target::{AverageValue, Utilization};
    use super::*;

    #[test]
    fn unready_and_missing_pods_damp_a_recommendation() {
        let table: [(Target, i64, &[Sample], Option<u32>); 12] = [
            (Utilization(50), 1000, &[Counted(934); 3], Some(6)),
            (Utilization(50), 2000, &[Counted(934); 3], Some(3)),
            (Utilization(50), 1000, &[Counted(559); 4], Some(4)),
            (Utilization(50), 1000, &[Counted(560); 4], Some(5)),
            (Utilization(70), 1000, &[Counted(1000), Counted(1000), Unready], Some(3)),
            (Utilization(50), 1000, &[Counted(2000), Unready, Missing], Some(4)),
            (Utilization(50), 1000, &[Counted(100), Counted(100), Unready, Unready], Some(1)),
            (Utilization(50), 1000, &[Counted(100), Counted(100), Counted(100), Missing], Some(3)),
            (Utilization(50), 1000, &[Counted(400), Missing], Some(2)),
            (Utilization(50), 1000, &[Unready, Missing], None),
            (Utilization(50), 0, &[Counted(400)], None),
            (AverageValue(400), 0, &[Counted(472); 6], Some(8)),
        ];
        for (target, request, samples, expected) in table {
            let pods = samples.iter().map(|&sample| Reading { sample, request });
            let tolerance = Tolerance { down: 0.1, up: 0.1 };
            assert_eq!(recommend(samples.len() as u32, pods, target, tolerance), expected, "{samples:?}");
        }
    }
}
