//! Holds the items of a long list in a fraction of the memory, with every key and line, and opens them on demand.
//!
//! The objects of a cluster dump mostly have the same few layouts. So a batch of items stores each layout once and
//! each text once, and an item is little more than the numbers of its texts. A packed map opens one level at a time,
//! when its entries are first needed. It then stays open, unless it was read through [`Node::transient`].

use super::node::{Asked, Entries, Entry, Node, Place, Repeated, Source, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

/// An item may have this many values and keys. A larger one stays as it is.
const MOST_IN_ITEM: usize = 1 << 15;
/// A batch is closed at this many texts, so that the numbers of the next item's texts would still fit 16 bits.
const MOST_TEXTS: usize = (1 << 16) - MOST_IN_ITEM;
const MOST_ITEMS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    Null,
    Plain,
    Quoted,
    Block,
    List,
    Map,
}

/// One value of a layout, with its key. Lines count from the item's first line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Slot {
    form: Form,
    key: u16,
    repeated: Repeated,
    key_line: u32,
    line: u32,
    /// The first slot after this value and all that it holds.
    end: u16,
}

/// The values of an item are numbered in the order in which they are written. Each array here has one element for
/// each of them.
#[derive(Debug)]
struct PackedItem {
    place: Place,
    layout: Arc<[Slot]>,
    /// Counted from the item's column. They are kept apart from the layout, as JSON on one line shares few.
    columns: Arc<[u32]>,
    texts: Box<[u16]>,
    /// One bit each.
    asked: Box<[AtomicU8]>,
}

#[derive(Debug, Default)]
struct Batch {
    items: Vec<PackedItem>,
    /// All texts, end to end.
    text: String,
    ends: Vec<usize>,
}

impl Batch {
    fn text(&self, number: u16) -> &str {
        let number = usize::from(number);
        &self.text[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }
}

/// Points to one value of a packed item.
#[derive(Clone, Debug)]
pub struct Cursor {
    batch: Arc<Batch>,
    item: u16,
    index: u16,
}

impl Cursor {
    fn item(&self) -> &PackedItem {
        &self.batch.items[usize::from(self.item)]
    }

    fn slot(&self, index: u16) -> Slot {
        self.item().layout[usize::from(index)]
    }

    fn text(&self, index: u16) -> &str {
        self.batch.text(self.item().texts[usize::from(index)])
    }

    fn children(&self) -> impl Iterator<Item = u16> {
        let end = self.slot(self.index).end;
        let within = move |index: u16| (index < end).then_some(index);
        std::iter::successors(within(self.index + 1), move |&index| within(self.slot(index).end))
    }

    fn at(&self, index: u16) -> Self {
        Self { index, ..self.clone() }
    }

    fn node(&self) -> Node {
        let slot = self.slot(self.index);
        let value = match slot.form {
            Form::Null => Value::Null,
            Form::Plain => Value::Plain(self.text(self.index).into()),
            Form::Quoted => Value::Quoted(self.text(self.index).into()),
            Form::Block => Value::Block(self.text(self.index).into()),
            Form::List => Value::List(self.children().map(|index| self.at(index).node()).collect()),
            Form::Map => PackedMap { cursor: self.clone(), opened: OnceLock::new() }.into_value(),
        };
        let PackedItem { place, columns, .. } = self.item();
        let line = place.line.wrapping_add(slot.line);
        let column = place.column.wrapping_add(columns[usize::from(self.index)]);
        Node { value, place: Place { source: place.source.clone(), line, column } }
    }

    pub fn ask(&self) {
        self.item().asked[usize::from(self.index / 8)].fetch_or(1 << (self.index % 8), Ordering::Relaxed);
    }

    pub fn was_asked(&self) -> bool {
        self.item().asked[usize::from(self.index / 8)].load(Ordering::Relaxed) & (1 << (self.index % 8)) != 0
    }
}

#[derive(Debug)]
pub struct PackedMap {
    cursor: Cursor,
    opened: OnceLock<Box<[Entry]>>,
}

impl PackedMap {
    fn into_value(self) -> Value {
        Value::Map(Entries::Packed(Arc::new(self)))
    }

    pub fn entries(&self) -> &[Entry] {
        self.opened.get_or_init(|| {
            let cursor = &self.cursor;
            let entry = |index| {
                let (slot, child) = (cursor.slot(index), cursor.at(index));
                Entry {
                    key: cursor.batch.text(slot.key).into(),
                    line: cursor.item().place.line.wrapping_add(slot.key_line),
                    node: child.node(),
                    repeated: slot.repeated,
                    asked: Asked::Packed(child),
                }
            };
            let mut entries = Vec::with_capacity(cursor.children().count());
            entries.extend(cursor.children().map(entry));
            entries.into()
        })
    }

    /// The text under a key, without opening the map.
    pub fn peek_text(&self, key: &str) -> Option<&str> {
        let cursor = &self.cursor;
        let index = cursor.children().find(|&index| cursor.batch.text(cursor.slot(index).key) == key)?;
        matches!(cursor.slot(index).form, Form::Plain | Form::Quoted | Form::Block).then(|| cursor.text(index))
    }

