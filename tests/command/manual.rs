//! Holds the manual's worked examples to what the commands print.

use crate::common::Sandbox;

/// Runs one line of a `console` block, and gives what the page shows of it. It is `head -N FILE`, or a
/// command that may end in `> FILE` or `| head -N`. A command whose answer is no is followed by its exit status.
fn transcript(sandbox: &Sandbox, line: &str) -> String {
    if let Some((count, file)) = line.strip_prefix("$ head -").and_then(|rest| rest.split_once(' ')) {
        let top: String = sandbox.read(file).split_inclusive('\n').take(count.parse().unwrap()).collect();
        return format!("{line}\n{top}");
    }
    let command =
        line.strip_prefix("$ requeue-sim ").unwrap().split(" > ").next().unwrap().split(" | head -").next().unwrap();
    let ended = sandbox.run(&command.replace('\'', ""));
    assert!(matches!(ended.status, Some(0 | 1)), "{line}\n{}", ended.err);
    let shown: String = if let Some((_, file)) = line.split_once(" > ") {
        sandbox.write(file, ended.out);
        String::new()
    } else {
        let most = line.split_once(" | head -").map_or(usize::MAX, |(_, count)| count.parse().unwrap());
        ended.out.split_inclusive('\n').take(most).collect()
    };
    format!("{line}\n{shown}{}", if ended.status == Some(1) { "$ echo $?\n1\n" } else { "" })
}

/// A block whose first line is `# NAME` is a file, and a `console` block is commands with their output.
/// With `UPDATE_DOCS=1` the outputs are written into the page instead.
pub fn replay(name: &str) {
    let page = format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"));
    let (sandbox, text) = (Sandbox::new(), std::fs::read_to_string(&page).unwrap());
    sandbox.write("examples/saved-cluster.yaml", crate::when::CLUSTER);
    let replay = |block: &str| {
        let (language, body) = block.split_once('\n').unwrap_or_default();
        let file = body.strip_prefix("# ").and_then(|rest| rest.split_once('\n'));
        if let Some((name, file)) = file.filter(|(name, _)| !language.is_empty() && !name.contains(' ')) {
            sandbox.write(name, file);
        }
        if language != "console" {
            return block.to_string();
        }
        let commands = body.lines().filter(|line| line.starts_with("$ requeue-sim ") || line.starts_with("$ head "));
        format!("console\n{}", commands.map(|line| transcript(&sandbox, line)).collect::<String>())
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
fn the_walk_through_of_run_is_what_it_prints() {
    replay("run");
}

#[test]
fn the_walk_through_of_diff_is_what_it_prints() {
    replay("diff");
}

#[test]
fn the_walk_throughs_of_explain_and_trace_are_what_they_print() {
    ["explain", "trace"].into_iter().for_each(replay);
}

#[test]
fn the_walk_throughs_of_calibrate_are_what_it_prints() {
    ["calibrate", "startups"].into_iter().for_each(replay);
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

/// The README and every page under `docs`, by their paths from the project's root.
fn pages() -> Vec<String> {
    let listed = |folder: &'static str| {
        let entries = std::fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().to_str().unwrap()))
    };
    let all = ["docs", "docs/systems"].into_iter().flat_map(listed).chain(["README.md".into()]);
    all.filter(|path| path.ends_with(".md")).collect()
}

/// A heading as a link names it.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_contents_list_every_page() {
    let (root, mut faults) = (std::path::Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    for page in pages() {
        let text = kept(&page);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { root.join(&page) } else { root.join(&page).with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !target.exists() || !(heading.is_empty() || std::fs::read_to_string(&target).is_ok_and(has_heading)) {
                faults.push(format!("{page} links to {link}"));
            }
        }
        let name = page.strip_prefix("docs/").filter(|name| *name != "README.md");
        if name.is_some_and(|name| !kept("docs/README.md").contains(&format!("]({name})"))) {
            faults.push(format!("docs/README.md does not list {page}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
