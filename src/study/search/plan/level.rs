//! The answer for one level of demand, and the clusters around it.

use super::cheapest::{Costs, Room};
use super::planner::{Found, Grade, Graded, Planner, Space, is_large};
use super::pools::Planned;
use super::{Plan, TODAY};
use crate::doc::Error;
use crate::stats::{Estimate, Replication};
use crate::study::search::axis::moved;
use crate::study::search::ladder::{Grains, Ladder};
use crate::study::search::trials::Point;

/// The loads that are tried for today's cluster, in hundredths of today's.
const LOADS: [i128; 2] = [5, 2000];
/// The load has no single step, so its neighbours are 5% of today's away.
const LOAD_STEP: usize = 50;
/// How often an open range is widened, if its largest cluster is too small.
const WIDENINGS: u32 = 3;
/// If no range is enough, a wider one counts where it cuts a miss to less than this share.
const NEARER: f64 = 0.5;
/// A measured bill has to fall by this share before a change is worth advising.
pub const LEAST_SAVING: f64 = 0.005;
/// Beside an autoscaler, a range is widened while its largest pool is busier than this: more might still pay.
const WORTH_OWNING: f64 = 0.25;

pub struct Level {
    pub best: Graded,
    pub proved: bool,
    /// One step down and one up on each axis that was searched.
    pub neighbours: Vec<Graded>,
    /// Why a step down cannot even be simulated, if one cannot.
    pub floor: Option<Error>,
    /// For each such axis, the points to draw.
    pub curves: Vec<Vec<Point>>,
}

