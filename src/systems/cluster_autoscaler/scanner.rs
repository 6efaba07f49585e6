//! Its loop. A scan runs only after something has changed, or when a time that an earlier scan waits for has come.

use super::flags::Flags;
use super::scale_down::{Record, pin};
use crate::api::{Controller, Event, NodeEvent, Orders, RunMetrics, Trial};
use crate::base::random::Key;
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, Time, next_tick};
use crate::cluster::World;
use crate::model::{Model, NodeId, NodeSet, Shape, ShapeId};
use crate::policy::fleet::{Alarm, Fleet, Lot, OfferingId};

pub struct Scanner<'a> {
    pub(super) flags: &'a Flags,
    pub(super) key: Key,
    pub(super) fleet: Fleet,
    /// By pool.
    pub(super) offerings_of: Vec<Vec<OfferingId>>,
    /// By shape: its priority is below the cutoff; it has anything that could keep its node.
    pub(super) is_expendable: Vec<bool>,
    pub(super) may_pin: Vec<bool>,
    /// The nodes of its pools that have joined.
    pub(super) members: NodeSet,
    pub(super) records: SideTable<Record>,
    /// As of the last scan.
    pub(super) unneeded: Vec<NodeId>,
    pub(super) unremovable: Vec<NodeId>,
    /// When removals may go on: by pool if the delays are local, and else for all.
    pauses: Vec<Time>,
    /// Counts the events that may change what a scan finds.
    pub(super) changes: u64,
    alarm: Alarm,
    /// The next scan is due at the next tick.
    is_awake: bool,
    last_scan: Option<Time>,
    /// Of the scan under way: the first time that it waits for, the pods that it has sent to other nodes, those nodes,
    /// and the shapes of the waiting pods that it has found room for.
    pub(super) wake_at: Time,
    pub(super) guests: Vec<(NodeId, ShapeId)>,
    pub(super) hosts: NodeSet,
    pub(super) seated: Vec<ShapeId>,
}

impl<'a> Scanner<'a> {
    pub fn new(flags: &'a Flags, model: &Model, key: Key) -> Self {
        let (fleet, mut offerings_of) = (Fleet::new(model), vec![Vec::new(); model.pools.len()]);
        fleet.stock.offerings.iter().enumerate().for_each(|(id, offering)| offerings_of[offering.pool].push(id));
        let is_expendable = |shape: &Shape| shape.spec.priority < flags.priority_cutoff;
        let may_pin = |shape: &Shape| {
            let is_guarded = !shape.budgets.is_empty() || shape.spec.namespace.as_deref() == Some("kube-system");
            !is_expendable(shape)
                && shape.spec.evictability.is_safe != Some(true)
                && (is_guarded || pin(&shape.spec, flags).is_some())
        };
        Self {
            flags,
            key,
            fleet,
            offerings_of,
            is_expendable: model.catalog.shapes.iter().map(is_expendable).collect(),
            may_pin: model.catalog.shapes.iter().map(may_pin).collect(),
            members: NodeSet::default(),
            records: SideTable::default(),
            unneeded: Vec::new(),
            unremovable: Vec::new(),
            pauses: vec![0; if flags.delays_are_local { model.pools.len() } else { 1 }],
            changes: 0,
            alarm: Alarm::OFF,
            is_awake: false,
            last_scan: None,
            wake_at: NEVER,
            guests: Vec::new(),
            hosts: NodeSet::default(),
            seated: Vec::new(),
        }
    }

    pub(super) fn paused_until(&self, pool: usize) -> Time {
        self.pauses[pool.min(self.pauses.len() - 1)]
    }

    pub(super) fn pause_removals(&mut self, pool: usize, until: Time) {
        let place = pool.min(self.pauses.len() - 1);
        self.pauses[place] = self.pauses[place].max(until);
    }

    fn scan_from(&mut self, time: Time, orders: &mut Orders) {
        let earliest = self.last_scan.map_or(time, |last| time.max(last + 1));
        self.alarm.at_latest(next_tick(0, self.flags.scan_interval, earliest), orders);
    }

