//! A trace for people: as lines, as one job's story, and as a timeline.

use crate::base::order::Arrange;
use crate::base::text::{counted, printable, span};
use crate::report::{Lane, Timeline, TimelineSpan};
use crate::sim::{Happening as H, TraceEvent};
use std::collections::BTreeMap;

/// `2d 03:04:05.6`.
fn clock(seconds: f64) -> String {
    let tenths = (seconds * 10.0).round() as u64;
    let (days, hours, minutes) = (tenths / 864_000, tenths / 36_000 % 24, tenths / 600 % 60);
    let days = if days > 0 { format!("{days}d") } else { String::new() };
    format!("{days:>4} {hours:02}:{minutes:02}:{:02}.{}", tenths / 10 % 60, tenths % 10)
}

pub fn line(event: &TraceEvent) -> String {
    let subject = event.pod.as_deref().or(Some(&*event.job).filter(|job| !job.is_empty()));
    let node = event.node.as_ref().map(|node| if subject.is_some() { format!("on {node}") } else { node.clone() });
    let details = [
        subject.map(String::from),
        node,
        event.by.map(|by| format!("by {by}")),
        event.reason.as_ref().map(|why| format!("({why})")),
        // An event of no job, pod or node has only its further fields to show.
        (subject.is_none() && event.node.is_none())
            .then(|| event.details.iter().map(|(key, value)| format!("{key} {value}")).collect::<Vec<_>>().join(", ")),
    ];
    printable(&format!(
        "{}  {:<17} {}",
        clock(event.t_s),
        event.event.name(),
        details.into_iter().flatten().collect::<Vec<_>>().join(" ")
    ))
}

/// What a job is doing after an event, if the event changes that.
struct Progress {
    state: &'static str,
    since: f64,
    /// Of this attempt's pods: those with a node, and those that are Running.
    bound: u32,
    running: u32,
    pods: u32,
    note: String,
    /// What began this attempt, until a line has told it.
    cause: String,
    spans: Vec<TimelineSpan>,
}

impl Progress {
    fn new(pods: u32, since: f64) -> Self {
        Self {
            state: "queued",
            since,
            bound: 0,
            running: 0,
            pods,
            note: String::new(),
            cause: String::new(),
            spans: Vec::new(),
        }
    }

    fn hear(&mut self, event: &TraceEvent) {
        let why = || event.reason.clone().unwrap_or_default();
        match (event.event, self.state) {
            (H::Waiting, _) => {
                self.blame(event.by);
                self.enter("queued", event.t_s, format!("{}: {}", event.by.unwrap_or_default(), why()));
            }
            (H::Dispatched, state) => {
                self.blame(event.by);
                // A requeue that took no time has no line of its own.
                let at_once = state == "requeued" && self.since == event.t_s;
                self.cause = if at_once { format!("requeued by {}", self.note) } else { String::new() };
                self.enter("waiting for nodes", event.t_s, String::new());
                let kept = self.pods - event.pods.unwrap_or(self.pods);
                (self.bound, self.running) = (kept, kept);
            }
            (H::PodUnschedulable, "waiting for nodes") => self.note = why(),
            (H::PodScheduled, "waiting for nodes") => {
                self.bound += 1;
                if self.bound >= self.pods {
                    self.enter("starting", event.t_s, "image pull, volumes and init containers".into());
                }
            }
            (H::PodRunning, "waiting for nodes" | "starting") => {
                self.running += 1;
                if self.running >= self.pods {
                    self.enter("booting", event.t_s, String::new());
                }
            }
            (H::PodBackoff, "starting" | "booting") => self.note = why(),
            (H::Ready, _) => self.enter("running", event.t_s, String::new()),
            (H::PodLost | H::PodBackoff | H::PodStranded, "running") => self.enter("recovering", event.t_s, why()),
            (H::Requeued, _) => {
                self.enter("requeued", event.t_s, format!("{}: {}", event.by.unwrap_or_default(), why()))
            }
            (H::Completed | H::Failed, _) => self.enter("", event.t_s, String::new()),
            _ => {}
        }
    }

    /// Explains a wait in the queue that has no other reason.
    fn blame(&mut self, controller: Option<&str>) {
        if let Some(by) = controller.filter(|_| self.state == "queued" && self.note.is_empty()) {
            self.note = format!("{by} had no room or turn for it");
        }
    }

