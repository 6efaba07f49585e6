use crate::systems::story::Story;

#[test]
fn runs_that_overlap_follow_the_concurrency_policy() {
    // The first three runs, which are due every 600 s and take 1300 s.
    for (spec, ends) in [
        ("concurrencyPolicy: Allow", ["completed 1300", "completed 1900", "completed 2500"]),
        ("concurrencyPolicy: Replace", ["failed 600", "failed 1200", "failed 1800"]),
        ("concurrencyPolicy: Forbid", ["completed 1300", "failed 1200", "completed 2600"]),
        ("concurrencyPolicy: Forbid, startingDeadlineSeconds: 60", ["completed 1300", "failed 660", "failed 1260"]),
    ] {
        let manifest = format!(
            "{{kind: CronJob, spec: {{schedule: '*/10 * * * *', {spec}, jobTemplate: {{spec: {{template: NEVER}}}}}}}}"
        );
        let events = Story::new(&manifest, "runtime: 1300s", "[]").events();
        let end = |job| {
            let is_end = |name| ["completed", "failed"].contains(&name);
            let (time, event) =
                events.iter().find(|(_, event)| event.job == job && is_end(event.event.name())).unwrap();
            format!("{} {time}", event.event.name())
        };
        assert_eq!(["w-0", "w-1", "w-2"].map(end), ends, "{spec}");
    }
}
