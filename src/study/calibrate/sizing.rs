//! The share of the cluster that took jobs, and a test of the size that follows from it.
//!
//! Real queues are longer than a model's, for reasons that no history records: reservations, limits, drained nodes.
//! One figure stands for them all: the share of the nodes on which a replay waits as long as the jobs did.

use super::backtest::{Course, Sampling, Split, period};
use super::setting::Setting;
use crate::base::time;
use crate::doc::Error;
use crate::history::History;
use crate::input::init::{Draft, Named};
use crate::input::replay::Loan;
use crate::sim::Stop;
use crate::study::runner::Caps;
use std::collections::BTreeMap;
use std::ops::Range;

/// The sizes that are searched, as multiples of the stated one.
const LEAST_SHARE: f64 = 0.25;
const MOST_SHARE: f64 = 2.0;
/// A wait that is off by no more than this share is worth about 1% of the nodes.
const CLOSE_WAIT: f64 = 0.05;
/// The search changes the size by this factor, and then halves its last step this often.
const STEP: f64 = 0.9;
const BISECTIONS: u32 = 2;
/// The later part is tested on this many jobs at most, and the earlier is fitted on twice as many.
const MOST_JOBS: usize = 100_000;
/// The least spread of waits, in seconds, that shows a queue and not only a scheduler's delay. Between these two it is
/// a quarter of the median run time.
const LEAST_QUEUEING: [f64; 2] = [30.0, 300.0];

#[derive(Clone, Copy, Debug)]
pub struct Sizing {
    /// Fitted on the earlier part.
    pub usable: f64,
    pub nodes: u32,
    /// For the later part's p95 wait, at that usable share.
    pub nodes_needed: f64,
    /// Fitted on both parts.
    pub usable_overall: f64,
}

/// Why there is no sizing, as the end of a sentence; or an error in the inputs.
pub enum Untested {
    Because(String),
    Error(Error),
}

impl From<Error> for Untested {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Stop> for Untested {
    fn from(stop: Stop) -> Self {
        Self::Because(match stop {
            Stop::Failed(error) => format!("it could not be simulated: {error}"),
            _ => "it was stopped".into(),
        })
    }
}

impl Sizing {
    pub fn run(history: &History, split: &Split, setting: &Setting, sampling: Sampling) -> Result<Self, Untested> {
        if setting.model.pools.iter().any(|pool| pool.autoscale.is_some()) {
            return Err(Untested::Because("the cluster grows and shrinks by itself".into()));
        }
        let nodes = setting.nodes();
        let [from, to] = split.reach(history, 2 * MOST_JOBS, MOST_JOBS);
        let parts = [("earlier", from..split.instant), ("later", split.instant..to)];
        let shares = sampling.runner.each(&parts, |(name, time), _| {
            let mut period = Period::new(name, history, time.clone(), setting, sampling)?;
            let by_p95 = period.share_for(Course::p95)?;
            Ok(if *name == "later" { by_p95 } else { (by_p95 * period.share_for(|course| course.wait_mean)?).sqrt() })
        });
        let shares = shares.into_iter().collect::<Result<Vec<f64>, Untested>>()?;
        let (fitted, tested) = (shares[0], shares[1]);
        let as_usable = |share: f64| (share.min(1.0) * 100.0).round() / 100.0;
        Ok(Self {
            usable: as_usable(fitted),
            nodes,
            nodes_needed: (f64::from(nodes) * tested / as_usable(fitted) * 10.0).round() / 10.0,
            usable_overall: as_usable(libm::cbrt(fitted * fitted * tested)),
        })
    }

    /// As a share of the stated size. It is positive if the model asks for too many nodes.
    pub fn error(&self) -> f64 {
        self.nodes_needed / f64::from(self.nodes) - 1.0
    }
}

/// A part of the history, replayed from the state that it began in.
struct Period<'a> {
    name: &'a str,
    setting: &'a Setting,
    /// The workloads of the replay, on the stated cluster.
    draft: Draft,
    _loan: Loan,
    observed: Course,
    sampling: Sampling<'a>,
    /// By the number of nodes that take jobs.
    replays: BTreeMap<u32, Course>,
}

