//! A finished plan, for people.

use super::planner::Grade;
use super::result::Sizing;
use super::{Level, load_of};
use crate::base::text::{counted, rounded};
use crate::doc::Warning;
use crate::report::{Axis, Block, Cell, Chart, Mark, Page, Plot, Section, Series, Table};
use crate::stats::{Measure, Unit};
use crate::study::search::limit::Limit;
use crate::study::search::subject::{about_guards, texts};
use crate::study::search::trials::Point;

/// Sentences.
impl Sizing<'_> {
    pub fn page(&self, warnings: Vec<Warning>) -> Page {
        let required = texts(&self.required());
        let question = match self.plan.request.most_load {
            true => format!("How much load can this cluster carry with {required}?"),
            false => format!("What is the cheapest cluster with {required}?"),
        };
        let (used, seed) = (counted(self.planner.fresh.runner.used(), "simulation"), self.plan.built.seed);
        let basis = format!("{used}. Figures are from fresh replications, seed {seed}; ± is the 95% interval.");
        let mut sections = vec![Section::new("", self.charts())];
        sections.extend(self.levels.iter().map(|level| {
            let title = if self.levels.len() > 1 { format!("At {}", demand(&level.best)) } else { String::new() };
            Section::new(title, [self.table(level)]).everywhere()
        }));
        let mut answer = self.levels.iter().map(|level| self.answer(level)).collect::<Vec<_>>().join(" ");
        if warnings.iter().any(|warning| warning.code == "short-horizon") {
            answer += " This holds only for a cluster that is still filling: the horizon is too short for these jobs.";
        }
        Page { question, answer, basis, sections, warnings, command: String::new() }
    }

    fn required(&self) -> Vec<&Limit> {
        self.plan.limits.iter().filter(|limit| !limit.is_guard).collect()
    }

    fn missed(&self, point: &Point) -> Vec<&Limit> {
        self.planner.objective.missed(&self.planner.fresh, point, self.runs(point).len())
    }

    /// What was searched: the counts, or else the load.
    fn size(&self, point: &Point) -> String {
        let counts = self.plan.planned.iter().zip(point).map(|(planned, count)| format!("{}={count}", planned.key));
        if self.plan.request.most_load { demand(point) } else { counts.collect::<Vec<_>>().join(", ") }
    }

    pub fn name(&self, point: &Point) -> String {
        let plain = self.plan.request.most_load || load_of(point) == 1.0;
        if plain { self.size(point) } else { format!("{} at {}", self.size(point), demand(point)) }
    }

    fn answer(&self, level: &Level) -> String {
        let (best, most_load) = (&level.best, self.plan.request.most_load);
        let (size, cost) = (self.size(best), self.cost_per_month(best));
        let at = match most_load || (self.levels.len() == 1 && load_of(best) == 1.0) {
            true => String::new(),
            false => format!(" at {}", demand(best)),
        };
        if level.grade != Grade::Meets {
            let none = if most_load {
                "No load that was tried is light enough".into()
            } else {
                format!("No count in the range will do{at}")
            };
            return format!("{none}. The nearest miss is {size}: {}", self.shortfall(best, level.grade));
        }
        let change = cost - self.cost_per_month(&self.today.0);
        let price = match (cost.is_nan() || most_load, change) {
            (true, _) => String::new(),
            (_, 0.0) => format!(", for {} a month, as now", rounded(cost)),
            (_, change) if change.is_nan() => format!(", for {} a month", rounded(cost)),
            (_, change) => {
                format!(
                    ", for {} a month, {} {} than now",
                    rounded(cost),
                    rounded(change.abs()),
                    if change > 0.0 { "more" } else { "less" }
                )
            }
        };
        let verb = if most_load { "The cluster carries" } else { "Take" };
        format!("{verb} {size}{at}{price}.{}", if self.levels.len() > 1 { String::new() } else { self.limit(level) })
    }

    fn shortfall(&self, point: &Point, grade: Grade) -> String {
        let missed = self.missed(point);
        let figure = |limit: &&Limit| {
            format!(
                "{} ({})",
                limit.text(),
                limit.requirement.metric.unit().show(limit.check(self.runs(point), &[]).figure.mean)
            )
        };
        let figures = missed.iter().map(figure).collect::<Vec<_>>().join(" and ");
        match grade {
            Grade::Unsure => {
                "it meets the requirements on the mean, but not clear of the noise; more --replications may tell."
                    .into()
            }
            Grade::Overloaded if missed.is_empty() || self.runs(point).is_empty() => "its queue only grows.".into(),
            Grade::Overloaded => format!("its queue only grows, and it misses {figures}."),
            _ => format!("it misses {figures}.{}", about_guards(&missed)),
        }
    }

    /// What stops the answer from being smaller.
    fn limit(&self, level: &Level) -> String {
        let mut misses =
            level.neighbours.iter().filter(|pair| pair.1 == Grade::Misses).map(|(point, _)| self.missed(point));
        let guarded = misses.find(|missed| !missed.is_empty() && missed.iter().all(|limit| limit.is_guard));
        let guard = guarded.map(|missed| format!(" Only {} holds it there.{}", texts(&missed), about_guards(&missed)));
        let fullest = Some(self.fullest_text(&level.best)).filter(|text| !text.is_empty());
        let role = if self.fixed_capacities().is_empty() && level.floor.is_none() { "limiting" } else { "fullest" };
        let floor = level.floor.as_ref().map(|error| format!(" One node fewer will not do: {}.", error.problems[0]));
        fullest.map(|text| format!(" The {role} resource: {text}.")).into_iter().chain(guard).chain(floor).collect()
    }

    fn fullest_text(&self, point: &Point) -> String {
        let fullest = self.fullest(point);
        let texts = fullest.iter().map(|full| {
            let pool = if self.plan.pools().len() > 1 { format!(" in {}", full.pool) } else { String::new() };
            format!("{}{pool} at {:.0}%", full.resource.1, 100.0 * full.share)
        });
        texts.collect::<Vec<_>>().join(", ")
    }
}

