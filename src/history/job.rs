//! One job of a history. It is 72 bytes, so that ten million fit in memory.

use super::rows::Skip;
use crate::base::random::digest;

/// How far a job had come when the history was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    /// Cancelled before it held anything.
    Withdrawn,
    /// On its nodes, not yet ready.
    Starting,
    Running,
    Completed,
    Cancelled,
    Failed,
    /// Ended by the cluster, through a lost node, or to be run again.
    Interrupted,
    Preempted,
}

impl State {
    /// The state that a log's word stands for. Slurm's two-letter codes count too.
    pub(super) fn named(text: &str) -> Option<Self> {
        let word = text.split([' ', '+']).next().unwrap_or_default();
        let words: [(Self, &[&str]); 9] = [
            (Self::Completed, &["completed", "succeeded", "success", "pass", "done", "finished", "cd"]),
            (Self::Failed, &["failed", "timeout", "out_of_memory", "deadline", "error", "f", "to", "oom", "dl"]),
            (Self::Cancelled, &["cancelled", "canceled", "killed", "revoked", "ca", "rv"]),
            (Self::Running, &["running", "serving", "suspended", "unfinished", "r", "s"]),
            (Self::Waiting, &["pending", "queued", "waiting", "pd"]),
            (Self::Interrupted, &["node_fail", "boot_fail", "requeued", "nf", "bf", "rq"]),
            (Self::Preempted, &["preempted", "resizing", "pr", "rs"]),
            (Self::Completed, &["completed_successfully"]),
            (Self::Failed, &["completed_failed", "completed_walltime_reached", "completed_killed", "rejected"]),
        ];
        words.iter().find(|(_, names)| names.iter().any(|name| word.eq_ignore_ascii_case(name))).map(|pair| pair.0)
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Waiting | Self::Starting | Self::Running)
    }

    pub fn got_nodes(self) -> bool {
        !matches!(self, Self::Waiting | Self::Withdrawn)
    }
}

/// What a whole job asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// 0 where the history does not say how the job was spread over nodes.
    pub pods: u32,
    pub cpu_milli: u32,
    pub gpu_milli: u32,
    pub memory_bytes: f32,
}

impl Size {
    pub(super) fn new(pods: f64, cpus: f64, memory_bytes: f64, gpus: f64) -> Result<Self, Skip> {
        if [pods, cpus, gpus, memory_bytes / 1e12].iter().any(|amount| !(0.0..=4e6).contains(amount)) {
            return Err(Skip::bad("a size that is negative or beyond any cluster", ""));
        }
        let milli = |amount: f64| (amount * 1000.0).round() as u32;
        // Rounded down, so that a job that filled a node still fits it.
        let near = memory_bytes as f32;
        let memory_bytes = if f64::from(near) > memory_bytes { near.next_down() } else { near };
        Ok(Self { pods: pods.ceil() as u32, cpu_milli: milli(cpus), gpu_milli: milli(gpus), memory_bytes })
    }

    /// CPUs, bytes of memory and GPUs.
    pub fn amounts(self) -> [f64; 3] {
        [f64::from(self.cpu_milli) / 1000.0, self.memory_bytes.into(), f64::from(self.gpu_milli) / 1000.0]
    }

    pub fn is_known(self) -> bool {
        self.amounts() != [0.0; 3]
    }

    /// Its pods: as recorded, or else the fewest that fit a node with these [`Self::amounts`].
    pub fn pods_on(self, node: [f64; 3]) -> u32 {
        if self.pods > 0 {
            return self.pods;
        }
        let needs = self.amounts().into_iter().zip(node).filter(|pair| pair.1 > 0.0);
        let fewest = needs.map(|(amount, room)| (amount / room).ceil() as u32).max().unwrap_or(1).max(1);
        // Equal pods are likelier than unequal ones, and a GPU cannot be split between pods.
        let gpus = self.gpu_milli.div_ceil(1000);
        (fewest..=gpus.min(2 * fewest)).find(|&pods| gpus.is_multiple_of(pods)).unwrap_or(fewest)
    }
}

/// Times are seconds, and NaN where the history does not say. The phase that a job was still in when the history
/// was written has its length so far.
#[derive(Clone, Copy, Debug)]
pub struct LoggedJob {
    /// A digest of its id, or 0 if it has none.
    pub id: u64,
    /// On the history's own clock.
    pub submitted: f64,
    /// Until it first had its nodes.
    pub wait: f64,
    /// From having its nodes to being ready, in the attempt that got there.
    pub startup: f32,
    /// From then on, over all its attempts.
    pub run: f64,
    /// The part of `run` that was spent in attempts before the last.
    pub lost: f32,
    /// Between first having its nodes and its end, the time that is neither `startup` nor `run`.
    pub between: f32,
    pub size: Size,
    /// An index into the history's `groups`.
    pub group: u32,
    /// How often it lost its nodes while running, other than by preemption.
    pub interruptions: u16,
    pub state: State,
    /// It was there before the history begins, so it is no arrival.
    pub inherited: bool,
    /// It was ended before it got ready, so its `startup` is how long that start had lasted.
    pub cut_off: bool,
}

