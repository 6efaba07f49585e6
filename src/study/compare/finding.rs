//! The comparison in a few sentences. They claim no more than the replications show.

use super::comparison::{Comparison, Ranking, capitalised, is_close, loses_more, lost_share};
use crate::base::dist::normal_quantile;
use crate::base::text::{grouped, rounded, some_of};
use crate::report::{Cell, Measured};
use crate::stats::{Better, Estimate, Metric, Unit, student_t};

/// Beyond this many replications, a difference is not worth looking for.
const MOST_REPLICATIONS: f64 = 10_000.0;
/// The chance that the advised number of replications shows a difference of the size that was seen.
const POWER: f64 = 0.8;

/// A change in a share that is not worth a sentence. Lost jobs get one of their own.
const SLIGHT_SHARE: f64 = 0.005;

fn named(variant: &Measured) -> String {
    format!("\"{}\"", variant.name)
}

fn listed(variants: &[&Measured]) -> String {
    let names: Vec<String> = variants.iter().map(|variant| named(variant)).collect();
    match names.split_last() {
        Some((last, rest)) if (1..=2).contains(&rest.len()) => format!("{} and {last}", rest.join(", ")),
        _ => some_of(&names, 3),
    }
}

fn level(variant: &Measured, metric: Metric) -> String {
    Cell::estimate(variant.estimate(metric), metric.unit()).spelled()
}

/// The size of a difference, without its sign.
fn amount(difference: Estimate, unit: Unit) -> String {
    let text = Cell::estimate(Estimate { mean: difference.mean.abs(), ..difference }, unit).spelled();
    if unit == Unit::Share { text.replace('%', "") + " points" } else { text }
}

fn losses(variant: &Measured) -> String {
    Unit::Share.show(lost_share(variant).mean)
}

