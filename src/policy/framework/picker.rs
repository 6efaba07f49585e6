//! One decision: sample, filter, score, break the tie. It is written twice, over the cache and as a plain scan,
//! and a property test holds the two to the same choices.

use super::ceilings::Ceilings;
use super::census::Census;
use super::gauges::Gauges;
use super::local::Local;
use super::scoring::Scoring;
use super::tiers::Tiers;
use super::{Framework, Plugin};
use crate::api::{Placer, Working};
use crate::base::random::Key;
use crate::cluster::refusal;
use crate::cluster::{Nodes, Spot};
use crate::model::{Model, NodeId, ShapeId};
use crate::policy::rows::Rows;
use crate::policy::ties::Ties;
use smallvec::SmallVec;

/// What a shape needs of its profile.
struct Plan<'a> {
    scoring: Scoring<'a>,
    /// Indexes of plugins.
    filters: SmallVec<[usize; 2]>,
    rankers: SmallVec<[usize; 2]>,
    /// How many nodes its rules allow, and the first of them.
    reach: (u32, NodeId),
    /// The first shape that fits and scores alike on every node, such as that of another team's like pods. They share a row.
    twin: ShapeId,
    /// The number of changes to nodes when a pod of this shape, or of one whose twin it is, was last placed.
    last_picked: u64,
}

pub struct Picker<'a> {
    framework: &'a Framework,
    plans: Vec<Plan<'a>>,
    /// By profile.
    plugins: Vec<Vec<Box<dyn Plugin>>>,
    rows: Rows,
    gauges: Gauges,
    ceilings: Ceilings,
    tiers: Tiers,
    ties: Ties,
    /// Where the next search for feasible nodes begins.
    start: NodeId,
    found: Vec<(u32, u64)>,
    /// These three have room for every node.
    feasible: Vec<NodeId>,
    totals: Vec<i32>,
    scores: Vec<i32>,
}

impl<'a> Picker<'a> {
    pub fn new(framework: &'a Framework, model: &'a Model, key: Key) -> Self {
        let reaches: Vec<_> =
            model.catalog.reaches.iter().map(|set| (set.count(), set.iter().next().unwrap_or(0))).collect();
        let (mut gauges, mut twins) = (Gauges::default(), rustc_hash::FxHashMap::default());
        let plans = (0..).zip(&model.catalog.shapes).map(|(id, shape)| {
            let profile = framework.profile(id);
            let all = || profile.plugins.iter().enumerate();
            let traits = (framework.profile_of[id as usize], Scoring::traits(shape, model));
            Plan {
                twin: *twins.entry(traits).or_insert(id),
                scoring: Scoring::new(&profile.local, shape, &mut gauges),
                filters: all().filter(|(_, on)| on.filters && on.plugin.filters(id)).map(|pair| pair.0).collect(),
                rankers: all().filter(|(_, on)| on.weight > 0 && on.plugin.ranks(id)).map(|pair| pair.0).collect(),
                reach: reaches[shape.reach],
                last_picked: 0,
            }
        });
        Self {
            framework,
            plans: plans.collect(),
            gauges,
            ceilings: Ceilings::default(),
            tiers: Tiers::default(),
            plugins: framework
                .profiles
                .iter()
                .map(|profile| profile.plugins.iter().map(|on| on.plugin.fork()).collect())
                .collect(),
            rows: Rows::new(model.catalog.shapes.len(), model.nodes.len()),
            ties: Ties::new(framework.ties, model.nodes.len(), key),
            start: 0,
            found: Vec::new(),
            feasible: vec![0; model.nodes.len()],
            totals: vec![0; model.nodes.len()],
            scores: vec![0; model.nodes.len()],
        }
    }

    /// Whether any plugin that looks beyond one node scores this shape.
    pub fn ranks(&self, shape: ShapeId) -> bool {
        !self.plans[shape as usize].rankers.is_empty()
    }

    /// For each feasible node, the weighted sum of those plugins' scores.
    pub fn ranking(&mut self, shape: ShapeId, feasible: &[NodeId]) -> Vec<i32> {
        let (mut sums, scores) = (vec![0; feasible.len()], &mut self.scores[..feasible.len()]);
        for &index in &self.plans[shape as usize].rankers {
            if self.plugins[self.framework.profile_of[shape as usize]][index].score(shape, feasible, scores) {
                let weight = self.framework.profile(shape).plugins[index].weight;
                sums.iter_mut().zip(scores.iter()).for_each(|(sum, score)| *sum += weight * score);
            }
        }
        sums
    }

