//! When each workload's next job comes.

use crate::base::logarithm::ln;
use crate::base::random::{Key, Stream};
use crate::base::time::{self, DAY, HOUR, NEVER, Time};
use crate::cluster::Origin;
use crate::engine::{Heap, Timer};
use crate::model::{Arrivals, Life, Model, Pieces, Replay, Replayed};

/// Jobs are drawn this many at a time, which lets the processor work on several draws at once.
const BATCH: usize = 16;

/// One workload's place in its arrivals.
struct Feed {
    key: Key,
    /// The same for all workloads.
    shared_key: Key,
    stream: Stream,
    first_class: u32,
    /// Jobs so far.
    count: u64,
    time: Time,
    /// More jobs come at the same instant.
    repeats: u64,
    /// In a history: the next job, the end of the part being replayed, and the simulated week or day after that part.
    cursor: usize,
    end: usize,
    piece: u64,
    /// The jobs of the run-in that are yet to come, the next one last.
    earlier: Vec<Arrival>,
    /// The next few jobs, each with its time on the run's clock, the next one last.
    ahead: Vec<(Time, NewJob)>,
}

/// A job that is about to be submitted.
#[derive(Clone, Copy)]
struct Arrival {
    time: Time,
    number: u64,
    /// Its place in the history that is replayed, if there is one.
    recorded: usize,
}

impl Feed {
    fn new(key: Key, shared_key: Key, first_class: u32) -> Self {
        let stream = key.named("arrivals").stream();
        Self {
            key,
            shared_key,
            stream,
            first_class,
            count: 0,
            time: 0,
            repeats: 0,
            cursor: 0,
            end: 0,
            piece: 0,
            earlier: Vec::new(),
            ahead: Vec::new(),
        }
    }

    fn next_arrival(&self) -> Arrival {
        Arrival { time: self.time, number: self.count, recorded: self.cursor.saturating_sub(1) }
    }

    /// The arrivals of a run-in, the latest first. They are drawn backwards from time 0, so that variants whose run-ins
    /// differ in length share the latest of them. A history is drawn forwards, from whole weeks before.
    fn run_in(mut self, arrivals: &Arrivals, length: Time) -> Vec<Arrival> {
        let mut mirrored = arrivals.clone();
        if let Arrivals::Poisson { swing, .. } = &mut mirrored {
            swing.reverse();
        }
        let forwards = matches!(arrivals, Arrivals::Replay(_));
        let span = if forwards { length.next_multiple_of(7 * DAY) } else { length };
        let mut found = Vec::new();
        loop {
            self.advance(&mirrored, span);
            if self.time > span {
                break;
            }
            let before_zero = if forwards { span - self.time } else { self.time };
            if (1..=length).contains(&before_zero) {
                found.push(Arrival { time: length - before_zero, ..self.next_arrival() });
            }
            self.count += 1;
        }
        if forwards {
            found.reverse();
        }
        found
    }

    /// When its next job comes, on the run's clock.
    #[inline(always)]
    fn plan(&mut self, workload: usize, model: &Model) -> Time {
        if self.ahead.is_empty() {
            self.draw_ahead(&model.lives[workload], model);
        }
        self.ahead.last().map_or(NEVER, |next| next.0)
    }

    #[inline(never)]
    fn draw_ahead(&mut self, life: &Life, model: &Model) {
        let (origin, key) = if self.earlier.is_empty() {
            (Origin::Arrival, self.key)
        } else {
            (Origin::RunIn, self.key.named("run-in"))
        };
        let history = match &life.arrivals {
            Arrivals::Replay(replay) if origin == Origin::RunIn && replay.pieces.is_none() => &replay.inherited[..],
            Arrivals::Replay(replay) => &replay.jobs,
            _ => &[],
        };
        let (mut ahead, first_class) = (std::mem::take(&mut self.ahead), self.first_class);
        let job = |Arrival { time, number, recorded }| {
            let (class, work) = history.get(recorded).map_or((0, NEVER), |job| (job.class, job.runtime));
            (time, NewJob { origin, class: first_class + class, number, key, work })
        };
        if origin == Origin::RunIn {
            ahead.extend(self.earlier.drain(self.earlier.len().saturating_sub(BATCH)..).map(job));
        } else {
            let last = model.end() - model.run_in;
            while ahead.len() < BATCH && self.time <= last {
                self.advance(&life.arrivals, last);
                ahead.push(job(Arrival { time: self.time.saturating_add(model.run_in), ..self.next_arrival() }));
                self.count += 1;
            }
            ahead.reverse();
        }
        for (_, job) in &mut ahead {
            job.key = key.with(job.number);
            job.work = drawn_work(life, job.key).unwrap_or(job.work);
        }
        self.ahead = ahead;
    }

    /// Moves on to the next job.
    #[inline(always)]
    fn advance(&mut self, arrivals: &Arrivals, last: Time) {
        if self.repeats > 0 {
            self.repeats -= 1;
            return;
        }
        self.time = match arrivals {
            Arrivals::Poisson { per_hour, swing, burst } => {
                let gap = -ln(self.stream.unit()) * (burst * 3600.0 / per_hour);
                if *burst > 1.0 {
                    self.repeats = (libm::log(self.stream.unit()) / libm::log(1.0 - 1.0 / burst)) as u64;
                }
                if swing.is_empty() {
                    self.time.saturating_add(time::from_seconds(gap))
                } else {
                    swung(self.time, gap, swing)
                }
            }
            Arrivals::Every(gap) => gap.saturating_mul(self.count),
            Arrivals::At(times) => times.get(self.count as usize).copied().unwrap_or(NEVER),
            Arrivals::Replay(replay) => self.next_replayed(replay, last),
        };
    }

