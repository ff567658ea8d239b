//! What cufc defines `free` and `realloc` as, so that code which plain gfortran compiled can free our blocks too.

use std::ffi::c_void;

use crate::core::{memory, migrate};

#[unsafe(no_mangle)]
unsafe extern "C" fn cufc_interposed_free(block: *mut c_void) {
    memory::free(block as usize);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cufc_interposed_realloc(block: *mut c_void, bytes: usize) -> *mut c_void {
    migrate::reallocate(block as usize, bytes).unwrap_or(0) as *mut c_void
}
