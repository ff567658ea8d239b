//! Temporary files, and outputs that appear whole or not at all, even if the build is interrupted.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::failure::{Context, Result};

/// Held while a temporary file exists outside the scratch folder, to hold back an interruption.
static PUBLISHING: Mutex<()> = Mutex::new(());

/// A private folder that is removed when the command ends.
pub struct Scratch {
    root: tempfile::TempDir,
    folders: AtomicUsize,
}

impl Scratch {
    pub fn new() -> Result<Scratch> {
        let parent = absolute(&std::env::temp_dir());
        let mut builder = tempfile::Builder::new();
        let root = builder.prefix("cufc-").permissions(fs::Permissions::from_mode(0o700)).tempdir_in(&parent);
        let root = root.cannot("make a temporary folder in", &parent)?;
        remove_on_signal(root.path().to_owned());
        Ok(Scratch { root, folders: AtomicUsize::new(0) })
    }

    /// A new empty folder.
    pub fn folder(&self) -> Result<PathBuf> {
        let path = self.root.path().join(self.folders.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir(&path).cannot("make", &path).map(|()| path)
    }
}

fn remove_on_signal(root: PathBuf) {
    let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) else { return };
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            let _guard = PUBLISHING.lock();
            let _ = fs::remove_dir_all(root);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

/// A signal that the parent ignores, as `nohup` does, must stay ignored.
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: All zeros is a valid `sigaction`, and with a null new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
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

/// Replaces a file in one step.
pub fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    publish_with_mode(path, bytes, 0o666)
}

/// Puts a finished scratch file in its place, in one step.
pub fn publish_file(finished: &Path, path: &Path) -> Result<()> {
    let is_executable = fs::metadata(finished).cannot("read", finished)?.permissions().mode() & 0o100 != 0;
    publish_with_mode(path, &read(finished)?, if is_executable { 0o777 } else { 0o666 })
}

fn publish_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    // Renaming onto /dev/null or /dev/stdout would replace the device or the link itself.
    if path.starts_with("/dev") && !path.starts_with("/dev/shm")
        || fs::metadata(path).is_ok_and(|found| !found.is_file())
    {
        return write(path, bytes);
    }
    let _guard = PUBLISHING.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        return Err(format!("there is no folder {}", folder.display())).cannot("write", path);
    }
    let mut builder = tempfile::Builder::new();
    let file = builder.prefix(".cufc-").permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder);
    let mut file = file.map_err(|error| error.kind()).cannot("write", path)?;
    file.as_file_mut().write_all(bytes).cannot("write", path)?;
    file.persist(path).map(drop).map_err(|failure| failure.error).cannot("write", path)
}
