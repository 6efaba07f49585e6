//! A finished comparison: its JSON, its tables and its finding.

use super::comparison::Comparison;
use super::design::{Design, Study, with_names};
use super::focus;
use super::replicate::Replication;
use crate::base::text::counted;
use crate::base::time;
use crate::doc::{Error, Warning};
use crate::input::Scenario;
use crate::report::{Measured, Page, Report, estimate, runs_csv, summary_csv, variants_json};
use crate::stats::{Estimate, Metric};
use serde_json::{Value, json};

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
    let replications = study.replicate(&study.design.tasks().collect::<Vec<_>>(), None, |_| Ok(()))?;
    Ok(Results::new(study.design, replications))
}

/// A mean over replications, and the ends of its 95% interval.
///
/// All three are NaN for a figure that is undefined. The mean is infinite for a percentile that the jobs never
/// reached; the ends are then NaN, as they are with a single replication.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The mean.
    pub mean: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

fn interval(estimate: Estimate) -> Interval {
    Interval { mean: estimate.mean, low: estimate.low(), high: estimate.high() }
}

/// What the replications of each variant measured.
pub struct Results {
    pub(super) design: Design,
    pub(super) measured: Vec<Measured>,
    /// Those of each variant, without their values.
    pub(super) replications: Vec<Vec<Replication>>,
}

impl Results {
    /// The variants' names. The first is the baseline.
    pub fn variants(&self) -> impl Iterator<Item = &str> {
        self.measured.iter().map(|variant| variant.name.as_str())
    }

    /// A metric of the whole cluster, such as `wait_p95_s`, or of a workload, such as `training.wait_p95_s`.
    pub fn metric(&self, variant: &str, metric: &str) -> Result<Interval, Error> {
        let (variant, (workload, metric)) = self.look_up(variant, metric)?;
        Ok(interval(estimate(variant.runs(workload), metric)))
    }

    /// The same metric minus the baseline's, on the same jobs.
    pub fn versus_baseline(&self, variant: &str, metric: &str) -> Result<Interval, Error> {
        let (variant, (workload, metric)) = self.look_up(variant, metric)?;
        let [ours, theirs] = [variant, &self.measured[0]].map(|v| v.runs(workload).iter().map(|values| values[metric]));
        Ok(interval(Estimate::of_difference(ours, theirs)))
    }

    /// Which variant is best, by how much and how surely, in a few sentences.
    pub fn finding(&self) -> String {
        self.answer(&self.comparison())
    }

    /// What the reader of these results should know.
    pub fn warnings(&self) -> &[Warning] {
        &self.design.warnings
    }

    /// What `requeue-sim run --format json` prints.
    pub fn to_json(&self) -> String {
        self.report(None).json_text()
    }

    fn look_up<'a>(&self, variant: &str, metric: &'a str) -> Result<(&Measured, (Option<&'a str>, Metric)), Error> {
        let unknown = |name: &str, kind, known: Vec<&str>| {
            Error::new(format!("`{name}` is not a {kind}; {}", crate::base::text::suggest(name, known)))
        };
        let found = self.measured.iter().find(|found| found.name == variant);
        let found = found.ok_or_else(|| unknown(variant, "variant", self.variants().collect()))?;
        let (workload, metric) = metric.rsplit_once('.').map_or((None, metric), |(w, metric)| (Some(w), metric));
        if let Some(name) = workload.filter(|_| found.runs(workload).is_empty()) {
            return Err(unknown(name, "workload", found.workloads.iter().map(|pair| pair.0.as_str()).collect()));
        }
        Ok((found, (workload, Metric::named(metric).map_err(Error::new)?)))
    }
}

