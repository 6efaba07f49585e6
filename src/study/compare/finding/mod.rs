//! A comparison in a few sentences: missed targets, lost jobs, the ranking, and who pays. They claim no more than the
//! verdicts do.

mod ranking;

use super::comparison::Comparison;
use super::tables::titled;
use crate::base::order::Arrange;
use crate::base::text::some_of;
use crate::report::{Cell, common_key};
use crate::stats::{Better, Metric, Unit, is_overloaded};
use crate::study::requirement::{Check, Requirement};
use crate::study::verdict::{Judgement, Verdict, paragraph, worst_off};

/// A change in a share that is not worth a sentence. Lost jobs get one of their own.
const SLIGHT_SHARE: f64 = 0.005;

impl Comparison<'_> {
    pub fn answer(&self) -> String {
        let leader = self.leader();
        let body = match self.variants {
            [_] => vec![self.on_own_losses(), self.on_only_variant()],
            _ => vec![self.on_losers(), self.on_ranking(), self.on_own_losses(), self.on_price()],
        };
        let name = self.named(leader);
        let (who, when) =
            if self.variants.len() > 1 { (&*name, format!("With {name}")) } else { ("It", String::new()) };
        let ending = [
            self.on_met_requirements(leader, who),
            self.on_cheapest(),
            self.on_worst_off(leader, &when, None),
            self.on_overload(leader),
        ];
        paragraph([self.on_missed_requirements()].into_iter().chain(body).chain(ending))
    }

    /// In a sweep of one key over words, the word alone: the table's heading has the key.
    fn named(&self, variant: usize) -> String {
        let name = &self.variants[variant].name;
        let value = &name[common_key(self.variants).len()..];
        let is_word = value.starts_with(char::is_alphabetic) && !matches!(value, "true" | "false" | "null");
        format!("\"{}\"", if is_word { value } else { name })
    }

    fn listed(&self, variants: &[usize]) -> String {
        let names: Vec<String> = variants.iter().map(|&variant| self.named(variant)).collect();
        match names.split_last() {
            Some((last, rest)) if (1..=2).contains(&rest.len()) => format!("{} and {last}", rest.join(", ")),
            _ => some_of(&names, 3),
        }
    }

    fn level(&self, variant: usize, metric: Metric) -> String {
        Cell::estimate(self.variants[variant].estimate(metric), metric.unit()).spelled()
    }

    fn lost(&self, variant: usize) -> f64 {
        self.variants[variant].cluster().lost().mean.max(0.0)
    }

    fn on_missed_requirements(&self) -> String {
        if self.requirements_met() {
            return String::new();
        }
        // Of the variants that count, the one that stands first.
        let nearest = self.order.iter().copied().find(|&variant| variant > 0).unwrap_or(0);
        match self.variants.len() {
            1 => format!("It misses {}.", self.misses(0)),
            2 => format!("{} misses {}.", self.named(1), self.misses(1)),
            _ => {
                let but = if self.meets_requirements(0) { " but the baseline" } else { "" };
                let misses = self.misses(nearest);
                format!("No {}{but} meets what is required: {} misses {misses}.", self.noun, self.named(nearest))
            }
        }
    }

    /// "the target that 95% of jobs start within an hour (p95 wait is 3 h)", for each that the variant misses.
    pub fn misses(&self, variant: usize) -> String {
        let missed = self.requirements.iter().zip(&self.checks[variant]).filter(|(_, check)| !check.met);
        let target = |(required, check): (&Requirement, &Check)| {
            let close = if check.is_close() { ", which is within the noise" } else { "" };
            format!("the target that {} ({}{close})", required.in_words(), check.in_words())
        };
        missed.map(target).collect::<Vec<_>>().join(", and ")
    }

    /// `who` is the subject of the sentence.
    pub fn on_met_requirements(&self, variant: usize, who: &str) -> String {
        if self.requirements.is_empty() || !self.meets_requirements(variant) {
            return String::new();
        }
        let mut pairs = self.requirements.iter().zip(&self.checks[variant]);
        match (pairs.find(|(_, check)| check.is_close()), self.requirements) {
            (Some(_), [only]) => format!("{who} meets the target that {}, but only within the noise.", only.in_words()),
            (None, [only]) => format!("{who} meets the target that {}.", only.in_words()),
            (Some((close, _)), _) => {
                format!("{who} meets every target, though it is within the noise whether {}.", close.in_words())
            }
            (None, _) => format!("{who} meets every target."),
        }
    }

    fn on_own_losses(&self) -> String {
        let leader = self.leader();
        if self.lost(leader) == 0.0 {
            return String::new();
        }
        let whose = if self.variants.len() > 1 { format!("With {}, ", self.named(leader)) } else { String::new() };
        format!("{whose}{} of jobs fail, or are unfinished when the run ends.", Unit::Share.show(self.lost(leader)))
    }

    fn on_only_variant(&self) -> String {
        if self.badness(0).is_infinite() {
            return format!(
                "There is no figure for {}: too few jobs got there, or it does not apply.",
                self.goal.label()
            );
        }
        let only = &self.variants[0];
        let caution = if only.runs.len() == 1 { ", in a single replication, which gives no interval" } else { "" };
        let is_time = |&next: &Metric| next.unit() == Unit::Seconds && only.estimate(next).mean.is_finite();
        let next = self.metrics().nth(1).filter(is_time);
        let next = next.map_or(String::new(), |next| format!(", and {} is {}", next.label(), self.level(0, next)));
        format!("{} is {}{next}{caution}.", titled(self.goal), self.level(0, self.goal))
    }

    /// The variants that lose more jobs than the safest, whatever their means.
    fn on_losers(&self) -> String {
        let mut losers: Vec<usize> = (0..self.variants.len()).filter(|&variant| self.loses_more[variant]).collect();
        losers.arrange_by(|&a, &b| self.lost(b).total_cmp(&self.lost(a)));
        let Some(&worst) = losers.first() else { return String::new() };
        let verdict = self.verdict(worst, self.safest);
        let verb = match (verdict.surely_loses_more(), losers.len()) {
            (false, _) => "may lose",
            (true, 1) => "loses",
            (true, _) => "lose",
        };
        let harmed = verdict.harmed().first().copied().filter(|_| verdict.lost.judgement != Judgement::Worse);
        let (whose, lost) = match harmed.filter(|workload| workload.lost.judgement == Judgement::Worse) {
            Some(workload) => (format!(" of {} jobs", workload.name), workload.lost),
            None => (String::new(), verdict.lost),
        };
        let [more, fewer] = [lost.new, lost.old].map(|share| Unit::Share.show(share.mean));
        format!(
            "{} {verb} more jobs than {}: {}{more}{whose} fail or do not finish, against {fewer}.",
            self.listed(&losers),
            self.named(self.safest),
            if losers.len() > 1 { "up to " } else { "" },
        )
    }

    /// What the leader gives up against the baseline, and who does.
    fn on_price(&self) -> String {
        let verdict = self.verdict(self.leader(), 0);
        let prices = match self.prices(self.leader(), &verdict) {
            prices if prices.is_empty() => String::new(),
            prices => format!("{} is worse than the baseline on {prices}.", self.named(self.leader())),
        };
        paragraph([prices, verdict.on_harm()])
    }

    /// The metrics beside the goal on which a variant is surely worse than the baseline, as a list for a sentence.
    pub fn prices(&self, variant: usize, verdict: &Verdict) -> String {
        let (variant, baseline) = (&self.variants[variant], &self.variants[0]);
        let confidence = 1.0 - 0.05 / (self.pairs() * self.shown.len().max(1)) as f64;
        let price = |metric: Metric| {
            let difference = variant.versus(baseline, metric);
            let unwanted = if difference.mean > 0.0 { Better::Lower } else { Better::Higher };
            // Less of a cluster used by the same jobs is no loss.
            let allocation = matches!(
                metric,
                Metric::CpuAllocation | Metric::MemoryAllocation | Metric::GpuAllocation | Metric::GpuGoodput
            );
            // The times of a side that loses more jobs leave those jobs out.
            let unlike = metric.unit() == Unit::Seconds && verdict.lost.is_sure();
            let slight = metric.unit() == Unit::Share && difference.mean.abs() < SLIGHT_SHARE;
            // That more jobs are lost has a sentence of its own.
            let told = verdict.surely_loses_more()
                && matches!(metric, Metric::FailedShare | Metric::UnfinishedShare | Metric::NeverReadyShare);
            let counts = !told && metric.better() == unwanted && !allocation && !unlike && !slight;
            let [ours, theirs] = [variant, baseline].map(|side| metric.unit().show(side.estimate(metric).mean));
            (counts && ours != theirs && difference.with_confidence(confidence).excludes_zero())
                .then(|| format!("{} ({ours} against {theirs})", metric.label()))
        };
        some_of(&self.metrics().skip(1).filter_map(price).collect::<Vec<_>>(), 3)
    }

    /// Where there are targets, more than meeting them may not be worth paying for.
    fn on_cheapest(&self) -> String {
        let cost = |variant: usize| self.variants[variant].estimate(Metric::Cost).mean;
        let meeting = self.order[..self.contenders].iter().copied().filter(|&variant| self.meets_requirements(variant));
        match meeting.min_by(|&a, &b| cost(a).total_cmp(&cost(b))) {
            Some(cheapest) if !self.requirements.is_empty() && cost(cheapest) < 0.99 * cost(self.leader()) => {
                format!(
                    "The cheapest that does is {}, at {}.",
                    self.named(cheapest),
                    self.level(cheapest, Metric::Cost)
                )
            }
            _ => String::new(),
        }
    }

    /// `when` opens the sentence, unless it is empty. It is short if the `told` verdict has just given the figures.
    pub fn on_worst_off(&self, variant: usize, when: &str, told: Option<&Verdict>) -> String {
        let Some(worst) = worst_off(&self.variants[variant].runs, self.goal) else { return String::new() };
        match told.and_then(|verdict| verdict.harmed().first().copied()) {
            Some(harmed) if harmed.name == worst.name => format!("\"{}\" is also the worst-off workload.", worst.name),
            _ if when.is_empty() => worst.in_words(),
            _ => format!("{when}, the {}.", worst.clause()),
        }
    }

    fn on_overload(&self, variant: usize) -> String {
        let growing = is_overloaded(&self.variants[variant].runs);
        if growing { "The queue was still growing, so a longer run would give longer waits." } else { "" }.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::dist::normal_quantile;
    use crate::base::random::Key;
    use crate::report::Measured;
    use crate::stats::Replication;
    use crate::study::verdict::tests::values;

    fn variant(name: &str, times: impl IntoIterator<Item = f64>, failed: f64) -> Measured {
        let run = |time| Replication { cluster: values(1000.0, failed, time), ..Replication::default() };
        Measured { name: name.into(), runs: times.into_iter().map(run).collect(), ..Measured::default() }
    }

    /// The finding and the winner.
    fn answer(variants: &[Measured], requirements: &[&str]) -> (String, Option<String>) {
        let requirements: Vec<_> = requirements.iter().map(|text| text.parse().unwrap()).collect();
        let comparison = Comparison::new(variants, "variant", Metric::TimeToReadyMean, Vec::new(), &requirements);
        (comparison.answer(), comparison.winner().map(String::from))
    }

    #[test]
    fn a_clear_winner_is_named_with_its_margin() {
        let variants = [variant("a", [100.0, 110.0, 90.0], 0.0), variant("b", [80.0, 91.0, 69.0], 0.0)];
        let expected = "\"b\" is best on mean time to ready, at 80 s ±27. \
            On the same jobs that is 20 s ±2.5 (20%) less than the baseline \"a\".";
        assert_eq!(answer(&variants, &[]), (expected.into(), Some("b".into())));
    }

    #[test]
    fn failing_jobs_is_no_way_to_win() {
        let variants = [variant("a", [100.0, 110.0, 90.0], 0.0), variant("b", [10.0, 11.0, 9.0], 0.005)];
        let (text, winner) = answer(&variants, &[]);
        assert!(
            text.starts_with("\"b\" loses more jobs than \"a\": 0.5% fail or do not finish, against 0%."),
            "{text}"
        );
        assert_eq!(winner.as_deref(), Some("a"));
        let (text, winner) = answer(&variants, &["time_to_ready_mean_s<1s"]);
        assert!(text.starts_with("\"b\" misses the target that jobs are ready within a second on average"), "{text}");
        assert_eq!(winner, None);
    }

    #[test]
    fn noise_among_many_variants_is_seldom_called_a_difference() {
        let claims = (0..200).filter(|&seed| {
            let noise = |variant, n| 100.0 + normal_quantile(Key::of_replication(seed, n).with(variant).unit());
            let variants: Vec<_> = (0..10).map(|v| variant("v", (0..8).map(|n| noise(v, n)), 0.0)).collect();
            let (text, winner) = answer(&variants, &[]);
            winner.is_some() || text.contains("is best") || text.contains("less than")
        });
        assert!(claims.count() <= 15);
    }
}
