//! CubeMaster (TencentCloud/CubeSandbox), in three generations: `early` (1ef7499), `overcommit` (8e948af), and `late`
//! (pull request 1575), which parses the overcommit ratios and ignores them.

mod config;
mod generation;
mod host;
mod masters;
mod pick;
mod retry;
mod score;
mod select;

pub use generation::BEHAVIORS;

use super::ties::Ties;
use super::{Driver, Placer, Scheduler, TieRule, Verdict};
use crate::base::dist::Dist;
use crate::base::random::{Key, Stream};
use crate::base::time::{self, SECOND, Time};
use crate::cluster::{Nodes, Spot};
use crate::doc::Field;
use crate::doc::format::{Choice, Duration, POSITIVE, Real, SHARE};
use crate::model::{Model, NodeId, ShapeId};
use crate::read::optional_dist;
use config::Config;
use host::{Host, Request};
use pick::Picker;

struct Cube {
    behavior: &'static str,
    config: Config,
    ties: TieRule,
    create_time: Dist,
    report_interval: Time,
    /// The creates that a node runs at once.
    node_concurrency: u32,
    /// Codes that nodes answer, each with its chance at an attempt.
    errors: Vec<(String, f64)>,
    /// By node and by shape.
    hosts: Vec<Host>,
    requests: Vec<Request>,
}

pub fn read(field: &Field, model: &Model) -> Box<dyn Scheduler> {
    field.only(&["config", "behavior", "ties", "createTime", "reportInterval", "nodeConcurrency", "quota", "errors"]);
    let configuration = field.get("config").configuration("CubeMaster");
    let behavior =
        field.get("behavior").opt(Choice(BEHAVIORS)).unwrap_or_else(|| generation::of_config(&configuration));
    let config = Config::read(&configuration, behavior, model.nodes.len());
    field.get("quota").only(&["cpu", "memory"]);
    let quota = [("cpu", 2.0), ("memory", 1.25)]
        .map(|(key, default)| field.get("quota").get(key).or(Real(0.001, 1000.0), default));
    let errors: Vec<_> = field
        .get("errors")
        .entries()
        .into_iter()
        .map(|(code, chance)| (code.to_string(), chance.need(SHARE)))
        .collect();
    if errors.iter().map(|error| error.1).sum::<f64>() > 1.0 {
        field.get("errors").invalid("add up to more than 1; each is the chance that an attempt gets that answer");
    }
    for (code, _) in errors.iter().filter(|error| !config.retry.knows(&error.0)) {
        field
            .get("errors")
            .warn("trap", format!("has {code}, which is in no retry class, so it ends a create at once"));
    }
    let unheeded = |shape: &crate::model::Shape| {
        shape.asked.len() > 3 || shape.spec.rules != Default::default() || shape.spec.priority != 0
    };
    if model.catalog.shapes.iter().any(unheeded) || model.pools.iter().any(|pool| pool.autoscale.is_some()) {
        field.warn(
            "not-simulated",
            "CubeMaster places by CPU and memory alone: GPUs, selectors, priorities and autoscaling have no effect",
        );
    }
    Box::new(Cube {
        behavior,
        ties: TieRule::read(field, "random"),
        create_time: optional_dist(&field.get("createTime")).unwrap_or_else(|| Dist::log_normal(0.06, 0.09)),
        report_interval: field.get("reportInterval").or(Duration, SECOND),
        node_concurrency: field.get("nodeConcurrency").or(POSITIVE, 100) as u32,
        errors,
        hosts: model.node_ids().map(|node| Host::of_node(model, node, quota)).collect(),
        requests: model.catalog.shapes.iter().map(Request::of_shape).collect(),
        config,
    })
}

/// One selection among nodes that are given as they report themselves. Gives their names too.
pub fn place(
    config: &Field,
    behavior: Option<&str>,
    nodes: &[Field],
    request: &Field,
    key: Key,
) -> (Vec<String>, Verdict) {
    let behavior = behavior.unwrap_or_else(|| generation::of_config(config));
    let (config, mut hosts) =
        (Config::read(config, behavior, nodes.len()), nodes.iter().map(Host::read).collect::<Vec<_>>());
    hosts.iter_mut().for_each(|host| host.background = config.background_score(host));
    let failed = request.get("failed_nodes").texts();
    let banned: Vec<NodeId> =
        (0..).zip(&hosts).filter(|(_, host)| failed.contains(&host.name)).map(|pair| pair.0).collect();
    let mut chooser = Chooser::new(TieRule::Random, hosts.len(), key);
    let verdict = config.select(&hosts, &Request::read(request), &banned, &mut Picker::default(), &mut chooser, true);
    (hosts.into_iter().map(|host| host.name).collect(), verdict)
}

/// The chance in a selection.
struct Chooser {
    ties: Ties,
    draws: Stream,
}

impl Chooser {
    fn new(rule: TieRule, nodes: usize, key: Key) -> Self {
        Self { ties: Ties::new(rule, nodes, key), draws: key.named("picks").stream() }
    }
}

impl Scheduler for Cube {
    fn placer<'a>(&'a self, _: &'a Model, key: Key) -> Box<dyn Placer + 'a> {
        Box::new(Informed {
            cube: self,
            hosts: self.hosts.clone(),
            chooser: Chooser::new(self.ties, self.hosts.len(), key),
        })
    }

    fn driver<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Driver + 'a>> {
        Some(Box::new(masters::Masters::new(self, model, key)))
    }

    fn describe(&self) -> Vec<String> {
        let mut lines = vec![format!("The behavior is `{}`.", self.behavior)];
        lines.extend(self.config.describe());
        let age =
            time::format(self.report_interval + if self.config.masters > 1 { self.config.pull_interval } else { 0 });
        lines.push(format!(
            "A create reserves nothing, and what a master knows is up to {age} old, so a burst can oversell a node."
        ));
        lines
    }
}

/// A master whose reports are never stale.
struct Informed<'a> {
    cube: &'a Cube,
    hosts: Vec<Host>,
    chooser: Chooser,
}

impl Placer for Informed<'_> {
    fn pick(&mut self, _: &Nodes, shape: ShapeId) -> Option<Spot> {
        self.cube
            .config
            .select(
                &self.hosts,
                &self.cube.requests[shape as usize],
                &[],
                &mut Picker::default(),
                &mut self.chooser,
                false,
            )
            .spot
    }

    fn scan(&mut self, _: &Nodes, shape: ShapeId) -> Verdict {
        self.cube.config.select(
            &self.hosts,
            &self.cube.requests[shape as usize],
            &[],
            &mut Picker::default(),
            &mut self.chooser,
            true,
        )
    }

    fn counts_pods(&mut self) -> bool {
        true
    }

    fn count(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        let host = &mut self.hosts[node as usize];
        host.load.add(self.cube.config.charge(&self.cube.requests[shape as usize]), change);
        host.background = self.cube.config.background_score(host);
    }
}
