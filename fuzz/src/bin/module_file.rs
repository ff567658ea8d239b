//! The readers of module files, and the analysis of what they give.
//!
//! Our part of a file has no checksum. gfortran's part has one, but its reader takes uncompressed text too.
#![no_main]

#[path = "../../../crates/cufc/src/module_file.rs"]
mod module_file;

use cufc_sema::ModuleText;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = module_file::with_payload(bytes, "");
    let ours = module_file::payload(bytes).map(ModuleText::Ours);
    if let Some(text) = ours.or_else(|| cufc_gfmod::to_fortran("m", bytes).ok().map(ModuleText::Foreign)) {
        cufc_fuzz::on_large_stack(|| cufc_fuzz::compile(b"use m\nend", cufc_fuzz::Modules(Some(text))));
    }
});
