//! Loose files, and the scenario that they stand for.

mod autoscaling;
mod draft;
mod dump;
mod files;
mod lives;
mod pools;
mod replays;
mod roles;
mod sections;
mod workloads;

pub use draft::{Draft, duration_text, number_text};
pub use dump::{has_finished, waiting, was_run};
pub use lives::Guess;
pub use pools::{assume_for_classes, assume_pools, requests_text};
pub use replays::{Kind, Named, NamedQueues};
pub use sections::has_bearing;

use super::{BUILT_INS, Scenario};
use crate::base::text::some_of;
use crate::doc::{Error, Node, Warning, kind_of};
use crate::history::{Columns, History, Summary};
use files::File;
use std::path::PathBuf;

/// Any mix of files, folders and standard input, opened.
pub struct Loose {
    /// Of every file that is not a scenario.
    pub objects: Vec<Node>,
    pub histories: Vec<Summary>,
    /// How its tables were read.
    pub columns: Columns,
    files: Vec<File>,
    /// The scenarios among the inputs, with their names.
    written: Vec<(String, Scenario)>,
}

impl Loose {
    pub fn open(paths: &[PathBuf]) -> Result<Self, Error> {
        Self::with_columns(paths, &Columns::default())
    }

    /// `columns` applies to the tables among them.
    pub fn with_columns(paths: &[PathBuf], columns: &Columns) -> Result<Self, Error> {
        let is_built_in = |path: &&PathBuf| !path.exists() && BUILT_INS.iter().any(|pair| path.as_os_str() == pair.0);
        let (built_in, paths): (Vec<_>, Vec<_>) = paths.iter().partition(is_built_in);
        let mut files = files::open(&paths, columns)?;
        let mut written: Vec<_> =
            built_in.iter().map(|name| (name.display().to_string(), Scenario::open(name))).collect();
        for file in &mut files {
            let scenarios = file.objects.extract_if(.., |object| kind_of(object) == Some("Scenario"));
            written.extend(scenarios.map(|tree| (file.name.clone(), Scenario::from_tree(tree))));
        }
        let loose = Self {
            written: Error::all(written.into_iter().map(|(name, scenario)| Ok((name, scenario?))))?,
            objects: files.iter().flat_map(|file| file.objects.iter().cloned()).collect(),
            histories: files.iter().filter_map(|file| file.history.as_ref().map(History::summary)).collect(),
            columns: columns.clone(),
            files,
        };
        if loose.written.is_empty() && loose.histories.is_empty() && !loose.objects.iter().any(sections::has_bearing) {
            let names: Vec<String> = paths.iter().map(|path| crate::doc::bytes::name_of(path)).collect();
            let why = loose.warnings().pop().map_or(files::NOTHING.into(), |warning| warning.message);
            return Err(Error::at(some_of(&names, 3), 0, why));
        }
        Ok(loose)
    }

    /// The scenario among the inputs. Without one, what the files state, with nothing assumed: there may be no
    /// workloads or no nodes.
    pub fn scenario(&self) -> Result<Scenario, Error> {
        match &self.written[..] {
            [] => self.stated().scenario(),
            [(_, scenario)] => Ok(scenario.clone()),
            several => {
                let names: Vec<&str> = several.iter().map(|pair| pair.0.as_str()).collect();
                Err(Error::at(some_of(&names, 3), 0, "are several scenarios; give one at a time"))
            }
        }
    }

    /// Each scenario among the inputs, then the one that the other files stand for.
    pub fn scenarios(&self) -> Result<Vec<Scenario>, Error> {
        let loose = self.written.is_empty() || self.objects.iter().any(sections::has_bearing);
        let written = self.written.iter().map(|pair| Ok(pair.1.clone()));
        Error::all(written.chain(loose.then(|| self.stated().scenario())))
    }

    /// About the histories, and about objects that make pods and are passed over.
    pub fn warnings(&self) -> Vec<Warning> {
        self.histories.iter().flat_map(Summary::warnings).chain(workloads::passed_over(&self.files)).collect()
    }

