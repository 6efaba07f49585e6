//! What the jobs of each class ask of their queue, and which flavors can give it.

use super::config::Config;
use super::members::Member;
use super::queues::{ClusterQueue, Flavor, Queues, ResourceGroup};
use super::topology::{Compactness, Wish};
use crate::api::Ask;
use crate::doc::Field;
use crate::model::{Class, PodSet, Route, Selector};
use crate::policy::quota::Charge;
use smallvec::SmallVec;

/// The most ways in which one pod set can take a flavor from each resource group.
const MOST_ROUTES: usize = 100_000;

#[derive(Default)]
pub struct Demand {
    pub queue: usize,
    pub sets: Vec<SetDemand>,
    /// Its place among the lines of [`super::waiting::Lines`].
    pub line: u32,
    /// Some of its pods can succeed before the job ends, and their quota is then given back.
    pub can_shrink: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct SetDemand {
    pub count: u32,
    /// Less than `count` under partial admission.
    pub min_count: u32,
    pub needs: Vec<Need>,
}

/// What a pod set takes from one resource group.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Need {
    pub group: usize,
    /// For each pod, by the group's resources.
    pub each: SmallVec<[i64; 3]>,
    /// The flavors that suit the pods, in order.
    pub choices: Vec<FlavorChoice>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FlavorChoice {
    /// Its place in the resource group.
    pub offer: usize,
    /// How close together the pods must be, if the flavor has a topology.
    pub compactness: Option<Compactness>,
}

impl Need {
    /// What this many pods cost in one of the group's offers.
    #[inline]
    pub fn costs<'n>(&'n self, columns: &'n [usize], count: u32) -> impl Iterator<Item = (usize, i64)> + 'n {
        let amounts = self.each.iter().map(move |each| each.saturating_mul(count.into()).min(1 << 58));
        columns.iter().copied().zip(amounts).filter(|cost| cost.1 > 0)
    }
}

impl SetDemand {
    /// The route of the set's pods, from the index of a choice for each need.
    pub fn route(&self, picks: &[u32]) -> u32 {
        self.needs.iter().zip(picks).fold(0, |route, (need, pick)| route * need.choices.len() as u32 + pick)
    }

    /// The flavor that a route has for each need, from the last need to the first.
    pub fn choices(&self, route: u32) -> impl Iterator<Item = (&Need, &FlavorChoice)> {
        self.needs.iter().rev().scan(route as usize, |rest, need| {
            let pick = rest.checked_rem(need.choices.len())?;
            *rest /= need.choices.len();
            Some((need, &need.choices[pick]))
        })
    }
}

/// Adds a cost to a charge, which keeps one entry for each column.
#[inline]
pub fn add_cost(charge: &mut Charge, (column, amount): (usize, i64)) {
    match charge.iter_mut().find(|cost| cost.0 == column) {
        Some(cost) => cost.1 = (cost.1 + amount).min(1 << 58),
        None => charge.push((column, amount)),
    }
}

impl Demand {
    /// Also gives the class's pod sets their routes. With an error, which says why, its jobs are never admitted.
    pub fn of(
        class: &mut Class,
        member: &Member,
        field: &Field,
        queues: &Queues,
        config: &Config,
    ) -> (Self, Option<String>) {
        let Ok(index) = member.queue else { return (Self::default(), None) };
        let (queue, mut demand, mut fault) = (&queues.all[index], Self { queue: index, ..Self::default() }, None);
        for (number, set) in class.sets.iter_mut().enumerate() {
            let count = member.replicas.as_ref().map_or(set.count, |replicas| replicas.pods[number]);
            let wish = Wish::read(set, field).filter(|_| config.gates.topology);
            let needs = needs(set, wish.as_ref(), queue, queues, config);
            let own = SetDemand { count, min_count: member.min_parallelism.unwrap_or(count).min(count), needs };
            if own.min_count < count && member.keeps_completions {
                set.management.completions.get_or_insert(count);
            }
            demand.can_shrink |= set.management.completions.is_some() || set.management.runs_first.is_some();
            fault = fault.or_else(|| own.fault(set, wish.is_some(), index, queues, config));
            if own.needs.iter().map(|need| need.choices.len()).fold(1, usize::saturating_mul) > MOST_ROUTES {
                field.invalid(format!("has more than {MOST_ROUTES} ways to pick flavors; narrow its node selector"));
            } else if !queues.implied {
                set.routes = routes(&own, queue, queues);
            }
            demand.sets.push(own);
        }
        (demand, fault)
    }

