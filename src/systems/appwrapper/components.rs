//! The pods inside an AppWrapper v1beta2.

use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::Owner;
use crate::read::{REPLICAS, Sets, name_of};

pub fn is_v1beta2(wrapper: &Field) -> bool {
    wrapper.get("apiVersion").text().ends_with("v1beta2")
}

pub fn pod_sets(wrapper: &Field, sets: &mut Sets) {
    wrapper.at("spec.components").items().iter().for_each(|component| add_component(component, sets));
}

/// Declared pod sets win. Where they agree with the inferred ones, those also say what replaces a pod.
fn add_component(component: &Field, sets: &mut Sets) {
    let (template, first) = (component.get("template"), sets.sets.len());
    sets.add_object(&template);
    let declared = component.get("podSets").items();
    let counts = declared.iter().map(|set| set.get("replicas").or(REPLICAS, 1));
    let templates: Vec<_> = declared.iter().map(|set| follow(component, &set.get("path"))).collect();
    if declared.is_empty() || counts.clone().eq(sets.sets[first..].iter().map(|set| i64::from(set.count))) {
        return;
    }
    let (stated, inferred) =
        (counts.clone().sum::<i64>(), sets.sets[first..].iter().map(|set| i64::from(set.count)).sum::<i64>());
    if stated != inferred && ["Pod", "Deployment", "StatefulSet", "Job", "PyTorchJob"].contains(&template.kind()) {
        let message =
            format!("declare {stated} pods where the template has {inferred}, which upstream refuses; leave them out");
        component.get("podSets").invalid(message);
    }
    let owner = sets.sets.get(first).map_or(Owner::Replicas, |set| set.owner);
    sets.sets.truncate(first);
    for (found, count) in templates.into_iter().zip(counts) {
        if let Some((name, pod)) = found {
            sets.add_template(&name.map_or_else(|| name_of(&template), String::from), count, &pod, owner);
        }
    }
}

/// The pod template at a path such as `template.spec.groups[0].template`, and the last telling key on the way.
fn follow<'a>(component: &Field<'a>, path: &Field<'a>) -> Option<(Option<&'a str>, Field<'a>)> {
    path.need(Text);
    let (mut field, mut name) = (Some(component.clone()), None);
    for step in path.node()?.text()?.split(['.', '[']) {
        field = match step.strip_suffix(']') {
            Some(index) => index.parse().ok().and_then(|index| field?.items().into_iter().nth(index)),
            None => field.map(|field| field.get(step)),
        };
        name = if step.ends_with(']') || matches!(step, "template" | "spec") { name } else { Some(step) };
    }
    let found = field.filter(|field| field.get("spec").exists());
    if found.is_none() {
        path.invalid("leads to no pod template; write a path such as template.spec.template");
    }
    Some((name, found?))
}
