//! Controllers: small state machines that watch jobs and say what to do with them.
//!
//! A job's controllers are layers, in the order of [`CONTROLLERS`]. The job is offered to the outermost, which lets
//! it pass to the next when it sees fit; past the last, its pods are made. A layer that requeues the job holds it
//! again, and the layers inside hear that it was withdrawn. A controller has no clock, queue or file: it hears
//! [`News`], reads the [`World`], and gives [`Order`]s.

mod appwrapper;
mod boost;
mod dynamo;
mod grove;
mod kueue;
mod line;
mod mcad;
mod nvca;
mod owner;
mod protocol;
mod retry;

pub use protocol::{Cause, Controller, Loss, News, Order, Orders};

use crate::base::random::Key;
use crate::base::time::Time;
use crate::doc::Field;
use crate::model::{Model, PodSet};

type Read = fn(&mut Context) -> Option<Box<dyn Setup>>;

/// Outermost first: the key under a scenario's `controllers`, if it has one, and the reader.
const CONTROLLERS: &[(&str, Read)] = &[
    ("nvca", nvca::read),
    ("kueue", kueue::read),
    ("mcad", mcad::read),
    ("appwrapper", appwrapper::read),
    ("dynamo", dynamo::read),
    ("", grove::read),
    ("", retry::read),
    ("", owner::read),
    ("cpuBoost", boost::read),
];

/// A controller's settings, shared by all replications.
pub trait Setup: Send + Sync {
    /// What traces and explanations call it.
    fn name(&self) -> &'static str;

    fn governs(&self, workload: usize) -> bool;

    /// Whether it decides what becomes of a job whose own objects have failed.
    fn mends(&self, _workload: usize) -> bool {
        false
    }

    /// How many of a job's pods it wants, if that can be fewer than all.
    fn min_available(&self, _workload: usize) -> Option<u32> {
        None
    }

    /// The setting by which it admits jobs, if that does not follow the cluster's size.
    fn fixed_capacity(&self) -> Option<&'static str> {
        None
    }

    /// None if all its work was done on the model.
    fn start<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>>;

    /// The timers that run for a job of this workload.
    fn timers(&self, model: &Model, workload: usize) -> Vec<Timer>;

    /// What it will do to a workload's jobs, or with none to any job, in sentences.
    fn describe(&self, _model: &Model, _workload: Option<usize>) -> Vec<String> {
        Vec::new()
    }

    /// Its settings for programs to read.
    fn settings(&self) -> serde_json::Value {
        serde_json::json!({})
    }
}

/// A deadline as `explain` shows it.
#[derive(Clone, Debug)]
pub struct Timer {
    pub key: &'static str,
    pub after: Time,
    /// It may act up to this much later.
    pub late: Time,
    pub watches: Watches,
    /// What follows.
    pub then: String,
}

/// What must happen before a timer ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watches {
    /// From dispatch, pods must exist, be bound, be in the phase Running, be Ready, or really be up.
    Created,
    Scheduled,
    Running,
    Ready,
    Up,
    /// From binding, a pod must be in the phase Running; or once it is, Ready; or else free of errors.
    Initialized,
    Started,
    Errors,
    /// From a container's start, its application must be up.
    Boot,
    /// From binding; it ends whatever the pod does.
    Nothing,
    /// From dispatch, the job must have completed.
    Completed,
    /// From the loss of a pod, it must be made good.
    Recovery,
    /// From when a pod's phase is Failed, which takes `restartPolicy: Never`. It ends whatever the job does.
    Failure,
    /// From the start of a step in preparing a model cache, that step must be over.
    Cache,
}

/// What a controller reads, and the model that it may amend.
pub struct Context<'c, 'a> {
    pub controllers: &'c Field<'a>,
    pub workloads: &'c [Source<'a>],
    pub model: &'c mut Model,
}

/// Where a workload is written.
pub struct Source<'a> {
    pub field: Field<'a>,
    /// The workload objects of its manifest.
    pub objects: Vec<Field<'a>>,
}

impl<'a> Source<'a> {
    fn object(&self, kinds: &[&str]) -> Option<&Field<'a>> {
        self.objects.iter().find(|object| kinds.contains(&object.kind()))
    }
}

impl<'a> Context<'_, 'a> {
    /// A controller's section, if it is listed or `needed`. Its keys must be among `keys`.
    fn section(&self, name: &'static str, needed: bool, keys: &[&str]) -> Option<Field<'a>> {
        let field = self.controllers.get(name);
        field.only(keys);
        (needed || field.is_written()).then_some(field)
    }

    /// The pod sets of a workload's first class.
    fn sets(&self, workload: usize) -> &[PodSet] {
        self.model.classes[self.model.classes_of(workload)].first().map_or(&[], |class| &class.sets)
    }

    fn all_sets_mut(&mut self, workload: usize) -> impl Iterator<Item = &mut PodSet> {
        let classes = self.model.classes_of(workload);
        self.model.classes[classes].iter_mut().flat_map(|class| &mut class.sets)
    }

    /// Warns of a listed controller that has nothing to do.
    fn warn_if_idle<T>(&self, section: &Field, governed: &[Option<T>], needs: &str) {
        if !governed.is_empty() && governed.iter().all(Option::is_none) {
            section.warn("unused", format!("acts on no workload; it needs {needs}"));
        }
    }
}

/// The controllers that are on, outermost first.
pub fn read(context: &mut Context) -> Vec<Box<dyn Setup>> {
    context
        .controllers
        .only(&CONTROLLERS.iter().map(|entry| entry.0).filter(|key| !key.is_empty()).collect::<Vec<_>>());
    for source in context.workloads {
        for second in source.objects.iter().filter(|object| object.kind() == "AppWrapper").skip(1) {
            second.invalid("is a second AppWrapper in one job; give each a workload of its own, with `select`");
        }
    }
    CONTROLLERS.iter().filter_map(|(_, read)| read(context)).collect()
}

/// The first few of a series of waits, for a sentence.
fn ladder(waits: impl Iterator<Item = Time>) -> String {
    let waits: Vec<String> = waits.take(8).map(crate::base::time::format).collect();
    format!("{}{}", waits[..waits.len().min(7)].join(", "), if waits.len() > 7 { ", ..." } else { "" })
}
