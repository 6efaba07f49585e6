//! kube-scheduler v1.34, which places every pod that no other scheduler claims. Its plugins are in
//! `policy::framework`, as other schedulers filter with them too.

mod knobs;

use crate::api::{FileKey, SchedulerContext, SchedulerEntry, SchedulerSetup, System};
use crate::policy::framework::Framework;
use crate::policy::ties::TieRule;

pub const SYSTEM: System = System {
    scheduler: Some(SchedulerEntry { read, claims: |_, _| true, policies: &[], own_requests: None }),
    files: &[FileKey::new("config", &["KubeSchedulerConfiguration"])],
    knobs: knobs::KNOBS, ..System::named("kube")
};

fn read(context: &SchedulerContext) -> Box<dyn SchedulerSetup> {
    let section = &context.section;
    section.only(&["config", "ties", "podsPerSecond"]);
    let config = section.get("config").configuration("KubeSchedulerConfiguration");
    let framework = Framework::read(&config, context.model, context.serves);
    Box::new(framework.paced(TieRule::read(section, "random"), context.decision_time()))
}
