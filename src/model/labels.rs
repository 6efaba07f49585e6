//! Labels, selectors and taints.

use super::node::NodeSpec;
use std::collections::BTreeMap;

pub type Labels = BTreeMap<String, String>;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const GPU_PRODUCT: &str = "nvidia.com/gpu.product";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SelectorRequirement {
    pub key: String,
    pub operator: Operator,
    pub values: Vec<String>,
}

impl SelectorRequirement {
    pub fn new(key: &str, operator: Operator, values: &[&str]) -> Self {
        Self { key: key.into(), operator, values: values.iter().map(|&value| value.into()).collect() }
    }

    /// Whether it holds for something whose label of this key is `label`.
    pub fn holds(&self, label: Option<&str>) -> bool {
        let listed = || label.is_some_and(|label| self.values.iter().any(|value| value == label));
        let numbers = || Some((label?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
            Operator::Gt => numbers().is_some_and(|(own, bound)| own > bound),
            Operator::Lt => numbers().is_some_and(|(own, bound)| own < bound),
        }
    }
}

/// Requirements that must all hold. With none, everything matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<SelectorRequirement>);

impl Selector {
    pub fn of(labels: &Labels) -> Self {
        Self(labels.iter().map(|(key, value)| SelectorRequirement::new(key, Operator::In, &[value])).collect())
    }

    pub fn nothing() -> Self {
        Self(vec![SelectorRequirement::new("", Operator::In, &[])])
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.holds(labels.get(&requirement.key).map(String::as_str)))
    }

    pub fn matches_node(&self, node: &NodeSpec) -> bool {
        self.0.iter().all(|requirement| requirement.holds(node.label(&requirement.key)))
    }
}

/// A term of a node affinity. A requirement on the key `metadata.name` is about the node's name.
pub type NodeTerm = Selector;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Taint {
    pub fn forbids(&self) -> bool {
        self.effect != "PreferNoSchedule"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    pub key: String,
    /// `None` for the operator `Exists`.
    pub value: Option<String>,
    pub effect: String,
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
    }
}

/// What a pod asks of a node, resources aside.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeRules {
    pub selector: Selector,
    /// If there are any, one must hold.
    pub required: Vec<NodeTerm>,
    pub preferred: Vec<(i64, NodeTerm)>,
    pub tolerations: Vec<Toleration>,
}

impl NodeRules {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    pub fn selects(&self, node: &NodeSpec) -> bool {
        self.selector.matches_node(node)
            && (self.required.is_empty() || self.required.iter().any(|term| term.matches_node(node)))
    }

    pub fn forbidding_taint<'n>(&self, taints: &'n [Taint]) -> Option<&'n Taint> {
        taints.iter().find(|taint| taint.forbids() && !self.tolerates(taint))
    }

    pub fn passes_cordon(&self) -> bool {
        let (key, effect) = ("node.kubernetes.io/unschedulable".into(), "NoSchedule".into());
        self.tolerates(&Taint { key, value: String::new(), effect })
    }

    pub fn allows(&self, node: &NodeSpec) -> bool {
        (!node.traits.cordoned || (self.passes_cordon() && !node.traits.unusable))
            && self.forbidding_taint(&node.traits.taints).is_none()
            && self.selects(node)
    }
}
