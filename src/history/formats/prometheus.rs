//! Prometheus histograms, as a scrape's text or as the query API's JSON.

use super::{Done, Format, Reads};
use crate::base::random::digest;
use crate::doc::Error;
use crate::history::rows::Skip;
use crate::history::scrapes::{Scrape, ScrapedSeries, TIMEOUTS, UNNAMED};
use crate::history::{History, records};
use rustc_hash::FxHashSet;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::io::BufRead;

pub const FORMAT: Format = Format { name: "prometheus", reads: Reads::Text { claims, read } };

fn claims(head: &str) -> bool {
    let is_metric = |line: &str| {
        line.starts_with("# TYPE ") || Sample::parse(line).is_some_and(|s| s.bound().is_some() || s.name == TIMEOUTS)
    };
    let is_reply =
        records::is_json_with(head, &["resultType"]) || records::is_json_with(head, &["status", "errorType"]);
    is_reply || head.split(['\n', '\r']).take(5000).any(is_metric)
}

struct Sample {
    name: String,
    labels: BTreeMap<String, String>,
    value: f64,
}

impl Sample {
    fn parse(line: &str) -> Option<Self> {
        let (name, mut rest) = line.split_at(line.find(|c: char| !c.is_ascii_alphanumeric() && !"_:".contains(c))?);
        let mut labels = BTreeMap::new();
        if let Some(inside) = rest.strip_prefix('{') {
            rest = inside;
            while !rest.trim_start_matches([',', ' ']).starts_with('}') {
                let (key, tail) = rest.split_once("=\"")?;
                let mut escaped = false;
                let end = tail.find(|c: char| {
                    let closes = c == '"' && !escaped;
                    escaped = c == '\\' && !escaped;
                    closes
                })?;
                labels.insert(key.trim_matches([',', ' ']).into(), tail[..end].into());
                rest = &tail[end + 1..];
            }
            rest = rest.split_once('}')?.1;
        }
        Some(Self { name: name.into(), labels, value: rest.split_whitespace().next()?.parse().ok()? })
    }

    fn bound(&self) -> Option<f64> {
        self.labels.get("le")?.parse().ok().filter(|bound: &f64| *bound >= 0.0).map(f64::abs)
    }

    /// What the buckets of one histogram share.
    fn series(&self) -> ScrapedSeries {
        let labels: Vec<_> = self.labels.iter().filter(|(key, _)| *key != "le").collect();
        ScrapedSeries {
            name: self.name.strip_suffix("_bucket").unwrap_or(&self.name).into(),
            labels: format!("{labels:?}"),
        }
    }

    /// An eviction while a job was recovering hit one that had started.
    fn counts_starts_cut_off(&self) -> bool {
        let has = |key: &str, value: &str| self.labels.get(key).is_some_and(|found| found == value);
        [TIMEOUTS, UNNAMED].contains(&self.name.as_str())
            && has("reason", "PodsReadyTimeout")
            && !has("underlying_cause", "WaitForRecovery")
    }

    fn add_to(&self, scrape: &mut Scrape) -> Result<(), Skip> {
        let (series, bound) = match self.bound() {
            Some(bound) => (self.series(), bound),
            None if self.counts_starts_cut_off() => {
                (ScrapedSeries { name: TIMEOUTS.into(), ..self.series() }, f64::INFINITY)
            }
            None => return Err(Skip::Expected("samples that are not buckets of a histogram")),
        };
        if !(0.0..1e15).contains(&self.value) {
            return Err(Skip::bad("a bucket without a count", ""));
        }
        scrape.series.entry(series).or_default().insert(bound.to_bits(), self.value);
        Ok(())
    }
}

/// Reads the scrapes in a text. A new one begins where a metric or a series comes again.
fn read_text(stream: Box<dyn BufRead>, history: &mut History) -> Done {
    let file = history.file.clone();
    let (mut scrape, mut seen) = (Scrape::default(), FxHashSet::default());
    records::each_line(stream, &file, |number, line| {
        let sample = Sample::parse(line).filter(|_| !line.starts_with('#'));
        let identity = match &sample {
            Some(sample) => Some(digest(format!("{}{:?}", sample.name, sample.labels).as_bytes())),
            None => line.starts_with("# TYPE ").then(|| digest(line.as_bytes())),
        };
        if let Some(identity) = identity.filter(|identity| !seen.insert(*identity)) {
            history.scrapes.push(std::mem::take(&mut scrape));
            seen = FxHashSet::from_iter([identity]);
        }
        let result = match sample {
            None if line.starts_with('#') => return Ok(()),
            None => Err(Skip::bad("not a sample", "")),
            Some(sample) if sample.name == "process_start_time_seconds" => {
                scrape.process_start = Some(sample.value);
                Ok(())
            }
            Some(sample) => sample.add_to(&mut scrape),
        };
        history.rows.count(&file, number, result)
    })?;
    history.scrapes.push(scrape);
    Ok(())
}

