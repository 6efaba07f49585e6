//! The queues that share one kind of machine, and the amounts that follow from a size for each.
//!
//! A job needs all its resources at once, so they move together. A queue's *size* counts steps of the resource that its
//! jobs use most of, and each step brings as much of the others as those jobs take with it.

use super::allotment::Allotment;
use crate::base::order::Arrange;
use crate::base::time::{self, seconds};
use crate::model::{Arrivals, Model, in_thousandths};
use crate::study::search::trials::Point;
use std::collections::BTreeMap;

/// No total is cut into more steps than this.
const MOST_STEPS: i64 = 512;
/// Where there is enough, a resource is raised to what the hungriest job takes, up to this multiple of the mean.
const MOST_SURPLUS: f64 = 4.0;

pub struct Flavor {
    pub name: String,
    pub stakes: Vec<Stake>,
    /// The one in most demand first.
    pub resources: Vec<Pot>,
}

/// What the queues with jobs have of one resource together.
pub struct Pot {
    pub name: String,
    total: i64,
    /// Amounts move in multiples of this.
    unit: i64,
    /// The share of the total that the jobs would use on average.
    pub load: f64,
}

/// One queue's part in a flavor.
pub struct Stake {
    pub queue: String,
    /// Those whose jobs can use the flavor.
    pub workloads: Vec<String>,
    /// The size that its jobs use on average, and the standard deviation of that with no limit.
    pub load: f64,
    pub spread: f64,
    /// It is not made smaller than its largest job, unless it is so already.
    pub least: usize,
    /// Its size today, by the resource that it uses most of.
    pub today: usize,
    /// The size at which its largest job fits.
    widest: usize,
    needs: Vec<Need>,
}

/// What a queue's jobs take of one resource.
struct Need {
    allotment: usize,
    pot: usize,
    today: i64,
    /// For each step of the queue's size: on average, and at most.
    usual: f64,
    most: f64,
    /// Of one job.
    largest: i64,
}

fn gcd(one: i64, other: i64) -> i64 {
    if other == 0 { one } else { gcd(other, one % other) }
}

/// By class, how many of its jobs would be running on average. It is 0 for the jobs that were there at the start.
fn jobs_under_way(model: &Model) -> Vec<f64> {
    const POINTS: usize = 64;
    let mut running = model.jobs_by_class();
    for (workload, life) in model.lives.iter().enumerate() {
        let own = &mut running[model.classes_of(workload)];
        let share = |length: time::Time| seconds(length.min(model.horizon)) / seconds(model.horizon);
        if let Some(runtime) = &life.runtime {
            let lengths = (0..POINTS).map(|point| share(runtime.at((point as f64 + 0.5) / POINTS as f64)));
            let mean = lengths.sum::<f64>() / POINTS as f64;
            own.iter_mut().for_each(|jobs| *jobs *= mean);
        } else if let Arrivals::Replay(replay) = &life.arrivals {
            own.fill(0.0);
            replay.jobs.iter().for_each(|job| own[job.class as usize] += replay.scale * share(job.runtime));
        }
    }
    running
}

/// The mean of the amount that is in use of an allotment, or with a `power` of 2 its variance.
fn in_use(allotment: &Allotment, running: &[f64], power: f64) -> f64 {
    let asks = allotment.asks.iter();
    asks.map(|ask| running[ask.class] * libm::pow(ask.amount as f64, power) / ask.flavors as f64).sum()
}

impl Flavor {
    /// The flavors that the jobs of several queues can use, the busiest first. Any other queue keeps what it has.
    pub fn shared(allotments: &[Allotment], model: &Model) -> Vec<Self> {
        let workloads: Vec<&str> = model.classes.iter().map(|class| &*model.workloads[class.workload]).collect();
        Self::among(allotments, &jobs_under_way(model), &workloads)
    }

