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
        let template = item.get("generictemplate");
        if sets.add_object(&template) {
            continue;
        }
        // Any other kind with a pod template in the usual place.
        let spec = template.get("spec");
        if spec.at("template.spec.containers").exists() {
            sets.add_template(&name_of(&template), replicas(&spec), &spec.get("template"), Owner::Replicas);
        } else {
            sets.pass_over(&template, "give them as a Deployment or a Job");
        }
    }
}
