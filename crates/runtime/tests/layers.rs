//! Holds the runtime to its layers: each uses only those below it, and no modules use each other in a circle.
#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The lowest first.
const LAYERS: [&str; 4] = ["support", "device", "core", "api"];

/// A layer, and a file or folder directly within it.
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
fn uses() -> BTreeMap<Module, BTreeSet<Module>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for file in LAYERS.iter().flat_map(|layer| sources(&root.join(layer))) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let own: Vec<_> = relative.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
        let [layer, name, ..] = own[..] else { continue };
        let user = (layer.to_owned(), name.to_owned());
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text.lines().take_while(|&line| line != "mod tests {");
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
            for path in paths(&mut &code[start..], own.iter().map(|&part| part.to_owned()).collect()) {
                if let [layer, name, ..] = &path[..]
                    && (layer, name) != (&user.0, &user.1)
                {
                    uses.entry(user.clone()).or_default().insert((layer.clone(), name.clone()));
                }
            }
        }
    }
    uses
}

#[test]
fn no_layer_uses_a_higher_one() {
    let height = |(layer, _): &Module| LAYERS.iter().position(|known| known == layer).unwrap();
    let uses = uses();
    assert!(uses[&("core".into(), "order".into())].contains(&("support".into(), "output".into())));
    for (user, used) in &uses {
        for module in used {
            assert!(height(module) <= height(user), "{user:?} uses {module:?}");
        }
    }
}

#[test]
fn no_modules_form_a_circle() {
    let mut left = uses();
    let is_leaf = |used: &BTreeSet<Module>, left: &BTreeMap<_, _>| used.iter().all(|used| !left.contains_key(used));
    while let Some(leaf) = left.iter().find(|(_, used)| is_leaf(used, &left)).map(|(module, _)| module.clone()) {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "these are in a circle, or use one: {:?}", left.keys());
}
