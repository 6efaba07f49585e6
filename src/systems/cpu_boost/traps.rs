//! Boosts that will not do what their authors hope.

use super::Boost;
use crate::base::text::span;
use crate::base::time;
use crate::doc::Field;
use crate::model::Life;
use crate::policy::starts::{preparation, pull, share_beyond};

/// A boost helps only a boot that is CPU work on several cores, and only while the boost lasts.
pub fn warn_of_idle_boost(boost: &Boost, life: &Life, workload: &Field) {
    let Some(stage) = &life.boot else { return };
    let boot = workload.at("startup.boot");
    if stage.cpu_time.is_none() {
        boot.warn("trap", "is a fixed wait, which no boost can shorten; give its CPU work as `cpuTime`");
    } else if !boot.get("parallelism").exists() {
        let message = "is not given, so the boot is taken to use one core at most, and that guess decides what the \
             boost gains; start the pod once with no CPU limit, and write the most cores that it uses";
        boot.get("parallelism").warn("assumed", message);
    }
    let Some(duration) = boost.duration else { return };
    if share_beyond(duration, |key| pull(life, key).saturating_add(preparation(life, key))) >= 0.5 {
        let message = format!(
            "the boost's fixedDuration of {} counts from binding, and on a node without the image it has mostly run \
             out before the boot begins; raise it, or end the boost by a podCondition",
            span(time::seconds(duration))
        );
        workload.get("startup").warn("trap", message);
    }
}
