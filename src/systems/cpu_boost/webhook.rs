//! The webhook: which StartupCPUBoost matches a new pod, and how it raises the pod's CPU.

use super::settings::Settings;
use super::size::{Form, Size};
use super::{Boost, Condition, Timer};
use crate::base::time::{MINUTE, SECOND, Time};
use crate::doc::Field;
use crate::doc::format::{Choice, POSITIVE, Quantity, Text};
use crate::model::{Amounts, Container, PodSet, PodSpec, Selector};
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

struct Policy<'a> {
    matcher: Matcher,
    action: Action,
    size: Size<'a>,
}

/// One StartupCPUBoost.
pub struct Rule<'a> {
    object: Field<'a>,
    namespace: Option<String>,
    selector: Selector,
    policies: Vec<Policy<'a>>,
    duration: Option<Time>,
    until: Option<Condition>,
    /// Whether it has matched any pod.
    used: bool,
}

#[derive(PartialEq, Eq)]
enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

/// Raises the CPU of a set's new pods by the first rule that matches them, if there is one.
pub fn mutate<'a>(
    set: &mut PodSet,
    rules: &mut [Rule<'a>],
    settings: &Settings,
    workload: &str,
) -> Option<(Boost, Option<Size<'a>>)> {
    let mut matching = rules.iter_mut().filter(|rule| rule.selects(&set.spec));
    let rule = matching.next()?;
    rule.used = true;
    for other in matching {
        other.used = true;
        let message =
            format!("and an earlier boost both match `{workload}`; upstream picks either, and the first is simulated");
        other.object.warn("trap", message);
    }
    let (raised, boost) = rule.apply(&set.spec, settings, workload)?;
    if let Some(main) = set.spec.main_container().filter(|main| raised.len() > 1 && raised.contains(main)) {
        let message =
            format!("leaves the container `{}` of `{workload}` as it is, and `boot` stands for that one", main.name);
        rule.object.warn("trap", message);
    }
    // A condition that the pod has reached already would end a second boost at once.
    if settings.boost_on_restart && boost.until.is_none_or(|until| until == Condition::Ready) {
        set.restarted_with = rule.after_restart(&set.spec);
    }
    set.created_with = Some(raised);
    Some((boost, set.spec.main_container().and_then(|main| rule.policy_for(main)).map(|policy| policy.size.clone())))
}

fn policy<'a>(field: &Field<'a>) -> Option<Policy<'a>> {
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
    let size = match action {
        Action::Percent(_) => Size { field: percent.get("value"), form: Form::Percent },
        Action::Fixed { .. } => Size { field: fixed.get("requests"), form: Form::Cores },
    };
    let with = |matcher| Some(Policy { matcher, action, size });
    if !matcher.exists() {
        return with(Matcher::Name(name?));
    }
    let value = matcher.get("value").need(Text);
    if matcher.get("type").need(Choice(&["ExactName", "RegexName"])) != "RegexName" {
        return with(Matcher::Name(value));
    }
    let pattern = Regex::new(&value)
        .map_err(|error| matcher.get("value").invalid(format!("is not a regular expression: {error}")));
    with(Matcher::Pattern(pattern.ok()?))
}

impl<'a> Rule<'a> {
    pub fn read(object: Field<'a>) -> Self {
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
            let unit = if fixed.get("unit").or(Choice(&["Seconds", "Minutes"]), "Seconds") == "Minutes" {
                MINUTE
            } else {
                SECOND
            };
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
        Self {
            used: false,
            namespace: object.at("metadata.namespace").opt(Text),
            selector: selector(&object.get("selector")),
            policies: policies.items().iter().filter_map(policy).collect(),
            duration,
            until: until.flatten(),
            object,
        }
    }

    pub fn warn_if_unused(&self) {
        if !self.used {
            self.object.get("selector").warn("unused", "matches no workload's pods in the boost's namespace");
        }
    }

    fn selects(&self, spec: &PodSpec) -> bool {
        let skipped = matches!(spec.namespace.as_deref(), Some("kube-system" | "kube-node-lease"));
        !skipped && spec.in_namespace(self.namespace.as_deref()) && self.selector.matches(&spec.labels)
    }

    /// With the containers as they are raised.
    fn apply(&self, spec: &PodSpec, settings: &Settings, workload: &str) -> Option<(Vec<Container>, Boost)> {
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
            if settings.remove_limits && class != Qos::Guaranteed {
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
        let timer = |duration| Timer { from: settings.clock, duration, check_interval: settings.check_interval };
        Some((boosted.containers, Boost { containers: counted, timer: self.duration.map(timer), until: self.until }))
    }

    /// The containers once the main one has restarted. It alone is raised, and a resize cannot remove its limit.
    fn after_restart(&self, spec: &PodSpec) -> Option<Vec<Container>> {
        let (main, mut boosted) = (spec.main_container()?, spec.clone());
        let raised = self.raise(main)?;
        let is_valid = raised.limits.get("cpu").is_none_or(|limit| raised.requests.get("cpu") <= Some(limit));
        *boosted.containers.iter_mut().find(|container| *container == main)? = raised;
        (is_valid && qos(&boosted) == qos(spec)).then_some(boosted.containers)
    }

    fn policy_for(&self, container: &Container) -> Option<&Policy<'a>> {
        self.policies.iter().find(|policy| match &policy.matcher {
            Matcher::Name(name) => *name == container.name,
            Matcher::Pattern(pattern) => pattern.is_match(&container.name),
        })
    }

    /// The container with the first matching policy applied, if it can be boosted.
    fn raise(&self, container: &Container) -> Option<Container> {
        let action = &self.policy_for(container)?.action;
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
