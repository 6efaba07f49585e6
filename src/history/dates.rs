//! Dates as logs and spreadsheets write them, as seconds on the Unix clock. One without an offset is taken for UTC.

use super::cells::Unclear;
use jiff::civil::{Date, DateTime};

/// Which comes first in `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// The names of zones that have one meaning, with their hours from UTC.
#[rustfmt::skip]
const ZONES: [(&str, i8); 21] = [
    ("PST", -8), ("PDT", -7), ("MST", -7), ("MDT", -6), ("CDT", -5), ("EST", -5), ("EDT", -4), ("WET", 0), ("WEST", 1),
    ("CET", 1), ("CEST", 2), ("EET", 2), ("EEST", 3), ("MSK", 3), ("HKT", 8), ("SGT", 8), ("JST", 9), ("KST", 9),
    ("AEST", 10), ("AEDT", 11), ("NZST", 12),
];
const EITHER_ORDER: &str =
    "may have the day or the month first, and no date in the file tells; save dates as 2024-01-31";
const EITHER_END: &str = "may have the year first or last; save dates as 2024-01-31";

impl DateOrder {
    /// The order, if the text is a date that can be read in only one.
    pub fn shown_by(text: &str) -> Option<Self> {
        match (parse(text, Some(Self::DayFirst)), parse(text, Some(Self::MonthFirst))) {
            (Ok(_), Err(_)) => Some(Self::DayFirst),
            (Err(_), Ok(_)) => Some(Self::MonthFirst),
            _ => None,
        }
    }
}

struct Scan<'a>(&'a [u8]);

impl<'a> Scan<'a> {
    fn run(&mut self, of: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().take_while(|byte| of(byte)).count());
        self.0 = rest;
        run
    }

    fn take(&mut self, any: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|pair| any.contains(pair.0))?;
        self.0 = rest;
        Some(first)
    }

    /// A number of at most four digits, and how many it has.
    fn number(&mut self) -> Option<(i16, usize)> {
        let digits = self.run(u8::is_ascii_digit);
        (1..=4)
            .contains(&digits.len())
            .then(|| (digits.iter().fold(0, |n, d| n * 10 + i16::from(d - b'0')), digits.len()))
    }

    /// The place among `names` of a word that starts with one of them.
    fn name(&mut self, names: &[&str]) -> Option<i16> {
        let start = self.0.get(..3).filter(|start| start[0].is_ascii_alphabetic())?;
        let place = names.iter().position(|name| start.eq_ignore_ascii_case(name.as_bytes()))?;
        self.run(u8::is_ascii_alphabetic);
        Some(place as i16)
    }

    fn gap(&mut self) -> &'a [u8] {
        self.run(|byte| matches!(byte, b'-' | b'/' | b'.' | b' ' | b','))
    }

    /// A number with its count of digits, or a month's name with none.
    fn part(&mut self) -> Option<(i16, usize)> {
        self.name(&MONTHS).map(|month| (month + 1, 0)).or_else(|| self.number())
    }

    /// The date, and why another could be meant, if one could.
    fn date(&mut self, order: Option<DateOrder>) -> Option<(Date, Option<&'static str>)> {
        if self.name(&WEEKDAYS).is_some() {
            self.gap();
        }
        let (first, mark, second, _, third) = (self.part()?, self.gap(), self.part()?, self.gap(), self.number()?);
        let year = if third.1 <= 2 { third.0 + if third.0 < 70 { 2000 } else { 1900 } } else { third.0 };
        let (year, month, day, open) = match (first, second, order) {
            ((year, 4), (month, _), _) => (year, month, third.0, false),
            ((month, 0), (day, _), _) | ((day, _), (month, 0), _) => (year, month, day, false),
            ((day, _), (month, _), _) if mark == b"." => (year, month, day, false),
            ((day, _), (month, _), Some(DateOrder::DayFirst)) => (year, month, day, false),
            ((month, _), (day, _), Some(DateOrder::MonthFirst)) => (year, month, day, false),
            ((a, _), (b, _), None) => (year, a.min(b), a.max(b), a != b && a.max(b) <= 12),
        };
        let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        let year_may_lead = mark == b"-" && [first.1, second.1, third.1] == [2; 3];
        (year >= 1900).then_some((date, if year_may_lead { Some(EITHER_END) } else { open.then_some(EITHER_ORDER) }))
    }

    /// Seconds from midnight, UTC.
    fn clock(&mut self) -> Option<f64> {
        self.run(|byte| matches!(byte, b'T' | b't' | b' ' | b',' | b'_' | b'-'));
        if self.0.is_empty() {
            return Some(0.0);
        }
        let (mut hour, _, minute) = (self.number()?.0, self.take(b":.")?, self.number()?.0);
        let second = if self.take(b":.").is_some() { self.number()?.0 } else { 0 };
        let digits = if self.take(b".,").is_some() { self.run(u8::is_ascii_digit) } else { &[] };
        let fraction = digits.iter().rev().fold(0.0, |rest, digit| (rest + f64::from(digit - b'0')) / 10.0);
        // Spreadsheets put a narrow no-break space before AM and PM.
        self.run(|byte| *byte == b' ' || !byte.is_ascii());
        match self.run(u8::is_ascii_alphabetic) {
            [] | [b'Z' | b'z'] | b"UTC" | b"GMT" | b"utc" => {}
            [b'A' | b'a', b'M' | b'm'] => hour %= 12,
            [b'P' | b'p', b'M' | b'm'] => hour = hour % 12 + 12,
            _ => return None,
        }
        self.run(|byte| *byte == b' ');
        (hour <= 24 && minute < 60 && second <= 60).then_some(())?;
        Some(f64::from(hour) * 3600.0 + f64::from(minute * 60 + second) + fraction - self.offset()?)
    }

    fn offset(&mut self) -> Option<f64> {
        let Some(sign) = self.take(b"+-") else { return self.0.is_empty().then_some(0.0) };
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, _) if self.take(b":").is_some() => (hours, self.number()?.0),
            (hours, _) => (hours, 0),
        };
        // Go adds the zone's name.
        self.run(|byte| *byte == b' ' || byte.is_ascii_alphabetic());
        let seconds = f64::from(hours) * 3600.0 + f64::from(minutes) * 60.0;
        (self.0.is_empty() && hours <= 18).then_some(if sign == b'-' { -seconds } else { seconds })
    }
}

