//! `requeue-sim calibrate`.

use super::{Answer, shared};
use crate::doc::Error;
use crate::history::Columns;
use crate::input::init::Loose;
use crate::study::calibrate::Calibration;
use crate::study::runner::on_threads;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "Example:
  requeue-sim calibrate jobs.psv nodes.yaml --out check > fitted.yaml
  requeue-sim calibrate job.yaml cluster.json events.json metrics.txt > job-study.yaml
  requeue-sim calibrate jobs.csv --column submitted=queued_at --column 'runtime=took in m' > fitted.yaml")]
pub struct Args {
    /// Histories, pods, events and metrics; the cluster that they are from (a node list and configurations, or a
    /// scenario); and any manifest whose start-up they should measure
    #[arg(required = true, value_name = "HISTORY")]
    files: Vec<PathBuf>,
    /// Which column of a table holds what: submitted, started, ready, ended, wait, runtime, pods, cpu, memory, gpus,
    /// id, workload, queue or state. header=A,B,C names the columns of a table that has no header. Repeatable
    #[arg(long, value_name = "KEY=NAME", value_parser = shared::key_and_value)]
    column: Vec<(String, String)>,
    #[command(flatten)]
    sampling: shared::Sampling,
    #[command(flatten)]
    destination: shared::Destination,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let mut columns = Columns::default();
    for (key, name) in &args.column {
        columns.set(key, name).map_err(|why| Error::at("--column", 0, why))?;
    }
    let calibration = Calibration::fit(Loose::with_columns(&args.files, &columns)?)?;
    args.destination.spare(&args.files)?;
    let (mut folder, runner) = args.destination.start(|| calibration.identity(), None)?;
    let shared::Sampling { replications, seed, threads } = args.sampling;
    let tested = on_threads(threads, || calibration.test(replications, seed.unwrap_or(1), &runner))?;
    drop(runner);
    shared::exit_if_cancelled(shared::how_to_go_on(folder.is_some()));
    let (scenario, mut report) = tested?;
    report.page.command = shared::command_line();
    shared::warn(&report.page.warnings);
    shared::note(&report.page.answer);
    let printed = shared::print(&scenario);
    args.destination.store(folder.as_mut(), &report).and(printed)?;
    Ok(Answer::Yes)
}
