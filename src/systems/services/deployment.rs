//! The Deployment controller: how many pods each of its ReplicaSets wants.

use crate::base::order::Arrange;
use crate::doc::Field;
use crate::doc::format::{Choice, Text};
use std::cmp::Reverse;

/// A number of pods, or a percentage of the replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portion {
    Pods(u32),
    Percent(u32),
}

impl Portion {
    fn read(field: &Field) -> Self {
        let text = field.or(Text, "25%".into());
        let read = match text.strip_suffix('%') {
            Some(percent) => percent.parse::<u16>().map(|percent| Self::Percent(percent.into())),
            None => text.parse::<u16>().map(|pods| Self::Pods(pods.into())),
        };
        read.unwrap_or_else(|_| {
            field.invalid("should be a number of pods or a percentage, such as 1 or 25%");
            Self::Pods(1)
        })
    }

    fn in_hundredths(self, replicas: u32) -> u64 {
        match self {
            Self::Pods(pods) => 100 * u64::from(pods),
            Self::Percent(percent) => u64::from(percent) * u64::from(replicas),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Recreate,
    Rolling { surge: Portion, unavailable: Portion },
}

impl Strategy {
    pub const USUAL: Self = Self::Rolling { surge: Portion::Percent(25), unavailable: Portion::Percent(25) };

    pub fn read(strategy: &Field) -> Self {
        if strategy.get("type").or(Choice(&["RollingUpdate", "Recreate"]), "RollingUpdate") == "Recreate" {
            return Self::Recreate;
        }
        let field = strategy.at("rollingUpdate.maxUnavailable");
        let (surge, unavailable) = (Portion::read(&strategy.at("rollingUpdate.maxSurge")), Portion::read(&field));
        if surge.in_hundredths(1) == 0 && unavailable.in_hundredths(1) == 0 {
            field.invalid("may not be 0 when maxSurge is 0");
        } else if matches!(unavailable, Portion::Percent(101..)) {
            field.invalid("must not be greater than 100%");
        }
        Self::Rolling { surge, unavailable }
    }

    pub fn surge(self, replicas: u32) -> u32 {
        let Self::Rolling { surge, .. } = self else { return 0 };
        surge.in_hundredths(replicas).div_ceil(100) as u32
    }

    pub fn unavailable(self, replicas: u32) -> u32 {
        let Self::Rolling { unavailable, .. } = self else { return replicas };
        let least = u32::from(self.surge(replicas) == 0);
        ((unavailable.in_hundredths(replicas) / 100) as u32).max(least).min(replicas)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicaSet {
    pub revision: u32,
    pub wanted: u32,
    pub available: u32,
}

impl ReplicaSet {
    /// Pods that are not available go first.
    fn resize(&mut self, wanted: u32) {
        self.wanted = wanted;
        self.available = self.available.min(wanted);
    }
}

pub struct Deployment {
    strategy: Strategy,
    /// What the sets were last sized for.
    replicas: u32,
    /// The oldest first. The last is the newest revision's.
    pub sets: Vec<ReplicaSet>,
}

impl Deployment {
    pub fn new(strategy: Strategy, replicas: u32) -> Self {
        Self { strategy, replicas, sets: vec![ReplicaSet { revision: 0, wanted: replicas, available: 0 }] }
    }

    fn newest(&mut self) -> &mut ReplicaSet {
        let last = self.sets.len() - 1;
        &mut self.sets[last]
    }

    fn total(&self) -> u32 {
        self.sets.iter().map(|set| set.wanted).sum()
    }

    /// Resizes the sets, whose `available` must be up to date. `has_old_pods` counts terminating pods too.
    pub fn reconcile(&mut self, replicas: u32, revision: u32, has_old_pods: bool) {
        if self.newest().revision != revision {
            self.sets.retain(|set| set.wanted > 0);
            self.sets.push(ReplicaSet { revision, wanted: 0, available: 0 });
        }
        if self.strategy == Strategy::Recreate {
            self.sets.iter_mut().filter(|set| set.revision != revision).for_each(|set| set.resize(0));
            return self.newest().resize(if has_old_pods { 0 } else { replicas });
        }
        if replicas != self.replicas {
            self.scale(replicas);
            self.replicas = replicas;
        }
        while self.grow_new() || self.shrink_old() {}
    }

    /// Shares a change of the replicas among the sets that want pods, in proportion to their sizes.
    fn scale(&mut self, replicas: u32) {
        let [former, allowed] = [self.replicas, replicas].map(|count| i64::from(count + self.strategy.surge(count)));
        let mut left = allowed - i64::from(self.total());
        let grows = left > 0;
        let mut active: Vec<&mut ReplicaSet> = self.sets.iter_mut().filter(|set| set.wanted > 0).collect();
        if let [only] = &mut active[..] {
            return only.resize(replicas);
        }
        active.arrange_by_key(|set| (Reverse(set.wanted), i64::from(set.revision) * if grows { -1 } else { 1 }));
        for set in &mut active {
            let size = i64::from(set.wanted);
            let fair = (size as f64 * allowed as f64 / former as f64).round() as i64 - size;
            let change = match left {
                0 => 0,
                _ if grows => fair.min(left),
                _ => fair.max(left),
            };
            set.resize((size + change) as u32);
            left -= change;
        }
        if let Some(largest) = active.first_mut() {
            largest.resize((i64::from(largest.wanted) + left).max(0) as u32);
        }
    }

    /// Gives true if the newest set has changed.
    fn grow_new(&mut self) -> bool {
        let (replicas, before) = (self.replicas, self.newest().wanted);
        let room = (replicas + self.strategy.surge(replicas)).saturating_sub(self.total());
        self.newest().resize(replicas.min(before + room));
        self.newest().wanted != before
    }

    /// Gives true if any older set has changed.
    fn shrink_old(&mut self) -> bool {
        let (before, least) = (self.total(), self.replicas - self.strategy.unavailable(self.replicas));
        let mut allowed = before.saturating_sub(least + self.newest().wanted - self.newest().available);
        if allowed == 0 {
            return false;
        }
        let mut spare = self.sets.iter().map(|set| set.available).sum::<u32>().saturating_sub(least);
        let old = self.sets.len() - 1;
        for set in &mut self.sets[..old] {
            let unhealthy = allowed.min(set.wanted - set.available);
            set.resize(set.wanted - unhealthy);
            allowed -= unhealthy;
        }
        for set in &mut self.sets[..old] {
            let fewer = spare.min(set.wanted);
            set.resize(set.wanted - fewer);
            spare -= fewer;
        }
        self.total() != before
    }
}

#[cfg(test)]
mod tests {
    use super::Portion::{Percent, Pods};
    use super::*;

    fn rolling(surge: Portion, unavailable: Portion) -> Strategy {
        Strategy::Rolling { surge, unavailable }
    }

    #[test]
    fn the_sets_get_the_sizes_that_the_controller_gives_them() {
        let one_by_one = rolling(Pods(1), Pods(0));
        // Each set is its size and its available pods. The replicas change from the first number to the second.
        type Sets<'a> = &'a [(u32, u32)];
        let table: [(Strategy, [u32; 2], Sets, &[u32]); 9] = [
            (Strategy::USUAL, [7, 7], &[(7, 7), (0, 0)], &[6, 3]),
            (Strategy::USUAL, [7, 7], &[(6, 6), (3, 3)], &[3, 6]),
            (one_by_one, [4, 4], &[(4, 4), (1, 0)], &[4, 1]),
            (one_by_one, [4, 8], &[(4, 4), (1, 0)], &[7, 2]),
            (one_by_one, [8, 4], &[(7, 7), (2, 0)], &[4, 1]),
            (one_by_one, [3, 9], &[(3, 3)], &[9]),
            (rolling(Percent(0), Percent(10)), [3, 3], &[(3, 3), (0, 0)], &[2, 1]),
            (Strategy::USUAL, [4, 4], &[(3, 3), (2, 0), (0, 0)], &[3, 0, 2]),
            (Strategy::Recreate, [4, 4], &[(4, 4), (0, 0)], &[0, 0]),
        ];
        for (strategy, [before, after], sets, expected) in table {
            let set = |(revision, &(wanted, available))| ReplicaSet { revision, wanted, available };
            let mut deployment = Deployment { strategy, replicas: before, sets: (0..).zip(sets).map(set).collect() };
            deployment.reconcile(after, sets.len() as u32 - 1, sets.len() > 1);
            assert_eq!(deployment.sets.iter().map(|set| set.wanted).collect::<Vec<_>>(), expected, "{sets:?}");
        }
    }

    #[test]
    fn every_rollout_ends_and_stays_within_its_bounds() {
        for seed in 0..500 {
            let mut random = crate::base::random::Key::default().with(seed).stream();
            let replicas = 1 + random.below(20) as u32;
            let strategy = rolling(Percent(random.below(60) as u32), Percent(1 + random.below(60) as u32));
            let mut deployment = Deployment::new(strategy, replicas);
            deployment.newest().available = replicas;
            for _ in 0..=replicas {
                deployment.reconcile(replicas, 1, true);
                let available: u32 = deployment.sets.iter().map(|set| set.available).sum();
                assert!(deployment.total() <= replicas + strategy.surge(replicas), "{seed}");
                assert!(available >= replicas - strategy.unavailable(replicas), "{seed}");
                let new = deployment.newest();
                new.available = new.wanted.min(new.available + 1);
            }
            assert_eq!((deployment.total(), deployment.newest().available), (replicas, replicas), "{seed}");
        }
    }
}
