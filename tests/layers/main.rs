//! Keeps the modules of each crate free of import circles.

use std::{
    fs,
    path::{Path, PathBuf},
};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|it| sources(&it.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path.with_extension("rs")).filter(|it| it.exists())),
    }
}

/// The first name of each path that follows `prefix`, as `a` and `b` in `crate::{a::X, b}`.
fn first_names<'t>(code: &'t str, prefix: &str) -> Vec<&'t str> {
    let name = |text: &'t str| {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    };
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        let Some(group) = rest.strip_prefix('{') else {
            names.push(name(rest));
            continue;
        };
        names.push(name(group));
        let mut depth = 0;
        for (index, c) in group.char_indices() {
            match c {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => names.push(name(&group[index + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|it| !it.is_empty());
    names
}

/// Each import of a module that `lib.rs` lists later, or of a name that the crate's root re-exports.
fn violations(src: &Path) -> Vec<String> {
    let root = fs::read_to_string(src.join("lib.rs")).unwrap();
    let declared = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    let layers = Vec::from_iter(declared.filter(|it| *it != "tests"));
    assert!(layers.len() >= 2, "{} has no modules", src.display());
    let mut found = Vec::new();
    for (level, layer) in layers.iter().enumerate() {
        for file in sources(&src.join(layer)) {
            let text = fs::read_to_string(&file).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code =
                Vec::from_iter(lines.filter(|it| !it.trim_start().starts_with("//"))).join("\n");
            let inside = file.strip_prefix(src).unwrap();
            // A test may use the whole crate.
            if inside.iter().any(|part| part == "tests" || part == "tests.rs") {
                continue;
            }
            let to_root =
                "super::".repeat(inside.iter().count() - usize::from(inside.ends_with("mod.rs")));
            for name in
                first_names(&code, "crate::").into_iter().chain(first_names(&code, &to_root))
            {
                if !layers[..=level].contains(&name) {
                    found.push(format!("{} imports {name}", inside.display()));
                }
            }
        }
    }
    found
}

#[test]
fn each_module_imports_only_from_those_above_it() {
    for name in ["model", "engine"] {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../harness/{name}/src"));
        assert_eq!(violations(&src), [""; 0], "in harness/{name}");
    }
}

#[test]
fn an_import_from_below_is_found_however_it_is_spelt() {
    let src = tempfile::tempdir().unwrap();
    fs::create_dir(src.path().join("low")).unwrap();
    for (file, code) in [
        ("lib.rs", "mod low;\npub mod high;"),
        ("high.rs", "use crate::{low::{A, B}, high};"),
        ("low/mod.rs", "use crate::{\n    low::{A, B},\n    high::C,\n};"),
        ("low/inner.rs", "fn f() { super::g(); super::super::high::h(); crate::Exported::new(); }"),
    ] {
        fs::write(src.path().join(file), code).unwrap();
    }
    let mut found = violations(src.path());
    found.sort();
    assert_eq!(
        found,
        ["low/inner.rs imports Exported", "low/inner.rs imports high", "low/mod.rs imports high"]
    );
}
