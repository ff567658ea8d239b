//! Keeps recent device objects, so that relinking after a change to host code generates no device code.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use cufc_codegen::{Object, Options};
use cufc_ir::Module;

use crate::products::STAMP;
use crate::support::failure::Result;
use crate::support::{cache, publish};
use crate::toolchain::ptxas;

/// Objects that are made faster than this would only push the costly ones out.
const WORTH_KEEPING: Duration = Duration::from_secs(1);
const MOST_ENTRIES: usize = 16;

/// As [`cufc_codegen::device_object`]. A cache that cannot be read or written only costs time.
pub fn device_object(module: &Module, options: &Options, markers: &[String]) -> Result<Object> {
    let ptxas = (!options.architectures.is_empty()).then(ptxas::find).flatten();
    let entry = entry(module, options, markers, ptxas.as_deref());
    if let Some(bytes) = entry.as_ref().filter(|path| cache::holds(path)).and_then(|path| fs::read(path).ok()) {
        return Ok(Object { bytes, warnings: Vec::new() });
    }
    let start = Instant::now();
    let assemble = |ptx: &str, architecture| ptxas::assemble(ptxas.as_ref()?, ptx, architecture);
    let object = cufc_codegen::device_object(module, options, markers, &assemble)?;
    if let Some(path) = entry.filter(|_| object.warnings.is_empty() && start.elapsed() >= WORTH_KEEPING) {
        path.parent().into_iter().for_each(make_room);
        let _ = publish::file(&path, &object.bytes);
    }
    Ok(object)
}

fn entry(module: &Module, options: &Options, markers: &[String], ptxas: Option<&Path>) -> Option<PathBuf> {
    let tools = [options.libdevice.as_deref(), ptxas].map(|path| path.and_then(modified));
    let key = (STAMP, cufc_codegen::environment(), cufc_ir::encode(module), options, markers, tools);
    let [high, low] = [0, 1].map(|salt: u8| {
        let mut hasher = DefaultHasher::new();
        (salt, &key).hash(&mut hasher);
        hasher.finish()
    });
    Some(cache::folder("device-objects").ok()?.join(format!("{high:016x}{low:016x}.o")))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|found| found.modified()).ok()
}

/// Removes the oldest entries.
fn make_room(folder: &Path) {
    let mut entries: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort_by_cached_key(|path| modified(path));
    for path in entries.iter().rev().skip(MOST_ENTRIES - 1) {
        let _ = fs::remove_file(path);
    }
}
