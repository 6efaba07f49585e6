//! The pools whose counts are planned, and the counts to try for each.

use crate::base::limits::NODES;
use crate::doc::{Error, KeyInfo};
use crate::input::Scenario;
use crate::model::{CPU, GPU, MEMORY, Model, NodeId, PodSet, Pool, WHOLE_GPU};
use crate::study::search::plain;
use crate::study::search::span::{Span, SpanValues};
use crate::study::search::subject::steps;

/// What a GiB of memory and a GPU weigh in cores. Clouds price them in about these proportions.
const GIB_IN_CORES: f64 = 0.125;
const GPU_IN_CORES: f64 = 60.0;
/// A range that the user left open is widened no further than this.
const WIDEST: usize = 4096;

/// What a pool's nodes are good for.
pub struct Survey {
    /// Whether a pod of some workload can run there.
    pub is_usable: bool,
    /// The size of a node, in cores.
    pub weight: f64,
    /// How many nodes a job takes, averaged over the nodes that are in use.
    pub job_nodes: f64,
}

impl Survey {
    /// One for each pool. It looks at a cluster with a node more in each, since a pool may be empty or cordoned today.
    pub fn of_pools(scenario: &Scenario, today: &Model) -> Vec<Self> {
        let grow =
            |scenario: Scenario, pool: &Pool| scenario.with(&path_of(pool), &plain(&(pool.count + 1).to_string()));
        let mut fixed = today.pools.iter().filter(|pool| pool.autoscale.is_none());
        let grown = fixed.try_fold(scenario.clone(), grow).and_then(|scenario| scenario.build());
        let model = grown.as_ref().map_or(today, |built| &built.simulation.model);
        let mut surveys: Vec<Self> = model.pools.iter().map(|pool| Self::of(model, pool)).collect();
        // Some schedulers sell more than a node has, so if nothing seems to fit anywhere, the simulation decides.
        if surveys.iter().all(|survey| !survey.is_usable) {
            surveys.iter_mut().for_each(|survey| survey.is_usable = true);
        }
        surveys
    }

    fn of(model: &Model, pool: &Pool) -> Self {
        let room = |set: &PodSet, node: NodeId| {
            let shapes = set.shapes.iter().map(|shapes| model.shape(shapes.created));
            shapes.filter(|shape| model.reach(shape).has(node)).map(|shape| model.idle_room(node, shape)).max()
        };
        let pods_per_node = |set: &PodSet| pool.nodes.iter().rev().filter_map(|&node| room(set, node)).find(|&n| n > 0);
        let mut used = 0.0;
        let mut squares = 0.0;
        let mut is_usable = false;
        for (class, jobs) in model.own_classes().iter().zip(model.jobs_by_class()) {
            let parts = class.sets.iter().filter_map(|set| Some(f64::from(set.count) / pods_per_node(set)? as f64));
            let nodes: f64 = parts.sum();
            is_usable |= nodes > 0.0;
            used += jobs * nodes;
            squares += jobs * nodes * nodes;
        }
        let weight = pool.nodes.last().map_or(0.0, |&node| {
            let size = model.allocatable(node);
            size[CPU] as f64 / 1000.0
                + GIB_IN_CORES * size[MEMORY] as f64 / f64::from(1 << 30)
                + GPU_IN_CORES * size[GPU] as f64 / WHOLE_GPU as f64
        });
        Self { is_usable, weight: weight.max(0.001), job_nodes: if used > 0.0 { squares / used } else { 1.0 } }
    }
}

pub struct Planned {
    /// As the user wrote it.
    pub key: String,
    pub path: String,
    /// Among the model's pools.
    pub pool: usize,
    pub today: usize,
    /// What is planned is not its count, but the most spot nodes that an autoscaler may add to it. Fewer are safer and
    /// dearer, so its values fall.
    pub caps_spot: bool,
    job_nodes: f64,
    range: Range,
}

enum Range {
    /// From the cheapest to the safest.
    Given(Vec<usize>),
    /// From this count up to as many as the load may need.
    Open { least: usize },
}

impl Planned {
    /// From the cheapest to the safest. An open range reaches four times as far with each `widening`. `load` is a multiple of today's.
    pub fn counts(&self, load: f64, widening: u32) -> Vec<usize> {
        match self.range {
            Range::Given(ref counts) => counts.clone(),
            Range::Open { least } => {
                let ample = (4.0 * load.max(1.0) * self.today as f64).ceil().max(16.0) as usize;
                let most = (ample * 4_usize.pow(widening)).min(WIDEST.max(ample)).min(NODES.get() as usize);
                (least..=most).collect()
            }
        }
    }

    /// Where to start looking, if this many nodes are in use on average: the square-root staffing rule of queueing
    /// theory, with a job as the unit.
    pub fn first_guess(&self, busy_nodes: f64) -> usize {
        (busy_nodes + 2.0 * (busy_nodes * self.job_nodes).sqrt()).ceil() as usize
    }
}

