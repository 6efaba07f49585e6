//! Any table with a row per job: by the user's mapping, and by the names that such columns usually have.

use super::{Done, Format, Reads};
use crate::base::text::{quoted, suggest};
use crate::doc::Error;
use crate::history::columns::{Layout, name_and_unit};
use crate::history::table::{self, Candidate, Header, Table};
use crate::history::{Columns, History, Input};

pub const FORMAT: Format = Format { name: "csv", reads: Reads::Table { claims, read: |t, h| read(t, &[], h) } };

const USUAL: &[(&str, &str)] = &[
    ("submitted", "submitted,submitted_s,submit,submit_time,submitted_at,submitted_time,submission_time,arrival"),
    ("submitted", "arrival_time,created,created_at,creation_time,timestamp"),
    ("started", "started,started_s,start,start_time,started_at,scheduled,scheduled_time,bound_s"),
    ("ready", "ready,ready_s,ready_time,ready_at"),
    ("ended", "ended,ended_s,end,end_time,ended_at,finished,finish_time,finished_at,completion_time"),
    ("wait", "wait,wait_s,wait_time,queue_time"),
    ("runtime", "runtime,runtime_s,duration,duration_s,duration_seconds,elapsed"),
    ("pods", "pods,nodes,num_nodes,node_num,replicas"),
    ("cpu", "cpu,cpus,cores,num_cpus,cpu_num,cpu_milli in m"),
    ("memory", "memory,memory_bytes,memory_mib in Mi,memory_gib in Gi,memory_mb in M,memory_gb in G,mem_gb in G"),
    ("gpus", "gpus,gpu,num_gpus,num_gpu,gpu_num,gpu_count"),
    ("id", "job_id,id"),
    ("workload", "workload,class"),
    ("state", "state,status,outcome"),
];

fn usual<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    USUAL.iter().flat_map(|&(key, names)| names.split(',').map(move |name| (key, name)))
}

fn claims(header: &Header) -> bool {
    let found = |keys: &[&str]| usual().any(|(key, name)| keys.contains(&key) && header.has(&[name]));
    let is_yaml = header.written.iter().any(|cell| cell.contains(": "));
    !is_yaml && (found(&["submitted"]) || (found(&["started"]) && found(&["ended", "runtime"])))
}

fn read(table: Table, mapping: &[(&str, &str)], history: &mut History) -> Done {
    // A column that the user gave one meaning does not keep its usual one, and a mapped end beats a guessed run time.
    let has_key = |key: &str| mapping.iter().any(|pair| pair.0 == key);
    let taken =
        |name: &str| mapping.iter().any(|&(key, value)| table::plain(column_name(key, value)) == table::plain(name));
    let outdone = |key: &str| (key == "runtime" && has_key("ended")) || (key == "started" && has_key("wait"));
    let guesses = usual().filter(|&(key, name)| !taken(column_name(key, name)) && !outdone(key));
    let mapping: Vec<_> = mapping.iter().copied().chain(guesses).collect();
    let layout = Layout::new(&table.header, &mapping);
    let unitless = layout.unitless_submission().map(|place| table.header.written[place].clone());
    layout.read(table, history, Layout::job)?;
    // These are the years 2000 to 2064, as a spreadsheet's days and as dates such as 20240315.
    let within = |low, high| history.submissions().is_some_and(|(first, last)| first > low && last < high);
    let other = if within(36_526.0, 60_000.0) {
        "a spreadsheet's days"
    } else if within(2e7, 2.065e7) {
        "dates"
    } else {
        ""
    };
    match unitless.filter(|name| !other.is_empty() && !name.ends_with("_s")) {
        Some(name) => {
            let fix =
                "save them as dates such as 2024-01-31, or map each column of instants as `NAME in d` or `NAME in s`";
            Err(Error::at(&history.file, 0, format!("{} may hold {other} or seconds; {fix}", quoted(&name))))
        }
        None => Ok(()),
    }
}

fn column_name<'a>(key: &str, value: &'a str) -> &'a str {
    name_and_unit(key, value).map_or(value, |pair| pair.0)
}

pub(in crate::history) fn read_mapped(
    input: Input,
    candidates: &[Candidate],
    columns: &Columns,
    history: &mut History,
) -> Done {
    let mapping: Vec<_> = columns.pairs().filter(|pair| pair.0 != "header").collect();
    let names: Vec<&str> = mapping.iter().map(|(key, value)| column_name(key, value)).collect();
    let missing = |header: &Header| names.iter().filter(|name| !header.has(&[name])).copied().collect::<Vec<_>>();
    let found = candidates.iter().min_by_key(|found| missing(&found.header).len()).unwrap_or(&candidates[0]);
    if let Some(name) = missing(&found.header).first() {
        let hint = suggest(name, found.header.written.iter().map(String::as_str));
        return Err(Error::at(&input.name, 0, format!("has no column {}; {hint}", quoted(name))));
    }
    read(Table::new(input, found)?, &mapping, history)
}
