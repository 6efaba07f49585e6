//! A file with a duration on each line, perhaps under a title and a heading.

use super::cells::{Style, Unclear, is_blank};
use super::headings::Heading;
use crate::base::text::quoted;
use crate::base::time;
use crate::doc::Error;

/// A line's number, and what it holds.
type Line<'a> = (u32, &'a str);

fn unpadded(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\''))
}

/// A spreadsheet's error, such as `#DIV/0!`, is no comment.
fn is_comment(line: &str) -> bool {
    let is_error = line.len() > 1 && !line.contains(|c: char| c.is_lowercase() || c == ' ') && !line.ends_with('#');
    line.starts_with("```") || (line.starts_with('#') && !is_error)
}

fn starts_as_number(text: &str) -> bool {
    text.trim_start_matches(['-', '+', '.']).starts_with(char::is_numeric)
}

/// Whether a line is meant as a value or a row of values, however badly.
fn is_row(line: &str) -> bool {
    let is_damaged = is_blank(line) || line.starts_with('#') || line.to_lowercase().trim_end_matches("inity") == "inf";
    is_damaged || line.split([',', ';', '\t', '|']).any(|cell| starts_as_number(unpadded(cell)))
}

/// The heading and the cells of the one column that holds durations.
fn column<'a>(heading: &'a str, rows: &[Line<'a>]) -> Option<(&'a str, Vec<Line<'a>>)> {
    let separates =
        |separator: &char| heading.contains(*separator) && rows.iter().any(|row| row.1.contains(*separator));
    let Some(separator) = [';', '\t', '|', ','].into_iter().find(separates).filter(|_| !heading.contains(", ")) else {
        return Some((heading, rows.to_vec()));
    };
    let holds_durations = |(_, text): &(usize, &str)| {
        let heading = Heading::new(text);
        heading.rank("runtime").is_some() || heading.any_time_unit().is_some()
    };
    let headings: Vec<(usize, &str)> = heading.split(separator).enumerate().collect();
    let [(place, heading)] = headings.iter().copied().filter(holds_durations).collect::<Vec<_>>()[..] else {
        return None;
    };
    let cell = |&(line, row): &Line<'a>| {
        let cells: Vec<&str> = row.split(separator).collect();
        (cells.len() == headings.len()).then(|| (line, unpadded(cells[place])))
    };
    Some((heading, rows.iter().map(cell).collect::<Option<_>>()?))
}

/// Each duration in seconds, with its line. The heading gives the unit of bare numbers; without one they are seconds.
pub fn read_durations(file: &str, text: &str) -> Result<Vec<(u32, f64)>, Error> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let lines = (1..).zip(text.split(line_end).map(unpadded));
    let (comments, lines): (Vec<Line>, Vec<Line>) = lines
        .filter(|(_, line)| !line.trim_matches([',', ';', ' ']).is_empty())
        .partition(|(_, line)| is_comment(line));
    let (top, rows) = lines.split_at(lines.iter().take_while(|(_, line)| !is_row(line)).count());
    let first_row = rows.first().map_or(0, |row| row.0);
    let above = top.last().or(comments.iter().rfind(|comment| comment.0 < first_row));
    let (heading_line, heading) = above.copied().unwrap_or_default();
    // `about 10` under a heading is a value that cannot be read, and `last 7 days` names no unit.
    let has_number = heading.split(' ').any(starts_as_number);
    if has_number && top.len() > 1 {
        return Err(Error::at(file, heading_line, "this line is neither a heading nor a duration"));
    }
    let rows: Vec<Line> = rows.iter().copied().filter(|(_, row)| *row != heading).collect();
    let several = || Error::at(file, heading_line, "has several columns; keep only the one with the durations");
    let (heading, rows) = column(heading, &rows).ok_or_else(several)?;
    let unit = Heading::new(heading).any_time_unit().filter(|_| !has_number);
    let cells = rows.iter().map(|&(line, row)| (line, unpadded(row.trim_matches([',', ';']))));
    let mut style = Style::default();
    cells.clone().for_each(|(_, cell)| _ = style.learn(cell));
    let value = |(line, cell): Line| {
        let why = match style.span(cell, unit) {
            Ok(seconds) if (0.0..=time::seconds(time::LONGEST)).contains(&seconds) => return Ok((line, seconds)),
            Ok(_) => "is negative or too long",
            Err(Unclear::Ambiguous(_)) if cell.contains(':') => {
                "may end in minutes or in seconds; head the column `hh:mm` or `mm:ss`"
            }
            Err(Unclear::Ambiguous(why)) => why,
            Err(Unclear::Unreadable) => "is not a duration; write one on each line, such as 90, 1h30m or 01:30:00",
        };
        // A line that is no number may be anything, a secret too.
        let shown = if starts_as_number(cell) || is_blank(cell) { quoted(cell) } else { "this line".into() };
        Err(Error::at(file, line, format!("{shown} {why}")))
    };
    cells.map(value).collect()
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
            "job,seconds\n1,630\n2,1200\n",
            "Starts of the last 7 days\n630\n1200\n",
            "# minutes\n10.5\n20\n",
            "min_runtime\n630\n1200\n",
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
            ("wait_s,run_s\n1,30\n", "f:1: has several columns"),
            ("minutes\n#DIV/0!\n5\n", "f:2: this line is not"),
            ("minutes\nabout 10\n5\n", "f:2: this line is neither"),
            ("5\nTOKEN=abc\n", "f:2: this line is not"),
        ] {
            assert!(read_durations("f", text).unwrap_err().to_string().starts_with(words), "{text}");
        }
    }
}
