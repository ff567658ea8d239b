//! What the compiler carries inside itself: the runtime, the libraries' bindings, and modules such as `cudafor`.
//!
//! A module file suits only the gfortran that wrote it, so each module is built on first use.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use crate::compile::Compiler;
use crate::driver::Session;
use crate::failure::{Failure, Result};
use crate::options::Options;
use crate::source::Source;
use crate::{cache, publish, scratch};

/// One file of `modules/`.
pub struct Bundled {
    pub stem: &'static str,
    modules: &'static [&'static str],
    pub source: &'static str,
}

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub fn with_module(name: &str) -> Option<&'static Bundled> {
    MODULES.iter().find(|file| file.modules.contains(&name))
}

pub fn with_stem(stem: &str) -> Option<&'static Bundled> {
    MODULES.iter().find(|file| file.stem == stem)
}

impl Bundled {
    /// The object file, built if need be. The module files are beside it.
    pub fn object(&self, session: &Session) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (COMPILER_KEY, session.gfortran.identity()?).hash(&mut hasher);
        let folder = cache::folder(&format!("modules-{:016x}/{}", hasher.finish(), self.stem))?;
        let object = folder.join(format!("{}.o", self.stem));
        // The object is written last, so it stands for the module files too.
        if !cache::holds(&object) {
            let options = Options::for_bundled_module(folder);
            let source = Source::bundled(self, &options, session)?;
            let built = Compiler { session, options: &options }.compile(&source).map_err(|failure| match failure {
                Failure::Reported { .. } => {
                    Failure::Internal(format!("the bundled module `{}` did not build", self.stem))
                }
                other => other,
            })?;
            publish::file(&object, &scratch::read(&built)?)?;
        }
        Ok(object)
    }
}

/// A static library.
pub struct Archive {
    name: &'static str,
    key: u64,
    pub bytes: &'static [u8],
}

impl Archive {
    pub fn file(&self) -> Result<PathBuf> {
        let path = cache::folder(&format!("runtime-{:016x}", self.key))?.join(self.name);
        if !cache::holds(&path) || !path.metadata().is_ok_and(|found| found.len() == self.bytes.len() as u64) {
            publish::file(&path, self.bytes)?;
        }
        Ok(path)
    }
}
