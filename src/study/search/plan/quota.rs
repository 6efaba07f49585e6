//! Quota grows with the nodes that a plan adds, since nodes that no queue may use would shorten no wait.
//!
//! Each resource's total grows by the same factor as the nodes that back it, and each queue keeps its share. Where
//! nodes are removed, quota stays as it is.

use super::pools::Planned;
use super::result::PlanResult;
use crate::api::{QuotaKey, SharedQuota};
use crate::base::quantity::Quantity;
use crate::base::text::some_of;
use crate::input::Scenario;
use crate::model::{Model, in_thousandths, quantity_of};
use crate::report::{Block, Cell, Section, Table};
use crate::sim::Simulation;
use crate::study::search::plain;
use serde_json::{Value as Json, json};

/// How many raised quotas the headline names.
const NAMED: usize = 4;
/// With quota for less than this share of today's nodes, more quota may do in place of more nodes.
const WELL_COVERED: f64 = 0.9;

/// A quota, and the nodes that back it.
pub struct Growth {
    quota: SharedQuota,
    /// Today's, with every autoscaled pool at its largest.
    capacity: i64,
    /// By planned pool, what one more node adds.
    per_node: Vec<f64>,
}

/// A written amount, and what it becomes.
pub struct Raise<'g> {
    pub quota: &'g SharedQuota,
    pub key: &'g QuotaKey,
    pub to: Quantity,
}

impl Growth {
    pub fn all(scenario: &Scenario, simulation: &Simulation, planned: &[Planned]) -> Vec<Self> {
        let today = &simulation.model;
        let quotas: Vec<SharedQuota> = simulation.controllers.iter().flat_map(|setup| setup.quotas()).collect();
        scenario.expect_quantities(quotas.iter().flat_map(|quota| &quota.keys).map(|key| &key.path));
        // A pool that is empty today is given a node, to see what such a node has.
        let empty: Vec<_> =
            planned.iter().filter(|own| own.today == 0 && !own.caps_spot && !quotas.is_empty()).collect();
        let fill = || empty.iter().try_fold(scenario.clone(), |all, own| all.with(&own.path, &plain("1")))?.build();
        let filled = if empty.is_empty() { None } else { fill().ok() };
        let model = filled.as_ref().map_or(today, |built| &built.simulation.model);
        let growth = |quota: SharedQuota| {
            let per_node = |planned: &Planned| {
                let pool = &model.pools[planned.pool];
                let sum: f64 = pool.nodes.iter().map(|&node| quota.on(&model.nodes[node as usize]) as f64).sum();
                if pool.autoscale.is_some() { 0.0 } else { sum / pool.nodes.len().max(1) as f64 }
            };
            let capacity = today.nodes.iter().map(|node| quota.on(node)).fold(0, i64::saturating_add);
            let per_node = planned.iter().map(per_node).collect();
            (quota.total() > 0 && !quota.is_unlimited(capacity)).then_some(Self { quota, capacity, per_node })
        };
        quotas.into_iter().filter_map(growth).collect()
    }

    /// What changes with these counts of the planned pools.
    pub fn raises(&self, planned: &[Planned], counts: &[usize]) -> Vec<Raise<'_>> {
        let more = planned.iter().zip(counts).map(|(planned, &count)| count as f64 - planned.today as f64);
        let added: f64 = more.zip(&self.per_node).map(|(nodes, each)| nodes * each).sum();
        let (quota, total) = (&self.quota, self.quota.total());
        let extra = if self.capacity > 0 { added * total as f64 / self.capacity as f64 } else { added - total as f64 };
        let step = step(&quota.resource, total);
        let parts: Vec<(i64, bool)> = quota.keys.iter().map(|key| (key.value, key.is_limit)).collect();
        let steps = apportion((extra / step as f64 + 1e-6).clamp(0.0, 1e15) as i64, &parts);
        let raised =
            |value: i64, steps: i64| quantity_of(&quota.resource, value.saturating_add(steps.saturating_mul(step)));
        let changed = quota.keys.iter().zip(steps).filter(|own| own.1 > 0);
        changed.map(|(key, steps)| Raise { quota, key, to: raised(key.value, steps) }).collect()
    }

    /// What the jobs ask for, against the quota. It tells which quota is likely to run out first.
    fn pressure(&self, model: &Model) -> f64 {
        let asked = model.classes.iter().map(|class| class.request(&self.quota.resource) as f64);
        asked.zip(model.jobs_by_class()).map(|(each, jobs)| each * jobs).sum::<f64>() / self.quota.total() as f64
    }
}

/// Quota is raised by whole cores, GPUs and other devices, and by whole GiB or MiB.
fn step(resource: &str, total: i64) -> i64 {
    match total {
        _ if in_thousandths(resource) => 1000,
        0x4_0000_0000.. => 1 << 30,
        0x100_0000.. => 1 << 20,
        _ => 1,
    }
}

