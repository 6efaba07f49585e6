//! A pod's specification, as far as it bears on where it goes and how it starts.

use super::labels::{Labels, NodeRules, Selector, Toleration};
use super::resources::Amounts;
use crate::base::quantity::MIB;
use crate::base::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Probe {
    pub delay: Time,
    pub period: Time,
    pub failures: u32,
    pub successes: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Probes {
    pub startup: Option<Probe>,
    pub readiness: Option<Probe>,
    pub liveness: Option<Probe>,
}

impl Probes {
    /// True exactly when the application is up.
    pub const IDEAL: Self = Self {
        startup: None,
        readiness: Some(Probe { delay: 0, period: 0, failures: 1, successes: 1 }),
        liveness: None,
    };

    /// Whether the Ready condition waits for the application at all.
    pub fn gate_ready(&self) -> bool {
        self.startup.is_some() || self.readiness.is_some()
    }

    /// The probe that kills a container which boots too slowly.
    pub fn killer(&self) -> Option<&Probe> {
        self.startup.as_ref().or(self.liveness.as_ref())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Container {
    pub name: String,
    pub image: String,
    pub always_pull: bool,
    /// With a limit standing in for a missing request.
    pub requests: Amounts,
    pub limits: Amounts,
    pub sidecar: bool,
    pub restarts_on_cpu_resize: bool,
    pub probes: Probes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Restart {
    /// `Always` or `OnFailure`.
    #[default]
    InPlace,
    Never,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RestartRule {
    pub codes: ExitCodes,
    /// The init containers run again too.
    pub whole_pod: bool,
}

/// Some exit codes, or all but some.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExitCodes {
    pub listed: Vec<i64>,
    pub all_but: bool,
}

impl ExitCodes {
    pub fn among(listed: Vec<i64>) -> Self {
        Self { listed, all_but: false }
    }

    pub fn has(&self, code: i64) -> bool {
        self.listed.contains(&code) != self.all_but
    }
}

/// What kind of controller owns a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Ownership {
    #[default]
    None,
    /// A ReplicaSet, a ReplicationController, a StatefulSet or a Job.
    BuiltIn,
    Custom,
}

/// What a node autoscaler looks at before it evicts a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Evictability {
    pub ownership: Ownership,
    /// Its annotation `safe-to-evict`.
    pub is_safe: Option<bool>,
    /// It has a volume on its node's disk that is not marked as safe to lose.
    pub has_local_storage: bool,
    /// For how long from its start its annotation `do-not-disrupt` protects it.
    pub protected_for: Time,
}

/// A topology spread constraint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spread {
    pub key: String,
    pub max_skew: i64,
    pub min_domains: i64,
    pub required: bool,
    pub selector: Selector,
    pub ignores_affinity: bool,
    pub honors_taints: bool,
}

/// A term of a pod affinity or anti-affinity.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub key: String,
    pub selector: Selector,
    /// Empty for the pod's own; `None` for every namespace.
    pub namespaces: Option<Vec<String>>,
    pub anti: bool,
    /// `None` if it is required.
    pub weight: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSpec {
    /// With none, it matches objects of any namespace.
    pub namespace: Option<String>,
    pub labels: Labels,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub overhead: Amounts,
    /// Pod-level resources, which replace the containers' sums.
    pub own_requests: Amounts,
    pub own_limits: Amounts,
    /// The whole devices that it asks for through `resourceClaims`.
    pub claimed: Amounts,
    pub rules: NodeRules,
    pub spreads: Vec<Spread>,
    pub terms: Vec<PodTerm>,
    /// The selector of its ReplicaSet, StatefulSet or Services, by which it is spread by default.
    pub siblings: Option<Selector>,
    /// Protocol and number.
    pub host_ports: Vec<(String, i64)>,
    pub scheduler: String,
    pub priority: i64,
    pub priority_class: String,
    /// It has `activeDeadlineSeconds`, which puts it in the quota scope of this name.
    pub is_terminating: bool,
    pub never_preempts: bool,
    pub restart: Restart,
    /// The first that matches an exit of its main container restarts it in place, whatever `restart` says.
    pub restarts_after: Vec<RestartRule>,
    /// How long it tolerates a lost node, if it says.
    pub eviction_delay: Option<Time>,
    /// Its `terminationGracePeriodSeconds`, if it says.
    pub grace_period: Option<Time>,
    pub evictability: Evictability,
    /// Given by its requests alone, so that its image has no score.
    pub bare: bool,
}

impl PodSpec {
    pub fn in_namespace(&self, namespace: Option<&str>) -> bool {
        self.namespace.as_deref().zip(namespace).is_none_or(|(own, other)| own == other)
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> + Clone {
        self.init_containers.iter().chain(&self.containers)
    }

    /// The names of the resources that it asks for, some more than once.
    pub fn resource_names(&self) -> impl Iterator<Item = &str> {
        let lists = self.all_containers().map(|container| &container.requests).chain([&self.overhead, &self.claimed]);
        lists.chain([&self.own_requests]).flatten().filter(|pair| *pair.1 > 0).map(|pair| pair.0.as_str())
    }

    /// What the scheduler reserves.
    pub fn request(&self, resource: &str) -> i64 {
        self.own_request(resource).unwrap_or_else(|| self.summed(resource, 0))
            + self.claimed.get(resource).unwrap_or(&0)
    }

    /// What a ResourceQuota counts as its limit.
    pub fn limit(&self, resource: &str) -> i64 {
        let of_containers = || self.peak(|container| container.limits.get(resource).copied().unwrap_or(0));
        let limit = self.own_limits.get(resource).copied().unwrap_or_else(of_containers);
        limit.saturating_add(self.overhead.get(resource).copied().filter(|_| limit > 0).unwrap_or(0))
    }

    /// Lets it onto nodes that are tainted with the name of an extended resource that a container asks for.
    pub fn tolerate_extended_resources(&mut self) {
        let asked = self.all_containers().flat_map(|container| container.requests.keys());
        let extended = asked.filter(|name| name.contains('/') && !name.contains("kubernetes.io/"));
        for key in extended.cloned().collect::<Vec<_>>() {
            let toleration = Toleration { key, value: None, effect: "NoSchedule".into() };
            if !self.rules.tolerations.contains(&toleration) {
                self.rules.tolerations.push(toleration);
            }
        }
    }

    pub fn own_request(&self, resource: &str) -> Option<i64> {
        Some(self.own_requests.get(resource)? + self.overhead.get(resource).unwrap_or(&0))
    }

    /// The containers' request of CPU and of memory as kube-scheduler's fit score counts it.
    pub fn padded_requests(&self) -> [i64; 2] {
        [self.summed("cpu", 100), self.summed("memory", 200 * MIB)]
    }

    fn summed(&self, resource: &str, if_missing: i64) -> i64 {
        let requests = self.peak(|container| container.requests.get(resource).copied().unwrap_or(if_missing));
        requests.saturating_add(self.overhead.get(resource).copied().unwrap_or(0))
    }

    /// Sidecars add to all that starts after them; other init containers run one at a time.
    fn peak(&self, of: impl Fn(&Container) -> i64) -> i64 {
        let (mut sidecars, mut peak) = (0_i64, 0);
        for container in &self.init_containers {
            let together = sidecars.saturating_add(of(container));
            peak = peak.max(together);
            sidecars = if container.sidecar { together } else { sidecars };
        }
        let running = self.containers.iter().map(of).fold(sidecars, i64::saturating_add);
        running.max(peak)
    }

    /// The container whose start the `boot` stage stands for: of those with a probe the first that asks for most
    /// CPU, or else the first.
    pub fn main_container(&self) -> Option<&Container> {
        let probed = self.containers.iter().rev().filter(|container| container.probes != Probes::default());
        probed.max_by_key(|container| container.requests.get("cpu")).or(self.containers.first())
    }

    pub fn probes(&self) -> Probes {
        self.main_container().map(|container| container.probes).unwrap_or_default()
    }

    /// The most CPU that the boot can use, in thousandths.
    pub fn cpu_limit(&self) -> Option<i64> {
        let limits = [self.main_container().and_then(|main| main.limits.get("cpu")), self.own_limits.get("cpu")];
        limits.into_iter().flatten().copied().filter(|&limit| limit > 0).min()
    }
}
