//! Intervals for shares and counts of events that may be rare, or come in clusters.
//!
//! Student's interval is too short above a figure that rests on few events, and has no width if there were none. So
//! each arm is also at least that of Wilson's score interval, with a continuity correction. As in Korn and Graubard's
//! method, the number of independent events is worked out from the spread between replications.

use super::estimate::{Estimate, t975};

/// The 97.5th percentile of the normal distribution.
const Z: f64 = 1.959_963_984_540_054;

/// The interval of a share of `jobs` in all, from Student's.
pub(super) fn share(student: Estimate, jobs: f64) -> Estimate {
    let share = student.mean;
    if student.count < 2 || !(0.0..=1.0).contains(&share) {
        return student;
    }
    let trials = if share == 0.0 || share == 1.0 { jobs } else { share * (1.0 - share) / variance(student) };
    if !trials.is_normal() {
        return student;
    }
    let end = |side: f64| {
        let share = (share + side * 0.5 / trials).clamp(0.0, 1.0);
        let spread = (trials * share * (1.0 - share) + Z * Z / 4.0).sqrt();
        (trials * share + Z * Z / 2.0 + side * Z * spread) / (trials + Z * Z)
    };
    at_least(student, end(-1.0), end(1.0)).within(0.0, 1.0)
}

/// The interval of a count of events divided by `exposure`, such as the number of jobs, from Student's.
pub(super) fn rate(student: Estimate, exposure: f64) -> Estimate {
    let exposure = if student.mean == 0.0 { exposure } else { student.mean / variance(student) };
    if student.count < 2 || !exposure.is_normal() || exposure < 0.0 {
        return student;
    }
    let events = student.mean * exposure;
    at_least(student, count_end(events, -1.0) / exposure, count_end(events, 1.0) / exposure).within(0.0, f64::MAX)
}

/// The interval of the mean of paired `differences` in events. Rises and falls each get the interval of a rate, and
/// the two are combined as in Newcombe's method. So it allows for events that the replications were too few to show,
/// unless every one of them shows the same change.
pub(super) fn difference(differences: &[f64], exposure: f64) -> Estimate {
    let student = Estimate::of(differences.iter().copied());
    if student.count < 2 || (student.mean != 0.0 && student.below == 0.0) {
        return student;
    }
    let part = |sign: f64| {
        let defined = differences.iter().filter(|difference| !difference.is_nan());
        rate(Estimate::of(defined.map(|difference| (sign * difference).max(0.0))), exposure)
    };
    let [rises, falls] = [1.0, -1.0].map(part);
    let below = libm::hypot(rises.below, falls.above).max(student.below);
    Estimate { below, above: libm::hypot(rises.above, falls.below).max(student.above), ..student }
}

/// The square of the standard error.
fn variance(student: Estimate) -> f64 {
    let error = student.below / t975(student.count.max(2) - 1);
    error * error
}

/// An end of the score interval of a Poisson count: the lower for a `side` of -1, and the upper for 1.
fn count_end(events: f64, side: f64) -> f64 {
    let events = (events + side * 0.5).max(0.0);
    events + Z * Z / 2.0 + side * Z * (events + Z * Z / 4.0).sqrt()
}

fn at_least(student: Estimate, low: f64, high: f64) -> Estimate {
    Estimate { below: student.below.max(student.mean - low), above: student.above.max(high - student.mean), ..student }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Newcombe (1998), "Two-sided confidence intervals for the single proportion", table I, method 4.
    #[test]
    fn no_event_among_twenty_gives_the_published_interval() {
        let none = share(Estimate::of([0.0; 4]), 20.0);
        assert!(none.low() == 0.0 && (none.high() - 0.2005).abs() < 1e-4, "{none:?}");
        let all = share(Estimate::of([1.0; 4]), 20.0);
        assert!(all.high() == 1.0 && (all.low() - 0.7995).abs() < 1e-4, "{all:?}");
    }

    #[test]
    fn events_in_one_replication_count_as_one() {
        let together = share(Estimate::of((0..32).map(|n| if n == 0 { 0.32 } else { 0.0 })), 3200.0);
        let spread_out = share(Estimate::of((0..32).map(|n| if n % 2 == 0 { 0.02 } else { 0.0 })), 3200.0);
        assert!(together.high() > 0.06 && spread_out.high() < 0.015, "{together:?} {spread_out:?}");
    }

    #[test]
    fn what_happens_alike_in_every_replication_is_exact() {
        for figure in [share(Estimate::of([0.25; 3]), 12.0), rate(Estimate::of([2.0; 3]), 3.0)] {
            assert_eq!(figure.half_width(), 0.0);
        }
    }
}
