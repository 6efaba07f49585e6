//! Times things that are compared. The machine's speed drifts, so they take turns three times, and the best
//! time of each counts.

use std::time::Instant;

/// Whether the command line picks this row: it has no words, or one that is in the name.
pub fn is_wanted(name: &str) -> bool {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    words.is_empty() || words.iter().any(|word| name.contains(word))
}

/// For each piece of work, its best seconds and what it gave last.
pub fn race<T, const N: usize>(works: [impl Fn() -> T; N]) -> [(f64, T); N] {
    let round = || {
        works.each_ref().map(|work| {
            let (began, result) = (Instant::now(), work());
            (began.elapsed().as_secs_f64(), result)
        })
    };
    let (earlier, mut last) = ([round(), round()], round());
    for (index, (seconds, _)) in last.iter_mut().enumerate() {
        *seconds = earlier.iter().map(|round| round[index].0).fold(*seconds, f64::min);
    }
    last
}
