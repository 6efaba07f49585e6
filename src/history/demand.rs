//! A service's use of CPU over time: the reply to a Prometheus range query, or a table of times and cores.

use super::rows::Skip;
use super::table::{self, HeaderCandidate, HistoryTable, TableRow, plain};
use super::{History, Input, dates};
use crate::base::order::Arrange;
use crate::base::text::quoted;
use crate::base::time;
use crate::doc::{Error, bytes};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

const TIMES: &[&str] = &["time", "timestamp", "datetime", "date", "ts", "t", "seconds", "time_s", "t_s"];
const CORES: &[&str] = &["cores", "cpu_cores", "cpu", "demand", "usage", "value"];
const MOST_CORES: f64 = 1e7;
const QUERY: &str = "sum(rate(container_cpu_usage_seconds_total{container=\"NAME\"}[5m]))";

/// Instants in seconds, each with its cores. There are at least two, in order.
pub fn read_demand(path: &Path) -> Result<Vec<(f64, f64)>, Error> {
    read(Input::open(path)?)
}

fn read(input: Input) -> Result<Vec<(f64, f64)>, Error> {
    let name = input.name.clone();
    let refusal = |why: String| Error::at(&name, 0, why);
    let mut series = match input.head.trim_ascii_start().starts_with(b"{") {
        true => of_reply(&bytes::read_all(input.stream(), &name)?).map_err(refusal)?,
        false => of_table(input)?,
    };
    series.arrange_by(|a, b| a.0.total_cmp(&b.0));
    series.dedup();
    match series[..] {
        [] | [_] => {
            Err(refusal("has fewer than two samples; give a longer range, or write the cores as a number".into()))
        }
        _ if series.windows(2).any(|pair| pair[1].0 - pair[0].0 < 0.001) => {
            Err(refusal("has two values for one time; give one sum over the service's pods, with times in UTC".into()))
        }
        [first, .., last] if last.0 - first.0 > time::seconds(time::LONGEST) / 2.0 => {
            Err(refusal("spans centuries; write its times as dates or in seconds".into()))
        }
        _ => Ok(series),
    }
}

#[derive(Deserialize)]
struct Reply {
    #[serde(default)]
    data: Data,
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    #[serde(default)]
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

/// The sum of its series, such as one for each pod.
fn of_reply(text: &str) -> Result<Vec<(f64, f64)>, String> {
    let reply: Reply = serde_json::from_str(text).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        format!(
            "is not a reply of Prometheus's /api/v1/query_range, from line {line}, column {column} on; save it again"
        )
    })?;
    let all = reply.data.result;
    if let Some(error) = reply.error {
        return Err(format!("holds the error {} from Prometheus, and no figures", quoted(&error)));
    } else if let Some(warning) = reply.warnings.first() {
        return Err(format!(
            "may be incomplete, as Prometheus warns {}; ask again, or remove `warnings`",
            quoted(warning)
        ));
    } else if all.is_empty() {
        return Err(format!("holds an empty result; check the labels and the range of {QUERY}"));
    }
    let has = |series: &Series, label: &str| series.metric.get(label).is_some_and(|value| !value.is_empty());
    if all.iter().any(|series| series.metric.get("__name__").is_some_and(|name| name.ends_with("_total"))) {
        return Err(format!("holds a counter, not a rate; ask for {QUERY}"));
    } else if all.iter().any(|series| has(series, "container") != has(&all[0], "container")) {
        return Err(format!("holds both containers and their pods' totals, which would count twice; ask for {QUERY}"));
    } else if all.iter().any(|series| series.values.is_empty()) {
        return Err(format!("holds one instant or a native histogram; ask /api/v1/query_range for {QUERY}"));
    }
    let mut sums = BTreeMap::<i64, f64>::new();
    for (instant, value) in all.iter().flat_map(|series| &series.values) {
        match value.parse::<f64>() {
            Ok(cores) if cores.is_nan() => {}
            Ok(cores @ 0.0..=MOST_CORES) => *sums.entry((instant * 1e3).round() as i64).or_default() += cores,
            _ => return Err(format!("has a value at {instant} that is no number of cores; ask for {QUERY}")),
        }
    }
    Ok(sums.into_iter().map(|(milliseconds, cores)| (milliseconds as f64 / 1e3, cores)).collect())
}

