//! The parser, analysis, lowering and the writer of host code.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cufc_fuzz::on_large_stack(|| cufc_fuzz::compile(bytes, cufc_fuzz::Modules(None)));
});
