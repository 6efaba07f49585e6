//! Charts as SVG, by plotters.

mod canvas;
mod rows;
mod scale;
mod xy;

use super::chart::{Chart, Plot};

/// The width of a chart's file.
pub const WIDE: i32 = 760;
/// The width of a chart on a phone.
pub const NARROW: i32 = 350;

impl Chart {
    pub fn svg(&self) -> String {
        self.svg_of_width(WIDE)
    }

    pub(super) fn svg_of_width(&self, width: i32) -> String {
        let sheet = canvas::Sheet::new(&self.title, width);
        match &self.plot {
            Plot::Intervals { axis, rows, marks } => rows::intervals(sheet, axis, rows, marks),
            Plot::Stacked { axis, parts, rows } => rows::stacked(sheet, axis, parts, rows),
            Plot::Lines { x, y, series, marks } => xy::plot(sheet, [x, y], series, marks, xy::line),
            Plot::Scatter { x, y, series, marks } => xy::plot(sheet, [x, y], series, marks, xy::dots),
            Plot::Heat { x, y, value, columns, rows } => rows::heat(sheet, [x, y], value, columns, rows),
            Plot::Timeline(timeline) => rows::timeline(sheet, timeline),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{ChartAxis, Figure, Lane, Mark, Series, Timeline, TimelineSpan};
    use super::*;
    use crate::stats::Unit;
    use proptest::prelude::*;

    fn plots(name: &str, values: &[(f64, f64)], log: bool) -> Vec<Plot> {
        let axis = || ChartAxis { label: name.into(), unit: Unit::Seconds, log };
        let figures =
            || values.iter().map(|&(mean, margin)| Figure { mean, below: margin.abs(), above: margin.abs() / 2.0 });
        let (names, grid) = (|| vec![name.to_string(); values.len()], || vec![(name.into(), figures().collect())]);
        let series = || vec![Series::new(name, values.iter().map(|pair| pair.1).zip(figures()))];
        let marks = || vec![Mark::X(0.0, name.into()), Mark::Y(1.0, name.into())];
        let spans = values.iter().filter(|pair| pair.0.is_finite() && pair.1.is_finite());
        let spans =
            spans.map(|&(start_s, end_s)| TimelineSpan { start_s, end_s, state: name.into(), note: name.into() });
        let lane = Lane { group: name.into(), name: name.into(), spans: spans.collect() };
        vec![
            Plot::Intervals { axis: axis(), rows: names().into_iter().zip(figures()).collect(), marks: marks() },
            Plot::Stacked { axis: axis(), parts: names(), rows: grid() },
            Plot::Lines { x: axis(), y: axis(), series: series(), marks: marks() },
            Plot::Scatter { x: axis(), y: axis(), series: series(), marks: marks() },
            Plot::Heat { x: name.into(), y: name.into(), value: axis(), columns: names(), rows: grid() },
            Plot::Timeline(Timeline { lanes: vec![lane] }),
        ]
    }

    fn value() -> impl Strategy<Value = f64> {
        let odd = vec![0.0, 1.0, 1.0 + 1e-15, 1e-300, 1e18, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
        prop_oneof![-1e4..1e4, prop::sample::select(odd)]
    }

    proptest! {
        #![proptest_config(crate::base::seeded(64))]

        #[test]
        fn any_chart_is_well_formed_and_is_drawn_alike_after_storing(
            name in "(<img>|[&\"'\\x00\\x1b\\n\u{ffff}é学 a]){0,60}",
            values in prop::collection::vec((value(), value()), 0..5),
            log: bool,
        ) {
            for plot in plots(&name, &values, log) {
                let chart = Chart::new("chart", name.as_str(), plot);
                let stored: Chart = serde_json::from_str(&serde_json::to_string(&chart).unwrap()).unwrap();
                prop_assert_eq!(stored.svg(), chart.svg());
                for svg in [WIDE, NARROW].map(|width| chart.svg_of_width(width)) {
                    prop_assert!(resvg::usvg::roxmltree::Document::parse(&svg).is_ok() && !svg.contains("<img"));
                }
            }
        }
    }
}
