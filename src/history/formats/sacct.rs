//! Slurm's `sacct --parsable2`, with whichever columns were asked for.

use super::{Done, Format, Reads};
use crate::base::gpus;
use crate::base::text::quoted;
use crate::doc::Error;
use crate::history::cells::{Style, Unclear};
use crate::history::rows::Skip;
use crate::history::table::{Column, Header, HistoryTable, TableRow};
use crate::history::{History, JobGroup, LoggedJob, Size, State, dates, job::Timestamps, retries};
use std::iter::StepBy;
use std::ops::RangeInclusive;

pub const FORMAT: Format = Format { name: "sacct", reads: Reads::Table { claims, read } };

/// One short row can stand for a whole array of waiting tasks. This many in a file are far beyond any real queue.
const MOST_TASKS: u64 = 5_000_000;

fn claims(header: &Header) -> bool {
    let own = ["AllocTRES", "ReqTRES", "NCPUS", "AllocCPUS", "ReqCPUS", "NNodes", "ElapsedRaw", "JobIDRaw", "JobName"];
    header.find(&own).is_some()
        && header.find(&["Submit", "Start", "Eligible", "JobID"]).is_some()
        && header.find(&["submit_time", "start_time"]).is_none()
}

struct Places {
    id: Column,
    account: Column,
    state: Column,
    submit: Column,
    eligible: Column,
    start: Column,
    end: Column,
    elapsed: Column,
    /// What it got, then what it asked for.
    tres: [Column; 2],
    cpus: [Column; 2],
    nodes: [Column; 2],
    memory: Column,
    gres: Column,
}

fn read(table: HistoryTable, history: &mut History) -> Done {
    let find = |names: &[&str]| table.header.find(names);
    let places = Places {
        id: find(&["JobID", "JobIDRaw"]),
        account: find(&["Account"]),
        state: find(&["State"]),
        submit: find(&["Submit"]),
        eligible: find(&["Eligible"]),
        start: find(&["Start"]),
        end: find(&["End"]),
        elapsed: find(&["ElapsedRaw", "Elapsed"]),
        tres: [find(&["AllocTRES"]), find(&["ReqTRES"])],
        cpus: [find(&["AllocCPUS", "NCPUS"]), find(&["ReqCPUS"])],
        nodes: [find(&["NNodes", "AllocNodes"]), find(&["ReqNodes"])],
        memory: find(&["ReqMem"]),
        gres: find(&["AllocGRES", "ReqGRES"]),
    };
    if places.start.is_none() || places.end.or(places.elapsed).is_none() {
        let why = "is from sacct, but lacks times; ask for -o JobID,State,Submit,Eligible,Start,End,ReqTRES,AllocTRES";
        return Err(Error::at(&history.file, 0, why));
    }
    let mut tasks_left = MOST_TASKS;
    table.each(history, |row, history| {
        let id = row.text(places.id);
        let (array, list) = id.split_once('[').unwrap_or((&id, ""));
        if array.contains('.') {
            return Err(Skip::Expected("job steps, which repeat their job's resources"));
        }
        let (size, gpu) = places.size(row)?;
        let job = LoggedJob::new(places.life(row)?, size)?;
        let account = row.text(places.account);
        let mut add = |id: &str| match &gpu {
            None => history.add(job.with_id(id), &account, ""),
            Some(gpu) => history.add_in(
                job.with_id(id),
                JobGroup { name: account.to_string(), gpu: gpu.clone(), ..JobGroup::default() },
            ),
        };
        if list.is_empty() {
            add(&id);
            return Ok(());
        }
        let ranges = task_ranges(list).ok_or_else(|| Skip::bad("a list of tasks that cannot be read", quoted(&id)))?;
        let count: u64 = ranges.iter().map(|range| range.size_hint().0 as u64).sum();
        tasks_left =
            tasks_left.checked_sub(count).ok_or_else(|| Skip::bad("an array with too many tasks", quoted(&id)))?;
        ranges.into_iter().flatten().for_each(|task| add(&format!("{array}{task}")));
        if list.contains("...") {
            history.note("tasks-missing", "sacct cut a list of waiting tasks short, so some are missing; add --array");
        }
        Ok(())
    })?;
    retries::join(history);
    history.mark_inherited();
    Ok(())
}

