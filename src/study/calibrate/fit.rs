//! Writes the workloads that a history's jobs stand for.

use super::arrivals::{Swing, Window};
use super::classes::{self, FittedClass, FittedShape};
use super::curve::{FittedCurve, ObservedTimes};
use super::failures;
use super::manifests::Manifest;
use super::setting::Setting;
use super::spelling::dist_text;
use super::starts::Starts;
use super::startups::{FEWEST_ATTEMPTS, MeasuredWorkload, NOTABLE};
use crate::base::text::counted;
use crate::doc::scalar_text;
use crate::history::{History, JobPlacement, LoggedJob, State};
use crate::input::init::{Draft, Guess, Named, duration_text, number_text, requests_text};
use crate::input::replay::{amount, has_weeks_to_draw};

/// A class with fewer starts than this shares the start-up times of all.
const FEWEST_STARTS: usize = 100;
/// A class with fewer jobs than this shares the daily and weekly swing of all.
const FEWEST_ARRIVALS: usize = 1000;
/// Fewer jobs of a manifest's size than this say too little about how often they come.
const FEWEST_OWN_JOBS: usize = 3;
/// In seconds.
const BRIEF: f64 = 600.0;
/// With more than this share of the jobs still running, their run times so far would mislead a replay.
const MOST_RUNNING: f64 = 0.05;

/// Whether a job is part of the demand. One that was withdrawn from the queue never held anything.
pub fn is_demand(job: &LoggedJob) -> bool {
    !job.inherited && job.state != State::Withdrawn
}

/// The stretch over which the jobs arrived.
pub fn window(history: &History) -> Option<Window> {
    let instants = history.jobs.iter().filter(|job| is_demand(job)).map(|job| job.submitted - history.monday());
    let (from, to) = instants.map(|instant| (instant, instant)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    Some(Window { from, to: if to - from < 1.0 { from + 3600.0 } else { to } })
}

/// Whether the scenario can draw whole weeks from the history itself, in place of fitted rates and run times.
pub fn draws_weeks(history: &History, window: Window, setting: &Setting) -> bool {
    let ran = history.jobs.iter().filter(|job| job.state.got_nodes());
    let open = ran.clone().filter(|job| !job.state.has_ended() || job.run.is_nan()).count();
    has_weeks_to_draw(window.length())
        && setting.manifests.is_empty()
        && history.format != "pods"
        && history.jobs.iter().any(|job| job.size.is_known())
        && (open as f64) < MOST_RUNNING * ran.count() as f64
}

/// Whether the jobs show no steady rate: they are very few, or came within minutes, or within less time than they ran.
pub fn is_brief(history: &History, window: Window) -> bool {
    let ran = history.jobs.iter().filter(|job| is_demand(job) && job.state.got_nodes());
    let is_few = history.jobs.iter().filter(|job| is_demand(job)).nth(FEWEST_OWN_JOBS - 1).is_none();
    is_few
        || window.length() < BRIEF
        || ran.clone().map(LoggedJob::held).sum::<f64>() > window.length() * ran.count() as f64
}

/// With `weeks`, which names the history's files, the scenario draws its weeks from them.
pub fn fit(history: &History, window: Window, setting: &Setting, weeks: Option<&Named>) -> Draft {
    let mut rest: Vec<usize> = (0..history.jobs.len()).filter(|&index| is_demand(&history.jobs[index])).collect();
    let draft = setting.with_manifests.clone();
    let mut writer = Writer { history, window, setting, draft, everyone: rest.clone(), swing_is_written: false };
    let shared_swing = Swing::fit(&writer.instants(&rest), window);
    let shared_starts = Starts::fit(history, &rest);
    for manifest in &setting.manifests {
        let own: Vec<usize> = rest.extract_if(.., |index| manifest.matches(&history.jobs[*index])).collect();
        writer.manifest(manifest, &own, &shared_swing, shared_starts.as_ref());
    }
    if is_brief(history, window) && !setting.manifests.is_empty() {
        writer.draft.admit("The record is too short for rates, so the cluster's other jobs are left out.");
        return writer.draft;
    }
    let kinds = classes::kinds(history, setting);
    let mut classes = match weeks {
        Some(_) => classes::of_recorded_size(history, &rest, &kinds),
        None => classes::of_typical_size(history, &rest, &kinds, setting.hardware.largest),
    };
    for class in &mut classes {
        while writer.draft.has(&["workloads", &class.name]) {
            class.name += "-others";
        }
        writer.class(class, weeks, &shared_swing, shared_starts.as_ref());
    }
    if weeks.is_none() {
        writer.crashes(&classes);
    }
    writer.admit_gaps();
    writer.draft
}

/// Assumes how often a workload's jobs come and how long they run.
pub fn assume_life(name: &str, is_service: bool, draft: &mut Draft) {
    if is_service {
        draft.set(&["workloads", name, "arrivals"], "{at: [0s]}");
        return draft
            .explain(&["workloads", name], "A service: deployed once, and with no runtime it stays to the end.");
    }
    draft.assume(&["workloads", name, "arrivals"], "{perHour: 1}");
    draft.assume(&["workloads", name, "runtime"], "{lognormal: {p50: 10m, p95: 1h}}");
    draft.admit(Guess::Load.about(&[name]));
}

/// Writes the start-up of a manifest, from the starts of its own jobs if there are any.
pub fn measure_starts(
    manifest: &Manifest,
    starts: Option<(&Starts, bool)>,
    owns_starts: bool,
    setting: &Setting,
    draft: &mut Draft,
) {
    let subject =
        MeasuredWorkload { name: &manifest.name, manifest: Some(manifest), starts, owns_starts, is_alone: false };
    if !setting.evidence.write(&subject, draft) {
        draft.admit(format!("Nothing on record times the starts of {}, so they take no time.", manifest.name));
    }
}

struct Writer<'a> {
    history: &'a History,
    window: Window,
    setting: &'a Setting,
    draft: Draft,
    /// The jobs of all classes.
    everyone: Vec<usize>,
    swing_is_written: bool,
}