pub fn parse(text: &str, order: Option<DateOrder>) -> Result<f64, Unclear> {
    match parse_usual(text, order) {
        Err(Unclear::Unreadable) if text.contains(char::is_alphabetic) => parse_usual(&respelt(text)?, order),
        date => date,
    }
}

/// A rarer spelling in a usual one: that of `date`, of Kibana, ISO's without separators, or with a zone's name.
fn respelt(text: &str) -> Result<String, Unclear> {
    let text = text.replace(['年', '月'], "-").replace(['日', '@'], " ");
    if let Some((date, clock)) = text.split_once('T').filter(|(date, clock)| date.len() == 8 && clock.len() >= 6)
        && text.is_ascii()
        && !text.contains(':')
    {
        let date = [&date[..4], &date[4..6], &date[6..]].join("-");
        return Ok(format!("{date}T{}", [&clock[..2], &clock[2..4], &clock[4..]].join(":")));
    }
    let mut words: Vec<&str> = text.split_whitespace().collect();
    let clock = words.iter().position(|word| word.contains(':')).ok_or(Unclear::Unreadable)?;
    if let Some(year) = words.pop_if(|last| last.len() == 4 && last.bytes().all(|byte| byte.is_ascii_digit())) {
        words.insert(clock, year);
    }
    let zone = words.pop_if(|last| ZONES.iter().any(|(name, _)| name == last));
    let hours = ZONES.iter().find(|(name, _)| Some(*name) == zone).map(|(_, hours)| *hours);
    if words.last().is_some_and(|last| ["CST", "IST", "BST", "AST"].contains(last)) {
        return Err(Unclear::Ambiguous("names a zone that several countries use; save dates in UTC or with an offset"));
    }
    Ok(words.join(" ") + &hours.map(|hours| format!(" {hours:+03}:00")).unwrap_or_default())
}

