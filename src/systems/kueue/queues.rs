//! ClusterQueues, LocalQueues, ResourceFlavors, Cohorts and WorkloadPriorityClasses.

use super::quota::{Cell, Quotas};
use crate::base::quantity;
use crate::base::text::{quoted, suggest};
use crate::doc::Field;
use crate::doc::format::{Choice, INT32, Quantity, Text};
use crate::model::{Route, Model, Selector, Taint, in_thousandths};
use crate::read::{selector, taints, tolerations};
use std::collections::{BTreeMap, BTreeSet};

/// Far above any quota, and far enough below the end of an `i64` to be summed.
const UNLIMITED: i64 = 1 << 56;

#[derive(Default)]
pub struct Queues {
    pub all: Vec<Queue>,
    pub quotas: Quotas,
    /// Namespace, name, and the name of the ClusterQueue.
    pub local: Vec<(Option<String>, String, String)>,
    pub priorities: BTreeMap<String, i64>,
    /// No ClusterQueue was given, so one stands for the cluster.
    pub implied: bool,
}

#[derive(Default)]
pub struct Queue {
    pub name: String,
    /// The queues of its cohort, itself too.
    pub cohort: Vec<usize>,
    pub strict: bool,
    pub stopped: bool,
    pub namespaces: Selector,
    pub groups: Vec<Group>,
    /// It tries the next flavor before it borrows.
    pub borrows_last: bool,
    pub within: &'static str,
    pub reclaim: &'static str,
    /// It may preempt in the cohort to borrow, up to this priority.
    pub borrow_threshold: Option<i64>,
}

pub struct Group {
    pub resources: Vec<String>,
    pub offers: Vec<Offer>,
}

/// A flavor of a resource group, with a cell for each of the group's resources.
#[derive(Default)]
pub struct Offer {
    pub name: String,
    pub flavor: Route,
    pub taints: Vec<Taint>,
    pub cells: Vec<usize>,
}

fn name_of(object: &Field) -> String {
    object.at("metadata.name").unlisted().text()
}

/// As when they are applied in turn.
fn last_of_each_name(mut objects: Vec<Field>) -> Vec<Field> {
    let mut seen = BTreeSet::new();
    objects.reverse();
    objects.retain(|object| {
        let is_last = seen.insert((object.at("metadata.namespace").unlisted().text(), name_of(object)));
        if !is_last {
            object
                .at("metadata.name")
                .unlisted()
                .warn("ignored", "is also that of a later object, which replaces this one");
        }
        is_last
    });
    objects.reverse();
    objects
}

fn amount(field: &Field, resource: &str) -> Option<i64> {
    field
        .opt(Quantity)
        .map(|quantity| if in_thousandths(resource) { quantity.milli() } else { quantity.units() }.min(UNLIMITED))
}

impl Queues {
    pub fn read(field: &Field, model: &Model) -> Self {
        let of = |wanted: &str| last_of_each_name(field.objects(|kind| kind == Some(wanted)));
        let (mut queues, objects, flavors) = (Self::default(), of("ClusterQueue"), of("ResourceFlavor"));
        let mut cohorts = Vec::new();
        for object in &objects {
            let spec = object.get("spec");
            let cohort = spec
                .get("cohortName")
                .opt(Text)
                .or_else(|| spec.get("cohort").opt(Text))
                .filter(|name| !name.is_empty());
            let groups =
                queues.groups(&spec, &cohort.clone().unwrap_or_else(|| format!("/{}", cohorts.len())), &flavors);
            queues.all.push(Queue { name: name_of(object), groups, ..policies(&spec) });
            cohorts.push(cohort);
        }
        for (index, queue) in queues.all.iter_mut().enumerate() {
            queue.cohort = (0..cohorts.len())
                .filter(|&other| other == index || (cohorts[other].is_some() && cohorts[other] == cohorts[index]))
                .collect();
        }
        for cohort in of("Cohort") {
            cohort.not_simulated("spec.parentName", "each cohort shares only within itself");
            queues.groups(&cohort.get("spec"), &name_of(&cohort), &flavors);
        }
        for local in of("LocalQueue") {
            local.get("spec").warn_of_misspelt(&["clusterQueue", "stopPolicy"]);
            local.not_simulated("spec.fairSharing", "queues keep their order");
            let target = if local.at("spec.stopPolicy").or(Text, "None".into()) == "None" {
                local.at("spec.clusterQueue").need(Text)
            } else {
                String::new()
            };
            queues.local.push((local.at("metadata.namespace").opt(Text), name_of(&local), target));
        }
        queues.priorities =
            of("WorkloadPriorityClass").iter().map(|class| (name_of(class), class.get("value").need(INT32))).collect();
        if objects.is_empty() {
            queues.imply(model);
        }
        queues
    }

