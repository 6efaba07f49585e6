//! Charts with a named row for each category.

use super::canvas::{Canvas, EDGE, FAINT, INK, LINE, RULE, Sheet, colour, fitted, width_of};
use super::scale::{AXIS_HEIGHT, Scale};
use crate::report::chart::{ChartAxis, Figure, Mark};
use crate::report::page::Cell;
use crate::report::timeline::{Lane, Timeline};
use crate::stats::{Estimate, Unit};
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

/// The lanes of one group that a timeline shows.
const MOST_LANES: usize = 40;

/// Where the rows are. Names that are too long to stand beside their rows stand above them.
struct Layout {
    names: Vec<String>,
    above: bool,
    left: i32,
    top: i32,
    height: i32,
}

impl Layout {
    fn new(sheet: &Sheet, names: impl IntoIterator<Item: AsRef<str>>, height: i32) -> Self {
        let names: Vec<String> = names.into_iter().map(|name| fitted(name.as_ref(), sheet.width - 2 * EDGE)).collect();
        let widest = names.iter().map(|name| width_of(name)).max().unwrap_or(0);
        let above = widest > sheet.width * 2 / 5;
        Self { names, above, left: EDGE + if above { 6 } else { widest + 12 }, top: sheet.top, height }
    }

    fn pitch(&self) -> i32 {
        self.height + if self.above { LINE } else { 0 }
    }

    fn middle(&self, row: usize) -> i32 {
        self.top + (row as i32 + 1) * self.pitch() - self.height / 2
    }

    fn bottom(&self) -> i32 {
        self.top + self.names.len() as i32 * self.pitch()
    }

    fn draw_names(&self, canvas: &Canvas) {
        for (row, name) in self.names.iter().enumerate() {
            let lift = if self.above { self.height / 2 + 6 } else { 0 };
            canvas.text(name, (EDGE, self.middle(row) - lift), HPos::Left, INK);
        }
    }
}

fn cell(figure: Figure, unit: Unit) -> Cell {
    Cell::estimate(Estimate { mean: figure.mean, below: figure.below, above: figure.above, count: 0 }, unit)
}

pub fn intervals(sheet: Sheet, axis: &ChartAxis, rows: &[(String, Figure)], marks: &[Mark]) -> String {
    let marks: Vec<_> = marks.iter().map(|(Mark::X(value, label) | Mark::Y(value, label))| (*value, label)).collect();
    let mut layout = Layout::new(&sheet, rows.iter().map(|row| &row.0), 24);
    layout.top += if marks.is_empty() { 0 } else { LINE };
    let shown = |figure: Figure| match figure.mean {
        f64::NEG_INFINITY => "from never".into(),
        mean => axis.unit.show(mean),
    };
    let texts: Vec<String> = rows.iter().map(|row| shown(row.1)).collect();
    let right = sheet.width - EDGE - 14 - texts.iter().map(|text| width_of(text)).max().unwrap_or(0);
    let figures: Vec<Figure> = rows.iter().map(|row| row.1).collect();
    let scale = Scale::of_figures(axis, &figures, marks.iter().map(|mark| mark.0), [layout.left, right]);
    sheet.draw(layout.bottom() + AXIS_HEIGHT, |canvas| {
        scale.draw_below(canvas, [layout.top, layout.bottom()], sheet.width);
        for &(value, label) in &marks {
            let (x, label) = (scale.at(value), fitted(label, sheet.width / 2));
            canvas.dashes((x, layout.top), (x, layout.bottom()));
            let half = width_of(&label) / 2;
            canvas.text(&label, (x.min(sheet.width - half).max(half + EDGE), layout.top - 9), HPos::Center, FAINT);
        }
        layout.draw_names(canvas);
        for (row, ((_, figure), text)) in rows.iter().zip(&texts).enumerate() {
            let y = layout.middle(row);
            canvas.text(text, (sheet.width - EDGE, y), HPos::Right, INK);
            if figure.mean.is_finite() {
                canvas.path(figure.ends().map(|end| (scale.at(end), y)), colour(0), 3);
                canvas.dot((scale.at(figure.mean), y), 5, colour(0));
            }
        }
    })
}

