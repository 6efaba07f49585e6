//! What the parsers share: one copy of each short text, and how a large dump is kept small.

use super::node::{Entry, Node, Value};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// From this many bytes on, a text is a dump of a cluster and not someone's manifest.
pub const LARGE: usize = 16 << 20;
/// The tables of texts and values start afresh at this size, so that names that occur once do not fill them.
const REMEMBERED: usize = 1 << 16;

pub struct Builder {
    texts: FxHashSet<Arc<str>>,
    values: FxHashMap<u64, Value>,
    large: bool,
}

impl Builder {
    pub fn new(large: bool) -> Self {
        Self { texts: Default::default(), values: Default::default(), large }
    }

    pub fn text(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        if self.texts.len() >= REMEMBERED {
            self.texts.clear();
        }
        let text: Arc<str> = text.into();
        if text.len() <= 256 {
            self.texts.insert(text.clone());
        }
        text
    }

    /// Makes a map of the entries from `first` on. In a dump, equal maps are one, with the lines of the first.
    pub fn map(&mut self, entries: &mut Vec<Entry>, first: usize) -> Value {
        let own = &entries[first..];
        let parts = |entry: &Entry| (entry.key.as_ptr() as usize, identity(&entry.node));
        let same =
            |value: &Value| matches!(value, Value::Map(known) if known.iter().map(parts).eq(own.iter().map(parts)));
        let (digest, known) = self.known(own.iter().map(parts), same);
        let value = known.unwrap_or_else(|| self.remember(digest, Value::Map(entries.drain(first..).collect())));
        entries.truncate(first);
        value
    }

    pub fn list(&mut self, items: Vec<Node>) -> Value {
        let same = |value: &Value| matches!(value, Value::List(known) if known.iter().map(identity).eq(items.iter().map(identity)));
        let (digest, known) = self.known(items.iter().map(identity), same);
        known.unwrap_or_else(|| self.remember(digest, Value::List(items.into())))
    }

    fn known(&self, parts: impl Iterator<Item: Hash>, same: impl Fn(&Value) -> bool) -> (u64, Option<Value>) {
        if !self.large {
            return (0, None);
        }
        let mut hasher = FxHasher::default();
        parts.for_each(|part| part.hash(&mut hasher));
        (hasher.finish(), self.values.get(&hasher.finish()).filter(|value| same(value)).cloned())
    }

    fn remember(&mut self, digest: u64, value: Value) -> Value {
        if self.values.len() >= REMEMBERED {
            self.values.clear();
        }
        if self.large {
            self.values.insert(digest, value.clone());
        }
        value
    }

    /// Bulky keys of Kubernetes objects that no reader asks for. They are half of a cluster dump.
    pub fn drops(&self, key: &str) -> bool {
        self.large
            && (matches!(key, "managedFields" | "env" | "envFrom" | "volumes" | "volumeMounts" | "args" | "command")
                || matches!(key, "securityContext" | "terminationMessagePath" | "terminationMessagePolicy" | "uid")
                || matches!(key, "lastProbeTime" | "lastHeartbeatTime" | "resourceVersion" | "dnsPolicy" | "message")
                || matches!(key, "enableServiceLinks" | "serviceAccount" | "serviceAccountName" | "imageID")
                || matches!(key, "containerID" | "podIP" | "podIPs" | "hostIPs" | "blockOwnerDeletion" | "nodeInfo")
                || matches!(key, "initContainerStatuses" | "lastState" | "observedGeneration" | "allocatedResources")
                || key == "kubectl.kubernetes.io/last-applied-configuration")
    }
}

/// Equal for two nodes only if they share their value.
fn identity(node: &Node) -> (u8, usize) {
    match &node.value {
        Value::Null => (0, 0),
        Value::Plain(text) => (1, text.as_ptr() as usize),
        Value::Quoted(text) => (2, text.as_ptr() as usize),
        Value::Block(text) => (3, text.as_ptr() as usize),
        Value::List(items) => (4, items.as_ptr() as usize),
        Value::Map(entries) => (5, entries.as_ptr() as usize),
    }
}

/// The second of two entries with one key, if there is one.
pub fn repeated_key(entries: &[Entry]) -> Option<&Entry> {
    if entries.len() <= 16 {
        return entries
            .iter()
            .enumerate()
            .find(|(n, e)| entries[..*n].iter().any(|o| o.key == e.key))
            .map(|pair| pair.1);
    }
    let mut seen = std::collections::HashSet::new();
    entries.iter().find(|entry| !seen.insert(&entry.key))
}
