//! From the replications to a range for each job, and the result for programs.

use super::sequel::Milestones;
use super::{When, instant_text};
use crate::api::{SavedJob, SavedState};
use crate::base::cell::inert;
use crate::base::order::Arrange;
use crate::base::text::{counted, some_of};
use crate::doc::Warning;
use crate::report::Report;
use crate::sim::TraceEvent;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value as Json, json};

/// A job that seems to fit, and has not been admitted within this many seconds, is held by something that is not seen.
const PROMPTLY: i64 = 60;
/// Fewer past waits than this give no range.
const LEAST_WAITS: usize = 10;
/// With fewer ended jobs than this, the run times are little more than a guess.
const LEAST_ENDED: usize = 5;

/// What holds a job up now.
#[derive(Clone, Default)]
pub struct Hindrance {
    /// One word, for programs.
    pub cause: String,
    pub why: String,
    pub queue: Option<String>,
    /// In its queue, from 1.
    pub place: Option<u64>,
}

impl Hindrance {
    /// From a gate's note, or from the line of a pod that has found no node.
    pub fn of(line: TraceEvent) -> Self {
        let text = |key: &str| line.details.get(key).and_then(Json::as_str).map(String::from);
        let no_room =
            || format!("it has its quota, but its pods have no room: {}", line.reason.clone().unwrap_or_default());
        Self {
            cause: text("cause").unwrap_or("room".into()),
            why: text("why").unwrap_or_else(no_room),
            queue: text("queue"),
            place: line.details.get("place").and_then(Json::as_u64),
        }
    }

    fn new(cause: &str, why: impl Into<String>) -> Self {
        Self { cause: cause.into(), why: why.into(), ..Self::default() }
    }
}

/// In seconds from now. What is infinite lies beyond the forecast's reach.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct StartRange {
    pub p10: f64,
    pub p50: f64,
    pub p90: f64,
}

impl StartRange {
    /// A further value from the same source falls within it four times in five, or a little more often.
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.collect();
        values.sort_unstable_by(f64::total_cmp);
        let outside = ((values.len() + 1) / 10).saturating_sub(1);
        let [p10, p50, p90] =
            [outside, values.len() / 2, values.len() - 1 - outside].map(|rank| (values[rank] * 10.0).round() / 10.0);
        Self { p10, p50, p90 }
    }

    pub fn all(self) -> [f64; 3] {
        [self.p10, self.p50, self.p90]
    }
}

pub struct Forecast<'a> {
    pub job: &'a SavedJob,
    /// With its namespace, if another job has the same.
    pub name: &'a str,
    pub hindrance: Hindrance,
    pub admitted: StartRange,
    pub placed: StartRange,
    /// It was not admitted even when all other jobs had ended.
    pub is_hopeless: bool,
    /// What was left of the waits in its queue that lasted as long as its own has.
    pub precedent: Option<StartRange>,
}

pub struct Forecasts<'a> {
    pub when: &'a When<'a>,
    /// The soonest first.
    pub waiting: Vec<Forecast<'a>>,
    /// The jobs that are admitted, and have pods with no room.
    pub unplaced: Vec<Forecast<'a>>,
    pub replications: usize,
    /// How far every replication looked, in seconds.
    pub reach: f64,
}

impl<'a> Forecasts<'a> {
    pub fn new(
        when: &'a When<'a>,
        rehearsal: &Milestones,
        runs: &[Milestones],
        hindrances: &FxHashMap<String, Hindrance>,
    ) -> Self {
        let (saved, now) = (&when.request.dump.saved, when.now);
        let waits = past_waits(&saved.jobs);
        let forecast = |index: usize| {
            let (job, name) = (&saved.jobs[index], &when.roster.entries[index].name);
            let (waited, past) = ((now - job.created).max(0), waits.get(&(&*job.namespace, &*job.queue)));
            let longer = past.map_or(&[][..], |past| &past[past.partition_point(|&wait| wait <= waited)..]);
            let mut forecast = Forecast {
                job,
                name,
                hindrance: hindrances.get(name).cloned().unwrap_or_else(|| Hindrance::new("none", "it fits now")),
                admitted: StartRange::of(runs.iter().map(|run| run.admitted[index].into())),
                placed: StartRange::of(runs.iter().map(|run| run.placed[index].into())),
                is_hopeless: rehearsal.admitted[index].is_infinite(),
                precedent: (longer.len() >= LEAST_WAITS)
                    .then(|| StartRange::of(longer.iter().map(|wait| (wait - waited) as f64))),
            };
            let is_overdue =
                job.state == SavedState::Waiting { back_at: None } && now - job.created.max(saved.freed) > PROMPTLY;
            if is_overdue && rehearsal.admitted[index] == 0.0 && !when.request.is_amended {
                forecast.lose_faith(waited as f64);
            } else if forecast.is_hopeless && job.is_waiting() && forecast.hindrance.cause != "never" {
                forecast.hindrance.why += "; even the end of the running jobs does not help";
            }
            forecast
        };
        let asked = when.roster.awaited().filter(|&index| when.is_asked(&saved.jobs[index]));
        let (mut waiting, mut unplaced): (Vec<_>, Vec<_>) = asked.map(forecast).partition(|own| own.job.is_waiting());
        unplaced.retain(|own| own.hindrance.cause == "room");
        waiting.arrange_by(|a, b| {
            a.admitted.p50.total_cmp(&b.admitted.p50).then(a.hindrance.place.cmp(&b.hindrance.place))
        });
        let reach = runs.iter().map(|run| f64::from(run.reach)).fold(f64::INFINITY, f64::min).floor();
        Self { when, waiting, unplaced, replications: runs.len(), reach }
    }

