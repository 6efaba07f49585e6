//! `requeue-sim place`.

use super::Answer;
use super::reading::Format;
use super::shared::key_and_value;
use crate::doc::Error;
use crate::input::init::Loose;
use crate::report::Page;
use crate::study::place::{Placements, behaviors, scenario};
use clap::builder::PossibleValuesParser;
use std::path::PathBuf;

const EXAMPLE: &str = "Example:
  requeue-sim place nodes.yaml pods.json new-pod.yaml scheduler-config.yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// Nodes, the pods on them, the pods to place, and a scheduler's configuration, in any order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Change a key of the scheduler or of the files, such as scheduler.gpu={policy: fgd}; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// CubeMaster's generation, for a CubeRequest; by default the one that its configuration shows
    #[arg(long, value_parser = PossibleValuesParser::new(behaviors()))]
    behavior: Option<String>,
    /// Decides the ties
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The form of standard output
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let objects = Loose::open(&args.files)?.objects;
    let placements = match Placements::of_own_requests(&objects, args.behavior.as_deref(), args.seed) {
        Some(_) if !args.set.is_empty() => {
            return Err(Error::new("--set does not apply to a CubeRequest; change its files"));
        }
        Some(placements) => placements?,
        None => Placements::of(
            &args.set.iter().try_fold(scenario(&objects)?, |scenario, (key, value)| scenario.set(key, value))?,
            args.seed,
        )?,
    };
    let (answer, sections, warnings) = (placements.answer(), placements.sections(), placements.warnings.clone());
    let page = Page { question: "Where do these pods go?".into(), answer, sections, warnings, ..Page::default() };
    args.format.show(&page, || placements.json())?;
    Ok(if placements.unplaced() == 0 { Answer::Yes } else { Answer::No })
}
