//! The agent at work: it fetches requests, and tests their pods at each status sync.

use super::Nvca;
use super::cache::Cache;
use super::config::Span;
use crate::api::{Cause, Controller, Loss, News, Order, Orders};
use crate::base::random::{Key, Stream};
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, Time, next_tick};
use crate::cluster::{JobId, NONE, Pod, Step, World};
use std::collections::VecDeque;

/// After a request that does not fit, its GPU type skips fewer fetches than this.
const SKIPPED_FETCHES: usize = 50;
const RESTART_LOOP: u32 = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Queued,
    Caching,
    Launched,
    /// Killed or ended.
    Over,
}

#[derive(Default)]
struct Request {
    stage: Stage,
    holds_gpus: bool,
    /// When it was launched, until all its pods have run, or for a Helm instance have been Ready.
    pending_since: Option<Time>,
    unhealthy_since: Option<Time>,
    failed_at: Option<Time>,
    again_at: Option<Time>,
    /// When its GPUs count as free, whether or not its pods are gone.
    cleaned_at: Option<Time>,
}

/// The requests for one GPU type.
#[derive(Default)]
struct Messages {
    jobs: VecDeque<JobId>,
    allocated: i64,
    next_fetch: Option<Time>,
    /// Requests tried in vain since anything changed. When that is all of them, no more fetches are simulated.
    misses: usize,
    /// The last fetch was such a one, so upstream has gone on missing and skipping since.
    skipping: bool,
}

pub struct Agent<'a> {
    nvca: &'a Nvca,
    requests: SideTable<Request>,
    types: Vec<Messages>,
    caches: Vec<Cache>,
    key: Key,
    draws: Stream,
}

impl<'a> Agent<'a> {
    pub fn new(nvca: &'a Nvca, key: Key) -> Self {
        let (types, caches) = (
            nvca.capacity.gpus.iter().map(|_| Messages::default()).collect(),
            vec![Cache::default(); nvca.functions.len()],
        );
        Self { nvca, requests: SideTable::default(), types, caches, key, draws: key.stream() }
    }

    /// Each of the agent's loops has a phase of its own.
    fn phase(&self, interval: Span) -> Time {
        self.key.with(interval as u64).below(self.nvca.config[interval].max(1))
    }

    fn tick(&self, interval: Span, time: Time) -> Time {
        if time == NEVER { NEVER } else { next_tick(self.phase(interval), self.nvca.config[interval], time) }
    }

    fn after_skipping(&mut self, miss: Time) -> Time {
        let skipped = 1 + self.draws.below(SKIPPED_FETCHES) as u64;
        miss.saturating_add(self.nvca.config[Span::Fetch].saturating_mul(skipped))
    }

    /// The next fetch of a type for which none was simulated lately.
    fn resume_fetching(&mut self, kind: usize, now: Time) -> Time {
        let last =
            self.types[kind].next_fetch.filter(|_| self.types[kind].skipping && self.nvca.config[Span::Fetch] > 0);
        let Some(last) = last else { return self.tick(Span::Fetch, now) };
        // Misses further back than this leave no trace in where the next one falls.
        let memory = self.nvca.config[Span::Fetch].saturating_mul(5 * SKIPPED_FETCHES as u64);
        let mut next = last.max(self.tick(Span::Fetch, now.saturating_sub(memory)));
        while next < now {
            next = self.after_skipping(next);
        }
        next
    }

    fn need(&self, job: JobId, world: &World) -> (usize, i64) {
        self.nvca.capacity.needs[world.jobs[job].class as usize]
    }

    fn allocate(&mut self, (kind, gpus): (usize, i64), sign: i64) {
        let all = self.types.len() - 1;
        self.types[all].allocated += sign * gpus;
        self.types[kind].allocated += if kind == all { 0 } else { sign * gpus };
    }

    fn room(&self, kind: usize) -> i64 {
        [kind, self.types.len() - 1]
            .map(|kind| self.nvca.capacity.gpus[kind] - self.types[kind].allocated)
            .into_iter()
            .min()
            .unwrap_or(0)
    }

    fn enqueue(&mut self, job: JobId, world: &World) {
        self.requests[job] = Request::default();
        let kind = self.need(job, world).0;
        self.types[kind].jobs.push_back(job);
        self.types[kind].misses = 0;
    }

