//! The pod and node lists of alibaba/clusterdata, cluster-trace-gpu-v2023: as a history, and as things to pack.

use super::{Done, Format, Reads};
use crate::doc::Error;
use crate::history::rows::Skip;
use crate::history::table::{self, Column, Header, HistoryTable, TableRow};
use crate::history::{History, Input, LoggedJob, Size, State, columns::Layout};
use serde_json::json;
use std::path::Path;

pub const FORMAT: Format = Format {
    name: "alibaba-2023",
    reads: Reads::Table { claims: |header| header.has(&["cpu_milli", "num_gpu", "gpu_milli", "creation_time"]), read },
};

const NODE_COLUMNS: [&str; 5] = ["cpu_milli", "memory_mib", "gpu", "sn", "model"];

const MAPPING: &[(&str, &str)] = &[
    ("submitted", "creation_time"),
    ("started", "scheduled_time"),
    ("ended", "deletion_time"),
    ("cpu", "cpu_milli in m"),
    ("memory", "memory_mib in Mi"),
    ("gpus", "num_gpu"),
    ("state", "pod_phase"),
];

fn read(table: HistoryTable, history: &mut History) -> Done {
    let share = table.header.find(&["gpu_milli"]);
    Layout::new(&table.header, MAPPING).read(table, history, |layout, row| {
        let [cpus, memory, gpus] = layout.size(row)?.amounts();
        let size = Size::new(1.0, cpus, memory, gpus * row.number(share)?.unwrap_or(1000.0) / 1000.0)?;
        LoggedJob::new(layout.life(row)?, size)
    })?;
    // A pod's phase is the one that it was deleted in, and those that outlived the trace are deleted at its end.
    for job in history.jobs.iter_mut().filter(|job| job.state == State::Running) {
        if job.started() + job.run < history.end {
            job.state = State::Completed;
        }
    }
    Ok(())
}

#[derive(Clone, Debug, PartialEq)]
pub struct TraceNode {
    pub name: String,
    pub cpu_milli: i64,
    pub memory_mib: i64,
    pub gpus: i64,
    /// Empty without GPUs.
    pub model: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TracePod {
    pub name: String,
    pub cpu_milli: i64,
    pub memory_mib: i64,
    pub num_gpu: i64,
    /// Of each of those GPUs, up to 1000.
    pub gpu_milli: i64,
    /// The models that it accepts; empty for any.
    pub gpu_spec: Vec<String>,
}

/// The nodes of a node list, or `None` if the file is something else.
pub fn trace_nodes(path: &Path) -> Result<Option<Vec<TraceNode>>, Error> {
    nodes(Input::open(path)?)
}

pub(in crate::history) fn lists_nodes(header: &Header) -> bool {
    header.has(&NODE_COLUMNS[..3])
}

fn nodes(input: Input) -> Result<Option<Vec<TraceNode>>, Error> {
    list(input, NODE_COLUMNS, |row, [cpu, memory, gpus, name, model]| {
        let (cpu_milli, memory_mib, gpus) = (whole(row, cpu, 1e9)?, whole(row, memory, 1e9)?, whole(row, gpus, 1e3)?);
        Ok(TraceNode { name: row.text(name).into(), cpu_milli, memory_mib, gpus, model: row.text(model).into() })
    })
}

/// A node list as the Node objects that it stands for.
pub(in crate::history) fn nodes_as_objects(input: Input) -> Result<String, Error> {
    let object = |(number, node): (usize, TraceNode)| {
        let name = if node.name.is_empty() { format!("node-{number}") } else { node.name };
        let memory = format!("{}Mi", node.memory_mib);
        let size =
            json!({"cpu": format!("{}m", node.cpu_milli), "memory": memory, "nvidia.com/gpu": node.gpus, "pods": 110});
        let labels = if node.model.is_empty() { json!({}) } else { json!({"nvidia.com/gpu.product": node.model}) };
        let metadata = json!({"name": name, "labels": labels});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": size}})
    };
    let items: Vec<_> = nodes(input)?.unwrap_or_default().into_iter().enumerate().map(object).collect();
    Ok(json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
}

/// The pods of a pod list, or `None` if the file is something else.
pub fn trace_pods(path: &Path) -> Result<Option<Vec<TracePod>>, Error> {
    let names = ["cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "name", "gpu_spec"];
    list(Input::open(path)?, names, |row, [cpu, memory, gpus, share, name, models]| {
        let num_gpu = whole(row, gpus, 1e3)?;
        Ok(TracePod {
            name: row.text(name).into(),
            cpu_milli: whole(row, cpu, 1e9)?,
            memory_mib: whole(row, memory, 1e9)?,
            num_gpu,
            gpu_milli: if !row.is_blank(share) || (share.is_some() && num_gpu > 0) {
                whole(row, share, 1e3)?
            } else {
                num_gpu.min(1) * 1000
            },
            gpu_spec: row.text(models).split('|').filter(|model| !model.is_empty()).map(String::from).collect(),
        })
    })
}

fn whole(row: &TableRow, column: Column, most: f64) -> Result<i64, Skip> {
    match row.number(column)?.ok_or_else(|| Skip::bad("an amount is empty; write 0 for none", ""))? {
        number if (0.0..=most).contains(&number) && number.fract() == 0.0 => Ok(number as i64),
        number => Err(Skip::bad(format!("an amount is not a whole number from 0 to {most}"), number.to_string())),
    }
}

/// The first three `names` mark the list. A damaged row is refused: the answer would be for another cluster.
fn list<T, const N: usize>(
    input: Input,
    names: [&str; N],
    item: impl Fn(&TableRow, [Column; N]) -> Result<T, Skip>,
) -> Result<Option<Vec<T>>, Error> {
    let candidates = table::candidates(&String::from_utf8_lossy(&input.head), None);
    let Some(found) = candidates.iter().find(|found| found.header.has(&names[..3])) else { return Ok(None) };
    let (mut history, mut items) = (History::new(&input.name, FORMAT.name), Vec::new());
    let columns = names.map(|name| found.header.find(&[name]));
    HistoryTable::new(input, found)?.each(&mut history, |row, _| item(row, columns).map(|item| items.push(item)))?;
    match history.rows.dropped.iter().find(|dropped| dropped.bad) {
        Some(dropped) => Err(Error::at(&history.file, dropped.first_line, dropped.cause())),
        None => Ok(Some(items)),
    }
}
