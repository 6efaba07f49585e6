//! The expanders, which choose the one pool that grows in a scan.

use super::scale_up::Expansion;
use crate::base::random::Key;
use crate::base::text::quoted;
use crate::cluster::World;
use crate::doc::Field;
use crate::model::{CPU, MEMORY, Model, Resources, WHOLE_GPU};

/// What `price` takes a pod to be worth for an hour, by the CPU, the GiB and the GPU.
const POD_PRICES: [f64; 3] = [0.033174, 0.004446, 0.7];
/// The CPUs of the node that `price` prefers in clusters of up to so many nodes. In larger ones it is 32.
const PREFERRED_CPUS: [(u32, f64); 5] = [(2, 1.0), (6, 2.0), (20, 4.0), (60, 8.0), (200, 16.0)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Expander {
    Random,
    LeastWaste,
    MostPods,
    LeastNodes,
    Priority,
    Price,
}

/// By pool, the highest priority whose pattern is found in its name.
#[derive(Default)]
pub struct Priorities(pub Vec<Option<i64>>);

impl Priorities {
    /// From the `priorities` of the expander's ConfigMap.
    pub fn read(field: &Field, model: &Model) -> Self {
        let mut of_pools = vec![None; model.pools.len()];
        for (key, patterns) in field.unlisted().entries() {
            let Ok(priority) = key.parse::<i64>() else {
                patterns.invalid("is no priority; write a whole number, with a list of patterns under it");
                continue;
            };
            for pattern in patterns.items() {
                let Ok(regex) = regex_lite::Regex::new(&pattern.text()) else {
                    pattern.invalid(format!(
                        "{} is no regular expression; write one such as .*spot.*",
                        quoted(&pattern.text())
                    ));
                    continue;
                };
                let matched = of_pools.iter_mut().zip(&model.pools).filter(|(_, pool)| regex.is_match(&pool.name));
                matched.for_each(|(highest, _)| *highest = Some(priority).max(*highest));
            }
        }
        Self(of_pools)
    }
}

fn pod_price(cpu_milli: f64, bytes: f64, gpus: f64) -> f64 {
    POD_PRICES[0] * cpu_milli / 1000.0 + POD_PRICES[1] * bytes / f64::from(1 << 30) + POD_PRICES[2] * gpus
}

fn price_score(option: &Expansion, size: &Resources, world: &World) -> f64 {
    let (model, nodes, load) = (world.model, option.nodes.len() as f64, &option.load);
    let preferred = PREFERRED_CPUS.iter().find(|(most, _)| world.nodes.present <= *most).map_or(32.0, |step| step.1);
    let ratio = size[CPU].max(1) as f64 / 1000.0 / preferred;
    let unfitness = match model.catalog.gpus_in(size) {
        0 => 1.0 + (ratio.max(1.0 / ratio) - 1.0) * (1.0 - libm::tanh((nodes - 1.0) / 15.0)),
        _ => 1000.0,
    };
    let small = pod_price(500.0, f64::from(500 << 20), 0.0);
    let pods = pod_price(load[CPU] as f64, load[MEMORY] as f64, model.catalog.gpus_in(load) as f64 / WHOLE_GPU as f64);
    unfitness * (nodes * model.pools[option.pool].cost_per_hour + small) / (pods + small)
}

impl Expander {
    /// The lowest is best.
    fn score(self, option: &Expansion, priorities: &Priorities, world: &World) -> f64 {
        let (size, nodes) = (world.nodes.allocatable(option.sample), option.nodes.len() as f64);
        let idle = |kind: usize| {
            if size[kind] > 0 { 1.0 - option.load[kind] as f64 / (nodes * size[kind] as f64) } else { 0.0 }
        };
        match self {
            Self::Random => 0.0,
            Self::LeastWaste => idle(CPU) + idle(MEMORY),
            Self::MostPods => -(option.pods as f64),
            Self::LeastNodes => nodes,
            Self::Priority => {
                priorities.0.get(option.pool).copied().flatten().map_or(f64::MAX, |priority| -priority as f64)
            }
            Self::Price => price_score(option, size, world),
        }
    }
}

/// Each expander keeps its best options, and chance breaks the last tie.
pub fn choose(
    mut options: Vec<Expansion>,
    expanders: &[Expander],
    priorities: &Priorities,
    world: &World,
    key: Key,
) -> Option<Expansion> {
    for expander in expanders {
        let score = |option: &Expansion| expander.score(option, priorities, world);
        let best = options.iter().map(score).fold(f64::INFINITY, f64::min);
        options.retain(|option| score(option) <= best + 1e-12);
    }
    (!options.is_empty()).then(|| options.swap_remove(key.with(world.now).below(options.len() as u64) as usize))
}