    /// The first plugin that refuses a node. The plugins are prepared.
    fn objector(&self, shape: ShapeId, node: NodeId) -> Option<usize> {
        let plugins = &self.plugins[self.framework.profile_of[shape as usize]];
        let refuses = |&index: &usize| plugins[index].admit(shape, node as usize / 64, 1 << (node % 64)) == 0;
        self.plans[shape as usize].filters.iter().copied().find(refuses)
    }

    fn censuses(&mut self) -> impl Iterator<Item = &mut Census> {
        self.plugins.iter_mut().flatten().filter_map(|plugin| plugin.census())
    }

    #[inline(never)]
    fn pick_among_many(&mut self, nodes: &Nodes, shape: ShapeId) -> Option<NodeId> {
        self.prepare(shape);
        pick_cached(self, nodes, shape)
    }

    #[inline(always)]
    fn prepare(&mut self, shape: ShapeId) {
        let plugins = &mut self.plugins[self.framework.profile_of[shape as usize]];
        self.plans[shape as usize].filters.iter().for_each(|&index| plugins[index].prepare(shape));
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt+lzcnt"))]
fn pick_cached(picker: &mut Picker, nodes: &Nodes, shape: ShapeId) -> Option<NodeId> {
    let Picker {
        framework,
        plans,
        plugins,
        rows,
        gauges,
        ceilings,
        tiers,
        ties,
        start,
        found,
        feasible,
        totals,
        scores,
    } = picker;
    let twin = plans[shape as usize].twin;
    let missed = nodes.changes() - std::mem::replace(&mut plans[twin as usize].last_picked, nodes.changes());
    let (plan, profile) = (&mut plans[shape as usize], framework.profile(shape));
    let plugins = &mut plugins[framework.profile_of[shape as usize]];
    let (basis, want) = (plan.scoring.survey_images(nodes), profile.want(nodes.present));
    let is_local = plan.filters.is_empty() && plan.rankers.is_empty();
    let is_plain = is_local && want == nodes.present;
    // A change costs several times as much as a node of a block that is scored whole.
    let most_changes = (want as usize / 4).clamp(16, Gauges::MOST_CHANGES);
    let is_rare = missed > most_changes as u64;
    if is_plain && is_rare && profile.local.blend.is_none() && ceilings.best_of_all(nodes, &plan.scoring, gauges, found)
    {
        return ties.choose(found);
    }
    let row = rows.of(nodes, twin);
    gauges.note_changes(nodes);
    let rater = &mut (&plan.scoring, gauges);
    row.catch_up(nodes, basis, most_changes, rater);
    if is_plain {
        return row.best_of_all(nodes, rater, ties, found);
    }
    let from = if want == nodes.present { 0 } else { *start };
    if is_local && row.is_fresh() {
        *start = row.best_in_window((from, want), found).unwrap_or(*start);
        return ties.choose(found);
    }
    let admit = |block, word| plan.filters.iter().fold(word, |word, &index| plugins[index].admit(shape, block, word));
    *start = row.window(nodes, rater, (from, want), admit, found).unwrap_or(*start);
    if plan.rankers.is_empty() {
        row.keep_best(found);
        return ties.choose(found);
    }
    if let [ranker] = plan.rankers[..]
        && plugins[ranker].score_tiers(shape, found, tiers)
    {
        tiers.keep_best(row, profile.plugins[ranker].weight * profile.local.scale(), found);
        return ties.choose(found);
    }
    let count = row.list(found, feasible, totals);
    let (feasible, totals, scores) = (&feasible[..count], &mut totals[..count], &mut scores[..count]);
    for &index in &plan.rankers {
        if plugins[index].score(shape, feasible, scores) {
            let weight = profile.plugins[index].weight * profile.local.scale();
            totals.iter_mut().zip(scores.iter()).for_each(|(total, score)| *total += weight * score);
        }
    }
    ties.choose_best(feasible, totals)
}

impl Placer for Picker<'_> {
    fn pick(&mut self, nodes: &Nodes, id: ShapeId) -> Option<Spot> {
        let (plan, shape) = (&self.plans[id as usize], nodes.model.shape(id));
        let node = match plan.reach {
            (0, _) => None,
            // With one candidate there is nothing to score.
            (1, node) if plan.filters.is_empty() => nodes.fits(node, shape).then_some(node),
            _ => self.pick_among_many(nodes, id),
        };
        node.map(|node| nodes.spot(node, shape))
    }

    fn scan(&mut self, nodes: &Nodes, id: ShapeId) -> Working {
        let (profile, shape, mut working) = (self.framework.profile(id), nodes.model.shape(id), Working::default());
        let (count, want) = (nodes.len() as NodeId, profile.want(nodes.present));
        let (from, mut next) = (if want == nodes.present { 0 } else { self.start }, None);
        self.prepare(id);
        for node in (from..count).chain(0..from) {
            let objection = || Some(format!("refused by {}", profile.plugins[self.objector(id, node)?].name));
            match refusal(nodes, node, shape).or_else(objection) {
                Some(why) => working.rejected.push((node, why)),
                None if working.feasible.len() < want as usize => working.feasible.push(node),
                None => {
                    next = next.or(Some(node));
                    working.rejected.push((node, format!("not looked at, as {want} feasible nodes were enough")));
                }
            }
        }
        self.start = next.unwrap_or(self.start);
        let (scoring, feasible) = (&mut self.plans[id as usize].scoring, &working.feasible);
        scoring.survey_images(nodes);
        for (plugin, name) in Local::NAMES.into_iter().enumerate() {
            let scores = feasible.iter().map(|&node| scoring.each(&self.gauges, nodes, node)[plugin].map(f64::from));
            working.scores.extend(scores.collect::<Option<_>>().map(|scores| (name.into(), scores)));
        }
        for (on, plugin) in profile.plugins.iter().zip(&mut self.plugins[self.framework.profile_of[id as usize]]) {
            let mut scores = vec![0; feasible.len()];
            if on.weight > 0 && plugin.score(id, feasible, &mut scores) {
                working
                    .scores
                    .push((on.name.into(), scores.iter().map(|score| f64::from(score * on.weight)).collect()));
            }
        }
        working.totals = (0..feasible.len()).map(|index| working.scores.iter().map(|of| of.1[index]).sum()).collect();
        let totals =
            feasible.iter().zip(&working.totals).map(|(&node, &sum)| scoring.total(sum, &self.gauges, nodes, node));
        working.spot = self.ties.choose_best(feasible, &totals.collect::<Vec<_>>()).map(|node| nodes.spot(node, shape));
        if let Some(blend) = &profile.local.blend {
            let added: Vec<_> = feasible.iter().map(|&node| scoring.added(&self.gauges, nodes, node)).collect();
            blend.restate(&mut working, &added);
        }
        working
    }

    fn score(&mut self, nodes: &Nodes, shape: ShapeId, node: NodeId) -> i32 {
        let scoring = &mut self.plans[shape as usize].scoring;
        scoring.survey_images(nodes);
        let sum: i32 = scoring.each(&self.gauges, nodes, node).into_iter().flatten().sum();
        scoring.total(sum.into(), &self.gauges, nodes, node)
    }

    fn counts_pods(&mut self) -> bool {
        self.censuses().any(|census| !census.counters.is_empty())
    }

    fn count(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        self.censuses().for_each(|census| census.count(shape, node, change));
    }

    fn count_terminating(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        let censuses = self.censuses().filter(|census| census.skips_terminating);
        censuses.for_each(|census| census.count(shape, node, -change));
    }

    fn count_node(&mut self, node: NodeId, change: i32) {
        self.censuses().flat_map(|census| &mut census.counters).for_each(|counter| counter.add_node(node, change));
    }

    fn extend(&mut self, nodes: &Nodes, node: NodeId) {
        self.plugins.iter_mut().flatten().for_each(|plugin| plugin.extend(nodes, node));
        for ((id, shape), plan) in (0..).zip(&nodes.model.catalog.shapes).zip(&mut self.plans) {
            if nodes.reach(shape).has(node) {
                plan.reach = (plan.reach.0 + 1, if plan.reach.0 == 0 { node } else { plan.reach.1 });
            }
            let (enabled, plugins) =
                (&self.framework.profile(id).plugins, &self.plugins[self.framework.profile_of[id as usize]]);
            plan.rankers =
                (0..plugins.len()).filter(|&index| enabled[index].weight > 0 && plugins[index].ranks(id)).collect();
        }
        self.rows.extend(nodes, node);
        self.ties.extend(node);
        self.feasible.push(0);
        self.totals.push(0);
        self.scores.push(0);
    }

    fn is_relational(&self, shape: ShapeId) -> bool {
        !self.plans[shape as usize].filters.is_empty()
    }

    fn keep_admitted(&mut self, shape: ShapeId, candidates: &mut Vec<NodeId>) {
        self.prepare(shape);
        candidates.retain(|&node| self.objector(shape, node).is_none());
    }
}
