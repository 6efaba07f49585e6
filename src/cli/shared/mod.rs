//! What the subcommands share: groups of flags, the terminal, and the delivery of a result.

mod flags;
mod output;
mod progress;
mod streams;

pub use flags::{Sampling, Study, command_line, key_and_value};
pub use output::{Destination, Format, Output, runner};
pub use progress::{cancel_flag, exit_if_cancelled, how_to_go_on};
pub use streams::{colour, note, print, print_with, warn};
