//! MCAD, the dispatcher of AppWrapper v1beta1, in three behaviors:
//!
//! - `documented`: the API as its comments describe it, with the pause and forced deletion of pull request 670;
//! - `shipped`: project-codeflare/multi-cluster-app-dispatcher at d47de4a4;
//! - `rewrite`: project-codeflare/mcad at a3a0f281.

mod capacity;
mod dispatcher;
mod items;
mod knobs;
mod wrapper;

use crate::api::{Context, Controller, ControllerEntry, ControllerSetup, Deadline, System, Watches, ladder};
use crate::base::random::Key;
use crate::base::time::{self, MINUTE, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{Choice, Duration};
use crate::model::Model;
use crate::read::WorkloadKind;
use wrapper::Wrapper;

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    workloads: &[WorkloadKind::new("AppWrapper", items::pod_sets)
        .named_in("appwrapper.mcad.ibm.com")
        .when(items::is_v1beta1)],
    knobs: knobs::KNOBS,
    ..System::named("mcad")
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Behavior {
    Documented,
    Shipped,
    Rewrite,
}

impl Behavior {
    const NAMES: [&str; 3] = ["documented", "shipped", "rewrite"];
    const ALL: [Self; 3] = [Self::Documented, Self::Shipped, Self::Rewrite];

    /// The one that the section names, or else the controller that serves the fields of these AppWrappers.
    fn read(section: &Field, wrappers: &[Option<&Field>]) -> Self {
        let needs_rewrite = wrappers.iter().flatten().any(|wrapper| {
            let requeuing = wrapper.unlisted().at("spec.schedulingSpec.requeuing");
            wrapper::REWRITE_KEYS.iter().any(|key| requeuing.get(key).exists())
        });
        let default = if needs_rewrite { Self::Rewrite } else { Self::Shipped };
        let name = section.get("behavior").or(Choice(&Self::NAMES), default.name());
        Self::ALL.into_iter().find(|behavior| behavior.name() == name).unwrap_or(default)
    }

    fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    fn describe(self) -> String {
        let what = match self {
            Self::Documented => "the API as its comments describe it, which no released controller follows",
            Self::Shipped => "the controller of multi-cluster-app-dispatcher",
            Self::Rewrite => "the controller of project-codeflare/mcad",
        };
        format!("The behavior is `{}`: {what}.", self.name())
    }
}

struct Mcad {
    behavior: Behavior,
    check_interval: Time,
    backoff: Time,
    holding_time: Time,
    /// By workload.
    wrappers: Vec<Option<Wrapper>>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let wrappers = context.workloads.iter().map(|source| source.only_object("AppWrapper"));
    let objects: Vec<_> = wrappers.map(|wrapper| wrapper.filter(|wrapper| items::is_v1beta1(wrapper))).collect();
    let keys = ["behavior", "checkInterval", "backoffTime", "headOfLineHoldingTime"];
    let field = context.section("mcad", objects.iter().any(Option::is_some), &keys)?;
    context.warn_if_idle(&field, &objects, "a manifest with an AppWrapper v1beta1");
    let behavior = Behavior::read(&field, &objects);
    let holding_time = field.get("headOfLineHoldingTime").or(Duration, 0);
    if holding_time > 0 && behavior != Behavior::Documented {
        field.get("headOfLineHoldingTime").warn("ignored", "has no effect in this behavior");
    }
    if context.model.pools.iter().any(|pool| pool.autoscale.is_some()) {
        field.warn("trap", "dispatches only what fits the nodes that exist, so its queue never makes a pool grow");
    }
    let read = |(workload, object): (usize, Option<_>)| Some(Wrapper::read(object?, behavior, context, workload));
    Some(Box::new(Mcad {
        behavior,
        check_interval: field
            .get("checkInterval")
            .or(Duration, if behavior == Behavior::Documented { 0 } else { MINUTE }),
        backoff: field.get("backoffTime").or(Duration, if behavior == Behavior::Rewrite { 0 } else { 20 * SECOND }),
        holding_time: if behavior == Behavior::Documented { holding_time } else { 0 },
        wrappers: objects.into_iter().enumerate().map(read).collect(),
    }))
}

impl ControllerSetup for Mcad {
    fn name(&self) -> &'static str {
        "mcad"
    }

    fn governs(&self, workload: usize) -> bool {
        self.wrappers[workload].is_some()
    }

    fn handles_failure(&self, workload: usize) -> bool {
        self.min_available(workload).is_some()
    }

    fn min_available(&self, workload: usize) -> Option<u32> {
        self.wrappers[workload].as_ref().map(|wrapper| wrapper.min_available).filter(|&pods| pods > 0)
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(dispatcher::Dispatcher::new(self)))
    }

    fn deadlines(&self, _: &Model, workload: usize) -> Vec<Deadline> {
        let Some(wrapper) = &self.wrappers[workload] else { return Vec::new() };
        let (late, mut timers) = (self.check_interval, Vec::new());
        if wrapper.min_available > 0 {
            let verb = if wrapper.gives_up(0) { "fails" } else { "is requeued" };
            let then = format!("with fewer than {} pods Running, the job {verb}", wrapper.min_available);
            timers.push(Deadline {
                key: "requeuing.timeInSeconds",
                after: wrapper.wait(0),
                late,
                watches: Watches::Running,
                then,
            });
            let then = format!("once its wait is over the check never stops, so the job {verb} with no grace");
            timers.push(Deadline { key: "minAvailable check", after: 0, late, watches: Watches::Recovery, then });
        }
        if let Some(after) = wrapper.limit {
            let then = "the job fails".into();
            timers.push(Deadline { key: "dispatchDuration.limit", after, late, watches: Watches::Completed, then });
        }
        timers
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        let Some(workload) = workload else { return vec![self.behavior.describe()] };
        let Some(wrapper) = &self.wrappers[workload] else { return Vec::new() };
        let mut lines =
            vec![format!("It is dispatched once this is free, summed over all nodes: {}.", wrapper.show_demand())];
        if wrapper.min_available > 0 {
            let attempts = (0..1000).find(|&requeues| wrapper.gives_up(requeues)).map(|requeues| requeues + 1);
            let end = attempts
                .map_or("it never gives up".into(), |attempts| format!("it gives up after {attempts} dispatches"));
            let waits = ladder((0..attempts.unwrap_or(1000)).map(|requeues| wrapper.wait(requeues)));
            lines.push(format!("Requeue ladder: {waits}; {end}."));
            lines.push(format!(
                "After a requeue it stays out of the queue for {}.",
                time::format(self.time_out(wrapper))
            ));
        }
        lines
    }

    fn settings(&self) -> serde_json::Value {
        serde_json::json!({"behavior": self.behavior.name()})
    }
}

impl Mcad {
    /// From a requeue until the job is in the queue again. In the rewrite it counts from when the pods are gone.
    fn time_out(&self, wrapper: &Wrapper) -> Time {
        match self.behavior {
            Behavior::Documented => self.backoff.max(wrapper.pause).max(wrapper.force_after),
            Behavior::Shipped => 2 * self.backoff,
            Behavior::Rewrite => self.backoff.max(wrapper.pause),
        }
    }
}
