//! `cluster_log.csv` of S-Lab-System-Group/HeliosData.

use super::{Done, Format, Reads};
use crate::history::{History, columns::Layout, table::HistoryTable};

pub const FORMAT: Format = Format {
    name: "helios",
    reads: Reads::Table { claims: |header| header.has(&["vc", "gpu_num", "submit_time", "start_time"]), read },
};

pub const MAPPING: &[(&str, &str)] = &[
    ("id", "job_id"),
    ("submitted", "submit_time"),
    ("started", "start_time"),
    ("ended", "end_time"),
    ("pods", "node_num"),
    ("cpu", "cpu_num"),
    ("gpus", "gpu_num"),
    ("state", "state"),
    ("queue", "vc"),
];

fn read(table: HistoryTable, history: &mut History) -> Done {
    Layout::new(&table.header, MAPPING).dated().read(table, history, Layout::job)
}
