//! A unified diff of the changed lines alone. Their neighbours may hold passwords, and a report gets passed on.

use diffy::{DiffOptions, Hunk, Line, Patch};

/// How much before a change in a crowded line is shown: enough for its key.
const LEAD: usize = 24;

fn patch<'t>(before: &'t str, after: &'t str) -> Patch<'t, str> {
    DiffOptions::new().set_context_len(0).create_patch(before, after)
}

/// What `patch` applies.
pub fn unified_diff(name: &str, before: &str, after: &str) -> String {
    let text = patch(before, after).to_string();
    format!("--- {name}\n+++ {name}\n{}", text.splitn(3, '\n').nth(2).unwrap_or_default())
}

/// The lines that go and those that come, without their ends.
fn sides<'t>(hunk: &Hunk<'t, str>) -> [Vec<&'t str>; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    for line in hunk.lines() {
        match *line {
            Line::Delete(text) => sides[0].extend(text.lines()),
            Line::Insert(text) => sides[1].extend(text.lines()),
            Line::Context(_) => {}
        }
    }
    sides
}

/// For a reader.
pub fn changed_lines(name: &str, before: &str, after: &str) -> String {
    let [old, new] = [before, after].map(|text| text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
    let mut text = format!("--- {name}\n+++ {name}\n");
    for hunk in patch(&old, &new).hunks() {
        let [gone, come] = sides(hunk);
        text += &format!("@@ -{} +{} @@\n", hunk.old_range(), hunk.new_range());
        if gone.len() == come.len() && gone.iter().any(|line| is_crowded(line)) {
            text.extend(gone.iter().zip(come).map(|(gone, come)| changed_parts(gone, come)));
        } else {
            let lines = gone.iter().map(|line| ('-', line)).chain(come.iter().map(|line| ('+', line)));
            text.extend(lines.map(|(sign, line)| format!("{sign}{line}\n")));
        }
    }
    text
}

/// Whether a line holds other values too, as one of JSON may. Only its change is shown then.
fn is_crowded(line: &str) -> bool {
    let code = line.split(" #").next().unwrap_or_default();
    code.matches(':').count() > 1 && code.contains([',', '\\'])
}

fn changed_parts(gone: &str, come: &str) -> String {
    let [old, new] = [gone, come].map(|line| line.split_inclusive([',', ':', '{', '}', '\\']).collect::<Vec<_>>());
    let [before, after] = [&old, &new].map(|parts| parts.join("\n") + "\n");
    let (mut minus, mut plus) = (String::from("-..."), String::from("+..."));
    for hunk in patch(&before, &after).hunks() {
        let ([gone, come], range) = (sides(hunk), hunk.old_range());
        // A range counts from 1, and an empty one names the line before it.
        let preceding = &old[..range.start() - usize::from(!range.is_empty())];
        let key = preceding.last().filter(|key| key.ends_with(':')).unwrap_or(&"");
        let key: String = key.chars().skip(key.chars().count().saturating_sub(LEAD)).collect();
        minus += &format!("{key}{} ...", gone.concat());
        plus += &format!("{key}{} ...", come.concat());
    }
    format!("{minus}\n{plus}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_of_a_change_are_not_shown() {
        let diff = changed_lines("f", "password: x\r\na: 1\r\n", "password: x\r\na: 2\r\nb: 3\r\n");
        assert_eq!(diff, "--- f\n+++ f\n@@ -2 +2,2 @@\n-a: 1\n+a: 2\n+b: 3\n");
        let line = |a: u32| format!("{{\"a\": {a}, \"password\": \"{}\", \"b\": {a}}}", "x");
        let diff = changed_lines("f", &line(1), &line(2));
        assert!(diff.ends_with("-...\"a\": 1, ... \"b\": 1} ...\n+...\"a\": 2, ... \"b\": 2} ...\n"), "{diff}");
    }
}
