//! Holds the manual's worked examples to what the commands print.

use crate::common::Sandbox;

/// A `yaml` block that starts with `# NAME` is a file, and a `console` block is a command with its output.
/// With `UPDATE_DOCS=1` the outputs are written into the page instead.
pub fn replay(name: &str) {
    let page = format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"));
    let (sandbox, text) = (Sandbox::new(), std::fs::read_to_string(&page).unwrap());
    let replay = |block: &str| {
        if let Some((name, file)) = block.strip_prefix("yaml\n# ").and_then(|rest| rest.split_once('\n')) {
            sandbox.write(name, file);
        }
        let Some(rest) = block.strip_prefix("console\n$ requeue-sim ") else { return block.to_string() };
        let line = rest.lines().next().unwrap();
        format!("console\n$ requeue-sim {line}\n{}", sandbox.ok(&line.replace('\'', "")))
    };
    let now = text.split("```").map(replay).collect::<Vec<_>>().join("```");
    assert!(now.contains("$ requeue-sim"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&page, &now).unwrap();
    } else {
        assert!(now == text, "{page} is out of date; run this test with UPDATE_DOCS=1. It would read:\n{now}");
    }
}

#[test]
fn the_published_packing_figures_are_those_of_the_paper() {
    let vectors: serde_json::Value = serde_json::from_str(include_str!("../vectors/gpu-packing.json")).unwrap();
    let page = include_str!("../../docs/systems/gpu-policies.md").replace('-', "");
    let cases: Vec<_> = vectors["cases"].as_array().unwrap().iter().filter(|case| case["demand"] == 1.3).collect();
    assert_eq!(cases.len(), 6);
    for case in cases {
        let policy = case["policy"].as_str().unwrap().to_lowercase();
        let row = format!("| `{policy}` | {:.2} |", 100.0 * case["gpu_allocation_mean"].as_f64().unwrap());
        assert!(page.contains(&row), "{row}");
    }
}

#[test]
fn the_comparison_of_schedulers_shows_what_is_printed() {
    replay("schedulers");
}

fn kept(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// One replication shows any change in what is simulated, at a small part of the cost of all.
#[test]
fn the_kept_results_are_those_of_this_code() {
    let (sandbox, folder) = (Sandbox::new(), format!("{}/scenarios", env!("CARGO_MANIFEST_DIR")));
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let rows = sandbox.ok(&format!("run {name} --replications 1 --format csv"));
        let kept = kept(&format!("results/{name}/first-replication.csv"));
        assert!(kept.lines().count() > 20, "{name}");
        kept.lines().for_each(|row| assert!(rows.contains(row), "run results/remake, as {name} no longer gives {row}"));
    }
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let printed = Sandbox::new().ok("run requeue-growth");
    let readme = kept("README.md");
    let shown = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(printed.contains(shown), "the README should show:\n{printed}");
}
