//! What can be wrong with an input.

use crate::base::text::printable;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The kinds of field error that Kubernetes reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum ProblemKind {
    Required,
    Invalid,
    NotSupported,
}

/// One reason why an input cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Problem {
    /// Empty when no file is at fault.
    pub file: String,
    /// From 1; 0 when there is no line to point to.
    pub line: u32,
    pub field: String,
    #[serde(rename = "type")]
    pub kind: ProblemKind,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = if self.line > 0 { format!("{}:{}", self.file, self.line) } else { self.file.clone() };
        let parts = [&place, &self.field, &self.message].map(String::as_str);
        let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        f.write_str(&printable(&parts.join(": ")))
    }
}

/// Why a study cannot be read or run. It prints a line for each cause, with file, line and key where there are any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) problems: Vec<Problem>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::at("", 0, message)
    }

    pub(crate) fn at(file: impl fmt::Display, line: u32, message: impl Into<String>) -> Self {
        let (file, message) = (file.to_string(), message.into());
        Self { problems: vec![Problem { file, line, field: String::new(), kind: ProblemKind::Invalid, message }] }
    }

    pub(crate) fn unreadable(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::at(file, 0, format!("cannot be read: {cause}"))
    }

    /// Of the first problem; 0 if it has none.
    pub(super) fn line(&self) -> u32 {
        self.problems.first().map_or(0, |problem| problem.line)
    }

    /// Every value, or every distinct problem.
    pub(crate) fn all<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let (mut values, mut problems) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(error) => problems.extend(error.problems),
            }
        }
        Self::unless_empty(problems).map(|()| values)
    }

    pub(crate) fn unless_empty(mut problems: Vec<Problem>) -> Result<(), Self> {
        let mut seen = rustc_hash::FxHashSet::default();
        problems.retain(|problem| seen.insert(problem.clone()));
        if problems.is_empty() { Ok(()) } else { Err(Self { problems }) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<String> = self.problems.iter().map(Problem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

/// Something that the reader of a result should know.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Warning {
    /// A short name for the kind of warning, such as `overloaded`.
    pub code: String,
    /// What it is about, for people.
    pub message: String,
}

impl Warning {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }

    /// The warnings in their order, each once.
    pub(crate) fn distinct(warnings: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut seen = rustc_hash::FxHashSet::default();
        warnings.into_iter().filter(|warning| seen.insert(warning.clone())).collect()
    }
}
