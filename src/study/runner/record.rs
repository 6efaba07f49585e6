//! Replications as the records of a journal, in postcard's format.
//!
//! Metrics are stored by name: a header lists the names, and the replications after it refer to that list. So a
//! metric can be added, or moved, without changing what a stored result means.
//!
//! Postcard goes by position. These types, and those that they hold, are therefore a stored format: to store more,
//! add a variant at the end of [`Record`], and go on reading the others.

use crate::base::random::digest;
use crate::input::metric_named;
use crate::stats::{Curve, Histogram, Metric, Replication, Scope, Values};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Tells a replication from all others of its study.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunId {
    /// The digest of the name of what was run.
    subject: u64,
    number: u64,
}

impl RunId {
    pub fn new(subject: &str, number: u64) -> Self {
        Self { subject: digest(subject.as_bytes()), number }
    }
}

#[derive(Serialize, Deserialize)]
enum Record {
    /// The names of the metrics, for the records up to the next header.
    Header(Vec<String>),
    Completed(RunId, StoredRun),
    Abandoned(RunId),
}

#[derive(Serialize, Deserialize)]
struct StoredRun {
    cluster: StoredValues,
    scopes: Vec<StoredScope>,
    overloaded: bool,
    pools: Vec<[f64; 4]>,
    events: u64,
    peak_backlog: u64,
    curves: Vec<Curve>,
}

#[derive(Serialize, Deserialize)]
struct StoredScope {
    group: String,
    name: String,
    values: StoredValues,
}

#[derive(Serialize, Deserialize)]
struct StoredValues {
    /// Each defined metric's place in the header, and its value.
    defined: Vec<(usize, f64)>,
    histograms: Option<[Histogram; 3]>,
}

#[derive(Default)]
pub struct Encoder {
    header: Vec<Metric>,
}

impl Encoder {
    /// The replication's record, after a new header if it has a metric that the last one lacks.
    /// None stands for a replication that was abandoned.
    pub fn encode(&mut self, id: RunId, run: Option<&Replication>) -> Vec<Vec<u8>> {
        let known = self.header.len();
        let record = run.map_or(Record::Abandoned(id), |run| Record::Completed(id, self.run(run)));
        let names = || self.header.iter().map(|metric| metric.name().into()).collect();
        let header = (self.header.len() > known).then(|| Record::Header(names()));
        header.iter().chain([&record]).map(|record| postcard::to_stdvec(record).expect("it is plain data")).collect()
    }

    fn run(&mut self, run: &Replication) -> StoredRun {
        let cluster = self.values(&run.cluster);
        let scope = |scope: &Scope| StoredScope {
            group: scope.group.to_string(),
            name: scope.name.clone(),
            values: self.values(&scope.values),
        };
        StoredRun {
            cluster,
            scopes: run.scopes.iter().map(scope).collect(),
            overloaded: run.overloaded,
            pools: run.pools.clone(),
            events: run.events,
            peak_backlog: run.peak_backlog,
            curves: run.curves.clone(),
        }
    }

    fn values(&mut self, values: &Values) -> StoredValues {
        let defined = values.defined().map(|(metric, value)| (self.place_of(metric), value)).collect();
        StoredValues { defined, histograms: values.histograms.as_deref().cloned() }
    }

    fn place_of(&mut self, metric: Metric) -> usize {
        self.header.iter().position(|known| known.name() == metric.name()).unwrap_or_else(|| {
            self.header.push(metric);
            self.header.len() - 1
        })
    }
}

const DAMAGED: &str = "is damaged, or was written by a later release";

#[derive(Default)]
pub struct Decoder {
    header: Vec<Metric>,
}

impl Decoder {
    /// What [`Encoder::encode`] was given, or None for a header. The error is the end of a sentence about the file.
    pub fn decode(&mut self, record: &[u8]) -> Result<Option<(RunId, Option<Replication>)>, String> {
        match postcard::from_bytes(record).map_err(|_| DAMAGED)? {
            Record::Header(names) => {
                self.header.clear();
                for name in names {
                    let later = |_| format!("has the metric `{name}`, of a later release; upgrade requeue-sim");
                    self.header.push(metric_named(&name).map_err(later)?);
                }
                Ok(None)
            }
            Record::Completed(id, run) => Ok(Some((id, Some(self.run(run).ok_or(DAMAGED)?)))),
            Record::Abandoned(id) => Ok(Some((id, None))),
        }
    }

    fn run(&self, run: StoredRun) -> Option<Replication> {
        let scope = |scope: StoredScope| {
            Some(Scope { group: scope.group.into(), name: scope.name, values: self.values(scope.values)? })
        };
        let run = Replication {
            cluster: self.values(run.cluster)?,
            scopes: run.scopes.into_iter().map(scope).collect::<Option<_>>()?,
            overloaded: run.overloaded,
            pools: run.pools,
            events: run.events,
            peak_backlog: run.peak_backlog,
            curves: run.curves,
        };
        Some(run.compacted())
    }

    fn values(&self, stored: StoredValues) -> Option<Values> {
        let mut values = Values::default();
        for (place, value) in stored.defined {
            values[*self.header.get(place)?] = value;
        }
        values.histograms = stored.histograms.map(Arc::new);
        Some(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(metric: Metric, value: f64) -> Replication {
        let mut values = Values::default();
        values[metric] = value;
        Replication { scopes: vec![Scope { group: "queues".into(), name: "q".into(), values }], ..Default::default() }
    }

    #[test]
    fn values_are_found_by_name_whatever_the_order_of_the_header() {
        let runs = [with(Metric::FreeNodes, 3.0), with(Metric::WaitMean, f64::INFINITY), with(Metric::FreeNodes, 4.0)];
        // The second encoder is that of a run that goes on after an interruption.
        let mut records = Encoder::default().encode(RunId::new("a", 0), Some(&runs[0]));
        let mut encoder = Encoder::default();
        records.extend(runs[1..].iter().flat_map(|run| encoder.encode(RunId::new("a", 1), Some(run))));
        let mut decoder = Decoder::default();
        let read: Vec<_> = records.iter().filter_map(|record| decoder.decode(record).unwrap()?.1).collect();
        assert_eq!(format!("{read:?}"), format!("{runs:?}"));
    }

    #[test]
    fn a_metric_of_a_later_release_is_refused_by_name() {
        let header = postcard::to_stdvec(&Record::Header(vec!["joy_per_job".into()])).unwrap();
        assert!(Decoder::default().decode(&header).unwrap_err().contains("joy_per_job"));
    }
}
