//! Expands a clique into a pod set for each replica of its object and of its scaling group.

use crate::base::time::Time;
use crate::doc::Field;
use crate::model::{Clique, Gang, PodSet, ScalingGroup};
use crate::read::{Sets, name_of};

const MOST_CLIQUES: i64 = 20_000;

/// A scaling group as it is written.
#[derive(Clone, Copy)]
pub struct ScalingGroupSpec {
    pub id: u32,
    pub replicas: i64,
    pub min_available: u32,
}

/// How often a clique is there.
#[derive(Clone, Copy)]
pub struct Copies<'f, 'a> {
    pub object: &'f Field<'a>,
    /// Of the whole object.
    pub replicas: i64,
    pub group: Option<ScalingGroupSpec>,
    pub termination_delay: Time,
}

impl Copies<'_, '_> {
    /// Each replica of the object is one gang, except that each optional replica of a scaling group is its own.
    pub fn add(&self, sets: &mut Sets, set: PodSet, min_available: u32) {
        let copies = self.group.map_or(1, |group| group.replicas);
        if sets.sets.len() as i64 + self.replicas * copies > MOST_CLIQUES {
            return self
                .object
                .invalid(format!("has more than {MOST_CLIQUES} cliques in all; split it into several workloads"));
        }
        let name = name_of(self.object);
        for (replica, copy) in
            (0..self.replicas as u32).flat_map(|replica| (0..copies as u32).map(move |copy| (replica, copy)))
        {
            let group = self.group.map(|ScalingGroupSpec { id, min_available, .. }| ScalingGroup {
                id,
                replica: copy,
                min_available,
            });
            let clique = Clique { replica, group, min_available, termination_delay: self.termination_delay };
            let id = sets.gang_named(match group.filter(|_| clique.is_optional()) {
                Some(group) => format!("{name}/{replica}/{}/{copy}", group.id),
                None => format!("{name}/{replica}"),
            });
            let mut set = PodSet { clique: Some(clique), ..set.clone() };
            set.grouping.gang = Some(Gang { id, min: min_available });
            sets.sets.push(set);
        }
    }
}
