//! Dependencies between modules run one way, and only the registry knows the systems.

use std::path::{Path, PathBuf};

/// A module imports only from those of an earlier layer.
const LAYERS: &[&[&str]] = &[
    &["base"],
    &["doc", "engine", "stats"],
    &["model", "history", "report"],
    &["cluster", "read"],
    &["api"],
    &["policy"],
    &["systems", "sim"],
    &["input"],
    &["study"],
    &["cli"],
];

/// The modules whose code names no product.
const NEUTRAL: &[&str] = &["engine", "model", "cluster", "api", "sim", "study"];
const PRODUCTS: &[&str] = &[
    "kueue",
    "mcad",
    "appwrapper",
    "nvca",
    "dynamo",
    "grove",
    "cubemaster",
    "cpuboost",
    "cpu_boost",
    "volcano",
    "coscheduling",
    "karpenter",
    "fgd",
];

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} is in no layer"))
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each folder's name and path.
fn folders(parent: &Path) -> Vec<(String, PathBuf)> {
    let paths = std::fs::read_dir(parent).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    paths.map(|path| (path.file_name().unwrap().to_str().unwrap().into(), path)).collect()
}

/// Each Rust file's path and its code, without comments, tests and their helpers.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        if path
            .file_stem()
            .is_some_and(|name| name == "tests" || name.to_string_lossy().split('_').any(|word| word == "story"))
        {
            return Vec::new();
        } else if path.is_dir() {
            return sources(&path);
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: String =
            lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect();
        let is_source = path.extension().is_some_and(|extension| extension == "rs") && !code.contains("#[test]");
        is_source.then_some((path, code)).into_iter().collect()
    };
    paths.flat_map(read).collect()
}

fn imports(code: &str) -> impl Iterator<Item = &str> {
    code.split("crate::").skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next())
}

#[test]
fn modules_import_only_from_lower_layers() {
    for (module, folder) in folders(&root()) {
        for (file, code) in sources(&folder) {
            imports(&code)
                .for_each(|used| assert!(used == module || layer(used) < layer(&module), "{file:?} imports {used}"));
            assert!(
                module == "cli" || !(code.contains("println!") || code.contains("process::exit")),
                "{file:?} prints or exits"
            );
            assert!(module == "study" || !code.contains("rayon::"), "{file:?} uses rayon");
        }
    }
}

#[test]
fn each_system_is_a_registered_folder_that_imports_no_other() {
    let registry = std::fs::read_to_string(root().join("systems/mod.rs")).unwrap();
    for (system, folder) in folders(&root().join("systems")) {
        assert!(registry.lines().any(|line| line.trim() == format!("{system},")), "{system} is not in the registry");
        for (file, code) in sources(&folder) {
            let depth =
                file.strip_prefix(&folder).unwrap().components().count() - usize::from(file.ends_with("mod.rs"));
            assert!(
                !code.contains("crate::systems") && !code.contains(&"super::".repeat(depth + 1)),
                "{file:?} reaches out of its folder"
            );
        }
    }
}

#[test]
fn neither_the_kernel_nor_the_studies_name_a_product() {
    let mut found = Vec::new();
    for (file, code) in NEUTRAL.iter().flat_map(|module| sources(&root().join(module))) {
        let code = code.to_lowercase();
        found.extend(
            PRODUCTS
                .iter()
                .filter(|product| code.contains(**product))
                .map(|product| format!("{file:?} names {product}")),
        );
    }
    assert!(found.is_empty(), "{found:#?}");
}

/// A system and a command each have a namespace of their own, and a format is named after the type that it reads.
#[test]
fn no_two_shared_types_have_one_name() {
    let (mut homes, mut twins) = (std::collections::BTreeMap::new(), Vec::new());
    let shared = folders(&root()).into_iter().filter(|(module, _)| module != "systems" && module != "cli");
    for (file, code) in
        shared.flat_map(|(_, folder)| sources(&folder)).filter(|(file, _)| !file.ends_with("doc/format.rs"))
    {
        for line in code.lines() {
            let rest = ["pub struct ", "pub enum ", "pub trait ", "pub type "]
                .iter()
                .find_map(|start| line.strip_prefix(start));
            let Some(name) = rest.and_then(|rest| rest.split(|c: char| !c.is_alphanumeric()).next()) else { continue };
            twins.extend(
                homes.insert(name.to_string(), file.clone()).map(|other| format!("{name}: {other:?}, {file:?}")),
            );
        }
    }
    assert!(twins.is_empty(), "{twins:#?}");
}
