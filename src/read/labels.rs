//! Selectors, taints and tolerations.

use crate::doc::Field;
use crate::doc::format::{Choice, Text};
use crate::model::{NodeTerm, Operator, Selector, SelectorRequirement, Taint, Toleration};

const OPERATORS: Choice = Choice(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
const EFFECTS: &[&str] = &["NoSchedule", "PreferNoSchedule", "NoExecute", ""];

pub fn operator(field: &Field) -> Operator {
    match field.need(OPERATORS) {
        "NotIn" => Operator::NotIn,
        "Exists" => Operator::Exists,
        "DoesNotExist" => Operator::DoesNotExist,
        "Gt" => Operator::Gt,
        "Lt" => Operator::Lt,
        _ => Operator::In,
    }
}

fn requirements(field: &Field) -> Vec<SelectorRequirement> {
    let read = |item: &Field| SelectorRequirement {
        operator: operator(&item.get("operator")),
        key: item.get("key").need(Text),
        values: item.get("values").texts(),
    };
    field.items().iter().map(read).collect()
}

/// A label selector. One that is left out matches everything.
pub fn selector(field: &Field) -> Selector {
    field.ignoring_others(&["matchLabels", "matchExpressions"]);
    let mut selector = Selector::of(&field.get("matchLabels").text_map());
    selector.0.extend(requirements(&field.get("matchExpressions")));
    selector
}

/// A node affinity's required terms, and its preferred ones with their weights.
pub fn node_terms(affinity: &Field) -> (Vec<NodeTerm>, Vec<(i64, NodeTerm)>) {
    let term = |field: &Field| {
        let all = [requirements(&field.get("matchExpressions")), requirements(&field.get("matchFields"))].concat();
        if all.is_empty() { Selector::nothing() } else { Selector(all) }
    };
    let required = affinity.at("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms").items();
    let preferred = affinity.get("preferredDuringSchedulingIgnoredDuringExecution").items();
    let weighted =
        |item: &Field| (item.get("weight").need(crate::doc::format::Int(1, 100)), term(&item.get("preference")));
    (required.iter().map(term).collect(), preferred.iter().map(weighted).collect())
}

pub fn taints(field: &Field) -> Vec<Taint> {
    let read = |item: &Field| {
        item.ignoring_others(&["key", "value", "effect", "timeAdded"]);
        let effect = item.get("effect").need(Choice(&EFFECTS[..3])).into();
        Taint { key: item.get("key").need(Text), value: item.get("value").text(), effect }
    };
    field.items().iter().map(read).collect()
}

pub fn tolerations(field: &Field) -> Vec<Toleration> {
    let read = |item: &Field| {
        item.ignoring_others(&["key", "value", "effect", "operator", "tolerationSeconds"]);
        let any = item.get("operator").or(Choice(&["Equal", "Exists", ""]), "Equal") == "Exists";
        let effect = item.get("effect").or(Choice(EFFECTS), "").into();
        Toleration { key: item.get("key").text(), value: (!any).then(|| item.get("value").text()), effect }
    };
    field.items().iter().map(read).collect()
}
