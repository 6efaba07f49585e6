//! Replications on disk: saved as they complete so that a run can go on, and kept by a shard so that it can merge.

use super::design::{Design, Task};
use super::replicate::Replication;
use crate::base::text::{counted, some_of};
use crate::doc::{Error, bytes};
use crate::report::{Folder, Journal, json_text};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Mutex;

const SHARD: &str = "shard.json";
pub const SCENARIO: &str = "scenario.yaml";

/// Every `count`-th task, from the `index`-th on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn tasks(self, design: &Design) -> impl Iterator<Item = Task> {
        design.tasks().skip(self.index as usize).step_by(self.count.max(1) as usize)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("write I/N with I from 0 to N-1, such as 0/4".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// The journal of a result folder, which threads may share.
pub struct Saved(Mutex<Journal>);

impl Saved {
    /// Also gives what an earlier run of this study saved.
    pub fn open(folder: &mut Folder, design: &Design) -> Result<(Self, BTreeMap<Task, Replication>), Error> {
        let mut found = BTreeMap::new();
        let journal = Journal::open(folder, |record| keep(record, design, &mut found))?;
        Ok((Self(Mutex::new(journal)), found))
    }

    pub fn add(&self, replication: &Replication) -> Result<(), Error> {
        let record = replication.encode();
        self.0.lock().expect("appending does not panic").append(&record)
    }
}

fn keep(record: &[u8], design: &Design, found: &mut BTreeMap<Task, Replication>) {
    found.extend(Replication::decode(record, design).map(|replication| (replication.task, replication)));
}

/// `shard.json`.
#[derive(Serialize, Deserialize)]
pub struct ShardLabel {
    /// The release that ran it. Another may measure other things, or the same things otherwise.
    version: String,
    pub study: String,
    shard: Shard,
    pub design: Design,
}

impl ShardLabel {
    pub fn new(study: String, shard: Shard, design: Design) -> Self {
        Self { version: env!("CARGO_PKG_VERSION").into(), study, shard, design }
    }

    /// Completes a shard's folder. The journal is put in order, so that its bytes do not tell how the run went.
    pub fn store(&self, folder: &mut Folder, replications: &[Replication]) -> Result<(), Error> {
        let records: Vec<_> = replications.iter().map(|replication| Journal::record(&replication.encode())).collect();
        folder.write(Journal::NAME, &records.concat())?;
        folder.write(SHARD, json_text(&json!(self)).as_bytes())
    }

    fn read(folder: &Path) -> Result<Self, Error> {
        let refuse = |message: &str| Err(Error::at(folder.display(), 0, message));
        Folder::check(folder)?;
        match (folder.join(SHARD).exists(), folder.join(Journal::NAME).exists()) {
            (false, true) => {
                return refuse("is unfinished; run its command again, which goes on from where it stopped");
            }
            (false, false) => return refuse("is not a shard; `run --shard I/N --out DIR` writes one"),
            _ => {}
        }
        match Folder::read_json::<Self>(&folder.join(SHARD))? {
            label if label.version != env!("CARGO_PKG_VERSION") => {
                refuse(&format!("was run by requeue-sim {}; merge it with that version", label.version))
            }
            label if label.shard.index >= label.shard.count || !label.design.is_sound() => refuse("is damaged"),
            label => Ok(label),
        }
    }
}

/// A whole run, joined from its shards.
pub struct Merged {
    pub label: ShardLabel,
    pub scenario: String,
    pub replications: Vec<Replication>,
}

pub fn merge(folders: &[PathBuf]) -> Result<Merged, Error> {
    let labels = Error::all(folders.iter().map(|folder| ShardLabel::read(folder)))?;
    let mut shards: Vec<(&Path, ShardLabel)> = folders.iter().map(PathBuf::as_path).zip(labels).collect();
    shards.sort_by_key(|shard| shard.1.shard.index);
    check_set(&shards)?;
    let parts = Error::all(shards.iter().map(|(folder, label)| read_replications(folder, label)))?;
    let mut replications: Vec<Replication> = parts.into_iter().flatten().collect();
    replications.sort_by_key(|replication| replication.task);
    let (folder, label) = shards.swap_remove(0);
    Ok(Merged { label, scenario: bytes::read_text(&folder.join(SCENARIO))?, replications })
}

/// Names each foreign, doubled and missing shard. The study that most of the folders hold is taken to be meant.
fn check_set(shards: &[(&Path, ShardLabel)]) -> Result<(), Error> {
    let alike = |a: &ShardLabel, b: &ShardLabel| a.study == b.study && a.shard.count == b.shard.count;
    let support = |label| shards.iter().filter(|other| alike(label, &other.1)).count();
    let (home, meant) = shards.iter().rev().max_by_key(|shard| support(&shard.1)).ok_or(Error::new("name a shard"))?;
    let (mut seen, mut problems, home) = (BTreeMap::new(), Vec::new(), home.display());
    for (folder, label) in shards {
        let shard = label.shard;
        let fault = if label.study != meant.study {
            format!("is a shard of another study than {home}: {}", difference(&label.design, &meant.design))
        } else if shard.count != meant.shard.count {
            format!("is shard {shard}, but {home} is one of {}", meant.shard.count)
        } else if let Some(first) = seen.insert(shard.index, folder) {
            format!("shard {shard} is given twice, here and in {}", first.display())
        } else {
            continue;
        };
        problems.extend(Error::at(folder.display(), 0, fault).problems);
    }
    let (count, absent) = (meant.shard.count, meant.shard.count as usize - seen.len());
    if absent > 0 {
        let missing = (0..count).filter(|index| !seen.contains_key(index)).map(|index| format!("{index}/{count}"));
        let names = some_of(&missing.take(1000).collect::<Vec<_>>(), 20);
        problems.extend(Error::new(format!("{} missing: {names}", counted(absent, "shard"))).problems);
    }
    Error::unless_empty(problems)
}

fn difference(a: &Design, b: &Design) -> String {
    let (first, second) = (&a.variants[0], &b.variants[0]);
    if first.seed != second.seed {
        format!("its seed is {}, not {}", first.seed, second.seed)
    } else if first.replications != second.replications {
        format!("it has {}, not {}", counted(first.replications as usize, "replication"), second.replications)
    } else {
        "its scenario, input files or flags differ".into()
    }
}

fn read_replications(folder: &Path, label: &ShardLabel) -> Result<Vec<Replication>, Error> {
    let mut found = BTreeMap::new();
    Journal::read(&folder.join(Journal::NAME), |record| keep(record, &label.design, &mut found))?;
    if !label.shard.tasks(&label.design).eq(found.keys().copied()) {
        let message = format!("shard {} lacks replications; run its command again", label.shard);
        return Err(Error::at(folder.display(), 0, message));
    }
    Ok(found.into_values().collect())
}
