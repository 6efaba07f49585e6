//! The `spec` of a JobSet, which a TrainJob's runtime embeds.

use super::job::{JOB_NAME_LABELS, Jobs};
use super::workload::{Sets, claim_domain, looks_at, replicas};
use crate::base::dist::Dist;
use crate::base::text::suggest;
use crate::doc::Field;
use crate::doc::format::{COUNT, Choice, Text};
use crate::model::{Awaited, Extent, FailureRule, Handover, Rerun, StartCondition};
use std::ops::Range;

const EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
const JOB_INDEX: &str = "jobset.sigs.k8s.io/job-index";
const JOB_SET_NAME: &str = "jobset.sigs.k8s.io/jobset-name";

/// One entry of `replicatedJobs`, and the pod sets that it has become.
pub struct ReplicatedJob<'a> {
    pub name: String,
    pub field: Field<'a>,
    pub sets: Range<usize>,
}

impl Sets<'_> {
    /// Adds the pods of the JobSet `name`, from an object or a template with its `metadata` and `spec`. `pods_of` gives the
    /// size of a replicated job where the JobSet's owner sets that.
    pub fn add_job_set<'a>(
        &mut self,
        name: &str,
        object: &Field<'a>,
        pods_of: impl Fn(&Field) -> Option<i64>,
    ) -> Vec<ReplicatedJob<'a>> {
        let (spec, mut jobs) = (object.get("spec"), Vec::<ReplicatedJob>::new());
        let order = spec.at("startupPolicy.startupPolicyOrder").or(Choice(&["AnyOrder", "InOrder"]), "AnyOrder");
        for field in spec.get("replicatedJobs").items() {
            let exclusive = |holder: &Field| holder.at("metadata.annotations").get(EXCLUSIVE).opt(Text);
            let (first, domain) = (self.sets.len(), exclusive(&field.get("template")).or_else(|| exclusive(object)));
            self.add_replicated_job(name, &field, pods_of(&field), domain);
            let job = ReplicatedJob { name: field.get("name").text(), field, sets: first..self.sets.len() };
            let mut awaited = self.dependencies(&job, &jobs);
            let earlier = jobs.iter().filter(|_| order == "InOrder").flat_map(|earlier| earlier.sets.clone());
            awaited.extend(earlier.map(|set| Awaited {
                set: set as u32,
                until: StartCondition::Ready,
                by_unit: false,
            }));
            let rules = failure_rules(&spec.get("failurePolicy"), &job.name);
            for set in &mut self.sets[job.sets.clone()] {
                set.management.made_after.clone_from(&awaited);
                set.management.on_failure.clone_from(&rules);
                set.management.restarts_in_place = restart_strategy(&spec.get("failurePolicy")) == "InPlaceRestart";
                set.management.most_restarts = spec.at("failurePolicy.maxRestarts").or(COUNT, 0) as u32;
            }
            jobs.push(job);
        }
        self.check_success_policy(&spec.get("successPolicy"), &jobs);
        jobs
    }

    /// Its Jobs are one set, unless their pods' placement tells them apart.
    fn add_replicated_job(&mut self, job_set: &str, field: &Field, pods: Option<i64>, domain: Option<String>) {
        let (name, spec) = (field.get("name").text(), field.at("template.spec"));
        let copies = if pods.is_some() { 1 } else { replicas(field) };
        let apart = domain.is_some() || looks_at(&spec.get("template"), &["job-name", JOB_KEY, JOB_INDEX]);
        let (sets, copies) = if apart { (self.one_set_each(copies, &field.get("replicas")), 1) } else { (1, copies) };
        for index in 0..sets {
            let own = format!("{job_set}-{name}-{index}");
            let mut labels =
                vec![(JOB_SET_NAME, job_set.to_string()), ("jobset.sigs.k8s.io/replicatedjob-name", name.clone())];
            if copies == 1 {
                labels.extend(JOB_NAME_LABELS.into_iter().chain([JOB_KEY]).map(|key| (key, own.clone())));
                labels.push((JOB_INDEX, index.to_string()));
            }
            let set_name = if sets > 1 { format!("{name}-{index}") } else { name.clone() };
            let Some(set) = self.add_jobs(&Jobs { name: &set_name, copies, pods, labels }, &spec) else { continue };
            set.management.own_labels = [JOB_SET_NAME, JOB_KEY].into_iter().chain(JOB_NAME_LABELS).collect();
            if let Some(key) = &domain {
                claim_domain(&mut set.spec, JOB_KEY, key, None);
            }
        }
    }

    /// What a job's `dependsOn` asks for. The sets that must complete are marked as running first.
    fn dependencies(&mut self, job: &ReplicatedJob, earlier: &[ReplicatedJob]) -> Vec<Awaited> {
        let mut awaited = Vec::new();
        for dependency in job.field.get("dependsOn").items() {
            let name = dependency.get("name").need(Text);
            let completes = dependency.get("status").need(Choice(&["Ready", "Complete"])) == "Complete";
            let Some(other) = earlier.iter().find(|other| other.name == name) else {
                let hint = suggest(&name, earlier.iter().map(|other| &*other.name));
                dependency.get("name").invalid(format!("is no earlier entry of replicatedJobs; {hint}"));
                continue;
            };
            for set in other.sets.clone().filter(|_| !job.sets.is_empty()) {
                if completes {
                    self.sets[set].management.runs_first = Some(Dist::default());
                }
                let until = if completes { StartCondition::Completed } else { StartCondition::Ready };
                awaited.push(Awaited { set: set as u32, until, by_unit: false });
            }
        }
        awaited
    }

    /// All Jobs run for as long, so the policy matters only where it ends the JobSet before the last wave or step.
    fn check_success_policy(&self, policy: &Field, jobs: &[ReplicatedJob]) {
        let targets = policy.get("targetReplicatedJobs").texts();
        let sets = |job: &ReplicatedJob| self.sets[job.sets.clone()].iter();
        let end = |job: &ReplicatedJob| {
            let set = sets(job).next()?;
            let waves = set.management.completions.map_or(1, |completions| completions.div_ceil(set.count));
            Some(if set.management.runs_first.is_some() { 0 } else { waves })
        };
        let ends = jobs.iter().filter(|job| targets.is_empty() || targets.contains(&job.name)).filter_map(end);
        let succeeds = if policy.get("operator").text() == "Any" { ends.min() } else { ends.max() };
        if succeeds.is_some() && succeeds < jobs.iter().filter_map(end).max() {
            policy.unsimulated("successPolicy", "is not simulated; the JobSet runs until all its Jobs have completed");
        }
    }
}

