//! The parser, with the stages after it.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cufc_fuzz::on_large_stack(|| cufc_fuzz::analyse(bytes, cufc_fuzz::Modules(None)));
});
