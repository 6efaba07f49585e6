//! Reads ClusterQueues, Cohorts, LocalQueues, ResourceFlavors, Topologies and WorkloadPriorityClasses.

use super::config::Config;
use super::policies::Policies;
use super::queues::{ClusterQueue, Column, Flavor, LocalQueue, Offer, Queues, ResourceGroup, WrittenAmount};
use super::topology::{Layout, implied_layout};
use crate::base::text::{quoted, suggest};
use crate::doc::Field;
use crate::doc::format::{Choice, INT32, Quantity, Text};
use crate::model::{Model, Selector, in_thousandths};
use crate::policy::quota::{Limits, QuotaSpec, Tree};
use crate::read::{selector, taints, tolerations};
use std::collections::{BTreeMap, BTreeSet};

/// Far above any quota, and far enough below the end of an `i64` to be summed.
const LARGEST: i64 = 1 << 56;
/// The most queues and cohorts times flavors and resources that are kept.
const MOST_CELLS: usize = 20_000_000;
const STOP_POLICIES: Choice = Choice(&["None", "Hold", "HoldAndDrain"]);

pub fn name_of(object: &Field) -> String {
    object.at("metadata.name").unlisted().text()
}

/// The objects of a kind. Of those with one name the last counts, as when they are applied in turn.
pub fn of_kind<'a>(field: &Field<'a>, wanted: &str) -> Vec<Field<'a>> {
    let (mut objects, mut seen) = (field.objects(|kind| kind == Some(wanted)), BTreeSet::new());
    objects.reverse();
    objects.retain(|object| {
        let is_last = seen.insert((object.at("metadata.namespace").unlisted().text(), name_of(object)));
        if !is_last {
            let message = "is also that of a later object, which replaces this one";
            object.at("metadata.name").unlisted().warn("ignored", message);
        }
        is_last
    });
    objects.reverse();
    objects
}

fn weight(spec: &Field) -> f64 {
    spec.at("fairSharing.weight").opt(Quantity).map_or(1.0, |weight| weight.milli() as f64 / 1000.0)
}

fn is_stopped(spec: &Field) -> bool {
    spec.get("stopPolicy").or(STOP_POLICIES, "None") != "None"
}

struct Reader<'r, 'a> {
    queues: Queues,
    nodes: Vec<QuotaSpec>,
    flavor_objects: BTreeMap<String, Field<'a>>,
    topologies: Vec<Field<'a>>,
    flavor_ids: BTreeMap<String, usize>,
    column_ids: BTreeMap<(usize, String), usize>,
    config: &'r Config,
    model: &'r Model,
}

/// `field` is the section's `queues`.
pub fn read(field: &Field, config: &Config, model: &Model) -> Queues {
    let objects = of_kind(field, "ClusterQueue");
    let mut reader = Reader {
        queues: Queues::default(),
        nodes: vec![QuotaSpec { parent: None, weight: 1.0, limits: Vec::new() }; objects.len().max(1)],
        flavor_objects: of_kind(field, "ResourceFlavor").into_iter().map(|object| (name_of(&object), object)).collect(),
        topologies: of_kind(field, "Topology"),
        flavor_ids: BTreeMap::new(),
        column_ids: BTreeMap::new(),
        config,
        model,
    };
    objects.iter().for_each(|object| reader.add_queue(object));
    if objects.is_empty() {
        reader.imply_queue();
    }
    of_kind(field, "Cohort").iter().for_each(|object| reader.add_cohort(object));
    let mut queues = reader.finish(field);
    queues.locals = of_kind(field, "LocalQueue").iter().map(local_queue).collect();
    let classes = of_kind(field, "WorkloadPriorityClass");
    queues.priorities = classes.iter().map(|class| (name_of(class), class.get("value").need(INT32))).collect();
    let namespaces = field.unlisted().objects(|kind| kind == Some("Namespace"));
    let labelled = namespaces.iter().map(|object| (name_of(object), object.at("metadata.labels").text_map()));
    queues.namespaces = model.policies.namespaces.clone().into_iter().chain(labelled).collect();
    queues
}

