//! The verdict on a change in words, with what changed below it.

use super::{Answer, Judged};
use crate::base::text::{counted, grouped, some_of};
use crate::report::{Block, Cell, Section, Table, VariantsReport};
use crate::study::compare::Comparison;
use crate::study::verdict::{Judgement, paragraph};
use serde_json::Value;

/// How many changes a page lists, and how many characters of each value.
const MOST_CHANGES: usize = 30;
const LONGEST_VALUE: usize = 60;

impl Judged {
    /// With the stored scenarios as `files`, it has all that a result folder holds; without, only what is printed.
    pub fn report(&self, files: Option<Vec<(String, String)>>) -> VariantsReport<'_> {
        let comparison = self.results.comparison();
        let mut report = self.results.report(&comparison, files);
        report.page.question = "Is this change safe?".into();
        report.page.answer = self.finding(&comparison);
        report.page.basis = format!("Both sides met the same jobs: {}; ± is a 95% interval.", self.results.sampling());
        let untitled = report.page.sections.iter_mut().filter(|section| section.brief && section.title.is_empty());
        untitled.for_each(|section| section.title = "The whole cluster".into());
        report.page.sections.insert(0, self.what_changed());
        report.json["changes"] = serde_json::json!(self.changes.read);
        report.json["unread_changes"] = self.changes.unread.clone().into();
        report.json["passed"] = self.passes().into();
        report.json["verdict"] = self.verdict.json();
        report
    }

    fn finding(&self, comparison: &Comparison) -> String {
        let prices = comparison.prices(1, &self.verdict);
        let misses = match comparison.meets_requirements(1) {
            true => String::new(),
            false if self.answer == Answer::MissesTarget => format!("No: it misses {}.", comparison.misses(1)),
            false => format!("It also misses {}.", comparison.misses(1)),
        };
        paragraph([
            self.headline(!prices.is_empty()),
            misses,
            self.verdict.in_words(),
            if prices.is_empty() { prices } else { format!("It is worse on {prices}.") },
            comparison.on_met_requirements(1, "It"),
            comparison.on_worst_off(1, "After the change", Some(&self.verdict)),
        ])
    }

    fn headline(&self, has_price: bool) -> String {
        let harms = has_price || !self.verdict.harmed().is_empty();
        let headline = match (self.answer, self.verdict.judgement) {
            (Answer::LosesJobs, _) => "No: more jobs fail or do not finish.",
            (Answer::Overloads, _) => "No: the cluster cannot keep up.",
            (Answer::MissesTarget, _) => "",
            (Answer::MayLoseJobs, _) => {
                let needed = grouped(self.verdict.lost.difference.replications_to_tell(0.975) as u64);
                return format!(
                    "Cannot tell yet: it may lose more jobs, and about {needed} replications would show it."
                );
            }
            _ if self.changes.read.is_empty() => "Nothing that is simulated has changed.",
            (_, Judgement::Better) if harms => "Yes, and it is better on the whole, at a price.",
            (_, Judgement::Better) => "Yes, and it is better.",
            (_, Judgement::Worse) => "It loses no more jobs, but it is worse.",
            _ if harms => "It loses no more jobs, but it has a price.",
            _ => "Yes: no harm was found.",
        };
        headline.into()
    }

    fn what_changed(&self) -> Section {
        let (read, unread) = (&self.changes.read, &self.changes.unread);
        let rows = read
            .iter()
            .take(MOST_CHANGES)
            .map(|change| vec![Cell::text(&change.key), shown(&change.old), shown(&change.new)]);
        let mut blocks =
            Vec::from_iter((!read.is_empty()).then(|| Block::Table(Table::new(["key", "old", "new"], rows))));
        if read.len() > MOST_CHANGES {
            blocks.push(Block::Text(format!(
                "That is {MOST_CHANGES} of {}; the JSON has all.",
                counted(read.len(), "change")
            )));
        }
        if !unread.is_empty() {
            blocks.push(Block::Text(format!("Also changed, but not simulated: {}.", some_of(unread, 5))));
        }
        Section::new("What changed", blocks).everywhere()
    }
}

fn shown(value: &Value) -> Cell {
    let text = match value {
        Value::Null => "(none)".into(),
        Value::String(text) => text.clone(),
        other => other.to_string().replace('"', ""),
    };
    let short: String = text.chars().take(LONGEST_VALUE).collect();
    Cell::text(if short.len() < text.len() { short + "..." } else { short })
}
