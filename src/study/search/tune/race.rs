//! Picks the best of a few candidates: losers are dropped early, and close calls get more replications.

use super::objective::Objective;
use crate::study::search::trials::{Point, Trials, distinct};

/// A difference below this share of the goal is not worth another simulation.
pub const NEGLIGIBLE: f64 = 0.002;
const MOST_REPLICATIONS: usize = 64;
/// Losers are dropped on less evidence than is needed to report anything. One dropped by mistake was close.
const CONFIDENCE: f64 = 0.8;

pub struct Winner {
    pub point: Point,
    /// The replications that it was judged on.
    pub count: usize,
}

/// Starts with `count` replications each, and doubles them for the better half while that stays within `spend`
/// simulations. The first of `field` is the holder: it wins ties, and is not dropped on the first look.
pub fn race(trials: &mut Trials, objective: &Objective, field: &[Point], mut count: usize, spend: usize) -> Winner {
    let mut field: Vec<Point> = distinct(field).into_iter().cloned().collect();
    let (holder, until) = (field[0].clone(), trials.runner.used() + spend);
    let mut winner = Winner { point: holder.clone(), count };
    while objective.run(trials, &field, count) {
        let ranked = objective.rank(trials, &field, count);
        winner = Winner { point: ranked[0].clone(), count };
        let rivals = ranked[1..].iter().filter(|rival| has_a_chance(trials, objective, rival, &winner));
        let rivals: Vec<&Point> = rivals.take((field.len() / 2).saturating_sub(1).max(1)).collect();
        field.retain(|point| *point == winner.point || rivals.contains(&point) || (count < 4 && *point == holder));
        count *= 2;
        let cost = trials.cost(&field, count);
        if field.len() == 1 || count > MOST_REPLICATIONS || trials.runner.used() + cost > until {
            break;
        }
    }
    winner
}

/// Whether more replications could put `rival` ahead by enough to matter.
fn has_a_chance(trials: &Trials, objective: &Objective, rival: &[usize], leader: &Winner) -> bool {
    let (runs, leading) = (trials.first(rival, leader.count), trials.first(&leader.point, leader.count));
    if runs.len() < 2 {
        return !runs.is_empty();
    }
    let gaps =
        |point| objective.gaps(trials, point, leader.count).into_iter().map(|gap| gap.with_confidence(CONFIDENCE));
    let leader_may_miss = gaps(&leader.point).any(|gap| gap.high() > 0.0);
    let behind = objective.goals[0].worse_by(runs, leading).with_confidence(CONFIDENCE);
    let may_be_better = behind.low() < -NEGLIGIBLE * objective.goals[0].score(leading).abs();
    !gaps(rival).any(|gap| gap.low() > 0.0) && (leader_may_miss || may_be_better)
}
