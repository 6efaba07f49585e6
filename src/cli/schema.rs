//! `requeue-sim schema`.

use super::{Answer, shared};
use crate::doc::Error;

#[derive(clap::Args)]
#[command(after_help = "Example:
  requeue-sim schema > scenario.schema.json
and, as the first line of a scenario:
  # yaml-language-server: $schema=scenario.schema.json")]
pub struct Args {}

pub fn main(_: Args) -> Result<Answer, Error> {
    shared::print(&format!("{:#}\n", crate::input::schema::schema()?))?;
    Ok(Answer::Yes)
}
