//! `requeue-sim merge`.

use super::Answer;
use super::shared::Output;
use crate::doc::Error;
use crate::study::compare::{Results, SCENARIO, merge};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "Example:
  requeue-sim run requeue-growth --shard 0/2 --out part0
  requeue-sim run requeue-growth --shard 1/2 --out part1
  requeue-sim merge part0 part1 --out growth")]
pub struct Args {
    /// The folders of all the shards, in any order
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let merged = merge(&args.shards)?;
    let mut folder = args.output.destination.claim(|| Ok(merged.label.study.clone()))?;
    let files = folder.is_some().then(|| vec![(SCENARIO.into(), merged.scenario)]);
    super::run::deliver(&Results::new(merged.label.design, merged.replications), files, &args.output, folder.as_mut())
}
