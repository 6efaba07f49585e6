//! The least that a simulation has to do: a heap of departures and a choice of node, with no life cycle, metrics or
//! generality. The simulator's own times are given as multiples of these.

use crate::models::SHAPES;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// The unit of time is a billionth of the mean run time.
const MEAN: f64 = 1e9;

/// A linear congruential generator, with Knuth's constants.
struct Draws(u64);

impl Draws {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.0 >> 11
    }

    #[allow(clippy::disallowed_methods, reason = "a floor need not give the same bits on every machine")]
    fn exponential(&mut self, mean: f64) -> u64 {
        (-mean * ((self.bits() + 1) as f64 / (1_u64 << 53) as f64).ln()) as u64
    }
}

/// M/M/100 at 90% load. Gives the mean wait, in mean run times.
pub fn queue(jobs: u64) -> f64 {
    let (mut draws, mut departures, mut line) = (Draws(1), BinaryHeap::new(), VecDeque::new());
    let (mut now, mut waited) = (0, 0);
    for _ in 0..jobs {
        now += draws.exponential(MEAN / 90.0);
        while let Some(&Reverse(time)) = departures.peek().filter(|first: &&Reverse<u64>| first.0 <= now) {
            departures.pop();
            if let Some(since) = line.pop_front() {
                waited += time - since;
                departures.push(Reverse(time + draws.exponential(MEAN)));
            }
        }
        if departures.len() < 100 {
            departures.push(Reverse(now + draws.exponential(MEAN)))
        } else {
            line.push_back(now)
        }
    }
    waited as f64 / MEAN / jobs as f64
}

/// For each shape, a tournament among the nodes. An entry is a score above a node's number, or 0 where it does not fit.
struct Cluster {
    /// Thousandths of a CPU and GiB.
    used: Vec<(u32, u32)>,
    tournaments: [Vec<u32>; 8],
}

impl Cluster {
    /// kube-scheduler's LeastAllocated and BalancedAllocation, on a node of 64 CPUs and 256 GiB.
    fn rescore(&mut self, node: usize) {
        for (tournament, shape) in self.tournaments.iter_mut().zip(SHAPES) {
            let (cpu, memory) = (self.used[node].0 + shape.0, self.used[node].1 + shape.1);
            let (one, other) = (cpu / 640, memory * 100 / 256);
            let mut place = tournament.len() / 2 + node;
            tournament[place] = match cpu <= 64_000 && memory <= 256 {
                true => (201 - (one + other) / 2 - one.abs_diff(other) / 2) << 20 | node as u32,
                false => 0,
            };
            while place > 1 {
                let best = tournament[place].max(tournament[place ^ 1]);
                place /= 2;
                if std::mem::replace(&mut tournament[place], best) == best {
                    break;
                }
            }
        }
    }
}

/// Pods of the eight shapes at 75% load, each on the node with the best score. Gives how many were placed.
pub fn placement(nodes: usize, pods: u64) -> u64 {
    let tournaments = std::array::from_fn(|_| vec![0; 2 * nodes.next_power_of_two()]);
    let (mut cluster, mut draws, mut departures) =
        (Cluster { used: vec![(0, 0); nodes], tournaments }, Draws(1), BinaryHeap::new());
    (0..nodes).for_each(|node| cluster.rescore(node));
    let mean_cpu = SHAPES.iter().map(|shape| f64::from(shape.0)).sum::<f64>() / 8.0;
    let (gap, mut now, mut placed) = (MEAN * mean_cpu / (0.75 * 64_000.0 * nodes as f64), 0, 0);
    for _ in 0..pods {
        now += draws.exponential(gap);
        while let Some(&Reverse((_, node, shape))) =
            departures.peek().filter(|first: &&Reverse<(u64, u32, u8)>| first.0.0 <= now)
        {
            departures.pop();
            let (used, (cpu, memory)) = (&mut cluster.used[node as usize], SHAPES[shape as usize]);
            *used = (used.0 - cpu, used.1 - memory);
            cluster.rescore(node as usize);
        }
        let shape = (draws.bits() >> 50) as usize;
        let winner = cluster.tournaments[shape][1];
        if winner > 0 {
            let node = winner as usize % (1 << 20);
            cluster.used[node] = (cluster.used[node].0 + SHAPES[shape].0, cluster.used[node].1 + SHAPES[shape].1);
            cluster.rescore(node);
            departures.push(Reverse((now + draws.exponential(MEAN), node as u32, shape as u8)));
            placed += 1;
        }
    }
    placed
}
