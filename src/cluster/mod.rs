//! What changes during a run: nodes, jobs and pods. Systems read it, and only the kernel writes it.

mod daemons;
mod disruptions;
mod fragmentation;
mod job;
mod node_state;
mod nodes;
mod past;
mod pod;
mod refusal;

pub use disruptions::Disruptions;
pub use fragmentation::Typical;
pub use job::{Job, JobId, Origin, Phase, SetChoice};
pub use node_state::{NodeState, Presence};
pub use nodes::{JOURNAL, MOST_DEVICES, Nodes, Spot};
pub use past::Past;
pub use pod::{CpuUse, Pod, PodId, PodRef, Step};
pub use refusal::{refusal, why_unplaced};

use crate::base::random::Key;
use crate::base::slab::{SideTable, Slab, prefetch};
use crate::base::time::Time;
use crate::model::{Class, Life, Model, NodeId, NodeSpec, PodSet};
use smallvec::SmallVec;
use std::cell::OnceCell;

/// No job, pod or node.
pub const NONE: u32 = u32::MAX;

pub type Tenants = SmallVec<[PodId; 8]>;

pub struct World<'m> {
    pub model: &'m Model,
    /// The replication's key, from which every draw's key is made.
    pub key: Key,
    pub now: Time,
    pub nodes: Nodes<'m>,
    pub jobs: Slab<Job>,
    pub pods: Slab<Pod>,
    pub jobs_made: u64,
    pub pods_made: u64,
    /// By job, for those that a controller has named.
    pub names: SideTable<String>,
    /// By job, for those that a controller has submitted.
    pub pasts: SideTable<Past>,
    /// By pod, for the workloads that have traffic.
    pub cpu: SideTable<CpuUse>,
    /// By job and set, for the jobs that are `customized`.
    choices: SideTable<SmallVec<[SetChoice; 2]>>,
    /// By job and set, for the jobs that have any: how many pods have succeeded.
    successes: SideTable<SmallVec<[u32; 2]>>,
    /// By node. It is made when it is first asked for, and kept up from then on.
    tenants: OnceCell<Vec<Tenants>>,
}

impl<'m> World<'m> {
    pub fn new(nodes: Nodes<'m>, key: Key) -> Self {
        Self {
            model: nodes.model,
            key,
            now: 0,
            nodes,
            jobs: Slab::default(),
            pods: Slab::default(),
            jobs_made: 0,
            pods_made: 0,
            names: SideTable::default(),
            pasts: SideTable::default(),
            cpu: SideTable::default(),
            choices: SideTable::default(),
            successes: SideTable::default(),
            tenants: OnceCell::new(),
        }
    }

    #[inline]
    pub fn after(&self, span: Time) -> Time {
        self.now.saturating_add(span)
    }

