//! Fits a scenario to histories, and tests it on the part of them that it has not seen.

mod arrivals;
mod backtest;
mod classes;
mod curve;
mod failures;
mod fit;
mod manifests;
mod page;
mod setting;
mod sizing;
mod sources;
mod spelling;
mod stages;
mod starts;
mod startups;
mod tail;

use crate::base::text::{some_of, span};
use crate::doc::{Error, Warning, scalar_text};
use crate::history::{BucketCounts, History, PodStart, Summary};
use crate::input::init::{Draft, Loose, Named, duration_text};
use crate::input::replay::Loan;
use crate::report::Report;
use crate::study::runner::Runner;
use arrivals::Window;
use backtest::{Backtest, Sampling, Split};
use manifests::Manifest;
use page::Tests;
use setting::Setting;
use sizing::{Sizing, Untested};
use sources::{EXAMPLE, joined, setting, write_example};
use startups::{Evidence, MeasuredWorkload};
use std::path::PathBuf;
use std::sync::Arc;

/// In seconds: sixty years.
const LONGEST_HISTORY: f64 = 1.9e9;
/// A scenario with manifests lasts for at least this many jobs.
const FEWEST_SIMULATED: f64 = 200.0;

/// The jobs of all files.
struct Jobs {
    history: Arc<History>,
    window: Window,
    /// The files, if the scenario draws whole weeks from them.
    weeks: Option<Named>,
}

/// A fitted scenario, not yet tested.
pub struct Calibration {
    jobs: Option<Jobs>,
    setting: Setting,
    draft: Draft,
    sources: Vec<Summary>,
    warnings: Vec<Warning>,
    /// It spares the scenario reading its history again.
    _loan: Option<Loan>,
}

impl Calibration {
    pub fn fit(mut loose: Loose) -> Result<Self, Error> {
        if loose.histories.is_empty() {
            return Err(Error::new("none of these files is a history; for manifests, use `requeue-sim init`"));
        }
        let mut warnings = loose.warnings();
        let mut files = loose.take_histories();
        let evidence = Evidence {
            pods: PodStart::joined(
                files.iter_mut().flat_map(|(_, file)| std::mem::take(&mut file.pod_starts)).collect(),
            ),
            counts: BucketCounts::of(files.iter().flat_map(|(_, file)| &file.scrapes)),
            timeout: None,
        };
        let (of_jobs, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|(_, file)| !file.jobs.is_empty());
        let others: Vec<History> = others.into_iter().map(|(_, file)| file).collect();
        let mut with_manifests = loose.platform()?;
        let services = loose.write_manifests(&mut with_manifests);
        let manifests = Manifest::all(&with_manifests, &services)?;
        let (history, paths) = joined(of_jobs, &manifests, &mut warnings)?.unzip();
        let setting = setting(&loose, history.as_ref(), &others, manifests, evidence, &mut warnings)?;
        let has_starts = setting.evidence.has_histogram() || !setting.evidence.pods.is_empty();
        if history.is_none() && !has_starts && !setting.has_node_failures() {
            let reasons: Vec<&str> = warnings.iter().map(|warning| warning.message.as_str()).collect();
            return Err(Error::new(format!("there is nothing to fit. {}", reasons.join(" "))));
        }
        let named = paths.flatten().map(|paths| Named { paths, columns: loose.columns.clone() });
        let jobs = history.map(|history| Jobs::new(history, named, &setting, &mut warnings)).transpose()?;
        let loan = jobs.as_ref().and_then(Jobs::lend);
        let draft = scenario(jobs.as_ref(), &setting, &loose.histories);
        draft.scenario()?.build()?;
        Ok(Self { jobs, setting, draft, sources: loose.histories, warnings, _loan: loan })
    }

    /// What identifies it, for a result folder.
    pub fn identity(&self) -> Result<String, Error> {
        let waits: f64 = self.jobs.iter().flat_map(|jobs| &jobs.history.jobs).map(|job| job.wait.max(0.0)).sum();
        Ok(serde_json::json!([self.draft.scenario()?.stored(), self.sources, waits]).to_string())
    }