    pub fn jobs(&self) -> &'a [SavedJob] {
        &self.when.request.dump.saved.jobs
    }

    pub fn deactivated(&self) -> impl Iterator<Item = &'a SavedJob> {
        self.jobs().iter().filter(|job| job.state == SavedState::Deactivated && self.when.is_asked(job))
    }

    /// How many jobs ran and have ended.
    pub fn ended(&self) -> usize {
        self.jobs().iter().filter(|job| matches!(job.state, SavedState::Ended { admitted: Some(_), .. })).count()
    }

    fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.when.warnings.clone();
        let unexplained: Vec<&str> =
            self.waiting.iter().filter(|own| own.hindrance.cause == "unknown").map(|own| own.name).collect();
        if !unexplained.is_empty() {
            let message = format!(
                "by these files {} should have been admitted already, so something is at work that they do not show; \
                 doubt the other forecasts too",
                some_of(&unexplained, 3)
            );
            warnings.push(Warning::new("unexplained", message));
        }
        if self.when.roster.has_unknown_lengths() && self.ended() < LEAST_ENDED && !self.waiting.is_empty() {
            let message = format!(
                "the files show {}, so run times are guessed from the ages of the running ones, and the ranges are \
                 wide; give what you know with --durations",
                counted(self.ended(), "ended job")
            );
            warnings.push(Warning::new("assumed", message));
        }
        warnings
    }

    pub fn report(&self) -> Report {
        let json = json!({
            "now": (self.when.now > 0).then(|| instant_text(self.when.now)),
            "replications": self.replications,
            "reach_s": self.reach,
            "jobs": self.waiting.iter().map(Forecast::json).collect::<Json>(),
            "unplaced": self.unplaced.iter().map(Forecast::json).collect::<Json>(),
            "deactivated": self.deactivated().map(|job| json!({"job": job.name, "namespace": job.namespace})).collect::<Json>(),
        });
        Report { json, page: self.page(self.warnings()), summary: self.csv(), files: Vec::new() }
    }

    fn csv(&self) -> String {
        let mut table = csv::Writer::from_writer(Vec::new());
        let mut write = |row: Vec<String>| table.write_record(row).expect("each row is as long as the header");
        let headings = "job,namespace,queue,place,admitted_p10_s,admitted_p50_s,admitted_p90_s,placed_p10_s,placed_p50_s,\
                        placed_p90_s,cause,why";
        write(headings.split(',').map(String::from).collect());
        for own in self.waiting.iter().chain(&self.unplaced) {
            let place = own.hindrance.place.map_or(String::new(), |place| place.to_string());
            let names = [&*own.job.name, &own.job.namespace, own.queue(), &place].map(inert);
            let times =
                [own.admitted, own.placed].into_iter().flat_map(StartRange::all).map(|seconds| seconds.to_string());
            write(
                names
                    .into_iter()
                    .chain(times)
                    .chain([inert(&own.hindrance.cause), inert(&own.hindrance.why)])
                    .collect(),
            );
        }
        String::from_utf8(table.into_inner().expect("memory can be written")).expect("only text was written")
    }
}

/// By namespace and queue, the waits of the jobs that were admitted just once, in order.
fn past_waits(jobs: &[SavedJob]) -> FxHashMap<(&str, &str), Vec<i64>> {
    let mut waits = FxHashMap::<_, Vec<i64>>::default();
    for job in jobs.iter().filter(|job| job.admitted_before == 0) {
        waits.entry((&*job.namespace, &*job.queue)).or_default().extend(job.start().map(|start| start.0 - job.created));
    }
    waits.values_mut().for_each(|waits| waits.sort_unstable());
    waits
}

impl Forecast<'_> {
    pub fn queue(&self) -> &str {
        self.hindrance.queue.as_deref().unwrap_or(&self.job.queue)
    }

    /// The simulation is wrong about this job, so only its wait is left to go by. With no precedent, now is taken to be
    /// any moment of that wait alike.
    fn lose_faith(&mut self, waited: f64) {
        let remark =
            if self.job.remark.is_empty() { String::new() } else { format!("; its status says: {}", self.job.remark) };
        self.hindrance = Hindrance::new("unknown", format!("it seems to fit, and yet it waits{remark}"));
        self.admitted =
            self.precedent.unwrap_or(StartRange { p10: (waited / 9.0).round(), p50: waited, p90: 9.0 * waited });
        self.placed = self.admitted;
    }

    fn json(&self) -> Json {
        json!({
            "job": self.job.name,
            "namespace": self.job.namespace,
            "queue": self.queue(),
            "place": self.hindrance.place,
            "admitted_in_s": self.admitted,
            "placed_in_s": self.placed,
            "by_past_waits_s": self.precedent,
            "never": self.is_hopeless && self.job.is_waiting(),
            "cause": self.hindrance.cause,
            "why": self.hindrance.why,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_leaves_out_a_tenth_at_each_end() {
        assert_eq!(StartRange::of((1..=99).map(f64::from)).all(), [10.0, 50.0, 90.0]);
        assert_eq!(StartRange::of([3.0, f64::INFINITY, 1.0].into_iter()).all(), [1.0, 3.0, f64::INFINITY]);
    }
}
