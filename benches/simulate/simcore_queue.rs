//! The M/M/100 queue at 90% load in simcore, a general event simulator, with no cluster model.

use serde::Serialize;
use simcore::{Event, EventHandler, Simulation, SimulationContext};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

#[derive(Clone, Serialize)]
struct Arrival;

#[derive(Clone, Serialize)]
struct Departure;

struct Servers {
    context: SimulationContext,
    to_come: u64,
    idle: u32,
    line: VecDeque<f64>,
    waited: f64,
}

impl Servers {
    fn exponential(&self) -> f64 {
        -libm::log(1.0 - self.context.rand())
    }
}

impl EventHandler for Servers {
    fn on(&mut self, event: Event) {
        if event.data.is::<Departure>() {
            self.idle += 1;
        } else {
            self.line.push_back(event.time);
            self.to_come -= 1;
            if self.to_come > 0 {
                self.context.emit_self(Arrival, self.exponential() / 90.0);
            }
        }
        if self.idle > 0
            && let Some(since) = self.line.pop_front()
        {
            (self.idle, self.waited) = (self.idle - 1, self.waited + event.time - since);
            self.context.emit_self(Departure, self.exponential());
        }
    }
}

/// In mean service times.
pub fn mean_wait(jobs: u64) -> f64 {
    let mut simulation = Simulation::new(1);
    let context = simulation.create_context("servers");
    context.emit_self(Arrival, 0.0);
    let servers =
        Rc::new(RefCell::new(Servers { context, to_come: jobs, idle: 100, line: VecDeque::new(), waited: 0.0 }));
    simulation.add_handler("servers", servers.clone());
    simulation.step_until_no_events();
    servers.borrow().waited / jobs as f64
}
