//! The Seren and Kalos logs of InternLM/AcmeTrace. Kalos's `duration` includes the wait, so only instants are used.

use super::{Done, Format, Reads, helios};
use crate::history::{History, LoggedJob, Size, columns::Layout, table::HistoryTable};

pub const FORMAT: Format = Format {
    name: "acme",
    reads: Reads::Table {
        claims: |header| header.has(&["gpu_num", "node_num", "submit_time", "start_time", "end_time"]),
        read,
    },
};

fn read(table: HistoryTable, history: &mut History) -> Done {
    let per_pod = table.header.find(&["mem_per_pod_GB"]);
    let layout = Layout::new(&table.header, &[helios::MAPPING, &[("workload", "type")]].concat()).dated();
    layout.read(table, history, |layout, row| {
        let size = layout.size(row)?;
        let ([cpus, _, gpus], pods) = (size.amounts(), f64::from(size.pods));
        let memory = row.amount(per_pod, 1e9)?.unwrap_or(0.0) * pods;
        LoggedJob::new(layout.life(row)?, Size::new(pods, cpus, memory, gpus)?)
    })
}