/// The columns of the time and of the cores. Of two columns, one needs no known name.
fn columns(found: &HeaderCandidate) -> Option<[usize; 2]> {
    let header = &found.header;
    let time = header.find(TIMES)?;
    let mut others = (0..header.written.len()).filter(|&place| place != time && !header.written[place].is_empty());
    let only = others.next().filter(|_| others.next().is_none());
    Some([time, only.or(header.find(CORES))?])
}

fn of_table(input: Input) -> Result<Vec<(f64, f64)>, Error> {
    let mut history = History::new(&input.name, "demand");
    let candidates = table::candidates(&String::from_utf8_lossy(&input.head), None);
    let Some((found, [time, cores])) = candidates.iter().find_map(|found| Some((found, columns(found)?))) else {
        let why = "is neither a Prometheus reply nor a table with a header of the columns `time` and `cores`";
        return Err(Error::at(&input.name, 0, why));
    };
    let unit = if plain(&found.header.written[cores]).contains("milli") { 1e-3 } else { 1.0 };
    let mut table = HistoryTable::new(input, found)?;
    table.go_by(&[time, cores]);
    let mut series = Vec::new();
    let point = |row: &TableRow| {
        let instant = row.instant(Some(time), |number| Some(dates::from_number(number)));
        let instant = instant.or_else(|why| row.span(Some(time), None).or(Err(why)))?;
        match instant.zip(row.amount(Some(cores), unit)?) {
            Some(point @ (_, 0.0..=MOST_CORES)) => Ok(point),
            Some(_) => Err(Skip::bad("the cores are negative or too many", "")),
            None => Err(Skip::Expected("rows without a value")),
        }
    };
    table.each(&mut history, |row, _| point(row).map(|point| series.push(point)))?;
    // A sample that is left out may be the peak.
    match history.rows.dropped.iter().find(|dropped| dropped.bad) {
        Some(dropped) => Err(Error::at(&history.file, dropped.first_line, dropped.cause())),
        None => Ok(series),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> Result<Vec<(f64, f64)>, String> {
        let input = Input::new("f".into(), Box::new(std::io::Cursor::new(text.to_string()))).unwrap();
        let series = read(input).map_err(|error| error.to_string())?;
        Ok(series.iter().map(|point| (point.0 - series[0].0, point.1)).collect())
    }

    #[test]
    fn every_spelling_of_a_series_is_read_alike() {
        for text in [
            "time,cores\n0,1.5\n300,4\n",
            "time,cores\n0s,1500m\n5m,4\n",
            "Shop, last week\n\nTime;CPU\r\n15.03.2024 10:05;4\r\n15.03.2024 10:00;1,5\r\n",
            "\"Time\",\"sum(rate(x[5m]))\"\n1710496800000,1.5\n1710497100000,4\n1710497400000,\n",
            "timestamp\tmillicores\n2024-03-15T10:00:00Z\t1500\n2024-03-15T10:05:00Z\t4000\n",
            r#"{"data": {"result": [{"values": [[100, "1.5"], [400, "3"], [700, "NaN"]]}, {"values": [[400, "1"]]}]}}"#,
        ] {
            assert_eq!(of(text), Ok(vec![(0.0, 1.5), (300.0, 4.0)]), "{text}");
        }
    }

    #[test]
    fn what_would_mislead_is_refused() {
        for (text, words) in [
            ("time,cores\n0,1\n60,many\n120,1\n", "f:3: `cores` is not a number"),
            ("time,cores\n0,1\n0,2\n", "two values for one time"),
            ("time,a,b\n0,1,1\n60,1,1\n", "`time` and `cores`"),
            (r#"{"status": "error", "error": "too many samples"}"#, "too many samples"),
            (r#"{"data": {"result": []}, "warnings": ["a store is down"]}"#, "a store is down"),
            (r#"{"data": {"result": []}}"#, "empty result"),
            (r#"{"data": {"result": [{"value": [1, "2"]}]}}"#, "one instant"),
            (r#"{"data": {"result": [,]}}"#, "line 1, column 22"),
            (r#"{"data": {"result": [{"metric": {"__name__": "cpu_total"}, "values": []}]}}"#, "a counter"),
            (r#"{"data": {"result": [{"metric": {"container": "a"}, "values": []}, {"values": []}]}}"#, "count twice"),
        ] {
            assert!(of(text).unwrap_err().contains(words), "{text}: {:?}", of(text));
        }
    }
}