    /// `running` and `workloads` are by class.
    pub fn among(allotments: &[Allotment], running: &[f64], workloads: &[&str]) -> Vec<Self> {
        let mut by_flavor = BTreeMap::<&str, BTreeMap<&str, Vec<usize>>>::new();
        for (index, own) in allotments.iter().enumerate() {
            by_flavor.entry(&own.flavor).or_default().entry(&own.queue).or_default().push(index);
        }
        let flavor = |(name, queues): (&str, BTreeMap<&str, Vec<usize>>)| {
            let has_jobs = |own: &Vec<usize>| own.iter().any(|&own| in_use(&allotments[own], running, 1.0) > 0.0);
            let queues: Vec<Vec<usize>> = queues.into_values().filter(has_jobs).collect();
            let resources = pots(queues.iter().flatten().map(|&own| &allotments[own]), running);
            let stakes = queues.iter().map(|own| Stake::new(own, allotments, &resources, running, workloads));
            (queues.len() > 1).then(|| stakes.collect()).map(|stakes| Self { name: name.into(), stakes, resources })
        };
        let mut flavors: Vec<Self> = by_flavor.into_iter().filter_map(flavor).collect();
        flavors.arrange_by(|a, b| b.resources[0].load.total_cmp(&a.resources[0].load));
        flavors
    }

    /// Each queue's size at a point.
    pub fn sizes(&self, point: &[usize]) -> Vec<usize> {
        let size = |stake: &Stake| {
            let needs = stake.needs.iter().filter(|need| need.usual > 0.0);
            needs.map(|need| (point[need.allotment] as f64 / need.usual + 1e-9) as usize).min().unwrap_or(0)
        };
        self.stakes.iter().map(size).collect()
    }

    /// What each queue needs of a resource at these sizes, with each step taken at `rate`.
    fn needed<'f>(
        &'f self,
        pot: usize,
        sizes: &'f [usize],
        rate: fn(&Need) -> f64,
    ) -> impl Iterator<Item = (&'f Need, i64)> {
        let unit = self.resources[pot].unit;
        self.stakes.iter().zip(sizes).filter_map(move |(stake, &size)| {
            let need = stake.needs.iter().find(|need| need.pot == pot)?;
            let amount = ((size as f64 * rate(need) / unit as f64 - 1e-9).ceil() as i64).saturating_mul(unit);
            Some((need, amount.max(if size >= stake.widest { need.largest } else { 0 })))
        })
    }

    /// Whether the totals allow these sizes.
    pub fn allows(&self, sizes: &[usize]) -> bool {
        let needed = |pot| self.needed(pot, sizes, |need| need.usual).map(|own| own.1).fold(0, i64::saturating_add);
        self.resources.iter().enumerate().all(|(pot, own)| needed(pot) <= own.total)
    }

    /// `point` with this flavor split by sizes that it [`Self::allows`]. What is left over stays where it is today.
    pub fn split(&self, point: &[usize], sizes: &[usize]) -> Point {
        let mut point = point.to_vec();
        for (pot, Pot { total, unit, .. }) in self.resources.iter().enumerate() {
            let (needs, mut amounts): (Vec<&Need>, Vec<i64>) = self.needed(pot, sizes, |need| need.usual).unzip();
            let ample = self.needed(pot, sizes, |need| need.most).map(|own| own.1).collect();
            for goals in [ample, needs.iter().map(|need| need.today).collect::<Vec<i64>>()] {
                top_up(&mut amounts, &goals, *total, *unit);
            }
            needs.iter().zip(amounts).for_each(|(need, amount)| point[need.allotment] = amount as usize);
        }
        point
    }
}

/// Raises the amounts towards their goals, each by the same share of the way, as far as the total allows.
fn top_up(amounts: &mut [i64], goals: &[i64], total: i64, unit: i64) {
    let spare = |amounts: &[i64]| total - amounts.iter().sum::<i64>();
    let wanted: i128 = amounts.iter().zip(goals).map(|(amount, goal)| i128::from((goal - amount).max(0))).sum();
    let given = i128::from(spare(amounts)).min(wanted);
    for (amount, goal) in amounts.iter_mut().zip(goals) {
        *amount += (i128::from((goal - *amount).max(0)) * given / wanted.max(1)) as i64 / unit * unit;
    }
    for index in 0..amounts.len() {
        amounts[index] += (goals[index] - amounts[index]).clamp(0, spare(amounts));
    }
}

