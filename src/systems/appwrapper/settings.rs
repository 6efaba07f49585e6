//! The operator's fault tolerance, and an AppWrapper's annotations over it.

use crate::base::text::{near_miss, nearest, quoted};
use crate::base::time::{self, DAY, LONGEST, MINUTE, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{COUNT, GoNanos, INT32, Int, Text};

macro_rules! annotations {
    ($($name:literal),* $(,)?) => { [$(concat!("workload.codeflare.dev.appwrapper/", $name)),*] };
}

const ANNOTATIONS: [&str; 10] = annotations![
    "admissionGracePeriodDuration",
    "warmupGracePeriodDuration",
    "failureGracePeriodDuration",
    "retryPausePeriodDuration",
    "forcefulDeletionGracePeriodDuration",
    "deletionOnFailureGracePeriodDuration",
    "retryLimit",
    "terminalExitCodes",
    "retryableExitCodes",
    "successTTLDuration",
];

#[derive(Clone, Default)]
pub struct Settings {
    pub admission_grace: Time,
    pub warmup_grace: Time,
    pub failure_grace: Time,
    pub pause: Time,
    pub force_after: Time,
    /// How long a failed job keeps its pods.
    pub linger: Time,
    pub retry_limit: u32,
    ceiling: Time,
    terminal_codes: Vec<i64>,
    retryable_codes: Vec<i64>,
}

impl Settings {
    pub fn of_operator(field: &Field) -> Self {
        field.ignoring_others(&[
            "admissionGracePeriod",
            "warmupGracePeriod",
            "failureGracePeriod",
            "resetPause",
            "retryLimit",
            "deletionGracePeriod",
            "gracePeriodCeiling",
            "successTTLCeiling",
        ]);
        let ceiling = nanos(&field.get("gracePeriodCeiling"), DAY);
        let span = |key, default: Time| {
            let span = nanos(&field.get(key), default);
            if span > ceiling {
                let (span, ceiling) = (time::format(span), time::format(ceiling));
                field.get(key).invalid(format!(
                    "is {span}, above the gracePeriodCeiling of {ceiling}, so the operator does not start"
                ));
            }
            span
        };
        let (admission_grace, warmup_grace) =
            (span("admissionGracePeriod", MINUTE), span("warmupGracePeriod", 5 * MINUTE));
        if admission_grace > warmup_grace {
            let admission = time::format(admission_grace);
            field
                .get("warmupGracePeriod")
                .invalid(format!("is below the admissionGracePeriod of {admission}, so the operator does not start"));
        }
        Self {
            admission_grace,
            warmup_grace,
            failure_grace: span("failureGracePeriod", MINUTE),
            pause: span("resetPause", 90 * SECOND),
            force_after: span("deletionGracePeriod", 10 * MINUTE),
            retry_limit: field.get("retryLimit").or(COUNT, 3) as u32,
            ceiling,
            ..Self::default()
        }
    }

    pub fn annotated(&self, object: &Field) -> Self {
        let all = object.at("metadata.annotations");
        let is_meant = |key: &str| {
            key.contains("codeflare") || key.contains("appwrapper") || near_miss(key, ANNOTATIONS).is_some()
        };
        for (key, field) in all.other_keys(|key| ANNOTATIONS.contains(&key) || !is_meant(key)) {
            let hint =
                nearest(key, ANNOTATIONS, 1).pop().map_or(String::new(), |near| format!("; did you mean {near}?"));
            field.warn("unknown-key", format!("is no annotation that the controller knows, and has no effect{hint}"));
        }
        let [admission, warmup, failure, pause, force, linger, limit, terminal, retryable, _] =
            ANNOTATIONS.map(|key| all.get(key));
        let span = |field: Field, default: Time| {
            let nanos = if is_read(&field, |text| time::parse_go(text).is_ok()) {
                field.or(GoNanos, default as i64)
            } else {
                default as i64
            };
            if nanos > self.ceiling as i64 {
                field.warn(
                    "trap",
                    format!("is cut to the operator's gracePeriodCeiling, {}", time::format(self.ceiling)),
                );
            }
            nanos.clamp(0, self.ceiling as i64) as Time
        };
        let own_limit =
            is_read(&limit, |text| text.parse::<i32>().is_ok()).then(|| limit.or(INT32, self.retry_limit.into()));
        Self {
            admission_grace: span(admission, self.admission_grace),
            warmup_grace: span(warmup, self.warmup_grace),
            failure_grace: span(failure, self.failure_grace),
            pause: span(pause, self.pause),
            force_after: span(force, self.force_after),
            linger: span(linger, 0),
            retry_limit: own_limit.map_or(self.retry_limit, |limit| limit.max(0) as u32),
            ceiling: self.ceiling,
            terminal_codes: codes(&terminal),
            retryable_codes: codes(&retryable),
        }
    }

    pub fn is_terminal(&self, code: i64) -> bool {
        let is_retryable = self.retryable_codes.is_empty() || self.retryable_codes.contains(&code);
        code != 0 && (self.terminal_codes.contains(&code) || !is_retryable)
    }
}

/// The operator's own durations are plain numbers.
fn nanos(field: &Field, default: Time) -> Time {
    let spelled =
        field.node().filter(|node| node.number().is_none()).and_then(|node| time::parse_go(node.text()?).ok());
    if let Some(nanos) = spelled {
        field.invalid(format!("must be a number of nanoseconds, or the operator does not load; write {nanos}"));
        return default;
    }
    let nanos = field.or(Int(-(LONGEST as i64), LONGEST as i64), default as i64).max(0) as Time;
    if (1..SECOND / 10).contains(&nanos) {
        field.warn("trap", format!("is read as nanoseconds, so it is {}", time::format(nanos)));
    }
    nanos
}

/// The controller passes over a value that does not parse.
fn is_read(field: &Field, parses: impl Fn(&str) -> bool) -> bool {
    let text = field.node().and_then(|node| node.text()).filter(|text| !parses(text));
    if let Some(text) = text {
        field.warn(
            "trap",
            format!("{} does not parse, so the default applies; durations look like 90s or 1h30m", quoted(text)),
        );
    }
    text.is_none()
}

fn codes(field: &Field) -> Vec<i64> {
    let text = field.opt(Text).unwrap_or_default();
    let codes: Vec<i64> = text.split(',').filter_map(|code| code.parse().ok()).collect();
    if !text.is_empty() && codes.len() < text.split(',').count() {
        field.warn("trap", "has entries that are dropped; write numbers and commas with no spaces, such as 1,137");
    }
    codes
}
