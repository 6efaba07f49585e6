//! What each job and each node was doing when, and the same as a file that Perfetto opens.

use crate::base::order::Arrange;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    /// Lanes of one group stand together.
    pub lanes: Vec<Lane>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lane {
    /// Such as `jobs` or `nodes`.
    pub group: String,
    pub name: String,
    /// In any order. They may overlap, as the pods of a node do.
    pub spans: Vec<TimelineSpan>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimelineSpan {
    pub start_s: f64,
    pub end_s: f64,
    /// What gives it its colour, such as `starting`. There are eight colours.
    pub state: String,
    /// More about it, such as the pod or the reason; or empty.
    pub note: String,
}

impl Lane {
    /// The spans, shared among the fewest tracks in which none overlap.
    pub(super) fn tracks(&self) -> Vec<Vec<&TimelineSpan>> {
        let mut spans: Vec<&TimelineSpan> = self.spans.iter().collect();
        spans.arrange_by(|a, b| a.start_s.total_cmp(&b.start_s).then(a.end_s.total_cmp(&b.end_s)));
        let mut tracks: Vec<Vec<&TimelineSpan>> = Vec::new();
        for span in spans {
            match tracks.iter_mut().find(|track| track.last().is_some_and(|last| last.end_s <= span.start_s)) {
                Some(track) => track.push(span),
                None => tracks.push(vec![span]),
            }
        }
        tracks
    }
}

impl Timeline {
    pub(super) fn groups(&self) -> impl Iterator<Item = &[Lane]> {
        self.lanes.chunk_by(|a, b| a.group == b.group)
    }

    /// The Trace Event Format's JSON: a process for each group, and a thread for each track of a lane.
    pub fn perfetto(&self) -> String {
        let micros = |seconds: f64| (seconds * 1e6).round() as u64;
        let (mut events, mut thread) = (Vec::new(), self.groups().count());
        let mut add = |event: serde_json::Value| events.push(event.to_string());
        for (process, lanes) in (1..).zip(self.groups()) {
            add(json!({"ph": "M", "name": "process_name", "pid": process, "args": {"name": lanes[0].group}}));
            for (lane, track) in lanes.iter().flat_map(|lane| lane.tracks().into_iter().map(move |t| (lane, t))) {
                thread += 1;
                let args = json!({"name": lane.name});
                add(json!({"ph": "M", "name": "thread_name", "pid": process, "tid": thread, "args": args}));
                for span in track {
                    let (start, end) = (micros(span.start_s), micros(span.end_s));
                    add(json!({"ph": "X", "name": span.state, "pid": process, "tid": thread,
                        "ts": start, "dur": end.saturating_sub(start), "args": {"note": span.note}}));
                }
            }
        }
        format!("{{\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_spans_get_threads_of_their_own() {
        let span = |(start_s, end_s)| TimelineSpan { start_s, end_s, state: "running".into(), note: String::new() };
        let spans = [(5.0, 6.0), (0.0, 5.0), (1.0, 7.5)].map(span).to_vec();
        let timeline = Timeline { lanes: vec![Lane { group: "nodes".into(), name: "gpu-0".into(), spans }] };
        let file: serde_json::Value = serde_json::from_str(&timeline.perfetto()).unwrap();
        let slices = file["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
        let slices: Vec<_> = slices.map(|event| ["tid", "ts", "dur"].map(|key| event[key].as_u64().unwrap())).collect();
        assert_eq!(slices, [[2, 0, 5_000_000], [2, 5_000_000, 1_000_000], [3, 1_000_000, 6_500_000]]);
    }
}
