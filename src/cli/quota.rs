//! `requeue-sim quota`.

use super::{Answer, shared};
use crate::doc::Error;
use crate::input::Scenario;
use crate::study::requirement::Requirement;
use crate::study::runner::on_threads;
use crate::study::search::{QuotaRequest, QuotaStudy, Tuning};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  requeue-sim quota team-quotas --require 'each.wait_p95_s<=1h' --out split")]
pub struct Args {
    #[command(flatten)]
    study: shared::Study,
    /// A target to meet with 95% confidence, such as 'each.wait_p95_s<=1h' or 'QUEUE.wait_mean_s<=5m'; repeatable
    #[arg(long, value_name = "TARGET", required = true)]
    require: Vec<Requirement>,
    #[command(flatten)]
    output: shared::Output,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let original = Scenario::open(&args.study.scenario)?;
    let scenario = args.study.apply(original.clone())?;
    let study = QuotaStudy::new(QuotaRequest {
        original: &original,
        scenario: &scenario,
        requirements: &args.require,
        replications: args.study.sampling.replications,
    })?;
    let destination = &args.output.destination;
    super::tune::spare_inputs(destination, &original)?;
    let (mut folder, runner) = destination.start(|| destination.identify(&scenario), None)?;
    let split = on_threads(args.study.sampling.threads, || study.run(&runner));
    drop(runner);
    shared::exit_if_cancelled(shared::how_to_go_on(folder.is_some()));
    let Tuning { mut answered, permissions } = split??;
    if let Some(folder) = &mut folder {
        permissions.into_iter().for_each(|(name, permissions)| folder.restrict(&name, permissions));
    }
    answered.report.page.command = shared::command_line();
    args.output.conclude(folder, &answered.report)?;
    Ok(if answered.requirements_met { Answer::Yes } else { Answer::No })
}
