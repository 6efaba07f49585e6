//! CSV in which text never starts a formula.

use super::measured::Measured;
use crate::base::text::printable;
use crate::stats::{Estimate, Sample, Scope};
use std::fmt::Write;

/// A CSV file in the making.
pub struct Rows {
    writer: csv::Writer<Vec<u8>>,
    digits: String,
}

impl Rows {
    pub fn new(header: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut rows = Self { writer: csv::Writer::from_writer(Vec::new()), digits: String::new() };
        header.into_iter().fold(&mut rows, |rows, name| rows.text(name.as_ref())).end();
        rows
    }

    /// Text that a spreadsheet could take for a formula gets an apostrophe before it.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.plain(&inert(text))
    }

    /// Empty where it is undefined, and `inf` for never.
    pub fn number(&mut self, value: f64) -> &mut Self {
        self.digits.clear();
        if value > f64::NEG_INFINITY {
            write!(self.digits, "{value}").expect("a string grows");
        }
        self.writer.write_field(&self.digits).expect("memory can be written");
        self
    }

    /// Three cells: the mean and the ends of its interval.
    pub fn estimate(&mut self, figure: Estimate) -> &mut Self {
        self.number(figure.mean).number(figure.low()).number(figure.high())
    }

    pub fn end(&mut self) {
        self.writer.write_record(None::<&[u8]>).expect("each row is as long as the header");
    }

    pub fn finish(self) -> String {
        String::from_utf8(self.writer.into_inner().expect("memory can be written")).expect("only text was written")
    }

    fn plain(&mut self, text: &str) -> &mut Self {
        self.writer.write_field(text).expect("memory can be written");
        self
    }
}

/// Where the list separator is a semicolon, a spreadsheet starts a cell after one too.
fn inert(text: &str) -> String {
    let guarded = |part: &str| {
        let formula = part.trim_start().trim_start_matches('"').starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if formula { "'" } else { "" })
    };
    printable(text).split(';').map(guarded).collect::<Vec<_>>().join(";")
}

/// The whole cluster and each scope, with what the column `workload` holds for it: nothing, a workload's name, or a
/// group and a name such as `queues/research`.
fn scopes(variant: &Measured) -> impl Iterator<Item = (String, Sample<'_>)> {
    let cell = |scope: &Scope| match scope.is_workload() {
        true => inert(&scope.name),
        false => inert(&format!("{}/{}", scope.group, scope.name)),
    };
    let named = Sample::scopes(&variant.runs).map(move |(scope, sample)| (cell(scope), sample));
    std::iter::once((String::new(), variant.cluster())).chain(named)
}

/// A row for each variant, workload and metric. The whole cluster has no workload; the first variant is the baseline.
pub fn summary_csv(variants: &[Measured]) -> String {
    let header = "variant workload metric mean ci95_low ci95_high versus_baseline versus_ci95_low versus_ci95_high";
    let mut rows = Rows::new(header.split(' '));
    for variant in variants {
        let name = inert(&variant.name);
        for (scope, sample) in scopes(variant) {
            let baseline = sample.counterpart(&variants[0].runs);
            for metric in sample.listed() {
                rows.plain(&name).plain(&scope).plain(metric.name());
                rows.estimate(sample.estimate(metric)).estimate(sample.difference(baseline, metric)).end();
            }
        }
    }
    rows.finish()
}

/// A row for each variant, workload, replication and metric that is defined.
pub fn runs_csv(variants: &[Measured]) -> String {
    let mut rows = Rows::new(["variant", "workload", "replication", "metric", "value"]);
    for variant in variants {
        let name = inert(&variant.name);
        for (scope, sample) in scopes(variant) {
            let metrics = sample.listed();
            for (replication, values) in sample.iter().enumerate() {
                let replication = replication.to_string();
                for &metric in metrics.iter().filter(|&&metric| !values.get(metric).is_nan()) {
                    rows.plain(&name).plain(&scope).plain(&replication).plain(metric.name());
                    rows.number(values.get(metric)).end();
                }
            }
        }
    }
    rows.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_starts_a_formula_and_numbers_stay_numbers() {
        let mut rows = Rows::new(["name", "value"]);
        for (name, value) in [("=1+1", -2.5), (" @a,b", f64::NAN), ("\t+1", f64::INFINITY), ("a;=b", 0.0)] {
            rows.text(name).number(value).end();
        }
        assert_eq!(rows.finish(), "name,value\n'=1+1,-2.5\n\"' @a,b\",\n\\t+1,inf\na;'=b,0\n");
    }
}
