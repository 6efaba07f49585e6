//! Files of figures that become part of a scenario: `{samples: FILE}`, and `traffic: {cores: FILE}`.

use super::include::path_of;
use crate::base::quantity::Quantity;
use crate::base::time;
use crate::doc::{Error, Node, Place, Source, Value, bytes};
use crate::history::{read_demand, read_durations};

/// The list of the durations in the file that `name` names.
pub fn read(name: &Node) -> Result<Node, Error> {
    let path = path_of(name);
    let source = Source::file(&path);
    let durations = read_durations(&bytes::name_of(&path), &bytes::read_text(&path)?)?;
    Ok(name.list(durations.into_iter().map(|(line, seconds)| Node {
        value: Value::Plain(time::format(time::from_seconds(seconds)).into()),
        place: Place { source: source.clone(), line, column: 0 },
    })))
}

/// Whether this stands for a file, where a number of cores could stand too.
pub fn names_file(node: &Node) -> bool {
    node.text().is_some_and(|text| Quantity::parse(text).is_err())
}

/// The steps of the demand in the file that `name` names. They repeat when they are over.
pub fn demand(name: &Node) -> Result<Node, Error> {
    let series = read_demand(&path_of(name))?;
    let plain = |text: String| name.holding(Value::Plain(text.into()));
    let since_first = |seconds: f64| time::format(time::from_seconds(((seconds - series[0].0) * 1e3).round() / 1e3));
    let times: Vec<String> = series.iter().map(|point| since_first(point.0)).collect();
    let steps = times.iter().zip(&series).map(|(time, point)| (time.as_str(), plain(format!("{:.4}", point.1))));
    // The last sample lasts as long as the one before it.
    let end = 2.0 * series[series.len() - 1].0 - series[series.len() - 2].0;
    Ok(name.map([("at", name.map(steps)), ("repeat", plain(since_first(end)))]))
}
