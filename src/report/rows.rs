//! CSV in which text never starts a formula.

use super::measured::Measured;
use crate::base::cell::inert;
use crate::stats::{Estimate, Sample, Scope};
use std::fmt::Write;

/// Rows of a CSV file in the making.
struct Rows {
    writer: csv::Writer<Vec<u8>>,
    digits: String,
}

impl Rows {
    fn new() -> Self {
        Self { writer: csv::Writer::from_writer(Vec::new()), digits: String::new() }
    }

    /// Empty where it is undefined, and `inf` for never.
    fn number(&mut self, value: f64) -> &mut Self {
        self.digits.clear();
        if value > f64::NEG_INFINITY {
            write!(self.digits, "{value}").expect("a string grows");
        }
        self.writer.write_field(&self.digits).expect("memory can be written");
        self
    }

    /// Three cells: the mean and the ends of its interval.
    fn estimate(&mut self, figure: Estimate) -> &mut Self {
        self.number(figure.mean).number(figure.low()).number(figure.high())
    }

    fn end(&mut self) {
        self.writer.write_record(None::<&[u8]>).expect("each row is as long as the header");
    }

    fn finish(self) -> String {
        String::from_utf8(self.writer.into_inner().expect("memory can be written")).expect("only text was written")
    }

    fn plain(&mut self, text: &str) -> &mut Self {
        self.writer.write_field(text).expect("memory can be written");
        self
    }
}

/// For the whole cluster and each scope of each variant: the cells `variant` and `workload`, and the sample. The second
/// cell holds nothing, a workload's name, or a group and a name such as `queues/research`.
fn scopes(variants: &[Measured]) -> impl Iterator<Item = (String, String, Sample<'_>)> {
    variants.iter().flat_map(|variant| {
        let cell = |scope: &Scope| match scope.is_workload() {
            true => inert(&scope.name),
            false => inert(&format!("{}/{}", scope.group, scope.name)),
        };
        let named = Sample::scopes(&variant.runs).map(move |(scope, sample)| (cell(scope), sample));
        let all = std::iter::once((String::new(), variant.cluster())).chain(named);
        all.map(|(scope, sample)| (inert(&variant.name), scope, sample))
    })
}

/// A row for each variant, workload and metric. The whole cluster has no workload; the first variant is the baseline.
pub fn summary_csv(variants: &[Measured]) -> String {
    summary_pieces(variants).collect()
}

/// A row for each variant, workload, replication and metric that is defined.
pub fn runs_csv(variants: &[Measured]) -> String {
    runs_pieces(variants).collect()
}

/// The header, and then a piece for each variant and scope.
pub(super) fn summary_pieces(variants: &[Measured]) -> impl Iterator<Item = String> {
    let header = "variant,workload,metric,mean,ci95_low,ci95_high,versus_baseline,versus_ci95_low,versus_ci95_high\n";
    let piece = move |(name, scope, sample): (String, String, Sample)| {
        let baseline = sample.counterpart(&variants[0].runs);
        let mut rows = Rows::new();
        for metric in sample.listed() {
            rows.plain(&name).plain(&scope).plain(metric.name());
            rows.estimate(sample.estimate(metric)).estimate(sample.difference(baseline, metric)).end();
        }
        rows.finish()
    };
    std::iter::once(header.into()).chain(scopes(variants).map(piece))
}

/// The header, and then a piece for each variant, scope and replication.
pub(super) fn runs_pieces(variants: &[Measured]) -> impl Iterator<Item = String> {
    let pieces = scopes(variants).flat_map(|(name, scope, sample)| {
        let metrics = sample.listed();
        sample.iter().enumerate().map(move |(replication, values)| {
            let replication = replication.to_string();
            let mut rows = Rows::new();
            for &metric in metrics.iter().filter(|&&metric| !values.get(metric).is_nan()) {
                rows.plain(&name).plain(&scope).plain(&replication).plain(metric.name());
                rows.number(values.get(metric)).end();
            }
            rows.finish()
        })
    });
    std::iter::once("variant,workload,replication,metric,value\n".into()).chain(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_starts_a_formula_and_numbers_stay_numbers() {
        let mut rows = Rows::new();
        for (name, value) in [("=1+1", -2.5), (" @a,b", f64::NAN), ("\t+1", f64::INFINITY), ("a;=b", 0.0)] {
            rows.plain(&inert(name)).number(value).end();
        }
        assert_eq!(rows.finish(), "'=1+1,-2.5\n\"' @a,b\",\n\\t+1,inf\na;'=b,0\n");
    }
}
