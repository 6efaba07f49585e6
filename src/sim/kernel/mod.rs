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
use crate::cluster::{JobId, Nodes, World};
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
    /// The jobs whose controllers have yet to hear that their pods have changed.
    changed: Vec<JobId>,
    /// Ended jobs, whose ids are freed once no order can name them.
    ended: Vec<JobId>,
}

impl<'s, 'w> Kernel<'s, 'w> {
    pub fn new(simulation: &'s Simulation, key: Key, watch: Watch<'w>) -> Self {
        let model = &simulation.model;
        Self {
            model,
            world: World::new(Nodes::new(model, simulation.tells_devices_apart()), key),
            agenda: Agenda::until(model.end()),
            controllers: Controllers::new(&simulation.controllers, model, key, watch.on_event.is_some()),
            scheduling: Scheduling::new(simulation, key),
            books: Books::new(model, key),
            is_watched: watch.on_event.is_some() || watch.on_job.is_some(),
            tracer: watch.on_event.map(Tracer::new),
            recorder: watch.on_job.map(Recorder::new),
            quotas: Quotas::new(model),
            changed: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// It is always inlined, so that each caller keeps only the part that its own kind of event needs. The event is
    /// passed on by reference, as copies of it would cost more than all the rest.
    #[inline(always)]
    pub fn emit(&mut self, event: Event) {
        let is_viewed = self.controllers.may_view(&event);
        self.books.see(&event, &self.world);
        if is_viewed {
            self.controllers.show(&event, &self.world);
        }
        if self.is_watched {
            self.show_watchers(&event);
        }
    }

    #[cold]
    #[inline(never)]
    fn show_watchers(&mut self, &event: &Event) {
        self.tracer.iter_mut().for_each(|tracer| tracer.see(event, &self.world));
        self.recorder.iter_mut().for_each(|recorder| recorder.see(event, &self.world));
    }

    /// Tells a job's own controllers.
    #[inline(always)]
    pub fn tell(&mut self, job: JobId, news: News) {
        self.controllers.tell(job, news, &self.world);
    }
}
