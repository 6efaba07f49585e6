//! `requeue-sim validate`.

use super::Answer;
use super::shared::{print, warn};
use crate::base::text::counted;
use crate::doc::{Error, ProblemKind};
use crate::input::init::Loose;
use crate::report::{envelope, json_text};
use crate::study::validate::{Findings, validate};
use std::path::PathBuf;

const EXAMPLE: &str = "Example:
  helm template dynamo ./chart | requeue-sim validate -";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// Manifests, configurations, histories, scenarios or folders of them; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The form of standard output
    #[arg(long, default_value = "table", value_parser = ["table", "json"])]
    format: String,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let Findings { errors, warnings } = match Loose::open(&args.files) {
        Ok(loose) => validate(&loose),
        // A misspelt kind stops the reading, but is an answer like any other error in an object.
        Err(Error { problems }) if problems.iter().all(|problem| problem.kind == ProblemKind::NotSupported) => {
            Findings { errors: problems, warnings: Vec::new() }
        }
        Err(error) => return Err(error),
    };
    warn(&warnings);
    if args.format == "json" {
        print(&json_text(&envelope(serde_json::json!({"errors": errors}), &warnings)))?;
    } else {
        let lines = errors.iter().map(|error| format!("{error} [{:?}]\n", error.kind));
        print(&format!(
            "{}{}, {}\n",
            lines.collect::<String>(),
            counted(errors.len(), "error"),
            counted(warnings.len(), "warning")
        ))?;
    }
    Ok(if errors.is_empty() { Answer::Yes } else { Answer::No })
}
