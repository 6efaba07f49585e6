//! Draws pod starts without simulating, to see how they fare against a deadline.

use crate::base::random::Key;
use crate::base::time::{self, Time};
use crate::model::{Life, PodSpec, Stage};

/// How many starts are drawn.
const STARTS: u64 = 100;

/// The share of the starts that outlast a deadline.
pub fn share_beyond(deadline: Time, start: impl Fn(Key) -> Time) -> f64 {
    (0..STARTS).filter(|&number| start(Key::default().with(number)) > deadline).count() as f64 / STARTS as f64
}

fn draw(stage: &Option<Stage>, key: Key) -> Time {
    stage.as_ref().map_or(0, |stage| stage.time.draw(key))
}

pub fn pull(life: &Life, key: Key) -> Time {
    draw(&life.pull, key.named("pull"))
}

/// From binding until the containers start, on a node that has the image.
pub fn preparation(life: &Life, key: Key) -> Time {
    draw(&life.mount, key.named("mount")).saturating_add(draw(&life.init, key.named("init")))
}

/// On a node with CPU to spare, and warm if it ever can be.
pub fn boot(life: &Life, pod: &PodSpec, key: Key) -> Time {
    let Some(stage) = life.warm_boot.as_ref().or(life.boot.as_ref()) else { return 0 };
    let cores = pod.cpu_limit().map_or(f64::INFINITY, |limit| limit as f64 / 1000.0);
    let work = stage.cpu_time.as_ref().map_or(0.0, |work| time::seconds(work.draw(key.named("work"))));
    stage.time.draw(key.named("boot")).saturating_add(time::from_seconds(work / cores.min(stage.parallelism)))
}
