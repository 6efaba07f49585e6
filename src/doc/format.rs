//! The kinds of scalar that a [`Field`](super::Field) can be read as.

use super::keys::KeyKind;
use super::node::{Node, Value};
use super::problem::ProblemKind;
use crate::base::time::{self, Time};
use crate::base::{quantity, text};
use std::marker::PhantomData;
use strum::{VariantArray, VariantNames};

pub trait ScalarFormat {
    type Value;
    const REFUSAL: ProblemKind = ProblemKind::Invalid;

    fn kind(&self) -> KeyKind;
    /// An error continues a sentence that starts with the value.
    fn parse(&self, text: &str, node: &Node) -> Result<Self::Value, String>;
    fn show(&self, value: &Self::Value) -> String;
}

pub struct Text;
pub struct Flag;
/// One of a few words, in exactly this letter case.
pub struct Choice(pub &'static [&'static str]);
/// Like [`Choice`], but it gives an enum that derives strum's `VariantArray` and `VariantNames`. Get one from
/// [`variant`]: `field.or(variant(), Preemption::Never)`.
pub struct EnumChoice<E>(PhantomData<E>);
/// A whole number from the first bound to the second.
pub struct Int(pub i64, pub i64);
pub struct Real(pub f64, pub f64);
pub struct Duration;
/// A Go duration in a string, as signed nanoseconds.
pub struct GoDuration;
/// Like [`GoDuration`], but a bare number is nanoseconds, as for a plain Go `time.Duration`.
pub struct GoNanos;
pub struct Quantity;

/// What an `int32` field holds.
pub const INT32: Int = Int(i32::MIN as i64, i32::MAX as i64);
pub const COUNT: Int = Int(0, i32::MAX as i64);
pub const POSITIVE: Int = Int(1, i32::MAX as i64);
pub const SHARE: Real = Real(0.0, 1.0);
pub const WEIGHT: Real = Real(0.0, 1e12);
pub const NUMBER: Real = Real(-1e15, 1e15);

impl ScalarFormat for Text {
    type Value = String;

    fn kind(&self) -> KeyKind {
        KeyKind::Text
    }

    fn parse(&self, text: &str, _: &Node) -> Result<String, String> {
        Ok(text.into())
    }

    fn show(&self, value: &String) -> String {
        value.clone()
    }
}

impl ScalarFormat for Flag {
    type Value = bool;

    fn kind(&self) -> KeyKind {
        KeyKind::Flag
    }

    fn parse(&self, text: &str, _: &Node) -> Result<bool, String> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "y" => Ok(true),
            "false" | "no" | "off" | "n" => Ok(false),
            _ => Err("is neither true nor false".into()),
        }
    }

    fn show(&self, value: &bool) -> String {
        value.to_string()
    }
}

impl Choice {
    fn position(&self, word: &str) -> Result<usize, String> {
        let refusal = || format!("is not supported; {}", text::suggest(word, self.0.iter().copied()));
        self.0.iter().position(|&known| known == word).ok_or_else(refusal)
    }
}

impl ScalarFormat for Choice {
    type Value = &'static str;
    const REFUSAL: ProblemKind = ProblemKind::NotSupported;

    fn kind(&self) -> KeyKind {
        KeyKind::Choice(self.0)
    }

    fn parse(&self, word: &str, _: &Node) -> Result<&'static str, String> {
        self.position(word).map(|index| self.0[index])
    }

    fn show(&self, value: &&'static str) -> String {
        value.to_string()
    }
}

pub const fn variant<E>() -> EnumChoice<E> {
    EnumChoice(PhantomData)
}

impl<E: VariantArray + VariantNames + Copy + PartialEq> ScalarFormat for EnumChoice<E> {
    type Value = E;
    const REFUSAL: ProblemKind = Choice::REFUSAL;

    fn kind(&self) -> KeyKind {
        KeyKind::Choice(<E as VariantNames>::VARIANTS)
    }

    fn parse(&self, word: &str, _: &Node) -> Result<E, String> {
        Choice(<E as VariantNames>::VARIANTS).position(word).map(|index| <E as VariantArray>::VARIANTS[index])
    }

    fn show(&self, value: &E) -> String {
        let named = <E as VariantArray>::VARIANTS.iter().zip(<E as VariantNames>::VARIANTS);
        named.filter(|(variant, _)| *variant == value).map(|(_, name)| *name).collect()
    }
}

