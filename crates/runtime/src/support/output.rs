//! What kernels print, in order with Fortran's own output.
//!
//! As in CUDA, it appears when the host next waits for the device. Fortran's unit for standard output has its own
//! buffer, which must be written first.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::system::lock;
use crate::support::units;

/// What kernels of the CPU device have printed.
static PRINTED: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static HAS_PRINTED: AtomicBool = AtomicBool::new(false);
/// Whether a GPU kernel that may print has been launched since the last wait.
static DRIVER_MAY_PRINT: AtomicBool = AtomicBool::new(false);
static DRIVER_CAN_PRINT: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

pub fn print(text: &[u8]) {
    lock(&PRINTED).extend_from_slice(text);
    HAS_PRINTED.store(true, Ordering::Release);
}

/// Announces that NVIDIA's driver may write to C's standard output during the next wait.
pub fn expect_driver_output() {
    DRIVER_CAN_PRINT.store(true, Ordering::Relaxed);
    DRIVER_MAY_PRINT.store(true, Ordering::Relaxed);
}

pub fn around_wait<T>(wait: impl FnOnce() -> T) -> T {
    let driver_can_print = DRIVER_CAN_PRINT.load(Ordering::Relaxed);
    if driver_can_print && DRIVER_MAY_PRINT.swap(false, Ordering::Relaxed) {
        units::flush_standard_output();
    }
    let result = wait();
    if driver_can_print {
        flush_c();
    }
    if HAS_PRINTED.load(Ordering::Acquire) {
        write_printed();
    }
    result
}

fn write_printed() {
    units::flush_standard_output();
    flush_c();
    let mut printed = lock(&PRINTED);
    HAS_PRINTED.store(false, Ordering::Relaxed);
    let mut output = std::io::stdout().lock();
    let _ = output.write_all(&std::mem::take(&mut *printed)).and_then(|()| output.flush());
}

fn flush_c() {
    // SAFETY: the C library's own stream.
    unsafe { libc::fflush(stdout) };
}
