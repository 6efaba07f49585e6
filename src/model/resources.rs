//! Amounts of resources: by name as manifests have them, and by position for arithmetic.

use crate::base::quantity::Quantity;
use std::collections::BTreeMap;
use std::ops::{AddAssign, Index, IndexMut, SubAssign};

/// Thousandths of a CPU or a GPU; bytes or units of all else.
pub type Amounts = BTreeMap<String, i64>;

pub const GPU_NAME: &str = "nvidia.com/gpu";
pub const WHOLE_GPU: i64 = 1000;

pub const CPU: usize = 0;
pub const MEMORY: usize = 1;
pub const GPU: usize = 2;
pub const PODS: usize = 3;
/// Requests with kube-scheduler's stand-ins for missing ones. They count in a score and limit nothing.
pub const PADDED_CPU: usize = 4;
pub const PADDED_MEMORY: usize = 5;
/// Most pods ask for nothing from this position on.
pub const USUAL_KINDS: usize = 6;
pub const STORAGE: usize = 6;
/// The positions after [`STORAGE`] go to the other resources that a scenario's pods ask for.
pub const KINDS: usize = 14;

pub(super) const FIXED_NAMES: [&str; 7] = ["cpu", "memory", GPU_NAME, "pods", "", "", "ephemeral-storage"];
/// How many other resources pods can ask for.
pub const MOST_EXTENDED: usize = KINDS - FIXED_NAMES.len();

/// Whether a resource takes one of those places.
pub fn is_extended(name: &str) -> bool {
    !FIXED_NAMES.contains(&name)
}

pub fn in_thousandths(resource: &str) -> bool {
    resource == "cpu" || resource == GPU_NAME
}

/// An amount of a resource as a manifest would have it.
pub fn quantity_of(resource: &str, amount: i64) -> Quantity {
    if in_thousandths(resource) { Quantity::from_milli(amount) } else { Quantity::from_units(amount) }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(pub [i64; KINDS]);

impl Index<usize> for Resources {
    type Output = i64;

    #[inline]
    fn index(&self, kind: usize) -> &i64 {
        &self.0[kind]
    }
}

impl IndexMut<usize> for Resources {
    #[inline]
    fn index_mut(&mut self, kind: usize) -> &mut i64 {
        &mut self.0[kind]
    }
}

impl AddAssign<&Resources> for Resources {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own += other);
    }
}

impl SubAssign<&Resources> for Resources {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own -= other);
    }
}
