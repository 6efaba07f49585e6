//! Writes a tree as YAML that reads back alike. Stored scenarios and edits of users' files are all written here.

use super::node::{Node, Value};

/// A collection is written on one line if it fits in this many characters.
const INLINE: usize = 80;
/// YAML wants a `?` before a key of 1,024 characters.
const LONG_KEY: usize = 1000;

pub fn to_yaml(node: &Node) -> String {
    let mut text = String::new();
    block(node, 0, &Layout { step: 2, inline: |node| inline(node, INLINE, false) }, &mut text);
    text
}

/// A value on one line, as YAML or as JSON.
pub fn flow(node: &Node, json: bool) -> String {
    inline(node, usize::MAX, json).unwrap_or_default()
}

/// A map with each key on a line of its own, and each level indented by `step`.
pub fn expanded(map: &Node, step: usize) -> String {
    let mut text = String::new();
    block(map, 0, &Layout { step, inline: |node| node.entries().is_empty().then(|| flow(node, false)) }, &mut text);
    text
}

struct Layout {
    step: usize,
    /// The text of a node that is to stand on one line.
    inline: fn(&Node) -> Option<String>,
}

/// A string as a YAML scalar: bare where no reader could take it for anything else.
pub fn scalar_text(text: &str) -> String {
    let words = ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "nan", "infinity"];
    let looks_typed = words.iter().any(|word| text.eq_ignore_ascii_case(word)) || text.parse::<f64>().is_ok();
    if is_bare(text) && !looks_typed && !text.starts_with("0x") && !text.starts_with(['.', '-']) {
        return text.into();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        c if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}') => format!("\\u{:04x}", c as u32),
        c => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn is_bare(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "._/+-".contains(c)) && text.chars().any(|c| c.is_alphanumeric())
}

/// The node on one line, unless it is a collection that needs more than `room` characters.
fn inline(node: &Node, room: usize, json: bool) -> Option<String> {
    let key = |key: &str| if json { serde_json::Value::from(key).to_string() } else { scalar_text(key) };
    let joined = |parts: &mut dyn Iterator<Item = (String, &Node)>| {
        let mut text = String::new();
        for (label, node) in parts {
            text += if text.is_empty() { "" } else { ", " };
            text += &label;
            text += &inline(node, room.checked_sub(text.len() + 2)?, json)?;
        }
        (text.len() <= room).then_some(text)
    };
    Some(match &node.value {
        Value::Null => "null".into(),
        Value::Plain(_) | Value::Quoted(_) | Value::Block(_) if json => node.to_json().to_string(),
        Value::Plain(text) if is_bare(text) && !text.starts_with("--") => text.to_string(),
        Value::Plain(text) | Value::Quoted(text) | Value::Block(text) => scalar_text(text),
        Value::List(items) => format!("[{}]", joined(&mut items.iter().map(|item| (String::new(), item)))?),
        Value::Map(entries) => {
            format!("{{{}}}", joined(&mut entries.iter().map(|e| (key(&e.key) + ": ", &e.node)))?)
        }
    })
}

/// Writes from the current position, which is at column `indent`.
fn block(node: &Node, indent: usize, layout: &Layout, text: &mut String) {
    let entries = node.entries().iter().map(|entry| match scalar_text(&entry.key) {
        key if key.len() > LONG_KEY => (format!("? {key}\n{}:", " ".repeat(indent)), &entry.node),
        key => (key + ":", &entry.node),
    });
    let items = node.items().iter().map(|item| ("-".to_string(), item));
    let start = text.len();
    for (label, child) in entries.chain(items) {
        if text.len() > start {
            *text += &" ".repeat(indent);
        }
        *text += &label;
        let child = child.transient();
        match (layout.inline)(&child) {
            Some(line) => *text += &format!(" {line}\n"),
            None if node.is_list() => {
                *text += " ";
                block(&child, indent + 2, layout, text);
            }
            None => {
                *text += &format!("\n{}", " ".repeat(indent + layout.step));
                block(&child, indent + layout.step, layout, text);
            }
        }
    }
    if text.len() == start {
        *text += &(flow(node, false) + "\n");
    }
}
