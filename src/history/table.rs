//! Tables as people save them: any separator, a title above the header, empty rows, another letter case.

use super::cells::{Style, Unclear, is_blank};
use super::headings::Heading;
use super::log::History;
use super::rows::Skip;
use super::unescaped::{FreeText, OWN_SEPARATOR};
use super::{Input, dates};
use crate::base::order::Arrange;
use crate::base::quantity::Quantity;
use crate::base::text::{counted, quoted};
use crate::doc::Error;
use csv::ByteRecord;
use std::borrow::Cow;
use std::io::{BufRead, Read};

const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', OWN_SEPARATOR];
/// How many lines of title may stand above the header.
const MOST_TITLE: usize = 40;
/// How much of a file is searched for a cell that settles the order of dates or the decimal mark.
const MOST_SEARCHED: usize = 128 << 20;

/// A name without what varies between spellings of it: `Job ID`, `job_id` and `JobID` are one.
pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A column's place, if the table has it.
pub type Column = Option<usize>;

#[derive(Clone)]
pub struct Header {
    pub written: Vec<String>,
    names: Vec<String>,
}

impl Header {
    fn new(written: Vec<String>) -> Self {
        Self { names: written.iter().map(|name| plain(name)).collect(), written }
    }

    /// The column with the first of these names that there is.
    pub fn find(&self, names: &[&str]) -> Column {
        names.iter().map(|name| plain(name)).find_map(|name| self.names.iter().position(|other| *other == name))
    }

    /// If `row` holds the columns' units, adds them to the headings. Whether it does.
    fn take_units(&mut self, row: &str, separator: u8) -> bool {
        let cells = || row.split(char::from(separator));
        let holds_units = !row.contains(char::is_numeric) && cells().any(|cell| Heading::new(cell).is_unit());
        if holds_units {
            let units = self.written.iter_mut().zip(cells()).filter(|(_, cell)| Heading::new(cell).is_unit());
            units.for_each(|(heading, unit)| *heading += &format!(" ({})", plain(unit)));
        }
        holds_units
    }

    pub fn has(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.find(&[name]).is_some())
    }
}

/// A line that may be the header, with one separator.
pub struct HeaderCandidate {
    pub header: Header,
    separator: u8,
    quoting: bool,
    /// Lines above the header.
    above: usize,
    /// Whether the header is the user's and not the file's.
    given: bool,
}

fn reader<R: Read>(stream: R, separator: u8, quoting: bool) -> csv::Reader<R> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).quoting(quoting).buffer_capacity(1 << 16);
    builder.from_reader(stream)
}

/// That of the first line. A cell further down may hold the other.
fn line_end(head: &[u8]) -> u8 {
    match memchr::memchr2(b'\r', b'\n', head).map(|place| &head[place..]) {
        Some([b'\r', b'\r' | b'\n', ..]) if head.contains(&b'\n') => b'\n',
        Some([first, ..]) => *first,
        _ => b'\n',
    }
}

/// The lines at the top that could be a header, those with most cells first. JSON has none.
pub fn candidates(head: &str, given: Option<&str>) -> Vec<HeaderCandidate> {
    let lines = head.split(char::from(line_end(head.as_bytes()))).take(MOST_TITLE).enumerate();
    let lines = lines.filter(|(_, line)| !line.trim().is_empty() && line.len() < 1 << 16);
    if head.trim_start().starts_with(['{', '[']) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for ((above, line), separator) in lines.flat_map(|line| SEPARATORS.map(|separator| (line, separator))) {
        let alone = above == 0 && separator == b',' && !line.contains([':', ' ', ';', '\t', '|']);
        // Setting up a reader is slow, and a folder may hold thousands of manifests.
        if !alone && !line.contains(char::from(separator)) {
            continue;
        }
        // Slurm never quotes, and a job's name may start with a quotation mark.
        let quoting = !matches!(separator, b'|' | OWN_SEPARATOR) || line.starts_with('"');
        let Some(Ok(record)) = reader(line.as_bytes(), separator, quoting).into_records().next() else { continue };
        let mut cells: Vec<String> = record.iter().map(|cell| cell.trim().into()).collect();
        if cells.len() < 2 && !alone {
            continue;
        }
        if let Some(given) = given {
            let names: Vec<String> = given.split([',', '|']).map(|name| name.trim().into()).collect();
            if cells.len() < names.len() {
                continue;
            }
            cells = names;
        }
        found.push(HeaderCandidate { header: Header::new(cells), separator, quoting, above, given: given.is_some() });
    }
    found.arrange_by_key(|found| std::cmp::Reverse(found.header.names.iter().filter(|name| !name.is_empty()).count()));
    found
}

