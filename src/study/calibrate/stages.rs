//! The stages of a start, from the pods that went through them.

use super::curve::{FittedCurve, ObservedTimes};
use super::manifests::{Manifest, owner_of};
use super::starts::{is_slow_again, most_telling};
use crate::base::order::Arrange;
use crate::history::{PodStart, Spell};
use std::collections::{BTreeMap, BTreeSet};

/// A pull of fewer seconds than this only checked an image that was there, if others took ten times as long.
const MERE_CHECK: f64 = 3.0;
/// Pods of one owner that were scheduled within this many seconds of each other started together.
const TOGETHER: f64 = 60.0;
/// The pods of an attempt share one draw if no more than this share of the variance lies between them.
const SHARED_VARIANCE: f64 = 0.25;

/// The pods that started together, and that a timeout would have ended together.
type Attempt<'a> = Vec<&'a PodStart>;

/// Pods by job, and then by attempt.
pub struct Pods<'a> {
    jobs: Vec<Vec<Attempt<'a>>>,
}

pub struct FittedStage {
    pub sample: ObservedTimes,
    /// Who shares one draw.
    pub per: &'static str,
    /// Whether enough starts were tried again to tell if a slow one is slow again.
    pub knows_retries: bool,
}

/// How often an image changes.
pub enum ImageChangeRate {
    Job,
    Every(f64),
    /// Not in this many seconds.
    NotWithin(f64),
}

fn scheduled(pod: &PodStart) -> f64 {
    pod.scheduled.unwrap_or_default()
}

impl<'a> Pods<'a> {
    pub fn new(pods: impl Iterator<Item = &'a PodStart>) -> Self {
        let mut owners: BTreeMap<_, Vec<&PodStart>> = BTreeMap::new();
        for pod in pods.filter(|pod| pod.scheduled.is_some()) {
            owners.entry((&pod.namespace, owner_of(pod))).or_default().push(pod);
        }
        let mut jobs: Vec<Vec<Attempt>> = Vec::new();
        for mut pods in owners.into_values() {
            pods.arrange_by(|a, b| scheduled(a).total_cmp(&scheduled(b)));
            let is_together = |a: &&PodStart, b: &&PodStart| {
                scheduled(b) - scheduled(a) <= TOGETHER && a.deleted.is_none_or(|deleted| deleted > scheduled(b))
            };
            // What follows an attempt that got through is another job, or another replica.
            let mut is_retry = false;
            for attempt in pods.chunk_by(is_together) {
                match jobs.last_mut().filter(|_| is_retry) {
                    Some(job) => job.push(attempt.to_vec()),
                    None => jobs.push(vec![attempt.to_vec()]),
                }
                is_retry = was_cut_off(attempt);
            }
        }
        Self { jobs }
    }

    pub fn all(&self) -> impl Iterator<Item = &'a PodStart> + '_ {
        self.jobs.iter().flatten().flatten().copied()
    }

    /// How many attempts there were, and how many of them were cut off.
    pub fn attempts(&self) -> (usize, usize) {
        let attempts = self.jobs.iter().flatten();
        (attempts.clone().count(), attempts.filter(|attempt| was_cut_off(attempt)).count())
    }

    /// The stage in which each pod spent the time that `spell_of` gives. `None` if none was seen to end.
    pub fn stage(&self, spell_of: impl Fn(&PodStart) -> Option<Spell>) -> Option<FittedStage> {
        let of_attempt = |attempt: &Attempt| attempt.iter().filter_map(|pod| spell_of(pod)).collect::<Vec<Spell>>();
        let jobs: Vec<Vec<Vec<Spell>>> = self.jobs.iter().map(|job| job.iter().map(of_attempt).collect()).collect();
        let slowest: Vec<Vec<Spell>> =
            jobs.iter().map(|job| job.iter().filter_map(|pods| slowest(pods)).collect()).collect();
        let is_slow_again = is_slow_again(slowest.iter().map(Vec::as_slice));
        let (per, spells): (_, Vec<Spell>) = if is_slow_again == Some(true) {
            ("job", slowest.iter().filter_map(|attempts| most_telling(attempts)).collect())
        } else if share_a_draw(jobs.iter().flatten()) {
            ("attempt", slowest.concat())
        } else {
            ("pod", jobs.concat().concat())
        };
        let mut sample = ObservedTimes::default();
        spells.iter().for_each(|spell| sample.add(spell.seconds, spell.has_ended));
        // Those that got through at an unknown time are like the others that did. Left out, they would make the
        // starts that were cut off seem more common.
        let untimed = spells.iter().filter(|spell| spell.seconds.is_nan()).count();
        let timed = sample.ended.len();
        (timed > 0).then(|| {
            (0..untimed).for_each(|index| sample.ended.push(sample.ended[index * timed / untimed]));
            FittedStage { sample, per, knows_retries: is_slow_again.is_some() }
        })
    }