/// Tables and charts.
impl Sizing<'_> {
    /// What is required, and what a guard watches if it is ever above zero.
    fn measures(&self, rows: &[(&str, &Point, Grade)]) -> Vec<Measure> {
        let occurs =
            |measure: &Measure| rows.iter().any(|row| measure.values(self.runs(row.1)).any(|value| value > 0.0));
        let mut measures = Vec::new();
        for limit in &self.plan.limits {
            let measure = limit.check(self.runs(rows[0].1), &[]).measure;
            if (!limit.is_guard || occurs(&measure)) && !measures.contains(&measure) {
                measures.push(measure);
            }
        }
        measures
    }

    fn table(&self, level: &Level) -> Block {
        let [fewer, more] = if self.plan.request.most_load { ["less", "more"] } else { ["one fewer", "one more"] };
        let best = (if level.grade == Grade::Meets { "answer" } else { "nearest miss" }, &level.best, level.grade);
        let around = level
            .neighbours
            .iter()
            .map(|(point, grade)| (if *point < level.best { fewer } else { more }, point, *grade));
        let (below, above): (Vec<_>, Vec<_>) = around.partition(|row| *row.1 < level.best);
        let mut rows = [below, vec![best], above].concat();
        if self.plan.request.most_load || load_of(&level.best) == 1.0 {
            rows.push(("now", &self.today.0, self.today.1));
        }
        let (measures, priced) =
            (self.measures(&rows), !self.plan.request.most_load && !self.cost_per_month(&level.best).is_nan());
        let searched = self.plan.planned.iter().map(|planned| planned.key.clone());
        let searched = searched.chain(self.plan.request.most_load.then(|| "load".into()));
        let columns = std::iter::once(String::new()).chain(searched).chain(priced.then(|| "cost a month".into()));
        let columns =
            columns.chain(measures.iter().map(|measure| measure.label())).chain(["fullest".into(), "verdict".into()]);
        let row = |&(name, point, grade): &(&str, &Point, Grade)| {
            let mut cells = vec![Cell::text(name)];
            cells.extend(point[..self.plan.planned.len()].iter().map(|&count| Cell::value(count as f64, Unit::Number)));
            cells.extend(self.plan.request.most_load.then(|| Cell::value(load_of(point), Unit::Share)));
            cells.extend(priced.then(|| Cell::value(self.cost_per_month(point), Unit::Money)));
            cells.extend(
                measures
                    .iter()
                    .map(|measure| Cell::estimate(measure.estimate(self.runs(point)), measure.metric.unit())),
            );
            cells.extend([Cell::text(self.fullest_text(point)), verdict(grade)]);
            cells
        };
        Block::Table(Table::new(columns, rows.iter().map(row)))
    }

    fn charts(&self) -> Vec<Block> {
        let (mut charts, most_load) = (Vec::new(), self.plan.request.most_load);
        for (axis, limit) in
            (0..self.plan.planned.len().max(1)).flat_map(|axis| self.required().into_iter().map(move |l| (axis, l)))
        {
            let (measure, name) = (
                &limit.check(self.runs(&self.levels[0].best), &[]).measure,
                self.plan.planned.get(axis).map_or("load", |planned| &planned.key),
            );
            let dot = |point: &Point| {
                (if most_load { load_of(point) } else { point[axis] as f64 }, measure.estimate(self.runs(point)))
            };
            let line = |level: &Level| {
                Series::new(
                    if most_load { String::new() } else { demand(&level.best) },
                    level.curves[axis].iter().map(dot),
                )
            };
            let mut marks: Vec<Mark> =
                limit.requirement.limit().map(|bound| Mark::Y(bound, "required".into())).into_iter().collect();
            if let [level @ Level { grade: Grade::Meets, .. }] = &self.levels[..] {
                marks.push(Mark::X(dot(&level.best).0, "answer".into()));
            }
            let (x, y) = (
                Axis::new(name, if most_load { Unit::Share } else { Unit::Number }),
                Axis::new(measure.label(), measure.metric.unit()),
            );
            let plot = Plot::Lines { x, y, series: self.levels.iter().map(line).collect(), marks };
            let title = format!("The {} against {name}", measure.label());
            charts.push(Block::Chart(Chart::new(format!("{}-by-{name}", measure.name()), title, plot)));
        }
        charts
    }
}

fn demand(point: &Point) -> String {
    match load_of(point) {
        1.0 => "today's load".into(),
        load => format!("{}% of today's load", rounded(100.0 * load)),
    }
}

fn verdict(grade: Grade) -> Cell {
    match grade {
        Grade::Meets => Cell::verdict("meets", true),
        Grade::Unsure => Cell::text("too close to tell"),
        Grade::Misses => Cell::verdict("misses", false),
        Grade::Overloaded => Cell::verdict("overloaded", false),
        Grade::Invalid => Cell::verdict("invalid", false),
    }
}
