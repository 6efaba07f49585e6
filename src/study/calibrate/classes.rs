//! Sorts jobs into a few classes of like size.

use super::setting::Setting;
use crate::base::order::Arrange;
use crate::history::{History, LoggedJob};
use crate::input::init::Kind;
use std::collections::{BTreeMap, BTreeSet};

const MOST_CLASSES: usize = 24;
/// With more kinds of job than this, their names are not used.
const MOST_NAMES: usize = 12;
/// How many doublings of pods, of GPUs and of CPUs a class spans: the first of these that gives few enough.
const COARSENESS: [[f64; 3]; 7] =
    [[1., 1., 1.], [1., 1., 2.], [1., 1., 4.], [1., 1., 64.], [1., 2., 64.], [2., 2., 64.], [4., 64., 64.]];
/// The same for the GPUs and the CPUs of whole jobs.
const WHOLE_COARSENESS: [[f64; 2]; 5] = [[1., 2.], [1., 4.], [2., 4.], [4., 64.], [64., 64.]];

pub struct FittedClass<'a> {
    pub name: String,
    pub kind: &'a Kind,
    /// Indices into the history's jobs, rising.
    pub members: Vec<usize>,
    pub shape: FittedShape,
}

pub enum FittedShape {
    /// All its jobs are taken to be of one size. The amounts are 0 where the history gives no sizes.
    Typical {
        pods: u32,
        /// CPUs, bytes of memory and GPUs of each pod.
        each: [f64; 3],
    },
    /// Its jobs keep their own sizes, which lie in these ranges of `arrivals.only`.
    Recorded { ranges: Vec<(&'static str, String)> },
}

pub fn kinds(history: &History, setting: &Setting) -> Vec<Kind> {
    let named = setting.queues.kinds(history, true);
    if named.len() <= MOST_NAMES { named } else { setting.queues.kinds(history, false) }
}

/// The `jobs` by kind and by the first of the `bandings` that gives few enough classes, or else the last.
fn sort<B: Copy, K: Ord>(
    history: &History,
    jobs: &[usize],
    kinds: &[Kind],
    bandings: &[B],
    band: impl Fn(&LoggedJob, B) -> K,
) -> BTreeMap<(usize, K), Vec<usize>> {
    let mut kind_of = vec![0; history.groups.len()];
    kinds
        .iter()
        .enumerate()
        .for_each(|(place, kind)| kind.groups.iter().for_each(|&group| kind_of[group as usize] = place));
    let key =
        |index: usize, banding: B| (kind_of[history.jobs[index].group as usize], band(&history.jobs[index], banding));
    let few = |banding: &B| {
        let mut keys = BTreeSet::new();
        jobs.iter().all(|&index| !keys.insert(key(index, *banding)) || keys.len() <= MOST_CLASSES)
    };
    let banding = bandings.iter().copied().find(few).unwrap_or(bandings[bandings.len() - 1]);
    let mut sorted: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    jobs.iter().for_each(|&index| sorted.entry(key(index, banding)).or_default().push(index));
    sorted
}

/// Parts of a GPU stay apart from whole ones, and none from any.
fn band(amount: f64, doublings: f64) -> i32 {
    (libm::log2(amount) / doublings).floor() as i32
}

/// Classes of one size each. `node` is the largest node, for jobs whose pods are not on record.
pub fn of_typical_size<'a>(
    history: &History,
    jobs: &[usize],
    kinds: &'a [Kind],
    node: [f64; 3],
) -> Vec<FittedClass<'a>> {
    let sorted = sort(history, jobs, kinds, &COARSENESS, |job, doublings| {
        let [cpus, _, gpus] = job.size.amounts();
        let pods = f64::from(job.size.pods_on(node));
        let bands =
            [band(pods, doublings[0]), band(gpus / pods, doublings[1]), band((cpus / pods).max(1.0), doublings[2])];
        (bands, history.groups[job.group as usize].gpu.as_str())
    });
    let class = |((kind, _), members): ((usize, _), Vec<usize>)| {
        let (pods, each) = typical(members.iter().map(|&index| &history.jobs[index]), node);
        FittedClass {
            name: size_name(pods, each),
            kind: &kinds[kind],
            members,
            shape: FittedShape::Typical { pods, each },
        }
    };
    named(sorted.into_iter().map(class).collect())
}

