//! The VerticalPodAutoscaler's admission controller (kubernetes/autoscaler 55c37cd5eb): it gives a new pod the
//! recommendation that the object was saved with, and its `startupBoost` on top.

use super::settings::Settings;
use super::size::{Form, Size};
use super::{Boost, Condition, Timer};
use crate::base::time::{SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, POSITIVE, Quantity, Text};
use crate::model::{Container, PodSet};

const MODES: Choice = Choice(&["Off", "Initial", "Recreate", "InPlaceOrRecreate", "InPlace", "Auto"]);

#[derive(Clone, Copy)]
enum Raise {
    Factor(i64),
    /// Thousandths of a core.
    By(i64),
}

#[derive(Clone)]
struct StartupBoost<'a> {
    raise: Raise,
    size: Size<'a>,
    /// From when the pod is Ready.
    duration: Time,
}

impl<'a> StartupBoost<'a> {
    fn read(holder: &Field<'a>) -> Option<Self> {
        let cpu = Some(holder.at("startupBoost.cpu")).filter(Field::exists)?;
        cpu.ignoring_others(&["type", "factor", "quantity", "durationSeconds"]);
        let (raise, other) = match cpu.get("type").or(Choice(&["Factor", "Quantity"]), "Factor") {
            "Factor" => (Raise::Factor(cpu.get("factor").need(POSITIVE)), "quantity"),
            _ => (Raise::By(cpu.get("quantity").need(Quantity).milli().max(0)), "factor"),
        };
        if cpu.unlisted().get(other).exists() {
            cpu.get(other).invalid("does not go with this `type`; remove it, or change the type");
        }
        let size = match raise {
            Raise::Factor(_) => Size { field: cpu.get("factor"), form: Form::Factor },
            Raise::By(_) => Size { field: cpu.get("quantity"), form: Form::AddedCores },
        };
        Some(Self { raise, size, duration: cpu.get("durationSeconds").or(COUNT, 0) as Time * SECOND })
    }
}

/// One VerticalPodAutoscaler.
pub struct Vertical<'a> {
    object: Field<'a>,
    /// Whether it sets requests, and does not only recommend them.
    updates: bool,
    boost: Option<StartupBoost<'a>>,
}

impl<'a> Vertical<'a> {
    pub fn read(object: Field<'a>) -> Self {
        let updates = object.at("spec.updatePolicy.updateMode").or(MODES, "Recreate") != "Off";
        Self { updates, boost: StartupBoost::read(&object.get("spec")), object }
    }

    /// The item of a list that is about a container, or else about all.
    fn item_for(&self, list: &'static str, container: &str) -> Option<Field<'a>> {
        let items = self.object.at(list).items();
        let named = |name: &str| items.iter().find(|item| item.get("containerName").opt(Text).as_deref() == Some(name));
        named(container).or_else(|| named("*")).cloned()
    }

    pub fn mutate(&self, set: &mut PodSet, settings: &Settings) -> Option<(Boost, Option<Size<'a>>)> {
        let (mut raised, mut boosted, mut longest, mut size) = (Vec::new(), 0, 0, None);
        let main = set.spec.main_container().map(|main| main.name.clone());
        for container in &mut set.spec.containers {
            let policy = self.item_for("spec.resourcePolicy.containerPolicies", &container.name);
            let says =
                |key, words, word| policy.as_ref().is_some_and(|it| it.get(key).opt(Choice(words)) == Some(word));
            if says("mode", &["Auto", "Off"], "Off") {
                raised.push(container.clone());
                continue;
            }
            let keeps_limits = says("controlledValues", &["RequestsAndLimits", "RequestsOnly"], "RequestsOnly");
            if self.updates {
                self.apply_recommendation(container, keeps_limits);
            }
            let mut copy = container.clone();
            if let Some(boost) = policy.as_ref().and_then(StartupBoost::read).or_else(|| self.boost.clone()) {
                raise(&mut copy, boost.raise, settings.most_boosted_cpu, keeps_limits);
                boosted += u32::from(copy != *container);
                longest = longest.max(boost.duration);
                size = size.or((main.as_ref() == Some(&container.name)).then_some(boost.size));
            }
            raised.push(copy);
        }
        let timer = Timer { from: Condition::Ready, duration: longest, check_interval: settings.updater_interval };
        set.created_with = (boosted > 0).then_some(raised);
        (boosted > 0).then_some((Boost { containers: boosted, timer: Some(timer), until: None }, size))
    }

    fn apply_recommendation(&self, container: &mut Container, keeps_limits: bool) {
        let mode = self.object.at("spec.updatePolicy.updateMode");
        let Some(saved) = self.item_for("status.recommendation.containerRecommendations", &container.name) else {
            let message = "lets the VerticalPodAutoscaler set requests, and its recommender is not simulated; save the \
                object from your cluster with its `status`, or write \"Off\". The pods keep the requests of their manifest";
            return mode.unsimulated(self.object.kind(), message);
        };
        mode.warn(
            "assumed",
            "lets the VerticalPodAutoscaler set requests; the recommendation in its status holds throughout",
        );
        for resource in ["cpu", "memory"] {
            if let Some(target) = saved.get("target").get(resource).opt(Quantity) {
                let amount = if resource == "cpu" { target.milli() } else { target.units() };
                set_request(container, resource, amount.max(0), keeps_limits);
            }
        }
    }
}

/// A limit keeps its ratio to the request, or with `keeps_limits` stays and caps it.
fn set_request(container: &mut Container, resource: &str, mut amount: i64, keeps_limits: bool) {
    let before = container.requests.get(resource).copied().unwrap_or(0);
    match container.limits.get_mut(resource).filter(|limit| **limit > 0) {
        Some(limit) if keeps_limits => amount = amount.min(*limit),
        Some(limit) if before > 0 => {
            *limit = i64::try_from(i128::from(*limit) * i128::from(amount) / i128::from(before)).unwrap_or(i64::MAX)
        }
        Some(limit) => *limit = amount,
        None => {}
    }
    container.requests.insert(resource.into(), amount);
}

fn raise(container: &mut Container, raise: Raise, most: i64, keeps_limits: bool) {
    let request = container.requests.get("cpu").copied().unwrap_or(0);
    let mut raised = match raise {
        Raise::Factor(factor) => request.saturating_mul(factor).min(most),
        Raise::By(more) => request.saturating_add(more).min(most),
    };
    // Just below the limit, so that the pod's QoS class stays as it is.
    if let Some(limit) = container.limits.get("cpu").filter(|&&limit| keeps_limits && limit > 0 && raised > limit) {
        raised = limit - 1;
    }
    if raised > request {
        set_request(container, "cpu", raised, keeps_limits);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_keeps_its_ratio_unless_only_requests_are_controlled() {
        for (by, most, keeps_limits, expected) in [
            (Raise::Factor(3), i64::MAX, false, [1500, 3000]),
            (Raise::By(2000), i64::MAX, false, [2500, 5000]),
            (Raise::Factor(10), 2000, false, [2000, 4000]),
            (Raise::Factor(3), i64::MAX, true, [999, 1000]),
            (Raise::By(200), i64::MAX, true, [700, 1000]),
            (Raise::Factor(1), i64::MAX, false, [500, 1000]),
        ] {
            let [requests, limits] = [500, 1000].map(|cpu| [("cpu".to_string(), cpu)].into());
            let mut container = Container { requests, limits, ..Container::default() };
            raise(&mut container, by, most, keeps_limits);
            assert_eq!([container.requests["cpu"], container.limits["cpu"]], expected);
        }
    }
}
