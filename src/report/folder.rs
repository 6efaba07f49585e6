//! The folder that `--out` names: who may write it, and how its files are replaced.

use super::chart::Chart;
use super::page::Page;
use super::{Forms, TextPieces, png};
use crate::base::random::digest;
use crate::doc::Error;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

/// The version of the folder's layout and of its files.
const FORMAT: u32 = 1;
const LABEL: &str = "folder.json";
const PAGE: &str = "page.json";
const LOCK: &str = ".lock";
/// Each file is written here and then renamed. The lock makes one name enough, and a kill leaves at most this file.
const UNFINISHED: &str = ".unfinished";

#[derive(Serialize, Deserialize)]
struct Label {
    format: u32,
    /// A digest of all that decides the result.
    study: String,
    /// Every file that was written, or begun. No other is ever removed.
    files: BTreeSet<String>,
}

/// A result folder that this process alone may write, until it drops it or dies.
pub struct Folder {
    path: PathBuf,
    label: Label,
    /// The files that this process has written.
    fresh: BTreeSet<String>,
    /// By path, the widest permissions that a file may get.
    restricted: BTreeMap<PathBuf, Permissions>,
    _lock: File,
}

impl Folder {
    /// Takes a folder that is new, empty or holds the same `study`: any text that tells it from other studies.
    /// With `force` it takes any folder, and removes the files of the result that was there.
    pub fn claim(path: &Path, study: &str, force: bool) -> Result<Self, Error> {
        let study = format!("{:016x}", digest(study.as_bytes()));
        let admit = || match read_label(path) {
            _ if force => Ok(()),
            Ok(label) if label.study == study => Ok(()),
            Ok(_) => Err(refusal(path, "holds another study; name another folder, or replace it with --force")),
            Err(_) if is_vacant(path) => Ok(()),
            Err(_) => Err(refusal(path, "is not empty; name another folder, or write into it with --force")),
        };
        if path.exists() && !path.is_dir() {
            return Err(refusal(path, "is a file; --out needs a folder"));
        }
        // Once before the lock, to leave no lock file among someone's own files, and once under it.
        admit()?;
        fs::create_dir_all(path).map_err(|error| unwritable(path, &error))?;
        let _lock = lock(path)?;
        admit()?;
        let label = read_label(path).unwrap_or(Label { format: FORMAT, study: study.clone(), files: BTreeSet::new() });
        let mut folder = Self { path: path.into(), label, fresh: BTreeSet::new(), restricted: BTreeMap::new(), _lock };
        if folder.label.study != study {
            folder.remove(|_| true)?;
            folder.label.study = study;
        }
        folder.write_label()?;
        Ok(folder)
    }

    /// Takes a folder that holds a result, to draw it again.
    pub fn open(path: &Path) -> Result<Self, Error> {
        read_label(path)?;
        let _lock = lock(path)?;
        Ok(Self {
            path: path.into(),
            label: read_label(path)?,
            fresh: BTreeSet::new(),
            restricted: BTreeMap::new(),
            _lock,
        })
    }

    /// Refuses a path that is not a result folder in a format that this version reads.
    pub fn check(path: &Path) -> Result<(), Error> {
        read_label(path).map(drop)
    }

