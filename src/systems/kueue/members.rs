//! Which queue each workload is in, and the ways in which its jobs can be charged to it.

use super::config::Config;
use super::queues::{Group, Offer, Queue, Queues};
use super::quota::{Charge, Usage};
use crate::base::text::{quoted, suggest};
use crate::base::time::{NEVER, SECOND, Time};
use crate::api::{Context, WorkloadSource};
use crate::doc::Field;
use crate::doc::format::{INT32, POSITIVE, Text};
use crate::model::{Route, Labels, PodSet, Selector};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
const LIMIT_LABEL: &str = "kueue.x-k8s.io/max-exec-time-seconds";
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

pub struct Member {
    /// With none, its jobs are never admitted.
    pub queue: Option<usize>,
    pub priority: i64,
    pub most_admitted: Time,
    pub pods_ready: PodsReady,
    /// It gives back its quota only when its pods are gone.
    pub holds_until_gone: bool,
}

/// What makes a job's PodsReady condition true.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PodsReady {
    AllReady,
    AllRunning,
    /// A PyTorchJob is Running once its master is, or without one any worker.
    FirstSetRunning,
}

/// For each pod set of a class, what each of its flavors would cost. With none for some set, it is never admitted.
#[derive(Default)]
pub struct Plan {
    pub sets: Vec<Vec<Charge>>,
}

pub fn queue_name(source: &WorkloadSource) -> Option<String> {
    let labels = source.objects.first().map(|object| object.at("metadata.labels"));
    labels.iter().for_each(|labels| labels.warn_of_misspelt(&[QUEUE_LABEL, PRIORITY_LABEL, LIMIT_LABEL]));
    let labelled = || labels?.get(QUEUE_LABEL).opt(Text);
    source.field.get("queue").opt(Text).or_else(labelled)
}

/// Only a namespace's name is known here, so requirements on its other labels are taken to hold.
fn takes_in(selector: &Selector, namespace: Option<&str>) -> bool {
    namespace.is_none() || selector.0.iter().filter(|rule| rule.key == NAMESPACE_NAME).all(|rule| rule.holds(namespace))
}

fn warn_of_kind(object: &Field, config: &Config) {
    let (kind, replicas) = (object.kind(), object.at("spec.replicas").unlisted());
    // One is spelt `group/kind`, and an external one `Kind.version.group`.
    let is_its = |framework: &String| {
        framework
            .rsplit('/')
            .next()
            .and_then(|name| name.split('.').next())
            .is_some_and(|name| name.eq_ignore_ascii_case(kind))
    };
    if !config.frameworks.is_empty() && !config.frameworks.iter().any(is_its) {
        let message =
            "is not among Kueue's integrations.frameworks, so upstream does not queue it as one job; here it is";
        object.get("kind").unlisted().warn("not-simulated", message);
    }
    if matches!(kind, "Deployment" | "LeaderWorkerSet") && replicas.node().and_then(|node| node.number()) > Some(1.0) {
        replicas.warn(
            "not-simulated",
            "are each a Workload of their own upstream; here Kueue admits and evicts them together",
        );
    }
    if kind == "PyTorchJob" && config.wait.is_some() && object.at("spec.pytorchReplicaSpecs.Worker").exists() {
        let message = "counts as ready for Kueue once its master runs, so waitForPodsReady never sees a stuck worker";
        object.get("spec").warn("trap", message);
    }
}

impl Member {
    /// None if Kueue leaves the workload alone.
    pub fn read(context: &Context, workload: usize, queues: &Queues, config: &Config, listed: bool) -> Option<Self> {
        let (source, spec) = (&context.workloads[workload], &context.sets(workload).first()?.spec);
        let (field, namespace, named) = (&source.field, spec.namespace.as_deref(), queue_name(source));
        let local =
            |name: &str| queues.local.iter().find(|local| local.1 == name && spec.in_namespace(local.0.as_deref()));
        let name = named.clone().or_else(|| local("default").map(|_| "default".into()));
        // Kueue has no integration for the AppWrappers that MCAD dispatches.
        let is_mcads = source.object(&["AppWrapper"]).is_some_and(|object| !object.get("apiVersion").text().ends_with("v1beta2"));
        if name.is_none() && (is_mcads || !listed || !takes_in(&config.namespaces, namespace)) {
            return None;
        }
        let target = name.as_ref().map(|name| local(name).map_or(name, |local| &local.2));
        let queue =
            if queues.implied { Some(0) } else { queues.all.iter().position(|queue| Some(&queue.name) == target) };
        let never = |why: String| field.warn("unschedulable", format!("is never admitted: {why}"));
        match (queue.map(|queue| &queues.all[queue]), &name) {
            (None, None) if !config.manages_unlabelled => {
                field.warn("trap", "names no queue, so it runs outside Kueue and its quota; give it `queue:`");
                return None;
            }
            (None, None) => never("it names no queue, and manageJobsWithoutQueueName is on".into()),
            (None, Some(name)) => {
                let hint = suggest(
                    name,
                    queues.local.iter().map(|local| &*local.1).chain(queues.all.iter().map(|queue| &*queue.name)),
                );
                never(format!("{} leads to no running ClusterQueue from its namespace; {hint}", quoted(name)));
            }
            (Some(queue), _) if queue.stopped => never(format!("{} has a stopPolicy", queue.name)),
            (Some(queue), _) if !takes_in(&queue.namespaces, namespace) => {
                never(format!("{} does not take its namespace", queue.name))
            }
            _ => {}
        }
        let labels = source.objects.first().map(|object| object.at("metadata.labels"));
        source.objects.iter().for_each(|object| warn_of_kind(object, config));
        let class = labels.as_ref().map(|labels| labels.get(PRIORITY_LABEL));
        let of_class = class.and_then(|class| {
            let value = queues.priorities.get(&class.opt(Text)?).copied();
            if value.is_none() {
                class.warn("missing-section", "names a WorkloadPriorityClass that is not under controllers.kueue.queues; the pods' priority counts");
            }
            value
        });
        let most_admitted = labels.and_then(|labels| labels.get(LIMIT_LABEL).opt(POSITIVE));
        Some(Self {
            queue: queue
                .filter(|&queue| !queues.all[queue].stopped && takes_in(&queues.all[queue].namespaces, namespace)),
            priority: field.get("priority").opt(INT32).or(of_class).unwrap_or(spec.priority),
            most_admitted: most_admitted.map_or(NEVER, |seconds| seconds as Time * SECOND),
            pods_ready: match source.objects.first().map(Field::kind) {
                Some("AppWrapper") => PodsReady::AllRunning,
                Some("PyTorchJob") => PodsReady::FirstSetRunning,
                _ => PodsReady::AllReady,
            },
            holds_until_gone: source.object(&["AppWrapper"]).is_some(),
        })
    }
}

