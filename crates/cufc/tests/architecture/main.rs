//! Holds the crates to what ARCHITECTURE.md says that each may know.
#![cfg(test)]

mod layers;

use std::path::Path;

/// Each crate, with the others that it may depend on outside its tests.
const ALLOWED: &[(&str, &[&str])] = &[
    ("abi", &[]),
    ("syntax", &[]),
    ("gfmod", &[]),
    ("ir", &["abi"]),
    ("sema", &["abi", "syntax"]),
    ("lower", &["abi", "ir", "sema", "syntax"]),
    ("host", &["abi", "ir", "syntax"]),
    ("codegen", &["abi", "ir"]),
    ("runtime", &["abi"]),
    ("bindings", &[]),
    ("fft", &[]),
    ("libraries", &["abi", "fft"]),
    ("cufc", &["abi", "codegen", "gfmod", "host", "ir", "lower", "sema", "syntax"]),
];

fn dependencies(folder: &Path) -> Vec<String> {
    let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    let section =
        manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1).take_while(|line| !line.starts_with('['));
    section.filter_map(|line| line.split(['.', ' ']).next()).map(str::to_owned).collect()
}

#[test]
fn crates_depend_only_on_what_they_may() {
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("..").read_dir().unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        let (_, allowed) =
            ALLOWED.iter().find(|(known, _)| *known == name).unwrap_or_else(|| panic!("`{name}` has no rule"));
        for dependency in dependencies(&entry.path()) {
            assert!(
                dependency.strip_prefix("cufc-").is_none_or(|other| allowed.contains(&other)),
                "{name} depends on {dependency}"
            );
            assert!(
                name == "codegen" || !["inkwell", "llvm-sys"].contains(&dependency.as_str()),
                "{name} depends on LLVM"
            );
        }
    }
}
