//! What the compiler carries inside itself: the runtime, the libraries' bindings, and modules such as `cudafor`.

use std::path::PathBuf;

use crate::support::failure::Result;
use crate::support::{cache, publish};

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
