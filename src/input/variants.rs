//! The variants of a scenario: its `variants`, crossed with its `sweep` and with `--vary`.

use super::Scenario;
use crate::base::limits::RUNS;
use crate::doc::{Error, Node, PathStep};

pub struct Variant {
    pub name: String,
    /// With each key as the user wrote it.
    pub params: Vec<(String, Node)>,
    pub scenario: Scenario,
}

impl Variant {
    /// A scenario of its own, with no key set.
    pub fn alone(name: &str, scenario: Scenario) -> Self {
        Self { name: name.into(), params: Vec::new(), scenario }
    }

    fn with(&self, key: &str, value: &Node) -> Result<Self, Error> {
        let params = [&self.params[..], &[(key.into(), value.clone())]].concat();
        let mut scenario = self.scenario.with(key, value)?;
        // Setting a key may copy the whole tree, and there may be thousands of variants.
        scenario.tree = scenario.tree.sharing(&self.scenario.tree);
        Ok(Self { name: self.name.clone(), params, scenario })
    }
}

impl Scenario {
    pub(crate) fn has_variants(&self) -> bool {
        ["sweep", "variants"].iter().any(|key| self.tree.peek(key).is_some_and(|node| !node.entries().is_empty()))
    }

    pub(crate) fn without_variants(&self) -> Self {
        let mut scenario = self.clone();
        scenario.tree =
            self.tree.changing(|entry| (!matches!(&*entry.key, "sweep" | "variants")).then(|| entry.node.clone()));
        scenario
    }

    /// With these top-level keys as `other` has them, or left out where it leaves them out.
    pub(crate) fn with_keys_of(&self, other: &Self, keys: &[&str]) -> Result<Self, Error> {
        let rest = self.tree.changing(|entry| (!keys.contains(&&*entry.key)).then(|| entry.node.clone()));
        let taken = other.tree.entries().iter().filter(|entry| keys.contains(&&*entry.key));
        self.holding(
            &taken.fold(rest, |tree, entry| tree.with(&[PathStep::Key(entry.key.to_string())], entry.node.clone())),
        )
    }

    /// Without the axis of its `sweep` that has this key, however it is spelt there.
    pub(super) fn without_axis(&self, key: &str) -> Self {
        let paths =
            |spelling: &str| Some(self.find(spelling).ok()?.into_iter().map(|key| key.path).collect::<Vec<_>>());
        let is_other = |axis: &str| axis != key && paths(axis).is_none_or(|own| Some(own) != paths(key));
        let mut scenario = self.clone();
        scenario.tree = self.tree.changing(|entry| match &*entry.key {
            "sweep" => Some(entry.node.changing(|axis| is_other(&axis.key).then(|| axis.node.clone()))),
            _ => Some(entry.node.clone()),
        });
        scenario
    }

    /// With these axes in its `sweep`. One takes the place of an axis for the same key.
    pub(crate) fn with_vary(&self, vary: &[(String, Vec<Node>)]) -> Self {
        vary.iter().fold(self.clone(), |scenario, (key, values)| {
            let (mut scenario, path) =
                (scenario.without_axis(key), ["sweep", key].map(|step| PathStep::Key(step.into())));
            scenario.tree = scenario.tree.with(&path, self.tree.list(values.iter().cloned()));
            scenario
        })
    }

    /// At least one. The first is the baseline.
    pub(crate) fn variants(&self, vary: &[(String, Vec<Node>)]) -> Result<Vec<Variant>, Error> {
        let this = self.with_vary(vary);
        let entries = |key| this.tree.peek(key).map_or(&[][..], Node::entries);
        let is_kept = |(index, key): &(usize, &String)| {
            entries("sweep").iter().any(|axis| *axis.key == **key)
                && vary[..*index].iter().all(|other| other.0 != **key)
        };
        if let Some((_, key)) = vary.iter().map(|axis| &axis.0).enumerate().find(|axis| !is_kept(axis)) {
            return Err(Error::new(format!("--vary {key}: this key is varied twice; give all its values in one list")));
        }
        let sizes = entries("sweep").iter().map(|axis| axis.node.items().len() as u64);
        if sizes.fold(entries("variants").len().max(1) as u64, u64::saturating_mul) > RUNS.get() {
            return Err(Error::new(format!("the variants are {}", RUNS.refusal())));
        }
        let plain = |name: &str| Variant::alone(name, this.clone());
        let named = entries("variants").iter().map(|variant| {
            variant
                .node
                .entries()
                .iter()
                .try_fold(plain(&variant.key), |variant, set| variant.with(&set.key, &set.node))
        });
        let mut variants = if entries("variants").is_empty() { vec![plain("")] } else { Error::all(named)? };
        for axis in entries("sweep").iter().filter(|axis| !axis.node.items().is_empty()) {
            let crossed = variants
                .iter()
                .flat_map(|variant| axis.node.items().iter().enumerate().map(move |value| (variant, value)));
            variants = Error::all(crossed.map(|(variant, (index, value))| {
                let (gap, shown) = (if variant.name.is_empty() { "" } else { ", " }, show(value, index));
                Ok(Variant {
                    name: format!("{}{gap}{}={shown}", variant.name, axis.key),
                    ..variant.with(&axis.key, value)?
                })
            }))?;
        }
        variants
            .iter_mut()
            .filter(|variant| variant.name.is_empty())
            .for_each(|variant| variant.name = "baseline".into());
        Ok(variants)
    }
}

/// A long value goes by its position.
fn show(value: &Node, index: usize) -> String {
    let text = value.text().map_or_else(|| value.to_json().to_string().replace('"', ""), String::from);
    if text.len() > 60 && value.text().is_none() { format!("#{}", index + 1) } else { text }
}
