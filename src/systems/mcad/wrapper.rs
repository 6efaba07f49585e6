//! What an AppWrapper v1beta1 asks of MCAD.

use super::Behavior;
use crate::api::Context;
use crate::base::quantity::Quantity;
use crate::base::time::{NEVER, SECOND, Time, doubled};
use crate::doc::Field;
use crate::doc::format::{COUNT, INT32, Text};
use crate::model::{GPU_NAME, Model, PodSet, Selector};
use crate::read::amounts;

/// The three resources that MCAD counts, in the order of a model's.
const COUNTED: [&str; 3] = ["cpu", "memory", GPU_NAME];
const LABEL: &str = "appwrapper.mcad.ibm.com";
/// The keys of `requeuing` that the shipped controller lacks.
pub const REWRITE_KEYS: [&str; 2] = ["pauseTimeInSeconds", "forceDeletionTimeInSeconds"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Growth {
    None,
    Linear,
    Exponential,
}

pub struct Wrapper {
    behavior: Behavior,
    pub priority: i64,
    /// What it declares, whatever its pods really ask for.
    pub demand: [i64; 3],
    /// 0 if it is never checked.
    pub min_available: u32,
    /// The controller cannot find enough of its pods.
    pub blind: bool,
    time: Time,
    initial: Time,
    growth: Growth,
    cap: Time,
    used_requeues: u32,
    most_requeues: u32,
    pub pause: Time,
    /// 0 if pods are never forced.
    pub force_after: Time,
    pub limit: Option<Time>,
}

impl Wrapper {
    pub fn read(object: &Field, behavior: Behavior, context: &mut Context, workload: usize) -> Self {
        let (scheduling, requeuing) = (object.at("spec.schedulingSpec"), object.at("spec.schedulingSpec.requeuing"));
        object.get("spec").ignoring_others(&[
            "priority",
            "priorityslope",
            "resources",
            "schedulingSpec",
            "service",
            "selector",
        ]);
        scheduling.ignoring_others(&[
            "minAvailable",
            "nodeSelector",
            "requeuing",
            "dispatchDuration",
            "clusterScheduling",
            "dispatchingWindow",
        ]);
        requeuing.ignoring_others(&[
            "timeInSeconds",
            "initialTimeInSeconds",
            "growthType",
            "maxTimeInSeconds",
            "numRequeuings",
            "maxNumRequeuings",
            "pauseTimeInSeconds",
            "forceDeletionTimeInSeconds",
        ]);
        let (shipped, rewrite) = (behavior == Behavior::Shipped, behavior == Behavior::Rewrite);
        // The defaults live in the resource definition, so they reach only a block that is there.
        let defaulted = requeuing.exists() || !shipped;
        let seconds = |field: Field, default| field.or(INT32, default).max(0) as Time * SECOND;
        let growth = match &*requeuing.get("growthType").or(Text, if defaulted { "exponential" } else { "none" }.into())
        {
            "exponential" if !rewrite => Growth::Exponential,
            "linear" if !rewrite => Growth::Linear,
            _ => Growth::None,
        };
        // Where no behavior is named, setting one of these would change the controller along with the value.
        let is_inferred = !context.controllers.at("mcad.behavior").exists();
        let of_rewrite = if shipped && is_inferred { requeuing.unlisted() } else { requeuing.clone() };
        let written_min = scheduling.get("minAvailable").or(INT32, 0);
        let min_available = (if rewrite && written_min == 0 { 1 } else { written_min.max(0) }) as u32;
        let limit = seconds(scheduling.at("dispatchDuration.limit"), 0);
        let items = object.at("spec.resources.GenericItems").items();
        let wrapper = Self {
            behavior,
            priority: context.workloads[workload]
                .field
                .get("priority")
                .opt(INT32)
                .unwrap_or(object.at("spec.priority").or(INT32, 0)),
            demand: items
                .iter()
                .map(declared)
                .fold([0; 3], |sum, item| std::array::from_fn(|kind| item[kind].saturating_add(sum[kind]))),
            min_available,
            blind: labelled_pods(object, &items, context.sets(workload)) < min_available,
            time: seconds(requeuing.get("timeInSeconds"), if rewrite { 270 } else { 300 * i64::from(defaulted) }),
            initial: seconds(requeuing.get("initialTimeInSeconds"), 0),
            growth,
            cap: Some(seconds(requeuing.get("maxTimeInSeconds"), 0)).filter(|&cap| cap > 0).unwrap_or(NEVER),
            used_requeues: requeuing.get("numRequeuings").or(COUNT, 0) as u32,
            most_requeues: requeuing.get("maxNumRequeuings").or(INT32, 0).max(0) as u32,
            pause: seconds(of_rewrite.get("pauseTimeInSeconds"), if rewrite { 90 } else { 0 }),
            force_after: seconds(of_rewrite.get("forceDeletionTimeInSeconds"), if rewrite { 570 } else { 0 }),
            limit: match behavior {
                Behavior::Documented => (limit > 0).then_some(limit),
                Behavior::Shipped => (limit > 0 && min_available > 0).then_some(0),
                Behavior::Rewrite => None,
            },
        };
        let selector = Selector::of(&scheduling.get("nodeSelector").text_map());
        if behavior == Behavior::Documented {
            context.all_sets_mut(workload).for_each(|set| set.spec.rules.selector.0.extend_from_slice(&selector.0));
        }
        context.model.lives[workload].recreates_objects = true;
        wrapper.warn_of_traps(object, context.model, workload);
        wrapper.warn_of_differences(&scheduling, limit > 0, !selector.0.is_empty());
        Self { force_after: if shipped { 0 } else { wrapper.force_after }, blind: wrapper.blind && shipped, ..wrapper }
    }

    /// From a dispatch until the check, after this many requeues.
    pub fn wait(&self, requeues: u32) -> Time {
        let times = |first: Time, times: u32| first.saturating_mul(times.into()).min(self.cap);
        let first = if self.initial > 0 && self.behavior == Behavior::Shipped { self.initial } else { self.time };
        match (self.behavior, self.growth) {
            (Behavior::Rewrite, _) => first,
            (Behavior::Documented, Growth::None) => first.min(self.cap),
            (Behavior::Documented, Growth::Linear) => times(first, requeues.saturating_add(1)),
            (Behavior::Documented, Growth::Exponential) => doubled(first, requeues, self.cap),
            (Behavior::Shipped, Growth::Linear) if requeues > 0 => times(first, requeues),
            (Behavior::Shipped, Growth::Exponential) if requeues > 0 && self.time > 0 => {
                doubled(self.time, requeues - 1, self.cap)
            }
            (Behavior::Shipped, _) => first,
        }
    }

    /// Whether a failed check after this many requeues is the last.
    pub fn gives_up(&self, requeues: u32) -> bool {
        self.most_requeues > 0
            && match self.behavior {
                Behavior::Documented => requeues.saturating_add(self.used_requeues) >= self.most_requeues,
                // The count that grows is another field than the one that is compared.
                Behavior::Shipped => self.used_requeues == self.most_requeues,
                Behavior::Rewrite => requeues >= self.most_requeues,
            }
    }

    pub fn show_demand(&self) -> String {
        show(self.demand)
    }

    fn warn_of_traps(&self, object: &Field, model: &Model, workload: usize) {
        let nodes = || model.nodes.iter().filter(|node| !node.traits.cordoned);
        let sizes = |name| nodes().filter_map(move |node| node.traits.allocatable.get(name)).copied();
        let whole = COUNTED.map(|name| sizes(name).fold(0, i64::saturating_add));
        if !model.nodes.is_empty() && self.demand.iter().zip(whole).any(|(&declared, whole)| declared > whole) {
            let message =
                format!("is never dispatched: it declares {}, and the cluster has {}", show(self.demand), show(whole));
            object.at("spec.resources.GenericItems").warn("unschedulable", message);
        }
        let classes = &model.classes[model.classes_of(workload)];
        let (scheduling, Some(class)) = (object.at("spec.schedulingSpec"), classes.first()) else { return };
        let (minimum, growth) = (scheduling.get("minAvailable"), scheduling.at("requeuing.growthType"));
        let (pods, real) =
            (class.sets.iter().map(|set| set.count).sum::<u32>(), COUNTED.map(|name| class.request(name)));
        if real != self.demand {
            let message = format!("declares {} to MCAD, and its pods ask for {}", show(self.demand), show(real));
            object.at("spec.resources.GenericItems").warn("trap", message);
        }
        if self.min_available == 0 {
            minimum.warn("trap", "is not above 0, so the job is never checked or requeued");
        } else if self.min_available > pods {
            minimum.warn("trap", format!("is more than the {pods} pods that it makes, so a healthy job is requeued"));
        } else if self.blind {
            let message = format!(
                "counts pods labelled {LABEL}, which the templates lack; unless their operator adds it, the shipped controller requeues a healthy job for ever"
            );
            minimum.warn("trap", message);
        }
        if self.cap < self.time && self.behavior != Behavior::Rewrite && self.growth != Growth::None {
            let message = "is below timeInSeconds, so the wait shrinks to it instead of growing";
            scheduling.at("requeuing.maxTimeInSeconds").warn("trap", message);
        }
        if !["exponential", "linear", "none"].contains(&&*growth.opt(Text).unwrap_or_else(|| "none".into())) {
            growth.warn("trap", "is neither exponential nor linear (letter case counts), so the wait never grows");
        }
    }

    /// Names the settings that the behavior in force, or else the shipped controller, does not honour.
    fn warn_of_differences(&self, scheduling: &Field, has_limit: bool, has_selector: bool) {
        let (requeuing, checked) = (scheduling.get("requeuing"), self.min_available > 0);
        let grows = requeuing.get("growthType").exists() || self.cap != NEVER;
        let shipped = [
            (checked && !requeuing.exists(), "with no `requeuing` block it requeues at its first poll"),
            (
                checked && self.behavior == Behavior::Documented,
                "it checks once a minute, and any growth comes one requeue later",
            ),
            (checked && self.most_requeues > 0, "it never gives up, whatever maxNumRequeuings says"),
            (checked && self.pause + self.force_after > 0, "it has no pause and no forced deletion"),
            (checked && self.initial > 0, "it honours initialTimeInSeconds"),
            (has_limit, "it ends a checked job at its first poll, whatever dispatchDuration.limit says"),
            (has_selector, "it ignores nodeSelector"),
            (self.priority != 0, "it takes jobs in turn, whatever their priority"),
        ];
        let rewrite = [(grows, "its wait never grows"), (has_limit, "it ignores dispatchDuration"), shipped[6]];
        let (code, subject, all) = match self.behavior {
            Behavior::Documented => {
                ("mcad-shipped", "the shipped controller (behavior: shipped) acts otherwise", &shipped[..])
            }
            Behavior::Shipped => ("trap", "the shipped controller does not act as documented", &shipped[..]),
            Behavior::Rewrite => ("ignored", "the rewrite does not act as documented", &rewrite[..]),
        };
        let found: Vec<_> = all.iter().filter(|difference| difference.0).map(|difference| difference.1).collect();
        if !found.is_empty() {
            scheduling.warn(code, format!("{subject}: {}", found.join("; ")));
        }
    }
}

fn show([cpu, memory, gpu]: [i64; 3]) -> String {
    format!(
        "cpu {}, memory {}, GPUs {}",
        Quantity::from_milli(cpu),
        Quantity::from_units(memory),
        Quantity::from_milli(gpu)
    )
}

/// An item's demand: its `custompodresources`, or else its containers times its `replicas`, or else nothing.
fn declared(item: &Field) -> [i64; 3] {
    let (custom, spec) = (item.get("custompodresources").items(), item.at("generictemplate.spec"));
    let mut parts: Vec<(i64, Field)> =
        custom.into_iter().map(|part| (part.get("replicas").or(COUNT, 0), part)).collect();
    if parts.is_empty() {
        let spec = spec.unlisted();
        let containers = [spec.at("template.spec.containers").items(), spec.get("containers").items()].concat();
        parts
            .extend(containers.iter().map(|container| (spec.get("replicas").or(COUNT, 1), container.get("resources"))));
    }
    let mut demand = [0_i64; 3];
    for (replicas, part) in parts {
        let (requests, limits) = (amounts(&part.get("requests")), amounts(&part.get("limits")));
        for (total, name) in demand.iter_mut().zip(COUNTED) {
            let each = requests.get(name).filter(|&&amount| amount > 0).or(limits.get(name));
            *total = total.saturating_add(replicas.saturating_mul(each.copied().unwrap_or(0))).min(1 << 56);
        }
    }
    demand
}

/// The controller labels a Pod, and a `spec.template` that has labels already. Deeper templates are on their own.
fn labelled_pods(object: &Field, items: &[Field], sets: &[PodSet]) -> u32 {
    let name = object.at("metadata.name").text();
    let templates = || items.iter().map(|item| item.get("generictemplate").unlisted());
    let shallow = templates().any(|template| template.at("spec.template.metadata.labels").exists());
    let is_pod = templates().any(|template| template.kind() == "Pod");
    let labelled =
        |set: &&PodSet| set.spec.labels.get(LABEL) == Some(&name) || is_pod || (shallow && !set.spec.labels.is_empty());
    sets.iter().filter(labelled).map(|set| set.count).sum()
}

#[cfg(test)]
mod tests {
    use super::super::Mcad;
    use super::*;
    use crate::systems::tests::Rig;

    fn wrapper(behavior: Behavior, growth: Growth) -> Wrapper {
        Wrapper {
            behavior,
            priority: 0,
            demand: [0; 3],
            min_available: 2,
            blind: false,
            time: 100 * SECOND,
            initial: 0,
            growth,
            cap: 500 * SECOND,
            used_requeues: 0,
            most_requeues: 1,
            pause: 0,
            force_after: 0,
            limit: None,
        }
    }

    #[test]
    fn each_behavior_has_its_own_ladder_of_waits() {
        for (behavior, growth, waits) in [
            (Behavior::Documented, Growth::None, [100, 100, 100, 100]),
            (Behavior::Documented, Growth::Linear, [100, 200, 300, 400]),
            (Behavior::Documented, Growth::Exponential, [100, 200, 400, 500]),
            (Behavior::Shipped, Growth::Linear, [100, 100, 200, 300]),
            (Behavior::Shipped, Growth::Exponential, [100, 100, 200, 400]),
            (Behavior::Rewrite, Growth::Exponential, [100, 100, 100, 100]),
        ] {
            assert_eq!([0, 1, 2, 3].map(|requeues| wrapper(behavior, growth).wait(requeues) / SECOND), waits);
        }
    }

    #[test]
    fn a_job_is_requeued_while_too_few_pods_are_running() {
        for (behavior, init, boot, story) in [
            (Behavior::Documented, 50, 500, "0 dispatched, 550 ready, 4150 completed"),
            (Behavior::Documented, 150, 0, "0 dispatched, 100 requeued, 120 dispatched, 270 ready, 3870 completed"),
            (Behavior::Documented, 250, 0, "0 dispatched, 100 requeued, 120 dispatched, 320 failed"),
            (
                Behavior::Shipped,
                250,
                0,
                "0 dispatched, 100 requeued, 140 dispatched, 240 requeued, 280 dispatched, 480 requeued",
            ),
        ] {
            let wrappers = vec![Some(wrapper(behavior, Growth::Exponential))];
            let mcad = Mcad { behavior, check_interval: 0, backoff: 20 * SECOND, holding_time: 0, wrappers };
            assert_eq!(Rig::with_pods(2).starting(init, boot).story(mcad), story);
        }
    }
}
