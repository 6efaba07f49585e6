//! `requeue-sim tune`.

use super::{Answer, shared};
use crate::doc::{Error, Node};
use crate::input::Scenario;
use crate::study::requirement::Requirement;
use crate::study::runner::on_threads;
use crate::study::search::{LEAST_BUDGET, Span, Tune, TuneRequest, Tuning};
use std::path::Path;
use std::sync::atomic::Ordering;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  requeue-sim tune requeue-growth --param timeInSeconds=30..3600 \\\n    \
    --minimize time_to_ready_mean_s --require 'false_requeues_per_job<=0.1' --out tuned")]
pub struct Args {
    #[command(flatten)]
    study: shared::Study,
    /// A key to tune, with a range (30s..1h) or choices (a,b,c); repeatable [default: the controllers' own]
    #[arg(long, value_name = "KEY[=LOW..HIGH]")]
    param: Vec<Span>,
    /// The goal, such as time_to_ready_mean_s or training.wait_p95_s; two goals give their trade-off [default for a
    /// service with traffic: requested_cpu_hours, with at most 0.1% of its demand unserved]
    #[arg(long, value_name = "METRIC")]
    minimize: Vec<String>,
    /// A goal that should be high, such as gpu_goodput
    #[arg(long, value_name = "METRIC")]
    maximize: Vec<String>,
    /// A target that the settings must meet, such as 'wait_p95_s<=10m'; repeatable
    #[arg(long, value_name = "TARGET")]
    require: Vec<Requirement>,
    /// The most simulations to run [default: about 1,000; more for several keys, or where a run has few jobs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(i64::from(LEAST_BUDGET)..))]
    budget: Option<u32>,
    #[command(flatten)]
    output: shared::Output,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let original = Scenario::open(&args.study.scenario)?;
    let scenario = args.study.apply(original.clone())?;
    let tune = Tune::new(TuneRequest {
        original: &original,
        scenario: &scenario,
        params: &args.param,
        minimize: &args.minimize,
        maximize: &args.maximize,
        requirements: &args.require,
        budget: args.budget,
        replications: args.study.sampling.replications,
    })?;
    spare_inputs(&args.output.destination, &original)?;
    let destination = &args.output.destination;
    let (mut folder, runner) = destination.start(|| destination.identify(&scenario), Some(tune.budget() as u64))?;
    let tuning = on_threads(args.study.sampling.threads, || tune.run(&runner));
    drop(runner);
    let saved = folder.is_some();
    let mut answer = Answer::No;
    if let Some(Tuning { mut answered, permissions }) = tuning?? {
        if let Some(folder) = &mut folder {
            permissions.into_iter().for_each(|(name, permissions)| folder.restrict(&name, permissions));
        }
        answered.report.page.command = shared::command_line();
        match shared::cancel_flag().load(Ordering::Relaxed) {
            true => args.output.deliver(folder.as_mut(), &answered.report)?,
            false => args.output.conclude(folder, &answered.report)?,
        }
        answer = if answered.requirements_met { Answer::Yes } else { Answer::No };
    }
    shared::exit_if_cancelled(shared::how_to_go_on(saved));
    Ok(answer)
}

/// The files of an earlier result may be studied again, but not into the same folder: that would replace them.
pub fn spare_inputs(destination: &shared::Destination, scenario: &Scenario) -> Result<(), Error> {
    let written = ["patched", "scenario.yaml"].map(|name| destination.out.as_ref()?.join(name).canonicalize().ok());
    written.iter().flatten().try_for_each(|target| refuse_inputs_in(target, scenario.tree()))
}

fn refuse_inputs_in(target: &Path, node: &Node) -> Result<(), Error> {
    let outermost = std::iter::successors(Some(node), |node| node.place.source.host.as_ref()).last().unwrap_or(node);
    let source = &outermost.place.source;
    if source.path.as_ref().and_then(|path| path.canonicalize().ok()).is_some_and(|path| path.starts_with(target)) {
        return Err(Error::at(&source.name, 0, "lies where --out would write; name another folder"));
    }
    includes(node).into_iter().try_for_each(|object| refuse_inputs_in(target, object))
}

/// The nearest nodes below `node` that come from another text.
fn includes(node: &Node) -> Vec<&Node> {
    let children = node.entries().iter().map(|entry| &entry.node).chain(node.items());
    let other = |child: &Node| !std::sync::Arc::ptr_eq(&child.place.source, &node.place.source);
    children.flat_map(|child| if other(child) { vec![child] } else { includes(child) }).collect()
}
