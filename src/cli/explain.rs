//! `requeue-sim explain`.

use super::Answer;
use super::reading::Format;
use super::shared::key_and_value;
use crate::base::text::counted;
use crate::doc::{Error, Warning};
use crate::input::init::Loose;
use crate::report::{Block, Page, Section};
use crate::study::explain;
use serde_json::json;
use std::path::PathBuf;

const EXAMPLE: &str = "Example:
  requeue-sim explain appwrapper.yaml kueue-manager-config.yaml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// Manifests, configurations, histories, scenarios or folders of them; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Change a key first, such as mcad.behavior=shipped; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// The form of standard output
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

pub fn main(args: Args) -> Result<Answer, Error> {
    let loose = Loose::open(&args.files)?;
    let mut json = json!({"workloads": {}, "controllers": {}, "histories": loose.histories});
    let mut page = Page { question: "What will these files do?".into(), ..Page::default() };
    for scenario in loose.scenarios()? {
        let scenario = args.set.iter().try_fold(scenario, |scenario, (key, value)| scenario.set(key, value))?;
        let built = scenario.build()?;
        explain::add_json(&built.simulation, &mut json);
        page.sections.extend(explain::sections(&built.simulation, scenario.tree().peek("scheduler").is_some()));
        page.warnings.extend(built.warnings);
    }
    for history in &loose.histories {
        page.sections.push(Section::new("History", [Block::Code(history.lines().join("\n"))]).everywhere());
    }
    page.warnings.extend(loose.warnings());
    page.warnings = Warning::distinct(page.warnings);
    page.answer = match (page.warnings.len(), page.sections.is_empty()) {
        (0, true) => "They are valid, and do nothing by themselves; add a workload to see what they do to it.".into(),
        (0, false) => "No traps were found.".into(),
        (warnings, _) => format!("See the {}.", counted(warnings, "warning")),
    };
    args.format.show(&page, || json).map(|()| Answer::Yes)
}
