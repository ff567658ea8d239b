//! The reader of gfortran's module files, given uncompressed, and the analysis of what it writes.
#![no_main]

use cufc_fuzz::Modules;
use cufc_sema::ModuleText;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = cufc_gfmod::to_fortran("m", bytes) {
        cufc_fuzz::on_large_stack(|| cufc_fuzz::analyse(b"use m\nend", Modules(Some(ModuleText::Foreign(text)))));
    }
});
