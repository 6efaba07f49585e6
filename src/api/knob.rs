//! What a system tells `tune` about its settings. The search itself reads no meaning into a key's name.

use crate::doc::KeyPath;

/// A setting that a system offers.
#[derive(Clone, Copy, Debug)]
pub struct Knob {
    /// How the key's full path ends.
    pub suffix: &'static str,
    /// How it starts.
    pub prefix: &'static str,
    /// What a sentence calls it, such as "the first backoff". Empty to go by the key.
    pub label: &'static str,
    /// Its usual values, as `--param` takes them. Empty for all its choices, or a tenth to ten times its value.
    pub usual: &'static str,
    pub searched: Searched,
    /// What the number counts, where the key's type does not say.
    pub counts: Option<Counts>,
    /// Whether it cuts off a start that takes too long, image pull included.
    pub is_startup_timeout: bool,
    /// A key beside it that it must not exceed. A zero there sets no limit.
    pub at_most: Option<&'static str>,
    /// A key beside it, and the value of that key under which this one has no effect unless it is too low a cap.
    pub idle_when: Option<(&'static str, &'static str)>,
    /// What to tell a user when all its values do equally well.
    pub why_equal: &'static str,
}

/// When a key is searched although no `--param` names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Searched {
    /// Whenever it is in use.
    Always,
    /// Only below one of the paths of [`super::ControllerSetup::offers`]. Elsewhere no run would show its harm.
    WhereOffered,
    /// It bears on the whole cluster, as scoring does, so only if it moves the goal or nothing else does.
    IfItMatters,
    /// Such as a limit on retries: how many jobs to give up on is not for a search to decide unasked.
    Never,
}

/// A key of one scenario whose larger values only take more of the cluster.
#[derive(Clone, Debug)]
pub struct Ceiling {
    pub key: KeyPath,
    /// The value that gains all there is to gain.
    pub enough: f64,
    /// Nothing above this is advised, not even the current value. It leaves room for a wrong guess.
    pub most: f64,
    /// Completes "It is more than".
    pub need: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counts {
    Seconds,
    Cores,
}

impl Knob {
    /// A key that is searched whenever it is in use.
    pub const fn new(suffix: &'static str, label: &'static str, usual: &'static str) -> Self {
        Self {
            suffix,
            prefix: "",
            label,
            usual,
            searched: Searched::Always,
            counts: None,
            is_startup_timeout: false,
            at_most: None,
            idle_when: None,
            why_equal: "",
        }
    }

    /// A key that is searched only if `--param` names it.
    pub const fn on_request(suffix: &'static str, label: &'static str) -> Self {
        Self { searched: Searched::Never, ..Self::new(suffix, label, "") }
    }

    pub const fn scoring(suffix: &'static str, label: &'static str, usual: &'static str) -> Self {
        Self {
            prefix: "scheduler.",
            searched: Searched::IfItMatters,
            why_equal: "a score only chooses among the nodes that fit, and here that choice does not show in the goal",
            ..Self::new(suffix, label, usual)
        }
    }

    pub const fn startup_timeout(self) -> Self {
        Self { is_startup_timeout: true, why_equal: "no start is stuck or slow enough to be cut off", ..self }
    }

    pub const fn counting(self, counts: Counts) -> Self {
        Self { counts: Some(counts), ..self }
    }

    pub const fn at_most(self, sibling: &'static str) -> Self {
        Self { at_most: Some(sibling), ..self }
    }

    pub const fn where_offered(self) -> Self {
        Self { searched: Searched::WhereOffered, ..self }
    }

    pub const fn idle_when(self, sibling: &'static str, value: &'static str) -> Self {
        Self { idle_when: Some((sibling, value)), ..self }
    }

    /// For a key that acts only once a job is requeued.
    pub const fn after_a_requeue(self) -> Self {
        self.equal_because("too few jobs are requeued for it to show")
    }

    pub const fn equal_because(self, why_equal: &'static str) -> Self {
        Self { why_equal, ..self }
    }
}
