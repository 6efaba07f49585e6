//! The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a line, and -1 for what is unknown.

use super::{Done, Format, Reads};
use crate::base::order::Arrange;
use crate::history::rows::Skip;
use crate::history::{History, LoggedJob, MachineSize, Size, State, job::Timestamps, records, retries};
use rustc_hash::FxHashSet;
use std::io::BufRead;

pub const FORMAT: Format = Format { name: "swf", reads: Reads::Text { claims, read } };

fn claims(head: &str) -> bool {
    let rows = head.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(';'));
    rows.take(10).any(|line| fields(line).is_some())
}

fn fields(line: &str) -> Option<[f64; 18]> {
    let (mut words, mut fields) = (line.split_ascii_whitespace(), [0.0; 18]);
    for field in &mut fields {
        *field = match words.next()? {
            "-1" => -1.0,
            word => word.parse().or_else(|_| word.replace(',', ".").parse::<f64>()).ok().filter(|n| n.is_finite())?,
        };
    }
    Some(fields)
}

fn read(stream: Box<dyn BufRead>, history: &mut History) -> Done {
    let file = history.file.clone();
    let (mut origin, mut cpus, mut nodes) = (0.0, None, None);
    let mut parts = Vec::new();
    records::each_line(stream, &file, |number, line| {
        if let Some(comment) = line.strip_prefix(';') {
            let count = |key: &str| stated(comment, key).filter(|count| (1.0..1e9).contains(count)).map(|n| n as u32);
            cpus = count("MaxProcs").or(cpus);
            nodes = count("MaxNodes").or(nodes);
            origin = stated(comment, "UnixStartTime").filter(|start| (0.0..1e10).contains(start)).unwrap_or(origin);
            return Ok(());
        }
        let result = fields(line).ok_or_else(|| Skip::bad("not 18 numbers", "")).and_then(|fields| {
            let job = job(fields, origin)?;
            if (2.0..=4.0).contains(&fields[10]) {
                parts.push(job)
            } else {
                history.add(job, "", "")
            }
            Ok(())
        });
        history.rows.count(&file, number, result)
    })?;
    history.machine_size = cpus.or(nodes).map(|cpus| MachineSize { cpus, nodes });
    add_parts(parts, history);
    Ok(())
}

/// The number after a key of the header. The sizes of partitions may follow it.
fn stated(comment: &str, key: &str) -> Option<f64> {
    let (name, value) = comment.split_once(':')?;
    name.trim()
        .eq_ignore_ascii_case(key)
        .then(|| value.split(['(', ' ', '\t']).find(|word| !word.is_empty())?.parse().ok())?
}

/// A job that was swapped out has a row for each part, and perhaps one for the whole.
fn add_parts(mut parts: Vec<LoggedJob>, history: &mut History) {
    let mut lone: FxHashSet<u64> = parts.iter().map(|part| part.id).collect();
    history.jobs.iter().filter(|_| !parts.is_empty()).for_each(|job| _ = lone.remove(&job.id));
    parts.arrange_by_key(|part| part.id);
    for parts in parts.chunk_by(|a, b| a.id == b.id && a.id != 0) {
        if !lone.contains(&parts[0].id) {
            parts.iter().for_each(|_| history.rows.take_back("parts of a job that has a row of its own"));
            continue;
        }
        history.add(parts[1..].iter().fold(parts[0], |job, part| retries::resumed(&job, part)), "", "");
        parts[1..].iter().for_each(|_| history.rows.take_back("later parts, joined to their jobs"));
    }
}

fn job(fields: [f64; 18], origin: f64) -> Result<LoggedJob, Skip> {
    let known = fields.map(|field| (field >= 0.0).then_some(field.abs()));
    let [number, submit, wait, run, given, _, used_kb, asked, _, asked_kb, status, ..] = known;
    let state = match status {
        Some(0.0 | 4.0) => State::Failed,
        Some(5.0) => State::Cancelled,
        _ => State::Completed,
    };
    let cpus = given.filter(|&cpus| cpus > 0.0).or(asked).unwrap_or(0.0);
    let size = Size::new(0.0, cpus, cpus * 1024.0 * asked_kb.or(used_kb).unwrap_or(0.0), 0.0)?;
    let submitted = submit.map(|submit| origin + submit);
    let started = submitted.zip(wait).filter(|_| run.is_some()).map(|(submitted, wait)| submitted + wait);
    let job =
        LoggedJob::new(Timestamps { submitted, started, run, state: Some(state), ..Timestamps::default() }, size)?;
    Ok(LoggedJob { id: number.map_or(0, |number| (number as u64).saturating_add(1)), ..job })
}