    fn enter(&mut self, state: &'static str, time: f64, note: String) {
        let note = std::mem::replace(&mut self.note, note);
        if time > self.since && !self.state.is_empty() {
            let cause = if self.state == "requeued" { String::new() } else { std::mem::take(&mut self.cause) };
            let note = [cause, note].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ");
            self.spans.push(TimelineSpan { start_s: self.since, end_s: time, state: self.state.into(), note });
        }
        (self.state, self.since) = (state, time);
    }
}

/// Collects what each job and node did.
#[derive(Default)]
pub struct Chronicle {
    jobs: Vec<(String, Progress)>,
    index: BTreeMap<String, usize>,
    nodes: BTreeMap<String, Vec<TimelineSpan>>,
    /// By node and pod, or no pod for an outage: the span that is still open.
    open: BTreeMap<(String, String), usize>,
    /// The last job's end, if it has had one.
    ending: Option<String>,
}

impl Chronicle {
    pub fn hear(&mut self, event: &TraceEvent) {
        if let Some(pods) = event.pods.filter(|_| event.event == H::Submitted) {
            self.index.insert(event.job.clone(), self.jobs.len());
            self.jobs.push((event.job.clone(), Progress::new(pods, event.t_s)));
        } else if let Some(&job) = self.index.get(&event.job) {
            self.jobs[job].1.hear(event);
        }
        if matches!(event.event, H::Completed | H::Failed) {
            self.ending =
                Some(event.reason.as_ref().map_or(event.event.name().into(), |why| format!("failed ({why})")));
        }
        let Some(node) = &event.node else { return };
        let key = (node.clone(), event.pod.clone().unwrap_or_default());
        match event.event {
            H::PodScheduled | H::NodeDown => {
                let (state, note) = event
                    .pod
                    .clone()
                    .map_or(("down", event.reason.clone().unwrap_or_default()), |pod| ("holding a pod", pod));
                let spans = self.nodes.entry(node.clone()).or_default();
                spans.push(TimelineSpan { start_s: event.t_s, end_s: f64::INFINITY, state: state.into(), note });
                // A pod's successor has its name, and may come to its node before it is gone.
                if let Some(earlier) = self.open.insert(key, spans.len() - 1) {
                    spans[earlier].end_s = event.t_s;
                }
            }
            H::PodGone | H::NodeUp => {
                if let Some((span, spans)) = self.open.remove(&key).zip(self.nodes.get_mut(node)) {
                    spans[span].end_s = event.t_s;
                }
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Ends all that is still going on at `end`.
    pub fn close(&mut self, end: f64) {
        self.jobs.iter_mut().for_each(|(_, job)| job.enter("", end, String::new()));
        self.nodes.values_mut().flatten().for_each(|span| span.end_s = span.end_s.min(end));
    }

    /// Where the first job's time went, and why.
    pub fn story(&self) -> Vec<String> {
        let Some((name, job)) = self.jobs.first() else { return Vec::new() };
        let (mut totals, length) = (Vec::<(&str, f64)>::new(), |span: &TimelineSpan| span.end_s - span.start_s);
        let mut lines = vec![format!("{name} has {}.", counted(job.pods as usize, "pod"))];
        for part in &job.spans {
            let why = if part.note.is_empty() { String::new() } else { format!(": {}", part.note) };
            lines.push(format!("{}  {:>9}  {}{why}", clock(part.start_s), span(length(part)), part.state));
            match totals.iter_mut().find(|total| total.0 == part.state) {
                Some(total) => total.1 += length(part),
                None => totals.push((&part.state, length(part))),
            }
        }
        totals.arrange_by(|a, b| b.1.total_cmp(&a.1));
        let (all, parts) = (
            totals.iter().map(|total| total.1).sum(),
            totals.iter().map(|(state, time)| format!("{} {state}", span(*time))),
        );
        let ending = self.ending.as_deref().unwrap_or("was still there when the run ended");
        lines.push(format!("It {ending} after {}: {}.", span(all), parts.collect::<Vec<_>>().join(", ")));
        lines.iter().map(|line| printable(line)).collect()
    }

    pub fn timeline(self) -> Timeline {
        let jobs = self.jobs.into_iter().map(|(name, job)| Lane { group: "jobs".into(), name, spans: job.spans });
        let mut nodes: Vec<_> = self.nodes.into_iter().collect();
        nodes.arrange_by_key(|(name, _)| (name.trim_end_matches(char::is_numeric).to_string(), name.len()));
        let nodes = nodes.into_iter().map(|(name, spans)| Lane { group: "nodes".into(), name, spans });
        Timeline { lanes: jobs.chain(nodes).collect() }
    }
}