fn restart_strategy(policy: &Field) -> &'static str {
    policy.get("restartStrategy").or(Choice(&["Recreate", "BlockingRecreate", "InPlaceRestart"]), "Recreate")
}

/// What follows when a Job of the replicated job `name` fails.
fn failure_rules(policy: &Field, name: &str) -> Vec<FailureRule> {
    const ACTIONS: Choice = Choice(&[
        "FailJobSet",
        "RestartJobSet",
        "RestartJobSetAndIgnoreMaxRestarts",
        "RestartJob",
        "RestartJobAndIgnoreMaxRestarts",
    ]);
    let waits = if restart_strategy(policy) == "Recreate" { Handover::OwnUnit } else { Handover::All };
    let mut rules = Vec::new();
    for rule in policy.get("rules").items() {
        rule.not_simulated("onJobFailureMessagePatterns", "the rule is taken to match any message");
        let (action, targets) = (rule.get("action").need(ACTIONS), rule.get("targetReplicatedJobs").texts());
        let extent = if action.starts_with("RestartJobSet") { Extent::Object } else { Extent::Unit };
        let restart =
            (action != "FailJobSet").then(|| Rerun::new(extent, !action.ends_with("IgnoreMaxRestarts"), waits));
        let reasons = rule.get("onJobFailureReasons").texts();
        if targets.is_empty() || targets.iter().any(|target| target == name) {
            rules.push(FailureRule { reasons, restart });
        }
    }
    // Without a policy maxRestarts is 0, so this last rule fails the JobSet.
    rules.push(FailureRule { reasons: Vec::new(), restart: Some(Rerun::new(Extent::Object, true, waits)) });
    rules
}
