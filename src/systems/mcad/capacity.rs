//! MCAD's test of whether a job fits: three sums over the whole cluster.

use crate::base::slab::SideTable;
use crate::cluster::{JobId, Pod, World};
use std::array::from_fn;

const GIB: i64 = 1 << 30;

#[derive(Default)]
struct Claim {
    declared: [i64; 3],
    /// What its pods do not hold yet.
    rest: [i64; 3],
    stale: bool,
}

#[derive(Default)]
pub struct Capacity {
    pub shipped: bool,
    claims: SideTable<Claim>,
    stale: Vec<JobId>,
    reserved: [i64; 3],
}

impl Capacity {
    /// Replaces what a job claims.
    pub fn claim(&mut self, job: JobId, declared: [i64; 3]) {
        self.claims[job].declared = declared;
        self.set_rest(job, declared);
    }

    fn set_rest(&mut self, job: JobId, rest: [i64; 3]) {
        let before = std::mem::replace(&mut self.claims[job].rest, rest);
        self.reserved = from_fn(|kind| self.reserved[kind] + rest[kind] - before[kind]);
    }

    #[inline]
    pub fn note_change(&mut self, job: JobId) {
        if !std::mem::replace(&mut self.claims[job].stale, true) {
            self.stale.push(job);
        }
    }

    pub fn free(&mut self, world: &World) -> [i64; 3] {
        while let Some(job) = self.stale.pop() {
            self.claims[job].stale = false;
            if self.claims[job].declared != [0; 3] {
                self.set_rest(job, self.rest(job, world));
            }
        }
        from_fn(|kind| (world.nodes.offered[kind] - world.nodes.held[kind] - self.reserved[kind]).max(0))
    }

    fn rest(&self, job: JobId, world: &World) -> [i64; 3] {
        let counts = |pod: &&Pod| if self.shipped { pod.running } else { pod.step.is_bound() };
        let add = |sum: [i64; 3], pod: &Pod| from_fn(|kind| sum[kind] + world.model.shape(pod.shape).request[kind]);
        let (declared, state) = (self.claims[job].declared, &world.jobs[job]);
        let mut held = match &world.class(job).sets[..] {
            [alike] if alike.created_with.is_none() => {
                let count = i64::from(if self.shipped { state.running } else { state.bound });
                from_fn(|kind| count * world.model.shape(alike.shapes[0].steady).request[kind])
            }
            _ => world.live_pods(job).filter(counts).fold([0; 3], add),
        };
        // The shipped controller keeps memory in 32 bits, and counts the rest twice if any resource is overdrawn.
        if self.shipped && held[1] >= 2 * GIB {
            held[1] = -2 * GIB;
        }
        let times = if self.shipped && (0..3).any(|kind| held[kind] > declared[kind]) { 2 } else { 1 };
        from_fn(|kind| times * (declared[kind] - held[kind]).max(0))
    }
}