fn local_queue(object: &Field) -> LocalQueue {
    let spec = object.get("spec");
    spec.warn_of_misspelt(&["clusterQueue", "stopPolicy", "fairSharing"]);
    let consumed = object.unlisted().at("status.fairSharing.admissionFairSharingStatus.consumedResources").entries();
    let real =
        |(resource, amount): (&str, Field)| Some((resource.into(), amount.opt(Quantity)?.milli() as f64 / 1000.0));
    LocalQueue {
        consumed: consumed.into_iter().filter_map(real).collect(),
        namespace: object.at("metadata.namespace").opt(Text),
        name: name_of(object),
        cluster_queue: spec.get("clusterQueue").need(Text),
        weight: weight(&spec),
        stopped: is_stopped(&spec),
    }
}

/// An object with no `apiVersion` is a sketch that no cluster would take, and admits from everywhere unless it says not.
fn namespaces(object: &Field) -> Selector {
    let field = object.at("spec.namespaceSelector");
    if field.exists() || !object.get("apiVersion").unlisted().exists() {
        return selector(&field);
    }
    field.warn("trap", "is left out, so this queue admits from no namespace; write {} for all");
    Selector::nothing()
}

impl Reader<'_, '_> {
    fn add_queue(&mut self, object: &Field) {
        let (spec, node) = (object.get("spec"), self.queues.all.len());
        let cohort = spec.get("cohortName").opt(Text).or_else(|| spec.get("cohort").opt(Text));
        let groups = self.fill_node(node, &spec, cohort);
        let mut policies = Policies::read(&spec);
        if policies.orders_by_usage && self.config.usage_sharing.is_none() {
            let message = "has no effect without admissionFairSharing in Kueue's Configuration";
            spec.get("admissionScope").warn("ignored", message);
            policies.orders_by_usage = false;
        }
        let mut offers = groups.iter().flat_map(|group| &group.offers);
        let fault = offers.find_map(|offer| self.queues.flavors[offer.flavor].fault.clone());
        let inactive = is_stopped(&spec).then(|| "it has a stopPolicy".into()).or(fault);
        let namespaces = namespaces(object);
        self.queues.all.push(ClusterQueue { name: name_of(object), policies, namespaces, groups, inactive });
    }

    fn add_cohort(&mut self, object: &Field) {
        let (spec, node) = (object.get("spec"), self.cohort(&name_of(object)));
        spec.ignoring_others(&["parentName", "parent", "resourceGroups", "fairSharing"]);
        let parent = spec.get("parentName").opt(Text).or_else(|| spec.get("parent").opt(Text));
        self.fill_node(node, &spec, parent);
        let is_limited = |(_, limits): &(usize, Limits)| limits.borrowing.is_some() || limits.lending.is_some();
        if self.nodes[node].parent.is_none() && self.nodes[node].limits.iter().any(is_limited) {
            spec.get("resourceGroups").invalid("has a borrowingLimit or a lendingLimit, which needs a parentName");
        }
    }

    /// The node of a cohort, which needs no object of its own.
    fn cohort(&mut self, name: &str) -> usize {
        let first = self.nodes.len() - self.queues.cohorts.len();
        let index = self.queues.cohorts.iter().position(|known| known == name).unwrap_or_else(|| {
            self.queues.cohorts.push(name.into());
            self.nodes.push(QuotaSpec { parent: None, weight: 1.0, limits: Vec::new() });
            self.queues.cohorts.len() - 1
        });
        first + index
    }

    /// Reads what a ClusterQueue and a Cohort have in common.
    fn fill_node(&mut self, node: usize, spec: &Field, parent: Option<String>) -> Vec<ResourceGroup> {
        self.nodes[node].parent = parent.filter(|name| !name.is_empty()).map(|name| self.cohort(&name));
        self.nodes[node].weight = weight(spec);
        let mut covered = BTreeSet::new();
        let read = |group: &Field| {
            let resources = group.get("coveredResources").texts();
            if let Some(twice) = resources.iter().find(|&resource| !covered.insert(resource.clone())) {
                group.get("coveredResources").invalid(format!("covers {twice} a second time; keep one"));
            }
            let entries = group.get("flavors").items();
            let offers = entries.iter().filter_map(|entry| self.offer(node, entry, &resources)).collect();
            ResourceGroup { resources, offers }
        };
        spec.get("resourceGroups").items().iter().map(read).collect()
    }

