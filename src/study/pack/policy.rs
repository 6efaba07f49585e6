//! From a policy's name or file to a scheduler.

use super::inputs::Inputs;
use crate::base::text::suggest;
use crate::doc::{self, Error, Reader, Warning, kind_of, open_objects, parse_value};
use crate::model::GPU;
use crate::scheduler::gpu::{self, Gpu, Scorer};
use crate::scheduler::{self, Scheduler, TieRule};
use std::path::Path;
use std::sync::Arc;

pub enum Policy {
    /// A built-in one, or a file.
    Named,
    Own(Arc<dyn Scorer>),
}

pub struct Entrant {
    pub scheduler: Box<dyn Scheduler>,
    /// The configuration that it was made from, if any.
    pub config: String,
}

impl Policy {
    pub fn entrant(
        &self,
        name: &str,
        inputs: &Inputs,
        ties: Option<TieRule>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Entrant, Error> {
        let scorer = if let Self::Own(scorer) = self { Some(scorer.clone()) } else { gpu::built_in(name) };
        if let Some(scorer) = scorer {
            let scheduler =
                Box::new(Gpu::new(name, scorer, &inputs.model, inputs.typical(), ties.unwrap_or(TieRule::Fixed)));
            return Ok(Entrant { scheduler, config: String::new() });
        }
        if let Some(scheduler) = gpu::of_strategy(name, &inputs.model, ties.unwrap_or(TieRule::Random)) {
            return Ok(Entrant { scheduler, config: String::new() });
        }
        if !Path::new(name).exists() {
            return Err(Error::at(
                name,
                0,
                format!("is neither a policy nor a file; {}", suggest(name, gpu::POLICIES)),
            ));
        }
        let mut objects = Vec::new();
        doc::read(Path::new(name))?.iter().try_for_each(|document| open_objects(document, &mut objects))?;
        let keys = [("KubeSchedulerConfiguration", "kube"), ("CubeMaster", "cubemaster")];
        let found =
            objects.iter().find_map(|object| Some((object, keys.iter().find(|key| Some(key.0) == kind_of(object))?.1)));
        let Some((config, key)) = found else {
            return Err(Error::at(name, 0, "holds no configuration of kube-scheduler or CubeMaster"));
        };
        if key == "cubemaster" && inputs.resource == GPU {
            return Err(Error::at(name, 0, "is CubeMaster's, which knows no GPUs; give it pods that ask for none"));
        } else if key == "cubemaster" {
            let message = format!(
                "{name} fills a node to its quota times its overcommit ratio; allocation counts only what fits, and oversold_cpu_share the rest"
            );
            warnings.push(Warning::new("oversold", message));
        }
        let ties = parse_value(if ties == Some(TieRule::Fixed) { "fixed" } else { "random" }, "--ties")?;
        let (tree, reader) = (
            config.map([(key, config.map([("config", config.list([config.clone()])), ("ties", ties)]))]),
            Reader::default(),
        );
        let scheduler = scheduler::read(&reader.read(&tree), &inputs.model);
        warnings.extend(reader.result()?);
        Ok(Entrant { scheduler, config: config.to_json().to_string() })
    }
}