/// The tasks in a list such as `9-11,20%4]`. One that ends in three dots is cut short within its last range.
fn task_ranges(list: &str) -> Option<Vec<StepBy<RangeInclusive<u32>>>> {
    let tasks = |range: &str| {
        let (range, step) = range.split_once(':').unwrap_or((range, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let tasks = first.parse().ok()?..=last.parse().ok()?;
        (!tasks.is_empty()).then_some(tasks.step_by(step.parse().ok().filter(|&step| step > 0)?))
    };
    list.split(['%', ']']).next()?.split(',').filter(|range| !range.contains("...")).map(tasks).collect()
}

impl Places {
    fn life(&self, row: &TableRow) -> Result<Timestamps, Skip> {
        let instant = |column| row.instant(column, dates::from_serial);
        let (submit, eligible, ended) = (instant(self.submit)?, instant(self.eligible)?, instant(self.end)?);
        let state = State::named(&row.text(self.state));
        let (mut started, run) = (instant(self.start)?, row.value(self.elapsed, "a duration", elapsed)?);
        // A waiting job shows its expected start, and older versions start a cancelled one when it ends.
        if state == Some(State::Waiting) || (state == Some(State::Cancelled) && started == ended) {
            started = None;
        }
        // Until it is eligible a job is held, or waits for another, and not for room.
        let submitted = eligible.filter(|&eligible| started.is_some_and(|start| eligible <= start)).or(submit);
        Ok(Timestamps { submitted, started, ready: None, ended, run: run.filter(|_| started.is_some()), state })
    }

    /// With the resource that its GPUs are, if they are MIG slices.
    fn size(&self, row: &TableRow) -> Result<(Size, Option<String>), Skip> {
        let tres = |column| row.value(column, "a list such as cpu=4,mem=8G", |_, text| Tres::parse(text));
        let tres = tres(self.tres[0])?.map_or_else(|| tres(self.tres[1]), |tres| Ok(Some(tres)))?.unwrap_or_default();
        let count = |known: f64, columns: [Column; 2]| {
            columns.into_iter().try_fold(known, |known, column| match known {
                0.0 => Ok(row.value(column, "a number", count)?.unwrap_or(0.0)),
                known => Ok(known),
            })
        };
        let (cpus, nodes) = (count(tres.cpus, self.cpus)?, count(tres.nodes, self.nodes)?);
        let asked = |_: &_, text: &str| match (text.strip_suffix('n'), text.strip_suffix('c')) {
            (Some(each), _) => Ok(bytes(each)? * nodes.max(1.0)),
            (_, Some(each)) => Ok(bytes(each)? * cpus),
            _ => bytes(text.trim_end_matches('?')),
        };
        let memory = match tres.memory {
            0.0 => row.value(self.memory, "an amount of memory", asked)?.unwrap_or(0.0),
            memory => memory,
        };
        let per_node = |gres: &str| gres.strip_prefix("gpu:")?.rsplit(':').next()?.parse::<f64>().ok();
        let gpus = match tres.gpus {
            0.0 => row.text(self.gres).split(',').filter_map(per_node).sum::<f64>() * nodes.max(1.0),
            gpus => gpus,
        };
        Ok((Size::new(nodes, cpus, memory, gpus)?, tres.slice.map(|profile| format!("nvidia.com/mig-{profile}"))))
    }
}

/// sacct writes whole seconds, so `3.600` has been through a spreadsheet and is not 3.6.
fn elapsed(style: &Style, text: &str) -> Result<f64, Unclear> {
    let seconds = style.span(text, Some(1.0))?;
    match text.split_once('.') {
        Some((_, decimals)) if decimals.len() == 3 && (0.001..1000.0).contains(&seconds) && !text.contains(':') => {
            Err(Unclear::Ambiguous("is not whole seconds, as sacct writes them; save it with no mark for thousands"))
        }
        _ => Ok(seconds),
    }
}

/// Without `--noconvert`, 2048 reads `2K`. A range of nodes counts as its least.
fn count(style: &Style, text: &str) -> Result<f64, Unclear> {
    let least = text.split_once('-').map_or(text, |range| range.0);
    least.strip_suffix('K').map_or_else(|| style.number(least), |thousands| Ok(style.number(thousands)? * 1024.0))
}

/// Slurm's units are binary, and megabytes unless it says otherwise.
fn bytes(text: &str) -> Result<f64, Unclear> {
    let unit = text.bytes().last().and_then(|last| b"KMGTP".iter().position(|&unit| unit == last.to_ascii_uppercase()));
    let number: f64 = text[..text.len() - usize::from(unit.is_some())].parse().or(Err(Unclear::Unreadable))?;
    Ok(number * (1u64 << (10 * (unit.unwrap_or(1) + 1))) as f64)
}

/// Trackable resources: totals for the whole job.
#[derive(Default)]
struct Tres {
    cpus: f64,
    memory: f64,
    nodes: f64,
    /// In whole GPUs.
    gpus: f64,
    /// The MIG profile, if its GPUs are slices.
    slice: Option<String>,
}

impl Tres {
    fn parse(text: &str) -> Result<Self, Unclear> {
        let mut tres = Self::default();
        let (mut typed_gpus, mut typed_whole) = (0.0, 0.0);
        for entry in text.split(',') {
            let (name, value) = entry.split_once('=').ok_or(Unclear::Unreadable)?;
            let (name, number) = (name.trim(), || count(&Default::default(), value));
            let is = |word: &str| name.eq_ignore_ascii_case(word);
            match name.get(..9) {
                _ if is("cpu") => tres.cpus = number()?,
                _ if is("mem") => tres.memory = bytes(value)?,
                _ if is("node") => tres.nodes = number()?,
                _ if is("gres/gpu") => tres.gpus = number()?,
                Some(start) if start.eq_ignore_ascii_case("gres/gpu:") => {
                    // A type reads `1g.10gb`, or has the model before it: `a100_1g.10gb`.
                    let profile = name.rsplit([':', '_', '-']).next().unwrap_or_default().to_ascii_lowercase();
                    let share = gpus::share_of_slice(&profile);
                    typed_gpus += number()?;
                    typed_whole += number()? * share.unwrap_or(1.0);
                    tres.slice = share.map(|_| profile);
                }
                _ => {}
            }
        }
        // The typed entries are the same GPUs again.
        Ok(Self { gpus: typed_whole + (tres.gpus - typed_gpus).max(0.0), ..tres })
    }
}
