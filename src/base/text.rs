//! Wording shared by messages and reports.

use crate::base::order::Arrange;

/// The candidates closest in spelling to `word`, best first.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>, most: usize) -> Vec<&'a str> {
    let plain = |text: &str| text.chars().filter(|&c| c != '_').take(100).collect::<String>().to_lowercase();
    let word = plain(word);
    let likeness = |candidate: &str| {
        let candidate = plain(candidate);
        let inside =
            word.len() >= 3 && candidate.len() >= 3 && (candidate.contains(&word) || word.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&word, &candidate) + if inside { 0.4 } else { 0.0 }
    };
    let mut ranked: Vec<_> = candidates.into_iter().map(|c| (likeness(c), c)).filter(|pair| pair.0 >= 0.55).collect();
    ranked.arrange_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    ranked.dedup();
    ranked.into_iter().take(most).map(|pair| pair.1).collect()
}

/// The candidate that `word` differs from only by letter case, separators or a slip of the finger. None if
/// `word` is that candidate.
pub fn near_miss<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.chars().filter(|c| !"_-".contains(*c)).take(100).collect::<String>().to_lowercase();
    let distances =
        candidates.into_iter().map(|known| (strsim::damerau_levenshtein(&plain(word), &plain(known)), known));
    let (_, nearest) = distances.filter(|&(distance, known)| distance <= (known.len() / 5).min(2)).min()?;
    (nearest != word).then_some(nearest)
}

/// What to write in place of `word`: the nearest candidates, or else all of them.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match nearest(word, candidates.iter().copied(), 3).as_slice() {
        [] if candidates.is_empty() => "there is none to choose from".into(),
        [] => format!("write one of {}", some_of(&candidates, 16)),
        close => format!("did you mean {}?", close.join(" or ")),
    }
}

/// A list for a sentence, cut off after `most` items.
pub fn some_of(items: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<&str> = items.iter().take(most).map(AsRef::as_ref).collect();
    match items.len().saturating_sub(most) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// `3 nodes`, `1 node`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number as u64), if number == 1 { "" } else { "s" })
}

/// A number to three significant digits, or to the unit if it has more.
pub fn rounded(value: f64) -> String {
    let size = value.abs();
    if size >= 99.95 {
        return format!("{}{}", if value < 0.0 { "-" } else { "" }, grouped(size.round() as u64));
    }
    if size < 5e-7 {
        return "0".into();
    }
    let decimals = (2.0 - libm::log10(size * 1.0005).floor()).clamp(1.0, 6.0) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
}

/// The unit in which a span of this many seconds reads best, and its length in seconds.
pub fn time_unit(seconds: f64) -> (&'static str, f64) {
    match seconds.abs() {
        size if size > 0.0 && size < 1.0 => ("ms", 0.001),
        ..120.0 => ("s", 1.0),
        ..7_200.0 => ("min", 60.0),
        ..259_200.0 => ("h", 3_600.0),
        _ => ("d", 86_400.0),
    }
}

/// A rounded span for people: `4.5 min`.
pub fn span(seconds: f64) -> String {
    let (unit, length) = time_unit(seconds);
    format!("{} {unit}", rounded(seconds / length))
}

/// Whether a character could steer a terminal, reorder a line, or make XML invalid.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Users' text with its control characters made visible.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_control(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A value as a message quotes it: printable and short.
pub fn quoted(text: &str) -> String {
    let short: String = text.chars().take(60).collect();
    format!("`{}{}`", printable(&short), if short.len() < text.len() { "..." } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0.0, 0.012345, 9.9996, 45.67, -1234.5].map(rounded), ["0", "0.0123", "10", "45.7", "-1,235"]);
        assert_eq!([0.25, 90.0, 270.0].map(span), ["250 ms", "90 s", "4.5 min"]);
    }

    #[test]
    fn suggestions_prefer_the_nearest_spelling() {
        assert_eq!(suggest("horizn", ["seed", "horizon"]), "did you mean horizon?");
        assert_eq!(suggest("colour", ["seed", "horizon"]), "write one of seed, horizon");
    }

    #[test]
    fn escapes_do_not_reach_the_terminal() {
        assert_eq!(printable("a\u{1b}[2J\u{202e}é"), "a\\u{1b}[2J\\u{202e}é");
    }
}
