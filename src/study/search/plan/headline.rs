//! A plan's answer in its reader's words: what to do, what that achieves and costs, and what it rests on.

use super::level::Level;
use super::load_of;
use super::planner::{Grade, Graded};
use super::result::{LEAST_SIZE_ERROR, PlanResult};
use super::targets::{Role, Target};
use crate::base::text::{counted, grouped, rounded, some_of};
use crate::input::init::Guess;
use crate::stats::{Metric, Pooling, Unit};
use crate::study::requirement::{Check, Requirement, Whose};

impl PlanResult<'_> {
    pub fn question(&self) -> String {
        match self.plan.request.most_load {
            true => format!("How much load can this cluster carry, if {}?", self.aim()),
            false => format!("What is the cheapest cluster on which {}?", self.aim()),
        }
    }

    pub fn headline(&self) -> String {
        let mut sentences: Vec<String> = self.levels.iter().flat_map(|level| self.advice(level)).collect();
        if self.levels.iter().any(|level| level.best.grade == Grade::Meets) {
            sentences.extend(self.guesses());
            sentences.extend(self.scope());
        }
        sentences.join(" ")
    }

    /// What was searched, as keys: the counts, or else the load.
    fn settings(&self, point: &[usize]) -> String {
        let counts = self.plan.planned.iter().zip(point).map(|(planned, count)| format!("{}={count}", planned.key));
        if self.plan.request.most_load { demand(point) } else { counts.collect::<Vec<_>>().join(", ") }
    }

    pub fn name(&self, point: &[usize]) -> String {
        let is_plain = self.plan.request.most_load || load_of(point) == 1.0;
        if is_plain { self.settings(point) } else { format!("{} at {}", self.settings(point), demand(point)) }
    }

    /// The requirements as one clause.
    fn aim(&self) -> String {
        self.planner.targets.required().map(|required| self.in_words(required)).collect::<Vec<_>>().join(" and ")
    }

    /// A workload whose name is a code, such as `4x8gpu`, goes by the size of its jobs if no other has that size.
    fn in_words(&self, requirement: &Requirement) -> String {
        let model = self.plan.model();
        let by_size = || {
            let Whose::Named(name) = &requirement.subject else { return None };
            let workload = model.own_workloads().iter().position(|other| other == name)?;
            let [class] = &model.classes[model.classes_of(workload)] else { return None };
            let is_alone = model.own_classes().iter().filter(|other| other.gpus == class.gpus).count() == 1;
            let is_code = name.starts_with(|first: char| first.is_ascii_digit());
            (is_code && is_alone && class.gpus > 0.0).then(|| format!("{}-GPU jobs", rounded(class.gpus)))
        };
        by_size().map_or_else(|| requirement.in_words(), |jobs| requirement.in_words_of(&jobs))
    }

    fn advice(&self, level: &Level) -> Vec<String> {
        let best = &level.best.point;
        let names_load = !self.plan.request.most_load && (self.levels.len() > 1 || load_of(best) != 1.0);
        let opening = |clause: String| match names_load {
            true => format!("At {}, {clause}", demand(best)),
            false => clause[..1].to_uppercase() + &clause[1..],
        };
        if level.best.grade != Grade::Meets {
            return vec![opening(self.refusal(&level.best))];
        }
        let mut sentences = vec![opening(self.action(level))];
        sentences.extend(self.price(best));
        sentences.extend(self.about_the_mix(best));
        if !self.plan.request.most_load && best[..best.len() - 1] != self.today.point[..best.len() - 1] {
            sentences.push(format!("Set {}.", self.settings(best)));
        }
        sentences.extend(self.about_quota(best));
        sentences.extend(self.size_error(best));
        if self.levels.len() == 1 {
            sentences.extend(self.what_limits(level));
            sentences.extend(self.worst_off(best).map(|worst| worst.in_words()));
        }
        sentences
    }

    /// "buy 3 more nodes, so that ..."
    fn action(&self, level: &Level) -> String {
        let best = &level.best.point;
        let aim = match self.deciding_guard(level) {
            Some((_, (target, _))) if target.role == Role::AgainstStarvation => self.aim() + " and no workload starves",
            Some(_) => self.aim() + " and no more jobs are lost than today",
            None => self.aim(),
        };
        if self.plan.request.most_load {
            return format!("the cluster carries {}: up to there, {aim}.", demand(best));
        }
        let pools = &self.plan.model().pools;
        let mut purchases = Vec::new();
        let mut removals = Vec::new();
        for (planned, &count) in self.plan.planned.iter().zip(best) {
            let pool = &pools[planned.pool];
            let node = if pools.len() > 1 { format!("{} node", pool.name) } else { "node".into() };
            if planned.caps_spot {
                let (kind, each) = if pool.is_instance_type { ("spot node", " of each type") } else { (&*node, "") };
                let cap = if count == 0 {
                    format!("use no {kind}s")
                } else {
                    format!("use at most {}{each}", counted(count, kind))
                };
                (if count < planned.today { &mut purchases } else { &mut removals })
                    .extend((count != planned.today).then_some(cap));
            } else if pool.autoscale.is_some() && count != planned.today {
                let changes = if count > planned.today { &mut purchases } else { &mut removals };
                changes.push(format!("let the autoscaler keep at least {}", counted(count, &node)));
            } else if count > planned.today {
                let node = if planned.today > 0 { format!("more {node}") } else { node };
                purchases.push(format!("buy {}", counted(count - planned.today, &node)));
            } else if count < planned.today {
                removals.push(format!("remove {}", counted(planned.today - count, &node)));
            }
        }
        let is_needed = !purchases.is_empty() && (self.today.grade != Grade::Meets || load_of(best) > 1.0);
        let changes = [purchases, removals].concat().join(" and ");
        if changes.is_empty() {
            format!("keep the cluster as it is: it is the cheapest on which {aim}.")
        } else if is_needed {
            format!("{changes}, so that {aim}.")
        } else {
            format!("{changes}: it is cheaper, and still {aim}.")
        }
    }

    fn price(&self, best: &[usize]) -> Option<String> {
        let cost = Some(self.cost_per_month(best)).filter(|cost| cost.is_finite() && !self.plan.request.most_load)?;
        let change = cost - self.cost_per_month(&self.today.point);
        let versus = match change.abs() >= 0.5 {
            true => format!(", {} {} than now", self.money(change.abs()), if change > 0.0 { "more" } else { "less" }),
            false => String::new(),
        };
        let whole = if self.plan.bill.is_elastic() { "With its autoscaled nodes, the" } else { "The" };
        let then = if versus.is_empty() { "" } else { " then" };
        Some(format!("{whole} cluster{then} costs {} a month{versus}.", self.money(cost)))
    }

    pub fn money(&self, amount: f64) -> String {
        match &*self.plan.built.currency {
            "USD" => format!("${}", rounded(amount)),
            currency => format!("{} {currency}", rounded(amount)),
        }
    }

    fn size_error(&self, best: &[usize]) -> Option<String> {
        let error = self.plan.built.size_error?.abs();
        let mut reason = format!(
            "when it was tested on your history, this fit missed the cluster's size by {}",
            Unit::Share.show(error)
        );
        if error < LEAST_SIZE_ERROR {
            reason += &format!(", and such fits are usually {} off", Unit::Share.show(LEAST_SIZE_ERROR));
        }
        if self.plan.request.most_load {
            return Some(format!("Leave a margin: {reason}."));
        }
        let [least, most] = self.range(best[..best.len() - 1].iter().sum())?;
        Some(format!("The true need may be anywhere from {least} to {most} nodes: {reason}."))
    }

    fn missed(&self, point: &[usize]) -> Vec<(&Target, Check)> {
        self.planner.checks(point).into_iter().filter(|(_, check)| !check.met).collect()
    }

    /// A neighbour of the answer that only guards rule out, with the first of those.
    fn deciding_guard<'l>(&self, level: &'l Level) -> Option<(&'l Graded, (&Target, Check))> {
        level.neighbours.iter().filter(|other| other.grade == Grade::Misses).find_map(|other| {
            let missed = self.missed(&other.point);
            let only_guards = missed.iter().all(|(target, _)| target.role != Role::Required);
            Some((other, missed.into_iter().next().filter(|_| only_guards)?))
        })
    }

    /// What stops the answer from being smaller.
    fn what_limits(&self, level: &Level) -> Vec<String> {
        let fullest = Some(self.fullest_text(&level.best.point)).filter(|text| !text.is_empty());
        let mut sentences: Vec<_> =
            fullest.map(|text| format!("The fullest resource is {text}.")).into_iter().collect();
        if let Some((other, guard)) = self.deciding_guard(level) {
            let name = self.settings(&other.point);
            sentences.push(format!("With {name} the requirements hold too, but {}", about_guard(&guard)));
        }
        sentences.extend(level.floor.as_ref().map(|error| format!("Fewer will not do: {}.", error.problems[0])));
        sentences
    }

    pub fn fullest_text(&self, point: &[usize]) -> String {
        let fullest = self.fullest(point);
        let texts = fullest.iter().map(|full| {
            let pool = if self.plan.model().pools.len() > 1 { format!(" in {}", full.pool) } else { String::new() };
            format!("{}{pool} at {:.0}%", full.resource.label, 100.0 * full.share)
        });
        texts.collect::<Vec<_>>().join(", ")
    }

    /// Why there is no answer.
    fn refusal(&self, Graded { point, grade }: &Graded) -> String {
        let name = self.settings(point);
        if *grade == Grade::Unsure {
            return format!("no cluster can be shown to do. With {name}, {}", self.doubt(point));
        }
        let missed = if self.runs(point).is_empty() { Vec::new() } else { self.missed(point) };
        let (required, guards): (Vec<_>, Vec<_>) = missed.iter().partition(|(target, _)| target.role == Role::Required);
        let figure = |(target, check): &&(&Target, Check)| format!("{} ({})", target.limit.text(), check.in_words());
        let figures = required.iter().map(figure).collect::<Vec<_>>().join(" and ");
        let why = match (grade, required.is_empty(), guards.first()) {
            (Grade::Overloaded, false, _) => format!("its queue only grows, and it misses {figures}."),
            (_, false, _) => format!("it misses {figures}."),
            (Grade::Misses, true, Some(guard)) => about_guard(guard),
            _ => "its queue only grows.".into(),
        };
        let none = match self.plan.request.most_load {
            true => "no load that was tried is light enough",
            false => "no count in the range will do",
        };
        let quota =
            self.fixed_capacities().first().map(|setting| format!(" Nodes do not raise {setting}; --set does."));
        format!("{none}. The nearest miss is {name}: {why}{}", quota.unwrap_or_default())
    }

    /// For a point that meets the requirements on the mean, and not clear of the noise.
    fn doubt(&self, point: &[usize]) -> String {
        let checks = self.planner.checks(point);
        let open = checks.iter().find(|(target, check)| target.role == Role::Required && !check.surely_met());
        let Some((target, check)) = open else { return "the call is too close; more --replications may tell.".into() };
        let metric = check.measure.metric;
        let far_end = if target.limit.requirement.at_most { check.figure.high() } else { check.figure.low() };
        let jobs: f64 = check.measure.sample(self.runs(point)).values(Metric::JobsSubmitted).sum();
        let remedy = match metric.pooling() {
            // With no event among n jobs, a share above about 5 in n is ruled out.
            Pooling::ShareOfJobs | Pooling::EventsPerJob if check.limit > 0.0 && 6.0 / check.limit > jobs => format!(
                "So rare an event takes at least {} jobs to rule out, and {} were simulated; raise `horizon`.",
                grouped((6.0 / check.limit) as u64),
                grouped(jobs as u64)
            ),
            _ => "A longer `horizon` or more --replications may tell.".into(),
        };
        let far_end = metric.unit().show(far_end);
        format!("{}, but it could be {far_end}, which misses {}. {remedy}", check.in_words(), target.limit.text())
    }

    /// The unknown inputs that decide the answer, and how to measure each.
    fn guesses(&self) -> Vec<String> {
        let waits_for_start = self.planner.targets.required().any(|own| own.metric.name().starts_with("time_to_ready"));
        let busier = self.at_twice_the_load.as_ref().filter(|busier| busier.grade == Grade::Meets);
        let busier = busier.map(|busier| format!(" (twice the load takes {})", self.settings(&busier.point)));
        let sentence = |guess| match guess {
            Guess::Load => Some(format!(
                "This rests on a guess of how often jobs arrive and how long they run{}; \
                 `requeue-sim calibrate` measures both from your job history.",
                busier.as_deref().unwrap_or_default()
            )),
            Guess::Replicas => {
                Some("How far the jobs' autoscalers take them is a guess; write it under `replicasNeeded`.".into())
            }
            Guess::Nodes => Some("The nodes are a guess; give `kubectl get nodes -o yaml` as `cluster.nodes`.".into()),
            Guess::StartTimes => waits_for_start.then(|| {
                "How long pods take to start is a guess; `requeue-sim calibrate` measures it from \
                 `kubectl get pods -A -o json`."
                    .into()
            }),
            _ => None,
        };
        self.plan.guesses().into_iter().filter_map(sentence).collect()
    }

    /// What the answer does not cover.
    fn scope(&self) -> Vec<String> {
        let plan = self.plan;
        let model = plan.model();
        let mut sentences = Vec::new();
        if plan.built.warnings.iter().any(|warning| warning.code == "short-horizon") {
            sentences.push("This holds only for a cluster that is still filling; leave `warmup` out.".into());
        }
        if plan.bill.weighs_sizes {
            sentences.push("No pool has a price, so nodes are weighed by their size; `costPerHour` gives one.".into());
        }
        if !plan.left_alone.is_empty() && !plan.request.most_load {
            sentences.push(format!("No workload can use {}, which stays as it is.", some_of(&plan.left_alone, 4)));
        }
        if plan.bill.is_money && !plan.bill.unpriced.is_empty() && !plan.request.most_load {
            sentences.push(format!("The cost leaves out {}, for want of a price.", some_of(&plan.bill.unpriced, 4)));
        }
        let mixed = (0..model.own_workloads().len()).find(|&workload| model.classes_of(workload).len() > 1);
        if let Some(workload) = mixed.filter(|_| self.planner.targets.delay().is_some()) {
            sentences.push(format!(
                "The {} of {} are measured together, and the largest may wait far longer; plan on a fit from \
                 `requeue-sim calibrate`, which guards each size.",
                counted(model.classes_of(workload).len(), "job size"),
                model.workloads[workload]
            ));
        }
        sentences
    }
}

/// What a guard that is missed has found, and how to lift it.
fn about_guard((target, check): &(&Target, Check)) -> String {
    let name = check.measure.name();
    match target.role {
        Role::AgainstStarvation => {
            format!("{}. If that workload may wait, say how long: --require '{name}<=1d'.", check.in_words())
        }
        _ => format!(
            "more jobs are lost than today ({name} is {}). To allow that, say how many: --require '{name}<={}%'.",
            Unit::Share.show(check.figure.mean),
            (100.0 * check.figure.high()).ceil().clamp(1.0, 100.0)
        ),
    }
}

pub fn demand(point: &[usize]) -> String {
    match load_of(point) {
        1.0 => "today's load".into(),
        load => format!("{}% of today's load", rounded(100.0 * load)),
    }
}
