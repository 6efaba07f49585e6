//! Kube Startup CPU Boost (google/kube-startup-cpu-boost at 785c199): its webhook, which raises a new pod's CPU.
//! The revert is part of a pod's life, in `sim`.

use super::{Context, Controller, Setup, Timer, Watches};
use crate::base::quantity;
use crate::base::random::Key;
use crate::base::time::{MINUTE, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{Choice, Duration, Flag, POSITIVE, Quantity, Text};
use crate::model::{Amounts, Boost, Condition, Container, Model, PodSpec, Selector};
use crate::read::selector;
use regex_lite::Regex;

enum Matcher {
    Name(String),
    Pattern(Regex),
}

enum Action {
    Percent(i64),
    Fixed { requests: i64, limits: i64 },
}

struct Rule<'a> {
    object: Field<'a>,
    namespace: Option<String>,
    selector: Selector,
    policies: Vec<(Matcher, Action)>,
    duration: Option<Time>,
    until: Option<Condition>,
}

#[derive(PartialEq, Eq)]
enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

struct Boosts;

pub fn read(context: &mut Context) -> Option<Box<dyn Setup>> {
    let field = context.section("cpuBoost", false, &["boosts", "removeLimits", "checkInterval"])?;
    let (remove_limits, check_interval) =
        (field.get("removeLimits").or(Flag, true), field.get("checkInterval").or(Duration, 5 * SECOND));
    let rules: Vec<_> =
        field.get("boosts").objects(|kind| kind == Some("StartupCPUBoost")).into_iter().map(rule).collect();
    let mut used = vec![false; rules.len()];
    for workload in 0..context.workloads.len() {
        let name = context.model.workloads[workload].clone();
        for set in context.all_sets_mut(workload) {
            let mut matching = rules.iter().zip(&mut used).filter(|(rule, _)| rule.selects(&set.spec));
            let Some((rule, used)) = matching.next() else { continue };
            *used = true;
            for (other, used) in matching {
                *used = true;
                other.object.warn(
                    "trap",
                    format!(
                        "and an earlier boost both match `{name}`; upstream picks either, and the first is simulated"
                    ),
                );
            }
            set.boost = rule.apply(&set.spec, remove_limits, check_interval, &name);
            let main = set.spec.main_container().filter(|_| set.spec.containers.len() > 1);
            if let Some((main, _)) =
                main.zip(set.boost.as_ref()).filter(|(main, boost)| boost.containers.contains(main))
            {
                let message = format!(
                    "leaves the container `{}` of `{name}` as it is, and `boot` stands for that one",
                    main.name
                );
                rule.object.warn("trap", message);
            }
        }
    }
    for (rule, _) in rules.iter().zip(used).filter(|pair| !pair.1 && !context.workloads.is_empty()) {
        rule.object.get("selector").warn("unused", "matches no workload's pods in the boost's namespace");
    }
    let is_none_on_purpose = field.get("boosts").node().is_some_and(|boosts| boosts.items().is_empty());
    if rules.is_empty() && !is_none_on_purpose {
        field.get("boosts").warn("unused", "holds no StartupCPUBoost, so no pod is boosted");
    }
    Some(Box::new(Boosts))
}

fn rule(object: Field) -> Rule {
    let (spec, durations) = (object.get("spec"), object.at("spec.durationPolicy"));
    if spec.get("selector").exists() {
        spec.get("selector").warn(
            "trap",
            "belongs beside `spec`; here it is dropped, and the boost matches every pod of its namespace",
        );
    }
    spec.ignoring_others(&["resourcePolicy", "durationPolicy", "selector"]);
    durations.ignoring_others(&["fixedDuration", "podCondition"]);
    let (fixed, condition) = (durations.get("fixedDuration"), durations.get("podCondition"));
    if !durations.exists() {
        durations.missing("is required");
    } else if !fixed.exists() && !condition.exists() {
        durations.invalid("needs a fixedDuration or a podCondition");
    }
    let duration = fixed.section(|fixed| {
        let unit =
            if fixed.get("unit").or(Choice(&["Seconds", "Minutes"]), "Seconds") == "Minutes" { MINUTE } else { SECOND };
        unit.saturating_mul(fixed.get("value").need(POSITIVE) as u64)
    });
    let until =
        condition.section(|condition| match (&*condition.get("type").text(), &*condition.get("status").text()) {
            ("Ready" | "ContainersReady", "True") => Some(Condition::Ready),
            ("Initialized", "True") => Some(Condition::Initialized),
            ("PodScheduled" | "PodReadyToStartContainers", "True") | ("Ready" | "ContainersReady", "False") => {
                Some(Condition::Scheduled)
            }
            _ => {
                condition.warn("trap", "is no condition that a starting pod reaches, so it never ends the boost");
                None
            }
        });
    let policies = spec.at("resourcePolicy.containerPolicies");
    if spec.get("resourcePolicy").exists() && policies.items().is_empty() {
        policies.missing("needs at least one entry");
    }
    Rule {
        namespace: object.at("metadata.namespace").opt(Text),
        selector: selector(&object.get("selector")),
        policies: policies.items().iter().filter_map(policy).collect(),
        duration,
        until: until.flatten(),
        object,
    }
}

