//! A scenario's `ignore`: the user's word that something which is not simulated does not matter to their question.

use crate::doc::{Field, Node, Problem};

/// A list of names, or one text with commas between them.
pub fn names(field: &Field) -> Vec<String> {
    let field = field.unlisted();
    let texts = if field.node().is_some_and(Node::is_list) { field.texts() } else { vec![field.text()] };
    texts
        .iter()
        .flat_map(|text| text.split(','))
        .map(|name| name.trim().into())
        .filter(|name: &String| !name.is_empty())
        .collect()
}

/// Those of the things that are not simulated which are not `ignored`, and last how to go on without them.
pub fn refusals(unsimulated: Vec<(String, Problem)>, ignored: &[String]) -> Vec<Problem> {
    let (mut names, mut problems) = (ignored.to_vec(), Vec::new());
    for (name, problem) in unsimulated.into_iter().filter(|(name, _)| !ignored.contains(name)) {
        if !names.contains(&name) {
            names.push(name);
        }
        problems.push(problem);
    }
    if let Some(last) = problems.last() {
        let message = format!(
            "figures that leave this out could be wrong; if it does not matter to your question, add `ignore: [{}]` \
             to the scenario, or pass --set ignore={}",
            names.join(", "),
            names.join(",")
        );
        problems.push(Problem { file: String::new(), line: 0, field: String::new(), kind: last.kind, message });
    }
    problems
}
