//! Replications of a search or a packing, saved as they complete. A study that is run again takes the same steps,
//! finds those replications here, and so ends with the same bytes.

use crate::base::random::digest;
use crate::doc::Error;
use crate::report::{Folder, Journal};
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// The default one saves nothing.
#[derive(Default)]
pub struct Memo {
    found: FxHashMap<u64, Vec<f64>>,
    journal: Option<Mutex<Journal>>,
}

impl Memo {
    /// A record is the digest of a replication's name and then its numbers, all little-endian.
    pub fn open(folder: &mut Folder) -> Result<Self, Error> {
        let mut found = FxHashMap::default();
        let journal = Journal::open(folder, |record| {
            if let [name, numbers @ ..] = record.as_chunks().0 {
                found.insert(u64::from_le_bytes(*name), numbers.iter().copied().map(f64::from_le_bytes).collect());
            }
        })?;
        Ok(Self { found, journal: Some(Mutex::new(journal)) })
    }

    /// How many an earlier run saved.
    pub fn count(&self) -> usize {
        self.found.len()
    }

    pub fn recall(&self, name: &str) -> Option<&[f64]> {
        self.found.get(&digest(name.as_bytes())).map(Vec::as_slice)
    }

    pub fn keep(&self, name: &str, numbers: impl Iterator<Item = f64>) {
        let Some(journal) = &self.journal else { return };
        let words = std::iter::once(digest(name.as_bytes())).chain(numbers.map(f64::to_bits));
        let record: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        // On a full disk the study goes on unsaved: its answer is still printed, and writing the folder reports it.
        let _ = journal.lock().expect("appending does not panic").append(&record);
    }
}