fn policy(field: &Field) -> Option<(Matcher, Action)> {
    field.ignoring_others(&["containerName", "matchContainers", "percentageIncrease", "fixedResources"]);
    let (name, matcher) =
        (field.get("containerName").opt(Text).filter(|name| !name.is_empty()), field.get("matchContainers"));
    let (percent, fixed) = (field.get("percentageIncrease"), field.get("fixedResources"));
    if percent.exists() == fixed.exists() {
        field.invalid("needs exactly one of percentageIncrease and fixedResources");
    }
    if name.is_some() == matcher.exists() {
        field.invalid("needs exactly one of containerName and matchContainers");
    }
    let action = match (percent.exists(), fixed.exists()) {
        (true, _) => Action::Percent(percent.get("value").need(POSITIVE)),
        (_, true) => {
            let limits = fixed.get("limits").opt(Quantity).unwrap_or_default().milli();
            Action::Fixed { requests: fixed.get("requests").need(Quantity).milli(), limits }
        }
        _ => return None,
    };
    if !matcher.exists() {
        return Some((Matcher::Name(name?), action));
    }
    let value = matcher.get("value").need(Text);
    if matcher.get("type").need(Choice(&["ExactName", "RegexName"])) != "RegexName" {
        return Some((Matcher::Name(value), action));
    }
    let pattern = Regex::new(&value)
        .map_err(|error| matcher.get("value").invalid(format!("is not a regular expression: {error}")));
    Some((Matcher::Pattern(pattern.ok()?), action))
}

impl Rule<'_> {
    fn selects(&self, spec: &PodSpec) -> bool {
        let skipped = matches!(spec.namespace.as_deref(), Some("kube-system" | "kube-node-lease"));
        !skipped && spec.in_namespace(self.namespace.as_deref()) && self.selector.matches(&spec.labels)
    }

    fn apply(&self, spec: &PodSpec, remove_limits: bool, check_interval: Time, workload: &str) -> Option<Boost> {
        let warn = |message: &str| self.object.get("spec").warn("trap", format!("for `{workload}`, {message}"));
        let (class, mut boosted, mut counted) = (qos(spec), spec.clone(), 0);
        for (index, container) in spec.containers.iter().enumerate() {
            let Some(raised) = self.raise(container) else { continue };
            boosted.containers[index] = raised;
            if qos(&boosted) != class {
                warn(&format!("container {} is not boosted, as that would change the pod's QoS class", container.name));
                boosted.containers[index] = container.clone();
                continue;
            }
            let Container { requests, limits, .. } = &mut boosted.containers[index];
            counted += u32::from(requests.contains_key("cpu"));
            if remove_limits && class != Qos::Guaranteed {
                limits.remove("cpu");
            } else if limits.get("cpu").is_some_and(|limit| requests.get("cpu") > Some(limit)) {
                warn("the boosted request is above the limit, so the API server would refuse the pod");
            }
        }
        if counted == 0 {
            warn("no container is boosted: none has a matching policy, a CPU request, and leave to resize in place");
            return None;
        }
        if self.until == Some(Condition::Ready) && !spec.probes().gate_ready() {
            warn("the pod has no startup or readiness probe, so it is Ready and loses its boost before it has booted");
        }
        Some(Boost {
            containers: boosted.containers,
            counted,
            duration: self.duration,
            check_interval,
            until: self.until,
        })
    }

    /// The container with the first matching policy applied, if it can be boosted.
    fn raise(&self, container: &Container) -> Option<Container> {
        let (_, action) = self.policies.iter().find(|(matcher, _)| match matcher {
            Matcher::Name(name) => *name == container.name,
            Matcher::Pattern(pattern) => pattern.is_match(&container.name),
        })?;
        let has_cpu = [&container.requests, &container.limits].iter().any(|amounts| amounts.get("cpu") > Some(&0));
        let mut raised = container.clone();
        for (amounts, is_limit) in [(&mut raised.requests, false), (&mut raised.limits, true)] {
            let Some(cpu) = amounts.get_mut("cpu") else { continue };
            *cpu = match *action {
                // Rounded up to a multiple of 10m.
                Action::Percent(percent) => cpu.saturating_mul(100 + percent).saturating_add(999) / 1000 * 10,
                Action::Fixed { requests, limits } => (*cpu).max(if is_limit { limits } else { requests }),
            };
        }
        (has_cpu && !container.restarts_on_cpu_resize).then_some(raised)
    }
}

