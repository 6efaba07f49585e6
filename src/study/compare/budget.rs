//! Keeps the replications of a study within the limit on their memory.

use crate::base::limits::RESULT_BYTES;
use crate::base::text::grouped;
use crate::doc::Error;
use std::sync::Mutex;

/// Once the results so far take this part of the limit, they are a fair guide to the size of the rest.
const FAIR_SAMPLE: u64 = 16;

pub fn check(bytes: u64) -> Result<(), Error> {
    if bytes <= RESULT_BYTES.get() {
        return Ok(());
    }
    Err(Error::new(format!(
        "with this many variants, replications and workloads, the results take about {} MB: {}",
        grouped(bytes / 1_000_000),
        RESULT_BYTES.refusal()
    )))
}

/// Threads may share it.
pub struct Budget {
    runs: u64,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    runs: u64,
    bytes: u64,
}

impl Budget {
    pub fn of(runs: usize) -> Self {
        Self { runs: runs as u64, spent: Mutex::default() }
    }

    /// Counts one replication. It fails as soon as it is clear that all of them will not fit.
    pub fn charge(&self, bytes: usize) -> Result<(), Error> {
        let mut spent = self.spent.lock().expect("counting does not panic");
        spent.runs += 1;
        spent.bytes += bytes as u64;
        if spent.bytes < RESULT_BYTES.get() / FAIR_SAMPLE {
            Ok(())
        } else {
            check(spent.bytes / spent.runs * self.runs)
        }
    }
}