    /// The scenario with the test in its comments, and the test as a report.
    pub fn test(mut self, replications: Option<u32>, seed: u64, runner: &Runner) -> Result<(String, Report), Error> {
        let sampling = Sampling { replications, seed, runner };
        let split = self.jobs.as_ref().ok_or("there are no jobs to test it on".to_string());
        let split = split.and_then(|jobs| Ok((jobs, Split::of(&jobs.history)?)));
        let sizing = attempt(&split, |(jobs, split)| Sizing::run(&jobs.history, split, &self.setting, sampling))?;
        if let Ok(sizing) = &sizing {
            self.setting = self.setting.with_usable(sizing.usable)?;
        }
        let backtest = attempt(&split, |(jobs, split)| {
            Backtest::run(&jobs.history, split, &self.setting, jobs.weeks.is_some(), sampling)
        })?;
        if let Ok(sizing) = &sizing {
            self.setting = self.setting.with_usable(sizing.usable_overall)?;
            self.draft = scenario(self.jobs.as_ref(), &self.setting, &self.sources);
        }
        let tests = Tests { sizing, backtest, cluster_is_given: !self.draft.has_guessed_nodes() };
        let mut draft = self.draft;
        carry_verdicts(&tests, self.jobs.is_some(), &mut draft);
        let built = draft.scenario()?.build()?;
        let has_backtest = tests.backtest.is_ok();
        let verdicts = [tests.forecast_verdict().1, page::size_verdict(tests.sizing.as_ref())];
        let is_news = |warning: &Warning| !verdicts.iter().any(|verdict| warning.message.contains(verdict.as_str()));
        self.warnings.extend(built.warnings.into_iter().filter(is_news));
        let mut report = page::report(&tests, &self.sources, Warning::distinct(self.warnings));
        self.sources.iter().flat_map(Summary::lines).for_each(|line| draft.heading(&format!(" {line}")));
        draft.heading("");
        page::comment(&report.page).iter().for_each(|paragraph| draft.heading(paragraph));
        if has_backtest {
            draft.heading("The scenario below is fitted to the whole history. Its time 0 is a Monday at 00:00.");
        }
        let names_files = draft.names_files() || self.jobs.as_ref().is_some_and(|jobs| jobs.weeks.is_some());
        if names_files {
            draft.heading(
                "Paths are relative to this file, so keep it in the folder where `requeue-sim calibrate` ran.",
            );
        }
        let text = draft.text();
        // The text names files from where the command ran, which is not the result folder.
        let stored = if names_files { draft.scenario()?.stored() } else { text.clone() };
        report.files.push(("scenario.yaml".into(), stored));
        Ok((text, report))
    }
}

/// The result of a test, or why there is none.
fn attempt<S, T>(
    split: &Result<S, String>,
    test: impl FnOnce(&S) -> Result<T, Untested>,
) -> Result<Result<T, String>, Error> {
    match split.as_ref().map_err(|why| Untested::Because(why.clone())).and_then(test) {
        Ok(result) => Ok(Ok(result)),
        Err(Untested::Because(why)) => Ok(Err(why)),
        Err(Untested::Error(error)) => Err(error),
    }
}

/// Puts what the tests found where every result of the scenario shows it.
fn carry_verdicts(tests: &Tests, has_jobs: bool, draft: &mut Draft) {
    let (word, forecast) = tests.forecast_verdict();
    if word != "predicts" && has_jobs {
        draft.admit(forecast);
    }
    match &tests.sizing {
        Ok(sizing) => {
            draft.explain(&["cluster", "usable"], "The jobs waited as if only this share of the nodes took them.");
            draft
                .explain(&["backtest"], "How far off the size was on a part of the history that it was not fitted to.");
            draft.set(&["backtest", "sizeError"], format!("{:.3}", sizing.error()));
        }
        Err(_) if tests.backtest.is_ok() => draft.admit(page::size_verdict(tests.sizing.as_ref())),
        Err(_) => {}
    }
}

