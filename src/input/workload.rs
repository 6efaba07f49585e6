//! One entry of a scenario's `workloads`.

use super::replay;
use crate::api::WorkloadSource;
use crate::base::dist::Dist;
use crate::base::limits::{EVENTS, LIVE_PODS};
use crate::base::text::{quoted, some_of, suggest};
use crate::base::time::{self, HOUR, MINUTE, Time};
use crate::doc::Field;
use crate::doc::format::{Choice, Duration, Flag, INT32, Int, Quantity, Real, SHARE, Text, WEIGHT};
use crate::model::{
    Arrivals, Bottleneck, Checkpoint, Class, Container, Gang, ImageChanges, Life, Model, Per, PodSet, Stage,
};
use crate::read::{self, Needs, Surroundings, gap, optional_dist};
use crate::systems::{self, WORKLOAD_KINDS};

pub fn read<'a>(
    name: &str,
    field: Field<'a>,
    surroundings: &Surroundings,
    cluster_objects: &[Field],
    bottlenecks: &[String],
    model: &mut Model,
) -> WorkloadSource<'a> {
    field.only(&[
        "manifest",
        "select",
        "pods",
        "namespace",
        "priority",
        "queue",
        "gang",
        "arrivals",
        "runtime",
        "runtimeOf",
        "replicasNeeded",
        "startup",
        "teardown",
        "crashes",
        "checkpoint",
        "retry",
        "traffic",
        "rollouts",
        "cpuUse",
        "memoryUse",
    ]);
    let (objects, kinds) = (objects(&field), systems::workload_kinds().collect::<Vec<_>>());
    let mut needs = Needs::read(&field.get("replicasNeeded"));
    let mut sets = match objects.is_empty() {
        true => vec![bare_set(name, &field, surroundings)],
        false => {
            let pod_groups = field.get("manifest").objects(|kind| kind == Some("PodGroup"));
            read::pod_sets(&[&objects[..], &pod_groups].concat(), cluster_objects, &kinds, surroundings, &mut needs)
        }
    };
    needs.check_names(&field.get("replicasNeeded"));
    if sets.is_empty() {
        field.get("manifest").invalid("makes no pods: its replicas are 0, or it wraps a kind that needs `podSets`");
    }
    if sets.iter().map(|set| u64::from(set.count)).sum::<u64>() > LIVE_PODS.get() {
        field.invalid(format!("has, in one job, {}", LIVE_PODS.refusal()));
        sets.clear();
    }
    let (namespace, priority) = (field.get("namespace").opt(Text), field.get("priority").opt(INT32));
    for spec in sets.iter_mut().map(|set| &mut set.spec) {
        spec.namespace = namespace.clone().or(spec.namespace.take());
        spec.priority = priority.unwrap_or(spec.priority);
        surroundings.add_services(spec);
        model.policies.apply_defaults(spec);
    }
    field.get("queue").opt(Text);
    let mut life = life(&field, bottlenecks, model);
    life.teardown = assumed_teardown(&field.get("teardown"), &sets).unwrap_or(life.teardown);
    check_memory_use(&field.get("memoryUse"), life.memory_use, &sets);
    let (arrivals, mut classes) = arrivals(&field.get("arrivals"), model, sets);
    if field.get("gang").or(Flag, false) {
        classes.iter_mut().flatten().for_each(|set| set.gang = Some(Gang { id: 0, min: set.count }));
    }
    let workload = model.workloads.len();
    model.classes.extend(classes.into_iter().map(|sets| Class { workload, sets, ..Class::default() }));
    model.lives.push(Life { arrivals, autoscaled_groups: needs.groups, ..life });
    model.workloads.push(name.into());
    WorkloadSource { field, objects }
}

/// The workload objects of a manifest, or the one that is selected.
fn objects<'a>(field: &Field<'a>) -> Vec<Field<'a>> {
    let (manifest, select) = (field.get("manifest"), field.get("select"));
    let mut objects = manifest.objects(|kind| kind.is_some_and(|kind| WORKLOAD_KINDS.contains(&kind)));
    match (manifest.exists(), field.get("pods").exists()) {
        (true, true) => field.get("pods").invalid("stands beside `manifest`; keep one of the two"),
        (true, false) if objects.is_empty() => {
            match manifest.unlisted().objects(|kind| kind == Some("DaemonSet")).is_empty() {
                true => manifest.invalid(format!("holds no workload; it needs a {}", some_of(&WORKLOAD_KINDS, 12))),
                false => {
                    manifest.invalid("holds a DaemonSet, which is part of every node; name it under cluster.objects")
                }
            }
        }
        (false, false) if !field.at("arrivals.history").exists() => field.missing("needs `manifest` or `pods`"),
        _ => {}
    }
    if let Some(wanted) = select.opt(Text) {
        let title = |object: &Field| {
            format!("{}/{}", object.kind(), object.node().and_then(|node| node.name()).unwrap_or_default())
        };
        let titles: Vec<String> = objects.iter().map(title).collect();
        objects.retain(|object| title(object) == wanted);
        if objects.is_empty() {
            select.invalid(format!(
                "{} is not in the manifest; {}",
                quoted(&wanted),
                suggest(&wanted, titles.iter().map(String::as_str))
            ));
        }
    }
    objects.iter().for_each(|object| _ = object.at("metadata.name").unlisted().text());
    objects
}

