//! The readers of module files, and the analysis of what they give.
//!
//! Our part of a file has no checksum. gfortran's part has one, but its reader takes uncompressed text too.
#![no_main]

#[path = "../../../crates/cufc/src/products/module_file.rs"]
mod module_file;

use cufc_sema::ModuleText;
use module_file::Payload;

/// `run.sh` gives the seeds this stamp.
const STAMP: u64 = 0;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = module_file::with_payload(bytes, "");
    let ours = match module_file::payload(bytes) {
        Payload::Current(text) => Some(ModuleText::Ours(text)),
        Payload::None | Payload::Stale => None,
    };
    if let Some(text) = ours.or_else(|| cufc_gfmod::read(bytes, |module| module.to_fortran("m", &[])).ok().map(ModuleText::Foreign)) {
        cufc_fuzz::on_large_stack(|| cufc_fuzz::compile(b"use m\nend", cufc_fuzz::Modules(Some(text))));
    }
});
