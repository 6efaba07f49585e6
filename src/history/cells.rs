//! Numbers and spans as spreadsheets and logs write them.

use super::dates::{self, DateOrder};
use super::headings::time_unit;
use crate::base::time;

/// Why a cell has no value.
#[derive(Debug, PartialEq)]
pub enum Unclear {
    Unreadable,
    /// It can be read in two ways. This continues a sentence that starts with the cell.
    Ambiguous(&'static str),
}

/// The conventions of a column or a file, as far as its cells give them away.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    decimal_mark: Option<char>,
    /// Semicolons come with decimal commas, where `1.234` may be over a thousand.
    doubts_points: bool,
    pub order: Option<DateOrder>,
    /// A span such as `1:02:30` shows that `2:30` ends in seconds too.
    shows_seconds: bool,
}

const GROUPERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// Whether a cell is one of the ways to say that there is nothing in it.
pub fn is_blank(text: &str) -> bool {
    let words = ["unknown", "none", "null", "nan", "nat", "na", "n/a", "#n/a", "-", "\\n", "(null)", "<none>"];
    text.is_empty() || (!text.as_bytes()[0].is_ascii_digit() && words.iter().any(|w| text.eq_ignore_ascii_case(w)))
}

/// Whether `mark` stands in a number only where it could separate thousands.
fn could_group(text: &str, mark: char) -> bool {
    let mut parts = text.trim_start_matches(['-', '+']).split(mark);
    let first = parts.next().unwrap_or_default();
    (1..=3).contains(&first.len()) && !first.starts_with('0') && parts.all(|part| part.len() == 3)
}

impl Style {
    pub fn new(separator: u8) -> Self {
        Self { doubts_points: separator == b';', ..Self::default() }
    }

