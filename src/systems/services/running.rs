//! One service during a replication. It is brought up to date only when something about it changes.

use super::books::{Books, Levels};
use super::fleet::Fleet;
use super::hpa::Autoscaler;
use super::replica::Windows;
use super::service::Service;
use crate::api::{Note, Orders, PodOrder};
use crate::base::random::Key;
use crate::base::time::{NEVER, SECOND, Time};
use crate::cluster::{CpuUse, World};
use crate::model::Model;
use serde_json::Value;

/// Less unserved demand than this, in cores, is an error of rounding.
const NEGLIGIBLE: f64 = 1e-5;

/// All times are on the run's clock.
pub struct Running<'a> {
    pub service: &'a Service,
    pub fleet: Fleet<'a>,
    pub books: Books,
    /// Its jobs have had news since it last looked at their pods.
    pub has_news: bool,
    autoscaler: Option<Autoscaler<'a>>,
    windows: Windows,
    updated: Time,
    /// In cores.
    demand: f64,
    next_demand: Time,
    next_rollout: Time,
    next_reconcile: Time,
    /// When the rollout began that is under way.
    rolling_since: Option<Time>,
}

impl<'a> Running<'a> {
    pub fn new(service: &'a Service, model: &Model, key: Key, is_charted: bool) -> Self {
        let window = service.hpa.as_ref().map_or(SECOND, |hpa| hpa.settings.metrics_window);
        Self {
            service,
            fleet: Fleet::new(service),
            books: Books::new(is_charted),
            has_news: false,
            autoscaler: service.hpa.as_ref().map(|hpa| Autoscaler::new(hpa, model.run_in + service.start)),
            windows: Windows::new(window, key.named(&service.name)),
            updated: 0,
            demand: 0.0,
            next_demand: if service.demand.is_some() { model.run_in + service.start } else { NEVER },
            next_rollout: service.rollouts.after(service.start).saturating_add(model.run_in),
            next_reconcile: NEVER,
            rolling_since: None,
        }
    }

    /// When it must be updated if it has no news.
    pub fn due(&self) -> Time {
        let next_sync = self.autoscaler.as_ref().map_or(NEVER, |autoscaler| autoscaler.next_sync);
        next_sync.min(self.next_demand).min(self.next_rollout).min(self.next_reconcile)
    }

    pub fn update(&mut self, world: &World, orders: &mut Orders) {
        let (now, run_in) = (world.now, world.model.run_in);
        if self.autoscaler.is_some() && now > self.updated {
            let stretch = self.windows.pass(std::mem::replace(&mut self.updated, now), now);
            self.fleet.live.iter_mut().for_each(|replica| replica.usage.pass(stretch));
        }
        let has_news = std::mem::take(&mut self.has_news);
        if has_news {
            self.fleet.live.iter_mut().for_each(|replica| replica.refresh(world));
            self.next_reconcile = now;
        }
        self.autoscale(now, orders);
        if self.next_rollout <= now {
            self.fleet.revision += 1;
            self.rolling_since = Some(now);
            self.next_rollout = self.service.rollouts.after(now - run_in).saturating_add(run_in);
            self.next_reconcile = now;
            orders.note(|| self.note("rollout_started", "revision", self.fleet.revision));
        }
        let (pods_change, demand_changes) = (self.next_reconcile <= now, self.next_demand <= now);
        if pods_change {
            self.reconcile(world, orders);
        }
        if let Some(demand) = self.service.demand.as_ref().filter(|_| demand_changes) {
            let (cores, until) = demand.at(now - run_in);
            self.demand = cores;
            self.next_demand = until.saturating_add(run_in);
        }
        if pods_change || demand_changes {
            let levels = self.share_demand(orders);
            self.books.set(levels, now, world.model);
            if let Some(autoscaler) = &mut self.autoscaler {
                autoscaler.note_change(now, if pods_change { now + 1 } else { self.windows.end });
            }
        }
    }

    fn autoscale(&mut self, now: Time, orders: &mut Orders) {
        let Some(autoscaler) = self.autoscaler.as_mut().filter(|autoscaler| autoscaler.next_sync <= now) else {
            return;
        };
        let wanted = autoscaler.sync(self.fleet.wanted, &self.fleet.live, self.windows.last_end(), now);
        if std::mem::replace(&mut self.fleet.wanted, wanted) != wanted {
            self.next_reconcile = now;
            orders.note(|| self.note("scaled", "replicas", wanted));
        }
    }

    fn reconcile(&mut self, world: &World, orders: &mut Orders) {
        self.next_reconcile = self.fleet.reconcile(world, orders);
        if let Some(since) = self.rolling_since.filter(|_| self.fleet.is_complete(world.now)) {
            self.rolling_since = None;
            self.books.note_rollout(since, world.now, world.model);
            orders.note(|| self.note("rollout_done", "revision", self.fleet.revision));
        }
    }

    /// Gives each Ready pod an equal share. What is sent to a pod that cannot serve it is lost.
    fn share_demand(&mut self, orders: &mut Orders) -> Levels {
        let ready = self.fleet.live.iter().filter(|replica| replica.pod.ready).count() as u32;
        let share = self.demand / f64::from(ready.max(1));
        let (mut served, mut capacity) = (0.0, 0.0);
        for replica in &mut self.fleet.live {
            let pod = &mut replica.pod;
            let wanted = if pod.is_up { share.min(pod.limit) } else { 0.0 };
            let load = (wanted * CpuUse::PER_CORE) as u64;
            if std::mem::replace(&mut pod.cpu.load, load) != load {
                orders.give_pod(pod.id, PodOrder::Load(load));
            }
            let granted = (wanted - pod.cpu.withheld).max(0.0);
            replica.usage.rate = granted + pod.cpu.boot;
            served += granted;
            capacity += match () {
                () if !pod.is_up || pod.cpu.withheld > 0.0 => granted,
                () if pod.limit.is_finite() => pod.limit,
                () => granted.max(pod.request as f64 / 1000.0),
            };
        }
        let unserved = Some(self.demand - served).filter(|&unserved| unserved > NEGLIGIBLE).unwrap_or(0.0);
        Levels { demand: self.demand, unserved, capacity, replicas: self.fleet.wanted.into(), ready: ready.into() }
    }

    /// Books what is still open at the end of the run.
    pub fn close(&mut self, world: &World) {
        self.books.set(Levels::default(), NEVER, world.model);
        if let Some(since) = self.rolling_since {
            self.books.note_rollout(since, world.now, world.model);
        }
    }

    fn note(&self, event: &'static str, key: &str, value: u32) -> Note {
        let details = [("workload".into(), Value::from(self.service.name.as_str())), (key.into(), value.into())];
        Note { event, details: details.into_iter().collect(), ..Note::default() }
    }
}
