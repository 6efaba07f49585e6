//! What a node autoscaler needs beside its own files: pools that can grow, or a table of instance types.

use super::draft::Draft;
use super::files::File;
use crate::doc::{kind_of, scalar_text};
use crate::model::{Model, Pool};

const AUTOSCALER: [&str; 2] = ["cluster", "autoscaler"];
const PROVISION: &str = "{lognormal: {p50: 2m, p95: 4m}}";

/// Names the table among the files.
pub fn write_instance_types(files: &[File], draft: &mut Draft) {
    let tables = files.iter().filter(|file| file.objects.first().and_then(kind_of) == Some("InstanceTypes"));
    for (number, path) in tables.filter_map(|file| file.path.as_ref()).enumerate() {
        if !draft.has(&AUTOSCALER) {
            draft.admit(format!("The instance types of {path} are left out, since no autoscaler's files were given."));
        } else if number == 0 {
            draft.set(&["cluster", "instanceTypes", "table"], scalar_text(path));
            draft.assume(&["cluster", "instanceTypes", "provision"], PROVISION);
        } else {
            draft.admit(format!("Only one table of instance types is used, and {path} is left out."));
        }
    }
}

/// Lets the pools grow. `stated` has those of the nodes that were given; any others in the draft are guesses.
pub fn assume(stated: &Model, draft: &mut Draft) {
    if !draft.has(&AUTOSCALER) {
        return;
    }
    let has_label =
        |pool: &Pool, key: &str| pool.nodes.iter().any(|&node| stated.nodes[node as usize].label(key).is_some());
    let exported = || stated.pools.iter().filter(|pool| !pool.is_instance_type);
    // Karpenter manages the nodes that it has launched, and they have its label.
    let is_launched = |pool: &Pool| has_label(pool, "karpenter.sh/nodepool");
    let only_launched = draft.has(&["cluster", "autoscaler", "karpenter"])
        && (exported().any(is_launched) || draft.has(&["cluster", "instanceTypes"]));
    let grows = |pool: &&Pool| {
        if only_launched { is_launched(pool) } else { !has_label(pool, "node-role.kubernetes.io/control-plane") }
    };
    let guessed = if exported().next().is_none() { draft.keys(&["cluster", "pools"]) } else { Vec::new() };
    guessed.iter().for_each(|name| draft.assume(&["cluster", "pools", name, "count"], "0"));
    let growing: Vec<(String, u32)> = exported()
        .filter(grows)
        .map(|pool| (pool.name.clone(), pool.count))
        .chain(guessed.into_iter().map(|name| (name, 0)))
        .collect();
    for (name, count) in &growing {
        let autoscale = format!("{{min: 0, max: {}, provision: {PROVISION}}}", count.saturating_mul(4).max(100));
        draft.assume(&["cluster", "pools", name, "autoscale"], autoscale);
    }
    draft.admit("A new node is taken to join in about 2 minutes. Write your own time under `provision`.");
    if !growing.is_empty() {
        draft.admit("The bounds under each pool's `autoscale` are guesses, and the pools have no `costPerHour` yet.");
    }
}
