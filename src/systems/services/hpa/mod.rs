//! The HorizontalPodAutoscaler, for CPU. At each sync it sorts the pods, works out a recommendation from their use
//! ([`recommend`]), and follows that as far as its windows and policies allow ([`damping`]).

mod damping;
mod read;
mod recommend;

pub use read::{KEYS, Settings};
pub use recommend::Target;

use super::replica::{PodView, Replica};
use crate::base::time::{NEVER, SECOND, Time, next_tick};
use damping::{Behavior, History};
use recommend::{Reading, Sample, Tolerance};

/// metrics-server reports a container once it has run this long.
const FIRST_SAMPLE: Time = 10 * SECOND;

#[derive(Clone, Copy, Debug)]
pub struct CpuMetric {
    pub target: Target,
    /// Whether it goes by the main container's request, and not by the whole pod's.
    pub of_container: bool,
}

/// One HorizontalPodAutoscaler.
pub struct Hpa {
    pub settings: Settings,
    pub min: u32,
    pub max: u32,
    /// With none, it only holds the count within its bounds.
    pub metrics: Vec<CpuMetric>,
    behavior: Option<Behavior>,
    pub tolerance: Tolerance,
}

impl Hpa {
    /// How it sees a pod. `sampled` is when the metrics' last window ended.
    fn sample(&self, pod: &PodView, mean_use: f64, sampled: Time, now: Time) -> Sample {
        let settings = &self.settings;
        if !pod.running {
            return Sample::Unready;
        } else if !pod.has_container || pod.started + FIRST_SAMPLE > sampled {
            return Sample::Missing;
        }
        let is_unready = match now < pod.launched + settings.initialization_period {
            true => !pod.ready || sampled < pod.ready_changed + settings.metrics_window,
            false => !pod.ready && pod.ready_changed < pod.launched + settings.readiness_delay,
        };
        if is_unready { Sample::Unready } else { Sample::Counted((mean_use * 1000.0 - 1e-6).ceil() as i64) }
    }

    /// The largest recommendation of any metric. While one cannot be worked out, the service does not shrink.
    fn recommendation(&self, current: u32, replicas: &[Replica], sampled: Time, now: Time) -> Option<u32> {
        let (mut largest, mut is_whole) = (None, true);
        for metric in &self.metrics {
            let readings = replicas.iter().map(|replica| Reading {
                sample: self.sample(&replica.pod, replica.usage.last_mean, sampled, now),
                request: if metric.of_container { replica.pod.main_request } else { replica.pod.request },
            });
            let recommended = recommend::recommend(current, readings, metric.target, self.tolerance);
            is_whole &= recommended.is_some();
            largest = largest.max(recommended);
        }
        largest.filter(|&largest| is_whole || largest >= current)
    }
}

/// An autoscaler during one replication. It sleeps through the syncs that could only repeat the last one.
pub struct Autoscaler<'a> {
    hpa: &'a Hpa,
    history: History,
    first_sync: Time,
    pub next_sync: Time,
    /// When its pods or their use last changed.
    changed: Time,
    /// Whether its last sync stored a recommendation, which those that it then slept through would have repeated.
    repeats: bool,
}

impl<'a> Autoscaler<'a> {
    /// It is made at `start`.
    pub fn new(hpa: &'a Hpa, start: Time) -> Self {
        let first_sync = start + hpa.settings.sync_period;
        Self { hpa, history: History::default(), first_sync, next_sync: first_sync, changed: start, repeats: false }
    }

    fn sync_from(&self, time: Time) -> Time {
        if time == NEVER { NEVER } else { next_tick(self.first_sync, self.hpa.settings.sync_period, time) }
    }

    /// Its pods or their use have changed, which it can see from the time `visible` on.
    pub fn note_change(&mut self, now: Time, visible: Time) {
        self.changed = now;
        if self.next_sync > visible {
            self.next_sync = self.next_sync.min(self.sync_from(visible));
        }
    }

