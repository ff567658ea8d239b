//! The refused launches that wait for `cudaGetLastError`, so that those which the program never asks for are reported at exit.

use std::sync::Mutex;
use std::thread::ThreadId;

use crate::support::error::Error;
use crate::support::exit::{self, Stage};
use crate::support::fortran::Site;
use crate::support::report;
use crate::support::system::lock;

/// Failures at further sites than this are dropped, unless they are the first to lose work.
const MOST_SITES: usize = 20;

static UNREPORTED: Mutex<Vec<Failure>> = Mutex::new(Vec::new());

struct Failure {
    thread: ThreadId,
    site: Site,
    /// What failed and why, the first time.
    message: String,
    count: u64,
    loses_work: bool,
}

/// Notes a failure. It `loses_work` if the program was given no sign that something it needs has not been done.
pub fn add(site: Site, error: &Error, loses_work: bool, subject: impl FnOnce() -> String) {
    exit::arrange(Stage::UnreportedErrors, report_all);
    let (mut all, thread) = (lock(&UNREPORTED), std::thread::current().id());
    let is_same = |known: &&mut Failure| (known.thread, known.site, known.loses_work) == (thread, site, loses_work);
    if let Some(known) = all.iter_mut().find(is_same) {
        known.count += 1;
    } else if all.len() < MOST_SITES || (loses_work && !all.iter().any(|known| known.loses_work)) {
        let message = format!("{} with {}", subject(), error.after_code());
        all.push(Failure { thread, site, message, count: 1, loses_work });
    }
}

/// The program has seen this thread's last error, which stands for the earlier ones.
pub fn forget() {
    let thread = std::thread::current().id();
    lock(&UNREPORTED).retain(|known| known.thread != thread);
}

/// Prints what is left. A program that has lost work fails.
fn report_all(status: &mut i32) {
    let all = std::mem::take(&mut *lock(&UNREPORTED));
    for Failure { site, message, count, loses_work, .. } in &all {
        let severity = if *loses_work { "error" } else { "warning" };
        let times = if *count > 1 { format!("this happened {count} times, and ") } else { String::new() };
        report::note(format_args!(
            "{site}: {severity}: {message}\n  {times}the program ended without asking cudaGetLastError"
        ));
    }
    if all.iter().any(|known| known.loses_work) {
        exit::fail(status);
    }
}
