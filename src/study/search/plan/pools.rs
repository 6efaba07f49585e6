//! The pools whose counts are planned, and the counts to try for each.

use super::cheapest::Costs;
use crate::base::limits::NODES;
use crate::doc::{Error, KeyInfo};
use crate::input::Scenario;
use crate::model::Pool;
use crate::study::search::span::{Span, Values};
use crate::study::search::subject::steps;

pub struct Planned {
    /// As the user wrote it.
    pub key: String,
    pub path: String,
    /// Among the model's pools.
    pub pool: usize,
    /// Rising.
    pub counts: Vec<usize>,
}

/// With no spans, every pool that is not autoscaled. `load` is the highest to plan for, as a multiple of today's.
pub fn planned(scenario: &Scenario, pools: &[Pool], spans: &[Span], load: f64) -> Result<Vec<Planned>, Error> {
    let fixed = pools.iter().filter(|pool| pool.autoscale.is_none());
    let all: Vec<Span> =
        fixed.map(|pool| Span { key: format!("cluster.pools.{}.count", pool.name), values: Values::Usual }).collect();
    let (spans, given) = if spans.is_empty() { (&all[..], false) } else { (spans, true) };
    if spans.is_empty() {
        return Err(Error::new(
            "every pool is autoscaled; to plan the least count of one, write --param POOL.count=0..16",
        ));
    }
    let mut planned: Vec<Planned> = Vec::new();
    for span in spans {
        for key in scenario.find(&span.key)? {
            let pool = pool_of(&key, pools).ok_or_else(|| {
                span.refusal(format!(
                    "is not the count of a pool; write one such as {}.count, or use `tune`",
                    pools[0].name
                ))
            })?;
            if planned.iter().any(|other| other.pool == pool) {
                return Err(span.refusal("names a pool that an earlier --param names too; keep one"));
            }
            let ample = (4.0 * load * f64::from(pools[pool].count)).ceil().clamp(16.0, NODES.get() as f64) as usize;
            let counts = counts(span, usize::from(pools.len() == 1), ample)?;
            let named = given && !span.key.starts_with("*.");
            let name = if named { span.key.clone() } else { format!("{}.count", pools[pool].name) };
            planned.push(Planned { key: name, path: key.path.to_string(), pool, counts });
        }
    }
    Ok(planned)
}

fn pool_of(key: &KeyInfo, pools: &[Pool]) -> Option<usize> {
    match &steps(key)[..] {
        [cluster, kind, name, count] if [cluster, kind, count] == ["cluster", "pools", "count"] => {
            pools.iter().position(|pool| pool.name == *name)
        }
        _ => None,
    }
}

fn counts(span: &Span, least: usize, ample: usize) -> Result<Vec<usize>, Error> {
    let read = |text: &str| match text.parse::<u64>() {
        Ok(count) if count > NODES.get() => Err(span.refusal(format!("{count} is {}", NODES.refusal()))),
        Ok(count) => Ok(count as usize),
        Err(_) => Err(span.refusal("takes whole numbers of nodes, such as 1..200 or 8,16,32")),
    };
    let mut counts: Vec<usize> = match &span.values {
        Values::Usual => (least..=ample).collect(),
        Values::Range(low, high) if read(low)? > read(high)? => return Err(span.empty_range(low, high)),
        Values::Range(low, high) => (read(low)?..=read(high)?).collect(),
        Values::List(values) => {
            values.iter().map(|value| read(value.text().unwrap_or_default())).collect::<Result<_, _>>()?
        }
    };
    counts.sort_unstable();
    counts.dedup();
    Ok(counts)
}

/// A node with no price counts for next to nothing, so that the fewest of those are taken too.
pub fn costs(planned: &[Planned], pools: &[Pool]) -> Costs {
    let dearest = planned.iter().map(|planned| pools[planned.pool].cost_per_hour).fold(0.0, f64::max);
    let least = if dearest > 0.0 { dearest * 1e-6 } else { 1.0 };
    let costs = |planned: &Planned| {
        planned.counts.iter().map(|&count| count as f64 * pools[planned.pool].cost_per_hour.max(least)).collect()
    };
    Costs(planned.iter().map(costs).collect())
}
