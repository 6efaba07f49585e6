//! A chart as PNG, drawn from its SVG with a built-in font so that it is the same on every machine.

use crate::doc::Error;
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree};

/// Pixels for each unit of the SVG.
const SCALE: f32 = 2.0;

struct DejaVu;

impl FontResolver for DejaVu {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(dejavu::sans::regular(), 0))
    }
}

pub fn from_svg(svg: &str) -> Result<Vec<u8>, Error> {
    let refuse = |why: &dyn std::fmt::Display| Error::new(format!("a chart cannot be drawn as PNG: {why}"));
    let resolvers = Resolvers { font: &DejaVu, ..Resolvers::default() };
    let tree = Tree::from_str(svg, &Options::default(), &resolvers).map_err(|error| refuse(&error))?;
    let [width, height] = [tree.size().width(), tree.size().height()].map(|side| (side * SCALE) as u32);
    let mut pixels = Pixmap::new(width, height).ok_or_else(|| refuse(&"it is too large"))?;
    resvg::render(&tree, Transform::from_scale(SCALE, SCALE), &mut pixels.as_mut());
    pixels.encode_png().map_err(|error| refuse(&error))
}
