//! A node's life cycle.
//!
//! ```text
//! Absent -> Provisioning -> Present -> Absent
//! ```
//!
//! At any point it can also be down, which Kubernetes notices a little later, and cordoned.

use crate::base::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Absent,
    /// It is paid for, and has yet to join.
    Provisioning,
    Present,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeState {
    pub presence: Presence,
    /// When its presence last changed.
    pub since: Time,
    /// How many failures and outages keep it down, and since when.
    pub faults: u32,
    pub down_since: Time,
    /// Kubernetes has noticed that it is down.
    pub unreachable: bool,
    /// How many drains and controllers keep it cordoned.
    pub cordons: u32,
}

impl NodeState {
    pub fn is_present(&self) -> bool {
        self.presence == Presence::Present
    }

    /// Whether it would be of use once it is present.
    pub fn is_sound(&self) -> bool {
        self.faults == 0 && self.cordons == 0
    }

    /// Whether schedulers take it to be usable. They do for a while after it has gone down.
    pub fn is_open(&self) -> bool {
        self.is_offered() && !self.unreachable
    }

    /// Whether its capacity counts towards the cluster's.
    pub fn is_offered(&self) -> bool {
        self.is_present() && self.cordons == 0
    }
}
