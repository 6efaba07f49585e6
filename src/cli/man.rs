//! `requeue-sim man`.

use super::shared::print_with;
use super::{Answer, Cli};
use crate::doc::Error;
use clap::builder::StyledStr;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use std::io::{self, Write};

const EXIT_STATUS: &str = "0 for an answer; 1 when the answer is no (a --require is not met, or validate found \
    errors); 2 for input that cannot be used; 130 when interrupted.";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  requeue-sim man > ~/.local/share/man/man1/requeue-sim.1")]
pub struct Args {}

pub fn main(_: Args) -> Result<Answer, Error> {
    print_with(write_page)?;
    Ok(Answer::Yes)
}

/// One page that holds every subcommand, so that there is one file to install.
fn write_page(out: &mut dyn Write) -> io::Result<()> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let page = Man::new(root.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    root.get_subcommands().for_each(|command| describe(command.clone(), &mut roff));
    roff.control("SH", ["EXIT STATUS"]).text([roman(EXIT_STATUS)]);
    roff.control("SH", ["ENVIRONMENT"]).text([roman("NO_COLOR turns colour off.")]).to_writer(out)
}

fn describe(mut command: Command, roff: &mut Roff) {
    let text = |styled: Option<&StyledStr>| styled.map(ToString::to_string).unwrap_or_default();
    let usage = command.render_usage().to_string();
    roff.control("SS", [command.get_name()]).text([roman(text(command.get_long_about().or(command.get_about())))]);
    roff.control("PP", []).text([roman(usage)]);
    for argument in command.get_arguments().filter(|argument| !argument.is_hide_set() && argument.get_id() != "help") {
        let values: Vec<String> = argument.get_possible_values().iter().map(|value| value.get_name().into()).collect();
        let listed = argument.get_action().takes_values() && !values.is_empty();
        let values = if listed { format!(" ({})", values.join(", ")) } else { String::new() };
        roff.control("TP", []).text([bold(argument.to_string())]).text([roman(text(argument.get_help()) + &values)]);
    }
    roff.control("PP", []).control("nf", []).text([roman(text(command.get_after_help()))]).control("fi", []);
}
