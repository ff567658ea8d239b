//! Flushes the buffers of Fortran's units.
//!
//! In `print *, a_d(1)` the thread that waits for the device holds the unit's lock, and flushing there would never
//! return. libgfortran cannot be asked about that. So another thread flushes, and is waited for until it has finished
//! or has gone to sleep on the lock.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{OnceLock, mpsc};
use std::thread::Thread;
use std::time::{Duration, Instant};

use crate::support::system::weak_symbol;

const STANDARD_OUTPUT: i32 = 6;
/// How long the flusher must sleep to be taken as locked out. Being wrong only changes the order of lines.
const PATIENCE: Duration = Duration::from_millis(2);
/// The same at the program's end, where being wrong would spoil the file.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_micros(50);

static FLUSHER: OnceLock<Option<Flusher>> = OnceLock::new();
static ASKED: AtomicU64 = AtomicU64::new(0);
static DONE: AtomicU64 = AtomicU64::new(0);
static IS_ENDING: AtomicBool = AtomicBool::new(false);

struct Flusher {
    thread: Thread,
    /// Where the kernel says whether the thread sleeps.
    status_file: PathBuf,
}

pub fn flush_standard_output() {
    if let Some(flusher) = FLUSHER.get_or_init(Flusher::start) {
        ASKED.fetch_add(1, SeqCst);
        flusher.thread.unpark();
        flusher.wait();
    }
}

/// libgfortran's destructor writes each buffer without taking its lock, so no flush may still be under way then.
///
/// One that is locked out stays so: the program is ending within an output statement.
pub fn finish() {
    IS_ENDING.store(true, SeqCst);
    if let Some(Some(flusher)) = FLUSHER.get() {
        flusher.wait();
    }
}

/// Writes the buffers of all Fortran units and C streams, for a program that ends without its destructors.
pub fn flush_everything() {
    if DONE.load(SeqCst) == ASKED.load(SeqCst) {
        flush(None);
    }
    // SAFETY: null stands for every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

impl Flusher {
    /// `None` unless standard output is a regular file, the one case in which libgfortran buffers it.
    fn start() -> Option<Self> {
        std::fs::metadata("/proc/self/fd/1").ok().filter(std::fs::Metadata::is_file)?;
        let (sender, receiver) = mpsc::channel();
        let serve = move || {
            // SAFETY: has no preconditions.
            let _ = sender.send(unsafe { libc::gettid() });
            loop {
                let asked = ASKED.load(SeqCst);
                if asked == DONE.load(SeqCst) {
                    std::thread::park();
                } else {
                    flush(Some(&STANDARD_OUTPUT));
                    DONE.store(asked, SeqCst);
                }
            }
        };
        let thread = std::thread::Builder::new().name("cufc-flush".into()).spawn(serve).ok()?.thread().clone();
        Some(Self { thread, status_file: format!("/proc/self/task/{}/stat", receiver.recv().ok()?).into() })
    }

    fn wait(&self) {
        let patience = if IS_ENDING.load(SeqCst) { PATIENCE_AT_EXIT } else { PATIENCE };
        let (asked, mut last_awake) = (ASKED.load(SeqCst), Instant::now());
        while DONE.load(SeqCst) < asked {
            if is_awake(&self.status_file) {
                last_awake = Instant::now();
            } else if last_awake.elapsed() > patience {
                return;
            }
            std::thread::sleep(POLL);
        }
    }
}

/// Whether a thread runs, waits for a core or waits for a disk. Its state follows its name, which is in brackets.
fn is_awake(status_file: &Path) -> bool {
    let status = std::fs::read_to_string(status_file).unwrap_or_default();
    status.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
}

/// Flushes one Fortran unit, or all of them.
fn flush(unit: Option<&i32>) {
    type Flush = Option<extern "C" fn(Option<&i32>)>;
    let address = weak_symbol!("_gfortran_flush_i4");
    // SAFETY: this is the signature of libgfortran's FLUSH, and an absent symbol gives `None`.
    let flush = unsafe { std::mem::transmute::<usize, Flush>(address) };
    if let Some(flush) = flush {
        flush(unit);
    }
}
