//! Kueue (kubernetes-sigs/kueue at ff69552e79, after v0.19.2): quota, order, preemption and `waitForPodsReady`.
//!
//! Reading gives a [`Kueue`]: the `config`, the `queues`, each workload's place among them (`members`) and what each
//! class asks for (`demand`). During a run, `admission` drives one `cycle` after another over the jobs that are
//! `waiting`. A cycle finds an `assignment` of flavors for each head, with `preemption` and `topology` where needed,
//! and `lifecycle` follows each job from there.

mod admission;
mod assignment;
mod blockers;
mod config;
mod consumption;
mod cycle;
mod demand;
mod figures;
mod gates;
mod knobs;
mod ledger;
mod lifecycle;
mod members;
mod objects;
mod policies;
mod preemption;
mod queues;
mod rota;
mod rules;
mod saved;
mod seating;
#[cfg(test)]
mod tests;
mod topology;
mod traps;
mod version;
mod waiting;
mod workload;

use crate::api::{
    Context, Controller, ControllerEntry, ControllerSetup, Deadline, FileKey, Interests, SharedQuota, System, Watches,
    WorkloadGroup, ladder,
};
use crate::base::random::Key;
use crate::base::time::{self, NEVER};
use crate::doc::Field;
use crate::model::Model;
use crate::read::WorkloadKind;
use config::{Config, Wait};
use demand::Demand;
use members::{AfterEviction, Member, PodsReady};
use queues::Queues;
use version::Version;
use waiting::Lines;

const QUEUE_KINDS: &[&str] =
    &["ClusterQueue", "LocalQueue", "ResourceFlavor", "WorkloadPriorityClass", "Cohort", "Topology"];

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    files: &[
        FileKey::new("config", &["Configuration"]).of_group("kueue"),
        FileKey::new("queues", QUEUE_KINDS).of_group("kueue"),
    ],
    metrics: figures::METRICS,
    charts: &[figures::CHART],
    knobs: knobs::KNOBS,
    workloads: &[WorkloadKind::new(saved::KIND, saved::pod_sets)],
    saved: Some(saved::read),
    ..System::named("kueue")
};

/// The quantile of each stage that stands for a slow start.
const SLOW_START: f64 = 0.999;

pub struct Kueue {
    version: Version,
    config: Config,
    queues: Queues,
    /// By workload.
    members: Vec<Option<Member>>,
    /// By class: what it asks for, and why no flavor can give that, if none can.
    demands: Vec<Demand>,
    faults: Vec<Option<String>>,
    lines: Lines,
    /// By queue, whether any queue of its tree preempts.
    keeps_holders: Vec<bool>,
    /// The queues that have a flavor with a topology.
    topology_queues: Vec<usize>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    // Every workload is asked, since asking warns of a misspelt label.
    let needed = context.workloads.iter().filter_map(|source| members::queue_name(context, source)).count() > 0;
    let field = context.section("kueue", needed, &["config", "queues", "version"])?;
    let configuration = field.get("config").configuration("Configuration");
    let version = Version::read(&field, &configuration);
    let config = Config::read(&configuration, version);
    let queues = objects::read(&field.get("queues"), &config, context.model);
    let read = |workload| Member::read(context, workload, &queues, &config, field.is_written());
    let members: Vec<_> = (0..context.workloads.len()).map(read).collect();
    context.warn_if_idle(&field, &members, "workloads that name a queue");
    if let Some(wait) = config.wait.as_ref().filter(|wait| wait.is_implied && version.is_none()) {
        name_assumed_version(&field, wait, context.model, &members);
    }
    let kueue = Kueue::new(context, version.unwrap_or(Version::LATEST), config, queues, members);
    kueue.warn_of_traps(&field.get("queues"), context.model);
    Some(Box::new(kueue))
}