    fn offer(&mut self, node: usize, entry: &Field, resources: &[String]) -> Option<Offer> {
        let (flavor, quotas) = (self.flavor(&entry.get("name")), entry.get("resources").items());
        let mut columns = Vec::new();
        for resource in resources {
            let Some(quota) = quotas.iter().find(|quota| quota.get("name").unlisted().text() == *resource) else {
                entry.get("resources").invalid(format!("has no quota of {resource}, which its group covers"));
                continue;
            };
            let column = self.column(flavor, resource);
            if self.nodes[node].limits.iter().any(|known| known.0 == column) {
                entry.get("name").invalid("is listed twice; keep one");
            }
            let limits = self.limits(node, column, quota);
            self.nodes[node].limits.push((column, limits));
            columns.push(column);
        }
        (columns.len() == resources.len()).then_some(Offer { flavor, columns })
    }

    fn limits(&mut self, node: usize, column: usize, quota: &Field) -> Limits {
        quota.ignoring_others(&["name", "nominalQuota", "borrowingLimit", "lendingLimit"]);
        quota.get("nominalQuota").need(Quantity);
        let is_fine = in_thousandths(&self.queues.columns[column].resource);
        let [nominal, borrowing, lending] = ["nominalQuota", "borrowingLimit", "lendingLimit"].map(|key| {
            let quantity = quota.get(key).opt(Quantity)?;
            let value = if is_fine { quantity.milli() } else { quantity.units() }.min(LARGEST);
            self.queues.amounts.push(WrittenAmount { node, column, key, path: quota.get(key).path(), value });
            Some(value)
        });
        let is_queue = node < self.nodes.len() - self.queues.cohorts.len();
        if is_queue && lending > nominal {
            quota.get("lendingLimit").invalid("is above nominalQuota; write that or less");
        }
        Limits { nominal: nominal.unwrap_or(0), borrowing, lending }
    }

    fn column(&mut self, flavor: usize, resource: &str) -> usize {
        *self.column_ids.entry((flavor, resource.into())).or_insert_with(|| {
            self.queues.columns.push(Column { flavor, resource: resource.into() });
            self.queues.columns.len() - 1
        })
    }

    fn flavor(&mut self, field: &Field) -> usize {
        let name = field.unlisted().need(Text);
        if let Some(&id) = self.flavor_ids.get(&name) {
            return id;
        }
        let flavor = match self.flavor_objects.get(&name) {
            Some(object) => self.read_flavor(object),
            None if self.flavor_objects.is_empty() => {
                let message = format!("{} is no ResourceFlavor here, so it is taken to mean any node", quoted(&name));
                field.warn("missing-section", message);
                Flavor::default()
            }
            None => {
                let hint = suggest(&name, self.flavor_objects.keys().map(String::as_str));
                field.warn("trap", format!("{} is no ResourceFlavor, so its queue is inactive; {hint}", quoted(&name)));
                Flavor { fault: Some(format!("the ResourceFlavor {name} does not exist")), ..Flavor::default() }
            }
        };
        self.flavor_ids.insert(name.clone(), self.queues.flavors.len());
        self.queues.flavors.push(Flavor { name, ..flavor });
        self.queues.flavors.len() - 1
    }

