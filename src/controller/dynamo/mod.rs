//! The Dynamo operator (ai-dynamo/dynamo, `deploy/operator`): it deploys graphs only while it is up, and restores
//! workers from a snapshot. What ends a broken graph is `grove`.

mod failover;
mod rules;

use super::{Context, Controller, News, Order, Orders, Setup, Timer};
use crate::base::dist::Dist;
use crate::base::random::Key;
use crate::base::time::{self, MINUTE, NEVER, Time};
use crate::cluster::{JobId, World};
use crate::doc::Field;
use crate::doc::format::{Flag, GoDuration};
use crate::model::Model;
use crate::read::{optional_dist, workers_without_checkpoint};
use crate::stats::Values;
use failover::{Gaps, Operator};

struct Dynamo {
    operator: Operator,
    termination_delay: Option<i64>,
    /// From the first ready worker until its snapshot can be restored; none if there are no snapshots.
    capture: Option<Dist>,
    /// By workload.
    graphs: Vec<bool>,
    restores: Vec<bool>,
}

fn config<'a>(controllers: &Field<'a>) -> Field<'a> {
    controllers.at("dynamo.config").configuration("OperatorConfiguration")
}

/// A zero stands for the default.
fn duration(field: &Field, default: Time) -> i64 {
    Some(field.or(GoDuration, default as i64)).filter(|&nanos| nanos != 0).unwrap_or(default as i64)
}

/// What the operator gives each graph; none if it does not use Grove.
pub fn termination_delay(controllers: &Field) -> Option<i64> {
    let grove = config(controllers).at("orchestrators.grove");
    Some(duration(&grove.get("terminationDelay"), 15 * MINUTE)).filter(|_| grove.get("enabled").or(Flag, true))
}

pub fn read(context: &mut Context) -> Option<Box<dyn Setup>> {
    let graphs: Vec<bool> =
        context.workloads.iter().map(|source| source.object(&["DynamoGraphDeployment"]).is_some()).collect();
    let field = context.section("dynamo", graphs.contains(&true), &["config", "operator", "capture"])?;
    let config = config(context.controllers);
    if config.exists() {
        rules::check(&config.unlisted());
    }
    let (snapshots, capture) = (config.at("checkpoint.enabled").or(Flag, false), optional_dist(&field.get("capture")));
    let termination_delay = termination_delay(context.controllers);
    let mut restores = vec![false; graphs.len()];
    for workload in (0..graphs.len()).filter(|&workload| graphs[workload]) {
        let warm_boot = context.workloads[workload].field.at("startup.warmBoot");
        match (snapshots, warm_boot.exists()) {
            (true, false) => {
                warm_boot.warn("missing-section", "is missing, so workers boot cold although checkpoints are enabled")
            }
            (false, true) => warm_boot.warn("unused", "has no effect unless the operator has checkpoint.enabled"),
            _ => {}
        }
        if snapshots {
            let graph = context.workloads[workload].object(&["DynamoGraphDeployment"]);
            let cold = graph.map(workers_without_checkpoint).unwrap_or_default();
            cold.iter().for_each(|flag| {
                flag.warn("trap", "is not true, and each worker must opt in, so the graph boots cold")
            });
            restores[workload] = cold.is_empty();
        }
        if termination_delay.is_none() {
            context.all_sets_mut(workload).for_each(|set| set.clique = None);
        }
    }
    let operator = Operator::read(&field.get("operator"), &config);
    Some(Box::new(Dynamo {
        operator,
        termination_delay,
        capture: snapshots.then(|| capture.unwrap_or_default()),
        graphs,
        restores,
    }))
}

impl Setup for Dynamo {
    fn name(&self) -> &'static str {
        "dynamo"
    }

    fn governs(&self, workload: usize) -> bool {
        self.graphs[workload]
    }

    fn start<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>> {
        let (gaps, snapshots) = (self.operator.gaps(model, key), vec![NEVER; self.graphs.len()]);
        (gaps.is_some() || self.capture.is_some()).then(|| Box::new(Reconciler { dynamo: self, gaps, snapshots }) as _)
    }

    fn timers(&self, _: &Model, _: usize) -> Vec<Timer> {
        Vec::new()
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        let grove = self.termination_delay.map_or("Graphs are not deployed through Grove.".into(), |delay| {
            format!(
                "One component below its minAvailable for {} restarts its whole graph.",
                time::format(delay.max(0) as Time)
            )
        });
        if workload.is_some() { Vec::new() } else { vec![grove, self.operator.describe()] }
    }

    fn settings(&self) -> serde_json::Value {
        serde_json::json!({"timeouts_s": {"terminationDelay": self.termination_delay.map(|nanos| nanos as f64 / 1e9)}})
    }
}

struct Reconciler<'a> {
    dynamo: &'a Dynamo,
    gaps: Option<Gaps>,
    /// By workload, when its snapshot is ready.
    snapshots: Vec<Time>,
}

impl Controller for Reconciler<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let state = &world.jobs[job];
        let snapshot = &mut self.snapshots[state.workload as usize];
        if let Some(capture) =
            self.dynamo.capture.as_ref().filter(|_| *snapshot == NEVER && state.up == world.class(job).pods)
        {
            *snapshot = world.now.saturating_add(capture.draw(state.key.named("capture")));
        }
        if *snapshot <= world.now && !state.warm && self.dynamo.restores[state.workload as usize] {
            orders.give(job, Order::Warm(true));
        }
        match (news, self.gaps.as_ref().map_or(world.now, |gaps| gaps.managed_from(world.now))) {
            (News::Offered | News::Timer, managed) if managed == world.now => orders.give(job, Order::Pass),
            (News::Offered | News::Timer, managed) => orders.give(job, Order::Wake(managed)),
            _ => {}
        }
    }

    fn report(&mut self, values: &mut Values) {
        self.gaps.iter().for_each(|gaps| gaps.report(values));
    }
}
