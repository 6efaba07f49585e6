//! One master's picture of the nodes. For each shape it keeps the feasible nodes in order of score, and moves only
//! those that have changed, so that a selection need not look at every node.

use super::host::Host;
use super::pick::{Picker, Ranked};
use super::{Chooser, Cube};
use crate::model::{NodeId, ShapeId};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Rankings are kept for this many shapes and nodes together.
const MOST_RANKED: usize = 1 << 20;

#[derive(Default)]
struct Ranking {
    /// How many changes it has taken in.
    seen: Option<usize>,
    best_first: Rc<Vec<Ranked>>,
    /// By node, its entry if it is feasible.
    entries: Vec<Option<Ranked>>,
}

pub struct View<'a> {
    cube: &'a Cube,
    hosts: Vec<Host>,
    /// The nodes of the latest changes, in a ring.
    journal: Vec<NodeId>,
    changes: usize,
    /// How many changes the background scores have taken in.
    scored: Option<usize>,
    rankings: FxHashMap<ShapeId, Ranking>,
}

impl<'a> View<'a> {
    pub fn new(cube: &'a Cube) -> Self {
        let journal = vec![0; 16 + cube.hosts.len() / 4];
        Self { cube, hosts: cube.hosts.clone(), journal, changes: 0, scored: None, rankings: FxHashMap::default() }
    }

    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    pub fn change(&mut self, node: NodeId) -> &mut Host {
        let slot = self.changes % self.journal.len();
        self.journal[slot] = node;
        self.changes += 1;
        &mut self.hosts[node as usize]
    }

    /// The nodes that have changed since there had been `seen` changes, if the journal goes back so far.
    fn changed_since(&self, seen: Option<usize>) -> Option<impl Iterator<Item = NodeId>> {
        let seen = seen.filter(|seen| self.changes - seen <= self.journal.len())?;
        Some((seen..self.changes).map(|change| self.journal[change % self.journal.len()]))
    }

    pub fn score_in_background(&mut self) {
        let all = || (0..self.hosts.len() as NodeId).collect();
        let changed: Vec<NodeId> = self.changed_since(self.scored).map_or_else(all, Iterator::collect);
        for node in changed {
            let score = self.cube.config.background_score(&self.hosts[node as usize]);
            if score != self.hosts[node as usize].background {
                self.change(node).background = score;
            }
        }
        self.scored = Some(self.changes);
    }

    fn ranking(&mut self, shape: ShapeId, chooser: &Chooser) -> Rc<Vec<Ranked>> {
        let (config, request) = (&self.cube.config, &self.cube.requests[shape as usize]);
        let mut ranking = self.rankings.remove(&shape).unwrap_or_default();
        let entry = |node: NodeId| {
            let host = &self.hosts[node as usize];
            let order = if config.is_listed_in_order(request) { node } else { chooser.ties.rank(node) };
            config.admits(host, request).then(|| Ranked { score: config.total_score(host, request), order, node })
        };
        if let Some(changed) = self.changed_since(ranking.seen.replace(self.changes)) {
            for node in changed {
                let new = entry(node);
                let old = std::mem::replace(&mut ranking.entries[node as usize], new);
                if old != new {
                    let list = Rc::make_mut(&mut ranking.best_first);
                    let place =
                        |list: &[Ranked], entry: &Ranked| list.partition_point(|other| other.before(entry).is_lt());
                    old.map(|old| list.remove(place(list, &old)));
                    new.into_iter().for_each(|new| list.insert(place(list, &new), new));
                }
            }
        } else {
            ranking.entries = (0..self.hosts.len() as NodeId).map(entry).collect();
            let mut list: Vec<Ranked> = ranking.entries.iter().flatten().copied().collect();
            list.sort_unstable_by(Ranked::before);
            ranking.best_first = Rc::new(list);
        }
        if self.rankings.len() * self.hosts.len() > MOST_RANKED {
            self.rankings.clear();
        }
        self.rankings.entry(shape).or_insert(ranking).best_first.clone()
    }

