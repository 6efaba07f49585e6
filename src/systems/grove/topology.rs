//! A `topologyConstraint`: the pods of a set, a scaling group or a clique share one domain, such as a rack.

use crate::base::text::{quoted, suggest};
use crate::doc::Field;
use crate::doc::format::Text;
use crate::model::{HOSTNAME, Pack, ScalingGroup, ZONE};
use crate::read::name_of;

/// The domains whose node labels are the same in every cluster.
const USUAL: [(&str, &str); 3] = [("host", HOSTNAME), ("zone", ZONE), ("region", "topology.kubernetes.io/region")];

struct Level {
    topology: String,
    domain: String,
    key: String,
}

/// The node label of each domain.
pub struct Levels(Vec<Level>);

impl Levels {
    pub fn read(objects: &[Field]) -> Self {
        let mut levels = Vec::new();
        for object in
            objects.iter().filter(|object| matches!(object.kind(), "ClusterTopology" | "ClusterTopologyBinding"))
        {
            for level in object.at("spec.levels").items() {
                let (domain, key) = (level.get("domain").need(Text), level.get("key").need(Text));
                levels.push(Level { topology: name_of(object), domain, key });
            }
        }
        if levels.is_empty() {
            levels.extend(USUAL.map(|(domain, key)| Level {
                topology: String::new(),
                domain: domain.into(),
                key: key.into(),
            }));
        }
        Self(levels)
    }

    /// What the constraint of a template, a scaling group or a clique asks for.
    pub fn packs(&self, holder: &Field) -> Vec<Pack> {
        let constraint = holder.get("topologyConstraint");
        let topology = constraint.get("topologyName").text();
        let pack = |(path, required): (&'static str, bool)| {
            let (field, levels) = (constraint.at(path), self.0.iter());
            let domain = field.opt(Text)?;
            let level =
                levels.clone().filter(|level| level.domain == domain).min_by_key(|level| level.topology != topology);
            if level.is_none() {
                let hint = suggest(&domain, levels.map(|level| &*level.domain));
                field.invalid(format!(
                    "{} is no level of a ClusterTopologyBinding under cluster.objects; {hint}",
                    quoted(&domain)
                ));
            }
            Some(Pack { key: level?.key.clone(), scope: 0, required })
        };
        [("packDomain", true), ("pack.required", true), ("pack.preferred", false)]
            .into_iter()
            .filter_map(pack)
            .collect()
    }
}

/// The packs of the pod set at `index`, from those of its template, its scaling `group` and its clique. Each replica of
/// a group, and each clique, chooses a domain of its own.
pub fn scoped(packs: [&Vec<Pack>; 3], index: usize, group: Option<ScalingGroup>) -> Vec<Pack> {
    let scopes = [0, group.map_or(0, |group| 1 << 31 | group.id << 16 | group.replica), 1 + index as u32];
    packs
        .into_iter()
        .zip(scopes)
        .flat_map(|(packs, scope)| packs.iter().map(move |pack| Pack { scope, ..pack.clone() }))
        .collect()
}
