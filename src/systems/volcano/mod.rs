//! Volcano's scheduler (volcano-sh/volcano v1.15). Its Job, which makes pods, is the system `volcano_job`.

mod actions;
mod config;
mod knobs;
mod queues;
#[cfg(test)]
mod tests;
mod traps;
mod victims;

use crate::api::{
    FileKey, Kindless, Placer, Scheduler, SchedulerContext, SchedulerEntry, SchedulerSetup, System, WorkloadGroup,
};
use crate::base::random::Key;
use crate::model::{Model, PodSet};
use crate::policy::framework::Framework;
use crate::policy::gangs::{GangReading, GangScheduler, Roster, Terms};
use crate::policy::ties::TieRule;
use crate::read::groups::VOLCANO;
use config::{Action, Config, Plugin};
use std::sync::Arc;

pub const SYSTEM: System = System {
    scheduler: Some(SchedulerEntry {
        read,
        claims: |pod, listing| listing.claims_by_name(pod, NAME),
        policies: &[PACKING],
        own_requests: None,
    }),
    files: &[
        FileKey::new("config", &[config::KIND]).known_by(&FILE),
        FileKey::new("queues", &["Queue"]).of_group(VOLCANO),
    ],
    knobs: knobs::KNOBS,
    ..System::named(NAME)
};

const NAME: &str = "volcano";
/// The policy under which it packs GPUs.
const PACKING: &str = "volcano-binpack";
const JOB: &str = "Job.batch.volcano.sh";

/// KAI's file has the same shape, and comes first where both fit.
const FILE: Kindless = Kindless {
    likely_words: &["plugins"],
    sure_words: &["\ntiers:"],
    ..Kindless::new(|object| {
        object.peek("tiers").is_some_and(|tiers| tiers.items().iter().any(|tier| tier.peek("plugins").is_some()))
    })
};

struct Volcano {
    config: Config,
    framework: Framework,
    roster: Arc<Roster>,
}

fn read(context: &SchedulerContext) -> Box<dyn SchedulerSetup> {
    let SchedulerContext { section, model, .. } = context;
    section.only(&["config", "queues", "arguments", "ties"]);
    context.warn_if_unasked(NAME);
    let config = Config::read(section, context.chosen_as == Some(PACKING), model);
    let reading = GangReading { api: VOLCANO, translates: context.chosen_as.is_some(), knows_kinds: false };
    let queues = queues::read(&section.get("queues"), &config, model);
    let mut roster = Roster::new(context, reading, queues, |set| terms(set, reading, &config));
    if !config.has(Plugin::Gang) {
        roster.rules.iter_mut().for_each(|rule| (rule.min, rule.cores) = (1, Vec::new()));
    }
    traps::warn(context, &config, &roster, reading);
    let framework = Framework::blending(&config.node_order, config.binpack.clone(), model);
    Box::new(Volcano {
        framework: framework.paced(TieRule::read(section, "random"), 0),
        config,
        roster: Arc::new(roster),
    })
}

fn terms(set: &PodSet, reading: GangReading, config: &Config) -> Terms {
    let written = reading.named(set);
    let stated = reading.specs(set).find_map(|spec| spec.priority);
    // A Volcano Job and a group that is written by hand do not take the priority class of their pods.
    let has_own = written.is_some_and(|group| group.api == VOLCANO) || set.grouping.kind == JOB;
    let inherits = !has_own || reading.translates || set.spec.priority_class.is_empty();
    Terms {
        priority: stated.unwrap_or(if inherits { set.spec.priority } else { 0 }),
        preemptible: reading.specs(set).find_map(|spec| spec.preemptible).unwrap_or(true),
        needs_admission: config.actions.contains(&Action::Enqueue)
            && written.is_none_or(|group| group.min_resources.is_some()),
        makes_pods_late: set.grouping.kind == JOB,
    }
}

impl SchedulerSetup for Volcano {
    fn placer<'a>(&'a self, model: &'a Model, key: Key) -> Box<dyn Placer + 'a> {
        self.framework.placer(model, key)
    }

    fn start<'a>(&'a self, _: &'a Model, _: &dyn Placer, _: Key) -> Box<dyn Scheduler + 'a> {
        Box::new(GangScheduler::new(&self.config, &self.roster))
    }

    fn workload_groups(&self) -> Vec<WorkloadGroup> {
        self.roster.workload_groups()
    }

    fn describe(&self) -> Vec<String> {
        self.config.describe()
    }
}
