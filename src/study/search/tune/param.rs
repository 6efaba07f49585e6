//! A key to tune, with the values to try for it.

use super::amount::Amount;
use super::knobs::knob_at;
use crate::api::Knob;
use crate::base::text::{quoted, some_of};
use crate::doc::format::{self, ScalarFormat};
use crate::doc::{Error, KeyInfo, KeyKind, Node};
use crate::input::Scenario;
use crate::study::search::axis::Axis;
use crate::study::search::ladder::Ladder;
use crate::study::search::patch::flow;
use crate::study::search::plain;
use crate::study::search::span::{Span, SpanValues};
use crate::study::search::subject::Changes;

#[derive(Clone)]
pub struct Param {
    /// As the user wrote it.
    pub name: String,
    /// More than one for `*.KEY`.
    pub keys: Vec<KeyInfo>,
    pub knob: Option<&'static Knob>,
    pub axis: Axis,
    values: Vec<Node>,
    /// Null if it is not set, and a list if the keys differ.
    current: Node,
    pub range: Option<Range>,
    /// Whether the user left the range to the search.
    pub has_usual_range: bool,
}

#[derive(Clone)]
pub struct Range {
    pub amount: Amount,
    pub steps: Vec<i128>,
    pub logarithmic: bool,
}

impl Param {
    /// `span` holds a range or a list.
    pub fn new(scenario: &Scenario, span: &Span) -> Result<Self, Error> {
        let keys = scenario.find(&span.key)?;
        if keys.iter().any(|key| matches!(key.path.to_string().as_str(), "seed" | "replications")) {
            return Err(span.refusal("is not a setting of the cluster, and cannot be tuned"));
        }
        let current = current(scenario, &keys);
        let (values, axis, range) = match &span.values {
            SpanValues::Range(low, high) => ranged(span, &keys[0], [low, high], &current)?,
            SpanValues::List(values) => (values.clone(), listed(values, &current, &keys[0]), None),
            SpanValues::Usual => return Err(span.refusal("has no usual range; write KEY=LOW..HIGH or KEY=A,B,C")),
        };
        let ends = |&(index, _): &(usize, &Node)| range.is_none() || index == 0 || index + 1 == values.len();
        for (_, value) in values.iter().enumerate().filter(ends) {
            keys.iter().try_for_each(|key| check(key.kind, value)).map_err(|why| span.refusal(why))?;
        }
        let knob = knob_at(&keys[0].path.to_string());
        Ok(Self { name: span.key.clone(), keys, knob, axis, values, current, range, has_usual_range: false })
    }

    pub fn value(&self, step: usize) -> &Node {
        if step == self.axis.home { &self.current } else { &self.values[step] }
    }

    pub fn text(&self, step: usize) -> String {
        shown(self.value(step))
    }

    pub fn is_startup_timeout(&self) -> bool {
        self.knob.is_some_and(|knob| knob.is_startup_timeout)
    }

    /// Each key's value at `step`, where that is a number.
    pub fn numbers(&self, step: usize) -> impl Iterator<Item = f64> {
        self.keys.iter().filter_map(move |key| {
            let text = if step == self.axis.home { key.value.as_deref() } else { self.values[step].text() };
            Amount::number(key, text?)
        })
    }

    /// The value of `step` in a scenario that has been changed. A key that is left alone may have a default that
    /// follows another key.
    pub fn value_in(&self, changed: &Scenario, step: usize) -> Node {
        let same = |key: &KeyInfo| changed.keys().iter().find(|other| other.path == key.path).cloned();
        let keys: Option<Vec<KeyInfo>> =
            self.keys.iter().map(|key| same(key).filter(|_| step == self.axis.home)).collect();
        keys.map_or_else(|| self.value(step).clone(), |keys| current(changed, &keys))
    }

    /// The keys to set for `step`: none for the current setting.
    pub fn changes(&self, step: usize) -> impl Iterator<Item = (&KeyInfo, &Node)> {
        self.keys.iter().filter(move |_| step != self.axis.home).map(move |key| (key, self.value(step)))
    }

    /// The ends of a range, or all choices.
    pub fn searched(&self) -> Vec<usize> {
        if self.axis.ordered { vec![0, self.axis.size() - 1] } else { (0..self.axis.size()).collect() }
    }

    /// Steps as [`Self::searched`] gives them, for people.
    pub fn spell(&self, steps: &[usize]) -> String {
        let mut texts: Vec<String> = steps.iter().map(|&step| self.text(step)).collect();
        texts.dedup();
        if self.axis.ordered { texts.join("..") } else { some_of(&texts, 6) }
    }

