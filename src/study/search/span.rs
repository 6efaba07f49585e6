//! What a `--param` says: a key, and a range or a list of values.

use crate::base::text::quoted;
use crate::doc::{self, Error, Node};
use std::str::FromStr;

#[derive(Clone, Debug)]
pub struct Span {
    pub key: String,
    pub values: SpanValues,
}

#[derive(Clone, Debug)]
pub enum SpanValues {
    /// Whatever suits the key.
    Usual,
    Range(String, String),
    List(Vec<Node>),
}

impl Span {
    pub fn refusal(&self, why: impl std::fmt::Display) -> Error {
        Error::new(format!("--param {}: {why}", self.key))
    }

    pub fn empty_range(&self, low: &str, high: &str) -> Error {
        self.refusal(format!("the range {low}..{high} is empty; write {high}..{low}"))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, written) = text.split_once('=').map_or((text, None), |(key, values)| (key, Some(values.trim())));
        let malformed = || format!("{} is not KEY=LOW..HIGH or KEY=A,B,C", quoted(text));
        let values = match written.map(|written| (written, written.split_once(".."))) {
            None => SpanValues::Usual,
            Some((written, Some((low, high)))) if !written.contains([',', '/', '{']) => {
                let ends = [low, high].map(str::trim);
                ends.iter().all(|end| !end.is_empty() && !end.contains("..")).then_some(()).ok_or_else(malformed)?;
                SpanValues::Range(ends[0].into(), ends[1].into())
            }
            Some((written, _)) => {
                let list = doc::parse_value(&format!("[{written}]"), "--param").map_err(|_| malformed())?;
                let usable = !list.items().is_empty() && !list.items().iter().any(Node::is_null);
                usable.then(|| SpanValues::List(list.items().to_vec())).ok_or_else(malformed)?
            }
        };
        if key.trim().is_empty() { Err(malformed()) } else { Ok(Self { key: key.trim().into(), values }) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_and_lists_are_told_apart() {
        let values = |text: &str| text.parse::<Span>().map(|span| span.values);
        assert!(matches!(values("k=0.5..1.5"), Ok(SpanValues::Range(low, high)) if low == "0.5" && high == "1.5"));
        assert!(matches!(values("k=../a.yaml,{x: 1, y: 2}"), Ok(SpanValues::List(list)) if list.len() == 2));
        for text in ["k=", "=1..2", "k=1..", "k=..2", "k=1..2..3", "k=a,,b", "k={"] {
            assert!(values(text).is_err(), "{text}");
        }
    }
}
