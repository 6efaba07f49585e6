//! Fits a scenario to histories, and tests it on the part of them that it has not seen.

mod arrivals;
mod backtest;
mod classes;
mod curve;
mod failures;
mod fit;
mod page;
mod spelling;
mod starts;
mod tail;

use crate::base::text::{counted, quoted, some_of, span};
use crate::doc::{Error, Warning};
use crate::history::{History, Summary};
use crate::input::init::{Draft, Loose, assume_pools, duration_text, largest_node};
use crate::model::{GPU_NAME, Model};
use crate::report::Report;
use arrivals::Window;
use backtest::{Backtest, Sampling};
use curve::Curve;
use failures::NodeFailures;
use fit::Setting;
use std::sync::atomic::AtomicBool;

/// The histograms of start-up times, those that come closest to a job's whole start first.
const START_HISTOGRAMS: &[&str] = &[
    "kueue_admitted_until_ready_wait_time_seconds",
    "kueue_local_queue_admitted_until_ready_wait_time_seconds",
    "kubelet_pod_start_total_duration_seconds",
    "kubelet_pod_start_duration_seconds",
    "kubelet_pod_start_sli_duration_seconds",
    "kubelet_image_pull_duration_seconds",
    "unnamed",
];

/// In seconds: sixty years.
const LONGEST_HISTORY: f64 = 1.9e9;

/// A fitted scenario, not yet tested.
pub struct Calibration {
    jobs: Option<(History, Window)>,
    setting: Setting,
    draft: Draft,
    sources: Vec<Summary>,

    warnings: Vec<Warning>,
}

impl Calibration {
    pub fn fit(mut loose: Loose) -> Result<Self, Error> {
        if loose.histories.is_empty() {
            return Err(Error::new("none of these files is a history; for manifests, use `requeue-sim init`"));
        }
        let mut warnings: Vec<Warning> = loose.histories.iter().flat_map(Summary::warnings).collect();
        let (of_jobs, others): (Vec<_>, Vec<_>) = loose.take_histories().into_iter().partition(|h| !h.jobs.is_empty());
        let jobs = joined(of_jobs, &mut warnings)?;
        let mut platform = loose.platform()?;

        let has_controllers = platform.has(&["controllers", "kueue"]);
        if !platform.has(&["cluster", "nodes"]) && !platform.has(&["cluster", "pools"]) {
            assume_pools(jobs.as_ref().map_or(&History::default(), |pair| &pair.0), &mut platform);
        }
        let model = platform.scenario()?.build()?.simulation.model;
        let has_node_failures = write_failures(&others, &model, &mut platform, &mut warnings);
        let histogram = start_histogram(&others, &mut platform, &mut warnings);
        let has_gpu_taint = model.nodes.iter().flat_map(|node| &node.traits.taints).any(|taint| taint.key == GPU_NAME);
        let node = largest_node(&model);
        let setting = Setting { platform, node, has_controllers, has_node_failures, has_gpu_taint, histogram };
        let mut draft = match &jobs {
            Some((history, window)) => fit::fit(history, *window, &setting).draft,
            None if setting.histogram.is_some() || has_node_failures => without_jobs(&setting),
            None => return Err(Error::new(format!("there is nothing to fit. {}", warnings_text(&warnings)))),
        };
        let names: Vec<&str> = loose.histories.iter().map(|summary| summary.file.as_str()).collect();
        draft.set(&["description"], crate::doc::scalar_text(&format!("Fitted to {}", some_of(&names, 3))));
        draft.set(&["horizon"], duration_text(jobs.as_ref().map_or(arrivals::WEEK, |pair| pair.1.length())));
        draft.set(&["replications"], "16");
        let built = draft.scenario()?.build()?;
        warnings.extend(built.warnings);
        Ok(Self { jobs, setting, draft, sources: loose.histories, warnings })
    }

    /// What identifies it, for a result folder.
    pub fn study(&self) -> String {
        self.draft.text()
    }

