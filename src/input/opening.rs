//! Opens what wraps the objects of a file: Lists, ConfigMaps and Helm values. The systems say how their files are known.

use super::objects;
use crate::api::Kindless;
use crate::doc::{self, Error, Node, Problem, ProblemKind, Source, kind_of, with_kind};
use crate::systems::{self, WORKLOAD_KINDS};
use std::sync::{Arc, LazyLock};

const SCENARIO: Kindless = Kindless::new(|object| Kindless::has_section(object, &["workloads"]));

/// The files that have no `kind`, each with the one that it is given. Of two that fit, the first counts.
static KINDLESS: LazyLock<Vec<(&str, &Kindless)>> = LazyLock::new(|| {
    let of_systems = systems::file_keys().filter_map(|(_, file)| Some((file.kinds[0], file.kindless?)));
    of_systems.chain([("Scenario", &SCENARIO)]).collect::<Vec<_>>().into_iter().rev().collect()
});

/// Each kind that is read, with a word that its `apiVersion` has.
static READ_KINDS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let general = WORKLOAD_KINDS.iter().chain(objects::KINDS).chain(&["Node", "ConfigMap", "List", "Scenario"]);
    let of_systems = systems::file_keys().flat_map(|(_, file)| file.kinds.iter().map(|&kind| (kind, file.group)));
    general.map(|&kind| (kind, "")).chain(of_systems).collect()
});

/// Adds the objects of a document to `objects`. Opening an opened object changes nothing.
pub fn open_objects(document: &Node, objects: &mut Vec<Node>) -> Result<(), Error> {
    let mut listed = Vec::new();
    doc::open_lists(document, &mut listed);
    for object in listed {
        let parts = match object.peek_text("kind") {
            Some("ConfigMap") if object.name() == Some("cluster-autoscaler-priority-expander") => {
                Some(priorities(&object)?)
            }
            Some("ConfigMap") => {
                let values = object.peek("data").map_or(&[][..], Node::entries).iter().map(|entry| &entry.node);
                Some(values.filter(|value| value.text().is_some()).cloned().collect())
            }
            Some(kind) => check_spelling(&object, kind).map(|()| None)?,
            None => KINDLESS.iter().find_map(|(_, file)| (file.in_helm_values)(&object)),
        };
        let Some(parts) = parts else {
            objects.push(recognised(object));
            continue;
        };
        for part in parts {
            objects.extend(if part.is_map() { vec![recognised(part)] } else { configurations(&part)? });
        }
    }
    Ok(())
}

fn kindless(object: &Node) -> Option<(&'static str, &'static Kindless)> {
    object.peek_text("kind").is_none().then(|| KINDLESS.iter().copied().find(|(_, file)| (file.fits)(object)))?
}

fn recognised(object: Node) -> Node {
    kindless(&object).map_or_else(|| object.clone(), |(kind, _)| with_kind(&object, kind))
}

/// Refuses a kind that differs from one that is read only in letter case or punctuation. Passing it over as a kind
/// without bearing would lose it silently.
fn check_spelling(object: &Node, kind: &str) -> Result<(), Error> {
    let letters = kind.trim_matches(|c: char| !c.is_alphanumeric());
    let is_like = |(known, group): &&(&str, &str)| {
        known.eq_ignore_ascii_case(letters)
            && (group.is_empty() || object.peek_text("apiVersion").is_none_or(|version| version.contains(group)))
    };
    let Some((meant, _)) = READ_KINDS.iter().find(is_like).filter(|known| known.0 != kind) else { return Ok(()) };
    Error::unless_empty(vec![Problem {
        file: object.place.source.name.clone(),
        line: object.peek("kind").map_or(0, |kind| kind.place.source.file_line(kind.place.line)),
        field: "kind".into(),
        kind: ProblemKind::NotSupported,
        message: format!("is not spelt as Kubernetes has it; write {meant}"),
    }])
}

