//! `requeue-sim place`.

use super::Answer;
use crate::doc::Error;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> Result<Answer, Error> {
    Err(Error::new("this command is not built yet"))
}
