//! Where a result goes, and in what form.

use super::command_line;
use super::progress::{Progress, cancel_flag};
use super::streams::{colour, note, print, print_with, warn};
use crate::base::text::counted;
use crate::doc::Error;
use crate::input::Scenario;
use crate::report::{Folder, Forms, Journal, TextPieces};
use crate::study::compare::Portable;
use crate::study::runner::Runner;
use std::path::{Path, PathBuf};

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
    pub fn claim(&self, study: impl FnOnce() -> Result<String, Error>) -> Result<Option<Folder>, Error> {
        self.out.as_ref().map(|path| Folder::claim(path, &study()?, self.force)).transpose()
    }

    /// Like [`Self::claim`], and writes these files at once, since --force may just have removed those that the
    /// study was read from.
    pub fn claim_with(&self, study: &str, files: &[(String, String)]) -> Result<Option<Folder>, Error> {
        let Some(mut folder) = self.claim(|| Ok(study.into()))? else { return Ok(None) };
        files.iter().try_for_each(|(name, text)| folder.write(name, text.as_bytes()))?;
        Ok(Some(folder))
    }

    /// Refuses a history that an earlier result wrote into the folder, since replacing that result would remove it.
    pub fn spare(&self, histories: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<(), Error> {
        match histories.into_iter().find(|file| self.out.as_ref().is_some_and(|out| Folder::wrote(out, file.as_ref())))
        {
            Some(file) => {
                Err(Error::at(file.as_ref().display(), 0, "is part of the result in --out; name another folder"))
            }
            None => Ok(()),
        }
    }

    /// What tells a study of this scenario from others, its histories' content too.
    pub fn identify(&self, scenario: &Scenario) -> Result<String, Error> {
        let portable = Portable::of(scenario, &[])?;
        self.spare(portable.files.values()).map(|()| portable.identity)
    }

    /// Takes the folder, if there is one, and gives a [`runner`] of at most `total` replications.
    pub fn start(
        &self,
        study: impl FnOnce() -> Result<String, Error>,
        total: Option<u64>,
    ) -> Result<(Option<Folder>, Runner), Error> {
        let mut folder = self.claim(|| Ok(study()? + &command_line()))?;
        let runner = runner(folder.as_mut(), total)?;
        Ok((folder, runner))
    }

    /// Writes the folder, if there is one, and says where the page is.
    pub fn store(&self, folder: Option<&mut Folder>, report: &impl Forms) -> Result<(), Error> {
        let Some(folder) = folder else { return Ok(()) };
        folder.store(report, self.png)?;
        note(&format!("Wrote {}", folder.path().join("report.html").display()));
        Ok(())
    }
}

/// A runner that saves into the folder and goes on from what it holds, stops on Ctrl-C, and shows a progress bar
/// until it is dropped.
pub fn runner(folder: Option<&mut Folder>, total: Option<u64>) -> Result<Runner, Error> {
    let runner = saving_runner(folder)?;
    let bar = Progress::new("runs", total);
    Ok(runner.watched(cancel_flag(), move || bar.advance(1)))
}

fn saving_runner(folder: Option<&mut Folder>) -> Result<Runner, Error> {
    let runner = folder.map_or_else(|| Ok(Runner::default()), Runner::saving_in)?;
    if runner.in_store() > 0 {
        note(&format!("Going on from {}", counted(runner.in_store(), "saved run")));
    }
    Ok(runner)
}

impl Output {
    /// Prints the result and its warnings, and writes the folder if there is one. Neither's failure costs the other.
    pub fn deliver(&self, folder: Option<&mut Folder>, report: &impl Forms) -> Result<(), Error> {
        let print_pieces =
            |mut pieces: TextPieces| print_with(|out| pieces.try_for_each(|piece| out.write_all(piece.as_bytes())));
        warn(&report.page().warnings);
        let printed = match self.format {
            Format::Table => print(&report.page().terminal(colour())),
            Format::Json => print_pieces(report.json()),
            Format::Csv => print_pieces(report.summary()),
            Format::Markdown => print(&report.page().markdown()),
        };
        self.destination.store(folder, report).and(printed)
    }

    /// Delivers the last result of a study that [`Destination::start`] began, and clears away its traces.
    pub fn conclude(&self, mut folder: Option<Folder>, report: &impl Forms) -> Result<(), Error> {
        self.deliver(folder.as_mut(), report)?;
        folder.map_or(Ok(()), |mut folder| folder.remove_stale().and_then(|()| Journal::discard(&mut folder)))
    }
}
