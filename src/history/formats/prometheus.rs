//! Prometheus histograms, as a scrape's text or as the query API's JSON.
//!
//! A series with one value counts from the start of its process. One with several counts what was added between
//! them, and a fall is a restart. Series that differ only in their labels are added up.

use super::{Done, Format, Reads};
use crate::base::text::quoted;
use crate::history::rows::Skip;
use crate::history::{Histogram, History, records};
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::io::BufRead;

pub const FORMAT: Format = Format { name: "prometheus", reads: Reads::Text { claims, read } };

const EVICTIONS: &str = "kueue_evicted_workloads_total";

fn claims(head: &str) -> bool {
    let is_metric =
        |line: &str| line.starts_with("# TYPE ") || Sample::parse(line).is_some_and(|s| s.bound().is_some());
    records::is_json_with(head, &["resultType", "metric"]) || head.split(['\n', '\r']).take(5000).any(is_metric)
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
}

/// The values of each series in turn, by name, other labels and the bits of the bucket's bound.
#[derive(Default)]
struct Series(BTreeMap<(String, String), BTreeMap<u64, Vec<f64>>>);

impl Series {
    fn add(&mut self, mut sample: Sample) -> Result<(), Skip> {
        let timed_out =
            sample.name == EVICTIONS && sample.labels.get("reason").is_some_and(|r| r == "PodsReadyTimeout");
        let bound = sample.bound().or(timed_out.then_some(f64::INFINITY));
        let bound = bound.ok_or(Skip::Expected("samples that are not buckets of a histogram"))?;
        if !(0.0..1e15).contains(&sample.value) {
            return Err(Skip::bad("a bucket without a count", ""));
        }
        sample.labels.remove("le");
        let name = sample.name.strip_suffix("_bucket").unwrap_or(&sample.name).into();
        let buckets = self.0.entry((name, format!("{:?}", sample.labels))).or_default();
        buckets.entry(bound.to_bits()).or_default().push(sample.value);
        Ok(())
    }

    fn add_answer(&mut self, answer: &Json) -> Vec<Result<(), Skip>> {
        let mut results = Vec::new();
        for series in answer["data"]["result"].as_array().into_iter().flatten() {
            let labels = series["metric"].as_object().into_iter().flatten();
            let mut labels: BTreeMap<_, _> =
                labels.filter_map(|(k, v)| Some((k.clone(), v.as_str()?.to_string()))).collect();
            let name = labels.remove("__name__").unwrap_or_else(|| "unnamed".into());
            for point in series["values"].as_array().map_or(std::slice::from_ref(&series["value"]), Vec::as_slice) {
                let value = point[1].as_str().and_then(|text| text.parse().ok()).or(point[1].as_f64());
                results.push(self.add(Sample {
                    name: name.clone(),
                    labels: labels.clone(),
                    value: value.unwrap_or(f64::NAN),
                }));
            }
        }
        results
    }

    fn finish(self, history: &mut History) {
        let mut totals: BTreeMap<String, BTreeMap<u64, f64>> = BTreeMap::new();
        for ((name, _), buckets) in self.0 {
            let fell = |step: usize| buckets.values().any(|v| v.get(step).is_some_and(|&now| now < v[step - 1]));
            let longest = buckets.values().map(Vec::len).max().unwrap_or(0);
            let restarts: Vec<bool> = (1..longest).map(fell).collect();
            let (total, mut below) = (totals.entry(name).or_default(), 0.0);
            for (bound, values) in &buckets {
                let added = |(pair, &restart): (&[f64], &bool)| if restart { pair[1] } else { pair[1] - pair[0] };
                let count = if longest == 1 { values[0] } else { values.windows(2).zip(&restarts).map(added).sum() };
                *total.entry(*bound).or_default() += (count - below).max(0.0);
                below = count.max(below);
            }
        }
        history.timed_out = totals.remove(EVICTIONS).map_or(0.0, |total| total.values().sum());
        for (name, total) in totals {
            let buckets = total.into_iter().map(|(bound, count)| (f64::from_bits(bound), count)).collect();
            history.histograms.push(Histogram { name, buckets });
        }
    }
}

fn read(mut stream: Box<dyn BufRead>, history: &mut History) -> Done {
    let (file, mut series) = (history.file.clone(), Series::default());
    if stream.fill_buf().is_ok_and(|start| start.trim_ascii_start().starts_with(b"{")) {
        let mut results = Vec::new();
        records::each_object(stream, &mut History::new(&file, ""), |answer, _| {
            results.extend(series.add_answer(answer));
            Ok(())
        })?;
        results.into_iter().try_for_each(|result| history.rows.count(&file, 0, result))?;
    } else {
        records::each_line(stream, &file, |number, line| {
            if line.starts_with('#') {
                return Ok(());
            }
            let sample = Sample::parse(line).ok_or_else(|| Skip::bad("not a sample", quoted(line)));
            history.rows.count(&file, number, sample.and_then(|sample| series.add(sample)))
        })?;
    }
    series.finish(history);
    Ok(())
}
