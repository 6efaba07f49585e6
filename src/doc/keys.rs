//! The keys that a reading asked for, and how a user's short spelling picks among them.

/// One step down a tree. An item also answers to its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    Key(String),
    Item(usize, Option<String>),
}

/// A full path from the top of a scenario.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeyPath(pub Vec<PathStep>);

impl std::fmt::Display for KeyPath {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let names = self.0.iter().map(|step| match step {
            PathStep::Key(name) | PathStep::Item(_, Some(name)) => name.clone(),
            PathStep::Item(index, None) => index.to_string(),
        });
        f.write_str(&names.collect::<Vec<_>>().join("."))
    }
}

/// What a key holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyKind {
    /// Further keys, or a list.
    Section,
    /// A map whose keys are the user's own, such as labels.
    Open,
    /// Upstream objects, inline or by file name.
    Objects,
    Text,
    Flag,
    Choice(&'static [&'static str]),
    /// With the least and the most that it may be.
    Int(i64, i64),
    Real(f64, f64),
    /// In a scenario's spelling.
    Duration,
    /// In Go's spelling.
    GoDuration,
    Quantity,
}

#[derive(Clone, Debug)]
pub struct KeyInfo {
    pub path: KeyPath,
    pub kind: KeyKind,
    /// The value in effect, written or by default.
    pub value: Option<String>,
    /// Whether it is written or its default applies. The keys of a section that is left out are not.
    pub in_effect: bool,
}

/// The keys that a spelling can mean.
pub enum Lookup<'a> {
    /// One key, or with `*.` every match.
    Found(Vec<&'a KeyInfo>),
    Ambiguous(Vec<&'a KeyInfo>),
    Unknown,
}

/// Leading and middle steps may be left out. A full path wins; then keys in effect win over the rest.
/// Where nothing else matches, a key such as `example.com/grace` answers to `grace`.
pub fn find_keys<'a>(keys: &'a [KeyInfo], spelling: &str) -> Lookup<'a> {
    let (every, short) = spelling.strip_prefix("*.").map_or((false, spelling), |short| (true, short));
    let matching = |unprefixed| keys.iter().filter(|key| ends_with(&key.path.0, short, unprefixed)).collect();
    let mut found: Vec<&KeyInfo> = matching(false);
    if found.is_empty() {
        found = matching(true);
    }
    if !every && found.iter().any(|key| key.path.to_string() == short) {
        found.retain(|key| key.path.to_string() == short);
    } else if found.iter().any(|key| key.in_effect) {
        found.retain(|key| key.in_effect);
    }
    match found.len() {
        0 => Lookup::Unknown,
        2.. if !every => Lookup::Ambiguous(found),
        _ => Lookup::Found(found),
    }
}

/// A quick test that every key passes which [`find_keys`] would find, by the name or index of its last step.
pub(super) fn may_end_with(spelling: &str, name: Option<&str>, index: Option<usize>) -> bool {
    let unprefixed = name.and_then(|name| name.rsplit('/').next());
    unprefixed.is_some_and(|name| spelling.ends_with(name))
        || index.is_some_and(|index| spelling.ends_with(&index.to_string()))
}

/// Whether `spelling` ends with the last step, and the rest of it names earlier steps in order.
fn ends_with(path: &[PathStep], spelling: &str, unprefixed: bool) -> bool {
    let Some((last, earlier)) = path.split_last() else { return false };
    let by_name = |name: &str| match spelling.strip_suffix(name) {
        Some("") => true,
        Some(rest) => rest.strip_suffix('.').is_some_and(|rest| {
            let rest = rest.strip_suffix(".*").unwrap_or(rest);
            (1..=earlier.len()).any(|length| ends_with(&earlier[..length], rest, false))
        }),
        None => false,
    };
    match last {
        PathStep::Key(name) if unprefixed => name.rsplit_once('/').is_some_and(|(_, name)| by_name(name)),
        PathStep::Key(name) => by_name(name),
        PathStep::Item(index, name) => name.as_deref().is_some_and(by_name) || by_name(&index.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_may_be_left_out_unless_another_key_has_that_name() {
        let key = |steps: &[&str]| {
            let path = KeyPath(steps.iter().map(|step| PathStep::Key(step.to_string())).collect());
            KeyInfo { path, kind: KeyKind::Text, value: None, in_effect: true }
        };
        let keys = [key(&["job", "a.io/grace"]), key(&["job", "a.io/gpu"]), key(&["pools", "gpu"])];
        for (spelling, path) in [("grace", "job.a.io/grace"), ("job.grace", "job.a.io/grace"), ("gpu", "pools.gpu")] {
            assert!(matches!(find_keys(&keys, spelling), Lookup::Found(found) if found[0].path.to_string() == path));
        }
    }
}
