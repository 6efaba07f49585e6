//! Sorts jobs into a few classes of like size.

use crate::history::{History, Job};
use std::collections::{BTreeMap, BTreeSet};

const MOST_CLASSES: usize = 24;
/// With more kinds of job than this, their names are not used.
const MOST_GROUPS: usize = 12;
/// How many doublings of pods, of GPUs and of CPUs a class spans: the first of these that gives few enough.
const COARSENESS: [[f64; 3]; 7] =
    [[1., 1., 1.], [1., 1., 2.], [1., 1., 4.], [1., 1., 64.], [1., 2., 64.], [2., 2., 64.], [4., 64., 64.]];

pub struct Class {
    pub name: String,
    /// Indices into the history's jobs, rising.
    pub members: Vec<usize>,
    pub pods: u32,
    /// CPUs, bytes of memory and GPUs of each pod. All are 0 where the history gives no sizes.
    pub each: [f64; 3],
}

/// The classes of the jobs that `counts`, the most frequent first. `node` is the largest node, for jobs whose
/// pods are not on record.
pub fn classes(history: &History, node: [f64; 3], counts: impl Fn(&Job) -> bool) -> Vec<Class> {
    let jobs = || history.jobs.iter().enumerate().filter(|pair| counts(pair.1));
    let by_group = jobs().map(|pair| pair.1.group).collect::<BTreeSet<_>>().len() <= MOST_GROUPS;
    let key = |job: &Job, coarseness: [f64; 3]| {
        let ([cpus, _, gpus], pods) = (job.size.amounts(), f64::from(job.size.pods_on(node)));
        let amounts = [pods, gpus / pods, cpus / pods];
        // Parts of a GPU stay apart from whole ones, and none from any.
        let band =
            |i: usize| (libm::log2(amounts[i].max(if i == 2 { 1.0 } else { 0.0 })) / coarseness[i]).floor() as i32;
        (if by_group { job.group } else { 0 }, [0, 1, 2].map(band))
    };
    let few = |coarseness: &[f64; 3]| {
        let mut keys = BTreeSet::new();
        jobs().all(|(_, job)| !keys.insert(key(job, *coarseness)) || keys.len() <= MOST_CLASSES)
    };
    let coarseness = COARSENESS.into_iter().find(few).unwrap_or(COARSENESS[COARSENESS.len() - 1]);
    let mut sorted: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    jobs().for_each(|(index, job)| sorted.entry(key(job, coarseness)).or_default().push(index));
    let mut of_group = BTreeMap::new();
    sorted.keys().for_each(|key| *of_group.entry(key.0).or_insert(0) += 1);
    let mut sorted: Vec<_> = sorted.into_iter().collect();
    sorted.sort_by_key(|class| std::cmp::Reverse(class.1.len()));
    let (mut classes, mut names) = (Vec::new(), BTreeSet::new());
    for ((group, _), members) in sorted {
        let (pods, each) = typical(members.iter().map(|&index| &history.jobs[index]), node);
        let stem = name(&history.groups[group as usize], of_group[&group] > 1, pods, each);
        let numbered = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let name = numbered.into_iter().find(|name| names.insert(name.clone())).unwrap_or_default();
        classes.push(Class { name, members, pods, each });
    }

    classes
}

/// The mean size, weighted by time held, so that the class holds as many resource hours as its jobs did.
fn typical<'a>(jobs: impl Iterator<Item = &'a Job>, node: [f64; 3]) -> (u32, [f64; 3]) {
    let (mut time, mut pods, mut totals) = (0.0, 0.0, [0.0; 3]);
    for job in jobs {
        let weight = job.held().max(1.0);
        (time, pods) = (time + weight, pods + weight * f64::from(job.size.pods_on(node)));
        totals = [0, 1, 2].map(|resource| totals[resource] + weight * job.size.amounts()[resource]);
    }
    let [cpus, memory, gpus] = totals.map(|total| total / pods);
    let cpus = if cpus >= 10.0 { cpus.round() } else { (cpus * 100.0).round().max(cpus.ceil().min(1.0)) / 100.0 };
    // The margin keeps a mean of like jobs from falling a hair below their size.
    ((pods / time).round() as u32, [cpus, memory * (1.0 + 1e-9), if gpus > 0.995 { gpus.round() } else { gpus }])
}

fn name(group: &str, needs_size: bool, pods: u32, [cpus, _, gpus]: [f64; 3]) -> String {
    let group: String = group.chars().map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' }).take(40).collect();
    let each = match (gpus, cpus) {
        (0.0, 0.0) => "jobs".into(),
        (0.0, _) => format!("{}cpu", cpus.round().max(1.0)),
        (..1.0, _) => "part-gpu".into(),
        _ => format!("{gpus}gpu"),
    };
    let size = if pods > 1 { format!("{pods}x{each}") } else { each };
    match group.trim_matches('-') {
        "" => size,
        group if needs_size => format!("{group}-{size}"),
        group => group.into(),
    }
}
