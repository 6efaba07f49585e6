//! The AppWrapper v1beta2 controller (project-codeflare/appwrapper at b47a99e). It has no queue: it resets a job in
//! place, and under Kueue keeps the quota meanwhile.

mod components;
mod knobs;
mod settings;
mod watcher;

use crate::api::{Context, Controller, ControllerEntry, ControllerSetup, Deadline, FileKey, Kindless, System, Watches};
use crate::base::random::Key;
use crate::base::time;
use crate::doc::format::Flag;
use crate::model::{GPU_NAME, Model, Operator, Selector, SelectorRequirement};
use crate::read::WorkloadKind;
use settings::Settings;

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    workloads: &[WorkloadKind::new("AppWrapper", components::pod_sets)
        .named_in("workload.codeflare.dev/appwrapper")
        .when(components::is_v1beta2)],
    files: &[FileKey::new("config", &["AppWrapperConfig"]).known_by(&FILE)],
    knobs: knobs::KNOBS,
    ..System::named("appwrapper")
};

const FILE: Kindless = Kindless {
    likely_words: &["appwrapper"],
    ..Kindless::new(|object| Kindless::has_section(object, &["appwrapper"]))
};
const GPU_HEALTH: &str = "autopilot.ibm.com/gpuhealth";

/// By workload.
struct Wrappers(Vec<Option<Settings>>);

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let wrappers = context
        .workloads
        .iter()
        .map(|source| source.object(&["AppWrapper"]).filter(|object| components::is_v1beta2(object)));
    let objects: Vec<_> = wrappers.collect();
    let field = context.section("appwrapper", objects.iter().any(Option::is_some), &["config"])?;
    context.warn_if_idle(&field, &objects, "a manifest with an AppWrapper v1beta2");
    let config = field.get("config").configuration("AppWrapperConfig").get("appwrapper");
    // The CodeFlare operator's file has it one level down.
    let config =
        if config.node().is_some_and(|node| node.peek("Config").is_some()) { config.get("Config") } else { config };
    config.warn_of_misspelt(&["faultTolerance", "autopilot", "schedulerName"]);
    let defaults = Settings::of_operator(&config.get("faultTolerance"));
    config.not_simulated("autopilot.resourceTaints", "Autopilot's default label values apply");
    let labelled = context.model.nodes.iter().any(|node| node.label(GPU_HEALTH).is_some());
    if config.at("autopilot.injectAntiAffinities").or(Flag, true) && labelled {
        (0..objects.len())
            .filter(|&workload| objects[workload].is_some())
            .for_each(|workload| avoid_sick_gpus(context, workload));
    }
    for (object, workload) in objects.iter().zip(0..).filter_map(|(object, workload)| Some(((*object)?, workload))) {
        context.model.lives[workload].recreates_objects = true;
        for set in context.all_sets_mut(workload).filter(|set| set.spec.scheduler.is_empty()) {
            set.spec.scheduler = config.get("schedulerName").text();
        }
        if context.sets(workload).len() > 8 {
            object.at("spec.components").invalid("has more than 8 pod sets, which upstream refuses");
        }
    }
    Some(Box::new(Wrappers(objects.into_iter().map(|object| Some(defaults.annotated(object?))).collect())))
}

fn avoid_sick_gpus(context: &mut Context, workload: usize) {
    for set in context.all_sets_mut(workload).filter(|set| set.spec.request(GPU_NAME) > 0) {
        set.spec.rules.selector.0.push(SelectorRequirement::new(GPU_HEALTH, Operator::NotIn, &["TESTING", "EVICT"]));
        set.spec
            .rules
            .preferred
            .push((50, Selector(vec![SelectorRequirement::new(GPU_HEALTH, Operator::NotIn, &["WARN"])])));
    }
}

impl ControllerSetup for Wrappers {
    fn name(&self) -> &'static str {
        "appwrapper"
    }

    fn governs(&self, workload: usize) -> bool {
        self.0[workload].is_some()
    }

    fn handles_failure(&self, workload: usize) -> bool {
        self.governs(workload)
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(watcher::Watcher::new(&self.0)))
    }

    fn deadlines(&self, _: &Model, workload: usize) -> Vec<Deadline> {
        let Some(settings) = &self.0[workload] else { return Vec::new() };
        let then = if settings.retry_limit == 0 { "the job fails" } else { "the job is reset, and keeps its quota" };
        let (eager, calm) = (watcher::EAGER, watcher::CALM);
        let all = [
            (
                "admissionGracePeriodDuration",
                settings.admission_grace,
                eager,
                Watches::Created,
                "if some of its pods do not exist, ",
            ),
            ("warmupGracePeriodDuration", settings.warmup_grace, eager, Watches::Running, ""),
            ("failureGracePeriodDuration", settings.failure_grace, calm, Watches::Failure, ""),
            ("next look", 0, calm, Watches::Recovery, "if its replacement is not Running by then, "),
        ];
        all.map(|(key, after, late, watches, when)| Deadline {
            key,
            after,
            late,
            watches,
            then: format!("{when}{then}"),
        })
        .into()
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        let Some(settings) = workload.and_then(|workload| self.0[workload].as_ref()) else { return Vec::new() };
        let (retries, pause) = (u64::from(settings.retry_limit), time::format(settings.pause));
        let held =
            settings.warmup_grace.saturating_mul(retries + 1).saturating_add(settings.pause.saturating_mul(retries));
        vec![
            format!(
                "It is deployed at most {} times, with a pause of {pause} that overlaps the failure grace. Nothing grows.",
                retries + 1
            ),
            format!(
                "If its pods never run and no other timer comes first, it holds its quota for about {} and then fails.",
                time::format(held)
            ),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::SECOND;
    use crate::systems::tests::Rig;

    #[test]
    fn a_job_that_is_not_running_after_the_warm_up_is_reset_up_to_its_limit() {
        for (retry_limit, init, boot, story) in [
            (1, 200, 1000, "0 dispatched, 1200 ready, 4800 completed"),
            (0, 400, 0, "0 dispatched, 300 failed"),
            (1, 400, 0, "0 dispatched, 300 requeued, 390 dispatched, 690 failed"),
        ] {
            let mut settings = Settings::default();
            settings.warmup_grace = 300 * SECOND;
            settings.pause = 90 * SECOND;
            settings.retry_limit = retry_limit;
            assert_eq!(Rig::with_pods(2).starting(init, boot).story(Wrappers(vec![Some(settings)])), story);
        }
    }
}
