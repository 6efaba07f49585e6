//! kube-scheduler v1.34, which places every pod that no other scheduler claims. Its plugins are in
//! `policy::framework`, as other schedulers filter with them too.

mod knobs;
mod pod_groups;

use crate::api::{ControllerEntry, FileKey, SchedulerContext, SchedulerEntry, SchedulerSetup, System};
use crate::base::text::{quoted, suggest};
use crate::policy::framework::{DEFAULT_NAME, Framework, PLUGINS_SCHEDULER};
use crate::policy::ties::TieRule;

pub const SYSTEM: System = System {
    controller: ControllerEntry::implied(pod_groups::read),
    scheduler: Some(SchedulerEntry { read, claims: |_, _| true, policies: &["coscheduling"], own_requests: None }),
    files: &[FileKey::new("config", &["KubeSchedulerConfiguration"])],
    knobs: knobs::KNOBS,
    ..System::named("kube")
};

fn read(context: &SchedulerContext) -> Box<dyn SchedulerSetup> {
    let section = &context.section;
    section.only(&["config", "ties", "podsPerSecond"]);
    let framework = Framework::read(&section.get("config").configuration("KubeSchedulerConfiguration"), context.model);
    if context.chosen_as.is_none() {
        check_scheduler_names(context, &framework.profile_names().collect::<Vec<_>>());
        for (_, field) in context.served_sets().filter(|(set, _)| !set.grouping.packs.is_empty()) {
            field.warn(
                "trap",
                "has a topologyConstraint, which kube-scheduler does not read; set `schedulerName: kai-scheduler`",
            );
        }
    }
    Box::new(framework.paced(TieRule::read(section, "random"), context.decision_time()))
}

/// The first of the `profiles` places the pods that ask for none of them.
fn check_scheduler_names(context: &SchedulerContext, profiles: &[&str]) {
    for (set, field) in context.served_sets() {
        let name = if set.spec.scheduler.is_empty() { DEFAULT_NAME } else { &set.spec.scheduler };
        if profiles.contains(&name) || name == PLUGINS_SCHEDULER {
            continue;
        } else if name == DEFAULT_NAME {
            let message = format!("has no profile `{name}`, which pods ask for; `{}` places them", profiles[0]);
            context.section.get("config").warn("assumed", message);
        } else {
            let hint = suggest(name, profiles.iter().copied().chain(["volcano", "kai-scheduler"]));
            let message = format!(
                "has the schedulerName {}, which is not simulated, so kube-scheduler places its pods; {hint}",
                quoted(name)
            );
            field.unsimulated("schedulerName", message);
        }
    }
}
