//! Small value types that everything else is written in.

pub mod cell;
pub mod cron;
pub mod dist;
pub mod gpus;
pub mod limits;
pub mod logarithm;
pub mod order;
pub mod quantity;
pub mod random;
pub mod slab;
pub mod text;
pub mod time;

/// Settings for a property test that tries the same cases on every run.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// One item of a JSON list, for tests that make random scenarios.
#[cfg(test)]
pub fn one_of(draws: &mut random::Stream, choices: serde_json::Value) -> serde_json::Value {
    choices[draws.below(choices.as_array().unwrap().len())].clone()
}

/// Marks the branch that it is in as rare, so that the compiler keeps that out of the way of the usual path.
#[cold]
#[inline(always)]
pub fn seldom<T>(value: T) -> T {
    value
}