impl Comparison<'_> {
    pub fn answer(&self) -> String {
        let ranking = self.ranking();
        let best = &self.variants[ranking.order[0]];
        let mut sentences = vec![self.on_missed_requirements(best)];
        if self.variants.len() == 1 {
            sentences.push(self.on_one(best));
        } else {
            sentences.extend(self.on_ranking(&ranking));
            sentences.extend([self.on_price(best), self.on_passed_over(&ranking)]);
        }
        sentences.extend([self.on_met_requirements(best), self.on_cheapest(&ranking)]);
        if lost_share(best).mean > 0.0 {
            let whose = if self.variants.len() > 1 { format!("With {}, ", named(best)) } else { String::new() };
            sentences.push(format!("{whose}{} of jobs fail, or are unfinished when the run ends.", losses(best)));
        }
        sentences.retain(|sentence| !sentence.is_empty());
        sentences.join(" ")
    }

    /// The leader was picked from all pairs, so all pairs share the 5% chance of a false claim.
    fn confidence(&self) -> f64 {
        let count = self.variants.len();
        1.0 - 0.05 / (count * (count - 1) / 2).max(1) as f64
    }

    fn surely_differ(&self, a: &Measured, b: &Measured, metric: Metric) -> bool {
        let difference = a.versus(b, metric);
        difference.excludes_zero() && difference.with_confidence(self.confidence()).excludes_zero()
    }

    fn on_one(&self, only: &Measured) -> String {
        if self.badness(only).is_infinite() {
            return format!(
                "There is no figure for {}: too few jobs got there, or it does not apply.",
                self.goal.label()
            );
        }
        let caution = if only.cluster.len() == 1 { ", in a single replication, which gives no interval" } else { "" };
        let next =
            self.metrics().nth(1).filter(|&next| next.unit() == Unit::Seconds && only.estimate(next).mean.is_finite());
        let next = next.map_or(String::new(), |next| format!(", and {} is {}", next.label(), level(only, next)));
        format!("{} is {}{next}{caution}.", capitalised(self.goal.label()), level(only, self.goal))
    }

    fn on_ranking(&self, ranking: &Ranking) -> [String; 2] {
        let contenders: Vec<&Measured> =
            ranking.order[..ranking.contenders].iter().map(|&n| &self.variants[n]).collect();
        let (best, label) = (contenders[0], self.goal.label());
        let value = level(best, self.goal);
        if self.badness(best).is_infinite() {
            return [
                format!("There is no figure for {label} to rank by: too few jobs got there, or it does not apply."),
                String::new(),
            ];
        }
        if best.estimate(self.goal).count < 2 {
            let caution = "One replication cannot tell that from chance; run 16 or more.".into();
            return [format!("{} leads on {label}, at {value}.", named(best)), caution];
        }
        let rivals = contenders[1..].iter().copied().filter(|rival| self.badness(rival).is_finite());
        let (beaten, level): (Vec<_>, Vec<_>) = rivals.partition(|rival| self.surely_differ(best, rival, self.goal));
        let (same, tied): (Vec<_>, Vec<_>) = level.into_iter().partition(|rival| {
            let difference = best.versus(rival, self.goal);
            difference.mean == 0.0 && difference.half_width == 0.0
        });
        let leaders = |others: &[&Measured]| listed(&[&[best], &same[..], others].concat());
        let opening = match (same.len(), tied.first()) {
            (_, Some(rival)) => format!(
                "{} cannot be told apart yet on {label}; {}. The first leads, at {value}.",
                leaders(&tied),
                self.what_would_tell(best, rival)
            ),
            (0, None) => format!("{} is best on {label}, at {value}.", named(best)),
            (count, None) if count + 1 == self.variants.len() => {
                format!("Every {} gives the same {label}, {value}: what differs has no effect on it.", self.noun)
            }
            (_, None) => format!("{} are equally best on {label}, at {value}.", leaders(&[])),
        };
        [opening, self.on_margins(best, &beaten)]
    }

    /// By how much the best beats the baseline and the nearest of those that it surely beats.
    fn on_margins(&self, best: &Measured, beaten: &[&Measured]) -> String {
        let baseline = &self.variants[0];
        let beats_baseline = self.badness(best) < self.badness(baseline)
            && self.surely_differ(best, baseline, self.goal)
            && !loses_more(best, baseline);
        let next = beaten.first().filter(|next| !std::ptr::eq(**next, baseline)).map(|&next| ("", next));
        let margin = |(role, other): (&str, &Measured)| {
            let difference = best.versus(other, self.goal);
            let share = (difference.mean / other.estimate(self.goal).mean).abs();
            let relative = self.goal.unit() != Unit::Share && share.is_finite();
            let share =
                if relative { format!(" ({}%)", rounded((1000.0 * share).round() / 10.0)) } else { String::new() };
            let side = if difference.mean < 0.0 { "less" } else { "more" };
            format!("{}{share} {side} than {role}{}", amount(difference, self.goal.unit()), named(other))
        };
        let others = beats_baseline.then_some(("the baseline ", baseline)).into_iter().chain(next);
        match others.map(margin).collect::<Vec<_>>().join(", and ") {
            margins if margins.is_empty() => margins,
            margins => format!("On the same jobs that is {margins}."),
        }
    }

    fn what_would_tell(&self, best: &Measured, rival: &Measured) -> String {
        let difference = best.versus(rival, self.goal);
        if difference.count < 2 {
            return "too few replications give a figure to say more".into();
        }
        let needed = replications_to_tell(difference, self.confidence());
        if needed > MOST_REPLICATIONS {
            let bound = Estimate { mean: difference.mean.abs() + difference.half_width, half_width: 0.0, count: 0 };
            let (bound, most) = (amount(bound, self.goal.unit()), grouped(MOST_REPLICATIONS as u64));
            return format!(
                "the first and the next are within {bound}, a gap that even {most} replications may not tell"
            );
        }
        format!("about {} replications would tell the first from {}", grouped(needed as u64), named(rival))
    }

    /// What the best gives up against the baseline.
    fn on_price(&self, best: &Measured) -> String {
        let baseline = &self.variants[0];
        let worse = |&metric: &Metric| {
            let more = best.versus(baseline, metric).mean > 0.0;
            let unwanted = if more { Better::Lower } else { Better::Higher };
            // Less of a cluster allocated to the same jobs is no loss.
            let allocation = matches!(metric, Metric::CpuAllocation | Metric::MemoryAllocation | Metric::GpuAllocation);
            // The times of a baseline that loses jobs leave those jobs out.
            let unlike = metric.unit() == Unit::Seconds && loses_more(baseline, best);
            metric.better() == unwanted && !allocation && !unlike && self.surely_differ(best, baseline, metric)
        };
        let price = |metric: Metric| {
            let [ours, theirs] = [best, baseline].map(|variant| metric.unit().show(variant.estimate(metric).mean));
            let slight = metric.unit() == Unit::Share && best.versus(baseline, metric).mean.abs() < SLIGHT_SHARE;
            (ours != theirs && !slight).then(|| format!("{} ({ours} against {theirs})", metric.label()))
        };
        match self.metrics().skip(1).filter(worse).filter_map(price).collect::<Vec<_>>() {
            prices if prices.is_empty() => String::new(),
            prices => format!("It is worse than the baseline on {}.", some_of(&prices, 3)),
        }
    }

    /// Why a variant with a better figure is not the winner.
    fn on_passed_over(&self, ranking: &Ranking) -> String {
        let best = &self.variants[ranking.order[0]];
        let Some(other) = ranking.order.get(ranking.contenders).map(|&index| &self.variants[index]) else {
            return String::new();
        };
        let looks_better = self.badness(other) < self.badness(best);
        let how = if looks_better { format!("shows {}, but", level(other, self.goal)) } else { "is out:".into() };
        let missed = self.requirements.iter().find(|r| !r.is_met(r.figure(other).mean));
        match missed.filter(|_| self.meets_requirements(best)) {
            Some(_) if !looks_better => String::new(),
            Some(requirement) => format!("{} {how} it misses {requirement}.", named(other)),
            None => format!("{} {how} more of its jobs fail or do not finish ({}).", named(other), losses(other)),
        }
    }

    fn on_missed_requirements(&self, best: &Measured) -> String {
        if self.meets_requirements(best) {
            return String::new();
        }
        let all: Vec<String> = self.requirements.iter().map(ToString::to_string).collect();
        if self.variants.len() > 1 {
            return format!("No {} meets {}.", self.noun, all.join(" and "));
        }
        let missed = self.requirements.iter().filter(|r| !r.is_met(r.figure(best).mean));
        format!("It misses {}.", missed.map(ToString::to_string).collect::<Vec<_>>().join(" and "))
    }

    /// Where there are targets, more than meeting them may not be worth paying for.
    fn on_cheapest(&self, ranking: &Ranking) -> String {
        let cost = |variant: &Measured| variant.estimate(Metric::Cost).mean;
        let (best, meeting) = (&self.variants[ranking.order[0]], ranking.order[..ranking.contenders].iter());
        let meeting = meeting.map(|&index| &self.variants[index]).filter(|variant| self.meets_requirements(variant));
        match meeting.min_by(|a, b| cost(a).total_cmp(&cost(b))) {
            Some(cheapest) if !self.requirements.is_empty() && cost(cheapest) < 0.99 * cost(best) => {
                format!("The cheapest that does is {}, at {}.", named(cheapest), level(cheapest, Metric::Cost))
            }
            _ => String::new(),
        }
    }

    fn on_met_requirements(&self, best: &Measured) -> String {
        if self.requirements.is_empty() || !self.meets_requirements(best) {
            return String::new();
        }
        let who = if self.variants.len() > 1 { named(best) } else { "It".into() };
        match self.requirements.iter().find(|r| is_close(r, r.figure(best))) {
            Some(close) => format!("{who} meets what is required, though {close} only within the noise."),
            None => format!("{who} meets what is required."),
        }
    }
}

