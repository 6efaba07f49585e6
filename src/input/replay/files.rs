//! Opens the files of a replay. A scenario is read again for each variant and each candidate of a search, and its
//! histories only once.

use crate::doc::format::Text;
use crate::doc::{Error, Field, Warning};
use crate::history::{self, Columns, History};
use crate::input::include::path_of;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

/// This many of the latest histories that were read are kept.
const MOST_KEPT: usize = 8;

#[derive(Clone)]
pub struct OpenedHistory {
    pub history: Arc<History>,
    pub warnings: Vec<Warning>,
}

/// Files as they are now, and how they are read.
#[derive(Clone, PartialEq)]
struct Version {
    paths: Vec<PathBuf>,
    stamps: Vec<Option<(u64, SystemTime)>>,
    columns: Columns,
}

impl Version {
    fn of(paths: &[PathBuf], columns: &Columns) -> Self {
        let stamp = |path: &PathBuf| {
            let file = path.metadata().ok().filter(|file| file.is_file())?;
            Some((file.len(), file.modified().ok()?))
        };
        Self {
            paths: paths.iter().map(|path| std::path::absolute(path).unwrap_or_else(|_| path.clone())).collect(),
            stamps: paths.iter().map(stamp).collect(),
            columns: columns.clone(),
        }
    }
}

struct Shelf {
    /// The latest first.
    read: Vec<(Version, OpenedHistory)>,
    lent: Vec<(u64, Version, Arc<History>)>,
}

fn shelf() -> MutexGuard<'static, Shelf> {
    static SHELF: Mutex<Shelf> = Mutex::new(Shelf { read: Vec::new(), lent: Vec::new() });
    SHELF.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lasts, scenarios can replay a history that is in memory.
pub struct Loan(u64);

impl Loan {
    /// Under the name that [`Self::name`] gives.
    pub fn new(history: Arc<History>) -> Self {
        let loan = Self::next();
        shelf().lent.push((loan.0, Version::of(&[loan.name().into()], &Columns::default()), history));
        loan
    }

    /// In place of the files that it was read from.
    pub fn of_files(history: Arc<History>, paths: &[PathBuf], columns: &Columns) -> Self {
        let loan = Self::next();
        shelf().lent.push((loan.0, Version::of(paths, columns), history));
        loan
    }

    fn next() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }

    pub fn name(&self) -> String {
        format!("history in memory {}", self.0)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        shelf().lent.retain(|(number, ..)| *number != self.0);
    }
}

/// The one history in the file or the list of files that `field` names.
pub fn open(field: &Field, columns: &Field) -> Option<OpenedHistory> {
    let columns = read_columns(columns);
    let names =
        if field.node().is_some_and(|node| node.is_list()) { field.unlisted().items() } else { vec![field.clone()] };
    let paths: Option<Vec<PathBuf>> = names.iter().map(|name| name.opt(Text).and(name.node()).map(path_of)).collect();
    let opened = remembered(&paths?, &columns).map_err(|error| match &error.problems[..] {
        [problem] if problem.line == 0 => field.invalid(problem.to_string()),
        _ => field.pass_on(error),
    });
    opened.ok()
}

fn read_columns(field: &Field) -> Columns {
    field.only(Columns::KEYS);
    let mut columns = Columns::default();
    for key in Columns::KEYS {
        if let Some(Err(why)) = field.get(key).opt(Text).map(|name| columns.set(key, &name)) {
            field.get(key).invalid(why);
        }
    }
    columns
}

fn remembered(paths: &[PathBuf], columns: &Columns) -> Result<OpenedHistory, Error> {
    let version = Version::of(paths, columns);
    let mut shelf = shelf();
    if let Some((.., history)) = shelf.lent.iter().find(|(_, lent, _)| *lent == version) {
        return Ok(OpenedHistory { history: history.clone(), warnings: Vec::new() });
    }
    if let Some((_, opened)) = shelf.read.iter().find(|(read, _)| *read == version) {
        return Ok(opened.clone());
    }
    let opened = read(paths, columns)?;
    shelf.read.truncate(MOST_KEPT - 1);
    shelf.read.insert(0, (version, opened.clone()));
    Ok(opened)
}

fn read(paths: &[PathBuf], columns: &Columns) -> Result<OpenedHistory, Error> {
    let files = Error::all(paths.iter().map(|path| history::read(path, columns)))?;
    if let Some(other) = files.iter().find(|file| file.jobs.is_empty()) {
        let why = format!("is a {} history, which has no jobs; `calibrate` fits figures to it", other.format);
        return Err(Error::at(&other.file, 0, why));
    }
    let mut warnings: Vec<Warning> = files.iter().flat_map(History::warnings).collect();
    let history = History::merged(files)?.ok_or_else(|| Error::new("names no file"))?;
    warnings.extend(history.notes.iter().cloned());
    Ok(OpenedHistory { history: history.into(), warnings })
}
