//! The groups that each class of job has under one scheduler. It is worked out once, and shared by all replications.

use super::formation::{Formation, GangReading};
use super::queues::{QueueSpec, counted_kinds};
use crate::api::{SchedulerContext, WorkloadGroup};
use crate::base::text::{counted, quoted, some_of, suggest};
use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::{Amounts, Class, Model, Pack, PodSet, Resources};
use crate::read::groups::{KAI, KAI_QUEUE};
use std::collections::BTreeSet;
use std::sync::Arc;

/// What a scheduler makes of a group, by its first pod set.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub priority: i64,
    pub preemptible: bool,
    /// The group must be admitted before any pod of it is placed.
    pub needs_admission: bool,
    /// Its pods do not exist until then.
    pub makes_pods_late: bool,
}

/// What the like groups of all jobs of a class share.
pub struct GroupRule {
    pub workload: usize,
    pub terms: Terms,
    pub queue: usize,
    pub min: u32,
    /// Each of its sets with the pods that it needs of it, if the minimum is their sum.
    pub cores: Vec<(u32, u32)>,
    /// What that many pods ask for.
    pub min_request: Resources,
    /// What it is admitted by.
    pub min_resources: Resources,
    pub has_packs: bool,
}

/// A pod set's place in the groups of its job.
pub struct Member {
    /// Among its class's rules.
    pub rule: u32,
    pub formation: Formation,
    pub packs: Vec<Pack>,
}

#[derive(Default)]
pub struct ClassGroups {
    /// The place of its first rule among all, and how many it has.
    pub first_rule: u32,
    pub rules: u32,
    /// By set; none for a set that another scheduler places.
    pub members: Vec<Option<Member>>,
}

pub struct Roster {
    pub rules: Vec<GroupRule>,
    pub classes: Vec<ClassGroups>,
    pub queues: Arc<[QueueSpec]>,
}

/// Amounts by position. A resource that no pod asks for has none.
pub fn positioned(amounts: &Amounts, model: &Model) -> Resources {
    let mut resources = Resources::default();
    for (name, &amount) in amounts {
        model.catalog.position(name).into_iter().for_each(|kind| resources[kind] = amount);
    }
    resources
}

impl Roster {
    /// The first of the `queues` takes the groups that name none, and with no other it takes all.
    pub fn new(
        context: &SchedulerContext,
        reading: GangReading,
        queues: Vec<QueueSpec>,
        terms: impl Fn(&PodSet) -> Terms,
    ) -> Self {
        let mut roster = Self { rules: Vec::new(), classes: Vec::new(), queues: queues.into() };
        for class in &context.model.classes {
            let groups = roster.add_class(class, context, reading, &terms);
            roster.classes.push(groups);
        }
        roster.check_queue_names(context, reading);
        roster
    }

    fn add_class(
        &mut self,
        class: &Class,
        context: &SchedulerContext,
        reading: GangReading,
        terms: &impl Fn(&PodSet) -> Terms,
    ) -> ClassGroups {
        let mut groups = ClassGroups { first_rule: self.rules.len() as u32, ..ClassGroups::default() };
        let (mut places, mut parts) = (rustc_hash::FxHashMap::default(), Vec::<Vec<(u32, &PodSet, Formation)>>::new());
        for (index, set) in (0..).zip(&class.sets) {
            groups.members.push(context.serves_set(set).then(|| {
                let formation = reading.formation(set);
                let rule = *places.entry(formation.name.clone()).or_insert(parts.len());
                parts.resize_with(parts.len().max(rule + 1), Vec::new);
                parts[rule].push((index, set, formation.clone()));
                let stated = reading.specs(set).map(|spec| &spec.packs).find(|packs| !packs.is_empty());
                let packs = stated.into_iter().flatten().chain(&set.grouping.packs).cloned().collect();
                Member { rule: rule as u32, formation, packs }
            }));
        }
        groups.rules = parts.len() as u32;
        for sets in parts {
            let (first, stated) = (sets[0].1, sets[0].2.min_member);
            let cores: Vec<(u32, u32)> = sets.iter().map(|(index, _, formation)| (*index, formation.core)).collect();
            let min = stated.unwrap_or_else(|| cores.iter().map(|core| core.1).sum()).max(1);
            let min_request = request_of_first(min, &sets, context.model);
            let min_resources = reading.specs(first).find_map(|spec| spec.min_resources.as_ref());
            let members = sets.iter().filter_map(|set| groups.members[set.0 as usize].as_ref());
            self.rules.push(GroupRule {
                workload: class.workload,
                terms: terms(first),
                queue: self.queue_of(first, class.workload, context, reading),
                min,
                cores: if stated.is_some() { Vec::new() } else { cores },
                min_request,
                min_resources: min_resources.map_or(min_request, |amounts| positioned(amounts, context.model)),
                has_packs: members.clone().any(|member| !member.packs.is_empty()),
            });
            if let Some(field) = context.workload(class.workload) {
                let pods = sets.iter().map(|set| set.1.count).sum();
                reading.check_group(first, min, pods, class.workload, context.model, field);
                check_packs(members.flat_map(|member| &member.packs), context.model, field);
            }
        }
        groups
    }

