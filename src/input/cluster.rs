//! A scenario's `cluster`.

use crate::base::dist::Dist;
use crate::base::gpus::share_of_gpu;
use crate::base::limits::NODES;
use crate::base::order::Arrange;
use crate::base::quantity::Quantity;
use crate::base::text::{quoted, suggest};
use crate::base::time::MINUTE;
use crate::doc::Field;
use crate::doc::format::{Duration, Flag, Int, Real, SHARE, Text, WEIGHT};
use crate::model::{
    Autoscale, Bottleneck, Failures, HOSTNAME, INSTANCE_TYPE, Interruptions, Model, NodeId, NodeSpec, NodeTraits,
    Outage, Pool, Taint, ZONE,
};
use crate::read::{self, Surroundings, amounts, dist, gap, optional_dist, taints};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

const ANY_COUNT: Int = Int(0, i64::MAX);
/// The labels that name a node's pool at the common providers.
const POOL_LABELS: [&str; 6] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "agentpool",
    "node-pool",
    "pool",
];
/// Parts of the keys of taints that tell of a node's state: it is starting, unwell or being removed.
const PASSING_TAINTS: [&str; 12] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
    "ClusterAutoscaler",
    "cluster-autoscaler.kubernetes.io/",
    "aws-node-termination-handler/",
    "impending-node-termination",
    "remediator.kubernetes.azure.com/",
    "agent-not-ready",
    "cni.istio.io/not-ready",
];

/// The names that other parts of a scenario can refer to.
pub struct Names {
    pub bottlenecks: Vec<String>,
    /// The pool of each node of `cluster.nodes`, even of one that a lower `count` has removed.
    pub exported: FxHashMap<String, usize>,
}

pub fn read(field: &Field, surroundings: &Surroundings, model: &mut Model) -> Names {
    field.only(&[
        "nodes",
        "running",
        "remaining",
        "objects",
        "pools",
        "instanceTypes",
        "autoscaler",
        "outages",
        "evictionDelay",
        "controlPlaneNode",
        "kubelet",
        "bottlenecks",
        "usable",
        "extendedResourceTolerations",
    ]);
    model.policies.tolerates_extended_resources = field.get("extendedResourceTolerations").or(Flag, true);
    let (mut groups, written) = (exported_pools(&field.get("nodes"), surroundings), field.get("pools"));
    for (name, _) in written.entries() {
        if !groups.iter().any(|group| group.0 == name) {
            groups.push((name.into(), Vec::new()));
        }
    }
    let of_pools =
        groups.iter().enumerate().flat_map(|(pool, group)| group.1.iter().map(move |node| (node.0.clone(), pool)));
    let exported: FxHashMap<String, usize> = of_pools.collect();
    let declares_nodes = field.get("autoscaler").node().is_some_and(|node| !node.entries().is_empty());
    for (name, exported) in groups {
        add_pool(&name, &written.get(&name), exported, declares_nodes, model);
    }
    if field.get("instanceTypes").exists() {
        super::instance_types::add(&field.get("instanceTypes"), declares_nodes, model);
    }
    order_by_zone(model);
    keep_usable(field.get("usable").or(Real(0.001, 1.0), 1.0), model);
    for item in field.get("outages").items() {
        model.outages.extend(outage(&item, model));
    }
    model.eviction_delay = field.get("evictionDelay").or(Duration, 5 * MINUTE);
    model.has_control_plane_node = field.get("controlPlaneNode").or(Flag, false);
    model.parallel_image_pulls = parallel_image_pulls(&field.get("kubelet"));
    let bottlenecks = field.get("bottlenecks").entries();
    model.bottlenecks = bottlenecks.iter().map(|(_, field)| bottleneck(field)).collect();
    Names { bottlenecks: bottlenecks.into_iter().map(|(name, _)| name.into()).collect(), exported }
}

/// As in a KubeletConfiguration, a limit above 1 turns parallel pulls on unless the flag says otherwise.
fn parallel_image_pulls(kubelet: &Field) -> Option<usize> {
    kubelet.only(&["serializeImagePulls", "maxParallelImagePulls"]);
    let most = kubelet.get("maxParallelImagePulls").opt(Int(1, i32::MAX.into()));
    let is_serial = kubelet.get("serializeImagePulls").or(Flag, most <= Some(1));
    if is_serial && most > Some(1) {
        kubelet.get("maxParallelImagePulls").invalid("is above 1, which needs `serializeImagePulls: false`");
    }
    (!is_serial).then(|| most.map_or(usize::MAX, |most| most as usize))
}

