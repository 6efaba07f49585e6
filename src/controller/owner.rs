//! What Kubernetes itself does about a lost pod: a Deployment replaces it at once, a StatefulSet when it is gone, and
//! a Job after a backoff and up to its `backoffLimit`.

use super::{Context, Controller, Loss, News, Order, Orders, Setup, Timer};
use crate::base::random::Key;
use crate::base::slab::Beside;
use crate::base::time::{MINUTE, NEVER, SECOND, Time, doubled};
use crate::cluster::{JobId, World};
use crate::model::{Model, Owner};

/// A Job's first and longest wait before it replaces a pod.
const BACKOFF: (Time, Time) = (10 * SECOND, 10 * MINUTE);

/// By workload: whether it has an owner to act, and whether a requeue makes its objects anew.
struct Owners(Vec<Option<bool>>);

pub fn read(context: &mut Context) -> Option<Box<dyn Setup>> {
    let model = &*context.model;
    let highest = model.classes.iter().flat_map(|class| &class.sets).map(|set| set.spec.priority).max();
    let governed = context.workloads.iter().enumerate().map(|(workload, source)| {
        let (life, sets) = (&model.lives[workload], context.sets(workload));
        let exits = life.crashes.is_some() || life.stages().any(|stage| stage.fail > 0.0 || stage.uses.is_some());
        let exposed = sets.iter().any(|set| set.spec.probes().killer().is_some() || Some(set.spec.priority) < highest);
        let acts = (exits || exposed || model.has_faults()) && !source.field.get("retry").exists();
        acts.then(|| source.object(&["AppWrapper"]).is_some())
    });
    let governed: Vec<_> = governed.collect();
    governed.iter().any(Option::is_some).then(|| Box::new(Owners(governed)) as _)
}

impl Setup for Owners {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn governs(&self, workload: usize) -> bool {
        self.0[workload].is_some()
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Replacer { owners: self, states: Beside::default() }))
    }

    fn timers(&self, _: &Model, _: usize) -> Vec<Timer> {
        Vec::new()
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        let classes = workload.map_or(&[][..], |workload| &model.classes[model.classes_of(workload)]);
        let line = match classes.first().and_then(|class| class.sets.first()).map(|set| set.owner) {
            Some(Owner::Job { backoff_limit }) => {
                format!(
                    "A failed pod is replaced after 10s, doubling to 10m; the Job fails after more than {backoff_limit} failures."
                )
            }
            Some(Owner::Identity) => "A pod on a lost node is not replaced until that node comes back.".into(),
            Some(Owner::Nobody) => "Nothing replaces its pod.".into(),
            _ => return Vec::new(),
        };
        vec![line]
    }
}

#[derive(Default)]
struct State {
    failed_pods: u32,
    /// Of the pods that there are now.
    restarts: u32,
    /// Sets and indexes.
    missing: Vec<(u32, u32)>,
}

struct Replacer<'a> {
    owners: &'a Owners,
    states: Beside<State>,
}

impl Controller for Replacer<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let (state, owner) = (&mut self.states[job], |set: u32| world.class(job).sets[set as usize].owner);
        match news {
            News::Submitted => *state = State::default(),
            News::Offered => orders.give(job, Order::Pass),
            News::Withdrawn => {
                let anew = self.owners.0[world.jobs[job].workload as usize] == Some(true);
                *state = State { failed_pods: if anew { 0 } else { state.failed_pods }, ..State::default() };
            }
            News::Timer => {
                state.missing.drain(..).for_each(|(set, index)| orders.give(job, Order::Replace { set, index }))
            }
            News::Removed { set, index } if owner(set) == Owner::Identity => {
                orders.give(job, Order::Replace { set, index })
            }
            News::Lost { set, index, how } => match (owner(set), how) {
                (_, Loss::Stranded) | (Owner::Identity, Loss::Evicted) => {}
                (Owner::Job { backoff_limit }, Loss::Restarted) => {
                    state.restarts += 1;
                    if state.restarts >= backoff_limit {
                        orders.give(job, Order::Break("its restarts reached backoffLimit"));
                    }
                }
                (_, Loss::Restarted) => {}
                (Owner::Job { backoff_limit }, _) if state.failed_pods >= backoff_limit => {
                    state.missing.clear();
                    orders.give(job, Order::Wake(NEVER));
                    orders.give(job, Order::Break("more pods failed than backoffLimit allows"));
                }
                (Owner::Job { .. }, _) => {
                    orders.give(job, Order::Wake(world.now + doubled(BACKOFF.0, state.failed_pods, BACKOFF.1)));
                    state.failed_pods += 1;
                    state.missing.push((set, index));
                }
                (Owner::Nobody, _) => orders.give(job, Order::Break("its pod was lost, and nothing replaces it")),
                (Owner::Replicas | Owner::Identity, _) => orders.give(job, Order::Replace { set, index }),
            },
            _ => {}
        }
    }
}
