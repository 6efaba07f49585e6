//! Node faults as stepfun-ai/InfiniteHBD-Trace logs them: a JSON array of starts and ends, timed in days.

use super::{Done, Format, Reads};
use crate::base::order::Arrange;
use crate::history::rows::Skip;
use crate::history::{Downtime, History, records, table::plain};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::io::BufRead;

pub const FORMAT: Format = Format {
    name: "node-faults",
    reads: Reads::Text { claims: |head| records::is_json_with(head, &["node_id", "event_time", "event_type"]), read },
};

struct Event {
    at: f64,
    node: usize,
    cause: String,
    starts: bool,
}

fn read(stream: Box<dyn BufRead>, history: &mut History) -> Done {
    let (mut nodes, mut events) = (HashMap::new(), Vec::new());
    records::each_object(stream, history, |object, history| {
        let starts = match object["event_type"].as_str().map(str::to_ascii_lowercase).as_deref() {
            Some("fault_start") => true,
            Some("fault_end") => false,
            _ => return Err(Skip::Expected("events other than fault_start and fault_end")),
        };
        let (at, known) = (instant(object)?, nodes.len());
        let node = *nodes.entry(object["node_id"].to_string().to_lowercase().replace(' ', "")).or_insert(known);
        events.push(Event { at, node, cause: plain(&object["fault_type"]["Desc"].to_string()), starts });
        history.end = history.end.max(at);
        Ok(())
    })?;
    events.arrange_by(|a, b| a.at.total_cmp(&b.at).then(b.starts.cmp(&a.starts)));
    let mut open: HashMap<(usize, String), std::collections::VecDeque<usize>> = HashMap::new();
    for Event { at, node, cause, starts } in events {
        let unended = open.entry((node, cause)).or_default();
        if starts {
            unended.push_back(history.faults.len());
            history.faults.push(Downtime { node, start: at, end: None });
        } else if let Some(fault) = unended.pop_front() {
            history.faults[fault].end = Some(at);
        } else {
            history.rows.take_back("ends of faults that began before the log");
        }
    }
    Ok(())
}

fn instant(object: &Json) -> Result<f64, Skip> {
    let time = &object["event_time"];
    let seconds = match time.as_f64().or_else(|| time.as_str()?.trim().parse().ok()) {
        Some(days) => (0.0..1e5).contains(&days).then_some(days * 86_400.0),
        None => records::date(object, "event_time")?,
    };
    seconds.ok_or_else(|| Skip::bad("`event_time` is neither days nor a date", ""))
}