    /// A workload's `queue` may also be meant for a controller that admits its jobs.
    fn queue_of(&self, set: &PodSet, workload: usize, context: &SchedulerContext, reading: GangReading) -> usize {
        let Some(field) = context.workload(workload).filter(|_| self.queues.len() > 1) else { return 0 };
        let find = |name: &str| self.queues.iter().position(|queue| queue.name == name);
        let (own, in_manifest) = (field.get("queue").opt(Text), reading.specs(set).find_map(|spec| spec.queue.clone()));
        // Pods that come without a manifest still have their labels.
        let in_manifest =
            in_manifest.or_else(|| set.spec.labels.get(KAI_QUEUE).filter(|_| reading.api == KAI).cloned());
        let Some(name) = own.clone().filter(|own| find(own).is_some()).or(in_manifest).or(own) else { return 0 };
        let found = find(&name);
        if found.is_none() && reading.translates {
            let (name, first) = (quoted(&name), quoted(&self.queues[0].name));
            field.warn(
                "assumed",
                format!(
                    "names the queue {name}, which is not under {}.queues, so it goes to {first}",
                    context.section.path()
                ),
            );
        } else if found.is_none() {
            let hint = suggest(&name, self.queues.iter().map(|queue| &*queue.name));
            field.invalid(format!(
                "names the queue {}, which is not under {}.queues; {hint}",
                quoted(&name),
                context.section.path()
            ));
        } else if self.queues.iter().any(|queue| queue.parent == found) {
            field.invalid(format!(
                "names the queue {}, which has queues below it and takes no jobs; name one of those",
                quoted(&name)
            ));
        }
        found.unwrap_or(0)
    }

    fn check_queue_names(&self, context: &SchedulerContext, reading: GangReading) {
        let sets = context.model.classes.iter().flat_map(|class| &class.sets).filter(|set| context.serves_set(set));
        let names: BTreeSet<&str> =
            sets.filter_map(|set| reading.specs(set).find_map(|spec| spec.queue.as_deref())).collect();
        let queues = context.section.get("queues");
        if names.len() > 1 && !queues.exists() {
            let names = some_of(&names.into_iter().collect::<Vec<_>>(), 4);
            let message = format!(
                "is missing, so the queues {names} are simulated as one with no quota; give their objects here"
            );
            if reading.translates { queues.warn("assumed", message) } else { queues.unsimulated("queues", message) }
        }
    }

    /// The queues that have workloads, if there are several queues.
    pub fn workload_groups(&self) -> Vec<WorkloadGroup> {
        let group = |(queue, spec): (usize, &QueueSpec)| {
            let mut workloads: Vec<usize> =
                self.rules.iter().filter(|rule| rule.queue == queue).map(|rule| rule.workload).collect();
            workloads.dedup();
            WorkloadGroup { group: "scheduler_queues", name: spec.name.clone(), workloads }
        };
        let groups = self.queues.iter().enumerate().filter(|_| self.queues.len() > 1).map(group);
        groups.filter(|group| !group.workloads.is_empty()).collect()
    }