impl ScalarFormat for Int {
    type Value = i64;

    fn kind(&self) -> KeyKind {
        KeyKind::Int(self.0, self.1)
    }

    fn parse(&self, text: &str, _: &Node) -> Result<i64, String> {
        let digits = text.trim().replace('_', "");
        let real = || digits.parse::<f64>().ok().filter(|real| real.fract() == 0.0).map(|real| real as i64);
        match digits.parse().ok().or_else(real) {
            None => Err("is not a whole number; write digits alone, with no unit".into()),
            Some(value) if value < self.0 => Err(format!("is too small; write {} or more", self.0)),
            Some(value) if value > self.1 => Err(format!("is too large; write at most {}", self.1)),
            Some(value) => Ok(value),
        }
    }

    fn show(&self, value: &i64) -> String {
        value.to_string()
    }
}

impl ScalarFormat for Real {
    type Value = f64;

    fn kind(&self) -> KeyKind {
        KeyKind::Real(self.0, self.1)
    }

    fn parse(&self, text: &str, _: &Node) -> Result<f64, String> {
        let percent = text.trim().strip_suffix('%').filter(|_| self.1 == 1.0);
        let value = percent.unwrap_or(text).trim().parse::<f64>().ok().filter(|value| value.is_finite());
        match value.map(|value| if percent.is_some() { value / 100.0 } else { value }) {
            None => Err("is not a number; write one such as 0.5, with a decimal point".into()),
            Some(value) if value < self.0 || value > self.1 => {
                Err(format!("is out of range; write a number from {} to {}", self.0, self.1))
            }
            Some(value) => Ok(value),
        }
    }

    fn show(&self, value: &f64) -> String {
        value.to_string()
    }
}

impl ScalarFormat for Duration {
    type Value = Time;

    fn kind(&self) -> KeyKind {
        KeyKind::Duration
    }

    fn parse(&self, text: &str, _: &Node) -> Result<Time, String> {
        time::parse(text)
    }

    fn show(&self, value: &Time) -> String {
        time::format(*value)
    }
}

impl ScalarFormat for GoDuration {
    type Value = i64;

    fn kind(&self) -> KeyKind {
        KeyKind::GoDuration
    }

    fn parse(&self, text: &str, node: &Node) -> Result<i64, String> {
        match node.number() {
            Some(_) => Err(format!("is a number, and upstream wants a string with a unit; write {text}s")),
            None => time::parse_go(text),
        }
    }

    fn show(&self, value: &i64) -> String {
        format!("{}{}", if *value < 0 { "-" } else { "" }, time::format_go(value.unsigned_abs()))
    }
}

impl ScalarFormat for GoNanos {
    type Value = i64;

    fn kind(&self) -> KeyKind {
        KeyKind::GoDuration
    }

    fn parse(&self, text: &str, node: &Node) -> Result<i64, String> {
        match (&node.value, node.number()) {
            (Value::Plain(_), Some(nanos)) => Ok(text.parse().unwrap_or(nanos as i64)),
            _ => time::parse_go(text),
        }
    }

    fn show(&self, value: &i64) -> String {
        GoDuration.show(value)
    }
}

impl ScalarFormat for Quantity {
    type Value = quantity::Quantity;

    fn kind(&self) -> KeyKind {
        KeyKind::Quantity
    }

    fn parse(&self, text: &str, _: &Node) -> Result<quantity::Quantity, String> {
        quantity::Quantity::parse(text)
    }

    fn show(&self, value: &quantity::Quantity) -> String {
        value.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doc::{Reader, parse_value};

    #[derive(Clone, Copy, Debug, PartialEq, VariantArray, VariantNames)]
    enum Strategy {
        #[strum(serialize = "StrictFIFO")]
        Strict,
        BestEffort,
    }

    #[test]
    fn an_enum_is_read_by_the_names_of_its_variants() {
        let (tree, reader) = (parse_value("{a: StrictFIFO, b: besteffort}", "f").unwrap(), Reader::default());
        let read = ["a", "b", "c"].map(|key| reader.record(&tree).get(key).or(variant(), Strategy::BestEffort));
        assert_eq!(read, [Strategy::Strict, Strategy::BestEffort, Strategy::BestEffort]);
        let reading = reader.finish();
        assert_eq!(reading.problems[0].message, "`besteffort` is not supported; did you mean BestEffort?");
        assert_eq!(reading.keys[2].value.as_deref(), Some("BestEffort"));
    }
}
