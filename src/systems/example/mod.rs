//! A small system that shows how to add one. Only the tests compile it.
//!
//! It shrinks each job that has run for a while to one pod:
//!
//! ```yaml
//! controllers:
//!   example: {after: 1h}
//! ```

use crate::api::{
    Context, Controller, ControllerEntry, ControllerSetup, Interests, JobRole, News, Order, Orders, RunMetrics, System,
};
use crate::base::random::Key;
use crate::base::time::{HOUR, Time};
use crate::cluster::{JobId, World};
use crate::doc::format::Duration;
use crate::model::Model;
use crate::stats::{Better, Metric, Spec, Unit};

const SHRUNK: Metric = Metric::new(&Spec::new("jobs_shrunk", "jobs shrunk", Unit::Number, Better::Neither));

/// The registry has one line that names this folder. All else follows from what is declared here.
pub const SYSTEM: System =
    System { controller: ControllerEntry::with_section(read), metrics: &[SHRUNK], ..System::named("example") };

/// The settings, which all replications share.
struct Settings {
    after: Time,
}

/// Reading a key is all that it takes for `--set`, `--sweep`, `tune` and the schema to know of it.
fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let section = context.section("example", false, &["after"])?;
    let after = section.get("after").or(Duration, HOUR);
    if after > context.model.horizon {
        section.get("after").warn("trap", "is longer than the horizon, so no job shrinks");
    }
    Some(Box::new(Settings { after }))
}

impl ControllerSetup for Settings {
    fn name(&self) -> &'static str {
        SYSTEM.name
    }

    fn governs(&self, _workload: usize) -> bool {
        true
    }

    fn interests(&self) -> Interests {
        Interests { jobs: JobRole::Watcher, ..Interests::NONE }
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(Shrinker { settings: self, shrunk: 0 }))
    }
}

/// The state of one replication.
struct Shrinker<'a> {
    settings: &'a Settings,
    shrunk: u32,
}

impl Controller for Shrinker<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        match news {
            News::Deployed | News::Adopted => orders.give(job, Order::Wake(world.after(self.settings.after))),
            News::Timer if world.jobs[job].phase.is_dispatched() => {
                self.shrunk += 1;
                orders.give(job, Order::Resize { set: 0, count: 1 });
            }
            _ => {}
        }
    }

    fn report(&mut self, _: &World, report: &mut RunMetrics) {
        report.cluster[SHRUNK] = self.shrunk.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Scenario;
    use crate::sim::Watch;

    #[test]
    fn a_job_holds_all_its_gpus_until_it_is_shrunk() {
        let scenario = "{horizon: 10h, controllers: {example: {after: 2h}},
            cluster: {pools: {all: {count: 1, allocatable: {nvidia.com/gpu: 4}}}},
            workloads: {job: {runtime: 5h, pods: {count: 4, requests: {nvidia.com/gpu: 1}}}}}";
        let simulation = Scenario::parse(scenario).unwrap().build().unwrap().simulation;
        let values = simulation.run(Key::default(), Watch::default()).unwrap().cluster;
        assert_eq!(
            [SHRUNK, Metric::UsefulGpuHours, Metric::TurnaroundMean].map(|metric| values[metric]),
            [1.0, 4.0 * 2.0 + 3.0, 5.0 * 3600.0]
        );
    }
}