/// What to do about a text that looks like a table, and that no format claims.
pub fn why_not(text: &str) -> Option<String> {
    let text = text.get(..text.split_inclusive('\n').take(MOST_TITLE).map(str::len).sum())?;
    let mut top = text.lines().filter(|line| !line.trim().is_empty());
    let first = top.next()?;
    if first.contains("JobID") && top.next().is_some_and(|line| line.starts_with("---")) {
        return Some("is sacct's table for people, which cuts values short; run sacct with --parsable2".into());
    }
    let is_yaml = |line: &str| line.contains(": ") || line.starts_with(['#', '-']) || line.trim_end().ends_with(':');
    let found = candidates(text, None).into_iter().next().filter(|_| !text.lines().any(is_yaml))?;
    // The line may be no header at all and hold a secret, so none of it is repeated.
    (!first.contains('=')).then(|| {
        format!(
            "is a table of {}, with none that is known to hold the time of submission. Name that column with \
         `calibrate --column submitted=NAME`, or `columns: {{submitted: NAME}}` in a scenario; if the table has no \
         header, give one as `header`",
            counted(found.header.written.len(), "column")
        )
    })
}

pub struct HistoryTable {
    pub header: Header,
    reader: csv::Reader<Box<dyn BufRead>>,
    /// By column: what its own cells show, and that with what the other columns add.
    learnt: Vec<Style>,
    styles: Vec<Style>,
    separator: u8,
    above: u64,
    /// The reader passes a line feed with the row that it ends, unless a carriage return stands before it.
    passes_line_feeds: bool,
    /// Where nothing is quoted.
    free_text: Option<FreeText>,
}

impl HistoryTable {
    pub(super) fn new(mut input: Input, found: &HeaderCandidate) -> Result<Self, Error> {
        let mut above = found.above + usize::from(!found.given);
        let end = line_end(&input.head);
        let mut header = found.header.clone();
        let first_row = input.head.split(|&byte| byte == end).nth(above).unwrap_or_default();
        above += usize::from(header.take_units(&String::from_utf8_lossy(first_row), found.separator));
        let top: usize = input.head.split_inclusive(|&byte| byte == end).take(above).map(<[u8]>::len).sum();
        let passes_line_feeds = !input.head.contains(&b'\r');
        input.head.drain(..top);
        let (mut style, mut searched, mut in_doubt) = (Style::new(found.separator), 0, None);
        let mut learnt = vec![style; found.header.names.len()];
        loop {
            for record in reader(&input.head[searched..], found.separator, found.quoting).byte_records().flatten() {
                for (cell, column) in record.iter().zip(&mut learnt) {
                    let cell = str::from_utf8(cell).unwrap_or_default();
                    column.learn(cell.trim());
                    if style.learn(cell.trim()) {
                        in_doubt = Some(cell.trim().to_string());
                    }
                }
            }
            searched = input.head.len();
            let unsettled = in_doubt.as_ref().is_some_and(|cell| style.learn(cell));
            if !unsettled || searched >= MOST_SEARCHED || !input.look_further()? {
                break;
            }
        }
        let reader = reader(input.stream(), found.separator, found.quoting);
        let above = above as u64;
        let free_text = FreeText::of(&header).filter(|_| !found.quoting);
        let separator = found.separator;
        let mut table =
            Self { header, reader, learnt, styles: Vec::new(), separator, above, passes_line_feeds, free_text };
        table.go_by(&(0..table.learnt.len()).collect::<Vec<_>>());
        Ok(table)
    }

