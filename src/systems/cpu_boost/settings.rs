//! The operators' own settings, whose defaults depend on their versions.

use super::Condition;
use crate::base::text::quoted;
use crate::base::time::{MINUTE, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{Duration, Flag, Quantity, Text};
use crate::model::PodSet;

pub const KEYS: &[&str] = &["boosts", "version", "removeLimits", "boostOnRestart", "checkInterval", "vpa"];

/// The first and the last release in which a fixed duration counts from scheduling. After the last, limits stay.
const FROM_SCHEDULING: [[u32; 3]; 2] = [[0, 16, 0], [0, 20, 0]];
const BOOST_ON_RESTART: [u32; 3] = [0, 21, 0];

pub struct Settings {
    pub remove_limits: bool,
    pub boost_on_restart: bool,
    /// What a `fixedDuration` counts from.
    pub clock: Condition,
    pub check_interval: Time,
    /// The VerticalPodAutoscaler's `--updater-interval`, and its `--max-allowed-cpu-boost` in thousandths of a core.
    pub updater_interval: Time,
    pub most_boosted_cpu: i64,
}

impl Settings {
    pub fn read(section: &Field) -> Self {
        let boost_on_restart = section.get("boostOnRestart").or(Flag, false);
        let text = section.get("version").or(Text, if boost_on_restart { "v0.21.0" } else { "v0.20.0" }.into());
        let version = version(&text).unwrap_or_else(|| {
            section.get("version").invalid(format!("{} is not a version; write one such as v0.21.0", quoted(&text)));
            BOOST_ON_RESTART
        });
        if boost_on_restart && version < BOOST_ON_RESTART {
            section.get("boostOnRestart").invalid("needs version v0.21.0 or later");
        }
        let ([first, last], vpa) = (FROM_SCHEDULING, section.get("vpa"));
        vpa.only(&["updaterInterval", "maxAllowedCpuBoost"]);
        Self {
            remove_limits: section.get("removeLimits").or(Flag, version <= last),
            boost_on_restart,
            clock: if (first..=last).contains(&version) { Condition::Scheduled } else { Condition::Created },
            check_interval: section.get("checkInterval").or(Duration, 5 * SECOND),
            updater_interval: vpa.get("updaterInterval").or(Duration, MINUTE),
            most_boosted_cpu: vpa
                .get("maxAllowedCpuBoost")
                .opt(Quantity)
                .map(|most| most.milli())
                .filter(|&most| most > 0)
                .unwrap_or(i64::MAX),
        }
    }

    /// Whether a limit is removed decides how fast a boot is, and the default has changed.
    pub fn warn_of_assumed_version(&self, set: &PodSet, section: &Field) {
        let loses_limit = set.spec.cpu_limit().is_some() && set.created_spec().cpu_limit().is_none();
        if loses_limit && !section.get("version").exists() && !section.get("removeLimits").exists() {
            let message = "is not given, so CPU limits are removed during a boost, as up to v0.20.0; later versions \
                keep them, so write the version that you run";
            section.get("version").warn("assumed", message);
        }
    }
}

fn version(text: &str) -> Option<[u32; 3]> {
    let numbers: Vec<u32> =
        text.trim_start_matches('v').split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    match numbers[..] {
        [major, minor] => Some([major, minor, 0]),
        [major, minor, patch] => Some([major, minor, patch]),
        _ => None,
    }
}
