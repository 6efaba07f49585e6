//! The instants and conditions of an object that comes from a cluster.

use crate::base::text::quoted;
use crate::doc::Field;
use crate::doc::format::Text;

/// In seconds since 1970.
pub fn instant(field: &Field) -> Option<i64> {
    let text = field.opt(Text)?;
    let parsed = text.parse().ok().map(jiff::Timestamp::as_second);
    if parsed.is_none() {
        field.invalid(format!("{} is no date and time; write one such as 2026-03-01T12:00:00Z", quoted(&text)));
    }
    parsed
}

/// An object's `status.conditions`.
pub struct Conditions(Vec<Condition>);

pub struct Condition {
    kind: String,
    pub holds: bool,
    pub reason: String,
    pub message: String,
    /// When it last turned true or false.
    pub changed: Option<i64>,
}

impl Conditions {
    pub fn of(object: &Field) -> Self {
        let read = |field: &Field| Condition {
            kind: field.get("type").text(),
            holds: field.get("status").text() == "True",
            reason: field.get("reason").text(),
            message: field.get("message").text(),
            changed: instant(&field.get("lastTransitionTime")),
        };
        Self(object.at("status.conditions").items().iter().map(read).collect())
    }

    /// Whether or not it holds.
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    /// Since when it has held, if it does.
    pub fn since(&self, kind: &str) -> Option<i64> {
        self.get(kind).filter(|condition| condition.holds)?.changed
    }

    pub fn last_change(&self) -> Option<i64> {
        self.0.iter().filter_map(|condition| condition.changed).max()
    }
}
