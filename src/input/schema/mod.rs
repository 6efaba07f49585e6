//! The JSON Schema of scenarios. Its keys, kinds and defaults are those that the readers ask for when they read a
//! skeleton, so it cannot fall behind them.

mod hints;

use super::build;
use crate::doc::{self, KeyInfo, KeyKind, Node, PathStep, Reader, Reading, Source};
use serde_json::{Map, Value as Json, json};

/// One of each thing that a scenario names or lists. `*` stands for any name.
const SKELETON: &str = "
cluster: {pools: {'*': {taints: [{}]}}, outages: [{}], bottlenecks: {'*': {}}, instanceTypes: {}}
workloads: {'*': {pods: {tolerations: [{}]}, arrivals: {}}}
";
/// The sections in which the keys that are read depend on which one is written.
const CHOICES: [&[&str]; 4] =
    [&["workloads", "*", "arrivals"], &["scheduler"], &["controllers"], &["cluster", "autoscaler"]];

pub fn schema() -> Result<Json, doc::Error> {
    let skeleton = doc::parse(SKELETON, &Source::named("skeleton"))?.swap_remove(0);
    let mut trees = vec![skeleton.clone()];
    for section in CHOICES.map(|path| path.iter().map(|key| PathStep::Key(key.to_string())).collect::<Vec<_>>()) {
        let keys = read(&skeleton).keys.into_iter().map(|key| key.path.0);
        let choices = keys.filter(|path| path.len() == section.len() + 1 && path.starts_with(&section));
        trees.extend(choices.map(|path| skeleton.with(&path, skeleton.map([]))));
    }
    let mut top = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "requeue-sim scenario"});
    for tree in &trees {
        let Reading { keys, closed, .. } = read(tree);
        let objects: Vec<_> = keys.iter().filter(|key| key.kind == KeyKind::Objects).map(|key| &key.path.0).collect();
        let is_ours =
            |path: &[PathStep]| !objects.iter().any(|object| path.len() > object.len() && path.starts_with(object));
        for key in keys.iter().filter(|key| is_ours(&key.path.0)) {
            merge(at(&mut top, &key.path.0), of_key(key, tree));
        }
        for (path, names) in closed.iter().filter(|pair| is_ours(&pair.0.0)) {
            let section = at(&mut top, &path.0);
            merge(section, json!({"type": ["object", "null"], "additionalProperties": false}));
            names.iter().for_each(|name| _ = at(section, &[PathStep::Key(name.clone())]));
        }
    }
    for (path, hint) in hints::hints() {
        merge(at(&mut top, &path.split('.').map(|key| PathStep::Key(key.into())).collect::<Vec<_>>()), hint);
    }
    top["definitions"] = hints::definitions();
    Ok(top)
}

fn read(tree: &Node) -> Reading {
    let reader = Reader::default();
    build::read(&reader, &reader.record(tree));
    reader.finish()
}

/// The schema of what is at `path`, made if need be.
fn at<'a>(top: &'a mut Json, path: &[PathStep]) -> &'a mut Json {
    path.iter().fold(top, |parent, step| {
        let child = match step {
            PathStep::Key(key) if key == "*" => &mut parent["additionalProperties"],
            PathStep::Key(key) => &mut parent["properties"][key],
            PathStep::Item(..) => &mut parent["items"],
        };
        if !child.is_object() {
            *child = json!({});
        }
        child
    })
}

fn merge(schema: &mut Json, more: Json) {
    if let (Some(schema), Json::Object(more)) = (schema.as_object_mut(), more) {
        schema.extend::<Map<_, _>>(more);
    }
}

fn of_key(key: &KeyInfo, tree: &Node) -> Json {
    // In draft 7 a reference hides what stands beside it.
    let defined = |name: &str| json!({"allOf": [{"$ref": format!("#/definitions/{name}")}]});
    let mut schema = match key.kind {
        KeyKind::Section => return json!({}),
        KeyKind::Open => json!({"type": ["object", "null"]}),
        KeyKind::Objects => defined("objects"),
        KeyKind::Text | KeyKind::Quantity => json!({"type": ["string", "number", "boolean", "null"]}),
        KeyKind::Flag => json!({"type": "boolean"}),
        KeyKind::Choice(words) => json!({"enum": words}),
        KeyKind::Int(least, most) => json!({"type": "integer", "minimum": least, "maximum": most}),
        KeyKind::Real(least, 1.0) => {
            json!({"type": ["number", "string"], "minimum": least, "maximum": 1, "pattern": "%$"})
        }
        KeyKind::Real(least, most) => json!({"type": "number", "minimum": least, "maximum": most}),
        KeyKind::Duration if takes_distribution(key, tree) => defined("distribution"),
        KeyKind::Duration | KeyKind::GoDuration => defined("duration"),
    };
    // The default of `overtime` is whatever the horizon is.
    if let Some(default) = key.value.as_ref().filter(|_| key.path.to_string() != "overtime") {
        schema["default"] = serde_json::from_str(default).unwrap_or_else(|_| json!(default));
    }
    schema
}

fn takes_distribution(key: &KeyInfo, tree: &Node) -> bool {
    let inner = [&key.path.0[..], &[PathStep::Key("exponential".into())]].concat();
    read(&tree.with(&inner, tree.map([]))).keys.iter().any(|key| key.path.0 == inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The paths in `node` that a closed map of the schema does not know.
    fn other_keys(schema: &Json, node: &Node, path: &str) -> Vec<String> {
        let entries = node.entries().iter().flat_map(|entry| {
            let path = format!("{path}.{}", entry.key);
            match schema["properties"].get(&*entry.key).unwrap_or(&schema["additionalProperties"]) {
                Json::Bool(false) => vec![path],
                inner => other_keys(inner, &entry.node, &path),
            }
        });
        entries.chain(node.items().iter().flat_map(|item| other_keys(&schema["items"], item, path))).collect()
    }

    #[test]
    fn it_knows_every_key_of_the_built_ins_and_no_slip() {
        let schema = schema().unwrap();
        let unknown = |text| other_keys(&schema, &doc::parse(text, &Source::named("f")).unwrap()[0], "");
        for (name, text) in crate::input::BUILT_INS {
            assert_eq!(unknown(text), [""; 0], "{name}");
        }
        let slips =
            "{horizn: 1h, workloads: {a: {arrivals: {history: f, columns: {cpus: n}}}}, controllers: {mcad: {x: 1}}}";
        assert_eq!(unknown(slips), [".horizn", ".workloads.a.arrivals.columns.cpus", ".controllers.mcad.x"]);
        let workload = &schema["properties"]["workloads"]["additionalProperties"]["properties"];
        assert_eq!(workload["runtime"]["allOf"][0]["$ref"], "#/definitions/distribution");
        assert_eq!(workload["retry"]["properties"]["timeout"]["allOf"][0]["$ref"], "#/definitions/duration");
    }
}
