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

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

/// How a command that could use its input ends.
enum Answer {
    Yes,
    /// A requirement is not met, a change is not safe, or `validate` found errors.
    No,
}

macro_rules! commands {
    ($($heading:literal { $($(#[$doc:meta])* $name:ident $module:ident,)* })*) => {
        #[derive(Subcommand)]
        enum Command { $($($(#[$doc])* $name($module::Args),)*)* }

        /// The headings of `--help`, each with its commands.
        const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($module)),*])),*];

        fn execute(command: Command) -> Result<Answer, crate::doc::Error> {
            match command { $($(Command::$name(args) => $module::main(args),)*)* }
        }
    };
}

commands! {
    "How do I start from my own cluster?" {
        /// Write a commented scenario for my files
        Init init,
        /// Write a scenario fitted to my job history, pods and events
        Calibrate calibrate,
        /// List the built-in scenarios, or copy one out to edit
        Examples examples,
    }
    "Which settings should I use?" {
        /// What happens, and how do these variants compare?
        Run run,
        /// What should I set this timeout, backoff or boost to?
        Tune tune,
        /// Is this change safe?
        Diff diff,
    }
    "How much capacity do I need?" {
        /// What is the cheapest cluster that meets my targets?
        Plan plan,
        /// How should I split the quota that I have between teams?
        Quota quota,
        /// How much fits under each scheduler scoring?
        Pack pack,
    }
    "What will my cluster do, and why?" {
        /// What will these files really do?
        Explain explain,
        /// Is anything wrong with these files?
        Validate validate,
        /// When will each waiting job start, and what holds it up?
        When when,
        /// Where do these pods go, and why?
        Place place,
        /// What happened in one replication, and why did this job wait?
        Trace trace,
    }
    "Results and set-up:" {
        /// Join the shards of a run
        Merge merge,
        /// Redraw a stored result in place
        Report report,
        /// Print a JSON Schema of scenarios, for editors
        Schema schema,
        /// Print completions for a shell
        Completions completions,
        /// Print the man page
        Man man,
    }
}

const EXAMPLE: &str = "Example:
  requeue-sim run requeue-growth --out growth

`requeue-sim COMMAND --help` gives a command's flags and an example.";

/// Tune Kubernetes timeouts, plan capacity and compare scheduler scoring, by simulation.
#[derive(Parser)]
#[command(name = "requeue-sim", version, after_help = EXAMPLE)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The layout of `--help`. Clap's own puts all commands under one heading.
fn help_template(root: &clap::Command) -> String {
    let (header, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let width = root.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let mut text = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        text += &format!("\n{header}{heading}{header:#}\n");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            text += &format!("  {literal}{:width$}{literal:#}  {about}\n", command.get_name());
        }
    }
    text + &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}")
}

fn parse_arguments() -> Cli {
    let root = Cli::command();
    let template = help_template(&root);
    Cli::from_arg_matches(&root.help_template(template).get_matches()).unwrap_or_else(|error| error.exit())
}

/// Runs the `requeue-sim` command with the process's arguments.
pub fn main() -> ExitCode {
    match execute(parse_arguments().command) {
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
