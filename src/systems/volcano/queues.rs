//! Volcano's Queues, and what the plugins proportion and capacity give each.

use super::config::{Config, Plugin};
use crate::doc::Field;
use crate::doc::format::{Flag, INT32, Int};
use crate::model::{KINDS, Model, Resources};
use crate::policy::gangs::{QueueClaim, QueueSpec, Queues, counted_kinds, fill, positioned};
use crate::read::{amounts, name_of};
use smallvec::SmallVec;

/// The first is `default`, which Volcano makes if it is not there.
pub fn read(field: &Field, config: &Config, model: &Model) -> Vec<QueueSpec> {
    let mut queues = vec![QueueSpec::named("default")];
    let is_volcanos = |object: &Field| super::SYSTEM.files[1].takes(object.node().expect("an object has entries"));
    for object in field.objects(|kind| kind == Some("Queue")).into_iter().filter(is_volcanos) {
        let (spec, mut queue) = (object.get("spec"), QueueSpec::named(&name_of(&object)));
        object.get("apiVersion").unlisted().text();
        spec.warn_of_misspelt(&["weight", "capability", "guarantee", "deserved", "reclaimable", "priority"]);
        spec.not_simulated("affinity", "the queue's pods go to any nodes");
        if spec.get("dequeueStrategy").text() == "fifo" {
            spec.get("dequeueStrategy")
                .unsimulated("dequeueStrategy", "is not simulated; a job that does not fit holds up no other");
        }
        queue.weights = [spec.get("weight").or(Int(1, 65_535), 1) as f64; KINDS];
        queue.priority = spec.get("priority").or(INT32, 0);
        queue.reclaimable = spec.get("reclaimable").or(Flag, true);
        queue.guarantee = positioned(&amounts(&spec.at("guarantee.resource")), model);
        queue.quota = positioned(&amounts(&spec.get("deserved")), model);
        for (name, amount) in amounts(&spec.get("capability")) {
            // No CPU or no memory means no limit on it.
            let limits = amount > 0 || !matches!(&*name, "cpu" | "memory");
            model.catalog.position(&name).filter(|_| limits).into_iter().for_each(|kind| queue.limit[kind] = amount);
        }
        if spec.get("deserved").exists() && !config.has(Plugin::Capacity) {
            spec.get("deserved").warn("trap", "is read only by the plugin capacity; proportion goes by `weight`");
        }
        match queues.iter().position(|known| known.name == queue.name) {
            Some(place) => queues[place] = queue,
            None => queues.push(queue),
        }
    }
    queues
}

/// The most of a resource that a queue can have: its capability, and what is not guaranteed to the others.
#[inline]
pub fn capability(queues: &Queues, queue: usize, kind: usize) -> i64 {
    let (own, guaranteed) = (&queues.specs[queue], queues.specs.iter().map(|spec| spec.guarantee[kind]).sum::<i64>());
    ((queues.total[kind] - guaranteed).max(0) + own.guarantee[kind]).min(own.limit[kind])
}

/// Under capacity a queue deserves what it states. Under proportion the cluster is divided by weight among the queues
/// that ask for it.
pub fn divide(queues: &mut Queues, by_weight: bool) {
    let mut shares = std::mem::take(&mut queues.shares);
    shares.fill(Resources::default());
    for kind in counted_kinds().filter(|&kind| queues.total[kind] > 0) {
        let claim = |queue: usize| {
            let wanted = if by_weight { queues.loads[queue].requested[kind] } else { queues.specs[queue].quota[kind] };
            QueueClaim {
                has: 0.0,
                most: wanted.min(capability(queues, queue, kind)) as f64,
                weight: queues.specs[queue].weights[kind],
            }
        };
        let mut claims: SmallVec<[QueueClaim; 8]> = (0..queues.specs.len()).map(claim).collect();
        if by_weight {
            fill(queues.total[kind] as f64, &mut claims);
        }
        for ((share, claim), spec) in shares.iter_mut().zip(claims).zip(queues.specs.iter()) {
            share[kind] = (if by_weight { claim.has } else { claim.most }.round() as i64).max(spec.guarantee[kind]);
        }
    }
    queues.shares = shares;
}
