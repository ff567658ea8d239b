//! Outputs, which appear whole or not at all, and never in place of an input.
//!
//! Module and dependency files are written while the build goes on, some of them by gfortran. They are *provisional*:
//! if the build fails or is interrupted, each is put back as it was.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::failure::{Context, Failure, Result};
use super::{interrupt, scratch};

/// The bytes of a file and the time at which they were written, which `make` goes by.
type Version = (Vec<u8>, SystemTime);

struct Ledger {
    /// The files that the command has read, by [`identity`].
    inputs: Vec<((u64, u64), PathBuf)>,
    provisional: Vec<(PathBuf, Option<Version>)>,
}

fn ledger() -> MutexGuard<'static, Ledger> {
    static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { inputs: Vec::new(), provisional: Vec::new() });
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What is the same for all links to a regular file, and all spellings of its name.
fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|found| (found.dev(), found.ino()))
}

/// Keeps every output from replacing this file.
pub fn protect(input: &Path) {
    ledger().inputs.extend(identity(input).map(|identity| (identity, input.to_owned())));
}

pub fn check_not_input(output: &Path) -> Result<()> {
    let own = identity(output);
    match ledger().inputs.iter().find(|(identity, _)| Some(*identity) == own) {
        Some((_, input)) => Err(Failure::User(format!(
            "the output {} would overwrite the source or input file {}",
            output.display(),
            input.display()
        ))),
        None => Ok(()),
    }
}

/// Writes one of the outputs that the command line asks for.
pub fn output(path: &Path, bytes: &[u8]) -> Result<()> {
    check_not_input(path).and_then(|()| file(path, bytes))
}

/// As [`output`], for the scratch file that a build ends with. The provisional files become final in the same step,
/// since `make` would not notice old modules beside a new object.
pub fn finished_output(finished: &Path, path: &Path) -> Result<()> {
    check_not_input(path)?;
    let is_executable = fs::metadata(finished).cannot("read", finished)?.permissions().mode() & 0o100 != 0;
    let bytes = scratch::read(finished)?;
    if is_special(path) {
        return scratch::write(path, &bytes);
    }
    let _uninterrupted = interrupt::hold_back();
    replace(path, &bytes, if is_executable { 0o777 } else { 0o666 }).map(|()| ledger().provisional.clear())
}

/// Replaces a file in one step.
pub fn file(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_special(path) {
        return scratch::write(path, bytes);
    }
    let _uninterrupted = interrupt::hold_back();
    replace(path, bytes, 0o666)
}

/// Renaming onto /dev/null or /dev/stdout would replace the device or the link itself.
fn is_special(path: &Path) -> bool {
    let folder = folder_of(path).canonicalize().unwrap_or_default();
    folder == Path::new("/dev") || folder.starts_with("/proc") || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let folder = folder_of(path);
    if !folder.is_dir() {
        return Err(format!("there is no folder {}", folder.display())).cannot("write", path);
    }
    let mut builder = tempfile::Builder::new();
    let file = builder.prefix(".cufc-").permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder);
    let mut file = file.map_err(|error| error.kind()).cannot("write", path)?;
    // A network file system may tell of a full disk only when the data is sent.
    file.as_file_mut().write_all(bytes).and_then(|()| flush(file.as_file())).cannot("write", path)?;
    file.persist(path).map(drop).map_err(|failure| failure.error).cannot("write", path)
}

/// Closing any descriptor of a file sends its data, without the wait for the disk that `fsync` has.
fn flush(file: &fs::File) -> std::io::Result<()> {
    let copy = std::os::fd::IntoRawFd::into_raw_fd(file.try_clone()?);
    // SAFETY: The descriptor is ours alone.
    if unsafe { libc::close(copy) } == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

fn version(path: &Path) -> Option<Version> {
    Some((fs::read(path).ok()?, fs::metadata(path).and_then(|found| found.modified()).ok()?))
}

/// Notes how a file is before this build changes it, makes it or removes it.
pub fn make_provisional(path: &Path) {
    let _uninterrupted = interrupt::hold_back();
    let mut ledger = ledger();
    if is_special(path) || ledger.provisional.iter().any(|(known, _)| known == path) {
        return;
    }
    let before = version(path);
    // A file that cannot be read could not be put back.
    if before.is_some() || !path.exists() {
        ledger.provisional.push((path.to_owned(), before));
    }
}

/// Keeps the provisional files of a step that has succeeded, and takes back those of one that has failed.
pub fn conclude<T>(result: Result<T>) -> Result<T> {
    interrupt::give_way();
    let _uninterrupted = interrupt::hold_back();
    if result.is_ok() {
        ledger().provisional.clear();
    } else {
        take_back();
    }
    result
}

/// The caller holds interruptions back.
pub fn take_back() {
    let provisional = std::mem::take(&mut ledger().provisional);
    for (path, before) in provisional.into_iter().filter(|(path, before)| version(path) != *before) {
        // Where the old version cannot be put back, none is better than one that no object agrees with.
        let _ = match before.filter(|(bytes, _)| replace(&path, bytes, 0o666).is_ok()) {
            Some((_, time)) => fs::File::open(&path).and_then(|file| file.set_modified(time)),
            None => fs::remove_file(&path),
        };
    }
}
