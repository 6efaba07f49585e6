//! KAI's Queues, and each one's fair share: its quota, and then its part of what is left over.

use super::config::refuse_min_runtime;
use crate::base::order::Arrange;
use crate::base::text::suggest;
use crate::doc::Field;
use crate::doc::format::{INT32, Real, Text};
use crate::model::{CPU, GPU, KINDS, MEMORY, Model, Resources, WHOLE_GPU};
use crate::policy::gangs::{QueueClaim, QueueSpec, Queues, UNLIMITED, fill};
use crate::read::name_of;

/// The resources that a queue counts.
pub const COUNTED: [usize; 3] = [CPU, MEMORY, GPU];
/// The key of each, and what its unit comes to here: they are thousandths of a CPU, megabytes and GPUs.
const UNITS: [(&str, f64); 3] = [("cpu", 1.0), ("memory", 1e6), ("gpu", WHOLE_GPU as f64)];
const DEFAULT: &str = "default-queue";
const PRIORITY: i64 = 100;

/// The first takes the jobs that name no queue. If there is no other, it has quota for all.
pub fn read(field: &Field, model: &Model) -> Vec<QueueSpec> {
    let is_kais = |object: &Field| object.node().is_some_and(|node| super::SYSTEM.files[1].takes(node));
    let objects: Vec<Field> = field.objects(|kind| kind == Some("Queue")).into_iter().filter(is_kais).collect();
    let mut queues =
        vec![QueueSpec { priority: PRIORITY, quota: Resources([UNLIMITED; KINDS]), ..QueueSpec::named(DEFAULT) }];
    if !objects.is_empty() {
        COUNTED.into_iter().for_each(|kind| queues[0].quota[kind] = 0);
        if model.catalog.has_other_accelerators() {
            field
                .unsimulated("queues", "count only nvidia.com/gpu as GPUs here, and the nodes have other accelerators");
        }
    }
    let mut places = Vec::new();
    for queue in objects.iter().map(queue) {
        places.push(queues.iter().position(|known| known.name == queue.name).unwrap_or(queues.len()));
        match queues.iter_mut().find(|known| known.name == queue.name) {
            Some(known) => *known = queue,
            None => queues.push(queue),
        }
    }
    for (object, place) in objects.iter().zip(places) {
        let field = object.at("spec.parentQueue");
        let Some(name) = field.opt(Text).filter(|name| !name.is_empty()) else { continue };
        let parent = queues.iter().position(|queue| queue.name == name);
        if parent.is_none() {
            field.invalid(format!("names no queue; {}", suggest(&name, queues.iter().map(|queue| &*queue.name))));
        } else if std::iter::successors(parent, |&above| queues[above].parent).any(|above| above == place) {
            field.invalid("makes this queue its own ancestor; name another");
        } else {
            queues[place].parent = parent;
        }
    }
    queues
}

fn queue(object: &Field) -> QueueSpec {
    let (spec, mut queue) = (object.get("spec"), QueueSpec::named(&name_of(object)));
    object.get("apiVersion").unlisted().text();
    ["preemptMinRuntime", "reclaimMinRuntime"].into_iter().for_each(|key| refuse_min_runtime(&spec.get(key)));
    queue.priority = spec.get("priority").or(INT32, PRIORITY);
    queue.quota = Resources([UNLIMITED; KINDS]);
    for (kind, (key, unit)) in COUNTED.into_iter().zip(UNITS) {
        let field = spec.get("resources").get(key);
        field.ignoring_others(&["quota", "limit", "overQuotaWeight"]);
        [queue.quota[kind], queue.limit[kind]] =
            ["quota", "limit"].map(|key| match field.get(key).or(Real(-1.0, 1e12), 0.0) {
                ..0.0 => UNLIMITED,
                amount => ((amount * unit).round() as i64).min(UNLIMITED),
            });
        queue.weights[kind] = field.get("overQuotaWeight").or(Real(0.0, 1e9), 0.0);
    }
    queue
}

/// Divides what other schedulers' pods leave among the topmost queues, and each queue's share among those below it.
pub fn divide(queues: &mut Queues) {
    for kind in COUNTED {
        divide_below(queues, None, kind, (queues.total[kind] - queues.resident[kind] - queues.foreign[kind]).max(0));
    }
}

fn divide_below(queues: &mut Queues, parent: Option<usize>, kind: usize, amount: i64) {
    let mut siblings: Vec<usize> =
        (0..queues.specs.len()).filter(|&queue| queues.specs[queue].parent == parent).collect();
    siblings.arrange_by_key(|&queue| -queues.specs[queue].priority);
    let claim = |&queue: &usize| {
        let spec = &queues.specs[queue];
        let most = queues.loads[queue].requested[kind].min(spec.limit[kind]);
        let quota = if spec.quota[kind] == UNLIMITED { amount } else { spec.quota[kind] };
        QueueClaim { has: quota.min(most) as f64, most: most as f64, weight: spec.weights[kind] }
    };
    let mut claims: Vec<QueueClaim> = siblings.iter().map(claim).collect();
    let (mut left, mut first) = (amount as f64 - claims.iter().map(|claim| claim.has).sum::<f64>(), 0);
    for equals in siblings.chunk_by(|&one, &other| queues.specs[one].priority == queues.specs[other].priority) {
        let claims = &mut claims[first..first + equals.len()];
        let quotas: Vec<f64> = claims.iter().map(|claim| claim.has).collect();
        left = fill(left, claims);
        if kind == GPU {
            round_to_whole_gpus(claims, &quotas);
        }
        first += equals.len();
    }
    for (queue, claim) in siblings.into_iter().zip(claims) {
        queues.shares[queue][kind] = claim.has.round() as i64;
        divide_below(queues, Some(queue), kind, queues.shares[queue][kind]);
    }
}

/// What a queue gets above its quota is whole GPUs, unless it is all that it asks for. The largest parts are rounded up.
fn round_to_whole_gpus(claims: &mut [QueueClaim], quotas: &[f64]) {
    let whole = WHOLE_GPU as f64;
    let part = |(claim, quota): (&QueueClaim, &f64)| {
        if claim.has < claim.most { (claim.has - quota + 1e-6) % whole } else { 0.0 }
    };
    let mut parts: Vec<(usize, f64)> =
        claims.iter().zip(quotas).map(part).enumerate().filter(|part| part.1 > 1e-3).collect();
    parts.arrange_by(|one, other| other.1.total_cmp(&one.1));
    let mut left: f64 = parts.iter().map(|part| part.1).sum();
    for (place, part) in parts {
        let given = left.min(whole).min(claims[place].most - claims[place].has + part);
        claims[place].has += given - part;
        left -= given;
    }
}
