//! `requeue-sim run`.

use super::Answer;
use super::shared::{self, Format, Output, cancel_flag, exit_if_cancelled, how_to_go_on, key_and_value};
use crate::base::text::{counted, printable, quoted};
use crate::doc::{Error, Node, Warning, parse_value};
use crate::report::{Folder, Journal, envelope, json_text};
use crate::stats::Replication;
use crate::study::compare::{Portable, Results, SCENARIO, Shard, ShardLabel, Study};
use crate::study::requirement::Requirement;
use crate::study::runner::on_threads;
use serde_json::{Value, json};

const EXAMPLES: &str = "Examples:
  requeue-sim run requeue-growth --out growth
  requeue-sim run requeue-growth --vary timeInSeconds=120,300,900 --require 'failed_share<=1%'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    study: shared::Study,
    /// Compare these values of a key; several make a grid
    #[arg(long, value_name = "KEY=A,B,C", value_parser = key_and_value)]
    vary: Vec<(String, String)>,
    /// A target such as 'wait_p95_s<=10m' or 'each.failed_share<=baseline'; repeatable. The exit status is 1 unless a
    /// variant other than the baseline meets them all
    #[arg(long, value_name = "TARGET")]
    require: Vec<Requirement>,
    #[command(flatten)]
    output: Output,
    /// Also write jobs.csv, with a row for each job of the first replication (jobs-N.csv for variant N)
    #[arg(long, requires = "out", conflicts_with = "shard")]
    jobs: bool,
    /// Run only part I of N, from 0, for `merge` to join
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,
    /// Check the study and say how many runs it takes, but run none
    #[arg(long, conflicts_with = "out")]
    dry_run: bool,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    on_threads(args.study.sampling.threads, || run(&args))?
}

fn run(args: &Args) -> Result<Answer, Error> {
    let vary = Error::all(args.vary.iter().map(|(key, list)| Ok((key.clone(), values(key, list)?))))?;
    let scenario = args.study.open()?;
    let mut study = Study::new(&scenario, &vary, args.require.clone(), shared::command_line())?;
    args.study.set.iter().for_each(|(key, _)| study.warn_if_overridden(&scenario, key));
    let portable = || Portable::of(&scenario.with_vary(&vary), &args.require);
    if args.dry_run {
        let runs = study.design.tasks().count();
        let words = format!("{}, {}", counted(study.design.variants.len(), "variant"), counted(runs, "run"));
        let json = if args.output.format == Format::Json { portable()?.json(&study.design) } else { Value::Null };
        return tell(args.output.format, &words, json, &study.design.warnings);
    }
    let destination = &args.output.destination;
    let Some(path) = &destination.out else {
        let replications = replicate(&study, Shard::WHOLE, None)?;
        return deliver(&Results::new(study.design, replications), None, &args.output, None);
    };
    let Portable { stored, identity, files, .. } = portable()?;
    destination.spare(files.values())?;
    let part = args.shard.map_or(String::new(), |shard| format!(" {shard}"));
    let files = vec![(SCENARIO.into(), stored)];
    let mut folder = destination.claim_with(&format!("{identity}{part}"), &files)?.expect("there is an --out");
    let replications = replicate(&study, args.shard.unwrap_or(Shard::WHOLE), Some(&mut folder))?;
    if let Some(shard) = args.shard {
        let label = ShardLabel::new(identity, shard, study.design);
        label.store(&mut folder, &replications)?;
        let words = format!("Wrote shard {shard} ({}) to {}", counted(replications.len(), "run"), path.display());
        let json = json!({"shard": shard.to_string(), "runs": replications.len()});
        return tell(args.output.format, &words, json, &label.design.warnings);
    }
    if args.jobs {
        write_jobs(&study, &mut folder)?;
    }
    let answer = deliver(&Results::new(study.design, replications), Some(files), &args.output, Some(&mut folder))?;
    Journal::discard(&mut folder).map(|()| answer)
}

/// Prints what is not a result, and so has no table.
fn tell(format: Format, words: &str, json: Value, warnings: &[Warning]) -> Result<Answer, Error> {
    shared::warn(warnings);
    let text = if format == Format::Json { json_text(&envelope(json, warnings)) } else { printable(words) + "\n" };
    shared::print(&text).map(|()| Answer::Yes)
}

pub(super) fn deliver(
    results: &Results,
    files: Option<Vec<(String, String)>>,
    output: &Output,
    folder: Option<&mut Folder>,
) -> Result<Answer, Error> {
    let comparison = results.comparison();
    output.deliver(folder, &results.report(&comparison, files))?;
    Ok(if comparison.requirements_met() { Answer::Yes } else { Answer::No })
}

/// The shard's replications, in order: those that the folder holds already, and the rest, saved as they complete.
pub(super) fn replicate(study: &Study, shard: Shard, folder: Option<&mut Folder>) -> Result<Vec<Replication>, Error> {
    let tasks = Vec::from_iter(shard.tasks(&study.design));
    let is_saved = folder.is_some();
    let replications = study.replicate(&tasks, &shared::runner(folder, Some(tasks.len() as u64))?);
    exit_if_cancelled(how_to_go_on(is_saved));
    replications
}

fn write_jobs(study: &Study, folder: &mut Folder) -> Result<(), Error> {
    (0..study.design.variants.len()).try_for_each(|variant| {
        let name = if variant == 0 { "jobs.csv".into() } else { format!("jobs-{variant}.csv") };
        let written = folder.write_with(&name, |file| study.write_jobs(variant, cancel_flag(), file));
        exit_if_cancelled(how_to_go_on(true));
        written
    })
}

/// The values of a `--vary`, split at the commas that are in no brackets or quotes.
fn values(key: &str, list: &str) -> Result<Vec<Node>, Error> {
    let (mut depth, mut quote) = (0usize, None);
    let parts = list.split(|c| {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            ('[' | '{', None) => depth += 1,
            (']' | '}', None) => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0 && quote.is_none()
    });
    let value = |part: &str| match part.trim() {
        "" => Err(Error::new(format!("--vary {key}: {} has an empty value; write A,B,C", quoted(list)))),
        part => parse_value(part, "--vary"),
    };
    parts.map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_a_value_do_not_split_it() {
        let found: Vec<_> = values("k", "5, {a: [1, 2]},'x,y'").unwrap().iter().map(Node::to_json).collect();
        assert_eq!(found, [json!(5), json!({"a": [1, 2]}), json!("x,y")]);
        assert!(values("k", "1,,2").is_err());
    }
}
