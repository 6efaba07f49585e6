//! Reads a large list as kubectl prints it, a batch of items at a time. The dump of a large cluster is over a
//! gigabyte of text, and what is kept of it is a small part of that.
//!
//! It reports no errors: whatever it cannot read is read again as a whole, by the parsers that do.

use super::builder::{Builder, LARGE};
use super::node::{Node, Source};
use super::{Step, block, bytes, json};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

const BATCH_BYTES: u64 = 1 << 20;

/// What one batch hands to the next.
pub struct Batch {
    /// Of the first byte that is not read yet.
    pub line: u32,
    pub source: Arc<Source>,
    pub builder: Builder,
    pub items: Vec<Node>,
}

/// The list, if this is a large file that holds just one.
pub fn read_dump(path: &Path) -> Option<Node> {
    // A pipe could not be read again, and a small file cannot unpack to a large one.
    path.metadata().ok().filter(|file| file.is_file() && file.len() > 1 << 16 && path != Path::new("-"))?;
    let mut stream = bytes::open(path).ok()?;
    let mut buffer = Vec::new();
    stream.by_ref().take(1 << 12).read_to_end(&mut buffer).ok()?;
    opening(&buffer)?;
    stream.by_ref().take(LARGE as u64).read_to_end(&mut buffer).ok()?;
    if buffer.len() < LARGE { None } else { list(buffer, stream, BATCH_BYTES, Source::file(path)) }
}

/// The same for a text that is in memory already.
pub fn of_text(text: &str, source: &Arc<Source>) -> Option<Node> {
    let (start, rest) = text.as_bytes().split_at_checked(LARGE)?;
    list(start.to_vec(), rest, BATCH_BYTES, source.clone())
}

/// The text up to the first item, and what the line of each item starts with.
fn opening(start: &[u8]) -> Option<(String, String)> {
    let start = start.utf8_chunks().next()?.valid();
    let mut lines = start.split_inclusive('\n');
    let mut top = String::new();
    while !(top.trim_end().ends_with("\nitems:") || top.replace([' ', '\r'], "").ends_with("\"items\":[\n")) {
        top += lines.next()?;
    }
    let first = lines.next()?;
    let mark = ["- ", "{"].into_iter().find(|mark| first.trim_start_matches(' ').starts_with(mark))?;
    Some((top, format!("\n{}{mark}", " ".repeat(spaces(first.as_bytes())))))
}

fn list(mut buffer: Vec<u8>, mut stream: impl Read, batch_bytes: u64, source: Arc<Source>) -> Option<Node> {
    let (top, mark) = opening(&buffer[..buffer.len().min(1 << 12)])?;
    let items = if mark.ends_with('{') { json::items } else { block::items };
    let mut batch =
        Batch { line: top.lines().count() as u32 + 1, source, builder: Builder::new(true), items: Vec::new() };
    buffer.drain(..top.len());
    loop {
        let searched = buffer.len().saturating_sub(mark.len());
        if stream.by_ref().take(batch_bytes).read_to_end(&mut buffer).ok()? == 0 {
            break;
        }
        if let Some(last) = buffer[searched..].windows(mark.len()).rposition(|window| window == mark.as_bytes()) {
            items(str::from_utf8(&buffer[..=searched + last]).ok()?, &mut batch)?.is_empty().then_some(())?;
            buffer.drain(..=searched + last);
        }
    }
    let rest = items(str::from_utf8(&buffer).ok()?, &mut batch)?;
    let [wrapper] = <[Node; 1]>::try_from(super::parse(&(top + rest), &batch.source).ok()?).ok()?;
    wrapper.peek("items").filter(|rest| rest.items().is_empty() && !rest.is_map() && rest.text().is_none())?;
    Some(wrapper.with(&[Step::Key("items".into())], wrapper.list(batch.items)))
}

/// How many spaces these bytes start with.
pub fn spaces(bytes: &[u8]) -> usize {
    let mut count = 0;
    while let Some(&word) = bytes[count..].first_chunk::<8>() {
        let run = (u64::from_le_bytes(word) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
        count += run;
        if run < 8 {
            return count;
        }
    }
    count + bytes[count..].iter().take_while(|&&byte| byte == b' ').count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doc::{parse, to_yaml, yaml::tests::any_json};
    use proptest::prelude::*;
    use serde_json::{Value as Json, json};

    fn streamed(text: &str) -> Option<Node> {
        let (start, rest) = text.as_bytes().split_at(text.len().min(60));
        list(start.to_vec(), rest, 16, Source::named("f"))
    }

    fn whole(text: &str) -> Option<Vec<Json>> {
        Some(parse(text, &Source::named("f")).ok()?.iter().map(Node::to_json).collect())
    }

    #[test]
    fn bulk_is_dropped_and_lines_are_kept() {
        let yaml = "kind: List\r\nitems:\r\n- env:\r\n  - a: |\r\n      x\r\n  note: one\r\n    two\r\n\r\n- spec:\r\n    n: '1'\r\n";
        let json = "{\n \"items\": [\n  {\"env\": [{\"a\": \"]\\\"\"}],\n\"note\": \"one two\"},\n\n\n\n\n  {\"spec\":\n{\"n\": \"1\"}}]}";
        for text in [yaml, json] {
            let items = streamed(text).unwrap().peek("items").unwrap().clone();
            assert_eq!(items.to_json(), json!([{"note": "one two"}, {"spec": {"n": "1"}}]));
            assert_eq!(items.items()[1].peek("spec").unwrap().entries()[0].line, 10);
        }
    }

    proptest! {
        #![proptest_config(crate::base::seeded(2048))]

        #[test]
        fn a_list_reads_as_it_does_whole(values in prop::collection::vec(any_json(), 1..5)) {
            let long = "x".repeat(80);
            let items: Vec<Json> = values.iter().map(|value| json!({"a": value, "b": value, "c": long})).collect();
            let list = json!({"apiVersion": "v1", "items": items, "kind": "List"});
            let json = format!("{list:#}");
            for text in [to_yaml(&parse(&json, &Source::named("f")).unwrap()[0]), json] {
                prop_assert_eq!(streamed(&text).map(|node| node.to_json()), Some(list.clone()));
            }
        }

        #[test]
        fn odd_yaml_reads_alike_or_not_at_all(
            lines in "( {0,3}( |- ){0,2}([a-d]:|[a-d]: |'a': |\\? |#)?(x|x y|x #y|x: y|''|'x''y'|\"x\\\\n\"|\\{\\}|\\[a,|\\]|\\||>-|&a|\\*a|~|---|-|\t)? ?\n){1,6}"
        ) {
            let text = format!("kind: List\nitems:\n- k:\n{lines}");
            if let Some(node) = streamed(&text) {
                prop_assert_eq!(Some(vec![node.to_json()]), whole(&text), "{}", text);
            }
        }
    }
}
