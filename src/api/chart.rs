//! Charts over time that a system adds to a run's report.

use crate::base::time::Time;
use crate::model::Model;
use crate::stats::{Curve, Unit};

/// The points of a curve over the horizon.
pub const SAMPLES: usize = 120;

/// A system lists it in its `charts`, and its controller puts the lines in [`super::Report::curves`].
pub struct TimeChart {
    /// The stem of its file.
    pub name: &'static str,
    pub title: &'static str,
    /// What the vertical axis measures.
    pub label: &'static str,
    pub unit: Unit,
}

impl TimeChart {
    /// Each `subject`, such as a queue, gets a chart of its own with all its lines. It is empty for the whole cluster.
    pub fn curve(&self, subject: &str, line: &str, points: impl IntoIterator<Item = f64>) -> Curve {
        Curve::new(&format!("{}\n{line}\n{subject}", self.name), points)
    }

    /// The subject and the line of one of its curves.
    pub fn parts_of<'c>(&self, curve: &'c Curve) -> Option<(&'c str, &'c str)> {
        let (line, subject) = curve.name.strip_prefix(self.name)?.strip_prefix('\n')?.split_once('\n')?;
        Some((subject, line))
    }
}

/// Records a value that changes in steps, as its mean in each of [`SAMPLES`] equal slices of the horizon.
#[derive(Clone, Default)]
pub struct StepCurve {
    value: f64,
    since: Time,
    /// By slice, as far as the run has come: the value times time.
    areas: Vec<f64>,
}

impl StepCurve {
    /// The value from `now` on. It is 0 until it is first set.
    #[inline]
    pub fn set(&mut self, value: f64, now: Time, model: &Model) {
        if value != self.value {
            self.advance(now, model);
            self.value = value;
        }
    }

    fn advance(&mut self, now: Time, model: &Model) {
        let slice = model.horizon.div_ceil(SAMPLES as Time);
        let [mut from, to] =
            [self.since, now].map(|clock| clock.saturating_sub(model.run_in).min(slice * SAMPLES as Time));
        while from < to {
            let (index, end) = ((from / slice) as usize, to.min((from / slice + 1) * slice));
            self.areas.resize(index + 1, 0.0);
            self.areas[index] += self.value * (end - from) as f64;
            from = end;
        }
        self.since = now;
    }

    /// The means, at the end of the run.
    pub fn points(&mut self, model: &Model) -> impl Iterator<Item = f64> + '_ {
        self.advance(Time::MAX, model);
        let slice = model.horizon.div_ceil(SAMPLES as Time) as f64;
        self.areas.iter().map(move |area| area / slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slice_has_the_mean_of_the_steps_in_it() {
        let (model, mut curve) = (Model { run_in: 50, horizon: 1200, ..Model::default() }, StepCurve::default());
        [(2.0, 20), (4.0, 65), (1.0, 70)].into_iter().for_each(|(value, now)| curve.set(value, now, &model));
        let points: Vec<f64> = curve.points(&model).collect();
        assert_eq!((&points[..3], points.len(), points[SAMPLES - 1]), (&[2.0, 3.0, 1.0][..], SAMPLES, 1.0));
    }
}
