//! The formats. A new one is a file here and a line in [`FORMATS`].

mod acme;
pub mod alibaba_2023;
mod alibaba_2025;
pub mod csv;
pub mod events;
mod faults;
mod helios;
pub mod kubernetes;
mod kueue;
pub mod own;
mod philly;
pub mod pods;
mod prometheus;
mod sacct;
mod swf;
#[cfg(test)]
mod tests;

use super::log::History;
use super::table::{Header, HistoryTable};
use crate::doc::{Error, Node};
use std::io::BufRead;

/// The first that claims a file reads it.
pub const FORMATS: &[Format] = &[
    own::FORMAT,
    helios::FORMAT,
    acme::FORMAT,
    alibaba_2023::FORMAT,
    alibaba_2025::FORMAT,
    sacct::FORMAT,
    events::STREAM,
    philly::FORMAT,
    faults::FORMAT,
    prometheus::FORMAT,
    swf::FORMAT,
    csv::FORMAT,
    kueue::FORMAT,
    pods::FORMAT,
    events::FORMAT,
];

pub struct Format {
    pub name: &'static str,
    pub reads: Reads,
}

type Done = Result<(), Error>;

pub enum Reads {
    Table {
        claims: fn(&Header) -> bool,
        read: fn(HistoryTable, &mut History) -> Done,
    },
    /// `claims` sees the start of the text.
    Text {
        claims: fn(&str) -> bool,
        read: fn(Box<dyn BufRead>, &mut History) -> Done,
    },
    Objects {
        kind: &'static str,
        read: fn(&[&Node], &mut History) -> Done,
    },
}