    /// Adds the quotas of a ClusterQueue or a Cohort to what `cohort` shares.
    fn groups(&mut self, spec: &Field, cohort: &str, flavors: &[Field]) -> Vec<Group> {
        let mut groups = Vec::new();
        for group in spec.get("resourceGroups").items() {
            let (resources, mut offers) = (group.get("coveredResources").texts(), Vec::new());
            for entry in group.get("flavors").items() {
                let (mut offer, quotas) = (offer(&entry.get("name"), flavors), entry.get("resources").items());
                for resource in &resources {
                    let Some(quota) = quotas.iter().find(|quota| quota.get("name").unlisted().text() == *resource)
                    else {
                        entry.get("resources").invalid(format!("has no quota of {resource}, which its group covers"));
                        continue;
                    };
                    quota.ignoring_others(&["name", "nominalQuota", "borrowingLimit", "lendingLimit"]);
                    quota.get("nominalQuota").need(Quantity);
                    let [nominal, borrowing, lending] =
                        ["nominalQuota", "borrowingLimit", "lendingLimit"].map(|key| amount(&quota.get(key), resource));
                    let nominal = nominal.unwrap_or(0);
                    if lending > Some(nominal) {
                        quota.get("lendingLimit").invalid("is above nominalQuota; write that or less");
                    }
                    let (most, kept) =
                        (nominal + borrowing.unwrap_or(UNLIMITED), (nominal - lending.unwrap_or(nominal)).max(0));
                    offer
                        .cells
                        .push(self.quotas.add(Cell { nominal, most, kept, pool: 0 }, [cohort, &offer.name, resource]));
                }
                offers.extend((offer.cells.len() == resources.len()).then_some(offer));
            }
            groups.push(Group { resources, offers });
        }
        groups
    }

    /// One queue whose quota is what the cluster, at its largest, has beside its residents.
    fn imply(&mut self, model: &Model) {
        let sets = model.classes.iter().flat_map(|class| &class.sets);
        let resources: BTreeSet<&str> = sets.flat_map(|set| set.spec.resource_names()).collect();
        let usable = |node: u32| !model.nodes[node as usize].traits.cordoned;
        let cells = resources.iter().map(|&resource| {
            let sizes = model
                .node_ids()
                .filter(|&node| usable(node))
                .filter_map(|node| model.nodes[node as usize].traits.allocatable.get(resource));
            let held = model.residents.iter().filter(|pod| usable(pod.node)).map(|pod| -pod.spec.request(resource));
            let nominal = sizes.copied().chain(held).fold(0, i64::saturating_add).clamp(0, UNLIMITED);
            self.quotas.add(Cell { nominal, most: nominal, kept: 0, pool: 0 }, ["", "", resource])
        });
        let offers = vec![Offer { name: "any node".into(), cells: cells.collect(), ..Offer::default() }];
        let groups = vec![Group { resources: resources.into_iter().map(String::from).collect(), offers }];
        self.all.push(Queue {
            name: "the cluster's one queue".into(),
            cohort: vec![0],
            groups,
            within: "Never",
            reclaim: "Never",
            ..Queue::default()
        });
        self.implied = true;
    }

    pub fn describe(&self) -> Vec<String> {
        let describe = |queue: &Queue| {
            let offers = queue.groups.iter().flat_map(|group| group.offers.iter().map(move |offer| (group, offer)));
            let offers = offers.map(|(group, offer)| {
                let show = |(resource, &cell): (&String, &usize)| {
                    let quantity = if in_thousandths(resource) {
                        quantity::Quantity::from_milli
                    } else {
                        quantity::Quantity::from_units
                    };
                    format!("{resource} {}", quantity(self.quotas.cells[cell].nominal))
                };
                format!(
                    "{} on {}",
                    group.resources.iter().zip(&offer.cells).map(show).collect::<Vec<_>>().join(", "),
                    offer.name
                )
            });
            let cohort =
                if queue.cohort.len() > 1 { format!(", in a cohort of {}", queue.cohort.len()) } else { String::new() };
            format!("ClusterQueue {}{cohort}: {}.", queue.name, offers.collect::<Vec<_>>().join("; "))
        };
        if self.implied {
            vec!["With no ClusterQueue given, one queue has the whole cluster as its quota.".into()]
        } else {
            self.all.iter().map(describe).collect()
        }
    }
}

