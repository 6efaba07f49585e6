//! The StatefulSet controller: which ordinals are made and deleted next.

use crate::doc::Field;
use crate::doc::format::{COUNT, Choice};

#[derive(Clone, Copy, Debug)]
pub struct StatefulSet {
    /// `OrderedReady`: each pod waits for those before it.
    pub is_ordered: bool,
    /// The ordinals below this keep the first revision.
    pub partition: u32,
}

/// One of its pods.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub ordinal: u32,
    pub revision: u32,
    pub is_available: bool,
    pub is_terminating: bool,
}

/// Ordinals.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub create: Vec<u32>,
    pub delete: Vec<u32>,
}

impl StatefulSet {
    pub fn read(spec: &Field, has_rollouts: bool) -> Self {
        let policy = spec.get("podManagementPolicy").or(Choice(&["OrderedReady", "Parallel"]), "OrderedReady");
        let strategy = spec.get("updateStrategy");
        if has_rollouts {
            strategy.not_simulated("rollingUpdate.maxUnavailable", "one pod is replaced at a time");
            if strategy.get("type").opt(Choice(&["RollingUpdate", "OnDelete"])) == Some("OnDelete") {
                strategy.get("type").unsimulated("OnDelete", "is not simulated; a rollout replaces one pod at a time");
            }
        }
        Self {
            is_ordered: policy == "OrderedReady",
            partition: strategy.at("rollingUpdate.partition").or(COUNT, 0) as u32,
        }
    }

    /// The revision that a pod should have, when this is the newest.
    pub fn revision_of(self, ordinal: u32, newest: u32) -> u32 {
        if ordinal < self.partition { 0 } else { newest }
    }

    /// `members` are sorted by ordinal.
    pub fn reconcile(self, members: &[Member], replicas: u32, revision: u32) -> Changes {
        let (kept, condemned) = members.split_at(members.partition_point(|member| member.ordinal < replicas));
        let is_sound = |member: &Member| member.is_available && !member.is_terminating;
        let mut changes = Changes::default();
        let mut rest = kept.iter().peekable();
        for ordinal in 0..replicas {
            let member = rest.next_if(|member| member.ordinal == ordinal);
            changes.create.extend(member.is_none().then_some(ordinal));
            if self.is_ordered && !member.is_some_and(is_sound) {
                return changes;
            }
        }
        if let Some((last, others)) = condemned.split_last().filter(|_| self.is_ordered) {
            // A pod that is not available goes only if it is the first such.
            let may_go = !last.is_terminating && (last.is_available || others.iter().all(is_sound));
            changes.delete.extend(may_go.then_some(last.ordinal));
            return changes;
        }
        changes.delete.extend(condemned.iter().filter(|member| !member.is_terminating).map(|member| member.ordinal));
        // An update goes down from the highest ordinal, and stops at a pod that is not sound.
        for member in kept.iter().rev().take_while(|member| member.ordinal >= self.partition) {
            let is_outdated = member.revision != revision && !member.is_terminating;
            let waits = changes.create.last().is_some_and(|&made| made > member.ordinal);
            changes.delete.extend((is_outdated && !waits).then_some(member.ordinal));
            if is_outdated || !is_sound(member) {
                break;
            }
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_come_in_order_and_go_in_reverse() {
        // By ordinal: an old or a new pod that is available, one that is booting or terminating, or none.
        type Ordinals<'a> = &'a [u32];
        let table: [(bool, u32, &str, u32, Ordinals, Ordinals); 11] = [
            (true, 0, "n", 3, &[1], &[]),
            (true, 0, "nb", 3, &[], &[]),
            (false, 0, "b", 3, &[1, 2], &[]),
            (true, 0, "nnn", 1, &[], &[2]),
            (true, 0, "nnt", 1, &[], &[]),
            (false, 0, "nnn", 1, &[], &[1, 2]),
            (true, 0, "ooo", 3, &[], &[2]),
            (false, 0, "oo-", 3, &[2], &[]),
            (false, 0, "oob", 3, &[], &[]),
            (true, 0, "oon", 3, &[], &[1]),
            (true, 2, "oon", 3, &[], &[]),
        ];
        for (is_ordered, partition, pods, replicas, create, delete) in table {
            let member = |(ordinal, pod): (u32, char)| Member {
                ordinal,
                revision: u32::from(pod != 'o'),
                is_available: "on".contains(pod),
                is_terminating: pod == 't',
            };
            let members: Vec<Member> = (0..).zip(pods.chars()).filter(|pair| pair.1 != '-').map(member).collect();
            let changes = StatefulSet { is_ordered, partition }.reconcile(&members, replicas, 1);
            assert_eq!(changes, Changes { create: create.into(), delete: delete.into() }, "{pods}");
        }
    }
}
