//! A file of records that is appended to as work completes, and read back up to where a kill or a full disk cut it.
//!
//! A record is its length (4 bytes), its content, and a digest of the content (8 bytes), all little-endian.

use super::folder::{Folder, unwritable};
use crate::base::random::digest;
use crate::doc::Error;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

pub struct Journal {
    file: File,
    path: PathBuf,
    /// Why nothing more can be appended: it would follow a torn record.
    failure: Option<Error>,
}

impl Journal {
    pub const NAME: &str = "replications.bin";

    /// Opens or starts the journal, and hands each whole record to `found`.
    pub fn open(folder: &mut Folder, found: impl FnMut(&[u8])) -> Result<Self, Error> {
        let path = folder.reserve(Self::NAME)?;
        if path.is_symlink() {
            let _ = std::fs::remove_file(&path);
        }
        let refuse = |error| unwritable(&path, &error);
        let file = File::options().create(true).read(true).append(true).open(&path).map_err(refuse)?;
        split(&file, found).and_then(|whole| file.set_len(whole)).map_err(refuse)?;
        Ok(Self { file, path, failure: None })
    }

    /// Hands each whole record of a journal to `found`, and changes nothing.
    pub fn read(path: &Path, found: impl FnMut(&[u8])) -> Result<(), Error> {
        let read = File::open(path).and_then(|file| split(&file, found));
        read.map(drop).map_err(|error| Error::unreadable(path.display(), error))
    }

    pub fn append(&mut self, content: &[u8]) -> Result<(), Error> {
        if self.failure.is_none() {
            self.failure =
                self.file.write_all(&Self::record(content)).err().map(|error| unwritable(&self.path, &error));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Removes the journal from a folder whose result is written.
    pub fn discard(folder: &mut Folder) -> Result<(), Error> {
        folder.remove(|name| name == Self::NAME)
    }

    /// Replaces the journal of a folder with these records, at one stroke.
    pub fn replace(folder: &mut Folder, mut contents: impl Iterator<Item = Vec<u8>>) -> Result<(), Error> {
        let path = folder.path().join(Self::NAME);
        folder.write_with(Self::NAME, |file| {
            let written = contents.try_for_each(|content| file.write_all(&Self::record(&content)));
            written.map_err(|error| unwritable(&path, &error))
        })
    }

    fn record(content: &[u8]) -> Vec<u8> {
        [&(content.len() as u32).to_le_bytes(), content, &digest(content).to_le_bytes()].concat()
    }
}

/// Returns the length of the whole records at the start.
fn split(file: &File, mut found: impl FnMut(&[u8])) -> io::Result<u64> {
    let mut reader = BufReader::new(file);
    // Fewer bytes at the end of the file.
    let mut next = |count: u64| {
        let mut bytes = Vec::new();
        reader.by_ref().take(count).read_to_end(&mut bytes).map(|_| bytes)
    };
    let mut whole = 0;
    while let Ok(length) = next(4)?.try_into().map(u32::from_le_bytes) {
        let content = next(length.into())?;
        if next(8)? != digest(&content).to_le_bytes() {
            break;
        }
        found(&content);
        whole += 4 + u64::from(length) + 8;
    }
    Ok(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_at_any_byte_loses_only_the_torn_record() {
        let whole = [Journal::record(b"first"), Journal::record(b"second")].concat();
        let root = tempfile::tempdir().unwrap();
        let mut folder = Folder::claim(root.path(), "study", false).unwrap();
        for cut in 0..=whole.len() {
            folder.write(Journal::NAME, &whole[..cut]).unwrap();
            Journal::open(&mut folder, |_| ()).unwrap().append(b"third").unwrap();
            let mut found = Vec::new();
            Journal::read(&root.path().join(Journal::NAME), |record| found.push(record.to_vec())).unwrap();
            let kept = usize::from(cut >= 17) + usize::from(cut == whole.len());
            assert_eq!(found, [&[&b"first"[..], b"second"][..kept], &[b"third"]].concat(), "{cut}");
        }
    }
}
