//! A unified diff of the changed lines alone. Their neighbours may hold passwords, and a report gets passed on.

use similar::TextDiff;

/// How much before a change in a crowded line is shown: enough for its key.
const LEAD: usize = 24;

pub fn changed_lines(name: &str, before: &str, after: &str) -> String {
    let (old, new): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    let mut text = format!("--- {name}\n+++ {name}\n");
    for hunk in TextDiff::from_slices(&old, &new).unified_diff().context_radius(0).iter_hunks() {
        let (first, last) = (hunk.ops()[0], hunk.ops()[hunk.ops().len() - 1]);
        let gone = &old[first.old_range().start..last.old_range().end];
        let come = &new[first.new_range().start..last.new_range().end];
        text += &format!("{}\n", hunk.header());
        let pairs = gone.iter().zip(come).map(|(gone, come)| changed_parts(gone, come));
        if gone.len() == come.len() && gone.iter().any(|line| is_crowded(line)) {
            text.extend(pairs);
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
    let (mut minus, mut plus) = (String::from("-..."), String::from("+..."));
    for group in TextDiff::from_slices(&old, &new).grouped_ops(0) {
        let (first, last) = (group[0], group[group.len() - 1]);
        let key = old[..first.old_range().start].last().filter(|key| key.ends_with(':')).unwrap_or(&"");
        let key: String = key.chars().skip(key.chars().count().saturating_sub(LEAD)).collect();
        minus += &format!("{key}{} ...", old[first.old_range().start..last.old_range().end].concat());
        plus += &format!("{key}{} ...", new[first.new_range().start..last.new_range().end].concat());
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