impl<'a> Period<'a> {
    fn new(
        name: &'a str,
        history: &History,
        time: Range<f64>,
        setting: &'a Setting,
        sampling: Sampling<'a>,
    ) -> Result<Self, Untested> {
        let part = period(history, time, setting);
        let ran = || part.jobs.iter().filter(|job| !job.inherited && job.state.got_nodes() && !job.wait.is_nan());
        let observed = Course::of_waits(ran().map(|job| job.wait).collect());
        let median_run = Course::of_waits(ran().map(|job| job.held()).collect()).median();
        if observed.wait_mean.is_nan() {
            return Err(Untested::Because("the history records no waits".into()));
        }
        if observed.p95() - observed.waits[1] < (median_run / 4.0).clamp(LEAST_QUEUEING[0], LEAST_QUEUEING[1]) {
            return Err(Untested::Because("hardly any job waited for room".into()));
        }
        let length = part.window().map_or(0.0, |(first, last)| last - first) + 1.0;
        let loan = Loan::new(part.clone().into());
        let mut draft = setting.platform.clone();
        draft.replay_by_queue(&Named { paths: vec![loan.name()], ..Named::default() }, &part, &setting.queues);
        // Even a quarter of the nodes has time to start every job that it can.
        for (name, seconds) in
            [("warmup", 0.0), ("horizon", length), ("overtime", 8.0 * length + (part.end - part.monday()).min(3e7))]
        {
            draft.set(&[name], time::format(time::from_seconds(seconds).min(time::LONGEST)));
        }
        Ok(Self { name, setting, draft, _loan: loan, observed, sampling, replays: BTreeMap::new() })
    }

    fn replay(&mut self, nodes: u32) -> Result<&Course, Untested> {
        if !self.replays.contains_key(&nodes) {
            let share = f64::from(nodes) / f64::from(self.setting.nodes());
            let mut draft = self.draft.clone();
            draft.set(&["cluster", "usable"], share.min(1.0).to_string());
            for pool in self.setting.model.pools.iter().filter(|_| share > 1.0) {
                draft.set(
                    &["cluster", "pools", &pool.name, "count"],
                    (f64::from(pool.count) * share).round().to_string(),
                );
            }
            let simulation = draft.scenario()?.build()?.simulation;
            let name = format!("{} on {nodes} nodes", self.name);
            let runs = self.sampling.runner.simulate(&name, &simulation, self.sampling.seed, 0..1, Caps::default());
            self.replays.insert(nodes, Course::of_runs(&runs.into_iter().collect::<Result<Vec<_>, Stop>>()?));
        }
        Ok(&self.replays[&nodes])
    }

    /// The multiple of the stated size at which the replay gives the observed figure.
    fn share_for(&mut self, figure: fn(&Course) -> f64) -> Result<f64, Untested> {
        let stated = self.setting.nodes();
        let wanted = figure(&self.observed);
        let at_stated = figure(self.replay(stated)?);
        if !at_stated.is_finite() {
            return Err(Untested::Because("more than one job in twenty can never start on these nodes".into()));
        }
        // Where quotas decide the waits, many sizes give the same ones, and the stated size is the one to keep.
        if (at_stated / wanted - 1.0).abs() <= CLOSE_WAIT {
            return Ok(1.0);
        }
        // Waits do not fall steadily with size, so the search walks away from the stated size, and stops at the
        // nearest that has the observed waits.
        let is_too_small = at_stated > wanted;
        let (mut few, mut many) = (stated, stated);
        while is_too_small && figure(self.replay(many)?) > wanted {
            few = many;
            many = (f64::from(few) / STEP).ceil() as u32;
            if f64::from(few) >= MOST_SHARE * f64::from(stated) {
                let why = "even on twice the nodes, the model's jobs wait longer than these did";
                return Err(Untested::Because(why.into()));
            }
        }
        while !is_too_small && figure(self.replay(few)?) <= wanted {
            many = few;
            few = (f64::from(many) * STEP) as u32;
            if f64::from(few) < LEAST_SHARE * f64::from(stated) {
                let why = "the jobs waited longer than they would on far fewer nodes, so not for nodes";
                return Err(Untested::Because(why.into()));
            }
        }
        for _ in 0..BISECTIONS {
            let middle = few.midpoint(many);
            if figure(self.replay(middle)?) > wanted { few = middle } else { many = middle }
        }
        // Between two sizes, waits fall by about the same factor with each node.
        let logarithm = |seconds: f64| libm::log(seconds.min(1e10) + 1.0);
        let longer = logarithm(figure(self.replay(few)?));
        let shorter = logarithm(figure(self.replay(many)?));
        let part = (longer - logarithm(wanted)) / (longer - shorter).max(1e-9);
        Ok((f64::from(few) + part.clamp(0.0, 1.0) * f64::from(many - few)) / f64::from(stated))
    }
}
