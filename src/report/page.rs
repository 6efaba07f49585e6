//! What a result says to people, as plain data. It is stored with the result, so that it can be drawn again.

use super::chart::Chart;
use crate::base::text::{counted, rounded, time_unit};
use crate::doc::Warning;
use crate::stats::{Better, Estimate, Unit};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub question: String,
    /// The finding, in a sentence or a few.
    pub answer: String,
    /// What was simulated, in a line: `3 variants, 32 replications of 7d each, seed 1.`
    pub basis: String,
    pub sections: Vec<Section>,
    /// Those with the code `assumed` are shown as assumptions.
    pub warnings: Vec<Warning>,
    /// The command that repeats it.
    pub command: String,
}

impl Page {
    pub fn charts(&self) -> impl Iterator<Item = &Chart> {
        let blocks = self.sections.iter().flat_map(|section| &section.blocks);
        blocks.filter_map(|block| if let Block::Chart(chart) = block { Some(chart) } else { None })
    }

    /// The warnings and the assumptions, as far as there are any.
    pub(super) fn caveats(&self) -> Vec<Caveats<'_>> {
        let list = |title, noun, assumed: bool| {
            let chosen = self.warnings.iter().filter(|warning| (warning.code == "assumed") == assumed);
            Caveats { title, noun, messages: chosen.map(|warning| warning.message.as_str()).collect() }
        };
        let lists = [list("Warnings", "warning", false), list("Assumptions", "assumption", true)];
        lists.into_iter().filter(|list| !list.messages.is_empty()).collect()
    }
}

pub(super) struct Caveats<'a> {
    pub title: &'static str,
    noun: &'static str,
    pub messages: Vec<&'a str>,
}

impl Caveats<'_> {
    /// `2 warnings`.
    pub fn count(&self) -> String {
        counted(self.messages.len(), self.noun)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
    /// Whether the terminal and markdown show it, without its charts.
    pub brief: bool,
    /// Whether report.html shows it.
    pub full: bool,
}

impl Section {
    /// A section of report.html.
    pub fn new(title: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { title: title.into(), blocks: blocks.into_iter().collect(), brief: false, full: true }
    }

    /// Shows it in the terminal and in markdown too.
    pub fn everywhere(self) -> Self {
        Self { brief: true, ..self }
    }

    /// Shows it in the terminal and in markdown instead.
    pub fn brief_only(self) -> Self {
        Self { brief: true, full: false, ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(String),
    Table(Table),
    Chart(Chart),
    Code(String),
    /// A unified diff.
    Diff(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item: Into<String>>, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), rows: rows.into_iter().collect() }
    }

    /// Whether the column is set flush right.
    pub(super) fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().filter_map(|row| row.get(column)).any(|cell| cell.order.is_some())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cell {
    pub text: String,
    /// Half the width of the 95% interval, as `±0.3`; or empty.
    pub margin: String,
    /// What a number sorts by.
    pub order: Option<f64>,
    /// Set where the cell is good or bad news. Its text says so too, for those who see no colour.
    pub good: Option<bool>,
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn value(value: f64, unit: Unit) -> Self {
        let order = (!value.is_nan()).then(|| value.clamp(f64::MIN, f64::MAX));
        Self { order, ..Self::text(unit.show(value)) }
    }

    /// `4.5 min ±0.3`: the margin is in the unit of the mean.
    pub fn estimate(estimate: Estimate, unit: Unit) -> Self {
        let per_unit = match unit {
            Unit::Seconds => time_unit(estimate.mean).1,
            Unit::Share => 0.01,
            _ => 1.0,
        };
        let known =
            (estimate.mean + estimate.half_width()).is_finite() && estimate.half_width() > 1e-9 * estimate.mean.abs();
        let margin = if known { format!("±{}", two_digits(estimate.half_width() / per_unit)) } else { String::new() };
        Self { margin, ..Self::value(estimate.mean, unit) }
    }

    /// A paired difference, with its sign. It is good or bad news only if its interval excludes zero.
    pub fn change(difference: Estimate, unit: Unit, better: Better) -> Self {
        let mut cell = Self::estimate(difference, unit);
        if difference.mean == f64::NEG_INFINITY {
            cell.text = "from never".into();
        } else if difference.mean > 0.0 && difference.mean.is_finite() {
            cell.text.insert(0, '+');
        }
        if difference.excludes_zero() && better != Better::Neither {
            cell.good = Some((difference.mean < 0.0) == (better == Better::Lower));
        }
        cell
    }

    pub fn verdict(text: impl Into<String>, good: bool) -> Self {
        Self { good: Some(good), ..Self::text(text) }
    }

    /// The text with its margin, as for a sentence.
    pub fn spelled(&self) -> String {
        if self.margin.is_empty() { self.text.clone() } else { format!("{} {}", self.text, self.margin) }
    }
}

fn two_digits(value: f64) -> String {
    let step = libm::pow(10.0, libm::log10(value).floor() - 1.0).min(1.0);
    rounded((value / step).round() * step)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(mean: f64, half_width: f64) -> Estimate {
        Estimate::symmetric(mean, half_width, 8)
    }

    #[test]
    fn a_margin_is_in_the_unit_of_its_mean() {
        assert_eq!(Cell::estimate(estimate(270.0, 20.0), Unit::Seconds).spelled(), "4.5 min ±0.33");
        assert_eq!(Cell::estimate(estimate(0.25, 0.0123), Unit::Share).spelled(), "25% ±1.2");
        assert_eq!(Cell::estimate(estimate(f64::INFINITY, f64::NAN), Unit::Seconds).spelled(), "never");
    }

    #[test]
    fn a_change_within_the_noise_is_no_news() {
        let news = |mean| Cell::change(estimate(mean, 2.0), Unit::Number, Better::Lower).good;
        assert_eq!([-3.0, 1.0, 3.0].map(news), [Some(true), None, Some(false)]);
    }
}