pub fn stacked(sheet: Sheet, axis: &ChartAxis, parts: &[String], rows: &[(String, Vec<Figure>)]) -> String {
    let size = |figure: &Figure| if figure.mean.is_finite() { figure.mean.max(0.0) } else { 0.0 };
    let used = |part: usize| rows.iter().any(|row| row.1.get(part).is_some_and(|figure| size(figure) > 0.0));
    let legend = parts.iter().enumerate().filter(|part| used(part.0)).map(|(part, name)| (colour(part), name));
    let sheet = sheet.with_legend(legend);
    let layout = Layout::new(&sheet, rows.iter().map(|row| &row.0), 24);
    let totals = || rows.iter().map(|row| row.1.iter().map(size).sum());
    let texts: Vec<String> = totals().map(|total| axis.unit.show(total)).collect();
    let right = sheet.width - EDGE - 14 - texts.iter().map(|text| width_of(text)).max().unwrap_or(0);
    let scale = Scale::new(axis, totals().chain([0.0]), [layout.left, right]);
    sheet.draw(layout.bottom() + AXIS_HEIGHT, |canvas| {
        scale.draw_below(canvas, [layout.top, layout.bottom()], sheet.width);
        layout.draw_names(canvas);
        for (row, (_, figures)) in rows.iter().enumerate() {
            let (y, mut sum) = (layout.middle(row), 0.0);
            canvas.text(&texts[row], (sheet.width - EDGE, y), HPos::Right, INK);
            for (part, figure) in figures.iter().enumerate() {
                let from = scale.at(sum);
                sum += size(figure);
                canvas.block((from, y - 8), (scale.at(sum), y + 8), colour(part).into());
            }
        }
    })
}

/// From pale to dark blue, so that lightness alone tells the order.
fn shade(share: f64) -> RGBColor {
    let between = |pale: f64, dark: f64| (pale + share * (dark - pale)) as u8;
    RGBColor(between(230.0, 8.0), between(241.0, 69.0), between(250.0, 130.0))
}

pub fn heat(
    sheet: Sheet,
    [x, y]: [&str; 2],
    axis: &ChartAxis,
    columns: &[String],
    rows: &[(String, Vec<Figure>)],
) -> String {
    let means = || rows.iter().flat_map(|row| &row.1).map(|figure| figure.mean);
    let scale = Scale::new(axis, means(), [0, 1]);
    let fill = |mean: f64| if mean.is_finite() { shade(scale.share(mean)) } else { colour(1) };
    let finite = || means().filter(|mean| mean.is_finite());
    let nearest = |share: f64| finite().min_by_key(|&mean| ((scale.share(mean) - share).abs() * 1e9) as u64);
    let mut keys = vec![finite().reduce(f64::min), nearest(0.33), nearest(0.67), finite().reduce(f64::max)];
    keys.push(means().find(|mean| mean.is_infinite()));
    keys.dedup();
    let sheet = sheet.with_legend(keys.into_iter().flatten().map(|mean| (fill(mean), axis.unit.show(mean))));
    let mut layout = Layout::new(&sheet, rows.iter().map(|row| &row.0), if rows.len() > 12 { 20 } else { 38 });
    layout.top += LINE;
    let (room, count) = (sheet.width - EDGE - layout.left, columns.len().max(1) as i32);
    let edge = |column: usize| layout.left + column as i32 * room / count;
    let widest = columns.iter().map(|name| width_of(name)).max().unwrap_or(0).min(70);
    let fits = |cell: Cell| width_of(&cell.text).max(width_of(&cell.margin)) <= room / count;
    let labelled = rows.iter().flat_map(|row| &row.1).all(|&figure| fits(cell(figure, axis.unit)));
    let every = ((widest + 6) * count / room + 1) as usize;
    sheet.draw(layout.bottom() + AXIS_HEIGHT, |canvas| {
        canvas.text(&fitted(y, sheet.width - 2 * EDGE), (EDGE, sheet.top + 8), HPos::Left, INK);
        canvas.text(&fitted(x, room), (layout.left + room / 2, layout.bottom() + 14 + LINE), HPos::Center, INK);
        layout.draw_names(canvas);
        for (column, name) in columns.iter().enumerate().step_by(every) {
            let at = ((edge(column) + edge(column + 1)) / 2, layout.bottom() + 12);
            canvas.text(&fitted(name, every as i32 * room / count), at, HPos::Center, INK);
        }
        for (row, (_, figures)) in rows.iter().enumerate() {
            for (column, &figure) in figures.iter().enumerate().filter(|(_, figure)| !figure.mean.is_nan()) {
                let tile = [edge(column), edge(column + 1) - 1, layout.middle(row), layout.height];
                draw_tile(canvas, tile, fill(figure.mean), labelled.then(|| cell(figure, axis.unit)));
            }
        }
    })
}

