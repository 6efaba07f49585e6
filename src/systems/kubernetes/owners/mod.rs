//! The controller that stands for every owner of pods. Each kind's reader says in [`Management`] what its own controller
//! does, so the rules also hold for an object that another one wraps.

mod describe;
mod in_place;
mod ledger;
mod losses;
mod making;
mod scaling;
#[cfg(test)]
mod tests;
mod timers;

use crate::api::{Context, Controller, ControllerSetup, Deadline, Interests, JobRole, News, Orders};
use crate::base::random::Key;
use crate::base::slab::SideTable;
use crate::cluster::{JobId, World};
use crate::model::{Management, Model, Owner, PodSet};
use ledger::Ledger;

struct Owners {
    /// By workload, whether it has an owner to act.
    governed: Vec<bool>,
    /// Some owner has work to do before any pod is lost.
    watches: bool,
}

pub fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let workloads = 0..context.workloads.len();
    workloads.clone().for_each(|workload| super::steps::read_runtimes(context, workload));
    let acts = |set: &PodSet| set.owner != Owner::Attempt || set.management.needs_watching();
    let governed: Vec<bool> = workloads.clone().map(|workload| context.sets(workload).iter().any(acts)).collect();
    let watches = workloads.flat_map(|workload| context.sets(workload)).any(|set| set.management.needs_watching());
    governed.contains(&true).then(|| Box::new(Owners { governed, watches }) as _)
}

impl ControllerSetup for Owners {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    fn governs(&self, workload: usize) -> bool {
        self.governed[workload]
    }

    fn interests(&self) -> Interests {
        Interests { jobs: if self.watches { JobRole::Watcher } else { JobRole::AfterLoss }, ..Interests::NONE }
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Ledgers::default()))
    }

    fn deadlines(&self, model: &Model, workload: usize) -> Vec<Deadline> {
        describe::deadlines(sets_of(model, workload))
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        workload.map_or(Vec::new(), |workload| describe::sentences(sets_of(model, workload)))
    }
}

fn sets_of(model: &Model, workload: usize) -> &[PodSet] {
    model.classes[model.classes_of(workload)].first().map_or(&[], |class| &class.sets)
}

#[derive(Default)]
struct Ledgers(SideTable<Ledger>);

/// One job's owners, as they answer one piece of news.
struct Turn<'t, 'm> {
    job: JobId,
    sets: &'m [PodSet],
    ledger: &'t mut Ledger,
    world: &'t World<'m>,
    orders: &'t mut Orders,
}

impl<'m> Turn<'_, 'm> {
    fn management(&self, set: u32) -> &'m Management {
        &self.sets[set as usize].management
    }

    /// The sets of the object that this set belongs to.
    fn sets_beside(&self, set: u32) -> impl Iterator<Item = u32> + use<'m> {
        let object = self.management(set).object;
        (0..).zip(self.sets).filter(move |(_, other)| other.management.object == object).map(|(index, _)| index)
    }
}

impl Controller for Ledgers {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let mut turn = Turn { job, sets: &world.class(job).sets, ledger: &mut self.0[job], world, orders };
        match news {
            News::Submitted => return *turn.ledger = Ledger::default(),
            News::Withdrawn if world.life(job).recreates_objects => return turn.ledger.forget_objects(),
            News::Withdrawn | News::Broken | News::Ended => return turn.ledger.stand_down(),
            News::Deployed => turn.deployed(),
            News::Adopted => turn.adopted(),
            _ if turn.ledger.is_idle => return,
            News::Lost { set, index, how } => turn.lost(set, index, how),
            News::Removed { set, index } => turn.removed(set, index),
            News::Timer => turn.enforce_deadlines(),
            News::Changed => {}
            _ => return,
        }
        if turn.ledger.is_idle {
            return;
        }
        // A lost pod is still there when its loss is told, and so are the old pods until a restart is carried out.
        if !matches!(news, News::Lost { .. }) && turn.ledger.restarted_attempt != Some(world.jobs[job].attempt) {
            turn.make_pods();
            turn.follow_progress();
            turn.follow_restart_in_place();
            turn.scale();
        }
        turn.set_timer();
    }
}