impl Kueue {
    fn new(
        context: &mut Context,
        version: Version,
        config: Config,
        queues: Queues,
        members: Vec<Option<Member>>,
    ) -> Self {
        let has_quota = !queues.implied || !context.model.pools.is_empty();
        let (mut demands, mut faults) = (Vec::new(), Vec::new());
        for class in &mut context.model.classes {
            let (field, member) = (&context.workloads[class.workload].field, members[class.workload].as_ref());
            let (demand, fault) =
                member.map(|member| Demand::of(class, member, field, &queues, &config)).unwrap_or_default();
            if let Some(why) = fault.clone().or_else(|| demand.excess(&queues).filter(|_| has_quota)) {
                field.warn("unschedulable", format!("is never admitted by {}: {why}", queues.name(demand.queue)));
            }
            demands.push(demand);
            faults.push(fault);
        }
        let (all, tree) = (0..queues.all.len(), &queues.tree);
        let preempting = all.clone().filter(|&queue| queues.all[queue].policies.ever_preempts());
        let roots: std::collections::BTreeSet<usize> = preempting.map(|queue| tree.root(queue)).collect();
        let has_layout = |&column: &usize| queues.flavors[queues.columns[column].flavor].layout.is_some();
        Self {
            lines: Lines::new(&mut demands, &context.model.classes, &members, &queues),
            keeps_holders: all.clone().map(|queue| roots.contains(&tree.root(queue))).collect(),
            topology_queues: all.filter(|&queue| tree.columns(queue).iter().any(has_layout)).collect(),
            version,
            config,
            queues,
            members,
            demands,
            faults,
        }
    }

    fn queue_of(&self, workload: usize) -> Option<usize> {
        self.members[workload].as_ref()?.queue.as_ref().ok().copied()
    }
}

/// Only the latest release has a timeout that nobody wrote, which matters wherever a job can run into it.
fn name_assumed_version(section: &Field, wait: &Wait, model: &Model, members: &[Option<Member>]) {
    let can_stall = |workload: usize| {
        let life = &model.lives[workload];
        let slow_start = life.stages().map(|stage| {
            let work = stage.cpu_time.as_ref().map_or(0, |work| work.at(SLOW_START));
            stage.time.at(SLOW_START).saturating_add(work)
        });
        slow_start.fold(0, u64::saturating_add) >= wait.timeout
            || life.crashes.is_some()
            || life.stages().any(|stage| stage.hang > 0.0 || stage.fail > 0.0)
    };
    // Jobs of several sizes fragment the nodes, so one may be admitted and find no room.
    let can_time_out = model.has_faults()
        || model.classes.len() > 1
        || (0..members.len()).any(|workload| members[workload].is_some() && can_stall(workload));
    if can_time_out && members.iter().any(Option::is_some) {
        let message = format!(
            "is not given, so {} is assumed, whose waitForPodsReady.timeout evicts a job that is not ready within {}; \
             earlier releases have no timeout unless it is configured, so write the tag of your Kueue's image here",
            Version::LATEST,
            time::format(wait.timeout)
        );
        section.get("version").warn("assumed", message);
    }
}

