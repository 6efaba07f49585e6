//! A finished plan's tables and charts.

use super::headline::demand;
use super::level::Level;
use super::load_of;
use super::planner::{Grade, Graded};
use super::result::PlanResult;
use super::targets::Role;
use crate::base::text::counted;
use crate::doc::Warning;
use crate::report::{Block, Cell, Chart, ChartAxis, Mark, Page, Plot, Section, Series, Table};
use crate::stats::{Estimate, Measure, Unit};
use crate::study::requirement::Requirement;

struct Row<'a> {
    name: String,
    cluster: &'a Graded,
}

impl PlanResult<'_> {
    pub fn page(&self, warnings: Vec<Warning>) -> Page {
        let used = counted(self.planner.fresh.runner.used(), "simulation");
        let seed = self.plan.built.seed;
        let basis = format!("{used}. Figures are from fresh replications, seed {seed}; ± is the 95% interval.");
        let mut sections = vec![Section::new("", self.charts())];
        sections.extend(self.levels.iter().map(|level| {
            let title = if self.levels.len() > 1 { format!("At {}", demand(&level.best.point)) } else { String::new() };
            Section::new(title, [self.table(level)].into_iter().chain(self.bill_table(&level.best.point))).everywhere()
        }));
        Page { question: self.question(), answer: self.headline(), basis, sections, warnings, command: String::new() }
    }

    fn rows<'a>(&'a self, level: &'a Level) -> Vec<Row<'a>> {
        let best = &level.best;
        let neighbour = |cluster: &'a Graded| {
            let apart: usize = cluster.point.iter().zip(&best.point).map(|(own, best)| own.abs_diff(*best)).sum();
            let apart = if apart == 1 { "one".into() } else { apart.to_string() };
            let name = match (self.plan.request.most_load, cluster.point < best.point) {
                (true, true) => "less".into(),
                (true, false) => "more".into(),
                (false, true) => format!("{apart} fewer"),
                (false, false) => format!("{apart} more"),
            };
            Row { name, cluster }
        };
        let (below, above): (Vec<_>, Vec<_>) =
            level.neighbours.iter().map(neighbour).partition(|row| row.cluster.point < best.point);
        let answer =
            Row { name: if best.grade == Grade::Meets { "answer" } else { "nearest miss" }.into(), cluster: best };
        let is_comparable = self.plan.request.most_load || load_of(&best.point) == 1.0;
        let now = is_comparable.then(|| Row { name: "now".into(), cluster: &self.today });
        below.into_iter().chain([answer]).chain(above).chain(now).collect()
    }

    /// What is required, and what a guard watches if that alone rules a row out.
    fn measures(&self, best: &Graded, rows: &[Row]) -> Vec<Measure> {
        let mut measures = Vec::new();
        let mut add = |measure: Measure| {
            if !measures.contains(&measure) {
                measures.push(measure);
            }
        };
        self.planner.targets.required().for_each(|required| add(self.measure(required, best)));
        for row in rows.iter().filter(|row| row.cluster.grade == Grade::Misses) {
            let checks = self.planner.checks(&row.cluster.point);
            let first_missed = checks.into_iter().find(|(_, check)| !check.met);
            first_missed
                .filter(|(target, _)| target.role != Role::Required)
                .into_iter()
                .for_each(|own| add(own.1.measure));
        }
        measures
    }

    /// For a requirement on each workload, that of the workload that comes nearest to missing it.
    fn measure(&self, required: &Requirement, best: &Graded) -> Measure {
        required.check(self.runs(&best.point), self.runs(&self.today.point)).measure
    }

    fn table(&self, level: &Level) -> Block {
        let plan = self.plan;
        let rows = self.rows(level);
        let measures = self.measures(&level.best, &rows);
        let is_priced = plan.bill.is_money && !plan.request.most_load;
        let mut columns = vec![String::new()];
        columns.extend(plan.planned.iter().map(|planned| planned.key.clone()));
        columns.extend(plan.request.most_load.then(|| "load".into()));
        columns.extend(is_priced.then(|| format!("{} a month", plan.built.currency)));
        columns.extend(measures.iter().map(Measure::label));
        columns.extend(["fullest".into(), "verdict".into()]);
        let cells = |row: &Row| {
            let point = &row.cluster.point;
            let figure = |measure: &Measure| Cell::estimate(measure.estimate(self.runs(point)), measure.metric.unit());
            let mut cells = vec![Cell::text(&row.name)];
            cells.extend(point[..plan.planned.len()].iter().map(|&count| Cell::value(count as f64, Unit::Number)));
            cells.extend(plan.request.most_load.then(|| Cell::value(load_of(point), Unit::Share)));
            cells.extend(is_priced.then(|| Cell::value(self.cost_per_month(point), Unit::Money)));
            cells.extend(measures.iter().map(figure));
            cells.extend([Cell::text(self.fullest_text(point)), verdict(row.cluster.grade)]);
            cells
        };
        Block::Table(Table::new(columns, rows.iter().map(cells)))
    }

    fn charts(&self) -> Vec<Block> {
        let mut charts = Vec::new();
        for axis in 0..self.plan.planned.len().max(1) {
            for required in self.planner.targets.required() {
                let measure = self.measure(required, &self.levels[0].best);
                let y = ChartAxis::new(measure.label(), measure.metric.unit());
                let figure = |point: &[usize]| measure.estimate(self.runs(point));
                charts.push(self.chart(axis, &measure.name(), y, required.limit(), &figure));
            }
            if self.plan.bill.is_money && self.plan.bill.is_elastic() && !self.plan.request.most_load {
                let y = ChartAxis::new(format!("cost a month in {}", self.plan.built.currency), Unit::Money);
                charts.push(self.chart(axis, "cost", y, None, &|point| Estimate::exact(self.cost_per_month(point))));
            }
        }
        charts
    }

    /// A figure along one axis of the search, with a line for each level of demand.
    fn chart(
        &self,
        axis: usize,
        stem: &str,
        y: ChartAxis,
        limit: Option<f64>,
        figure: &dyn Fn(&[usize]) -> Estimate,
    ) -> Block {
        let planned = self.plan.planned.get(axis);
        let x = match planned {
            Some(planned) if planned.caps_spot => {
                ChartAxis::new(format!("most spot nodes, {}", planned.key), Unit::Number)
            }
            Some(planned) => {
                ChartAxis::new(format!("nodes in {}", self.plan.model().pools[planned.pool].name), Unit::Number)
            }
            None => ChartAxis::new("load", Unit::Share),
        };
        let place = |point: &[usize]| if planned.is_some() { point[axis] as f64 } else { load_of(point) };
        let line = |level: &Level| {
            let name = if self.levels.len() > 1 { demand(&level.best.point) } else { String::new() };
            Series::new(name, level.curves[axis].iter().map(|point| (place(point), figure(point))))
        };
        let drawn = self.levels.iter().flat_map(|level| &level.curves[axis]).map(|point| figure(point).mean);
        let y = y.suiting(drawn.chain(limit));
        let mut marks: Vec<Mark> = limit.map(|limit| Mark::Y(limit, "required".into())).into_iter().collect();
        let now = place(&self.today.point);
        match &self.levels[..] {
            [level] if level.best.grade == Grade::Meets && place(&level.best.point) == now => {
                marks.push(Mark::X(now, "answer, as now".into()));
            }
            [level] if level.best.grade == Grade::Meets => {
                marks.extend([Mark::X(place(&level.best.point), "answer".into()), Mark::X(now, "now".into())]);
            }
            _ => marks.push(Mark::X(now, "now".into())),
        }
        let title = format!("The {} against the {}", y.label, x.label);
        let name = format!("{stem}-by-{}", planned.map_or("load", |planned| &planned.key));
        Block::Chart(Chart::new(
            name,
            title,
            Plot::Lines { x, y, series: self.levels.iter().map(line).collect(), marks },
        ))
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
