//! How many replications run at once.

use crate::doc::Error;

/// Runs `work` with rayon held to this many threads; `None` is one for each core.
pub fn on_threads<T: Send>(threads: Option<usize>, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    let Some(threads) = threads else { return Ok(work()) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    Ok(pool.map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")))?.install(work))
}