    fn release(&mut self, job: JobId, world: &World) {
        self.requests[job].cleaned_at = None;
        if std::mem::take(&mut self.requests[job].holds_gpus) {
            let workload = world.jobs[job].workload as usize;
            self.allocate(self.need(job, world), -1);
            self.types.iter_mut().for_each(|messages| messages.misses = 0);
            if self.nvca.functions[workload].caching.is_some() {
                self.caches[workload].release(world.now);
            }
        }
    }

    fn take(&mut self, job: JobId, world: &World, orders: &mut Orders) {
        self.allocate(self.need(job, world), 1);
        (self.requests[job].stage, self.requests[job].holds_gpus) = (Stage::Caching, true);
        let (workload, phase, mut start) =
            (world.jobs[job].workload as usize, self.phase(Span::CacheCleanup), world.now);
        if let Some(caching) = &self.nvca.functions[workload].caching {
            let key = world.jobs[job].key.with(world.jobs[job].attempt.into());
            let (ready_at, warm) = self.caches[workload].acquire(caching, &self.nvca.config, world.now, key, phase);
            orders.give(job, Order::Warm(warm));
            start = ready_at;
            if start > world.now {
                orders.give(job, Order::Tell("the model cache is being filled or bound"));
            }
        }
        orders.give(job, Order::Wake(start));
    }

    /// When a pod fails a test if it stays as it is, and which.
    fn deadline(&self, pod: &Pod) -> (Time, Span) {
        let config = &self.nvca.config;
        let pull_failed = pod.step == Step::PullBackoff || (pod.step == Step::Pulling && pod.failures > 0);
        let (bound, degraded) = (pod.step.is_bound(), pod.running && !pod.ready && config.purges_degraded);
        let tests = [
            (!bound, pod.launched, Span::Scheduled),
            (pull_failed, pod.launched, Span::PullError),
            (!pod.ready && pod.restarts >= RESTART_LOOP, pod.launched, Span::RestartLoop),
            (bound && !pod.running, pod.launched, Span::InitStuck),
            (degraded && !pod.was_ready, pod.launched + 1, Span::Startup),
            (degraded && pod.was_ready, pod.ready_changed + 1, Span::Degradation),
        ];
        let failing =
            tests.into_iter().filter(|test| test.0).map(|(_, from, span)| (from.saturating_add(config[span]), span));
        failing.min_by_key(|test| test.0).unwrap_or((NEVER, Span::Sync))
    }

    /// When the instance is killed if nothing changes, and why.
    fn verdict(&mut self, job: JobId, world: &World) -> (Time, &'static str) {
        let (config, counts, pods) = (&self.nvca.config, &world.jobs[job], world.jobs[job].wanted);
        let worst =
            world.live_pods(job).map(|pod| self.deadline(pod)).min_by_key(|test| test.0).unwrap_or((NEVER, Span::Sync));
        let request = &mut self.requests[job];
        let is_helm = self.nvca.functions[counts.workload as usize].helm;
        let started = if is_helm { counts.ready } else { counts.running };
        request.pending_since = request.pending_since.filter(|_| started < pods);
        request.unhealthy_since = (counts.ready < pods).then(|| request.unhealthy_since.unwrap_or(world.now));
        let (mut due, mut why) = (worst.0, super::config::SPANS[worst.1 as usize].1);
        if let Some(failed) = request.failed_at.filter(|&failed| failed < due) {
            (due, why) = (failed, "a pod failed");
        }
        if is_helm && due != NEVER && !matches!(worst.1, Span::Startup | Span::Degradation) {
            let patience = request.unhealthy_since.unwrap_or(due).saturating_add(config[Span::FailingObjects]);
            due = next_tick(due.saturating_add(config[Span::FailingLook]), config[Span::FailingLook], patience);
        }
        match request.pending_since.map(|since| since.saturating_add(config[Span::Pending])) {
            Some(limit) if limit < due => (self.tick(Span::Sync, limit.max(world.now)), "maxRunningTimeout"),
            _ => (self.tick(Span::Sync, due.max(world.now)), why),
        }
    }