    /// The scenario with the test in its comments, and the test as a report.
    pub fn test(
        mut self,
        replications: Option<u32>,
        seed: u64,
        cancel: &AtomicBool,
    ) -> Result<(String, Report), Error> {
        let sampling = Sampling { replications, seed, cancel };
        let backtest = match &self.jobs {
            Some((history, window)) => Backtest::run(history, *window, &self.setting, sampling)?,
            None => Err("there are no jobs to test it on".into()),
        };
        let mut report = page::report(backtest.as_ref(), !self.draft.has_guessed_nodes(), &self.sources, self.warnings);
        self.sources.iter().flat_map(Summary::lines).for_each(|line| self.draft.heading(&format!(" {line}")));
        self.draft.heading("");
        page::comment(&report.page).iter().for_each(|paragraph| self.draft.heading(paragraph));
        let text = self.draft.text();
        // The text names files from where the command ran, which is not the result folder.
        let stored = if self.draft.names_files() { self.draft.scenario()?.stored() } else { text.clone() };
        report.files.push(("scenario.yaml".into(), stored));
        Ok((text, report))
    }
}

fn warnings_text(warnings: &[Warning]) -> String {
    warnings.iter().map(|warning| warning.message.as_str()).collect::<Vec<_>>().join(" ")
}

fn unused(file: &str, why: impl std::fmt::Display) -> Warning {
    Warning::new("history-unused", format!("{file} is not used: {why}."))
}

/// The jobs of all files as one history.
fn joined(mut histories: Vec<History>, warnings: &mut Vec<Warning>) -> Result<Option<(History, Window)>, Error> {
    if histories.iter().any(|history| history.format != "pods") {
        let lists = histories.extract_if(.., |history| history.format == "pods");
        warnings.extend(lists.map(|list| unused(&list.file, "its pods may be those of the other history's jobs")));
    }
    histories.sort_by(|a, b| a.end.total_cmp(&b.end));
    let mut histories = histories.into_iter();
    let Some(mut all) = histories.next() else { return Ok(None) };
    for next in histories {
        if next.is_dated() != all.is_dated() {
            return Err(Error::at(
                &next.file,
                0,
                format!("has dates and {} has none, so they cannot be lined up", all.file),
            ));
        }
        if next.submissions().zip(all.submissions()).is_some_and(|(next, all)| next.0 < all.1) {
            let advice = "a job in both is counted twice, unless the two are joined into one file with job ids";
            warnings.push(Warning::new("histories-overlap", format!("{} overlaps {}; {advice}.", next.file, all.file)));
        }
        all.absorb(next);
    }
    warnings.extend(set_strays_aside(&mut all));
    let window =
        fit::window(&all).ok_or_else(|| Error::at(&all.file, 0, "has no job that arrived and was not withdrawn"))?;
    if window.length() > LONGEST_HISTORY {
        return Err(Error::at(
            &all.file,
            0,
            format!("spans {}; check its dates and their unit", span(window.length())),
        ));
    }
    Ok(Some((all, window)))
}

/// One stray date, such as a zero that reads as 1970, would stretch the history and dilute every rate.
fn set_strays_aside(history: &mut History) -> Option<Warning> {
    let mut instants: Vec<f64> = history.jobs.iter().map(|job| job.submitted).collect();
    let (few, last) = (instants.len().div_ceil(100), instants.len().checked_sub(20)? + 19);
    let [low, high] = [few, last - few].map(|place| *instants.select_nth_unstable_by(place, f64::total_cmp).1);
    let reach = (high - low).max(3600.0);
    let strays =
        history.jobs.iter_mut().filter(|job| !job.inherited && !(low - reach..=high + reach).contains(&job.submitted));
    let count = strays.map(|job| job.inherited = true).count();
    let message = format!("{}: {} far from all others in time, and left out", history.file, counted(count, "job"));
    (count > 0).then(|| Warning::new("stray-dates", message))
}

/// Whether there are any.
fn write_failures(logs: &[History], model: &Model, draft: &mut Draft, warnings: &mut Vec<Warning>) -> bool {
    let mut fitted = logs.iter().filter_map(|log| Some((log, NodeFailures::fit(log)?)));
    let Some((log, failures)) = fitted.next() else { return false };
    warnings.extend(fitted.map(|(other, _)| unused(&other.file, "one fault log is read; join them into one")));
    let (nodes, every) = (model.nodes.len().max(failures.nodes_seen), failures.every(model.nodes.len()));
    if nodes > model.nodes.len() {
        let named = counted(nodes, "node");
        draft.admit(format!("Only the {named} that {} names are counted; with more, each fails less often.", log.file));
    }
    for pool in &model.pools {
        let key = |last| ["cluster", "pools", &pool.name, "failures", last];
        let (outages, nodes) = (counted(failures.outages, "outage"), counted(nodes, "node"));
        draft.explain(&key("")[..4], format!("From {outages} of {nodes}: one in {} for each.", span(every)));
        draft.set(&key("every"), format!("{{exponential: {{mean: {}}}}}", duration_text(every)));
        match &failures.repair {
            Some(curve) => draft.set(&key("repair"), spelling::dist_text(curve)),
            None => {
                draft.assume(&key("repair"), "1d");
                draft.admit("No fault in the log has ended, so a repair is taken to last a day.");
            }
        }
    }
    true
}

