//! When nodes fail and are repaired, and when the scenario's outages begin and end.

use super::agenda::Due;
use super::kernel::Kernel;
use crate::base::dist::Dist;
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, Time};
use crate::model::{Failures, NodeId};

#[derive(Default)]
struct Record {
    /// Whether its first failure has been drawn.
    planned: bool,
    failures: u64,
    /// While it is being repaired, when that is done.
    repair_due: Option<Time>,
}

/// By node.
#[derive(Default)]
pub struct Faults(SideTable<Record>);

fn failures_of<'s>(kernel: &Kernel<'s, '_>, node: NodeId) -> Option<&'s Failures> {
    kernel.model.pools[kernel.world.nodes.spec(node).pool].failures.as_ref()
}

impl Faults {
    pub fn new(kernel: &mut Kernel) -> Self {
        let (model, mut faults) = (kernel.model, Self::default());
        for (index, outage) in (0..).zip(&model.outages) {
            let start = model.run_in.saturating_add(outage.at);
            kernel.agenda.plan(start, Due::OutageStart, 0, index);
        }
        for pool in model.pools.iter().filter(|pool| pool.failures.is_some()) {
            pool.nodes.iter().for_each(|&node| faults.include(kernel, node));
        }
        faults
    }

    /// Lets a node fail from now on, unless it already can.
    pub fn include(&mut self, kernel: &mut Kernel, node: NodeId) {
        if failures_of(kernel, node).is_some() && !std::mem::replace(&mut self.0[node].planned, true) {
            self.plan_failure(kernel, node);
        }
    }

    fn plan_failure(&mut self, kernel: &mut Kernel, node: NodeId) {
        let Some(failures) = failures_of(kernel, node) else { return };
        let (key, earlier) = (kernel.world.node_key(node), self.0[node].failures);
        let factor = if key.named("bad").unit() < failures.bad_share { failures.bad_factor } else { 1.0 };
        // The nodes were not all new when the run began.
        let has_aged = earlier == 0 && !matches!(failures.every, Dist::Exponential { .. });
        let left = if has_aged { key.named("age").unit() } else { 1.0 };
        let gap = failures.every.draw(key.named("failure").with(earlier)) as f64 * left / factor;
        kernel.agenda.plan(kernel.world.after((gap as Time).max(1)), Due::Failure, 0, node);
    }

    /// A node's failure is due. Gives true if the node is there to go down, and then plans its repair.
    pub fn fail(&mut self, kernel: &mut Kernel, node: NodeId) -> bool {
        self.0[node].failures += 1;
        let Some(failures) = failures_of(kernel, node).filter(|_| kernel.world.nodes.state(node).is_present()) else {
            self.plan_failure(kernel, node);
            return false;
        };
        let due = kernel
            .world
            .after(failures.repair.draw(kernel.world.node_key(node).named("repair").with(self.0[node].failures)));
        self.0[node].repair_due = Some(due);
        kernel.agenda.plan(due, Due::Repair, 0, node);
        true
    }

    pub fn repair_due(&self, node: NodeId) -> Time {
        self.0[node].repair_due.unwrap_or(NEVER)
    }

    /// Ends a node's repair, on time or early. Gives false if there was none.
    pub fn repair(&mut self, kernel: &mut Kernel, node: NodeId) -> bool {
        let was_broken = self.0[node].repair_due.take().is_some();
        if was_broken {
            self.plan_failure(kernel, node);
        }
        was_broken
    }
}
