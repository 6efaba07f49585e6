//! Tells which parts of a user's file must stay out of a result folder, which gets passed on.
//!
//! Nothing marks a password as one, so the test runs the other way: a value may be copied only if the simulation
//! read it, or if it is of a kind that holds no free text.

use crate::base::quantity::Quantity;
use crate::base::time;
use crate::doc::{self, Node, Source};
use std::collections::BTreeSet;

/// A key that ends like one of these, in lower case, names something or picks from a list.
const NAMING_KEYS: [&str; 14] = [
    "apiversion",
    "kind",
    "name",
    "namespace",
    "labels",
    "image",
    "policy",
    "mode",
    "type",
    "status",
    "protocol",
    "address",
    "path",
    "frameworks",
];
/// All that lies under these keys is handed to the user's own programs.
const FREE_KEYS: [&str; 3] = ["env", "stringData", "binaryData"];
/// So are the words in these lists.
const FREE_LISTS: [&str; 2] = ["args", "command"];
/// Text that holds one of these, in a key or a comment too, is taken to hold a credential.
const TELLING_WORDS: [&str; 9] =
    ["passw", "passphrase", "pwd", "secret", "token", "credential", "apikey", "api_key", "bearer"];

/// The keys and values that a result holds anyway, in its `scenario.yaml`.
pub struct Public(BTreeSet<(String, String)>);

impl Public {
    pub fn of(stored_scenario: &str) -> Self {
        let mut pairs = BTreeSet::new();
        visit_text(stored_scenario, &mut Vec::new(), &mut |keys, value| {
            pairs.insert((keys.last().cloned().unwrap_or_default(), value.into()));
        });
        Self(pairs)
    }

    pub fn add(&mut self, key: &str, value: &Node) {
        visit(value, &mut vec![key.into()], &mut |keys, value| {
            self.0.insert((keys.last().cloned().unwrap_or_default(), value.into()));
        });
    }

    /// Whether a whole file, or some of its documents, may be copied.
    pub fn allows_copy(&self, text: &str) -> bool {
        !has_telling_word(text) && self.private_values(text).is_empty()
    }

    /// Whether `excerpt`, which is taken from the file `text`, may be shown.
    pub fn allows_excerpt(&self, excerpt: &str, text: &str) -> bool {
        let values = self.private_values(text);
        let mut lines = values.iter().flat_map(|value| value.lines()).map(str::trim).filter(|line| line.len() > 3);
        // A value with quotes or backslashes is spelled otherwise in the file, so its plain stretches are sought.
        let shows = |line: &str| line.split(['"', '\'', '\\']).any(|part| part.len() > 3 && excerpt.contains(part));
        !has_telling_word(excerpt) && !lines.any(shows)
    }

    fn private_values(&self, text: &str) -> Vec<String> {
        let mut found = Vec::new();
        visit_text(text, &mut Vec::new(), &mut |keys, value| {
            if !self.is_harmless(keys, value) {
                found.push(value.to_string());
            }
        });
        found
    }

    fn is_harmless(&self, keys: &[String], value: &str) -> bool {
        let key = keys.last().cloned().unwrap_or_default();
        let is_free = |key: &String| FREE_KEYS.contains(&key.as_str()) || has_telling_word(key);
        let is_naming = |key: &String| NAMING_KEYS.iter().any(|end| key.to_lowercase().ends_with(end));
        let is_label = keys.len() > 1 && keys[keys.len() - 2].to_lowercase().ends_with("labels");
        let is_amount = time::parse(value).is_ok() || Quantity::parse(value).is_ok() || value.parse::<bool>().is_ok();
        let is_name = (is_naming(&key) || is_label) && !value.contains(['@', '?', '=']);
        !keys.iter().any(is_free)
            && !FREE_LISTS.contains(&key.as_str())
            && (is_amount || is_name || self.0.contains(&(key, value.into())))
    }
}

fn has_telling_word(text: &str) -> bool {
    let text = text.to_lowercase();
    let has_login = |rest: &str| rest.split([' ', '/', '\n']).next().is_some_and(|host| host.contains('@'));
    TELLING_WORDS.iter().any(|word| text.contains(word)) || text.split("://").skip(1).any(has_login)
}

type Visitor<'a> = &'a mut dyn FnMut(&[String], &str);

/// Shows `see` each value of a text with the keys above it. A text that is no map or list is one value.
fn visit_text(text: &str, keys: &mut Vec<String>, see: Visitor) {
    match doc::parse(text, &Source::named("")) {
        Ok(documents) if documents.iter().all(|document| document.is_map() || document.is_list()) => {
            documents.iter().for_each(|document| visit(document, keys, see));
        }
        _ => see(keys, text),
    }
}

fn visit(node: &Node, keys: &mut Vec<String>, see: Visitor) {
    match node.text() {
        // A ConfigMap holds its files as strings.
        Some(text) if keys.len() > 1 && keys[keys.len() - 2] == "data" && text.contains('\n') => {
            visit_text(text, keys, see)
        }
        Some(text) => see(keys, text),
        None => {}
    }
    node.items().iter().for_each(|item| visit(item, keys, see));
    for entry in node.entries() {
        keys.push(entry.key.to_string());
        visit(&entry.node, keys, see);
        keys.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_read_and_what_holds_no_free_text_is_copied() {
        let public = Public::of("growth: linear");
        for (text, allowed) in [
            ("{kind: Job, growth: linear, labels: {team: ml}, timeout: 5m, on: true} # why", true),
            ("kind: ConfigMap\ndata:\n  c.yaml: |\n    kind: Configuration\n    timeout: 1h\n", true),
            ("kind: ConfigMap\ndata:\n  c.yaml: |\n    db: {user: root}\n", false),
            ("kind: ConfigMap\ndata:\n  run.sh: |\n    login root\n", false),
            ("{env: [{name: PIN, value: 1234}]}", false),
            ("{args: [--login, x]}", false),
            ("{annotations: {note: hunter2}}", false),
            ("{address: 'root:x@db:3306'}", false),
            ("{timeout: 1h} # the Password is x", false),
            ("{timeout: 1h} # see https://root:x@host/", false),
        ] {
            assert_eq!(public.allows_copy(text), allowed, "{text}");
        }
    }

    #[test]
    fn an_excerpt_is_refused_if_it_shows_a_private_value() {
        let (public, text) = (Public::of(""), "a: {timeout: 1h, note: 'it''s hunter2'}\nb: 2\n");
        assert!(public.allows_excerpt("-b: 2", text) && !public.allows_excerpt(text, text));
    }
}
