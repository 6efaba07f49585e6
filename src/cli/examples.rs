//! `requeue-sim examples`.

use super::Answer;
use super::shared::{colour, print};
use crate::base::text::{quoted, suggest};
use crate::doc::{self, Error, Source};
use crate::input::BUILT_INS;
use crate::report::{Cell, Table};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  requeue-sim examples requeue-growth > study.yaml")]
pub struct Args {
    /// The built-in to print; without it, all are listed
    name: Option<String>,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    match args.name {
        Some(name) => print(text_of(&name)?)?,
        None => print(&list()?.terminal(colour()))?,
    }
    Ok(Answer::Yes)
}

fn text_of(name: &str) -> Result<&'static str, Error> {
    let advice = || suggest(name, BUILT_INS.iter().map(|built_in| built_in.0));
    let found = BUILT_INS.iter().find(|built_in| built_in.0 == name).map(|built_in| built_in.1);
    found.ok_or_else(|| Error::new(format!("{} is not a built-in scenario; {}", quoted(name), advice())))
}

fn list() -> Result<Table, Error> {
    let row = |&(name, text): &(&str, &str)| {
        let documents = doc::parse(text, &Source::named(name))?;
        let description = documents.first().and_then(|scenario| scenario.peek_text("description"));
        Ok(vec![Cell::text(name), Cell::text(description.unwrap_or_default().trim())])
    };
    Ok(Table::new(["name", "question"], Error::all(BUILT_INS.iter().map(row))?))
}
