//! `requeue-sim trace`.

use super::Answer;
use super::shared::{self, Destination, key_and_value, note, print, print_with, warn};
use crate::base::random::Key;
use crate::base::text::{quoted, suggest};
use crate::base::time::seconds;
use crate::doc::Error;
use crate::input::Scenario;
use crate::report::{Chart, Plot};
use crate::sim::{Stop, TraceEvent, Watch};
use crate::study::story::{Chronicle, line};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

const EXAMPLES: &str = "Examples:
  requeue-sim trace requeue-growth --job training-12
  requeue-sim trace requeue-growth --set horizon=14h --out trace";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A scenario file, the name of a built-in (see `examples`), or - for standard input
    scenario: PathBuf,
    /// Tell only this job's story; jobs are named WORKLOAD-0, WORKLOAD-1, ...
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Change a key of the scenario or of a file that it includes; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// Which variant to trace [default: the first]
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Which replication to trace, from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    replication: u64,
    /// In place of the scenario's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The form of standard output; json is one object a line
    #[arg(long, default_value = "table", value_parser = ["table", "json"])]
    format: String,
    #[command(flatten)]
    destination: Destination,
}

fn scenario(args: &Args) -> Result<Scenario, Error> {
    let scenario =
        args.set.iter().try_fold(Scenario::open(&args.scenario)?, |scenario, (key, value)| scenario.set(key, value))?;
    let mut variants = scenario.variants(&[])?;
    let wanted = args.variant.as_ref().unwrap_or(&variants[0].name);
    let Some(index) = variants.iter().position(|variant| variant.name == *wanted) else {
        return Err(Error::new(format!(
            "{} is no variant; {}",
            quoted(wanted),
            suggest(wanted, variants.iter().map(|variant| &*variant.name))
        )));
    };
    if variants.len() > 1 && args.variant.is_none() {
        note(&format!("Tracing the first variant, {}; --variant picks another", quoted(wanted)));
    }
    Ok(variants.swap_remove(index).scenario)
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let scenario = scenario(&args)?;
    let built = scenario.build()?;
    warn(&built.warnings);
    let mut folder = args.destination.claim(|| Ok(args.destination.identify(&scenario)? + &shared::command_line()))?;
    let (json, tells_story) = (args.format == "json", args.format != "json" && args.job.is_some());
    let (mut chronicle, mut end, mut ran) = (Chronicle::default(), seconds(built.simulation.model.horizon), Ok(()));
    let (key, unread) =
        (Key::of_replication(args.seed.unwrap_or(built.seed), args.replication), AtomicBool::new(false));
    print_with(|out| {
        let mut written = Ok(());
        let mut hear = |event: TraceEvent| {
            end = end.max(event.t_s);
            if args.job.as_ref().is_some_and(|job| *job != event.job) {
                return;
            } else if folder.is_some() || args.job.is_some() {
                chronicle.hear(&event);
            }
            if written.is_ok() && !tells_story {
                written = writeln!(out, "{}", if json { serde_json::json!(event).to_string() } else { line(&event) });
                unread.store(written.is_err() && folder.is_none(), Ordering::Relaxed);
            }
        };
        ran = built
            .simulation
            .run(key, Watch { cancel: Some(&unread), on_event: Some(&mut hear), ..Watch::default() })
            .map(drop);
        written
    })?;
    if let Err(Stop::Failed(error)) = ran {
        return Err(error);
    }
    if let Some(job) = args.job.as_ref().filter(|_| chronicle.is_empty()) {
        let firsts: Vec<String> =
            built.simulation.model.own_workloads().iter().map(|workload| format!("{workload}-0")).collect();
        return Err(Error::new(format!(
            "no job {} was submitted; {}",
            quoted(job),
            suggest(job, firsts.iter().map(String::as_str))
        )));
    }
    chronicle.close(end);
    if tells_story {
        print(&(chronicle.story().join("\n") + "\n"))?;
    }
    if let Some(folder) = &mut folder {
        let timeline = chronicle.timeline();
        folder.write("trace.perfetto.json", timeline.perfetto().as_bytes())?;
        folder.draw_charts(
            [&Chart::new("timeline", "What each job and node did", Plot::Timeline(timeline))],
            args.destination.png,
        )?;
        note(&format!("Wrote charts/timeline.svg and trace.perfetto.json in {}", folder.path().display()));
    }
    Ok(Answer::Yes)
}
