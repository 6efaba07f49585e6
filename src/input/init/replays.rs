//! The workloads that replay histories, and how the jobs of a history are queued and placed.

use super::draft::{Draft, duration_text};
use super::files::File;
use crate::base::text::some_of;
use crate::doc::{Error, Node, kind_of, scalar_text};
use crate::history::{Columns, History, JobGroup, JobPlacement};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

/// A queue that jobs can name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamedQueue {
    pub name: String,
    /// Empty if it has none.
    pub namespace: String,
}

/// Groups of a history that are treated alike.
pub struct Kind {
    /// Empty if it needs none.
    pub name: String,
    pub queue: Option<NamedQueue>,
    /// Places in the history's `groups`.
    pub groups: BTreeSet<u32>,
}

/// The queues of a cluster.
pub struct NamedQueues(pub Vec<NamedQueue>);

impl NamedQueues {
    pub fn of(platform: &Draft) -> Result<Self, Error> {
        let scenario = platform.scenario()?;
        let controllers = scenario.tree().peek("controllers").map_or(&[][..], Node::entries);
        let objects = controllers.iter().filter_map(|entry| entry.node.peek("queues")).flat_map(Node::items);
        let queue = |object: &Node| {
            let namespace = object.peek("metadata")?.peek_text("namespace").unwrap_or_default().into();
            Some(NamedQueue { name: object.name()?.into(), namespace })
        };
        Ok(Self(objects.filter(|object| kind_of(object) == Some("LocalQueue")).filter_map(queue).collect()))
    }

    /// Sorts the groups that have jobs into kinds: by queue if any of them is in one, and by name if `by_name`.
    pub fn kinds(&self, history: &History, by_name: bool) -> Vec<Kind> {
        let used: BTreeSet<u32> = history.jobs.iter().map(|job| job.group).collect();
        let has_queues = used.iter().any(|&place| self.of_group(&history.groups[place as usize]).is_some());
        let mut kinds: BTreeMap<[String; 3], Kind> = BTreeMap::new();
        for place in used {
            let group = &history.groups[place as usize];
            let name = if by_name || (has_queues && group.queue.is_empty()) { group.name.as_str() } else { "" };
            let [queue, namespace] = if has_queues { [group.queue.as_str(), &group.namespace] } else { [""; 2] };
            let kind = kinds.entry([name, queue, namespace].map(str::to_lowercase)).or_insert_with(|| Kind {
                name: if name.is_empty() { queue } else { name }.into(),
                queue: self.of_group(group).cloned(),
                groups: BTreeSet::new(),
            });
            kind.groups.insert(place);
        }
        kinds.into_values().collect()
    }

    /// The queue that a kind of job names, or else the one that is named like its team.
    fn of_group(&self, group: &JobGroup) -> Option<&NamedQueue> {
        let name = if group.queue.is_empty() { &group.name } else { &group.queue };
        self.0.iter().find(|queue| {
            let is_apart =
                !queue.namespace.is_empty() && !group.namespace.is_empty() && queue.namespace != group.namespace;
            queue.name.eq_ignore_ascii_case(name) && !is_apart
        })
    }
}

/// A history as a scenario names it.
#[derive(Clone, Default)]
pub struct Named {
    pub paths: Vec<String>,
    pub columns: Columns,
}

/// One item, or a list of several.
fn one_or_list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    match &items.into_iter().map(scalar_text).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        several => format!("[{}]", several.join(", ")),
    }
}

impl Draft {
    /// Whether a controller already queues jobs and times their starts.
    pub fn has_queue(&self) -> bool {
        self.has(&["controllers", "kueue"])
    }

    pub fn put_in_queue(&mut self, workload: &str, queue: &NamedQueue) {
        self.set(&["workloads", workload, "queue"], scalar_text(&queue.name));
        if !queue.namespace.is_empty() {
            self.set(&["workloads", workload, "namespace"], scalar_text(&queue.namespace));
        }
    }

    /// Starts a workload's jobs as the system that a history is from did, unless a controller queues them.
    pub fn place_as_recorded(&mut self, workload: &str, history: &History) {
        if self.has_queue() {
            return;
        }
        if history.placement() == JobPlacement::Queued {
            return self.queue_whole_jobs();
        }
        if history.placement() == JobPlacement::Packed && !self.has(&["scheduler"]) {
            self.explain(&["scheduler"], "A batch system packs small jobs, so that whole nodes stay free.");
            self.assume(&["scheduler", "gpu", "policy"], "best-fit");
        }
        if history.jobs.iter().any(|job| job.size.pods != 1) {
            self.set(&["workloads", workload, "gang"], "true");
            self.admit("Jobs start whole, in order of submission, and one that fits may pass the others.");
        }
    }

