//! A finished comparison: its JSON, its tables and its finding.

use super::comparison::Comparison;
use super::design::{Design, DesignEntry, Study, with_names};
use super::focus;
use crate::base::text::counted;
use crate::base::time;
use crate::doc::{Error, Warning};
use crate::input::{Scenario, metric_named};
use crate::report::{Forms, Measured, Page, VariantsReport};
use crate::stats::{Estimate, Measure, Replication, Sample, is_overloaded};
use crate::study::runner::Runner;
use serde_json::json;

/// Runs every variant of a scenario on all cores, as `requeue-sim run` does.
///
/// ```
/// let scenario = requeue_sim::Scenario::open("requeue-growth")?.set("replications", "2")?;
/// let results = requeue_sim::run(&scenario)?;
/// for variant in results.variants() {
///     let ready = results.metric(variant, "time_to_ready_mean_s")?;
///     println!("{variant}: {:.0} s, from {:.0} to {:.0}", ready.mean, ready.low, ready.high);
/// }
/// println!("{}", results.finding());
/// # Ok::<(), requeue_sim::Error>(())
/// ```
pub fn run(scenario: &Scenario) -> Result<Results, Error> {
    let study = Study::new(scenario, &[], Vec::new(), String::new())?;
    let replications = study.replicate(&study.design.tasks().collect::<Vec<_>>(), &Runner::default())?;
    Ok(Results::new(study.design, replications))
}

/// A mean over replications, or a percentile over all their jobs, and the ends of its 95% interval.
///
/// All three are NaN for a figure that is undefined. The mean is infinite for a percentile that the jobs never
/// reached; the ends are then NaN, as they are with a single replication.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The mean, or the percentile.
    pub mean: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Interval {
    pub(crate) fn of(estimate: Estimate) -> Self {
        Self { mean: estimate.mean, low: estimate.low(), high: estimate.high() }
    }
}

/// What the replications of each variant measured.
pub struct Results {
    pub(super) design: Design,
    pub(super) measured: Vec<Measured>,
}

impl Results {
    /// The variants' names. The first is the baseline.
    pub fn variants(&self) -> impl Iterator<Item = &str> {
        self.measured.iter().map(|variant| variant.name.as_str())
    }

    /// A metric of the whole cluster, such as `wait_p95_s`, or of a workload, such as `training.wait_p95_s`.
    pub fn metric(&self, variant: &str, metric: &str) -> Result<Interval, Error> {
        let (variant, measure) = self.look_up(variant, metric)?;
        Ok(Interval::of(measure.estimate(&variant.runs)))
    }

    /// The same metric minus the baseline's, on the same jobs.
    pub fn versus_baseline(&self, variant: &str, metric: &str) -> Result<Interval, Error> {
        let (variant, measure) = self.look_up(variant, metric)?;
        Ok(Interval::of(measure.difference(&variant.runs, &self.measured[0].runs)))
    }

    /// Which variant is best, by how much and how surely, in a few sentences.
    pub fn finding(&self) -> String {
        self.comparison().answer()
    }

    /// The variant that surely beats every other. None where the difference may be chance.
    pub fn winner(&self) -> Option<&str> {
        self.comparison().winner()
    }

    /// What the reader of these results should know.
    pub fn warnings(&self) -> &[Warning] {
        &self.design.warnings
    }

    /// What `requeue-sim run --format json` prints.
    pub fn to_json(&self) -> String {
        self.report(&self.comparison(), None).json().collect()
    }

