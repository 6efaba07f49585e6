//! The integer clock, and durations as people and Go programs write them.

/// An instant or a span of simulated time, in nanoseconds. Sums saturate at [`NEVER`].
pub type Time = u64;

pub const MILLISECOND: Time = 1_000_000;
pub const SECOND: Time = 1_000 * MILLISECOND;
pub const MINUTE: Time = 60 * SECOND;
pub const HOUR: Time = 60 * MINUTE;
pub const DAY: Time = 24 * HOUR;
/// The longest duration that can be written. A horizon and an overtime of this length still fit the clock.
pub const LONGEST: Time = 100_000 * DAY;
/// Later than every instant of a run.
pub const NEVER: Time = u64::MAX;

pub fn seconds(time: Time) -> f64 {
    time as f64 / SECOND as f64
}

pub fn hours(time: Time) -> f64 {
    time as f64 / HOUR as f64
}

/// Rounds to the nearest nanosecond; negative values become zero.
#[inline]
#[allow(unsafe_code, reason = "the safe conversion tests the range twice more")]
pub fn from_seconds(seconds: f64) -> Time {
    let time = seconds * SECOND as f64 + 0.5;
    // Positive floats are ordered as their bits are. Negative ones and NaN have higher bits than any of those.
    if time.to_bits() >= 9e18_f64.to_bits() {
        return super::seldom(time as Time);
    }
    // SAFETY: it is at least 0 and below 9e18, so it fits.
    unsafe { time.to_int_unchecked::<i64>() as Time }
}

/// The first tick at or after `time` of a clock that ticks at `first` and then every `period`.
/// A period of zero stands for a check that is exact.
pub fn next_tick(first: Time, period: Time, time: Time) -> Time {
    if time <= first {
        first
    } else if period == 0 {
        time
    } else {
        first.saturating_add((time - first).div_ceil(period).saturating_mul(period))
    }
}

/// `first` doubled `times` times, but no more than `cap`.
pub fn doubled(first: Time, times: u32, cap: Time) -> Time {
    first.saturating_mul(1 << times.min(63)).min(cap)
}

/// Reads a scenario's duration: Go's spelling, plus `d` and bare seconds.
pub fn parse(text: &str) -> Result<Time, String> {
    let text = text.trim();
    let nanos = match text.parse::<f64>() {
        Ok(bare) if bare.is_finite() => Some((bare * 1e9).round() as i128),
        _ => sum_of_units(text, true),
    };
    match nanos {
        None => Err("is not a duration; write one such as 90s, 1h30m or 7d".into()),
        Some(..0) => Err("is negative; write 0s or more".into()),
        Some(nanos) if nanos > LONGEST.into() => Err(format!("is too long; write at most {}", format(LONGEST))),
        Some(nanos) => Ok(nanos as Time),
    }
}

/// Reads exactly what Go's `time.ParseDuration` reads, as signed nanoseconds.
pub fn parse_go(text: &str) -> Result<i64, String> {
    let nanos = if matches!(text, "0" | "+0" | "-0") { Some(0) } else { sum_of_units(text, false) };
    nanos.and_then(|nanos| i64::try_from(nanos).ok()).ok_or_else(|| {
        let example = parse(text).map_or("90s or 1h30m".into(), format_go);
        format!("is not a Go duration, which needs a unit from ns to h; write {example}")
    })
}

fn sum_of_units(text: &str, days: bool) -> Option<i128> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0i128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let unit = i128::from(match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            "d" if days => DAY,
            _ => return None,
        });
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return None;
        }
        let fraction = &fraction[..fraction.len().min(18)];
        let value =
            |digits: &str| digits.bytes().fold(0i128, |n, d| n.saturating_mul(10).saturating_add((d - b'0').into()));
        let part = value(fraction) * unit / 10i128.pow(fraction.len() as u32);
        total = total.saturating_add(value(whole).saturating_mul(unit)).saturating_add(part);
        if tail.is_empty() {
            return Some(sign * total);
        }
        rest = tail;
    }
}

/// Writes a duration exactly, so that [`parse`] reads it back.
pub fn format(time: Time) -> String {
    spell(time, &[(DAY, 'd'), (HOUR, 'h'), (MINUTE, 'm')])
}

/// Like [`format`], without the days that Go does not know.
pub fn format_go(time: Time) -> String {
    spell(time, &[(HOUR, 'h'), (MINUTE, 'm')])
}

fn spell(mut time: Time, units: &[(Time, char)]) -> String {
    let mut text = String::new();
    for &(unit, letter) in units {
        if time >= unit {
            text += &format!("{}{letter}", time / unit);
            time %= unit;
        }
    }
    if time > 0 || text.is_empty() {
        let digits = format!("{}.{:09}", time / SECOND, time % SECOND);
        text += digits.trim_end_matches('0').trim_end_matches('.');
        text.push('s');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn go_durations_follow_go() {
        for (text, nanos) in [("0", 0), (".5s", 500_000_000), ("1m1h", 3_660_000_000_000), ("-1ns", -1)] {
            assert_eq!(parse_go(text), Ok(nanos), "{text}");
        }
        for text in ["", "600", "1d", "PT5M", "1M", ".s", "1 s", "1.2.3s", "9999999h"] {
            assert!(parse_go(text).is_err(), "{text}");
        }
    }

    #[test]
    fn scenarios_add_days_and_bare_seconds() {
        assert_eq!(parse("1.5d"), Ok(36 * HOUR));
        assert_eq!(parse("36000"), parse("9h60m"));
        assert!(parse("-1h").is_err() && parse("nan").is_err() && parse("1000000000000d").is_err());
    }

    #[test]
    fn ticks_round_up_to_the_grid() {
        assert_eq!([3, 10, 11, 70].map(|time| next_tick(10, 60, time)), [10, 10, 70, 70]);
        assert_eq!(next_tick(10, 60, NEVER), NEVER);
    }

    proptest! {
        #![proptest_config(crate::base::seeded(512))]

        #[test]
        fn what_is_written_reads_back(time in 0..LONGEST) {
            prop_assert_eq!(parse(&format(time)), Ok(time));
            prop_assert_eq!(parse_go(&format_go(time)), Ok(time as i64));
        }

        #[test]
        fn what_go_reads_we_read_alike(text in "[0-9.+µnumshd-]{0,12}|[0-9]{30,50}\\.[0-9]{30}h") {
            if let (Ok(go), Ok(ours)) = (parse_go(&text), parse(&text)) {
                prop_assert_eq!(go as u64, ours);
            }
        }
    }
}
