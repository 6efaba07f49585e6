//! The NVIDIA Cluster Agent (NVIDIA/nvcf at fadc0f81). It takes requests by GPU count, and kills instances that are
//! stuck. It never requeues one, though its control plane may ask again.

mod agent;
mod cache;
mod config;
mod knobs;
mod sizes;
mod webhook;

use crate::api::{Context, Controller, ControllerEntry, ControllerSetup, Deadline, FileKey, System, Watches};
use crate::base::dist::Dist;
use crate::base::random::Key;
use crate::base::text::{quoted, suggest};
use crate::base::time::{self, seconds};
use crate::doc::format::{Flag, Text};
use crate::model::Model;
use crate::read::optional_dist;
use cache::Caching;
use config::{Config, SPANS, Span};
use sizes::Capacity;

pub const SYSTEM: System = System {
    controller: ControllerEntry::with_section(read),
    files: &[FileKey::new("config", &["NVCA"]).known_by(&config::FILE)],
    knobs: knobs::KNOBS,
    ..System::named("nvca")
};

struct Nvca {
    config: Config,
    /// How long the control plane takes to ask again for an instance that was killed, if it does.
    request_again: Option<Dist>,
    capacity: Capacity,
    /// By workload.
    functions: Vec<Function>,
}

#[derive(Default)]
struct Function {
    helm: bool,
    account: Option<String>,
    caching: Option<Caching>,
}

fn read(context: &mut Context) -> Option<Box<dyn ControllerSetup>> {
    let field = context.section("nvca", false, &["config", "requestAgain", "workloads"])?;
    let (config, mut functions) = (Config::read(&field.get("config")), Vec::new());
    functions.resize_with(context.workloads.len(), Function::default);
    for (name, entry) in field.get("workloads").entries() {
        entry.only(&["helm", "modelCache", "account"]);
        let mut function = Function {
            account: entry.get("account").opt(Text),
            helm: entry.get("helm").or(Flag, false),
            caching: entry.get("modelCache").section(Caching::read),
        };
        let Some(workload) = context.model.workloads.iter().position(|known| known == name) else {
            entry.invalid(format!(
                "{} is no workload; {}",
                quoted(name),
                suggest(name, context.model.workloads.iter().map(String::as_str))
            ));
            continue;
        };
        let warm_boot = context.workloads[workload].field.at("startup.warmBoot");
        if function.caching.take_if(|_| !config.caches_models).is_some() {
            let message = "has no effect, so instances boot cold; add CachingSupport to the agent's featureFlags";
            entry.get("modelCache").warn("trap", message);
        } else if function.caching.is_some() && !warm_boot.exists() {
            warm_boot.warn("missing-section", "is missing, so the model cache makes no start faster");
        }
        functions[workload] = function;
    }
    if config.static_gpus.is_none() && context.model.pools.iter().any(|pool| pool.autoscale.is_some()) {
        field.warn("trap", "counts the GPUs that there are at the start, so its requests never make a pool grow; set agent.staticGPUCapacity");
    }
    webhook::mutate(context, &config, &functions);
    let capacity = Capacity::of(context, &config);
    Some(Box::new(Nvca { config, request_again: optional_dist(&field.get("requestAgain")), capacity, functions }))
}