impl Jobs {
    fn new(
        history: History,
        named: Option<Named>,
        setting: &Setting,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, Error> {
        let refuse = |why: String| Error::at(&history.file, 0, why);
        let window =
            fit::window(&history).ok_or_else(|| refuse("has no job that arrived and was not withdrawn".into()))?;
        if window.length() > LONGEST_HISTORY {
            return Err(refuse(format!("spans {}; check its dates and their unit", span(window.length()))));
        }
        let draws_weeks = fit::draws_weeks(&history, window, setting);
        if draws_weeks && named.is_none() {
            let why =
                "A scenario cannot name a pipe, so rates are fitted. Save the history to draw whole weeks from it.";
            warnings.push(Warning::new("history-piped", why));
        }
        Ok(Self { history: history.into(), window, weeks: named.filter(|_| draws_weeks) })
    }

    fn lend(&self) -> Option<Loan> {
        let named = self.weeks.as_ref()?;
        let paths: Vec<PathBuf> = named.paths.iter().map(PathBuf::from).collect();
        Some(Loan::of_files(self.history.clone(), &paths, &named.columns))
    }
}

fn scenario(jobs: Option<&Jobs>, setting: &Setting, sources: &[Summary]) -> Draft {
    let mut draft = match jobs {
        Some(jobs) => fit::fit(&jobs.history, jobs.window, setting, jobs.weeks.as_ref()),
        None => without_jobs(setting),
    };
    let names: Vec<&str> = sources.iter().map(|summary| summary.file.as_str()).collect();
    draft.set(&["description"], scalar_text(&format!("Fitted to {}", some_of(&names, 3))));
    // A live cluster remembers an hour or so, which is too short to tune a manifest on.
    let horizon = jobs.map_or(arrivals::WEEK, |jobs| match setting.manifests.is_empty() {
        true => jobs.window.length(),
        false if fit::is_brief(&jobs.history, jobs.window) => arrivals::WEEK,
        false => jobs.window.length() * (FEWEST_SIMULATED / jobs.history.jobs.len() as f64).max(1.0),
    });
    draft.set(&["horizon"], duration_text(horizon));
    draft.set(&["replications"], "16");
    draft
}

fn without_jobs(setting: &Setting) -> Draft {
    let mut draft = setting.with_manifests.clone();
    for manifest in &setting.manifests {
        fit::assume_life(&manifest.name, manifest.is_service, &mut draft);
        fit::measure_starts(manifest, None, false, setting, &mut draft);
    }
    if setting.manifests.is_empty() {
        write_example(&setting.queues, &mut draft);
        fit::assume_life(EXAMPLE, false, &mut draft);
        draft.admit("No manifest and no history of jobs were given, so the size of a job is a guess.");
        setting.evidence.write(
            &MeasuredWorkload { name: EXAMPLE, manifest: None, starts: None, owns_starts: false, is_alone: true },
            &mut draft,
        );
        if setting.evidence.timeout.is_none() && draft.has(&["workloads", EXAMPLE, "startup", "init", "hang"]) {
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
        assert!(
            fit.draft.text().contains("horizon: 20h\n") && fit.warnings[0].code == "stray-dates",
            "{}",
            fit.draft.text()
        );
    }

    proptest! {
        #![proptest_config(crate::base::seeded(150))]

        #[test]
        fn a_damaged_history_is_refused_or_gives_a_valid_scenario(text in crate::history::tests::damaged()) {
            match fitted(&text).map_err(|error| error.to_string()) {
                Ok(fit) => prop_assert!(crate::Scenario::parse(&fit.draft.text()).and_then(|s| s.build()).is_ok()),
                // A recorded pod can be larger than any node may be.
                Err(error) => prop_assert!(!error.contains("generated") || error.contains("GPUs"), "{}", error),
            }
        }
    }
}
