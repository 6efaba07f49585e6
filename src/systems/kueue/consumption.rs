//! Admission fair sharing: what each LocalQueue has lately used, as an average that decays.

use super::Kueue;
use super::config::UsageSharing;
use crate::base::time::Time;

#[derive(Clone, Copy, Default)]
struct Account {
    /// Both are sums over the resources, each times its weight.
    consumed: f64,
    admitted: f64,
    jobs: u32,
    updated: Time,
    /// It began with what a cluster had on record, which counts the jobs that were admitted then.
    is_resumed: bool,
}

pub struct Consumption<'a> {
    kueue: &'a Kueue,
    /// By lane.
    accounts: Vec<Account>,
    /// By column, the weight of one unit of an amount.
    weights: Vec<f64>,
}

impl UsageSharing {
    /// How far the average moves towards the present use in this long.
    fn pull(&self, span: Time) -> f64 {
        if self.half_life == 0 { 0.0 } else { 1.0 - libm::exp2(-(span as f64) / self.half_life as f64) }
    }
}

impl Account {
    fn update(&mut self, now: Time, settings: &UsageSharing) {
        self.consumed += settings.pull(now - self.updated) * (self.admitted - self.consumed);
        self.updated = now;
    }

    /// Takes the samples that have come due. What is admitted has not changed since the last.
    fn catch_up(&mut self, now: Time, settings: &UsageSharing) {
        if now - self.updated >= settings.interval {
            self.update(now - (now - self.updated) % settings.interval, settings);
        }
    }
}

impl<'a> Consumption<'a> {
    pub fn new(kueue: &'a Kueue) -> Self {
        let weight = |name: &String| kueue.config.usage_sharing.as_ref()?.weights.get(name).copied();
        let weights =
            kueue.queues.columns.iter().map(|column| column.real(1) * weight(&column.resource).unwrap_or(1.0));
        let account = |local: &Option<usize>| {
            let recorded = local.map_or(&[][..], |local| &kueue.queues.locals[local].consumed);
            let consumed = recorded.iter().map(|(name, amount)| amount * weight(name).unwrap_or(1.0)).sum();
            Account { consumed, is_resumed: !recorded.is_empty(), ..Account::default() }
        };
        Self { kueue, accounts: kueue.lines.locals.iter().map(account).collect(), weights: weights.collect() }
    }

    /// None where usage has no bearing on a queue's order.
    #[inline]
    fn settings(&self, queue: usize) -> Option<&'a UsageSharing> {
        self.kueue.config.usage_sharing.as_ref().filter(|_| self.kueue.lines.lanes[queue].len() > 1)
    }

    /// Must come before the ranks of a queue's lanes are read.
    #[inline]
    pub fn catch_up(&mut self, queue: usize, now: Time) {
        if let Some(settings) = self.settings(queue) {
            self.kueue.lines.lanes[queue].iter().for_each(|&lane| self.accounts[lane].catch_up(now, settings));
        }
    }

    /// When a queue's order may next change by itself.
    pub fn next_sample(&self, queue: usize) -> Option<Time> {
        let interval = self.settings(queue)?.interval;
        self.kueue.lines.lanes[queue].iter().map(|&lane| self.accounts[lane].updated.saturating_add(interval)).min()
    }

    /// A number that is in the order of the lanes' usage.
    #[inline]
    pub fn rank(&self, lane: usize) -> u64 {
        let weight = self.kueue.lines.weights[lane];
        if weight > 0.0 { self.accounts[lane].consumed.max(0.0) / weight } else { f64::INFINITY }.to_bits()
    }

    fn weigh(&self, charge: &[(usize, i64)]) -> f64 {
        charge.iter().map(|&(column, amount)| self.weights[column] * amount as f64).sum()
    }

    /// An admitted job gives back a part of its quota.
    pub fn shrink(&mut self, queue: usize, lane: usize, freed: &[(usize, i64)], now: Time) {
        let Some(settings) = self.settings(queue) else { return };
        let amount = self.weigh(freed);
        self.accounts[lane].catch_up(now, settings);
        self.accounts[lane].admitted -= amount;
    }

    /// A job is admitted, or with a `sign` of -1 gives back its quota.
    #[inline]
    pub fn book(&mut self, queue: usize, lane: usize, charge: &[(usize, i64)], sign: i64, now: Time) {
        let Some(settings) = self.settings(queue) else { return };
        let amount = self.weigh(charge);
        let account = &mut self.accounts[lane];
        account.catch_up(now, settings);
        if sign > 0 {
            account.jobs += 1;
            account.admitted += amount;
            account.update(now, settings);
            if now > 0 || !account.is_resumed {
                account.consumed += settings.pull(settings.interval) * amount;
            }
        } else {
            account.jobs -= 1;
            account.admitted = if account.jobs == 0 { 0.0 } else { account.admitted - amount };
        }
    }
}