    fn read_flavor(&self, object: &Field) -> Flavor {
        let spec = object.get("spec");
        spec.warn_of_misspelt(&["nodeLabels", "nodeTaints", "tolerations", "topologyName"]);
        let mut flavor = Flavor {
            labels: spec.get("nodeLabels").text_map(),
            taints: taints(&spec.get("nodeTaints")),
            tolerations: tolerations(&spec.get("tolerations")),
            ..Flavor::default()
        };
        let Some(name) = spec.get("topologyName").opt(Text).filter(|_| self.config.gates.topology) else {
            return flavor;
        };
        let Some(topology) = self.topologies.iter().find(|topology| name_of(topology) == name) else {
            let message = "names a Topology that is not among the files, so the queues with this flavor are inactive; \
                           add the output of `kubectl get topologies -o yaml`";
            spec.get("topologyName").warn("trap", message);
            return Flavor { fault: Some(format!("the Topology {name} does not exist")), ..flavor };
        };
        let levels = topology.at("spec.levels").items();
        if levels.is_empty() {
            topology.at("spec.levels").missing("needs at least one nodeLabel");
            return flavor;
        }
        if self.model.nodes.iter().any(|node| self.model.pools[node.pool].is_instance_type && flavor.has(node)) {
            let message = "is not simulated on `cluster.instanceTypes`; Kueue would see only one node of each type";
            spec.get("topologyName").unsimulated("topologyName", message);
        }
        let keys = levels.iter().map(|level| level.get("nodeLabel").need(Text)).collect();
        let nodes = self.model.node_ids().zip(&self.model.nodes).filter(|(_, node)| flavor.has(node));
        let layouts = self.queues.flavors.iter().filter_map(|flavor| flavor.layout.as_ref());
        let first_slot = layouts.map(Layout::slots).fold(self.model.nodes.len(), usize::max);
        flavor.layout = Some(Layout::new(keys, nodes, first_slot));
        flavor
    }

    /// One queue whose quota is what the cluster, at its largest, has beside its residents.
    fn imply_queue(&mut self) {
        let model = self.model;
        let sets = model.classes.iter().flat_map(|class| &class.sets);
        let resources: BTreeSet<&str> = sets.flat_map(|set| set.spec.resource_names()).collect();
        let traits = |node: u32| Some(&model.nodes[node as usize].traits).filter(|traits| !traits.cordoned);
        let layout = if self.config.gates.topology { implied_layout(model) } else { None };
        self.queues.flavors.push(Flavor { layout, ..Flavor::default() });
        let mut columns = Vec::new();
        for &resource in &resources {
            let sizes = model.node_ids().filter_map(|node| {
                Some(traits(node)?.allocatable.get(resource)?.saturating_mul(model.stands_for(node)))
            });
            let residents = model.residents.iter().filter(|pod| traits(pod.node).is_some());
            let held = residents.map(|pod| -pod.spec.request(resource));
            let nominal = sizes.chain(held).fold(0, i64::saturating_add).clamp(0, LARGEST);
            let column = self.column(0, resource);
            self.nodes[0].limits.push((column, Limits { nominal, ..Limits::default() }));
            columns.push(column);
        }
        let resources = resources.into_iter().map(String::from).collect();
        let groups = vec![ResourceGroup { resources, offers: vec![Offer { flavor: 0, columns }] }];
        self.queues.all.push(ClusterQueue {
            name: "the cluster's one queue".into(),
            groups,
            ..ClusterQueue::default()
        });
        self.queues.implied = true;
    }

    fn finish(mut self, field: &Field) -> Queues {
        if self.nodes.len() * self.queues.columns.len() > MOST_CELLS {
            field
                .invalid(format!("has more than {MOST_CELLS} queues times flavors times resources; split the cluster"));
            self.queues.all.iter_mut().for_each(|queue| queue.groups.clear());
            self.nodes.iter_mut().for_each(|node| node.limits.clear());
            self.queues.columns.clear();
            self.queues.amounts.clear();
        }
        let mut ids = BTreeMap::new();
        let resource = |column: &Column| {
            let next = ids.len();
            *ids.entry(column.resource.clone()).or_insert(next)
        };
        self.queues.tree = Tree::new(&self.nodes, self.queues.columns.iter().map(resource).collect());
        for (node, queue) in self.queues.all.iter_mut().enumerate() {
            if self.queues.tree.is_under_cycle(node) {
                queue.inactive = Some("the parentNames of its cohorts form a cycle".into());
            }
        }
        self.queues
    }
}