    fn look_up(&self, variant: &str, metric: &str) -> Result<(&Measured, Measure), Error> {
        let unknown = |name: &str, kind, known: Vec<&str>| {
            Error::new(format!("`{name}` is not a {kind}; {}", crate::base::text::suggest(name, known)))
        };
        let found = self.measured.iter().find(|found| found.name == variant);
        let found = found.ok_or_else(|| unknown(variant, "variant", self.variants().collect()))?;
        let (scope, metric) = metric.rsplit_once('.').map_or((None, metric), |(scope, metric)| (Some(scope), metric));
        if let Some(name) = scope.filter(|_| Sample::named(&found.runs, scope).is_empty()) {
            return Err(unknown(
                name,
                "workload",
                Sample::scopes(&found.runs).map(|(scope, _)| &*scope.name).collect(),
            ));
        }
        Ok((found, Measure { scope: scope.map(String::from), metric: metric_named(metric).map_err(Error::new)? }))
    }
}

impl Results {
    /// `replications` are all of the design's, in its order.
    pub(crate) fn new(mut design: Design, replications: Vec<Replication>) -> Self {
        let mut rest = replications.into_iter();
        let measured = |entry: &DesignEntry| Measured {
            name: entry.name.clone(),
            params: entry.params.clone(),
            runs: rest.by_ref().take(entry.replications as usize).collect(),
        };
        let measured: Vec<Measured> = design.variants.iter().map(measured).collect();
        let overloaded = measured.iter().filter(|variant| is_overloaded(&variant.runs));
        let names: Vec<&str> = overloaded.map(|variant| variant.name.as_str()).collect();
        if !names.is_empty() {
            let message = "the queue was still growing at the horizon, so waits grow with the length of the run; \
                add capacity or lower the load";
            design.warnings.insert(0, Warning::new("overloaded", with_names(message, &names, measured.len())));
        }
        Self { design, measured }
    }

    pub(crate) fn comparison(&self) -> Comparison<'_> {
        let chosen = self.design.goal.as_deref().and_then(|name| metric_named(name).ok());
        let goal = chosen.unwrap_or_else(|| focus::goal(&self.measured));
        Comparison::new(&self.measured, "variant", goal, focus::shown(&self.measured, goal), &self.design.requirements)
    }

    /// With `files`, it has all that a result folder holds; without, only what is printed.
    pub(crate) fn report(&self, comparison: &Comparison, files: Option<Vec<(String, String)>>) -> VariantsReport<'_> {
        let mut sections = comparison.tables();
        if files.is_some() {
            sections.insert(0, self.leading_charts(comparison));
            sections.extend(comparison.details());
        }
        let page = Page {
            question: self.question(),
            answer: comparison.answer(),
            basis: self.basis(),
            sections,
            warnings: self.design.warnings.clone(),
            command: self.design.command.clone(),
        };
        let mut json = json!({"winner": comparison.winner()});
        let mut requirements_met = Vec::new();
        if !self.design.requirements.is_empty() {
            json["requirements_met"] = comparison.requirements_met().into();
            requirements_met.extend((0..self.measured.len()).map(|variant| comparison.meets_requirements(variant)));
        }
        VariantsReport { variants: &self.measured, requirements_met, json, page, files: files.unwrap_or_default() }
    }

    fn question(&self) -> String {
        match (self.design.description.trim(), self.measured.len()) {
            ("", 1) => "What happens in this scenario?".into(),
            ("", _) => "How do these variants compare?".into(),
            (description, _) => description.into(),
        }
    }

    /// What was run of the baseline: "32 replications of 7d, seed 1".
    pub(crate) fn sampling(&self) -> String {
        let first = &self.design.variants[0];
        let replications = counted(first.replications as usize, "replication");
        format!("{replications} of {}, seed {}", time::format(first.horizon), first.seed)
    }

    fn basis(&self) -> String {
        let entries = &self.design.variants;
        let sampling = |entry: &DesignEntry| (entry.replications, entry.horizon, entry.seed);
        let runs = self.sampling();
        match entries.len() {
            1 => format!("{runs}; ± is a 95% interval."),
            count if entries.iter().all(|entry| sampling(entry) == sampling(&entries[0])) => {
                format!("{count} variants, each with {runs}; ± is a 95% interval.")
            }
            count => format!("{count} variants, the baseline with {runs}; ± is a 95% interval."),
        }
    }
}
