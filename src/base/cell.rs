//! Users' text as a cell of a CSV file.

use super::text::printable;

/// With control characters as escapes, and an apostrophe before what a spreadsheet could take for a formula.
/// Where the list separator is a semicolon, a spreadsheet starts a cell after one too.
pub fn inert(text: &str) -> String {
    let guarded = |part: &str| {
        let formula = part.trim_start().trim_start_matches('"').starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if formula { "'" } else { "" })
    };
    printable(text).split(';').map(guarded).collect::<Vec<_>>().join(";")
}
