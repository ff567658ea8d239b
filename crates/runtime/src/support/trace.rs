//! `CUFC_TRACE`: a line for each operation.

use crate::support::fortran::Site;
use crate::support::report::note;
use crate::support::settings::settings;

/// Describes an operation if `CUFC_TRACE` asks for that.
pub fn trace(site: Site, describe: impl FnOnce() -> String) {
    if settings().trace {
        note(format_args!("{site}: {}", describe()));
    }
}