/// The priority expander's ConfigMap has a fixed name, and a text with nothing in it that would tell what it is.
fn priorities(config_map: &Node) -> Result<Vec<Node>, Error> {
    let Some(string) = config_map.peek("data").and_then(|data| data.peek("priorities")) else { return Ok(Vec::new()) };
    let documents = doc::parse(string.text().unwrap_or_default(), &source_within(string))?;
    Ok(documents.into_iter().map(|map| with_kind(&config_map.map([("priorities", map)]), "PriorityExpander")).collect())
}

fn source_within(string: &Node) -> Arc<Source> {
    Arc::new(Source { name: string.place.source.name.clone(), path: None, host: Some(string.clone()) })
}

/// The configurations in a string. Any other text, such as a script or an application's own settings, has none.
fn configurations(string: &Node) -> Result<Vec<Node>, Error> {
    let Some(text) = string.text() else { return Ok(Vec::new()) };
    let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let is_ours = |document: &Node| match (kindless(document), kind_of(document)) {
        (Some((_, file)), _) => has_any(file.sure_words) || has_any(file.likely_words),
        (None, kind) => kind.is_some_and(|kind| kind.ends_with("Configuration")),
    };
    let is_meant_for_us = || match text.contains("Configuration") {
        true => text.contains("apiVersion"),
        false => KINDLESS.iter().any(|(_, file)| has_any(file.sure_words)),
    };
    match doc::parse(text, &source_within(string)) {
        Ok(documents) => Ok(documents.into_iter().filter(is_ours).map(recognised).collect()),
        Err(error) if is_meant_for_us() => Err(error),
        Err(_) => Ok(Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(text: &str) -> Result<Vec<Node>, Error> {
        let mut objects = Vec::new();
        open_objects(&doc::parse(text, &Source::named("f"))?[0], &mut objects).map(|()| objects)
    }

    #[test]
    fn a_misspelt_kind_is_refused_and_a_foreign_one_is_not() {
        for kind in WORKLOAD_KINDS.iter().chain(&["ClusterQueue", "LimitRange"]).filter(|kind| !kind.contains('.')) {
            for slip in [kind.to_lowercase(), format!("{kind}.")] {
                assert!(open(&format!("kind: {slip}")).is_err_and(|error| error.to_string().ends_with(kind)), "{slip}");
            }
        }
        assert!(open("{apiVersion: serving.knative.dev/v1, kind: configuration}").is_ok());
        assert!(open("{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: configuration}").is_err());
    }

    #[test]
    fn a_file_without_a_kind_is_known_by_its_sections() {
        for (text, expected) in [
            ("{workloads: {}, cluster: {}, scheduler: {}}", vec![Some("Scenario")]),
            ("{scheduler: {}}", vec![Some("CubeMaster")]),
            ("{Workload: {}}", vec![Some("NVCA")]),
            (
                "{agentConfig: {mergeConfig: 'workload: {}'}, agent: {workerDegradationPeriod: 1m}}",
                vec![Some("NVCA"); 2],
            ),
            (
                "{kind: ConfigMap, data: {a: 'appwrapper: {}', b: 'cluster: {name: db}'}}",
                vec![Some("AppWrapperConfig")],
            ),
            ("{scheduler: cron}", vec![None]),
        ] {
            let objects = open(text).unwrap();
            assert_eq!(objects.iter().map(kind_of).collect::<Vec<_>>(), expected, "{text}");
        }
    }

    #[test]
    fn a_line_inside_a_config_map_is_the_files_line() {
        for (gap, line) in [("", 7), ("\n\n", 9)] {
            let objects = open(&format!(
                "kind: ConfigMap\ndata:\n  run.sh: 'echo: ['\n  c.yaml: |\n{gap}    kind: Configuration\n\n    key: 1\n"
            ))
            .unwrap();
            let place = &objects[0].peek("key").unwrap().place;
            assert_eq!((objects.len(), place.source.file_line(place.line)), (1, line));
        }
    }
}
