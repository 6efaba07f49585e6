//! One boosted pod on an idle node, against arithmetic.

use crate::base::random::Key;
use crate::input::{Built, Scenario};
use crate::sim::Watch;
use crate::stats::Metric;

const UNTIL_READY: &str = "{podCondition: {type: Ready, status: 'True'}}";

fn startup_boost(action: &str, duration: &str) -> String {
    let policy = format!("{{containerPolicies: [{{containerName: app, {action}}}]}}");
    format!("{{kind: StartupCPUBoost, spec: {{resourcePolicy: {policy}, durationPolicy: {duration}}}}}")
}

/// The pod asks for half a core, and has a limit of one. Its boot is `work` core-seconds on up to `cores`.
fn build(boost: &str, work: u64, cores: u64) -> Built {
    let pod = "{name: app, readinessProbe: {periodSeconds: 1}, resources: {requests: {cpu: 500m}, limits: {cpu: 1}}}";
    let text = format!(
        "{{horizon: 1h, cluster: {{pools: {{all: {{count: 1, allocatable: {{cpu: 64}}}}}}}}, \
         controllers: {{cpuBoost: {{version: v0.21.0, checkInterval: 0s, boosts: {boost}}}}}, workloads: {{w: {{\
         manifest: {{kind: Deployment, metadata: {{name: w}}, spec: {{template: {{spec: {{containers: [{pod}]}}}}}}}}, \
         startup: {{boot: {{cpuTime: {work}s, parallelism: {cores}}}}}}}}}}}"
    );
    Scenario::parse(&text).unwrap().build_for_figures().unwrap()
}

#[test]
fn any_boost_shortens_a_boot_and_costs_as_its_cores_and_its_time_say() {
    for seed in 0..100 {
        let mut random = Key::default().with(seed).stream();
        let (percent, work, cores) = (10 * (1 + random.below(60)), 10 + random.below(200), 1 + random.below(6));
        let fixed = (seed % 2 == 0).then(|| 1 + random.below(100));
        let duration = fixed.map_or(UNTIL_READY.into(), |seconds| format!("{{fixedDuration: {{value: {seconds}}}}}"));
        let boost = startup_boost(&format!("percentageIncrease: {{value: {percent}}}"), &duration);
        let values = build(&boost, work as u64, cores as u64)
            .simulation
            .run(Key::default().with(seed), Watch::default())
            .unwrap()
            .cluster;
        let (added, ready) = (percent as f64 / 100.0, values[Metric::TimeToReadyMean]);
        let (rate, lasts) = ((1.0 + added).min(cores as f64), fixed.map_or(ready, |seconds| seconds as f64));
        // What the boost leaves undone is done on one core.
        let boot = (work as f64 / rate).max(lasts + work as f64 - rate * lasts);
        assert!((boot - 1e-3..=boot + 1.001).contains(&ready), "{seed}: {ready}, not {boot}");
        assert!((3600.0 * values[Metric::BoostCpuHours] - 0.5 * added * lasts).abs() < 0.01, "{seed}");
    }
}

#[test]
fn each_form_of_boost_has_a_size_that_is_enough() {
    let vertical = |cpu: &str| {
        let spec = "targetRef: {kind: Deployment, name: w}, updatePolicy: {updateMode: 'Off'}";
        format!("{{kind: VerticalPodAutoscaler, spec: {{{spec}, startupBoost: {{cpu: {cpu}}}}}}}")
    };
    for (boost, sizes, trap) in [
        (startup_boost("percentageIncrease: {value: 700}", UNTIL_READY), [100.0, 700.0], None),
        (startup_boost("percentageIncrease: {value: 1000}", UNTIL_READY), [100.0, 700.0], Some("300 is enough")),
        (startup_boost("fixedResources: {requests: 8, limits: 8}", UNTIL_READY), [2.0, 4.0], Some("2 is enough")),
        (vertical("{factor: 10}"), [2.0, 8.0], Some("4 is enough")),
        (vertical("{type: Quantity, quantity: 1}"), [1.5, 3.5], None),
    ] {
        let built = build(&boost, 60, 2);
        let ceiling = built.simulation.controllers.iter().flat_map(|setup| setup.ceilings()).next().unwrap();
        assert_eq!([ceiling.enough, ceiling.most], sizes, "{boost}");
        let said = built.warnings.iter().find_map(|warning| warning.message.split_once("room on the node; "));
        assert_eq!(said.map(|parts| parts.1), trap, "{boost}");
    }
}