    /// Whether a range could go on beyond `step`.
    pub fn is_open_end(&self, step: usize) -> bool {
        let Some(Range { amount, steps, .. }) = self.range.as_ref().filter(|range| range.steps.len() > 1) else {
            return false;
        };
        let allowed = |value: i128| check(self.keys[0].kind, &plain(&amount.write(value))).is_ok();
        (step == 0 && steps[0] != 0 && allowed(steps[0] - 1)) || (step + 1 == steps.len() && allowed(steps[step] + 1))
    }
}

/// How a point changes the scenario.
pub fn changes(params: &[Param], point: &[usize]) -> Changes {
    let changes = params.iter().zip(point).flat_map(|(param, &step)| param.changes(step));
    changes.map(|(key, value)| (key.path.to_string(), value.clone())).collect()
}

/// What differs from the current settings, as `--set` takes it.
pub fn assignments(params: &[Param], point: &[usize]) -> String {
    let changed = params.iter().zip(point).filter(|(param, step)| **step != param.axis.home);
    let changed: Vec<String> = changed.map(|(param, &step)| format!("{}={}", param.name, param.text(step))).collect();
    if changed.is_empty() { "the current settings".into() } else { changed.join(", ") }
}

pub fn shown(value: &Node) -> String {
    if value.is_null() { "not set".into() } else { value.text().map_or_else(|| flow(value, false), String::from) }
}

fn current(scenario: &Scenario, keys: &[KeyInfo]) -> Node {
    let value = |key: &KeyInfo| match (&key.value, scenario.tree().at(&key.path.0)) {
        (Some(text), _) if key.in_effect => plain(text),
        // A file is known by its name here. Its content may be long, and may hold secrets.
        (_, Some(objects)) if key.kind == KeyKind::Objects => {
            plain(objects.items().first().map_or("", |object| &object.place.source.name))
        }
        (_, written) => written.map_or_else(|| plain(""), Node::asked_parts),
    };
    let values: Vec<Node> = keys.iter().map(value).collect();
    let same = values.iter().all(|value| value.to_json() == values[0].to_json());
    if same { values[0].clone() } else { values[0].list(values.clone()) }
}

fn ranged(
    span: &Span,
    key: &KeyInfo,
    ends: [&str; 2],
    current: &Node,
) -> Result<(Vec<Node>, Axis, Option<Range>), Error> {
    let amount = Amount::of(&key.path.to_string(), key.kind, ends)
        .ok_or_else(|| span.refusal("cannot take that range; list its values, as in KEY=A,B,C"))?;
    let read = |end: &str| {
        amount
            .read(end)
            .ok_or_else(|| span.refusal(format!("{} does not fit; write {}", quoted(end), amount.example())))
    };
    let (low, high) = (read(ends[0])?, read(ends[1])?);
    if low > high {
        return Err(span.empty_range(ends[0], ends[1]));
    }
    let now = current.text().and_then(|text| amount.read(text));
    let Ladder { values: steps, axis, logarithmic } = Ladder::new(low, high, now, &amount.grains());
    let values = steps.iter().map(|&step| plain(&amount.write(step))).collect();
    Ok((values, axis, Some(Range { amount, steps, logarithmic })))
}

fn listed(values: &[Node], current: &Node, key: &KeyInfo) -> Axis {
    let same = |value: &Node| {
        let amounts = value.text().zip(current.text()).and_then(|(a, b)| {
            let amount = Amount::of("", key.kind, [a, b])?;
            amount.read(a).zip(amount.read(b))
        });
        amounts.map_or_else(|| value.to_json() == current.to_json(), |(a, b)| a == b)
    };
    Axis::choices(values.len(), values.iter().position(same).unwrap_or(values.len()))
}

/// Refuses a value that its key could not hold whatever the others are.
fn check(kind: KeyKind, value: &Node) -> Result<(), String> {
    let Some(text) = value.text() else { return Ok(()) };
    let read = match kind {
        KeyKind::Flag => format::Flag.parse(text, value).map(drop),
        KeyKind::Choice(words) => format::Choice(words).parse(text, value).map(drop),
        KeyKind::Int(low, high) => format::Int(low, high).parse(text, value).map(drop),
        KeyKind::Real(low, high) => format::Real(low, high).parse(text, value).map(drop),
        KeyKind::Duration => format::Duration.parse(text, value).map(drop),
        KeyKind::GoDuration => format::GoDuration.parse(text, value).map(drop),
        KeyKind::Quantity => format::Quantity.parse(text, value).map(drop),
        KeyKind::Section | KeyKind::Open | KeyKind::Objects | KeyKind::Text => Ok(()),
    };
    read.map_err(|why| format!("{} {why}", quoted(text)))
}