/// Also gives the class's pod sets their flavors.
pub fn plan(context: &mut Context, class: usize, members: &[Option<Member>], queues: &Queues, config: &Config) -> Plan {
    let class = &mut context.model.classes[class];
    let Some(queue) = members[class.workload].as_ref().and_then(|member| Some(&queues.all[member.queue?])) else {
        return Plan::default();
    };
    let never = |why: &str| {
        context.workloads[class.workload]
            .field
            .warn("unschedulable", format!("is never admitted by {}: {why}", queue.name))
    };
    let mut plan = Plan::default();
    for set in &mut class.sets {
        let (flavors, charges) =
            choices(set, queue, config).inspect_err(|why| never(why)).unwrap_or_default().into_iter().unzip();
        set.routes = flavors;
        plan.sets.push(charges);
    }
    let fits = Usage::new(&queues.quotas).assign(&plan, true, false).is_some();
    if !fits && plan.sets.iter().all(|choices| !choices.is_empty()) && !context.model.pools.is_empty() {
        never("a job asks for more than all the quota that it can reach");
    }
    plan
}

/// Each way to take one flavor from every resource group that a set draws on, in order.
fn choices(set: &PodSet, queue: &Queue, config: &Config) -> Result<Vec<(Route, Charge)>, String> {
    let counts = |resource: &str| !config.excluded_prefixes.iter().any(|prefix| resource.starts_with(prefix));
    let covered =
        |resource: &str| queue.groups.iter().any(|group| group.resources.iter().any(|covered| covered == resource));
    if let Some(resource) =
        set.spec.resource_names().find(|name| counts(name) && !covered(name) && !config.ignores_uncovered)
    {
        return Err(format!("no resource group covers {resource}"));
    }
    let mut choices = vec![(Route::default(), Charge::new())];
    for group in &queue.groups {
        let each = |resource: &String| {
            if resource == "pods" { 1 } else { set.spec.request(resource) * i64::from(counts(resource)) }
        };
        let amounts: Vec<i64> = group
            .resources
            .iter()
            .map(|resource| each(resource).saturating_mul(set.count.into()).min(1 << 58))
            .collect();
        if amounts.iter().all(|&amount| amount == 0) {
            continue;
        }
        let offers: Vec<&Offer> = group.offers.iter().filter(|offer| suits(offer, group, set)).collect();
        if offers.is_empty() {
            return Err(format!(
                "no flavor of {} agrees with its pods' selectors and tolerations",
                group.resources.join(", ")
            ));
        }
        let extend = |(flavor, charge): &(Route, Charge), offer: &Offer| {
            let labels: Labels = flavor.labels.clone().into_iter().chain(offer.flavor.labels.clone()).collect();
            let costs = offer.cells.iter().copied().zip(amounts.iter().copied()).filter(|cost| cost.1 > 0);
            let tolerations = [&flavor.tolerations[..], &offer.flavor.tolerations].concat();
            (Route { labels, tolerations }, charge.iter().copied().chain(costs).collect())
        };
        choices =
            choices.iter().flat_map(|choice| offers.iter().map(|offer| extend(choice, offer))).take(256).collect();
    }
    Ok(choices)
}

/// The pod's rules are held against the flavor's labels only for keys that some flavor of the group has.
fn suits(offer: &Offer, group: &Group, set: &PodSet) -> bool {
    let (rules, labels) = (&set.spec.rules, &offer.flavor.labels);
    let holds = |selector: &Selector| {
        let mut relevant = selector
            .0
            .iter()
            .filter(|rule| group.offers.iter().any(|offer| offer.flavor.labels.contains_key(&rule.key)));
        relevant.all(|rule| rule.holds(labels.get(&rule.key).map(String::as_str)))
    };
    let tolerated =
        |taint| rules.tolerates(taint) || offer.flavor.tolerations.iter().any(|toleration| toleration.tolerates(taint));
    holds(&rules.selector)
        && (rules.required.is_empty() || rules.required.iter().any(holds))
        && offer.taints.iter().filter(|taint| taint.forbids()).all(tolerated)
}
