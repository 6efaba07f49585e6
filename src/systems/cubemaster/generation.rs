//! Which generation of CubeMaster a configuration is for.

use crate::doc::Field;

pub const BEHAVIORS: &[&str] = &["overcommit", "early", "late"];

/// Each generation with the keys that tell it, the newest first, as a file may keep the keys of earlier ones.
const SIGNS: [(&str, &[&str]); 3] = [
    ("late", &["cubelet_conf.app_snapshot_timeout_insec", "common.artifact_download_ttl"]),
    (
        "overcommit",
        &["scheduler.overcommit_ratio", "scheduler.overcommit_ratio_conf", "scheduler.ignore_redis_allocation"],
    ),
    ("early", &["redis_read", "redis_write"]),
];

/// The generation that the keys of `config` show. If they show none it is `overcommit`, and a warning says so.
pub fn of_config(config: &Field) -> &'static str {
    let config = config.unlisted();
    let shown = SIGNS.iter().find(|(_, keys)| keys.iter().any(|key| config.at(key).exists()));
    shown.map_or_else(
        || {
            let message = "does not show which generation of CubeMaster runs it, so `behavior: overcommit` is assumed, \
                 in which a node sells its CPU 3 times and its memory twice; `early` and `late` sell each once";
            config.get("scheduler").warn("assumed", message);
            BEHAVIORS[0]
        },
        |(behavior, _)| behavior,
    )
}
