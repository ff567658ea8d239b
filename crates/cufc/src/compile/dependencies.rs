//! Rules for `make`, as `-M` and `-MD` write them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::options::{Dependencies, Mode, Options, default_output, escape_for_make};
use crate::support::failure::{self, Result};
use crate::support::publish;

/// Writes the rule that makes the source's object and `modules` depend on `inputs`.
pub fn write(options: &Options, source: &Path, modules: &[PathBuf], inputs: &BTreeSet<PathBuf>) -> Result<()> {
    let Dependencies { wanted, file, targets, phony } = &options.dependencies;
    if !wanted {
        return Ok(());
    }
    let named = options.output.clone().filter(|_| options.mode == Mode::Compile);
    let object = named.unwrap_or_else(|| default_output(source, "o"));
    let object_name = targets.is_empty().then(|| escape_for_make(&object));
    let targets: Vec<_> = targets
        .iter()
        .cloned()
        .chain(object_name)
        .chain(modules.iter().map(|module| escape_for_make(module)))
        .collect();
    let mut rule = format!("{}: {}", targets.join(" "), escape_for_make(source));
    rule.extend(inputs.iter().map(|input| format!(" \\\n {}", escape_for_make(input))).chain(["\n".into()]));
    if *phony {
        rule.extend(inputs.iter().map(|input| format!("{}:\n", escape_for_make(input))));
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
