//! `requeue-sim when`.

use super::Answer;
use super::shared::{self, key_and_value};
use crate::base::text::quoted;
use crate::doc::Error;
use crate::input::Dump;
use crate::study::runner::on_threads;
use crate::study::when::{Durations, When, WhenRequest};
use std::path::PathBuf;

const EXAMPLE: &str = "Example:
  kubectl get nodes,pods,workloads,clusterqueues,localqueues,resourceflavors,cohorts -A -o json > cluster.json
  kubectl get configmap kueue-manager-config -n kueue-system -o yaml > kueue.yaml
  requeue-sim when cluster.json kueue.yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// What `kubectl get` printed, in any order; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Report only on this job, as NAME or NAMESPACE/NAME; repeatable
    #[arg(long, value_name = "NAME")]
    job: Vec<String>,
    /// When the files were saved, such as 2026-03-01T12:00:00Z [default: the latest time in them]
    #[arg(long, value_name = "TIME", value_parser = instant)]
    now: Option<i64>,
    /// The lengths that you know, with the columns job,runtime,start_up; `never` is a start that hangs
    #[arg(long, value_name = "CSV")]
    durations: Option<PathBuf>,
    /// Multiplies the rate of the jobs that are still to come; with 0 none come
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = factor)]
    arrivals: f64,
    /// Change a key of the files, such as research.nvidia.com/gpu.nominalQuota=32; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    sampling: shared::Sampling,
    #[command(flatten)]
    output: shared::Output,
}

fn instant(text: &str) -> Result<i64, String> {
    let refusal =
        |_| format!("{} is no date and time with a zone; write one such as 2026-03-01T12:00:00Z", quoted(text));
    text.parse().map(jiff::Timestamp::as_second).map_err(refusal)
}

fn factor(text: &str) -> Result<f64, String> {
    let usable = text.parse().ok().filter(|factor| (0.0..=1000.0).contains(factor));
    usable.ok_or_else(|| format!("{} is not a factor from 0 to 1000; write one such as 1.5", quoted(text)))
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let dump = Dump::open(&args.files)?;
    let durations = args.durations.as_deref().map(Durations::open).transpose()?.unwrap_or_default();
    let amend = |scenario| args.sampling.apply(&args.set, scenario);
    let when = When::new(WhenRequest {
        dump: &dump,
        now: args.now,
        durations: &durations,
        arrivals: args.arrivals,
        amend: &amend,
        is_amended: args.set.iter().any(|(key, _)| key != "ignore" && !key.ends_with("version")),
        replications: args.sampling.replications,
        jobs: &args.job,
    })?;
    args.output.destination.spare(args.files.iter().chain(&args.durations))?;
    // A later dump may replace the forecast from an earlier one.
    let folder = args.output.destination.claim(|| Ok(shared::command_line()))?;
    let runner = shared::runner(None, args.sampling.replications.map(u64::from))?;
    let report = on_threads(args.sampling.threads, || when.run(&runner));
    drop(runner);
    shared::exit_if_cancelled("");
    let mut report = report??;
    report.page.command = shared::command_line();
    args.output.conclude(folder, &report).map(|()| Answer::Yes)
}
