//! Reasons to doubt the advice.

use super::assumptions::more_hangs;
use super::result::Tuned;
use crate::api::Searched;
use crate::base::text::counted;
use crate::doc::Warning;
use crate::stats::{Metric, Replication};
use crate::study::search::subject::caveats;

impl Tuned<'_> {
    pub fn cautions(&self) -> Vec<Warning> {
        let (trials, best) = (self.finding.figures(), &self.finding.decision.best);
        let stopped = trials
            .runner
            .cancelled()
            .then(|| Warning::new("interrupted", "this was stopped early, so parts of the result are missing"));
        let hopeless = trials.fault(&self.baseline).map(|_| {
            let message = "under the current settings requeues or the queue grow without end, so they have no figures";
            Warning::new("baseline-abandoned", message)
        });
        let skipped = self.invalid();
        let skipped = skipped.first().map(|first| {
            let count = counted(skipped.len(), "candidate");
            Warning::new(
                "invalid-candidates",
                format!("skipped {count} with invalid values, such as: {}", first.problems[0]),
            )
        });
        let own = [stopped, hopeless, skipped, self.nothing_stuck()].into_iter().flatten().chain(self.edges());
        let caveats = caveats(self.runs(best), "the best settings");
        own.chain(caveats).chain(self.patch.warnings.clone()).chain(self.warnings.clone()).collect()
    }

    /// Rounding may have stepped back from the edge, and a setting that makes no difference may land there by chance.
    fn edges(&self) -> Vec<Warning> {
        let (best, summit) = (&self.finding.decision.best, &self.finding.summit);
        let mut warnings = Vec::new();
        for (n, param) in self.params.iter().enumerate() {
            let as_good = &self.finding.ranges[n];
            let at_edge = match best[n] == param.axis.home {
                // Nobody chose a usual range, so one that ends at the current value is no news.
                true => param.is_open_end(best[n]) && !param.has_usual_range,
                false => [best[n], summit[n]]
                    .iter()
                    .any(|&step| param.is_open_end(step) && (step == best[n] || as_good.contains(&step))),
            };
            // The usual range of such a key ends where going further would be unsafe.
            let is_bounded =
                param.has_usual_range && param.knob.is_some_and(|knob| knob.searched == Searched::WhereOffered);
            if at_edge && !is_bounded && *as_good != param.searched() {
                let range = param.spell(&param.searched());
                let message =
                    format!("the best {} is at the edge of {range}; a wider range may hold a better one", param.name);
                warnings.push(Warning::new("edge-of-range", message));
            }
        }
        warnings
    }

    /// A timeout pays only by cutting off what would never have got ready.
    fn nothing_stuck(&self) -> Option<Warning> {
        let timeout = self.params.iter().find(|param| param.is_startup_timeout())?;
        let model = &self.tune.built.simulation.model;
        let faults =
            model.lives.iter().any(|life| life.crashes.is_some() || life.stages().any(|stage| stage.fail > 0.0))
                || model.pools.iter().any(|pool| pool.failures.is_some())
                || !model.outages.is_empty()
                || !more_hangs(self.tune.request.scenario, 1.0).is_empty();
        // Gangs can also block each other with no fault at all.
        let rescued =
            |run: &Replication| run.cluster[Metric::RequeuesPerJob] > run.cluster[Metric::FalseRequeuesPerJob];
        (!faults && !self.runs(&self.finding.decision.best).iter().any(rescued)).then(|| {
            let why = "nothing ever gets stuck in this scenario, so waiting longer costs nothing";
            let remedy = "give a start-up stage its real `hang` share before you trust the advice for";
            Warning::new("nothing-stuck", format!("{why}; {remedy} {}", timeout.name))
        })
    }
}
