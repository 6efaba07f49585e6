//! The objects by which the API server changes or refuses a pod, or its eviction.

use super::{Amounts, Container, PodSpec, Selector, SelectorRequirement, quantity_of};
use crate::base::text::quoted;

#[derive(Clone, Debug, Default)]
pub struct Policies {
    pub limit_ranges: Vec<LimitRange>,
    pub quotas: Vec<Quota>,
    pub budgets: Vec<DisruptionBudget>,
    /// By name, the labels of the Namespaces that are among the files.
    pub namespaces: std::collections::BTreeMap<String, super::Labels>,
    /// Whether the ExtendedResourceToleration plugin is on.
    pub tolerates_extended_resources: bool,
    /// The objects are of several namespaces, so a pod that has none is taken to be in `default`.
    pub span_namespaces: bool,
}

/// One item of a LimitRange.
#[derive(Clone, Debug, Default)]
pub struct LimitRange {
    pub name: String,
    pub namespace: Option<String>,
    /// It bounds a pod's totals. Otherwise it is about each container.
    pub is_of_pods: bool,
    pub default_requests: Amounts,
    pub default_limits: Amounts,
    pub min: Amounts,
    pub max: Amounts,
    /// The most that a limit may be, as a multiple of its request.
    pub max_ratios: Vec<(String, f64)>,
}

/// One entry of a ResourceQuota's `hard`.
#[derive(Clone, Debug)]
pub struct Quota {
    pub name: String,
    pub namespace: Option<String>,
    /// As it is written, such as `requests.cpu`.
    pub key: String,
    pub counts: Counted,
    pub hard: i64,
    /// Each has the name of a scope as its key.
    pub scopes: Vec<SelectorRequirement>,
}

/// What a quota adds up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Counted {
    Pods,
    Requests(String),
    Limits(String),
    /// Devices that are asked for through claims.
    Claims(String),
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug)]
pub struct DisruptionBudget {
    pub name: String,
    pub namespace: Option<String>,
    pub selector: Selector,
    pub bound: Bound,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub lets_unready_go: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    MinAvailable(Portion),
    MaxUnavailable(Portion),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portion {
    Pods(u32),
    Percent(u32),
}

impl Portion {
    /// A percentage rounds up.
    fn of(self, pods: u32) -> u32 {
        match self {
            Self::Pods(count) => count,
            Self::Percent(percent) => (u64::from(pods) * u64::from(percent)).div_ceil(100) as u32,
        }
    }
}

impl Bound {
    /// How many of the pods that their owners want must stay Ready.
    pub fn desired(self, expected: u32) -> u32 {
        match self {
            Self::MinAvailable(portion) => portion.of(expected),
            Self::MaxUnavailable(portion) => expected.saturating_sub(portion.of(expected)),
        }
    }

    /// Whether it can be worked out only from the `replicas` of the pods' owners.
    pub fn needs_scale(self) -> bool {
        !matches!(self, Self::MinAvailable(Portion::Pods(_)))
    }
}

/// What the API server makes of one shape of pod.
#[derive(Clone, Debug, Default)]
pub struct Admission {
    /// Why it refuses every such pod, if it does.
    pub refusal: Option<String>,
    /// What the pod takes of each quota, by the quota's place among the policies.
    pub charges: Vec<(usize, i64)>,
}

impl Policies {
    fn covers(&self, namespace: &Option<String>, pod: &PodSpec) -> bool {
        match (namespace, &pod.namespace) {
            (Some(namespace), None) if self.span_namespaces => namespace == "default",
            _ => pod.in_namespace(namespace.as_deref()),
        }
    }

    /// Fills in the requests and limits that a pod's containers leave out.
    pub fn apply_defaults(&self, pod: &mut PodSpec) {
        for range in &self.limit_ranges {
            if range.is_of_pods || !self.covers(&range.namespace, pod) {
                continue;
            }
            for Container { requests, limits, .. } in pod.containers.iter_mut().chain(&mut pod.init_containers) {
                for (own, defaults) in [(requests, &range.default_requests), (limits, &range.default_limits)] {
                    defaults.iter().for_each(|(name, &amount)| _ = own.entry(name.clone()).or_insert(amount));
                }
            }
        }
    }

    /// The places of the budgets that select a pod.
    pub fn budgets_of(&self, pod: &PodSpec) -> impl Iterator<Item = u32> {
        let selects =
            |budget: &DisruptionBudget| self.covers(&budget.namespace, pod) && budget.selector.matches(&pod.labels);
        (0..).zip(&self.budgets).filter(move |(_, budget)| selects(budget)).map(|(place, _)| place)
    }

