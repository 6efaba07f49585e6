//! A workload's `runtimeOf`: how long each of the Jobs runs that others wait for to complete.

use crate::api::Context;
use crate::base::text::suggest;
use crate::model::PodSet;
use crate::read::dist;

/// A step that is not listed runs for the workload's `runtime`, as any other Job does.
pub fn read_runtimes(context: &mut Context, workload: usize) {
    let is_step = |set: &&PodSet| set.management.runs_first.is_some();
    let steps: Vec<String> = context.sets(workload).iter().filter(is_step).map(|set| set.name.clone()).collect();
    let mut listed = Vec::new();
    for (name, field) in context.workloads[workload].field.get("runtimeOf").entries() {
        if !steps.iter().any(|step| step == name) {
            let hint = suggest(name, steps.iter().map(String::as_str));
            field.invalid(format!("is no Job that another one waits for to complete; {hint}"));
        }
        listed.push((name, dist(&field)));
    }
    let usual = context.model.lives[workload].runtime.clone().unwrap_or_default();
    for set in context.all_sets_mut(workload).filter(|set| set.management.runs_first.is_some()) {
        let own = listed.iter().find(|(name, _)| *name == set.name).map(|(_, runtime)| runtime);
        set.management.runs_first = Some(own.unwrap_or(&usual).clone());
    }
}
