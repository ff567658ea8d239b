//! Temporary files. All of them lie in one private folder, those of gfortran and the linker too.

use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::failure::{Context, Result};
use super::interrupt;

/// A dying child may still add a file while the folder is being removed.
const REMOVAL_ATTEMPTS: usize = 100;

static ROOT: OnceLock<PathBuf> = OnceLock::new();

/// The folder, which is removed when the command ends. A command has one.
pub struct Scratch {
    root: &'static Path,
    folders: AtomicUsize,
}

impl Scratch {
    pub fn new() -> Result<Scratch> {
        let parent = absolute(&std::env::temp_dir());
        let _uninterrupted = interrupt::hold_back();
        let mut builder = tempfile::Builder::new();
        let made = builder.prefix("cufc-").permissions(fs::Permissions::from_mode(0o700)).tempdir_in(&parent);
        let made = made.map_err(|error| format!("{}; set TMPDIR to another", error.kind()));
        let root = made.cannot("make a temporary folder in", &parent)?.keep();
        Ok(Scratch { root: ROOT.get_or_init(|| root), folders: AtomicUsize::new(0) })
    }

    /// A new empty folder.
    pub fn folder(&self) -> Result<PathBuf> {
        let path = self.root.join(self.folders.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir(&path).cannot("make", &path).map(|()| path)
    }

    /// The bytes that the folder's disk still has room for, if it says.
    pub fn room(&self) -> Option<u64> {
        let path = CString::new(self.root.as_os_str().as_bytes()).ok()?;
        // SAFETY: All zeros is a valid `statvfs`, and the path ends in a zero.
        unsafe {
            let mut disk: libc::statvfs = std::mem::zeroed();
            let is_known = libc::statvfs(path.as_ptr(), &mut disk) == 0 && disk.f_blocks != 0;
            is_known.then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove();
    }
}

/// The folder, once it has been made.
pub fn root() -> Option<&'static Path> {
    ROOT.get().map(PathBuf::as_path)
}

pub fn remove() {
    if let Some(root) = root() {
        let _ = (0..REMOVAL_ATTEMPTS).find(|_| fs::remove_dir_all(root).is_ok() || !root.exists());
    }
}

pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).cannot("read", path)
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).cannot("write", path)
}