    pub fn admission(&self, pod: &PodSpec) -> Admission {
        let applies = |(_, quota): &(usize, &Quota)| self.covers(&quota.namespace, pod) && quota.has_in_scope(pod);
        let quotas: Vec<_> = self.quotas.iter().enumerate().filter(applies).collect();
        let mut ranges = self.limit_ranges.iter().filter(|range| self.covers(&range.namespace, pod));
        let refusal = ranges.find_map(|range| range.refusal(pod));
        let charges = quotas.iter().map(|&(place, quota)| (place, quota.charge(pod)));
        Admission {
            refusal: refusal.or_else(|| quotas.iter().find_map(|(_, quota)| quota.refusal(pod))),
            charges: charges.filter(|&(_, amount)| amount > 0).collect(),
        }
    }
}

impl LimitRange {
    fn refusal(&self, pod: &PodSpec) -> Option<String> {
        let bounded = self.min.keys().chain(self.max.keys()).chain(self.default_limits.keys());
        let fault = bounded.chain(self.max_ratios.iter().map(|ratio| &ratio.0)).find_map(|resource| {
            if self.is_of_pods {
                let given = |amount: i64| (amount > 0).then_some(amount);
                return self.fault(resource, given(pod.request(resource)), given(pod.limit(resource)));
            }
            pod.all_containers().find_map(|Container { requests, limits, .. }| {
                self.fault(resource, requests.get(resource).copied(), limits.get(resource).copied())
            })
        });
        Some(format!("the LimitRange {} {}", quoted(&self.name), fault?))
    }

    fn fault(&self, resource: &str, request: Option<i64>, limit: Option<i64>) -> Option<String> {
        let show = |amount: i64| quantity_of(resource, amount);
        let ratio = self.max_ratios.iter().find(|ratio| ratio.0 == resource).map(|ratio| ratio.1);
        let keeps_ratio = |ratio: f64| {
            request.zip(limit).is_some_and(|(request, limit)| limit > 0 && limit as f64 <= ratio * request as f64)
        };
        if let Some(&min) = self.min.get(resource).filter(|&&min| request.is_none_or(|request| request < min)) {
            Some(format!("wants a {resource} request of at least {}", show(min)))
        } else if let Some(&max) = self.max.get(resource).filter(|&&max| limit.is_none_or(|limit| limit > max)) {
            Some(format!("wants a {resource} limit of at most {}", show(max)))
        } else if let Some(ratio) = ratio.filter(|&ratio| !keeps_ratio(ratio)) {
            Some(format!("wants a {resource} limit of at most {ratio} times the request"))
        } else {
            let default = self.default_limits.get(resource).copied().filter(|&default| limit == Some(default));
            let too_low = default.filter(|&default| request > Some(default))?;
            Some(format!("gives it a {resource} limit of {}, which is below its request", show(too_low)))
        }
    }
}

impl Quota {
    fn has_in_scope(&self, pod: &PodSpec) -> bool {
        let asks = |amounts: &Amounts| ["cpu", "memory"].iter().any(|&name| amounts.get(name) > Some(&0));
        let is_best_effort =
            || !asks(&pod.own_requests) && !pod.all_containers().any(|own| asks(&own.requests) || asks(&own.limits));
        self.scopes.iter().all(|scope| match &*scope.key {
            "PriorityClass" => scope.holds(Some(&*pod.priority_class).filter(|name| !name.is_empty())),
            "BestEffort" => is_best_effort(),
            "NotBestEffort" => !is_best_effort(),
            "Terminating" => pod.is_terminating,
            "NotTerminating" => !pod.is_terminating,
            "CrossNamespacePodAffinity" => {
                pod.terms.iter().any(|term| term.namespaces.as_ref().is_none_or(|listed| !listed.is_empty()))
            }
            _ => false,
        })
    }

    fn charge(&self, pod: &PodSpec) -> i64 {
        let claimed = |resource: &str| pod.claimed.get(resource).copied().unwrap_or(0);
        match &self.counts {
            Counted::Pods => 1,
            Counted::Requests(resource) => pod.request(resource) - claimed(resource),
            Counted::Limits(resource) => pod.limit(resource),
            Counted::Claims(resource) => claimed(resource),
        }
    }

    fn refusal(&self, pod: &PodSpec) -> Option<String> {
        // Under a quota of CPU or memory, every container must state it, unless the pod does.
        let is_unstated = |resource: &str, own: &Amounts, of: fn(&Container) -> &Amounts| {
            matches!(resource, "cpu" | "memory")
                && !own.contains_key(resource)
                && pod.all_containers().any(|container| !of(container).contains_key(resource))
        };
        let unstated = match &self.counts {
            Counted::Requests(resource) => is_unstated(resource, &pod.own_requests, |container| &container.requests),
            Counted::Limits(resource) => is_unstated(resource, &pod.own_limits, |container| &container.limits),
            Counted::Pods | Counted::Claims(_) => false,
        };
        match unstated {
            true => {
                Some(format!("the ResourceQuota {} wants every container to state {}", quoted(&self.name), self.key))
            }
            false => (self.charge(pod) > self.hard).then(|| self.to_string()),
        }
    }
}

impl std::fmt::Display for Quota {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let resource = match &self.counts {
            Counted::Pods => "pods",
            Counted::Requests(resource) | Counted::Limits(resource) | Counted::Claims(resource) => resource,
        };
        let hard = quantity_of(resource, self.hard);
        write!(out, "the ResourceQuota {} holds {} to {hard}", quoted(&self.name), self.key)
    }
}
