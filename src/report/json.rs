//! The parts that every command's JSON shares.

use crate::base::text::is_control;
use crate::doc::Warning;
use crate::stats::Estimate;
use serde_json::{Map, Value, json};

/// The fields of `body` between `schema` and `warnings`.
pub fn envelope(body: Value, warnings: &[Warning]) -> Value {
    let mut fields = Map::from_iter([("schema".into(), "requeue-sim/v1".into())]);
    if let Value::Object(body) = body {
        fields.extend(body);
    }
    fields.insert("warnings".into(), json!(warnings));
    fields.into()
}

/// Indented, with a final newline. Characters that could steer a terminal are written as escapes.
pub fn json_text(value: &Value) -> String {
    let text = format!("{value:#}\n");
    let steers = |c| c != '\n' && is_control(c);
    if !text.contains(steers) {
        return text;
    }
    text.chars().map(|c| if steers(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}

/// `{"mean", "ci95"}`, with null for what is undefined and `"never": true` for what is infinite.
pub fn figure_json(figure: Estimate) -> Value {
    let interval = (figure.low().is_finite() && figure.high().is_finite()).then(|| [figure.low(), figure.high()]);
    let mut value = json!({"mean": figure.mean, "ci95": interval});
    if figure.mean == f64::INFINITY {
        value["never"] = true.into();
    }
    value
}
