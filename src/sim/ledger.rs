//! The figures of the jobs of one workload and size, and how each step of a job's life counts in them.

use crate::api::Cause;
use crate::base::time::{NEVER, Time};
use crate::cluster::{Job, Phase};
use crate::stats::Tally;

/// Sums that add up from workloads to the cluster. Times are in nanoseconds.
#[derive(Clone, Copy)]
pub enum Sum {
    Submitted,
    Completed,
    Failed,
    Unfinished,
    NeverReady,
    Requeues,
    FalseRequeues,
    Restarts,
    Preemptions,
    OomKills,
    PodsScheduled,
    /// Amount times time, over the measured time.
    CpuHeld,
    MemoryHeld,
    GpuHeld,
    GpuKept,
    /// The time of measured jobs in each [`Phase`], from this one on.
    Phases,
}

/// The figures of some jobs.
#[derive(Clone, Default)]
pub struct Ledger {
    pub sums: [f64; Sum::Phases as usize + Phase::Ended as usize + 1],
    /// How many jobs are in each [`Phase`] now.
    pub in_phase: [i64; Phase::Ended as usize + 1],
    /// The backlog, summed over the samples of each quarter of the measured time.
    pub backlogs: [f64; 4],
    pub wait: Tally,
    pub time_to_ready: Tally,
    pub turnaround: Tally,
}

impl Ledger {
    pub fn sum<'l>(ledgers: impl IntoIterator<Item = &'l Self>) -> Self {
        let mut total = Self::default();
        for ledger in ledgers {
            total.sums.iter_mut().zip(ledger.sums).for_each(|(total, sum)| *total += sum);
            total.backlogs.iter_mut().zip(ledger.backlogs).for_each(|(total, sum)| *total += sum);
            total.wait.merge(&ledger.wait);
            total.time_to_ready.merge(&ledger.time_to_ready);
            total.turnaround.merge(&ledger.turnaround);
        }
        total
    }

    /// The jobs that wait for a dispatch or for nodes now.
    pub fn backlog(&self) -> i64 {
        [Phase::Queued, Phase::Scheduling, Phase::Requeued].map(|phase| self.in_phase[phase as usize]).iter().sum()
    }

    #[inline(always)]
    pub fn add(&mut self, sum: Sum, amount: f64) {
        self.sums[sum as usize] += amount;
    }

    /// Counts something of a job, if the job is measured.
    #[inline(always)]
    pub fn count(&mut self, job: &Job, sum: Sum) {
        if job.measured {
            self.add(sum, 1.0);
        }
    }

    /// The job is about to leave its phase for the `next`.
    #[inline(always)]
    pub fn leave_phase(&mut self, job: &Job, next: Phase, now: Time) {
        self.in_phase[job.phase as usize] -= 1;
        self.in_phase[next as usize] += 1;
        if now != job.since && job.measured {
            self.sums[Sum::Phases as usize + job.phase as usize] += (now - job.since) as i64 as f64;
        }
    }

    pub fn requeued(&mut self, job: &Job, cause: Cause, needless: bool) {
        self.count(job, Sum::Requeues);
        if needless {
            self.count(job, Sum::FalseRequeues);
        }
        if cause.plain() == Cause::Preempted && job.measured {
            self.add(Sum::Preemptions, job.bound.into());
        }
    }

    /// `gpus` are those whose work is booked for the job as a whole.
    #[inline(always)]
    pub fn ended(&mut self, job: &Job, gpus: f64, completed: bool, now: Time) {
        let is_service = job.work == NEVER;
        self.count(job, if completed { Sum::Completed } else { Sum::Failed });
        if gpus > 0.0 && (completed || is_service) {
            self.add(Sum::GpuKept, gpus * job.kept as f64);
        }
        match completed {
            true if job.measured && !is_service => self.turnaround.add(now - job.submitted),
            true => {}
            false => self.fell_short(job),
        }
    }

    pub fn outlived(&mut self, job: &Job, gpus: f64) {
        self.add(Sum::GpuKept, gpus * job.kept as f64);
        if job.work != NEVER {
            self.count(job, Sum::Unfinished);
        }
        self.fell_short(job);
    }

    /// Counts the time to each milestone that the job has not reached as infinite.
    fn fell_short(&mut self, job: &Job) {
        let Self { wait, time_to_ready, turnaround, .. } = self;
        let milestones = [(wait, job.was_bound), (time_to_ready, job.was_ready), (turnaround, job.work == NEVER)];
        for (tally, reached) in milestones {
            if job.measured && !reached {
                tally.add_never();
            }
        }
        if !job.was_ready {
            self.count(job, Sum::NeverReady);
        }
    }
}