fn offer(name: &Field, flavors: &[Field]) -> Offer {
    let wanted = name.unlisted().need(Text);
    let Some(object) = flavors.iter().find(|flavor| name_of(flavor) == wanted) else {
        let known: Vec<_> = flavors.iter().map(name_of).collect();
        let hint = if known.is_empty() {
            String::new()
        } else {
            format!("; {}", suggest(&wanted, known.iter().map(String::as_str)))
        };
        name.warn(
            "missing-section",
            format!("{} is no ResourceFlavor here, so it is taken to mean any node{hint}", quoted(&wanted)),
        );
        return Offer { name: wanted, ..Offer::default() };
    };
    object.get("spec").warn_of_misspelt(&["nodeLabels", "nodeTaints", "tolerations"]);
    object.not_simulated("spec.topologyName", "admission counts quota alone");
    let flavor = Route {
        labels: object.at("spec.nodeLabels").text_map(),
        tolerations: tolerations(&object.at("spec.tolerations")),
    };
    Offer { name: wanted, flavor, taints: taints(&object.at("spec.nodeTaints")), cells: Vec::new() }
}

fn policies(spec: &Field) -> Queue {
    spec.ignoring_others(&[
        "resourceGroups",
        "cohort",
        "cohortName",
        "queueingStrategy",
        "namespaceSelector",
        "flavorFungibility",
        "preemption",
        "admissionChecks",
        "admissionChecksStrategy",
        "stopPolicy",
        "fairSharing",
        "admissionScope",
    ]);
    for path in ["admissionChecks", "admissionChecksStrategy", "admissionScope", "flavorFungibility.preference"] {
        spec.not_simulated(path, "admission follows quota, priority and age alone");
    }
    let (preemption, fungibility, namespaces) =
        (spec.get("preemption"), spec.get("flavorFungibility"), spec.get("namespaceSelector"));
    if !["", "TryNextFlavor"].contains(&&*fungibility.get("whenCanPreempt").text()) {
        fungibility
            .get("whenCanPreempt")
            .warn("not-simulated", "is not simulated; every flavor is tried before any job is preempted");
    }
    if !namespaces.exists() {
        namespaces
            .warn("trap", "is left out, so upstream admits from no namespace; it is simulated as {}, which is all");
    }
    let borrowing = preemption.get("borrowWithinCohort");
    preemption.ignoring_others(&["withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort"]);
    borrowing.ignoring_others(&["policy", "maxPriorityThreshold"]);
    fungibility.ignoring_others(&["whenCanBorrow", "whenCanPreempt", "preference"]);
    let borrows = borrowing.get("policy").or(Choice(&["Never", "LowerPriority"]), "Never") != "Never";
    Queue {
        strict: spec.get("queueingStrategy").or(Choice(&["BestEffortFIFO", "StrictFIFO"]), "BestEffortFIFO")
            == "StrictFIFO",
        stopped: spec.get("stopPolicy").or(Choice(&["None", "Hold", "HoldAndDrain"]), "None") != "None",
        namespaces: selector(&namespaces),
        borrows_last: fungibility
            .get("whenCanBorrow")
            .or(Choice(&["MayStopSearch", "Borrow", "TryNextFlavor"]), "MayStopSearch")
            == "TryNextFlavor",
        within: preemption
            .get("withinClusterQueue")
            .or(Choice(&["Never", "LowerPriority", "LowerOrNewerEqualPriority"]), "Never"),
        reclaim: preemption.get("reclaimWithinCohort").or(Choice(&["Never", "LowerPriority", "Any"]), "Never"),
        borrow_threshold: borrows.then(|| borrowing.get("maxPriorityThreshold").opt(INT32).unwrap_or(i64::MAX)),
        ..Queue::default()
    }
}
