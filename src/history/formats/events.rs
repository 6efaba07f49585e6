//! `kubectl get events -A -o json` or `-o yaml`, and the stream of objects that `--watch` adds to.
//!
//! Events outlive their pods, so they show the starts that a timeout cut off. Both `v1` and `events.k8s.io` are read.

use super::{Done, Format, Reads};
use crate::base::time;
use crate::doc::Node;
use crate::history::pod_starts::{PodStart, Pull, earliest, latest};
use crate::history::rows::Skip;
use crate::history::{History, records};
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::io::BufRead;

pub const FORMAT: Format = Format { name: "events", reads: Reads::Objects { kind: "Event", read: count } };
pub const STREAM: Format = Format { name: "events", reads: Reads::Text { claims, read: read_stream } };

fn claims(head: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(head).into_iter::<Json>();
    values.next().is_some_and(|first| first.is_ok_and(|first| first["kind"] == "Event"))
}

fn read_stream(stream: Box<dyn BufRead>, history: &mut History) -> Done {
    let mut events = Events::default();
    records::each_object(stream, history, |event, _| events.add(event))?;
    events.finish(history);
    Ok(())
}

/// The events of a list are read together with its pods, so here they are only counted.
fn count(objects: &[&Node], history: &mut History) -> Done {
    let file = history.file.clone();
    let row = |object: &&Node| history.rows.count(&file, object.place.line, Events::default().add(&object.to_json()));
    objects.iter().try_for_each(row)
}

/// The starts that events tell of, by namespace, name and uid.
#[derive(Default)]
pub struct Events {
    pods: BTreeMap<[String; 3], PodStart>,
    end: Option<f64>,
}

fn first_text<'a>(event: &'a Json, paths: &[&str]) -> &'a str {
    paths.iter().find_map(|path| event.pointer(path)?.as_str().filter(|text| !text.is_empty())).unwrap_or_default()
}

fn date(event: &Json, paths: &[&str]) -> Result<Option<f64>, Skip> {
    records::date_in(Some(first_text(event, paths)), "the time of the event")
}

impl Events {
    pub fn add(&mut self, event: &Json) -> Result<(), Skip> {
        let first = date(
            event,
            &["/firstTimestamp", "/deprecatedFirstTimestamp", "/eventTime", "/metadata/creationTimestamp"],
        )?;
        let first = first.ok_or_else(|| Skip::bad("an event with no time", ""))?;
        let last =
            date(event, &["/series/lastObservedTime", "/lastTimestamp", "/deprecatedLastTimestamp"])?.unwrap_or(first);
        self.end = latest(self.end, Some(last));
        let subject = event.get("involvedObject").unwrap_or(&event["regarding"]);
        let of_subject = |key: &str| subject[key].as_str().unwrap_or_default();
        let (reason, message) = (first_text(event, &["/reason"]), first_text(event, &["/message", "/note"]));
        if of_subject("kind") != "Pod" {
            let message = message.trim_start_matches("(combined from similar events): ");
            let named = message.strip_prefix("Created pod: ").or(message.strip_prefix("Deleted pod: "));
            let name = named.ok_or(Skip::Expected("events that are not about the start of a pod"))?;
            let pod = self.pod(of_subject("namespace"), name.trim(), "");
            pod.owner = of_subject("name").into();
            pod.deleted = earliest(pod.deleted, message.starts_with("Deleted").then_some(first));
            return Ok(());
        }
        let count =
            ["/series/count", "/count", "/deprecatedCount"].iter().find_map(|path| event.pointer(path)?.as_u64());
        let node = first_text(event, &["/source/host", "/deprecatedSource/host"]);
        let pod = self.pod(of_subject("namespace"), of_subject("name"), of_subject("uid"));
        if !node.is_empty() {
            pod.node = node.into();
        }
        let container = of_subject("fieldPath");
        Event { reason, message, container, first, last, count: count.unwrap_or(1).min(1000) as u32 }.tell(pod)
    }

    fn pod(&mut self, namespace: &str, name: &str, uid: &str) -> &mut PodStart {
        let new =
            || PodStart { namespace: namespace.into(), name: name.into(), uid: uid.into(), ..PodStart::default() };
        self.pods.entry([namespace, name, uid].map(String::from)).or_insert_with(new)
    }

    pub fn finish(self, history: &mut History) {
        let end = self.end.unwrap_or(f64::MIN);
        history.end = history.end.max(end);
        history.pod_starts.extend(self.pods.into_values().map(|pod| PodStart { seen_until: end, ..pod }));
        history.pod_starts = PodStart::joined(std::mem::take(&mut history.pod_starts));
    }
}

/// An event about a pod. One that repeats is kept once, with a count.
struct Event<'a> {
    reason: &'a str,
    message: &'a str,
    /// Such as `spec.initContainers{fetch}`.
    container: &'a str,
    first: f64,
    last: f64,
    count: u32,
}

impl Event<'_> {
    fn tell(&self, pod: &mut PodStart) -> Result<(), Skip> {
        let is_of_init = self.container.starts_with("spec.initContainers");
        let at = Some(self.first);
        match self.reason {
            "Scheduled" => {
                pod.scheduled = at;
                pod.has_events = true;
                pod.node = self.message.rsplit_once(" to ").map_or(&*pod.node, |(_, node)| node).into();
            }
            "Pulling" | "Pulled" => self.tell_of_pull(pod, is_of_init),
            "Failed" if self.message.starts_with("Failed to pull image") => self.tell_of_pull(pod, is_of_init),
            "Started" if is_of_init => pod.init_started = earliest(pod.init_started, at),
            "Started" => pod.started = latest(pod.started, at),
            // A container that fails its probe is killed too, but its pod stays.
            "Killing" if !self.message.contains("will be restarted") => pod.deleted = earliest(pod.deleted, at),
            "Unhealthy" if !self.message.starts_with("Liveness") => {
                pod.last_failed_probe = latest(pod.last_failed_probe, Some(self.last));
                pod.failed_probes = pod.failed_probes.max(self.count);
            }
            _ => return Err(Skip::Expected("events that are not about the start of a pod")),
        }
        Ok(())
    }

    fn tell_of_pull(&self, pod: &mut PodStart, is_of_init: bool) {
        let image = self.message.split('"').nth(1).unwrap_or_default();
        if !is_of_init {
            // The kubelet turns to the containers when the init containers are done.
            pod.initialized = earliest(pod.initialized, Some(self.first));
            pod.add_image(image);
        }
        let mut pull = Pull { image: image.into(), ..Pull::default() };
        match self.reason {
            "Pulling" => pull.began = Some(self.first),
            "Failed" => pull.failures = self.count,
            _ if self.message.contains("already present") => return,
            _ => {
                // `Successfully pulled image "a:1" in 1m2.5s (1m9s including waiting)`
                let stated = self.message.rsplit_once("\" in ").and_then(|(_, rest)| rest.split(' ').next());
                let nanos = stated.and_then(|text| time::parse_go(text.trim_end_matches('.')).ok());
                pull.seconds = nanos.map(|nanos| nanos.max(0) as f64 / 1e9);
                pull.ended = Some(self.first);
            }
        }
        pod.add_pull(pull);
    }
}