    /// Lets only these columns settle what another leaves open. An address or a list of ids is no number.
    pub fn go_by(&mut self, columns: &[usize]) {
        let common = Style::common(columns.iter().map(|&column| &self.learnt[column]));
        self.styles = self.learnt.iter().map(|own| own.or(common)).collect();
    }

    /// The line of the next row that holds anything.
    fn next(&mut self, record: &mut ByteRecord, file: &str) -> Result<Option<u32>, Error> {
        loop {
            let before = self.reader.position().line();
            if !self.reader.read_byte_record(record).map_err(|error| Error::unreadable(file, error))? {
                return Ok(None);
            }
            let after = self.reader.position().line();
            if after > before + 50 && record.as_slice().iter().filter(|&&byte| byte == b'\n').count() > 50 {
                return Err(Error::at(file, (self.above + before) as u32, "a quotation mark here is never closed"));
            }
            let line = self.above + (after - u64::from(self.passes_line_feeds)).max(before);
            if after > before + u64::from(self.passes_line_feeds) && record.iter().any(|cell| self.holds_a_row(cell)) {
                let breaks = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
                let why = "a quotation mark here takes in the next row; remove it, or export with `|` between cells";
                return Err(Error::at(file, line.saturating_sub(breaks) as u32, why));
            }
            if !record.as_slice().trim_ascii().is_empty() {
                return Ok(Some(line as u32));
            }
        }
    }

    /// Whether a quoted cell has a line break and a whole row's separators, as when a job's name starts with a quote.
    fn holds_a_row(&self, cell: &[u8]) -> bool {
        let (width, separators) = (self.learnt.len(), cell.iter().filter(|&&byte| byte == self.separator).count());
        width > 4 && separators + 1 >= width && cell.contains(&b'\n')
    }

    /// Hands each row to `keep`, and counts it.
    pub fn each(
        mut self,
        history: &mut History,
        mut keep: impl FnMut(&TableRow, &mut History) -> Result<(), Skip>,
    ) -> Result<(), Error> {
        let (mut record, mut following, file) = (ByteRecord::new(), ByteRecord::new(), history.file.clone());
        let width = self.header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let ends_in_free_text = self.header.find(&["JobName", "Comment"]).is_some_and(|place| place + 1 == width);
        let (mut next, mut ragged, mut was_half) = (self.next(&mut record, &file)?, false, false);
        while let Some(line) = next {
            next = self.next(&mut following, &file)?;
            while next.is_some() && self.free_text.as_ref().is_some_and(|text| text.goes_on(&record, &following)) {
                FreeText::join(&mut record, &following);
                next = self.next(&mut following, &file)?;
            }
            if let Some(text) = &self.free_text {
                text.trim(&mut record);
            }
            let row = TableRow { line, record: &record, table: &self };
            let is_half = width > 5
                && next.is_some()
                && record.len().max(following.len()) < width
                && record.len() + following.len() == width + 1;
            let spills = record.len() > width && record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty());
            let result = if record.len() < width && next.is_none() && !ragged {
                Err(Skip::bad("a last row that is cut short", ""))
            } else if is_half || was_half {
                Err(Skip::bad("a row that is broken over two lines", ""))
            } else if row.is_total() {
                Err(Skip::Expected("totals"))
            } else if spills && !ends_in_free_text {
                Err(Skip::bad("more cells than the header has", "a value may hold the separator"))
            } else {
                keep(&row, history)
            };
            let result = result.map_err(|skip| row.excuse().map_or(skip, Skip::Expected));
            (ragged, was_half) = (ragged || record.len() < width, is_half && !was_half);
            history.rows.count(&file, line, result)?;
            std::mem::swap(&mut record, &mut following);
        }
        Ok(())
    }
}

