//! The lengths that the user knows: a table with the columns `job`, `runtime` and `start_up`.

use crate::api::SavedJob;
use crate::base::text::{quoted, some_of};
use crate::base::time::{self, NEVER, Time};
use crate::doc::{Error, Warning, bytes};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Whole lengths. [`NEVER`] stands for one that does not end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Known {
    pub runtime: Option<Time>,
    pub start_up: Option<Time>,
}

/// By `NAME` or `NAMESPACE/NAME`.
#[derive(Debug, Default)]
pub struct Durations(BTreeMap<String, Known>);

impl Durations {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::parse(&bytes::read_text(path)?, &bytes::name_of(path))
    }

    fn parse(text: &str, file: &str) -> Result<Self, Error> {
        let first_line = text.lines().next().unwrap_or_default();
        let delimiter = [b';', b'\t'].into_iter().find(|&own| first_line.contains(char::from(own))).unwrap_or(b',');
        let mut table = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let headings = table.headers().map_err(|error| Error::unreadable(file, error))?.clone();
        let column =
            |name: &str| headings.iter().position(|own| own.replace(['-', ' '], "_").eq_ignore_ascii_case(name));
        let lengths = [column("runtime"), column("start_up").or(column("startup"))];
        let job = column("job").filter(|_| lengths != [None; 2]);
        let job =
            job.ok_or_else(|| Error::at(file, 1, "lacks its headings; begin it with the line job,runtime,start_up"))?;
        let mut all = BTreeMap::new();
        for row in table.records() {
            let row = row.map_err(|error| Error::unreadable(file, error))?;
            let line = row.position().map_or(0, |position| position.line() as u32);
            let [runtime, start_up] = lengths.map(|column| match column.and_then(|column| row.get(column)) {
                None | Some("") => Ok(None),
                Some(cell) if cell.eq_ignore_ascii_case("never") => Ok(Some(NEVER)),
                Some(cell) => {
                    time::parse(cell).map(Some).map_err(|why| Error::at(file, line, format!("{} {why}", quoted(cell))))
                }
            });
            let (name, known) = (row.get(job).unwrap_or_default(), Known { runtime: runtime?, start_up: start_up? });
            if !name.is_empty() && all.insert(name.to_string(), known).is_some_and(|earlier| earlier != known) {
                return Err(Error::at(file, line, format!("{} is listed twice; keep one", quoted(name))));
            }
        }
        Ok(Self(all))
    }

    pub fn of(&self, job: &SavedJob) -> Known {
        self.0.get(&format!("{}/{}", job.namespace, job.name)).or(self.0.get(&job.name)).copied().unwrap_or_default()
    }

    /// A warning of the rows that name none of the jobs.
    pub fn doubt(&self, jobs: &[SavedJob]) -> Option<Warning> {
        let names: BTreeSet<String> =
            jobs.iter().flat_map(|job| [job.name.clone(), format!("{}/{}", job.namespace, job.name)]).collect();
        let unknown: Vec<&String> = self.0.keys().filter(|name| !names.contains(*name)).collect();
        let message = format!("--durations names jobs that are not in the files: {}", some_of(&unknown, 5));
        (!unknown.is_empty()).then(|| Warning::new("unused", message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::{HOUR, SECOND};

    #[test]
    fn a_spreadsheets_export_reads_like_a_plain_table() {
        for text in
            ["job,runtime,start_up\na,3600,never\nb,,1.5\n", "Start-up; Job ;Runtime\r\nNever;a;1h\r\n1.5s;b\r\n;;\r\n"]
        {
            let read = Durations::parse(text, "f").unwrap().0;
            assert_eq!(read["a"], Known { runtime: Some(HOUR), start_up: Some(NEVER) });
            assert_eq!(read["b"], Known { runtime: None, start_up: Some(3 * SECOND / 2) });
        }
    }

    #[test]
    fn what_cannot_be_meant_is_refused_with_its_line() {
        for (text, words) in [
            ("a,1h\n", "f:1: lacks its headings"),
            ("job,runtime\na,1h\nb,soon\n", "f:3: `soon` is not a duration"),
            ("job,runtime\na,1h\na,2h\n", "f:3: `a` is listed twice"),
        ] {
            assert!(Durations::parse(text, "f").unwrap_err().to_string().starts_with(words), "{text}");
        }
    }
}
