//! The layers of `src/` import in one direction only.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Each may import only from those before it.
const LAYERS: [&str; 13] = [
    "cloud",
    "run",
    "properties",
    "release",
    "sync",
    "ledger",
    "owners",
    "publish",
    "site",
    "resource",
    "standalone",
    "aws",
    "lambda",
];

fn files_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn no_layer_imports_from_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut imports = 0;
    for file in files_under(&root) {
        let top = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "bin"].contains(&top) {
            continue;
        }
        let own = LAYERS.iter().position(|layer| *layer == top).unwrap_or_else(|| panic!("{top} is no layer"));
        let text = std::fs::read_to_string(&file).unwrap();
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for path in line.split("crate::").skip(1) {
                let name = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                assert!(LAYERS[..=own].contains(&name), "{} imports from {name:?}: {line}", file.display());
                imports += 1;
            }
        }
    }
    assert!(imports > LAYERS.len());
}

/// The words of each statement in `text` that begins with `start`.
fn statements<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
    let words = |rest: &'a str| rest.split(';').next().unwrap().split(|c: char| !c.is_alphanumeric() && c != '_');
    text.split(start).skip(1).map(move |rest| words(rest).filter(|word| !word.is_empty()).collect())
}

#[test]
fn the_files_that_decide_ownership_import_in_no_circle() {
    for layer in ["ledger", "owners", "resource"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer);
        let parent = std::fs::read_to_string(folder.with_extension("rs")).unwrap();
        let file_of = |name: &str| {
            statements(&parent, "use self::")
                .find(|words| words.contains(&name))
                .map_or(name.to_owned(), |words| words[0].to_owned())
        };
        let mut imports = BTreeMap::new();
        for file in files_under(&folder) {
            let text = std::fs::read_to_string(&file).unwrap();
            let used: Vec<_> = statements(&text, "use super::").flatten().map(file_of).collect();
            imports.insert(file.file_stem().unwrap().to_str().unwrap().to_owned(), used);
        }
        assert!(imports.values().flatten().any(|used| imports.contains_key(used)));
        while let Some((first, _)) = imports.iter().find(|(_, used)| used.iter().all(|it| !imports.contains_key(it))) {
            imports.remove(&first.clone());
        }
        assert_eq!(imports, BTreeMap::new(), "{layer}");
    }
}