    /// Makes a workload replay the jobs of these groups, by their places in the history's `groups`.
    pub fn replay(&mut self, workload: &str, named: &Named, history: &History, groups: &BTreeSet<u32>) {
        let key = |last| ["workloads", workload, "arrivals", last];
        self.set(&key("history"), one_or_list(named.paths.iter().map(String::as_str)));
        for (column, name) in named.columns.pairs() {
            self.set(&["workloads", workload, "arrivals", "columns", column], scalar_text(name));
        }
        let mut others: Vec<&JobGroup> = (0..)
            .zip(&history.groups)
            .filter(|(place, _)| *place > 0 && !groups.contains(place))
            .map(|(_, group)| group)
            .collect();
        if !groups.contains(&0) && history.jobs.iter().any(|job| job.group == 0) {
            others.push(&history.groups[0]);
        }
        for (name, of) in JobGroup::NAMES {
            let own: BTreeSet<&str> = groups.iter().map(|&place| of(&history.groups[place as usize])).collect();
            let before = others.len();
            others.retain(|other| own.iter().any(|own| own.to_lowercase() == of(other).to_lowercase()));
            if others.len() < before {
                self.set(&["workloads", workload, "arrivals", "only", name], one_or_list(own));
            }
        }
    }

    /// Replays a history just as it was, with a workload for each queue.
    pub fn replay_by_queue(&mut self, named: &Named, history: &History, queues: &NamedQueues) {
        for kind in queues.kinds(history, false) {
            let stem = if kind.name.is_empty() { "history".into() } else { format!("history-{}", kind.name) };
            let numbered = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
            let name = numbered.into_iter().find(|name| !self.has(&["workloads", name])).unwrap_or_default();
            self.replay(&name, named, history, &kind.groups);
            kind.queue.iter().for_each(|queue| self.put_in_queue(&name, queue));
            self.place_as_recorded(&name, history);
            if !history.jobs.iter().any(|job| job.size.is_known()) {
                self.assume(&["workloads", &name, "pods"], "{count: 1, requests: {cpu: 1}}");
                self.admit(format!("{} gives no sizes, so each job is one pod of one CPU.", some_of(&named.paths, 3)));
            }
            if history.jobs.iter().all(|job| job.held() == 0.0) {
                self.assume(&["workloads", &name, "runtime"], "1m");
                self.admit(format!("{} gives no run times, so each job runs for a minute.", some_of(&named.paths, 3)));
            }
        }
    }
}

/// A file that lists pods or jobs shows what is there now. Those are simulated once, and not replayed too.
pub fn replayable(file: &File) -> Option<&History> {
    let is_dump =
        || file.objects.iter().any(|object| crate::input::WORKLOAD_KINDS.contains(&super::sections::kind(object)));
    file.history.as_ref().filter(|history| history.format != "pods" && !history.jobs.is_empty() && !is_dump())
}

/// Replays the jobs of all files on one clock. Gives them as one history.
pub fn write<'a>(files: &'a [File], draft: &mut Draft) -> Result<Option<Cow<'a, History>>, Error> {
    let mut named = Named::default();
    for file in files.iter().filter(|file| file.history.is_some()) {
        if replayable(file).is_none() {
            draft.heading(&format!("`requeue-sim calibrate` can fit figures to {}.", file.name));
            continue;
        }
        let piped = || Error::at(&file.name, 0, "is a history, which a scenario replays from a file; save it first");
        named.paths.push(file.path.clone().ok_or_else(piped)?);
    }
    let history = match files.iter().filter_map(replayable).collect::<Vec<_>>()[..] {
        [only] => Some(Cow::Borrowed(only)),
        ref several => History::merged(several.iter().copied().cloned().collect())?.map(Cow::Owned),
    };
    let Some(history) = history else { return Ok(None) };
    let queues = NamedQueues::of(draft)?;
    draft.replay_by_queue(&named, &history, &queues);
    let length = history.window().map_or(0.0, |(first, last)| last - first);
    draft.set(&["horizon"], duration_text((length / 3600.0 + 1.0).floor() * 3600.0));
    draft.set(&["replications"], "4");
    Ok(Some(history))
}
