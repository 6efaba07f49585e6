//! Cron schedules. A scenario's time 0 is Monday 1 January, 00:00, in the schedule's own time zone.

use crate::base::time::{self, DAY, HOUR, MINUTE, Time};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const MONTH_LENGTHS: [u64; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

pub enum Schedule {
    Every(Time),
    Calendar(Calendar),
}

/// A bit for each value that a field allows.
pub struct Calendar {
    minutes: u64,
    hours: u64,
    days: u64,
    months: u64,
    weekdays: u64,
    /// Both kinds of day are restricted, and then either will do.
    either_day: bool,
}

impl Schedule {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let words: Vec<&str> = text.split_whitespace().skip_while(|word| word.contains("tz=")).collect();
        let [minutes, hours, days, months, weekdays] = match words[..] {
            ["@every", gap] => return time::parse(gap).ok().filter(|&gap| gap > 0).map(Self::Every),
            ["@hourly"] => ["0", "*", "*", "*", "*"],
            ["@daily" | "@midnight"] => ["0", "0", "*", "*", "*"],
            ["@weekly"] => ["0", "0", "*", "*", "0"],
            ["@monthly"] => ["0", "0", "1", "*", "*"],
            ["@yearly" | "@annually"] => ["0", "0", "1", "1", "*"],
            _ => words[..].try_into().ok()?,
        };
        Some(Self::Calendar(Calendar {
            minutes: field(minutes, 0, 59, &[])?,
            hours: field(hours, 0, 23, &[])?,
            days: field(days, 1, 31, &[])?,
            months: field(months, 1, 12, &MONTHS)?,
            weekdays: field(weekdays, 0, 6, &WEEKDAYS)?,
            either_day: [days, weekdays].iter().all(|field| !matches!(*field, "*" | "?")),
        }))
    }
}

fn field(text: &str, least: u64, most: u64, names: &[&str]) -> Option<u64> {
    let value = |word: &str| {
        let named = names.iter().position(|name| *name == word).map(|place| place as u64 + least);
        named.or_else(|| word.parse().ok()).filter(|value| (least..=most).contains(value))
    };
    text.split(',').try_fold(0, |bits, part| {
        let (range, step) = part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            _ if matches!(range, "*" | "?") => (least, most),
            Some((first, last)) => (value(first)?, value(last)?),
            None => (value(range)?, if step.is_some() { most } else { value(range)? }),
        };
        let step = step.map_or(Some(1), |step| step.parse().ok()).filter(|&step: &usize| step > 0 && first <= last)?;
        Some((first..=last).step_by(step).fold(bits, |bits, value| bits | 1 << value))
    })
}

fn has(bits: u64, value: u64) -> bool {
    bits >> value & 1 == 1
}

impl Calendar {
    fn runs_on(&self, day: u64) -> bool {
        let (mut month, mut date) = (0, day % 365);
        while date >= MONTH_LENGTHS[month] {
            date -= MONTH_LENGTHS[month];
            month += 1;
        }
        let (by_date, by_weekday) = (has(self.days, date + 1), has(self.weekdays, (day + 1) % 7));
        has(self.months, month as u64 + 1)
            && if self.either_day { by_date || by_weekday } else { by_date && by_weekday }
    }

    fn times_of_day(&self) -> Vec<Time> {
        let minutes = (0..24 * 60).filter(|minute| has(self.hours, minute / 60) && has(self.minutes, minute % 60));
        minutes.map(|minute| minute / 60 * HOUR + minute % 60 * MINUTE).collect()
    }

    /// The gap between its runs, if they begin at time 0 and are evenly spaced.
    pub fn even_gap(&self) -> Option<Time> {
        let times = self.times_of_day();
        let gap = DAY / times.len() as Time;
        let is_even = times.iter().zip(0..).all(|(&time, place)| time == place * gap);
        (is_even && (0..365).all(|day| self.runs_on(day))).then_some(gap)
    }

    pub fn times_before(&self, end: Time) -> impl Iterator<Item = Time> {
        self.times_between(0, end)
    }

    /// From the day of `start` on.
    pub fn times_between(&self, start: Time, end: Time) -> impl Iterator<Item = Time> {
        let times = self.times_of_day();
        let days = (start / DAY..end.div_ceil(DAY)).filter(|&day| self.runs_on(day));
        days.flat_map(move |day| times.clone().into_iter().map(move |time| day * DAY + time))
            .filter(move |&time| time < end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calendar(text: &str) -> Calendar {
        let Some(Schedule::Calendar(calendar)) = Schedule::parse(text) else { panic!("{text}") };
        calendar
    }

    #[test]
    fn schedules_give_their_first_hours() {
        for (text, hours) in [
            ("30 2 * * *", [2.5, 26.5, 50.5]),
            ("0 9-17/4 * * MON-FRI", [9.0, 13.0, 17.0]),
            ("0 0 * * sat,0", [120.0, 144.0, 288.0]),
            ("0 0 2 * 3", [24.0, 48.0, 216.0]),
            ("@monthly", [0.0, 744.0, 1416.0]),
            ("CRON_TZ=UTC 45/10 1 * * *", [1.75, 115.0 / 60.0, 25.75]),
        ] {
            let times: Vec<Time> = calendar(text).times_before(100 * DAY).take(3).collect();
            assert_eq!(times, hours.map(|hours: f64| (hours * 60.0).round() as Time * MINUTE), "{text}");
        }
    }

    #[test]
    fn only_an_even_schedule_has_a_gap() {
        let gaps =
            ["*/15 * * * *", "@daily", "*/7 * * * *", "5 * * * *", "0 0 * * 1"].map(|text| calendar(text).even_gap());
        assert_eq!(gaps, [Some(15 * MINUTE), Some(DAY), None, None, None]);
    }

    #[test]
    fn what_is_no_schedule_is_refused() {
        for text in ["", "* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 0 * *", "@every 0s", "@often"] {
            assert!(Schedule::parse(text).is_none(), "{text}");
        }
    }
}
