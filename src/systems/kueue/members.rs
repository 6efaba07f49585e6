//! Which queue each workload is in, and how Kueue treats its kind.

use super::config::Config;
use super::queues::Queues;
use crate::api::{Context, WorkloadSource};
use crate::base::text::{quoted, suggest};
use crate::base::time::{NEVER, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{Flag, INT32, POSITIVE, Text};
use crate::model::{Owner, PodSet, Selector};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
const LIMIT_LABEL: &str = "kueue.x-k8s.io/max-exec-time-seconds";
const GROUP_LABEL: &str = "kueue.x-k8s.io/pod-group-name";
const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
const MIN_PARALLELISM: &str = "kueue.x-k8s.io/job-min-parallelism";
const COMPLETIONS_FOLLOW: &str = "kueue.x-k8s.io/job-completions-equal-parallelism";
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// The kind that stands for the pods of `cluster.running`.
const RUNNING_PODS: &str = "RunningPods";

pub struct Member {
    /// With an error, which says why, its jobs are never admitted.
    pub queue: Result<usize, String>,
    pub local: Option<usize>,
    pub priority: i64,
    pub most_admitted: Time,
    /// The fewest pods that a Job may be admitted with.
    pub min_parallelism: Option<u32>,
    /// With fewer pods, the Job still runs all its completions.
    pub keeps_completions: bool,
    pub pods_ready: PodsReady,
    /// It gives back its quota only when its pods are gone.
    pub holds_until_gone: bool,
    pub after_eviction: AfterEviction,
    pub replicas: Option<Replicas>,
}

/// What makes a job's PodsReady condition true.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PodsReady {
    AllReady,
    AllRunning,
    /// A PyTorchJob is Running once its master is, or without one any worker.
    FirstSetRunning,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterEviction {
    Requeued,
    /// A Deployment makes a new pod, whose Workload has no past.
    Renewed,
    /// Nothing makes a bare pod anew.
    Ended,
}

/// The parts of an object that are each a Workload of their own.
pub struct Replicas {
    pub count: u32,
    /// By set, the pods of one.
    pub pods: Vec<u32>,
}

/// The LocalQueue that a workload names, itself or through the AppWrapper operator's webhook.
pub fn queue_name(context: &Context, source: &WorkloadSource) -> Option<String> {
    let labels = source.objects.first().map(|object| object.at("metadata.labels"));
    labels.iter().for_each(|labels| labels.warn_of_misspelt(&[QUEUE_LABEL, PRIORITY_LABEL, LIMIT_LABEL]));
    // Kueue admits the pods of these kinds one by one, so their own label does as well.
    let template = |(kind, path)| Some(source.object(&[kind])?.at(path));
    let of_pods = || {
        let template =
            [("Deployment", "spec.template"), ("Sandbox", "spec.podTemplate")].into_iter().find_map(template);
        template?.at("metadata.labels").get(QUEUE_LABEL).opt(Text)
    };
    let labelled = || labels?.get(QUEUE_LABEL).opt(Text).or_else(of_pods);
    let of_operator = || {
        source.object(&["AppWrapper"]).filter(|_| !is_mcads(source))?;
        let config = context.controllers.at("appwrapper.config").configuration("AppWrapperConfig").get("appwrapper");
        let name = |config: &Field| config.get("defaultQueueName").opt(Text).filter(|name| !name.is_empty());
        name(&config).or_else(|| name(&config.unlisted().get("Config")))
    };
    // Where only a scheduler has queues, the scenario's own key names one of those.
    let sections = context.scheduler.node().map_or(&[][..], |scheduler| scheduler.entries());
    let is_schedulers = sections.iter().any(|section| section.node.peek("queues").is_some());
    let own =
        source.field.get("queue").opt(Text).filter(|_| !is_schedulers || context.controllers.get("kueue").is_written());
    own.or_else(labelled).or_else(of_operator)
}

/// Kueue has no integration for the AppWrappers that MCAD dispatches.
fn is_mcads(source: &WorkloadSource) -> bool {
    source.object(&["AppWrapper"]).is_some_and(|object| !object.get("apiVersion").text().ends_with("v1beta2"))
}

fn is_integrated(kind: &str, config: &Config) -> bool {
    let kind = if kind == "Sandbox" { "Pod" } else { kind };
    // One is spelt `group/kind`, and an external one `Kind.version.group`.
    let is_its = |framework: &String| {
        let name = framework.rsplit('/').next().and_then(|name| name.split('.').next());
        name.is_some_and(|name| name.eq_ignore_ascii_case(kind))
    };
    config.frameworks.is_empty() || kind == RUNNING_PODS || config.frameworks.iter().any(is_its)
}

/// One workload, while it is read.
struct Reader<'r, 'a> {
    source: &'r WorkloadSource<'a>,
    sets: &'r [PodSet],
    namespace: Option<&'r str>,
    queues: &'r Queues,
    config: &'r Config,
}

impl Member {
    /// None if Kueue leaves the workload alone. `listed` says whether the scenario has a `kueue` section.
    pub fn read(context: &Context, workload: usize, queues: &Queues, config: &Config, listed: bool) -> Option<Self> {
        let (source, sets) = (&context.workloads[workload], context.sets(workload));
        let reader = Reader { source, sets, namespace: sets.first()?.spec.namespace.as_deref(), queues, config };
        let named = queue_name(context, source);
        let is_dumped = reader.kind() == RUNNING_PODS;
        if named.is_none() && (!listed || is_mcads(source) || (is_dumped && !queues.implied)) {
            return None;
        }
        let name = named.clone().or_else(|| reader.local("default").map(|_| "default".into()));
        let queue = match reader.why_unmanaged(named.is_some()).filter(|_| !is_dumped && reader.saved().is_none()) {
            Some(why) if reader.is_suspended() => Err(format!("it is suspended, and nothing resumes it, as {why}")),
            Some(why) => {
                named.inspect(|_| source.field.warn("trap", format!("runs outside Kueue and its quota, as {why}")));
                return None;
            }
            None if name.is_none() && !queues.implied && !config.manages_unlabelled => {
                source.field.warn("trap", "names no queue, so it runs outside Kueue and its quota; give it `queue:`");
                return None;
            }
            None => reader.cluster_queue(name.as_deref()),
        };
        if sets.iter().any(|set| set.management.scaling.is_some()) {
            let message = "changes the size of a job that Kueue has admitted, which is not simulated; the job holds \
                           quota for its largest size throughout";
            source.field.get("replicasNeeded").unsimulated("replicasNeeded", message);
        }
        let member = reader.member(queue, name.and_then(|name| reader.local(&name)));
        if let Err(why) = &member.queue {
            source.field.warn("unschedulable", format!("is never admitted: {why}"));
        }
        Some(member)
    }
}

impl<'a> Reader<'_, 'a> {
    fn kind(&self) -> &str {
        match self.saved() {
            Some(spec) => spec.get("owner").node().and_then(|kind| kind.text()).unwrap_or_default(),
            None => self.source.objects.first().map_or("", Field::kind),
        }
    }

    /// The `spec` of a Workload from a dump, which Kueue has taken on already.
    fn saved(&self) -> Option<Field<'a>> {
        Some(self.source.object(&[super::saved::KIND])?.get("spec"))
    }

    fn label(&self, key: &'a str) -> Option<Field<'a>> {
        Some(self.source.objects.first()?.at("metadata.labels").get(key))
    }

    fn annotation(&self, key: &'a str) -> Option<Field<'a>> {
        Some(self.source.objects.first()?.at("metadata.annotations").get(key))
    }

    fn is_suspended(&self) -> bool {
        self.source.objects.first().is_some_and(|object| object.at("spec.suspend").unlisted().or(Flag, false))
    }

    fn local(&self, name: &str) -> Option<usize> {
        let spec = &self.sets[0].spec;
        self.queues.locals.iter().position(|local| local.name == name && spec.in_namespace(local.namespace.as_deref()))
    }

    /// Of a namespace that is not among the files only the name is known, and other requirements are taken to hold.
    fn selects(&self, selector: &Selector) -> bool {
        let labels = self.namespace.and_then(|namespace| self.queues.namespaces.get(namespace));
        selector.0.iter().all(|rule| match (self.namespace, labels) {
            _ if rule.key.is_empty() => false,
            (None, _) => true,
            (name, _) if rule.key == NAMESPACE_NAME => rule.holds(name),
            (_, Some(labels)) => rule.holds(labels.get(&rule.key).map(String::as_str)),
            (Some(name), None) => {
                let message = format!(
                    "is in the namespace {name}, whose label {} is taken to suit Kueue's selector; to be sure, add \
                     the output of `kubectl get namespaces -o yaml`",
                    rule.key
                );
                self.source.field.warn("assumed", message);
                true
            }
        })
    }

    fn why_unmanaged(&self, names_queue: bool) -> Option<String> {
        let heeds_selector = !names_queue || self.config.gates.selector_always_respected;
        let is_system = matches!(self.namespace, Some("kube-system" | "kueue-system"));
        if heeds_selector && (is_system || !self.selects(&self.config.namespaces)) {
            return Some("its namespace is outside managedJobsNamespaceSelector".into());
        }
        let is_foreign = !self.kind().is_empty() && !is_integrated(self.kind(), self.config);
        is_foreign.then(|| format!("{} is not among Kueue's integrations.frameworks", self.kind()))
    }

    fn cluster_queue(&self, name: Option<&str>) -> Result<usize, String> {
        let Queues { all, locals, implied, .. } = self.queues;
        if *implied {
            return Ok(0);
        }
        let admitted_by = self.saved().and_then(|spec| spec.get("admittedBy").opt(Text));
        if let Some(index) = admitted_by.and_then(|name| all.iter().position(|queue| queue.name == name)) {
            return Ok(index);
        }
        let name = name.ok_or("it names no queue, and manageJobsWithoutQueueName is on")?;
        // The scenario's own key may name a ClusterQueue, and so may a label where no LocalQueue is given at all.
        let is_direct = locals.is_empty() || self.source.field.get("queue").exists();
        let target = match self.local(name).map(|local| &locals[local]) {
            Some(local) if local.stopped => return Err(format!("the LocalQueue {name} has a stopPolicy")),
            Some(local) => &local.cluster_queue,
            None if locals.iter().any(|local| local.name == name) => {
                return Err(format!("the LocalQueue {} is in another namespace", quoted(name)));
            }
            None if is_direct && all.iter().any(|queue| queue.name == name) => name,
            None => {
                let others = all.iter().filter(|_| is_direct).map(|queue| &*queue.name);
                let hint = suggest(name, locals.iter().map(|local| &*local.name).chain(others));
                return Err(format!("{} is no LocalQueue; {hint}", quoted(name)));
            }
        };
        let index = all.iter().position(|queue| queue.name == target);
        let index =
            index.ok_or_else(|| format!("its LocalQueue leads to {}, which is no ClusterQueue", quoted(target)))?;
        match &all[index].inactive {
            _ if self.kind() == RUNNING_PODS => Ok(index),
            Some(why) => Err(format!("{target} is inactive, as {why}")),
            None if !self.selects(&all[index].namespaces) => {
                Err(format!("the namespaceSelector of {target} does not take its namespace"))
            }
            None => Ok(index),
        }
    }

    fn member(&self, queue: Result<usize, String>, local: Option<usize>) -> Member {
        let (kind, priority) = (self.kind(), self.priority());
        let is_of_pods = matches!(kind, "Pod" | "Deployment" | "StatefulSet" | "LeaderWorkerSet");
        if kind == "PyTorchJob" && self.config.wait.is_some() && self.sets.len() > 1 {
            let message =
                "counts as ready for Kueue once its master runs, so waitForPodsReady never sees a stuck worker";
            self.source.objects[0].get("spec").warn("trap", message);
        }
        let most_admitted = self.label(LIMIT_LABEL).and_then(|label| label.opt(POSITIVE));
        Member {
            queue: self.check_pod_group().and(priority.clone()).and(queue),
            local,
            priority: priority.unwrap_or(0),
            most_admitted: most_admitted.map_or(NEVER, |seconds| seconds as Time * SECOND),
            min_parallelism: self.min_parallelism(),
            keeps_completions: self.keeps_completions(),
            pods_ready: match kind {
                "AppWrapper" => PodsReady::AllRunning,
                "PyTorchJob" => PodsReady::FirstSetRunning,
                _ => PodsReady::AllReady,
            },
            holds_until_gone: self.source.object(&["AppWrapper"]).is_some()
                || (is_of_pods && !self.config.gates.fast_quota_release),
            after_eviction: match kind {
                "Deployment" => AfterEviction::Renewed,
                "Pod" if self.sets.iter().all(|set| set.owner == Owner::Nobody) => AfterEviction::Ended,
                _ => AfterEviction::Requeued,
            },
            replicas: self.replicas(),
        }
    }

    fn priority(&self) -> Result<i64, String> {
        let (classes, of_pods) = (&self.queues.priorities, self.sets[0].spec.priority);
        let label = self.label(PRIORITY_LABEL);
        let name = label.as_ref().and_then(|label| label.opt(Text));
        if let Some(priority) = self.saved().as_ref().unwrap_or(&self.source.field).get("priority").opt(INT32) {
            return Ok(priority);
        }
        let Some((label, name)) = label.zip(name) else {
            return Ok(classes
                .get("default")
                .filter(|_| self.config.gates.default_priority_class)
                .map_or(of_pods, |&value| value));
        };
        if classes.is_empty() {
            let message =
                "names a WorkloadPriorityClass that is not under controllers.kueue.queues; the pods' priority counts";
            label.warn("missing-section", message);
            return Ok(of_pods);
        }
        let hint = || suggest(&name, classes.keys().map(String::as_str));
        classes.get(&name).copied().ok_or_else(|| format!("{} is no WorkloadPriorityClass; {}", quoted(&name), hint()))
    }

    /// Kueue makes the Workload of a pod group only once all its pods exist.
    fn check_pod_group(&self) -> Result<i64, String> {
        let name = self.label(GROUP_LABEL).filter(|_| self.kind() == "Pod").and_then(|label| label.opt(Text));
        let Some((name, size)) = name.zip(self.annotation(GROUP_SIZE)) else { return Ok(0) };
        let (size, pods) = (size.need(POSITIVE), self.sets.iter().map(|set| i64::from(set.count)).sum::<i64>());
        if pods < size {
            let name = quoted(&name);
            return Err(format!("it has {pods} of the {size} pods of the pod group {name}; put all in one manifest"));
        }
        Ok(size)
    }

    fn min_parallelism(&self) -> Option<u32> {
        let [set] = self.sets else { return None };
        let field = self.annotation(MIN_PARALLELISM).filter(|_| self.kind() == "Job")?;
        let least = field.opt(POSITIVE)? as u32;
        if least >= set.count {
            field.invalid(format!("is not below the Job's {} pods; write fewer", set.count));
        }
        self.config.gates.partial_admission.then_some(least)
    }

    fn keeps_completions(&self) -> bool {
        let follow = self.annotation(COMPLETIONS_FOLLOW).is_some_and(|own| own.text().eq_ignore_ascii_case("true"));
        !follow && self.source.object(&["Job"]).is_some_and(|job| job.at("spec.completions").exists())
    }

    /// Each pod of a Deployment is a Workload, and so is each group of a LeaderWorkerSet.
    fn replicas(&self) -> Option<Replicas> {
        let [object] = &self.source.objects[..] else { return None };
        let count = match object.kind() {
            "Deployment" => self.sets[0].count,
            "LeaderWorkerSet" => object.at("spec.replicas").opt(INT32)? as u32,
            _ => return None,
        };
        if count < 2 {
            return None;
        }
        let pods = if self.sets.iter().all(|set| set.count % count == 0) && self.sets.len() <= 2 {
            self.sets.iter().map(|set| set.count / count).collect()
        } else {
            // Each group has sets of its own, and the first group stands for all.
            let own = self.sets.len() / count as usize;
            self.sets.iter().enumerate().map(|(index, set)| if index < own { set.count } else { 0 }).collect()
        };
        Some(Replicas { count, pods })
    }
}
