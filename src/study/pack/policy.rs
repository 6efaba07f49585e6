//! From a policy's name or file to a scheduler.

use super::inputs::Inputs;
use crate::api::SchedulerSetup;
use crate::base::text::suggest;
use crate::doc::{self, Error, Node, Reader, Warning, parse_value};
use crate::input::open_objects;
use crate::model::GPU;
use crate::policy::scorer::{ByScorer, Scorer};
use crate::policy::ties::TieRule;
use crate::systems;
use std::path::Path;
use std::sync::Arc;

pub enum Policy {
    /// A built-in one, or a file.
    Named,
    Own(Arc<dyn Scorer>),
}

pub struct Entrant {
    pub scheduler: Box<dyn SchedulerSetup>,
    /// The configuration that it was made from, if any.
    pub config: String,
}

/// The policies that are compared unless others are named: those of the first scheduler that has any.
pub fn policies() -> impl Iterator<Item = &'static str> {
    systems::schedulers()
        .map(|(_, entry)| entry.policies)
        .find(|names| !names.is_empty())
        .into_iter()
        .flatten()
        .copied()
}

impl Policy {
    pub fn entrant(
        &self,
        name: &str,
        inputs: &Inputs,
        ties: Option<TieRule>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Entrant, Error> {
        if let Self::Own(scorer) = self {
            let setup =
                ByScorer::new(name, scorer.clone(), &inputs.model, inputs.typical(), ties.unwrap_or(TieRule::Fixed));
            return Ok(Entrant { scheduler: Box::new(setup), config: String::new() });
        }
        let (key, value) = match systems::scheduler_named(name) {
            Some(key) => (key, parse_value(name, "--policy")?),
            None => configuration(name).map(|(key, config)| (key, config.list([config.clone()])))?,
        };
        let ties = ties
            .map(|ties| parse_value(if ties == TieRule::Fixed { "fixed" } else { "random" }, "--ties"))
            .transpose()?;
        let config = value.is_list().then(|| ("config", value.clone()));
        let chosen = if value.is_list() { parse_value(key, "--policy")? } else { value.clone() };
        let section = value.map(config.into_iter().chain(ties.map(|ties| ("ties", ties))));
        let (tree, reader) = (value.map([("use", chosen), (key, section)]), Reader::default());
        let scheduler =
            systems::read_schedulers(&reader.read(&tree), &inputs.model, &[], &|| inputs.typical()).setups.remove(0);
        if inputs.resource == GPU && !scheduler.knows_gpus() {
            return Err(Error::at(
                name,
                0,
                format!("is for {key}, which knows no GPUs; give it pods that ask for none"),
            ));
        } else if scheduler.oversells() {
            let message = format!(
                "{name} fills a node to its quota times its overcommit ratio; allocation counts only what fits, and \
                 oversold_cpu_share the rest"
            );
            warnings.push(Warning::new("oversold", message));
        }
        warnings.extend(reader.result()?);
        Ok(Entrant { scheduler, config: value.to_json().to_string() })
    }
}

/// A scheduler's configuration in a file, with that scheduler's key.
fn configuration(path: &str) -> Result<(&'static str, Node), Error> {
    if !Path::new(path).exists() {
        return Err(Error::at(
            path,
            0,
            format!("is neither a policy nor a file; {}", suggest(path, systems::SCHEDULER_NAMES.iter().copied())),
        ));
    }
    let mut objects = Vec::new();
    doc::read(Path::new(path))?.iter().try_for_each(|document| open_objects(document, &mut objects))?;
    let found = objects.into_iter().find_map(|object| Some((systems::scheduler_configured_by(&object)?, object)));
    found.ok_or_else(|| Error::at(path, 0, "holds no configuration of a scheduler that is simulated"))
}
