//! From the files that were given to one history of jobs, and the setting that they ran in.

use super::failures::NodeFailures;
use super::manifests::{self, Manifest};
use super::setting::Setting;
use super::spelling;
use super::startups::Evidence;
use crate::base::text::{counted, quoted, span};
use crate::doc::{Error, Warning};
use crate::history::History;
use crate::input::init::{Draft, Loose, NamedQueues, assume_for_classes, assume_pools, duration_text};
use crate::model::Model;

/// The workload of a scenario for which neither jobs nor a manifest were given.
pub const EXAMPLE: &str = "example";

fn unused(file: &str, why: impl std::fmt::Display) -> Warning {
    Warning::new("history-unused", format!("{file} is not used: {why}."))
}

/// A history, and the path by which a scenario can name it.
type File = (Option<String>, History);

/// The paths of several files, if all have one.
type Paths = Option<Vec<String>>;

/// The jobs of all files as one history.
pub fn joined(
    mut files: Vec<File>,
    manifests: &[Manifest],
    warnings: &mut Vec<Warning>,
) -> Result<Option<(History, Paths)>, Error> {
    if files.iter().any(|(_, file)| file.format != "pods") {
        let lists = files.extract_if(.., |(_, file)| file.format == "pods");
        let why = "its pods may be those of the other history's jobs, so they count as no jobs of their own";
        warnings.extend(
            lists
                .filter(|_| manifests.is_empty())
                .map(|(_, list)| Warning::new("history-unused", format!("{}: {why}.", list.file))),
        );
    }
    let (paths, files): (Vec<Option<String>>, Vec<History>) = files.into_iter().unzip();
    let Some(mut history) = History::merged(files)? else { return Ok(None) };
    warnings.append(&mut history.notes);
    if history.format == "pods" && !manifests.is_empty() {
        // The other pods of a list are the cluster's own services and whatever else runs now, and no flow of jobs.
        history = history.part(|job| manifests.iter().any(|manifest| !manifest.is_service && manifest.matches(job)));
    }
    Ok((!history.jobs.is_empty()).then(|| (history, paths.into_iter().collect())))
}

/// The cluster, as given or assumed, with what is known of its failures and starts.
pub fn setting(
    loose: &Loose,
    history: Option<&History>,
    others: &[History],
    manifests: Vec<Manifest>,
    mut evidence: Evidence,
    warnings: &mut Vec<Warning>,
) -> Result<Setting, Error> {
    let mut platform = loose.platform()?;
    if !platform.has(&["cluster", "nodes"]) && !platform.has(&["cluster", "pools"]) {
        let mut probe = platform.clone();
        loose.write_manifests(&mut probe);
        let classes = probe.scenario()?.build()?.simulation.model.classes;
        if history.is_some() || classes.is_empty() {
            assume_pools(history.unwrap_or(&History::default()), &mut platform);
        }
        if !classes.is_empty() {
            assume_for_classes(&classes, &mut platform);
        }
    }
    // Alone, a list of pods is fitted whole, its services too.
    let are_fitted = manifests.is_empty() && history.is_some_and(|history| history.format == "pods");
    let standing = loose.standing_pods();
    if standing > 0 && !are_fitted && !platform.has(&["cluster", "running"]) {
        platform.admit(format!(
            "No room is kept for the {} of services and DaemonSets that run now. Unless `cluster.usable` stands for \
             them, name their file as `cluster.running`.",
            counted(standing, "pod")
        ));
    }
    let model = platform.scenario()?.build()?.simulation.model;
    write_failures(others, &model, &mut platform, warnings);
    if !evidence.has_histogram() {
        let why = format!(
            "it has no counts in a histogram of start-up times, such as {}",
            quoted(Evidence::best_histogram_name())
        );
        warnings.extend(others.iter().filter(|other| !other.scrapes.is_empty()).map(|other| unused(&other.file, &why)));
    }
    let mut probe = platform.clone();
    write_example(&NamedQueues::of(&platform)?, &mut probe);
    evidence.timeout = manifests::start_timeout(&probe.scenario()?.build()?.simulation, 0);
    let mut with_manifests = platform.clone();
    loose.write_manifests(&mut with_manifests);
    Setting::new(platform, with_manifests, manifests, evidence)
}

/// A small job, in the cluster's first queue if it has any.
pub fn write_example(queues: &NamedQueues, draft: &mut Draft) {
    draft.assume(&["workloads", EXAMPLE, "pods"], "{count: 1, requests: {cpu: 1, memory: 1Gi}}");
    queues.0.first().into_iter().for_each(|queue| draft.put_in_queue(EXAMPLE, queue));
}

fn write_failures(logs: &[History], model: &Model, draft: &mut Draft, warnings: &mut Vec<Warning>) {
    let mut fitted = logs.iter().filter_map(|log| Some((log, NodeFailures::fit(log)?)));
    let Some((log, failures)) = fitted.next() else { return };
    warnings.extend(fitted.map(|(other, _)| unused(&other.file, "one fault log is read; join them into one")));
    let (nodes, every) = (model.nodes.len().max(failures.nodes_seen), failures.every(model.nodes.len()));
    if nodes > model.nodes.len() {
        let named = counted(nodes, "node");
        draft.admit(format!("Only the {named} that {} names are counted; with more, each fails less often.", log.file));
    }
    for pool in &model.pools {
        let key = |last| ["cluster", "pools", &pool.name, "failures", last];
        let (outages, nodes) = (counted(failures.outages, "outage"), counted(nodes, "node"));
        draft.explain(&key("")[..4], format!("From {outages} of {nodes}: one in {} for each.", span(every)));
        draft.set(&key("every"), format!("{{exponential: {{mean: {}}}}}", duration_text(every)));
        match &failures.repair {
            Some(curve) => draft.set(&key("repair"), spelling::dist_text(curve)),
            None => {
                draft.assume(&key("repair"), "1d");
                draft.admit("No fault in the log has ended, so a repair is taken to last a day.");
            }
        }
    }
}
