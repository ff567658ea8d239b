//! The user's private cache, for the runtime library and the built forms of the bundled modules.
//!
//! A name holds a hash of all that the entry depends on, and each file appears in one step. So an
//! entry never changes, and parallel jobs that race to make it write the same bytes.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::failure::{Failure, Result};
use super::scratch;

/// Others may not write in a folder of the cache, since what is there is linked into programs.
const OTHERS_WRITE: u32 = 0o022;

/// A folder in the cache, made if need be.
pub fn folder(name: &str) -> Result<PathBuf> {
    let candidates = match setting("CUFC_CACHE_DIR") {
        Some(chosen) => vec![chosen],
        None => {
            let usual = setting("XDG_CACHE_HOME").or_else(|| Some(setting("HOME")?.join(".cache")));
            // Batch jobs and containers often have no home that can be written.
            let spare = scratch::absolute(&std::env::temp_dir()).join(format!("cufc-cache-{}", user()));
            usual.map(|usual| usual.join("cufc")).into_iter().chain([spare]).collect()
        }
    };
    let mut reasons = String::new();
    for root in &candidates {
        match open(root, name) {
            Ok(folder) => return Ok(folder),
            Err(reason) => reasons += &format!("cannot keep a cache in {reason}\n"),
        }
    }
    Err(Failure::User(reasons + "hint: set CUFC_CACHE_DIR to a folder that only you can write"))
}

/// Whether the cache has this file. One that is a link, or someone else's, is to be replaced.
pub fn holds(entry: &Path) -> bool {
    fs::symlink_metadata(entry).is_ok_and(|found| found.is_file() && found.uid() == user() && found.len() != 0)
}

fn user() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

/// Makes and checks each folder on the way down from the root. An error names the one at fault.
fn open(root: &Path, name: &str) -> std::result::Result<PathBuf, String> {
    let blame = |path: &Path, reason| format!("{}: {reason}", path.display());
    let mut path = follow_own_link(root).map_err(|reason| blame(root, reason))?;
    make_private(&path).map_err(|reason| blame(&path, reason))?;
    for part in Path::new(name) {
        path.push(part);
        make_private(&path).map_err(|reason| blame(&path, reason))?;
    }
    Ok(path)
}

/// The user may have moved the cache and left a link. In a folder that anyone can write, a link may have been planted.
fn follow_own_link(root: &Path) -> std::result::Result<PathBuf, String> {
    let root = root.components().collect::<PathBuf>();
    let Some(link) = fs::symlink_metadata(&root).ok().filter(fs::Metadata::is_symlink) else { return Ok(root) };
    let is_public =
        root.parent().and_then(|parent| fs::metadata(parent).ok()).is_some_and(|own| own.mode() & 0o002 != 0);
    if is_public && link.uid() != user() {
        return Err("it is another user's link".into());
    }
    root.canonicalize().map_err(|error| error.to_string())
}

fn make_private(path: &Path) -> std::result::Result<(), String> {
    let found = fs::symlink_metadata(path).or_else(|_| {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| fs::symlink_metadata(path))
    });
    match found.map_err(|error| error.to_string())? {
        found if found.is_symlink() => Err("it is a link".into()),
        found if !found.is_dir() => Err("it is not a folder".into()),
        found if found.uid() != user() => Err("it belongs to another user".into()),
        found if found.mode() & OTHERS_WRITE != 0 => Err("other users can write there".into()),
        _ => Ok(()),
    }
}

/// A path from the environment. An empty value counts as none.
pub fn setting(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| scratch::absolute(Path::new(&value)))
}