/// The objects of one kind in what may be a long export. The key can be set; the keys inside cannot.
fn dump<'a>(field: &Field<'a>, wanted: &str) -> Vec<Field<'a>> {
    field.objects(|_| false);
    field.unlisted().objects(|kind| kind == Some(wanted))
}

/// Like nodes of an export, under the name of their pool.
fn exported_pools(field: &Field, surroundings: &Surroundings) -> Vec<(String, Vec<(String, NodeTraits)>)> {
    let objects = dump(field, "Node");
    if objects.is_empty() && field.exists() {
        field.invalid("holds no Node; name the output of `kubectl get nodes -o yaml`");
    }
    let (mut groups, mut by_kind, mut names) = (Vec::new(), FxHashMap::default(), FxHashSet::default());
    for object in &objects {
        let (name, mut traits) = read::node(object);
        for (resource, &devices) in surroundings.devices.on_nodes.get(&name).into_iter().flatten() {
            let offered = traits.allocatable.entry(resource.clone()).or_default();
            *offered = devices.max(*offered);
        }
        if !names.insert(name.clone()) {
            object.at("metadata.name").invalid(format!("{} is the name of an earlier node", quoted(&name)));
        }
        let label = |key: &str| traits.labels.get(key).cloned();
        let pool = POOL_LABELS.into_iter().find_map(label).or_else(|| label(INSTANCE_TYPE));
        // Machines of one type differ by a few megabytes.
        let size = |name, unit: i64| (traits.allocatable.get(name).unwrap_or(&0).saturating_add(unit / 2)) / unit;
        let mut gpus = traits.allocatable.clone();
        gpus.retain(|name, amount| *amount > 0 && share_of_gpu(name).is_some());
        let kind = (pool.clone(), size("cpu", 1000), size("memory", 1 << 30), gpus);
        let group = *by_kind.entry(kind).or_insert_with(|| {
            let stem = pool.unwrap_or_else(|| name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-').into());
            let stem = if stem.is_empty() { "nodes".into() } else { stem };
            let numbered = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") });
            let mut free = numbered.filter(|name| !groups.iter().any(|group: &(String, _)| group.0 == *name));
            let name = free.next().unwrap_or_default();
            groups.push((name, Vec::new()));
            groups.len() - 1
        });
        groups[group].1.push((name, traits));
    }
    groups
}

/// Adds a pool that is written in `field`, or `exported`, or both. Added nodes are like the exported ones.
/// An autoscaler that `declares_nodes` needs a spare node of each zone to copy.
fn add_pool(
    name: &str,
    field: &Field,
    mut exported: Vec<(String, NodeTraits)>,
    declares_nodes: bool,
    model: &mut Model,
) {
    field.only(&["count", "allocatable", "labels", "taints", "zones", "costPerHour", "failures", "autoscale", "spot"]);
    if exported.is_empty() && !field.get("allocatable").exists() {
        let known = suggest(name, model.pools.iter().map(|pool| &*pool.name));
        let other = if model.pools.is_empty() { String::new() } else { format!("; or to amend another pool, {known}") };
        field
            .get("allocatable")
            .missing(format!("is required; write a node's size, such as {{cpu: 64, memory: 256Gi}}{other}"));
    }
    let count = if exported.is_empty() {
        field.get("count").need(ANY_COUNT)
    } else {
        field.get("count").or(ANY_COUNT, exported.len() as i64)
    };
    let autoscale = field.get("autoscale").section(|field| {
        field.only(&["min", "max", "provision", "idle"]);
        let max = field.get("max").need(ANY_COUNT).min(u32::MAX.into());
        if max < count && field.get("max").exists() {
            field.get("max").invalid(format!("is below the pool's count; write {count} or more"));
        }
        // A `plan` may lower the count, and the least size with it.
        let min = field.get("min").opt(ANY_COUNT).map_or(count, |min| min.min(count));
        Autoscale {
            min: min as u32,
            max: max as u32,
            provision: dist(&field.get("provision")),
            idle: if declares_nodes {
                field.get("idle").opt(Duration).unwrap_or(0)
            } else {
                field.get("idle").or(Duration, 10 * MINUTE)
            },
        }
    });
    let mut most = count.max(autoscale.as_ref().map_or(0, |autoscale| autoscale.max.into())) as usize;
    if most.saturating_add(model.nodes.len()) as u64 > NODES.get() {
        (if most as i64 == count { field.get("count") } else { field.at("autoscale.max") })
            .invalid(format!("{most} makes {}", NODES.refusal()));
        most = 0;
    }
    let (sizes, labels, more_taints) =
        (amounts(&field.get("allocatable")), field.get("labels").text_map(), taints(&field.get("taints")));
    if let Some((resource, _)) = sizes.iter().find(|size| *size.1 > 1 << 50) {
        field
            .get("allocatable")
            .invalid(format!("has more {resource} than a node can; write at most {}", Quantity::from_units(1 << 50)));
    }
    let amended = |mut traits: NodeTraits| {
        traits.allocatable.extend(sizes.clone());
        traits.allocatable.values_mut().for_each(|size| *size = (*size).min(1 << 50));
        traits.allocatable.entry("pods".into()).or_insert(110);
        traits.labels.extend(labels.clone());
        traits.taints.extend_from_slice(&more_taints);
        Arc::new(traits)
    };
    let patterns: Vec<_> = patterns(&exported, field.get("zones").texts()).into_iter().map(amended).collect();
    if declares_nodes && autoscale.is_some() && most >= count as usize {
        most = most.max(count as usize + patterns.len());
    }
    if (count as usize) < exported.len() {
        // The nodes that take no pods are the first to go.
        exported.arrange_by_key(|(_, traits)| traits.cordoned || traits.taints.iter().any(is_passing));
    }
    let kept = exported.into_iter().take(count as usize).map(|(name, traits)| (name, amended(traits)));
    let kept: Vec<_> = kept.collect();
    let taken: FxHashSet<String> = kept.iter().map(|node| node.0.clone()).collect();
    let names = (kept.len()..).map(|index| format!("{name}-{index}")).filter(|name| !taken.contains(name));
    for (index, (name, traits)) in
        kept.into_iter().chain(names.zip(patterns.iter().cloned().cycle())).take(most).enumerate()
    {
        model.nodes.push(NodeSpec { name, pool: model.pools.len(), traits, spare: index as i64 >= count });
    }
    model.pools.push(Pool {
        name: name.into(),
        count: count as u32,
        cost_per_hour: field.get("costPerHour").or(WEIGHT, 0.0),
        has_price: field.get("costPerHour").exists(),
        is_instance_type: false,
        nodes: Vec::new(),
        failures: field.get("failures").section(failures),
        spot: field.get("spot").section(|spot| {
            spot.only(&["every", "notice", "replace"]);
            interruptions(spot, autoscale.as_ref())
        }),
        autoscale,
    });
}

fn is_passing(taint: &Taint) -> bool {
    PASSING_TAINTS.iter().any(|part| taint.key.contains(part))
}

/// What a pool's new nodes are like, in turn: one for each zone.
fn patterns(exported: &[(String, NodeTraits)], mut zones: Vec<String>) -> Vec<NodeTraits> {
    let like = exported.iter().find(|node| !node.1.cordoned).or(exported.first());
    let mut pattern =
        NodeTraits { cordoned: false, images: Vec::new(), ..like.map(|node| node.1.clone()).unwrap_or_default() };
    pattern.labels.remove(HOSTNAME);
    // A taint that most of the pool lacks was put on those nodes by hand.
    let is_usual =
        |taint: &Taint| 2 * exported.iter().filter(|node| node.1.taints.contains(taint)).count() > exported.len();
    let mut taints: Vec<&Taint> =
        exported.iter().flat_map(|node| &node.1.taints).filter(|taint| !is_passing(taint)).collect();
    let mut distinct = FxHashSet::default();
    taints.retain(|taint| distinct.insert(*taint) && is_usual(taint));
    pattern.taints = taints.into_iter().cloned().collect();
    if zones.is_empty() {
        zones = exported.iter().filter_map(|node| node.1.labels.get(ZONE).cloned()).collect();
        zones.sort();
        zones.dedup();
    }
    let in_zone = |zone: String| {
        let mut pattern = pattern.clone();
        pattern.labels.insert(ZONE.into(), zone);
        pattern
    };
    if zones.is_empty() { vec![pattern] } else { zones.into_iter().map(in_zone).collect() }
}

pub fn interruptions(field: &Field, autoscale: Option<&Autoscale>) -> Interruptions {
    let replace = optional_dist(&field.get("replace")).or(autoscale.map(|autoscale| autoscale.provision.clone()));
    if replace.is_none() {
        field.get("replace").warn("assumed", "is not given, so a node that is taken back is replaced in 5m");
    }
    Interruptions {
        every: gap(&field.get("every")),
        notice: field.get("notice").or(Duration, 2 * MINUTE),
        replace: replace.unwrap_or(Dist::Fixed(5 * MINUTE)),
    }
}

pub fn failures(field: &Field) -> Failures {
    field.only(&["every", "repair", "bad"]);
    let bad = field.get("bad").section(|bad| {
        bad.only(&["share", "factor"]);
        (bad.get("share").need(SHARE), bad.get("factor").need(Real(1.0, 1e6)))
    });
    let (bad_share, bad_factor) = bad.unwrap_or((0.0, 1.0));
    Failures { every: gap(&field.get("every")), repair: dist(&field.get("repair")), bad_share, bad_factor }
}

/// Numbers the nodes as kube-scheduler visits them, one from each zone in turn. Each pool keeps its own order.
fn order_by_zone(model: &mut Model) {
    let mut zones = FxHashMap::<Option<&str>, (usize, usize)>::default();
    let turns = model.nodes.iter().map(|node| {
        let next = zones.len();
        let (zone, visits) = zones.entry(node.label(ZONE)).or_insert((next, 0));
        *visits += 1;
        (*visits, *zone)
    });
    let turns: Vec<_> = turns.collect();
    let mut nodes: Vec<_> = std::mem::take(&mut model.nodes).into_iter().enumerate().collect();
    nodes.arrange_by_key(|node| turns[node.0]);
    let mut ids = vec![0; nodes.len()];
    (0..).zip(&nodes).for_each(|(id, node)| ids[node.0] = id);
    model.nodes = nodes.into_iter().map(|node| node.1).collect();
    ids.into_iter().for_each(|id: NodeId| model.pools[model.nodes[id as usize].pool].nodes.push(id));
}

/// Leaves this share of each pool's nodes, and at least one, to take pods. The others are spread evenly among them.
fn keep_usable(share: f64, model: &mut Model) {
    let mut withdrawn = FxHashMap::<*const NodeTraits, (Arc<NodeTraits>, Arc<NodeTraits>)>::default();
    for pool in model.pools.iter().filter(|_| share < 1.0) {
        let usable_among = |nodes: usize| ((nodes as f64 * share).round() as usize).max(nodes.min(1));
        for (index, &node) in pool.nodes.iter().enumerate().take(pool.count as usize) {
            if usable_among(index + 1) == usable_among(index) {
                let traits = &mut model.nodes[node as usize].traits;
                let unusable =
                    || (traits.clone(), Arc::new(NodeTraits { cordoned: true, unusable: true, ..(**traits).clone() }));
                *traits = withdrawn.entry(Arc::as_ptr(traits)).or_insert_with(unusable).1.clone();
            }
        }
    }
}

fn outage(field: &Field, model: &Model) -> Option<Outage> {
    field.only(&["at", "for", "pool", "count", "drain"]);
    let (at, length, drain) =
        (field.get("at").need(Duration), field.get("for").need(Duration), field.get("drain").or(Flag, false));
    let (name, count) = (field.get("pool").opt(Text), field.get("count").opt(ANY_COUNT));
    let pools: Vec<_> = model.pools.iter().filter(|pool| name.as_ref().is_none_or(|name| *name == pool.name)).collect();
    if let Some(name) = name.filter(|_| pools.is_empty()) {
        field.get("pool").invalid(format!(
            "{} is no pool; {}",
            quoted(&name),
            suggest(&name, model.pools.iter().map(|pool| &*pool.name))
        ));
        return None;
    }
    // An outage takes the first nodes that no earlier one has at that time.
    let busy = model
        .outages
        .iter()
        .filter(|other| other.at < at.saturating_add(length) && at < other.at.saturating_add(other.length));
    let busy: FxHashSet<NodeId> = busy.flat_map(|other| other.nodes.iter().copied()).collect();
    let mut nodes: Vec<NodeId> = pools.iter().flat_map(|pool| pool.nodes.iter().copied()).collect();
    nodes.arrange_by_key(|node| busy.contains(node));
    nodes.truncate(count.map_or(usize::MAX, |count| count as usize));
    Some(Outage { at, length, nodes, drain })
}

fn bottleneck(field: &Field) -> Bottleneck {
    field.only(&["capacity", "contended"]);
    let (capacity, contended) = (field.get("capacity").opt(Real(1e-6, 1e12)), field.get("contended").or(Flag, false));
    if field.get("capacity").exists() == contended {
        field.invalid("needs either a capacity (how many stages it serves at full speed) or `contended: true`");
    }
    capacity.map_or(Bottleneck::Contended, Bottleneck::Shared)
}