    #[inline]
    pub fn class(&self, job: JobId) -> &'m Class {
        &self.model.classes[self.jobs[job].class as usize]
    }

    #[inline]
    pub fn life(&self, job: JobId) -> &'m Life {
        &self.model.lives[self.jobs[job].workload as usize]
    }

    #[inline]
    pub fn set_of(&self, pod: PodId) -> &'m PodSet {
        &self.class(self.pods[pod].job).sets[self.pods[pod].set as usize]
    }

    /// How many pods of a set a job wants now, and their route.
    #[inline(always)]
    pub fn choice(&self, job: JobId, set: u32) -> SetChoice {
        match self.jobs[job].customized {
            true => self.choices[job][set as usize],
            false => SetChoice { count: self.class(job).sets[set as usize].count, route: 0 },
        }
    }

    pub fn choose(&mut self, job: JobId, set: u32, choice: SetChoice) {
        if !self.jobs[job].customized {
            self.choices[job] = (0..self.class(job).sets.len() as u32).map(|set| self.choice(job, set)).collect();
        }
        let before = std::mem::replace(&mut self.choices[job][set as usize], choice);
        let mut sets = self.class(job).sets.iter().zip(&self.choices[job]);
        let grows =
            sets.any(|(set, choice)| set.management.scaling.is_some_and(|scaling| choice.count < scaling.needed));
        let state = &mut self.jobs[job];
        state.grows = grows;
        state.customized = true;
        state.wanted = state.wanted + choice.count - before.count;
    }

    /// How many of a set's pods have succeeded in earlier waves.
    pub fn succeeded(&self, job: JobId, set: u32) -> u32 {
        if self.jobs[job].has_successes { self.successes[job][set as usize] } else { 0 }
    }

    pub fn set_succeeded(&mut self, job: JobId, set: u32, pods: u32) {
        if !std::mem::replace(&mut self.jobs[job].has_successes, true) {
            self.successes[job] = smallvec::smallvec![0; self.class(job).sets.len()];
        }
        self.successes[job][set as usize] = pods;
    }

    /// Which of a set's shapes a job's next pods have: that of its route, among those of its own name.
    pub fn route_of(&self, job: JobId, set: u32) -> u32 {
        let (state, class, route) = (&self.jobs[job], self.class(job), self.choice(job, set).route);
        if class.names <= 1 {
            return route;
        }
        let turn = (if state.origin == Origin::Controller { state.serial } else { state.number }
            % u64::from(class.names)) as u32;
        let name = if state.origin == Origin::RunIn { class.names - 1 - turn } else { turn };
        name * (class.sets[set as usize].shapes.len() as u32 / class.names) + route
    }

    /// A job's pods, those that are being deleted too, the newest first.
    #[inline]
    pub fn pod_ids(&self, job: JobId) -> impl Iterator<Item = PodId> {
        let some = |id| (id != NONE).then_some(id);
        std::iter::successors(some(self.jobs[job].first_pod), move |&pod| some(self.pods[pod].next))
    }

    /// The pods that count for a job now.
    #[inline]
    pub fn live_pods(&self, job: JobId) -> impl Iterator<Item = &Pod> {
        self.pod_ids(job).map(|pod| &self.pods[pod]).filter(|pod| pod.step.is_live())
    }

    #[inline]
    pub fn pod_ref(&self, id: PodId) -> PodRef {
        PodRef { id, ticket: self.pods[id].ticket }
    }

    /// The pod, unless it is gone.
    #[inline]
    pub fn find(&self, pod: PodRef) -> Option<&Pod> {
        Some(&self.pods[pod.id]).filter(|found| found.ticket == pod.ticket && found.step != Step::Gone)
    }

    #[inline]
    pub fn priority(&self, pod: PodId) -> i64 {
        self.model.shape(self.pods[pod].shape).spec.priority
    }

    /// None for a job that came from its workload's arrivals.
    #[inline]
    pub fn past(&self, job: JobId) -> Option<&Past> {
        self.pasts.get(job).filter(|_| self.jobs[job].origin == Origin::Controller)
    }

    pub fn job_name(&self, job: JobId) -> String {
        let (state, workloads) = (&self.jobs[job], &self.model.workloads);
        match state.origin {
            Origin::Arrival => format!("{}-{}", workloads[state.workload as usize], state.number),
            Origin::RunIn => format!("{}-earlier-{}", workloads[state.workload as usize], state.number),
            Origin::Controller => self.names[job].clone(),
        }
    }

    pub fn pod_name(&self, pod: PodId) -> String {
        format!("{}-{}-{}", self.job_name(self.pods[pod].job), self.set_of(pod).name, self.pods[pod].index)
    }

    /// By name, so that a variant with more nodes meets the same faults on those that both have.
    pub fn node_key(&self, node: NodeId) -> Key {
        self.key.named("nodes").named(&self.nodes.spec(node).name)
    }

    pub fn declare_node(&mut self, spec: NodeSpec) -> NodeId {
        if let Some(index) = self.tenants.get_mut() {
            index.push(Tenants::new());
        }
        self.nodes.declare(spec)
    }

    fn tenant_index(&self) -> &[Tenants] {
        self.tenants.get_or_init(|| {
            let mut index = vec![Tenants::new(); self.nodes.len()];
            for pod in self.pods.ids().filter(|&pod| self.pods[pod].step.has_node()) {
                index[self.pods[pod].node as usize].push(pod);
            }
            index
        })
    }

    /// The pods on a node, those that are being deleted too, in the order in which they were bound.
    pub fn tenants(&self, node: NodeId) -> Tenants {
        let mut pods = self.tenant_index()[node as usize].clone();
        pods.iter().for_each(|&pod| prefetch(&self.pods[pod]));
        pods.sort_unstable_by_key(|&pod| (self.pods[pod].launched, self.pods[pod].ticket));
        pods
    }

    pub fn is_empty(&self, node: NodeId) -> bool {
        self.tenant_index()[node as usize].is_empty()
    }

    #[inline(always)]
    pub fn add_tenant(&mut self, node: NodeId, pod: PodId) {
        if let Some(index) = self.tenants.get_mut() {
            index[node as usize].push(pod);
        }
    }

    #[inline(always)]
    pub fn remove_tenant(&mut self, node: NodeId, pod: PodId) {
        if let Some(index) = self.tenants.get_mut() {
            let tenants = &mut index[node as usize];
            // They stay in order, or nearly so, which makes them quick to sort.
            tenants.iter().position(|&other| other == pod).map(|place| tenants.remove(place));
        }
    }
}
