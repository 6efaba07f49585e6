//! The charts of a finished tuning.

use super::advise::Front;
use super::param::{Param, assignments};
use super::result::Tuned;
use crate::report::{Block, Chart, ChartAxis, Mark, Plot, Section, Series};
use crate::stats::Measure;
use crate::study::search::axis::moved;
use crate::study::search::trials::Point;

impl Tuned<'_> {
    pub fn main_chart(&self) -> Chart {
        match &self.finding.objective.goals[..] {
            [first, second] => self.trade_off(&first.measure, &second.measure),
            _ => self.before_and_after(),
        }
    }

    /// For the settings that make a difference.
    pub fn slices(&self) -> Option<Section> {
        let matter = self.params.iter().enumerate().filter(|(n, param)| self.finding.ranges[*n] != param.searched());
        let charts: Vec<Block> = matter.filter_map(|(n, param)| self.slice(n, param)).map(Block::Chart).collect();
        (!charts.is_empty()).then(|| Section::new("Around the best", charts))
    }

    fn before_and_after(&self) -> Chart {
        let (measure, decision) = (&self.finding.objective.goals[0].measure, &self.finding.decision);
        let other =
            Some(decision.challenger.as_ref().unwrap_or(&decision.best)).filter(|point| **point != self.baseline);
        let row = |point: &Point| (assignments(self.params, point), measure.estimate(self.runs(point)).into());
        let rows = std::iter::once(&self.baseline).chain(other).map(row).collect();
        Chart::new(
            "effect",
            format!("The {}", measure.label()),
            Plot::Intervals { axis: axis(measure), rows, marks: Vec::new() },
        )
    }

    fn trade_off(&self, y: &Measure, x: &Measure) -> Chart {
        let (trials, Front { points: front, count }) = (self.finding.figures(), &self.finding.front);
        let dot =
            |point: &Point| (x.estimate(trials.first(point, *count)).mean, y.estimate(trials.first(point, *count)));
        let best = &self.finding.decision.best;
        let mut series = vec![
            Series::new("the front", front.iter().filter(|point| *point != best).map(dot)),
            Series::new("now", [dot(&self.baseline)]),
        ];
        series.extend((*best != self.baseline).then(|| Series::new(self.best_heading(), [dot(best)])));
        Chart::new("trade-off", "The trade-off", Plot::Scatter { x: axis(x), y: axis(y), series, marks: Vec::new() })
    }

    /// The first goal along one range. The search gave each value its own number of replications, so each is shown
    /// as its paired difference from the best.
    fn slice(&self, n: usize, param: &Param) -> Option<Chart> {
        let (search, best, range) = (&self.finding.search, &self.finding.decision.best, param.range.as_ref()?);
        let (measure, x) = (&self.finding.objective.goals[0].measure, |step| range.amount.plotted(range.steps[step]));
        let difference = |step| {
            let runs = search.runs(&moved(best, n, step));
            (x(step), measure.difference(runs, search.runs(best)))
        };
        let points: Vec<_> = (0..range.steps.len()).map(difference).filter(|point| point.1.count >= 3).collect();
        let marks = [(best[n], self.best_heading()), (param.axis.home, "now")];
        let shown = marks.into_iter().take(if best[n] == param.axis.home { 1 } else { 2 });
        let marks =
            shown.filter(|mark| mark.0 < range.steps.len()).map(|(step, name)| Mark::X(x(step), name.into())).collect();
        let along = ChartAxis {
            log: range.logarithmic && range.steps[0] > 0,
            ..ChartAxis::new(&param.name, range.amount.unit())
        };
        let y = ChartAxis::new(format!("change in {}", measure.label()), measure.metric.unit());
        let title = format!("Other values of {}, as the search saw them", param.name);
        (points.len() > 2).then(|| {
            Chart::new(
                format!("param-{}", n + 1),
                title,
                Plot::Lines { x: along, y, series: vec![Series::new("", points)], marks },
            )
        })
    }
}

fn axis(measure: &Measure) -> ChartAxis {
    ChartAxis::new(measure.label(), measure.metric.unit())
}
