//! NVTX's ranges and marks, which programs bind to themselves, so that they link where there is no CUDA toolkit.
//!
//! Each call goes to NVIDIA's library if that is installed, and otherwise does nothing.

use std::ffi::{CStr, c_void};
use std::sync::LazyLock;

/// Every function here takes at most one address or integer, and returns at most an integer.
type Function = extern "C" fn(usize) -> i64;

fn find(name: &CStr) -> Option<Function> {
    // SAFETY: loading the library has no preconditions.
    static LIBRARY: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::dlopen(c"libnvToolsExt.so.1".as_ptr(), libc::RTLD_NOW) as usize });
    let library = Some(*LIBRARY as *mut c_void).filter(|library| !library.is_null())?;
    // SAFETY: the names are those of functions of this shape, and an absent one gives `None`.
    unsafe { std::mem::transmute::<*mut c_void, Option<Function>>(libc::dlsym(library, name.as_ptr())) }
}

macro_rules! forward {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(argument: usize) -> i64 {
            static REAL: LazyLock<Option<Function>> =
                LazyLock::new(|| find(CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?));
            REAL.map_or(0, |function| function(argument))
        }
    )*};
}

forward!(nvtxRangePushA nvtxRangePushEx nvtxRangePop nvtxMarkA nvtxMarkEx);
forward!(nvtxRangeStartA nvtxRangeStartEx nvtxRangeEnd);
