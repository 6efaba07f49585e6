//! Warnings about a workload that is valid, and will not show what its author wants to see.

use crate::base::text::{counted, quoted, span};
use crate::base::time;
use crate::doc::Field;
use crate::model::{Arrivals, Class, Life, Model, NodeId, PodSet, Shape};

/// A run that holds less than this share of the steady load is too short.
const LEAST_LOAD: f64 = 0.75;

/// With a `warmup`, or where a full run-in would cost too much, measuring may start before the cluster has filled.
pub fn warn_of_short_horizon(model: &Model, life: &Life, field: &Field) {
    let (Some(runtime), Arrivals::Poisson { .. } | Arrivals::Every(_)) = (&life.runtime, &life.arrivals) else {
        return;
    };
    let (from, to) = (time::seconds(model.window().start), time::seconds(model.window().end));
    let runtimes: [f64; 32] = std::array::from_fn(|step| time::seconds(runtime.at((step as f64 + 0.5) / 32.0)));
    // Jobs of one run time hold a load in proportion to the lesser of that and the time so far.
    let held_until = |end: f64, run: f64| run.min(end) * (end - run.min(end) / 2.0);
    let held: f64 = runtimes.iter().map(|&run| (held_until(to, run) - held_until(from, run)) / (to - from)).sum();
    let steady: f64 = runtimes.iter().sum();
    if held < LEAST_LOAD * steady {
        let message = format!(
            "its jobs run for about {}, so the cluster, which starts empty, holds only {:.0}% of their steady load; \
             raise `horizon` and `warmup`",
            span(steady / 32.0),
            100.0 * held / steady
        );
        field.warn("short-horizon", message);
    }
}

/// Where a scheduler oversells memory, how much of its request a pod uses decides whether any is killed.
pub fn warn_of_assumed_memory_use(field: &Field) {
    if !field.get("memoryUse").exists() {
        let message = "is not given, so each pod is taken to use all the memory that it requests, and pods on an oversold \
             node are killed; write the share of its request that a pod really uses";
        field.get("memoryUse").warn("assumed", message);
    }
}

/// Warns of jobs whose pods the API server would never all admit.
pub fn warn_of_refusals(model: &Model, workload: usize, field: &Field) {
    let refusal = |class: &Class| {
        let mut used = model.catalog.resident_charges.clone();
        class.sets.iter().find_map(|set| {
            let admission = &model.catalog.admissions[set.shapes[0].steady as usize];
            if let Some(why) = &model.catalog.admissions[set.shapes[0].created as usize].refusal {
                return Some(format!("its pod `{}` is refused, as {why}", set.name));
            }
            admission.charges.iter().find_map(|&(place, amount)| {
                used[place] = used[place].saturating_add(amount.saturating_mul(set.count.into()));
                let quota = &model.policies.quotas[place];
                (used[place] > quota.hard).then(|| format!("not all its pods are admitted, as {quota}"))
            })
        })
    };
    if let Some(why) = model.classes[model.classes_of(workload)].iter().find_map(refusal) {
        field.warn("unschedulable", format!("can never start: {why}"));
    }
}

pub fn warn_of_misfits(model: &Model, workload: usize, field: &Field) {
    let classes = &model.classes[model.classes_of(workload)];
    let misfit = |class: &Class| {
        class.sets.iter().find_map(|set| {
            let room = |shape| {
                let (shape, mut room, mut grown) = (model.shape(shape), 0_i64, rustc_hash::FxHashSet::default());
                let mut nodes = model.reach(shape).iter();
                while let Some(node) = nodes.next().filter(|_| room < i64::from(set.count)) {
                    let spec = &model.nodes[node as usize];
                    let pool = &model.pools[spec.pool];
                    // A spare node stands for all that its pool can grow by.
                    let copies = match spec.spare {
                        true if grown.insert(spec.pool) => pool.most() - pool.count,
                        spare => u32::from(!spare),
                    };
                    room = room.saturating_add(model.idle_room(node, shape).saturating_mul(copies.into()));
                }
                room
            };
            let (boosted, normal) = set
                .shapes
                .iter()
                .fold((0, 0), |most, shapes| (room(shapes.created).max(most.0), room(shapes.steady).max(most.1)));
            match boosted {
                0 if normal > 0 => Some(format!("its pod `{}` fits no node while it is boosted", set.name)),
                0 => Some(format!("its pod `{}` fits no node, {}", set.name, obstacle(model, set))),
                _ => (normal < set.count.into())
                    .then(|| format!("only {normal} of its {} pods `{}` fit the idle cluster", set.count, set.name)),
            }
        })
    };
    let misfits: Vec<String> = classes.iter().filter_map(misfit).collect();
    match (misfits.first(), classes.len()) {
        (Some(why), 1) => field.warn("unschedulable", format!("can never start: {why}")),
        (Some(why), _) => field
            .warn("unschedulable", format!("has {} that can never start: {why}", counted(misfits.len(), "job size"))),
        (None, _) => {}
    }
}

fn obstacle(model: &Model, set: &PodSet) -> String {
    let rules = &model.shape(set.shapes[0].created).spec.rules;
    let shapes = || set.shapes.iter().map(|shapes| model.shape(shapes.created));
    let roomy = model.node_ids().filter(|&node| shapes().any(|shape| model.idle_room(node, shape) > 0));
    let mut selected = roomy.map(|node| &model.nodes[node as usize]).filter(|node| rules.selects(node));
    match selected.find_map(|node| rules.forbidding_taint(&node.traits.taints)) {
        Some(taint) => format!("as it does not tolerate the taint {}", quoted(&taint.key)),
        None if shapes().all(|shape| model.reach(shape).count() == 0) => {
            "as selectors, taints or cordons rule out all".into()
        }
        None if shapes().any(|shape| model.reach(shape).iter().any(|node| is_large_enough(model, node, shape))) => {
            "beside the DaemonSets and running pods that stay on it".into()
        }
        None => "even an idle one".into(),
    }
}

fn is_large_enough(model: &Model, node: NodeId, shape: &Shape) -> bool {
    shape.asked.iter().all(|&kind| shape.request[kind] <= model.allocatable(node)[kind])
}