    /// The least seconds of a pull that fetched anything.
    fn least_real_pull(&self) -> f64 {
        let longest = self.all().filter_map(PodStart::pull).map(|pull| pull.seconds).fold(0.0, f64::max);
        if longest >= 10.0 * MERE_CHECK { MERE_CHECK } else { 0.0 }
    }

    pub fn pulls(&self) -> Option<FittedStage> {
        let least = self.least_real_pull();
        self.stage(|pod| pod.pull().filter(|pull| pull.seconds >= least || !pull.has_ended))
    }

    /// The share of pulls that ended in an error.
    pub fn failed_pulls(&self) -> f64 {
        let pulls = || self.all().flat_map(|pod| &pod.pulls).filter(|pull| pull.ended.is_some());
        // A pull that only ever failed is a wrong name or a missing secret, which no retry cures.
        let failures: f64 = pulls().map(|pull| f64::from(pull.failures)).sum();
        failures / (failures + pulls().count() as f64).max(1.0)
    }

    /// A version of an image shows as another tag, another digest, or a node that pulls the same tag again.
    pub fn image_changes(&self, manifest: Option<&Manifest>) -> ImageChangeRate {
        let least = self.least_real_pull().max(MERE_CHECK);
        let mut digests: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        let mut fetches: BTreeMap<(&str, &str), usize> = BTreeMap::new();
        for pod in self.all() {
            let Some(image) = pod.images.iter().find(|image| manifest.is_none_or(|own| own.runs(image))) else {
                continue;
            };
            digests.entry(image).or_default().extend(Some(pod.image_id.as_str()).filter(|id| !id.is_empty()));
            if pod.pulls.iter().any(|pull| pull.image == *image && pull.seconds >= Some(least)) && !pod.node.is_empty()
            {
                *fetches.entry((image, &pod.node)).or_default() += 1;
            }
        }
        let versions_of = |(image, digests): (&&str, &BTreeSet<&str>)| {
            let on_one_node =
                fetches.range((*image, "")..).take_while(|((own, _), _)| own == image).map(|(_, count)| *count).max();
            digests.len().max(on_one_node.unwrap_or(0)).max(1)
        };
        let versions: usize = digests.iter().map(versions_of).sum();
        let first = self.all().map(scheduled).fold(f64::MAX, f64::min);
        let length = self.all().map(scheduled).fold(first, f64::max) - first;
        let fetched =
            |job: &&Vec<Attempt>| job[0].iter().any(|pod| pod.pull().is_some_and(|pull| pull.seconds >= least));
        let is_usual = |count: usize| self.jobs.len() >= 3 && 10 * count >= 9 * self.jobs.len();
        match versions {
            0 | 1 => ImageChangeRate::NotWithin(length),
            _ if is_usual(versions) || (!fetches.is_empty() && is_usual(self.jobs.iter().filter(fetched).count())) => {
                ImageChangeRate::Job
            }
            _ => ImageChangeRate::Every(length / (versions - 1) as f64),
        }
    }
}

fn was_cut_off(attempt: &[&PodStart]) -> bool {
    let is_stuck = |pod: &PodStart| pod.boot().is_none_or(|boot| !boot.has_ended) && !pod.has_moved_on;
    attempt.iter().any(|pod| pod.deleted.is_some() && is_stuck(pod))
}

/// An attempt is through a stage when all its pods are.
fn slowest(pods: &[Spell]) -> Option<Spell> {
    let seconds = pods.iter().map(|spell| spell.seconds).reduce(f64::max)?;
    Some(Spell { seconds, has_ended: pods.iter().all(|spell| spell.has_ended) })
}

/// Whether the pods of an attempt take about equally long, as they do when they wait for the same thing.
fn share_a_draw<'a>(attempts: impl Iterator<Item = &'a Vec<Spell>>) -> bool {
    let logarithms = |pods: &Vec<Spell>| -> Vec<f64> {
        pods.iter().filter(|spell| !spell.seconds.is_nan()).map(|spell| libm::log(spell.seconds + 1.0)).collect()
    };
    let attempts: Vec<Vec<f64>> = attempts.map(logarithms).filter(|pods| pods.len() > 1).collect();
    let squares = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>()
    };
    let all = attempts.concat();
    let within = attempts.iter().map(|pods| squares(pods)).sum::<f64>() / (all.len() - attempts.len()) as f64;
    attempts.len() >= 5 && within < SHARED_VARIANCE * squares(&all) / (all.len() - 1) as f64
}

impl FittedStage {
    pub fn curve(&self) -> Option<FittedCurve> {
        FittedCurve::of(self.sample.clone(), true)
    }

    /// The mean of those that ended.
    pub fn mean(&self) -> f64 {
        self.sample.ended.iter().sum::<f64>() / self.sample.ended.len() as f64
    }
}
