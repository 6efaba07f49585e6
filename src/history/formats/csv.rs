//! Any table with a row per job: by the user's mapping, and by the headings that such columns usually have.

use super::{Done, Format, Reads};
use crate::base::text::{counted, nearest, quoted, some_of};
use crate::doc::Error;
use crate::history::columns::{ColumnPlace, Layout, name_and_unit};
use crate::history::headings::Heading;
use crate::history::table::{Header, HeaderCandidate, HistoryTable};
use crate::history::{Columns, History, Input, LoggedJob};

pub const FORMAT: Format = Format { name: "csv", reads: Reads::Table { claims, read: |t, h| read(t, &[], h) } };

/// No job asks for fewer bytes than this, so smaller numbers are in some other unit.
const LEAST_MEMORY: f32 = 4e6;

pub fn claims(header: &Header) -> bool {
    let layout = layout(header, &[]);
    let has = |key: &str| layout.place(key).column.is_some();
    let is_yaml = header.written.iter().any(|cell| cell.contains(": "));
    !is_yaml && (has("submitted") || (has("started") && (has("ended") || has("runtime"))))
}

/// The user's mapping, and the usual meaning of each other column.
fn layout(header: &Header, mapping: &[(&str, &str)]) -> Layout {
    let headings: Vec<Heading> = header.written.iter().map(|text| Heading::new(text)).collect();
    let is_mapped = |key: &str| mapping.iter().any(|(mapped, _)| *mapped == key);
    let mut layout = Layout::new(header, mapping);
    for key in Columns::KEYS.iter().copied().filter(|&key| key != "header") {
        // A mapped end beats a guessed run time.
        let is_outdone = (key == "runtime" && is_mapped("ended")) || (key == "started" && is_mapped("wait"));
        let usual = || {
            let free = (0..headings.len()).filter(|&column| !is_outdone && !layout.reads(column));
            free.filter_map(|column| Some((headings[column].rank(key)?, column))).min().map(|(_, column)| column)
        };
        let mapped = layout.place(key);
        let column = mapped.column.or_else(usual);
        layout.set(key, ColumnPlace { column, unit: mapped.unit.or_else(|| headings[column?].unit(key)) });
    }
    layout
}

fn read(table: HistoryTable, mapping: &[(&str, &str)], history: &mut History) -> Done {
    let header = table.header.clone();
    let layout = layout(&header, mapping);
    layout.read(table, history, Layout::job)?;
    note_unread(&header, &layout, history);
    let unitless = |key: &str| {
        let place = layout.place(key);
        place.column.filter(|_| place.unit.is_none()).map(|column| header.written[column].as_str())
    };
    if let Some(name) = unitless("memory") {
        drop_memory_of_unknown_unit(name, history);
    }
    unitless("submitted").map_or(Ok(()), |name| refuse_dates_as_numbers(name, history))
}

/// Lists the columns that are not read, and warns of those that may hold something which the jobs lack.
fn note_unread(header: &Header, layout: &Layout, history: &mut History) {
    let unread = header.written.iter().enumerate().filter(|(column, name)| !layout.reads(*column) && !name.is_empty());
    history.unread_columns = unread.map(|(_, name)| name.clone()).collect();
    let lacks = |key: &str| layout.place(key).column.is_none();
    let lacking = match () {
        () if lacks("runtime") && lacks("ended") => Some("runtime"),
        () if lacks("cpu") && lacks("gpus") => Some("cpu"),
        () => None,
    };
    let wanted = |name: &String| Heading::new(name).hints_at().filter(|key| lacks(key)).or(lacking);
    let Some(key) = history.unread_columns.iter().find_map(wanted) else { return };
    let names: Vec<String> =
        history.unread_columns.iter().filter(|name| wanted(name).is_some()).map(|name| quoted(name)).collect();
    let advice = format!("map it with `calibrate --column {key}=NAME`, or `columns: {{{key}: NAME}}` in a scenario");
    let message =
        format!("no column gives `{key}`, and these are not read: {}. If one holds it, {advice}", some_of(&names, 8));
    history.note("columns-unread", message);
}

fn drop_memory_of_unknown_unit(name: &str, history: &mut History) {
    let is_tiny = |job: &&mut LoggedJob| job.size.memory_bytes > 0.0 && job.size.memory_bytes < LEAST_MEMORY;
    let count = history.jobs.iter_mut().filter(is_tiny).map(|job| job.size.memory_bytes = 0.0).count();
    if count > 0 {
        let (jobs, name) = (counted(count, "job"), quoted(name));
        let advice = "put the unit in the heading, as in `memory (GiB)`, or map the column as `NAME in Gi`";
        history.note(
            "unit-missing",
            format!("{name} has no unit and is too small for bytes, so the memory of {jobs} is left out; {advice}"),
        );
    }
}

fn refuse_dates_as_numbers(name: &str, history: &History) -> Done {
    // These are the years 2000 to 2064, as a spreadsheet's days and as dates such as 20240315.
    let readings = [(36_526.0, 60_000.0, "a spreadsheet's days"), (2e7, 2.065e7, "dates")];
    let Some((first, last)) = history.submissions() else { return Ok(()) };
    let Some((.., other)) = readings.iter().find(|(low, high, _)| first > *low && last < *high) else { return Ok(()) };
    let fix = "save them as dates such as 2024-01-31, or map each column of instants as `NAME in d` or `NAME in s`";
    Err(Error::at(&history.file, 0, format!("{} may hold {other} or seconds; {fix}", quoted(name))))
}

pub(in crate::history) fn read_mapped(
    input: Input,
    candidates: &[HeaderCandidate],
    columns: &Columns,
    history: &mut History,
) -> Done {
    let mapping: Vec<_> = columns.pairs().filter(|(key, _)| *key != "header").collect();
    let missing = |header: &Header| {
        let lacking =
            mapping.iter().filter(|(key, value)| Layout::new(header, &[(key, value)]).place(key).column.is_none());
        lacking.map(|(key, value)| name_and_unit(key, value).map_or(*value, |(name, _)| name)).collect::<Vec<_>>()
    };
    let found = candidates.iter().min_by_key(|found| missing(&found.header).len()).unwrap_or(&candidates[0]);
    if let Some(name) = missing(&found.header).first() {
        // The line may be no header at all and hold a secret, so only a name that is close is repeated.
        let names = found.header.written.iter().map(String::as_str).filter(|cell| !cell.contains(['=', ':']));
        let hint = nearest(name, names, 1).first().map(|near| format!("; did you mean {near}?")).unwrap_or_default();
        return Err(Error::at(&input.name, 0, format!("has no column {}{hint}", quoted(name))));
    }
    read(HistoryTable::new(input, found)?, &mapping, history)
}
