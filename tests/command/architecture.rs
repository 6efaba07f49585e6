//! Dependencies between modules run one way.

use std::path::Path;

/// A module imports only from those of an earlier layer.
const LAYERS: &[&[&str]] = &[
    &["base"],
    &["doc", "engine", "stats"],
    &["model", "history", "report"],
    &["cluster", "read"],
    &["controller", "scheduler"],
    &["sim"],
    &["input"],
    &["study"],
    &["cli"],
];

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} is in no layer"))
}

/// Each file's name and its text, without its tests.
fn sources(folder: &Path) -> Vec<(String, String)> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => sources(&path),
        false => vec![(
            path.display().to_string(),
            std::fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().into(),
        )],
    };
    paths.flat_map(read).collect()
}

#[test]
fn modules_import_only_from_lower_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for folder in std::fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let module = folder.file_name().unwrap().to_str().unwrap();
        for (file, text) in sources(&folder).into_iter().filter(|(_, text)| !text.contains("#[test]")) {
            for used in
                text.split("crate::").skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next())
            {
                assert!(used == module || layer(used) < layer(module), "{file} imports {used}");
            }
            let mut code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            assert!(
                module == "cli" || !code.any(|line| line.contains("println!") || line.contains("process::exit")),
                "{file} prints or exits"
            );
            assert!(module == "study" || !text.contains("rayon::"), "{file} uses rayon");
        }
    }
}
