//! Whether code other than ours might give the GPU work, which deallocation would then have to wait for.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::support::system::{c_text, weak_symbol};

/// The libraries of a plain Fortran program, and the driver's own. Any other might hold a copy of CUDA's runtime.
const HARMLESS: [&str; 18] = [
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
    "libcudadebugger.so",
    "libnuma.so",
];

/// Once true, it stays true. The libraries are looked at again whenever one has been loaded.
pub fn may_use_cuda() -> bool {
    static FOUND: AtomicBool = AtomicBool::new(false);
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    let mut loads = 0_u64;
    // SAFETY: the callback stores one number through the pointer.
    unsafe { libc::dl_iterate_phdr(Some(count_loads), (&raw mut loads).cast()) };
    if loads != LOADS_SEEN.load(SeqCst) {
        let is_linked_in = weak_symbol!("cudaLaunchKernel") != 0 || weak_symbol!("cuLaunchKernel") != 0;
        // SAFETY: the callback only reads the entry that it is given.
        let is_loaded = unsafe { libc::dl_iterate_phdr(Some(is_unknown), std::ptr::null_mut()) } != 0;
        FOUND.fetch_or(is_linked_in || is_loaded, SeqCst);
        LOADS_SEEN.store(loads, SeqCst);
    }
    FOUND.load(SeqCst)
}

/// Every entry holds the count, so this stops at the first.
unsafe extern "C" fn count_loads(library: *mut libc::dl_phdr_info, _size: usize, loads: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid entry, and the caller a place for the number.
    unsafe { loads.cast::<u64>().write((*library).dlpi_adds) };
    1
}

unsafe extern "C" fn is_unknown(library: *mut libc::dl_phdr_info, _size: usize, _data: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid entry, whose name lives throughout the call.
    let path = unsafe { c_text((*library).dlpi_name) };
    let name = path.rsplit('/').next().unwrap_or(path);
    // The executable itself has no name.
    c_int::from(!name.is_empty() && !HARMLESS.iter().any(|prefix| name.starts_with(prefix)))
}