    #[inline]
    fn wake(&mut self, world: &World, orders: &mut Orders) {
        if !std::mem::replace(&mut self.is_awake, true) {
            self.scan_from(world.now, orders);
        }
    }

    fn enrol(&mut self, node: NodeId, world: &World) {
        let spec = world.nodes.spec(node);
        self.members.put(node, world.model.pools[spec.pool].autoscale.is_some() && !spec.traits.unusable);
        self.records[node] = Record::default();
    }

    /// Running pods below the cutoff count for nothing.
    fn imagine_expendables_gone(&mut self, trial: &mut Trial) {
        let nodes = &trial.world().nodes;
        let staying: Vec<NodeId> =
            nodes.ids().filter(|&node| nodes.state(node).is_present() && !self.fleet.is_leaving(node)).collect();
        for node in staying {
            let tenants =
                self.fleet.machines[node].tenants.iter().filter(|tenant| self.is_expendable[tenant.shape as usize]);
            if tenants.inspect(|tenant| trial.evict(tenant.pod)).count() > 0 {
                self.fleet.rooms.reopen(node, &trial.world().nodes);
            }
        }
    }

    /// Seats the pods that need a node on the nodes that there are or will be. Gives those that are left.
    fn seat(&mut self, open: &NodeSet, coming: &NodeSet, trial: &mut Trial) -> Vec<Lot> {
        let mut lots = self.fleet.homeless(trial, |_| false);
        lots.retain_mut(|lot| {
            if self.is_expendable[lot.shape as usize] {
                return false;
            }
            let left =
                self.fleet.rooms.fill(lot.shape, lot.pods, open, trial, |host| self.guests.push((host, lot.shape)));
            let left = self.fleet.rooms.fill(lot.shape, left, coming, trial, |_| {});
            self.seated.extend((left < lot.pods).then_some(lot.shape));
            lot.pods = left;
            left > 0
        });
        self.guests.iter().for_each(|guest| self.hosts.put(guest.0, true));
        lots
    }

    fn scan(&mut self, trial: &mut Trial, orders: &mut Orders) {
        (self.is_awake, self.last_scan, self.wake_at) = (false, Some(trial.world().now), NEVER);
        self.guests.clear();
        self.seated.clear();
        self.hosts.0.fill(0);
        let start = self.fleet.rooms.bookmark(trial);
        let (open, coming) = (trial.world().nodes.open().clone(), self.fleet.look_ahead(trial));
        if self.is_expendable.contains(&true) {
            self.imagine_expendables_gone(trial);
        }
        let left = self.seat(&open, &coming, trial);
        let goes_on = self.scale_up(left, trial, orders);
        if self.flags.scales_down {
            self.find_unneeded(open, trial);
            if goes_on {
                self.remove_unneeded(trial.world(), orders);
            }
        }
        self.fleet.rooms.finish(start, trial);
        if self.wake_at != NEVER {
            self.scan_from(self.wake_at, orders);
        }
    }
}

impl Controller for Scanner<'_> {
    fn begin(&mut self, world: &World, orders: &mut Orders) {
        world.nodes.open().iter().for_each(|node| self.enrol(node, world));
        self.wake(world, orders);
    }

    fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        self.fleet.see(event, world, orders);
        match event {
            Event::Node(node, NodeEvent::Joined { .. }) => self.enrol(node, world),
            Event::Node(node, NodeEvent::Removed { .. }) => self.members.put(node, false),
            _ => {}
        }
        self.changes += 1;
        self.wake(world, orders);
    }

    /// A scheduler that works in sessions finds that a pod fits nowhere some time after the pod was made.
    fn review(&mut self, trial: &mut Trial, orders: &mut Orders) {
        self.wake(trial.world(), orders);
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        self.run_errands(trial.world(), orders);
        // A scan must see what those errands do, which is still at this instant.
        if self.alarm.due() <= trial.world().now && !orders.is_empty() {
            orders.alarm(trial.world().now);
        } else if self.alarm.rings(trial.world().now) {
            self.scan(trial, orders);
        }
    }

    fn report(&mut self, _: &World, report: &mut RunMetrics) {
        self.fleet.report(report);
    }
}
