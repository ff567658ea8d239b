//! The preprocessor, the source forms and the parser.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cufc_fuzz::on_large_stack(|| drop(cufc_fuzz::parse(&mut cufc_syntax::Sources::new(), bytes)));
});
