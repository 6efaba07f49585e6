//! Whether the eviction API lets a pod go, as its PodDisruptionBudget stands now.

use super::{PodId, World};
use crate::model::Owner;

/// The pods that one budget selects.
#[derive(Clone, Copy, Default)]
struct Standing {
    /// How many their owners want.
    expected: u32,
    ready: u32,
    /// Some have an owner with no `replicas`, such as a Job.
    lacks_scale: bool,
}

/// The budgets as they would stand after some evictions. They are counted when the first protected pod is asked about.
#[derive(Clone)]
pub struct Disruptions<'w, 'm> {
    world: &'w World<'m>,
    standings: Vec<Standing>,
}

impl<'w, 'm> Disruptions<'w, 'm> {
    pub fn new(world: &'w World<'m>) -> Self {
        Self { world, standings: Vec::new() }
    }

    /// Whether a pod may be evicted after those that were taken before. If it may, it is counted as gone.
    pub fn take(&mut self, pod: PodId) -> bool {
        let (model, pod) = (self.world.model, &self.world.pods[pod]);
        let place = match model.shape(pod.shape).budgets[..] {
            _ if !pod.running => return true,
            [] => return true,
            [only] => only as usize,
            // The API refuses a pod that several budgets select.
            _ => return false,
        };
        if self.standings.is_empty() {
            self.standings = standings(self.world);
        }
        let (budget, standing) = (&model.policies.budgets[place], &mut self.standings[place]);
        let is_unknown = budget.bound.needs_scale() && (standing.lacks_scale || standing.expected == 0);
        let desired = budget.bound.desired(standing.expected);
        let has_spare = !is_unknown && standing.ready > desired;
        if pod.ready {
            standing.ready -= u32::from(has_spare);
            return has_spare;
        }
        budget.lets_unready_go || has_spare || (!is_unknown && desired > 0 && standing.ready == desired)
    }
}

fn standings(world: &World) -> Vec<Standing> {
    let model = world.model;
    let mut standings = vec![Standing::default(); model.policies.budgets.len()];
    for job in world.jobs.ids().filter(|&job| world.jobs[job].phase.is_dispatched()) {
        for (index, set) in (0..).zip(&world.class(job).sets) {
            for &budget in &model.shape(set.shapes[0].steady).budgets {
                let standing = &mut standings[budget as usize];
                standing.expected += if set.owner == Owner::Nobody { 0 } else { world.choice(job, index).count };
                standing.lacks_scale |= matches!(set.owner, Owner::Job { .. });
            }
        }
        for pod in world.live_pods(job).filter(|pod| pod.ready) {
            model.shape(pod.shape).budgets.iter().for_each(|&budget| standings[budget as usize].ready += 1);
        }
    }
    standings
}

impl World<'_> {
    /// Whether the eviction API would let this pod go now. For several pods at once, use [`Disruptions`].
    pub fn may_evict(&self, pod: PodId) -> bool {
        Disruptions::new(self).take(pod)
    }
}
