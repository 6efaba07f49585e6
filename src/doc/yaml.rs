//! Builds the tree from YAML events: anchors, merge keys, and the limits on nesting and aliases.

use super::builder::{Builder, repeated_key};
use super::node::{Entry, Node, Place, Source, Value};
use super::problem::Error;
use crate::base::limits::{ALIASED, NESTING};
use crate::base::text::quoted;
use saphyr_parser::{Event, Parser, ScalarStyle};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A finished node, with its size and depth as if every alias were written out.
#[derive(Clone)]
struct Built {
    node: Node,
    size: u64,
    depth: usize,
}

/// A list or map whose end has not come yet. A map's children are its keys and values in turn.
struct Open {
    start: Built,
    anchor: usize,
    children: Vec<Node>,
}

/// `above` lines of the source stand before the text.
pub fn parse(text: &str, above: u32, source: &Arc<Source>, builder: &mut Builder) -> Result<Vec<Node>, Error> {
    let refuse = |line: u32, message: String| Error::at(&source.name, source.file_line(line), message);
    let (most_depth, most_aliased) = (NESTING.get() as usize, ALIASED.get());
    let (mut documents, mut open, mut anchors, mut aliased) = (Vec::new(), Vec::<Open>::new(), HashMap::new(), 0);
    let mut parser = Parser::new_from_str(text);
    while let Some(event) = parser.next_event() {
        let (event, span) = event.map_err(|error| {
            let line = error.marker().line();
            refuse(above + line as u32, syntax_message(error.info(), text.lines().nth(line.saturating_sub(1))))
        })?;
        let place =
            Place { source: source.clone(), line: above + span.start.line() as u32, column: span.start.col() as u32 };
        let line = place.line;
        let leaf = |value: Value| Built { node: Node { value, place }, size: 1, depth: 0 };
        let (built, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let text = builder.text(&text);
                let value = match style {
                    ScalarStyle::Plain if tag.is_none_or(|tag| tag.suffix != "str") => Value::plain(text),
                    ScalarStyle::Literal | ScalarStyle::Folded => Value::Block(text),
                    _ => Value::Quoted(text),
                };
                (leaf(value), anchor)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) if open.len() < most_depth => {
                open.push(Open { start: leaf(Value::Null), anchor, children: Vec::new() });
                continue;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                return Err(refuse(line, format!("this is {}", NESTING.refusal())));
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { mut start, anchor, children }) = open.pop() else { continue };
                start.node.value = match event {
                    Event::SequenceEnd => builder.list(children),
                    _ => map(children, builder).map_err(|(line, message)| refuse(line, message))?,
                };
                (start, anchor)
            }
            Event::Alias(anchor) => {
                let built: Option<&Built> = anchors.get(&anchor);
                let built = built.ok_or_else(|| refuse(line, "this alias refers to the value that holds it".into()))?;
                aliased += built.size;
                let passed = [(aliased > most_aliased, ALIASED), (open.len() + built.depth > most_depth, NESTING)];
                if let Some((_, limit)) = passed.iter().find(|pair| pair.0) {
                    return Err(refuse(line, format!("this alias makes {}", limit.refusal())));
                }
                (built.clone(), 0)
            }
            _ => continue,
        };
        if anchor > 0 {
            anchors.insert(anchor, built.clone());
        }
        match open.last_mut() {
            Some(parent) => {
                parent.start.size += built.size;
                parent.start.depth = parent.start.depth.max(built.depth + 1);
                parent.children.push(built.node);
            }
            None => documents.push(built.node),
        }
    }
    Ok(documents)
}

fn map(children: Vec<Node>, builder: &mut Builder) -> Result<Value, (u32, String)> {
    let (mut entries, mut merged) = (Vec::with_capacity(children.len() / 2), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(node)) = (children.next(), children.next()) {
        let line = key.place.line;
        match key.value {
            Value::Plain(key) if &*key == "<<" && node.is_list() => merged.extend_from_slice(node.items()),
            Value::Plain(key) if &*key == "<<" => merged.push(node),
            Value::Plain(key) | Value::Quoted(key) | Value::Block(key) => {
                if !builder.drops(&key) {
                    entries.push(Entry::new(key, line, node));
                }
            }
            Value::Null => entries.push(Entry::new("null".into(), line, node)),
            _ => {
                return Err((
                    line,
                    "a key must be text; if this is a template, render it first (helm template)".into(),
                ));
            }
        }
    }
    if let Some(entry) = repeated_key(&entries) {
        return Err((entry.line, format!("the key {} is written twice; keep one", quoted(&entry.key))));
    }
    if !merged.is_empty() {
        let mut taken: HashSet<Arc<str>> = entries.iter().map(|entry| entry.key.clone()).collect();
        entries.extend(merged.iter().flat_map(Node::entries).filter(|e| taken.insert(e.key.clone())).cloned());
    }
    Ok(builder.map(&mut entries, 0))
}

