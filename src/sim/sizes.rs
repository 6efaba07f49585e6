//! Sorts jobs by size, so that a comparison of schedulers shows who waits. It goes by GPUs, or with none by pods.

use crate::model::Model;

/// What the sizes are called among a result's scopes.
pub const SIZES: &str = "sizes";

/// The largest job of each size but the last.
const BOUNDS: [u32; 6] = [0, 1, 4, 8, 32, 128];

/// By class, the place of its size among all.
pub fn of_classes(model: &Model) -> Vec<usize> {
    let has_gpus = has_gpus(model);
    let amounts = model.classes.iter().map(|class| if has_gpus { class.gpus } else { class.pods.into() });
    amounts.map(|amount| BOUNDS.partition_point(|&bound| f64::from(bound) < amount)).collect()
}

fn has_gpus(model: &Model) -> bool {
    model.classes.iter().any(|class| class.gpus > 0.0)
}

/// The sizes that are reported on, the smallest first, each with its name. There are none unless there are several.
pub fn named(model: &Model) -> Vec<(usize, String)> {
    let mut sizes = if model.reports_sizes { of_classes(model) } else { Vec::new() };
    // The classes of a snapshot come last, and its jobs are not measured.
    sizes.truncate(model.classes_of(model.own_workloads().len()).start);
    sizes.sort_unstable();
    sizes.dedup();
    let noun = if has_gpus(model) { "GPU" } else { "pod" };
    let name = |size: usize| match (size, BOUNDS.get(size)) {
        (0, _) => format!("no {noun}"),
        (1, _) => format!("1 {noun}"),
        (_, Some(most)) => format!("{}-{most} {noun}s", BOUNDS[size - 1] + 1),
        (_, None) => format!("over {} {noun}s", BOUNDS[size - 1]),
    };
    sizes.iter().filter(|_| sizes.len() > 1).map(|&size| (size, name(size))).collect()
}
