//! What the agent adds to the pods of its instances.

use super::Function;
use super::config::{Config, Isolation};
use crate::api::Context;
use crate::model::{GPU_NAME, HOSTNAME, Operator, PodSpec, PodTerm, Selector, SelectorRequirement, WHOLE_GPU};
use crate::read::groups::KAI_SCHEDULER;

const FUNCTION_LABEL: &str = "function-version-id";
const ACCOUNT_LABEL: &str = "nca-id";

pub fn mutate(context: &mut Context, config: &Config, functions: &[Function]) {
    for (workload, function) in functions.iter().enumerate() {
        let (name, field) = (context.model.workloads[workload].clone(), &context.workloads[workload].field);
        let account = function
            .account
            .clone()
            .or_else(|| context.sets(workload).first()?.spec.labels.get(ACCOUNT_LABEL).cloned());
        if config.isolation == Some(Isolation::Account) && account.is_none() {
            let message = format!(
                "has no account, so AccountIsolation keeps it apart from all others; write controllers.nvca.workloads.{name}.account"
            );
            field.warn("assumed", message);
        }
        if config.uses_kai
            && workload == 0
            && !context.scheduler.get("kai").is_written()
            && !context.scheduler.get("use").exists()
        {
            context.scheduler.get("kai").warn(
                "assumed",
                "is missing, so the pods that NVCA's flag KAIScheduler gives to KAI meet its default configuration",
            );
        }
        for spec in context.all_sets_mut(workload).map(|set| &mut set.spec) {
            spec.rules.tolerations.extend_from_slice(&config.tolerations);
            if config.uses_kai {
                spec.scheduler = KAI_SCHEDULER.into();
            }
            let containers = spec.containers.iter_mut().chain(&mut spec.init_containers);
            for amounts in containers.flat_map(|container| [&mut container.requests, &mut container.limits]) {
                if let Some((resource, gpus)) =
                    config.gpu_resource.and_then(|resource| Some((resource, amounts.remove(GPU_NAME)?)))
                {
                    amounts.insert(resource.into(), (gpus + WHOLE_GPU - 1) / WHOLE_GPU);
                }
            }
            match config.isolation {
                Some(Isolation::Host) => keep_apart(spec, FUNCTION_LABEL, &name, Some(100)),
                Some(Isolation::Account) => keep_apart(spec, ACCOUNT_LABEL, account.as_ref().unwrap_or(&name), None),
                None => {}
            }
        }
    }
}

/// Labels a pod, and keeps it off the nodes of pods with another value: by this weight, or with none always.
fn keep_apart(spec: &mut PodSpec, label: &str, value: &str, weight: Option<i64>) {
    spec.labels.insert(label.into(), value.into());
    let others = vec![
        SelectorRequirement::new(label, Operator::NotIn, &[value]),
        SelectorRequirement::new(label, Operator::Exists, &[]),
    ];
    spec.terms.push(PodTerm {
        key: HOSTNAME.into(),
        selector: Selector(others),
        namespaces: Some(Vec::new()),
        anti: true,
        weight,
    });
}

#[cfg(test)]
mod tests {
    use crate::policy::gangs::tests::{job, scenario, starts};

    #[test]
    fn under_kata_a_pod_needs_a_node_with_passthrough_gpus() {
        let agent = "{nvca: {config: {cluster: {attributes: [KataRuntimeIsolation=true]}}}}";
        let kata = scenario("{}", 1, &[job("w", [1, 8], 0, 100, "")])
            .set("overtime", "0s")
            .unwrap()
            .set("controllers", agent)
            .unwrap();
        assert_eq!(starts(&kata), "");
        assert!(starts(&kata.set("gpu.allocatable", "{cpu: 64, nvidia.com/pgpu: 8}").unwrap()).starts_with("w "));
    }
}
