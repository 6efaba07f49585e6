//! Wakes each service when it has news or its time has come.

use super::Services;
use super::books::{Shortage, Sums};
use super::running::Running;
use crate::api::{Controller, News, Orders, RunMetrics};
use crate::base::random::Key;
use crate::base::time::{NEVER, Time};
use crate::cluster::{JobId, World};
use crate::model::Model;
use std::collections::BTreeMap;

/// Only so many services get charts.
const MOST_CHARTED: usize = 4;

pub struct Dispatcher<'a> {
    services: &'a Services,
    running: Vec<Running<'a>>,
    /// The services to update when the instant settles.
    awake: Vec<usize>,
    /// By time, the services that may be due. Many share an instant, and each instant has an alarm.
    agenda: BTreeMap<Time, Vec<usize>>,
    /// By service, the time for which it was last put on the agenda.
    planned: Vec<Time>,
    /// How many services have unserved demand, and the time during which any has.
    short: usize,
    shortage: Shortage,
}

impl<'a> Dispatcher<'a> {
    pub fn new(services: &'a Services, model: &Model, key: Key) -> Self {
        let start = |(place, service)| Running::new(service, model, key, place < MOST_CHARTED);
        Self {
            services,
            running: services.all.iter().enumerate().map(start).collect(),
            awake: Vec::new(),
            agenda: BTreeMap::new(),
            planned: vec![NEVER; services.all.len()],
            short: 0,
            shortage: Shortage::default(),
        }
    }

    fn update(&mut self, place: usize, world: &World, orders: &mut Orders) {
        let running = &mut self.running[place];
        self.short -= usize::from(running.books.shortage.is_on());
        running.update(world, orders);
        self.short += usize::from(running.books.shortage.is_on());
        let due = running.due();
        if std::mem::replace(&mut self.planned[place], due) != due && due != NEVER {
            let first = || {
                orders.alarm(due);
                Vec::new()
            };
            self.agenda.entry(due).or_insert_with(first).push(place);
        }
    }
}

impl Controller for Dispatcher<'_> {
    fn hear(&mut self, job: JobId, news: News, world: &World, orders: &mut Orders) {
        let Some(place) = self.services.of_workload[world.jobs[job].workload as usize] else { return };
        let running = &mut self.running[place];
        match news {
            News::Submitted => running.fleet.welcome(job, world, orders),
            News::Ended => running.fleet.note_end(job, world.now),
            News::Gone => running.fleet.note_gone(job),
            _ => {}
        }
        if !std::mem::replace(&mut running.has_news, true) {
            self.awake.push(place);
        }
    }

    fn settle(&mut self, world: &World, orders: &mut Orders) {
        let due = self.agenda.first_entry().filter(|entry| *entry.key() <= world.now).map(|entry| entry.remove());
        let mut awake = std::mem::take(&mut self.awake);
        for place in awake.drain(..) {
            self.update(place, world, orders);
        }
        self.awake = awake;
        for place in due.unwrap_or_default() {
            if self.planned[place] <= world.now {
                self.update(place, world, orders);
            }
        }
        self.shortage.set(self.short > 0, world.now, world.model);
    }

    fn report(&mut self, world: &World, report: &mut RunMetrics) {
        let mut total = Sums::default();
        for running in &mut self.running {
            running.close(world);
            let (service, books) = (running.service, &mut running.books);
            books.write(service.demand.is_some(), world.model, &mut report.workloads[service.workload]);
            report.curves.extend(books.curves(&service.name, service.demand.is_some(), world.model));
            total.add(&books.sums);
        }
        let has_traffic = self.services.all.iter().any(|service| service.demand.is_some());
        total.write(has_traffic.then_some(&self.shortage), world.model, &mut report.cluster);
    }
}