    /// What a job of its `class` takes of a column, if it can be admitted with that flavor.
    pub fn ask(&self, class: usize, column: usize, queues: &Queues) -> Option<Ask> {
        let mut ask = Ask { class, amount: 0, flavors: 1 };
        for (set, need) in self.sets.iter().flat_map(|set| set.needs.iter().map(move |need| (set, need))) {
            let offers = &queues.all[self.queue].groups[need.group].offers;
            let mut costs = need.choices.iter().flat_map(|choice| need.costs(&offers[choice.offer].columns, set.count));
            if let Some((_, amount)) = costs.find(|cost| cost.0 == column) {
                ask.amount = ask.amount.saturating_add(amount);
                ask.flavors = ask.flavors.max(need.choices.len());
            }
        }
        (ask.amount > 0).then_some(ask)
    }
}

impl SetDemand {
    fn fault(&self, set: &PodSet, has_wish: bool, index: usize, queues: &Queues, config: &Config) -> Option<String> {
        let groups = &queues.all[index].groups;
        let is_covered = |name: &str| groups.iter().flat_map(|group| &group.resources).any(|covered| covered == name);
        let uncovered = set.spec.resource_names().find(|name| counts(name, config) && !is_covered(name));
        if let Some(resource) = uncovered.filter(|_| !config.ignores_uncovered) {
            return Some(format!("no resource group covers {resource}"));
        }
        let need = self.needs.iter().find(|need| need.choices.is_empty())?;
        let rules = if has_wish {
            "has the topology that its pods ask for, and agrees with their"
        } else {
            "agrees with its pods'"
        };
        Some(format!("no flavor of {} {rules} selectors and tolerations", groups[need.group].resources.join(", ")))
    }
}

fn counts(resource: &str, config: &Config) -> bool {
    !config.excluded_prefixes.iter().any(|prefix| resource.starts_with(prefix))
}

fn needs(set: &PodSet, wish: Option<&Wish>, queue: &ClusterQueue, queues: &Queues, config: &Config) -> Vec<Need> {
    let mut offers = queue.groups.iter().flat_map(|group| &group.offers);
    let all_have_topology = offers.all(|offer| queues.flavors[offer.flavor].layout.is_some());
    let wish = wish.or(all_have_topology.then_some(&Wish::Unconstrained));
    let choice = |offer: usize, flavor: &Flavor, only_counts_pods: bool| {
        let compactness = match (wish, &flavor.layout) {
            (Some(wish), Some(layout)) => Some(wish.within(layout)?),
            (None, None) => None,
            (Some(_), None) if only_counts_pods => None,
            _ => return None,
        };
        suits(flavor, set).then_some(FlavorChoice { offer, compactness })
    };
    let need = |(index, group): (usize, &ResourceGroup)| {
        let declared = |name: &String| set.spec.request(name) - set.undeclared.get(name).unwrap_or(&0);
        let each = |name: &String| if name == "pods" { 1 } else { declared(name) * i64::from(counts(name, config)) };
        let each: SmallVec<_> = group.resources.iter().map(each).collect();
        let only_counts_pods = group.resources.iter().all(|name| declared(name) == 0);
        let flavors = group.offers.iter().map(|offer| &queues.flavors[offer.flavor]).enumerate();
        let choices = flavors.filter_map(|(offer, flavor)| choice(offer, flavor, only_counts_pods));
        each.iter().any(|&amount| amount > 0).then(|| Need { group: index, each, choices: choices.collect() })
    };
    queue.groups.iter().enumerate().filter_map(need).collect()
}

/// The pod's rules are held against a flavor only for the label keys that this flavor has.
fn suits(flavor: &Flavor, set: &PodSet) -> bool {
    let rules = &set.spec.rules;
    let holds = |selector: &Selector| {
        selector.0.iter().all(|rule| flavor.labels.get(&rule.key).is_none_or(|value| rule.holds(Some(value))))
    };
    let tolerated = |taint| rules.tolerates(taint) || flavor.tolerations.iter().any(|own| own.tolerates(taint));
    holds(&rules.selector)
        && (rules.required.is_empty() || rules.required.iter().any(holds))
        && flavor.taints.iter().filter(|taint| taint.forbids()).all(tolerated)
}

/// Each way to take one flavor for every need, in the order of [`SetDemand::route`].
fn routes(set: &SetDemand, queue: &ClusterQueue, queues: &Queues) -> Vec<Route> {
    set.needs.iter().fold(vec![Route::default()], |routes, need| {
        let extend = |route: &Route, choice: &FlavorChoice| {
            let flavor = &queues.flavors[queue.groups[need.group].offers[choice.offer].flavor];
            let mut route = route.clone();
            route.names.push(flavor.name.clone());
            route.labels.extend(flavor.labels.clone());
            route.tolerations.extend_from_slice(&flavor.tolerations);
            route
        };
        routes.iter().flat_map(|route| need.choices.iter().map(|choice| extend(route, choice))).collect()
    })
}
