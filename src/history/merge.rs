//! Several files of one cluster as one history.

use super::job::LoggedJob;
use super::log::{CensoredStart, History};
use super::retries;
use crate::base::order::Arrange;
use crate::base::random::digest;
use crate::base::text::span;
use crate::doc::Error;
use rustc_hash::FxHashMap;

/// A stretch between two files is a gap if it is longer than a day and than this share of the time that they cover.
const NOTABLE_GAP: f64 = 0.1;

impl History {
    /// The jobs of all files on one clock, each once. Its notes are only about the joining.
    pub fn merged(mut files: Vec<Self>) -> Result<Option<Self>, Error> {
        files.arrange_by(|a, b| a.end.total_cmp(&b.end));
        let is_alone = files.len() == 1;
        let mut files = files.into_iter();
        let Some(mut all) = files.next() else { return Ok(None) };
        all.notes.clear();
        if is_alone {
            return Ok(Some(all));
        }
        all.name_nameless_jobs();
        for mut next in files {
            if next.is_dated() != all.is_dated() {
                let (dated, undated) = if next.is_dated() { (&next.file, &all.file) } else { (&all.file, &next.file) };
                return Err(Error::at(
                    dated,
                    0,
                    format!("has dates and {undated} has none, so they cannot be lined up"),
                ));
            }
            all.note_gap(&next);
            next.name_nameless_jobs();
            all.absorb(next);
        }
        // What a later file inherited arrived while an earlier one was being written.
        let opening = all.window().map_or(f64::MAX, |(first, _)| first);
        let closing = all.window().map_or(f64::MIN, |(_, last)| last);
        all.jobs.iter_mut().for_each(|job| job.inherited &= job.submitted <= opening || job.submitted > closing);
        retries::join(&mut all);
        Ok(Some(all))
    }

    fn note_gap(&mut self, next: &Self) {
        let Some(((first, until), (from, last))) = self.window().zip(next.window()) else { return };
        let gap = from - until;
        if gap > (NOTABLE_GAP * (last - first - gap)).max(86_400.0) {
            let (gap, other) = (span(gap), &next.file);
            self.note(
                "histories-gap",
                format!("the {gap} until {other} begins count as idle; export them too, or give one file"),
            );
        }
    }

    /// A job without an id is known by what it is: the third of its size and group that came at its instant.
    fn name_nameless_jobs(&mut self) {
        let groups: Vec<u64> = self.groups.iter().map(|group| digest(group.name.as_bytes())).collect();
        let mut seen: FxHashMap<u64, u64> = FxHashMap::default();
        for job in self.jobs.iter_mut().filter(|job| job.id == 0) {
            let [cpus, memory, gpus] = job.size.amounts().map(f64::to_bits);
            let traits = [job.submitted.to_bits(), cpus, memory, gpus, groups[job.group as usize]];
            let likeness = digest(traits.map(u64::to_le_bytes).as_flattened());
            let count = seen.entry(likeness).or_default();
            *count += 1;
            job.id = likeness.wrapping_add(*count);
        }
    }

    fn absorb(&mut self, other: Self) {
        let first = self.jobs.len();
        self.other_requeues += other.other_requeues;
        self.cuts.extend(other.cuts.iter().map(|cut| CensoredStart { job: first + cut.job, ..*cut }));
        let numbers: Vec<u32> = other.groups.into_iter().map(|group| self.group_number(group)).collect();
        self.jobs.extend(other.jobs.iter().map(|job| LoggedJob { group: numbers[job.group as usize], ..*job }));
        self.end = self.end.max(other.end);
        self.machine_size = self.machine_size.or(other.machine_size);
    }
}
