//! When jobs come: the swing over the day and the week, and bursts.

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
pub const WEEK: f64 = 7.0 * DAY;

/// A stretch of time, in seconds from a Monday at 00:00.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub from: f64,
    pub to: f64,
}

impl Window {
    pub fn length(self) -> f64 {
        self.to - self.from
    }
}

/// Weights with a mean of 1. They are left out where the window is too short to tell, or they are within the noise.
#[derive(Clone, Debug, Default)]
pub struct Swing {
    pub daily: Option<Vec<f64>>,
    pub weekly: Option<Vec<f64>>,
}

impl Swing {
    pub fn fit(instants: &[f64], window: Window) -> Self {
        let raw = Self {
            daily: (window.length() >= 2.0 * DAY).then(|| weights(instants, window, HOUR, 24).0),
            weekly: (window.length() >= 1.95 * WEEK).then(|| weights(instants, window, DAY, 7).0),
        };
        let noise = raw.dispersion(instants, window).0.max(1.0);
        let stands_out = |slot: f64, slots: usize| {
            let freedom = slots as f64 - 1.0;
            weights(instants, window, slot, slots).1 / noise > freedom + 3.5 * (2.0 * freedom).sqrt()
        };
        Self { daily: raw.daily.filter(|_| stands_out(HOUR, 24)), weekly: raw.weekly.filter(|_| stands_out(DAY, 7)) }
    }

    fn at(&self, instant: f64) -> f64 {
        let weight = |weights: &Option<Vec<f64>>, slot: f64| {
            weights.as_ref().map_or(1.0, |weights| weights[slot_of(instant, slot, weights.len())])
        };
        weight(&self.daily, HOUR) * weight(&self.weekly, DAY)
    }

    /// The mean weight over a window. It is 1 over whole weeks.
    pub fn mean_over(&self, window: Window) -> f64 {
        pieces(window, HOUR).map(|(start, length)| self.at(start) * length).sum::<f64>() / window.length()
    }

    /// The variance of counts over their mean, which is 1 for Poisson arrivals, and its standard error if it is.
    /// It is taken between neighbouring slices, so that a slow drift does not pass for bursts.
    fn dispersion(&self, instants: &[f64], window: Window) -> (f64, f64) {
        let slice = HOUR / (100.0 * HOUR / window.length()).ceil();
        let pieces: Vec<(f64, f64)> = pieces(window, slice).collect();
        let total: f64 = pieces.iter().map(|&(start, length)| self.at(start + length / 2.0) * length).sum();
        let count = instants.len() as f64;
        let mut excess: Vec<f64> =
            pieces.iter().map(|&(start, length)| -count * self.at(start + length / 2.0) * length / total).collect();
        for instant in instants {
            excess[(((instant / slice).floor() - (window.from / slice).floor()) as usize).min(pieces.len() - 1)] += 1.0;
        }
        let squares: f64 = excess.windows(2).map(|pair| (pair[1] - pair[0]) * (pair[1] - pair[0])).sum();
        (squares / 2.0 / count, (3.0 / pieces.len() as f64 + 1.0 / count).sqrt())
    }

    /// The mean size of geometric batches that would make the counts vary as much as they do; 1 for none.
    pub fn burst(&self, instants: &[f64], window: Window) -> f64 {
        let (dispersion, error) = self.dispersion(instants, window);
        // A history that is a handful of batches says too little about their size.
        let most = (instants.len() as f64 / 10.0).max(1.0);
        if dispersion > 1.0 + 3.0 * error { ((dispersion + 1.0) / 2.0).min(most) } else { 1.0 }
    }
}

fn slot_of(instant: f64, slot: f64, slots: usize) -> usize {
    (instant / slot).floor().rem_euclid(slots as f64) as usize
}

/// The window cut at the multiples of `slot`, as starts and lengths.
fn pieces(window: Window, slot: f64) -> impl Iterator<Item = (f64, f64)> {
    ((window.from / slot).floor() as i64..=(window.to / slot).floor() as i64).map(move |number| {
        let start = (number as f64 * slot).max(window.from);
        (start, (((number + 1) as f64 * slot).min(window.to) - start).max(0.0))
    })
}

/// The rate in each slot of a cycle over the mean rate, and Pearson's chi-square against an even rate.
fn weights(instants: &[f64], window: Window, slot: f64, slots: usize) -> (Vec<f64>, f64) {
    let (mut counts, mut expected) = (vec![0.0; slots], vec![0.0; slots]);
    instants.iter().for_each(|&instant| counts[slot_of(instant, slot, slots)] += 1.0);
    for (start, length) in pieces(window, slot) {
        expected[slot_of(start, slot, slots)] += instants.len() as f64 * length / window.length();
    }
    let ratios: Vec<f64> = counts.iter().zip(&expected).map(|(count, expected)| count / expected).collect();
    let chi_square =
        ratios.iter().zip(&expected).map(|(ratio, expected)| (ratio - 1.0) * (ratio - 1.0) * expected).sum();
    let mean = ratios.iter().sum::<f64>() / slots as f64;
    (ratios.iter().map(|ratio| ratio / mean).collect(), chi_square)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Key;

    const MONTH: Window = Window { from: 2.5 * DAY, to: 30.5 * DAY };

    /// Geometric batches of this mean size, kept with the chance that `keep` gives.
    fn arrivals(burst: f64, keep: impl Fn(f64) -> f64) -> Vec<f64> {
        let (mut random, mut instants) = (Key::default().stream(), Vec::new());
        for _ in 0..10_000 {
            let instant = MONTH.from + random.unit() * MONTH.length();
            let mut more = random.unit() < keep(instant);
            while more {
                instants.push(instant);
                more = random.unit() > 1.0 / burst;
            }
        }
        instants
    }

    #[test]
    fn even_arrivals_show_no_swing_whether_or_not_they_come_in_bursts() {
        for burst in [1.0, 5.0] {
            let instants = arrivals(burst, |_| 1.0);
            let swing = Swing::fit(&instants, MONTH);
            assert!(swing.daily.is_none() && swing.weekly.is_none());
            assert!((swing.burst(&instants, MONTH) / burst - 1.0).abs() < 0.15);
        }
    }

    #[test]
    fn quiet_nights_and_weekends_are_found_and_are_no_bursts() {
        let quiet = |is: bool| if is { 0.25 } else { 1.0 };
        let instants = arrivals(1.0, |at| quiet(at % DAY < 12.0 * HOUR) * quiet(at % WEEK >= 5.0 * DAY));
        let swing = Swing::fit(&instants, MONTH);
        assert_eq!(swing.burst(&instants, MONTH), 1.0);
        let (daily, weekly) = (swing.daily.unwrap(), swing.weekly.unwrap());
        assert!((daily[3] - 0.4).abs() < 0.12 && (daily[15] - 1.6).abs() < 0.25, "{daily:?}");
        assert!((weekly[0] - 1.27).abs() < 0.1 && (weekly[6] - 0.32).abs() < 0.06, "{weekly:?}");
    }
}
