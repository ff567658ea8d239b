//! Rules for `make`, as `-M` and `-MD` write them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::failure::{self, Result};
use crate::options::{Dependencies, Mode, Options};
use crate::publish;

pub fn escape(path: &Path) -> String {
    path.to_string_lossy().replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#")
}

/// Writes the rule that makes the source's object and `modules` depend on `inputs`.
pub fn write(options: &Options, source: &Path, modules: &[PathBuf], inputs: &BTreeSet<PathBuf>) -> Result<()> {
    let Dependencies { wanted, file, targets, phony } = &options.dependencies;
    if !wanted {
        return Ok(());
    }
    let named = options.output.clone().filter(|_| options.mode == Mode::Compile);
    let object = named.unwrap_or_else(|| crate::driver::default_output(source, "o"));
    let object_name = targets.is_empty().then(|| escape(&object));
    let targets: Vec<_> =
        targets.iter().cloned().chain(object_name).chain(modules.iter().map(|module| escape(module))).collect();
    let mut rule = format!("{}: {}", targets.join(" "), escape(source));
    rule.extend(inputs.iter().map(|input| format!(" \\\n {}", escape(input))).chain(["\n".into()]));
    if *phony {
        rule.extend(inputs.iter().map(|input| format!("{}:\n", escape(input))));
    }
    let default =
        if options.mode == Mode::Dependencies { options.output.clone() } else { Some(object.with_extension("d")) };
    match file.clone().or(default) {
        Some(file) => {
            publish::make_provisional(&file);
            publish::output(&file, rule.as_bytes())
        }
        None => failure::print(rule.as_bytes()),
    }
}
