//! Proposes edits of a text that might put one value in place, the least intrusive first.

use crate::doc::emit::{expanded, flow};
use crate::doc::{Node, PathStep, Value};
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Editor<'a>(pub &'a str);

/// Proposals.
impl Editor<'_> {
    /// Whole edited texts. The trees are what the text reads as and should read as; they part at `path`.
    pub fn edits(self, have: &Node, want: &Node, path: &[PathStep]) -> Vec<String> {
        let mut edits = Vec::new();
        if let (Some(old), Some(new)) = (have.at(path), want.at(path)) {
            edits.extend(self.in_block_scalar(old, new));
            edits.extend(self.in_place(old, new));
        }
        // An alias or a merge key may stand at any level above the value.
        for depth in (1..path.len()).rev() {
            if let (Some(map), PathStep::Key(key), Some(new)) =
                (have.at(&path[..depth]), &path[depth], want.at(&path[..=depth]))
            {
                edits.extend(self.after_key(map, key, new));
                edits.extend(self.added(map, key, new));
            }
        }
        edits
    }

    fn in_place(self, old: &Node, new: &Node) -> Option<String> {
        let mut start = self.start_of(old)?;
        // An anchor or a tag before the value stays.
        while self.0[start..].starts_with(['&', '!']) {
            start = self.0.len() - self.0[start..].split_once(' ')?.1.trim_start_matches(' ').len();
        }
        let rest = &self.0[start..];
        let (length, written) = match (&old.value, new.to_json().as_str()) {
            (Value::Quoted(_), Some(text)) if rest.starts_with('\'') => {
                (token_length(rest)?, format!("'{}'", text.replace('\'', "''")))
            }
            (Value::Quoted(_), Some(_)) => (token_length(rest)?, flow(new, true)),
            (Value::Plain(text), _) if rest.starts_with(&**text) => (text.len(), flow(new, self.is_json())),
            _ if rest.starts_with(['{', '[', '"', '\'']) => (token_length(rest)?, flow(new, self.is_json())),
            _ => return None,
        };
        Some(self.replacing(start..start + length, &written))
    }

    /// Rewrites only the lines of a `|` scalar that differ.
    fn in_block_scalar(self, old: &Node, new: &Node) -> Option<String> {
        let (Value::Block(before), Some(after)) = (&old.value, new.text()) else { return None };
        let (before, after): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
        let head = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
        let ends = before[head..].iter().rev().zip(after[head..].iter().rev());
        let tail = ends.take_while(|(a, b)| a == b).count();
        let line = |index: usize| self.line_start(old.place.line + 1 + index as u32).unwrap_or(self.0.len());
        let written = before.iter().position(|line| !line.trim().is_empty())?;
        let indent = indent_of(self.line_at(line(written))).checked_sub(indent_of(before[written]))?;
        let lines = self.indented(after[head..after.len() - tail].iter().copied(), indent);
        // Each line is taken with the break before it, as the last line of a file may have none after it.
        let end_of = |count: usize| self.line_start(old.place.line + count as u32).map(|start| self.line_end(start));
        Some(self.replacing(end_of(head)?..end_of(before.len() - tail)?, &lines))
    }

    /// Replaces whatever follows `key:`, be it nothing, a word, an alias or a block.
    fn after_key(self, map: &Node, key: &str, new: &Node) -> Vec<String> {
        let entry = map.entries().iter().find(|entry| &*entry.key == key);
        let Some(start) = entry.and_then(|entry| self.line_start(entry.line)) else { return Vec::new() };
        let (line, written) = (self.line_at(start), format!(" {}", flow(new, self.is_json())));
        let first = self.start_of(map).unwrap_or(0);
        let mut edits = Vec::new();
        for (column, _) in line.match_indices(key).filter(|(column, _)| start + column >= first).take(16) {
            let rest = line[column + key.len()..].trim_start_matches(['"', '\'', ' ']);
            let Some(rest) = rest.strip_prefix(':') else { continue };
            let (colon, value) = (start + line.len() - rest.len(), rest.trim_start());
            let word = value.find([' ', ',', '}', ']', '#']).unwrap_or(value.len());
            if word > 0 {
                edits.push(self.replacing(colon..start + line.len() - value.len() + word, &written));
            } else if !new.entries().is_empty() {
                let end = start + line.len();
                let step = self.indent_step();
                edits.push(self.replacing(end..end, &self.indented(expanded(new, step).lines(), column + step)));
            }
            edits.push(self.replacing(colon..colon, &written));
            edits.push(self.replacing(colon..self.block_end(start, column + 1), &written));
        }
        edits
    }

    /// Adds `key` as the last of a map.
    fn added(self, map: &Node, key: &str, new: &Node) -> Option<String> {
        let (start, entry) = (self.start_of(map).filter(|_| map.is_map())?, map.map([(key, new.clone())]));
        if !self.0[start..].starts_with('{') {
            let indent = map.place.column as usize;
            let end = self.block_end(start, indent);
            return Some(
                self.replacing(end..end, &self.indented(expanded(&entry, self.indent_step()).lines(), indent)),
            );
        }
        let inside = self.0[start..start + token_length(&self.0[start..])? - 1].trim_end();
        let (end, written) = (start + inside.len(), flow(&entry, self.is_json()));
        let written = &written[1..written.len() - 1];
        let comma = if inside.ends_with(['{', ',']) { "" } else { "," };
        let gap = match inside.lines().nth(1) {
            Some(second) => format!("{}{}", self.line_break(), &second[..second.len() - second.trim_start().len()]),
            None if inside == "{" => String::new(),
            None => " ".into(),
        };
        Some(self.replacing(end..end, &format!("{comma}{gap}{written}")))
    }
}

