//! Writes the workloads that a history's jobs stand for.

use super::arrivals::{Swing, Window};
use super::classes::{Class, classes};
use super::curve::{Curve, Sample};
use super::failures;
use super::spelling::dist_text;
use super::starts::Starts;
use crate::base::text::{counted, grouped, span};
use crate::history::{History, Job, State};
use crate::input::init::{Draft, duration_text, number_text, requests_text};
use crate::model::GPU_NAME;
use crate::stats::Unit;

/// A class with fewer starts than this shares the start-up times of all.
const FEWEST_STARTS: usize = 100;
/// A class with fewer jobs than this shares the daily and weekly swing of all.
const FEWEST_ARRIVALS: usize = 1000;
/// A part that is less than this share is not worth a caveat.
const NOTABLE: f64 = 0.01;

/// What is known besides the jobs.
pub struct Setting {
    /// The cluster, scheduler and controllers.
    pub platform: Draft,
    /// The largest node's CPUs, bytes of memory and GPUs.
    pub node: [f64; 3],
    /// Whether the user's own controllers already queue jobs and time their starts.
    pub has_controllers: bool,
    pub has_node_failures: bool,
    /// Whether nodes have the usual taint of GPU nodes, which the jobs that ran there must have tolerated.
    pub has_gpu_taint: bool,
    /// Start-up times from a histogram, with its name.
    pub histogram: Option<(&'static str, Curve)>,
}

pub struct Fitted {
    pub draft: Draft,
    /// The seconds after which every swing repeats; 0 if there is none.
    pub period: f64,
}

/// Whether a job is part of the demand. One that was withdrawn from the queue never held anything.
pub fn is_demand(job: &Job) -> bool {
    !job.inherited && job.state != State::Withdrawn
}

/// The stretch over which the jobs arrived.
pub fn window(history: &History) -> Option<Window> {
    let instants = history.jobs.iter().filter(|job| is_demand(job)).map(|job| job.submitted - history.monday());
    let (from, to) = instants.map(|instant| (instant, instant)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    Some(Window { from, to: if to - from < 1.0 { from + 3600.0 } else { to } })
}

pub fn fit(history: &History, window: Window, setting: &Setting) -> Fitted {
    let classes = classes(history, setting.node, is_demand);
    let mut everyone: Vec<usize> = classes.iter().flat_map(|class| class.members.iter().copied()).collect();
    everyone.sort_unstable();
    let mut writer = Writer { history, window, setting, draft: setting.platform.clone(), swing_is_written: false };
    let (shared_swing, mut period) = (Swing::fit(&writer.instants(&everyone), window), 0.0f64);
    let shared_starts = Starts::fit(history, &everyone);
    for class in &classes {
        writer.size(class);
        let own =
            (class.members.len() >= FEWEST_ARRIVALS).then(|| Swing::fit(&writer.instants(&class.members), window));
        let swing = own.as_ref().unwrap_or(&shared_swing);
        writer.arrivals(class, swing, own.is_none());
        period = period.max(swing.period());
        writer.runtime(class, &everyone);
        let own = (class.members.len() >= FEWEST_STARTS).then(|| Starts::fit(history, &class.members)).flatten();
        let own = own.filter(|starts| starts.counts.0 >= FEWEST_STARTS);
        match (own.as_ref().or(shared_starts.as_ref()), &setting.histogram) {
            // A list of pods lacks the starts that were cut off, and a histogram has seen many more.
            (Some(starts), histogram) if histogram.is_none() || history.format != "pods" => {
                writer.starts(class, starts)
            }
            (_, Some((name, curve))) => write_startup(&mut writer.draft, &class.name, curve, "attempt", name),
            _ => {}
        }
    }
    writer.crashes(&classes);
    if history.other_requeues >= NOTABLE * history.jobs.len() as f64 {
        let count = counted(history.other_requeues as usize, "requeue");
        writer.draft.admit(format!("The history has {count} with no cause. If pods crashed, add `crashes`, and take the lost work out of `runtime`."));
    }
    let inherited = history.jobs.iter().filter(|job| job.inherited).count();
    if inherited as f64 >= NOTABLE * history.jobs.len() as f64 {
        writer.draft.admit(format!(
            "The cluster starts empty, without the {} from outside the history's window.",
            counted(inherited, "job")
        ));
    }
    if history.format == "sacct" && 2 * history.before_first_end().0 >= history.jobs.len() {
        writer.draft.admit(
            "Most jobs are older than the window that sacct was asked for, so the rates are too low. Export weeks.",
        );
    }
    Fitted { draft: writer.draft, period }
}

struct Writer<'a> {
    history: &'a History,
    window: Window,
    setting: &'a Setting,
    draft: Draft,
    swing_is_written: bool,
}

impl Writer<'_> {
    fn instants(&self, members: &[usize]) -> Vec<f64> {
        members.iter().map(|&index| self.history.jobs[index].submitted - self.history.monday()).collect()
    }

