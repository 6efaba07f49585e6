//! How often the advice of `tune` and `plan` holds on random scenarios. `docs/tune.md` has the method.
//!
//! `cargo bench --bench adviser -- 50` runs fifty scenarios for each.

#[path = "../tests/command/adviser.rs"]
mod adviser;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/command/common.rs"]
mod common;

use adviser::Followed;

fn main() {
    let count = std::env::args().find_map(|word| word.parse().ok());
    report("tune", count.unwrap_or(100), adviser::follow_tune);
    report("plan", count.unwrap_or(100), adviser::follow_plan);
}

fn report(command: &str, count: u64, follow: fn(u64) -> Followed) {
    let show = |one: &Followed| {
        if !one.failures.is_empty() || one.advice == "none" {
            eprintln!("{}\n{}: {}\n", one.case, one.advice, one.failures.join("; "));
        }
    };
    let all: Vec<Followed> = (1..=count).map(follow).inspect(show).collect();
    let [changed, kept, none] =
        ["change", "keep", "none"].map(|advice| all.iter().filter(|one| one.advice == advice).count());
    let failed = all.iter().filter(|one| !one.failures.is_empty()).count();
    let advised = changed + kept;
    println!(
        "{command}: {changed} changed, {kept} kept, {none} without advice; {} of {advised} held",
        advised - failed
    );
}
