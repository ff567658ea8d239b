//! Holds the runtime and the driver to their layers: each uses only those below it, and no modules use each other in a
//! circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A layer, and a file or folder directly within it. The layer's own `mod.rs` has an empty name.
type Module = (String, String);

fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
            files.push(path);
        }
    }
    files
}

/// The paths that the start of `text` names, such as `a::b` and `a::c` for `a::{b, c}`.
fn paths(text: &mut &str, mut prefix: Vec<String>) -> Vec<Vec<String>> {
    loop {
        *text = text.trim_start();
        if let Some(group) = text.strip_prefix('{') {
            *text = group;
            let mut all = Vec::new();
            while !text.starts_with('}') {
                all.extend(paths(text, prefix.clone()));
                *text = text[text.find([',', '}']).unwrap()..].trim_start_matches(',').trim_start();
            }
            *text = &text[1..];
            return all;
        }
        let length = text.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap();
        match &text[..length] {
            "crate" => prefix.clear(),
            "super" => drop(prefix.pop()),
            name => prefix.push(name.to_owned()),
        }
        *text = &text[length..];
        let Some(rest) = text.strip_prefix("::") else { return vec![prefix] };
        *text = rest;
    }
}

/// The other modules that each module names, outside its tests and comments.
fn uses(name: &str, layers: &[&str]) -> BTreeMap<Module, BTreeSet<Module>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
    let is_module = |layer: &str, name: &str| {
        [format!("{name}.rs"), format!("{name}/mod.rs")].iter().any(|file| root.join(layer).join(file).is_file())
    };
    let module = |layer: &str, name: &str| {
        (layer.to_owned(), if is_module(layer, name) { name.to_owned() } else { String::new() })
    };
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for file in layers.iter().flat_map(|layer| sources(&root.join(layer))) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let own: Vec<_> = relative.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
        let user = module(own[0], own.get(1).unwrap_or(&""));
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text.lines().take_while(|&line| line != "mod tests {");
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
            for path in paths(&mut &code[start..], own.iter().map(|&part| part.to_owned()).collect()) {
                let used = module(&path[0], path.get(1).map_or("", String::as_str));
                // The files of a layer may share the types of its `mod.rs`.
                if used != user && used != (user.0.clone(), String::new()) {
                    uses.entry(user.clone()).or_default().insert(used);
                }
            }
        }
    }
    uses
}

/// The layers are the crate's folders, lowest first. `known` is one use that must be found, lest none be.
fn check(name: &str, layers: &[&str], known: [(&str, &str); 2]) {
    let mut uses = uses(name, layers);
    let [user, used] = known.map(|(layer, name)| (layer.to_owned(), name.to_owned()));
    assert!(uses[&user].contains(&used));

    let height = |(layer, _): &Module| layers.iter().position(|known| known == layer);
    for (user, used) in &uses {
        for module in used {
            assert!(height(module).is_some() && height(module) <= height(user), "{user:?} uses {module:?}");
        }
    }

    let is_leaf = |used: &BTreeSet<Module>, left: &BTreeMap<_, _>| used.iter().all(|used| !left.contains_key(used));
    while let Some(leaf) = uses.iter().find(|(_, used)| is_leaf(used, &uses)).map(|(module, _)| module.clone()) {
        uses.remove(&leaf);
    }
    assert!(uses.is_empty(), "these are in a circle, or use one: {:?}", uses.keys());
}

#[test]
fn of_the_runtime() {
    check("runtime", &["support", "device", "core", "api"], [("core", "order"), ("support", "output")]);
}

#[test]
fn of_the_driver() {
    let layers = ["support", "options", "products", "toolchain", "compile", "link", "command"];
    check("cufc", &layers, [("link", "lib3f"), ("toolchain", "")]);
}
