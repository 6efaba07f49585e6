//! The inference instances of alibaba/clusterdata, cluster-trace-gpu-v2025.

use super::{Done, Format, Reads};
use crate::history::{History, LoggedJob, Size, columns::Layout, job::Timestamps, table::HistoryTable};

pub const FORMAT: Format = Format {
    name: "alibaba-2025",
    reads: Reads::Table { claims: |header| header.has(&["instance_sn", "cpu_request", "creation_time"]), read },
};

const MAPPING: &[(&str, &str)] = &[
    ("submitted", "creation_time"),
    ("started", "scheduled_time"),
    ("ended", "deletion_time"),
    ("cpu", "cpu_request"),
    ("memory", "memory_request in Gi"),
    ("gpus", "gpu_request"),
    ("workload", "role"),
];

fn read(table: HistoryTable, history: &mut History) -> Done {
    Layout::new(&table.header, MAPPING).read(table, history, |layout, row| {
        let (life, size) = (layout.life(row)?, Size { pods: 1, ..layout.size(row)? });
        if life.submitted.is_some() || !size.is_known() {
            return LoggedJob::new(life, size);
        }
        // It was running when the trace began.
        Ok(LoggedJob {
            inherited: true,
            ..LoggedJob::new(Timestamps { started: life.started.or(Some(0.0)), ..life }, size)?
        })
    })
}
