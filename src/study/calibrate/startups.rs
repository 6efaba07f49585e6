//! Writes a workload's `startup` from the best that is on record: the stages of its pods, or else whole starts.

use super::curve::FittedCurve;
use super::manifests::Manifest;
use super::spelling::dist_text;
use super::stages::{FittedStage, ImageChangeRate, Pods};
use super::starts::Starts;
use crate::base::text::{counted, grouped, span};
use crate::history::{BucketCounts, Covers, PULL_HISTOGRAM, PodStart, START_HISTOGRAMS, UNNAMED};
use crate::input::init::{Draft, Guess, duration_text, number_text};
use crate::stats::Unit;

/// A part that is less than this share is not worth a caveat.
pub const NOTABLE: f64 = 0.01;
/// Pods are too few to go by if they had fewer attempts than this, and another record has five times as many.
pub const FEWEST_ATTEMPTS: usize = 10;

/// What is on record about starts, besides the jobs.
#[derive(Default)]
pub struct Evidence {
    pub pods: Vec<PodStart>,
    pub counts: BucketCounts,
    /// The seconds after which the cluster's controllers cut off the start of bare pods.
    pub timeout: Option<f64>,
}

/// Starts that are timed as a whole.
struct Whole {
    curve: FittedCurve,
    per: &'static str,
    source: String,
    count: f64,
    /// The share that a timeout ended.
    cut_share: f64,
    /// They are known to be the starts of the workload's own jobs.
    is_own: bool,
    caveats: Vec<String>,
}

/// The workload that a start-up is written for.
pub struct MeasuredWorkload<'a> {
    pub name: &'a str,
    pub manifest: Option<&'a Manifest>,
    /// Of its recorded jobs, with whether those that were cut off are among them.
    pub starts: Option<(&'a Starts, bool)>,
    /// Whether `starts` are those of its own jobs, and not those of all jobs.
    pub owns_starts: bool,
    /// Whether all pods on record may be taken for its own.
    pub is_alone: bool,
}

impl Evidence {
    pub fn has_histogram(&self) -> bool {
        self.histogram(None).is_some() || self.pull_histogram().is_some()
    }

    pub fn best_histogram_name() -> &'static str {
        START_HISTOGRAMS[0].0
    }

    fn pull_histogram(&self) -> Option<FittedCurve> {
        FittedCurve::of_buckets(self.counts.histograms.get(PULL_HISTOGRAM)?, 0.0, None)
    }

    fn histogram(&self, timeout: Option<f64>) -> Option<Whole> {
        START_HISTOGRAMS.iter().find_map(|&(name, covers)| {
            let buckets = self.counts.histograms.get(name)?;
            let timed_out = if covers == Covers::WholeJob { self.counts.timed_out } else { 0.0 };
            let curve = FittedCurve::of_buckets(buckets, timed_out, timeout)?;
            let count = buckets.iter().map(|bucket| bucket.1).sum::<f64>() + timed_out;
            let caveats = self.caveats(name, covers, &curve);
            let per = if covers == Covers::WholeJob { "attempt" } else { "pod" };
            let source = format!(
                "{} in {name}, {} of them cut off",
                counted(count.round() as usize, "start"),
                grouped(timed_out as u64)
            );
            Some(Whole { curve, per, source, count, cut_share: timed_out / count, is_own: false, caveats })
        })
    }

    fn caveats(&self, name: &str, covers: Covers, curve: &FittedCurve) -> Vec<String> {
        let of_pods = covers != Covers::WholeJob;
        let caveats = [
            (name == UNNAMED, "has no name, and is taken to hold start-up times in seconds"),
            (of_pods, "ends before a pod is ready, so real starts take longer"),
            (covers == Covers::PodFromCreation, "holds the wait for a node too, which a run adds again"),
            (of_pods && curve.quantile(0.25) < 0.05, "has many starts under 50 ms; some pods may be counted twice"),
            (self.counts.is_guessed, "lacks process_start_time_seconds, so scrapes that only grow are subtracted"),
        ];
        let subject = if name == UNNAMED { "The histogram" } else { name };
        caveats.iter().filter(|(holds, _)| *holds).map(|(_, caveat)| format!("{subject} {caveat}.")).collect()
    }

    fn whole(&self, subject: &MeasuredWorkload, timeout: Option<f64>) -> Option<Whole> {
        let of_jobs = |(starts, has_cuts): (&Starts, bool)| {
            let (count, censored) = (starts.count, starts.censored);
            let caveats = [
                (!has_cuts, "A list of pods lacks those that were deleted, so start-up times may be too short."),
                (
                    starts.cut_early as f64 >= NOTABLE * count as f64,
                    "Some starts ended early, and not by a timeout. If they failed, give the stage a `fail` share.",
                ),
            ];
            Whole {
                curve: starts.curve.clone(),
                per: if starts.per_job { "job" } else { "attempt" },
                source: format!("{}, {} of them censored", counted(count, "start"), grouped(censored as u64)),
                count: count as f64,
                cut_share: starts.cut_share,
                is_own: subject.owns_starts,
                caveats: caveats.iter().filter(|(holds, _)| *holds).map(|(_, caveat)| caveat.to_string()).collect(),
            }
        };
        let is_outnumbered = |starts: &Starts, histogram: &Whole| {
            histogram.count > starts.count as f64 * if starts.count < FEWEST_ATTEMPTS { 1.0 } else { 10.0 }
        };
        match (subject.starts, self.histogram(timeout)) {
            // A histogram knows of the starts that were cut off, or has seen far more.
            (Some((starts, has_cuts)), Some(histogram)) if !has_cuts || is_outnumbered(starts, &histogram) => {
                Some(histogram)
            }
            (starts, histogram) => starts.map(of_jobs).or(histogram),
        }
    }

    /// Whether there was anything to write.
    pub fn write(&self, subject: &MeasuredWorkload, draft: &mut Draft) -> bool {
        let timeout = subject.manifest.map_or(self.timeout, |manifest| manifest.timeout);
        let own = match subject.manifest {
            Some(manifest) => manifest.own_pods(&self.pods),
            None => self.pods.iter().filter(|_| subject.is_alone).collect(),
        };
        if own.is_empty() && !self.pods.is_empty() && subject.manifest.is_some() {
            draft.admit(format!(
                "No pod on record ran the image of {} or has its name, so pods and events are not used for it.",
                subject.name
            ));
        }
        if !own.is_empty() && subject.manifest.is_none() {
            draft.admit("No manifest was given, so start-up times are those of all pods, whatever they ran.");
        }
        let own: Vec<PodStart> = own.into_iter().map(|pod| pod.under_timeout(timeout)).collect();
        let mut writer = Writer { subject, draft, pods: Pods::new(own.iter()), timeout };
        writer.write(self.whole(subject, timeout), self.pull_histogram())
    }
}

