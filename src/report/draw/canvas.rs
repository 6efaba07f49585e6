//! The title, the legend and the strokes that every chart is made of. Positions are in pixels.

use crate::base::text::printable;
use crate::report::wrapped;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use unicode_width::UnicodeWidthChar;

// page.css replaces these three, and white, in dark mode.
pub const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
pub const FAINT: RGBColor = RGBColor(0x59, 0x63, 0x6e);
pub const RULE: RGBColor = RGBColor(0xdd, 0xe1, 0xe6);

pub const EDGE: i32 = 10;
pub const LINE: i32 = 18;
/// The width of an average letter of a title.
const TITLE_LETTER: i32 = 8;

pub type Pixel = (i32, i32);

/// Okabe and Ito's colour-blind-safe set, with grey for its black so that it shows on a dark page.
pub fn colour(index: usize) -> RGBColor {
    const COLOURS: [u32; 8] = [0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0x999999, 0xf0e442];
    let [_, red, green, blue] = COLOURS[index % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

/// About the width in DejaVu Sans, which is wider than most fonts that a reader may have.
pub fn width_of(text: &str) -> i32 {
    let width = |letter: char| match letter {
        'i' | 'j' | 'l' | ' ' | '.' | ',' | ':' | '\'' => 4,
        'f' | 'r' | 't' | '-' | '/' | '(' | ')' => 5,
        'm' | 'M' | 'W' | '%' | '@' | '…' => 12,
        'w' | 'A'..='Z' | '=' | '+' | '±' | '<' | '>' | '&' | '#' => 10,
        _ if letter.width() == Some(2) => 14,
        _ => 8,
    };
    text.chars().take(10_000).map(width).sum()
}

/// The text, without its middle if it is wider than `room`: names tend to differ at their ends.
pub fn fitted(text: &str, room: i32) -> String {
    let letters: Vec<char> = printable(text).chars().collect();
    let keeping = |kept: usize| -> String {
        let gap = (kept < letters.len()).then_some(&'…');
        letters[..kept / 2].iter().chain(gap).chain(&letters[letters.len() - kept.div_ceil(2)..]).collect()
    };
    (0..=letters.len().min(200)).rev().map(keeping).find(|text| width_of(text) <= room).unwrap_or_default()
}

/// A chart whose height is not yet known.
pub struct Sheet {
    pub width: i32,
    /// Where the title and the legend end.
    pub top: i32,
    title: Vec<String>,
    legend: Vec<(Pixel, RGBColor, String)>,
}

impl Sheet {
    pub fn new(title: &str, width: i32) -> Self {
        let title = wrapped(title, ((width - 2 * EDGE) / TITLE_LETTER) as usize);
        Self { width, top: EDGE + title.len() as i32 * LINE + 8, title, legend: Vec::new() }
    }

    pub fn with_legend(mut self, entries: impl IntoIterator<Item = (RGBColor, impl AsRef<str>)>) -> Self {
        let mut x = self.width;
        for (colour, name) in entries {
            let name = fitted(name.as_ref(), self.width - 2 * EDGE - 16);
            if x + 16 + width_of(&name) > self.width - EDGE {
                (x, self.top) = (EDGE, self.top + LINE);
            }
            let next = x + 30 + width_of(&name);
            self.legend.push(((x, self.top - LINE / 2 - 4), colour, name));
            x = next;
        }
        self
    }

    /// The SVG, with what `body` draws between `top` and `bottom`.
    pub fn draw(&self, bottom: i32, body: impl FnOnce(&Canvas)) -> String {
        let mut svg = String::new();
        let size = (self.width as u32, (bottom + EDGE) as u32);
        let canvas = Canvas(SVGBackend::with_string(&mut svg, size).into_drawing_area());
        canvas.block((0, 0), (self.width, bottom + EDGE), WHITE.into());
        for (line, text) in (0..).zip(&self.title) {
            let style = font(14.0, INK, HPos::Left);
            canvas.write(text, (EDGE, EDGE + LINE / 2 + line * LINE), &style);
        }
        for &((x, y), colour, ref name) in &self.legend {
            canvas.block((x, y - 5), (x + 11, y + 6), colour.into());
            canvas.text(name, (x + 16, y), HPos::Left, INK);
        }
        body(&canvas);
        drop(canvas);
        // These are SVG's defaults, and a fifth of the file.
        dashed(svg.replace(" opacity=\"1\"", "").replace(" stroke=\"none\"", ""))
    }
}

/// Gives each line after the first its own dashes, so that one shows through another.
/// Plotters would write every dash as an element.
fn dashed(svg: String) -> String {
    let patterns = (1..8).zip(["8 3", "3 3", "10 3 2 3", "5 5"].into_iter().cycle());
    patterns.fold(svg, |svg, (index, pattern)| {
        let RGBColor(red, green, blue) = colour(index);
        let line = format!("stroke=\"#{red:02X}{green:02X}{blue:02X}\" stroke-width=\"2\"");
        svg.replace(&line, &format!("{line} stroke-dasharray=\"{pattern}\""))
    })
}

fn font(size: f64, colour: RGBColor, anchor: HPos) -> TextStyle<'static> {
    // Plotters divides sizes by 1.24.
    ("sans-serif", size * 1.24).into_font().color(&colour).pos(Pos::new(anchor, VPos::Center))
}

pub struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

const IN_MEMORY: &str = "drawing into a string cannot fail";

impl Canvas<'_> {
    fn write(&self, text: &str, at: Pixel, style: &TextStyle) {
        self.0.draw_text(&printable(text), style, at).expect(IN_MEMORY);
    }

    pub fn text(&self, text: &str, at: Pixel, anchor: HPos, colour: RGBColor) {
        self.write(text, at, &font(12.0, colour, anchor));
    }

    pub fn block(&self, from: Pixel, to: Pixel, colour: RGBAColor) {
        self.0.draw(&Rectangle::new([from, to], colour.filled())).expect(IN_MEMORY);
    }

    pub fn path(&self, points: impl Into<Vec<Pixel>>, colour: RGBColor, width: u32) {
        self.0.draw(&PathElement::new(points.into(), colour.stroke_width(width))).expect(IN_MEMORY);
    }

    pub fn dashes(&self, from: Pixel, to: Pixel) {
        let line = plotters::element::DashedPathElement::new([from, to], 5, 4, FAINT.stroke_width(1));
        self.0.draw(&line).expect(IN_MEMORY);
    }

    pub fn shape(&self, corners: Vec<Pixel>, colour: RGBAColor) {
        self.0.draw(&Polygon::new(corners, colour.filled())).expect(IN_MEMORY);
    }

    pub fn dot(&self, at: Pixel, radius: u32, colour: RGBColor) {
        self.0.draw(&Circle::new(at, radius, colour.filled())).expect(IN_MEMORY);
    }
}
