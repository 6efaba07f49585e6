//! `requeue-sim report`.

use super::Answer;
use super::shared::{Format, colour, note, print};
use crate::doc::{Error, bytes};
use crate::report::Folder;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  requeue-sim report growth --png --format markdown")]
pub struct Args {
    /// A folder that --out wrote
    dir: PathBuf,
    /// Also print the stored result, in this form
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write each chart as PNG too
    #[arg(long)]
    png: bool,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let mut folder = Folder::open(&args.dir)?;
    let page = folder.page()?;
    folder.draw(&page, args.png)?;
    match args.format {
        Some(Format::Table) => print(&page.terminal(colour()))?,
        Some(Format::Markdown) => print(&page.markdown())?,
        Some(Format::Json) => print(&bytes::read_text(&args.dir.join("result.json"))?)?,
        Some(Format::Csv) => print(&bytes::read_text(&args.dir.join("summary.csv"))?)?,
        None => {}
    }
    note(&format!("Wrote {}", args.dir.join("report.html").display()));
    Ok(Answer::Yes)
}
