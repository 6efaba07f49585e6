//! Grove's gang termination (ai-dynamo/grove at fcc3b3bb): a clique that stays below its `minAvailable` for the
//! `terminationDelay` is deleted and made anew, and often all the others with it.

mod clique_set;
mod knobs;
mod topology;

use crate::api::{
    Cause, Context, Controller, ControllerEntry, ControllerSetup, Deadline, News, Order, Orders, System, Watches,
};
use crate::base::random::Key;
use crate::base::slab::SideTable;
use crate::base::time::{NEVER, SECOND, Time, next_tick};
use crate::cluster::{JobId, Pod, Step, World};
use crate::model::{Class, Clique, Model};
use crate::read::WorkloadKind;

pub const SYSTEM: System = System {
    controller: ControllerEntry::implied(read),
    workloads: &[WorkloadKind::new("PodCliqueSet", clique_set::pod_sets).service()],
    knobs: knobs::KNOBS,
    ..System::named("grove")
};

const LOOK: Time = 5 * SECOND;

/// By workload, the termination delay.
struct Delays(Vec<Option<Time>>);

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let delays = context.workloads.iter().enumerate().map(|(workload, source)| {
        let delay = context.sets(workload).iter().find_map(|set| set.clique)?.termination_delay;
        let object = source.objects.first()?;
        for set in context.sets(workload).iter().filter(|set| set.spec.probes().readiness.is_some() && set.spec.probes().startup.is_none()) {
            let message = format!("`{}` loads behind a readiness probe with no startup probe, so a load that outlasts the terminationDelay can be killed again and again", set.name);
            object.get("spec").warn("trap", message);
        }
        Some(delay)
    });
    let delays: Vec<_> = delays.collect();
    delays.iter().any(Option::is_some).then(|| Box::new(Delays(delays)) as _)
}

impl ControllerSetup for Delays {
    fn name(&self) -> &'static str {
        "grove"
    }

    fn governs(&self, workload: usize) -> bool {
        self.0[workload].is_some()
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Terminator { delays: self, cliques: SideTable::default() }))
    }

    fn deadlines(&self, model: &Model, workload: usize) -> Vec<Deadline> {
        let mut sets = model.classes[model.classes_of(workload)].iter().flat_map(|class| &class.sets);
        let grouped = sets.clone().any(|set| set.clique.as_ref().is_some_and(|clique| clique.group.is_some()));
        let spared = if grouped { " (a scaling group that falls short in its first 5s is spared)" } else { "" };
        let exposed = sets.any(|set| set.spec.probes().readiness.is_some() && set.spec.probes().startup.is_none());
        let timer = |watches| {
            let then = format!(
                "with a clique below its minAvailable, its gang is deleted and made anew, with no limit{spared}"
            );
            self.0[workload].map(|after| Deadline { key: "terminationDelay", after, late: LOOK, watches, then })
        };
        [exposed.then_some(Watches::Boot), Some(Watches::Recovery)].into_iter().flatten().filter_map(timer).collect()
    }
}

#[derive(Clone, Copy, Default)]
struct Health {
    created: Time,
    was_scheduled: bool,
    /// Of its pods: those with a node, and those of them that do not count.
    scheduled: u32,
    bad: u32,
    breached_since: Option<Time>,
}

struct Terminator<'a> {
    delays: &'a Delays,
    /// By job and pod set.
    cliques: SideTable<Vec<Health>>,
}

/// Not Ready, although it has passed its startup probe or has none, or after a crash.
fn is_bad(pod: &Pod, world: &World) -> bool {
    let started = || world.model.shape(pod.shape).probes.startup.is_none() || pod.step > Step::Probing;
    !pod.ready && (pod.restarts > 0 || (pod.running && started()))
}

fn update(cliques: &mut [Health], job: JobId, world: &World) {
    cliques.iter_mut().for_each(|clique| (clique.scheduled, clique.bad) = (0, 0));
    for pod in world.live_pods(job).filter(|pod| pod.step.is_bound()) {
        cliques[pod.set as usize].scheduled += 1;
        cliques[pod.set as usize].bad += u32::from(is_bad(pod, world));
    }
    for ((index, health), set) in (0..).zip(cliques).zip(&world.class(job).sets) {
        let needed = set.clique.as_ref().map_or(0, |clique| clique.min_available);
        // A replica of a scaling group may have been scaled away.
        let is_there = world.choice(job, index).count > 0;
        health.was_scheduled = is_there && (health.was_scheduled || health.scheduled >= needed);
        let breached = health.was_scheduled && health.scheduled - health.bad < needed;
        health.breached_since = breached.then(|| health.breached_since.unwrap_or(world.now));
    }
}