    /// Gives the new number of replicas. `sampled` is when the metrics' last window ended.
    pub fn sync(&mut self, current: u32, replicas: &[Replica], sampled: Time, now: Time) -> u32 {
        let (hpa, settings) = (self.hpa, &self.hpa.settings);
        if now == self.first_sync {
            self.history.store(current, now);
        } else if self.repeats {
            self.history.repeat_until(now - settings.sync_period);
        }
        let is_within = (hpa.min..=hpa.max).contains(&current);
        let recommended = if is_within { hpa.recommendation(current, replicas, sampled, now) } else { None };
        self.repeats = recommended.is_some();
        let desired = recommended.map_or(current, |recommended| self.history.follow(hpa, current, recommended, now));
        let desired = desired.clamp(hpa.min, hpa.max);
        self.history.note_scaling(hpa, current, desired, now);
        let is_settled = desired == current && self.changed + settings.metrics_window.max(FIRST_SAMPLE) <= sampled;
        self.next_sync = match is_settled {
            true => self.sync_from(self.next_difference(recommended.is_some_and(|it| it != current), replicas, now)),
            false => now + settings.sync_period,
        };
        desired
    }

    /// When a sync could next differ from this one, if nothing happens to the pods.
    fn next_difference(&self, is_held_back: bool, replicas: &[Replica], now: Time) -> Time {
        let unready = replicas.iter().filter(|replica| replica.pod.running && !replica.pod.ready);
        let initialized = unready.map(|replica| replica.pod.launched + self.hpa.settings.initialization_period);
        let expiry = if is_held_back { self.history.next_expiry(self.hpa, now) } else { NEVER };
        initialized.filter(|&time| time > now).fold(expiry, Time::min)
    }

    /// Makes it sync every time, to hold its sleep against.
    #[cfg(test)]
    fn stay_awake(&mut self, now: Time) {
        self.next_sync = self.sync_from(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Key;
    use crate::base::time::MINUTE;
    use crate::doc::{Reader, parse_value};

    pub fn hpa(spec: &str) -> Hpa {
        let (tree, reader) = (parse_value(&format!("{{spec: {spec}}}"), "f").unwrap(), Reader::default());
        let object = reader.read(&tree);
        Hpa::read(&object, Settings::read(&object.get("none")), "app")
    }

    fn up() -> PodView {
        PodView { running: true, has_container: true, ready: true, request: 1000, ..PodView::default() }
    }

    #[test]
    fn a_pod_counts_once_it_was_ready_for_a_whole_sample() {
        let hpa = hpa("{maxReplicas: 9}");
        for (pod, seconds, expected) in [
            (PodView::default(), 60, Sample::Unready),
            (PodView { started: 55 * SECOND, ..up() }, 60, Sample::Missing),
            (PodView { ready_changed: 46 * SECOND, ..up() }, 60, Sample::Unready),
            (PodView { ready_changed: 45 * SECOND, ..up() }, 60, Sample::Counted(501)),
            (PodView { ready_changed: 599 * SECOND, ..up() }, 600, Sample::Counted(501)),
            (PodView { ready: false, ..up() }, 600, Sample::Unready),
            (PodView { ready: false, ready_changed: MINUTE, ..up() }, 600, Sample::Counted(501)),
        ] {
            assert_eq!(hpa.sample(&pod, 0.5001, seconds * SECOND, seconds * SECOND), expected, "{pod:?}");
        }
    }

    #[test]
    fn sleeping_changes_no_count() {
        let slow = "{stabilizationWindowSeconds: 70, policies: [{type: Pods, value: 2, periodSeconds: 100}]}";
        let specs = [
            "{maxReplicas: 20}".into(),
            format!("{{maxReplicas: 20, behavior: {{scaleUp: {slow}, scaleDown: {slow}}}}}"),
        ];
        for (hpa, seed) in specs.map(|spec| hpa(&spec)).iter().flat_map(|hpa| (0..20).map(move |seed| (hpa, seed))) {
            let run = |sleeps: bool| {
                let (mut autoscaler, mut random) = (Autoscaler::new(hpa, 0), Key::default().with(seed).stream());
                let (mut counts, mut cores, mut syncs) = (vec![2], 1.0, 0);
                for now in (1..400).map(|tick| tick * 15 * SECOND) {
                    let mut count = counts[counts.len() - 1];
                    if !sleeps {
                        autoscaler.stay_awake(now);
                    }
                    if autoscaler.next_sync == now {
                        let mut replica = Replica { pod: up(), ..Replica::default() };
                        replica.usage.last_mean = cores / f64::from(count);
                        count = autoscaler.sync(count, &vec![replica; count as usize], now, now);
                        syncs += 1;
                    }
                    if random.below(25) == 0 {
                        cores = 20.0 * random.unit();
                        autoscaler.note_change(now, now + 1);
                    }
                    counts.push(count);
                }
                (counts, syncs)
            };
            let (asleep, awake) = (run(true), run(false));
            assert!(asleep.0 == awake.0 && 2 * asleep.1 < awake.1, "{seed}");
        }
    }
}
