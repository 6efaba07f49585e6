//! Hands the events of the YAML parser to the builder.

use super::builder::{Builder, RENDER_FIRST};
use super::node::{Node, Value};
use super::problem::Error;
use crate::base::limits::NESTING;
use granit_parser::{ErrorKind, Event, Parser, ScalarKind, ScanError};
use std::io::BufRead;

/// `head` is the start of `input`, to find the cause of an error in.
pub fn parse(input: impl BufRead, head: &[u8], builder: &mut Builder) -> Result<(), Error> {
    let mut options = granit_parser::Options::default();
    // The builder refuses first, and names the limit.
    options.block_nesting_limit = NESTING.get() as usize + 1;
    options.flow_nesting_limit = NESTING.get() as usize + 1;
    let characters = Characters { input, line: String::new(), at: 0 };
    for event in Parser::new_from_fallible_iter_with_options(characters, options) {
        let (event, span) = event.map_err(|error| syntax_error(&error, head, builder))?;
        let (line, column) = (span.start.line() as u32, span.start.col() as u32);
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let text = builder.text(&value);
                let mut place = builder.place(line, column);
                let value = match style.kind() {
                    ScalarKind::Plain if tag.is_none_or(|tag| tag.suffix() != "str") => Value::plain(text),
                    ScalarKind::Literal | ScalarKind::Folded => {
                        // The parser points to the first line with text, and the tree to the line of the `|`.
                        let blank_lines = text.find(|c| c != '\n');
                        place.line = line.saturating_sub(blank_lines.map_or(0, |lines| lines as u32 + 1));
                        Value::Block(text)
                    }
                    _ => Value::Quoted(text),
                };
                builder.scalar(Node { value, place }, anchor_id)?;
            }
            Event::SequenceStart { anchor_id, .. } => builder.start_list(builder.place(line, column), anchor_id)?,
            Event::MappingStart { anchor_id, .. } => builder.start_map(builder.place(line, column), anchor_id)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => builder.end()?,
            Event::Alias { anchor_id, .. } => builder.alias(anchor_id, line)?,
            _ => {}
        }
    }
    Ok(())
}

/// The characters of a stream, a line at a time.
struct Characters<R> {
    input: R,
    line: String,
    at: usize,
}

impl<R: BufRead> Iterator for Characters<R> {
    type Item = Result<char, ErrorKind>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.at == self.line.len() {
            self.line.clear();
            self.at = 0;
            if let Err(error) = self.input.read_line(&mut self.line) {
                return Some(Err(ErrorKind::InputDecoding { message: error.to_string() }));
            }
        }
        let character = self.line[self.at..].chars().next()?;
        self.at += character.len_utf8();
        Some(Ok(character))
    }
}

/// The parser's complaint, with the likely cause. The line itself is not shown: it may hold a secret.
fn syntax_error(error: &ScanError, head: &[u8], builder: &Builder) -> Error {
    let number = error.marker().line();
    // The parser may notice a slip only on the next line.
    let first = number.saturating_sub(2);
    let lines = head.split(|&byte| byte == b'\n').take(number).skip(first);
    let lines: Vec<_> = lines.map(String::from_utf8_lossy).collect();
    let starts = |start: &str| lines.iter().any(|line| line.trim_start_matches(' ').starts_with(start));
    let holds = |text: &str| lines.iter().any(|line| line.contains(text));
    let complaint = format!("not valid YAML or JSON: {}", error.info());
    let message = match error.kind() {
        ErrorKind::InputDecoding { message, .. } => return builder.unreadable(message),
        ErrorKind::RecursionLimitExceeded => format!("this is {}", NESTING.refusal()),
        _ if starts("\t") => format!("{complaint}; indent with spaces, not tabs"),
        _ if starts("```") => format!("{complaint}; take out the lines of backticks, which are Markdown"),
        _ if starts("//") => format!("{complaint}; start a comment with #, not //"),
        _ if holds("\u{a0}") => format!("{complaint}; replace the non-breaking spaces here with plain ones"),
        _ if holds("{{") => format!("{complaint}; {RENDER_FIRST}"),
        _ => complaint,
    };
    builder.refusal(number as u32, message)
}
