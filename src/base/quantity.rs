//! Kubernetes resource quantities.

/// A quantity that is not negative, in thousandths, rounded up as the API server does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(u128);

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
pub const MIB: i64 = 1 << 20;

impl Quantity {
    pub fn from_milli(milli: i64) -> Self {
        Self(milli.max(0) as u128)
    }

    pub fn from_units(units: i64) -> Self {
        Self(units.max(0) as u128 * 1000)
    }

    /// Thousandths, saturating.
    pub fn milli(self) -> i64 {
        i64::try_from(self.0).unwrap_or(i64::MAX)
    }

    /// Whole units, rounded up, saturating.
    pub fn units(self) -> i64 {
        i64::try_from(self.0.div_ceil(1000)).unwrap_or(i64::MAX)
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let scale = scale(suffix).filter(|_| !unsigned.is_empty() && !fraction.contains('.'));
        let Some((twos, tens)) = scale else {
            return Err(format!("is not a quantity; write {}", suggestion(number, suffix)));
        };
        let fraction = fraction.trim_end_matches('0');
        let too_large = || "is too large, or has too many digits".to_string();
        let mut digits = whole.bytes().chain(fraction.bytes());
        let digits = digits.try_fold(0u128, |n, d| n.checked_mul(10)?.checked_add((d - b'0').into()));
        let digits = digits.and_then(|n| n.checked_mul(1 << twos)).ok_or_else(too_large)?;
        if digits > 0 && text.starts_with('-') {
            return Err("is negative; write 0 or more".into());
        }
        let tens = i64::from(tens) + 3 - fraction.len() as i64;
        let power = u32::try_from(tens.unsigned_abs()).ok().and_then(|tens| 10u128.checked_pow(tens));
        Ok(Self(match power {
            _ if digits == 0 => 0,
            _ if tens >= 0 => power.and_then(|power| digits.checked_mul(power)).ok_or_else(too_large)?,
            Some(power) => digits.div_ceil(power),
            None => 1,
        }))
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    if let Some(index) = BINARY.iter().position(|&binary| binary == suffix) {
        return Some((10 * (index as u32 + 1), 0));
    }
    match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|&decimal| decimal == suffix) {
        Some(index) => Some((0, 3 * index as i32 - 9)),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

fn suggestion(number: &str, suffix: &str) -> String {
    let letter = suffix.trim().chars().next().map(|c| c.to_ascii_uppercase());
    match BINARY.iter().find(|binary| binary.chars().next() == letter) {
        Some(binary) if number.parse::<f64>().is_ok() && suffix.len() <= 4 => format!("{number}{binary}"),
        _ => "one such as 500m, 2 or 16Gi".into(),
    }
}

impl std::fmt::Display for Quantity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if !self.0.is_multiple_of(1000) {
            return write!(f, "{}m", self.0);
        }
        let units = self.0 / 1000;
        match (units.trailing_zeros() / 10).min(6) {
            power if power >= 1 && units >= 1 << 20 => {
                write!(f, "{}{}", units >> (10 * power), BINARY[power as usize - 1])
            }
            _ => write!(f, "{units}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn reads_as_the_api_server_does() {
        let vectors: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/vectors/quantities.json")).unwrap();
        for case in vectors["cases"].as_array().unwrap() {
            let got = Quantity::parse(case["text"].as_str().unwrap()).ok();
            assert_eq!(got.map(Quantity::units), case["bytes"].as_i64(), "{case}");
            if let Some(milli) = case["cpu_milli"].as_i64() {
                assert_eq!(got.unwrap().milli(), milli, "{case}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::base::seeded(2048))]

        #[test]
        fn what_is_read_is_written_back_alike(text in "[+-]?[0-9.]{0,45}([KMGE]i|[mkE]|e-?[0-9]{1,11})?") {
            if let Ok(quantity) = Quantity::parse(&text) {
                prop_assert_eq!(Quantity::parse(&quantity.to_string()), Ok(quantity));
            }
        }
    }
}