impl Plan<'_> {
    pub(super) fn level(&self, planner: &mut Planner, load: usize) -> Result<Level, Error> {
        let (best, proved) = self.answer(planner, load)?;
        let mut level = Level { best, proved, neighbours: Vec::new(), floor: None, curves: Vec::new() };
        for axis in 0..self.planned.len().max(1) {
            for point in self.neighbours(planner, &level.best.point, axis) {
                let neighbour = self.judge_beside(planner, &point, &level.best.point);
                if neighbour.grade != Grade::Invalid {
                    level.neighbours.push(neighbour);
                } else if point < level.best.point {
                    level.floor = planner.fresh.valid(&point).err();
                }
            }
            level.curves.push(self.curve(planner, &level.best.point, axis));
        }
        Ok(level)
    }

    /// The best point, and whether every cheaper one was ruled out.
    pub(super) fn answer(&self, planner: &mut Planner, load: usize) -> Result<(Graded, bool), Error> {
        let Found { point, proved } =
            if self.request.most_load { most_load(planner)? } else { self.cheapest(planner, load)? };
        Ok((Graded { grade: planner.grade(&point), point }, proved))
    }

    /// Grades a point that is shown beside the answer.
    pub(super) fn judge_beside(&self, planner: &mut Planner, point: &Point, best: &Point) -> Graded {
        let grade = if self.is_sparing(best) { planner.glance(point) } else { planner.grade(point) };
        Graded { point: point.clone(), grade }
    }

    /// Whether the clusters around this answer get as few replications as will do.
    fn is_sparing(&self, best: &Point) -> bool {
        is_large(best) && self.request.replications.is_none()
    }

    fn cheapest(&self, planner: &mut Planner, load: usize) -> Result<Found, Error> {
        let counts = self.ranges(planner, load)?;
        let point_of = |steps: &[usize]| counts.iter().zip(steps).map(|(own, &step)| own[step]).chain([load]).collect();
        let costs = self.bill.costs(&counts, 1.0);
        let top: Point = point_of(&costs.top());
        let start = match &self.planned[..] {
            [only] if !self.bill.is_elastic() => {
                let busy_nodes = fullest_share(planner.search.runs(&top), only.pool) * top[0] as f64;
                let guess = only.first_guess(busy_nodes);
                Some(vec![counts[0].partition_point(|&count| count < guess).min(counts[0].len() - 1)])
            }
            _ => None,
        };
        let bill = |point: &[usize], runs: &[Replication]| self.bill.per_hour(point, runs);
        let measured_bill = self.bill.is_elastic().then_some(&bill as _);
        let mut found = planner.find(&Space { costs, point_of: &point_of, start, measured_bill });
        // That search starts by buying nodes. A cap on spot nodes shows only once it binds, so a second starts there.
        if self.planned.len() > 1 && self.planned.iter().any(|planned| planned.caps_spot) {
            let costs = self.bill.costs(&counts, 1e-5);
            let other = planner.find(&Space { costs, point_of: &point_of, start: None, measured_bill });
            let [first, second] = [&found.point, &other.point].map(|point| match planner.grade(point) {
                Grade::Meets => bill(point, planner.fresh.first(point, planner.replications)),
                _ => f64::INFINITY,
            });
            found = if second < first * (1.0 - LEAST_SAVING) { other } else { found };
        }

        // Among equals, the cluster that is already there wins.
        let as_now: Point = self.planned.iter().map(|planned| planned.today).chain([load]).collect();
        if counts.iter().zip(&as_now).any(|(counts, count)| !counts.contains(count))
            || (self.bill.is_elastic() && planner.grade(&as_now) != Grade::Meets)
        {
            return Ok(found);
        }
        let [now, best] =
            [&as_now, &found.point].map(|point| bill(point, planner.fresh.first(point, planner.replications)));
        let tolerance = if self.bill.is_elastic() { LEAST_SAVING } else { 1e-9 };
        let stays = best > 0.0 && now <= best * (1.0 + tolerance) && planner.grade(&as_now) == Grade::Meets;
        Ok(if stays { Found { point: as_now, ..found } } else { found })
    }

    /// The counts to try for each pool: the narrowest ranges whose largest cluster has room for every workload.
    /// If none has, those beyond which more nodes no longer help.
    fn ranges(&self, planner: &mut Planner, load: usize) -> Result<Vec<Vec<usize>>, Error> {
        let ranges = |widening| -> Vec<Vec<usize>> {
            self.planned.iter().map(|planned| planned.counts(load as f64 / TODAY as f64, widening)).collect()
        };
        let top_of = |widening| -> Point {
            ranges(widening).iter().filter_map(|counts| counts.last().copied()).chain([load]).collect()
        };
        let mut narrowest_enough = None;
        let mut nearest_miss = (0, Vec::new());
        for widening in 0..=WIDENINGS {
            let top = top_of(widening);
            let someone_waits = match planner.start_from(&top) {
                Err(_) if widening > 0 => break,
                started => started?,
            };
            if planner.quick_look(&top) == Room::Enough {
                let is_busy = |planned: &Planned| {
                    !planned.caps_spot && fullest_share(planner.search.runs(&top), planned.pool) > WORTH_OWNING
                };
                if self.bill.is_elastic() && self.planned.iter().any(is_busy) && widening < WIDENINGS {
                    continue;
                } else if !someone_waits {
                    return Ok(ranges(widening));
                }
                narrowest_enough.get_or_insert(widening);
            } else {
                let misses = planner.misses(&top);
                if widening == 0 || misses.iter().zip(&nearest_miss.1).any(|(now, before)| *now < NEARER * before) {
                    nearest_miss = (widening, misses);
                }
            }
        }
        let widening = narrowest_enough.unwrap_or(nearest_miss.0);
        planner.start_from(&top_of(widening))?;
        Ok(ranges(widening))
    }

    /// In a large pool a step is about 1.5% of the nodes, and the step down is the one that the search took.
    fn neighbours(&self, planner: &Planner, best: &Point, axis: usize) -> Vec<Point> {
        // Today's cap on spot nodes seldom binds, so one more or less says nothing.
        if self.planned.get(axis).is_some_and(|planned| planned.caps_spot && best[axis] >= planned.today) {
            return Vec::new();
        }
        let step = self.step(best, axis);
        let near = best[axis].saturating_sub(2 * step)..best[axis];
        let tried = on_line(planner, best, axis).into_iter().map(|point| point[axis]).filter(|at| near.contains(at));
        let below = tried.max().filter(|_| is_large(best)).or(best[axis].checked_sub(step));
        let below = below.filter(|&value| value > 0 || (self.model().pools.len() > 1 && !self.request.most_load));
        below.into_iter().chain([best[axis] + step]).map(|value| moved(best, axis, value)).collect()
    }

    fn step(&self, best: &Point, axis: usize) -> usize {
        match self.request.most_load {
            true => LOAD_STEP,
            false if is_large(best) => (best[axis] / 64).max(1),
            false => 1,
        }
    }

    /// The points around the answer whose queues do not grow, and today's value among them.
    fn curve(&self, planner: &mut Planner, best: &Point, axis: usize) -> Vec<Point> {
        let is_sparing = self.is_sparing(best);
        let step = self.step(best, axis) as isize;
        let wide = (best[axis] as isize / step / 20).max(2);
        let around =
            [-wide, -1, 0, 1, wide, 2 * wide].into_iter().filter_map(|by| best[axis].checked_add_signed(by * step));
        let mut curve: Vec<Point> = match is_sparing {
            true => on_line(planner, best, axis),
            false => around.filter(|&value| value > 0 || value == best[axis]).map(|at| moved(best, axis, at)).collect(),
        };
        curve.push(moved(best, axis, self.today()[axis]));
        curve.sort();
        curve.dedup();
        curve.retain(|point| planner.keeps_up(point, if is_sparing { 2 } else { planner.replications }));
        curve
    }
}

/// The lighter the load, the more room there is, so a lighter load takes the place of more nodes.
fn most_load(planner: &mut Planner) -> Result<Found, Error> {
    let loads = Ladder::new(LOADS[0], LOADS[1], None, &Grains::decimal(1)).values;
    // The steps lie far enough apart for the search to tell each from the next.
    let costs = Costs(vec![(0..loads.len()).map(|step| libm::pow(1.1, step as f64)).collect()]);
    let point_of = |steps: &[usize]| vec![10 * loads[loads.len() - 1 - steps[0]] as usize];
    planner.start_from(&point_of(&costs.top()))?;
    Ok(planner.find(&Space { costs, point_of: &point_of, start: None, measured_bill: None }))
}

/// The points with fresh replications that differ from `best` on one axis at most.
fn on_line(planner: &Planner, best: &Point, axis: usize) -> Vec<Point> {
    planner.fresh.tried().filter(|point| moved(point, axis, best[axis]) == *best).cloned().collect()
}

/// The allocated share of each of a pool's resources, in the order of [`Replication::pools`].
pub fn allocations(runs: &[Replication], pool: usize) -> [f64; 4] {
    std::array::from_fn(|kind| Estimate::of(runs.iter().filter_map(|run| Some(run.pools.get(pool)?[kind]))).mean)
}

fn fullest_share(runs: &[Replication], pool: usize) -> f64 {
    allocations(runs, pool).into_iter().fold(0.0, f64::max)
}
