//! The tuned settings in a scenario, as it is written or with some of its assumptions changed.

use super::rules::AdviceRules;
use crate::doc::Error;
use crate::input::Scenario;
use crate::study::search::subject::{Changes, changed, named, replicator};
use crate::study::search::trials::{Fault, Point, Replicator, Subject};

/// How a point changes a scenario.
pub type Setter<'a> = &'a (dyn Fn(&[usize]) -> Changes + Sync);

pub struct Circumstances<'a> {
    scenario: Scenario,
    /// Tells its saved replications from those of other worlds.
    name: String,
    setter: Setter<'a>,
    rules: Option<&'a AdviceRules<'a>>,
    /// Whether it is the scenario as written, whatever its horizon, so that a new warning is a candidate's doing.
    is_as_written: bool,
}

impl<'a> Circumstances<'a> {
    pub fn new(scenario: &Scenario, assumptions: &Changes, setter: Setter<'a>) -> Result<Self, Error> {
        let scenario = changed(scenario, assumptions)?;
        Ok(Self { scenario, name: named(assumptions), setter, rules: None, is_as_written: false })
    }

    /// Leaves out the candidates that must not be advised.
    pub fn under(self, rules: &'a AdviceRules<'a>) -> Self {
        Self { rules: Some(rules), is_as_written: true, ..self }
    }

    /// This world with further assumptions.
    pub fn assuming(&self, assumptions: &Changes) -> Result<Self, Error> {
        let scenario = changed(&self.scenario, assumptions)?;
        Ok(Self { scenario, name: self.name.clone() + &named(assumptions), is_as_written: false, ..*self })
    }
}

impl Subject for Circumstances<'_> {
    fn prepare(&self, point: &[usize]) -> Result<Replicator<'_>, Fault> {
        let changes = (self.setter)(point);
        // The current settings are always run, to compare with.
        let rules = self.rules.filter(|_| self.is_as_written && !changes.is_empty());
        if let Some(objection) = rules.and_then(|rules| rules.objection(point)) {
            return Err(Fault::RuledOut(objection));
        }
        let built = changed(&self.scenario, &changes).and_then(|scenario| scenario.build()).map_err(Fault::Invalid)?;
        match rules.and_then(|rules| rules.new_trap(&built.warnings)) {
            Some(trap) => Err(Fault::RuledOut(trap)),
            None => Ok(replicator(built, self.name.clone() + &named(&changes))),
        }
    }

    fn representative(&self, point: &[usize]) -> Point {
        self.rules.map_or_else(|| point.to_vec(), |rules| rules.simplest(point))
    }
}
