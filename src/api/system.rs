//! All that a system declares. The registry in `systems` lists these, and nothing else knows them by name.

use super::{Context, ControllerSetup, Knob, ReadSaved, SchedulerContext, SchedulerSetup, TimeChart, Working};
use crate::doc::{Error, Node, Warning};
use crate::model::PodSpec;
use crate::read::WorkloadKind;
use crate::stats::Metric;

pub struct System {
    /// Its key under a scenario's `controllers` or `scheduler`, if it has one.
    pub name: &'static str,
    pub controller: Option<ControllerEntry>,
    pub scheduler: Option<SchedulerEntry>,
    /// The kinds of object whose pods it makes.
    pub workloads: &'static [WorkloadKind],
    /// The keys of its section that take files of objects.
    pub files: &'static [FileKey],
    /// Its own metrics, which are listed only where they are defined.
    pub metrics: &'static [Metric],
    pub charts: &'static [TimeChart],
    /// The settings that `tune` may search.
    pub knobs: &'static [Knob],
    /// How `when` finds its jobs in a dump of a cluster.
    pub saved: Option<ReadSaved>,
}

impl System {
    /// One that declares nothing yet.
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            controller: None,
            scheduler: None,
            workloads: &[],
            files: &[],
            metrics: &[],
            knobs: &[],
            charts: &[],
            saved: None,
        }
    }

    /// The path of its section in a scenario.
    pub fn section(&self) -> impl Iterator<Item = &'static str> {
        let parent = match &self.controller {
            _ if self.scheduler.is_some() => &["scheduler"],
            Some(entry) if !entry.parent.is_empty() => entry.parent,
            _ => &["controllers"],
        };
        parent.iter().copied().chain([self.name])
    }
}

/// Gives none if the scenario has no use for the controller.
pub type ReadController = fn(&mut Context) -> Option<Box<dyn ControllerSetup>>;

pub struct ControllerEntry {
    pub read: ReadController,
    /// The path of the map that holds its section. It is empty if it has none.
    pub parent: &'static [&'static str],
}

impl ControllerEntry {
    /// A controller with settings under `controllers`.
    pub const fn with_section(read: ReadController) -> Option<Self> {
        Some(Self { read, parent: &["controllers"] })
    }

    /// A controller with settings under `cluster.autoscaler`.
    pub const fn node_autoscaler(read: ReadController) -> Option<Self> {
        Some(Self { read, parent: &["cluster", "autoscaler"] })
    }

    /// A controller that follows from the workloads or the cluster alone.
    pub const fn implied(read: ReadController) -> Option<Self> {
        Some(Self { read, parent: &[] })
    }
}

pub struct SchedulerEntry {
    pub read: fn(&SchedulerContext) -> Box<dyn SchedulerSetup>,
    /// Whether it places a pod. Of those that say so, the first in the registry does.
    pub claims: fn(&PodSpec, Listing) -> bool,
    /// The names by which `scheduler.use` and `pack` choose it, beside its own. Each stands for some settings.
    pub policies: &'static [&'static str],
    pub own_requests: Option<OwnRequests>,
}

/// Whether a scenario's `scheduler` has a scheduler's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Absent,
    /// It has another's too.
    Beside,
    Alone,
}

impl Listing {
    /// The usual claim: every pod if the scheduler is alone, and beside another the pods that ask for it by `name`.
    pub fn claims(self, pod: &PodSpec, name: &str) -> bool {
        self == Self::Alone || (self == Self::Beside && pod.scheduler == name)
    }

    /// The claim of a scheduler that pods ask for by `name`. If it is alone, pods with no manifest need not.
    pub fn claims_by_name(self, pod: &PodSpec, name: &str) -> bool {
        pod.scheduler == name || (self == Self::Alone && pod.bare && pod.scheduler.is_empty())
    }
}

/// How `place` serves a scheduler whose requests and nodes are no Kubernetes objects.
pub struct OwnRequests {
    /// The values of `--behavior`.
    pub behaviors: &'static [&'static str],
    pub place: PlaceRequests,
}

/// It gives none if no object is such a request.
type PlaceRequests = fn(objects: &[Node], behavior: Option<&str>, seed: u64) -> Option<Result<Choices, Error>>;

/// Where some pods go, with the working.
#[derive(Default)]
pub struct Choices {
    /// The nodes' names.
    pub nodes: Vec<String>,
    /// With each pod's name.
    pub pods: Vec<(String, Working)>,
    pub warnings: Vec<Warning>,
}

/// A key that takes files of objects. `init` puts objects of these kinds there.
pub struct FileKey {
    pub key: &'static str,
    pub kinds: &'static [&'static str],
    /// A word of their `apiVersion`, where another project has a kind of the same name; or else empty.
    pub group: &'static str,
    /// If its files have no `kind`, how they are known. They are given the first of `kinds`.
    pub kindless: Option<&'static Kindless>,
}

/// How a configuration file that has no `kind` is known.
pub struct Kindless {
    pub fits: fn(&Node) -> bool,
    /// A ConfigMap may hold any application's settings, so there it also needs one of these words or of `sure_words`.
    pub likely_words: &'static [&'static str],
    /// With one of these, a text in a ConfigMap that does not parse is an error.
    pub sure_words: &'static [&'static str],
    /// If a document is the values of the system's Helm chart, the configurations in it, as maps or as texts.
    pub in_helm_values: fn(&Node) -> Option<Vec<Node>>,
}

impl Kindless {
    pub const fn new(fits: fn(&Node) -> bool) -> Self {
        Self { fits, likely_words: &[], sure_words: &[], in_helm_values: |_| None }
    }

    /// Whether it has one of these maps at its top, in any letter case.
    pub fn has_section(object: &Node, names: &[&str]) -> bool {
        let mut sections = object.entries().iter().filter(|entry| entry.node.is_map() || entry.node.is_null());
        sections.any(|entry| names.iter().any(|name| entry.key.eq_ignore_ascii_case(name)))
    }
}

impl FileKey {
    pub const fn new(key: &'static str, kinds: &'static [&'static str]) -> Self {
        Self { key, kinds, group: "", kindless: None }
    }

    pub const fn known_by(self, kindless: &'static Kindless) -> Self {
        Self { kindless: Some(kindless), ..self }
    }

    pub const fn of_group(self, group: &'static str) -> Self {
        Self { group, ..self }
    }

    pub fn takes(&self, object: &Node) -> bool {
        crate::doc::kind_of(object).is_some_and(|kind| self.kinds.contains(&kind))
            && object.peek_text("apiVersion").is_none_or(|version| version.contains(self.group))
    }
}
