//! The count of rows read, kept and dropped, with the reasons.

use crate::base::text::{counted, grouped, printable};
use crate::doc::{Error, Warning};
use serde::Serialize;
use std::borrow::Cow;

/// Why a row is not kept.
#[derive(Debug)]
pub enum Skip {
    /// The format has such rows, and they are not jobs.
    Expected(&'static str),
    Bad {
        reason: Cow<'static, str>,
        example: String,
    },
    /// The file as a whole cannot be trusted.
    Fatal(String),
}

impl Skip {
    pub fn bad(reason: impl Into<Cow<'static, str>>, example: impl Into<String>) -> Self {
        Self::Bad { reason: reason.into(), example: example.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dropped {
    pub reason: String,
    pub rows: u64,
    /// Of the first such row; in a JSON array, its place there. 0 if there is none to point to.
    pub first_line: u32,
    #[serde(skip)]
    pub example: String,
    /// Whether the rows are damaged, as opposed to being of another kind than jobs.
    #[serde(skip)]
    pub bad: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct JobRows {
    pub read: u64,
    pub kept: u64,
    pub dropped: Vec<Dropped>,
}

impl JobRows {
    /// Counts one row, which was kept unless there is a reason.
    pub fn count(&mut self, file: &str, line: u32, result: Result<(), Skip>) -> Result<(), Error> {
        self.read += 1;
        match result {
            Ok(()) => self.kept += 1,
            Err(Skip::Expected(reason)) => self.drop(reason, line, String::new(), false),
            Err(Skip::Bad { reason, example }) => self.drop(&reason, line, example, true),
            Err(Skip::Fatal(why)) => return Err(Error::at(file, line, why)),
        }
        Ok(())
    }

    /// Drops a row that was counted as kept.
    pub fn take_back(&mut self, reason: &str) {
        self.kept = self.kept.saturating_sub(1);
        self.drop(reason, 0, String::new(), false);
    }

    fn drop(&mut self, reason: &str, first_line: u32, example: String, bad: bool) {
        match self.dropped.iter_mut().find(|dropped| dropped.reason == reason) {
            Some(dropped) => dropped.rows += 1,
            None => self.dropped.push(Dropped { reason: reason.into(), rows: 1, first_line, example, bad }),
        }
    }

    /// One for each kind of damaged row.
    pub fn warnings(&self, file: &str) -> Vec<Warning> {
        let warning = |dropped: &Dropped| {
            let (line, rows) = (dropped.first_line, counted(dropped.rows as usize, "row"));
            Warning::new("rows-dropped", printable(&format!("{file}:{line}: {rows} dropped: {}", dropped.cause())))
        };
        self.dropped.iter().filter(|dropped| dropped.bad).map(warning).collect()
    }

    /// Refuses a file of which so much is damaged that the rest would mislead.
    pub fn judge(&self, file: &str) -> Result<(), Error> {
        let bad = self.dropped.iter().filter(|dropped| dropped.bad);
        let count: u64 = bad.clone().map(|dropped| dropped.rows).sum();
        match bad.max_by_key(|dropped| dropped.rows) {
            Some(worst) if self.kept == 0 || (count > 3 && count * 4 > self.kept) => {
                let (count, read, cause) = (grouped(count), grouped(self.read), worst.cause());
                Err(Error::at(file, worst.first_line, format!("{count} of {read} rows cannot be used; here: {cause}")))
            }
            _ if self.kept == 0 => {
                let only = self.dropped.first().map(|dropped| format!(", only {}", dropped.reason));
                Err(Error::at(file, 0, format!("holds no rows to learn from{}", only.unwrap_or_default())))
            }
            _ => Ok(()),
        }
    }
}

impl Dropped {
    pub fn cause(&self) -> String {
        if self.example.is_empty() { self.reason.clone() } else { format!("{} ({})", self.reason, self.example) }
    }
}
