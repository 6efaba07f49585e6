//! The search. Each simulation shows how every queue fares at its size, so all sizes are corrected at once, and the
//! number of simulations hardly grows with the number of queues. Moves between two queues then finish the split.

use super::flavor::Flavor;
use super::goals::Goals;
use super::response::{Response, fairest_sizes};
use crate::base::order::Arrange;
use crate::study::search::trials::{Point, Trials};
use std::slice::from_ref;

/// For each flavor, the most splits that are tried with all sizes changing, and then with two.
const MOST_ROUNDS: usize = 12;
const MOST_MOVES: usize = 16;

pub struct Splitter<'a> {
    pub trials: Trials<'a>,
    goals: &'a Goals,
    flavors: &'a [Flavor],
    today: Point,
    replications: usize,
    /// A queue with no more strain than this asks for nothing.
    content: f64,
}

impl<'a> Splitter<'a> {
    pub fn new(trials: Trials<'a>, goals: &'a Goals, flavors: &'a [Flavor], today: &Point) -> Self {
        Self { trials, goals, flavors, today: today.clone(), replications: 0, content: 0.0 }
    }

    /// The best split that it finds from `best`. It is satisfied once each figure is at `headroom` times its limit.
    pub fn search(&mut self, mut best: Point, replications: usize, headroom: f64) -> Point {
        (self.replications, self.content) = (replications, libm::log(headroom));
        self.trials.run(&[self.today.clone(), best.clone()], replications);
        // What a queue needs of one flavor depends on what it has of the others.
        for _ in 0..self.flavors.len().min(2) {
            let before = best.clone();
            for flavor in self.flavors {
                best = self.correct_all(flavor, best);
                best = self.trade(flavor, best);
            }
            if best == before {
                break;
            }
        }
        best
    }

    fn score(&mut self, point: &Point) -> Vec<i64> {
        self.trials.run(from_ref(point), self.replications);
        self.goals.score(self.trials.runs(point), self.trials.runs(&self.today), self.content)
    }

    fn strains(&self, flavor: &Flavor, point: &Point) -> Vec<f64> {
        self.goals.strains(&flavor.stakes, self.trials.runs(point), self.trials.runs(&self.today))
    }

    /// Of splits that do equally well, the one that moves the least quota goes first.
    fn rank(&mut self, point: &Point) -> (Vec<i64>, usize) {
        let moved = |flavor: &Flavor| -> usize {
            flavor.sizes(point).iter().zip(flavor.sizes(&self.today)).map(|(new, old)| new.abs_diff(old)).sum()
        };
        let moved = self.flavors.iter().map(moved).sum();
        (self.score(point), moved)
    }

    fn correct_all(&mut self, flavor: &Flavor, start: Point) -> Point {
        if self.score(&start).is_empty() {
            return start;
        }
        let mut responses = vec![Response::default(); flavor.stakes.len()];
        let mut tried = vec![start.clone()];
        if start == self.today {
            tried.push(flavor.split(&start, &fairest_sizes(flavor, &responses, f64::NEG_INFINITY)));
        }
        for round in 0..MOST_ROUNDS {
            self.score(&tried[round]);
            if !self.trials.runs(&tried[round]).is_empty() {
                let seen = flavor.sizes(&tried[round]).into_iter().zip(self.strains(flavor, &tried[round]));
                responses.iter_mut().zip(seen).for_each(|(response, (size, strain))| response.learn(size, strain));
            }
            if round + 1 == tried.len() {
                let next = flavor.split(&start, &fairest_sizes(flavor, &responses, self.content));
                if tried.contains(&next) {
                    break;
                }
                tried.push(next);
            }
        }
        tried.into_iter().min_by_key(|point| self.rank(point)).unwrap_or(start)
    }

    /// Moves quota to the queue that is worst off from one of the others, for as long as that helps.
    fn trade(&mut self, flavor: &Flavor, mut best: Point) -> Point {
        let mut moves = 0..MOST_MOVES;
        while !self.score(&best).is_empty() {
            let (strains, score) = (self.strains(flavor, &best), self.score(&best));
            let mut order: Vec<usize> = (0..strains.len()).collect();
            order.arrange_by(|&a, &b| strains[a].total_cmp(&strains[b]));
            let Some((&taker, givers)) = order.split_last() else { break };
            let candidates: Vec<Point> =
                givers.iter().filter_map(|&giver| moved(flavor, &best, giver, taker)).collect();
            let mut affordable = candidates.into_iter().zip(moves.by_ref()).map(|(point, _)| point);
            let Some(better) = affordable.find(|point| self.score(point) < score) else { break };
            best = better;
        }
        best
    }
}

/// None if the giver has too little to spare.
fn moved(flavor: &Flavor, point: &Point, giver: usize, taker: usize) -> Option<Point> {
    let mut sizes = flavor.sizes(point);
    sizes[taker] += ((flavor.stakes[taker].spread / 8.0) as usize).max(1);
    while !flavor.allows(&sizes) {
        sizes[giver] = sizes[giver].checked_sub(1).filter(|&size| size >= flavor.stakes[giver].least)?;
    }
    Some(flavor.split(point, &sizes))
}
