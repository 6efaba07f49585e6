//! GPU packing: every feasible node is scored by one [`Scorer`]. The built-in ones follow the simulator of Weng et
//! al., "Beware of Fragmentation" (USENIX ATC 2023), at commit 8f3d641.

mod best_fit;
mod clustering;
mod dot_product;
mod fgd;
mod knobs;
mod packing;
mod random;

use crate::api::{SchedulerContext, SchedulerEntry, SchedulerSetup, System};
use crate::doc::format::Choice;
use crate::policy::framework::Framework;
use crate::policy::scorer::{ByScorer, Scorer};
use crate::policy::ties::TieRule;
use std::sync::Arc;

pub const SYSTEM: System = System {
    scheduler: Some(SchedulerEntry {
        read,
        claims: |pod, listing| listing.claims(pod, "gpu"),
        policies: &POLICIES,
        own_requests: None,
    }),
    knobs: knobs::KNOBS,
    ..System::named("gpu")
};

const SCORERS: &[(&str, &dyn Scorer)] = &[
    ("fgd", &fgd::Fgd),
    ("best-fit", &best_fit::BestFit),
    ("dot-prod", &dot_product::DotProduct),
    ("gpu-clustering", &clustering::Clustering),
    ("gpu-packing", &packing::Packing),
    ("random", &random::Random),
];

/// kube-scheduler's own strategies, with GPUs counted beside CPU and memory.
const STRATEGIES: [(&str, &str); 2] = [("least-allocated", "LeastAllocated"), ("most-allocated", "MostAllocated")];

/// The names of the strategies and then of the scorers.
const POLICIES: [&str; STRATEGIES.len() + SCORERS.len()] = {
    let mut names = [""; STRATEGIES.len() + SCORERS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = if index < STRATEGIES.len() { STRATEGIES[index].0 } else { SCORERS[index - STRATEGIES.len()].0 };
        index += 1;
    }
    names
};

fn read(context: &SchedulerContext) -> Box<dyn SchedulerSetup> {
    let SchedulerContext { section, model, typical, .. } = context;
    section.only(&["policy", "ties", "podsPerSecond"]);
    let written = section.get("policy").or(Choice(&POLICIES), SCORERS[0].0);
    let name = context.chosen_as.filter(|name| POLICIES.contains(name)).unwrap_or(written);
    if let Some((_, strategy)) = STRATEGIES.iter().find(|entry| entry.0 == name) {
        return Box::new(
            Framework::scoring_gpus(strategy, model).paced(TieRule::read(section, "random"), context.decision_time()),
        );
    }
    let (_, scorer) = *SCORERS.iter().find(|entry| entry.0 == name).unwrap_or(&SCORERS[0]);
    let mut setup = ByScorer::new(name, Arc::new(scorer), model, typical(), TieRule::read(section, "fixed"));
    setup.decision_time = context.decision_time();
    Box::new(setup)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Typical;
    use crate::model::Model;
    use crate::systems::tests::Rig;

    #[test]
    fn each_scorer_gives_the_scores_of_its_formula() {
        let expected = [[50.0, 50.0], [37.0, 18.0], [85.0, 81.0], [81.0, 25.0], [48.0, 25.0], [0.0, 0.0]];
        for (&(name, scorer), scores) in SCORERS.iter().zip(expected) {
            let setup = |model: &Model| {
                ByScorer::new(name, Arc::new(scorer), model, Typical::of_workloads(model), TieRule::Fixed)
            };
            assert_eq!(Rig::with_pods(1).scores(setup), scores, "{name}");
        }
    }

    #[test]
    fn each_strategy_gives_the_mean_share_of_cpu_and_gpus() {
        for ((name, strategy), scores) in STRATEGIES.into_iter().zip([[62.0, 81.0], [37.0, 18.0]]) {
            assert_eq!(Rig::with_pods(1).scores(|model| Framework::scoring_gpus(strategy, model)), scores, "{name}");
        }
    }
}