fn bare_set(name: &str, workload: &Field, surroundings: &Surroundings) -> PodSet {
    let field = if workload.get("manifest").exists() { workload.unlisted().get("pods") } else { workload.get("pods") };
    field.only(&[
        "count",
        "requests",
        "limits",
        "labels",
        "annotations",
        "nodeSelector",
        "tolerations",
        "affinity",
        "schedulerName",
        "topologySpreadConstraints",
    ]);
    let count = field.get("count").or(Int(1, 1_000_000), 1) as u32;
    PodSet { name: "pod".into(), count, spec: read::bare_pod(&field, name, surroundings), ..PodSet::default() }
}

/// With the pod sets of each class.
fn arrivals(field: &Field, model: &Model, sets: Vec<PodSet>) -> (Arrivals, Vec<Vec<PodSet>>) {
    let kinds: [(&str, &[&str]); 4] = [
        ("perHour", &["perHour", "daily", "weekly", "burst", "scale"]),
        ("every", &["every", "scale"]),
        ("at", &["at", "copies"]),
        ("history", &["history", "columns", "only", "resample", "scale"]),
    ];
    let Some((kind, keys)) = kinds.into_iter().find(|kind| field.get(kind.0).exists()) else {
        field.only(&kinds.map(|kind| kind.0));
        return (Arrivals::default(), vec![sets]);
    };
    field.only(keys);
    let scale = if kind == "at" { 1.0 } else { field.get("scale").or(Real(0.0, 1e6), 1.0) };
    let (arrivals, per_hour) = match kind {
        "perHour" => {
            let per_hour = scale * field.get(kind).need(Real(0.0, 1e300));
            (
                Arrivals::Poisson { per_hour, swing: swing(field), burst: field.get("burst").or(Real(1.0, 1e6), 1.0) },
                per_hour,
            )
        }
        "every" if scale == 0.0 && field.get(kind).opt(Duration).is_some() => (Arrivals::At(Vec::new()), 0.0),
        "every" => {
            let gap = (field.get(kind).need(Duration) as f64 / scale) as Time;
            (Arrivals::Every(gap.max(1)), HOUR as f64 / gap as f64)
        }
        "at" => {
            let mut times: Vec<Time> =
                field.get(kind).unlisted().items().iter().map(|time| time.need(Duration)).collect();
            let copies = field.get("copies").or(Int(1, (LIVE_PODS.get() / times.len().max(1) as u64).max(1) as i64), 1);
            times = times.repeat(copies as usize);
            times.sort_unstable();
            (Arrivals::At(times), 0.0)
        }
        _ => {
            let (replay, classes) = replay::read(field, model, sets, scale);
            return (Arrivals::Replay(replay), classes);
        }
    };
    if per_hour * time::hours(model.horizon) > EVENTS.get() as f64 {
        field.get(kind).invalid(format!("brings so many jobs that they make {}", EVENTS.refusal()));
    }
    (arrivals, vec![sets])
}

/// A weight for each hour of the week, with a mean of 1; none if all are alike.
fn swing(arrivals: &Field) -> Vec<f64> {
    let [daily, weekly] = [("daily", 24), ("weekly", 7)].map(|(key, length)| {
        let field = arrivals.get(key);
        let weights: Vec<f64> = field.unlisted().items().iter().map(|weight| weight.need(WEIGHT)).collect();
        let total: f64 = weights.iter().sum();
        if field.exists() && (weights.len() != length || total == 0.0) {
            field.invalid(format!("has {} weights; write {length}, not all of them zero", weights.len()));
        }
        (weights.len() == length && total > 0.0)
            .then(|| weights.iter().map(|weight| weight * length as f64 / total).collect::<Vec<_>>())
    });
    let weight = |weights: &Option<Vec<f64>>, index: usize| weights.as_ref().map_or(1.0, |weights| weights[index]);
    let hours = if daily.is_some() || weekly.is_some() { 7 * 24 } else { 0 };
    (0..hours).map(|hour| weight(&daily, hour % 24) * weight(&weekly, hour / 24)).collect()
}

