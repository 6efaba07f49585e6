//! The one list of every metric that can be named: in a flag, as a scenario's `goal`, or in a stored result.

use crate::base::text::suggest;
use crate::stats::Metric;
use crate::systems;

/// The common metrics, and then those that are listed only where they are defined.
pub fn metrics() -> impl Iterator<Item = Metric> {
    let of_systems = || systems::ALL.iter().flat_map(|system| system.metrics);
    let others = Metric::OCCASIONAL.iter().filter(move |metric| !of_systems().any(|listed| listed == *metric));
    Metric::COMMON.iter().chain(of_systems()).chain(others).copied()
}

/// The error offers the nearest names.
pub fn metric_named(name: &str) -> Result<Metric, String> {
    let unknown = || format!("`{name}` is not a metric; {}", suggest(name, metrics().map(Metric::name)));
    metrics().find(|metric| metric.name() == name).ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_metrics_share_a_name() {
        let names: std::collections::BTreeSet<_> = metrics().map(Metric::name).collect();
        assert_eq!(names.len(), metrics().count());
    }
}
