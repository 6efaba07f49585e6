//! Reads a scenario from top to bottom.

use super::{cluster, doubts, ignore, left_out, objects, snapshot, traps, workload};
use crate::api::{Context, WorkloadSource};
use crate::base::limits::RUNS;
use crate::base::time::{self, DAY};
use crate::cluster::{MOST_DEVICES, Typical};
use crate::doc::format::{Choice, Duration, Int, Real, Text};
use crate::doc::{Field, Problem, Reader, Warning};
use crate::model::{GPU, Model, WHOLE_GPU};
use crate::read::Surroundings;
use crate::sim::Simulation;
use crate::stats::{Better, Metric};
use crate::systems;

pub struct Built {
    pub simulation: Simulation,
    pub warnings: Vec<Warning>,
    /// Why no figure may be given: what is neither simulated nor listed under `ignore`.
    pub(super) refusals: Vec<Problem>,
    pub description: String,
    /// What variants are ranked by, if the scenario says.
    pub goal: Option<Metric>,
    pub replications: u32,
    pub seed: u64,
    /// By what share of the nodes `calibrate` missed the cluster's size on a period that it had not fitted.
    pub size_error: Option<f64>,
    /// What prices are in.
    pub currency: String,
}

/// None if the reader has found problems.
pub fn read(reader: &Reader, root: &Field) -> Option<Built> {
    root.only(&[
        "apiVersion",
        "kind",
        "description",
        "goal",
        "assumed",
        "ignore",
        "backtest",
        "currency",
        "horizon",
        "warmup",
        "overtime",
        "replications",
        "seed",
        "cluster",
        "scheduler",
        "controllers",
        "workloads",
        "sweep",
        "variants",
    ]);
    let (description, seed) = (root.get("description").text(), root.get("seed").or(Int(0, i64::MAX), 1) as u64);
    let goal =
        root.get("goal").opt(Text).and_then(|name| goal(&name).map_err(|why| root.get("goal").invalid(why)).ok());
    let replications = root.get("replications").or(Int(1, i64::MAX), 32) as u64;
    if replications > RUNS.get() {
        root.get("replications").invalid(format!("{replications} is {}", RUNS.refusal()));
    }
    let currency = root.get("currency").or(Text, "USD".into());
    let ignored = ignore::names(&root.get("ignore"));
    root.get("backtest").only(&["sizeError"]);
    let size_error = root.at("backtest.sizeError").opt(Real(-1.0, 100.0));
    // These two can be set, to null for instance; what they hold cannot.
    ["sweep", "variants"].into_iter().for_each(|key| _ = root.get(key));
    check_form(reader, &root.unlisted());
    let objects = objects::of_cluster(root);
    let surroundings = Surroundings::read(&objects);
    let mut model = Model { policies: crate::read::policies(&objects), ..times(root) };
    let cluster::Names { bottlenecks, exported } = cluster::read(&root.get("cluster"), &surroundings, &mut model);
    let read = |(name, field)| workload::read(name, field, &surroundings, &objects, &bottlenecks, &mut model);
    let mut workloads: Vec<WorkloadSource> = root.get("workloads").entries().into_iter().map(read).collect();
    left_out::refuse(&root.get("cluster"), &workloads);
    let setting = snapshot::SnapshotContext {
        reader,
        cluster: root.get("cluster"),
        objects: &objects,
        surroundings: &surroundings,
        exported: &exported,
        workloads: &workloads,
    };
    let running = snapshot::read(&setting, &mut model);
    workloads.extend(running.iter().map(|entry| snapshot::source(reader.read(entry))));
    let controllers = systems::read_controllers(&mut Context {
        controllers: &root.get("controllers"),
        cluster: &root.get("cluster"),
        scheduler: &root.get("scheduler"),
        workloads: &workloads,
        model: &mut model,
    });
    if !controllers.iter().any(|setup| setup.warms_starts()) {
        for warm_boot in workloads.iter().map(|source| source.field.at("startup.warmBoot")).filter(Field::exists) {
            warm_boot.warn("unused", "has no effect without NVCA's model cache or Dynamo's checkpoints");
        }
    }
    if let Err(why) = model.index() {
        root.get("workloads").invalid(why);
        return None;
    }
    if !root.get("warmup").exists() && !reader.has_problems() {
        model.run_in = model.needed_run_in(controllers.iter().any(|setup| setup.fixed_capacity().is_some()));
    }
    model.run_in = model.lives.iter().map(|life| life.inherited_since()).fold(model.run_in, u64::max);
    model.reports_sizes = root.at("scheduler.use").exists();
    let schedulers =
        systems::read_schedulers(&root.get("scheduler"), &model, &workloads, &|| Typical::of_workloads(&model));
    let simulation =
        Simulation { model, schedulers: schedulers.setups, scheduler_of: schedulers.of_shape, controllers };
    if simulation.tells_devices_apart()
        && simulation.model.catalog.sizes.iter().any(|size| size[GPU] > MOST_DEVICES * WHOLE_GPU)
    {
        root.get("cluster")
            .invalid(format!("has a node with more than {MOST_DEVICES} GPUs, too many to share or pack one by one"));
    }
    if reader.has_problems() {
        return None;
    }
    let model = &simulation.model;
    let oversells = simulation.schedulers.iter().any(|scheduler| scheduler.oversells());
    for (workload, source) in workloads.iter().enumerate().take(model.own_workloads().len()) {
        doubts::warn_of_short_horizon(model, &model.lives[workload], &source.field);
        traps::warn_of_traps(&simulation, workload, &source.field);
        doubts::warn_of_refusals(model, workload, &source.field);
        if oversells {
            doubts::warn_of_assumed_memory_use(&source.field);
        } else if !model.pools.is_empty() {
            doubts::warn_of_misfits(model, workload, &source.field);
        }
    }
    Some(Built {
        simulation,
        warnings: Vec::new(),
        refusals: ignore::refusals(reader.take_unsimulated(), &ignored),
        description,
        goal,
        replications: replications as u32,
        seed,
        size_error,
        currency,
    })
}

fn goal(name: &str) -> Result<Metric, String> {
    let ranks = |metric: &Metric| metric.better() != Better::Neither;
    Some(super::metric_named(name)?)
        .filter(ranks)
        .ok_or_else(|| format!("`{name}` is neither better high nor better low; write another metric"))
}

fn times(root: &Field) -> Model {
    let (horizon, warmup) = (root.get("horizon").or(Duration, DAY), root.get("warmup").opt(Duration).unwrap_or(0));
    if horizon == 0 {
        root.get("horizon").invalid("is zero, so nothing would be measured; write a time such as 7d");
    } else if warmup >= horizon {
        root.get("warmup")
            .invalid(format!("leaves nothing to measure; write less than the horizon of {}", time::format(horizon)));
    }
    Model {
        horizon,
        warmup: warmup.min(horizon),
        overtime: root.get("overtime").or(Duration, horizon),
        ..Model::default()
    }
}

/// The keys that say what the file is, and how it varies.
fn check_form(reader: &Reader, root: &Field) {
    root.get("apiVersion").opt(Choice(&["requeue-sim/v1"]));
    root.get("kind").opt(Choice(&["Scenario"]));
    root.get("assumed").items().iter().for_each(|figure| reader.warn("assumed", figure.need(Text)));
    for (_, axis) in root.get("sweep").entries() {
        if axis.node().is_none_or(|node| node.items().is_empty()) {
            axis.invalid("should be a list of values to try, such as [1, 2, 4]");
        }
    }
    root.get("variants").entries().iter().for_each(|(_, variant)| _ = variant.entries());
}
