//! Services that will not do what their authors hope.

use super::deployment::Strategy;
use super::hpa::{Hpa, Target};
use super::replica::counted_request;
use super::service::{Kind, Service};
use crate::api::Context;
use crate::base::text::{rounded, span};
use crate::base::time::{self, NEVER};
use crate::doc::Field;
use crate::model::{Life, PodSpec};
use crate::policy::starts::{boot, share_beyond};

pub fn warn(service: &Service, context: &Context) {
    let (field, life) = (&context.workloads[service.workload].field, &context.model.lives[service.workload]);
    let pod = &context.sets(service.workload)[0].spec;
    let rolls_out = service.rollouts.after(service.start) != NEVER;
    // Manifests alone do not say how long a boot takes, and few take no time.
    let is_available_too_soon = match life.boot {
        Some(_) => share_beyond(service.min_ready, |key| boot(life, pod, key)) >= 0.5,
        None => service.min_ready == 0 && service.demand.is_none(),
    };
    if !pod.probes().gate_ready() && is_available_too_soon {
        let message = "has no readiness or startup probe, so a pod counts as available before it has booted: a rollout \
            deletes the old pods before the new ones can serve, and traffic is lost; add a readinessProbe";
        field.warn("trap", message);
    }
    if rolls_out && service.demand.is_some() && matches!(service.kind, Kind::Deployment(Strategy::Recreate)) {
        field.get("rollouts").warn("trap", "use the strategy Recreate, so nothing is served until a new pod is Ready");
    }
    if let Some(hpa) = &service.hpa {
        warn_of_autoscaler(hpa, life, pod, field);
    }
    let Some(demand) = &service.demand else {
        if service.hpa.is_some() {
            if life.boot.is_none() && !pod.probes().gate_ready() {
                let message = "has no readiness probe, so its HorizontalPodAutoscaler counts a boot spike as load: if a \
                    boot is slow and busy, the count runs towards maxReplicas; add a readinessProbe";
                field.warn("trap", message);
            }
            let message = "is not given, so its HorizontalPodAutoscaler only holds the replicas between minReplicas and \
                maxReplicas; write the cores that its users need, as in {cores: 6}";
            field.get("traffic").warn("assumed", message);
        }
        return;
    };
    let most = service.hpa.as_ref().map_or(service.replicas, |hpa| hpa.max);
    let capacity = pod.cpu_limit().map_or(f64::INFINITY, |limit| limit as f64 / 1000.0 * f64::from(most));
    if demand.peak() > capacity {
        let [peak, capacity] = [demand.peak(), capacity].map(rounded);
        let message =
            format!("peaks at {peak} cores, and the CPU limits of its {most} replicas at most allow {capacity}");
        field.get("traffic").warn("trap", message);
    }
    if context.model.warmup <= service.start && life.stages().next().is_some() {
        let message = "is measured from the service's first start, when no pod is Ready yet; to judge a service that is \
            already running, set `warmup`, such as 30m";
        field.get("traffic").warn("cold-start", message);
    }
}

fn warn_of_autoscaler(hpa: &Hpa, life: &Life, pod: &PodSpec, field: &Field) {
    let limit = pod.cpu_limit().map_or(f64::INFINITY, |limit| limit as f64 / 1000.0);
    for metric in &hpa.metrics {
        let main = pod.main_container().and_then(|main| main.requests.get("cpu")).copied().unwrap_or(0);
        let request = if metric.of_container { main } else { counted_request(pod) };
        let target = match metric.target {
            Target::Utilization(_) if request == 0 => {
                let message = "has a container without a CPU request, so its HorizontalPodAutoscaler cannot work out a \
                    utilization and never scales it; give every container a CPU request";
                return field.warn("trap", message);
            }
            Target::Utilization(percent) => request as f64 * percent as f64 / 1e5,
            Target::AverageValue(value) => value as f64 / 1000.0,
        };
        let threshold = target * (1.0 + hpa.tolerance.up);
        if limit <= threshold {
            let message = "has a CPU limit that keeps its use within the tolerance of its HorizontalPodAutoscaler's \
                target, so it is never scaled up; lower the target or raise the limit";
            field.warn("trap", message);
        }
        let spike = life.boot.as_ref().filter(|boot| boot.cpu_time.is_some()).map(|boot| boot.parallelism.min(limit));
        let is_sampled = share_beyond(hpa.settings.metrics_window, |key| boot(life, pod, key)) >= 0.5;
        if let Some(spike) = spike.filter(|&spike| spike > threshold && is_sampled && !pod.probes().gate_ready()) {
            let message = format!(
                "uses {} cores for over {} against a target of {}, and with no readiness probe the \
                 HorizontalPodAutoscaler counts that boot spike as load: new pods spike in turn, and the count runs \
                 towards maxReplicas ({}); add a readinessProbe",
                rounded(spike),
                span(time::seconds(hpa.settings.metrics_window)),
                rounded(target),
                hpa.max
            );
            field.at("startup.boot").warn("trap", message);
        }
    }
}
