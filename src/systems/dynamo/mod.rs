//! The Dynamo operator (ai-dynamo/dynamo, `deploy/operator`): it deploys graphs only while it is up, and restores
//! workers from a snapshot. What ends a broken graph is `grove`.

mod failover;
mod graph;
mod rules;

use crate::api::{
    Context, Controller, ControllerEntry, ControllerSetup, FileKey, News, Order, Orders, RunMetrics, System,
};
use crate::base::dist::Dist;
use crate::base::random::Key;
use crate::base::time::{self, HOUR, MINUTE, NEVER, Time};
use crate::cluster::{JobId, World};
use crate::doc::Field;
use crate::doc::format::{Flag, GoDuration};
use crate::model::{Clique, Model};
use crate::read::groups::KAI_SCHEDULER;
use crate::read::{WorkloadKind, optional_dist};
use failover::{Gaps, Operator};

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    workloads: &[WorkloadKind::new("DynamoGraphDeployment", graph::pod_sets)
        .service()
        .named_in("nvidia.com/dynamo-graph-deployment-name")],
    files: &[FileKey::new("config", &["OperatorConfiguration"]).of_group("dynamo")],
    metrics: failover::METRICS,
    ..System::named("dynamo")
};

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

/// What the operator gives each graph; none if it does not use Grove. With no configuration it is taken to come from
/// its Helm chart, which has a longer delay than the operator's own, and installs Grove only on request.
fn termination_delay(config: &Field, needs_grove: bool) -> Option<i64> {
    let (grove, default) = (config.at("orchestrators.grove"), if config.exists() { 15 * MINUTE } else { 4 * HOUR });
    let delay = duration(&grove.get("terminationDelay"), default);
    grove.get("enabled").or(Flag, config.exists() || needs_grove).then_some(delay)
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let graphs: Vec<bool> =
        context.workloads.iter().map(|source| source.object(&["DynamoGraphDeployment"]).is_some()).collect();
    let field = context.section("dynamo", graphs.contains(&true), &["config", "operator", "capture"])?;
    let config = config(context.controllers);
    if config.exists() {
        rules::check(&config.unlisted());
    }
    let (snapshots, capture) = (config.at("checkpoint.enabled").or(Flag, false), optional_dist(&field.get("capture")));
    let mut objects = context.workloads.iter().filter_map(|source| source.object(&["DynamoGraphDeployment"]));
    let termination_delay = termination_delay(&config, objects.any(graph::is_multinode));
    // Unless it is told, the operator looks whether the cluster has KAI.
    let has_kai =
        config.at("orchestrators.kaiScheduler.enabled").opt(Flag).unwrap_or(context.scheduler.get("kai").is_written());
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
            let cold = graph.map(graph::workers_without_checkpoint).unwrap_or_default();
            cold.iter().for_each(|flag| {
                flag.warn("trap", "is not true, and each worker must opt in, so the graph boots cold")
            });
            restores[workload] = cold.is_empty();
        }
        let opts_out =
            context.workloads[workload].object(&["DynamoGraphDeployment"]).is_some_and(graph::opts_out_of_grove);
        let delay = termination_delay.filter(|_| !opts_out).map(|delay| delay.max(1) as Time);
        for set in context.all_sets_mut(workload) {
            set.clique =
                set.clique.zip(delay).map(|(clique, termination_delay)| Clique { termination_delay, ..clique });
            set.grouping.gang = set.grouping.gang.filter(|_| delay.is_some());
            if has_kai && delay.is_some() && set.spec.scheduler.is_empty() {
                set.spec.scheduler = KAI_SCHEDULER.into();
            }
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

impl ControllerSetup for Dynamo {
    fn name(&self) -> &'static str {
        "dynamo"
    }

    fn governs(&self, workload: usize) -> bool {
        self.graphs[workload]
    }

    fn warms_starts(&self) -> bool {
        true
    }

    fn start<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>> {
        let (gaps, snapshots) = (self.operator.gaps(model, key), vec![NEVER; self.graphs.len()]);
        (gaps.is_some() || self.capture.is_some()).then(|| Box::new(Reconciler { dynamo: self, gaps, snapshots }) as _)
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
            self.dynamo.capture.as_ref().filter(|_| *snapshot == NEVER && state.up == world.jobs[job].wanted)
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

    fn report(&mut self, _: &World, report: &mut RunMetrics) {
        self.gaps.iter().for_each(|gaps| gaps.report(&mut report.cluster));
    }
}
