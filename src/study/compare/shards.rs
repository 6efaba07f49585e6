//! A part of a run in a folder of its own, and the joining of such parts.

use super::budget;
use super::design::{Design, Task};
use super::released;
use crate::base::order::Arrange;
use crate::base::text::{counted, some_of};
use crate::doc::{Error, bytes};
use crate::report::{Folder, Journal, json_text};
use crate::stats::Replication;
use crate::study::runner::record::{Decoder, Encoder};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

const SHARD: &str = "shard.json";
/// The format of a shard's replications: 2 is that of [`Encoder`], and [`released`] reads those that give none.
const FORMAT: u32 = 2;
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

/// `shard.json`.
#[derive(Serialize, Deserialize)]
pub struct ShardLabel {
    format: Option<u32>,
    /// The release that ran it.
    version: String,
    /// A digest of all that decides the result, the release too.
    pub study: String,
    shard: Shard,
    pub design: Design,
}

impl ShardLabel {
    pub fn new(study: String, shard: Shard, design: Design) -> Self {
        Self { format: Some(FORMAT), version: env!("CARGO_PKG_VERSION").into(), study, shard, design }
    }

    /// Completes a shard's folder. The journal is put in order, so that its bytes do not tell how the run went.
    pub fn store(&self, folder: &mut Folder, replications: &[Replication]) -> Result<(), Error> {
        let mut encoder = Encoder::default();
        let runs = self.shard.tasks(&self.design).zip(replications);
        Journal::replace(folder, runs.flat_map(|(task, run)| encoder.encode(task.id(), Some(run))))?;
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
            label if label.format.is_some_and(|format| format != FORMAT) => {
                refuse(&format!("was written by requeue-sim {} in a later format; upgrade to merge it", label.version))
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
    shards.arrange_by_key(|shard| shard.1.shard.index);
    check_set(&shards)?;
    // A replication takes about as much room in memory as on disk.
    let sizes = folders.iter().filter_map(|folder| folder.join(Journal::NAME).metadata().ok());
    budget::check(sizes.map(|file| file.len()).sum())?;
    let parts = Error::all(shards.iter().map(|(folder, label)| read_replications(folder, label)))?;
    // Tasks were dealt out to the shards in turn.
    let mut parts: Vec<_> = parts.into_iter().map(Vec::into_iter).collect();
    let replications = (0..parts.len()).cycle().map_while(|shard| parts[shard].next()).collect();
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
            format!("is a shard of another study than {home}: {}", difference(label, meant))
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

fn difference(a: &ShardLabel, b: &ShardLabel) -> String {
    let [first, second] = [a, b].map(|label| &label.design.variants[0]);
    if a.version != b.version || a.format != b.format {
        "another release ran it".into()
    } else if first.seed != second.seed {
        format!("its seed is {}, not {}", first.seed, second.seed)
    } else if first.replications != second.replications {
        format!("it has {}, not {}", counted(first.replications as usize, "replication"), second.replications)
    } else {
        "its scenario, input files or flags differ".into()
    }
}

/// In the order of the shard's tasks.
fn read_replications(folder: &Path, label: &ShardLabel) -> Result<Vec<Replication>, Error> {
    let path = folder.join(Journal::NAME);
    let mut found = FxHashMap::default();
    if label.format.is_none() {
        let metrics = released::metrics();
        Journal::read(&path, |record| {
            found.extend(released::decode(record, &metrics, &label.design).map(|(task, run)| (task.id(), Some(run))));
        })?;
    } else {
        let mut decoder = Decoder::default();
        let mut failure = None;
        Journal::read(&path, |record| match decoder.decode(record) {
            Ok(run) => found.extend(run),
            Err(why) => failure = failure.take().or(Some(why)),
        })?;
        failure.map_or(Ok(()), |why| Err(Error::at(path.display(), 0, why)))?;
    }
    let lacking = || {
        let message = format!("shard {} lacks replications; run its command again", label.shard);
        Error::at(folder.display(), 0, message)
    };
    label.shard.tasks(&label.design).map(|task| found.remove(&task.id()).flatten().ok_or_else(lacking)).collect()
}
