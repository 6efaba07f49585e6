//! Collects what one reading of a tree finds: problems, warnings, and the keys that were asked for.

use super::field::Field;
use super::keys::{KeyInfo, KeyKind, KeyPath, may_end_with};
use super::node::Node;
use super::problem::{Error, Problem, Warning};
use crate::base::order::Arrange;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::RefCell;
use std::hash::BuildHasher;

/// Nobody reads more than this, and a file can hold millions.
const MOST_PROBLEMS: usize = 1000;

#[derive(Default)]
pub struct Reader {
    reading: RefCell<Reading>,
    /// Where each key is in the reading, by the hash of its path. A hash that is taken moves on to the next.
    positions: RefCell<FxHashMap<u64, usize>>,
    /// If set, only the keys that this spelling may mean are listed.
    sought: Option<String>,
    /// The code of the warnings that are kept as doubts instead.
    doubted: Option<&'static str>,
}

#[derive(Default)]
pub struct Reading {
    pub problems: Vec<Problem>,
    pub warnings: Vec<Warning>,
    /// What a [`Reader::doubting`] was asked to keep.
    pub doubts: Vec<Problem>,
    /// What bears on results and is not simulated, each with the name by which a scenario can ignore it.
    pub unsimulated: Vec<(String, Problem)>,
    pub keys: Vec<KeyInfo>,
    /// The maps that refuse unknown keys, each with the keys that it knows.
    pub closed: Vec<(KeyPath, Vec<String>)>,
}

impl Reader {
    /// A reader that lists just enough keys to look `spelling` up. A large scenario has millions in all.
    pub fn seeking(spelling: &str) -> Self {
        Self { sought: Some(spelling.into()), ..Self::default() }
    }

    /// A reader that keeps each warning with this code as a doubt, which has the file, line and key apart.
    pub fn doubting(code: &'static str) -> Self {
        Self { doubted: Some(code), ..Self::default() }
    }

    /// A cursor that reads `node` without recording its keys.
    pub fn read<'a>(&'a self, node: &'a Node) -> Field<'a> {
        Field::top(self, node, false)
    }

    /// A cursor that also lists each key that is asked for.
    pub fn record<'a>(&'a self, node: &'a Node) -> Field<'a> {
        Field::top(self, node, true)
    }

    pub fn has_problems(&self) -> bool {
        !self.reading.borrow().problems.is_empty()
    }

    pub fn warn(&self, code: &str, message: impl Into<String>) {
        self.reading.borrow_mut().warnings.push(Warning::new(code, message));
    }

    pub fn finish(self) -> Reading {
        let mut reading = self.reading.into_inner();
        reading.problems.arrange_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        Reading { warnings: Warning::distinct(reading.warnings), ..reading }
    }

    /// The warnings, or else the problems.
    pub fn result(self) -> Result<Vec<Warning>, Error> {
        let reading = self.finish();
        Error::unless_empty(reading.problems).map(|()| reading.warnings)
    }

    pub(super) fn add_doubt(&self, code: &str, doubt: Problem) {
        if self.doubted == Some(code) {
            self.reading.borrow_mut().doubts.push(doubt);
        } else {
            self.warn(code, doubt.to_string());
        }
    }

    pub(super) fn add_unsimulated(&self, name: &str, problem: Problem) {
        self.warn("not-simulated", problem.to_string());
        let found = &mut self.reading.borrow_mut().unsimulated;
        if found.len() < MOST_PROBLEMS || found.iter().all(|known| known.0 != name) {
            found.push((name.into(), problem));
        }
    }

    /// Takes what has been found to be not simulated.
    pub fn take_unsimulated(&self) -> Vec<(String, Problem)> {
        std::mem::take(&mut self.reading.borrow_mut().unsimulated)
    }

    pub(super) fn add_problem(&self, problem: Problem) {
        let problems = &mut self.reading.borrow_mut().problems;
        if problems.len() < MOST_PROBLEMS {
            problems.push(problem);
        }
    }

    /// Whether to list a key whose last step has this name or index.
    pub(super) fn lists(&self, name: Option<&str>, index: Option<usize>) -> bool {
        self.sought.as_ref().is_none_or(|spelling| may_end_with(spelling, name, index))
    }

    /// A key that is asked for again keeps its position, and what is known of its kind and value.
    pub(super) fn add_key(&self, key: KeyInfo) {
        let keys = &mut self.reading.borrow_mut().keys;
        let mut positions = self.positions.borrow_mut();
        let mut hash = FxBuildHasher.hash_one(&key.path);
        loop {
            let position = *positions.entry(hash).or_insert(keys.len());
            match keys.get_mut(position) {
                None => return keys.push(key),
                Some(known) if known.path != key.path => hash = hash.wrapping_add(1),
                Some(known) if key.kind != KeyKind::Section && (key.value.is_some() || known.value.is_none()) => {
                    return *known = key;
                }
                Some(_) => return,
            }
        }
    }

    pub(super) fn add_closed_map(&self, map: impl FnOnce() -> (KeyPath, Vec<String>)) {
        if self.sought.is_none() {
            self.reading.borrow_mut().closed.push(map());
        }
    }
}
