//! Tests of parsing, packing and writing together.

use super::builder::UNPACKED_ITEMS;
use super::format::Text;
use super::{Node, PathStep, Reader, Source, parse, parse_value, to_yaml};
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
    let chain = (1..200).fold("a0: &a0 [x]\n".to_string(), |text, n| text + &format!("a{n}: &a{n} [*a{}]\n", n - 1));
    for (text, words) in [
        ("kind: Job\nspec: {}\nkind: Secret", "f:3: the key `kind` is written twice; put a line `---`"),
        ("{\"a\": 1,\n\"b\": 2]", "f:2: not valid JSON"),
        (&format!("a: &a {}\nb: [{}]", "x".repeat(20_000), "*a,".repeat(30_000)), "REQUEUE_SIM_MAX_ALIASED_BYTES"),
        ("a:\n\tb: 1", "tabs"),
        ("```yaml\na: 1\n```", "backticks"),
        ("a:\u{a0}1\nb: 2", "non-breaking"),
        ("a: {{ .Values.a }}", "helm template"),
        (&"[".repeat(100_000), "REQUEUE_SIM_MAX_NESTING"),
        (&chain, "REQUEUE_SIM_MAX_NESTING"),
    ] {
        assert!(read(text).unwrap_err().contains(words), "{words}");
    }
}

#[test]
fn what_kubectl_takes_is_read() {
    for (text, value) in [
        ("a:\n  b: [\n    1\n  ]\n", json!({"a": {"b": [1]}})),
        ("a:\n  b: {\nc: 1\n}\n", json!({"a": {"b": {"c": 1}}})),
        ("a:\n  b: \"one\n  two\"\n", json!({"a": {"b": "one two"}})),
        ("{\n\t\"a\": \"\\ud83d\\ude42\"\n}", json!({"a": "🙂"})),
        ("{\"a\": 1, b: [2,],}", json!({"a": 1, "b": [2]})),
    ] {
        assert_eq!(read(text), Ok(vec![value]), "{text}");
    }
    assert_eq!(read("{\"a\": 1}\n{\"a\": 2}"), Ok(vec![json!({"a": 1}), json!({"a": 2})]));
}

#[test]
fn a_repeated_key_is_reported_only_where_it_is_read() {
    let text = "own: 1\nown: 1\nobjects:\n- {kind: Job, same: 1, same: 1, other: 1, other: 2, unread: 1, unread: 2}";
    let tree = parse(text, &Source::named("f")).unwrap().remove(0);
    let reader = Reader::default();
    reader.read(&tree).get("own");
    let object = reader.read(&tree).get("objects").objects(|_| true).remove(0);
    assert_eq!(["same", "other"].map(|key| object.get(key).text()), ["1", "2"]);
    drop(object);
    let reading = reader.finish();
    let problems: Vec<String> = reading.problems.iter().map(ToString::to_string).collect();
    assert_eq!(problems, ["f:2: own: is written twice; keep one"]);
    assert!(matches!(&reading.warnings[..], [only] if only.message.starts_with("f:4: other: is written twice")));
}

#[test]
fn a_stream_goes_on_after_its_head() {
    let streamed = |text: &str| {
        let (head, mut rest) = text.as_bytes().split_at(6);
        let documents = super::parse::documents(head, &mut rest, &Source::named("f"));
        documents.map(|documents| documents[0].to_json()).map_err(|error| error.to_string())
    };
    assert_eq!(streamed("a: 12é\nb: 2"), Ok(json!({"a": "12é", "b": 2})));
    assert_eq!(streamed("{\"a\": 1}"), Ok(json!({"a": 1})));
    assert_eq!(streamed("{\"a\": 1\n\"hush\"}"), Err("f:2: not valid JSON: missing comma".into()));
}

/// A list of `items`, after as many nulls as it takes to have them packed.
fn long_list(items: &[Json]) -> Json {
    json!({"items": std::iter::repeat_n(&Json::Null, UNPACKED_ITEMS).chain(items).collect::<Vec<_>>()})
}

#[test]
fn packed_items_remember_what_was_asked_of_them() {
    // There are enough of them to fill several batches.
    let pod = |n: usize| json!({"kind": "Pod", "spec": {"node": format!("n{n}"), "password": "hush"}, "status": 1});
    let text = long_list(&(0..9000).map(pod).collect::<Vec<_>>()).to_string();
    let tree = parse(&text, &Source::named("f")).unwrap().remove(0);
    let changed =
        [PathStep::Key("items".into()), PathStep::Item(UNPACKED_ITEMS + 1, None), PathStep::Key("status".into())];
    let tree = tree.with(&changed, parse_value("2", "--set").unwrap());
    let reader = Reader::default();
    for (n, pod) in reader.read(&tree).get("items").objects(|_| true).iter().enumerate() {
        assert_eq!(pod.visit(|pod| pod.at("spec.node").opt(Text)), Some(format!("n{n}")));
        if n == 1 {
            assert_eq!(pod.visit(|pod| pod.get("status").text()), "2");
        }
    }
    let mut asked: Vec<Json> = (0..9000).map(|n| json!({"kind": "Pod", "spec": {"node": format!("n{n}")}})).collect();
    asked[1]["status"] = json!(2);
    assert!(read(&to_yaml(&tree.asked_parts())) == Ok(vec![long_list(&asked)]));
}

/// The line and column of every value, and the line of every key.
fn places(node: &Node) -> Vec<(u32, u32)> {
    let entries = node.entries().iter().flat_map(|entry| [vec![(entry.line, 0)], places(&entry.node)].concat());
    let items = node.items().iter().flat_map(places);
    [(node.place.line, node.place.column)].into_iter().chain(entries).chain(items).collect()
}

proptest! {
    #![proptest_config(crate::base::seeded(128))]

    #[test]
    fn packing_keeps_every_key_and_place(values in prop::collection::vec(any_json(), 1..5)) {
        let items: Vec<Json> = values.iter().map(|value| json!({"a": value, "name": "n", "b": {"c": value}})).collect();
        let tree = parse(&json!(items).to_string(), &Source::named("f")).unwrap().remove(0);
        for text in [json!(items).to_string(), format!("{:#}", json!(items)), to_yaml(&tree)] {
            let open = parse(&text, &Source::named("f")).unwrap().remove(0);
            let mut packer = super::packed::Packer::default();
            prop_assert!(open.items().iter().all(|item| packer.pack(item.clone()).is_some()));
            let packed = open.list(packer.finish());
            prop_assert_eq!(packed.items()[0].name(), Some("n"));
            prop_assert_eq!(packed.to_json(), json!(items));
            prop_assert_eq!(places(&packed), places(&open));
        }
    }
}

fn any_json() -> impl Strategy<Value = Json> {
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