fn parse_usual(text: &str, order: Option<DateOrder>) -> Result<f64, Unclear> {
    let mut scan = Scan(text.as_bytes());
    let (date, open) = scan.date(order).ok_or(Unclear::Unreadable)?;
    let clock = scan.clock().ok_or(Unclear::Unreadable)?;
    let midnight = date.duration_since(Date::constant(1970, 1, 1)).as_secs() as f64;
    open.map_or(Ok(midnight + clock), |why| Err(Unclear::Ambiguous(why)))
}

/// Seconds, from a number that may be Unix time in a finer unit, or a date and time with nothing between its digits.
pub fn from_number(number: f64) -> f64 {
    compact(number).unwrap_or(number / [1e9, 1e6, 1e3].into_iter().find(|unit| number >= 1e8 * unit).unwrap_or(1.0))
}

/// `20240315140500`, or that without its seconds. As Unix time these would be far from today.
fn compact(number: f64) -> Option<f64> {
    let digits = [number, number * 100.0].into_iter().find(|digits| (1.99e13..2.1e13).contains(digits))? as i64;
    let [second, minute, hour, day, month] = [0, 1, 2, 3, 4].map(|pair| (digits / 100_i64.pow(pair) % 100) as i8);
    let time = DateTime::new((digits / 100_i64.pow(5)) as i16, month, day, hour, minute, second, 0).ok()?;
    Some(time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_secs() as f64)
}

/// Seconds, from a number where a date is due: Unix time, or a spreadsheet's count of days.
pub fn from_serial(number: f64) -> Option<f64> {
    match number {
        25_569.0..80_000.0 => Some(((number - 25_569.0) * 86_400.0).round()),
        1e8.. => Some(from_number(number)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2024-03-15T14:05:00",
            "2024-03-15 22:05:00+08:00",
            "2024-03-15T14:05:00.000Z",
            "2024-03-15 09:05:00 -0500 EST",
            "2024/3/15 14:05",
            "15.03.2024 14:05:00",
            "3/15/24 2:05 PM",
            "15/03/2024 14:05",
            "15-Mar-2024 14:05:00",
            "March 15, 2024 2:05:00\u{202f}pm",
            "Fri, 15 Mar 2024 14:05:00 GMT",
            "Fri Mar 15 14:05:00 UTC 2024",
            "Fri Mar 15 03:05:00 PM CET 2024",
            "20240315T140500Z",
            "Mar 15, 2024 @ 14:05:00.000",
            "2024-03-15 07:05:00 PDT",
            "2024年03月15日 14:05:00",
        ] {
            assert_eq!(parse(text, None), Ok(1_710_511_500.0), "{text}");
        }
        assert_eq!(
            [1_710_511_500e3, 1_710_511_500e6, 20_240_315_140_500.0, 202_403_151_405.0].map(from_number),
            [1_710_511_500.0; 4]
        );
        assert_eq!(from_serial(45_366.586_805_6), Some(1_710_511_500.0));
    }

    #[test]
    fn an_order_is_never_guessed() {
        assert!(matches!(parse("01/02/2024 10:00", None), Err(Unclear::Ambiguous(_))));
        assert!(matches!(parse("24-03-11 08:00:00", Some(DateOrder::DayFirst)), Err(Unclear::Ambiguous(_))));
        assert_eq!(parse("01/02/2024", DateOrder::shown_by("13/02/2024")), parse("2024-02-01", None));
        assert_eq!(parse("01/02/2024", DateOrder::shown_by("02/13/2024")), parse("2024-01-02", None));
        assert!(parse("2024-02-30", None).is_err() && parse("2024-02-03 10:00 CST", None).is_err());
    }

    proptest! {
        #![proptest_config(crate::base::seeded(1024))]

        #[test]
        fn rfc_3339_reads_as_jiff_reads_it(second in 0..4_000_000_000i64, minutes in -720..720i32) {
            let offset = jiff::tz::Offset::from_seconds(minutes * 60).unwrap();
            let text = jiff::Timestamp::from_second(second).unwrap().display_with_offset(offset).to_string();
            prop_assert_eq!(parse(&text, None), Ok(second as f64));
        }
    }
}
