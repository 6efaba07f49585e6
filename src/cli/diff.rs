//! `requeue-sim diff`.

use super::Answer;
use super::shared::{Output, Sampling, command_line, key_and_value};
use crate::doc::Error;
use crate::input::Scenario;
use crate::report::Journal;
use crate::study::compare::Shard;
use crate::study::diff::Diff;
use crate::study::requirement::Requirement;
use crate::study::runner::on_threads;
use std::path::PathBuf;

const EXAMPLES: &str = "The exit status is 1 if NEW clearly loses more jobs, cannot keep up, or misses a --require.

Examples:
  requeue-sim diff main/study.yaml study.yaml --format markdown
  requeue-sim diff old.yaml new.yaml --require 'each.wait_p95_s<=baseline+10%'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The scenario as it is now: a file, the name of a built-in, or - for standard input
    old: PathBuf,
    /// The scenario with the change
    new: PathBuf,
    /// Change a key on both sides; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// A target for NEW, such as 'wait_p95_s<=10m' or 'wait_p95_s<=baseline+10%'; repeatable
    #[arg(long, value_name = "TARGET")]
    require: Vec<Requirement>,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    output: Output,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    on_threads(args.sampling.threads, || diff(&args))?
}

fn diff(args: &Args) -> Result<Answer, Error> {
    let sides = Error::all([&args.old, &args.new].map(|path| args.sampling.apply(&args.set, Scenario::open(path)?)))?;
    let diff = Diff::new(&sides[0], &sides[1], args.sampling.replications, args.require.clone(), command_line())?;
    let destination = &args.output.destination;
    let stored = destination.out.as_ref().map(|_| diff.stored()).transpose()?;
    let mut folder = None;
    if let Some(stored) = &stored {
        destination.spare(&stored.inputs)?;
        folder = destination.claim_with(&stored.identity, &stored.files)?;
    }
    let replications = super::run::replicate(&diff.study, Shard::WHOLE, folder.as_mut())?;
    let judged = diff.judge(replications);
    args.output.deliver(folder.as_mut(), &judged.report(stored.map(|stored| stored.files)))?;
    folder.as_mut().map_or(Ok(()), Journal::discard)?;
    Ok(if judged.passes() { Answer::Yes } else { Answer::No })
}