/// Deals out steps in proportion to the values, so that more steps never give any part fewer (D'Hondt's method). A part
/// that is marked as a limit grows in the same proportion, and takes no steps from the others.
fn apportion(steps: i64, parts: &[(i64, bool)]) -> Vec<i64> {
    let shares = || (0..parts.len()).filter(|&index| !parts[index].1);
    let total: i128 = shares().map(|index| i128::from(parts[index].0)).sum();
    let floor = |part: &(i64, bool)| i64::try_from(i128::from(steps) * i128::from(part.0) / total).unwrap_or(i64::MAX);
    let mut dealt: Vec<i64> = parts.iter().map(floor).collect();
    for _ in shares().map(|index| dealt[index]).sum()..steps {
        let claim = |index: usize| parts[index].0 as f64 / (dealt[index] + 1) as f64;
        let Some(next) = shares().rev().max_by(|&one, &other| claim(one).total_cmp(&claim(other))) else { break };
        dealt[next] += 1;
    }
    dealt
}

impl Raise<'_> {
    fn today(&self) -> Quantity {
        quantity_of(&self.quota.resource, self.key.value)
    }

    pub fn json(&self) -> Json {
        json!({
            "key": self.key.path.to_string(),
            "owner": self.key.owner,
            "flavor": self.quota.flavor,
            "resource": self.quota.resource,
            "from": self.today().to_string(),
            "to": self.to.to_string(),
        })
    }
}

impl PlanResult<'_> {
    /// What the answer does to quota, for the headline.
    pub fn about_quota(&self, best: &[usize]) -> Vec<String> {
        let (model, raises) = (self.plan.model(), self.plan.raises(best));
        let grown = self.plan.growths.iter().filter(|growth| !growth.raises(&self.plan.planned, best).is_empty());
        let Some(tightest) = grown.max_by(|one, other| one.pressure(model).total_cmp(&other.pressure(model))) else {
            return Vec::new();
        };
        let (resource, own) = (&tightest.quota.resource, tightest.raises(&self.plan.planned, best));
        let shares = own.iter().filter(|raise| !raise.key.is_limit);
        let named: Vec<String> =
            shares.map(|raise| format!("{} from {} to {}", raise.key.owner, raise.today(), raise.to)).collect();
        let rest = if raises.len() > named.len().min(NAMED) { "; the table has every change" } else { "" };
        let mut sentences = vec![format!(
            "The quota grows with the nodes, so raise that of {resource} for {}{rest}.",
            some_of(&named, NAMED)
        )];
        let present = model.nodes.iter().filter(|node| !node.spare && !node.traits.cordoned);
        let covered = tightest.quota.total() as f64 / present.map(|node| tightest.quota.on(node) as f64).sum::<f64>();
        if covered < WELL_COVERED {
            sentences.push(format!(
                "Today's quota covers only {:.0}% of the nodes' {resource}, so first try more quota with no more nodes.",
                100.0 * covered
            ));
        }
        sentences
    }

    /// It has no blocks if no answer raises any quota.
    pub fn quota_table(&self) -> Section {
        let names_level = self.levels.len() > 1;
        let mut rows = Vec::new();
        for point in self.levels.iter().map(|level| &level.best.point) {
            for raise in self.plan.raises(point) {
                let Raise { quota, key, to } = &raise;
                let texts = [&*key.owner, &quota.flavor, &quota.resource, key.name].map(Cell::text);
                let amounts = [raise.today(), *to].map(|amount| Cell::text(amount.to_string()));
                let level = names_level.then(|| Cell::text(self.name(point)));
                rows.push(level.into_iter().chain(texts).chain(amounts).collect());
            }
        }
        let columns =
            names_level.then_some("with").into_iter().chain(["queue", "flavor", "resource", "key", "now", "then"]);
        let table = (!rows.is_empty()).then(|| Block::Table(Table::new(columns, rows)));
        Section::new("The quota that goes with these nodes", table).everywhere()
    }
}

#[cfg(test)]
mod tests {
    use super::apportion;

    #[test]
    fn steps_are_dealt_in_proportion_and_none_is_taken_back() {
        let parts = [(48, false), (48, false), (32, false), (0, false), (24, true)];
        assert_eq!(apportion(8, &parts), [3, 3, 2, 0, 1]);
        assert_eq!(apportion(1, &parts), [1, 0, 0, 0, 0]);
        for steps in 0..200 {
            let (fewer, more) = (apportion(steps, &parts), apportion(steps + 1, &parts));
            assert_eq!(fewer[..4].iter().sum::<i64>(), steps);
            assert!(fewer.iter().zip(&more).all(|(fewer, more)| fewer <= more));
        }
    }
}