    /// Whether `file` is one of those that were written into the result folder at `path`.
    pub fn wrote(path: &Path, file: &Path) -> bool {
        let names = read_label(path).map(|label| label.files).unwrap_or_default();
        let file = file.canonicalize().ok();
        file.is_some() && names.iter().any(|name| path.join(name).canonicalize().ok() == file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Once the file `name` is written, nobody will be able to read it whom `permissions` would not let.
    pub fn restrict(&mut self, name: &str, permissions: Permissions) {
        self.restricted.insert(self.path.join(name), permissions);
    }

    fn holds(&self, name: &str) -> bool {
        self.label.files.contains(name) && self.path.join(name).is_file()
    }

    /// Writes every file of a result; `result.json` is the last.
    pub fn store(&mut self, report: &impl Forms, png: bool) -> Result<(), Error> {
        for (name, pieces) in report.files().into_iter().chain([("summary.csv", report.summary())]) {
            self.write_pieces(name, pieces)?;
        }
        self.write(PAGE, (serde_json::to_string(report.page()).expect("a page is plain data") + "\n").as_bytes())?;
        self.draw(report.page(), png)?;
        self.write_pieces("result.json", report.json())
    }

    fn write_pieces(&mut self, name: &str, mut pieces: TextPieces) -> Result<(), Error> {
        let refuse = |error| unwritable(Path::new(name), &error);
        self.write_with(name, |file| pieces.try_for_each(|piece| file.write_all(piece.as_bytes())).map_err(refuse))
    }

    pub fn page(&self) -> Result<Page, Error> {
        if !self.holds(PAGE) {
            let remedy = "shards need `merge`, an interrupted run needs its command again, and a trace has no page";
            return Err(refusal(&self.path, &format!("holds no finished result; {remedy}")));
        }
        Self::read_json(&self.path.join(PAGE))
    }

    /// Writes `report.html` and `charts/`.
    pub fn draw(&mut self, page: &Page, png: bool) -> Result<(), Error> {
        self.draw_charts(page.charts(), png)?;
        self.write("report.html", page.html().as_bytes())
    }

    /// Writes `charts/NAME.svg`, and `charts/NAME.png` if `png` is set or there is one already.
    pub fn draw_charts<'a>(&mut self, charts: impl IntoIterator<Item = &'a Chart>, png: bool) -> Result<(), Error> {
        let mut stems = BTreeSet::new();
        for chart in charts {
            let tame = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { '-' };
            let mut stem: String = chart.name.chars().take(60).map(tame).collect();
            while stem.is_empty() || !stems.insert(stem.clone()) {
                stem += &format!("_{}", stems.len());
            }
            let (svg, png_name) = (chart.svg(), format!("charts/{stem}.png"));
            self.write(&format!("charts/{stem}.svg"), svg.as_bytes())?;
            if png || self.holds(&png_name) {
                self.write(&png_name, &png::from_svg(&svg)?)?;
            }
        }
        Ok(())
    }

    /// Replaces a file at one stroke. `name` may lead into subfolders, but not out of the folder.
    pub fn write(&mut self, name: &str, content: &[u8]) -> Result<(), Error> {
        self.write_with(name, |file| file.write_all(content).map_err(|error| unwritable(Path::new(name), &error)))
    }

    /// Like [`Self::write`], for content that is too large to hold.
    pub fn write_with(
        &mut self,
        name: &str,
        content: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let target = self.reserve(name)?;
        self.replace(&target, content)
    }

    /// Notes that the file is part of the result, and gives its path.
    pub(super) fn reserve(&mut self, name: &str) -> Result<PathBuf, Error> {
        let target = self.inside(name).ok_or_else(|| refusal(&self.path.join(name), "leads out of the folder"))?;
        self.fresh.insert(name.into());
        if self.label.files.insert(name.into()) {
            set_aside(&target).map_err(|error| unwritable(&target, &error))?;
            self.write_label()?;
        }
        fs::create_dir_all(target.parent().unwrap_or(&self.path)).map_err(|error| unwritable(&target, &error))?;
        Ok(target)
    }

    /// Removes those of the result's own files that `chosen` picks by name.
    pub fn remove(&mut self, chosen: impl Fn(&str) -> bool) -> Result<(), Error> {
        for target in self.label.files.iter().filter(|name| chosen(name)).filter_map(|name| self.inside(name)) {
            match fs::remove_file(&target) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(unwritable(&target, &error)),
                _ => target.ancestors().skip(1).take_while(|&parent| parent != self.path).for_each(|parent| {
                    // This fails, as it should, while the subfolder holds anything.
                    let _ = fs::remove_dir(parent);
                }),
            }
        }
        self.label.files.retain(|name| !chosen(name));
        self.write_label()
    }

    /// Removes what an earlier run of the study wrote and this one did not, such as an interrupted search's patches.
    pub fn remove_stale(&mut self) -> Result<(), Error> {
        let fresh = self.fresh.clone();
        self.remove(|name| !fresh.contains(name))
    }

    pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
        let bytes = fs::read(path).map_err(|error| Error::unreadable(path.display(), error))?;
        serde_json::from_slice(&bytes).map_err(|error| refusal(path, &format!("is damaged: {error}")))
    }

    /// The path of `name`, unless it leaves the folder, by its spelling or through a link.
    fn inside(&self, name: &str) -> Option<PathBuf> {
        let name = Path::new(name);
        let plain = name.file_name().is_some() && name.components().all(|part| matches!(part, Component::Normal(_)));
        let mut parents = name.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
        (plain && !parents.any(|parent| self.path.join(parent).is_symlink())).then(|| self.path.join(name))
    }

    fn write_label(&self) -> Result<(), Error> {
        let target = self.path.join(LABEL);
        self.replace(&target, |file| {
            writeln!(file, "{:#}", serde_json::json!(self.label)).map_err(|error| unwritable(&target, &error))
        })
    }

    fn replace(&self, target: &Path, content: impl FnOnce(&mut dyn Write) -> Result<(), Error>) -> Result<(), Error> {
        let refuse = |error: io::Error| unwritable(target, &error);
        // A run that was killed may have left one.
        let _ = fs::remove_file(self.path.join(UNFINISHED));
        let mut builder = tempfile::Builder::new();
        builder.prefix(UNFINISHED).rand_bytes(0);
        #[cfg(unix)]
        builder.permissions(self.permissions(target));
        let file = builder.tempfile_in(&self.path).map_err(refuse)?;
        let mut writer = BufWriter::new(file.as_file());
        content(&mut writer)?;
        writer.flush().and_then(|()| file.as_file().sync_data()).map_err(refuse)?;
        drop(writer);
        file.persist(target).map(drop).map_err(|error| refuse(error.error))
    }

    /// Those of a new file, but no wider than those of the file that it replaces or that it was made from.
    #[cfg(unix)]
    fn permissions(&self, target: &Path) -> Permissions {
        use std::os::unix::fs::PermissionsExt;
        let replaced = target.metadata().ok().map(|metadata| metadata.permissions());
        let limits = replaced.iter().chain(self.restricted.get(target));
        Permissions::from_mode(limits.fold(0o666, |mode, limit| mode & limit.mode()))
    }
}

fn refusal(path: &Path, message: &str) -> Error {
    Error::at(path.display(), 0, message)
}

pub(super) fn unwritable(path: &Path, error: &io::Error) -> Error {
    refusal(path, &format!("cannot be written: {error}"))
}

/// A file that is in the way and no part of the result may be the user's own scenario. It is kept as `NAME.1`.
fn set_aside(path: &Path) -> io::Result<()> {
    let taken = |path: &Path| path.symlink_metadata().is_ok();
    let numbered = |number: u32| {
        let mut name = path.as_os_str().to_owned();
        name.push(format!(".{number}"));
        PathBuf::from(name)
    };
    match (1..).map(numbered).find(|spare| !taken(spare)) {
        Some(spare) if taken(path) => fs::rename(path, spare),
        _ => Ok(()),
    }
}

fn is_vacant(path: &Path) -> bool {
    let ours =
        |entry: io::Result<fs::DirEntry>| entry.is_ok_and(|e| e.file_name() == LOCK || e.file_name() == UNFINISHED);
    fs::read_dir(path).map_or(!path.exists(), |mut entries| entries.all(ours))
}

fn read_label(path: &Path) -> Result<Label, Error> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let file = path.join(LABEL);
    if !file.exists() {
        return Err(refusal(path, &format!("is not a folder written by --out: it has no {LABEL}")));
    }
    match Folder::read_json::<Version>(&file)?.format {
        FORMAT => Folder::read_json(&file),
        other => {
            Err(refusal(path, &format!("is in format {other}, and this version reads {FORMAT}; upgrade requeue-sim")))
        }
    }
}

/// The system releases the lock when the process ends, however it ends.
fn lock(path: &Path) -> Result<File, Error> {
    let name = path.join(LOCK);
    let file = File::options().create(true).append(true).open(&name).map_err(|error| unwritable(path, &error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(refusal(path, "is being written by another process")),
        Err(TryLockError::Error(error)) => {
            Err(refusal(path, &format!("cannot be locked: {error}; write to a local disk and copy the folder")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn force_removes_the_old_result_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        Folder::claim(root.path(), "first", false).unwrap().write("charts/old.svg", b"old").unwrap();
        fs::write(root.path().join("notes.txt"), "mine").unwrap();
        assert!(Folder::claim(root.path(), "second", false).is_err());
        assert!(Folder::claim(root.path(), "first", false).unwrap().holds("charts/old.svg"));
        Folder::claim(root.path(), "second", true).unwrap();
        assert!(!root.path().join("charts").exists() && root.path().join("notes.txt").exists());
    }

    #[test]
    fn no_name_leads_out_of_the_folder() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = Folder::claim(&root.path().join("out"), "study", false).unwrap();
        let absolute = root.path().join("file");
        for name in ["../file", "patched/../../file", absolute.to_str().unwrap(), ""] {
            assert!(folder.write(name, b"text").is_err(), "{name}");
        }
        assert!(!absolute.exists());
    }
}