/// Classes by the GPUs of the whole job, or without any by its CPUs. Together they take a job of any size.
pub fn of_recorded_size<'a>(history: &History, jobs: &[usize], kinds: &'a [Kind]) -> Vec<FittedClass<'a>> {
    let main_amount = |job: &LoggedJob| job.size.amounts()[if job.size.gpu_milli > 0 { 2 } else { 0 }];
    let sorted = sort(history, jobs, kinds, &WHOLE_COARSENESS, |job, [gpus, cpus]| match job.size.gpu_milli {
        0 => (false, band(main_amount(job).max(1.0), cpus)),
        _ => (true, band(main_amount(job), gpus).max(-1)),
    });
    let has_both =
        |kind: usize| [false, true].iter().all(|&has| sorted.keys().any(|key| key.0 == kind && key.1.0 == has));
    let amounts =
        |members: &[usize]| members.iter().map(|&index| main_amount(&history.jobs[index])).collect::<Vec<f64>>();
    let least: Vec<f64> =
        sorted.values().map(|members| amounts(members).into_iter().fold(f64::MAX, f64::min)).collect();
    let keys: Vec<(usize, bool)> = sorted.keys().map(|(kind, (has_gpus, _))| (*kind, *has_gpus)).collect();
    let mut classes = Vec::new();
    for (place, members) in sorted.values().enumerate() {
        let (kind, has_gpus) = keys[place];
        let from = match place > 0 && keys[place - 1] == keys[place] {
            true => Some(least[place]),
            false => (has_gpus && has_both(kind)).then_some(0.001),
        };
        let below = (keys.get(place + 1) == Some(&keys[place])).then(|| least[place + 1]);
        let bounds = [from.map(|from| format!("from: {from}")), below.map(|below| format!("below: {below}"))];
        let bounds: Vec<String> = bounds.into_iter().flatten().collect();
        let range =
            (!bounds.is_empty()).then(|| (if has_gpus { "gpus" } else { "cpu" }, format!("{{{}}}", bounds.join(", "))));
        let ranges = range.into_iter().chain((!has_gpus && has_both(kind)).then(|| ("gpus", "0".into()))).collect();
        let most = amounts(members).into_iter().fold(0.0, f64::max);
        let name = range_name(least[place], most, has_gpus);
        classes.push(FittedClass {
            name,
            kind: &kinds[kind],
            members: members.clone(),
            shape: FittedShape::Recorded { ranges },
        });
    }
    named(classes)
}

/// The most frequent first, each with its kind in its name, and with its size if the kind has several.
fn named(mut classes: Vec<FittedClass>) -> Vec<FittedClass> {
    classes.arrange_by_key(|class| std::cmp::Reverse(class.members.len()));
    let kinds: Vec<&Kind> = classes.iter().map(|class| class.kind).collect();
    let mut names = BTreeSet::new();
    for class in &mut classes {
        let plain = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
        let kind: String = class.kind.name.chars().map(plain).take(40).collect();
        let stem = match kind.trim_matches('-') {
            "" => class.name.clone(),
            kind if kinds.iter().filter(|other| std::ptr::eq(**other, class.kind)).count() > 1 => {
                format!("{kind}-{}", class.name)
            }
            kind => kind.into(),
        };
        let numbered = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        class.name = numbered.into_iter().find(|name| names.insert(name.clone())).unwrap_or_default();
    }
    classes
}

/// The mean size, weighted by time held, so that the class holds as many resource hours as its jobs did.
fn typical<'a>(jobs: impl Iterator<Item = &'a LoggedJob>, node: [f64; 3]) -> (u32, [f64; 3]) {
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

fn size_name(pods: u32, [cpus, _, gpus]: [f64; 3]) -> String {
    let each = if gpus > 0.0 { range_name(gpus, gpus, true) } else { range_name(cpus.round(), cpus, false) };
    if pods > 1 { format!("{pods}x{each}") } else { each }
}

fn range_name(least: f64, most: f64, of_gpus: bool) -> String {
    let unit = if of_gpus { "gpu" } else { "cpu" };
    match [least, most].map(|amount| amount.round().max(1.0)) {
        _ if most == 0.0 => "jobs".into(),
        _ if of_gpus && most < 1.0 => "part-gpu".into(),
        [least, most] if least == most => format!("{most}{unit}"),
        [least, most] => format!("{least}-{most}{unit}"),
    }
}
