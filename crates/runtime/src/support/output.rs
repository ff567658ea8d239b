//! What kernels print, in order with Fortran's own output.
//!
//! As in CUDA, it appears when the host next waits for the device. Fortran's unit for standard output has its own
//! buffer, which must be written first.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use crate::support::system::{lock, weak_symbol};

/// What kernels of the CPU device have printed.
static PRINTED: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static HAS_PRINTED: AtomicBool = AtomicBool::new(false);
/// Whether a GPU kernel that may print has been launched since the last wait.
static DRIVER_MAY_PRINT: AtomicBool = AtomicBool::new(false);
static DRIVER_CAN_PRINT: AtomicBool = AtomicBool::new(false);

static IS_FLUSHING: AtomicBool = AtomicBool::new(false);

const STANDARD_OUTPUT_UNIT: i32 = 6;
/// How long a flush may take, once begun, before its unit is taken to be locked by the waiting thread itself.
const FLUSH_PATIENCE: Duration = Duration::from_millis(5);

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
        flush_fortran();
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
    flush_fortran();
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

/// Writes the buffers of all Fortran units and C streams, for a program that ends without its destructors.
pub fn flush_everything() {
    flush_unit(None);
    // SAFETY: null stands for every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// In `print *, a_d(1)` the waiting thread holds the unit's lock, and flushing it there would never return. So another
/// thread flushes, and is waited for only so long.
fn flush_fortran() {
    static FLUSHER: LazyLock<Option<Sender<Sender<()>>>> = LazyLock::new(start_flusher);
    let (done, wait) = mpsc::channel();
    let start_patience = if IS_FLUSHING.load(Ordering::Relaxed) { FLUSH_PATIENCE } else { Duration::MAX };
    if FLUSHER.as_ref().is_some_and(|flusher| flusher.send(done).is_ok()) {
        let _ = wait.recv_timeout(start_patience).map(|()| wait.recv_timeout(FLUSH_PATIENCE));
    }
}

/// `None` unless standard output is a regular file, the one case in which libgfortran buffers it.
fn start_flusher() -> Option<Sender<Sender<()>>> {
    std::fs::metadata("/proc/self/fd/1").ok().filter(std::fs::Metadata::is_file)?;
    let (requests, inbox) = mpsc::channel::<Sender<()>>();
    let serve = move || {
        for done in inbox {
            IS_FLUSHING.store(true, Ordering::Relaxed);
            let _ = done.send(());
            flush_unit(Some(&STANDARD_OUTPUT_UNIT));
            IS_FLUSHING.store(false, Ordering::Relaxed);
            let _ = done.send(());
        }
    };
    std::thread::Builder::new().name("cufc-flush".into()).spawn(serve).ok().map(|_| requests)
}

/// Flushes one Fortran unit, or all of them.
fn flush_unit(unit: Option<&i32>) {
    type Flush = Option<extern "C" fn(Option<&i32>)>;
    let address = weak_symbol!("_gfortran_flush_i4");
    // SAFETY: this is the signature of libgfortran's FLUSH, and an absent symbol gives `None`.
    let flush = unsafe { std::mem::transmute::<usize, Flush>(address) };
    if let Some(flush) = flush {
        flush(unit);
    }
}
