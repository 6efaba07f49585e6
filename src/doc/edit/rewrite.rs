//! Makes a YAML or JSON text read as a wanted tree, with the smallest edits that do it.
//!
//! Edits are proposed by looking at the text, and believed only once the parser agrees. So an odd layout can
//! make this give up, and cannot make it write something else.

use super::proposals::Editor;
use crate::doc::{self, Node, PathStep, Source, Value};

/// `text` with `value` at `path`, which starts with the number of a document. Nothing else changes its meaning,
/// not even an alias of the value.
pub fn rewrite(text: &str, path: &[PathStep], value: Node) -> Option<String> {
    let (mut text, mut have) = (text.to_string(), documents(text)?);
    let want = have.with(path, value);
    while let Some(next) = first_difference(&have, &want) {
        (text, have) = Editor(&text).edits(&have, &want, &next.path).into_iter().find_map(|edited| {
            let tree = documents(&edited)?;
            first_difference(&tree, &want).is_none_or(|left| left.alike > next.alike).then_some((edited, tree))
        })?;
    }
    Some(text)
}

/// The documents of a text as one list.
pub fn documents(text: &str) -> Option<Node> {
    let documents = doc::parse(text, &Source::named("")).ok()?;
    Some(documents.first()?.clone().list(documents))
}

#[derive(Default)]
struct Difference {
    path: Vec<PathStep>,
    /// How many nodes before it are as wanted.
    alike: usize,
}

fn first_difference(have: &Node, want: &Node) -> Option<Difference> {
    let mut difference = Difference::default();
    differs(Some(have), want, &mut difference).then_some(difference)
}

fn differs(have: Option<&Node>, want: &Node, at: &mut Difference) -> bool {
    let Some(have) = have else { return true };
    let same_shape = match (&have.value, &want.value) {
        (Value::Map(entries), Value::Map(_)) => entries.iter().all(|entry| want.peek(&entry.key).is_some()),
        (Value::List(a), Value::List(b)) => a.len() == b.len(),
        (Value::List(_) | Value::Map(_), _) | (_, Value::List(_) | Value::Map(_)) => false,
        _ => have.to_json() == want.to_json(),
    };
    if !same_shape {
        return true;
    }
    at.alike += 1;
    children(want).any(|(step, child)| {
        let old = have.at(std::slice::from_ref(&step));
        at.path.push(step);
        differs(old, child, at) || at.path.pop().is_none()
    })
}

