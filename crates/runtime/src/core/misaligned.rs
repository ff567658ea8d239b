//! Whether the program has taken the address of a complex number that is not aligned to its size.
//!
//! Only then can a list of addresses be expected to hold one, and reading a list means waiting for the device.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cufc_abi::descriptor::type_code::{COMPLEX, UNKNOWN};

use crate::support::fortran::View;

static IS_SEEN: AtomicBool = AtomicBool::new(false);

pub fn note_address_of(variable: View) {
    if let Some(header) = variable.header()
        && matches!((header.type_code, header.element_bytes), (COMPLEX | UNKNOWN, 8 | 16))
        && !variable.base().is_multiple_of(header.element_bytes)
    {
        IS_SEEN.store(true, Relaxed);
    }
}

pub fn is_seen() -> bool {
    IS_SEEN.load(Relaxed)
}
