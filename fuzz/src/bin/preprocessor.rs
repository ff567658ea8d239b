//! The preprocessor, alone as for `-E`, and then with the source forms and the parser.
#![no_main]

use cufc_fuzz::{Included, options_for};
use cufc_syntax::Sources;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cufc_fuzz::on_large_stack(|| {
        let options = cufc_syntax::Options { backslash_escapes: true, debug_lines: true, ..options_for(bytes) };
        cufc_syntax::preprocess(&mut Sources::new(), "input".as_ref(), bytes, &options, &mut Included(bytes), true);
        cufc_fuzz::parse(&mut Sources::new(), bytes);
    });
});
