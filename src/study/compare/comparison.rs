//! Named replications side by side: which may win, in what order they stand, and whether one surely is best.

use crate::base::order::Arrange;
use crate::report::Measured;
use crate::stats::{Better, Metric};
use crate::study::requirement::{Check, Requirement};
use crate::study::verdict::{Goal, Judgement, Verdict};

pub struct Comparison<'a> {
    /// At least one. The first is the baseline.
    pub(super) variants: &'a [Measured],
    /// What one of them is called: `variant`, `policy`.
    pub(super) noun: &'a str,
    /// What they are ranked by.
    pub(super) goal: Metric,
    /// The other metrics that matter, the most important first.
    pub(super) shown: Vec<Metric>,
    pub(super) requirements: &'a [Requirement],
    /// For each variant, its check of each requirement.
    pub(super) checks: Vec<Vec<Check>>,
    /// The variants, as indices: first the contenders and then the rest, each in the order of the goal.
    pub(super) order: Vec<usize>,
    /// How many meet the requirements and lose no more jobs than the safest that does. At least one.
    pub(super) contenders: usize,
    /// For each variant, whether it loses more jobs than the safest.
    pub(super) loses_more: Vec<bool>,
    /// The variant that loses the fewest jobs, among those that meet the requirements if any does.
    pub(super) safest: usize,
}

impl<'a> Comparison<'a> {
    pub fn new(
        variants: &'a [Measured],
        noun: &'a str,
        goal: Metric,
        shown: Vec<Metric>,
        requirements: &'a [Requirement],
    ) -> Self {
        let checks_of = |variant: &Measured| {
            requirements.iter().map(|requirement| requirement.check(&variant.runs, &variants[0].runs)).collect()
        };
        let mut comparison = Self {
            variants,
            noun,
            goal,
            shown,
            requirements,
            checks: variants.iter().map(checks_of).collect(),
            order: (0..variants.len()).collect(),
            contenders: 1,
            loses_more: Vec::new(),
            safest: 0,
        };
        comparison.rank();
        comparison
    }

    fn rank(&mut self) {
        let all = || 0..self.variants.len();
        let none_meets = !all().any(|index| self.meets_requirements(index));
        let allowed: Vec<bool> = all().map(|index| none_meets || self.meets_requirements(index)).collect();
        let lost: Vec<f64> = self.variants.iter().map(|variant| variant.cluster().lost().mean.max(0.0)).collect();
        let safest = all().filter(|&index| allowed[index]).min_by(|&a, &b| lost[a].total_cmp(&lost[b])).unwrap_or(0);
        let loses_more =
            |index: usize| index != safest && lost[index] > 0.0 && self.verdict(index, safest).loses_more();
        let loses_more: Vec<bool> = all().map(loses_more).collect();
        let is_out = |index: usize| !allowed[index] || loses_more[index];
        let badness: Vec<f64> = all().map(|index| self.badness(index)).collect();
        self.contenders = all().filter(|&index| !is_out(index)).count();
        self.order.arrange_by(|&a, &b| is_out(a).cmp(&is_out(b)).then(badness[a].total_cmp(&badness[b])));
        self.loses_more = loses_more;
        self.safest = safest;
    }

    pub fn meets_requirements(&self, variant: usize) -> bool {
        self.checks[variant].iter().all(|check| check.met)
    }

    /// Whether the only variant meets every requirement, or else some variant other than the baseline does.
    /// The baseline is left out so that a change which fails is not passed for what it replaces.
    pub fn requirements_met(&self) -> bool {
        let first = usize::from(self.variants.len() > 1);
        (first..self.variants.len()).any(|variant| self.meets_requirements(variant))
    }

    /// The variant that stands first, though perhaps by chance.
    pub(super) fn leader(&self) -> usize {
        self.order[0]
    }

    /// The name of the variant that surely beats every other, if one does.
    pub fn winner(&self) -> Option<&'a str> {
        let leader = self.leader();
        let is_beaten = |&other: &usize| {
            self.checks[other].iter().any(Check::surely_missed)
                || self.verdict(leader, other).judgement == Judgement::Better
        };
        let wins = self.order.len() > 1 && self.meets_requirements(leader) && self.order[1..].iter().all(is_beaten);
        wins.then_some(&self.variants[leader].name)
    }

    /// The leader is picked from all pairs of variants, so all pairs share the chance of a false claim.
    pub(super) fn pairs(&self) -> usize {
        (self.variants.len() * (self.variants.len() - 1) / 2).max(1)
    }

    /// How one variant compares with another.
    pub fn verdict(&self, new: usize, old: usize) -> Verdict {
        Verdict::of(&self.variants[new].runs, &self.variants[old].runs, &Goal::of(self.goal), self.pairs())
    }

    /// The goal's figure, turned so that less is better. What is undefined is worst.
    pub(super) fn badness(&self, variant: usize) -> f64 {
        match self.variants[variant].estimate(self.goal).mean {
            mean if !mean.is_finite() => f64::INFINITY,
            mean if self.goal.better() == Better::Higher => -mean,
            mean => mean,
        }
    }

    /// All the variants, or else the baseline and the best: indices, in the order in which they were given.
    pub(super) fn featured(&self, most: usize) -> Vec<usize> {
        let others = self.order.iter().copied().filter(|&index| index > 0).take(most - 1);
        let mut featured: Vec<usize> = std::iter::once(0).chain(others).collect();
        featured.sort_unstable();
        featured
    }

    /// What to add to a title that shows only `shown` of the variants.
    pub(super) fn selection(&self, shown: usize) -> String {
        match self.variants.len() {
            all if all > shown => format!(" (the baseline and the best {} of {all})", shown - 1),
            _ => String::new(),
        }
    }

    /// The goal, and then the other metrics that matter.
    pub(super) fn metrics(&self) -> impl Iterator<Item = Metric> + Clone {
        std::iter::once(self.goal).chain(self.shown.iter().copied().filter(|&metric| metric != self.goal))
    }
}