/// With no spans, every pool that a workload can use and that is not autoscaled; if there is none, the least counts
/// of the autoscaled ones. And where an autoscaler can buy nodes both on demand and as spot, the most spot nodes.
pub fn planned(scenario: &Scenario, model: &Model, surveys: &[Survey], spans: &[Span]) -> Result<Vec<Planned>, Error> {
    let pools = &model.pools;
    if pools.is_empty() {
        return Err(Error::new("the scenario has no nodes; give it `cluster.pools` or `cluster.nodes`"));
    }
    let usable: Vec<usize> = (0..pools.len()).filter(|&pool| surveys[pool].is_usable).collect();
    let open_range = |pool: usize| match &pools[pool].autoscale {
        Some(autoscale) => Range::Given((0..=autoscale.max as usize).collect()),
        None => Range::Open { least: usize::from(usable == [pool]) },
    };
    let plan_for = |pool: usize, range: Range| Planned {
        key: format!("{}.count", pools[pool].name),
        path: path_of(&pools[pool]),
        pool,
        today: pools[pool].count as usize,
        caps_spot: false,
        job_nodes: surveys[pool].job_nodes,
        range,
    };
    if spans.is_empty() {
        let fixed: Vec<usize> = usable.iter().copied().filter(|&pool| pools[pool].autoscale.is_none()).collect();
        let caps = spot_caps(pools, &usable);
        let written = usable.iter().copied().filter(|&pool| !pools[pool].is_instance_type && caps.is_empty());
        let chosen = if fixed.is_empty() { written.collect() } else { fixed };
        let planned: Vec<Planned> =
            chosen.into_iter().map(|pool| plan_for(pool, open_range(pool))).chain(caps).collect();
        return Some(planned).filter(|planned| !planned.is_empty()).ok_or_else(|| {
            Error::new(
                "the autoscaler chooses every node, so there is nothing to plan; to weigh reserved nodes against its \
                 own, add a pool with `count: 0` and their price, or see the bill with `run`",
            )
        });
    }
    let mut planned: Vec<Planned> = Vec::new();
    for span in spans {
        for key in scenario.find(&span.key)? {
            if let Some(pool) = (0..pools.len()).find(|&pool| is_capped_by(&pools[pool], &steps(&key).join("."))) {
                let cap = spot_cap(pool, &pools[pool]);
                let given = given_counts(span)?.map(|counts| Range::Given(counts.into_iter().rev().collect()));
                planned.retain(|other| other.path != cap.path);
                planned.push(Planned { range: given.unwrap_or(cap.range), ..cap });
                continue;
            }
            let advice =
                format!("is not the count of a pool; write one such as {}.count, or use `tune`", pools[0].name);
            let pool = pool_of(&key, pools).ok_or_else(|| span.refusal(advice))?;
            if planned.iter().any(|other| other.pool == pool && !other.caps_spot) {
                return Err(span.refusal("names a pool that an earlier --param names too; keep one"));
            }
            let own = plan_for(pool, given_counts(span)?.map_or_else(|| open_range(pool), Range::Given));
            if !span.key.starts_with("*.") {
                planned.push(Planned { key: span.key.clone(), ..own });
            } else if surveys[pool].is_usable {
                planned.push(own);
            }
        }
    }
    Ok(planned)
}

/// One for each spot pool, and one for all spot instance types, unless no pool grows on demand in their place.
fn spot_caps(pools: &[Pool], usable: &[usize]) -> Vec<Planned> {
    let growing = usable.iter().copied().filter(|&pool| pools[pool].autoscale.is_some());
    let (spot, on_demand): (Vec<usize>, Vec<usize>) = growing.partition(|&pool| pools[pool].spot.is_some());
    let mut caps: Vec<Planned> =
        spot.into_iter().filter(|_| !on_demand.is_empty()).map(|pool| spot_cap(pool, &pools[pool])).collect();
    caps.dedup_by(|a, b| a.path == b.path);
    caps
}

fn spot_cap(index: usize, pool: &Pool) -> Planned {
    let (key, path) = cap_key(pool);
    let (today, range) =
        (pool.most() as usize, Range::Given((pool.count as usize..=pool.most() as usize).rev().collect()));
    Planned { key, path, pool: index, today, caps_spot: true, job_nodes: 1.0, range }
}

/// In short and in full.
fn cap_key(pool: &Pool) -> (String, String) {
    let key =
        if pool.is_instance_type { "instanceTypes.spot.max".into() } else { format!("{}.autoscale.max", pool.name) };
    (key.clone(), format!("cluster.{}{key}", if pool.is_instance_type { "" } else { "pools." }))
}

fn is_capped_by(pool: &Pool, path: &str) -> bool {
    pool.spot.is_some() && pool.autoscale.is_some() && cap_key(pool).1 == path
}

fn path_of(pool: &Pool) -> String {
    format!("cluster.pools.{}.count", pool.name)
}

fn pool_of(key: &KeyInfo, pools: &[Pool]) -> Option<usize> {
    match &steps(key)[..] {
        [cluster, kind, name, count] if [cluster, kind, count] == ["cluster", "pools", "count"] => {
            pools.iter().position(|pool| pool.name == *name)
        }
        _ => None,
    }
}

/// None if the span leaves them open.
fn given_counts(span: &Span) -> Result<Option<Vec<usize>>, Error> {
    let read = |text: &str| match text.parse::<u64>() {
        Ok(count) if count > NODES.get() => Err(span.refusal(format!("{count} is {}", NODES.refusal()))),
        Ok(count) => Ok(count as usize),
        Err(_) => Err(span.refusal("takes whole numbers of nodes, such as 1..200 or 8,16,32")),
    };
    let mut counts: Vec<usize> = match &span.values {
        SpanValues::Usual => return Ok(None),
        SpanValues::Range(low, high) if read(low)? > read(high)? => return Err(span.empty_range(low, high)),
        SpanValues::Range(low, high) => (read(low)?..=read(high)?).collect(),
        SpanValues::List(values) => {
            values.iter().map(|value| read(value.text().unwrap_or_default())).collect::<Result<_, _>>()?
        }
    };
    counts.sort_unstable();
    counts.dedup();
    Ok(Some(counts))
}
