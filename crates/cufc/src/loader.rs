//! Finds included files and modules for the front end, which touches no files itself.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};

use cufc_sema::ModuleText;
use cufc_syntax::{IncludeLoader, limits};

use crate::bundled::{self, Bundled};
use crate::driver::Session;
use crate::module_file;
use crate::options::Options;

/// The modules of the files of this command that did not compile. They have no module files, or stale ones.
#[derive(Default)]
pub struct FailedModules(RefCell<HashMap<String, Option<String>>>);

impl FailedModules {
    /// The interface of a module that may have lost declarations to syntax errors is not worth keeping.
    pub fn add(&self, payloads: Vec<(String, String)>, are_whole: bool) {
        self.0.borrow_mut().extend(payloads.into_iter().map(|(name, payload)| (name, are_whole.then_some(payload))));
    }
}

pub struct Loader<'a> {
    session: &'a Session,
    options: &'a Options,
    /// Where modules are looked for, in gfortran's order.
    pub module_folders: Vec<PathBuf>,
    /// For `-MD`.
    pub files_read: BTreeSet<PathBuf>,
    pub bundled_used: Vec<&'static Bundled>,
    pub uses_failed_module: bool,
    /// Whether one of those has no interface either, so that errors may well be its consequences.
    pub lacks_module: bool,
}

/// Reads at most one byte more than the limit on source, so that an endless file ends too.
pub fn read_source(path: &Path) -> std::io::Result<Vec<u8>> {
    crate::publish::protect(path);
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limits::SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(Path::new("")).to_owned()
}

impl<'a> Loader<'a> {
    pub fn new(session: &'a Session, options: &'a Options, source: &Path) -> Loader<'a> {
        let mut module_folders = Vec::new();
        if !options.is_bundled {
            module_folders.extend([PathBuf::new(), folder_of(source)]);
            module_folders.extend(options.include_folders.iter().chain(&options.module_folder).cloned());
        }
        Loader {
            session,
            options,
            module_folders,
            files_read: BTreeSet::new(),
            bundled_used: Vec::new(),
            uses_failed_module: false,
            lacks_module: false,
        }
    }

    /// The module with this lower-case name, or `parent@name` for a submodule. The user's own
    /// modules come before the bundled ones.
    pub fn module(&mut self, name: &str) -> Result<Option<ModuleText>, String> {
        if let Some(payload) = self.session.failed_modules.0.borrow().get(name) {
            self.uses_failed_module = true;
            self.lacks_module |= payload.is_none();
            return Ok(payload.clone().map(ModuleText::Ours));
        }
        let file = format!("{name}.{}", if name.contains('@') { "smod" } else { "mod" });
        let found = self.module_folders.iter().map(|folder| folder.join(&file)).find(|path| path.is_file());
        if found.is_none()
            && let Some(bundled) = self.use_bundled(name)
        {
            return Ok(Some(ModuleText::Bundled(bundled.source.to_owned())));
        }
        let Some(path) = found.or_else(|| self.session.gfortran.own_file(Path::new(&file))) else { return Ok(None) };
        let bytes = read_source(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let module = match module_file::payload(&bytes) {
            Some(payload) => ModuleText::Ours(payload),
            None => ModuleText::Foreign(
                cufc_gfmod::to_fortran(name, &bytes).map_err(|error| format!("{} {error}", path.display()))?,
            ),
        };
        self.files_read.insert(path);
        Ok(Some(module))
    }

    pub fn use_bundled(&mut self, name: &str) -> Option<&'static Bundled> {
        let bundled = bundled::with_module(name)?;
        if !self.bundled_used.iter().any(|used| used.stem == bundled.stem) {
            self.bundled_used.push(bundled);
        }
        Some(bundled)
    }
}

impl IncludeLoader for Loader<'_> {
    fn load(&mut self, name: &Path, from: &Path) -> Result<(PathBuf, Vec<u8>), String> {
        let beside = folder_of(from);
        // After the includer's folder comes the main file's, and only at the end the current one.
        let folders =
            [&beside].into_iter().chain(self.module_folders.iter().skip(1)).chain(self.module_folders.first());
        let system = || Some(Path::new("/usr/include").join(name)).filter(|path| path.is_file());
        let path = folders.map(|folder| folder.join(name)).find(|path| path.is_file());
        let path = path.or_else(|| self.session.gfortran.own_file(name)).or_else(system).ok_or_else(|| {
            let searched = if self.options.include_folders.is_empty() {
                "; name its folder with -I"
            } else {
                " or in any -I folder"
            };
            format!("it is not beside this file{searched}")
        })?;
        let bytes = read_source(&path).map_err(|error| error.to_string())?;
        self.files_read.insert(path.clone());
        Ok((path, bytes))
    }
}
