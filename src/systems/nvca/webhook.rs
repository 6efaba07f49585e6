//! What the agent adds to the pods of its instances.

use super::Function;
use super::config::{Config, Isolation};
use crate::api::Context;
use crate::model::{HOSTNAME, Operator, PodSpec, PodTerm, Requirement, Selector};

const FUNCTION_LABEL: &str = "function-version-id";
const ACCOUNT_LABEL: &str = "nca-id";

pub fn mutate(context: &mut Context, config: &Config, functions: &[Function]) {
    for (workload, function) in functions.iter().enumerate() {
        let (name, field) = (context.model.workloads[workload].clone(), &context.workloads[workload].field);
        let account = function.account.clone().or_else(|| context.sets(workload).first()?.spec.labels.get(ACCOUNT_LABEL).cloned());
        if config.isolation == Some(Isolation::Account) && account.is_none() {
            let message = format!("has no account, so AccountIsolation keeps it apart from all others; write controllers.nvca.workloads.{name}.account");
            field.warn("assumed", message);
        }
        for spec in context.all_sets_mut(workload).map(|set| &mut set.spec) {
            spec.rules.tolerations.extend_from_slice(&config.tolerations);
            if config.uses_kai {
                spec.scheduler = "kai-scheduler".into();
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
    let others = vec![Requirement::new(label, Operator::NotIn, &[value]), Requirement::new(label, Operator::Exists, &[])];
    spec.terms.push(PodTerm { key: HOSTNAME.into(), selector: Selector(others), namespaces: Some(Vec::new()), anti: true, weight });
}
