//! Is anything wrong with these files? Every error and warning at once.

use crate::doc::{Error, Problem, Warning};
use crate::input::Scenario;
use crate::input::init::Loose;

/// The warning that a workload can never start. A study shows what follows from that; for `validate` it is an error.
const NEVER_STARTS: &str = "unschedulable";

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Warning>,
}

pub fn validate(loose: &Loose) -> Findings {
    let mut findings = Findings { errors: Vec::new(), warnings: loose.warnings() };
    let checked = loose.scenarios().and_then(|scenarios| Error::all(scenarios.iter().map(|one| findings.check(one))));
    findings.errors.extend(checked.err().into_iter().flat_map(|error| error.problems));
    Findings {
        errors: Error::unless_empty(findings.errors).err().map_or(Vec::new(), |error| error.problems),
        warnings: Warning::distinct(findings.warnings),
    }
}

impl Findings {
    /// The scenario and all its variants. The error is of one that cannot be used.
    fn check(&mut self, scenario: &Scenario) -> Result<(), Error> {
        self.check_one(scenario)?;
        let variants = scenario.variants(&[])?.into_iter().filter(|variant| !variant.params.is_empty());
        Error::all(variants.map(|variant| self.check_one(&variant.scenario))).map(drop)
    }

    fn check_one(&mut self, scenario: &Scenario) -> Result<(), Error> {
        let (problems, warnings) = scenario.doubts(NEVER_STARTS)?;
        self.errors.extend(problems);
        self.warnings.extend(warnings);
        Ok(())
    }
}