impl Writer<'_> {
    fn instants(&self, members: &[usize]) -> Vec<f64> {
        members.iter().map(|&index| self.history.jobs[index].submitted - self.history.monday()).collect()
    }

    /// A list of pods lacks the starts that were cut off.
    fn has_cuts(&self) -> bool {
        self.history.format != "pods"
    }

    fn manifest(&mut self, manifest: &Manifest, members: &[usize], swing: &Swing, shared_starts: Option<&Starts>) {
        let has_ended = members.iter().any(|&index| self.history.jobs[index].run >= 0.0);
        if manifest.is_service || members.len() < FEWEST_OWN_JOBS || !has_ended || is_brief(self.history, self.window) {
            assume_life(&manifest.name, manifest.is_service, &mut self.draft);
        } else {
            self.draft
                .explain(&["workloads", &manifest.name], format!("{} of its size", counted(members.len(), "job")));
            self.arrivals(&manifest.name, members, swing, true);
            self.runtime(&manifest.name, members, false);
        }
        let own = Starts::fit(self.history, members).filter(|starts| starts.count >= FEWEST_ATTEMPTS);
        let starts = own.as_ref().or(shared_starts).map(|starts| (starts, self.has_cuts()));
        measure_starts(manifest, starts, own.is_some(), self.setting, &mut self.draft);
    }

    fn class(
        &mut self,
        class: &FittedClass,
        weeks: Option<&Named>,
        shared_swing: &Swing,
        shared_starts: Option<&Starts>,
    ) {
        let name = class.name.as_str();
        self.draft.explain(&["workloads", name], counted(class.members.len(), "job"));
        class.kind.queue.iter().for_each(|queue| self.draft.put_in_queue(name, queue));
        match &class.shape {
            FittedShape::Recorded { ranges } => {
                weeks.iter().for_each(|named| self.draft.replay(name, named, self.history, &class.kind.groups));
                ranges
                    .iter()
                    .for_each(|(key, range)| self.draft.set(&["workloads", name, "arrivals", "only", key], range));
                self.draft.set(&["workloads", name, "arrivals", "resample"], "true");
            }
            FittedShape::Typical { pods, each } => {
                self.size(name, &self.history.jobs[class.members[0]], *pods, *each);
                let is_frequent = class.members.len() >= FEWEST_ARRIVALS;
                let own = is_frequent.then(|| Swing::fit(&self.instants(&class.members), self.window));
                self.arrivals(name, &class.members, own.as_ref().unwrap_or(shared_swing), own.is_none());
                self.runtime(name, &class.members, true);
            }
        }
        let own = (class.members.len() >= FEWEST_STARTS).then(|| Starts::fit(self.history, &class.members)).flatten();
        let starts = own.as_ref().filter(|starts| starts.count >= FEWEST_STARTS).or(shared_starts);
        // The pods on record cannot be told apart by class, so their stages serve only where events add to them.
        let is_alone = self.setting.manifests.is_empty() && self.setting.evidence.pods.iter().any(|pod| pod.has_events);
        let subject = MeasuredWorkload {
            name,
            manifest: None,
            starts: starts.map(|starts| (starts, self.has_cuts())),
            owns_starts: false,
            is_alone,
        };
        self.setting.evidence.write(&subject, &mut self.draft);
        match starts.and_then(|starts| Some((starts.timeout?, starts.most_attempts))) {
            Some((timeout, attempts)) if !self.setting.platform.has_queue() => {
                self.retry(name, class, timeout, attempts)
            }
            _ => self.draft.place_as_recorded(name, self.history),
        }
    }

    /// `example` is one of the class's jobs.
    fn size(&mut self, name: &str, example: &LoggedJob, pods: u32, [cpus, memory, gpus]: [f64; 3]) {
        let key = ["workloads", name, "pods"];
        if !self.history.jobs.iter().any(|job| job.size.is_known()) {
            self.draft.assume(&key, format!("{{count: {pods}, requests: {{cpu: 1}}}}"));
            return self.draft.admit("The history gives no sizes, so each pod has one CPU.");
        }
        let (gpu, gpus) = self.setting.hardware.gpu_request(&self.history.groups[example.group as usize].gpu, gpus);
        let requests =
            [("cpu", cpus), ("memory", memory), (gpu, gpus)].map(|(name, units)| (name, amount(name, units)));
        let pods = self.setting.hardware.pods_that_run(pods, &requests);
        // The jobs did run, so they tolerated the taint that goes with their GPUs.
        let more = match gpus > 0.0 && self.setting.taints.contains(gpu) {
            true => format!(", tolerations: [{{key: {}, operator: Exists}}]", scalar_text(gpu)),
            false => String::new(),
        };
        self.draft
            .set(&key, format!("{{count: {pods}, requests: {}{more}}}", requests_text([cpus, memory, gpus], gpu)));
    }

    /// The first class that shares the swing of all spells it out, and the others refer to it.
    fn arrivals(&mut self, name: &str, members: &[usize], swing: &Swing, is_shared: bool) {
        let key = |last| ["workloads", name, "arrivals", last];
        let per_hour = members.len() as f64 * 3600.0 / self.window.length() / swing.mean_over(self.window);
        self.draft.set(&key("perHour"), number_text(per_hour));
        for (name, weights) in [("daily", &swing.daily), ("weekly", &swing.weekly)] {
            let Some(weights) = weights else { continue };
            let weights: Vec<String> =
                weights.iter().map(|weight| ((weight * 100.0).round() / 100.0).to_string()).collect();
            let text = match (is_shared, self.swing_is_written) {
                (true, true) => format!("*{name}"),
                (true, false) => format!("&{name} [{}]", weights.join(", ")),
                (false, _) => format!("[{}]", weights.join(", ")),
            };
            self.draft.set(&key(name), text);
        }
        self.swing_is_written |= is_shared;
        let burst = swing.burst(&self.instants(members), self.window);
        if burst > 1.0 {
            self.draft.set(&key("burst"), number_text(burst));
        }
    }

    fn runs(&self, members: &[usize]) -> ObservedTimes {
        let mut sample = ObservedTimes::default();
        let jobs = members.iter().map(|&index| &self.history.jobs[index]);
        jobs.filter(|job| job.state != State::Starting).for_each(|job| sample.add(job.run, job.state.has_ended()));
        sample
    }

    fn runtime(&mut self, name: &str, members: &[usize], may_be_service: bool) {
        let (key, sample) = (["workloads", name, "runtime"], self.runs(members));
        let (running, longest) = (sample.censored.len(), sample.censored.iter().copied().fold(0.0, f64::max));
        if let Some(curve) = FittedCurve::of(sample, false) {
            self.draft.set(&key, dist_text(&curve));
            if running > 0 {
                self.draft.explain(&key, format!("Allows for {} still running.", counted(running, "job")));
            }
            if curve.edge().1 >= NOTABLE {
                self.draft.admit("The longest run times are extrapolated from jobs that were still running.");
            }
        } else if running > 0
            && may_be_service
            && matches!(self.history.format, "pods" | "alibaba-2025" | "requeue-sim")
        {
            self.draft
                .explain(&key[..2], format!("{}, of which none has ended: a service", counted(members.len(), "job")));
        } else if running > 0 {
            self.draft.assume(&key, duration_text(2.0 * longest));
            self.draft.admit("Where no job of a class has ended, its run time is twice the longest so far.");
        } else {
            let shared = FittedCurve::of(self.runs(&self.everyone), false);
            self.draft.assume(&key, shared.as_ref().map_or("1m".into(), dist_text));
            self.draft.admit(match shared {
                Some(_) => "Where no job of a class has run, its run time is that of all jobs.",
                None => "The history gives no run times, so each job runs for a minute.",
            });
        }
    }

    fn retry(&mut self, name: &str, class: &FittedClass, timeout: f64, most_attempts: Option<usize>) {
        let attempts = most_attempts.map(|most| format!(", maxAttempts: {most}")).unwrap_or_default();
        self.draft.assume(
            &["workloads", name, "retry"],
            format!("{{timeout: {}{attempts}}}", duration_text(timeout.max(1.0))),
        );
        self.draft.admit("`retry` stands in for the controller that cut starts off; its backoff is not on record.");
        // The timeout counts from dispatch, so jobs wait for room in a queue before it.
        if self.history.placement() == JobPlacement::Queued
            || class.members.iter().any(|&index| self.history.jobs[index].size.pods > 1)
        {
            self.draft.queue_whole_jobs();
        }
    }

    fn admit_gaps(&mut self) {
        let (history, jobs) = (self.history, self.history.jobs.len());
        if history.other_requeues >= NOTABLE * jobs as f64 {
            let count = counted(history.other_requeues as usize, "requeue");
            let advice = "If pods crashed, add `crashes`, and take the lost work out of `runtime`";
            self.draft.admit(format!("The history has {count} with no cause. {advice}."));
        }
        if is_brief(history, self.window) {
            self.draft.set(&["warmup"], "0s");
            self.draft.admit("The history is so short that its rates may be a burst's. The cluster starts empty.");
        }
        if history.format == "sacct" && 2 * history.before_first_end().0 >= jobs {
            let why = "Most jobs are older than the window that sacct was asked for";
            self.draft.admit(format!("{why}, so the rates are too low. Export weeks."));
        }
    }

    fn crashes(&mut self, classes: &[FittedClass]) {
        let Some((count, every)) = failures::crashes(self.history).filter(|_| !self.setting.has_node_failures()) else {
            return;
        };
        for class in classes {
            let key = |last| ["workloads", &class.name, last];
            self.draft.set(
                &key("crashes"),
                format!("{{every: {{exponential: {{mean: {}}}}}}}", duration_text(every.max(60.0))),
            );
            self.draft.assume(&key("checkpoint"), "{every: 1m, cost: 0s, restore: 0s}");
        }
        self.draft.admit(format!(
            "Crashes are fitted to {}. Run times already hold the work that these cost, so the checkpoints are free.",
            counted(count, "interruption")
        ));
    }
}