/// The instants and values of a series of a reply.
fn points(series: &Json) -> Vec<(f64, f64)> {
    let number = |value: &Json| value.as_f64().or_else(|| value.as_str()?.parse().ok()).unwrap_or(f64::NAN);
    let points = series["values"].as_array().map_or(std::slice::from_ref(&series["value"]), Vec::as_slice);
    points.iter().map(|point| (number(&point[0]), number(&point[1]))).collect()
}

fn sample(series: &Json, value: f64) -> Sample {
    let labels = series["metric"].as_object().into_iter().flatten();
    let mut labels: BTreeMap<_, _> = labels.filter_map(|(k, v)| Some((k.clone(), v.as_str()?.to_string()))).collect();
    Sample { name: labels.remove("__name__").unwrap_or_else(|| UNNAMED.into()), labels, value }
}

fn read_reply(reply: &Json, history: &mut History) -> Done {
    let file = history.file.clone();
    let refuse = |why: &str| Err(Error::at(&file, 0, why));
    if reply["status"] == "error" {
        return refuse(&format!("Prometheus answered with an error: {}", reply["error"].as_str().unwrap_or_default()));
    }
    for warning in reply["warnings"].as_array().into_iter().flatten().filter_map(Json::as_str) {
        history.note("prometheus", format!("Prometheus warned: {warning}"));
    }
    let all = reply["data"]["result"].as_array().map_or(&[][..], Vec::as_slice);
    if all.is_empty() {
        return refuse("is an empty result from Prometheus; check the metric's name, its labels and the range");
    }
    if all.iter().any(|series| series.get("histogram").or(series.get("histograms")).is_some()) {
        return refuse("holds a native histogram, which is not read; query the classic `_bucket` series");
    }
    let all_points: Vec<_> = all.iter().map(points).collect();
    let start = all_points.iter().flatten().map(|point| point.0).fold(f64::MAX, f64::min);
    let end = all_points.iter().flatten().map(|point| point.0).fold(f64::MIN, f64::max);
    let mut gaps: Vec<f64> = all_points.iter().filter_map(|points| Some(points.get(1)?.0 - points[0].0)).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let step = gaps.get(gaps.len() / 2).copied();
    // A function drops the name. Only `rate` and `increase` give fractions, and their points are not running totals.
    let is_unnamed = all.iter().any(|series| series["metric"].get("__name__").is_none());
    let is_rate = is_unnamed && all_points.iter().flatten().any(|point| point.1.fract() > 0.0);
    let mut scrape = Scrape { is_window: end > start || is_unnamed, ..Scrape::default() };
    // When one bucket of a histogram falls, its process has restarted.
    let mut restarts = FxHashSet::default();
    for (series, points) in all.iter().zip(&all_points) {
        let falls = points.windows(2).filter(|pair| pair[1].1 < pair[0].1);
        restarts.extend(falls.map(|pair| (sample(series, 0.0).series(), pair[1].0.to_bits())));
    }
    for (series, points) in all.iter().zip(&all_points) {
        let key = sample(series, 0.0).series();
        let added = |pair: &[(f64, f64)]| {
            let has_restarted = !restarts.is_empty() && restarts.contains(&(key.clone(), pair[1].0.to_bits()));
            if has_restarted { pair[1].1 } else { pair[1].1 - pair[0].1 }
        };
        let count = match (points.first(), step) {
            (None, _) => f64::NAN,
            _ if is_rate => points.iter().map(|point| point.1).sum(),
            (Some(&(_, value)), None) => value,
            // A series that appears during the range began at zero.
            (Some(&(first, value)), Some(step)) if first - start >= 0.99 * step => {
                value + points.windows(2).map(added).sum::<f64>()
            }
            _ => points.windows(2).map(added).sum(),
        };
        history.rows.count(&file, 0, sample(series, count).add_to(&mut scrape))?;
    }
    history.scrapes.push(scrape);
    Ok(())
}

fn read(mut stream: Box<dyn BufRead>, history: &mut History) -> Done {
    if !stream.fill_buf().is_ok_and(|start| start.trim_ascii_start().starts_with(b"{")) {
        return read_text(stream, history);
    }
    let mut replies = Vec::new();
    records::each_object(stream, &mut History::new(&history.file, ""), |reply, _| {
        replies.push(reply.clone());
        Ok(())
    })?;
    replies.iter().try_for_each(|reply| read_reply(reply, history))
}