impl Results {
    /// `replications` are all of the design's, in its order.
    pub(crate) fn new(design: Design, replications: Vec<Replication>) -> Self {
        let (mut rest, mut results) =
            (replications.into_iter(), Self { design, measured: Vec::new(), replications: Vec::new() });
        for entry in &results.design.variants {
            let mut own: Vec<Replication> = rest.by_ref().take(entry.replications as usize).collect();
            let mut values: Vec<_> = own.iter_mut().map(|run| std::mem::take(&mut run.values).into_iter()).collect();
            let mut next_scope = || values.iter_mut().filter_map(Iterator::next).collect();
            let cluster = next_scope();
            let workloads = entry.workloads.iter().map(|name| (name.clone(), next_scope())).collect();
            results.measured.push(Measured {
                name: entry.name.clone(),
                params: entry.params.clone(),
                cluster,
                workloads,
            });
            results.replications.push(own);
        }
        let overloaded = (0..results.measured.len()).filter(|&variant| results.is_overloaded(variant));
        let names: Vec<&str> = overloaded.map(|variant| results.measured[variant].name.as_str()).collect();
        if !names.is_empty() {
            let message = "the queue was still growing at the horizon, so waits grow with the length of the run; \
                add capacity or lower the load";
            let message = with_names(message, &names, results.measured.len());
            results.design.warnings.insert(0, Warning::new("overloaded", message));
        }
        results
    }

    fn is_overloaded(&self, variant: usize) -> bool {
        let runs = &self.replications[variant];
        2 * runs.iter().filter(|run| run.overloaded).count() >= runs.len()
    }

    /// Whether some variant meets every requirement.
    pub(crate) fn requirements_met(&self) -> bool {
        self.measured.iter().any(|variant| self.design.requirements.iter().all(|r| r.is_met(r.figure(variant).mean)))
    }

    fn comparison(&self) -> Comparison<'_> {
        let chosen = self.design.goal.as_deref().and_then(|name| Metric::named(name).ok());
        let (variants, goal) = (&self.measured[..], chosen.unwrap_or_else(|| focus::goal(&self.measured)));
        let (shown, requirements) = (focus::shown(variants, goal), &self.design.requirements[..]);
        Comparison { variants, noun: "variant", goal, shown, requirements }
    }

    fn answer(&self, comparison: &Comparison) -> String {
        let caution = " Its queue was still growing, so a longer run would give longer waits.";
        comparison.answer() + if self.is_overloaded(comparison.ranking().order[0]) { caution } else { "" }
    }

    fn json(&self, comparison: &Comparison) -> Value {
        let mut json = json!({});
        json["variants"] = variants_json(&self.measured);
        if !self.design.requirements.is_empty() {
            json["requirements_met"] = self.requirements_met().into();
            for (index, variant) in self.measured.iter().enumerate() {
                json["variants"][index]["requirements_met"] = comparison.meets_requirements(variant).into();
            }
        }
        json
    }

    /// With the stored `scenario`, it has all that a result folder holds; without, only what is printed.
    pub(crate) fn report(&self, scenario: Option<String>) -> Report {
        let (comparison, design) = (self.comparison(), &self.design);
        let (mut sections, mut files) = (comparison.tables(), Vec::new());
        if let Some(scenario) = scenario {
            sections.insert(0, self.leading_charts(&comparison));
            sections.extend(comparison.details());
            files = vec![(super::store::SCENARIO.into(), scenario), ("runs.csv".into(), runs_csv(&self.measured))];
        }
        let page = Page {
            question: self.question(),
            answer: self.answer(&comparison),
            basis: self.basis(),
            sections,
            warnings: design.warnings.clone(),
            command: design.command.clone(),
        };
        Report { json: self.json(&comparison), page, summary: summary_csv(&self.measured), files }
    }

    fn question(&self) -> String {
        match (self.design.description.trim(), self.measured.len()) {
            ("", 1) => "What happens in this scenario?".into(),
            ("", _) => "How do these variants compare?".into(),
            (description, _) => description.into(),
        }
    }

    fn basis(&self) -> String {
        let (entries, first) = (&self.design.variants, &self.design.variants[0]);
        let sampling = |entry: &super::design::Entry| (entry.replications, entry.horizon, entry.seed);
        let (replications, horizon) =
            (counted(first.replications as usize, "replication"), time::format(first.horizon));
        let runs = format!("{replications} of {horizon}, seed {}", first.seed);
        match entries.len() {
            1 => format!("{runs}; ± is a 95% interval."),
            count if entries.iter().all(|entry| sampling(entry) == sampling(first)) => {
                format!("{count} variants, each with {runs}; ± is a 95% interval.")
            }
            count => format!("{count} variants, the baseline with {runs}; ± is a 95% interval."),
        }
    }
}
