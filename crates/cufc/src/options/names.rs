//! What the names of files say, and the names that are made from them.

use std::path::{Path, PathBuf};

use cufc_syntax::Form;

/// What a suffix says about a Fortran file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Language {
    pub form: Form,
    pub preprocess: bool,
    pub cuda: bool,
}

impl Language {
    pub fn of(path: &Path) -> Option<Language> {
        let suffix = path.extension()?.to_str()?;
        let lower = suffix.to_ascii_lowercase();
        let form = match lower.as_str() {
            "f" | "for" | "ftn" | "f77" | "fpp" => Form::Fixed,
            "f90" | "f95" | "f03" | "f08" | "f18" | "cuf" => Form::Free,
            _ => return None,
        };
        Some(Language { form, preprocess: suffix != lower || lower == "fpp", cuda: lower == "cuf" })
    }
}

/// The source's name with a new suffix, in the current folder.
pub fn default_output(source: &Path, suffix: &str) -> PathBuf {
    let mut name = source.file_stem().unwrap_or_default().to_owned();
    name.extend([".", suffix].map(std::ffi::OsStr::new));
    name.into()
}

/// The name as a rule for `make` must have it.
pub fn escape_for_make(path: &Path) -> String {
    path.to_string_lossy().replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#")
}
