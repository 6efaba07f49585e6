//! From values to pixels, with ticks that are round in a unit that suits the values.

use super::canvas::{Canvas, EDGE, FAINT, INK, LINE, RULE, fitted, width_of};
use crate::base::text::{grouped, time_unit};
use crate::report::chart::{ChartAxis, Figure};
use crate::stats::Unit;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::style::text_anchor::HPos;

/// The height of the ticks and the label under a chart.
pub const AXIS_HEIGHT: i32 = 2 * LINE + 4;

pub struct Scale<'a> {
    axis: &'a ChartAxis,
    low: f64,
    high: f64,
    /// Where `low` and `high` are drawn.
    pub pixels: [i32; 2],
}

impl<'a> Scale<'a> {
    /// A scale that holds every finite value.
    pub fn new(axis: &'a ChartAxis, values: impl IntoIterator<Item = f64>, pixels: [i32; 2]) -> Self {
        let shown = values.into_iter().filter(|&value| value.is_finite() && (!axis.log || value > 1e-9));
        let (low, high) = shown.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (1.0, 1.0) } else { (low, high) };
        let size = low.abs().max(high.abs());
        let (low, high) = match high - low {
            _ if !axis.log && low > 0.0 && low < high / 10.0 && high > 1e-9 => (0.0, high),
            range if range > 1e-6 * size && range > 1e-9 => (low, high),
            _ if size < 1e-9 => (0.0, 1.0),
            _ => (low - size / 10.0, high + size / 10.0),
        };
        Self { axis, low, high, pixels }
    }

    /// A scale with room for the figures and their intervals, and for `others`.
    pub fn of_figures(
        axis: &'a ChartAxis,
        figures: &[Figure],
        others: impl Iterator<Item = f64>,
        pixels: [i32; 2],
    ) -> Self {
        // An interval that reaches below zero does not make a wait or a share negative.
        let floor = if figures.iter().any(|figure| figure.mean < 0.0) { f64::MIN } else { 0.0 };
        let least = |figure: &Figure| if axis.log { figure.mean / 2.0 } else { floor };
        let finite = figures.iter().filter(|figure| figure.mean.is_finite());
        let ends = finite.flat_map(|figure| figure.ends().map(|end| end.max(least(figure))));
        Self::new(axis, ends.chain(others), pixels).padded()
    }

    /// With a little room beyond the values, except beyond zero.
    fn padded(self) -> Self {
        if self.axis.log {
            return Self { low: self.low / 1.5, high: self.high * 1.2, ..self };
        }
        let room = (self.high - self.low) / 25.0;
        let low = if self.low >= 0.0 { (self.low - room).max(0.0) } else { self.low - room };
        Self { low, high: self.high + room, ..self }
    }

    /// Whether a value of zero is drawn at the end of a logarithmic scale.
    pub fn hides_zero(&self, figures: &[Figure]) -> bool {
        self.axis.log && figures.iter().any(|figure| figure.mean <= 0.0)
    }

    /// How far along the scale the value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.axis.log { libm::log(value) } else { value };
        (warp(value.clamp(self.low, self.high)) - warp(self.low)) / (warp(self.high) - warp(self.low))
    }

    pub fn at(&self, value: f64) -> i32 {
        self.pixels[0] + (self.share(value) * f64::from(self.pixels[1] - self.pixels[0])).round() as i32
    }

    /// The unit of the ticks, and its size.
    fn unit(&self) -> (&'static str, f64) {
        match self.axis.unit {
            Unit::Seconds if !self.axis.log => time_unit(self.high.abs().max(self.low.abs())),
            Unit::Share => ("%", 0.01),
            _ => ("", 1.0),
        }
    }

    pub fn label(&self) -> String {
        let notes = [self.unit().0, if self.axis.log { "log scale" } else { "" }];
        let notes: Vec<&str> = notes.into_iter().filter(|note| !note.is_empty()).collect();
        if notes.is_empty() { self.axis.label.clone() } else { format!("{} ({})", self.axis.label, notes.join(", ")) }
    }

    /// Positions and texts, about `spacing` pixels apart or more.
    pub fn ticks(&self, spacing: i32) -> Vec<(i32, String)> {
        let (most, size) = (((self.pixels[1] - self.pixels[0]).abs() / spacing).max(3) as usize, self.unit().1);
        let mut values = if self.axis.log { self.round_logarithms() } else { Vec::new() };
        if values.len() < 2 {
            let round = RangedCoordf64::from(self.low / size..self.high / size).key_points(most + 2);
            values = round.into_iter().map(|value| value * size).collect();
        }
        let text = |value: f64| match self.axis.unit {
            Unit::Seconds if self.axis.log => Unit::Seconds.show(value),
            _ => exact(value / size),
        };
        let mut ticks: Vec<_> = values.into_iter().map(|value| (self.at(value), text(value))).collect();
        ticks.dedup_by(|next, kept| (next.0 - kept.0).abs() < spacing * 2 / 3);
        ticks
    }

    fn round_logarithms(&self) -> Vec<f64> {
        const SPANS: [f64; 15] =
            [0.01, 0.1, 1.0, 3.0, 10.0, 30.0, 60.0, 180.0, 600.0, 1800.0, 3600.0, 10_800.0, 43_200.0, 172_800.0, 864e3];
        let steps: &[f64] = if self.high > 300.0 * self.low { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let tens = (-9..19).flat_map(|power| steps.iter().map(move |step| step * libm::pow(10.0, power.into())));
        let round: Vec<f64> = if self.axis.unit == Unit::Seconds { SPANS.to_vec() } else { tens.collect() };
        round.into_iter().filter(|value| (self.low..=self.high).contains(value)).collect()
    }

    /// Draws it as the horizontal axis of a chart `width` wide, with its grid between `top` and `bottom`.
    pub fn draw_below(&self, canvas: &Canvas, [top, bottom]: [i32; 2], width: i32) {
        for (x, text) in self.ticks(70) {
            canvas.path([(x, top), (x, bottom + 3)], RULE, 1);
            canvas.text(&text, (x.min(width - width_of(&text) / 2), bottom + 13), HPos::Center, FAINT);
        }
        canvas.path([(self.pixels[0], bottom), (self.pixels[1], bottom)], FAINT, 1);
        let label = fitted(&self.label(), width - 2 * EDGE);
        let middle = ((self.pixels[0] + self.pixels[1]) / 2).min(width - EDGE - width_of(&label) / 2);
        canvas.text(&label, (middle.max(EDGE + width_of(&label) / 2), bottom + 14 + LINE), HPos::Center, INK);
    }
}

/// A tick's value with all its digits, since neighbours may differ only in the last.
fn exact(value: f64) -> String {
    let digits = format!("{:.9}", value.abs());
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let fraction = fraction[..fraction.len().min(12usize.saturating_sub(whole.len()))].trim_end_matches('0');
    let whole = whole.parse().map_or(whole.into(), grouped);
    let sign = if value < -1e-10 { "-" } else { "" };
    format!("{sign}{whole}{}{fraction}", if fraction.is_empty() { "" } else { "." })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_in_the_unit_shown() {
        let axis = ChartAxis::new("wait", Unit::Seconds);
        let scale = Scale::new(&axis, [0.0, 1800.0, f64::INFINITY], [0, 300]);
        assert_eq!(scale.label(), "wait (min)");
        assert_eq!(
            scale.ticks(100),
            [(0, "0"), (100, "10"), (200, "20"), (300, "30")].map(|(x, t)| (x, t.to_string()))
        );
    }
}