pub fn children(node: &Node) -> impl Iterator<Item = (PathStep, &Node)> {
    let entries = node.entries().iter().map(|entry| (PathStep::Key(entry.key.to_string()), &entry.node));
    entries.chain(node.items().iter().enumerate().map(|(index, item)| (PathStep::Item(index, None), item)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::{Value as Json, json};

    fn set(text: &str, path: &str, value: &str) -> String {
        let step = |name: &str| name.parse().map_or(PathStep::Key(name.into()), |index| PathStep::Item(index, None));
        let path: Vec<PathStep> = path.split('.').map(step).collect();
        rewrite(text, &path, doc::parse_value(value, "test").unwrap()).unwrap_or_else(|| panic!("gave up on {text}"))
    }

    #[test]
    fn only_the_value_changes() {
        for (before, path, value, after) in [
            ("# é\na:   1  # why\nb: 1\n", "0.a", "20", "# é\na:   20  # why\nb: 1\n"),
            ("é: {ü: 1, b: 1}", "0.é.b", "2", "é: {ü: 1, b: 2}"),
            ("a: '5m' # x\r\nb: \"it's\"\r\n", "0.a", "90s", "a: '90s' # x\r\nb: \"it's\"\r\n"),
            ("a: \"1\"\n", "0.a", "'3'", "a: \"3\"\n"),
            ("# none\n---\na: 1\n---\na: [1, 1]\n", "1.a.1", "2", "# none\n---\na: 1\n---\na: [1, 2]\n"),
            ("a:   # later\nb: 1\n", "0.a", "2", "a: 2   # later\nb: 1\n"),
            ("a: ~\n", "0.a", "2", "a: 2\n"),
            ("a: {x: 1} # c\nb: 1\n", "0.a", "{z: 2}", "a: {z: 2} # c\nb: 1\n"),
            ("a:\n  x: 1\nb: 1\n", "0.a", "5m", "a: 5m\nb: 1\n"),
            ("{\"a\": \"5m\", \"b\": 1}", "0.a", "1h", "{\"a\": \"1h\", \"b\": 1}"),
            ("{\"a\": 0}", "0.a", "500m", "{\"a\": \"500m\"}"),
        ] {
            assert_eq!(set(before, path, value), after);
        }
    }

    #[test]
    fn missing_keys_are_added_in_the_style_of_their_neighbours() {
        for (before, path, after) in [
            ("a:\n  x: 1 # x\n\n# about b\nb: 1\n", "0.a.k", "a:\n  x: 1 # x\n  k: 7\n\n# about b\nb: 1\n"),
            ("a:\n- x: 1\n  z:\n  - 1\n- x: 2", "0.a.0.k", "a:\n- x: 1\n  z:\n  - 1\n  k: 7\n- x: 2"),
            ("a: 1\r\n---\r\nb: 1", "0.p.k", "a: 1\r\np:\r\n  k: 7\r\n---\r\nb: 1"),
            ("a:\n    x: 1\n", "0.a.p.k", "a:\n    x: 1\n    p:\n        k: 7\n"),
            ("a: # none yet\nb: 1\n", "0.a.k", "a: # none yet\n  k: 7\nb: 1\n"),
            ("a: {}\n", "0.a.k", "a: {k: 7}\n"),
            ("a: { x: '}' }\n", "0.a.p.k", "a: { x: '}', p: {k: 7} }\n"),
            ("{\n  \"a\": 1\n}\n", "0.p.k", "{\n  \"a\": 1,\n  \"p\": {\"k\": 7}\n}\n"),
        ] {
            assert_eq!(set(before, path, "7"), after);
        }
    }

    #[test]
    fn what_shares_a_value_through_an_alias_keeps_it() {
        let text = "a: &a {x: 1}\nb: *a # same\nc:\n  <<: *a\n";
        let anchored = "w:\n  # why\n  t: &t 1h # long\n  r: *t\n";
        assert_eq!(set(anchored, "0.w.t", "5m"), "w:\n  # why\n  t: &t 5m # long\n  r: 1h\n");
        assert_eq!(set(anchored, "0.w.r", "5m"), "w:\n  # why\n  t: &t 1h # long\n  r: 5m\n");
        assert_eq!(set(text, "0.b.x", "2"), "a: &a {x: 1}\nb: {x: 2} # same\nc:\n  <<: *a\n");
        assert_eq!(set(text, "0.c.x", "2"), "a: &a {x: 1}\nb: *a # same\nc:\n  <<: *a\n  x: 2\n");
        assert_eq!(set(text, "0.a.x", "2"), "a: &a {x: 2}\nb: {x: 1} # same\nc:\n  <<: *a\n  x: 1\n");
    }

    #[test]
    fn a_block_of_text_keeps_its_header_and_its_other_lines() {
        let text = "data:\n  c.yaml:  |2 # note\n  \n    a: 1\n\n    b: 2\n  other: x\n";
        let after = "data:\n  c.yaml:  |2 # note\n  \n    a: 1\n\n    b: 3\n    c: 4\n  other: x\n";
        let path = [PathStep::Item(0, None), PathStep::Key("data".into()), PathStep::Key("c.yaml".into())];
        let value = documents(text).unwrap().holding(Value::Block("\na: 1\n\nb: 3\nc: 4\n".into()));
        assert_eq!(rewrite(text, &path, value).unwrap(), after);
    }

    fn any_tree() -> impl Strategy<Value = Json> {
        let leaf = prop_oneof![Just(Json::Null), (0..3).prop_map(Json::from), "[ -~é]{0,30}".prop_map(Json::from)];
        leaf.prop_recursive(4, 40, 4, |inner| {
            let map = prop::collection::btree_map("[a-c]", inner.clone(), 0..4);
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Json::from), map.prop_map(Json::from_iter)]
        })
    }

    proptest! {
        #![proptest_config(crate::base::seeded(512))]

        #[test]
        fn any_key_of_any_tree_can_be_set(tree in any_tree(), keys in prop::collection::vec("[a-c]", 0..4)) {
            let mut want = json!({"top": tree});
            let pretty = format!("{want:#}");
            let yaml = doc::to_yaml(&documents(&pretty).unwrap().items()[0]);
            let texts = [want.to_string(), pretty, yaml];
            *keys.iter().fold(&mut want["top"], |node, key| {
                if !node.is_object() {
                    *node = json!({});
                }
                &mut node[key]
            }) = json!("90s");
            let path = keys.iter().fold("0.top".to_string(), |path, key| path + "." + key);
            let [short, pretty, yaml] = texts.map(|text| set(&text, &path, "90s"));
            prop_assert_eq!(&serde_json::from_str::<Json>(&short).unwrap(), &want);
            prop_assert_eq!(&serde_json::from_str::<Json>(&pretty).unwrap(), &want);
            prop_assert_eq!(documents(&yaml).unwrap().items()[0].to_json(), want);
        }
    }
}
