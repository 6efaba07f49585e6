//! Where a result goes, and in what form.

use super::streams::{colour, note, print, warn};
use crate::doc::Error;
use crate::report::{Folder, Report};
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Markdown,
}

#[derive(clap::Args)]
pub struct Output {
    /// The form of standard output; markdown suits a pull request
    #[arg(long, value_enum, default_value = "table")]
    pub format: Format,
    #[command(flatten)]
    pub destination: Destination,
}

#[derive(clap::Args)]
pub struct Destination {
    /// Write the result, its charts and report.html into this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write into the folder even if it holds another study or other files
    #[arg(long, requires = "out")]
    pub force: bool,
    /// Write each chart as PNG too
    #[arg(long, requires = "out")]
    pub png: bool,
}

impl Destination {
    /// Takes the `--out` folder, if there is one: after the input is checked, and before the long work.
    /// `study` is any text that differs whenever the result would.
    pub fn claim(&self, study: impl FnOnce() -> String) -> Result<Option<Folder>, Error> {
        self.out.as_ref().map(|path| Folder::claim(path, &study(), self.force)).transpose()
    }

    /// Writes the folder, if there is one, and says where the page is.
    pub fn store(&self, folder: Option<&mut Folder>, report: &Report) -> Result<(), Error> {
        let Some(folder) = folder else { return Ok(()) };
        folder.store(report, self.png)?;
        note(&format!("Wrote {}", folder.path().join("report.html").display()));
        Ok(())
    }
}

impl Output {
    /// Prints the result and its warnings, and writes the folder if there is one. Neither's failure costs the other.
    pub fn deliver(&self, folder: Option<&mut Folder>, report: &Report) -> Result<(), Error> {
        warn(&report.page.warnings);
        let printed = match self.format {
            Format::Table => print(&report.page.terminal(colour())),
            Format::Json => print(&report.json_text()),
            Format::Csv => print(&report.summary),
            Format::Markdown => print(&report.page.markdown()),
        };
        self.destination.store(folder, report).and(printed)
    }
}
