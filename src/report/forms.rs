//! The forms of a finished result. Long ones come piece by piece, so that none has to be held in memory whole.

use super::json::{envelope, json_text};
use super::measured::{Measured, variant_json};
use super::rows::{runs_pieces, summary_pieces};
use super::{Page, Report};
use serde_json::{Value, json};
use std::iter::once;

/// A text, as the pieces that make it up.
pub type TextPieces<'a> = Box<dyn Iterator<Item = String> + 'a>;

/// What is printed, and what a result folder holds.
pub trait Forms {
    fn page(&self) -> &Page;
    /// `result.json`.
    fn json(&self) -> TextPieces<'_>;
    /// `summary.csv`.
    fn summary(&self) -> TextPieces<'_>;
    /// The folder's further files, each with its path.
    fn files(&self) -> Vec<(&str, TextPieces<'_>)>;
}

/// The fields of `body` with those that every result has: the schema, and the page's warnings and finding.
pub(super) fn result_json(body: Value, page: &Page) -> String {
    let mut json = envelope(body, &page.warnings);
    json["finding"] = page.answer.as_str().into();
    json_text(&json)
}

fn whole(text: &str) -> TextPieces<'_> {
    Box::new(once(text.into()))
}

impl Forms for Report {
    fn page(&self) -> &Page {
        &self.page
    }

    fn json(&self) -> TextPieces<'_> {
        Box::new(once(self.json_text()))
    }

    fn summary(&self) -> TextPieces<'_> {
        whole(&self.summary)
    }

    fn files(&self) -> Vec<(&str, TextPieces<'_>)> {
        self.files.iter().map(|(name, text)| (name.as_str(), whole(text))).collect()
    }
}

/// A result that lists every figure of every variant. As text those take many times the memory of the replications.
pub struct VariantsReport<'a> {
    pub variants: &'a [Measured],
    /// For each variant whether it meets the requirements, or nothing if there are none.
    pub requirements_met: Vec<bool>,
    /// The fields of `result.json` after `variants`.
    pub json: Value,
    pub page: Page,
    /// Files of the result folder beside `runs.csv`, as path and content.
    pub files: Vec<(String, String)>,
}

impl Forms for VariantsReport<'_> {
    fn page(&self) -> &Page {
        &self.page
    }

    fn json(&self) -> TextPieces<'_> {
        // The rest is written around an empty list, which is the first in the text, and the variants are set into it.
        let mut body = json!({"variants": []});
        self.json.as_object().into_iter().flatten().for_each(|(key, value)| body[key] = value.clone());
        let around = result_json(body, &self.page);
        let (before, after) = around.split_once("[]").expect("the list was just put there");
        let entries = self.variants.iter().enumerate().map(|(index, variant)| {
            let mut entry = variant_json(variant, &self.variants[0]);
            if let Some(&met) = self.requirements_met.get(index) {
                entry["requirements_met"] = met.into();
            }
            let opening = if index == 0 { "\n" } else { ",\n" };
            format!("{opening}{}", json_text(&entry).trim_end()).replace('\n', "\n    ")
        });
        Box::new(once(format!("{before}[")).chain(entries).chain(once(format!("\n  ]{after}"))))
    }

    fn summary(&self) -> TextPieces<'_> {
        Box::new(summary_pieces(self.variants))
    }

    fn files(&self) -> Vec<(&str, TextPieces<'_>)> {
        let runs: TextPieces = Box::new(runs_pieces(self.variants));
        self.files.iter().map(|(name, text)| (name.as_str(), whole(text))).chain([("runs.csv", runs)]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::variants_json;
    use super::*;

    #[test]
    fn the_pieces_make_up_the_same_text_as_the_whole() {
        let named = |name: &str| Measured { name: name.into(), runs: vec![Default::default()], ..Measured::default() };
        let variants = [named("[]\n"), named("b")];
        let page = Page::default();
        let expected = result_json(json!({"variants": variants_json(&variants), "changes": []}), &page);
        let json = json!({"changes": []});
        let report =
            VariantsReport { variants: &variants, requirements_met: Vec::new(), json, page, files: Vec::new() };
        assert_eq!(report.json().collect::<String>(), expected);
    }
}
