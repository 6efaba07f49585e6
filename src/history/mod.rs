//! Records of what a cluster did: jobs, start-up histograms and node faults, in the formats that operators have.
//!
//! A file is recognised by its first megabyte and then streamed. Each format is a file of [`formats`].

mod cells;
mod columns;
mod dates;
mod demand;
mod durations;
mod formats;
mod headings;
mod instance_types;
mod job;
mod log;
mod machine;
mod merge;
mod pod_starts;
mod records;
mod retries;
mod rows;
mod scrapes;
mod summary;
mod table;
#[cfg(test)]
pub mod tests;
mod unescaped;
mod window;

pub use crate::base::gpus::share_of_gpu;
pub use columns::Columns;
pub use demand::read_demand;
pub use durations::read_durations;
pub use formats::alibaba_2023::{TraceNode, TracePod, trace_nodes, trace_pods};
pub use formats::own::{JobRow, JobWriter};
pub use instance_types::{InstanceType, instance_types, lists_instance_types};
pub use job::{LoggedJob, Size, State};
pub use log::{Downtime, History, JobGroup, JobPlacement, MachineSize};
pub use pod_starts::{PodStart, Spell};
pub use scrapes::{BucketCounts, Covers, PULL_HISTOGRAM, START_HISTOGRAMS, UNNAMED};
pub use summary::Summary;

use crate::doc::{self, Error, Node, Source, bytes};
use formats::{FORMATS, Reads, alibaba_2023};
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use table::HistoryTable;

/// A file, of which the start has been looked at.
struct Input {
    name: String,
    head: Vec<u8>,
    rest: Box<dyn BufRead>,
}

impl Input {
    fn new(name: String, rest: Box<dyn BufRead>) -> Result<Self, Error> {
        let mut input = Self { name, head: Vec::new(), rest };
        input.look_further()?;
        Ok(input)
    }

    fn open(path: &Path) -> Result<Self, Error> {
        Self::new(bytes::name_of(path), bytes::open(path)?)
    }

    /// Doubles the head, to the end of a line. Whether there was more.
    fn look_further(&mut self) -> Result<bool, Error> {
        let (before, refuse) = (self.head.len(), |error| Error::unreadable(&self.name, error));
        self.rest.by_ref().take(before.max(1 << 20) as u64).read_to_end(&mut self.head).map_err(refuse)?;
        self.rest.by_ref().take(1 << 16).read_until(b'\n', &mut self.head).map_err(refuse)?;
        Ok(self.head.len() > before)
    }

    fn stream(self) -> Box<dyn BufRead> {
        Box::new(Cursor::new(self.head).chain(self.rest))
    }
}

/// What a file turned out to be. Standard input can be read only once, so the rest is handed back.
pub enum Opened {
    History(Box<History>),
    /// YAML or JSON, in which [`of_objects`] may still find a history.
    Other(Unparsed),
}

/// A stream that is no table or log, and is yet to be parsed.
pub struct Unparsed(Input);

impl Unparsed {
    /// Why it is not taken for a history, if it looks like a table.
    pub fn refusal_as_table(&self) -> Option<Error> {
        table::why_not(&String::from_utf8_lossy(&self.0.head)).map(|why| Error::at(&self.0.name, 0, why))
    }

    pub fn parse(self, source: &Arc<Source>) -> Result<Vec<Node>, Error> {
        doc::parse_stream(self.0.stream(), source)
    }
}

pub fn open(path: &Path, columns: &Columns) -> Result<Opened, Error> {
    recognise(Input::open(path)?, columns)
}

/// The Node objects that a file stands for, if it is a table of nodes.
pub fn node_table(path: &Path) -> Result<Option<Vec<Node>>, Error> {
    let input = Input::open(path)?;
    let candidates = table::candidates(&String::from_utf8_lossy(&input.head), None);
    let list = || doc::parse(&alibaba_2023::nodes_as_objects(input)?, &Source::named(&bytes::name_of(path)));
    candidates.iter().any(lists_nodes).then(list).transpose()
}

