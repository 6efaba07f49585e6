//! `requeue-sim init`.

use super::{Answer, shared};
use crate::doc::Error;
use crate::input::init::Loose;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "Example:
  kubectl get nodes -o yaml > nodes.yaml
  requeue-sim init job.yaml nodes.yaml > study.yaml
  requeue-sim run study.yaml")]
pub struct Args {
    /// Manifests, node and pod lists, configurations and histories: files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let loose = Loose::open(&args.files)?;
    let draft = loose.draft()?;
    let mut warnings = draft.scenario()?.build()?.warnings;
    warnings.extend(loose.warnings());
    shared::warn(&warnings);
    shared::print(&draft.text())?;
    Ok(Answer::Yes)
}
