//! Which keys are tuned when `--param` names none, and the usual range of a key that it names without one.

use super::amount::Amount;
use super::knobs::{self, knob_at};
use super::param::Param;
use crate::api::{Knob, Searched};
use crate::doc::{Error, KeyInfo, KeyKind};
use crate::input::Scenario;
use crate::sim::Simulation;
use crate::study::search::plain;
use crate::study::search::span::{Span, SpanValues};
use crate::study::search::subject::steps;

/// With more keys than this, workloads share a value.
const MOST_APART: usize = 8;

/// The params for these spans; with none, every knob that is in use.
pub fn params(scenario: &Scenario, simulation: &Simulation, spans: &[Span]) -> Result<Vec<Param>, Error> {
    let param = |span: &Span| match span.values {
        SpanValues::Usual => {
            let mut param = Param::new(scenario, &usual(span, &scenario.find(&span.key)?[0]))?;
            param.has_usual_range = true;
            Ok(param)
        }
        _ => Param::new(scenario, span),
    };
    if spans.is_empty() {
        // A key that is now zero has no range around it.
        let params: Vec<Param> = in_use(scenario, simulation).iter().filter_map(|span| param(span).ok()).collect();
        let remedy = "name what to tune, as in --param KEY=LOW..HIGH";
        let nothing = || Error::new(format!("the scenario has no timeout, backoff, boost or scoring in use; {remedy}"));
        return if params.is_empty() { Err(nothing()) } else { Ok(params) };
    }
    let params = Error::all(spans.iter().map(param))?;
    let overlap = |a: &Param, b: &Param| a.keys.iter().any(|a| b.keys.iter().any(|b| a.path == b.path));
    match (1..params.len()).find(|&n| params[..n].iter().any(|earlier| overlap(earlier, &params[n]))) {
        Some(n) => Err(spans[n].refusal("names a key that an earlier --param names too; keep one")),
        None => Ok(params),
    }
}

/// Each key that has a value and is a knob, with that knob.
pub fn knobs_in_use(scenario: &Scenario) -> impl Iterator<Item = (&KeyInfo, &'static Knob)> {
    let set = scenario.keys().iter().filter(|key| key.in_effect && key.value.is_some());
    set.filter_map(|key| Some((key, knob_at(&key.path.to_string())?)))
}

fn in_use(scenario: &Scenario, simulation: &Simulation) -> Vec<Span> {
    let offers = || simulation.controllers.iter().flat_map(|setup| setup.offers());
    let is_searched = |(key, knob): &(&KeyInfo, &Knob)| match knob.searched {
        Searched::WhereOffered => offers().any(|part| key.path.0.starts_with(&part.0)),
        searched => searched != Searched::Never,
    };
    let found: Vec<_> = knobs_in_use(scenario).filter(is_searched).collect();
    let keys_of =
        |knob: &Knob| found.iter().filter(|(_, its)| its.suffix == knob.suffix).map(|(key, _)| *key).collect();
    let groups = knobs::all().map(keys_of).filter(|keys: &Vec<&KeyInfo>| !keys.is_empty());
    let names = groups.flat_map(|keys| match found.len() <= MOST_APART {
        true => keys.iter().map(|key| spelling(scenario, &[key])).collect(),
        false => vec![spelling(scenario, &keys)],
    });
    names.map(|key| Span { key, values: SpanValues::Usual }).collect()
}

/// The shortest telling spelling that means exactly these keys, or else the first one's full path.
fn spelling(scenario: &Scenario, keys: &[&KeyInfo]) -> String {
    let steps = steps(keys[0]);
    let vague = steps.last().is_some_and(|last| !last.contains(char::is_uppercase));
    let tails = (1 + usize::from(vague)..steps.len()).map(|length| steps[steps.len() - length..].join("."));
    let owner = if keys.len() > 1 { "*" } else { steps.get(1).map_or("", String::as_str) };
    let mut spellings = tails.flat_map(|tail| [tail.clone(), format!("{owner}.{tail}")]);
    let exact = |spelling: &String| {
        scenario
            .find(spelling)
            .is_ok_and(|found| found.iter().map(|key| &key.path).eq(keys.iter().map(|key| &key.path)))
    };
    spellings.find(exact).unwrap_or_else(|| keys[0].path.to_string())
}

/// `span` with the values that suit `key`, if any do. A range is widened to hold the current value.
fn usual(span: &Span, key: &KeyInfo) -> Span {
    let known = knob_at(&key.path.to_string()).filter(|knob| !knob.usual.is_empty());
    let known = known.and_then(|knob| format!("key={}", knob.usual).parse::<Span>().ok()).map(|span| span.values);
    let now = key.value.as_deref().unwrap_or_default();
    let values = match (known, key.kind) {
        (Some(SpanValues::Range(low, high)), _) => around(key, [&low, &high], 1),
        (Some(list), _) => Some(list),
        (None, KeyKind::Choice(words)) => Some(SpanValues::List(words.iter().map(|word| plain(word)).collect())),
        (None, KeyKind::Flag) => Some(SpanValues::List(vec![plain("false"), plain("true")])),
        (None, _) => around(key, [now, now], 10),
    };
    Span { key: span.key.clone(), values: values.unwrap_or(SpanValues::Usual) }
}

/// From `ends` to `factor` times beyond the key's value, within what the key can hold.
fn around(key: &KeyInfo, ends: [&str; 2], factor: i128) -> Option<SpanValues> {
    let amount = Amount::of(&key.path.to_string(), key.kind, ends)?;
    let (mut low, mut high) = (amount.read(ends[0])?, amount.read(ends[1])?);
    if let Some(now) = key.value.as_ref().and_then(|text| amount.read(text)).filter(|&now| now > 0) {
        (low, high) = (low.min((now / factor).max(1)), high.max(now * factor));
    }
    let bounds = match key.kind {
        KeyKind::Int(least, most) => [least.to_string(), most.to_string()],
        KeyKind::Real(least, most) => [least.to_string(), most.to_string()],
        _ => Default::default(),
    };
    if let [Some(least), Some(most)] = bounds.map(|bound| amount.read(&bound).filter(|_| !bound.is_empty())) {
        (low, high) = (low.max(least), high.min(most));
    }
    (low < high).then(|| SpanValues::Range(amount.write(low), amount.write(high)))
}