    /// The same map, not yet opened.
    pub fn closed(&self) -> Value {
        Self { cursor: self.cursor.clone(), opened: OnceLock::new() }.into_value()
    }
}

/// Collects the items of a list, and packs those that it is asked to.
#[derive(Default)]
pub struct Packer {
    done: Vec<Node>,
    batch: Batch,
    /// Where in `done` each item of the batch belongs.
    positions: Vec<usize>,
    numbers: FxHashMap<Arc<str>, u16>,
    layouts: FxHashSet<Arc<[Slot]>>,
    columns: FxHashSet<Arc<[u32]>>,
    /// About how much memory the packed items take.
    bytes: usize,
}

/// The arrays of a [`PackedItem`] while they are filled.
#[derive(Default)]
struct Arrays {
    layout: Vec<Slot>,
    columns: Vec<u32>,
    texts: Vec<u16>,
    asked: Vec<bool>,
}

impl Packer {
    /// What an item takes beside its arrays: its node, and its first level, which every reader opens.
    const ITEM_BYTES: usize = 1024;

    pub fn count(&self) -> usize {
        self.done.len()
    }

    pub fn push(&mut self, item: Node) {
        self.done.push(item);
    }

    /// Adds an item, packed if it is a map of a usual size. If so, it gives the bytes that the item now takes.
    pub fn pack(&mut self, item: Node) -> Option<usize> {
        if !item.is_map() || room_after(&item, &item.place.source, MOST_IN_ITEM).is_none() {
            self.push(item);
            return None;
        }
        let before = self.bytes;
        let mut arrays = Arrays::default();
        self.write(&item, None, &item.place, &mut arrays);
        let bits = |flags: &[bool]| flags.iter().rev().fold(0, |byte, &flag| byte << 1 | u8::from(flag));
        self.bytes += Self::ITEM_BYTES + size_of_val(&arrays.texts[..]);
        self.batch.items.push(PackedItem {
            place: item.place.clone(),
            layout: shared(&mut self.layouts, &arrays.layout, &mut self.bytes),
            columns: shared(&mut self.columns, &arrays.columns, &mut self.bytes),
            texts: arrays.texts[..].into(),
            asked: arrays.asked.chunks(8).map(|flags| AtomicU8::new(bits(flags))).collect(),
        });
        self.positions.push(self.done.len());
        self.done.push(item.holding(Value::Null));
        if self.numbers.len() >= MOST_TEXTS || self.positions.len() >= MOST_ITEMS {
            self.close_batch();
        }
        Some(self.bytes - before)
    }

    pub fn finish(mut self) -> Vec<Node> {
        if !self.positions.is_empty() {
            self.close_batch();
        }
        self.done
    }

    fn write(&mut self, node: &Node, entry: Option<&Entry>, origin: &Place, arrays: &mut Arrays) {
        let (form, text) = match &node.value {
            Value::Null => (Form::Null, 0),
            Value::Plain(text) => (Form::Plain, self.number(text)),
            Value::Quoted(text) => (Form::Quoted, self.number(text)),
            Value::Block(text) => (Form::Block, self.number(text)),
            Value::List(_) => (Form::List, 0),
            Value::Map(_) => (Form::Map, 0),
        };
        let index = arrays.layout.len();
        arrays.layout.push(Slot {
            form,
            key: entry.map_or(0, |entry| self.number(&entry.key)),
            repeated: entry.map_or(Repeated::No, |entry| entry.repeated),
            key_line: entry.map_or(0, |entry| entry.line.wrapping_sub(origin.line)),
            line: node.place.line.wrapping_sub(origin.line),
            end: 0,
        });
        arrays.columns.push(node.place.column.wrapping_sub(origin.column));
        arrays.texts.push(text);
        arrays.asked.push(entry.is_some_and(Entry::was_asked));
        node.entries().iter().for_each(|entry| self.write(&entry.node, Some(entry), origin, arrays));
        node.items().iter().for_each(|item| self.write(item, None, origin, arrays));
        arrays.layout[index].end = arrays.layout.len() as u16;
    }

    fn number(&mut self, text: &Arc<str>) -> u16 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        let number = self.batch.ends.len() as u16;
        self.batch.text.push_str(text);
        self.batch.ends.push(self.batch.text.len());
        self.bytes += text.len() + size_of::<usize>();
        self.numbers.insert(text.clone(), number);
        number
    }

    fn close_batch(&mut self) {
        let mut batch = std::mem::take(&mut self.batch);
        batch.text.shrink_to_fit();
        batch.ends.shrink_to_fit();
        batch.items.shrink_to_fit();
        let batch = Arc::new(batch);
        for (item, position) in (0..).zip(self.positions.drain(..)) {
            self.done[position] = Cursor { batch: batch.clone(), item, index: 0 }.node();
        }
        self.numbers.clear();
        self.layouts.clear();
        self.columns.clear();
    }
}

/// What is left of `room` after the values and keys of `node`. None if they do not fit, or if one is from another
/// source, as a value from `--set` is.
fn room_after(node: &Node, source: &Arc<Source>, room: usize) -> Option<usize> {
    let room = room.checked_sub(1 + node.entries().len()).filter(|_| Arc::ptr_eq(&node.place.source, source))?;
    let mut children = node.entries().iter().map(|entry| &entry.node).chain(node.items());
    children.try_fold(room, |room, child| room_after(child, source, room))
}

/// The copy of `array` in `known`. A new one adds to `bytes`.
fn shared<T: Clone + Eq + Hash>(known: &mut FxHashSet<Arc<[T]>>, array: &[T], bytes: &mut usize) -> Arc<[T]> {
    known.get(array).cloned().unwrap_or_else(|| {
        let copy: Arc<[T]> = array.into();
        *bytes += size_of_val(array);
        known.insert(copy.clone());
        copy
    })
}