fn pots<'a>(allotments: impl Iterator<Item = &'a Allotment>, running: &[f64]) -> Vec<Pot> {
    let mut pots = BTreeMap::<&str, Pot>::new();
    for allotment in allotments {
        let name = &*allotment.resource;
        let is_bytes = name == "memory" || name.ends_with("storage") || name.starts_with("hugepages");
        let unit = if in_thousandths(name) { 1000 } else { 1 << (30 * u8::from(is_bytes)) };
        let pot = pots.entry(name).or_insert_with(|| Pot { name: name.into(), total: 0, unit, load: 0.0 });
        pot.total = pot.total.saturating_add(allotment.amount);
        pot.unit = allotment.asks.iter().map(|ask| ask.amount).fold(pot.unit, gcd);
        pot.load += in_use(allotment, running, 1.0);
    }
    let mut pots: Vec<Pot> =
        pots.into_values().map(|pot| Pot { load: pot.load / pot.total.max(1) as f64, ..pot }).collect();
    pots.arrange_by(|a, b| (precedence(b, b.load)).total_cmp(&precedence(a, a.load)));
    pots
}

/// Quotas are often in proportion to the nodes, and then the devices go before the CPUs and memory that come with them.
fn precedence(pot: &Pot, load: f64) -> f64 {
    load * if pot.name.contains('/') { 1.01 } else { 1.0 }
}

impl Stake {
    fn new(own: &[usize], allotments: &[Allotment], pots: &[Pot], running: &[f64], workloads: &[&str]) -> Self {
        let pot_of = |own: &Allotment| pots.iter().position(|pot| pot.name == own.resource).unwrap_or(0);
        let mean = |own: &Allotment| in_use(own, running, 1.0);
        let weight =
            |own: &Allotment| precedence(&pots[pot_of(own)], mean(own) / pots[pot_of(own)].total.max(1) as f64);
        let all = || own.iter().map(|&index| &allotments[index]);
        let lead = all().max_by(|a, b| weight(a).total_cmp(&weight(b))).expect("a stake has an allotment");
        let mut step = lead.asks.iter().map(|ask| ask.amount).fold(0, gcd).max(1);
        while pots[pot_of(lead)].total / step > MOST_STEPS {
            step *= 2;
        }
        let of_lead: BTreeMap<usize, i64> = lead.asks.iter().map(|ask| (ask.class, ask.amount)).collect();
        let need = |(&index, allotment): (&usize, &Allotment)| {
            let usual = step as f64 * (mean(allotment) / mean(lead));
            let rates = allotment.asks.iter().map(|ask| {
                of_lead.get(&ask.class).map_or(f64::INFINITY, |&lead| step as f64 * (ask.amount as f64 / lead as f64))
            });
            let most = rates.fold(usual, f64::max).min(MOST_SURPLUS * usual);
            let largest = allotment.asks.iter().map(|ask| ask.amount).max().unwrap_or(0);
            Need { allotment: index, pot: pot_of(allotment), today: allotment.amount, usual, most, largest }
        };
        let widest = (of_lead.values().copied().max().unwrap_or(0) as usize).div_ceil(step as usize);
        let mut names: Vec<&str> = all().flat_map(|own| &own.asks).map(|ask| workloads[ask.class]).collect();
        names.sort_unstable();
        names.dedup();
        Self {
            queue: lead.queue.clone(),
            workloads: names.into_iter().map(String::from).collect(),
            load: mean(lead) / step as f64,
            spread: (in_use(lead, running, 2.0).sqrt() / step as f64).max(0.5),
            least: widest.min((lead.amount / step) as usize),
            today: (lead.amount / step) as usize,
            widest,
            needs: own.iter().zip(all()).map(need).collect(),
        }
    }
}
