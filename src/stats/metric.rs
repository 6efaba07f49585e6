//! What a metric is: its name in output, its label for people, its unit, and which way is better.

use crate::base::text::{rounded, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Number,
    Seconds,
    /// From 0 to 1.
    Share,
    Hours,
    Money,
}

impl Unit {
    /// A value with its unit, rounded for people.
    pub fn show(self, value: f64) -> String {
        match self {
            _ if value.is_nan() => "-".into(),
            _ if value.is_infinite() => "never".into(),
            Self::Seconds => span(value),
            Self::Share => format!("{}%", rounded(100.0 * value)),
            Self::Number | Self::Hours | Self::Money => rounded(value),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Lower,
    Higher,
    Neither,
}

/// A point in a job's life to which the time from its submission is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    Bound,
    Ready,
    Completed,
}

/// How the replications' values become one figure with an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    Mean,
    /// The mean of a share of the jobs, which may be rare.
    ShareOfJobs,
    /// The mean of a count of events, which may be rare.
    Events,
    /// The same, divided by the number of jobs.
    EventsPerJob,
    /// This percentile of the time to a milestone, over the jobs of all replications.
    Percentile(Milestone, u8),
}

/// How much room a metric gets in a comparison, where it is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prominence {
    /// It is only in the JSON and the CSV files.
    Detail,
    /// It has a column in the table.
    Column,
    /// It has a column, and variants whose times do not differ are ranked by it.
    Goal,
}

/// All that is known of a metric.
#[derive(Debug, PartialEq, Eq)]
pub struct Spec {
    name: &'static str,
    label: &'static str,
    unit: Unit,
    better: Better,
    pooling: Pooling,
    prominence: Prominence,
    /// Where [`super::Values`] keeps one of the common metrics.
    slot: Option<usize>,
}

impl Spec {
    /// `name` is for output and flags, and `label` for people. Stored results go by the name, so it never changes.
    pub const fn new(name: &'static str, label: &'static str, unit: Unit, better: Better) -> Self {
        Self { name, label, unit, better, pooling: Pooling::Mean, prominence: Prominence::Detail, slot: None }
    }

    pub const fn pooled(self, pooling: Pooling) -> Self {
        Self { pooling, ..self }
    }

    pub const fn shown_as(self, prominence: Prominence) -> Self {
        Self { prominence, ..self }
    }

    pub(super) const fn in_slot(self, slot: usize) -> Self {
        Self { slot: Some(slot), ..self }
    }
}

/// Something that is measured. A system declares its own as constants:
/// `const FAILOVERS: Metric = Metric::new(&Spec::new("failovers", "failovers", Unit::Number, Better::Lower));`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metric(&'static Spec);

impl Metric {
    pub const fn new(spec: &'static Spec) -> Self {
        Self(spec)
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn label(self) -> &'static str {
        self.0.label
    }

    pub fn unit(self) -> Unit {
        self.0.unit
    }

    pub fn better(self) -> Better {
        self.0.better
    }

    pub fn pooling(self) -> Pooling {
        self.0.pooling
    }

    pub fn prominence(self) -> Prominence {
        self.0.prominence
    }

    /// Whether a simulation's output lists it even where it is undefined.
    pub fn always_listed(self) -> bool {
        self.slot().is_some()
    }

    pub fn is_percentile(self) -> bool {
        matches!(self.pooling(), Pooling::Percentile(..))
    }

    #[inline]
    pub(super) fn slot(self) -> Option<usize> {
        self.0.slot
    }
}
