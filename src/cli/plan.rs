//! `requeue-sim plan`.

use super::{Answer, shared};
use crate::base::text::quoted;
use crate::doc::Error;
use crate::study::requirement::Requirement;
use crate::study::runner::on_threads;
use crate::study::search::{Plan, PlanRequest, Span};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  requeue-sim plan requeue-growth --require 'wait_p95_s<=10m' --growth 0%,30%,100%")]
pub struct Args {
    #[command(flatten)]
    study: shared::Study,
    /// A pool to size, with a range (1..200) or choices (8,16,32); repeatable [default: every pool that a workload can use]
    #[arg(long, value_name = "POOL.count[=LOW..HIGH]")]
    param: Vec<Span>,
    /// A target to meet with 95% confidence, such as 'wait_p95_s<=10m'; repeatable
    #[arg(long, value_name = "TARGET", required = true)]
    require: Vec<Requirement>,
    /// Answer for each of these rises in demand, such as 0%,30%,100%
    #[arg(long, value_name = "PERCENTS", value_delimiter = ',', value_parser = growth, allow_hyphen_values = true)]
    growth: Vec<f64>,
    /// Keep the cluster as it is, and find the most load that it carries
    #[arg(long, conflicts_with_all = ["param", "growth"])]
    most_load: bool,
    #[command(flatten)]
    output: shared::Output,
}

/// A bare `30` could mean 30% or 30 times, so only zero may go without its sign.
fn growth(text: &str) -> Result<f64, String> {
    let percent =
        text.trim().strip_suffix('%').or((text.trim() == "0").then_some("0")).and_then(|text| text.parse().ok());
    let usable = percent.filter(|percent: &f64| (-99.0..=100_000.0).contains(percent));
    usable
        .map(|percent| percent / 100.0)
        .ok_or_else(|| format!("{} is not a rise from -99% to 100000%; write one such as 30%", quoted(text)))
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let scenario = args.study.open()?;
    let plan = Plan::new(PlanRequest {
        scenario: &scenario,
        params: &args.param,
        requirements: &args.require,
        growth: &args.growth,
        most_load: args.most_load,
        replications: args.study.sampling.replications,
    })?;
    super::tune::spare_inputs(&args.output.destination, &scenario)?;
    let (folder, runner) = args.output.destination.start(|| args.output.destination.identify(&scenario), None)?;
    let answered = on_threads(args.study.sampling.threads, || plan.run(&runner));
    drop(runner);
    shared::exit_if_cancelled(shared::how_to_go_on(folder.is_some()));
    let mut answered = answered??;
    answered.report.page.command = shared::command_line();
    args.output.conclude(folder, &answered.report)?;
    Ok(if answered.requirements_met { Answer::Yes } else { Answer::No })
}
