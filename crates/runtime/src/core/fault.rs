//! The first fault of a kernel, after which a device does no more work.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::support::error::{Error, Result};
use crate::support::exit::{self, Stage};
use crate::support::report;

static FAULT: OnceLock<Error> = OnceLock::new();
static WAS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Fails once a kernel's fault is known.
pub fn check() -> Result {
    FAULT.get().map_or(Ok(()), |fault| Err(fault.clone()))
}

/// Remembers the first fault, which then stands for all later ones.
pub fn note<T>(result: Result<T>) -> Result<T> {
    result.map_err(|error| {
        if !error.code.is_sticky() {
            return error;
        }
        exit::arrange(Stage::Fault, report_unnoticed);
        FAULT.get_or_init(|| error).clone()
    })
}

/// Whether a call has returned a kernel's fault to the program.
pub fn was_shown() -> bool {
    WAS_SHOWN.load(Relaxed)
}

/// Notes that the program learns of the fault now, and says whether that is the first time.
pub fn show() -> bool {
    !WAS_SHOWN.swap(true, Relaxed)
}

fn report_unnoticed(status: &mut i32) {
    if let Err(fault) = check()
        && !was_shown()
    {
        report::note(format_args!("error: the program ended without noticing that {fault}"));
        exit::fail(status);
    }
}
