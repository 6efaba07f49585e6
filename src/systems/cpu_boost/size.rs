//! How large a boost has to be. A pod that requests as many cores as its boot can use gets them on any node.

use crate::api::Ceiling;
use crate::base::text::rounded;
use crate::doc::Field;
use crate::model::{Life, PodSet};

/// A request of more than this many times the cores of the boot is too large, even if those are a guess.
const MARGIN: f64 = 2.0;

/// What the number that sizes a boost means.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Percent,
    Factor,
    AddedCores,
    Cores,
}

impl Form {
    /// The value that takes a container from `own` cores to `wanted`.
    fn value(self, own: f64, wanted: f64) -> f64 {
        match self {
            Self::Percent => (100.0 * wanted / own - 100.0 - 1e-9).ceil(),
            Self::Factor => (wanted / own - 1e-9).ceil(),
            Self::AddedCores => wanted - own,
            Self::Cores => wanted,
        }
    }
}

/// The key that sizes the boost of a pod's main container.
#[derive(Clone)]
pub struct Size<'a> {
    pub field: Field<'a>,
    pub form: Form,
}

/// The sizes of all boosts. A key that serves several workloads has to do for each.
#[derive(Default)]
pub struct Sizes<'a>(Vec<Need<'a>>);

struct Need<'a> {
    field: Field<'a>,
    ceiling: Ceiling,
    /// What to warn of, while it is too large for every workload.
    excess: Option<String>,
}

impl<'a> Sizes<'a> {
    /// `workload` is the entry that `life` was read from.
    pub fn add(&mut self, Size { field, form }: Size<'a>, set: &PodSet, life: &Life, workload: &Field) {
        let created = set.created_spec();
        let [own, raised] = [&set.spec, &created].map(|spec| {
            spec.main_container().and_then(|main| main.requests.get("cpu")).map_or(0.0, |&cpu| cpu as f64 / 1000.0)
        });
        let boot = life.boot.as_ref().filter(|boot| boot.cpu_time.is_some());
        let is_known = |&cores: &f64| workload.at("startup.boot.parallelism").exists() && 0.0 < own && own < cores;
        let cores = boot.map(|boot| boot.parallelism).filter(is_known).unwrap_or(f64::INFINITY);
        // On a node with CPU to spare it is the limit that holds a boot back, and these two forms raise it too.
        let limit = set.spec.cpu_limit().filter(|_| matches!(form, Form::Percent | Form::Factor));
        let enough = form.value(limit.map_or(own, |limit| limit as f64 / 1000.0), cores);
        // A pod whose limit is its request may be boosted only if both rise alike, which this key alone cannot do.
        let is_tied =
            matches!(form, Form::Cores) && set.spec.cpu_limit().is_some_and(|limit| limit as f64 / 1000.0 == own);
        let most = if is_tied { f64::INFINITY } else { form.value(own, MARGIN * cores) };
        let ceiling = Ceiling { key: field.path(), enough, most, need: "the boot can use" };
        let excess = (raised > MARGIN * cores + 0.01).then(|| {
            let [raised, enough, cores] = [raised, form.value(own, cores), cores].map(rounded);
            format!("raises a CPU request to {raised} for a boot that can use {cores}, and the rest only takes room on the node; {enough} is enough")
        });
        match self.0.iter_mut().find(|known| known.ceiling.key == ceiling.key) {
            Some(known) => {
                let needs_more = ceiling.most > known.ceiling.most;
                known.ceiling.enough = known.ceiling.enough.max(ceiling.enough);
                if needs_more {
                    (known.ceiling.most, known.excess) = (ceiling.most, excess);
                }
            }
            None => self.0.push(Need { field, ceiling, excess }),
        }
    }

    /// Warns of the boosts that are too large.
    pub fn finish(self) -> Vec<Ceiling> {
        let finish = |Need { field, ceiling, excess }| {
            excess.into_iter().for_each(|message: String| field.warn("trap", message));
            ceiling
        };
        self.0.into_iter().map(finish).filter(|ceiling| ceiling.most.is_finite()).collect()
    }
}