/// The instants of a job's life, as far as a row gives them.
#[derive(Clone, Copy, Default)]
pub(super) struct Timestamps {
    pub submitted: Option<f64>,
    pub started: Option<f64>,
    pub ready: Option<f64>,
    pub ended: Option<f64>,
    /// The run time where it is recorded as such. It wins over the instants, which a change of clocks upsets.
    pub run: Option<f64>,
    pub state: Option<State>,
}

/// How far a start may lie before its submission and still be put down to clocks that differ or were set back.
const CLOCK_SLIP: f64 = 3600.0;

impl LoggedJob {
    pub(super) fn new(life: Timestamps, size: Size) -> Result<Self, Skip> {
        let Timestamps { started, ready, ended, .. } = life;
        let submitted = life.submitted.or(started).ok_or_else(|| Skip::bad("no time of submission or start", ""))?;
        let gap = |from: Option<f64>, to: Option<f64>| to.zip(from).map_or(f64::NAN, |(to, from)| to - from);
        let (wait, startup) = (gap(life.submitted, started), gap(started, ready));
        let run = life.run.unwrap_or_else(|| gap(ready.or(started), ended));
        if wait < -CLOCK_SLIP || startup < -CLOCK_SLIP || run < 0.0 {
            return Err(Skip::bad("times that run backwards", ""));
        }
        if wait > 1e10 || startup > 1e10 || run > 1e10 || submitted.abs() > 1e11 {
            return Err(Skip::bad("times that are centuries apart", ""));
        }
        let got_nodes = started.is_some() || ready.is_some() || life.run.is_some();
        let has_end = ended.is_some() || life.run.is_some();
        let state = match life.state {
            Some(state) if !got_nodes && state.has_ended() => State::Withdrawn,
            _ if !got_nodes && ended.is_some() => State::Withdrawn,
            _ if !got_nodes => State::Waiting,
            Some(state) if state.got_nodes() => state,
            _ if has_end => State::Completed,
            _ => State::Running,
        };
        let forwards = |span: f64| if span < 0.0 { 0.0 } else { span };
        let (wait, startup) = (forwards(wait), forwards(startup) as f32);
        Ok(Self {
            id: 0,
            submitted,
            wait,
            startup,
            run,
            lost: 0.0,
            between: 0.0,
            size,
            group: 0,
            interruptions: 0,
            state,
            inherited: false,
            cut_off: false,
        })
    }

    pub(super) fn with_id(self, id: &str) -> Self {
        Self { id: if id.is_empty() { 0 } else { digest(id.as_bytes()) }, ..self }
    }

    /// For a job that is known not to have got ready: unless it completed, all its time was one start.
    pub(super) fn without_getting_ready(self) -> Self {
        match self.state {
            State::Failed | State::Cancelled if self.run >= 0.0 => {
                Self { startup: self.run as f32, run: f64::NAN, cut_off: true, ..self }
            }
            _ => self,
        }
    }

    /// Whether its `startup` is that of a start which got there.
    pub fn is_timed(&self) -> bool {
        self.state != State::Starting && !self.cut_off
    }

    /// When it got its nodes.
    pub fn started(&self) -> f64 {
        self.submitted + self.wait.max(0.0)
    }

    /// How long it held its nodes, starts that were cut off apart.
    pub fn held(&self) -> f64 {
        f64::from(self.startup).max(0.0) + self.run.max(0.0)
    }

    /// The start of the time that it [`Self::held`] its nodes, with all attempts moved up to the last.
    pub fn held_from(&self) -> f64 {
        self.started() + f64::from(self.between)
    }

    pub fn held_until(&self) -> f64 {
        self.held_from() + self.held()
    }

    /// Gives the phase that the job is still in its length up to `end`.
    pub(super) fn observe_until(&mut self, end: f64) {
        let so_far = end - self.held_from() - f64::from(self.startup).max(0.0);
        match self.state {
            State::Waiting => self.wait = end - self.submitted,
            State::Starting if self.startup.is_nan() => self.startup = so_far as f32,
            State::Running if self.run.is_nan() => self.run = so_far,
            _ => {}
        }
    }
}