    #[inline(never)]
    fn next_replayed(&mut self, replay: &Replay, last: Time) -> Time {
        loop {
            while self.cursor == self.end {
                (self.cursor, self.end) = match replay.pieces {
                    None if self.piece == 0 => (0, replay.jobs.len()),
                    Some(pieces) if self.piece * pieces.length <= last => self.draw_piece(replay, pieces),
                    _ => return NEVER,
                };
                self.piece += 1;
            }
            let at = replay.jobs[self.cursor].at;
            self.cursor += 1;
            if let Some(more) = ((replay.scale + self.stream.unit()) as u64).checked_sub(1) {
                self.repeats = more;
                return replay.pieces.map_or(at, |pieces| (self.piece - 1) * pieces.length + at % pieces.length);
            }
        }
    }

    /// The jobs of one week or day of the history. A day is of the same day of the week, if there are two of each.
    fn draw_piece(&self, replay: &Replay, Pieces { length, count }: Pieces) -> (usize, usize) {
        let (first, step) = if length == DAY && count >= 14 { (self.piece % 7, 7) } else { (0, 1) };
        let key = self.shared_key.with(replay.source).with(self.piece);
        let piece = first + step * key.below((count - first).div_ceil(step));
        let start = |piece: u64| replay.jobs.partition_point(|job| job.at < piece * length);
        (start(piece), start(piece + 1))
    }
}

/// The jobs that a history begins with, the latest first.
fn inherited(replay: &Replay, run_in: Time) -> Vec<Arrival> {
    let arrival =
        |(recorded, job): (usize, &Replayed)| Arrival { time: run_in - job.at, number: recorded as u64, recorded };
    replay.inherited.iter().enumerate().rev().map(arrival).collect()
}

/// When `gap` seconds at the mean rate have passed since `from`, with each hour of the week at its own rate.
#[inline(never)]
fn swung(mut from: Time, mut gap: f64, swing: &[f64]) -> Time {
    let week = 3600.0 * swing.len() as f64;
    from = from.saturating_add(time::from_seconds((gap / week).floor() * week));
    gap %= week;
    while from < NEVER - HOUR {
        let (weight, hour_end) = (swing[(from / HOUR) as usize % swing.len()], from - from % HOUR + HOUR);
        let worth = weight * time::seconds(hour_end - from);
        if gap < worth {
            return from + time::from_seconds(gap / weight);
        }
        (from, gap) = (hour_end, gap - worth);
    }
    NEVER
}

/// A job that is about to be made.
#[derive(Clone, Copy)]
pub struct NewJob {
    pub origin: Origin,
    pub class: u32,
    /// Among its workload's jobs of the same origin.
    pub number: u64,
    pub key: Key,
    pub work: Time,
}

/// The key from which the keys of a workload's jobs are made.
pub fn workload_key(model: &Model, replication: Key, workload: usize) -> Key {
    replication.named("workloads").named(&model.workloads[workload])
}

/// The work of the job with this key, if its workload has a `runtime`.
#[inline(always)]
pub fn drawn_work(life: &Life, job: Key) -> Option<Time> {
    Some(life.runtime.as_ref()?.draw(job.named("runtime")).min(NEVER - 1))
}

/// The arrivals of all workloads.
pub struct Feeds<'s> {
    model: &'s Model,
    feeds: Vec<Feed>,
    /// Each workload's next arrival. They are kept apart from other timers, so that they need not climb the large heap.
    next: Heap,
    next_time: Time,
}

impl<'s> Feeds<'s> {
    pub fn new(model: &'s Model, replication: Key) -> Self {
        let mut all = Self { model, feeds: Vec::new(), next: Heap::default(), next_time: NEVER };
        for (workload, life) in model.lives.iter().enumerate() {
            let (key, first_class) =
                (workload_key(model, replication, workload), model.classes_of(workload).start as u32);
            let shared_key = replication.named("pieces");
            let mut feed = Feed::new(key, shared_key, first_class);
            if model.run_in > 0 && life.is_open_ended() {
                let earlier = Feed::new(key.named("run-in"), shared_key.named("run-in"), first_class);
                feed.earlier = earlier.run_in(&life.arrivals, model.run_in);
            } else if let Arrivals::Replay(replay) = &life.arrivals {
                feed.earlier = inherited(replay, model.run_in);
            }
            all.next.push(Timer::new(feed.plan(workload, model), 0, 0, workload as u32));
            all.feeds.push(feed);
        }
        all.next_time = all.next.first().map_or(NEVER, Timer::time);
        all
    }

    #[inline(always)]
    pub fn next_time(&self) -> Time {
        self.next_time
    }

    /// The next job, if it arrives at `now`.
    #[inline(always)]
    pub fn pop_at(&mut self, now: Time) -> Option<NewJob> {
        if self.next_time != now {
            return None;
        }
        let workload = self.next.first()?.subject();
        let feed = &mut self.feeds[workload as usize];
        let (_, job) = feed.ahead.pop()?;
        self.next.replace_first(Timer::new(feed.plan(workload as usize, self.model), 0, 0, workload));
        self.next_time = self.next.first().map_or(NEVER, Timer::time);
        Some(job)
    }
}