    fn stated(&self) -> Draft {
        let mut draft = Draft::default();
        sections::write(&self.files, &mut draft);
        autoscaling::write_instance_types(&self.files, &mut draft);
        sections::write_running(&self.files, &mut draft);
        workloads::write_manifests(&self.files, &mut draft);
        draft
    }

    /// What `init` prints: a scenario that runs, with a figure assumed wherever the files give none.
    pub fn draft(&self) -> Result<Draft, Error> {
        if let Some((name, _)) = self.written.first() {
            return Err(Error::at(name, 0, "is a scenario already; run it, or leave it out"));
        }
        let mut draft = self.stated();
        let stated = draft.scenario()?.build()?.simulation;
        draft.heading("Paths are relative to this file, so keep it in the folder where `requeue-sim init` ran.");
        draft.heading("Replace each figure that is marked as assumed, and strike it from the list at the end.");
        draft.set(&["description"], "How do my workloads fare on this cluster?");
        draft.set(&["horizon"], "2d");
        draft.set(&["replications"], "16");
        workloads::passed_over(&self.files).into_iter().for_each(|warning| draft.admit(warning.message));
        workloads::assume_lives(&self.files, &stated, &mut draft);
        let replayed = replays::write(&self.files, &mut draft)?;
        if stated.model.nodes.is_empty() && !draft.has(&["cluster", "instanceTypes"]) {
            replayed.iter().for_each(|history| assume_pools(history, &mut draft));
            if replayed.is_none() || !stated.model.classes.is_empty() {
                pools::assume_for_classes(&stated.model.classes, &mut draft);
            }
        }
        autoscaling::assume(&stated.model, &mut draft);
        Ok(draft)
    }

    /// The cluster, scheduler and controllers that the inputs describe, without workloads or the pods that run now.
    pub fn platform(&self) -> Result<Draft, Error> {
        let mut draft = Draft::default();
        if self.written.is_empty() {
            sections::write(&self.files, &mut draft);
        } else {
            let stored = crate::doc::parse(&self.scenario()?.stored(), &crate::doc::Source::named(&self.written[0].0))?;
            let sections = stored.iter().flat_map(Node::entries);
            let wanted = sections.filter(|entry| matches!(&*entry.key, "cluster" | "scheduler" | "controllers"));
            wanted.for_each(|entry| draft.copy(&[&entry.key], &entry.node));
            let mut assumed = stored.iter().filter_map(|tree| tree.peek("assumed")).flat_map(Node::items);
            if assumed.any(|sentence| sentence.text() == Some(pools::NO_NODES)) {
                draft.admit(pools::NO_NODES);
            }
        }
        Ok(draft)
    }

    /// How many pods of services and DaemonSets hold nodes now, and are not part of [`Self::platform`].
    pub fn standing_pods(&self) -> usize {
        let has_daemon_sets = self.objects.iter().any(|object| kind_of(object) == Some("DaemonSet"));
        let stands = |object: &&Node| {
            let object = &object.transient();
            let owners = object.peek("metadata").and_then(|metadata| metadata.peek("ownerReferences"));
            let owner = owners.and_then(|owners| owners.items().first()?.peek_text("kind"));
            let stays = matches!(owner, Some("ReplicaSet" | "StatefulSet"));
            sections::is_bound(object) && (stays || (owner == Some("DaemonSet") && !has_daemon_sets))
        };
        self.objects.iter().filter(stands).count()
    }

    /// Adds a workload for each manifest, but none for the objects of a cluster's dump. Gives the names of the services.
    pub fn write_manifests(&self, draft: &mut Draft) -> Vec<String> {
        workloads::write_own_manifests(&self.files, draft)
    }

    /// Each with the path by which a scenario can name it.
    pub fn take_histories(&mut self) -> Vec<(Option<String>, History)> {
        self.files.iter_mut().filter_map(|file| Some((file.path.clone(), file.history.take()?))).collect()
    }
}
