//! Charts of a metric against what was swept: lines for a number, and a heat map for two keys.

use super::comparison::Comparison;
use super::tables::titled;
use crate::base::order::Arrange;
use crate::base::quantity::Quantity;
use crate::base::time;
use crate::report::{Chart, ChartAxis, Figure, Mark, Measured, Plot, Series};
use crate::stats::{Metric, Unit};
use serde_json::Value;

const MOST_LINES: usize = 8;
const MOST_TILES: usize = 2500;

/// A key that every variant sets, with its values in the order in which they first appear.
struct Swept<'a> {
    key: &'a str,
    values: Vec<&'a Value>,
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl<'a> Swept<'a> {
    fn find(variants: &'a [Measured]) -> Vec<Self> {
        let of = |key: &'a String| {
            let mut values = Vec::new();
            for variant in variants {
                let value = variant.params.get(key)?;
                values.extend((!values.contains(&value)).then_some(value));
            }
            (values.len() > 1).then_some(Self { key, values })
        };
        variants[0].params.keys().filter_map(of).collect()
    }

    /// Where each value lies on an axis, if they are all numbers, all durations or all quantities.
    fn positions(&self) -> Option<(Vec<f64>, Unit)> {
        let all = |read: &dyn Fn(&str) -> Option<f64>| self.values.iter().map(|value| read(&text(value))).collect();
        let key = self.key.to_lowercase();
        // `500m` is half a core, or more than eight hours.
        let is_resource =
            ["cpu", "memory", "gpu", "requests", "limits", "storage"].iter().any(|end| key.ends_with(end));
        let numbers: Option<Vec<f64>> = all(&|text| text.parse().ok().filter(|number: &f64| number.is_finite()));
        let durations = || all(&|text| time::parse(text).ok().filter(|_| !is_resource).map(time::seconds));
        let quantities = || all(&|text| Quantity::parse(text).ok().map(|amount| amount.milli() as f64 / 1000.0));
        let plain = |positions| (positions, Unit::Number);
        numbers.map(plain).or_else(|| Some((durations()?, Unit::Seconds))).or_else(|| quantities().map(plain))
    }

    fn index_of(&self, variant: &Measured) -> usize {
        self.values.iter().position(|&value| *value == variant.params[self.key]).unwrap_or(0)
    }
}

impl Comparison<'_> {
    pub(super) fn sweep_charts(&self, metric: Metric) -> Vec<Chart> {
        let swept = Swept::find(self.variants);
        let heat = if let [rows, columns] = &swept[..] { self.heat(rows, columns, metric) } else { None };
        let numeric = swept.iter().filter(|swept| swept.positions().is_some()).max_by_key(|swept| swept.values.len());
        heat.into_iter().chain(numeric.and_then(|swept| self.lines(swept, metric))).collect()
    }

    fn axis(&self, metric: Metric) -> ChartAxis {
        ChartAxis::of(metric).suiting(self.variants.iter().map(|variant| variant.estimate(metric).mean))
    }

    fn heat(&self, rows: &Swept, columns: &Swept, metric: Metric) -> Option<Chart> {
        let tiles = rows.values.len() * columns.values.len();
        if tiles != self.variants.len() || tiles > MOST_TILES {
            return None;
        }
        let blank = |value: &&Value| (text(value), vec![Figure::from(f64::NAN); columns.values.len()]);
        let mut grid: Vec<_> = rows.values.iter().map(blank).collect();
        for variant in self.variants {
            grid[rows.index_of(variant)].1[columns.index_of(variant)] = variant.estimate(metric).into();
        }
        let title = format!("{} by {} and {}", titled(metric), rows.key, columns.key);
        let (x, y, columns) = (columns.key.into(), rows.key.into(), columns.values.iter().map(|v| text(v)).collect());
        let plot = Plot::Heat { x, y, value: self.axis(metric), columns, rows: grid };
        Some(Chart::new(format!("grid-{}", metric.name()), title, plot))
    }

    /// A line for each setting of the other keys; of many, those that hold the best variants.
    fn lines(&self, swept: &Swept, metric: Metric) -> Option<Chart> {
        let (positions, unit) = swept.positions()?;
        let line_of = |variant: &Measured| {
            let own = format!("{}={}", swept.key, text(&variant.params[swept.key]));
            if variant.name.split(", ").any(|part| part == own) {
                return variant.name.split(", ").filter(|&part| part != own).collect::<Vec<_>>().join(", ");
            }
            let others = variant.params.iter().filter(|param| param.0 != swept.key);
            others.map(|(key, value)| format!("{key}={}", text(value))).collect::<Vec<_>>().join(", ")
        };
        let lines: Vec<String> = self.variants.iter().map(line_of).collect();
        let mut firsts: Vec<usize> = Vec::new();
        for &index in &self.order {
            let first = lines.iter().position(|line| *line == lines[index]).unwrap_or(index);
            firsts.extend((!firsts.contains(&first)).then_some(first));
        }
        let cut = if firsts.len() > MOST_LINES { format!(" (the best {MOST_LINES} lines)") } else { String::new() };
        // Named variants that each set several keys make no lines.
        if firsts.len() * positions.len() != lines.len() {
            return None;
        }
        firsts.truncate(MOST_LINES);
        firsts.sort_unstable();
        let series = |&first: &usize| {
            let members = self.variants.iter().zip(&lines).filter(|pair| *pair.1 == lines[first]);
            let mut points: Vec<_> = members.map(|(v, _)| (positions[swept.index_of(v)], v.estimate(metric))).collect();
            points.arrange_by(|a, b| a.0.total_cmp(&b.0));
            Series::new(&lines[first], points)
        };
        let marks = self.limits_on(metric).map(|limit| Mark::Y(limit, "required".into())).collect();
        let x = ChartAxis { log: is_geometric(&positions), ..ChartAxis::new(swept.key, unit) };
        let plot = Plot::Lines { x, y: self.axis(metric), series: firsts.iter().map(series).collect(), marks };
        let title = format!("{} against {}, with 95% intervals{cut}", titled(metric), swept.key);
        Some(Chart::new(format!("sweep-{}", metric.name()), title, plot))
    }
}

/// Whether most of the values would crowd at the low end of a plain axis.
fn is_geometric(positions: &[f64]) -> bool {
    let largest = positions.iter().copied().fold(0.0, f64::max);
    let crowded = positions.iter().filter(|&&position| position < largest / 5.0).count();
    positions.len() > 2 && 2 * crowded >= positions.len() && positions.iter().all(|&position| position > 1e-9)
}
