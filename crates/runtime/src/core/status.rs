//! How a failure reaches the program: the last error, and `stat=` and `errmsg=`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::core::{fault, unreported_errors};
use crate::support::error::{Code, Error, Result};
use crate::support::fortran::Site;
use crate::support::report::{fatal_at, note};
use crate::support::statement;
use crate::support::system::lock;
use crate::support::trace::trace;

thread_local! {
    static LAST_ERROR: Cell<Code> = const { Cell::new(Code::SUCCESS) };
    static LAST_MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// The value of an operation that the program has no way to check, or else the end of the program.
pub fn or_stop<T>(result: Result<T>, site: Site, action: impl FnOnce() -> String) -> T {
    result.unwrap_or_else(|error| {
        if error.code.is_sticky() {
            fault::show();
        }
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
        report_failed_call(site, &format!("{} failed with {}", function_name(site), error.after_code()));
    }
    show(&error)
}

/// Few programs look at the status of every call, so a failure is shown when it happens, once for each line.
pub fn report_failed_call(site: Site, message: &str) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    // Calls from C have no line. They are told apart by what failed and its code, since the details may vary.
    let key =
        if site == Site::NONE { message.split(':').next().unwrap_or_default().to_owned() } else { site.to_string() };
    if lock(&REPORTED).insert(key) {
        note(format_args!("{site}: warning: {message}"));
    }
}

/// Leaves a launch's failure for `cudaGetLastError`. An empty grid, which CUDA refuses too, has no work to lose.
pub fn record_launch(error: &Error, site: Site, kernel: &str, is_empty: bool) {
    LAST_ERROR.set(error.code);
    trace(site, || format!("launch of '{kernel}' failed: {error}"));
    if !error.code.is_sticky() {
        unreported_errors::add(site, error, !is_empty, || {
            format!("kernel '{kernel}' did not run, as its launch failed")
        });
    }
}

fn function_name(site: Site) -> String {
    statement::function(site).unwrap_or_else(|| "a call".to_owned())
}

/// This thread's last error. A kernel's fault cannot be cleared.
pub fn last_error(clear: bool) -> Code {
    let last = if clear { LAST_ERROR.take() } else { LAST_ERROR.get() };
    if last != Code::SUCCESS {
        unreported_errors::forget();
    }
    fault::check().map_or_else(|fault| show(&fault), |()| last)
}

/// The refused launches are still reported at exit, since the program has not seen them.
pub fn clear_last_error() {
    LAST_ERROR.take();
}

/// The code that the program is to get. That of a fault says nothing of its cause, so the first comes with a message.
fn show(error: &Error) -> Code {
    if error.code.is_sticky() && fault::show() {
        let site = statement::current();
        let subject = statement::function(site).unwrap_or_else(|| "the statement".to_owned());
        note(format_args!("{site}: warning: {subject} returns {}, because {error}", error.code));
    }
    error.code
}
