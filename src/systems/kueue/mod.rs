//! Kueue (kubernetes-sigs/kueue at ff69552e79, after v0.19.2): quota, order, preemption and `waitForPodsReady`.

mod knobs;
mod admission;
mod config;
mod members;
mod preemption;
mod queues;
mod quota;
mod rules;
mod version;

use crate::api::{FileKey, ControllerEntry, System, Context, Controller, ControllerSetup, Deadline, Watches, ladder};
use crate::base::random::Key;
use crate::base::time::{self, NEVER};
use crate::doc::Field;
use crate::model::Model;
use config::{Config, Wait};
use members::{Member, Plan, PodsReady};
use queues::Queues;
use version::Version;

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    files: &[
        FileKey::new("config", &["Configuration"]).of_group("kueue"),
        FileKey::new("queues", &["ClusterQueue", "LocalQueue", "ResourceFlavor", "WorkloadPriorityClass", "Cohort"]),
    ],
    knobs: knobs::KNOBS, ..System::named("kueue")
};

/// The quantile of each stage that stands for a slow start.
const SLOW_START: f64 = 0.999;

struct Kueue {
    version: Version,
    wait: Option<Wait>,
    queues: Queues,
    /// By workload.
    members: Vec<Option<Member>>,
    /// By class.
    plans: Vec<Plan>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    // Every workload is asked, since asking warns of a misspelt label.
    let needed = context.workloads.iter().filter_map(members::queue_name).count() > 0;
    let field = context.section("kueue", needed, &["config", "queues", "version"])?;
    let configuration = field.get("config").configuration("Configuration");
    let known_version = Version::read(&field, &configuration);
    let version = known_version.unwrap_or(Version::LATEST);
    let config = Config::read(&configuration, version);
    let queues = Queues::read(&field.get("queues"), context.model);
    let read = |workload| Member::read(context, workload, &queues, &config, field.is_written());
    let members: Vec<_> = (0..context.workloads.len()).map(read).collect();
    context.warn_if_idle(&field, &members, "workloads that name a queue");
    let plans = (0..context.model.classes.len())
        .map(|class| members::plan(context, class, &members, &queues, &config))
        .collect();
    if let Some(wait) = config.wait.as_ref().filter(|wait| wait.is_implied && known_version.is_none()) {
        name_assumed_version(&field, wait, context.model, &members);
    }
    Some(Box::new(Kueue { version, wait: config.wait, queues, members, plans }))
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

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(admission::Admission::new(self)))
    }

    fn deadlines(&self, _: &Model, workload: usize) -> Vec<Deadline> {
        let Some(member) = &self.members[workload] else { return Vec::new() };
        let evicted = match self.wait.as_ref().map(|wait| wait.most_backoffs) {
            Some(0) => "the workload is deactivated",
            _ => "the workload is evicted, gives back its quota and backs off",
        };
        let started = if member.pods_ready == PodsReady::AllReady { Watches::Ready } else { Watches::Running };
        let all = [
            ("waitForPodsReady.timeout", self.wait.as_ref().map_or(NEVER, |wait| wait.timeout), started, evicted),
            (
                "waitForPodsReady.recoveryTimeout",
                self.wait.as_ref().map_or(NEVER, |wait| wait.recovery),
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
            let queue =
                self.members[workload].as_ref().and_then(|member| Some((member, &self.queues.all[member.queue?])));
            let order = |strict| if strict { "StrictFIFO" } else { "BestEffortFIFO" };
            let line = |(member, queue): (&Member, &queues::Queue)| {
                format!("It waits in {} ({}) with priority {}.", queue.name, order(queue.strict), member.priority)
            };
            return queue.map(line).into_iter().collect();
        }
        let mut lines = vec![format!("The defaults are those of Kueue {}.", self.version)];
        lines.extend(self.queues.describe());
        let Some(wait) = &self.wait else {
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
        let of = |pick: fn(&Wait) -> u64| self.wait.as_ref().map(pick).filter(|&span| span != NEVER).map(time::seconds);
        serde_json::json!({
            "version": self.version.to_string(),
            "timeouts_s": {"timeout": of(|wait| wait.timeout), "recoveryTimeout": of(|wait| wait.recovery)},
        })
    }
}
