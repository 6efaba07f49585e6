//! The gangs of kube-scheduler itself (v1.36): the pods whose `schedulingGroup` names a PodGroup of `scheduling.k8s.io`.
//! A cluster takes these fields only if their feature gates are on, so the gates are taken to be.

use crate::api::{Context, ControllerSetup};
use crate::policy::gangs::{GangReading, goes_to_kube};
use crate::read::groups::NATIVE;
use std::collections::BTreeMap;

/// Its gangs are numbered from here, after those of a workload and of plugins.
const FIRST_GANG: u32 = 1 << 17;
const READING: GangReading = GangReading { api: NATIVE, translates: false, knows_kinds: false };

pub fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    for place in 0..context.model.classes.len() {
        let class = &context.model.classes[place];
        let (workload, mut groups) = (class.workload, BTreeMap::<String, Vec<usize>>::new());
        for (index, set) in class.sets.iter().enumerate().filter(|(_, set)| set.gang.is_none()) {
            if READING.named(set).is_some() && goes_to_kube(set, context.scheduler) {
                groups.entry(READING.formation(set).name).or_default().push(index);
            }
        }
        for (id, members) in (FIRST_GANG..).zip(groups.into_values()) {
            let (field, sets) = (&context.workloads[workload].field, &context.model.classes[place].sets);
            let (first, pods) = (&sets[members[0]], members.iter().map(|&set| sets[set].count).sum());
            let group = READING.named(first).cloned().unwrap_or_default();
            if let Some(least) = group.min_member {
                READING.check_group(first, least, pods, workload, context.model, field);
            }
            let class = &mut context.model.classes[place];
            READING.form_gang(class, id, &members);
            for &member in &members {
                let set = &mut class.sets[member];
                set.grouping.is_disrupted_whole = group.is_disrupted_whole;
                set.spec.priority =
                    group.priority.filter(|_| !field.get("priority").exists()).unwrap_or(set.spec.priority);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use crate::policy::gangs::tests::{job, manifest, remarks, run, scenario, starts};

    /// A Job of two pods that name the group `g`, beside a PodGroup of this name and `spec`.
    fn wide(group: &str, spec: &str) -> String {
        let group = format!(
            "{{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {{name: {group}}}, spec: {{{spec}}}}}"
        );
        let template = "{spec: {schedulingGroup: {podGroupName: g}, SPEC}}";
        manifest("wide", &format!("[{group}, {{kind: Job, spec: {{parallelism: 2, template: {template}}}}}]"), 10, 50)
    }

    fn gang(least: u32, more: &str) -> String {
        wide("g", &format!("schedulingPolicy: {{gang: {{minCount: {least}}}}}, {more}"))
    }

    #[test]
    fn the_pods_of_a_gang_are_bound_only_together() {
        for (wide, story, remark) in [
            (gang(2, ""), "first 0, small 20, wide 100", ""),
            (gang(2, "priority: 9"), "first 0, wide 10, first 60, small 60", ""),
            (wide("g", "schedulingPolicy: {basic: {}}"), "first 0, wide 100, small 150", ""),
            (gang(1, ""), "first 0, wide 100, small 150", "raise minCount to 2"),
            (gang(3, ""), "first 0, small 20", "a minCount of 3, and only 2 pods"),
        ] {
            let scenario =
                scenario("{}", 2, &[job("first", [1, 8], 0, 100, ""), wide, job("small", [1, 8], 20, 10, "")]);
            assert_eq!(starts(&scenario), story, "{remark}");
            assert!(remarks(&scenario).contains(remark), "{remark}");
        }
    }

    #[test]
    fn a_group_that_is_disrupted_whole_loses_all_its_pods_to_one_preemptor() {
        for (mode, lost) in [("Pod", 1), ("PodGroup", 2), ("{all: {}}", 2)] {
            let workloads = [gang(2, &format!("disruptionMode: {mode}")), job("high", [1, 8], 20, 100, "priority: 9")];
            let events = run(&scenario("{}", 2, &workloads), 1).0;
            assert_eq!(events.iter().filter(|event| event.event.name() == "pod_lost").count(), lost, "{mode}");
            let is_back_early =
                |event: &&crate::sim::TraceEvent| event.job == "wide-0" && (21.0..120.0).contains(&event.t_s);
            assert!(events.iter().filter(is_back_early).all(|event| event.event.name() != "pod_scheduled"), "{mode}");
        }
    }

    #[test]
    fn a_missing_group_and_a_topology_are_refused() {
        let topology = gang(2, "schedulingConstraints: {topology: [{key: rack}]}");
        for (wide, name) in [(wide("other", ""), "schedulingGroup"), (topology, "schedulingConstraints")] {
            assert!(remarks(&scenario("{}", 2, &[wide])).contains(&format!("ignore: [{name}]")), "{name}");
        }
    }
}
