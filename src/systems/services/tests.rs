//! What holds for any service, on seeded random scenarios.

use crate::base::random::Key;
use crate::input::Scenario;
use crate::sim::{TraceEvent, Watch};
use crate::stats::Metric;

const CROWDING: &str = "{kind: StartupCPUBoost, spec: {durationPolicy: {fixedDuration: {value: 100}}, \
    resourcePolicy: {containerPolicies: [{containerName: app, percentageIncrease: {value: 1500}}]}}}";

#[test]
fn any_service_stays_within_its_bounds_rolls_out_and_settles_at_its_target() {
    for seed in 0..40 {
        let mut random = Key::default().with(seed).stream();
        let mut pick = |choices: &[&'static str]| choices[random.below(choices.len())];
        let (kind, spec) = match pick(&["Deployment", "Deployment", "StatefulSet"]) {
            "Deployment" => {
                let one_by_one = "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}";
                ("Deployment", pick(&["minReadySeconds: 20", "strategy: {type: Recreate}", one_by_one]))
            }
            kind => (kind, pick(&["minReadySeconds: 20", "podManagementPolicy: Parallel"])),
        };
        let behavior = pick(&["", "behavior: {}", "behavior: {scaleUp: {stabilizationWindowSeconds: 60}}"]);
        // Boosted pods crowd the nodes, so that some lose their boost while they still wait for one.
        let boosts = pick(&["[]", CROWDING]);
        let (min, replicas, target) = (1 + random.below(3), 1 + random.below(6), 40 + random.below(45));
        let max = min + random.below(14);
        let [first, last] = [0; 2].map(|_| 1 + random.below(8));
        let (step, rollout) = (600 + random.below(600), 600 + random.below(900));
        let pod = "{name: app, readinessProbe: {periodSeconds: 2}, resources: {limits: {cpu: 1}}}";
        let text = format!(
            "{{horizon: 3h, overtime: 0s, controllers: {{cpuBoost: {{version: v0.21.0, boosts: {boosts}}}}}, \
             cluster: {{pools: {{all: {{count: 2, allocatable: {{cpu: 32}}}}}}}}, workloads: {{w: {{\
             manifest: [{{kind: {kind}, metadata: {{name: w}}, spec: {{replicas: {replicas}, {spec}, \
             template: {{spec: {{containers: [{pod}]}}}}}}}}, {{kind: HorizontalPodAutoscaler, spec: {{minReplicas: {min}, \
             maxReplicas: {max}, scaleTargetRef: {{kind: {kind}, name: w}}, targetCPUUtilizationPercentage: {target}, {behavior}}}}}], \
             traffic: {{cores: {{at: {{0s: {first}, {step}s: {last}}}}}}}, rollouts: {{at: [{rollout}s]}}, teardown: 10s, \
             startup: {{boot: {{cpuTime: {{uniform: {{min: 5s, max: 60s}}}}}}}}}}}}}}"
        );
        let simulation = Scenario::parse(&text).unwrap().build_for_figures().unwrap().simulation;
        let (mut count, mut pods, mut rollouts) = (replicas, 0, 0);
        let mut hear = |event: TraceEvent| match event.event.name() {
            "scaled" => {
                count = event.details["replicas"].as_u64().unwrap() as usize;
                assert!((min..=max).contains(&count), "{text}");
            }
            "submitted" => pods += 1,
            "completed" => pods -= 1,
            "rollout_done" => rollouts += 1,
            _ => {}
        };
        let watch = Watch { on_event: Some(&mut hear), ..Watch::default() };
        let outcome = simulation.run(Key::default().with(seed), watch).unwrap();
        assert_eq!((pods, rollouts), (count, 1), "{text}");
        // It is within the tolerance of its target, or at a bound, or one pod fewer would be over the target.
        let ratio = |pods: usize| (100.0 * last as f64 / pods as f64).min(100.0) / target as f64;
        assert!(count == max || ratio(count) <= 1.13, "{count}: {text}");
        assert!(count == min || ratio(count) >= 0.9 || ratio(count - 1) > 0.99, "{count}: {text}");
        // No more is served than the limits of the most replicas allow, once the rollout is long over.
        let least = last.saturating_sub(max) as f64 / 2.0 / first.max(last) as f64;
        assert!((least..=1.0).contains(&outcome.cluster[Metric::UnservedShare]), "{text}");
    }
}