impl ControllerSetup for Kueue {
    fn name(&self) -> &'static str {
        "kueue"
    }

    fn governs(&self, workload: usize) -> bool {
        self.members[workload].is_some()
    }

    fn fixed_capacity(&self) -> Option<&'static str> {
        (!self.queues.implied).then_some("each ClusterQueue's nominalQuota")
    }

    fn quotas(&self) -> Vec<SharedQuota> {
        self.queues.shared(|queue, column| {
            let own = |class: &usize| self.demands[*class].queue == queue && self.faults[*class].is_none();
            (0..self.demands.len())
                .filter(own)
                .filter_map(|class| self.demands[class].ask(class, column, &self.queues))
                .collect()
        })
    }

    fn interests(&self) -> Interests {
        let has_topology = !self.topology_queues.is_empty();
        Interests { pods: has_topology, nodes: has_topology, ..Interests::GATE }
    }

    fn workload_groups(&self) -> Vec<WorkloadGroup> {
        let group = |queue: &queues::ClusterQueue| WorkloadGroup {
            group: figures::QUEUES,
            name: queue.name.clone(),
            workloads: Vec::new(),
        };
        let mut groups: Vec<_> = self.queues.all.iter().map(group).collect();
        for workload in 0..self.members.len() {
            self.queue_of(workload).into_iter().for_each(|queue| groups[queue].workloads.push(workload));
        }
        if self.queues.implied { Vec::new() } else { groups }
    }

    fn start<'a>(&'a self, model: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(admission::Admission::new(self, model)))
    }

    fn deadlines(&self, _: &Model, workload: usize) -> Vec<Deadline> {
        let Some(member) = &self.members[workload] else { return Vec::new() };
        let evicted = match self.config.wait.as_ref().map(|wait| wait.most_backoffs) {
            _ if member.after_eviction == AfterEviction::Ended => "its pods are deleted, and nothing makes them anew",
            Some(0) => "the workload is deactivated",
            _ => "the workload is evicted, gives back its quota and backs off",
        };
        let started = if member.pods_ready == PodsReady::AllReady { Watches::Ready } else { Watches::Running };
        let all = [
            (
                "waitForPodsReady.timeout",
                self.config.wait.as_ref().map_or(NEVER, |wait| wait.timeout),
                started,
                evicted,
            ),
            (
                "waitForPodsReady.unscheduledTimeout",
                self.config.wait.as_ref().map_or(NEVER, |wait| wait.unscheduled),
                Watches::Scheduled,
                evicted,
            ),
            (
                "waitForPodsReady.recoveryTimeout",
                self.config.wait.as_ref().map_or(NEVER, |wait| wait.recovery),
                Watches::Recovery,
                evicted,
            ),
            ("max-exec-time-seconds", member.most_admitted, Watches::Completed, "the workload is deactivated"),
        ];
        let timers = all.into_iter().filter(|timer| timer.1 != NEVER);
        let timer = |(key, after, watches, then): (_, _, _, &str)| {
            let is_partial = member.pods_ready == PodsReady::FirstSetRunning && watches != Watches::Completed;
            let then = format!("{then}{}", if is_partial { ", but only if the master is affected" } else { "" });
            Deadline { key, after, late: 0, watches, then }
        };
        timers.map(timer).collect()
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        if let Some(workload) = workload {
            let Some((member, queue)) = self.members[workload].as_ref().zip(self.queue_of(workload)) else {
                return Vec::new();
            };
            let queue = &self.queues.all[queue];
            let order = if queue.policies.strict { "StrictFIFO" } else { "BestEffortFIFO" };
            let waits = format!("It waits in {} ({order}) with priority {}.", queue.name, member.priority);
            let split = member
                .replicas
                .as_ref()
                .map(|own| format!("Its {} replicas are each a Workload of their own.", own.count));
            let partial =
                member.min_parallelism.map(|least| format!("It may be admitted with as few as {least} of its pods."));
            return [Some(waits), split, partial].into_iter().flatten().collect();
        }
        let mut lines = vec![format!("The defaults are those of Kueue {}.", self.version)];
        lines.extend(self.queues.describe());
        let Some(wait) = &self.config.wait else {
            lines.push("waitForPodsReady is off: an admitted job keeps its quota however long its pods take.".into());
            return lines;
        };
        let end = match wait.most_backoffs {
            u32::MAX => "it never gives up".into(),
            most => format!("it gives up after {} admissions", most + 1),
        };
        let backoffs = ladder((1..=wait.most_backoffs).map(|evictions| wait.backoff(evictions)));
        let timeout = time::format(wait.timeout);
        lines.push(format!("The timeout is {timeout} at every admission and never grows, so a job that always needs longer never starts."));
        lines.push(format!("Backoffs: {}; {end}.", if backoffs.is_empty() { "none" } else { &backoffs }));
        lines.extend(
            wait.blocks
                .then(|| "blockAdmission is on: while one job is not ready, no other is admitted anywhere.".into()),
        );
        lines
    }

    fn settings(&self) -> serde_json::Value {
        let of = |pick: fn(&Wait) -> u64| {
            self.config.wait.as_ref().map(pick).filter(|&span| span != NEVER).map(time::seconds)
        };
        serde_json::json!({
            "version": self.version.to_string(),
            "timeouts_s": {"timeout": of(|wait| wait.timeout), "recoveryTimeout": of(|wait| wait.recovery)},
        })
    }
}
