//! Flags that mean the same in every command.

use crate::base::text::quoted;
use crate::doc::Error;
use crate::input::Scenario;
use clap::builder::RangedU64ValueParser;
use std::path::PathBuf;

/// A scenario with the changes that the command line makes to it.
#[derive(clap::Args)]
pub struct Study {
    /// A scenario file, the name of a built-in (see `examples`), or - for standard input
    pub scenario: PathBuf,
    /// Change a key of the scenario or of a file that it includes; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    #[command(flatten)]
    pub sampling: Sampling,
}

impl Study {
    pub fn open(&self) -> Result<Scenario, Error> {
        self.apply(Scenario::open(&self.scenario)?)
    }

    /// Makes the changes of `--set`, `--replications` and `--seed`.
    pub fn apply(&self, scenario: Scenario) -> Result<Scenario, Error> {
        self.sampling.apply(&self.set, scenario)
    }
}

#[derive(clap::Args)]
pub struct Sampling {
    /// How many independent runs each figure rests on
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub replications: Option<u32>,
    /// The same seed gives the same result; different seeds share no replication
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub seed: Option<u64>,
    /// How many replications run at once; it does not change the result [default: one for each core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    pub threads: Option<usize>,
}

impl Sampling {
    /// Makes the changes of `set`, `--replications` and `--seed`.
    pub fn apply(&self, set: &[(String, String)], scenario: Scenario) -> Result<Scenario, Error> {
        let numbers = [("replications", self.replications.map(u64::from)), ("seed", self.seed)];
        let numbers = numbers.into_iter().filter_map(|(key, number)| Some((key.into(), number?.to_string())));
        let mut changes = set.iter().cloned().chain(numbers);
        changes.try_fold(scenario, |scenario, (key, value)| scenario.set(&key, &value))
    }
}

/// Reads the `KEY=VALUE` of a flag.
pub fn key_and_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.into())),
        _ => Err(format!("{} is not a key and a value; write them as in timeInSeconds=300", quoted(text))),
    }
}

/// This process's command for a POSIX shell, without the flags that leave the result as it is.
pub fn command_line() -> String {
    repeatable(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()))
}

fn repeatable(mut words: impl Iterator<Item = String>) -> String {
    let mut line = String::from("requeue-sim");
    while let Some(word) = words.next() {
        match word.split('=').next().unwrap_or_default() {
            "--threads" | "--out" | "--format" | "--shard" if !word.contains('=') => drop(words.next()),
            "--threads" | "--out" | "--format" | "--shard" | "--force" | "--png" | "--dry-run" => {}
            _ => line.extend([" ", &shell_word(&word)]),
        }
    }
    line
}

fn shell_word(word: &str) -> String {
    // The library would also quote a `=` or a `,`, which most of our flags have.
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./=,:+%@".contains(c);
    if word.chars().all(plain) && !word.is_empty() && !word.starts_with('=') {
        return word.into();
    }
    shlex::try_quote(word).expect("an argument holds no NUL").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_repeated_command_is_quoted_and_keeps_only_what_decides_the_result() {
        let words = ["run", "it's.yaml", "--threads", "2", "--out=x", "--force", "--require", "cost<=$(x)", "--seed=3"];
        let line = repeatable(words.into_iter().map(String::from));
        assert_eq!(line, r#"requeue-sim run "it's.yaml" --require 'cost<=$(x)' --seed=3"#);
    }
}
