//! How failures and traces reach the user: the last error, `stat=` and `errmsg=`, and messages on standard error.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Code, Error, Result};
use crate::fortran::Site;
use crate::settings::settings;
use crate::system::lock;
use crate::{order, statement, unasked};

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

pub fn fatal_at(site: impl Display, message: impl Display) -> ! {
    note(format_args!("{site}: error: {message}"));
    std::process::exit(1)
}

/// A kind of warning, which is given once for each site.
pub struct Warning(Mutex<BTreeSet<usize>>);

impl Warning {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeSet::new()))
    }

    pub fn give(&self, site: Site, describe: impl FnOnce() -> String) {
        if lock(&self.0).insert(site.address()) {
            note(format_args!("{site}: warning: {}", describe()));
        }
    }
}

/// Describes an operation if `CUFC_TRACE` asks for that.
pub fn trace(site: Site, describe: impl FnOnce() -> String) {
    if settings().trace {
        note(format_args!("{site}: {}", describe()));
    }
}

/// The value of an operation that the program has no way to check, or else the end of the program.
pub fn or_stop<T>(result: Result<T>, site: Site, action: impl FnOnce() -> String) -> T {
    result.unwrap_or_else(|error| {
        FAULT_WAS_SHOWN.fetch_or(error.code.is_sticky(), Ordering::Relaxed);
        fatal_at(site, format_args!("cannot {}: {error}", action()))
    })
}

/// Ends a statement that may have `stat=` and `errmsg=`.
pub fn set_status(result: Result, status: Option<&mut i32>, site: Site, action: impl FnOnce() -> String) {
    let Some(status) = status else { return or_stop(result, site, action) };
    *status = 0;
    if let Err(error) = result {
        *status = show(&error).0;
        let message = format!("cannot {}: {error}", action());
        LAST_MESSAGE.set(message.lines().map(str::trim).collect::<Vec<_>>().join("; ").replace(":;", ":"));
    }
}

pub fn last_message() -> String {
    LAST_MESSAGE.with_borrow(String::clone)
}

/// The result of a `cudafor` call, which `cudaGetLastError` remembers if it is a failure.
pub fn record(result: Result) -> Code {
    let Err(error) = result else { return Code::SUCCESS };
    if error.code == Code::NOT_READY {
        return error.code;
    }
    LAST_ERROR.set(error.code);
    let site = statement::current();
    trace(site, || format!("{} failed: {error}", function_name(site)));
    // These only say that there was nothing to do.
    let is_harmless = [Code::PEER_ALREADY_ENABLED, Code::ALREADY_REGISTERED].contains(&error.code);
    if !error.code.is_sticky() && !is_harmless {
        unasked::add(site, &error, false, || format!("{} failed", function_name(site)));
    }
    show(&error)
}

/// Leaves a launch's failure for `cudaGetLastError`. An empty grid, which CUDA refuses too, has no work to lose.
pub fn record_launch(error: &Error, site: Site, kernel: &str, is_empty: bool) {
    LAST_ERROR.set(error.code);
    trace(site, || format!("launch of '{kernel}' failed: {error}"));
    if !error.code.is_sticky() {
        unasked::add(site, error, !is_empty, || format!("kernel '{kernel}' did not run, as its launch failed"));
    }
}

fn function_name(site: Site) -> String {
    statement::function(site).unwrap_or_else(|| "a call".to_owned())
}

/// This thread's last error. A kernel's fault cannot be cleared.
pub fn last_error(clear: bool) -> Code {
    let last = if clear { LAST_ERROR.take() } else { LAST_ERROR.get() };
    if last != Code::SUCCESS {
        unasked::forget();
    }
    order::check().map_or_else(|fault| show(&fault), |()| last)
}

/// Whether a call has returned a kernel's fault to the program.
pub fn fault_was_shown() -> bool {
    FAULT_WAS_SHOWN.load(Ordering::Relaxed)
}

/// The code that the program is to get. That of a fault says nothing of its cause, so the first comes with a message.
fn show(error: &Error) -> Code {
    if error.code.is_sticky() && !FAULT_WAS_SHOWN.swap(true, Ordering::Relaxed) {
        let site = statement::current();
        let subject = statement::function(site).unwrap_or_else(|| "the statement".to_owned());
        note(format_args!("{site}: warning: {subject} returns {}, because {error}", error.code.name()));
    }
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
