//! Opens what wraps the objects of a file: Lists, ConfigMaps and Helm values.

use super::node::{Node, Source, Value};
use super::problem::{Error, Problem, ProblemKind};
use std::sync::Arc;

/// What an object is: its `kind`, or for files that have none, `CubeMaster` or `NVCA`.
pub fn kind_of(object: &Node) -> Option<&str> {
    let has = |names: &[&str]| {
        let mut sections = object.entries().iter().filter(|entry| entry.node.is_map() || entry.node.is_null());
        sections.any(|entry| names.iter().any(|name| entry.key.eq_ignore_ascii_case(name)))
    };
    match object.peek_text("kind") {
        // Volcano's Job has nothing in common with the built-in one.
        Some("Job") if object.peek_text("apiVersion").is_some_and(|version| version.contains("volcano")) => {
            Some("Job.batch.volcano.sh")
        }
        Some(kind) => Some(kind),
        None if has(&["workloads"]) => Some("Scenario"),
        None if has(&["scheduler", "cubelet_conf"]) => Some("CubeMaster"),
        None if has(&["agent", "workload", "cluster"]) => Some("NVCA"),
        None if has(&["appwrapper"]) => Some("AppWrapperConfig"),
        None => None,
    }
}

/// Adds the objects of a document to `objects`. Opening an opened object changes nothing.
pub fn open_objects(document: &Node, objects: &mut Vec<Node>) -> Result<(), Error> {
    let kind = document.peek_text("kind");
    if let Some(meant) = kind.and_then(|kind| misspelt(kind, document.peek_text("apiVersion").unwrap_or_default())) {
        let line = document.peek("kind").map_or(0, |kind| kind.place.source.file_line(kind.place.line));
        let message = format!("is not spelt as Kubernetes has it; write {meant}");
        let file = document.place.source.name.clone();
        let problem = Problem { file, line, field: "kind".into(), kind: ProblemKind::NotSupported, message };
        return Error::unless_empty(vec![problem]);
    }
    if document.is_list() {
        return document.items().iter().try_for_each(|item| open_objects(item, objects));
    }
    let merged = document.peek("agentConfig").and_then(|helm| helm.peek("mergeConfig"));
    let period = document.peek("agent").and_then(|agent| agent.peek("workerDegradationPeriod"));
    if let Some(listed) = kind.and_then(|kind| kind.strip_suffix("List")).filter(|&listed| listed != "CubeNode")
        && let Some(items) = document.peek("items")
    {
        // The API server leaves the kind off the items of a typed list.
        for item in items.items() {
            match item.peek("kind") {
                None if !listed.is_empty() => {
                    objects.push(with_key(item, "kind", item.holding(Value::Plain(listed.into()))))
                }
                _ => open_objects(item, objects)?,
            }
        }
    } else if kind == Some("ConfigMap") {
        for entry in document.peek("data").map_or(&[][..], Node::entries) {
            objects.extend(configurations(&entry.node)?);
        }
    } else if merged.is_some() || (period.is_some() && document.peek("workload").is_none()) {
        // NVCA's Helm values: the string wins over the one timeout that has a value of its own.
        objects.extend(period.map(|p| p.map([("workload", p.map([("workerDegradationTimeout", p.clone())]))])));
        if let Some(merged) = merged {
            objects.extend(if merged.is_map() { vec![merged.clone()] } else { configurations(merged)? });
        }
    } else if !document.is_null() {
        objects.push(document.clone());
    }
    Ok(())
}

/// The kind that was meant, if this differs from one that is simulated only in letter case or punctuation.
/// Passing it over as a kind without bearing would lose it silently.
fn misspelt(kind: &str, version: &str) -> Option<&'static str> {
    const SIMULATED: &str = "Pod Node Job Deployment StatefulSet JobSet PyTorchJob RayCluster RayJob LeaderWorkerSet AppWrapper \
        ReplicaSet CronJob RayService TrainJob MPIJob TFJob XGBoostJob PaddleJob JAXJob \
        PodCliqueSet DynamoGraphDeployment ClusterQueue LocalQueue ResourceFlavor WorkloadPriorityClass Cohort PriorityClass \
        RuntimeClass StartupCPUBoost KubeSchedulerConfiguration OperatorConfiguration ConfigMap List Scenario";
    let letters = kind.trim_matches(|c: char| !c.is_alphanumeric());
    let mut kinds = SIMULATED.split(' ').chain(version.contains("kueue").then_some("Configuration"));
    kinds.find(|known| known.eq_ignore_ascii_case(letters)).filter(|&known| known != kind)
}

fn with_key(map: &Node, key: &str, value: Node) -> Node {
    map.with(&[super::Step::Key(key.into())], value)
}

/// The configurations in a string. Any other text, such as a script or an application's own settings, has none.
fn configurations(string: &Node) -> Result<Vec<Node>, Error> {
    let Some(text) = string.text() else { return Ok(Vec::new()) };
    let source = Source { name: string.place.source.name.clone(), path: None, host: Some(string.clone()) };
    let ours = |document: &Node| match kind_of(document) {
        Some("CubeMaster") => {
            ["cubelet_conf", "common"].iter().any(|key| document.peek(key).is_some()) || text.contains("_select_")
        }
        Some("NVCA") => ["icmsURL", "workload:", "validationPolicy", "featureFlags", "byoo", "Interval"]
            .iter()
            .any(|w| text.contains(w)),
        Some(kind) => kind.ends_with("Configuration") || kind == "AppWrapperConfig",
        None => false,
    };
    match super::parse(text, &Arc::new(source)) {
        Ok(documents) => Ok(documents.into_iter().filter(ours).collect()),
        Err(error)
            if ["Configuration", "icmsURL", "cubelet_conf", "\nworkload:"].iter().any(|word| text.contains(word))
                && (text.contains("apiVersion") || !text.contains("Configuration")) =>
        {
            Err(error)
        }
        Err(_) => Ok(Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_kind_is_refused_and_a_foreign_one_is_not() {
        let open = |kind: &str| {
            let document = crate::doc::parse_value(&format!("{{kind: {kind}}}"), "f").unwrap();
            open_objects(&document, &mut Vec::new()).map_err(|error| error.to_string().contains("write ClusterQueue"))
        };
        assert_eq!(
            ["clusterqueue", "ClusterQueue.", "ClusterQueue", "Secret"].map(open),
            [Err(true), Err(true), Ok(()), Ok(())]
        );
    }

    #[test]
    fn a_line_inside_a_config_map_is_the_files_line() {
        for (gap, line) in [("", 7), ("\n\n", 9)] {
            let text = format!(
                "kind: ConfigMap\ndata:\n  run.sh: 'echo: ['\n  c.yaml: |\n{gap}    kind: Configuration\n\n    key: 1\n"
            );
            let mut objects = Vec::new();
            open_objects(&crate::doc::parse(&text, &Source::named("f")).unwrap()[0], &mut objects).unwrap();
            let place = &objects[0].peek("key").unwrap().place;
            assert_eq!((objects.len(), place.source.file_line(place.line)), (1, line));
        }
    }
}
