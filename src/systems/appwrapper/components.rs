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

/// A kind that is known makes its own pods, whatever is declared. Any other has those of its declared pod sets.
fn add_component(component: &Field, sets: &mut Sets) {
    let (template, first) = (component.get("template"), sets.sets.len());
    let (is_known, declared) = (sets.add_object(&template), component.get("podSets").items());
    let counts = declared.iter().map(|set| set.get("replicas").or(REPLICAS, 1));
    let templates: Vec<_> = declared.iter().map(|set| follow(component, &set.get("path"))).collect();
    let made = sets.sets[first..].iter().filter(|set| !set.management.assists).map(|set| i64::from(set.count));
    let (stated, made) = (counts.clone().sum::<i64>(), made.sum::<i64>());
    if declared.is_empty() {
        if !is_known {
            sets.pass_over(&template, "declare its `podSets`");
        }
    } else if !is_known {
        for (found, count) in templates.into_iter().zip(counts) {
            if let Some((name, pod)) = found {
                sets.add_template(&name.map_or_else(|| name_of(&template), String::from), count, &pod, Owner::Replicas);
            }
        }
    } else if stated != made {
        let difference = format!("declare {stated} pods where the template has {made}");
        if ["Pod", "Deployment", "StatefulSet", "Job", "PyTorchJob"].contains(&template.kind()) {
            component.get("podSets").invalid(format!("{difference}, which upstream refuses; leave them out"));
        } else {
            let message = format!("{difference}; upstream charges and awaits {stated}, and here all {made} count");
            component.get("podSets").warn("trap", message);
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
