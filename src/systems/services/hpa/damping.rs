//! How far the autoscaler follows a recommendation: its stabilization windows, and the policies of its `behavior`.

use super::Hpa;
use crate::base::time::{NEVER, Time};
use std::collections::VecDeque;

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub is_percent: bool,
    pub value: i64,
    pub period: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray, strum::VariantNames)]
pub enum Select {
    Max,
    Min,
    Disabled,
}

/// For one direction.
pub struct Rules {
    pub window: Time,
    pub select: Select,
    pub policies: Vec<Policy>,
}

pub struct Behavior {
    pub up: Rules,
    pub down: Rules,
}

impl Hpa {
    /// For scaling up and down.
    pub fn windows(&self) -> [Time; 2] {
        self.behavior.as_ref().map_or([0, self.settings.downscale_window], |it| [it.up.window, it.down.window])
    }

    fn periods(&self) -> impl Iterator<Item = Time> {
        self.behavior.iter().flat_map(|it| it.up.policies.iter().chain(&it.down.policies)).map(|policy| policy.period)
    }
}

#[derive(Clone, Copy)]
struct Stamped {
    time: Time,
    pods: i64,
}

/// What is exactly a window or a period old has expired.
#[derive(Default)]
pub struct History {
    /// Of a run of equal ones, only the latest is kept.
    recommendations: VecDeque<Stamped>,
    /// The changes that the autoscaler has made.
    scalings: VecDeque<Stamped>,
}

fn within(list: &VecDeque<Stamped>, span: Time, now: Time) -> impl Iterator<Item = i64> {
    list.iter().rev().take_while(move |entry| entry.time + span > now).map(|entry| entry.pods)
}

fn forget(list: &mut VecDeque<Stamped>, span: Time, now: Time) {
    while list.front().is_some_and(|entry| entry.time + span <= now) {
        list.pop_front();
    }
}

impl History {
    pub fn store(&mut self, recommended: u32, now: Time) {
        match self.recommendations.back_mut() {
            Some(last) if last.pods == i64::from(recommended) => last.time = now,
            _ => self.recommendations.push_back(Stamped { time: now, pods: recommended.into() }),
        }
    }

    /// The last recommendation was made again at each sync until then.
    pub fn repeat_until(&mut self, time: Time) {
        if let Some(last) = self.recommendations.back_mut() {
            last.time = time;
        }
    }

    pub fn note_scaling(&mut self, hpa: &Hpa, from: u32, to: u32, now: Time) {
        if from != to {
            forget(&mut self.scalings, hpa.periods().max().unwrap_or(0), now);
            self.scalings.push_back(Stamped { time: now, pods: i64::from(to) - i64::from(from) });
        }
    }

    /// Stores a recommendation, and gives the count to go to, before `minReplicas` and `maxReplicas`.
    pub fn follow(&mut self, hpa: &Hpa, current: u32, recommended: u32, now: Time) -> u32 {
        let [up, down] = hpa.windows();
        forget(&mut self.recommendations, up.max(down), now);
        self.store(recommended, now);
        let lowest = within(&self.recommendations, up, now).fold(recommended.into(), i64::min) as u32;
        let highest = within(&self.recommendations, down, now).fold(recommended.into(), i64::max) as u32;
        match &hpa.behavior {
            None => highest.min((2 * current).max(4)),
            Some(behavior) if lowest > current => {
                current + self.allowed(&behavior.up, current, 1, now).min(lowest - current)
            }
            Some(behavior) if highest < current => {
                current - self.allowed(&behavior.down, current, -1, now).min(current - highest)
            }
            Some(_) => current,
        }
    }

    /// By how many pods the policies let the count move now, upwards or with a `direction` of -1 downwards.
    fn allowed(&self, rules: &Rules, current: u32, direction: i64, now: Time) -> u32 {
        let changes = rules.policies.iter().map(|policy| {
            let start = i64::from(current) - within(&self.scalings, policy.period, now).sum::<i64>();
            let scaled = start as f64 * (1.0 + (direction * policy.value) as f64 / 100.0);
            let limit = match policy.is_percent {
                true if direction > 0 => scaled.ceil() as i64,
                true => scaled as i64,
                false => start + direction * policy.value,
            };
            (direction * (limit - i64::from(current))).clamp(0, u32::MAX.into()) as u32
        });
        match rules.select {
            Select::Max => changes.max().unwrap_or(0),
            Select::Min => changes.min().unwrap_or(0),
            Select::Disabled => 0,
        }
    }

    /// When an earlier recommendation next leaves a window, or a change leaves a policy's period.
    pub fn next_expiry(&self, hpa: &Hpa, now: Time) -> Time {
        let earlier = self.recommendations.iter().rev().skip(1);
        let of_windows = earlier.flat_map(|entry| hpa.windows().map(|window| entry.time + window));
        let of_periods = self.scalings.iter().flat_map(|entry| hpa.periods().map(move |period| entry.time + period));
        of_windows.chain(of_periods).filter(|&time| time > now).min().unwrap_or(NEVER)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::hpa;
    use super::*;
    use crate::base::time::MINUTE;

    #[test]
    fn windows_and_policies_hold_a_change_back() {
        let policies =
            "policies: [{type: Pods, value: 1, periodSeconds: 120}, {type: Percent, value: 50, periodSeconds: 60}]";
        let rules = |way: &str, more: &str| {
            format!("behavior: {{{way}: {{stabilizationWindowSeconds: 0, {policies}, {more}}}}}")
        };
        // One sync a minute.
        let table: [(String, u32, &[u32], &[u32]); 8] = [
            (String::new(), 2, &[40, 40, 40], &[4, 8, 16]),
            ("behavior: {}".into(), 2, &[40, 40, 40], &[6, 12, 24]),
            (String::new(), 8, &[8, 3, 3, 3, 3, 3], &[8, 8, 8, 8, 8, 3]),
            ("behavior: {scaleUp: {stabilizationWindowSeconds: 120}}".into(), 2, &[2, 5, 4, 6], &[2, 2, 4, 4]),
            (rules("scaleUp", ""), 3, &[40, 40], &[5, 8]),
            (rules("scaleUp", "selectPolicy: Min"), 3, &[40, 40, 40], &[4, 4, 5]),
            (rules("scaleDown", ""), 7, &[1, 1], &[3, 1]),
            (rules("scaleDown", "selectPolicy: Disabled"), 7, &[1, 1], &[7, 7]),
        ];
        for (behavior, mut count, recommendations, expected) in table {
            let (hpa, mut history) = (hpa(&format!("{{maxReplicas: 99, {behavior}}}")), History::default());
            let sync = |(minute, &recommended): (u64, &u32)| {
                let desired = history.follow(&hpa, count, recommended, minute * MINUTE);
                history.note_scaling(&hpa, std::mem::replace(&mut count, desired), desired, minute * MINUTE);
                desired
            };
            assert_eq!((1..).zip(recommendations).map(sync).collect::<Vec<_>>(), expected, "{behavior}");
        }
    }
}
