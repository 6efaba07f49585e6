//! What a system is made of, and how it talks to the kernel. Systems and the kernel both depend on this, and not on
//! each other.
//!
//! A [`System`] declares what it reads. Reading gives a [`ControllerSetup`] or a [`SchedulerSetup`], which holds the
//! settings and is shared by all replications. Each replication starts a [`Controller`] or a [`Scheduler`] from it.

mod chart;
mod context;
mod controller;
mod deadline;
mod event;
mod knob;
mod order;
mod quota;
mod saved;
mod scheduler;
mod system;
mod transaction;

pub use chart::{SAMPLES, StepCurve, TimeChart};
pub use context::{Context, SchedulerContext, WorkloadSource};
pub use controller::{Controller, ControllerSetup, Interests, JobRole, News, RunMetrics, WorkloadGroup};
pub use deadline::{Deadline, Watches, ladder};
pub use event::{Cause, Event, JobEvent, Loss, NamedCause, NodeEvent, PodEvent};
pub use knob::{Ceiling, Counts, Knob, Searched};
pub use order::{Adoption, Command, NodeOrder, Note, Order, Orders, PodOrder, PodRange, Submission};
pub use quota::{Ask, QuotaKey, SharedQuota};
pub use saved::{ReadSaved, SavedCluster, SavedJob, SavedPod, SavedState};
pub use scheduler::{Backlog, Cycle, Decision, Placer, Scheduler, SchedulerSetup, Stay, Unschedulable, Working};
pub use system::{Choices, ControllerEntry, FileKey, Kindless, Listing, OwnRequests, SchedulerEntry, System};
pub use transaction::{Placers, Savepoint, Transaction, Trial};
