//! `requeue-sim completions`.

use super::shared::print_with;
use super::{Answer, Cli};
use crate::doc::Error;
use clap::CommandFactory;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  requeue-sim completions bash > ~/.local/share/bash-completion/completions/requeue-sim"
)]
pub struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    // The generator panics if it cannot write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "requeue-sim", &mut script);
    print_with(|out| out.write_all(&script))?;
    Ok(Answer::Yes)
}
