//! Boosts that will not do what their authors hope.

use super::{Boost, Condition};
use crate::base::text::span;
use crate::base::time::{self, SECOND, Time};
use crate::doc::Field;
use crate::model::{Life, PodSet};
use crate::policy::starts::{boot, preparation, pull, share_beyond};

/// An autoscaler first counts a pod when it has been Ready for about this long.
const FIRST_COUNTED: Time = 15 * SECOND;
/// By default it does nothing while it sees this share of the utilization that it aims at.
const WITHIN_TOLERANCE: f64 = 0.9;

pub fn warn(boost: &Boost, set: &PodSet, life: &Life, workload: &Field) {
    warn_of_idle_boost(boost, life, workload);
    if life.replicated().is_some_and(|service| service.scales_by_utilization) {
        warn_of_dilution(boost, set, life, workload);
    }
}

/// A HorizontalPodAutoscaler divides a pod's use by the request that the pod has now.
fn warn_of_dilution(boost: &Boost, set: &PodSet, life: &Life, workload: &Field) {
    let created = set.created_spec();
    let outlasts_ready = match (boost.until, boost.timer) {
        (Some(_), _) => false,
        (None, None) => true,
        (None, Some(timer)) if timer.from == Condition::Ready => timer.duration + timer.check_interval > FIRST_COUNTED,
        (None, Some(timer)) => {
            let booting = |key| if created.probes().gate_ready() { boot(life, &created, key) } else { 0 };
            let counted = |key| preparation(life, key).saturating_add(booting(key)).saturating_add(FIRST_COUNTED);
            share_beyond(timer.duration, counted) < 0.5
        }
    };
    let [own, raised] = [&set.spec, &created].map(|spec| spec.request("cpu") as f64);
    if outlasts_ready && own < WITHIN_TOLERANCE * raised {
        let message = format!(
            "keeps its boost after it is Ready, when its HorizontalPodAutoscaler sees only {:.0}% of its utilization: \
             the boost hides an overload, and can scale the service down after a rollout; end the boost at Ready, or \
             give the autoscaler an AverageValue target",
            100.0 * own / raised
        );
        workload.warn("trap", message);
    }
}

/// A boost helps only a boot that is CPU work on several cores, and only while the boost lasts.
fn warn_of_idle_boost(boost: &Boost, life: &Life, workload: &Field) {
    let Some(stage) = &life.boot else { return };
    let boot = workload.at("startup.boot");
    if stage.cpu_time.is_none() {
        boot.warn("trap", "is a fixed wait, which no boost can shorten; give its CPU work as `cpuTime`");
    } else if !boot.get("parallelism").exists() {
        let message = "is not given, so the boot is taken to use one core at most, and that guess decides what the \
             boost gains; start the pod once with no CPU limit, and write the most cores that it uses";
        boot.get("parallelism").warn("assumed", message);
    }
    let Some(duration) = boost.timer.filter(|timer| timer.from != Condition::Ready).map(|timer| timer.duration) else {
        return;
    };
    if share_beyond(duration, |key| pull(life, key).saturating_add(preparation(life, key))) >= 0.5 {
        let message = format!(
            "the boost's fixedDuration of {} counts from before the pull, and on a node without the image it has mostly run \
             out before the boot begins; raise it, or end the boost by a podCondition",
            span(time::seconds(duration))
        );
        workload.get("startup").warn("trap", message);
    }
}
