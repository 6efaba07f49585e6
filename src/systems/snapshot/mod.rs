//! Starts a run from `cluster.running`: it adopts the jobs that are under way, and keeps the room of the scenario's
//! own running workloads for them.

use crate::api::{
    Adoption, Context, Controller, ControllerEntry, ControllerSetup, Event, Interests, NodeOrder, Orders, PodEvent,
    PodOrder, Submission, System, Trial,
};
use crate::base::random::Key;
use crate::base::text::{counted, some_of};
use crate::cluster::{Past, World};
use crate::model::{Model, NodeId, ShapeId, SnapshotJob};
use rustc_hash::{FxHashMap, FxHashSet};

pub const SYSTEM: System = System { controller: ControllerEntry::implied(read), ..System::named("snapshot") };

struct Setup {
    /// The workloads that have places.
    heirs: FxHashSet<usize>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let Model { snapshot, residents, daemons, .. } = &*context.model;
    let heirs: FxHashSet<usize> = snapshot.places.iter().map(|place| place.workload).collect();
    let is_empty = heirs.is_empty() && snapshot.jobs.is_empty() && residents.is_empty() && daemons.is_empty();
    (!is_empty).then(|| Box::new(Setup { heirs }) as _)
}

impl ControllerSetup for Setup {
    fn name(&self) -> &'static str {
        SYSTEM.name
    }

    fn governs(&self, workload: usize) -> bool {
        self.heirs.contains(&workload)
    }

    fn interests(&self) -> Interests {
        Interests { pods: true, ..Interests::NONE }
    }

    fn start<'a>(&'a self, model: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>> {
        let mut places = FxHashMap::<_, Vec<NodeId>>::default();
        for place in model.snapshot.places.iter().rev() {
            places.entry((place.workload, place.set)).or_default().push(place.node);
        }
        (!places.is_empty() || !model.snapshot.jobs.is_empty()).then(|| Box::new(Starter { key, places }) as _)
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        if let Some(workload) = workload {
            let places = model.snapshot.places.iter().filter(|place| place.workload == workload).count();
            return vec![format!("It has {} running; its first pods take their places.", counted(places, "pod"))];
        }
        let is_pending = |job: &SnapshotJob| job.running.len() < model.classes[job.class as usize].pods as usize;
        let jobs = |wanted: &dyn Fn(&SnapshotJob) -> bool| -> Vec<&str> {
            model.snapshot.jobs.iter().filter(|job| wanted(job)).map(|job| &*job.name).collect()
        };
        let lists = [
            ("On every node that suits them", model.daemons.iter().map(|daemon| &*daemon.name).collect()),
            ("Running, and will end", jobs(&|job| job.remaining.is_some() && !is_pending(job))),
            ("Running, and may be evicted", jobs(&|job| job.remaining.is_none() && !is_pending(job))),
            ("Pending, ahead of new pods of their priority", jobs(&is_pending)),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        let present = model.residents.iter().filter(|pod| !model.nodes[pod.node as usize].spare);
        let fixed = present.filter(|pod| model.snapshot.preemptible(&pod.spec).is_none()).count();
        let fixed =
            (fixed > 0).then(|| format!("A fixed load, which nothing here disturbs: {}.", counted(fixed, "pod")));
        lists.map(|(about, names)| format!("{about}: {}.", some_of(&names, 8))).chain(fixed).collect()
    }
}

struct Starter {
    key: Key,
    /// By workload and set, the nodes that no pod has been sent to yet, the next one last.
    places: FxHashMap<(usize, u32), Vec<NodeId>>,
}

/// Each place, with the shape of the pod that it is kept for.
fn reservations(model: &Model) -> impl Iterator<Item = (NodeId, ShapeId)> {
    model.snapshot.places.iter().filter_map(|place| {
        let class = model.classes[model.classes_of(place.workload)].first()?;
        Some((place.node, class.sets.get(place.set as usize)?.shapes[0].steady))
    })
}

impl Controller for Starter {
    fn begin(&mut self, world: &World, orders: &mut Orders) {
        let model = world.model;
        for job in &model.snapshot.jobs {
            let drawn = job.remaining.as_ref().map(|remaining| remaining.draw(self.key.named(&job.name)));
            let submission = Submission {
                name: job.name.clone(),
                class: job.class,
                work: drawn.map(|work| work.min(job.time_left)),
                age: job.age,
                measured: false,
                adoption: (!job.is_gated).then(|| Adoption { running: job.running.clone() }),
            };
            orders.resume(submission, Past { admitted_for: job.time_run, ..Past::default() });
        }
        if model.run_in > 0 && !self.places.is_empty() {
            reservations(model).for_each(|(node, shape)| orders.give_node(node, NodeOrder::Reserve(shape)));
            orders.alarm(model.run_in);
        }
    }

    fn alarm(&mut self, trial: &mut Trial, orders: &mut Orders) {
        reservations(trial.world().model).for_each(|(node, shape)| orders.give_node(node, NodeOrder::Unreserve(shape)));
    }

    fn see(&mut self, event: Event, world: &World, orders: &mut Orders) {
        let Event::Pod(id, PodEvent::Created) = event else { return };
        let pod = &world.pods[id];
        let places = self.places.get_mut(&(world.jobs[pod.job].workload as usize, pod.set));
        if let Some(node) = places.and_then(Vec::pop) {
            orders.give_pod(world.pod_ref(id), PodOrder::Bind(node));
        }
    }
}