struct Writer<'a> {
    subject: &'a MeasuredWorkload<'a>,
    draft: &'a mut Draft,
    pods: Pods<'a>,
    timeout: Option<f64>,
}

impl Writer<'_> {
    fn write(&mut self, whole: Option<Whole>, pull_histogram: Option<FittedCurve>) -> bool {
        // Without its events, a pod's pulls cannot be told from the rest of its start.
        let has_events = self.pods.all().any(|pod| pod.has_events);
        let mount = self.pods.stage(|pod| pod.mount().filter(|_| pod.has_events || !has_events));
        let init = self.pods.stage(|pod| pod.init().filter(|_| pod.has_events || pod.status_until.is_some()));
        let boot = self.pods.stage(PodStart::boot);
        let lacks_boot = boot.is_none() && self.subject.manifest.is_none_or(|manifest| manifest.has_probe);
        let attempts = self.pods.attempts().0;
        let is_thin = |whole: &Whole| attempts < FEWEST_ATTEMPTS && whole.count >= 5.0 * attempts as f64;
        let pull = self.pods.pulls();
        if let Some(whole) = whole.as_ref().filter(|whole| mount.is_none() || lacks_boot || is_thin(whole)) {
            // The whole starts hold the pulls, which the scenario adds by itself.
            let pulled = pull
                .as_ref()
                .map_or(0.0, |pull| pull.mean() * pull.sample.len() as f64 / self.pods.all().count() as f64);
            pull.iter().for_each(|pull| self.pull(pull));
            return self.whole(whole, pulled) || pull.is_some();
        }
        let mut stages: Vec<(&str, FittedStage)> =
            [("imagePull", pull), ("volumeMount", mount), ("init", init), ("boot", boot)]
                .into_iter()
                .filter_map(|(key, stage)| Some((key, stage?)))
                .collect();
        if stages.is_empty() {
            return pull_histogram.is_some_and(|curve| self.pull_of_histogram(&curve));
        }
        self.add_deleted_starts(&mut stages, whole.as_ref());
        for (key, stage) in &stages {
            if *key == "imagePull" { self.pull(stage) } else { self.stage(key, stage) }
        }
        self.admit_gaps(&stages, has_events, lacks_boot, whole.is_some());
        true
    }

    fn admit_gaps(&mut self, stages: &[(&str, FittedStage)], has_events: bool, lacks_boot: bool, knows_cuts: bool) {
        let name = self.subject.name;
        let has_pulls = stages.iter().any(|(key, _)| *key == "imagePull");
        let gaps = [
            (
                !has_events,
                format!(
                    "No events of {name} were given, so its `volumeMount` holds its pulls too, as warm or cold \
                     as the nodes were."
                ),
            ),
            (
                !has_events && !knows_cuts,
                "A list of pods lacks those that were deleted, so start-up times may be too short.".into(),
            ),
            (
                has_events && !has_pulls,
                format!("Every node had the image of {name}, so how long a new node takes to pull it is not known."),
            ),
            (
                lacks_boot,
                format!(
                    "No pod of {name} was seen to get ready, so its boot takes no time. Add a list of running pods."
                ),
            ),
            (stages.iter().all(|(_, stage)| !stage.knows_retries), Guess::SlowAgain.about(&[name])),
        ];
        gaps.into_iter().filter(|(holds, _)| *holds).for_each(|(_, gap)| self.draft.admit(gap));
    }

    /// Where more starts were cut off than the pods show, the others were deleted without a trace. They are taken to
    /// have been in the longest stage that every start has.
    fn add_deleted_starts(&mut self, stages: &mut [(&str, FittedStage)], whole: Option<&Whole>) {
        let share = whole.map_or(0.0, |whole| whole.cut_share.min(0.95));
        let (attempts, cut) = self.pods.attempts();
        let missing = (share * attempts as f64 - cut as f64) / (1.0 - share);
        let mut usual: Vec<&mut FittedStage> =
            stages.iter_mut().filter(|(key, _)| *key != "imagePull").map(|(_, stage)| stage).collect();
        let total: f64 = usual.iter().map(|stage| stage.mean()).sum();
        let longest = usual.iter_mut().max_by(|a, b| a.mean().total_cmp(&b.mean()));
        // Events show the starts that were cut off, so a few less of them is chance.
        let Some(stage) = longest.filter(|_| missing > 2.0 * (cut as f64).sqrt()) else { return };
        if !stage.knows_retries && whole.is_some_and(|whole| whole.per == "job") {
            (stage.per, stage.knows_retries) = ("job", true);
        }
        let seen = stage.sample.ended.iter().copied().fold(0.0, f64::max);
        let lasted = self.timeout.map_or(seen, |timeout| seen.max(timeout - (total - stage.mean())));
        stage.sample.censored.extend(std::iter::repeat_n(lasted, missing.round().max(1.0) as usize));
        let share = Unit::Share.show(share);
        self.draft.admit(format!(
            "{share} of starts timed out, and their pods are gone. They are taken to have been in their longest stage."
        ));
    }

    fn set(&mut self, stage: &str, key: &str, value: impl Into<String>) {
        self.draft.set(&["workloads", self.subject.name, "startup", stage, key], value);
    }

    fn whole(&mut self, whole: &Whole, pulled: f64) -> bool {
        let is_instant = whole.curve.stuck == 0.0 && whole.curve.quantile(1.0) < 0.001;
        if !is_instant {
            self.curve("init", &whole.curve.shortened(pulled), &whole.source);
            self.set("init", "per", whole.per);
            whole.caveats.iter().for_each(|caveat| self.draft.admit(caveat));
            if self.subject.manifest.is_some() && !whole.is_own {
                let name = self.subject.name;
                self.draft
                    .admit(format!("The start-up times of {name} are those of all jobs on record, whatever they ran."));
            }
        }
        !is_instant
    }

    fn stage(&mut self, key: &str, stage: &FittedStage) {
        let Some(curve) = stage.curve().filter(|curve| curve.stuck > 0.0 || curve.quantile(1.0) >= 0.001) else {
            return;
        };
        let noun = if stage.per == "pod" { "pod" } else { "start" };
        let censored = grouped(stage.sample.censored.len() as u64);
        self.curve(key, &curve, &format!("{}, {censored} of them censored", counted(stage.sample.len(), noun)));
        self.set(key, "per", stage.per);
    }

    fn pull(&mut self, stage: &FittedStage) {
        self.stage("imagePull", stage);
        let failed = self.pods.failed_pulls();
        if failed > 0.0 {
            self.set("imagePull", "fail", number_text(failed));
        }
        match self.pods.image_changes(self.subject.manifest) {
            ImageChangeRate::Job => self.set("imagePull", "changes", "job"),
            ImageChangeRate::Every(seconds) => self.set("imagePull", "changes", duration_text(seconds.max(60.0))),
            ImageChangeRate::NotWithin(seconds) => {
                let (name, seen) = (self.subject.name, span(seconds));
                self.draft.admit(format!(
                    "The image of {name} did not change in the {seen} on record. If it does, set `imagePull.changes`."
                ));
            }
        }
    }

    fn pull_of_histogram(&mut self, curve: &FittedCurve) -> bool {
        self.curve("imagePull", curve, PULL_HISTOGRAM);
        self.draft.admit(format!("{PULL_HISTOGRAM} times the pulls of all images, and nothing else of a start."));
        true
    }

    fn curve(&mut self, stage: &str, curve: &FittedCurve, source: &str) {
        self.draft.explain(&["workloads", self.subject.name, "startup", stage], format!("From {source}."));
        self.set(stage, "time", dist_text(curve));
        if curve.stuck >= 1e-6 {
            self.set(stage, "hang", number_text(curve.stuck));
        }
        let (edge, unseen) = curve.edge();
        if unseen >= NOTABLE {
            let reading = match curve.stuck {
                0.0 => "They are taken to be slow and not stuck, and their times are extrapolated.".into(),
                stuck => format!(
                    "{} of all are taken to be stuck, though they may only be far slower.",
                    Unit::Share.show(stuck)
                ),
            };
            let (unseen, edge) = (Unit::Share.show(unseen), span(edge));
            self.draft.admit(format!(
                "{unseen} of starts were not seen to finish `{stage}`, and take over {edge}. {reading}"
            ));
        }
    }
}
