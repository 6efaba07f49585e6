//! The running pods of the nodes that a lower `count` removes. Those of services move to the other nodes, and those
//! of jobs are pending again.

use super::pods::RunningPod;
use crate::base::order::Arrange;
use crate::base::text::{counted, quoted};
use crate::doc::Field;
use crate::model::{Amounts, GPU_NAME, Model, NodeId, PodSpec};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::LazyCell;
use std::cmp::Reverse;
use std::sync::Arc;

pub fn move_displaced(field: &Field, pods: &mut [RunningPod], model: &Model) {
    let count = counted(pods.iter().filter(|pod| pod.is_displaced).count(), "pod");
    let can_grow = model.pools.iter().any(|pool| pool.autoscale.is_some());
    let refuse = |name: &str| {
        field.invalid(format!("has {count} on nodes that are removed, and {} fits no other", quoted(name)))
    };
    if let Some(name) = stranded_job(pods, model).filter(|_| !can_grow) {
        return refuse(name);
    }
    // A pod of a negative priority only holds room that nothing else wants.
    let is_lasting = |pod: &RunningPod| !pod.ends && pod.spec.priority >= 0;
    let mut moving: Vec<usize> =
        (0..pods.len()).filter(|&pod| pods[pod].is_displaced && is_lasting(&pods[pod])).collect();
    if moving.is_empty() {
        return;
    }
    moving.arrange_by_key(|&pod| Reverse([GPU_NAME, "cpu", "memory"].map(|name| pods[pod].spec.request(name))));
    let rehoused = |stays: &dyn Fn(&RunningPod) -> bool| {
        let (free, movers) = (free_beside(pods, stays, model), moving.iter().map(|&pod| &pods[pod]));
        rehouse(movers.clone(), free.clone(), model, true).or_else(|_| rehouse(movers, free, model, false))
    };
    // If there is room only once some jobs have ended, the pods wait for that.
    match rehoused(&|_| true).or_else(|_| rehoused(&is_lasting).map(|_| Vec::new())) {
        Err(name) if !can_grow => refuse(&name),
        found => {
            moving.into_iter().zip(found.unwrap_or_default()).for_each(|(pod, node)| pods[pod].node = Some(node));
            field.warn("moved-pods", format!("has {count} on nodes that are removed; they move to the others"))
        }
    }
}

/// A job's pod that has lost its node and could never run again. Nothing measures it, so no figure would show that.
fn stranded_job<'p>(pods: &'p [RunningPod], model: &Model) -> Option<&'p str> {
    let (free, mut known) = (LazyCell::new(|| free_beside(pods, &|_| false, model)), FxHashSet::default());
    let mut displaced = pods.iter().filter(|pod| pod.is_displaced && pod.ends && known.insert(Arc::as_ptr(&pod.spec)));
    let has_node = |mover: Mover| (0..free.len()).any(|node| mover.fits(node, &free, model));
    displaced.find(|pod| !has_node(Mover::of(pod, model))).map(|pod| &*pod.name)
}

/// A pod that looks for another node.
struct Mover {
    spec: PodSpec,
    asked: Amounts,
}

impl Mover {
    fn of(pod: &RunningPod, model: &Model) -> Self {
        let mut spec = (*pod.spec).clone();
        if model.policies.tolerates_extended_resources {
            spec.tolerate_extended_resources();
        }
        Self { asked: needs(&spec), spec }
    }

    fn fits(&self, node: usize, free: &[Amounts], model: &Model) -> bool {
        let has_room = self.asked.iter().all(|(name, amount)| free[node].get(name) >= Some(amount));
        has_room && !model.nodes[node].spare && self.spec.rules.allows(&model.nodes[node])
    }
}

fn needs(pod: &PodSpec) -> Amounts {
    pod.resource_names().map(|name| (name.into(), pod.request(name))).chain([("pods".into(), 1)]).collect()
}

fn take(free: &mut Amounts, pod: &PodSpec) {
    needs(pod).into_iter().for_each(|(name, amount)| *free.entry(name).or_default() -= amount);
}

/// By node, what is left beside the daemons, the workloads' own places and the pods that stay.
fn free_beside(pods: &[RunningPod], stays: &dyn Fn(&RunningPod) -> bool, model: &Model) -> Vec<Amounts> {
    let mut free: Vec<Amounts> = model.nodes.iter().map(|node| node.traits.allocatable.clone()).collect();
    let daemons = model.residents.iter().map(|pod| (pod.node, &*pod.spec));
    let staying = pods.iter().filter(|pod| stays(pod)).filter_map(|pod| Some((pod.node?, &*pod.spec)));
    let own = model.snapshot.places.iter().map(|place| {
        (place.node, &model.classes[model.classes_of(place.workload).start].sets[place.set as usize].spec)
    });
    daemons.chain(staying).chain(own).for_each(|(node, spec)| take(&mut free[node as usize], spec));
    free
}

/// A node for each pod: `dealt` round the nodes, or else the first that fits. The error names one that fits nowhere.
fn rehouse<'p>(
    pods: impl Iterator<Item = &'p RunningPod>,
    mut free: Vec<Amounts>,
    model: &Model,
    dealt: bool,
) -> Result<Vec<NodeId>, String> {
    // Room only shrinks, so a pod fits no node before the one that the last of its like took.
    let (mut next, mut nodes, mut firsts) = (0, Vec::new(), FxHashMap::default());
    for pod in pods {
        let mover = Mover::of(pod, model);
        let suits = |&node: &usize| mover.fits(node, &free, model);
        let first = firsts.entry(Arc::as_ptr(&pod.spec)).or_insert(0);
        let start = if dealt { next } else { *first };
        let node = (start..free.len()).chain(0..start).find(suits).ok_or_else(|| pod.name.clone())?;
        take(&mut free[node], &mover.spec);
        nodes.push(node as NodeId);
        (next, *first) = (node + 1, node);
    }
    Ok(nodes)
}
