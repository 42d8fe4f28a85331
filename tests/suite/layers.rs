//! Imports point one way, between folders and between the files of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// What each folder may use, beside `error`, `events`, `frame` and `storage`.
const MAY_USE: [(&str, &[&str]); 14] = [
    ("frame", &[]),
    ("model", &[]),
    ("media", &[]),
    ("import", &["model"]),
    ("export", &["model"]),
    ("plan", &["model"]),
    ("gpu", &["model", "plan"]),
    ("cpu", &["model", "plan"]),
    ("pipeline", &["model", "plan", "gpu", "cpu", "media"]),
    ("job", &["model", "import", "export", "gpu", "media", "pipeline"]),
    ("flags", &["job"]),
    ("api", &["job", "flags"]),
    ("serve", &["api", "job", "flags"]),
    ("cli", &["api", "job", "flags", "serve"]),
];

/// The code of a file or folder, without tests and comments.
fn code(path: &Path) -> String {
    let files =
        walkdir::WalkDir::new(path).into_iter().filter_entry(|entry| entry.path().file_stem().unwrap() != "tests");
    let texts = files.flatten().filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
    let lines = |text: String| {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
    };
    texts.map(lines).collect()
}

/// The names that follow a prefix such as `crate::`, alone or in braces.
fn names_after(code: &str, prefix: &str) -> BTreeSet<String> {
    let name = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let names = |rest: &str| -> Vec<String> {
        let Some(list) = rest.strip_prefix('{') else { return vec![name(rest)] };
        list.split('}').next().unwrap().split(',').map(name).collect()
    };
    code.split(prefix).skip(1).flat_map(names).collect()
}

#[test]
fn folders_use_only_those_below_them() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folders = std::fs::read_dir(&src).unwrap().flatten().filter(|entry| entry.path().is_dir());
    assert_eq!(folders.count(), MAY_USE.len(), "a folder has no rule");
    for (folder, allowed) in MAY_USE {
        let code = code(&src.join(folder));
        let mut used = names_after(&code, "crate::");
        used.retain(|name| ![&[folder, "error", "events", "frame", "storage"], allowed].concat().contains(&&**name));
        assert!(used.is_empty(), "src/{folder} uses {used:?}");
        for (library, owner) in [("wgpu::", "gpu"), ("naga::", "gpu"), ("ffmpeg_next::", "media")] {
            assert!(folder == owner || !code.contains(library), "src/{folder} uses {library}");
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut circles = Vec::new();
    for folder in walkdir::WalkDir::new(&src).min_depth(1).into_iter().flatten().filter(|entry| entry.path().is_dir()) {
        let folder = folder.path();
        let entries = std::fs::read_dir(folder).unwrap().flatten().map(|entry| entry.path());
        let mut modules: BTreeMap<_, _> =
            entries.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path)).collect();
        let exports = modules.remove("mod").map(|path| code(&path)).unwrap_or_default();
        let parts: Vec<_> = folder.strip_prefix(&src).unwrap().iter().map(|part| part.to_str().unwrap()).collect();
        let imports = |path: &Path| {
            let (code, above) = (code(path), if path.is_dir() { "use super::super::" } else { "use super::" });
            let names = &names_after(&code, above) | &names_after(&code, &format!("crate::{}::", parts.join("::")));
            // A name that the folder exports again counts as its own file's.
            let is_used = |module: &&String| {
                names.contains(*module) || !names.is_disjoint(&names_after(&exports, &format!("use {module}::")))
            };
            modules.keys().filter(is_used).filter(|module| modules[*module] != path).collect::<Vec<_>>()
        };
        let mut left: BTreeMap<_, _> = modules.iter().map(|(name, path)| (name, imports(path))).collect();
        // What uses nothing that is left, or is used by nothing that is left, lies on no circle.
        while let Some(end) = left.iter().find_map(|(name, uses)| {
            let is_end =
                !uses.iter().any(|used| left.contains_key(used)) || !left.values().flatten().any(|used| used == name);
            is_end.then_some(*name)
        }) {
            left.remove(end);
        }
        circles.extend((!left.is_empty()).then(|| format!("{}: {left:?}", parts.join("/"))));
    }
    assert!(circles.is_empty(), "{circles:#?}");
}
