//! The kinds of value that have a range. Each is counted in whole units, so that round values stay exact.

use super::knobs::knob_at;
use crate::api::Counts;
use crate::base::quantity::Quantity;
use crate::base::time::{self, SECOND};
use crate::doc::{KeyInfo, KeyKind};
use crate::stats::Unit;
use crate::study::search::ladder::Grains;

/// A real number is counted in units of ten to the minus this.
const DECIMALS: i32 = 9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Whole,
    /// A whole number that counts seconds.
    Seconds,
    Real,
    /// Nanoseconds.
    Time {
        go: bool,
    },
    /// Thousandths, and whether only whole units make sense.
    Quantity {
        whole: bool,
    },
    /// Thousandths of a byte.
    Bytes,
}

impl Amount {
    /// By the key's kind; where that says too little, by how the ends of the range are written.
    pub fn of(key: &str, kind: KeyKind, ends: [&str; 2]) -> Option<Self> {
        let fits = |amount: &Self| ends.iter().all(|end| amount.read(end).is_some());
        let large = |end: &&str| Quantity::parse(end).is_ok_and(|quantity| quantity.units() >= 1 << 20);
        let counts = knob_at(key).and_then(|knob| knob.counts);
        let divisible = counts == Some(Counts::Cores) || !fits(&Self::Whole);
        let quantity = if ends.iter().any(large) { Self::Bytes } else { Self::Quantity { whole: !divisible } };
        match kind {
            KeyKind::Int(..) if counts == Some(Counts::Seconds) => Some(Self::Seconds),
            KeyKind::Int(..) => Some(Self::Whole),
            KeyKind::Real(..) => Some(Self::Real),
            KeyKind::Duration => Some(Self::Time { go: false }),
            KeyKind::GoDuration => Some(Self::Time { go: true }),
            KeyKind::Quantity => Some(quantity),
            KeyKind::Flag | KeyKind::Choice(_) | KeyKind::Objects => None,
            _ => [Self::Whole, Self::Real, Self::Time { go: true }, quantity].into_iter().find(fits),
        }
    }

    /// A value of `key` as a number, with a time in seconds. Two values of one key can be compared so.
    pub fn number(key: &KeyInfo, text: &str) -> Option<f64> {
        let amount = Self::of(&key.path.to_string(), key.kind, [text, text])?;
        Some(amount.plotted(amount.read(text)?))
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Seconds | Self::Time { .. })
    }

    pub fn read(self, text: &str) -> Option<i128> {
        let text = text.trim();
        match self {
            Self::Whole => text.parse::<i64>().ok().map(i128::from),
            Self::Seconds => {
                let spelled =
                    || time::parse(text).ok().filter(|time| time % SECOND == 0).map(|time| (time / SECOND).into());
                Self::Whole.read(text).or_else(spelled)
            }
            Self::Real => {
                let (digits, shift) = text.strip_suffix('%').map_or((text, 0), |digits| (digits, 2));
                let value = digits.parse::<f64>().ok().filter(|value| value.abs() <= 1e18)?;
                Some((value * libm::pow(10.0, (DECIMALS - shift).into())).round() as i128)
            }
            Self::Time { .. } => time::parse(text).ok().map(i128::from),
            Self::Quantity { .. } | Self::Bytes => Quantity::parse(text).ok().map(|quantity| quantity.milli().into()),
        }
    }

    pub fn write(self, value: i128) -> String {
        match self {
            Self::Whole | Self::Seconds => value.to_string(),
            Self::Real => self.plotted(value).to_string(),
            Self::Time { go: false } => time::format(value as u64),
            Self::Time { go: true } => time::format_go(value as u64),
            Self::Quantity { .. } | Self::Bytes => Quantity::from_milli(value as i64).to_string(),
        }
    }

    /// In the [`Self::unit`] of a chart.
    pub fn plotted(self, value: i128) -> f64 {
        value as f64
            / match self {
                Self::Whole | Self::Seconds => 1.0,
                Self::Real | Self::Time { .. } => 1e9,
                Self::Quantity { .. } => 1e3,
                Self::Bytes => 1e3 * f64::from(1 << 30),
            }
    }

    pub fn unit(self) -> Unit {
        if matches!(self, Self::Time { .. }) { Unit::Seconds } else { Unit::Number }
    }

    pub fn grains(self) -> Grains {
        match self {
            Self::Whole | Self::Real | Self::Quantity { whole: false } => Grains::decimal(1),
            Self::Quantity { whole: true } => Grains::decimal(1000),
            Self::Seconds => Grains::clock(SECOND),
            Self::Time { .. } => Grains::clock(1),
            Self::Bytes => Grains::binary(),
        }
    }

    pub fn example(self) -> &'static str {
        match self {
            Self::Whole => "whole numbers, such as 1..30",
            Self::Seconds => "whole seconds, such as 30..3600 or 30s..1h",
            Self::Real => "numbers, such as 0.1..2",
            Self::Time { .. } => "durations, such as 30s..1h",
            Self::Quantity { .. } | Self::Bytes => "quantities, such as 500m..4 or 1Gi..64Gi",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::search::ladder::Ladder;

    #[test]
    fn every_step_of_a_range_is_written_as_its_key_wants_it() {
        for (key, kind, ends, inside) in [
            ("timeInSeconds", KeyKind::Int(0, 9999), ["30s", "1h"], "900"),
            ("hang", KeyKind::Real(0.0, 1.0), ["0", "10%"], "0.03"),
            ("every", KeyKind::Duration, ["1h", "3d"], "1d"),
            ("timeout", KeyKind::GoDuration, ["1h", "3d"], "48h"),
            ("requests.cpu", KeyKind::Quantity, ["1", "4"], "1500m"),
            ("requests.memory", KeyKind::Quantity, ["512Mi", "64Gi"], "6Gi"),
            ("annotations.pause", KeyKind::Text, ["10s", "10m"], "1m30s"),
        ] {
            let amount = Amount::of(key, kind, ends).unwrap();
            let [low, high] = ends.map(|end| amount.read(end).unwrap());
            let steps = Ladder::new(low, high, None, &amount.grains()).values;
            assert!(steps.iter().all(|&step| amount.read(&amount.write(step)) == Some(step)), "{key}");
            assert!(steps.iter().any(|&step| amount.write(step) == inside), "{key}");
        }
    }

    #[test]
    fn gpus_come_whole() {
        let amount = Amount::of("nvidia.com/gpu", KeyKind::Quantity, ["1", "4"]).unwrap();
        assert_eq!(Ladder::new(1000, 4000, None, &amount.grains()).values, [1000, 2000, 3000, 4000]);
    }
}
