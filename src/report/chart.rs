//! The kinds of chart, as plain data. Values are in their metric's own unit: seconds, or shares from 0 to 1.

use super::timeline::Timeline;
use crate::stats::{Estimate, Metric, Unit};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chart {
    /// The stem of its file. Only ASCII letters, digits, `-` and `_` are kept.
    pub name: String,
    pub title: String,
    pub plot: Plot,
}

impl Chart {
    pub fn new(name: impl Into<String>, title: impl Into<String>, plot: Plot) -> Self {
        Self { name: name.into(), title: title.into(), plot }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plot {
    /// A row for each category, with a dot and its interval.
    Intervals {
        axis: ChartAxis,
        rows: Vec<(String, Figure)>,
        marks: Vec<Mark>,
    },
    /// A row for each category, with a value for each part.
    Stacked {
        axis: ChartAxis,
        parts: Vec<String>,
        rows: Vec<(String, Vec<Figure>)>,
    },
    /// Lines with bands. There are eight colours.
    Lines {
        x: ChartAxis,
        y: ChartAxis,
        series: Vec<Series>,
        marks: Vec<Mark>,
    },
    /// Dots with vertical intervals.
    Scatter {
        x: ChartAxis,
        y: ChartAxis,
        series: Vec<Series>,
        marks: Vec<Mark>,
    },
    /// A value for each pair of a row and a column. `x` and `y` say what the columns and the rows are.
    Heat {
        x: String,
        y: String,
        value: ChartAxis,
        columns: Vec<String>,
        rows: Vec<(String, Vec<Figure>)>,
    },
    Timeline(Timeline),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChartAxis {
    /// Without the unit, which is chosen to suit the values.
    pub label: String,
    #[serde(with = "StoredUnit")]
    pub unit: Unit,
    /// Values of zero and less are then drawn at its lower end.
    pub log: bool,
}

impl ChartAxis {
    pub fn new(label: impl Into<String>, unit: Unit) -> Self {
        Self { label: label.into(), unit, log: false }
    }

    pub fn of(metric: Metric) -> Self {
        Self::new(metric.label(), metric.unit())
    }

    /// Logarithmic, if a plain axis would crowd most of these values at its low end.
    pub fn suiting(self, values: impl IntoIterator<Item = f64>) -> Self {
        let mut positive: Vec<f64> = values.into_iter().filter(|value| value.is_finite() && *value > 1e-9).collect();
        positive.sort_unstable_by(f64::total_cmp);
        let crowded = positive.len() > 2 && positive[positive.len() - 1] > 15.0 * positive[(positive.len() - 1) / 2];
        Self { log: crowded && self.unit != Unit::Share, ..self }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Unit", rename_all = "snake_case")]
enum StoredUnit {
    Number,
    Seconds,
    Share,
    Hours,
    Money,
}

/// A dashed line across a chart, such as a target. Its value must be finite.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    X(f64, String),
    Y(f64, String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Series {
    pub(super) name: String,
    pub(super) points: Vec<(f64, Figure)>,
}

impl Series {
    /// `y` is an `f64` or an `Estimate`. An undefined one breaks the line; an infinite one is marked at the top.
    pub fn new(name: impl Into<String>, points: impl IntoIterator<Item = (f64, impl Into<Figure>)>) -> Self {
        let points = points.into_iter().filter(|point| point.0.is_finite()).map(|(x, y)| (x, y.into()));
        Self { name: name.into(), points: points.collect() }
    }
}

/// A value, and how far its interval reaches below and above it. Each is NaN where it is not known.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "StoredFigure", into = "StoredFigure")]
pub struct Figure {
    pub(super) mean: f64,
    pub(super) below: f64,
    pub(super) above: f64,
}

impl Figure {
    /// The ends of the interval. The value stands in for an end that is unknown or infinite.
    pub(super) fn ends(self) -> [f64; 2] {
        [-self.below, self.above].map(|reach| if reach.is_finite() { self.mean + reach } else { self.mean })
    }
}

impl From<f64> for Figure {
    fn from(mean: f64) -> Self {
        Self { mean, below: f64::NAN, above: f64::NAN }
    }
}

impl From<Estimate> for Figure {
    fn from(Estimate { mean, below, above, .. }: Estimate) -> Self {
        Self { mean, below, above }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredFigure {
    Symmetric(f64, Option<f64>),
    Lopsided(f64, Option<f64>, Option<f64>),
    /// JSON has no number for infinity or NaN.
    NotFinite(String),
}

impl From<Figure> for StoredFigure {
    fn from(Figure { mean, below, above }: Figure) -> Self {
        if !mean.is_finite() {
            Self::NotFinite(mean.to_string())
        } else if below.total_cmp(&above).is_eq() {
            Self::Symmetric(mean, Some(above))
        } else {
            Self::Lopsided(mean, Some(below), Some(above))
        }
    }
}

impl From<StoredFigure> for Figure {
    fn from(stored: StoredFigure) -> Self {
        let known = |reach: Option<f64>| reach.unwrap_or(f64::NAN);
        match stored {
            StoredFigure::Symmetric(mean, reach) => Self { mean, below: known(reach), above: known(reach) },
            StoredFigure::Lopsided(mean, below, above) => Self { mean, below: known(below), above: known(above) },
            StoredFigure::NotFinite(text) => text.parse().unwrap_or(f64::NAN).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_figures_keep_both_ends() {
        for (stored, ends) in [("[5.0,1.0]", [4.0, 6.0]), ("[5.0,1.0,3.0]", [4.0, 8.0]), ("[5.0,null]", [5.0, 5.0])] {
            let figure: Figure = serde_json::from_str(stored).unwrap();
            assert_eq!(figure.ends(), ends);
            assert_eq!(serde_json::to_string(&figure).unwrap(), stored);
        }
    }
}
