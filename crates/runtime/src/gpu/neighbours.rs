//! Whether code other than ours might give the GPU work, which deallocation would then have to wait for.

use std::ffi::{c_int, c_void};

use crate::system::{c_text, weak_symbol};

/// The libraries of a plain Fortran program, and the driver's own. Any other might hold a copy of CUDA's runtime.
const HARMLESS: [&str; 16] = [
    "ld-linux",
    "linux-vdso",
    "libc.so",
    "libm.so",
    "libmvec.so",
    "libdl.so",
    "libpthread.so",
    "librt.so",
    "libutil.so",
    "libgcc_s.so",
    "libgfortran.so",
    "libquadmath.so",
    "libgomp.so",
    "libcufc",
    "libcuda.so",
    "libnvidia-",
];

pub fn may_use_cuda() -> bool {
    let is_linked_in = weak_symbol!("cudaLaunchKernel") != 0 || weak_symbol!("cuLaunchKernel") != 0;
    // SAFETY: the callback only reads the entry that it is given.
    is_linked_in || unsafe { libc::dl_iterate_phdr(Some(is_unknown), std::ptr::null_mut()) } != 0
}

unsafe extern "C" fn is_unknown(library: *mut libc::dl_phdr_info, _size: usize, _data: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid entry, whose name lives throughout the call.
    let path = unsafe { c_text((*library).dlpi_name) };
    let name = path.rsplit('/').next().unwrap_or(path);
    // The executable itself has no name.
    c_int::from(!name.is_empty() && !HARMLESS.iter().any(|prefix| name.starts_with(prefix)))
}
