//! The command line: a file for each subcommand. Only this module prints, exits or handles signals.

mod calibrate;
mod completions;
mod diff;
mod examples;
mod explain;
mod init;
mod man;
mod merge;
mod pack;
mod place;
mod plan;
mod quota;
mod reading;
mod report;
mod run;
mod schema;
mod shared;
mod trace;
mod tune;
mod validate;
mod when;

use clap::{Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

/// How a command that could use its input ends.
enum Answer {
    Yes,
    /// A requirement is not met, a change is not safe, or `validate` found errors.
    No,
}

macro_rules! commands {
    ($($(#[$doc:meta])* $name:ident $module:ident,)*) => {
        #[derive(Subcommand)]
        enum Command { $($(#[$doc])* $name($module::Args),)* }

        fn execute(command: Command) -> Result<Answer, crate::doc::Error> {
            match command { $(Command::$name(args) => $module::main(args),)* }
        }
    };
}

commands! {
    /// What happens, and how do these variants compare?
    Run run,
    /// Is this change safe?
    Diff diff,
    /// What should I set?
    Tune tune,
    /// What is the cheapest cluster that meets my targets?
    Plan plan,
    /// How should I split the quota that I have between teams?
    Quota quota,
    /// How much fits under each scoring?
    Pack pack,
    /// Where do these pods go, and why?
    Place place,
    /// What happened in one replication, and why did this job wait?
    Trace trace,
    /// When will each waiting job start, and what holds it up?
    When when,
    /// What will these files really do?
    Explain explain,
    /// Is anything wrong with these files?
    Validate validate,
    /// Write a commented scenario for my files
    Init init,
    /// Write a scenario fitted to my job history
    Calibrate calibrate,
    /// Join the shards of a run
    Merge merge,
    /// Redraw a stored result in place
    Report report,
    /// List the built-in scenarios, or copy one out to edit
    Examples examples,
    /// Print a JSON Schema of scenarios, for editors
    Schema schema,
    /// Print completions for a shell
    Completions completions,
    /// Print the man page
    Man man,
}

/// Tune Kubernetes timeouts, plan capacity and compare scheduler scoring, by simulation.
#[derive(Parser)]
#[command(name = "requeue-sim", version, after_help = "Example:\n  requeue-sim run requeue-growth --out growth")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Runs the `requeue-sim` command with the process's arguments.
pub fn main() -> ExitCode {
    match execute(Cli::parse().command) {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => {
            let lines = error.problems.iter().map(|problem| format!("error: {problem}\n"));
            // With standard error closed there is nobody left to tell.
            let _ = std::io::stderr().write_all(lines.collect::<String>().as_bytes());
            ExitCode::from(2)
        }
    }
}