/// The earliest breach that leads to a termination: when it began, and the pod sets that go.
fn first_breach(cliques: &[Health], class: &Class) -> Option<(Time, Vec<u32>)> {
    let sets = |chosen: &dyn Fn(&Clique) -> bool| -> Vec<u32> {
        (0..).zip(&class.sets).filter(|(_, set)| set.clique.as_ref().is_some_and(chosen)).map(|pair| pair.0).collect()
    };
    let breach = |(health, set): (&Health, &crate::model::PodSet)| {
        let (since, own) = (health.breached_since?, set.clique.as_ref()?);
        let everything = || sets(&|other| other.replica == own.replica);
        let Some(group) = own.group else { return Some((since, everything())) };
        let siblings =
            sets(&|other| other.replica == own.replica && other.group.is_some_and(|other| other.id == group.id));
        // For each replica of the group, since when it has been of no use.
        let mut lost: Vec<Time> = Vec::new();
        for &set in &siblings {
            let (replica, health) =
                (class.sets[set as usize].clique.as_ref()?.group?.replica as usize, &cliques[set as usize]);
            lost.resize(lost.len().max(replica + 1), NEVER);
            lost[replica] = lost[replica].min(if health.was_scheduled {
                health.breached_since.unwrap_or(NEVER)
            } else {
                health.created
            });
        }
        lost.sort_unstable();
        match lost[lost.len().saturating_sub(group.min_available as usize)] {
            NEVER => Some((since, sets(&|other| other.replica == own.replica && other.group == own.group))),
            // A group that has never been whole is left alone.
            since => (since > health.created + LOOK).then(|| (since, everything())),
        }
    };
    cliques.iter().zip(&class.sets).filter_map(breach).min_by_key(|breach| breach.0)
}

impl Controller for Terminator<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let (Some(delay), class) = (self.delays.0[world.jobs[job].workload as usize], world.class(job)) else { return };
        let (cliques, fresh) = (&mut self.cliques[job], Health { created: world.now, ..Health::default() });
        match news {
            News::Offered => orders.give(job, Order::Pass),
            News::Deployed | News::Adopted => *cliques = vec![fresh; class.sets.len()],
            News::Changed | News::Timer if world.jobs[job].phase.is_dispatched() => {
                update(cliques, job, world);
                let Some((since, sets)) = first_breach(cliques, class) else { return };
                let due = next_tick(since, LOOK, since + delay);
                let cause = Cause::Timeout("a clique was below its minAvailable for the terminationDelay");
                if world.now < due {
                    orders.give(job, Order::Wake(due));
                } else if sets.len() == class.sets.len() {
                    orders.give(job, Order::Requeue(cause));
                    orders.give(job, Order::Pass);
                } else {
                    sets.iter().for_each(|&set| cliques[set as usize] = fresh);
                    orders.give(job, Order::Recreate(sets, cause));
                    orders.give(job, Order::Wake(world.now));
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::story::Story;
    use crate::systems::tests::Rig;

    #[test]
    fn an_autoscaler_adds_and_removes_pods_and_whole_replicas_of_a_group() {
        let clique = |name: &str, more: &str| {
            format!(
                "{{name: {name}, spec: {{replicas: 2, minAvailable: 1, podSpec: {{containers: [{{name: a}}]}}, {more}}}}}"
            )
        };
        let bounds = "{minReplicas: 1, maxReplicas: 3}";
        let manifest = format!(
            "{{kind: PodCliqueSet, spec: {{replicas: 1, template: {{terminationDelay: 10m, cliques: [{}, {}], \
             podCliqueScalingGroups: [{{name: g, cliqueNames: [b], replicas: 2, scaleConfig: {bounds}}}]}}}}}}",
            clique("a", &format!("autoScalingConfig: {bounds}")),
            clique("b", "")
        );
        for (needed, added, gone) in
            [("a: 2, g: 2", 0, 0), ("a: 9, g: 2", 1, 0), ("a: 1, g: 3", 2, 1), ("a: 2, g: 1", 0, 2)]
        {
            for scheduler in ["kube", "kai", "volcano"] {
                let story =
                    Story::new(&manifest, &format!("replicasNeeded: {{{needed}}}"), "[]").set("scheduler", scheduler);
                assert_eq!(
                    story.times("pod_scheduled"),
                    [vec![0; 6], vec![10; added]].concat(),
                    "{needed} {scheduler}"
                );
                assert_eq!(
                    (story.times("pod_gone"), story.fate()),
                    (vec![300; gone], String::new()),
                    "{needed} {scheduler}"
                );
            }
        }
        assert!(Story::new(&manifest, "", "[]").refusal().contains("ignore: [scaleConfig, autoScalingConfig]"));
    }

    #[test]
    fn only_a_pod_that_has_started_and_is_not_ready_counts_against_its_clique() {
        for (init, boot, story) in [
            (500, 50, "0 dispatched, 550 ready, 4150 completed"),
            (10, 100, "0 dispatched, 70 requeued, 70 dispatched, 140 requeued, 140 dispatched, 210 requeued"),
        ] {
            let (mut rig, delay) = (Rig::with_pods(2).starting(init, boot), 60 * SECOND);
            rig.set().clique = Some(Clique { replica: 0, group: None, min_available: 2, termination_delay: delay });
            assert_eq!(rig.story(Delays(vec![Some(delay)])), story);
        }
    }
}
