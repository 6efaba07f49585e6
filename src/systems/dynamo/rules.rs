//! What makes the operator refuse its OperatorConfiguration. Its defaults replace zero and empty values first.

use super::duration;
use crate::base::text::suggest;
use crate::base::time::SECOND;
use crate::doc::format::{Choice, Flag, Int};
use crate::doc::{Field, ProblemKind};

const SECTIONS: &[&str] = &[
    "apiVersion",
    "kind",
    "server",
    "leaderElection",
    "namespace",
    "orchestrators",
    "infrastructure",
    "ingress",
    "rbac",
    "mpi",
    "checkpoint",
    "discovery",
    "gpu",
    "logging",
    "security",
    "dra",
    "serviceMesh",
    "multiCluster",
    "lpx",
];

pub fn check(config: &Field) {
    config.ignoring_others(SECTIONS);
    config.get("apiVersion").opt(Choice(&["operator.config.dynamo.nvidia.com/v1alpha1"]));
    config.at("namespace.scope").ignoring_others(&["leaseDuration", "leaseRenewInterval"]);
    config.at("orchestrators.grove").ignoring_others(&["enabled", "terminationDelay"]);
    config.get("orchestrators").warn_of_misspelt(&["grove"]);
    config.get("leaderElection").warn_of_misspelt(&["enabled", "id"]);
    config.get("namespace").warn_of_misspelt(&["restricted", "scope"]);
    config.get("checkpoint").warn_of_misspelt(&["enabled", "storage"]);
    for port in ["metrics", "healthProbe", "webhook"].map(|server| config.get("server").get(server).get("port")) {
        match port.node() {
            Some(node) if node.text().is_some() && node.number().is_none() => {
                port.invalid("must be a number, with no quotes")
            }
            _ => _ = port.opt(Int(0, 65_535)),
        }
    }
    if config.at("leaderElection.enabled").or(Flag, false) {
        require(&config.at("leaderElection.id"), "when leader election is enabled");
    }
    if config.at("namespace.restricted").text().is_empty() {
        for role in ["plannerClusterRoleName", "dgdrProfilingClusterRoleName", "eppClusterRoleName"] {
            require(&config.get("rbac").get(role), "for a cluster-wide operator");
        }
    }
    lease(&config.get("namespace"));
    ["sshSecretName", "sshSecretNamespace"]
        .into_iter()
        .for_each(|key| require(&config.get("mpi").get(key), "in every mode"));
    if let Some(url) = unstored(config, "infrastructure").map(|section| section.get("modelExpressURL"))
        && let Err(why) = check_url(&url.text())
    {
        url.invalid(format!("is no URL: {why}"));
    }
    one_of(&config.at("discovery.backend"), &["kubernetes", "etcd"]);
    if let Some(storage) =
        unstored(&config.get("checkpoint"), "storage").filter(|_| config.at("checkpoint.enabled").or(Flag, false))
    {
        one_of(&storage.get("type"), &["pvc", "s3", "oci"]);
        for kind in ["s3", "oci"].into_iter().filter(|&kind| storage.get("type").text() == kind) {
            require(&storage.get(kind).get("uri"), "for this type of storage");
        }
    }
    let delay = config.at("orchestrators.grove.terminationDelay");
    if duration(&delay, SECOND) < 0 {
        delay.invalid("is negative; write a time such as 15m");
    }
}

/// A section whose addresses may hold credentials, so that it is checked but not kept with a result.
fn unstored<'a>(parent: &Field<'a>, key: &str) -> Option<Field<'a>> {
    parent.other_keys(|other| other != key).pop().map(|found| found.1)
}

fn require(field: &Field, when: &str) {
    if field.text().is_empty() {
        field.missing(format!("is required {when}"));
    }
}

fn one_of(field: &Field, known: &[&str]) {
    let text = field.text();
    if !text.is_empty() && !known.contains(&&*text) {
        field.refuse(ProblemKind::NotSupported, format!("is not supported; {}", suggest(&text, known.iter().copied())));
    }
}

fn lease(namespace: &Field) {
    let (length, renewal) = (namespace.at("scope.leaseDuration"), namespace.at("scope.leaseRenewInterval"));
    let spans = (duration(&length, 30 * SECOND), duration(&renewal, 10 * SECOND));
    if namespace.get("restricted").text().is_empty() {
        return;
    }
    for (field, span) in [(&length, spans.0), (&renewal, spans.1)] {
        if span < 0 {
            field.invalid("is negative; write a time above zero");
        }
    }
    if spans.0 > 0 && spans.1 >= spans.0 {
        renewal.invalid("must be shorter than leaseDuration; the defaults are 10s and 30s");
    }
}

/// Go's URL parser is lenient, and this refuses only what it does.
fn check_url(url: &str) -> Result<(), &'static str> {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    let is_scheme = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let after_scheme = url.split_once(':').filter(|(word, _)| is_scheme(word)).map(|pair| pair.1);
    let rest = after_scheme.unwrap_or(url).split('?').next().unwrap_or_default();
    let escaped = |text: &str| {
        text.split('%')
            .skip(1)
            .all(|part| part.get(..2).is_some_and(|code| code.chars().all(|c| c.is_ascii_hexdigit())))
    };
    let opaque = after_scheme.is_some() && !rest.starts_with('/');
    if url.chars().any(|c| c.is_ascii_control()) {
        return Err("it has a control character");
    } else if after_scheme.is_none() && rest.split('/').next().is_some_and(|first| first.contains(':')) {
        return Err("it has a colon but no scheme; begin it with http://");
    } else if !escaped(fragment) || !(opaque || escaped(rest)) {
        return Err("a % needs two hex digits");
    }
    let Some(authority) = rest.strip_prefix("//").and_then(|rest| rest.split('/').next()) else { return Ok(()) };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let port = match host.strip_prefix('[') {
        Some(inner) => Some(inner.rsplit_once(']').ok_or("its [ is not closed")?.1)
            .filter(|tail| !tail.is_empty())
            .map(|tail| tail.strip_prefix(':').unwrap_or("x")),
        None => host.rsplit_once(':').map(|pair| pair.1),
    };
    if port.is_some_and(|port| !port.chars().all(|c| c.is_ascii_digit())) {
        Err("its port is not a number")
    } else if host.contains([' ', '{', '}', '|', '\\', '^', '`']) {
        Err("its host has a character that no host can")
    } else {
        Ok(())
    }
}
