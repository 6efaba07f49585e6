//! A NodePool's disruption budgets.

use crate::base::cron::Schedule;
use crate::base::text::quoted;
use crate::base::time::{DAY, NEVER, Time};
use crate::doc::Field;
use crate::doc::format::{Choice, GoDuration, Text};
use crate::model::Model;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Empty,
    Underutilized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Nodes(u32),
    Percent(u32),
}

pub struct Budget {
    pub size: Size,
    /// By [`Reason`].
    applies: [bool; 2],
    /// With a schedule, the stretches in which it is active, as times since [`Self::LEAD`] before time 0.
    stretches: Option<Vec<Range<Time>>>,
}

impl Budget {
    pub const DEFAULT: Self = Self { size: Size::Percent(10), applies: [true; 2], stretches: None };
    /// The calendar's weeks and dates both repeat after this long, so a run-in can be given its place in it.
    const LEAD: Time = 7 * 365 * DAY;

    pub fn read(field: &Field, model: &Model) -> Self {
        field.ignoring_others(&["nodes", "reasons", "schedule", "duration"]);
        let nodes = field.get("nodes").or(Text, "10%".into());
        let size = match nodes.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|&percent| percent <= 100).map(Size::Percent),
            None => nodes.parse().ok().map(Size::Nodes),
        };
        if size.is_none() {
            field
                .get("nodes")
                .invalid(format!("{} is no budget; write a number of nodes, or a share such as 20%", quoted(&nodes)));
        }
        let reasons: Vec<&str> = field
            .get("reasons")
            .items()
            .iter()
            .map(|item| item.need(Choice(&["Empty", "Underutilized", "Drifted"])))
            .collect();
        let applies = ["Empty", "Underutilized"].map(|reason| reasons.is_empty() || reasons.contains(&reason));
        Self { size: size.unwrap_or(Self::DEFAULT.size), applies, stretches: stretches(field, model) }
    }

    pub fn applies_to(&self, reason: Reason) -> bool {
        self.applies[reason as usize]
    }

    pub fn has_schedule(&self) -> bool {
        self.stretches.is_some()
    }

    /// Whether it is active at this time of a run's clock, and when that changes.
    pub fn standing(&self, now: Time, model: &Model) -> (bool, Time) {
        let Some(stretches) = &self.stretches else { return (true, NEVER) };
        let time = now.saturating_add(Self::LEAD).saturating_sub(model.run_in);
        match stretches.get(stretches.partition_point(|stretch| stretch.end <= time)) {
            Some(stretch) if stretch.start <= time => (true, now.saturating_add(stretch.end - time)),
            Some(stretch) => (false, now.saturating_add(stretch.start - time)),
            None => (false, NEVER),
        }
    }

    /// How many of so many nodes it lets go at once.
    pub fn allows(&self, nodes: u32) -> u32 {
        match self.size {
            Size::Nodes(count) => count,
            Size::Percent(percent) => (u64::from(nodes) * u64::from(percent)).div_ceil(100) as u32,
        }
    }
}

fn stretches(field: &Field, model: &Model) -> Option<Vec<Range<Time>>> {
    /// Hits from longer before time 0 are left out.
    const LOOKED_BACK: Time = 90 * DAY;
    let (text, duration) = (field.get("schedule").opt(Text), field.get("duration").opt(GoDuration));
    if text.is_some() != duration.is_some() {
        field.invalid("has only one of `schedule` and `duration`; write both, or neither");
    }
    let Some(Schedule::Calendar(calendar)) = Schedule::parse(&text?) else {
        field.get("schedule").invalid("is no cron schedule; write five fields, such as \"0 9 * * mon-fri\", or @daily");
        return None;
    };
    let (duration, mut stretches) = (duration?.max(0) as Time, Vec::<Range<Time>>::new());
    let end = Budget::LEAD.saturating_add(model.end().min(3650 * DAY)).saturating_add(1);
    for hit in calendar.times_between(Budget::LEAD - LOOKED_BACK, end) {
        match stretches.last_mut().filter(|last| last.end >= hit) {
            Some(last) => last.end = hit.saturating_add(duration),
            None => stretches.push(hit..hit.saturating_add(duration)),
        }
    }
    Some(stretches)
}
