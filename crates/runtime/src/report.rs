//! How failures and traces reach the user: the last error, `stat=` and `errmsg=`, and messages on standard error.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Code, Error, Result};
use crate::fortran::Site;
use crate::order;
use crate::settings::settings;

thread_local! {
    static LAST_ERROR: Cell<Code> = const { Cell::new(Code::SUCCESS) };
    static LAST_MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

static FAULT_WAS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Writes a line in one piece, so that the lines of threads and ranks do not mix.
pub fn note(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("cufc: {message}\n").as_bytes());
}

pub fn fatal(message: impl Display) -> ! {
    note(format_args!("error: {message}"));
    std::process::exit(1)
}

pub fn fatal_at(site: Site, message: impl Display) -> ! {
    note(format_args!("{site}: error: {message}"));
    std::process::exit(1)
}

/// Describes an operation if `CUFC_TRACE` asks for that.
pub fn trace(site: Site, describe: impl FnOnce() -> String) {
    if settings().trace {
        note(format_args!("{site}: {}", describe()));
    }
}

/// The value of an operation that the program has no way to check, or else the end of the program.
pub fn or_stop<T>(result: Result<T>, site: Site, action: impl FnOnce() -> String) -> T {
    result.unwrap_or_else(|error| fatal_at(site, format_args!("cannot {}: {error}", action())))
}

/// Ends a statement that may have `stat=` and `errmsg=`.
pub fn set_status(result: Result, status: Option<&mut i32>, site: Site, action: impl FnOnce() -> String) {
    let Some(status) = status else { return or_stop(result, site, action) };
    *status = 0;
    if let Err(error) = result {
        *status = show(&error).0;
        LAST_MESSAGE.set(format!("cannot {}: {error}", action()));
    }
}

pub fn last_message() -> String {
    LAST_MESSAGE.with_borrow(String::clone)
}

/// The result of a launch or a `cudafor` call, which `cudaGetLastError` remembers if it is a failure.
pub fn record(result: Result) -> Code {
    let Err(error) = result else { return Code::SUCCESS };
    if error.code != Code::NOT_READY {
        LAST_ERROR.set(error.code);
    }
    show(&error)
}

/// This thread's last error. A kernel's fault cannot be cleared.
pub fn last_error(clear: bool) -> Code {
    let last = if clear { LAST_ERROR.take() } else { LAST_ERROR.get() };
    order::check().map_or_else(|fault| show(&fault), |()| last)
}

/// Whether a call has returned a kernel's fault to the program.
pub fn fault_was_shown() -> bool {
    FAULT_WAS_SHOWN.load(Ordering::Relaxed)
}

fn show(error: &Error) -> Code {
    FAULT_WAS_SHOWN.fetch_or(error.code.is_sticky(), Ordering::Relaxed);
    error.code
}

/// An amount of memory, for messages.
pub fn amount(bytes: usize) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB")];
    match units.iter().find(|(shift, _)| bytes >> shift != 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1_u64 << shift) as f64),
        None => format!("{bytes} bytes"),
    }
}
