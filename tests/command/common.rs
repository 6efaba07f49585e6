//! Runs the built command in a folder of its own.

use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// An M/M/c queue: eight servers, five of them busy on average.
pub const QUEUE: &str = "apiVersion: requeue-sim/v1
kind: Scenario
horizon: 2d
replications: 4
cluster: {pools: {workers: {count: 8, allocatable: {cpu: 1, memory: 4Gi}, costPerHour: 1}}}
workloads:
  batch:
    pods: {count: 1, requests: {cpu: 1}}
    arrivals: {perHour: 30}
    runtime: {exponential: {mean: 10m}}
";

pub struct Sandbox(tempfile::TempDir);

pub struct Ended {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Every file under a folder, by its path from there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if entry.path().is_dir() {
                let inner = self.files(entry.path().to_str().unwrap());
                files.extend(inner.into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
            } else {
                files.insert(name, fs::read(entry.path()).unwrap());
            }
        }
        files
    }

    /// The command with the words of `line`, which is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_requeue-sim"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Ended {
        let output = self.command(line).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended { status: output.status.code(), out, err }
    }

    /// Standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let ended = self.run(line);
        assert_eq!(ended.status, Some(0), "{line}\n{}", ended.err);
        ended.out
    }

    /// The same with `--format json`, parsed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --format json"))).unwrap()
    }

    /// Standard error of a command that must refuse its input.
    #[track_caller]
    pub fn refusal(&self, line: &str) -> String {
        let ended = self.run(line);
        assert_eq!(ended.status, Some(2), "{line}\n{}", ended.err);
        ended.err
    }
}
