//! The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a line, and -1 for what is unknown.

use super::{Done, Format, Reads};
use crate::base::text::quoted;
use crate::history::rows::Skip;
use crate::history::{History, Job, Size, State, job::Life, records};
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
    let (file, mut origin) = (history.file.clone(), 0.0);
    records::each_line(stream, &file, |number, line| {
        if let Some(comment) = line.strip_prefix(';') {
            let stated = |key: &str| comment.trim().strip_prefix(key)?.trim().parse::<f64>().ok();
            history.cpus = stated("MaxProcs:").filter(|cpus| (1.0..1e9).contains(cpus)).or(history.cpus);
            origin = stated("UnixStartTime:").filter(|start| (0.0..1e10).contains(start)).unwrap_or(origin);
            return Ok(());
        }
        let job = fields(line).ok_or_else(|| Skip::bad("not 18 numbers", quoted(line))).and_then(|f| job(f, origin));
        let result = job.map(|job| history.add(job, ""));
        history.rows.count(&file, number, result)
    })
}

fn job(fields: [f64; 18], origin: f64) -> Result<Job, Skip> {
    let known = fields.map(|field| (field >= 0.0).then_some(field.abs()));
    let [_, submit, wait, run, given, _, used_kb, asked, _, asked_kb, status, ..] = known;
    let state = match status {
        Some(0.0) => State::Failed,
        Some(2.0..=4.0) => return Err(Skip::Expected("parts of a job that has a row of its own")),
        Some(5.0) => State::Cancelled,
        _ => State::Completed,
    };
    let cpus = given.filter(|&cpus| cpus > 0.0).or(asked).unwrap_or(0.0);
    let size = Size::new(0.0, cpus, cpus * 1024.0 * asked_kb.or(used_kb).unwrap_or(0.0), 0.0)?;
    let submitted = submit.map(|submit| origin + submit);
    let started = submitted.zip(wait).filter(|_| run.is_some()).map(|(submitted, wait)| submitted + wait);
    Job::new(Life { submitted, started, run, state: Some(state), ..Life::default() }, size)
}
