//! Tables that escape nothing, as sacct's: a job's name or command may hold the separator, or a line break.

use super::cells::is_blank;
use super::job::State;
use super::table::{Header, plain};
use csv::ByteRecord;
use std::io::{self, BufRead, Cursor, Read};

/// Stands in for a separator of the user's own. It is ASCII's unit separator.
pub const OWN_SEPARATOR: u8 = 0x1f;

/// What a column's cells look like.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    FreeText,
    StartsWithDigit,
    State,
    Resources,
    Other,
}

impl Form {
    fn of(heading: &str) -> Self {
        match plain(heading).as_str() {
            "jobname" | "comment" | "admincomment" | "systemcomment" | "submitline" | "workdir" | "constraints"
            | "extra" | "stdout" | "stderr" | "stdin" | "container" => Self::FreeText,
            "jobid" | "jobidraw" | "submit" | "eligible" | "start" | "end" | "elapsed" | "elapsedraw" | "ncpus"
            | "alloccpus" | "reqcpus" | "nnodes" | "exitcode" => Self::StartsWithDigit,
            "state" => Self::State,
            "alloctres" | "reqtres" => Self::Resources,
            _ => Self::Other,
        }
    }

    fn admits(self, cell: &[u8]) -> bool {
        let text = str::from_utf8(cell).unwrap_or("?").trim();
        match self {
            Self::FreeText | Self::Other => true,
            Self::StartsWithDigit => is_blank(text) || text.starts_with(|c: char| c.is_ascii_digit()),
            Self::State => text.is_empty() || State::named(text).is_some(),
            Self::Resources => text.is_empty() || text.contains('='),
        }
    }
}

/// The forms of a table's columns, of which at least one is free text.
pub struct FreeText {
    forms: Vec<Form>,
    first: usize,
    last: usize,
    first_heading: String,
}

impl FreeText {
    pub fn of(header: &Header) -> Option<Self> {
        let forms: Vec<Form> = header.written.iter().map(|heading| Form::of(heading)).collect();
        let first = forms.iter().position(|form| *form == Form::FreeText)?;
        let last = forms.iter().rposition(|form| *form == Form::FreeText)?;
        Some(Self { forms, first, last, first_heading: header.written[0].clone() })
    }

    /// Whether `line` is more of the text that `row` ends in.
    pub fn goes_on(&self, row: &ByteRecord, line: &ByteRecord) -> bool {
        let width = self.forms.len();
        if row.len() <= self.first || (row.len() >= width && line.len() >= width) {
            return false;
        }
        let leads = self.forms[..self.first].iter().zip(line).all(|(form, cell)| form.admits(cell));
        let starts_row = if self.first == 0 { line.len() >= width } else { line.len() > self.first.min(2) && leads };
        let is_header = line.get(0) == Some(self.first_heading.as_bytes());
        let is_open = || row.len() < width || self.last + 2 >= width || !self.ends_well(row);
        !starts_row && !is_header && is_open()
    }

    /// Whether the last cells of a full row suit the columns after the last free text.
    fn ends_well(&self, row: &ByteRecord) -> bool {
        self.forms[self.last + 1..].iter().rev().zip(row.iter().rev()).all(|(form, cell)| form.admits(cell))
    }

    /// Adds a line to the row that it goes on. Free text is never read, so the line's first cell is not kept.
    pub fn join(row: &mut ByteRecord, line: &ByteRecord) {
        line.iter().skip(1).for_each(|cell| row.push_field(cell));
    }

    /// Takes the cells that are too many out of a row. Each free text has as many as best let the columns after
    /// it hold what they should.
    pub fn trim(&self, row: &mut ByteRecord) {
        let Some(mut spare) = row.len().checked_sub(self.forms.len()).filter(|&spare| spare > 0) else { return };
        let mut trimmed = ByteRecord::new();
        let mut next = 0;
        for (column, form) in self.forms.iter().enumerate() {
            trimmed.push_field(&row[next]);
            next += 1;
            if *form == Form::FreeText {
                let following = self.forms[column + 1..].iter().take_while(|form| **form != Form::FreeText);
                let suits =
                    |taken: &usize| following.clone().zip(next + taken..).all(|(form, at)| form.admits(&row[at]));
                let filled = |taken: &usize| {
                    following
                        .clone()
                        .zip(next + taken..)
                        .filter(|(form, at)| **form != Form::Other && !row[*at].is_empty())
                        .count()
                };
                let taken = if column == self.last {
                    spare
                } else {
                    (0..=spare).rev().filter(suits).max_by_key(filled).unwrap_or(0)
                };
                next += taken;
                spare -= taken;
            }
        }
        *row = trimmed;
    }
}

/// What `sacct --delimiter` was given, if the first line is a header with an unusual separator.
pub fn own_separator(head: &str) -> Option<String> {
    let header = head.lines().find(|line| !line.trim().is_empty())?.trim();
    let mut gaps = header.split(|c: char| c.is_ascii_alphanumeric()).filter(|gap| !gap.is_empty());
    let separator = gaps.next()?;
    let is_usual = matches!(separator.trim_matches([' ', '"']), "" | "," | ";" | "\t" | "|");
    let has_id = header.split(separator).any(|name| matches!(plain(name).as_str(), "jobid" | "jobidraw"));
    (!is_usual && has_id && gaps.all(|gap| gap == separator)).then(|| separator.into())
}

/// A text with [`OWN_SEPARATOR`] in place of a separator of the user's own.
pub struct Reseparated {
    text: Box<dyn BufRead>,
    separator: String,
    line: Cursor<String>,
}

impl Reseparated {
    pub fn new(text: Box<dyn BufRead>, separator: String) -> Self {
        Self { text, separator, line: Cursor::default() }
    }
}

impl Read for Reseparated {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty() {
            let mut line = Vec::new();
            self.text.by_ref().take(1 << 20).read_until(b'\n', &mut line)?;
            let mark = char::from(OWN_SEPARATOR).to_string();
            self.line = Cursor::new(String::from_utf8_lossy(&line).replace(&self.separator, &mark));
        }
        self.line.read(buffer)
    }
}