impl ControllerSetup for Nvca {
    fn name(&self) -> &'static str {
        "nvca"
    }

    fn governs(&self, _: usize) -> bool {
        true
    }

    fn handles_failure(&self, _: usize) -> bool {
        true
    }

    fn warms_starts(&self) -> bool {
        true
    }

    fn fixed_capacity(&self) -> Option<&'static str> {
        self.config.static_gpus.map(|_| "NVCA's staticGPUCapacity")
    }

    fn start<'a>(&'a self, _: &'a Model, key: Key) -> Option<Box<dyn Controller + 'a>> {
        Some(Box::new(agent::Agent::new(self, key)))
    }

    fn deadlines(&self, _: &Model, workload: usize) -> Vec<Deadline> {
        let killed = if self.request_again.is_some() {
            "the instance is killed, and asked for again"
        } else {
            "the instance is killed for good"
        };
        let all = [
            (Span::Scheduled, Watches::Scheduled, ""),
            (Span::PullError, Watches::Errors, "if its image pull has failed, "),
            (Span::RestartLoop, Watches::Errors, "if it has restarted three times, "),
            (Span::InitStuck, Watches::Initialized, ""),
            (Span::Startup, Watches::Started, ""),
            (Span::Pending, if self.functions[workload].helm { Watches::Ready } else { Watches::Running }, ""),
            (Span::Degradation, Watches::Recovery, ""),
        ];
        let on = all
            .into_iter()
            .filter(|timer| self.config.purges_degraded || !matches!(timer.0, Span::Startup | Span::Degradation));
        let (function, late) = (&self.functions[workload], self.config[Span::Sync]);
        let timer = |span: Span, watches, then| Deadline {
            key: SPANS[span as usize].1,
            after: self.config[span],
            late,
            watches,
            then,
        };
        let mut timers: Vec<_> =
            on.map(|(span, watches, when)| timer(span, watches, format!("{when}{killed}"))).collect();
        timers.push(match function.helm {
            true => timer(Span::FailingObjects, Watches::Failure, killed.into()),
            false => Deadline { key: "status sync", after: 0, late, watches: Watches::Failure, then: killed.into() },
        });
        let cache = [(Span::CacheFill, "filled"), (Span::CacheDetach, "detached"), (Span::CacheBind, "bound")];
        for (span, step) in cache.into_iter().filter(|_| function.caching.is_some()) {
            let then = format!("if the model cache is not {step}, the instance boots cold");
            timers.push(Deadline { late: 0, ..timer(span, Watches::Cache, then) });
        }
        timers
    }

    fn describe(&self, _: &Model, workload: Option<usize>) -> Vec<String> {
        if workload.is_some() {
            return vec![
                "The image pull and init containers count towards workerStartupTimeout. No timeout caps the run time."
                    .into(),
            ];
        }
        let spans = SPANS.iter().zip(&self.config.spans).map(|(&(_, key, default), &span)| {
            format!("{key}: {}{}", time::format(span), if span == default { " (default)" } else { "" })
        });
        let fixed = self.config.static_gpus.map(|gpus| {
            format!("Each GPU model counts as {gpus} GPUs. A capacity in the ConfigMap nvca-config would win, and is not read.")
        });
        spans.chain(fixed).chain(self.capacity.sizes.iter().cloned()).collect()
    }

    fn settings(&self) -> serde_json::Value {
        let timeouts: serde_json::Map<_, _> =
            SPANS.iter().zip(&self.config.spans).map(|(known, &span)| (known.1.into(), seconds(span).into())).collect();
        serde_json::json!({"timeouts_s": timeouts, "overhead": {"cpu_milli": self.config.overhead[0], "memory_bytes": self.config.overhead[1]}})
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::HOUR;
    use crate::systems::tests::Rig;

    #[test]
    fn an_instance_is_killed_by_the_first_timeout_that_it_runs_into() {
        for (helm, startup_hours, pods, init, boot, story) in [
            (false, 2, 2, 600, 3000, "0 dispatched, 3600 ready, 7200 completed"),
            (false, 2, 2, 9000, 0, "0 dispatched, 7200 failed"),
            (false, 1, 2, 600, 4000, "0 dispatched, 3600 failed"),
            (false, 6, 2, 0, 14_400, "0 dispatched, 14400 ready, 18000 completed"),
            (true, 6, 2, 0, 14_400, "0 dispatched, 10800 failed"),
            (false, 2, 9, 0, 0, "0 dispatched, 600 failed"),
        ] {
            let mut spans: Vec<_> = SPANS.iter().map(|span| span.2).collect();
            spans[Span::Fetch as usize] = 0;
            spans[Span::Sync as usize] = 0;
            spans[Span::Startup as usize] = startup_hours * HOUR;
            let nvca = Nvca {
                config: Config { spans, purges_degraded: true, ..Config::default() },
                request_again: None,
                capacity: Capacity { gpus: vec![16], needs: vec![(0, 4)], sizes: Vec::new() },
                functions: vec![Function { helm, ..Function::default() }],
            };
            assert_eq!(Rig::with_pods(pods).starting(init, boot).story(nvca), story);
        }
    }
}
