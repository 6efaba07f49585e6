//! Which column of a table holds what, and the reading of a job by such a mapping.

use super::headings::Heading;
use super::job::{LoggedJob, Size, State, Timestamps};
use super::log::History;
use super::rows::Skip;
use super::table::{Column, Header, HistoryTable, TableRow};
use super::{dates, retries};
use crate::base::quantity::Quantity;
use crate::base::text::{counted, quoted, suggest};
use crate::base::time;
use crate::doc::Error;

/// The user's mapping. A value is a column's name, or `NAME in UNIT` for bare numbers: `mem in Mi`, `took in m`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Columns(Vec<(&'static str, String)>);

impl Columns {
    /// `header` is no column: it lists the names for a table that has no header.
    pub const KEYS: &[&str] = &[
        "submitted",
        "started",
        "ready",
        "ended",
        "wait",
        "runtime",
        "pods",
        "cpu",
        "memory",
        "gpus",
        "id",
        "workload",
        "queue",
        "state",
        "header",
    ];

    pub fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let keys = Self::KEYS.iter().copied();
        let unknown =
            || format!("{} is not something that a column can hold; {}", quoted(key), suggest(key, keys.clone()));
        let key = keys.clone().find(|&known| known == key).ok_or_else(unknown)?;
        if key != "header" {
            name_and_unit(key, value)?;
        }
        self.0.retain(|pair| pair.0 != key);
        self.0.push((key, value.into()));
        Ok(())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(key, value)| (*key, value.as_str()))
    }

    pub(super) fn header(&self) -> Option<&str> {
        self.pairs().find(|pair| pair.0 == "header").map(|pair| pair.1)
    }

    pub(super) fn maps_any(&self) -> bool {
        self.pairs().any(|pair| pair.0 != "header")
    }
}

pub fn name_and_unit<'a>(key: &str, value: &'a str) -> Result<(&'a str, Option<f64>), String> {
    let Some((name, unit)) = value.rsplit_once(" in ") else { return Ok((value, None)) };
    let (size, examples) = match key {
        "cpu" | "memory" | "gpus" => {
            (Quantity::parse(&format!("1{unit}")).ok().map(|one| one.milli() as f64 / 1000.0), "m, Mi, Gi or G")
        }
        _ => (time::parse(&format!("1{unit}")).ok().map(time::seconds), "ms, s, m, h or d"),
    };
    let size = size.or_else(|| Heading::new(unit).unit(key));
    size.map(|size| (name, Some(size))).ok_or_else(|| format!("{} is not a unit; write {examples}", quoted(unit)))
}

#[derive(Clone, Copy, Default)]
pub struct ColumnPlace {
    pub column: Column,
    pub unit: Option<f64>,
}

/// A mapping applied to a header.
pub struct Layout {
    /// In the order of [`Columns::KEYS`].
    places: [ColumnPlace; 14],
    /// Whether instants are dates, so that a number is a spreadsheet's way of writing one.
    dated: bool,
}

impl Layout {
    /// For each key, the first of its pairs whose column the header has.
    pub fn new(header: &Header, mapping: &[(&str, &str)]) -> Self {
        let place = |key: &str| {
            let spellings = mapping.iter().filter(|pair| pair.0 == key);
            // A heading may itself read `Duration in minutes`.
            let mut places = spellings.flat_map(|pair| name_and_unit(key, pair.1).into_iter().chain([(pair.1, None)]));
            places.find_map(|(name, unit)| Some(ColumnPlace { column: Some(header.find(&[name])?), unit }))
        };
        Self { places: std::array::from_fn(|index| place(Columns::KEYS[index]).unwrap_or_default()), dated: false }
    }

    pub fn dated(self) -> Self {
        Self { dated: true, ..self }
    }

    fn index(key: &str) -> usize {
        Columns::KEYS.iter().position(|known| *known == key).unwrap_or_default()
    }

