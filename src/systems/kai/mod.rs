//! KAI Scheduler (kai-scheduler/KAI-Scheduler v0.17).

mod actions;
mod config;
mod placer;
mod queues;
mod solver;
#[cfg(test)]
mod tests;

use crate::api::{
    FileKey, Knob, Placer, Scheduler, SchedulerContext, SchedulerEntry, SchedulerSetup, System, WorkloadGroup,
};
use crate::base::random::Key;
use crate::model::{GPU_NAME, Model, PodSet};
use crate::policy::framework::{Binpack, Framework, NodeOrderWeights};
use crate::policy::gangs::{GangReading, GangScheduler, Roster, Terms};
use crate::policy::ties::TieRule;
use crate::read::groups::{KAI, KAI_SCHEDULER};
use config::{Action, Config};
use std::sync::Arc;

pub const SYSTEM: System = System {
    scheduler: Some(SchedulerEntry {
        read,
        claims: |pod, listing| listing.claims_by_name(pod, KAI_SCHEDULER),
        policies: &[SPREADING],
        own_requests: None,
    }),
    files: &[
        FileKey::new("config", &[config::TIERS, config::SHARD]).known_by(&config::FILE),
        FileKey::new("queues", &["Queue"]).of_group(KAI),
    ],
    knobs: &[
        Knob::scoring("placementStrategy.gpu", "the strategy for GPU pods", ""),
        Knob::scoring("placementStrategy.cpu", "the strategy for CPU pods", ""),
        Knob::scoring("nodeplacement.arguments.gpu", "the strategy for GPU pods", ""),
        Knob::scoring("nodeplacement.arguments.cpu", "the strategy for CPU pods", ""),
        Knob::scoring("consolidation.enabled", "consolidation", "")
            .equal_because("no running job is moved for a waiting one"),
    ],
    ..System::named("kai")
};

/// The policy under which both strategies are `spread`.
const SPREADING: &str = "kai-spread";
/// The priorities of the classes `train` and `inference`, and the least that is not preemptible.
const TRAIN: i64 = 50;
const INFERENCE: i64 = 125;
const PROTECTED: i64 = 100;

struct Kai {
    config: Config,
    /// Its filters, and the score for pod affinity.
    framework: Framework,
    roster: Arc<Roster>,
    /// With none, they go to the first name.
    ties: Option<TieRule>,
}

fn read(context: &SchedulerContext) -> Box<dyn SchedulerSetup> {
    let SchedulerContext { section, model, .. } = context;
    section.only(&["config", "queues", "ties"]);
    context.warn_if_unasked(KAI_SCHEDULER);
    let config = Config::read(&section.get("config"), context.chosen_as == Some(SPREADING));
    let reading = GangReading { api: KAI, translates: context.chosen_as.is_some(), knows_kinds: true };
    // Among priorities that are plain numbers, none means 0.
    let is_plain = |set: &PodSet| set.spec.priority != 0 && set.spec.priority_class.is_empty();
    let usual = if context.served_sets().any(|(set, _)| is_plain(set)) { 0 } else { TRAIN };
    let roster =
        Roster::new(context, reading, queues::read(&section.get("queues"), model), |set| terms(set, reading, usual));
    warn_of_traps(context, &config, &roster, reading);
    let plugins = vec![("InterPodAffinity", config.has("podaffinity").into())];
    let framework =
        Framework::blending(&NodeOrderWeights { plugins, ..NodeOrderWeights::default() }, Binpack::default(), model);
    let ties = Some(TieRule::read(section, "fixed")).filter(|&rule| rule == TieRule::Random);
    Box::new(Kai { config, framework: framework.without_filter("PodTopologySpread"), roster: Arc::new(roster), ties })
}

/// `usual` is the priority of a job that states none.
fn terms(set: &PodSet, reading: GangReading, usual: i64) -> Terms {
    let of_pods = Some(set.spec.priority).filter(|&priority| priority != 0 || !set.spec.priority_class.is_empty());
    let of_kind = if set.grouping.kind == "Deployment" { INFERENCE } else { usual };
    let priority = reading.specs(set).find_map(|spec| spec.priority).or(of_pods).unwrap_or(of_kind);
    let preemptible = reading.specs(set).find_map(|spec| spec.preemptible).unwrap_or(priority < PROTECTED);
    Terms { priority, preemptible, ..Terms::default() }
}

fn warn_of_traps(context: &SchedulerContext, config: &Config, roster: &Roster, reading: GangReading) {
    roster.warn_of_small_queues(context, |_, queue| (queue.limit, "limit"));
    roster.warn_of_small_queues(context, |rule, queue| match rule.terms.preemptible {
        true => (queue.limit, "limit"),
        false => (queue.quota, "quota, within which jobs that are not preemptible must stay"),
    });
    let (section, mut rules) = (&context.section, roster.rules.iter());
    if !section.get("queues").exists() && rules.clone().any(|rule| !rule.terms.preemptible) {
        let message = "is missing, so all jobs are taken to have quota; KAI's own default queue has none, and a job that is not preemptible runs only within quota";
        section.get("queues").warn("assumed", message);
    }
    let loses_all = |workload: usize| context.model.lives[workload].checkpoint.is_none();
    if config.actions.contains(&Action::Consolidation)
        && rules.any(|rule| rule.terms.preemptible && loses_all(rule.workload))
        && !context.workloads.is_empty()
    {
        let message = "KAI's consolidation restarts preemptible jobs of any priority to make room, and those with no `checkpoint` lose all their work";
        section.get("config").warn("trap", message);
    }
    for (set, field) in context.served_sets() {
        reading.warn_if_no_gang(set, field, "kai.scheduler/batch-min-member");
        if set.spec.claimed.get(GPU_NAME).is_some_and(|&share| share % 1000 != 0) {
            field.warn("trap", "asks for a gpu-fraction, which KAI refuses unless its chart has global.gpuSharing; that is taken to be on");
        }
        if !set.spec.spreads.is_empty() {
            field.warn("trap", "has topologySpreadConstraints, which KAI does not heed");
        }
    }
}

impl SchedulerSetup for Kai {
    fn placer<'a>(&'a self, model: &'a Model, key: Key) -> Box<dyn Placer + 'a> {
        Box::new(placer::KaiPlacer::new(self, model, key))
    }

    fn start<'a>(&'a self, _: &'a Model, _: &dyn Placer, _: Key) -> Box<dyn Scheduler + 'a> {
        Box::new(GangScheduler::new(&self.config, &self.roster))
    }

    fn workload_groups(&self) -> Vec<WorkloadGroup> {
        self.roster.workload_groups()
    }

    fn describe(&self) -> Vec<String> {
        vec![self.config.describe()]
    }
}
