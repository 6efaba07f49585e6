use super::{EVICTIONS, INTERRUPTIONS};
use crate::stats::Metric;
use crate::systems::cloud_story::{Cloud, check_a_random_cloud, deployment, pool};
use proptest::prelude::*;

fn job(life: &str) -> Cloud {
    Cloud::new(&pool("a", 8, 1.0), "null", &deployment("job", 1, 6, "", life)).set("a.spot", "{every: 25m, notice: 2m}")
}

#[test]
fn a_node_is_drained_at_its_notice_and_work_since_the_checkpoint_is_lost() {
    let cloud = job("runtime: 30m, checkpoint: {every: 10m}");
    assert_eq!(cloud.nodes(), "120 +a-0, 1620 -a-0, 1740 +a-1, 1740 -a-0, 2940 -a-1");
    let values = cloud.outcome().cluster;
    assert_eq!([Metric::TurnaroundMean, INTERRUPTIONS, EVICTIONS].map(|metric| values[metric]), [2340.0, 1.0, 1.0]);
}

#[test]
fn a_job_that_outlasts_every_node_never_ends_and_is_named() {
    assert_eq!(job("runtime: 30m").outcome().cluster[Metric::JobsCompleted], 0.0);
    assert!(job("runtime: 30m").remarks().contains("start over again and again"));
    assert_eq!(job("runtime: 20m").remarks(), "");
}

#[test]
fn a_pool_that_does_not_autoscale_gets_a_new_node_for_each_that_it_loses() {
    let pools = "a: {count: 1, allocatable: {cpu: 8}, spot: {every: 3h, notice: 30s, replace: 10m}}";
    assert_eq!(
        Cloud::new(pools, "null", &deployment("web", 1, 6, "", "")).nodes(),
        "10800 -a-0, 10830 -a-0, 11430 +a-0"
    );
}

#[test]
fn exponential_lives_give_the_poisson_count() {
    let pools =
        "a: {count: 500, allocatable: {cpu: 8}, spot: {every: {exponential: {mean: 1h}}, notice: 0s, replace: 0s}}";
    let count = Cloud::new(pools, "null", &deployment("web", 1, 6, "", "")).outcome().cluster[INTERRUPTIONS];
    assert!((count - 2000.0).abs() < 4.0 * 2000_f64.sqrt(), "{count}");
}

proptest! {
    #![proptest_config(crate::base::seeded(24))]

    #[test]
    fn the_simple_autoscaler_sees_every_job_through(seed: u64) {
        check_a_random_cloud(serde_json::Value::Null, seed);
    }
}
