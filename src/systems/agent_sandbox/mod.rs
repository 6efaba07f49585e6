//! Agent Sandbox (kubernetes-sigs/agent-sandbox at 2fd412d5): a pod of its own for each sandbox, and pools that keep
//! some started.

use crate::api::System;
use crate::base::text::quoted;
use crate::base::time::{MINUTE, Time};
use crate::doc::Field;
use crate::model::{Failure, LossRule, Owner, Reaction, Trigger};
use crate::read::{Sets, WorkloadKind, name_of, replicas};

pub const SYSTEM: System = System {
    workloads: &[WorkloadKind::new("Sandbox", sandbox), WorkloadKind::new("SandboxWarmPool", warm_pool).service()],
    ..System::named("agent-sandbox")
};

/// A pool replaces a sandbox that is not Ready at this age.
const READINESS_GRACE: Time = 5 * MINUTE;
const POD_FAILED: Failure = Failure { reason: "PodFailed", words: "its pod failed" };

/// A pod that is deleted is made anew, and one that has failed is not.
fn sandbox(object: &Field, sets: &mut Sets) {
    if let Some(set) = sets.add_template(&name_of(object), 1, &object.at("spec.podTemplate"), Owner::Identity) {
        set.management.on_loss.push(LossRule { when: Trigger::Failure, then: Reaction::Fail(POD_FAILED) });
    }
}

fn warm_pool(object: &Field, sets: &mut Sets) {
    let (spec, referents) = (object.get("spec"), sets.referents);
    let wanted = spec.at("sandboxTemplateRef.name").text();
    let Some(template) = referents.iter().find(|other| other.kind() == "SandboxTemplate" && name_of(other) == wanted)
    else {
        let message =
            format!("names the SandboxTemplate {}; add that to the manifest or to cluster.objects", quoted(&wanted));
        return spec.get("sandboxTemplateRef").invalid(message);
    };
    let pods = template.at("spec.podTemplate");
    if let Some(set) = sets.add_template(&name_of(object), replicas(&spec), &pods, Owner::Replicas) {
        set.management.waits_until_gone = true;
        set.management.ready_within = Some(READINESS_GRACE);
    }
}

#[cfg(test)]
mod tests {
    use crate::systems::story::{DRAIN, Story};

    #[test]
    fn a_sandbox_outlives_an_eviction_and_not_a_failure() {
        let story = |life, outages| Story::new("{kind: Sandbox, spec: {podTemplate: NEVER}}", life, outages).fate();
        assert_eq!(story("runtime: 200s, teardown: 30s", DRAIN), "completed 330");
        assert_eq!(story("runtime: 200s, crashes: {every: 50s}", "[]"), "failed 50");
    }

    #[test]
    fn a_pool_has_the_pods_of_its_template_and_replaces_those_that_are_slow() {
        let pool = "{kind: SandboxWarmPool, spec: {replicas: 2, sandboxTemplateRef: {name: t}}}";
        let both = format!("[{{kind: SandboxTemplate, metadata: {{name: t}}, spec: {{podTemplate: PROBED}}}}, {pool}]");
        let scheduled =
            |boot| Story::new(&both, &format!("startup: {{boot: {{time: {boot}}}}}"), "[]").times("pod_scheduled");
        assert_eq!(scheduled("4m"), [0, 0]);
        assert_eq!(scheduled("6m")[..6], [0, 0, 300, 300, 600, 600]);
        assert!(Story::new(pool, "", "[]").refusal().contains("names the SandboxTemplate"));
    }
}
