//! ResourceQuotas and LimitRanges during a run. A pod that the API server refuses is kept from its scheduler, and is
//! let through as soon as there is room, as if its owner tried again at once.

use super::Kernel;
use crate::api::{Event, JobEvent, PodEvent};
use crate::cluster::PodId;
use crate::model::{Model, ShapeId};
use std::collections::BTreeMap;

pub struct Quotas {
    /// By quota.
    used: Vec<i64>,
    /// By shape and then by ticket.
    refused: BTreeMap<ShapeId, BTreeMap<u64, PodId>>,
}

impl Quotas {
    /// None if every pod is admitted.
    pub fn new(model: &Model) -> Option<Box<Self>> {
        let matters = model.catalog.admissions.iter().any(|pod| pod.refusal.is_some() || !pod.charges.is_empty());
        matters.then(|| Box::new(Self { used: model.catalog.resident_charges.clone(), refused: BTreeMap::new() }))
    }

    fn admits(&self, model: &Model, shape: ShapeId) -> bool {
        let admission = &model.catalog.admissions[shape as usize];
        let fits = |&(quota, amount): &(usize, i64)| self.used[quota] + amount <= model.policies.quotas[quota].hard;
        admission.refusal.is_none() && admission.charges.iter().all(fits)
    }

    fn charge(&mut self, model: &Model, shape: ShapeId, sign: i64) {
        for &(quota, amount) in &model.catalog.admissions[shape as usize].charges {
            self.used[quota] += sign * amount;
        }
    }

    /// Takes a pod off those that are refused. Gives false if it was not among them.
    fn forget(&mut self, shape: ShapeId, ticket: u64) -> bool {
        let Some(pods) = self.refused.get_mut(&shape) else { return false };
        let was_refused = pods.remove(&ticket).is_some();
        if pods.is_empty() {
            self.refused.remove(&shape);
        }
        was_refused
    }

    /// Charges the oldest refused pod that now fits.
    fn admit_next(&mut self, model: &Model) -> Option<PodId> {
        let fitting = self.refused.iter().filter(|(shape, _)| self.admits(model, **shape));
        let heads =
            fitting.filter_map(|(&shape, pods)| pods.first_key_value().map(|(&ticket, &pod)| (ticket, shape, pod)));
        let (ticket, shape, pod) = heads.min()?;
        self.forget(shape, ticket);
        self.charge(model, shape, 1);
        Some(pod)
    }
}

impl Kernel<'_, '_> {
    /// Charges a new pod to its quotas. Gives false if it is refused, and so has to wait.
    #[cold]
    pub(super) fn admit_pod(&mut self, id: PodId) -> bool {
        let (Some(quotas), pod) = (&mut self.quotas, &self.world.pods[id]) else { return true };
        if quotas.admits(self.model, pod.shape) {
            quotas.charge(self.model, pod.shape, 1);
            return true;
        }
        quotas.refused.entry(pod.shape).or_default().insert(pod.ticket, id);
        let reason = "a ResourceQuota or a LimitRange refuses its pod";
        self.emit(Event::Job(self.world.pods[id].job, JobEvent::Waiting { by: "API server", reason }));
        false
    }

    /// Charges a pod of this shape whether or not it fits, or with a `sign` of -1 gives that back.
    pub fn charge_quotas(&mut self, shape: ShapeId, sign: i64) {
        if let Some(quotas) = &mut self.quotas {
            quotas.charge(self.model, shape, sign);
        }
    }

    /// Whether the API server has yet to let this pod be.
    #[inline]
    pub fn is_refused(&self, id: PodId) -> bool {
        let pod = &self.world.pods[id];
        let of_shape = self.quotas.as_ref().and_then(|quotas| quotas.refused.get(&pod.shape));
        of_shape.is_some_and(|pods| pods.contains_key(&pod.ticket))
    }

    /// A pod's object is about to go.
    #[cold]
    pub(super) fn discharge_pod(&mut self, id: PodId) {
        let pod = &self.world.pods[id];
        if let Some(quotas) = &mut self.quotas
            && !quotas.forget(pod.shape, pod.ticket)
        {
            quotas.charge(self.model, pod.shape, -1);
            self.recheck_quotas();
        }
    }

    /// Some quota has been given back, so the instant has to settle.
    pub(super) fn recheck_quotas(&mut self) {
        if self.quotas.as_ref().is_some_and(|quotas| !quotas.refused.is_empty()) {
            self.controllers.set_settled(false);
        }
    }

    /// Gives the refused pods that now fit to their schedulers.
    #[inline]
    pub fn retry_refused_pods(&mut self) {
        while let Some(pod) = self.quotas.as_mut().and_then(|quotas| quotas.admit_next(self.model)) {
            self.emit(Event::Pod(pod, PodEvent::Created));
            self.scheduling.submit(pod, self.world.pods[pod].shape, &self.world);
        }
    }
}
