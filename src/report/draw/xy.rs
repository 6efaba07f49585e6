//! Charts with two numeric axes.

use super::canvas::{Canvas, EDGE, FAINT, INK, LINE, Pixel, RULE, Sheet, colour, fitted, width_of};
use super::scale::{AXIS_HEIGHT, Scale};
use crate::report::chart::{ChartAxis, Figure, Mark, Series};
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, RGBColor};

/// A point in pixels, with the ends of its interval.
pub struct Placed {
    at: Pixel,
    low: Pixel,
    high: Pixel,
}

/// Draws a stretch of a series in which every value is finite.
type Stroke = fn(&Canvas, &[Placed], RGBColor);

pub fn line(canvas: &Canvas, points: &[Placed], colour: RGBColor) {
    if points.len() == 1 {
        return dots(canvas, points, colour);
    }
    if points.iter().any(|point| point.low != point.high) {
        let band = points.iter().map(|point| point.low).chain(points.iter().rev().map(|point| point.high));
        canvas.shape(band.collect(), colour.mix(0.18));
    }
    canvas.path(points.iter().map(|point| point.at).collect::<Vec<_>>(), colour, 2);
    if points.len() <= 20 {
        points.iter().for_each(|point| canvas.dot(point.at, 3, colour));
    }
}

pub fn dots(canvas: &Canvas, points: &[Placed], colour: RGBColor) {
    for point in points {
        canvas.path([point.low, point.high], colour, 1);
        canvas.dot(point.at, 4, colour);
    }
}

pub fn plot(sheet: Sheet, [x, y]: [&ChartAxis; 2], series: &[Series], marks: &[Mark], stroke: Stroke) -> String {
    let named = series.iter().enumerate().filter(|(_, series)| !series.name.is_empty());
    let sheet = sheet.with_legend(named.map(|(index, series)| (colour(index), &series.name)));
    let points = || series.iter().flat_map(|series| &series.points);
    let marked = |on_x: bool| {
        marks.iter().filter_map(move |mark| match *mark {
            Mark::X(value, _) => on_x.then_some(value),
            Mark::Y(value, _) => (!on_x).then_some(value),
        })
    };
    let top = sheet.top + LINE + 8;
    let bottom = top + (sheet.width / 3).max(190);
    let figures: Vec<Figure> = points().map(|point| point.1).collect();
    let y = Scale::of_figures(y, &figures, marked(false), [bottom, top]);
    let ticks = y.ticks(36);
    let left = EDGE + 8 + ticks.iter().map(|tick| width_of(&tick.1)).max().unwrap_or(0);
    let right = sheet.width - 2 * EDGE;
    let x = Scale::new(x, points().map(|point| point.0).chain(marked(true)), [left + 6, right]);
    let never = if figures.iter().any(|figure| figure.mean == f64::INFINITY) { "; ▲ never" } else { "" };
    let zero = if y.hides_zero(&figures) { "; 0 is on the axis" } else { "" };
    sheet.draw(bottom + AXIS_HEIGHT, |canvas| {
        canvas.text(&fitted(&(y.label() + never + zero), right), (EDGE, sheet.top + 8), HPos::Left, INK);
        for (height, text) in &ticks {
            canvas.path([(left, *height), (right, *height)], RULE, 1);
            canvas.text(text, (left - 5, *height), HPos::Right, FAINT);
        }
        x.draw_below(canvas, [top, bottom], sheet.width);
        for (index, series) in series.iter().enumerate() {
            draw_series(canvas, [&x, &y], &series.points, colour(index), stroke);
        }
        marks.iter().for_each(|mark| draw_mark(canvas, [&x, &y], mark));
    })
}

fn draw_series(canvas: &Canvas, [x, y]: [&Scale; 2], points: &[(f64, Figure)], colour: RGBColor, stroke: Stroke) {
    let place = |&(value, figure): &(f64, Figure)| {
        let [low, high] = figure.ends().map(|end| (x.at(value), y.at(end)));
        Placed { at: (x.at(value), y.at(figure.mean)), low, high }
    };
    for stretch in points.split(|point| !point.1.mean.is_finite()).filter(|stretch| !stretch.is_empty()) {
        stroke(canvas, &stretch.iter().map(place).collect::<Vec<_>>(), colour);
    }
    for point in points.iter().filter(|point| point.1.mean == f64::INFINITY) {
        let (x, y) = (x.at(point.0), y.pixels[1]);
        canvas.shape(vec![(x - 5, y + 2), (x + 5, y + 2), (x, y - 7)], colour.into());
    }
}

fn draw_mark(canvas: &Canvas, [x, y]: [&Scale; 2], mark: &Mark) {
    let ([left, right], [bottom, top]) = (x.pixels, y.pixels);
    match mark {
        Mark::X(value, label) => {
            let at = x.at(*value);
            canvas.dashes((at, top), (at, bottom));
            let (anchor, gap, room) =
                if at - left > right - at { (HPos::Right, -5, at - left) } else { (HPos::Left, 5, right - at) };
            canvas.text(&fitted(label, room), (at + gap, top + 8), anchor, FAINT);
        }
        Mark::Y(value, label) => {
            let at = y.at(*value);
            canvas.dashes((left, at), (right, at));
            canvas.text(&fitted(label, right - left), (right, at - 9), HPos::Right, FAINT);
        }
    }
}