    /// Chooses as the plain scan in `select.rs` does.
    pub fn select(
        &mut self,
        shape: ShapeId,
        banned: &[NodeId],
        picker: &mut Picker,
        chooser: &mut Chooser,
    ) -> Option<NodeId> {
        let (config, request) = (&self.cube.config, &self.cube.requests[shape as usize]);
        if config.pre_select >= self.hosts.len() && !config.scoring.has_postscore() {
            let mut ranked = self.ranking(shape, chooser);
            if !banned.is_empty() && !config.keeps_banned {
                ranked = Rc::new(ranked.iter().filter(|entry| !banned.contains(&entry.node)).copied().collect());
            }
            if !ranked.is_empty() {
                return picker.pick_ranked(config, ranked, !config.is_listed_in_order(request), chooser);
            } else if !config.backs_off(request) {
                return None;
            }
        }
        config.select(&self.hosts, request, banned, picker, chooser, false).spot.map(|spot| spot.node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::one_of;
    use crate::base::random::Key;
    use crate::doc::{Reader, parse_value};
    use crate::policy::ties::TieRule;
    use crate::systems::cubemaster::config::Config;
    use crate::systems::cubemaster::host::Request;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    fn cube(nodes: usize, ties: TieRule, best: Value, picker: Value) -> Cube {
        let scorer = json!({"weight": 1, "enable_weight_factors": ["quota_cpu_usage"]});
        let config = json!({"scheduler": {
            "priority_select_num": best, "least_select_name": picker, "filter": {"enable_filters": ["cpu"]},
            "score": {"enable_scorers": ["real_time_weighted_average"], "resource_weights": {"quota_cpu_usage": 1}, "plugin_conf": {"real_time_weighted_average": scorer}},
        }});
        let config = parse_value(&config.to_string(), "").unwrap();
        let host =
            Host { quota_cpu: 4000.0, quota_memory: 8192.0, most_sandboxes: 16.0, healthy: true, ..Host::default() };
        Cube {
            behavior: "early",
            config: Config::read(&Reader::default().read(&config), "early", nodes),
            ties,
            create_time: crate::base::dist::Dist::log_normal(0.06, 0.09),
            report_interval: 1,
            node_concurrency: 1,
            errors: Vec::new(),
            hosts: vec![host; nodes],
            requests: vec![Request { cpu: 1000.0, memory: 512.0, instance_type: "cubebox".into(), template: None }],
        }
    }

    proptest! {
        #![proptest_config(crate::base::seeded(30))]

        #[test]
        fn the_ranking_picks_what_the_plain_scan_picks(seed: u64) {
            let (key, mut draws) = (Key::of_replication(seed, 0), Key::of_replication(seed, 1).stream());
            let (nodes, best) = (1 + draws.below(30), one_of(&mut draws, json!([-1, 1, 3])));
            let cube = cube(nodes, TieRule::Fixed, best, one_of(&mut draws, json!(["random", "rw", "sw"])));
            let (mut view, [mut quick, mut plain]) = (View::new(&cube), [(); 2].map(|()| Chooser::new(cube.ties, nodes, key)));
            for _ in 0..100 {
                for _ in 0..draws.below(6) * draws.below(8) {
                    view.change(draws.below(nodes) as NodeId).load.cpu = 1000.0 * draws.below(5) as f64;
                }
                let banned = [draws.below(2 * nodes) as NodeId];
                let scanned = cube.config.select(view.hosts(), &cube.requests[0], &banned, &mut Picker::default(), &mut plain, false);
                prop_assert_eq!(view.select(0, &banned, &mut Picker::default(), &mut quick), scanned.spot.map(|spot| spot.node));
                // A scan that finds nothing still takes a draw.
                quick.draws = plain.draws.clone();
            }
        }
    }

    #[test]
    fn nodes_that_tie_for_the_last_places_share_them_evenly() {
        let cube = cube(5, TieRule::Random, json!(3), json!("random"));
        let (mut view, mut chooser) = (View::new(&cube), Chooser::new(cube.ties, 5, Key::of_replication(1, 0)));
        (1..5).for_each(|node| view.change(node).load.cpu = 1000.0);
        let mut picks = [0_i32; 5];
        for _ in 0..6000 {
            picks[view.select(0, &[], &mut Picker::default(), &mut chooser).unwrap() as usize] += 1;
        }
        let expected = [2000, 1000, 1000, 1000, 1000];
        assert!(picks.iter().zip(expected).all(|(picks, expected)| (picks - expected).abs() < 120), "{picks:?}");
    }
}