fn qos(spec: &PodSpec) -> Qos {
    let own = [(&spec.own_requests, &spec.own_limits)].into_iter().filter(|own| !own.0.is_empty());
    let of_containers = spec.all_containers().map(|container| (&container.requests, &container.limits));
    let parts: Vec<_> = if spec.own_requests.is_empty() { of_containers.collect() } else { own.collect() };
    let of = |amounts: &Amounts, name: &str| i128::from(amounts.get(name).copied().unwrap_or(0));
    let sums = |name| parts.iter().fold((0, 0), |sums, part| (sums.0 + of(part.0, name), sums.1 + of(part.1, name)));
    let is_firm = |name| parts.iter().all(|part| of(part.1, name) > 0) && sums(name).0 == sums(name).1;
    match () {
        () if sums("cpu") == (0, 0) && sums("memory") == (0, 0) => Qos::BestEffort,
        () if is_firm("cpu") && is_firm("memory") => Qos::Guaranteed,
        () => Qos::Burstable,
    }
}

fn boosted_sets(model: &Model, workload: usize) -> impl Iterator<Item = (&PodSpec, &Boost)> {
    let sets = model.classes[model.classes_of(workload)].iter().take(1).flat_map(|class| &class.sets);
    sets.filter_map(|set| Some((&set.spec, set.boost.as_ref()?)))
}

impl Setup for Boosts {
    fn name(&self) -> &'static str {
        "cpuBoost"
    }

    fn governs(&self, _: usize) -> bool {
        true
    }

    fn start<'a>(&'a self, _: &'a Model, _: Key) -> Option<Box<dyn Controller + 'a>> {
        None
    }

    fn timers(&self, model: &Model, workload: usize) -> Vec<Timer> {
        let timer = |(_, boost): (&PodSpec, &Boost)| {
            let then = "the boost ends; the image pull and init containers use it up too".into();
            Some(Timer {
                key: "fixedDuration",
                after: boost.duration?,
                late: boost.check_interval,
                watches: Watches::Nothing,
                then,
            })
        };
        boosted_sets(model, workload).filter_map(timer).take(1).collect()
    }

    fn describe(&self, model: &Model, workload: Option<usize>) -> Vec<String> {
        let cpu = |amounts: &Amounts| {
            amounts.get("cpu").map_or("none".into(), |&cpu| quantity::Quantity::from_milli(cpu).to_string())
        };
        let mut lines = Vec::new();
        for (spec, boost) in workload.into_iter().flat_map(|workload| boosted_sets(model, workload)) {
            let until = boost.until.map_or(String::new(), |condition| format!(", until the pod is {condition:?}"));
            for (normal, raised) in spec.containers.iter().zip(&boost.containers).filter(|pair| pair.0 != pair.1) {
                let (requests, limits) =
                    ([normal, raised].map(|c| cpu(&c.requests)), [normal, raised].map(|c| cpu(&c.limits)));
                lines.push(format!(
                    "Container {}: CPU request {}, limit {}{until}.",
                    normal.name,
                    requests.join(" -> "),
                    limits.join(" -> ")
                ));
            }
        }
        lines
    }
}
