//! `requeue-sim pack`.

use super::Answer;
use super::shared::{Output, Sampling, command_line, exit_if_cancelled, how_to_go_on};
use crate::doc::Error;
use crate::study::pack::{Packing, policies};
use crate::study::runner::on_threads;
use std::path::PathBuf;

const EXAMPLE: &str = "Example:
  requeue-sim pack nodes.json pods.json --policy least-allocated,fgd,my-scheduler.yaml --out packing";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// `kubectl get nodes` as YAML or JSON, or a node list of Alibaba's 2023 GPU trace
    nodes: PathBuf,
    /// `kubectl get pods -A` as YAML or JSON, or a pod list of that trace
    pods: PathBuf,
    /// Schedulers and policies, such as kube, volcano, kai or fgd, or their configuration files; the first is the baseline
    #[arg(long, value_name = "P,Q", value_delimiter = ',', default_values_t = policies().map(String::from))]
    policy: Vec<String>,
    /// What the pods ask for in all, as a multiple of the GPUs (of the CPU, with no GPUs)
    #[arg(long, default_value_t = 1.3)]
    demand: f64,
    /// Break ties afresh for each pod, as kube-scheduler does, or in one order for a whole run, as the FGD paper does
    #[arg(long, default_value = "random", value_parser = ["random", "fixed"])]
    ties: String,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    output: Output,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let mut packing =
        args.policy.iter().fold(Packing::open(&args.nodes, &args.pods)?, |packing, policy| packing.policy(policy));
    packing = packing
        .demand(args.demand)
        .replications(args.sampling.replications.unwrap_or(10))
        .seed(args.sampling.seed.unwrap_or(1));
    if args.ties == "fixed" {
        packing = packing.fixed_ties();
    }
    let contest = packing.prepare()?;
    let (folder, runner) = args.output.destination.start(|| Ok(contest.identity()), Some(contest.runs()))?;
    let packed = on_threads(args.sampling.threads, || contest.run(&runner))?;
    drop(runner);
    exit_if_cancelled(how_to_go_on(folder.is_some()));
    args.output.conclude(folder, &packed?.report(command_line())).map(|()| Answer::Yes)
}
