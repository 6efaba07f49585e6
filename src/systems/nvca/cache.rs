//! The model cache: filled once for a function, and deleted when no instance has used it for a while.

use super::config::{Config, Span};
use crate::base::dist::Dist;
use crate::base::random::Key;
use crate::base::time::{Time, next_tick};
use crate::doc::Field;
use crate::read::{dist, optional_dist};

/// How long each step takes.
pub struct Caching {
    fill: Dist,
    detach: Dist,
    bind: Dist,
}

impl Caching {
    pub fn read(field: &Field) -> Self {
        field.only(&["fill", "detach", "bind"]);
        let [detach, bind] = ["detach", "bind"].map(|key| optional_dist(&field.get(key)).unwrap_or_default());
        Self { fill: dist(&field.get("fill")), detach, bind }
    }
}

#[derive(Clone, Default)]
pub struct Cache {
    /// When the last attempt to fill it ends, and whether that succeeds.
    ready_at: Time,
    usable: bool,
    users: u32,
    last_used: Time,
}

impl Cache {
    /// When an instance that is taken now can start, and whether it starts from the cache.
    pub fn acquire(
        &mut self,
        caching: &Caching,
        config: &Config,
        now: Time,
        key: Key,
        sweep_phase: Time,
    ) -> (Time, bool) {
        let swept =
            next_tick(sweep_phase, config[Span::CacheCleanup], self.last_used.saturating_add(config[Span::CacheIdle]));
        if self.ready_at <= now && (!self.usable || (self.users == 0 && swept <= now)) {
            (self.ready_at, self.usable) = (now, true);
            for (step, limit) in [
                (&caching.fill, Span::CacheFill),
                (&caching.detach, Span::CacheDetach),
                (&caching.bind, Span::CacheBind),
            ] {
                let time = if self.usable { step.draw(key.named("cache").with(limit as u64)) } else { 0 };
                self.ready_at = self.ready_at.saturating_add(time.min(config[limit]));
                self.usable &= time <= config[limit];
            }
        }
        self.users += 1;
        (self.ready_at.max(now), self.usable)
    }

    pub fn release(&mut self, now: Time) {
        (self.users, self.last_used) = (self.users - 1, now);
    }
}
