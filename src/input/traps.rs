//! Traps that show before anything is simulated: settings that are each valid, and together defeat a workload.

use crate::api::Watches;
use crate::base::quantity::MIB;
use crate::base::text::{counted, quoted};
use crate::base::time;
use crate::doc::Field;
use crate::model::{Life, Model, PodSet, PodSpec};
use crate::policy::starts::{boot, preparation, share_beyond};
use crate::sim::Simulation;

/// A controller's deadline is named when most starts outlast it, and a probe's when some do.
const NEARLY_ALL: f64 = 0.95;
const MOST: f64 = 0.5;
const SOME: f64 = 0.05;

/// `field` is the workload's entry in the scenario.
pub fn warn_of_traps(simulation: &Simulation, workload: usize, field: &Field) {
    let model = &simulation.model;
    let Some(class) = model.classes[model.classes_of(workload)].first() else { return };
    for set in &class.sets {
        warn_of_missing_topology(model, set, field);
        warn_of_missing_unit(set, field);
        warn_of_probe(&model.lives[workload], set, field);
    }
    warn_of_deadlines(simulation, workload, &class.sets, field);
}

fn warn_of_missing_topology(model: &Model, set: &PodSet, field: &Field) {
    let affinities = set.spec.terms.iter().filter(|term| !term.anti && term.weight.is_none()).map(|term| &term.key);
    let spreads = set.spec.spreads.iter().filter(|spread| spread.required).map(|spread| &spread.key);
    let is_missing = |key: &&String| model.nodes.iter().all(|node| node.label(key).is_none());
    if let Some(key) = affinities.chain(spreads).find(is_missing).filter(|_| !model.nodes.is_empty()) {
        let message = format!(
            "can never start: its pod `{}` requires the topology key {}, which no node has",
            set.name,
            quoted(key)
        );
        field.warn("unschedulable", message);
    }
}

/// No container starts in less than a mebibyte, so such a request has lost its unit, or has `m` for `Mi`.
fn warn_of_missing_unit(set: &PodSet, field: &Field) {
    let mut requests = set.spec.all_containers().filter_map(|container| container.requests.get("memory"));
    if let Some(bytes) = requests.find(|bytes| (1..MIB).contains(*bytes)) {
        let asked = counted(*bytes as usize, "byte");
        field
            .warn("trap", format!("its pod `{}` asks for {asked} of memory; write a unit, such as Mi or Gi", set.name));
    }
}

fn warn_of_deadlines(simulation: &Simulation, workload: usize, sets: &[PodSet], field: &Field) {
    let (life, Some(first)) = (&simulation.model.lives[workload], sets.first()) else { return };
    let created = first.created_spec();
    let is_probed = sets.iter().any(|set| set.spec.probes().gate_ready());
    for setup in simulation.controllers.iter().filter(|setup| setup.governs(workload)) {
        for timer in setup.deadlines(&simulation.model, workload) {
            let (counts_preparation, counts_boot) = match timer.watches {
                Watches::Running | Watches::Initialized => (true, false),
                Watches::Ready => (true, is_probed),
                Watches::Up => (true, true),
                Watches::Started => (false, is_probed),
                _ => continue,
            };
            let start = |key| {
                let preparation = if counts_preparation { preparation(life, key) } else { 0 };
                preparation.saturating_add(if counts_boot { boot(life, &created, key) } else { 0 })
            };
            let late = share_beyond(timer.after.saturating_add(timer.late), start);
            if late >= MOST {
                let starts = match late >= NEARLY_ALL {
                    true => "nearly every start outlasts".into(),
                    false => format!("about {:.0}% of starts outlast", 100.0 * late),
                };
                let message = format!(
                    "{starts} the timeout {} of {} ({}): {}",
                    timer.key,
                    setup.name(),
                    time::format(timer.after),
                    timer.then
                );
                field.get("startup").warn("trap", message);
            }
        }
    }
}

fn warn_of_probe(life: &Life, set: &PodSet, field: &Field) {
    let probes = set.spec.probes();
    let Some(probe) = probes.killer() else { return };
    let name = if probes.startup.is_some() { "startupProbe" } else { "livenessProbe" };
    let deadline = probe.delay.saturating_add(probe.period.saturating_mul(probe.failures.into()));
    let killed = |pod: &PodSpec| share_beyond(deadline, |key| boot(life, pod, key));
    let (first_boots, restarts) = (killed(&set.created_spec()), killed(&set.restarted_spec()));
    let allowed = time::format(deadline);
    let message = if first_boots >= SOME {
        format!(
            "about {:.0}% of boots outlast the {allowed} that the {name} of `{}` allows, so the kubelet kills them \
             and they start over; raise the probe's failureThreshold",
            100.0 * first_boots,
            set.name
        )
    } else if restarts >= SOME {
        format!(
            "only a boosted boot passes the {name} of `{}`, and a restart is not boosted: about {:.0}% of restarts \
             outlast its {allowed} and are killed again; raise the probe's failureThreshold",
            set.name,
            100.0 * restarts
        )
    } else {
        return;
    };
    field.at("startup.boot").warn("trap", message);
}