/// The best histogram of start-up times, added over the files that have it.
fn start_histogram(
    scrapes: &[History],
    draft: &mut Draft,
    warnings: &mut Vec<Warning>,
) -> Option<(&'static str, Curve)> {
    let fit = |name: &'static str| {
        let named = scrapes.iter().flat_map(|scrape| &scrape.histograms).filter(|histogram| histogram.name == name);
        let mut buckets: Vec<(f64, f64)> = named.flat_map(|histogram| histogram.buckets.iter().copied()).collect();
        buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        let buckets: Vec<_> =
            buckets.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|b| b.1).sum())).collect();
        let timed_out = scrapes.iter().filter(|_| name.starts_with("kueue")).map(|scrape| scrape.timed_out).sum();
        Some((name, Curve::of_buckets(&buckets, timed_out)?))
    };
    let found = START_HISTOGRAMS.iter().copied().find_map(fit);
    match &found {
        Some(("unnamed", _)) => {
            draft.admit("The histogram has no name, and is taken to hold start-up times in seconds.")
        }
        Some((name, curve)) if name.starts_with("kubelet") => {
            draft.admit(format!(
                "{name} ends before a pod is ready, and is not of whole jobs; real starts take longer."
            ));
            if curve.quantile(0.25) < 0.05 {
                draft.admit("Many starts took under 50 ms, which suggests that the kubelet counted some pods twice.");
            }
        }
        Some(_) => {}
        None => {
            let why =
                format!("it has no counts in a histogram of start-up times, such as {}", quoted(START_HISTOGRAMS[0]));
            warnings
                .extend(scrapes.iter().filter(|h| h.format == "prometheus").map(|scrape| unused(&scrape.file, &why)));
        }
    }
    found
}

fn without_jobs(setting: &Setting) -> Draft {
    let mut draft = setting.platform.clone();
    draft.assume(&["workloads", "example", "pods"], "{count: 1, requests: {cpu: 1, memory: 1Gi}}");
    draft.assume(&["workloads", "example", "arrivals"], "{perHour: 1}");
    draft.assume(&["workloads", "example", "runtime"], "{lognormal: {p50: 10m, p95: 1h}}");
    draft.admit("No history of jobs was given, so their size, arrivals and run times are a guess.");
    if let Some((name, curve)) = &setting.histogram {
        fit::write_startup(&mut draft, "example", curve, "attempt", name);
        if curve.stuck > 0.0 {
            draft.admit("No timeout is set, so a stuck job holds its nodes for ever. Add your controller or `retry`.");
        }
    }
    draft
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn fitted(text: &str) -> Result<Calibration, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Calibration::fit(Loose::open(&[file.path().into()])?)
    }

    #[test]
    fn a_stray_date_does_not_dilute_the_rate() {
        let rows: String = (0..=200).map(|job| format!("{},60\n", 1_700_000_000 + 360 * job)).collect();
        let fit = fitted(&format!("submitted,runtime\n0,60\n{rows}")).unwrap();
        assert!(fit.study().contains("horizon: 20h\n") && fit.warnings[0].code == "stray-dates", "{}", fit.study());
    }

    proptest! {
        #![proptest_config(crate::base::seeded(300))]

        #[test]
        fn a_damaged_history_is_refused_or_gives_a_valid_scenario(text in crate::history::tests::damaged()) {
            match fitted(&text).map_err(|error| error.to_string()) {
                Ok(fit) => prop_assert!(crate::Scenario::parse(&fit.study()).and_then(|s| s.build()).is_ok()),
                // A recorded pod can be larger than any node may be.
                Err(error) => prop_assert!(!error.contains("generated") || error.contains("GPUs"), "{}", error),
            }
        }
    }
}