/// Finding lines, columns and indentation in the text.
impl<'a> Editor<'a> {
    fn is_json(self) -> bool {
        self.0.trim_start().starts_with(['{', '['])
    }

    fn line_break(self) -> &'static str {
        if self.0.contains("\r\n") { "\r\n" } else { "\n" }
    }

    fn indent_step(self) -> usize {
        let written = self.0.lines().filter(|line| line.trim_start().starts_with(char::is_alphabetic));
        written.map(indent_of).filter(|&indent| indent > 0).min().unwrap_or(2)
    }

    fn line_start(self, line: u32) -> Option<usize> {
        let starts = self.0.match_indices('\n').map(|(at, _)| at + 1);
        std::iter::once(0).chain(starts).nth((line as usize).checked_sub(1)?)
    }

    /// From `at` to the end of its line, without the break.
    fn line_at(self, at: usize) -> &'a str {
        self.0[at..].lines().next().unwrap_or_default()
    }

    fn line_end(self, at: usize) -> usize {
        at + self.line_at(at).len()
    }

    fn start_of(self, node: &Node) -> Option<usize> {
        let line = self.line_start(node.place.line)?;
        Some(line + self.0[line..].char_indices().nth(node.place.column as usize)?.0)
    }

    /// The end of the last line of a block that starts at `start` and goes on while lines have this `indent`.
    /// Comments below it belong to what follows, unless they are indented further.
    fn block_end(self, start: usize, indent: usize) -> usize {
        let (mut end, mut at) = (self.line_end(start), start);
        while let Some(length) = self.0[at..].find('\n') {
            at += length + 1;
            let line = self.line_at(at);
            let (depth, words) = (indent_of(line), line.trim());
            let item = depth + 1 == indent && words.starts_with("- ");
            if words.is_empty() || (words.starts_with('#') && depth <= indent) {
                continue;
            } else if (depth < indent && !item) || line.starts_with("---") || line.starts_with("...") {
                break;
            }
            end = self.line_end(at);
        }
        end
    }

    /// Lines to put at the end of another.
    fn indented<'l>(self, lines: impl Iterator<Item = &'l str>, indent: usize) -> String {
        let line_break = self.line_break();
        lines
            .map(|line| format!("{line_break}{}{line}", " ".repeat(if line.is_empty() { 0 } else { indent })))
            .collect()
    }

    fn replacing(self, range: Range<usize>, with: &str) -> String {
        [&self.0[..range.start], with, &self.0[range.end..]].concat()
    }
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The length of the quoted string or bracketed collection that `text` starts with.
fn token_length(text: &str) -> Option<usize> {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0usize);
    loop {
        let starts_word = at == 0 || b" \t\n{[,:".contains(&bytes[at - 1]);
        match *bytes.get(at)? {
            quote @ (b'"' | b'\'') if starts_word => loop {
                at += 1;
                match (quote, *bytes.get(at)?, bytes.get(at + 1)) {
                    (b'"', b'\\', _) | (b'\'', b'\'', Some(b'\'')) => at += 1,
                    (_, byte, _) if byte == quote => break,
                    _ => {}
                }
            },
            b'#' if starts_word => at += text[at..].find('\n')?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.checked_sub(1)?,
            _ if depth == 0 => return None,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}
