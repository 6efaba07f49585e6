//! What is booked against the quotas and the topologies, and by whom.

use super::Kueue;
use super::consumption::Consumption;
use super::topology::{Room, Seat};
use super::workload::{Standing, Workload};
use crate::base::slab::SideTable;
use crate::cluster::{JobId, World};
use crate::policy::quota::{Charge, Usage};
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// What one job holds, or would.
#[derive(Clone, Default)]
pub struct Grant {
    pub queue: usize,
    pub charge: Charge,
    pub seats: Vec<Seat>,
}

/// A job that holds quota. Holders are in the order in which they are preempted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    /// False once it has been evicted.
    pub stays: bool,
    /// The rank of its LocalQueue's usage. It is filled in only while victims are sought.
    pub usage: Reverse<u64>,
    pub priority: i64,
    /// When it was admitted, and its number among all admissions.
    pub admission: Reverse<(u64, u64)>,
    pub job: JobId,
}

/// By queue, the holders in the trees in which some queue preempts. They are listed when victims are first sought, and
/// kept up from then on, so a cluster that never runs short pays nothing for them.
#[derive(Default)]
pub struct Holders(OnceCell<Vec<BTreeSet<Holder>>>);

impl Holders {
    #[inline]
    pub fn insert(&mut self, queue: usize, holder: Holder) {
        self.0.get_mut().map(|all| all[queue].insert(holder));
    }

    /// Gives false if it was not listed.
    #[inline]
    pub fn remove(&mut self, queue: usize, holder: &Holder) -> bool {
        self.0.get_mut().is_some_and(|all| all[queue].remove(holder))
    }
}

/// A search tries things out on the ledger, and leaves it as it was.
pub struct Ledger<'a> {
    pub usage: Usage<'a>,
    pub room: Room<'a>,
}

impl Ledger<'_> {
    /// Adds a grant, or with a `sign` of -1 takes it off.
    #[inline]
    pub fn book(&mut self, grant: &Grant, sign: i64, world: &World) {
        self.usage.book(grant.queue, &grant.charge, sign);
        self.room.book(&grant.seats, sign, world);
    }
}

/// All that is needed to find flavors and victims for a job.
pub struct Search<'s, 'a> {
    pub kueue: &'a Kueue,
    pub world: &'s World<'s>,
    pub ledger: &'s mut Ledger<'a>,
    pub workloads: &'s SideTable<Workload>,
    pub holders: &'s Holders,
    pub consumption: &'s Consumption<'a>,
    /// Jobs that are taken to be gone already. They are off the ledger.
    pub gone: &'s [JobId],
}

impl Search<'_, '_> {
    #[inline]
    pub fn holders_in(&self, queue: usize) -> &BTreeSet<Holder> {
        let list = || {
            let mut all = vec![BTreeSet::new(); self.kueue.queues.all.len()];
            for own in self.world.jobs.ids().filter_map(|job| self.workloads.get(job)) {
                let holds_quota = matches!(own.standing, Standing::Admitted | Standing::Leaving);
                if holds_quota && self.kueue.keeps_holders[own.grant.queue] {
                    all[own.grant.queue].insert(own.holder);
                }
            }
            all
        };
        &self.holders.0.get_or_init(list)[queue]
    }

    /// Puts what a job holds on the ledger, or with a `sign` of -1 takes it off.
    #[inline]
    pub fn book_job(&mut self, job: JobId, sign: i64) {
        self.ledger.book(&self.workloads[job].grant, sign, self.world);
    }
}
