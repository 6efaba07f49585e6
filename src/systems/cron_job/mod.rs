//! CronJob: a Job on a schedule, and what becomes of a run that is due while the last is still going.

#[cfg(test)]
mod tests;

use crate::api::{Context, Controller, ControllerEntry, ControllerSetup, News, Order, Orders, System};
use crate::base::cron::Schedule;
use crate::base::limits::LIVE_PODS;
use crate::base::random::Key;
use crate::base::text::quoted;
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, World};
use crate::doc::Field;
use crate::doc::format::{Choice, Flag, Text};
use crate::model::{Arrivals, Model};
use crate::read::{Jobs, Sets, WorkloadKind, name_of, seconds};

pub const SYSTEM: System = System {
    controller: ControllerEntry::implied(read),
    workloads: &[WorkloadKind::new("CronJob", cron_job)],
    ..System::named("cronjob")
};

fn cron_job(object: &Field, sets: &mut Sets) {
    sets.add_jobs(&Jobs::one(&name_of(object)), &object.at("spec.jobTemplate.spec"));
}

#[derive(Clone, Copy)]
enum Overlap {
    /// The new run waits for the last to end, for at most this long, and only until the next is due.
    Forbid(Time),
    Replace,
}

/// By workload, unless its runs may overlap.
struct Policies(Vec<Option<Overlap>>);

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let mut policies = Vec::new();
    for (workload, source) in context.workloads.iter().enumerate() {
        let spec = source.object(&["CronJob", "RayCronJob"]).map(|object| object.get("spec"));
        policies.push(spec.as_ref().and_then(overlap));
        if let Some(spec) =
            spec.filter(|_| !source.field.get("arrivals").exists() && !context.sets(workload).is_empty())
        {
            context.model.lives[workload].arrivals = arrivals(&spec, context.model.horizon + context.model.overtime);
        }
    }
    policies.iter().any(Option::is_some).then(|| Box::new(Policies(policies)) as _)
}

fn overlap(spec: &Field) -> Option<Overlap> {
    match spec.get("concurrencyPolicy").or(Choice(&["Allow", "Forbid", "Replace"]), "Allow") {
        "Forbid" => Some(Overlap::Forbid(seconds(&spec.get("startingDeadlineSeconds")).unwrap_or(NEVER))),
        "Replace" => Some(Overlap::Replace),
        _ => None,
    }
}

fn arrivals(spec: &Field, end: Time) -> Arrivals {
    let (field, text) = (spec.get("schedule"), spec.get("schedule").need(Text));
    match Schedule::parse(&text) {
        _ if spec.get("suspend").or(Flag, false) => {
            spec.get("suspend")
                .warn("unused", "is true, so no job comes; give the workload `arrivals` to run it anyway");
            Arrivals::At(Vec::new())
        }
        Some(Schedule::Every(gap)) => Arrivals::Every(gap),
        Some(Schedule::Calendar(calendar)) => calendar.even_gap().map(Arrivals::Every).unwrap_or_else(|| {
            let times: Vec<Time> = calendar.times_before(end).take(LIVE_PODS.get() as usize + 1).collect();
            if times.len() as u64 > LIVE_PODS.get() {
                field.invalid(format!("has more than {} runs; shorten the horizon", LIVE_PODS.get()));
            }
            Arrivals::At(times)
        }),
        None => {
            if field.exists() {
                field
                    .invalid(format!("{} is no cron schedule; write five fields, such as '30 2 * * *'", quoted(&text)));
            }
            Arrivals::default()
        }
    }
}

impl ControllerSetup for Policies {
    fn name(&self) -> &'static str {
        "cronjob"
    }

    fn governs(&self, workload: usize) -> bool {
        self.0[workload].is_some()
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Runs { policies: self, states: vec![State::default(); self.0.len()] }))
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        let sentence = |policy| match policy {
            Overlap::Forbid(_) => {
                "A run waits for the last to end. One that is overtaken or too late is skipped, and counts as failed."
            }
            Overlap::Replace => "A run that is still going when the next is due is deleted, and counts as failed.",
        };
        workload.and_then(|workload| self.0[workload]).map(|policy| sentence(policy).into()).into_iter().collect()
    }
}

#[derive(Clone, Default)]
struct State {
    active: Option<JobId>,
    waiting: Option<JobId>,
}

struct Runs<'a> {
    policies: &'a Policies,
    /// By workload.
    states: Vec<State>,
}

impl Controller for Runs<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let workload = world.jobs[job].workload as usize;
        let (Some(policy), state) = (self.policies.0[workload], &mut self.states[workload]) else { return };
        match (news, policy) {
            (News::Offered, Overlap::Forbid(patience)) if state.active.is_some() => {
                if let Some(overtaken) = state.waiting.replace(job) {
                    orders.give(overtaken, Order::Fail("it was skipped, as the last run was still going"));
                }
                orders.give(job, Order::Tell("the last run is still going"));
                orders.give(job, Order::Wake(world.after(patience)));
            }
            (News::Offered, _) => {
                if let Some(replaced) = state.active.replace(job) {
                    orders.give(replaced, Order::Fail("the next run replaced it"));
                }
                orders.give(job, Order::Pass);
            }
            (News::Adopted, _) => state.active = Some(job),
            (News::Timer, _) if state.waiting == Some(job) => {
                orders.give(job, Order::Fail("it was skipped, as it passed startingDeadlineSeconds"));
            }
            (News::Ended, _) if state.waiting == Some(job) => state.waiting = None,
            (News::Ended, _) if state.active == Some(job) => {
                state.active = state.waiting.take();
                state.active.into_iter().for_each(|next| orders.give(next, Order::Pass));
            }
            _ => {}
        }
    }
}