pub struct TableRow<'a> {
    pub line: u32,
    record: &'a ByteRecord,
    table: &'a HistoryTable,
}

impl TableRow<'_> {
    fn is_total(&self) -> bool {
        let first = self.record.get(0).unwrap_or_default().trim_ascii();
        let words = ["total", "totals", "total:", "grand total", "sum", "summe", "gesamt"];
        words.iter().any(|word| first.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// What a row that is no job is instead.
    fn excuse(&self) -> Option<&'static str> {
        let mut cells = self.record.iter().zip(&self.table.header.written);
        if cells.all(|(cell, name)| cell.trim_ascii().ends_with(name.as_bytes())) {
            return Some("repeats of the header");
        }
        let row = self.record.as_slice();
        (row.starts_with(b"#") || row.starts_with(b"```")).then_some("comments")
    }

    /// The cell, without the spaces around it.
    pub fn text(&self, column: Column) -> Cow<'_, str> {
        let cell = column.and_then(|place| self.record.get(place)).unwrap_or_default().trim_ascii();
        match str::from_utf8(cell) {
            Ok(text) => {
                // A quotation mark after a space is not the reader's to remove.
                let text = text.trim_matches(|c: char| c == '"' || c.is_whitespace());
                Cow::Borrowed(text.strip_prefix('\'').unwrap_or(text))
            }
            Err(_) => cell.iter().copied().map(char::from).collect::<String>().trim().to_string().into(),
        }
    }

    pub fn is_blank(&self, column: Column) -> bool {
        is_blank(&self.text(column))
    }

    /// The cell as `parse` reads it, unless it is blank. `what` it should be goes into the reason if it is not.
    pub fn value<T>(
        &self,
        column: Column,
        what: &str,
        parse: impl FnOnce(&Style, &str) -> Result<T, Unclear>,
    ) -> Result<Option<T>, Skip> {
        let Some(place) = column else { return Ok(None) };
        let text = self.text(column);
        if is_blank(&text) {
            return Ok(None);
        }
        parse(&self.table.styles[place], &text).map(Some).map_err(|unclear| {
            let name = quoted(&self.table.header.written[place]);
            match unclear {
                Unclear::Unreadable => Skip::bad(format!("{name} is not {what}"), quoted(&text)),
                Unclear::Ambiguous(why) => Skip::Fatal(format!("{} in {name} {why}", quoted(&text))),
            }
        })
    }

    pub fn number(&self, column: Column) -> Result<Option<f64>, Skip> {
        self.value(column, "a number", Style::number)
    }

    /// A number of `unit`s, a Kubernetes quantity, or bytes as in `16 GB`.
    pub fn amount(&self, column: Column, unit: f64) -> Result<Option<f64>, Skip> {
        self.value(column, "a number or a quantity such as 16Gi", |style, text| match style.number(text) {
            Err(Unclear::Unreadable) => {
                let in_bytes = || Quantity::parse(&text.strip_suffix('B').unwrap_or(text).replace(' ', ""));
                Quantity::parse(text)
                    .or_else(|_| in_bytes())
                    .map(|quantity| quantity.milli() as f64 / 1000.0)
                    .or(Err(Unclear::Unreadable))
            }
            number => number.map(|number| number * unit),
        })
    }

    pub fn span(&self, column: Column, unit: Option<f64>) -> Result<Option<f64>, Skip> {
        self.value(column, "a duration", |style, text| style.span(text, unit))
    }

    /// A date, or a number that `from_number` makes seconds of.
    pub fn instant(&self, column: Column, from_number: impl Fn(f64) -> Option<f64>) -> Result<Option<f64>, Skip> {
        self.value(column, "a date and time", |style, text| match dates::parse(text, style.order) {
            Err(Unclear::Unreadable) => from_number(style.number(text)?).ok_or(Unclear::Unreadable),
            date => date,
        })
    }
}
