//! What a scorer sees, and what it answers.

use crate::cluster::{Nodes, Typical};
use crate::model::{CPU, GPU, MEMORY, NodeId, Shape, WHOLE_GPU};
use std::cell::Cell;

/// Ranks the nodes that a pod fits. The highest score wins.
///
/// A score must follow from the node and the pod alone: it is cached until that node changes.
pub trait Scorer: Send + Sync {
    /// The score of a node that has room for the pod.
    fn score(&self, node: &Candidate, pod: &Request) -> u16;

    /// Which GPU of the chosen node a pod that shares one takes. With `None`, or one without room, it takes the
    /// fullest that holds it.
    fn device(&self, _node: &Candidate, _pod: &Request) -> Option<usize> {
        None
    }

    /// Whether ties between nodes, and between a node's GPUs, are drawn afresh for each pod whatever was asked for.
    fn is_random(&self) -> bool {
        false
    }
}

impl<T: Scorer + ?Sized> Scorer for &T {
    fn score(&self, node: &Candidate, pod: &Request) -> u16 {
        (**self).score(node, pod)
    }

    fn device(&self, node: &Candidate, pod: &Request) -> Option<usize> {
        (**self).device(node, pod)
    }

    fn is_random(&self) -> bool {
        (**self).is_random()
    }
}

/// What a pod asks for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request {
    /// In thousandths of a core.
    pub cpu_milli: i64,
    /// In bytes.
    pub memory_bytes: i64,
    /// In thousandths of a GPU: below 1,000 a share of one GPU, and otherwise whole ones.
    pub gpu_milli: i64,
}

impl Request {
    pub(crate) fn of(shape: &Shape) -> Self {
        Self { cpu_milli: shape.request[CPU], memory_bytes: shape.request[MEMORY], gpu_milli: shape.request[GPU] }
    }

    /// The whole GPUs that it takes; 0 if it shares one or takes none.
    pub(crate) fn whole_gpus(&self) -> usize {
        (self.gpu_milli / WHOLE_GPU) as usize
    }

    pub(crate) fn shares_gpu(&self) -> bool {
        self.gpu_milli % WHOLE_GPU != 0
    }
}

/// What is known of a node beside its free resources.
#[derive(Default)]
pub(crate) struct Notes {
    /// Its GPU pods by the whole GPUs that each takes, 0 for those that share one.
    pub pods_by_gpus: smallvec::SmallVec<[i32; 9]>,
    /// Worked out when first asked for.
    pub fragmentation: Cell<Option<f64>>,
}

/// A node as it is before the pod is placed.
pub struct Candidate<'a> {
    pub(super) nodes: &'a Nodes<'a>,
    pub(super) typical: &'a Typical,
    pub(crate) largest: [f64; 2],
    pub(crate) notes: &'a Notes,
    pub(super) id: NodeId,
}

impl Candidate<'_> {
    /// What is still free, in the units of a request.
    pub fn free(&self) -> Request {
        let free = |kind| self.nodes.free(self.id, kind);
        Request { cpu_milli: free(CPU), memory_bytes: free(MEMORY), gpu_milli: free(GPU) }
    }

    /// The node's size, in the units of a request.
    pub fn allocatable(&self) -> Request {
        let size = self.nodes.allocatable(self.id);
        Request { cpu_milli: size[CPU], memory_bytes: size[MEMORY], gpu_milli: size[GPU] }
    }

    /// The free thousandths of each of its GPUs.
    pub fn gpus(&self) -> &[i16] {
        self.nodes.devices(self.id)
    }

    pub(crate) fn fragmentation(&self) -> f64 {
        let known = self.notes.fragmentation.get();
        let value = known.unwrap_or_else(|| self.fragmentation_with(self.free().cpu_milli, self.gpus()));
        self.notes.fragmentation.set(Some(value));
        value
    }

    /// What the fragmentation would be with this much free.
    pub(crate) fn fragmentation_with(&self, cpu_milli: i64, gpus: &[i16]) -> f64 {
        self.typical.on(self.nodes, self.id, cpu_milli, gpus)
    }
}