    fn size(&mut self, class: &Class) {
        let key = ["workloads", &class.name, "pods"];
        self.draft.explain(&key[..2], counted(class.members.len(), "job"));
        if class.each == [0.0; 3] && !self.history.jobs.iter().any(|job| job.size.is_known()) {
            self.draft.assume(&key, format!("{{count: {}, requests: {{cpu: 1}}}}", class.pods));
            self.draft.admit("The history gives no sizes, so each pod has one CPU.");
        } else {
            let more = match self.setting.has_gpu_taint && class.each[2] > 0.0 {
                true => format!(", tolerations: [{{key: {GPU_NAME}, operator: Exists}}]"),
                false => String::new(),
            };
            self.draft.set(&key, format!("{{count: {}, requests: {}{more}}}", class.pods, requests_text(class.each)));
        }
        if class.pods > 1 && !self.setting.has_controllers {
            self.draft.queue_whole_jobs();
        }
    }

    /// The first class that shares the swing of all spells it out, and the others refer to it.
    fn arrivals(&mut self, class: &Class, swing: &Swing, is_shared: bool) {
        let key = |last| ["workloads", &class.name, "arrivals", last];
        let per_hour = class.members.len() as f64 * 3600.0 / self.window.length() / swing.mean_over(self.window);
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
        let burst = swing.burst(&self.instants(&class.members), self.window);
        if burst > 1.0 {
            self.draft.set(&key("burst"), number_text(burst));
        }
    }

    fn runs(&self, members: &[usize]) -> Sample {
        let mut sample = Sample::default();
        let jobs = members.iter().map(|&index| &self.history.jobs[index]);
        jobs.filter(|job| job.state != State::Starting).for_each(|job| sample.add(job.run, job.state.has_ended()));
        sample
    }

    fn runtime(&mut self, class: &Class, everyone: &[usize]) {
        let (key, sample) = (["workloads", &class.name, "runtime"], self.runs(&class.members));
        let (running, longest) = (sample.censored.len(), sample.censored.iter().copied().fold(0.0, f64::max));
        if let Some(curve) = Curve::of(sample, false) {
            self.draft.set(&key, dist_text(&curve));
            if running > 0 {
                self.draft.explain(&key, format!("Allows for {} still running.", counted(running, "job")));
            }
            if curve.edge().1 >= NOTABLE {
                self.draft.admit("The longest run times are extrapolated from jobs that were still running.");
            }
        } else if running > 0 && matches!(self.history.format, "pods" | "alibaba-2025" | "requeue-sim") {
            self.draft.explain(
                &key[..2],
                format!("{}, of which none has ended: a service", counted(class.members.len(), "job")),
            );
        } else if running > 0 {
            self.draft.assume(&key, duration_text(2.0 * longest));
            self.draft.admit("Where no job of a class has ended, its run time is twice the longest so far.");
        } else {
            let shared = Curve::of(self.runs(everyone), false);
            self.draft.assume(&key, shared.as_ref().map_or("1m".into(), dist_text));
            self.draft.admit(match shared {
                Some(_) => "Where no job of a class has run, its run time is that of all jobs.",
                None => "The history gives no run times, so each job runs for a minute.",
            });
        }
    }

    fn starts(&mut self, class: &Class, starts: &Starts) {
        if starts.is_instant() {
            return;
        }
        let source =
            format!("{}, {} of them censored", counted(starts.counts.0, "start"), grouped(starts.counts.1 as u64));
        write_startup(
            &mut self.draft,
            &class.name,
            &starts.curve,
            if starts.per_job { "job" } else { "attempt" },
            &source,
        );
        if starts.cut_early as f64 >= NOTABLE * starts.counts.0 as f64 {
            self.draft
                .admit("Some starts ended early, and not by a timeout. If they failed, give the stage a `fail` share.");
        }
        if self.history.format == "pods" {
            self.draft.admit("A list of pods lacks those that were deleted, so start-up times may be too short.");
        }
        if let Some(timeout) = starts.timeout.filter(|_| !self.setting.has_controllers) {
            let attempts = starts.most_attempts.map(|most| format!(", maxAttempts: {most}")).unwrap_or_default();
            let retry = format!("{{timeout: {}{attempts}}}", duration_text(timeout.max(1.0)));
            self.draft.assume(&["workloads", &class.name, "retry"], retry);
            self.draft.admit("`retry` stands in for the controller that cut starts off; its backoff is not on record.");
        }
    }

    fn crashes(&mut self, classes: &[Class]) {
        let Some((count, every)) = failures::crashes(self.history).filter(|_| !self.setting.has_node_failures) else {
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

/// One stage stands for all that happens between having nodes and being ready.
pub fn write_startup(draft: &mut Draft, workload: &str, curve: &Curve, per: &str, source: &str) {
    let key = |last| ["workloads", workload, "startup", "init", last];
    draft.explain(&key("")[..3], format!("From {source}."));
    draft.set(&key("time"), dist_text(curve));
    if curve.stuck >= 1e-6 {
        draft.set(&key("hang"), number_text(curve.stuck));
    }
    draft.set(&key("per"), per);
    let (edge, unseen) = curve.edge();
    if unseen >= NOTABLE {
        let reading = match curve.stuck {
            0.0 => "They are taken to be slow and not stuck, and their times are extrapolated.".into(),
            stuck => format!(
                "{} of all starts are taken to be stuck, though they may only be far slower.",
                Unit::Share.show(stuck)
            ),
        };
        draft.admit(format!(
            "{} of starts were not seen to finish, and take over {}. {reading}",
            Unit::Share.show(unseen),
            span(edge)
        ));
    }
}
