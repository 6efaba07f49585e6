//! A NodePool of `karpenter.sh/v1`.

use super::budget::{Budget, Reason};
use crate::base::text::quoted;
use crate::base::time::{self, HOUR, NEVER, Time};
use crate::doc::format::{Choice, GoDuration, Int, ScalarFormat, Text};
use crate::doc::{Field, KeyKind, Node};
use crate::model::{Labels, Model, NodeSpec, Operator, SelectorRequirement, Taint};
use crate::read::{amounts, name_of, operator, taints};

pub const NODE_POOL: &str = "karpenter.sh/nodepool";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    WhenEmpty,
    WhenEmptyOrUnderutilized,
    Balanced,
}

pub struct NodePool {
    pub name: String,
    pub weight: i64,
    pub requirements: Vec<SelectorRequirement>,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// Each resource with its limit.
    pub limits: Vec<(String, i64)>,
    pub policy: Policy,
    /// These three may be [`NEVER`].
    pub consolidate_after: Time,
    pub expire_after: Time,
    pub termination_grace: Time,
    pub budgets: Vec<Budget>,
}

/// A Go duration, or the word `Never`. It says whether that word is what is written.
struct DurationOrNever(bool);

impl ScalarFormat for DurationOrNever {
    type Value = Time;

    fn kind(&self) -> KeyKind {
        if self.0 { KeyKind::Text } else { KeyKind::GoDuration }
    }

    fn parse(&self, text: &str, node: &Node) -> Result<Time, String> {
        match text {
            "Never" => Ok(NEVER),
            _ => Time::try_from(GoDuration.parse(text, node)?)
                .map_err(|_| "is negative; write a duration such as 30m, or Never".into()),
        }
    }

    fn show(&self, value: &Time) -> String {
        time::format_go(*value)
    }
}

fn duration(field: &Field, default: Time) -> Time {
    field.or(DurationOrNever(field.node().and_then(Node::text) == Some("Never")), default)
}

fn requirement(field: &Field) -> SelectorRequirement {
    field.not_simulated("minValues", "a node is launched however few types are left for it");
    let (key, mut values) = (field.get("key").need(Text), field.get("values").texts());
    let (operator, step) = match &*field.get("operator").text() {
        "Gte" => (Operator::Gt, -1),
        "Lte" => (Operator::Lt, 1),
        _ => (operator(&field.get("operator")), 0),
    };
    if matches!(operator, Operator::Gt | Operator::Lt) {
        match values.first().and_then(|bound| bound.parse::<i64>().ok()) {
            Some(bound) => values = vec![bound.saturating_add(step).to_string()],
            None => field.get("values").invalid("should be one whole number, such as [\"4\"]"),
        }
    }
    SelectorRequirement { key, operator, values }
}

impl NodePool {
    pub fn read(object: &Field, model: &Model) -> Self {
        let (spec, version) = (object.get("spec"), object.get("apiVersion").text());
        let (template, disruption) = (spec.at("template.spec"), spec.get("disruption"));
        if !matches!(&*version, "karpenter.sh/v1" | "") {
            object
                .get("apiVersion")
                .invalid(format!("{} is not simulated; convert the NodePool to karpenter.sh/v1", quoted(&version)));
        }
        spec.ignoring_others(&["template", "disruption", "limits", "weight", "replicas"]);
        template.warn_of_misspelt(&["requirements", "taints", "expireAfter", "terminationGracePeriod"]);
        disruption.ignoring_others(&["consolidationPolicy", "consolidateAfter", "budgets"]);
        spec.not_simulated(
            "replicas",
            "its nodes follow the pods; give a pool a `count` for nodes that are always there",
        );
        let (policy, after) = (disruption.get("consolidationPolicy"), disruption.get("consolidateAfter"));
        let policies = || Choice(&["WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced"]);
        // The API server refuses a policy without `consolidateAfter`, so it is offered to a search only beside that.
        let policy = if after.exists() {
            Some(policy.or(policies(), "WhenEmptyOrUnderutilized"))
        } else {
            policy.opt(policies())
        };
        if disruption.exists() && !after.exists() {
            after.warn(
                "trap",
                "is required once `disruption` is given, so the API server refuses this NodePool; 0s is assumed",
            );
        }
        let budgets = disruption.get("budgets");
        Self {
            name: name_of(object),
            weight: spec.get("weight").opt(Int(1, 100)).unwrap_or(0),
            requirements: template.get("requirements").items().iter().map(requirement).collect(),
            labels: spec.at("template.metadata.labels").text_map(),
            taints: taints(&template.get("taints")),
            limits: amounts(&spec.get("limits")).into_iter().collect(),
            policy: match policy {
                Some("WhenEmpty") => Policy::WhenEmpty,
                Some("Balanced") => Policy::Balanced,
                _ => Policy::WhenEmptyOrUnderutilized,
            },
            consolidate_after: duration(&after, 0),
            expire_after: duration(&template.get("expireAfter"), 720 * HOUR),
            termination_grace: template.get("terminationGracePeriod").opt(DurationOrNever(false)).unwrap_or(NEVER),
            budgets: if budgets.exists() {
                budgets.items().iter().map(|item| Budget::read(item, model)).collect()
            } else {
                vec![Budget::DEFAULT]
            },
        }
    }

    /// What a node takes of each of its limits.
    pub fn charges(&self, node: &NodeSpec) -> impl Iterator<Item = i64> {
        let size =
            |resource: &String| node.traits.allocatable.get(resource).copied().unwrap_or((resource == "nodes").into());
        self.limits.iter().map(move |(resource, _)| size(resource))
    }

    /// How many of its `nodes` may be disrupted at once for a reason.
    pub fn allowed(&self, reason: Reason, nodes: u32, now: Time, model: &Model) -> u32 {
        let active = self.budgets.iter().filter(|budget| budget.applies_to(reason) && budget.standing(now, model).0);
        active.map(|budget| budget.allows(nodes)).min().unwrap_or(u32::MAX)
    }

    /// Whether it moves running pods to save nodes.
    pub fn repacks(&self) -> bool {
        self.policy != Policy::WhenEmpty && self.consolidate_after != NEVER
    }
}
