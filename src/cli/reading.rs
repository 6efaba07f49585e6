//! The output of the commands that only read files: a page for people, or JSON.

use super::shared::{colour, print, warn};
use crate::doc::Error;
use crate::report::{Page, envelope, json_text};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Markdown,
}

impl Format {
    pub fn show(self, page: &Page, json: impl FnOnce() -> serde_json::Value) -> Result<(), Error> {
        let printed = print(&match self {
            Self::Table => page.terminal(colour()),
            Self::Json => json_text(&envelope(json(), &page.warnings)),
            Self::Markdown => page.markdown(),
        });
        warn(&page.warnings);
        printed
    }
}
