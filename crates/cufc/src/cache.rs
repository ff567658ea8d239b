//! The user's private cache, for the runtime library and the built forms of the bundled modules.
//!
//! A name holds a hash of all that the entry depends on, and each file appears in one step. So an
//! entry never changes, and parallel jobs that race to make it write the same bytes.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};
use crate::scratch;

/// A folder in the cache, made if need be.
pub fn folder(name: &str) -> Result<PathBuf> {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let candidates = match setting("CUFC_CACHE_DIR") {
        Some(chosen) => vec![chosen],
        None => {
            let usual = setting("XDG_CACHE_HOME").or_else(|| Some(setting("HOME")?.join(".cache")));
            // Batch jobs and containers often have no home that can be written.
            let spare = scratch::absolute(&std::env::temp_dir()).join(format!("cufc-cache-{user}"));
            usual.map(|usual| usual.join("cufc")).into_iter().chain([spare]).collect()
        }
    };
    let is_private =
        |path: &Path| fs::metadata(path).is_ok_and(|found| found.uid() == user && found.mode() & 0o022 == 0);
    let make = |path: &Path| fs::DirBuilder::new().recursive(true).mode(0o700).create(path).is_ok();
    let usable = candidates.iter().find(|root| make(root) && is_private(root) && make(&root.join(name)));
    usable.map(|root| root.join(name)).ok_or_else(|| {
        let tried = candidates[0].display();
        Failure::User(format!("cannot keep a cache in {tried}; set CUFC_CACHE_DIR to a folder that only you can write"))
    })
}

/// A path from the environment. An empty value counts as none.
pub fn setting(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| scratch::absolute(Path::new(&value)))
}
