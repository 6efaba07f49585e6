//! CubeMaster (TencentCloud/CubeSandbox), in three generations: `early` (1ef7499), `overcommit` (8e948af), and `late`
//! (pull request 1575), which parses the overcommit ratios and ignores them.

mod config;
mod generation;
mod host;
mod knobs;
mod masters;
mod pick;
mod place;
mod retry;
mod score;
mod select;
mod view;

use crate::api::{
    FileKey, Kindless, OwnRequests, Placer, Scheduler, SchedulerContext, SchedulerEntry, SchedulerSetup, System,
    Working,
};
use crate::base::dist::Dist;
use crate::base::random::{Key, Stream};
use crate::base::time::{self, SECOND, Time};
use crate::cluster::{Nodes, Spot};
use crate::doc::format::{Choice, Duration, POSITIVE, Real, SHARE};
use crate::model::{Model, NodeId, ShapeId};
use crate::policy::ties::{TieRule, Ties};
use crate::read::optional_dist;
use config::Config;
use generation::BEHAVIORS;
use host::{Host, Request};
use pick::Picker;

const FILE: Kindless = Kindless {
    likely_words: &["common:", "_select_"],
    sure_words: &["cubelet_conf"],
    ..Kindless::new(|object| Kindless::has_section(object, &["scheduler", "cubelet_conf"]))
};

pub const SYSTEM: System = System {
    scheduler: Some(SchedulerEntry {
        read,
        claims: |pod, listing| listing.claims(pod, "cubemaster"),
        policies: &[],
        own_requests: Some(OwnRequests { behaviors: BEHAVIORS, place: place::place }),
    }),
    files: &[FileKey::new("config", &["CubeMaster"]).known_by(&FILE)],
    metrics: masters::METRICS,
    knobs: knobs::KNOBS,
    ..System::named("cubemaster")
};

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

fn read(context: &SchedulerContext) -> Box<dyn SchedulerSetup> {
    let (field, model) = (&context.section, context.model);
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
    let mut served = model.catalog.shapes.iter().zip(context.serves).filter(|pair| *pair.1).map(|pair| pair.0);
    if served.any(unheeded) || model.pools.iter().any(|pool| pool.autoscale.is_some()) {
        field.unsimulated(
            "cubemaster",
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

impl SchedulerSetup for Cube {
    fn placer<'a>(&'a self, _: &'a Model, key: Key) -> Box<dyn Placer + 'a> {
        Box::new(Informed {
            cube: self,
            hosts: self.hosts.clone(),
            chooser: Chooser::new(self.ties, self.hosts.len(), key),
        })
    }

    fn start<'a>(&'a self, model: &'a Model, _: &dyn Placer, key: Key) -> Box<dyn Scheduler + 'a> {
        Box::new(masters::Masters::new(self, model, key))
    }

    fn oversells(&self) -> bool {
        true
    }

    fn knows_gpus(&self) -> bool {
        false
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

    fn scan(&mut self, _: &Nodes, shape: ShapeId) -> Working {
        self.cube.config.select(
            &self.hosts,
            &self.cube.requests[shape as usize],
            &[],
            &mut Picker::default(),
            &mut self.chooser,
            true,
        )
    }

    /// CubeMaster knows only the nodes that were listed at the start.
    fn extend(&mut self, _: &Nodes, _: NodeId) {}

    fn counts_pods(&mut self) -> bool {
        true
    }

    fn count(&mut self, shape: ShapeId, node: NodeId, change: i32) {
        let Some(host) = self.hosts.get_mut(node as usize) else { return };
        host.load.add(self.cube.config.charge(&self.cube.requests[shape as usize]), change);
        host.background = self.cube.config.background_score(host);
    }
}