fn life(field: &Field, bottlenecks: &[String], model: &Model) -> Life {
    let (startup, crashes) = (field.get("startup"), field.get("crashes"));
    startup.only(&["imagePull", "volumeMount", "init", "boot", "warmBoot"]);
    let stage = |key, more: &[&str]| startup.get(key).section(|field| stage(field, more, bottlenecks));
    let pull = stage("imagePull", &["size", "changes"]);
    if pull.as_ref().and_then(|pull| pull.uses).is_some_and(|used| model.bottlenecks[used] == Bottleneck::Contended) {
        startup.at("imagePull.uses").invalid("names a contended bottleneck; a pull needs one with a capacity");
    }
    let checkpoint = field.get("checkpoint").section(|field| {
        field.only(&["every", "cost", "restore"]);
        if field.get("every").opt(Duration) == Some(0) {
            field.get("every").invalid("is zero; write the work between checkpoints, such as 1h");
        }
        let [cost, restore] = ["cost", "restore"].map(|key| field.get(key).or(Duration, 0));
        Checkpoint { every: field.get("every").need(Duration).max(1), cost, restore }
    });
    let crash = crashes.section(|field| {
        field.only(&["every", "exitCode"]);
        (gap(&field.get("every")), field.get("exitCode").or(Int(1, 255), 1))
    });
    Life {
        arrivals: Arrivals::default(),
        runtime: optional_dist(&field.get("runtime")),
        pull,
        image_bytes: startup.at("imagePull.size").opt(Quantity).map(|size| size.units().min(1 << 50)),
        image_changes: image_changes(&startup.at("imagePull.changes")),
        mount: stage("volumeMount", &[]),
        init: stage("init", &[]),
        boot: stage("boot", &["cpuTime", "parallelism"]),
        warm_boot: stage("warmBoot", &["cpuTime", "parallelism"]),
        teardown: optional_dist(&field.get("teardown")).unwrap_or_default(),
        exit_code: crash.as_ref().map_or(1, |crash| crash.1),
        crashes: crash.map(|crash| crash.0),
        checkpoint,
        cpu_use: field.get("cpuUse").or(SHARE, 1.0),
        recreates_objects: false,
        autoscaled_groups: Vec::new(),
        serving: Default::default(),
        memory_use: field.get("memoryUse").or(Real(0.0, 100.0), 1.0),
    }
}

/// With no `teardown`, pods that state a grace period are taken to use half of it.
fn assumed_teardown(field: &Field, sets: &[PodSet]) -> Option<Dist> {
    let grace = sets.iter().filter_map(|set| set.spec.grace_period).max().filter(|_| !field.exists())?;
    if grace > MINUTE {
        let (half, grace) = (time::format(grace / 2), time::format(grace));
        let message = format!(
            "is not given, so a deleted pod is taken to hold its node for {half} of its grace period of {grace}"
        );
        field.warn("assumed", message);
    }
    Some(Dist::Fixed(grace / 2))
}

fn image_changes(field: &Field) -> ImageChanges {
    let text = field.or(Text, "never".into());
    match (&*text, time::parse(&text)) {
        ("never", _) => ImageChanges::Never,
        ("job", _) => ImageChanges::Job,
        (_, Ok(period @ 1..)) => ImageChanges::Every(period),
        _ => {
            field.invalid(format!(
                "{} is not how often images change; write never, job or a time such as 1d",
                quoted(&text)
            ));
            ImageChanges::Never
        }
    }
}

/// A container that uses more than its limit is killed at every start, which is no cluster's steady state.
fn check_memory_use(field: &Field, multiple: f64, sets: &[PodSet]) {
    let mut containers = sets.iter().flat_map(|set| &set.spec.containers);
    let exceeds = |container: &&Container| {
        let amounts = container.requests.get("memory").zip(container.limits.get("memory"));
        amounts.is_some_and(|(&request, &limit)| multiple > 1.0 && multiple * request as f64 > limit as f64)
    };
    if let Some(container) = containers.find(exceeds) {
        field.invalid(format!(
            "is above the memory limit of the container {}; write less, or raise the limit",
            quoted(&container.name)
        ));
    }
}

fn stage(field: &Field, more: &[&str], bottlenecks: &[String]) -> Stage {
    field.only(&[&["time", "hang", "fail", "per", "uses"], more].concat());
    let (computes, uses) = (more.contains(&"cpuTime"), field.get("uses").opt(Text));
    let bottleneck = bottlenecks.iter().position(|name| Some(name) == uses.as_ref());
    if let Some(name) = uses.filter(|_| bottleneck.is_none()) {
        let hint = suggest(&name, bottlenecks.iter().map(String::as_str));
        field.get("uses").invalid(format!("{} is not under cluster.bottlenecks; {hint}", quoted(&name)));
    }
    Stage {
        time: optional_dist(&field.get("time")).unwrap_or_default(),
        cpu_time: computes.then(|| optional_dist(&field.get("cpuTime"))).flatten(),
        parallelism: if computes { field.get("parallelism").or(Real(0.001, 1e4), 1.0) } else { 1.0 },
        hang: field.get("hang").or(SHARE, 0.0),
        fail: field.get("fail").or(SHARE, 0.0),
        per: match field.get("per").or(Choice(&["pod", "attempt", "job"]), "pod") {
            "attempt" => Per::Attempt,
            "job" => Per::Job,
            _ => Per::Pod,
        },
        uses: bottleneck,
    }
}
