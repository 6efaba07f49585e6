//! How much of what its parent could lend a node has borrowed, for comparing siblings.

/// A node within its quota has the lowest share. One that borrows with a weight of 0 is above all that have a weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    is_weightless: bool,
    /// The bits of a float that is not negative, which are in the same order as its value.
    bits: u64,
    pub borrows: bool,
}

impl Share {
    pub(super) fn new(thousandths: f64, weight: f64, borrows: bool) -> Self {
        let value = if weight > 0.0 { thousandths / weight } else { thousandths };
        Self { is_weightless: weight <= 0.0 && thousandths > 0.0, bits: value.to_bits(), borrows }
    }
}