fn lists_nodes(found: &table::HeaderCandidate) -> bool {
    alibaba_2023::lists_nodes(&found.header) && !formats::csv::claims(&found.header)
}

/// Reads a file that must be a history.
pub fn read(path: &Path, columns: &Columns) -> Result<History, Error> {
    read_input(Input::open(path)?, columns)
}

fn read_input(input: Input, columns: &Columns) -> Result<History, Error> {
    let name = input.name.clone();
    let unparsed = match recognise(input, columns)? {
        Opened::History(history) => return Ok(*history),
        Opened::Other(unparsed) => unparsed,
    };
    let as_table = unparsed.refusal_as_table();
    let mut objects = Vec::new();
    for document in unparsed.parse(&Source::named(&name)).map_err(|error| as_table.clone().unwrap_or(error))? {
        doc::open_lists(&document, &mut objects);
    }
    of_objects(&name, &objects)?.ok_or_else(|| {
        let formats: BTreeSet<&str> = FORMATS.iter().map(|format| format.name).collect();
        let formats: Vec<&str> = formats.into_iter().collect();
        let general = format!("is not a history in any of the formats {}", formats.join(", "));
        as_table.unwrap_or_else(|| Error::at(&name, 0, general))
    })
}

fn recognise(mut input: Input, columns: &Columns) -> Result<Opened, Error> {
    let name = input.name.clone();
    if let Some(separator) = unescaped::own_separator(&String::from_utf8_lossy(&input.head)) {
        let text = BufReader::new(unescaped::Reseparated::new(input.stream(), separator));
        input = Input::new(name.clone(), Box::new(text))?;
    }
    let head = String::from_utf8_lossy(&input.head).into_owned();
    let is_manifest = head.lines().take(2000).any(|line| line.starts_with("apiVersion:") || line.starts_with("kind:"));
    let candidates = table::candidates(&head, columns.header());
    if !is_manifest && candidates.iter().any(lists_nodes) {
        let objects = Cursor::new(alibaba_2023::nodes_as_objects(input)?);
        return Ok(Opened::Other(Unparsed(Input::new(name, Box::new(objects))?)));
    }
    for format in FORMATS.iter().filter(|_| !is_manifest) {
        let mut history = History::new(&name, format.name);
        match format.reads {
            Reads::Text { claims, read } if claims(&head) => read(input.stream(), &mut history)?,
            Reads::Table { .. } if columns.maps_any() => match format.name {
                "csv" if !candidates.is_empty() => {
                    formats::csv::read_mapped(input, &candidates, columns, &mut history)?
                }
                _ => continue,
            },
            Reads::Table { claims, read } => match candidates.iter().find(|found| claims(&found.header)) {
                Some(found) => read(HistoryTable::new(input, found)?, &mut history)?,
                None => continue,
            },
            _ => continue,
        }
        return history.finish().map(|history| Opened::History(history.into()));
    }
    Ok(Opened::Other(Unparsed(input)))
}

/// The history in the opened objects of one file, if a cluster has run any of them.
pub fn of_objects(name: &str, objects: &[Node]) -> Result<Option<History>, Error> {
    let mut refusal = None;
    for format in FORMATS {
        let Reads::Objects { kind, read } = format.reads else { continue };
        let listed: Vec<&Node> = objects.iter().filter(|object| doc::kind_of(object) == Some(kind)).collect();
        if listed.iter().any(|object| kind == "Event" || formats::kubernetes::was_run(object)) {
            let mut history = History::new(name, format.name);
            read(&listed, &mut history)?;
            pod_starts::add_objects(objects, &mut history);
            match history.finish() {
                Ok(history) => return Ok(Some(history)),
                // The events of pods that are gone may still be there.
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
    }
    refusal.map_or(Ok(None), Err)
}
