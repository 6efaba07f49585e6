//! Results as people and programs read them.
//!
//! A study describes its result as a [`Report`]: JSON and CSV for programs, and a [`Page`] of plain data for people.
//! Each way to show a page is a file here, and each escapes all text itself, so that a study never has to.

mod chart;
mod draw;
mod folder;
mod forms;
mod html;
mod journal;
mod json;
mod markdown;
mod measured;
mod page;
mod png;
mod rows;
mod terminal;
mod timeline;

pub use chart::{Chart, ChartAxis, Figure, Mark, Plot, Series};
pub use folder::Folder;
pub use forms::{Forms, TextPieces, VariantsReport};
pub use journal::Journal;
pub use json::{envelope, figure_json, json_text};
pub use measured::{Measured, common_key, variants_json};
pub use page::{Block, Cell, Page, Section, Table};
pub use rows::{runs_csv, summary_csv};
pub use timeline::{Lane, Timeline, TimelineSpan};

/// A finished result in every form.
pub struct Report {
    /// `result.json`, without the schema and the page's warnings and finding, which are added to it.
    pub json: serde_json::Value,
    pub page: Page,
    /// `summary.csv`.
    pub summary: String,
    /// Further files of the result folder, as path and content: `runs.csv`, `scenario.yaml`, `patched/job.yaml`.
    pub files: Vec<(String, String)>,
}

impl Report {
    pub fn json_text(&self) -> String {
        forms::result_json(self.json.clone(), &self.page)
    }
}

/// A paragraph on one line, with nothing in it that steers a terminal.
fn prose(text: &str) -> String {
    crate::base::text::printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Lines of at most `width` columns, broken at spaces. A longer word has a line to itself.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&prose(text), options).lines().map(String::from).collect()
}

/// The lines of a file or a command, with nothing in them that steers a terminal.
fn code_lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| crate::base::text::printable(&line.replace('\t', "    ")))
}
