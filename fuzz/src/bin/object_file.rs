//! The device code in an object file, as far as the checks that come before code generation.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let modules = cufc_ir::decode(bytes).unwrap_or_default().into_iter().map(|module| (String::new(), module));
    if let Ok(module) = cufc_ir::link(modules.collect()) {
        let _ = (cufc_ir::check_complete(&module), cufc_ir::verify(&module));
    }
});
