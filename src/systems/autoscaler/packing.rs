//! Which nodes the waiting pods would need.

use crate::api::Trial;
use crate::base::order::Arrange;
use crate::cluster::{Presence, World};
use crate::model::{NodeId, Pool, ShapeId};
use std::collections::VecDeque;

/// Packs the pods that fit nowhere onto the nodes that there are, which may hold part of a gang, then onto those that
/// are on their way, and then onto new ones of the cheapest pool. Gives the nodes that got any.
pub fn nodes_for_waiting_pods(trial: &mut Trial) -> Vec<NodeId> {
    if trial.unschedulable().is_empty() {
        return Vec::new();
    }
    let (nodes, start) = (candidates(trial.world()), trial.savepoint());
    let presence = |trial: &Trial, node: NodeId| trial.world().nodes.state(node).presence;
    for &node in &nodes {
        if presence(trial, node) == Presence::Provisioning {
            trial.add_node(node);
        }
    }
    let mut is_needed = vec![false; trial.world().nodes.len()];
    for waiting in trial.unschedulable() {
        let reach = trial.world().nodes.reach(trial.world().model.shape(waiting.shape));
        let mut open: VecDeque<NodeId> = nodes.iter().copied().filter(|&node| reach.has(node)).collect();
        for _ in 0..waiting.pods {
            let Some(node) = first_with_room(trial, waiting.shape, &mut open) else { break };
            if !std::mem::replace(&mut is_needed[node as usize], true) && presence(trial, node) == Presence::Absent {
                trial.add_node(node);
            }
            trial.place_any(waiting.shape, node);
        }
    }
    trial.roll_back(start);
    nodes.into_iter().filter(|&node| is_needed[node as usize]).collect()
}

/// The nodes that could take pods, in the order in which they are filled.
fn candidates(world: &World) -> Vec<NodeId> {
    let mut pools: Vec<&Pool> = world.model.pools.iter().filter(|pool| pool.autoscale.is_some()).collect();
    pools.arrange_by(|a, b| a.cost_per_hour.total_cmp(&b.cost_per_hour));
    let state = |node: NodeId| world.nodes.state(node);
    let all = pools.iter().flat_map(|pool| pool.nodes.iter().copied());
    let coming = all.filter(|&node| !state(node).is_present() && state(node).is_sound());
    let mut nodes: Vec<NodeId> = world.nodes.open().iter().chain(coming).collect();
    nodes.arrange_by_key(|&node| state(node).presence == Presence::Absent);
    nodes
}

/// The first of the `open` nodes that takes a pod. Those that never will are dropped on the way.
fn first_with_room(trial: &mut Trial, id: ShapeId, open: &mut VecDeque<NodeId>) -> Option<NodeId> {
    let (shape, mut index) = (trial.world().model.shape(id), 0);
    let may_relent = crate::policy::fleet::may_relent(shape);
    while index < open.len() {
        // Each question to the scheduler has a cost of its own, so the stretches double.
        let stretch: Vec<NodeId> = open.range(index..).take(index + 1).copied().collect();
        let mut admitted = stretch.clone();
        trial.keep_admitted(id, &mut admitted);
        let mut admitted = admitted.into_iter().peekable();
        for node in stretch {
            match admitted.next_if_eq(&node) {
                Some(_) if trial.world().nodes.has_room(node, shape) => return Some(node),
                None if may_relent => index += 1,
                _ => _ = open.remove(index),
            }
        }
    }
    None
}