fn draw_tile(canvas: &Canvas, [left, right, middle, height]: [i32; 4], fill: RGBColor, cell: Option<Cell>) {
    canvas.block((left, middle - height / 2), (right, middle + height / 2 - 1), fill.into());
    // Not the page's own white and ink, which dark mode swaps.
    let ink = if fill.1 < 140 { RGBColor(254, 254, 254) } else { RGBColor(0, 0, 0) };
    let centre = (left + right) / 2;
    let Some(cell) = cell else { return };
    let lift = if height >= 2 * LINE && !cell.margin.is_empty() { 7 } else { 0 };
    canvas.text(&cell.text, (centre, middle - lift), HPos::Center, ink);
    if lift > 0 {
        canvas.text(&cell.margin, (centre, middle + lift), HPos::Center, ink);
    }
}

pub fn timeline(sheet: Sheet, timeline: &Timeline) -> String {
    let mut rows: Vec<(String, Option<&Lane>)> = Vec::new();
    for lanes in timeline.groups() {
        let cut = if lanes.len() > MOST_LANES { format!(", {MOST_LANES} of {}", lanes.len()) } else { String::new() };
        rows.push((format!("{}{cut}:", lanes[0].group), None));
        rows.extend(lanes.iter().take(MOST_LANES).map(|lane| (lane.name.clone(), Some(lane))));
    }
    let spans = || rows.iter().filter_map(|row| row.1).flat_map(|lane| &lane.spans);
    let mut states: Vec<&str> = Vec::new();
    for span in spans() {
        if !states.contains(&span.state.as_str()) {
            states.push(&span.state);
        }
    }
    let sheet = sheet.with_legend(states.iter().enumerate().map(|(index, state)| (colour(index), state)));
    let (layout, axis) =
        (Layout::new(&sheet, rows.iter().map(|row| &row.0), LINE), ChartAxis::new("time", Unit::Seconds));
    // Where later jobs are left out, so is the time in which only they ran.
    let last_of = |lanes: &[Lane]| lanes.iter().flat_map(|lane| &lane.spans).map(|span| span.end_s).reduce(f64::max);
    let end = timeline.groups().next().and_then(|lanes| last_of(lanes.get(..=MOST_LANES)?)).unwrap_or(f64::MAX);
    let times = spans().flat_map(|span| [span.start_s, span.end_s].map(|time| time.min(end)));
    let scale = Scale::new(&axis, times, [layout.left, sheet.width - 2 * EDGE]);
    sheet.draw(layout.bottom() + AXIS_HEIGHT, |canvas| {
        scale.draw_below(canvas, [layout.top, layout.bottom()], sheet.width);
        layout.draw_names(canvas);
        for (row, (_, lane)) in rows.iter().enumerate() {
            let y = layout.middle(row);
            match lane {
                Some(lane) => draw_lane(canvas, lane, &scale, y, &states),
                None => canvas.path(scale.pixels.map(|x| (x, y)), RULE, 2),
            }
        }
    })
}

fn draw_lane(canvas: &Canvas, lane: &Lane, scale: &Scale, middle: i32, states: &[&str]) {
    const HEIGHT: usize = 14;
    let tracks = lane.tracks();
    let edge = |track: usize| middle - HEIGHT as i32 / 2 + (track * HEIGHT / tracks.len()) as i32;
    // Of tracks thinner than a pixel, and of spans within one, a single one is drawn.
    for (index, track) in tracks.iter().enumerate().filter(|(index, _)| edge(index + 1) > edge(*index)) {
        let mut drawn = i32::MIN;
        for span in track.iter().filter(|span| scale.share(span.start_s) < 1.0) {
            let from = scale.at(span.start_s);
            let to = scale.at(span.end_s).max(from + 1);
            if to > drawn {
                let state = states.iter().position(|state| *state == span.state).unwrap_or(0);
                canvas.block((from, edge(index)), (to, edge(index + 1)), colour(state).into());
                drawn = to;
            }
        }
    }
}
