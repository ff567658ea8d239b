//! Waiting for the device: what follows a wait, which waits may be left out, and the last one, at exit.
//!
//! To a program, deallocation looks as if it waited for the device. The wait is left out when all pending work is
//! *hidden*: it is ours, it is on the default stream, and it touches only device memory. Whatever uses the block next
//! is then ordered after that work anyway. A wait that was left out is *owed*, and is made up for before any call
//! through which the program could notice.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use crate::backend::{self, Stream, backend};
use crate::error::{Error, Result};
use crate::system::lock;
use crate::{output, profile, report, unasked};

/// The first fault of a kernel that a call has come across.
static FAULT: OnceLock<Error> = OnceLock::new();
/// How many operations that are not hidden have been queued, and how many of them are known to be finished.
static EXPOSED: AtomicU64 = AtomicU64::new(0);
static SETTLED: AtomicU64 = AtomicU64::new(0);
static OWED: AtomicBool = AtomicBool::new(false);
static NON_BLOCKING_STREAMS: AtomicUsize = AtomicUsize::new(0);
/// A bit for each device that has been given work.
static USED_DEVICES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static DEFAULT_STREAM: Cell<Stream> = const { Cell::new(Stream::DEFAULT) };
}

/// The stream of assignments, and of launches that name none.
pub fn default_stream() -> Stream {
    DEFAULT_STREAM.get()
}

pub fn set_default_stream(stream: Stream) {
    DEFAULT_STREAM.set(stream);
}

/// Fails once a kernel's fault is known.
pub fn check() -> Result {
    FAULT.get().map_or(Ok(()), |fault| Err(fault.clone()))
}

/// Remembers the first fault, which then stands for all later ones.
pub fn note_fault<T>(result: Result<T>) -> Result<T> {
    result.map_err(|error| if error.code.is_sticky() { FAULT.get_or_init(|| error).clone() } else { error })
}

/// Queues work, which `host_can_see` if it touches anything but device memory.
pub fn submit(stream: Stream, host_can_see: bool, queue: impl FnOnce() -> Result) -> Result {
    check()?;
    let result = note_fault(queue());
    note_current_device();
    if host_can_see || can_be_overtaken(stream) {
        EXPOSED.fetch_add(1, SeqCst);
    }
    result
}

fn note_current_device() {
    let bit = 1 << backend().device();
    if USED_DEVICES.load(SeqCst) & bit == 0 {
        USED_DEVICES.fetch_or(bit, SeqCst);
    }
}

/// Makes a call that waits for the device or asks about it, and then shows what kernels have printed.
pub fn waiting<T>(wait: impl FnOnce() -> Result<T>) -> Result<T> {
    check()?;
    note_fault(output::around_wait(wait))
}

pub fn wait_for_stream(stream: Stream) -> Result {
    waiting(|| backend().wait_for_stream(stream))
}

pub fn synchronise() -> Result {
    let exposed = EXPOSED.load(SeqCst);
    let result = waiting(|| backend().synchronise());
    if USED_DEVICES.load(SeqCst) & !(1 << backend().device()) == 0 {
        SETTLED.fetch_max(exposed, SeqCst);
    }
    result
}

/// Does what the program can tell of a deallocation's wait for the current device.
pub fn wait_as_if() -> Result {
    let is_hidden = !backend().traits().is_strict
        && !backend().is_shared()
        && USED_DEVICES.load(SeqCst).count_ones() <= 1
        && EXPOSED.load(SeqCst) == SETTLED.load(SeqCst);
    if !is_hidden {
        return synchronise();
    }
    if !OWED.load(SeqCst) {
        OWED.store(true, SeqCst);
    }
    Ok(())
}

/// Makes up for the waits that deallocations left out.
pub fn pay_owed_wait() -> Result {
    // A thread that finds another paying must not go on before that wait has ended.
    static PAYING: Mutex<()> = Mutex::new(());
    let _alone = lock(&PAYING);
    if OWED.swap(false, SeqCst) { synchronise() } else { Ok(()) }
}

/// Whether later work on some other stream might start before the work that is now on this one ends.
pub fn can_be_overtaken(stream: Stream) -> bool {
    stream != Stream::DEFAULT || NON_BLOCKING_STREAMS.load(SeqCst) != 0
}

pub fn add_unordered_stream() -> Result {
    NON_BLOCKING_STREAMS.fetch_add(1, SeqCst);
    // Work that was hidden no longer is.
    EXPOSED.fetch_add(1, SeqCst);
    pay_owed_wait()
}

pub fn remove_unordered_stream() {
    // Foreign code may have created it, and then it was never counted.
    let _ = NON_BLOCKING_STREAMS.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Arranges that what kernels print appears, and that no error and no profile is lost, when the program ends.
///
/// Handlers run in reverse order, so this is called again once the GPU's driver has put up its own.
pub fn finish_at_exit() {
    // SAFETY: the handler takes its argument as a number.
    unsafe { on_exit(finish, std::process::id() as usize as *mut c_void) };
}

extern "C" fn finish(status: c_int, process: *mut c_void) {
    static FINISHED: AtomicBool = AtomicBool::new(false);
    // A forked child has no device.
    if process as usize != std::process::id() as usize || FINISHED.swap(true, SeqCst) {
        return;
    }
    // A failing program must not hang on a kernel that never ends.
    let used = if status == 0 { USED_DEVICES.load(SeqCst) } else { 0 };
    for device in (0..u64::BITS as usize).filter(|device| used >> device & 1 != 0) {
        let _ = backend::on_device(device, synchronise);
    }
    profile::finish();
    let has_lost_work = unasked::report();
    let fault = FAULT.get().filter(|_| !report::fault_was_shown());
    if let Some(fault) = fault {
        report::note(format_args!("error: the program ended without noticing that {fault}"));
    }
    if status == 0 && (has_lost_work || fault.is_some()) {
        output::flush_everything();
        // SAFETY: `exit` cannot be called twice, and all output is written.
        unsafe { libc::_exit(1) };
    }
}
