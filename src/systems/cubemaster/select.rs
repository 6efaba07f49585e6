//! One selection: list, pre-filter, filter, score, pick.

use super::Chooser;
use super::config::Config;
use super::host::{Host, Request};
use super::pick::Picker;
use crate::api::Working;
use crate::base::order::Arrange;
use crate::cluster::Spot;
use crate::model::NodeId;

/// What a request's affinity asks of a node.
#[derive(Default)]
struct Affinity<'a> {
    labels: Option<&'a [String]>,
    /// Bounds on the node's plain quota of CPU and memory, and whether they are lower ones.
    marks: [Option<f64>; 2],
    at_least: bool,
}

impl Affinity<'_> {
    fn exists(&self) -> bool {
        self.labels.is_some() || self.marks != [None; 2]
    }

    fn holds(&self, host: &Host) -> bool {
        let within = |(mark, quota): (Option<f64>, f64)| {
            mark.is_none_or(|mark| if self.at_least { quota >= mark } else { quota <= mark })
        };
        self.labels.is_none_or(|labels| labels.contains(&host.cluster_label))
            && self.marks.into_iter().zip([host.quota_cpu, host.quota_memory]).all(within)
    }
}

impl Config {
    fn affinity(&self, request: &Request) -> Affinity<'_> {
        let labels = self.affinities.get(&request.instance_type).filter(|labels| !labels.is_empty()).map(Vec::as_slice);
        let Some(large) = self.large_sizes.get(&request.instance_type) else {
            return Affinity { labels, ..Affinity::default() };
        };
        let marks = [0, 1].map(|kind| large.marks[kind].filter(|&mark| [request.cpu, request.memory][kind] >= mark));
        let replaced = marks != [None; 2] && !large.labels.is_empty();
        Affinity { labels: if replaced { Some(&large.labels) } else { labels }, marks, at_least: large.at_least }
    }

    pub fn is_in_pool(&self, host: &Host, instance_type: &str) -> bool {
        match self.pools.get(instance_type) {
            Some(labels) if labels.contains(&host.cluster_label) => true,
            Some(_) => {
                instance_type == "default" && !self.pools.values().any(|labels| labels.contains(&host.cluster_label))
            }
            None => true,
        }
    }

    fn has_sandbox_room(&self, host: &Host) -> bool {
        host.load.sandboxes < self.sandbox_limits(host)[1]
    }

    fn has_disk_room(&self, host: &Host) -> bool {
        host.disks.iter().all(|&used| used < self.most_disk)
    }

    /// The comparisons are strict, so an exact fit is refused.
    fn passes(&self, filter: &str, host: &Host, request: &Request) -> bool {
        let free = |kind: usize| self.capacity(host)[kind] - self.used(host)[kind];
        let create_limit = host.create_limit.max(self.create_limit);
        match filter {
            "cpu" => free(0) > request.cpu && host.cpu_util < self.most_cpu_util,
            "mem" => {
                free(1) > request.memory
                    && host.memory_total - host.memory_usage > request.memory + self.memory_reserve(host)
            }
            "realtime_create_num" => {
                host.creates < create_limit && host.local_creates * (self.masters as f64) < create_limit
            }
            "disk" => self.has_disk_room(host),
            "template_locality" => request
                .template
                .as_ref()
                .zip(host.templates.as_ref())
                .is_none_or(|(wanted, held)| held.contains(wanted)),
            _ => true,
        }
    }

    fn is_too_large(&self, request: &Request) -> bool {
        request.cpu >= self.largest[0] || request.memory >= self.largest[1]
    }

    /// A pool's nodes are listed as they registered. Otherwise the order is a hash map's.
    pub fn is_listed_in_order(&self, request: &Request) -> bool {
        self.pools.contains_key(&request.instance_type)
    }

    /// Whether a request that no node passes for falls back on a wider set of nodes.
    pub fn backs_off(&self, request: &Request) -> bool {
        self.affinity(request).exists()
            && !self.no_backoff.contains(&request.instance_type)
            && !(request.template.is_some() && self.filters.contains(&"template_locality"))
    }

    /// Whether a node passes every step of [`Self::select`] that looks at that node alone.
    pub fn admits(&self, host: &Host, request: &Request) -> bool {
        !self.is_too_large(request)
            && host.healthy
            && self.is_in_pool(host, &request.instance_type)
            && self.affinity(request).holds(host)
            && self.has_sandbox_room(host)
            && host.report_age_s <= self.stale_after_s
            && self.filters.iter().all(|filter| self.passes(filter, host, request))
    }

    /// The working has reasons and each scorer's part only if they are to be `explained`.
    pub fn select(
        &self,
        hosts: &[Host],
        request: &Request,
        banned: &[NodeId],
        picker: &mut Picker,
        chooser: &mut Chooser,
        explained: bool,
    ) -> Working {
        let (mut working, affinity, host) =
            (Working::default(), self.affinity(request), |node: &NodeId| &hosts[*node as usize]);
        let mut drop_if = |nodes: &mut Vec<NodeId>, why: &str, fails: &dyn Fn(&NodeId) -> bool| {
            working
                .rejected
                .extend(nodes.iter().filter(|node| explained && fails(node)).map(|&node| (node, why.to_string())));
            nodes.retain(|node| !fails(node));
        };
        let mut listed: Vec<NodeId> = (0..hosts.len() as NodeId).collect();
        let too_large = self.is_too_large(request);
        drop_if(&mut listed, "the request reaches max_mvm_cpu or max_mvm_memory", &|_| too_large);
        drop_if(&mut listed, "unhealthy", &|node| !host(node).healthy);
        drop_if(&mut listed, "in another instance type's pool", &|node| {
            !self.is_in_pool(host(node), &request.instance_type)
        });
        if !self.is_listed_in_order(request) {
            chooser.ties.arrange(&mut listed);
        }
        let (mut nodes, cut) = (listed.clone(), listed.get(self.pre_select..).unwrap_or_default());
        if explained {
            drop_if(&mut nodes, "past pre_select_num", &|node| cut.contains(node));
        }
        nodes.truncate(self.pre_select);
        drop_if(&mut nodes, "this request has failed on it", &|node| !self.keeps_banned && banned.contains(node));
        drop_if(&mut nodes, "does not match the affinity", &|node| !affinity.holds(host(node)));
        drop_if(&mut nodes, "at its sandbox cap", &|node| !self.has_sandbox_room(host(node)));
        drop_if(&mut nodes, "its metrics are stale", &|node| host(node).report_age_s > self.stale_after_s);
        let backs_off = self.backs_off(request);
        listed.retain(|node| {
            backs_off
                && affinity.holds(host(node))
                && self.has_sandbox_room(host(node))
                && self.has_disk_room(host(node))
        });
        if nodes.is_empty() {
            nodes.clone_from(&listed);
        }
        for filter in &self.filters {
            let why = if explained { format!("fails the filter {filter}") } else { String::new() };
            drop_if(&mut nodes, &why, &|node| !self.passes(filter, host(node), request));
        }
        let scores = self.scores(hosts, &nodes, request);
        if !scores.is_empty() {
            working.totals = (0..nodes.len()).map(|index| scores.iter().map(|part| part.1[index]).sum()).collect();
        }
        let chosen = match nodes.is_empty() {
            true => listed.get(chooser.draws.below(listed.len())).copied(),
            false => picker.pick(self, &nodes, &working.totals, &mut chooser.draws),
        };
        if explained {
            working.rejected.reverse();
            working.rejected.arrange_by_key(|rejected| rejected.0);
            working.rejected.dedup_by_key(|rejected| rejected.0);
            working.rejected.retain(|rejected| !nodes.contains(&rejected.0));
            working.scores = scores.into_iter().map(|(name, scores)| (name.into(), scores)).collect();
        }
        Working { spot: chosen.map(|node| Spot { node, devices: 0 }), feasible: nodes, ..working }
    }
}
