//! The keys that are tuned when none is named, and the usual range of each.

use super::amount::Amount;
use super::param::Param;
use crate::doc::{Error, KeyInfo, KeyKind};
use crate::input::Scenario;
use crate::study::search::plain;
use crate::study::search::span::{Span, Values};
use crate::study::search::subject::steps;

/// With more keys than this, workloads share a value.
const MOST: usize = 8;

/// The end of a key's path, and its values. Without any, it gets its choices or a tenth to ten times its value.
/// Limits on retries are left out: how many jobs to give up on is not for a search to decide unasked.
const KNOBS: &[(&str, &str)] = &[
    ("requeuing.timeInSeconds", "30..7200"),
    ("requeuing.growthType", "none,linear,exponential"),
    ("requeuing.maxTimeInSeconds", "300..86400"),
    ("retry.timeout", "30s..2h"),
    ("retry.backoff.initial", "1s..10m"),
    ("retry.backoff.max", "10s..2h"),
    ("retry.backoff.jitter", ""),
    ("waitForPodsReady.timeout", "1m..2h"),
    ("waitForPodsReady.recoveryTimeout", "30s..2h"),
    ("requeuingStrategy.backoffBaseSeconds", "5..1800"),
    ("requeuingStrategy.backoffMaxSeconds", "60..14400"),
    ("/warmupGracePeriodDuration", "1m..2h"),
    ("/failureGracePeriodDuration", "5s..30m"),
    ("/retryPausePeriodDuration", "5s..30m"),
    ("workload.podScheduledThreshold", "1m..2h"),
    ("workload.podLaunchThresholdMinutesOnInitFailure", "5m..6h"),
    ("workload.workerStartupTimeout", "5m..6h"),
    ("workload.workerDegradationTimeout", "1m..2h"),
    (".terminationDelay", "1m..8h"),
    ("percentageIncrease.value", "10..1000"),
    ("fixedResources.requests", ""),
    ("fixedDuration.value", ""),
    ("checkpoint.every", "5m..12h"),
];

/// Under `scheduler`, for a scenario that has none of the above.
const SCORING: &[(&str, &str)] = &[("scoringStrategy.type", ""), ("gpu.policy", ""), (".weight", "")];

/// The params for these spans; with none, the knobs of the controllers in use.
pub fn params(scenario: &Scenario, spans: &[Span]) -> Result<Vec<Param>, Error> {
    let spans = if spans.is_empty() { in_use(scenario)? } else { spans.to_vec() };
    let params = Error::all(spans.iter().map(|span| match span.values {
        Values::Usual => {
            let mut param = Param::new(scenario, &usual(span, &scenario.find(&span.key)?[0]))?;
            param.axis.may_stay = true;
            Ok(param)
        }
        _ => Param::new(scenario, span),
    }))?;
    let overlap = |a: &Param, b: &Param| a.keys.iter().any(|a| b.keys.iter().any(|b| a.path == b.path));
    match (1..params.len()).find(|&n| params[..n].iter().any(|earlier| overlap(earlier, &params[n]))) {
        Some(n) => Err(spans[n].refusal("names a key that an earlier --param names too; keep one")),
        None => Ok(params),
    }
}

fn in_use(scenario: &Scenario) -> Result<Vec<Span>, Error> {
    let groups = |knobs: &[(&str, &str)], section: &str| -> Vec<Vec<&KeyInfo>> {
        let set = scenario.keys().iter().filter(|key| key.in_effect && key.value.is_some());
        let matches = |path: String, end: &str| path.starts_with(section) && path.ends_with(end);
        let group = |knob: &(&str, &str)| set.clone().filter(|key| matches(key.path.to_string(), knob.0)).collect();
        knobs.iter().map(group).filter(|keys: &Vec<_>| !keys.is_empty()).collect()
    };
    let Some(groups) = [groups(KNOBS, ""), groups(SCORING, "scheduler.")].into_iter().find(|keys| !keys.is_empty())
    else {
        let advice = "name what to tune, as in --param KEY=LOW..HIGH";
        return Err(Error::new(format!("the scenario has no timeout, backoff, boost or scoring in use; {advice}")));
    };
    let apart = groups.iter().map(Vec::len).sum::<usize>() <= MOST;
    let names = groups.iter().flat_map(|keys| match apart {
        true => keys.iter().map(|key| spelling(scenario, &[key])).collect(),
        false => vec![spelling(scenario, keys)],
    });
    Ok(names.map(|key| Span { key, values: Values::Usual }).collect())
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
    let path = key.path.to_string();
    let known = KNOBS.iter().find(|(end, values)| path.ends_with(end) && !values.is_empty());
    let known = known.and_then(|(_, values)| format!("key={values}").parse::<Span>().ok()).map(|span| span.values);
    let now = key.value.as_deref().unwrap_or_default();
    let values = match (known, key.kind) {
        (Some(Values::Range(low, high)), _) => around(key, [&low, &high], 1),
        (Some(list), _) => Some(list),
        (None, KeyKind::Choice(words)) => Some(Values::List(words.iter().map(|word| plain(word)).collect())),
        (None, KeyKind::Flag) => Some(Values::List(vec![plain("false"), plain("true")])),
        (None, _) => around(key, [now, now], 10),
    };
    Span { key: span.key.clone(), values: values.unwrap_or(Values::Usual) }
}

/// From `ends` to `factor` times beyond the key's value, within what the key can hold.
fn around(key: &KeyInfo, ends: [&str; 2], factor: i128) -> Option<Values> {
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
    (low < high).then(|| Values::Range(amount.write(low), amount.write(high)))
}
