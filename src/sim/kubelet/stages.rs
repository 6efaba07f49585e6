//! The draws of a pod's start: how long each stage takes, whether it hangs or fails, and when its probes tick.

use crate::base::random::Key;
use crate::base::time::{self, NEVER, Time, next_tick};
use crate::cluster::{Pod, PodId, Step, World};
use crate::model::{Life, Model, Per, PodSet, Probe, Probes, Stage};

/// Whether a workload's pods are up the instant that they are bound, so that their start need not be simulated.
///
/// Every field is named here, so a new one does not compile until somebody has said whether it bears on a start.
pub fn starts_at_once(model: &Model, workload: usize) -> bool {
    let Life {
        pull,
        mount,
        init,
        boot,
        warm_boot,
        crashes,
        // These matter only beside a stage or a crash.
        image_bytes: _,
        image_changes: _,
        exit_code: _,
        // The short way heeds these too, or they bear only on what comes before or after a start.
        arrivals: _,
        runtime: _,
        teardown: _,
        checkpoint: _,
        cpu_use: _,
        memory_use: _,
        recreates_objects: _,
        serving: _,
        autoscaled_groups: _,
    } = &model.lives[workload];
    let is_plain = |set: &PodSet| {
        let PodSet {
            starts_after,
            shapes,
            name: _,
            count: _,
            spec: _,
            annotations: _,
            owner: _,
            fixed_names: _,
            management: _,
            gang: _,
            grouping: _,
            clique: _,
            routes: _,
            created_with: _,
            restarted_with: _,
            undeclared: _,
        } = set;
        let probes = |shape| model.shape(shape).probes;
        starts_after.is_empty()
            && shapes.iter().all(|shapes| [Probes::IDEAL, Probes::default()].contains(&probes(shapes.created)))
    };
    let mut sets = model.classes[model.classes_of(workload)].iter().flat_map(|class| &class.sets);
    [pull, mount, init, boot, warm_boot].iter().all(|stage| stage.is_none()) && crashes.is_none() && sets.all(is_plain)
}

/// One try at a stage.
pub struct Try<'s> {
    pub stage: &'s Stage,
    pub key: Key,
}

impl Try<'_> {
    #[inline]
    pub fn hangs(&self) -> bool {
        self.stage.hang > 0.0 && self.key.named("hang").unit() < self.stage.hang
    }

    #[inline]
    pub fn fails(&self) -> bool {
        self.stage.fail > 0.0 && self.key.named("fail").unit() < self.stage.fail
    }

    #[inline(always)]
    pub fn time(&self) -> Time {
        if self.hangs() { NEVER } else { self.stage.time.draw(self.key) }
    }

    /// In core-seconds.
    #[inline]
    pub fn cpu_work(&self) -> f64 {
        self.stage.cpu_time.as_ref().map_or(0.0, |work| time::seconds(work.draw(self.key.named("cpu"))))
    }
}

/// The pod's present or next try at the stage of a step, if its workload has that stage.
#[inline(always)]
pub fn try_at<'s>(world: &World<'s>, id: PodId, step: Step) -> Option<Try<'s>> {
    let pod = &world.pods[id];
    let (job, life) = (&world.jobs[pod.job], world.life(pod.job));
    // Each stage has a number of its own in the key, which must never change.
    let (stage, number) = match step {
        Step::Pulling => (&life.pull, 2),
        Step::Mounting => (&life.mount, 4),
        Step::Initializing => (&life.init, 6),
        _ if pod.warm && life.warm_boot.is_some() => (&life.warm_boot, 9),
        _ => (&life.boot, 9),
    };
    let stage = stage.as_ref().filter(|_| !pod.assists || step == Step::Pulling)?;
    let key = match stage.per {
        Per::Pod => pod.key.with(u64::from(pod.restarts) << 16 | u64::from(pod.failures) << 8 | number),
        Per::Attempt => job.key.named("attempt").with(u64::from(job.attempt) << 8 | number),
        Per::Job => job.key.named("job").with(number),
    };
    Some(Try { stage, key })
}

/// The first tick of one of a pod's probes at or after `time`. Each probe has a random phase, drawn under `name`.
pub fn probe_tick(pod: &Pod, probe: &Probe, name: &str, time: Time) -> Time {
    let phase = pod.key.named(name).with(pod.restarts.into()).below(probe.period.max(1));
    next_tick(pod.started + probe.delay + phase, probe.period, time)
}
