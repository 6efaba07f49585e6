//! Opens files and folders, and finds the objects or the history in each file.

use crate::base::order::Arrange;
use crate::doc::{Error, Node, Source, bytes, kind_of};
use crate::history::{self, Columns, History, Opened};
use crate::input::open_objects;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub const NOTHING: &str =
    "holds nothing recognisable: no workload, node, queue, controller or scheduler configuration, scenario or history";

pub struct File {
    pub name: String,
    /// How a scenario can refer to it. A pipe cannot be read again.
    pub path: Option<String>,
    pub objects: Vec<Node>,
    pub history: Option<History>,
}

/// Each file once, in the order given. A file that is named must be usable; a folder may hold other things too.
pub fn open(paths: &[&PathBuf], columns: &Columns) -> Result<Vec<File>, Error> {
    let (mut listed, mut seen) = (Vec::new(), HashSet::new());
    for &path in paths {
        if path.is_dir() { walk(path, &mut listed)? } else { listed.push((path.clone(), true)) }
    }
    listed.retain(|(path, _)| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    let opened = listed.iter().filter_map(|(path, named)| match read(path, columns) {
        Ok(file) if file.history.is_some() || file.objects.iter().any(|object| kind_of(object).is_some()) => {
            Some(Ok(file))
        }
        Ok(file) => named.then(|| Err(Error::at(file.name, 0, NOTHING))),
        Err(error) => (*named || is_meant_for_us(path)).then_some(Err(error)),
    });
    Error::all(opened)
}

fn is_meant_for_us(path: &Path) -> bool {
    let name = path.to_string_lossy().to_ascii_lowercase();
    [".yaml", ".yml", ".json", ".psv", ".swf", ".prom"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end))
}

/// Hidden entries, links to folders and the folders of earlier results are left out.
fn walk(folder: &Path, listed: &mut Vec<(PathBuf, bool)>) -> Result<(), Error> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|error| Error::unreadable(folder.display(), error))?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.arrange_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if path.is_file() {
            listed.push((path, false));
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !path.join("result.json").exists() {
            walk(&path, listed)?;
        }
    }
    Ok(())
}

fn read(path: &Path, columns: &Columns) -> Result<File, Error> {
    let (name, lasts) = (bytes::name_of(path), path.is_file() && !path.starts_with("/dev") && path != Path::new("-"));
    let mut file =
        File { path: path.to_str().filter(|_| lasts).map(String::from), name, objects: Vec::new(), history: None };
    if lasts && history::lists_instance_types(path) {
        let marker = crate::doc::parse_value("{kind: InstanceTypes}", &file.name)?;
        return Ok(File { objects: vec![marker], ..file });
    }
    let unparsed = match history::open(path, columns)? {
        Opened::History(history) => return Ok(File { history: Some(*history), ..file }),
        Opened::Other(unparsed) => unparsed,
    };
    // A table that is no history is valid YAML as often as not, so its own refusal comes first.
    if let Some(refusal) = unparsed.refusal_as_table() {
        return Err(refusal);
    }
    let documents = unparsed.parse(&if lasts { Source::file(path) } else { Source::named(&file.name) })?;
    documents.iter().try_for_each(|document| open_objects(document, &mut file.objects))?;
    // A list of nothing but DaemonSet pods is no history, and still says what is running.
    file.history = history::of_objects(&file.name, &file.objects).ok().flatten();
    Ok(file)
}