    pub fn place(&self, key: &str) -> ColumnPlace {
        self.places[Self::index(key)]
    }

    pub fn set(&mut self, key: &str, place: ColumnPlace) {
        self.places[Self::index(key)] = place;
    }

    pub fn reads(&self, column: usize) -> bool {
        self.places.iter().any(|place| place.column == Some(column))
    }

    pub fn life(&self, row: &TableRow) -> Result<Timestamps, Skip> {
        let [submitted, started, ready, ended, wait, runtime, .., state] = self.places;
        let instant = |place: ColumnPlace| {
            row.instant(place.column, |number| match place.unit {
                Some(unit) => Some(number * unit),
                None if self.dated => dates::from_serial(number),
                None => Some(dates::from_number(number)),
            })
        };
        let span = |place: ColumnPlace| row.span(place.column, place.unit);
        let state = State::named(&row.text(state.column));
        let submitted = instant(submitted)?;
        // Databases write 0 or -1 for an instant that never came.
        let instant = |place: ColumnPlace| {
            Ok::<_, Skip>(instant(place)?.filter(|&at| at > 0.0 || submitted.is_none_or(|from| from <= at)))
        };
        let (ready, ended) = (instant(ready)?, instant(ended)?);
        let tells_starts = started.column.or(wait.column).is_some();
        let started = match started.column {
            Some(_) => instant(started)?,
            None => submitted.zip(span(wait)?).map(|(submitted, wait)| submitted + wait),
        };
        let run = match span(runtime)? {
            Some(..=0.0) if started.is_none() && (tells_starts || state == Some(State::Waiting)) => None,
            // A table that does not say when jobs started shows no waits.
            None if !tells_starts && state != Some(State::Waiting) => {
                Some(ended.zip(ready.or(submitted)).map_or(f64::NAN, |(to, from)| to - from))
            }
            run => run,
        };
        Ok(Timestamps { submitted, started, ready, ended, run, state })
    }

    pub fn size(&self, row: &TableRow) -> Result<Size, Skip> {
        let [.., pods, cpu, memory, gpus, _, _, _, _] = self.places;
        let amount = |place: ColumnPlace| Ok(row.amount(place.column, place.unit.unwrap_or(1.0))?.unwrap_or(0.0));
        Size::new(amount(pods)?, amount(cpu)?, amount(memory)?, amount(gpus)?)
    }

    pub fn job(&self, row: &TableRow) -> Result<LoggedJob, Skip> {
        let (life, [_, _, ready, ..]) = (self.life(row)?, self.places);
        let job = LoggedJob::new(life, self.size(row)?)?;
        Ok(if ready.column.is_some() && life.ready.is_none() { job.without_getting_ready() } else { job })
    }

    /// Reads each row as `job` does, and joins the rows that share an id.
    pub fn read(
        &self,
        mut table: HistoryTable,
        history: &mut History,
        job: impl Fn(&Self, &TableRow) -> Result<LoggedJob, Skip>,
    ) -> Result<(), Error> {
        let [values @ .., id, workload, queue, _] = self.places;
        table.go_by(&values.iter().filter_map(|place| place.column).collect::<Vec<_>>());
        let cpu = self.place("cpu").column;
        let cpu_heading = cpu.map(|column| quoted(&table.header.written[column]));
        let mut without_cpu = 0;
        table.each(history, |row, history| {
            let job = job(self, row)?.with_id(&row.text(id.column));
            without_cpu += usize::from(job.size.cpu_milli == 0 && job.state.got_nodes() && row.is_blank(cpu));
            history.add(job, &row.text(workload.column), &row.text(queue.column));
            Ok(())
        })?;
        if let Some(heading) = cpu_heading.filter(|_| without_cpu > 0) {
            let jobs = counted(without_cpu, "job");
            history.note("sizes-missing", format!("{heading} is empty for {jobs}, which hold no CPU"));
        }
        retries::join(history);
        Ok(())
    }
}