/// How many replications would show this difference at this confidence, rounded up to two digits.
fn replications_to_tell(difference: Estimate, confidence: f64) -> f64 {
    let count = difference.count as f64;
    let deviation = difference.half_width / student_t(0.975, difference.count - 1) * count.sqrt();
    let sure = normal_quantile(0.5 + confidence / 2.0);
    let root = (sure + normal_quantile(POWER)) * deviation / difference.mean.abs();
    // The second term is Guenther's correction for a deviation that is itself estimated.
    let needed = (root * root + sure * sure / 2.0).max(count + 1.0).min(1e9);
    let step = libm::pow(10.0, libm::log10(needed).floor() - 1.0).max(1.0);
    (needed / step).ceil() * step
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Key;
    use crate::stats::Values;

    fn variant(name: &str, times: impl IntoIterator<Item = f64>, failed: f64) -> Measured {
        let values = |time| {
            let mut values = Values::default();
            (values[Metric::TimeToReadyMean], values[Metric::FailedShare]) = (time, failed);
            values
        };
        Measured { name: name.into(), cluster: times.into_iter().map(values).collect(), ..Measured::default() }
    }

    fn answer(variants: &[Measured], requirements: &[&str]) -> String {
        let requirements: Vec<_> = requirements.iter().map(|text| text.parse().unwrap()).collect();
        let goal = Metric::TimeToReadyMean;
        Comparison { variants, noun: "variant", goal, shown: Vec::new(), requirements: &requirements }.answer()
    }

    #[test]
    fn a_clear_winner_is_named_with_its_margin() {
        let variants = [variant("a", [100.0, 110.0, 90.0], 0.0), variant("b", [80.0, 91.0, 69.0], 0.0)];
        let expected = "\"b\" is best on mean time to ready, at 80 s ±27. \
            On the same jobs that is 20 s ±2.5 (20%) less than the baseline \"a\".";
        assert_eq!(answer(&variants, &[]), expected);
    }

    #[test]
    fn failing_jobs_is_no_way_to_win() {
        let variants = [variant("a", [100.0, 110.0, 90.0], 0.0), variant("b", [10.0, 11.0, 9.0], 0.005)];
        let text = answer(&variants, &[]);
        assert!(text.starts_with("\"a\" is best") && text.ends_with("do not finish (0.5%)."), "{text}");
        assert!(answer(&variants, &["time_to_ready_mean_s<1s"]).starts_with("No variant meets"));
    }

    #[test]
    fn noise_among_many_variants_is_seldom_called_a_difference() {
        let claims = (0..200).filter(|&seed| {
            let noise = |variant, n| 100.0 + normal_quantile(Key::of_replication(seed, n).with(variant).unit());
            let variants: Vec<_> = (0..10).map(|v| variant("v", (0..8).map(|n| noise(v, n)), 0.0)).collect();
            let text = answer(&variants, &[]);
            text.contains("is best") || text.contains("less than")
        });
        assert!(claims.count() <= 15);
    }

    /// Cohen's tables give 34 pairs for half a standard deviation, and 199 for a fifth of one.
    #[test]
    fn the_advised_replications_match_power_tables() {
        let seen = |mean| Estimate { mean, half_width: student_t(0.975, 3) / 2.0, count: 4 };
        assert_eq!([0.5, 0.2].map(|mean| replications_to_tell(seen(mean), 0.95)), [34.0, 200.0]);
    }
}
