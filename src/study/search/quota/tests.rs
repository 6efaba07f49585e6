use super::allotment::Allotment;
use super::flavor::Flavor;
use super::goals::Goals;
use super::splitter::Splitter;
use crate::api::Ask;
use crate::stats::{Metric, Replication, Scope, Values};
use crate::study::runner::Runner;
use crate::study::search::limit::Limit;
use crate::study::search::trials::{Fault, Point, Replicator, Subject, Trials};
use proptest::prelude::*;

const NAMES: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];

/// Each queue has one class of its own number.
fn allotment(queue: usize, resource: &str, amount: usize, ask: i64) -> Allotment {
    let (asks, amount) = (vec![Ask { class: queue, amount: ask, flavors: 1 }], amount as i64);
    Allotment { queue: NAMES[queue].into(), resource: resource.into(), amount, asks, ..Allotment::default() }
}

/// The mean wait of an M/M/c queue, in mean service times.
fn erlang_wait(servers: usize, load: f64) -> f64 {
    let blocked = (1..=servers).fold(1.0, |blocked, count| load * blocked / (count as f64 + load * blocked));
    let spare = servers as f64 - load;
    if spare > 0.0 { servers as f64 * blocked / (spare + load * blocked) / spare } else { f64::INFINITY }
}

/// Separate M/M/c queues with these loads, and jobs of an hour.
struct Erlang(Vec<f64>);

impl Subject for Erlang {
    fn prepare(&self, point: &[usize]) -> Result<Replicator<'_>, Fault> {
        let scope = |((name, &load), &servers): ((&str, &f64), &usize)| {
            let mut values = Values::default();
            values[Metric::WaitMean] = 3600.0 * erlang_wait(servers, load);
            Scope::workload(name, values)
        };
        let run = Replication {
            scopes: NAMES.into_iter().zip(&self.0).zip(point).map(scope).collect(),
            ..Default::default()
        };
        Ok(Box::new(move |runner, numbers, _| runner.replicate("", numbers, |_| Ok(run.clone()))))
    }
}

/// The split that the search finds, and how many it tried. It is told the loads wrongly, by the factors in `errors`.
fn searched(loads: &[f64], errors: &[f64], today: Point, target_s: f64) -> (Point, usize) {
    let allotments: Vec<_> = today.iter().enumerate().map(|(queue, &own)| allotment(queue, "slots", own, 1)).collect();
    let believed: Vec<f64> = loads.iter().zip(errors.iter().cycle()).map(|(load, error)| load * error).collect();
    let flavors = Flavor::among(&allotments, &believed, &NAMES);
    let limits = vec![Limit::new(format!("each.wait_mean_s<={target_s}").parse().unwrap())];
    let (goals, subject, runner) = (Goals { limits, ..Goals::default() }, Erlang(loads.into()), Runner::default());
    let mut splitter = Splitter::new(Trials::for_search(&subject, &runner), &goals, &flavors, &today);
    (splitter.search(today, 1, 0.7), splitter.trials.tried().count())
}

#[test]
fn what_is_spare_stays_where_it_is() {
    // 18 slots leave only just the headroom that the search wants, so it may stop one step above. An even strain
    // would give the second queue about 30.
    let split = searched(&[2.0, 13.0], &[1.0], vec![30, 10], 150.0).0;
    assert!(split == [22, 18] || split == [21, 19], "{split:?}");
}

#[test]
fn with_too_little_the_longest_wait_is_the_least_that_it_can_be() {
    let loads = [2.0, 6.0, 13.0];
    let longest =
        |split: &[usize]| loads.iter().zip(split).map(|(&load, &own)| erlang_wait(own, load)).fold(0.0, f64::max);
    let all = (0..=27).flat_map(|a| (0..=27 - a).map(move |b| longest(&[a, b, 27 - a - b])));
    assert_eq!(longest(&searched(&loads, &[1.0], vec![9; 3], 60.0).0), all.fold(f64::INFINITY, f64::min));
}

#[test]
fn cpus_follow_the_gpus_only_as_far_as_they_must() {
    for (cpus, expected) in [(64_000, [96_000, 32_000]), (500_000, [500_000; 2])] {
        let of_queue = |queue| [allotment(queue, "nvidia.com/gpu", 8000, 1000), allotment(queue, "cpu", cpus, 8000)];
        let allotments = [of_queue(0), of_queue(1)].concat();
        let split = Flavor::among(&allotments, &[9.0, 2.0], &NAMES)[0].split(&[0; 4], &[12, 4]);
        assert_eq!(split, [12_000, expected[0], 4000, expected[1]]);
    }
}

proptest! {
    #![proptest_config(crate::base::seeded(48))]

    #[test]
    fn the_only_split_that_will_do_is_found_in_few_tries(
        loads in prop::collection::vec(0.5..30.0_f64, 2..=10),
        errors in prop::collection::vec(0.6..1.6_f64, 10),
        target_s in 20.0..900.0_f64,
    ) {
        let enough = |&load: &f64| (1..).find(|&servers| 3600.0 * erlang_wait(servers, load) <= target_s).unwrap();
        let only: Point = loads.iter().map(enough).collect();
        let (total, count) = (only.iter().sum::<usize>(), only.len());
        let even = (0..count).map(|queue| total / count + usize::from(queue < total % count)).collect();
        let (found, tried) = searched(&loads, &errors, even, target_s);
        prop_assert_eq!(found, only);
        prop_assert!(tried <= 30);
    }

    #[test]
    fn every_total_stays_as_it_is(
        queues in prop::collection::vec([(0..200_000_usize, 1..9000_i64), (0..200_000_usize, 1..9000_i64)], 2..6),
        wanted in prop::collection::vec(0..60_usize, 6),
    ) {
        let allotments: Vec<Allotment> = queues.iter().enumerate().flat_map(|(queue, [cpu, other])| {
            [allotment(queue, "cpu", cpu.0, cpu.1), allotment(queue, "memory", other.0, other.1)]
        }).collect();
        let flavor = &Flavor::among(&allotments, &[1.5; 6], &NAMES)[0];
        let mut sizes = wanted[..queues.len()].to_vec();
        while !flavor.allows(&sizes) {
            sizes.iter_mut().for_each(|size| *size /= 2);
        }
        let split = flavor.split(&vec![0; allotments.len()], &sizes);
        for resource in 0..2 {
            let before: usize = queues.iter().map(|queue| queue[resource].0).sum();
            prop_assert_eq!(split.iter().skip(resource).step_by(2).sum::<usize>(), before);
        }
        prop_assert!(flavor.sizes(&split).iter().zip(&sizes).all(|(got, wanted)| got >= wanted));
    }
}
