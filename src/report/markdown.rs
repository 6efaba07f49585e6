//! A page for a pull request: the answer, the brief sections, the warnings and the command.

use super::page::{Block, Caveats, Page, Table};
use super::{code_lines, prose};

impl Page {
    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("### {}", escaped(&self.question)), escaped(&self.answer), escaped(&self.basis)];
        for section in self.sections.iter().filter(|section| section.brief) {
            let blocks: Vec<String> = section.blocks.iter().filter_map(Block::markdown).collect();
            if !blocks.is_empty() && !section.title.is_empty() {
                parts.push(format!("#### {}", escaped(&section.title)));
            }
            parts.extend(blocks);
        }
        for Caveats { title, messages, .. } in self.caveats() {
            let items: Vec<String> = messages.iter().map(|message| format!("- {}", escaped(message))).collect();
            parts.extend([format!("#### {title}"), items.join("\n")]);
        }
        parts.extend((!self.command.is_empty()).then(|| fenced("sh", &self.command)));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n") + "\n"
    }
}

impl Block {
    fn markdown(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(escaped(text)),
            Self::Table(table) => Some(table.markdown()),
            Self::Chart(_) => None,
            Self::Code(text) => Some(fenced("", text)),
            Self::Diff(text) => Some(fenced("diff", text)),
        }
    }
}

impl Table {
    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        let rule = (0..self.columns.len()).map(|column| if self.is_numeric(column) { "---:" } else { "---" }.into());
        let mut lines = vec![line(self.columns.iter().map(|name| escaped(name)).collect()), line(rule.collect())];
        lines.extend(self.rows.iter().map(|row| line(row.iter().map(|cell| escaped(&cell.spelled())).collect())));
        lines.join("\n")
    }
}

/// One line that is neither markup, a link nor a mention. A zero-width space breaks up the last two.
fn escaped(text: &str) -> String {
    let line = prose(text);
    let first_word = line.split(' ').next().unwrap_or_default();
    let starts_block = first_word.trim_start_matches(|c: char| c.is_ascii_digit()).chars().all(|c| "+-=.)".contains(c));
    let mut safe = String::new();
    for (at, c) in line.char_indices() {
        if "\\`*_[]<>|~&#$".contains(c) || (starts_block && at < first_word.len() && !c.is_ascii_digit()) {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe.replace('@', "@&#8203;").replace("://", ":&#8203;//").replace("www.", "www&#8203;.")
}

fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", code_lines(text).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_not_markup() {
        assert_eq!(escaped("a|b\n<img> [x](y) @team"), r"a\|b \<img\> \[x\](y) @&#8203;team");
        assert_eq!(["- a", "1. a", "-1.5 s", "12"].map(escaped), [r"\- a", r"1\. a", "-1.5 s", "12"]);
        assert_eq!(fenced("", "a\n```\nb"), "````\na\n```\nb\n````");
    }
}