    /// What these columns agree on.
    pub fn common<'a>(columns: impl Iterator<Item = &'a Self> + Clone) -> Self {
        fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
            values.next().filter(|first| values.all(|other| other == *first))
        }
        let decimal_mark = agreed(columns.clone().filter_map(|column| column.decimal_mark));
        Self { decimal_mark, order: agreed(columns.filter_map(|column| column.order)), ..Self::default() }
    }

    /// With what it does not know taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self { decimal_mark: self.decimal_mark.or(other.decimal_mark), order: self.order.or(other.order), ..self }
    }

    /// Learns from a cell. Whether the cell is one that cannot be read with what is known so far.
    pub fn learn(&mut self, text: &str) -> bool {
        if !text.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            return false;
        }
        self.shows_seconds |= text.matches(':').count() == 2;
        self.order = self.order.or_else(|| DateOrder::shown_by(text));
        if !text.chars().all(|c| c.is_ascii_digit() || ".,-".contains(c) || GROUPERS.contains(&c)) {
            return self.order.is_none() && matches!(dates::parse(text, None), Err(Unclear::Ambiguous(_)));
        }
        let Some(last) = text.chars().rfind(|c| matches!(c, '.' | ',')) else { return false };
        let other = if last == '.' { ',' } else { '.' };
        let shown = match (text.matches(last).count(), could_group(text, last)) {
            _ if text.contains(other) => Some(last),
            (1, false) => Some(last),
            (2.., true) => Some(other),
            _ => None,
        };
        self.decimal_mark = self.decimal_mark.or(shown);
        self.decimal_mark.is_none() && (last == ',' || (self.doubts_points && could_group(text, '.')))
    }

    pub fn number(&self, text: &str) -> Result<f64, Unclear> {
        let finite = |text: &str| text.parse::<f64>().ok().filter(|n| n.is_finite()).ok_or(Unclear::Unreadable);
        let points_group = self.decimal_mark.map_or(self.doubts_points, |mark| mark == ',')
            && text.contains('.')
            && could_group(text, '.');
        if !points_group && let Ok(number) = finite(text) {
            return Ok(number);
        }
        let text = text.replace('\u{2212}', "-");
        let mut style = *self;
        if style.learn(&text) {
            return Err(Unclear::Ambiguous(
                "may have decimals or a mark for thousands, and no other cell tells; save it with neither",
            ));
        }
        let mark = style.decimal_mark.unwrap_or('.');
        let (whole, fraction) = text.rsplit_once(mark).unwrap_or((&text, ""));
        let grouper = whole.chars().find(|c| (matches!(c, '.' | ',') && *c != mark) || GROUPERS.contains(c));
        match grouper {
            Some(grouper) if !could_group(whole, grouper) => Err(Unclear::Unreadable),
            _ if fraction.is_empty() => finite(&whole.replace(grouper.unwrap_or(' '), "")),
            _ => finite(&format!("{}.{fraction}", whole.replace(grouper.unwrap_or(' '), ""))),
        }
    }

    /// Seconds, from `[D-]HH:MM:SS`, `MM:SS`, `1h30m`, `2 days 01:00:00`, or a number of `unit`s. With a unit of a
    /// minute or more, two parts are `HH:MM`.
    pub fn span(&self, text: &str, unit: Option<f64>) -> Result<f64, Unclear> {
        if !text.contains(':') {
            return match self.number(text) {
                Err(Unclear::Unreadable) => time::parse(text).map(time::seconds).or_else(|_| self.spelt_out(text)),
                number => number.map(|number| number * unit.unwrap_or(1.0)),
            };
        }
        let (days, clock) = text.rsplit_once(['-', ' ']).unwrap_or(("0", text));
        let days: u32 = days.trim_end_matches([' ', 'd', 'a', 'y', 's', ',']).parse().or(Err(Unclear::Unreadable))?;
        let part = |part: &str| part.parse().or_else(|_| part.replace(',', ".").parse::<f64>()).ok();
        let seconds = clock.split(':').try_fold(0.0, |sum, text| Some(sum * 60.0 + part(text)?));
        let seconds = seconds.filter(|seconds| seconds.is_finite() && clock.matches(':').count() <= 2);
        let seconds = seconds.ok_or(Unclear::Unreadable)?;
        let last = match unit {
            _ if clock.matches(':').count() == 2 || clock.contains(['.', ',']) => 1.0,
            _ if clock.len() < text.len() => 60.0,
            _ if self.shows_seconds || seconds == 0.0 => 1.0,
            Some(unit) => unit.clamp(1.0, 60.0),
            None => {
                return Err(Unclear::Ambiguous(
                    "may end in minutes or in seconds; map its column as `NAME in m` or `NAME in s`",
                ));
            }
        };
        Ok(f64::from(days) * 86_400.0 + seconds * last)
    }

    /// Seconds, from numbers with their units in words: `10 min`, `1 hour 30 minutes`.
    fn spelt_out(&self, mut text: &str) -> Result<f64, Unclear> {
        let mut seconds = 0.0;
        while !text.is_empty() {
            let (number, rest) = text.split_at(text.find(char::is_alphabetic).ok_or(Unclear::Unreadable)?);
            let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
            seconds += self.number(number.trim())? * time_unit(unit).ok_or(Unclear::Unreadable)?;
            text = rest.trim_start_matches([' ', ',', '.']);
        }
        Ok(seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taught(cells: &[&str]) -> Style {
        let mut style = Style::default();
        cells.iter().for_each(|cell| _ = style.learn(cell));
        style
    }

    #[test]
    fn other_cells_settle_what_a_comma_means() {
        assert!(matches!(taught(&["7"]).number("1,234"), Err(Unclear::Ambiguous(_))));
        assert!(matches!(Style::new(b';').number("1.234"), Err(Unclear::Ambiguous(_))));
        assert_eq!(taught(&["12,5"]).number("1,234"), Ok(1.234));
        assert_eq!(taught(&["12,5"]).number("1.234"), Ok(1234.0));
        assert_eq!(taught(&["12.5"]).number("1,234"), Ok(1234.0));
        assert_eq!(taught(&["1,234,567"]).number("1,234"), Ok(1234.0));
        for text in ["1.234,5", "1,234.5", "1\u{a0}234,5", "1'234.5", "1.2345e3"] {
            assert_eq!(taught(&[]).number(text), Ok(1234.5), "{text}");
        }
        for text in ["1,2,3", "inf", "12 34", "", ","] {
            assert!(taught(&[]).number(text).is_err(), "{text}");
        }
    }

    #[test]
    fn spans_have_many_spellings() {
        for text in ["1-01:01:01", "25:01:01", "1 days 01:01:01", "1 day, 1:01:01", "25h1m1s", "90061", "1501:01.0"] {
            assert_eq!(Style::default().span(text, None), Ok(90_061.0), "{text}");
        }
        assert_eq!(Style::default().span("1,5", Some(60.0)), Ok(90.0));
        assert!(matches!(taught(&["2:30"]).span("1:30", None), Err(Unclear::Ambiguous(_))));
        assert_eq!(taught(&["1:02:30"]).span("1:30", None), Ok(90.0));
        assert_eq!([1.0, 60.0].map(|unit| taught(&[]).span("1:30", Some(unit))), [Ok(90.0), Ok(5400.0)]);
        assert_eq!(taught(&[]).span("1-01:30", None), Ok(91_800.0));
    }
}
