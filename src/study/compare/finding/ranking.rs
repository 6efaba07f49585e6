//! The sentences on which of the contenders is best, by how much, and how surely.

use super::Comparison;
use crate::base::text::{grouped, rounded};
use crate::report::Cell;
use crate::stats::{Estimate, Unit};
use crate::study::verdict::{Ground, Judgement, paragraph};

/// Beyond this many replications, a difference is not worth looking for.
const MOST_REPLICATIONS: f64 = 10_000.0;

impl Comparison<'_> {
    pub(super) fn on_ranking(&self) -> String {
        let leader = self.leader();
        let label = self.goal.label();
        let value = self.level(leader, self.goal);
        if self.badness(leader).is_infinite() {
            return format!("There is no figure for {label} to rank by: too few jobs got there, or it does not apply.");
        }
        if self.contenders == 1 {
            let opening = if self.is_field_explained() { "That leaves" } else { "The targets leave only" };
            return format!("{opening} {}, with {label} at {value}.", self.named(leader));
        }
        let among = match self.contenders < self.variants.len() {
            true if self.order[self.contenders..].iter().all(|&out| self.loses_more[out]) => "Of the rest, ",
            true if self.meets_requirements(leader) => "Of those that meet the targets, ",
            _ => "",
        };
        if self.variants[leader].estimate(self.goal).count < 2 {
            let caution = "One replication cannot tell that from chance; run 16 or more.";
            return format!("{among}{} leads on {label}, at {value}. {caution}", self.named(leader));
        }
        let rivals = self.order[1..self.contenders].iter().filter(|&&rival| self.badness(rival).is_finite());
        let mut beaten = Vec::new();
        let mut same = vec![leader];
        let mut tied = Vec::new();
        for &rival in rivals {
            let verdict = self.verdict(leader, rival);
            match (verdict.judgement, verdict.goal.judgement) {
                (Judgement::Better, _) => beaten.push(rival),
                (_, Judgement::Same) => same.push(rival),
                _ => tied.push(rival),
            }
        }
        let opening = match (same.len(), tied.first()) {
            (_, Some(&rival)) => format!(
                "{} cannot be told apart yet on {label}, at about {value}; {}.",
                self.listed(&[&same[..], &tied].concat()),
                self.what_would_tell(rival)
            ),
            (1, None) => format!("{} is best on {label}, at {value}.", self.named(leader)),
            (all, None) if all == self.variants.len() => {
                format!("Every {} gives the same {label}, {value}: what differs has no effect on it.", self.noun)
            }
            (_, None) => format!("{} are equally best on {label}, at {value}.", self.listed(&same)),
        };
        paragraph([format!("{among}{opening}"), self.on_margins(beaten.first().copied())])
    }

    /// Whether the sentences before the ranking say why the other variants are out.
    fn is_field_explained(&self) -> bool {
        !self.requirements_met() || self.order[1..].iter().all(|&out| self.loses_more[out])
    }

    /// By how much the leader beats the baseline, and the nearest of those that it surely beats.
    fn on_margins(&self, next: Option<usize>) -> String {
        let margin = |(role, other): (&str, usize)| {
            let verdict = self.verdict(self.leader(), other);
            (verdict.goal.judgement == Judgement::Better && verdict.ground != Ground::LostJobs).then_some(())?;
            let difference = verdict.goal.difference;
            let share = (difference.mean / verdict.goal.old.mean).abs();
            let relative = self.goal.unit() != Unit::Share && share.is_finite();
            let share =
                if relative { format!(" ({}%)", rounded((1000.0 * share).round() / 10.0)) } else { String::new() };
            let side = if difference.mean < 0.0 { "less" } else { "more" };
            Some(format!("{}{share} {side} than {role}{}", amount(difference, self.goal.unit()), self.named(other)))
        };
        let others = [("the baseline ", 0)].into_iter().chain(next.filter(|&next| next > 0).map(|next| ("", next)));
        match others.filter_map(margin).collect::<Vec<_>>().join(", and ") {
            margins if margins.is_empty() => margins,
            margins => format!("On the same jobs that is {margins}."),
        }
    }

    fn what_would_tell(&self, rival: usize) -> String {
        let difference = self.variants[self.leader()].versus(&self.variants[rival], self.goal);
        if difference.count < 2 || !difference.half_width().is_finite() {
            return "too few replications give a figure to say more".into();
        }
        let needed = difference.replications_to_tell(1.0 - 0.05 / self.pairs() as f64);
        if needed > MOST_REPLICATIONS {
            let bound = amount(Estimate::exact(difference.mean.abs() + difference.half_width()), self.goal.unit());
            let most = grouped(MOST_REPLICATIONS as u64);
            return format!("the first two are within {bound}, a gap that even {most} replications may not tell");
        }
        format!("about {} replications would tell the first from {}", grouped(needed as u64), self.named(rival))
    }
}

/// The size of a difference, without its sign.
fn amount(difference: Estimate, unit: Unit) -> String {
    let text = Cell::estimate(Estimate { mean: difference.mean.abs(), ..difference }, unit).spelled();
    if unit == Unit::Share { text.replace('%', "") + " points" } else { text }
}
