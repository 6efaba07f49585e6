//! A finished split, for people: who gains, who loses, and what that does to each.

use super::allotment::Allotment;
use super::flavor::Flavor;
use super::goals::{Reckoning, SplitStanding};
use super::result::{QuotaAdvice, real};
use crate::base::order::Arrange;
use crate::base::text::{counted, rounded, some_of};
use crate::doc::Warning;
use crate::model::quantity_of;
use crate::report::{Block, Cell, Chart, ChartAxis, Figure, Mark, Measured, Page, Plot, Section, Table};
use crate::stats::{Sample, Unit};
use crate::study::requirement::Whose;
use crate::study::verdict::{change_cell, paragraph, workload_table};

/// A chart has this many colours.
const MOST_STACKED: usize = 8;
/// How many queues a sentence names.
const MOST_NAMED: usize = 4;

impl QuotaAdvice<'_> {
    pub fn page(&self, variants: &[Measured; 2], diff: String, warnings: Vec<Warning>) -> Page {
        let clauses: Vec<String> = self.goals.required().map(|required| required.in_words()).collect();
        let [before, after] = [0, 1].map(|side| variants[side].runs.len());
        let fewer = if before < after { format!(" (today's from {before})") } else { String::new() };
        let basis = format!(
            "{} of {}. Figures are from {}{fewer}, seed {}; ± is the 95% interval.",
            counted(self.fresh.runner.used(), "simulation"),
            counted(self.tried.max(1), "split"),
            counted(variants[1].runs.len(), "fresh replication"),
            self.study.built.seed
        );
        let mut sections = Vec::new();
        for flavor in &self.study.flavors {
            let blocks = [self.quota_table(flavor)].into_iter().chain(self.quota_chart(flavor));
            sections.push(Section::new(format!("Quota of {}", flavor.name), blocks).everywhere());
        }
        sections.push(Section::new("Each queue", [self.queue_table(), self.queue_chart()]).everywhere());
        if self.goals.queues.len() > self.queues().len() {
            let shown = &variants[..1 + usize::from(self.is_changed())];
            sections.push(workload_table(&Vec::from_iter(shown), self.goals.metric()));
        }
        sections.extend((!diff.is_empty()).then(|| Section::new("Changes to your files", [Block::Diff(diff)])));
        let question = format!("How should the quota be split so that {}?", clauses.join(", and "));
        Page { question, answer: self.headline(), basis, sections, warnings, command: String::new() }
    }

    fn is_changed(&self) -> bool {
        self.best != self.today
    }

    /// Those that take part, in order.
    fn queues(&self) -> Vec<&str> {
        let stakes = self.study.flavors.iter().flat_map(|flavor| &flavor.stakes);
        Vec::from_iter(stakes.map(|stake| &*stake.queue).collect::<std::collections::BTreeSet<_>>())
    }

    /// A queue's amount today and in the answer.
    fn amounts(&self, queue: &str, flavor: &Flavor, resource: &str) -> Option<[usize; 2]> {
        let is_it = |own: &Allotment| own.queue == queue && own.flavor == flavor.name && own.resource == resource;
        self.study.allotments.iter().position(is_it).map(|index| [self.today[index], self.best[index]])
    }

    /// A queue's figures today and in the answer.
    fn samples(&self, queue: &str) -> [Sample<'_>; 2] {
        [&self.today, &self.best].map(|point| {
            let own = Sample::scopes(self.runs(point)).find(|(scope, _)| !scope.is_workload() && scope.name == queue);
            own.map_or(Sample::of_cluster(&[]), |own| own.1)
        })
    }

    fn headline(&self) -> String {
        let mut findings = self.findings(&self.best);
        findings.arrange_by(|a, b| b.strain.total_cmp(&a.strain));
        let missed = findings.iter().filter(|finding| !finding.check.met);
        let missed = some_of(&missed.map(miss_in_words).collect::<Vec<_>>(), 3);
        let more = "The queues need more quota in all, or easier targets.".to_string();
        paragraph(match (self.standing, self.is_changed()) {
            (SplitStanding::Meets, false) => vec!["Keep the quota as it is: it meets every target.".into()],
            (SplitStanding::Meets, true) => vec!["This split meets every target.".into(), self.moves(), self.losses()],
            (SplitStanding::Unsure, is_changed) => vec![
                format!("{} meets every target on average,", if is_changed { "This split" } else { "Today's split" }),
                "but too narrowly to rule out chance; a longer horizon would tell.".into(),
                self.moves(),
                self.losses(),
            ],
            (_, false) => vec![
                "No split was found that meets every target, or that is clearly fairer than today's.".into(),
                format!("Today {missed}."),
                more,
            ],
            (_, true) => vec![
                "No split was found that meets every target; this one is the fairest.".into(),
                self.moves(),
                self.losses(),
                format!("With it, {missed}."),
                more,
            ],
        })
    }

    /// For each flavor, who gains and who gives up how much of the resource that is most in demand.
    fn moves(&self) -> String {
        let of_flavor = |flavor: &Flavor| {
            let changes = |resource: &str| -> Vec<(&str, [usize; 2])> {
                let queues = flavor.stakes.iter().map(|stake| &*stake.queue);
                let all = queues.filter_map(|queue| Some((queue, self.amounts(queue, flavor, resource)?)));
                all.filter(|(_, [old, new])| old != new).collect()
            };
            let resource = &flavor.resources.iter().find(|pot| !changes(&pot.name).is_empty())?.name;
            let side = |gains: bool| {
                let own = changes(resource).into_iter().filter(|(_, [old, new])| (new > old) == gains);
                let named = own.map(|(queue, [old, new])| format!("{queue} ({})", shown(resource, old.abs_diff(new))));
                some_of(&named.collect::<Vec<_>>(), MOST_NAMED)
            };
            Some(format!("It moves {resource} of {} from {} to {}.", flavor.name, side(false), side(true)))
        };
        paragraph(self.study.flavors.iter().filter_map(of_flavor))
    }

    /// The queues whose jobs surely fare worse.
    fn losses(&self) -> String {
        let metric = self.goals.metric();
        let loss = |queue: &str| {
            let [old, new] = self.samples(queue);
            let [from, to] = [old, new].map(|sample| metric.unit().show(sample.estimate(metric).mean));
            (new.difference(old, metric).low() > 0.0).then(|| format!("{queue} (from {from} to {to})"))
        };
        match self.queues().into_iter().filter_map(loss).collect::<Vec<_>>() {
            none if none.is_empty() => String::new(),
            losses => format!("The {} rises for {}.", metric.label(), some_of(&losses, MOST_NAMED)),
        }
    }

    fn quota_table(&self, flavor: &Flavor) -> Block {
        let columns = ["queue"].into_iter().chain(flavor.resources.iter().map(|pot| &*pot.name));
        let cell = |queue: &str, resource: &str| match self.amounts(queue, flavor, resource) {
            Some([old, new]) if old != new => {
                Cell::text(format!("{} → {}", shown(resource, old), shown(resource, new)))
            }
            amounts => Cell::text(amounts.map_or(String::new(), |[old, _]| shown(resource, old))),
        };
        let rows = flavor.stakes.iter().map(|stake| {
            let amounts = flavor.resources.iter().map(|pot| cell(&stake.queue, &pot.name));
            [Cell::text(&stake.queue)].into_iter().chain(amounts).collect()
        });
        Block::Table(Table::new(columns, rows))
    }

    fn quota_chart(&self, flavor: &Flavor) -> Option<Block> {
        let resource = &flavor.resources[0].name;
        let parts: Vec<String> = flavor.stakes.iter().map(|stake| stake.queue.clone()).collect();
        let row = |(side, name): (usize, &str)| {
            let amount = |queue: &String| self.amounts(queue, flavor, resource).map_or(0, |both| both[side]);
            (name.to_string(), parts.iter().map(|queue| Figure::from(real(resource, amount(queue)))).collect())
        };
        let rows = ["now", "advised"].into_iter().enumerate().map(row).collect();
        let is_drawn = self.is_changed() && parts.len() <= MOST_STACKED && resource != "memory";
        let plot = Plot::Stacked { axis: ChartAxis::new(resource, Unit::Number), parts, rows };
        let title = format!("Each queue's {resource} of {}", flavor.name);
        is_drawn.then(|| Block::Chart(Chart::new(format!("quota-of-{}", flavor.name), title, plot)))
    }

    fn queue_table(&self) -> Block {
        let (metric, is_changed) = (self.goals.metric(), self.is_changed());
        let findings = [&self.today, &self.best].map(|point| self.findings(point));
        let targets = |queue: &str, findings: &[Reckoning]| {
            let is_its =
                |own: &&Reckoning| own.check.measure.scope.as_ref().is_some_and(|s| self.goals.belongs(s, queue));
            let own = || findings.iter().filter(is_its);
            match (own().all(|finding| finding.check.met), own().all(|finding| finding.is_guard)) {
                (false, _) => Cell::verdict("missed", false),
                (true, false) => Cell::verdict("met", true),
                (true, true) => Cell::text("none"),
            }
        };
        let now = format!("{} now", metric.label());
        let columns = ["queue", &now, "targets now", "with this split", "change", "targets"];
        let width = if is_changed { columns.len() } else { 3 };
        let row = |queue: &str| {
            let [old, new] = self.samples(queue);
            let [before, after] = [old, new].map(|sample| Cell::estimate(sample.estimate(metric), metric.unit()));
            let [met_before, met] = [0, 1].map(|side| targets(queue, &findings[side]));
            [Cell::text(queue), before, met_before, after, change_cell(new, Some(old), metric), met][..width].to_vec()
        };
        Block::Table(Table::new(columns.into_iter().take(width), self.queues().into_iter().map(row)))
    }

    fn queue_chart(&self) -> Block {
        let (metric, sides) = (self.goals.metric(), 1 + usize::from(self.is_changed()));
        let of_queue = |queue| {
            let sides = self.samples(queue).into_iter().zip(["now", "advised"]).take(sides);
            sides.map(move |(sample, side)| (format!("{queue}, {side}"), sample.estimate(metric)))
        };
        let figures: Vec<_> = self.queues().into_iter().flat_map(of_queue).collect();
        let for_all = self.goals.required().filter(|own| own.metric == metric && own.subject == Whose::EachWorkload);
        let marks = for_all.filter_map(|own| Some(Mark::X(own.limit()?, "required".into()))).collect();
        let axis = ChartAxis::of(metric).suiting(figures.iter().map(|own| own.1.mean));
        let rows = figures.into_iter().map(|(name, figure)| (name, figure.into())).collect();
        let title = format!("The {} of each queue", metric.label());
        Block::Chart(Chart::new(format!("{}-by-queue", metric.name()), title, Plot::Intervals { axis, rows, marks }))
    }
}

/// Cores and GPUs as plain numbers, and all else as a manifest has it.
fn shown(resource: &str, amount: usize) -> String {
    let quantity = quantity_of(resource, amount as i64).to_string();
    if quantity.ends_with('m') { rounded(real(resource, amount)) } else { quantity }
}

fn miss_in_words(finding: &Reckoning) -> String {
    let limit = finding.check.measure.metric.unit().show(finding.check.limit);
    format!("{} (the limit is {limit})", finding.check.in_words())
}
