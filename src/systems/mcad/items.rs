//! The pods inside an AppWrapper v1beta1.

use crate::doc::Field;
use crate::model::Owner;
use crate::read::{Sets, name_of, replicas};

pub fn is_v1beta1(wrapper: &Field) -> bool {
    !wrapper.get("apiVersion").text().ends_with("v1beta2")
}

pub fn pod_sets(wrapper: &Field, sets: &mut Sets) {
    wrapper.not_simulated("spec.resources.Items", "only GenericItems make pods");
    for item in wrapper.at("spec.resources.GenericItems").items() {
        let (template, before) = (item.get("generictemplate"), sets.sets.len());
        sets.add_object(&template);
        // Any other kind with a pod template in the usual place, such as a ReplicaSet.
        let spec = template.get("spec");
        if sets.sets.len() == before && spec.at("template.spec.containers").exists() {
            sets.add_template(&name_of(&template), replicas(&spec), &spec.get("template"), Owner::Replicas);
        }
    }
}
