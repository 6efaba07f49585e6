//! A file with a duration on each line, perhaps under a title and a heading.

use super::cells::{Style, Unclear, is_blank};
use super::headings::Heading;
use crate::base::text::quoted;
use crate::base::time;
use crate::doc::Error;

/// Each duration in seconds, with its line. The heading gives the unit of bare numbers; without one they are seconds.
pub fn read_durations(file: &str, text: &str) -> Result<Vec<(u32, f64)>, Error> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let is_padding = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|' | '"' | '\'');
    let cells = (1..).zip(text.split(line_end).map(|line| line.trim_matches(is_padding)));
    let cells: Vec<(u32, &str)> = cells.filter(|(_, cell)| !cell.is_empty()).collect();
    let is_value = |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '+' | '.'));
    let (top, rows) = cells.split_at(cells.iter().take_while(|(_, cell)| !is_value(cell)).count());
    let heading = top.iter().rev().map(|(_, cell)| *cell).find(|cell| !is_blank(cell)).unwrap_or_default();
    let unit = Heading::new(heading).any_time_unit();
    let rows = rows.iter().filter(|(_, cell)| !cell.starts_with('#') && *cell != heading);
    let mut style = Style::default();
    rows.clone().for_each(|(_, cell)| _ = style.learn(cell));
    // Under `job,seconds`, the line `1,30` is two cells and not one and three tenths.
    let has_columns = !heading.starts_with('#') && heading.contains(',') && !heading.contains(", ");
    let value = |&(line, cell): &(u32, &str)| {
        let why = match style.span(cell, unit) {
            _ if cell.contains([';', '\t', '|']) || (has_columns && cell.contains(',')) => {
                return Err(Error::at(file, line, "has several columns; keep only the one with the durations"));
            }
            Ok(seconds) if (0.0..=time::seconds(time::LONGEST)).contains(&seconds) => return Ok((line, seconds)),
            Ok(_) => "is negative or too long",
            Err(Unclear::Ambiguous(_)) if cell.contains(':') => {
                "may end in minutes or in seconds; head the column `hh:mm` or `mm:ss`"
            }
            Err(Unclear::Ambiguous(why)) => why,
            Err(Unclear::Unreadable) => "is not a duration; write one on each line, such as 90, 1h30m or 01:30:00",
        };
        // A line that is no number may be anything, a secret too.
        let shown = if is_value(cell) || is_blank(cell) { quoted(cell) } else { "this line".into() };
        Err(Error::at(file, line, format!("{shown} {why}")))
    };
    rows.map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_clock_times_and_decimal_commas_are_read() {
        for text in [
            "630\n1200\n",
            "minutes\n10.5\n20\n",
            "Starts of March\n\n\"Run time (min)\"\r\n\"10,5\"\r\n20\r\n",
            "duration_ms\r630000\r1200000\r",
            "00:10:30\n0-00:20:00\n",
            "0 days 00:10:30\n20 min\n",
            "mm:ss\n10:30\n20:00\n",
            "10 minutes 30 seconds\n# a comment\n20m\n",
        ] {
            let seconds: Vec<f64> = read_durations("f", text).unwrap().iter().map(|pair| pair.1).collect();
            assert_eq!(seconds, [630.0, 1200.0], "{text}");
        }
    }

    #[test]
    fn doubt_is_refused_with_its_line() {
        for (text, words) in [
            ("1\n1,500\n", "f:2: `1,500` may have"),
            ("10:30\n", "f:1: `10:30` may end in"),
            ("job,seconds\n1,30\n", "f:2: has several columns"),
            ("5\nTOKEN=abc\n", "f:2: this line is not"),
        ] {
            assert!(read_durations("f", text).unwrap_err().to_string().starts_with(words), "{text}");
        }
    }
}