    /// Warns of each workload whose groups ask for more than `most` gives for their queue, with the name of that setting.
    pub fn warn_of_small_queues(
        &self,
        context: &SchedulerContext,
        most: impl Fn(&GroupRule, &QueueSpec) -> (Resources, &'static str),
    ) {
        for rule in &self.rules {
            let path = std::iter::successors(Some(&self.queues[rule.queue]), |queue| Some(&self.queues[queue.parent?]));
            let mut lacks = path.filter_map(|queue| {
                let (most, setting) = most(rule, queue);
                Some((queue, setting, counted_kinds().find(|&kind| rule.min_request[kind] > most[kind])?))
            });
            if let (Some((queue, setting, kind)), Some(field)) = (lacks.next(), context.workload(rule.workload)) {
                let (resource, queue) = (&context.model.catalog.resources[kind], quoted(&queue.name));
                field.warn(
                    "unschedulable",
                    format!("can never start: it needs more {resource} than the queue {queue} has as its {setting}"),
                );
            }
        }
    }
}

/// What a group's first `min` pods ask for: the cores, and then the others in the order of their sets.
fn request_of_first(min: u32, sets: &[(u32, &PodSet, Formation)], model: &Model) -> Resources {
    let (mut total, mut left) = (Resources::default(), min.saturating_sub(sets.iter().map(|set| set.2.core).sum()));
    for (_, set, formation) in sets {
        let more = left.min(set.count.saturating_sub(formation.core));
        left -= more;
        let request = &model.shape(set.shapes[0].created).request;
        for kind in counted_kinds() {
            total[kind] = total[kind].saturating_add(request[kind].saturating_mul((formation.core + more).into()));
        }
    }
    total
}

fn check_packs<'p>(mut packs: impl Iterator<Item = &'p Pack>, model: &Model, field: &Field) {
    let is_missing = |pack: &&Pack| pack.required && model.nodes.iter().all(|node| node.label(&pack.key).is_none());
    if let Some(pack) = packs.find(is_missing).filter(|_| !model.nodes.is_empty()) {
        field.warn(
            "unschedulable",
            format!("can never start: its gang requires the topology key {}, which no node has", quoted(&pack.key)),
        );
    }
}

impl GangReading {
    /// Warns of a training job or a Job of several pods that is placed pod by pod, and would not be with an `annotation`.
    pub fn warn_if_no_gang(self, set: &PodSet, field: &Field, annotation: &str) {
        let (formation, kind) = (self.formation(set), set.grouping.kind);
        if set.count > 1
            && formation.core == 0
            && formation.min_member.is_none()
            && set.gang.is_none()
            && set.grouping.gang.is_none()
            && (kind == "Job" || Self::is_gang_by_kind(set))
        {
            let message = format!(
                "is no gang, so some of its pods can hold nodes while the others wait; if they need each other, annotate the {kind} with {annotation}"
            );
            field.warn("trap", message);
        }
    }

    /// Warns of what is amiss with the group of a workload that has `set` first, `pods` in all and a minimum of `min`.
    pub fn check_group(self, set: &PodSet, min: u32, pods: u32, workload: usize, model: &Model, field: &Field) {
        let (named, key) = (self.named(set), crate::read::groups::key_of_minimum(self.api));
        let name = quoted(named.and_then(|group| group.name.as_deref()).unwrap_or_default());
        let others = model.classes.iter().filter(|class| class.workload != workload).flat_map(|class| &class.sets);
        let is_shared = || named.is_some() && others.into_iter().any(|other| self.named(other) == named);
        let foreign = set.grouping.specs.iter().find(|spec| spec.name.is_some()).filter(|_| named.is_none());
        if named.is_some_and(|group| group.is_missing) {
            let message = format!(
                "can never start: its pods name the PodGroup {name} of {}, which is neither in its manifest nor under cluster.objects",
                named.map_or("", |group| group.api)
            );
            field.warn("unschedulable", message);
        } else if min > pods && is_shared() {
            let message = format!(
                "shares the PodGroup {name} with another workload, and a gang across jobs is not simulated; list their objects in one `manifest`"
            );
            field.unsimulated("PodGroup", message);
        } else if min > pods {
            field.warn(
                "unschedulable",
                format!(
                    "can never start: its PodGroup has a {key} of {min}, and only {}",
                    counted(pods as usize, "pod")
                ),
            );
        } else if let Some(group) = foreign {
            field.warn(
                "trap",
                format!(
                    "names a PodGroup of {}, which its scheduler does not read; it reads those of {}",
                    group.api, self.api
                ),
            );
        } else if min < pods && named.is_some() {
            let message = format!(
                "has {pods} pods and a {key} of {min}, so it can hold nodes while it waits for the rest; raise {key} to {pods}"
            );
            field.warn("trap", message);
        }
    }
}
