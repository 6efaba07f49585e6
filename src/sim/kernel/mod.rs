//! The state that every part of a run acts on. Each change to a job or a pod goes through here, so that the books, the
//! trace, the controllers and the schedulers all learn of it.

mod job_status;
mod pod_status;
mod quotas;

use super::agenda::Agenda;
use super::books::Books;
use super::controllers::Controllers;
use super::records::Recorder;
use super::scheduling::Scheduling;
use super::trace::Tracer;
use super::{Simulation, Watch};
use crate::api::{Event, News};
use crate::base::random::Key;
use crate::base::time::NEVER;
use crate::cluster::{Job, JobId, NONE, Nodes, World};
use crate::model::Model;
use quotas::Quotas;

pub struct Kernel<'s, 'w> {
    pub model: &'s Model,
    pub world: World<'s>,
    pub agenda: Agenda,
    pub controllers: Controllers<'s>,
    pub scheduling: Scheduling<'s>,
    pub books: Books,
    pub tracer: Option<Tracer<'w>>,
    recorder: Option<Recorder<'w>>,
    quotas: Option<Box<Quotas>>,
    /// Whether there is a tracer or a recorder.
    is_watched: bool,
    /// Whether those, or any controller, see the events of pods.
    shows_pods: bool,
    /// By class, a job that has just been made.
    newborn: Vec<Job>,
    /// The jobs whose controllers have yet to hear that their pods have changed.
    changed: Vec<JobId>,
    /// Ended jobs, whose ids are freed once no order can name them.
    ended: Vec<JobId>,
}

impl<'s, 'w> Kernel<'s, 'w> {
    pub fn new(simulation: &'s Simulation, key: Key, watch: Watch<'w>) -> Self {
        let model = &simulation.model;
        let controllers = Controllers::new(&simulation.controllers, model, key, watch.on_event.is_some());
        let (books, is_watched) = (Books::new(model, key), watch.on_event.is_some() || watch.on_job.is_some());
        let newborn = (0..).zip(&model.classes).map(|(id, class)| Job {
            due: NEVER,
            workload: class.workload as u32,
            class: id,
            ledger: books.ledger_of[id as usize],
            first_pod: NONE,
            wanted: class.pods,
            watched: controllers.watch_jobs(class.workload),
            ..Job::default()
        });
        Self {
            newborn: newborn.collect(),
            shows_pods: is_watched || controllers.see_pods(),
            model,
            world: World::new(Nodes::new(model, simulation.tells_devices_apart()), key),
            agenda: Agenda::until(model.end()),
            controllers,
            scheduling: Scheduling::new(simulation, key),
            books,
            is_watched,
            tracer: watch.on_event.map(Tracer::new),
            recorder: watch.on_job.map(Recorder::new),
            quotas: Quotas::new(model),
            changed: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// Books an event, and shows it.
    #[inline(always)]
    pub fn emit(&mut self, event: Event) {
        self.books.see(&event, &self.world);
        self.show(event);
    }

    /// Shows an event to whoever looks on. It is always inlined, so that each caller keeps only the test that its own
    /// kind of event needs.
    #[inline(always)]
    pub fn show(&mut self, event: Event) {
        let is_seen = match event {
            Event::Job(..) => self.is_watched,
            Event::Pod(..) => self.shows_pods,
            Event::Node(..) => true,
        };
        if is_seen {
            // With a copy, the event is put together only in this branch.
            self.show_viewers(&{ event });
        }
    }

    #[cold]
    #[inline(never)]
    fn show_viewers(&mut self, &event: &Event) {
        self.controllers.show(event, &self.world);
        if self.is_watched {
            self.tracer.iter_mut().for_each(|tracer| tracer.see(event, &self.world));
            self.recorder.iter_mut().for_each(|recorder| recorder.see(event, &self.world));
        }
    }

    /// Tells a job's own controllers.
    #[inline(always)]
    pub fn tell(&mut self, job: JobId, news: News) {
        self.controllers.tell(job, news, &self.world);
    }
}