/// The parser's complaint, with the likely cause. The line itself is not shown: it may hold a secret.
fn syntax_message(complaint: &str, line: Option<&str>) -> String {
    let line = line.unwrap_or_default();
    if complaint.contains("recursion") {
        return format!("this is {}", NESTING.refusal());
    }
    let hint = if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if line.contains("{{") {
        "; if this is a template, render it first (helm template)"
    } else {
        ""
    };
    format!("not valid YAML or JSON: {complaint}{hint}")
}

#[cfg(test)]
pub mod tests {
    use crate::doc::{Source, parse, to_yaml};
    use proptest::prelude::*;
    use serde_json::{Value as Json, json};

    fn read(text: &str) -> Result<Vec<Json>, String> {
        let documents = parse(text, &Source::named("f")).map_err(|error| error.to_string())?;
        Ok(documents.iter().map(|document| document.to_json()).collect())
    }

    #[test]
    fn merge_keys_yield_to_written_ones() {
        let documents = read("---\n# nothing\n---\na: &a {x: 1, y: 2}\nb: {<<: *a, y: '3'}").unwrap();
        assert_eq!(documents, [json!({"a": {"x": 1, "y": 2}, "b": {"y": "3", "x": 1}})]);
    }

    #[test]
    fn refusals_name_the_line_and_the_cause() {
        let chain =
            (1..200).fold("a0: &a0 [x]\n".to_string(), |text, n| text + &format!("a{n}: &a{n} [*a{}]\n", n - 1));
        for (text, words) in [
            ("a: 1\na: 2", "f:2: the key `a` is written twice"),
            ("{\"a\": 1,\n\"a\": 2}", "f:2: the key `a` is written twice"),
            ("a:\n\tb: 1", "tabs"),
            ("a: {{ .Values.a }}", "helm template"),
            (&"[".repeat(100_000), "REQUEUE_SIM_MAX_NESTING"),
            (&chain, "REQUEUE_SIM_MAX_NESTING"),
        ] {
            assert!(read(text).unwrap_err().contains(words), "{words}");
        }
    }

    pub fn any_json() -> impl Strategy<Value = Json> {
        let text = prop_oneof!["\\PC{0,8}", "[ -~\n\t\u{0}\u{85}\u{2028}]{0,8}", "(yes|no|~|null|1e3|<<|0x1|---)"];
        let leaf = prop_oneof![Just(Json::Null), any::<i64>().prop_map(Json::from), text.clone().prop_map(Json::from)];
        leaf.prop_recursive(4, 40, 5, move |inner| {
            let map = prop::collection::btree_map(text.clone(), inner.clone(), 0..5);
            prop_oneof![
                prop::collection::vec(inner, 0..5).prop_map(Json::from),
                map.prop_map(|map| map.into_iter().collect()),
            ]
        })
    }

    #[test]
    fn a_very_long_key_survives_being_written() {
        let key = "k".repeat(2000);
        let value = json!({&key: [{&key: {&key: 1, "b": 2}, "c": 3}]});
        let tree = parse(&value.to_string(), &Source::named("f")).unwrap().remove(0);
        assert_eq!(read(&to_yaml(&tree)), Ok(vec![value]));
    }

    proptest! {
        #![proptest_config(crate::base::seeded(1024))]

        #[test]
        fn json_reads_as_serde_reads_it_and_survives_being_written_as_yaml(value in any_json()) {
            let value = json!({"top": value});
            let tree = parse(&format!("{value:#}"), &Source::named("f")).unwrap().remove(0);
            prop_assert_eq!(tree.to_json(), value.clone());
            prop_assert_eq!(read(&to_yaml(&tree)), Ok(vec![value]));
        }

        #[test]
        fn any_text_is_read_or_refused_with_its_line(text in "[\\[\\]{}\"'\\\\:,&*<|>#?!a1ué \n\t-]{0,40}") {
            if let Err(message) = read(&text) {
                prop_assert!(message.starts_with("f:"), "{}", message);
            }
        }
    }
}
