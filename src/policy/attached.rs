//! Objects that name a workload as their target, as autoscalers do.

use crate::api::{Context, WorkloadSource};
use crate::base::text::quoted;
use crate::doc::Field;
use crate::doc::format::Text;
use std::collections::BTreeMap;

/// One such object, with what it names.
struct Attached<'a> {
    object: Field<'a>,
    name: String,
    namespace: Option<String>,
    /// `Kind/name`.
    target: String,
}

impl<'a> Attached<'a> {
    fn read(object: Field<'a>, reference: &'static str) -> Self {
        let unlisted = object.unlisted();
        let text = |key| unlisted.at(reference).get(key).need(Text);
        Self {
            name: unlisted.at("metadata.name").text(),
            namespace: unlisted.at("metadata.namespace").opt(Text),
            target: format!("{}/{}", text("kind"), text("name")),
            object,
        }
    }

    fn is_of(&self, source: &WorkloadSource) -> bool {
        source.objects.iter().map(Field::unlisted).any(|object| {
            let namespace = object.at("metadata.namespace").opt(Text);
            title(&object) == self.target && namespace.zip(self.namespace.as_ref()).is_none_or(|(a, b)| a == *b)
        })
    }

    fn warn_of_no_target(&self) {
        self.object
            .warn("unused", format!("names {}, which is no workload, so it has no effect", quoted(&self.target)));
    }
}

fn title(object: &Field) -> String {
    format!("{}/{}", object.kind(), object.unlisted().at("metadata.name").text())
}

/// By workload, the object of this `kind` whose `reference` names it. It may stand in the workload's manifest, in
/// `given`, or among the cluster's objects, and the first of several copies counts.
pub fn attached<'a>(
    context: &Context<'_, 'a>,
    given: &Field<'a>,
    kind: &str,
    reference: &'static str,
) -> Vec<Option<Field<'a>>> {
    let found = |field: &Field<'a>| -> Vec<Attached<'a>> {
        field.objects(|other| other == Some(kind)).into_iter().map(|object| Attached::read(object, reference)).collect()
    };
    let mut shared = BTreeMap::<String, Vec<Attached>>::new();
    for one in found(given).into_iter().chain(found(&context.cluster.get("objects"))) {
        shared.entry(one.target.clone()).or_default().push(one);
    }
    let mut targets = std::collections::BTreeSet::new();
    let of_workload = |source: &WorkloadSource<'a>| {
        let own = found(&source.field.get("manifest"));
        if !source.field.get("select").exists() {
            own.iter().filter(|one| !one.is_of(source)).for_each(Attached::warn_of_no_target);
        }
        let others = source.objects.iter().filter_map(|object| shared.get(&title(object))).flatten();
        let mut matching = own.iter().chain(others).filter(|one| one.is_of(source));
        let first = matching.next()?;
        for second in matching.filter(|other| other.name != first.name) {
            second.object.invalid(format!("is a second {kind} for {}; keep one", quoted(&first.target)));
        }
        targets.insert(first.target.clone());
        Some(first.object.clone())
    };
    let objects: Vec<Option<Field>> = context.workloads.iter().map(of_workload).collect();
    let idle = shared.values().flatten().filter(|one| !targets.contains(&one.target) && !objects.is_empty());
    idle.for_each(Attached::warn_of_no_target);
    objects
}