    fn stop(&mut self, job: JobId, world: &World) {
        let helm = self.nvca.functions[world.jobs[job].workload as usize].helm;
        let request = &mut self.requests[job];
        if std::mem::replace(&mut request.stage, Stage::Over) != Stage::Over && helm {
            request.cleaned_at = Some(world.now.saturating_add(self.nvca.config[Span::NamespaceStuck]));
        }
    }

    fn kill(&mut self, job: JobId, why: &'static str, world: &World, orders: &mut Orders) {
        let again = self
            .nvca
            .request_again
            .as_ref()
            .map(|delay| delay.draw(world.jobs[job].key.named("again").with(world.now)));
        orders.give(job, if again.is_some() { Order::Requeue(Cause::Timeout(why)) } else { Order::Fail(why) });
        self.stop(job, world);
        self.requests[job].again_at = again.map(|delay| world.now.saturating_add(delay));
    }
}

impl Controller for Agent<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let now = world.now;
        match (news, self.requests.get(job).map(|request| request.stage)) {
            (News::Offered, _) => return self.enqueue(job, world),
            (News::Adopted, _) => {
                self.allocate(self.need(job, world), 1);
                self.requests[job] = Request { stage: Stage::Launched, holds_gpus: true, ..Request::default() };
                let workload = world.jobs[job].workload as usize;
                if let Some(caching) = &self.nvca.functions[workload].caching {
                    let (key, phase) = (world.jobs[job].key, self.phase(Span::CacheCleanup));
                    self.caches[workload].acquire(caching, &self.nvca.config, now, key, phase);
                }
            }
            (News::Timer, Some(Stage::Caching)) => {
                (self.requests[job].stage, self.requests[job].pending_since) = (Stage::Launched, Some(now));
                orders.give(job, Order::Pass);
            }
            (News::Lost { how: Loss::Failed(_), .. } | News::Broken, Some(Stage::Launched)) => {
                _ = self.requests[job].failed_at.get_or_insert(now)
            }
            (News::Deployed | News::Changed | News::Timer, Some(Stage::Launched)) => {}
            (News::Ended, _) => {
                self.stop(job, world);
                self.requests[job].again_at = None;
            }
            (News::Gone, Some(Stage::Over)) => self.release(job, world),
            (News::Timer, Some(Stage::Over)) => {
                // A new request does not wait for the pods of the old one.
                let asked = self.requests[job].again_at.is_some_and(|time| time <= now);
                if asked
                    || self.requests[job].cleaned_at.is_some_and(|time| time <= now)
                    || world.jobs[job].first_pod == NONE
                {
                    self.release(job, world);
                }
                if asked {
                    return self.enqueue(job, world);
                }
            }
            _ => return,
        }
        if self.requests[job].stage == Stage::Launched {
            match self.verdict(job, world) {
                (due, why) if due <= now && news == News::Timer => self.kill(job, why, world, orders),
                (due, _) => return orders.give(job, Order::Wake(due)),
            }
        }
        let request = &self.requests[job];
        orders.give(job, Order::Wake(request.again_at.unwrap_or(NEVER).min(request.cleaned_at.unwrap_or(NEVER))));
    }

    fn settle(&mut self, world: &World, orders: &mut Orders) {
        for kind in (0..self.types.len()).filter(|_| !self.nvca.config.cordoned) {
            while self.types[kind].misses < self.types[kind].jobs.len() && self.room(kind) > 0 {
                let fetch = self.types[kind].next_fetch.filter(|&time| time >= world.now);
                let due = fetch.unwrap_or_else(|| self.resume_fetching(kind, world.now));
                self.types[kind].next_fetch = Some(due);
                if due > world.now {
                    if fetch.is_none() {
                        orders.alarm(due);
                    }
                    break;
                }
                let Some(job) = self.types[kind].jobs.pop_front() else { break };
                self.types[kind].skipping = false;
                if self.need(job, world).1 <= self.room(kind) {
                    self.take(job, world, orders);
                    continue;
                }
                let next = self.after_skipping(world.now);
                let messages = &mut self.types[kind];
                messages.jobs.push_back(job);
                (messages.misses, messages.next_fetch) = (messages.misses + 1, Some(next));
                messages.skipping = messages.misses >= messages.jobs.len();
                orders.alarm(next);
            }
        }
    }
}
