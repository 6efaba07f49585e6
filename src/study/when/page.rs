//! The forecasts, for people.

use super::forecast::{Forecast, Forecasts, StartRange};
use super::instant_text;
use crate::api::SavedState;
use crate::base::text::{counted, grouped, rounded, some_of, time_unit};
use crate::doc::Warning;
use crate::report::{Block, Cell, Chart, ChartAxis, Page, Plot, Section, Table};
use crate::stats::{Estimate, Unit};
use crate::study::verdict::paragraph;

/// The most jobs in the terminal, in the chart, and in report.html.
const MOST_BRIEF: usize = 30;
const MOST_DRAWN: usize = 30;
const MOST_ROWS: usize = 5000;

/// To two digits, which is all that a forecast has.
fn roughly(seconds: f64) -> String {
    let (unit, length) = time_unit(seconds.max(1.0));
    let size = seconds / length;
    format!("{} {unit}", rounded(if size < 10.0 && length > 1.0 { (size * 10.0).round() / 10.0 } else { size.round() }))
}

impl Forecasts<'_> {
    pub fn page(&self, warnings: Vec<Warning>) -> Page {
        let (waiting, mut sections) = (&self.waiting, Vec::new());
        if !waiting.is_empty() {
            let brief = &waiting[..waiting.len().min(MOST_BRIEF)];
            let rest = |shown: usize, place: &str| {
                let text = format!(
                    "These are the first {} of {}; {place}.",
                    grouped(shown as u64),
                    grouped(waiting.len() as u64)
                );
                (shown < waiting.len()).then_some(Block::Text(text))
            };
            let note = rest(brief.len(), "--job picks others, and --format csv has all");
            sections.push(Section::new("", [self.table(brief, false)].into_iter().chain(note)).brief_only());
            sections.push(Section::new("What holds them up", reasons(brief)).brief_only());
            let rows = &waiting[..waiting.len().min(MOST_ROWS)];
            let blocks = self.chart().into_iter().chain([self.table(rows, true)]);
            sections.push(Section::new("", blocks.chain(rest(rows.len(), "summary.csv has all"))));
        }
        let unplaced = self.unplaced.iter().take(MOST_BRIEF).map(|own| {
            let range = self.range(own.placed, false);
            Block::Text(format!("{}: {}. Its pods get nodes in: {range}.", own.name, own.hindrance.why))
        });
        sections.extend(
            (!self.unplaced.is_empty()).then(|| Section::new("Admitted, and waiting for nodes", unplaced).everywhere()),
        );
        let question = "When will the waiting jobs be admitted?".into();
        Page { question, answer: self.headline(), basis: self.basis(), sections, warnings, command: String::new() }
    }

    fn basis(&self) -> String {
        let (when, ended) = (self.when, counted(self.ended(), "ended job"));
        let admitted = self.jobs().iter().filter(|job| matches!(job.state, SavedState::Admitted { .. })).count();
        let state = format!("As of {}, with {} admitted.", instant_text(when.now), counted(admitted, "job"));
        if self.replications == 0 {
            return if self.jobs().is_empty() { "The files have no job.".into() } else { state };
        }
        let lengths = match when.roster.has_unknown_lengths() {
            true => format!("run times fitted to {ended} and the running ones"),
            false => "the run times given".into(),
        };
        let per_hour = 3600.0 * when.roster.sources.iter().map(|source| source.per_second).sum::<f64>();
        let arrivals =
            if per_hour > 0.0 { format!("about {} new jobs an hour", rounded(per_hour)) } else { "no new jobs".into() };
        let runs = counted(self.replications, "replication");
        format!("{state} {runs}, seed {}, with {lengths}, and {arrivals}.", when.seed)
    }

    fn time(&self, seconds: f64, is_hopeless: bool) -> String {
        match seconds {
            _ if is_hopeless => "never".into(),
            f64::INFINITY => format!("over {}", roughly(self.reach)),
            _ => roughly(seconds),
        }
    }

    fn range(&self, range: StartRange, is_hopeless: bool) -> String {
        let [low, high] = [range.p10, range.p90].map(|seconds| self.time(seconds, is_hopeless));
        if low == high { low } else { format!("{low} to {high}") }
    }

    fn headline(&self) -> String {
        let names = |jobs: Vec<&str>| some_of(&jobs, 3);
        let (hopeless, hopeful): (Vec<&Forecast>, Vec<&Forecast>) =
            self.waiting.iter().partition(|own| own.is_hopeless);
        let when = |own: &Forecast| {
            let [time, range] = [self.time(own.admitted.p50, false), self.range(own.admitted, false)];
            format!("{}, in {}", own.name, if time == range { time } else { format!("about {time} ({range})") })
        };
        let count = counted(self.waiting.len(), "job");
        let sentences = [
            match &hopeful[..] {
                [] if hopeless.is_empty() && !self.when.request.jobs.is_empty() => {
                    format!("Not waiting for admission: {}.", self.when.request.jobs.join(", "))
                }
                [] if hopeless.is_empty() => "No job waits for admission.".into(),
                [] => String::new(),
                [only] => format!("To be admitted: {}.", when(only)),
                [first, .., last] => {
                    format!("Of {count} that wait, the next is {}, and the last is {}.", when(first), when(last))
                }
            },
            listing("Never admitted as things stand", names(hopeless.iter().map(|own| own.name).collect())),
            listing("Admitted, with no room for their pods", names(self.unplaced.iter().map(|own| own.name).collect())),
            listing("Deactivated, and so in no queue", names(self.deactivated().map(|job| &*job.name).collect())),
            match hopeful.iter().any(|own| own.admitted.p10 != own.admitted.p90) {
                true => "A range holds 80% of the simulated outcomes. It holds less often where jobs come in bursts, or where something is at work that the files do not show.".into(),
                false => String::new(),
            },
        ];
        paragraph(sentences)
    }

    fn table(&self, forecasts: &[Forecast], with_reasons: bool) -> Block {
        let is_placed_later = forecasts.iter().any(|own| own.placed.p50 > 1.1 * own.admitted.p50 + 1.0);
        let columns = ["job", "queue", "place", "admitted in", "80% range"].into_iter();
        let columns = columns
            .chain(is_placed_later.then_some("pods placed in"))
            .chain(["held by"])
            .chain(with_reasons.then_some("why"));
        let row = |own: &Forecast| {
            let time = |seconds: f64| Cell {
                order: Some(seconds.min(f64::MAX)),
                ..Cell::text(self.time(seconds, own.is_hopeless))
            };
            let place = own.hindrance.place.map_or(Cell::default(), |place| Cell::value(place as f64, Unit::Number));
            let range = Cell::text(self.range(own.admitted, own.is_hopeless));
            let mut cells = vec![Cell::text(own.name), Cell::text(own.queue()), place, time(own.admitted.p50), range];
            cells.extend(is_placed_later.then(|| time(own.placed.p50)));
            cells.push(Cell::text(&own.hindrance.cause));
            cells.extend(with_reasons.then(|| Cell::text(&own.hindrance.why)));
            cells
        };
        Block::Table(Table::new(columns, forecasts.iter().map(row)))
    }

    /// Of many jobs, it shows some from the first to the last.
    fn chart(&self) -> Option<Block> {
        let known: Vec<&Forecast> = self.waiting.iter().filter(|own| own.admitted.p50.is_finite()).collect();
        let drawn = known.len().min(MOST_DRAWN);
        let row = |index: usize| {
            let own = known[index * (known.len() - 1) / (drawn - 1).max(1)];
            let StartRange { p10, p50, p90 } = own.admitted;
            let above = p90.min(self.reach).max(p50) - p50;
            (own.name.to_string(), Estimate { mean: p50, below: p50 - p10, above, count: 0 }.into())
        };
        let axis =
            ChartAxis::new("time until admission", Unit::Seconds).suiting(known.iter().map(|own| own.admitted.p90));
        let which = if drawn < known.len() { format!("{drawn} of the jobs") } else { "each job".into() };
        let plot = Plot::Intervals { axis, rows: (0..drawn).map(row).collect(), marks: Vec::new() };
        let title = format!("The median time until admission for {which}, and its 80% range");
        (drawn > 0).then(|| Block::Chart(Chart::new("admitted-in", title, plot)))
    }
}

fn listing(heading: &str, names: String) -> String {
    if names.is_empty() { names } else { format!("{heading}: {names}.") }
}

/// Each distinct reason once, with the jobs that have it.
fn reasons(forecasts: &[Forecast]) -> Vec<Block> {
    let mut reasons: Vec<(&str, Vec<&str>)> = Vec::new();
    for own in forecasts {
        match reasons.iter_mut().find(|reason| reason.0 == own.hindrance.why) {
            Some(reason) => reason.1.push(own.name),
            None => reasons.push((&own.hindrance.why, vec![own.name])),
        }
    }
    reasons.iter().map(|(why, names)| Block::Text(format!("{}: {why}.", some_of(names, 4)))).collect()
}
